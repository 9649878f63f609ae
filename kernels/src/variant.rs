//! The type `VARIANT`: a struct of the two binaries of Parquet's variant encoding.
//!
//! Expressions know a value only by its type, so the mark that tells a variant from any such struct is
//! inside the type. It is where Spark puts it when it gives a variant to Arrow.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, Field, FieldRef};

const MARK: &str = "variant";

/// The entry in a field's metadata that stands for Parquet's annotation.
const ANNOTATION: (&str, &str) = ("ARROW:extension:name", "arrow.parquet.variant");

/// The type of variants.
pub fn variant_type() -> DataType {
    static TYPE: LazyLock<DataType> = LazyLock::new(|| {
        let [metadata, value] =
            ["metadata", "value"].map(|it| Field::new(it, DataType::Binary, false));
        let mark = HashMap::from([(MARK.to_owned(), "true".to_owned())]);
        DataType::Struct(vec![metadata.with_metadata(mark), value].into())
    });
    TYPE.clone()
}

/// Whether it is that type.
pub fn is_variant(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Struct(fields)
        if fields.first().is_some_and(|it| it.metadata().contains_key(MARK)) && *data_type == variant_type())
}

/// Whether it is that type, or has it at any depth.
pub fn holds_variant(data_type: &DataType) -> bool {
    match data_type {
        DataType::Struct(fields) => {
            is_variant(data_type) || fields.iter().any(|it| holds_variant(it.data_type()))
        }
        DataType::List(part) | DataType::Map(part, _) => holds_variant(part.data_type()),
        _ => false,
    }
}

/// A Parquet file's `field`, with that type for each group that is annotated as a variant.
pub fn with_variant_types(field: &FieldRef) -> FieldRef {
    if field.metadata().get(ANNOTATION.0).is_none_or(|name| name != ANNOTATION.1) {
        return with_children(field, with_variant_types);
    }
    Arc::new(Field::new(field.name(), variant_type(), field.is_nullable()))
}

/// `field` with that annotation on each variant, for a Parquet file's schema.
pub fn with_variant_annotations(field: &FieldRef) -> FieldRef {
    if !is_variant(field.data_type()) {
        return with_children(field, with_variant_annotations);
    }
    let annotation = HashMap::from([(ANNOTATION.0.to_owned(), ANNOTATION.1.to_owned())]);
    Arc::new(Field::clone(field).with_metadata(annotation))
}

fn with_children(field: &FieldRef, change: fn(&FieldRef) -> FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(change).collect()),
        DataType::List(item) => DataType::List(change(item)),
        DataType::Map(entries, is_sorted) => DataType::Map(change(entries), *is_sorted),
        _ => return field.clone(),
    };
    Arc::new(Field::clone(field).with_data_type(data_type))
}
