//! Reads text as binary, for a table that wants it so. The Arrow reader would check that it is UTF-8.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use parquet::basic::{ConvertedType, Type as Physical};
use parquet::errors::Result;
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

/// Whether `is_it` holds for the type, or for one inside it.
pub(super) fn has(data_type: &DataType, is_it: fn(&DataType) -> bool) -> bool {
    match data_type {
        DataType::Struct(fields) => fields.iter().any(|it| has(it.data_type(), is_it)),
        DataType::List(it) | DataType::LargeList(it) | DataType::Map(it, _) => {
            has(it.data_type(), is_it)
        }
        other => is_it(other),
    }
}

/// A file's schema and its Arrow `fields`, as they would be if its text had been written as binary.
pub(super) fn without_text(
    schema: &SchemaDescriptor,
    fields: &Fields,
) -> Result<(SchemaDescriptor, Fields)> {
    let schema = SchemaDescriptor::new(unannotated(&schema.root_schema_ptr())?);
    Ok((schema, fields.iter().map(as_bytes).collect()))
}

fn unannotated(node: &TypePtr) -> Result<TypePtr> {
    let info = node.get_basic_info();
    Ok(match node.as_ref() {
        Type::GroupType { fields, .. } if is_shredded(fields.iter().map(|it| it.name())) => {
            node.clone()
        }
        Type::GroupType { fields, .. } => Arc::new(Type::GroupType {
            basic_info: info.clone(),
            fields: fields.iter().map(unannotated).collect::<Result<_>>()?,
        }),
        _ if info.converted_type() == ConvertedType::UTF8 => {
            let plain = Type::primitive_type_builder(info.name(), Physical::BYTE_ARRAY)
                .with_repetition(info.repetition())
                .with_id(info.has_id().then(|| info.id()));
            Arc::new(plain.build()?)
        }
        _ => node.clone(),
    })
}

fn as_bytes(field: &FieldRef) -> Field {
    field.as_ref().clone().with_data_type(match field.data_type() {
        DataType::Struct(fields) if !is_shredded(fields.iter().map(|it| it.name().as_str())) => {
            DataType::Struct(fields.iter().map(as_bytes).collect())
        }
        DataType::List(it) => DataType::List(as_bytes(it).into()),
        DataType::LargeList(it) => DataType::LargeList(as_bytes(it).into()),
        DataType::Map(it, is_sorted) => DataType::Map(as_bytes(it).into(), *is_sorted),
        text if text.is_string() => DataType::Binary,
        other => other.clone(),
    })
}

/// Whether these name the members of a shredded variant, in which a string and a binary are different values.
fn is_shredded<'a>(members: impl Iterator<Item = &'a str>) -> bool {
    members.filter(|name| ["metadata", "typed_value"].contains(name)).count() == 2
}
