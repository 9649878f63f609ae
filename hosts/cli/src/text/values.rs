//! From text to typed values, exactly or not at all.

use std::str::FromStr;
use std::sync::Arc;

use photic::arrow::array::{ArrayRef, BooleanArray, PrimitiveArray, StringViewArray};
use photic::arrow::compute::kernels::cast_utils::parse_decimal;
use photic::arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Field, Fields, Float32Type,
    Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, TimeUnit, TimestampMicrosecondType,
};
use photic::txlog::same_name;
use photic_datafusion::{parse_date, parse_timestamp};

use super::Fault;

/// The most characters of a value that a message repeats.
const MAX_QUOTED: usize = 40;

/// The type of the `known` column of this name, if text can be read as that.
pub(super) fn known_type(known: &Fields, name: &str) -> Option<DataType> {
    let column = known.iter().find(|column| same_name(column.name(), name))?;
    match column.data_type() {
        DataType::Utf8View => Some(DataType::Utf8View),
        of if of.is_primitive() || *of == DataType::Boolean => Some(of.clone()),
        _ => None,
    }
}

/// Reads `texts` as the values of `column`. `place` says where the one at an index is in its file.
pub(super) fn typed<'a>(
    texts: impl Iterator<Item = Option<&'a str>>,
    column: &Field,
    place: impl Fn(usize) -> String,
) -> Result<ArrayRef, Fault> {
    let to = column.data_type();
    let texts = texts.enumerate();
    let array = match to {
        DataType::Boolean => each(texts, boolean).map(|all: BooleanArray| Arc::new(all) as _),
        DataType::Int8 => primitive::<Int8Type>(texts, to, integer),
        DataType::Int16 => primitive::<Int16Type>(texts, to, integer),
        DataType::Int32 => primitive::<Int32Type>(texts, to, integer),
        DataType::Int64 => primitive::<Int64Type>(texts, to, integer),
        DataType::Float32 => primitive::<Float32Type>(texts, to, float),
        DataType::Float64 => primitive::<Float64Type>(texts, to, float),
        &DataType::Decimal128(precision, scale) => {
            primitive::<Decimal128Type>(texts, to, |text| decimal(text, precision, scale))
        }
        DataType::Date32 => primitive::<Date32Type>(texts, to, parse_date),
        DataType::Timestamp(_, zone) => {
            let parse = |text: &str| parse_timestamp(text, zone.is_some());
            primitive::<TimestampMicrosecondType>(texts, to, parse)
        }
        _ => Ok(Arc::new(StringViewArray::from_iter(texts.map(|(_, text)| text))) as _),
    };
    array.map_err(|(at, text)| {
        let cause =
            format!("column `{}` is {to}, which cannot hold {}", column.name(), quoted(text));
        Fault(format!("{}: {cause}; correct the value", place(at)))
    })
}

/// The first text that is no value, with its index.
type Misfit<'a> = (usize, &'a str);

fn primitive<'a, T: ArrowPrimitiveType>(
    texts: impl Iterator<Item = (usize, Option<&'a str>)>,
    data_type: &DataType,
    parse: impl Fn(&str) -> Option<T::Native>,
) -> Result<ArrayRef, Misfit<'a>> {
    let values: PrimitiveArray<T> = each(texts, parse)?;
    Ok(Arc::new(values.with_data_type(data_type.clone())))
}

/// Spaces around a value that is not text mean nothing, and spaces alone are NULL.
fn each<'a, T, All: FromIterator<Option<T>>>(
    texts: impl Iterator<Item = (usize, Option<&'a str>)>,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<All, Misfit<'a>> {
    let value = |(at, text): (usize, Option<&'a str>)| {
        let text = text.map(str::trim).filter(|text| !text.is_empty());
        text.map(|text| parse(text).ok_or((at, text))).transpose()
    };
    texts.map(value).collect()
}

fn boolean(text: &str) -> Option<bool> {
    [true, false]
        .into_iter()
        .zip(["true", "false"])
        .find_map(|(value, word)| text.eq_ignore_ascii_case(word).then_some(value))
}

/// Takes `12.0` too, as a column with gaps is often written.
fn integer<T: FromStr>(text: &str) -> Option<T> {
    match text.split_once('.') {
        Some((whole, places)) if places.bytes().all(|digit| digit == b'0') => whole.parse().ok(),
        _ => text.parse().ok(),
    }
}

/// The nearest float, unless that is an overflow or another whole number.
fn float<T: FromStr + Into<f64> + Copy>(text: &str) -> Option<T> {
    let value: T = text.parse().ok()?;
    let wide: f64 = value.into();
    let is_same = match text.parse::<i128>() {
        Ok(whole) => wide as i128 == whole,
        Err(_) => wide.is_finite() || !text.contains(|c: char| c.is_ascii_digit()),
    };
    is_same.then_some(value)
}

fn decimal(text: &str, precision: u8, scale: i8) -> Option<i128> {
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let places = digits.split_once('.').map_or(0, |(_, places)| places.trim_end_matches('0').len());
    let places = i64::try_from(places).ok()? - i64::from(exponent.parse::<i8>().ok()?);
    (places <= scale.into())
        .then(|| parse_decimal::<Decimal128Type>(text, precision, scale).ok())?
}

fn quoted(text: &str) -> String {
    format!("{:?}", text.chars().take(MAX_QUOTED).collect::<String>())
}

/// The types that a column may be found to have, the narrowest first, and the test for each.
type Candidate = (fn() -> DataType, fn(&str) -> bool);
const CANDIDATES: [Candidate; 6] = [
    (|| DataType::Int64, |text| !is_code(text) && text.parse::<i64>().is_ok()),
    (|| DataType::Float64, |text| !is_code(text) && float::<f64>(text).is_some()),
    (|| DataType::Boolean, |text| boolean(text).is_some()),
    (|| DataType::Date32, |text| is_dated(text) && parse_date(text).is_some()),
    (|| timestamp(None), |text| is_dated(text) && parse_timestamp(text, false).is_some()),
    (|| timestamp(Some("UTC")), |text| is_dated(text) && parse_timestamp(text, true).is_some()),
];

fn timestamp(zone: Option<&str>) -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, zone.map(Into::into))
}

/// Whether digits start as a postcode or a telephone number does, which a number would forget.
fn is_code(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..])
        || text.strip_prefix('+').is_some_and(|rest| rest.bytes().all(|c| c.is_ascii_digit()))
}

fn is_dated(text: &str) -> bool {
    text.as_bytes().get(4) == Some(&b'-')
}

/// Finds the type of a column from its values.
#[derive(Default)]
pub(super) struct Inference {
    ruled_out: [bool; CANDIDATES.len()],
    values: u64,
    /// How many of the values look like numbers or dates, however they are spelt.
    figures: u64,
    /// The line and text of the first value that was no number, once no type was left.
    misfit: Option<(u64, String)>,
}

impl Inference {
    pub(super) fn see(&mut self, text: &str, line: u64) {
        let text = text.trim();
        if text.is_empty() {
            return;
        }
        for (ruled_out, (_, fits)) in self.ruled_out.iter_mut().zip(CANDIDATES) {
            *ruled_out = *ruled_out || !fits(text);
        }
        self.values += 1;
        if !self.ruled_out[0] || text.parse::<f64>().is_ok() {
            self.figures += 1;
            return;
        }
        let is_figure = text.contains(char::is_numeric) && !text.contains(char::is_alphabetic);
        self.figures += u64::from(is_figure);
        if self.ruled_out.iter().all(|out| *out) {
            self.misfit.get_or_insert_with(|| (line, quoted(text)));
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.values == 0
    }

    pub(super) fn data_type(&self) -> DataType {
        let found = self.ruled_out.iter().position(|out| !out).filter(|_| !self.is_empty());
        found.map_or(DataType::Utf8View, |at| CANDIDATES[at].0())
    }

    /// Why a column of mostly figures is text.
    pub(super) fn note(&self, column: &str) -> Option<String> {
        let (line, text) = self.misfit.as_ref().filter(|_| self.figures * 2 > self.values)?;
        Some(format!("column `{column}` is read as text, since line {line} has {text}"))
    }
}
