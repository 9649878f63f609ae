//! The six comparison operators.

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
