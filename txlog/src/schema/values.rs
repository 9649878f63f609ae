//! Parses the text that the log uses for partition values and bounds.

use std::ops::Deref;
use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::array::{
    ArrayRef, BooleanArray, Decimal128Array, PrimitiveArray, StringViewArray,
    TimestampMicrosecondArray, new_null_array,
};
use arrow::compute::kernels::cast_utils::{Parser, string_to_datetime};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Float32Type, Float64Type, Int8Type, Int16Type,
    Int32Type, Int64Type,
};
use chrono::{DateTime, NaiveDateTime, Offset, TimeDelta, TimeZone, Utc};

/// Parses each text as a value of `data_type`. What does not parse exactly is null.
pub(crate) fn parse<T: AsRef<str> + Deref<Target = str>>(
    texts: impl ExactSizeIterator<Item = Option<T>>,
    data_type: &DataType,
) -> ArrayRef {
    match data_type {
        DataType::Boolean => {
            Arc::new(BooleanArray::from_iter(texts.map(|text| text?.to_lowercase().parse().ok())))
        }
        DataType::Int8 => primitive::<Int8Type>(texts, |text| text.parse().ok()),
        DataType::Int16 => primitive::<Int16Type>(texts, |text| text.parse().ok()),
        DataType::Int32 => primitive::<Int32Type>(texts, |text| text.parse().ok()),
        DataType::Int64 => primitive::<Int64Type>(texts, |text| text.parse().ok()),
        DataType::Float32 => primitive::<Float32Type>(texts, |text| text.parse().ok()),
        DataType::Float64 => primitive::<Float64Type>(texts, |text| text.parse().ok()),
        DataType::Date32 => primitive::<Date32Type>(texts, Date32Type::parse),
        DataType::Timestamp(_, zone) => {
            let micros = TimestampMicrosecondArray::from_iter(texts.map(|text| timestamp(&text?)));
            Arc::new(micros.with_timezone_opt(zone.clone()))
        }
        &DataType::Decimal128(precision, scale) => {
            let exact = |text: Option<T>| {
                let (floor, ceiling) = decimal_range(&text?, scale)?;
                (floor == ceiling && floor.abs() <= largest_decimal(precision)).then_some(floor)
            };
            Arc::new(Decimal128Array::from_iter(texts.map(exact)).with_data_type(data_type.clone()))
        }
        DataType::Utf8View => Arc::new(StringViewArray::from_iter(texts)),
        DataType::BinaryView => Arc::new(StringViewArray::from_iter(texts).to_binary_view()),
        _ => new_null_array(data_type, texts.len()),
    }
}

/// [`parse`] for partition values, of which an instant with no offset is a time of day in `zone`.
pub(crate) fn parse_partitions(
    texts: &[Option<&str>],
    data_type: &DataType,
    zone: Option<Tz>,
) -> ArrayRef {
    let (DataType::Timestamp(_, Some(_)), Some(zone)) = (data_type, zone) else {
        return parse(texts.iter().copied(), data_type);
    };
    let instant = |text: &str| match timestamp(text)? {
        micros if has_offset(text) => Some(micros),
        local => local_to_utc(local, zone),
    };
    let micros = TimestampMicrosecondArray::from_iter(texts.iter().map(|&text| instant(text?)));
    Arc::new(micros.with_data_type(data_type.clone()))
}

/// As in Spark, a time that the clocks repeat or skip has the offset from before they changed.
fn local_to_utc(micros: i64, zone: Tz) -> Option<i64> {
    let clock = DateTime::from_timestamp_micros(micros)?.naive_utc();
    let offset = match zone.offset_from_local_datetime(&clock).earliest() {
        Some(offset) => offset,
        None => zone.offset_from_utc_datetime(&clock.checked_sub_signed(TimeDelta::days(2))?),
    };
    micros.checked_sub(i64::from(offset.fix().local_minus_utc()) * 1_000_000)
}

fn primitive<T: ArrowPrimitiveType>(
    texts: impl Iterator<Item = Option<impl Deref<Target = str>>>,
    parse: impl Fn(&str) -> Option<T::Native>,
) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::from_iter(texts.map(|text| parse(&text?))))
}

/// Microseconds since the epoch. Text without an offset is taken as UTC.
pub(crate) fn timestamp(text: &str) -> Option<i64> {
    if let Ok(time) = string_to_datetime(&Utc, text) {
        return Some(time.timestamp_micros());
    }
    // Arrow's parser is fast, but takes only years of four digits.
    let text = text.replacen(' ', "T", 1);
    let zoned = text.parse::<DateTime<Utc>>().ok();
    Some(zoned.or_else(|| Some(text.parse::<NaiveDateTime>().ok()?.and_utc()))?.timestamp_micros())
}

/// Whether the text of a timestamp says which zone it is in.
pub(crate) fn has_offset(text: &str) -> bool {
    let (_, time) = text.split_once([' ', 'T', 't']).unwrap_or_default();
    time.contains(|c| !matches!(c, '0'..='9' | ':' | '.'))
}

/// The largest unscaled value with `precision` digits.
pub(crate) fn largest_decimal(precision: u8) -> i128 {
    10_i128.pow(precision.into()) - 1
}

/// The unscaled values at `scale` just below and just above `text`; equal if it has one exactly.
///
/// `1.234` at scale 2 gives `(123, 124)`, and `-5E+1` gives `(-5000, -5000)`.
pub(crate) fn decimal_range(text: &str, scale: i8) -> Option<(i128, i128)> {
    let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = number.strip_prefix(['-', '+']).unwrap_or(number);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = whole.len() + fraction.len();
    if digits == 0 {
        return None;
    }
    // How many digits stand before the point once the value is scaled.
    let kept = whole.len() as i64 + i64::from(exponent.parse::<i32>().ok()?) + i64::from(scale);
    let (mut magnitude, mut cut) = (0_i128, false);
    for (place, digit) in whole.chars().chain(fraction.chars()).enumerate() {
        let digit = digit.to_digit(10)?;
        if (place as i64) < kept {
            magnitude = magnitude.checked_mul(10)?.checked_add(digit.into())?;
        } else {
            cut |= digit != 0;
        }
    }
    let zeros = u32::try_from((kept - digits as i64).max(0)).ok()?;
    let low = magnitude.checked_mul(10_i128.checked_pow(zeros)?)?;
    let high = low.checked_add(cut.into())?;
    Some(if number.starts_with('-') { (-high, -low) } else { (low, high) })
}
