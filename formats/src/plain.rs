//! Recognizes, in one look, the values that programs write. Nearly all are, and need no other test.

use crate::times::{parse_date, parse_timestamp};

/// A double holds any number of this many digits.
const MAX_DIGITS: usize = f64::DIGITS as usize;

const POWERS_OF_TEN: [f64; MAX_DIGITS + 1] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

#[derive(Clone, Copy)]
pub(crate) enum Plain {
    Number(Number),
    /// `2026-01-31`.
    Date,
    /// That, and a time with no zone.
    LocalTime,
    Other,
}

impl Plain {
    #[inline]
    pub(crate) fn of(text: &str) -> Self {
        match text.as_bytes() {
            [_, _, _, _, b'-', _, _, b'-', _, _] if parse_date(text).is_some() => Self::Date,
            [_, _, _, _, b'-', _, _, b'-', _, _, _, ..]
                if parse_timestamp(text, false).is_some() =>
            {
                Self::LocalTime
            }
            _ => Number::of(text).map_or(Self::Other, Self::Number),
        }
    }
}

/// A short one such as `7` or `-12.50`, with no zero before its first digit.
#[derive(Clone, Copy)]
pub(crate) struct Number {
    is_negative: bool,
    /// With the point left out.
    digits: i64,
    /// How many of them are before the point, and after it.
    pub(crate) whole: u8,
    pub(crate) places: u8,
}

impl Number {
    #[inline]
    pub(crate) fn of(text: &str) -> Option<Self> {
        let bytes = text.as_bytes();
        let (is_negative, bytes) = bytes.strip_prefix(b"-").map_or((false, bytes), |it| (true, it));
        if bytes.len() > MAX_DIGITS
            || matches!(bytes, [] | [b'0', b'0'..=b'9', ..] | [b'.', ..] | [.., b'.'])
        {
            return None;
        }
        let (mut digits, mut point) = (0, bytes.len());
        for (at, &byte) in bytes.iter().enumerate() {
            match byte {
                b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
                b'.' if point == bytes.len() => point = at,
                _ => return None,
            }
        }
        let whole = if bytes[0] == b'0' { 0 } else { point as u8 };
        Some(Self {
            is_negative,
            digits,
            whole,
            places: bytes.len().saturating_sub(point + 1) as u8,
        })
    }

    /// Both operands are exact, so their quotient is the nearest double.
    #[inline]
    pub(crate) fn double(self) -> f64 {
        let size = self.digits as f64 / POWERS_OF_TEN[usize::from(self.places)];
        if self.is_negative { -size } else { size }
    }

    /// Its digits in a decimal of this precision and scale, if that has room for them all.
    #[inline]
    pub(crate) fn decimal(self, precision: u8, scale: i8) -> Option<i128> {
        let (scale, digits) = (u8::try_from(scale).ok()?, i128::from(self.digits));
        let zeros = scale.checked_sub(self.places).filter(|_| self.whole + scale <= precision)?;
        Some(if self.is_negative { -digits } else { digits } * 10_i128.pow(zeros.into()))
    }
}
