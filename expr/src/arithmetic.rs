//! The arithmetic operators, and the ranges of their results.

use std::fmt::{self, Display, Formatter};
use std::ops::RangeInclusive;

/// The integers that can hold an exact value: an unscaled decimal, or a date as a count of days.
pub type IntRange = RangeInclusive<i128>;

/// An arithmetic operator. Its meaning is the dialect's function of the same [symbol](Self::symbol).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    /// `+`
    Add,
    /// `-`
    Subtract,
    /// `*`
    Multiply,
    /// `/`
    Divide,
    /// `%`
    Remainder,
}

impl Arithmetic {
    /// Every operator.
    pub const ALL: [Self; 5] =
        [Self::Add, Self::Subtract, Self::Multiply, Self::Divide, Self::Remainder];

    /// How SQL writes it.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
        }
    }

    /// Whether its right operand is a divisor.
    pub(crate) fn divides(self) -> bool {
        matches!(self, Self::Divide | Self::Remainder)
    }

    /// What an overflow is reported as.
    pub(crate) fn operation(self) -> &'static str {
        match self {
            Self::Add => "addition",
            Self::Subtract => "subtraction",
            Self::Multiply => "multiplication",
            Self::Divide | Self::Remainder => "division",
        }
    }

    /// The range of its results. None if it may divide by zero or exceed 128 bits.
    pub(crate) fn range(self, left: IntRange, right: IntRange) -> Option<IntRange> {
        let apply = match self {
            Self::Add => i128::checked_add,
            Self::Subtract => i128::checked_sub,
            Self::Multiply => i128::checked_mul,
            _ if right.contains(&0) => return None,
            Self::Divide => i128::checked_div,
            Self::Remainder => {
                let largest = magnitude(&right)? - 1;
                return Some((*left.start()).clamp(-largest, 0)..=(*left.end()).clamp(0, largest));
            }
        };
        let ((a, b), (c, d)) = (left.into_inner(), right.into_inner());
        let corners = [apply(a, c)?, apply(a, d)?, apply(b, c)?, apply(b, d)?];
        Some(corners.into_iter().min()?..=corners.into_iter().max()?)
    }
}

impl Display for Arithmetic {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(self.symbol())
    }
}

pub(crate) fn scaled(range: IntRange, factor: i128) -> Option<IntRange> {
    Arithmetic::Multiply.range(range, factor..=factor)
}

pub(crate) fn magnitude(range: &IntRange) -> Option<i128> {
    Some(range.start().checked_abs()?.max(range.end().checked_abs()?))
}
