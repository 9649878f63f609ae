//! Dynamic values, and SQL's order and equality of them.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use arrow::array::{ArrayRef, make_comparator};
use arrow::compute::SortOptions;
use arrow::util::display::array_value_to_string;

/// One value a column.
pub type Row = Vec<Value>;

/// One value. The plan knows its SQL type.
///
/// Values compare and hash as keys do: NULL equals NULL, NaN equals NaN, and the zeros are equal.
#[derive(Clone)]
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
    Bytes(Rc<[u8]>),
    /// A list.
    List(Rc<[Value]>),
    /// Anything else, as an array of one row.
    Other(ArrayRef),
}

impl Value {
    /// Whether this is NULL.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub(crate) fn int(&self) -> i128 {
        match self {
            Self::Int(int) => *int,
            other => panic!("{other:?} is not an integer"),
        }
    }

    pub(crate) fn float(&self) -> f64 {
        match self {
            Self::Float(float) => *float,
            other => other.int() as f64,
        }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        match self {
            Self::Bytes(bytes) => bytes,
            other => panic!("{other:?} is not a string"),
        }
    }

    pub(crate) fn text(&self) -> &str {
        str::from_utf8(self.bytes()).expect("strings come from Arrow, which checks them")
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Bytes(text.as_bytes().into())
    }
}

impl Ord for Value {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a.cmp(b),
            (Self::Bool(a), Self::Bool(b)) => a.cmp(b),
            (Self::Float(a), Self::Float(b)) => {
                a.partial_cmp(b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
            }
            (Self::Bytes(a), Self::Bytes(b)) => a.cmp(b),
            (Self::List(a), Self::List(b)) => a.cmp(b),
            (Self::Other(a), Self::Other(b)) => {
                make_comparator(a, b, SortOptions::default()).expect("values of one type")(0, 0)
            }
            (Self::Null, _) | (_, Self::Null) => other.is_null().cmp(&self.is_null()),
            _ => panic!("{self:?} and {other:?} are of different types"),
        }
    }
}

impl PartialOrd for Value {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value {}

impl Hash for Value {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Bool(bool) => bool.hash(state),
            Self::Int(int) => int.hash(state),
            Self::Float(float) if *float == 0.0 || float.is_nan() => state.write_u8(1),
            Self::Float(float) => float.to_bits().hash(state),
            Self::Bytes(bytes) => bytes.hash(state),
            Self::Null | Self::List(_) | Self::Other(_) => state.write_u8(0),
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Bool(bool) => bool.fmt(f),
            Self::Int(int) => int.fmt(f),
            Self::Float(float) => float.fmt(f),
            Self::Bytes(bytes) => write!(f, "'{}'", bytes.escape_ascii()),
            Self::List(values) => values.fmt(f),
            Self::Other(array) => {
                f.write_str(&array_value_to_string(array, 0).unwrap_or_else(|e| e.to_string()))
            }
        }
    }
}
