//! Single values.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::DataType;

use crate::context::Context;
use crate::vector::{Flat, float_order};
use crate::{Error, Result};

/// A single value as it is held in memory, without its SQL type.
#[derive(Clone, Debug)]
pub enum Value {
    /// NULL, of any type.
    Null,
    /// A boolean.
    Bool(bool),
    /// An integer, an unscaled decimal, or a date or time as a count of its units.
    Int(i128),
    /// A float of either width.
    Float(f64),
    /// A string or binary value.
    Bytes(Arc<[u8]>),
    /// Anything else, as an array of one row.
    Opaque(ArrayRef),
}

impl Value {
    /// SQL's order of two values of one type. None if either is NULL or has no order.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => Some(a.cmp(b)),
            (Self::Int(a), Self::Int(b)) => Some(a.cmp(b)),
            (Self::Float(a), Self::Float(b)) => Some(float_order(*a).cmp(&float_order(*b))),
            (Self::Bytes(a), Self::Bytes(b)) => Some(a.cmp(b)),
            _ => None,
        }
    }
}

/// Identity rather than SQL equality: NULL is itself, and the two zeros differ.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits(),
            (Self::Opaque(a), Self::Opaque(b)) => a == b,
            _ => self.compare(other) == Some(Ordering::Equal),
        }
    }
}

/// A single value of a SQL type.
#[derive(Clone, Debug, PartialEq)]
pub struct Scalar {
    data_type: DataType,
    value: Value,
}

impl Scalar {
    /// Pairs a value with a type. The caller sees to it that the type can hold the value.
    #[doc(hidden)]
    pub fn new(data_type: DataType, value: Value) -> Self {
        Self { data_type, value }
    }

    /// The NULL of a type.
    pub fn null(data_type: DataType) -> Self {
        Self::new(data_type, Value::Null)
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
    #[doc(hidden)]
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The value as a vector of one row.
    #[doc(hidden)]
    pub fn to_flat(&self) -> Flat {
        Flat::from_value(&self.data_type, &self.value)
    }
}
