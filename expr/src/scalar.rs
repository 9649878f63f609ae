//! Single values.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, IntervalMonthDayNanoArray};
use arrow::datatypes::{
    DataType, Decimal128Type, DecimalType, IntervalMonthDayNano,
    validate_decimal_precision_and_scale,
};
use arrow::util::display::array_value_to_string;
use photic_kernels::context::Context;
use photic_kernels::vector::{Flat, Value};
use photic_kernels::{Error, Result};

use crate::types::plain;

/// A single value of a SQL type.
#[derive(Clone, Debug, PartialEq)]
pub struct Scalar {
    data_type: DataType,
    value: Value,
}

impl Scalar {
    /// Pairs a value with a type. The caller sees to it that the type can hold the value.
    pub fn new(data_type: DataType, value: Value) -> Self {
        Self { data_type, value }
    }

    /// The NULL of a type.
    pub fn null(data_type: DataType) -> Self {
        Self::new(data_type, Value::Null)
    }

    /// The decimal `unscaled / 10^scale`, in a type of `precision` digits.
    pub fn decimal(unscaled: i128, precision: u8, scale: i8) -> Result<Self> {
        validate_decimal_precision_and_scale::<Decimal128Type>(precision, scale)?;
        Decimal128Type::validate_decimal_precision(unscaled, precision, scale)?;
        Ok(Self::new(DataType::Decimal128(precision, scale), Value::Int(unscaled)))
    }

    /// The date that is `days` after 1970-01-01.
    pub fn date(days: i32) -> Self {
        Self::new(DataType::Date32, Value::Int(days.into()))
    }

    /// A span of calendar time, to add to a date or timestamp.
    pub fn interval(months: i32, days: i32, nanoseconds: i64) -> Self {
        let span = IntervalMonthDayNano::new(months, days, nanoseconds);
        let array = IntervalMonthDayNanoArray::from(vec![span]);
        Self::new(array.data_type().clone(), Value::Opaque(Arc::new(array)))
    }

    /// The value at `row` of an Arrow array.
    pub fn from_array(array: &dyn Array, row: usize) -> Result<Self> {
        if row >= array.len() {
            return Err(Error::InvalidPlan(format!(
                "no row {row} in an array of {}; choose an earlier one",
                array.len()
            )));
        }
        let flat = Flat::import(&Context::default(), &array.slice(row, 1))?;
        Ok(Self::new(array.data_type().clone(), flat.value(0)))
    }

    /// The value as an Arrow array of one row.
    pub fn to_array(&self) -> Result<ArrayRef> {
        self.to_flat().export(&Context::default(), &self.data_type)
    }

    /// The SQL type.
    pub fn data_type(&self) -> &DataType {
        &self.data_type
    }

    /// Whether this is NULL.
    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    /// The value as it is held in memory.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The text, if this is a string that is not NULL.
    pub fn as_text(&self) -> Option<&str> {
        match &self.value {
            Value::Bytes(bytes) if plain(&self.data_type).is_string() => str::from_utf8(bytes).ok(),
            _ => None,
        }
    }

    /// The value as a vector of one row.
    pub fn to_flat(&self) -> Flat {
        Flat::from_value(&self.data_type, &self.value)
    }
}

impl Display for Scalar {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.is_null() {
            return f.write_str("NULL");
        }
        let data_type = plain(self.data_type());
        match self.to_array().and_then(|array| Ok(array_value_to_string(&array, 0)?)) {
            Ok(text) if data_type.is_string() || data_type.is_temporal() => {
                write!(f, "'{}'", text.replace('\'', "''"))
            }
            Ok(text) => f.write_str(&text),
            Err(_) => write!(f, "{:?}", self.value()),
        }
    }
}

macro_rules! scalars {
    ($($rust:ty => $sql:ident, $value:expr;)*) => {$(
        impl From<$rust> for Scalar {
            fn from(value: $rust) -> Self {
                Self::new(DataType::$sql, $value(value))
            }
        }

        impl From<Option<$rust>> for Scalar {
            fn from(value: Option<$rust>) -> Self {
                value.map_or(Self::null(DataType::$sql), Self::from)
            }
        }
    )*};
}

scalars! {
    bool => Boolean, Value::Bool;
    i8 => Int8, int;
    i16 => Int16, int;
    i32 => Int32, int;
    i64 => Int64, int;
    u8 => UInt8, int;
    u16 => UInt16, int;
    u32 => UInt32, int;
    u64 => UInt64, int;
    f32 => Float32, float;
    f64 => Float64, float;
    &str => Utf8, bytes;
    String => Utf8, bytes;
    &[u8] => Binary, bytes;
}

fn int(value: impl Into<i128>) -> Value {
    Value::Int(value.into())
}

fn float(value: impl Into<f64>) -> Value {
    Value::Float(value.into())
}

fn bytes(value: impl AsRef<[u8]>) -> Value {
    Value::Bytes(value.as_ref().into())
}
