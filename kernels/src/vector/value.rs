//! One row of a vector.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::ArrayRef;

use super::float_order;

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
