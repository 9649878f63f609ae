//! Delta's types, as its JSON spells them.

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, TimeUnit};

/// Where a field keeps the ids of its elements, keys and values, by their physical paths.
pub(crate) const INNER_IDS: &str = "delta.columnMapping.nested.ids";

/// Where an array or a map keeps the types inside it.
pub(crate) const INNER_TYPES: [&str; 3] = ["elementType", "keyType", "valueType"];

/// How deep structs, arrays and maps may nest. Schemas and statistics are walked by recursion.
pub(crate) const MAX_DEPTH: usize = 32;

pub(crate) fn primitive(name: &str) -> Option<DataType> {
    Some(match name {
        "boolean" => DataType::Boolean,
        "byte" => DataType::Int8,
        "short" => DataType::Int16,
        "integer" => DataType::Int32,
        "long" => DataType::Int64,
        "float" => DataType::Float32,
        "double" => DataType::Float64,
        "string" => DataType::Utf8,
        "binary" => DataType::Binary,
        "date" => DataType::Date32,
        "timestamp" => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        "timestamp_ntz" => DataType::Timestamp(TimeUnit::Microsecond, None),
        "void" => DataType::Null,
        "variant" => photic_kernels::variant_type(),
        _ if name.starts_with("char(") || name.starts_with("varchar(") => DataType::Utf8,
        _ => {
            let sizes = name.strip_prefix("decimal(")?.strip_suffix(')')?;
            let (precision, scale) = sizes.split_once(',')?;
            let (precision, scale) = (precision.trim().parse().ok()?, scale.trim().parse().ok()?);
            is_delta_decimal(precision, scale).then_some(DataType::Decimal128(precision, scale))?
        }
    })
}

pub(super) fn is_delta_decimal(precision: u8, scale: i8) -> bool {
    (1..=DECIMAL128_MAX_PRECISION).contains(&precision) && (0..=precision as i8).contains(&scale)
}
