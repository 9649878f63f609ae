//! Single values, as a manifest holds them: partition values in Avro, and bounds as bytes.

use apache_avro::Decimal;
use apache_avro::types::Value as Avro;
use photic::arrow::array::{Array, AsArray};
use photic::arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type,
    Int64Type, TimestampMicrosecondType,
};
use serde_json::{Value, json};

/// The Avro type of a partition column. `name` is for a type that needs one.
pub(super) fn avro_type(data_type: &DataType, name: &str) -> Value {
    use DataType::*;
    match data_type {
        Boolean => "boolean".into(),
        Int8 | Int16 | Int32 => "int".into(),
        Int64 => "long".into(),
        Float32 => "float".into(),
        Float64 => "double".into(),
        Utf8View => "string".into(),
        Date32 => json!({"type": "int", "logicalType": "date"}),
        Timestamp(_, zone) => {
            json!({"type": "long", "logicalType": "timestamp-micros", "adjust-to-utc": zone.is_some()})
        }
        &Decimal128(precision, scale) => json!({
            "type": "fixed",
            "name": name,
            "size": shortest(10_i128.pow(precision.into()) - 1).len(),
            "logicalType": "decimal",
            "precision": precision,
            "scale": scale,
        }),
        _ => "bytes".into(),
    }
}

/// None for NULL, and for a nested type.
pub(super) fn value(column: &dyn Array, row: usize) -> Option<Avro> {
    use DataType::*;
    Some(match column.data_type() {
        _ if column.is_null(row) => return None,
        Boolean => Avro::Boolean(column.as_boolean().value(row)),
        Int8 => Avro::Int(column.as_primitive::<Int8Type>().value(row).into()),
        Int16 => Avro::Int(column.as_primitive::<Int16Type>().value(row).into()),
        Int32 => Avro::Int(column.as_primitive::<Int32Type>().value(row)),
        Int64 => Avro::Long(column.as_primitive::<Int64Type>().value(row)),
        Float32 => Avro::Float(column.as_primitive::<Float32Type>().value(row)),
        Float64 => Avro::Double(column.as_primitive::<Float64Type>().value(row)),
        Utf8View => Avro::String(column.as_string_view().value(row).into()),
        BinaryView => Avro::Bytes(column.as_binary_view().value(row).into()),
        Date32 => Avro::Date(column.as_primitive::<Date32Type>().value(row)),
        Timestamp(..) => {
            Avro::TimestampMicros(column.as_primitive::<TimestampMicrosecondType>().value(row))
        }
        Decimal128(..) => {
            let bytes = shortest(column.as_primitive::<Decimal128Type>().value(row));
            Avro::Decimal(Decimal::new(bytes).ok()?)
        }
        _ => return None,
    })
}

/// A lower or upper bound. To Iceberg, -0 is less than 0, so a bound of either is widened.
pub(super) fn bound(column: &dyn Array, row: usize, is_upper: bool) -> Option<Avro> {
    let zero: f32 = if is_upper { 0.0 } else { -0.0 };
    Some(Avro::Bytes(match value(column, row)? {
        Avro::Boolean(value) => vec![value.into()],
        Avro::Int(value) | Avro::Date(value) => value.to_le_bytes().into(),
        Avro::Long(value) | Avro::TimestampMicros(value) => value.to_le_bytes().into(),
        Avro::Float(value) => if value == 0.0 { zero } else { value }.to_le_bytes().into(),
        Avro::Double(value) => if value == 0.0 { zero.into() } else { value }.to_le_bytes().into(),
        Avro::String(value) => value.into(),
        Avro::Decimal(value) => value.try_into().ok()?,
        _ => return None,
    }))
}

/// Big-endian two's complement, in the fewest bytes.
fn shortest(value: i128) -> Vec<u8> {
    let repeats_of_sign = if value < 0 { value.leading_ones() } else { value.leading_zeros() } - 1;
    value.to_be_bytes()[repeats_of_sign as usize / 8..].to_vec()
}
