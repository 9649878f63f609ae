//! Translates between Delta's JSON schemas and Arrow's.
//!
//! Many Arrow types share one Delta type, and each Delta type reads back as one Arrow type. So a
//! new table's schema goes to JSON and back, and that is the form that its writers must produce.
//!
//! A schema is read twice over. Queries see its *logical* names; the log and the data files use its
//! *physical* ones, which differ under column mapping so that a rename rewrites nothing.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use photic_kernels::is_variant;
use photic_parquet::same_name;
use serde_json::{Map, Value, json};

use super::lengths::{self, DECLARED_TYPE};
use super::types::{INNER_IDS, MAX_DEPTH, is_delta_decimal, primitive};
use super::widening;
use crate::Metadata;

/// The entry in a field's metadata that has its comment.
pub const COMMENT: &str = "comment";

/// How a table's columns are found in its data files.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ColumnMapping {
    /// By their names.
    #[default]
    None,
    /// By physical names, which stay when a column is renamed.
    Name,
    /// By Parquet field ids. The log still uses physical names.
    Id,
}

impl ColumnMapping {
    pub(crate) fn of(metadata: &Metadata) -> Result<Self, Fault> {
        let mode = metadata.configuration.get("delta.columnMapping.mode");
        match mode.map(|mode| mode.to_ascii_lowercase()).as_deref() {
            None | Some("none") => Ok(Self::None),
            Some("name") => Ok(Self::Name),
            Some("id") => Ok(Self::Id),
            Some(mode) => Err(Fault::Unsupported(format!("the column mapping mode `{mode}`"))),
        }
    }
}

/// Why a schema cannot be used.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("{0}")]
    Malformed(String),
    /// What the table needs and we lack.
    #[error("Photic lacks {0}")]
    Unsupported(String),
}

impl From<&str> for Fault {
    fn from(problem: &str) -> Self {
        Self::Malformed(problem.to_owned())
    }
}

/// A parsed schema. Its partition columns exist and have flat types.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct TableSchema {
    pub(crate) arrow: SchemaRef,
    /// The same columns, as the log and the data files name them.
    pub(crate) physical: SchemaRef,
    pub(crate) mapping: ColumnMapping,
    pub(crate) partition_columns: Vec<String>,
    /// The columns that have been widened from `float`.
    pub(crate) former_floats: Vec<usize>,
}

impl TableSchema {
    pub(crate) fn parse(metadata: &Metadata) -> Result<Self, String> {
        let schema = ColumnMapping::of(metadata).and_then(|mapping| Self::new(metadata, mapping));
        schema.map_err(|fault| fault.to_string())
    }

    pub(crate) fn new(metadata: &Metadata, mapping: ColumnMapping) -> Result<Self, Fault> {
        let too_deep = || Fault::Unsupported(format!("types nested over {MAX_DEPTH} deep"));
        let mut json: Value = serde_json::from_str(&metadata.schema_string).map_err(|cause| {
            // The parser has a limit of its own, above ours, and no other way to tell of it.
            let is_too_deep = cause.to_string().starts_with("recursion limit");
            if is_too_deep {
                too_deep()
            } else {
                Fault::Malformed(format!("the schema is not JSON: {cause}"))
            }
        })?;
        lengths::unfold(&mut json);
        let arrow = Parser { stored_by: None }.schema(&json)?;
        if arrow.fields().iter().any(|field| depth(field) > MAX_DEPTH) {
            return Err(too_deep());
        }
        let physical = Parser { stored_by: Some(mapping) }.schema(&json)?;
        let partition_columns = metadata.partition_columns.iter();
        let was_float = |&column: &usize| widening::was_float(&json["fields"][column]);
        Ok(Self {
            partition_columns: partition_columns
                .map(|name| partition_column(arrow.fields(), name).map_err(Fault::Malformed))
                .collect::<Result<_, _>>()?,
            former_floats: (0..arrow.fields().len()).filter(was_float).collect(),
            arrow,
            physical,
            mapping,
        })
    }

    /// The partition columns by physical name, which renaming one does not change.
    pub(crate) fn partitioning(&self) -> Vec<String> {
        let places =
            self.partition_columns.iter().filter_map(|name| self.arrow.index_of(name).ok());
        places.map(|place| self.physical.field(place).name().clone()).collect()
    }
}

fn partition_column(fields: &Fields, name: &str) -> Result<String, String> {
    match fields.iter().find(|field| same_name(field.name(), name)) {
        None => Err(format!("the partition column `{name}` is not in the schema")),
        Some(field) if field.data_type().is_nested() => {
            Err(format!("the partition column `{name}` has a nested type"))
        }
        Some(field) => Ok(field.name().clone()),
    }
}

fn depth(field: &Field) -> usize {
    match field.data_type() {
        DataType::List(element) => 1 + depth(element),
        DataType::Map(entries, _) => depth(entries),
        DataType::Struct(fields) => 1 + fields.iter().map(|field| depth(field)).max().unwrap_or(0),
        _ => 0,
    }
}

fn with_views(field: Field) -> Field {
    match field.data_type() {
        DataType::Utf8 => field.with_data_type(DataType::Utf8View),
        DataType::Binary => field.with_data_type(DataType::BinaryView),
        _ => field,
    }
}

fn with_inner_ids(data_type: &DataType, path: &str, ids: &Value) -> DataType {
    let numbered = |inner: &FieldRef| {
        let path = format!("{path}.{}", inner.name());
        let mut field =
            Field::clone(inner).with_data_type(with_inner_ids(inner.data_type(), &path, ids));
        if let Some(id) = ids[&path].as_i64() {
            field.metadata_mut().insert(PARQUET_FIELD_ID_META_KEY.to_owned(), id.to_string());
        }
        Arc::new(field)
    };
    match data_type {
        DataType::List(element) => DataType::List(numbered(element)),
        DataType::Map(entries, sorted) if let DataType::Struct(pair) = entries.data_type() => {
            let pair = DataType::Struct(pair.iter().map(numbered).collect());
            DataType::Map(Field::clone(entries).with_data_type(pair).into(), *sorted)
        }
        other => other.clone(),
    }
}

struct Parser {
    /// Set to parse the physical schema.
    stored_by: Option<ColumnMapping>,
}

impl Parser {
    fn schema(&self, json: &Value) -> Result<SchemaRef, Fault> {
        let column = |(at, mut field): (usize, Field)| {
            if self.stored_by.is_none()
                && let Some(declared) = lengths::declared_type(&json["fields"][at]["type"])
            {
                field.metadata_mut().insert(DECLARED_TYPE.to_owned(), declared);
            }
            with_views(field)
        };
        let fields: Fields = self.fields(json)?.into_iter().enumerate().map(column).collect();
        Ok(Arc::new(Schema::new(fields)))
    }

    fn fields(&self, json: &Value) -> Result<Vec<Field>, Fault> {
        let fields = json["fields"].as_array().ok_or("a struct in the schema has no fields")?;
        fields.iter().map(|field| self.field(field)).collect()
    }

    fn field(&self, json: &Value) -> Result<Field, Fault> {
        let name = json["name"].as_str().ok_or("a column in the schema has no name")?;
        let metadata = &json["metadata"];
        widening::check(name, json).map_err(Fault::Unsupported)?;

        let mut field = self.typed(name, name, &json["type"], json["nullable"] != false)?;
        let Some(mapping @ (ColumnMapping::Name | ColumnMapping::Id)) = self.stored_by else {
            return Ok(field);
        };
        match metadata["delta.columnMapping.id"].as_i64() {
            Some(id) => {
                field.metadata_mut().insert(PARQUET_FIELD_ID_META_KEY.to_owned(), id.to_string());
            }
            None if mapping == ColumnMapping::Id => {
                return Err(Fault::Malformed(format!("the mapped column `{name}` has no id")));
            }
            None => {}
        }
        let name = metadata["delta.columnMapping.physicalName"].as_str().unwrap_or(name);
        let data_type = with_inner_ids(field.data_type(), name, &metadata[INNER_IDS]);
        Ok(field.with_name(name).with_data_type(data_type))
    }

    /// A field called `name` of the type `json`, which is `column` or a part of it.
    fn typed(
        &self,
        column: &str,
        name: &str,
        json: &Value,
        nullable: bool,
    ) -> Result<Field, Fault> {
        Ok(Field::new(name, self.data_type(column, json)?, nullable))
    }

    fn data_type(&self, column: &str, json: &Value) -> Result<DataType, Fault> {
        let unknown = |name| Fault::Unsupported(format!("the type `{name}` for column `{column}`"));
        if let Some(name) = json.as_str() {
            return primitive(name).ok_or_else(|| unknown(name));
        }
        let child = |name, key: &str, nullable| self.typed(column, name, &json[key], nullable);
        match json["type"].as_str() {
            Some("array") => {
                let element = child("element", "elementType", json["containsNull"] != false)?;
                Ok(DataType::List(Arc::new(element)))
            }
            Some("map") => {
                let key = child("key", "keyType", false)?;
                let value = child("value", "valueType", json["valueContainsNull"] != false)?;
                let entries = Field::new_struct("key_value", vec![key, value], false);
                Ok(DataType::Map(Arc::new(entries), false))
            }
            Some("struct") => Ok(DataType::Struct(self.fields(json)?.into())),
            // A class of Spark's, such as an ML vector, is stored as a plain type.
            Some("udt") => self.data_type(column, &json["sqlType"]),
            Some(name) => Err(unknown(name)),
            None => Err(Fault::Malformed(format!("column `{column}` has no type"))),
        }
    }
}

/// The Delta struct whose columns can hold `fields`.
pub(crate) fn to_json(fields: &Fields) -> Result<Value, String> {
    if fields.is_empty() {
        return Err("a table or struct has no columns; give it one".to_owned());
    }
    let mut columns = Vec::new();
    for (index, field) in fields.iter().enumerate() {
        let name = field.name();
        if fields[..index].iter().any(|earlier| same_name(earlier.name(), name)) {
            return Err(format!("two columns are named `{name}`, ignoring case; rename one"));
        }
        let data_type = type_to_json(name, field.data_type())?;
        // Other metadata may be another table's rules or ids.
        let entry = |key: &str| Some((key.to_owned(), field.metadata().get(key)?.as_str().into()));
        let metadata: Map<_, _> = [COMMENT, DECLARED_TYPE].into_iter().filter_map(entry).collect();
        let nullable = field.is_nullable();
        columns.push(
            json!({"name": name, "type": data_type, "nullable": nullable, "metadata": metadata}),
        );
    }
    Ok(json!({"type": "struct", "fields": columns}))
}

pub(crate) fn type_to_json(column: &str, data_type: &DataType) -> Result<Value, String> {
    use DataType::*;
    Ok(match data_type {
        Boolean => "boolean".into(),
        Int8 => "byte".into(),
        Int16 | UInt8 => "short".into(),
        Int32 | UInt16 => "integer".into(),
        Int64 | UInt32 => "long".into(),
        UInt64 => "decimal(20,0)".into(),
        Float16 | Float32 => "float".into(),
        Float64 => "double".into(),
        Utf8 | LargeUtf8 | Utf8View => "string".into(),
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => "binary".into(),
        Date32 | Date64 => "date".into(),
        Timestamp(_, Some(_)) => "timestamp".into(),
        Timestamp(_, None) => "timestamp_ntz".into(),
        Decimal32(p, s) | Decimal64(p, s) | Decimal128(p, s) | Decimal256(p, s)
            if is_delta_decimal(*p, *s) =>
        {
            format!("decimal({p},{s})").into()
        }
        Dictionary(_, values) => type_to_json(column, values)?,
        _ if is_variant(data_type) => "variant".into(),
        Struct(fields) => to_json(fields)?,
        List(element) | LargeList(element) | FixedSizeList(element, _) => json!({
            "type": "array",
            "elementType": type_to_json(column, element.data_type())?,
            "containsNull": element.is_nullable(),
        }),
        Map(entries, _)
            if let Struct(pair) = entries.data_type()
                && pair.len() == 2 =>
        {
            json!({
                "type": "map",
                "keyType": type_to_json(column, pair[0].data_type())?,
                "valueType": type_to_json(column, pair[1].data_type())?,
                "valueContainsNull": pair[1].is_nullable(),
            })
        }
        _ => return Err(format!("Delta has no type like {data_type}; cast column `{column}`")),
    })
}
