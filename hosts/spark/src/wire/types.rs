//! Spark's data types.

use std::collections::HashMap;

use arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use serde::Deserialize;

/// The key under which Arrow keeps a Parquet field's id.
pub(crate) const FIELD_ID: &str = "PARQUET:field_id";

/// A type that Photic holds.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Type {
    Null,
    Boolean,
    Byte,
    Short,
    Int,
    Long,
    Float,
    Double,
    Decimal(u8, i8),
    String,
    Binary,
    Date,
    Timestamp,
    TimestampNtz,
    Array(Box<Self>),
    Map(Box<Self>, Box<Self>),
    Struct(Vec<Member>),
}

/// A field of a struct, or a column of a file.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Member {
    name: String,
    id: Option<i32>,
    #[serde(rename = "type")]
    of: Type,
}

impl Type {
    /// As plans have it. Spark tells a struct's fields apart by position, so that is their name.
    ///
    /// A string inside another value is binary: Spark's may hold any bytes, and Arrow's may not.
    pub(crate) fn arrow(&self) -> DataType {
        let own = self.with_fields(&|at, it| Field::new(at.to_string(), it.of.arrow(), true));
        if own.is_nested() { as_bytes(&own) } else { own }
    }

    fn with_fields(&self, field: &dyn Fn(usize, &Member) -> Field) -> DataType {
        match self {
            Self::Null => DataType::Null,
            Self::Boolean => DataType::Boolean,
            Self::Byte => DataType::Int8,
            Self::Short => DataType::Int16,
            Self::Int => DataType::Int32,
            Self::Long => DataType::Int64,
            Self::Float => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::Decimal(precision, scale) => DataType::Decimal128(*precision, *scale),
            Self::String => DataType::Utf8,
            Self::Binary => DataType::Binary,
            Self::Date => DataType::Date32,
            Self::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Self::TimestampNtz => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::Array(item) => DataType::new_list(item.with_fields(field), true),
            Self::Map(key, value) => {
                let key = Field::new("key", key.with_fields(field), false);
                let value = Field::new("value", value.with_fields(field), true);
                DataType::Map(Field::new_struct("entries", vec![key, value], false).into(), false)
            }
            Self::Struct(members) => {
                DataType::Struct(members.iter().enumerate().map(|(at, it)| field(at, it)).collect())
            }
        }
    }
}

impl Member {
    pub(crate) fn arrow(&self) -> DataType {
        self.of.arrow()
    }

    /// As a file has it, with its name and id.
    pub(crate) fn stored(&self) -> Field {
        let id = self.id.map(|id| (FIELD_ID.to_owned(), id.to_string()));
        Field::new(&self.name, self.of.with_fields(&|_, member| member.stored()), true)
            .with_metadata(HashMap::<_, _>::from_iter(id))
    }
}

/// Each type, as plans have it.
pub(crate) fn arrow_types(types: &[Type]) -> Vec<DataType> {
    types.iter().map(Type::arrow).collect()
}

/// The item of a list, the fields of a struct, or the key and the value of a map.
pub(crate) fn parts(data_type: &DataType) -> Vec<&Field> {
    match data_type {
        DataType::List(item) | DataType::LargeList(item) => vec![item],
        DataType::Struct(fields) => fields.iter().map(AsRef::as_ref).collect(),
        DataType::Map(entries, _) => parts(entries.data_type()),
        _ => Vec::new(),
    }
}

/// The type with binary in place of text, at any depth.
pub(crate) fn as_bytes(data_type: &DataType) -> DataType {
    let field = |it: &FieldRef| it.as_ref().clone().with_data_type(as_bytes(it.data_type()));
    match data_type {
        DataType::List(item) => DataType::List(field(item).into()),
        DataType::Map(entries, is_sorted) => DataType::Map(field(entries).into(), *is_sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(field).collect()),
        text if text.is_string() => DataType::Binary,
        other => other.clone(),
    }
}

/// Whether the two are spellings of one type of Spark's.
pub(crate) fn is_same_type(a: &DataType, b: &DataType) -> bool {
    use DataType::*;
    match (a, b) {
        (Utf8 | Utf8View, Utf8 | Utf8View) | (Binary | BinaryView, Binary | BinaryView) => true,
        (Timestamp(a, a_zone), Timestamp(b, b_zone)) => {
            a == b && a_zone.is_some() == b_zone.is_some()
        }
        (List(_), List(_)) | (Map(..), Map(..)) | (Struct(_), Struct(_)) => {
            let (a, b) = (parts(a), parts(b));
            a.len() == b.len()
                && a.iter()
                    .zip(b)
                    .all(|(a, b)| is_same_type(&as_bytes(a.data_type()), &as_bytes(b.data_type())))
        }
        _ => a == b,
    }
}
