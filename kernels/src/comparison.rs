//! The six comparison operators, and the order of floats.

use std::cmp::Ordering;
use std::fmt::{self, Display, Formatter};

/// How two values are compared. NaN equals NaN and is above all else; the zeros are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    /// `=`
    Eq,
    /// `<>`
    NotEq,
    /// `<`
    Lt,
    /// `<=`
    LtEq,
    /// `>`
    Gt,
    /// `>=`
    GtEq,
}

impl Comparison {
    /// The comparison that says the same with its sides swapped.
    #[must_use]
    pub fn mirrored(self) -> Self {
        match self {
            Self::Lt => Self::Gt,
            Self::LtEq => Self::GtEq,
            Self::Gt => Self::Lt,
            Self::GtEq => Self::LtEq,
            Self::Eq | Self::NotEq => self,
        }
    }

    /// Whether two values in this order pass.
    #[inline(always)]
    pub fn accepts(self, order: Ordering) -> bool {
        // One bit each for less, equal and greater, so that a loop has nothing to branch on.
        let accepted: u8 = match self {
            Self::Lt => 0b001,
            Self::Eq => 0b010,
            Self::LtEq => 0b011,
            Self::Gt => 0b100,
            Self::NotEq => 0b101,
            Self::GtEq => 0b110,
        };
        accepted >> (order as i8 + 1) & 1 == 1
    }
}

impl Display for Comparison {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Eq => "=",
            Self::NotEq => "<>",
            Self::Lt => "<",
            Self::LtEq => "<=",
            Self::Gt => ">",
            Self::GtEq => ">=",
        })
    }
}

/// An integer that orders and equates as the float does in SQL: the zeros are one value, and
/// so are all NaNs, above infinity.
#[inline(always)]
pub fn float_order(value: f64) -> i64 {
    // Adding zero turns -0.0 into 0.0 and changes nothing else.
    let bits = if value.is_nan() { i64::MAX } else { (value + 0.0).to_bits() as i64 };
    bits ^ ((bits >> 63) & i64::MAX)
}
