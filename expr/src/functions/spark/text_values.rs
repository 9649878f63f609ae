//! The values in the fields of CSV and XML, which Spark reads by Java's rules and not by a cast's.

use arrow::array::{ArrayRef, BinaryArray, BooleanArray, StringArray};
use arrow::datatypes::DataType::{self, *};
use photic_kernels::Result;
use photic_kernels::context::Context;
use photic_kernels::vector::{Bitmap, Flat, Value, Values, int_bounds};
use std::sync::Arc;

use super::decimals::parse_scaled;
use super::options::TimeFormats;
use super::parsing;

/// Whether [`read`] takes the type.
pub(super) fn is_readable(data_type: &DataType) -> bool {
    data_type.is_numeric() || matches!(data_type, Boolean | Utf8 | Binary | Date32 | Timestamp(..))
}

/// None if `text` is no value of the type.
pub(super) fn read(text: &str, to: &DataType, times: &TimeFormats) -> Option<Value> {
    let int = match to {
        Utf8 | Binary => return Some(Value::Bytes(text.as_bytes().into())),
        Boolean => return text.to_ascii_lowercase().parse().ok().map(Value::Bool),
        Float32 | Float64 => return java_float(text, *to == Float32).map(Value::Float),
        Date32 | Timestamp(..) => times.read(text, to)?.into(),
        Decimal128(_, places) => parse_scaled(&text.replace(',', ""), (*places).into())??,
        _ => text.parse().ok()?,
    };
    int_bounds(to)?.contains(&int).then_some(Value::Int(int))
}

/// As `Double.parseDouble`, which knows one spelling of each value that is not finite.
pub(super) fn java_float(text: &str, is_32: bool) -> Option<f64> {
    let text = parsing::trimmed(text);
    let size = text.strip_prefix(['+', '-']).unwrap_or(text);
    let is_known = !size.starts_with(char::is_alphabetic) || matches!(size, "NaN" | "Infinity");
    parsing::float(text, is_32).filter(|_| is_known)
}

/// An array of what [`read`] gave for the type.
pub(super) fn column(cx: &Context, values: &[Value], of: &DataType) -> Result<ArrayRef> {
    let bytes =
        || values.iter().map(|it| if let Value::Bytes(own) = it { Some(&**own) } else { None });
    let slots = match of {
        Binary => return Ok(Arc::new(BinaryArray::from_iter(bytes()))),
        Utf8 => return Ok(Arc::new(StringArray::try_from_binary(bytes().collect())?)),
        Boolean => {
            let bit = |it: &Value| if let Value::Bool(bit) = it { Some(*bit) } else { None };
            return Ok(Arc::new(BooleanArray::from_iter(values.iter().map(bit))));
        }
        Float32 | Float64 => {
            let float = |it: &Value| if let Value::Float(float) = it { *float } else { 0.0 };
            Values::F64(values.iter().map(float).collect())
        }
        _ => {
            let int = |it: &Value| if let Value::Int(int) = it { *int } else { 0 };
            Values::I128(values.iter().map(int).collect()).narrowed(cx)
        }
    };
    let valid = Bitmap::from_fn(cx, values.len(), |row| values[row] != Value::Null);
    Flat { values: slots, validity: Some(valid) }.export(cx, of)
}
