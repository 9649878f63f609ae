//! Finds the type that holds all of a column's values as they are.

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, TimeUnit};

use crate::numbers::{Digits, double, is_code};
use crate::plain::Plain;
use crate::times::{is_dated, parse_date, parse_timestamp};
use crate::values::{boolean, quoted};

/// A line of one of the files that are read together.
#[derive(Clone, Copy)]
pub(crate) struct FileLine {
    pub(crate) file: usize,
    pub(crate) line: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Candidate {
    Integer,
    Double,
    Decimal,
    Boolean,
    Date,
    LocalTime,
    Instant,
}

/// The narrowest first, as they are declared.
const CANDIDATES: [Candidate; 7] = {
    use Candidate::*;
    [Integer, Double, Decimal, Boolean, Date, LocalTime, Instant]
};

/// The values of a chunk that tell whether a column of text is mostly of figures.
const TELLING_VALUES: u64 = 256;

/// Every candidate but these, as a set of bits.
const fn all_but(kept: &[Candidate]) -> u8 {
    match kept {
        [] => u8::MAX,
        [first, rest @ ..] => all_but(rest) & !(1 << *first as u8),
    }
}

#[derive(Clone, Default)]
pub(crate) struct Inference {
    /// A bit for each candidate.
    ruled_out: u8,
    /// The most digits that a number has had before its point, and after it.
    whole: i64,
    places: i64,
    /// Without such a number the column is of ids or counts, which are never floats.
    has_point_or_exponent: bool,
    /// With one, the column is text by rights, and no number in it needs a note.
    has_code: bool,
    values: u64,
    /// How many of the values look like numbers or dates, however they are spelt.
    figures: u64,
    /// The first value that was no code, once no type was left.
    misfit: Option<(FileLine, String)>,
    first: Option<(FileLine, String)>,
}

impl Inference {
    /// Sees a value that has no spaces around it.
    #[inline(always)]
    pub(crate) fn see(&mut self, text: &str, plain: Plain, origin: FileLine) {
        use Candidate::*;
        self.first.get_or_insert_with(|| (origin, quoted(text)));
        self.values += 1;
        self.ruled_out |= match plain {
            Plain::Number(number) => {
                self.whole = self.whole.max(number.whole.into());
                self.places = self.places.max(number.places.into());
                self.has_point_or_exponent |= number.places > 0;
                match number.places {
                    0 => const { all_but(&[Integer, Double, Decimal]) },
                    _ => const { all_but(&[Double, Decimal]) },
                }
            }
            Plain::Date => const { all_but(&[Date, LocalTime, Instant]) },
            Plain::LocalTime => const { all_but(&[LocalTime, Instant]) },
            Plain::Other => return self.see_other(text, origin),
        };
        self.figures += 1;
        if self.ruled_out == u8::MAX && !self.has_code {
            self.misfit.get_or_insert_with(|| (origin, quoted(text)));
        }
    }

    fn see_other(&mut self, text: &str, origin: FileLine) {
        self.has_point_or_exponent =
            self.has_point_or_exponent || text.contains(|c: char| c != '-' && !c.is_ascii_digit());
        for candidate in CANDIDATES {
            if self.is_open(candidate) && !self.admit(candidate, text) {
                self.ruled_out |= 1 << candidate as u8;
            }
        }
        let is_number = text.parse::<f64>().is_ok();
        let is_figure =
            is_number || text.contains(char::is_numeric) && !text.contains(char::is_alphabetic);
        self.figures += u64::from(is_figure);
        self.has_code |= is_number && is_code(text);
        if self.found().is_none() && !(is_number && self.has_code) {
            self.misfit.get_or_insert_with(|| (origin, quoted(text)));
        }
    }

    /// Sees a value that its format marks as text, whatever it looks like. JSON has no other way to
    /// spell the floats that are not finite, so those are floats if the column has a number too.
    #[inline]
    pub(crate) fn see_text(&mut self, text: &str, origin: FileLine) {
        self.first.get_or_insert_with(|| (origin, quoted(text)));
        if matches!(text, "NaN" | "Infinity" | "-Infinity") {
            self.ruled_out |= const { all_but(&[Candidate::Double]) };
            self.has_point_or_exponent = true;
            return;
        }
        self.ruled_out = u8::MAX;
        self.values += 1;
    }

    /// Whether the column is text, whatever else it holds.
    #[inline]
    pub(crate) fn is_settled(&self) -> bool {
        self.ruled_out.trailing_ones() as usize >= CANDIDATES.len() && self.values >= TELLING_VALUES
    }

    /// Takes in what later values have shown.
    pub(crate) fn merge(&mut self, later: Self) {
        self.ruled_out |= later.ruled_out;
        (self.whole, self.places) = (self.whole.max(later.whole), self.places.max(later.places));
        self.has_point_or_exponent |= later.has_point_or_exponent;
        self.has_code |= later.has_code;
        self.values += later.values;
        self.figures += later.figures;
        let is_to_blame = self.found().is_none() && !self.has_code && later.figures > 0;
        self.misfit =
            self.misfit.take().or(later.misfit).or(later.first.clone().filter(|_| is_to_blame));
        self.first = self.first.take().or(later.first);
    }

    pub(crate) fn first(&self) -> Option<&(FileLine, String)> {
        self.first.as_ref()
    }

    pub(crate) fn has_values(&self) -> bool {
        self.values > 0
    }

    fn is_open(&self, candidate: Candidate) -> bool {
        self.ruled_out & 1 << candidate as u8 == 0
    }

    fn admit(&mut self, candidate: Candidate, text: &str) -> bool {
        let is_dated = is_dated(text);
        match candidate {
            Candidate::Integer | Candidate::Double | Candidate::Decimal if is_code(text) => false,
            Candidate::Integer => text.parse::<i64>().is_ok(),
            Candidate::Double => double(text).is_some(),
            Candidate::Decimal => Digits::of(text).is_some_and(|digits| {
                // `1.50` is an amount in cents, though it needs only one place.
                let fraction = text.split_once('.').filter(|_| !text.contains(['e', 'E']));
                let places = fraction.map_or(digits.places(), |(_, places)| places.len() as i64);
                (self.whole, self.places) = (self.whole.max(digits.whole), self.places.max(places));
                true
            }),
            Candidate::Boolean => boolean(text).is_some(),
            Candidate::Date => is_dated && parse_date(text).is_some(),
            Candidate::LocalTime => is_dated && parse_timestamp(text, false).is_some(),
            Candidate::Instant => is_dated && parse_timestamp(text, true).is_some(),
        }
    }

    fn found(&self) -> Option<Candidate> {
        CANDIDATES.into_iter().find(|&candidate| {
            self.is_open(candidate)
                && match candidate {
                    Candidate::Double => self.has_point_or_exponent,
                    Candidate::Decimal => {
                        self.whole + self.places <= DECIMAL128_MAX_PRECISION.into()
                    }
                    _ => true,
                }
        })
    }

    pub(crate) fn data_type(&self) -> DataType {
        match self.found().filter(|_| self.values > 0) {
            Some(Candidate::Integer) => DataType::Int64,
            Some(Candidate::Double) => DataType::Float64,
            Some(Candidate::Decimal) => {
                DataType::Decimal128(DECIMAL128_MAX_PRECISION, self.places as i8)
            }
            Some(Candidate::Boolean) => DataType::Boolean,
            Some(Candidate::Date) => DataType::Date32,
            Some(Candidate::LocalTime) => DataType::Timestamp(TimeUnit::Microsecond, None),
            Some(Candidate::Instant) => {
                DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
            }
            None => DataType::Utf8View,
        }
    }

    /// The value that made a column of mostly figures text.
    pub(crate) fn misfit(&self) -> Option<&(FileLine, String)> {
        self.misfit.as_ref().filter(|_| self.found().is_none() && self.figures * 2 > self.values)
    }
}
