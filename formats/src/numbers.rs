//! Reads a number only if its type gives the same digits back.

use std::fmt::LowerExp;
use std::str::FromStr;

use arrow::compute::kernels::cast_utils::parse_decimal;
use arrow::datatypes::Decimal128Type;

/// The significant digits of a number, however it is spelt: `0.0120` and `1.2e-2` have the same.
#[derive(Clone, Copy)]
pub(crate) struct Digits<'a> {
    /// From the first digit that is not 0 to the last, with any point between them.
    text: &'a str,
    /// How many digits the number has before its point. It is -1 for `0.012`.
    pub(crate) whole: i64,
}

impl<'a> Digits<'a> {
    pub(crate) fn of(number: &'a str) -> Option<Self> {
        let unsigned = number.strip_prefix(['+', '-']).unwrap_or(number);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (before, after) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let mut digits = before.bytes().chain(after.bytes()).peekable();
        if digits.peek().is_none() || !digits.all(|digit| digit.is_ascii_digit()) {
            return None;
        }
        let exponent = i64::from(exponent.parse::<i32>().ok()?);
        let text = mantissa.trim_start_matches(['0', '.']);
        let start = mantissa.len() - text.len();
        let whole = before.len() as i64 - start as i64 + i64::from(start > before.len()) + exponent;
        let text = text.trim_end_matches(['0', '.']);
        Some(Self { text, whole: if text.is_empty() { 0 } else { whole } })
    }

    /// How many places after the point it needs.
    pub(crate) fn places(self) -> i64 {
        self.each().count() as i64 - self.whole
    }

    fn each(self) -> impl Iterator<Item = u8> {
        self.text.bytes().filter(|byte| *byte != b'.')
    }

    fn are_those_of(self, number: &str) -> bool {
        Digits::of(number).is_some_and(|its| its.whole == self.whole && its.each().eq(self.each()))
    }

    /// Whether `float` prints as these, either at its shortest or with as many digits. The second
    /// is what `%.17g` writes: `0.10000000000000001`.
    fn are_printed_by(self, float: impl LowerExp) -> bool {
        let places = self.each().count().saturating_sub(1);
        self.are_those_of(&format!("{float:e}"))
            || places < MAX_FLOAT_DIGITS && self.are_those_of(&format!("{float:.places$e}"))
    }
}

/// The most significant digits in the exact value of any double.
const MAX_FLOAT_DIGITS: usize = 767;

/// Takes `12.0` too, as a column with gaps is often written.
pub(crate) fn integer<T: FromStr>(text: &str) -> Option<T> {
    text.parse().ok().or_else(|| {
        let (whole, places) = text.split_once('.')?;
        places.bytes().all(|digit| digit == b'0').then(|| whole.parse().ok())?
    })
}

pub(crate) fn double(text: &str) -> Option<f64> {
    let value: f64 = text.parse().ok()?;
    let is_short = text.len() <= f64::DIGITS as usize && value.is_normal();
    (is_short || is_word(text) || Digits::of(text)?.are_printed_by(value)).then_some(value)
}

pub(crate) fn float(text: &str) -> Option<f32> {
    let value: f32 = text.parse().ok()?;
    let is_short = text.len() <= f32::DIGITS as usize && value.is_normal();
    // An exporter that has only doubles prints the one that is this float, or that reads like it.
    let is_a_doubles = || {
        double(text).is_some_and(|wide| {
            wide == f64::from(value) || value.to_string().parse::<f64>() == Ok(wide)
        })
    };
    (is_short || is_word(text) || Digits::of(text)?.are_printed_by(value) || is_a_doubles())
        .then_some(value)
}

/// Whether a float's text is `NaN` or an infinity.
fn is_word(text: &str) -> bool {
    !text.contains(|c: char| c.is_ascii_digit())
}

pub(crate) fn decimal(text: &str, precision: u8, scale: i8) -> Option<i128> {
    (Digits::of(text)?.places() <= scale.into())
        .then(|| parse_decimal::<Decimal128Type>(text, precision, scale).ok())?
}

/// Whether digits start as a postcode or a telephone number does, which a number would forget.
pub(crate) fn is_code(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..])
        || text.strip_prefix('+').is_some_and(|rest| rest.bytes().all(|c| c.is_ascii_digit()))
}
