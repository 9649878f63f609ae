//! Recognizes, in one look, the values that programs write. Nearly all are, and need no other test.

use crate::swar::{self, Digits8};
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
    #[inline(always)]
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
    #[inline(always)]
    pub(crate) fn of(text: &str) -> Option<Self> {
        let is_negative = text.starts_with('-');
        let bytes = &text.as_bytes()[usize::from(is_negative)..];
        let (digits, point) =
            if (1..=8).contains(&bytes.len()) { short(bytes) } else { long(bytes) }?;
        let is_fraction = bytes[0] == b'0';
        let is_plain = (point > 0) & (point + 1 != bytes.len()) & (!is_fraction | (point == 1));
        let (whole, places) =
            (point - usize::from(is_fraction), bytes.len().saturating_sub(point + 1));
        is_plain.then_some(Self { is_negative, digits, whole: whole as u8, places: places as u8 })
    }

    #[inline]
    pub(crate) fn integer(self) -> Option<i64> {
        (self.places == 0).then_some(if self.is_negative { -self.digits } else { self.digits })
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

/// The digits of one to eight `bytes`, and the place of their point, which may be after the last.
#[inline(always)]
fn short(bytes: &[u8]) -> Option<(i64, usize)> {
    let word = swar::load(bytes);
    let points = swar::equal(word, b'.');
    let before = (points & points.wrapping_neg()).wrapping_sub(1) >> 7;
    let (word, count) = match points {
        0 => (word, bytes.len()),
        _ => (word & before | (word >> 8) & !before, (bytes.len() - 1).max(1)),
    };
    Some((Digits8::of_first(word, count)?.value().into(), swar::first(points).min(bytes.len())))
}

/// The same for any number of bytes.
fn long(bytes: &[u8]) -> Option<(i64, usize)> {
    if bytes.is_empty() || bytes.len() > MAX_DIGITS {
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
    Some((digits, point))
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn a_word_at_a_time_agrees_with_a_byte_at_a_time() {
        let mut random = StdRng::seed_from_u64(0);
        for _ in 0..50_000 {
            let (len, from) = (random.random_range(1..=8), b"00123456789999..../:\0\xb5\xae");
            let bytes: Vec<u8> = (0..len).map(|_| *from.choose(&mut random).unwrap()).collect();
            assert!(bytes == b"." || short(&bytes) == long(&bytes), "{bytes:?}");
        }
    }

    #[test]
    fn only_a_programs_spelling_is_plain() {
        let plain = ["0", "-0.5", "10", "1.50", "12345678", "-1234567.8901234"];
        assert!(plain.iter().all(|it| Number::of(it).map(Number::double) == it.parse().ok()));
        let others = ["", "-", ".", "07", "00.5", ".5", "5.", "1.2.3", "+1", "1e3", "--1"];
        assert!(others.iter().all(|it| Number::of(it).is_none()));
    }
}
