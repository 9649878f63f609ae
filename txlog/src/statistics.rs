//! Turns the statistics of any writer into bounds that are safe to skip files by.
//!
//! ```json
//! {"numRecords": 3, "minValues": {"a": 1}, "maxValues": {"a": 9}, "nullCount": {"a": 0}}
//! ```
//!
//! Writers cut strings and timestamps short and pass decimals through floats, so a stored bound
//! can lie inside the true range. Each is moved outwards by the most that it can be wrong.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, Decimal128Array, Int64Array, StringViewArray, TimestampMicrosecondArray,
    new_null_array,
};
use arrow::datatypes::{DataType, Field};
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::values;

/// Timestamps are stored to the millisecond.
const TIMESTAMP_SLACK_MICROS: i64 = 1000;

/// A 64-bit float keeps 15 digits, so a decimal that was one is right to a part in 10^15.
const FLOAT_EXACT_BELOW: i128 = 10_i128.pow(15);

/// What writers append to a maximum that they have cut. The lost character may sort above it.
const CUT_MARKS: [char; 3] = ['\u{7f}', '\u{fffd}', char::MAX];

/// What the log knows of one column, with a row for each file. Null means unknown.
///
/// Every value lies within `min..=max`, but the bounds need not be values of the file, so they
/// cannot answer MIN or MAX. **NaN is the exception**: float bounds describe the other values,
/// and any file may hold a NaN as well.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ColumnStatistics {
    /// Lower bounds, in the column's type.
    pub min: ArrayRef,
    /// Upper bounds, in the column's type.
    pub max: ArrayRef,
    /// Exact counts of nulls.
    pub null_counts: Int64Array,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct FileStatistics<'a> {
    num_records: Option<i64>,
    #[serde(borrow)]
    min_values: Option<&'a RawValue>,
    #[serde(borrow)]
    max_values: Option<&'a RawValue>,
    #[serde(borrow)]
    null_count: Option<&'a RawValue>,
}

fn each_file(stats: &StringViewArray) -> impl Iterator<Item = FileStatistics<'_>> {
    stats
        .iter()
        .map(|json| json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default())
}

pub(crate) fn row_counts(stats: &StringViewArray) -> Int64Array {
    each_file(stats).map(|file| file.num_records.filter(|&rows| rows >= 0)).collect()
}

impl ColumnStatistics {
    pub(crate) fn parse(stats: &StringViewArray, field: &Field) -> Self {
        let (mut min, mut max, mut null_counts) = (Vec::new(), Vec::new(), Vec::new());
        // For a list or map, some writers count its empty values and its null elements too.
        let counts_rows = !field.data_type().is_nested();
        for file in each_file(stats) {
            min.push(member(file.min_values, field.name()));
            max.push(member(file.max_values, field.name()));
            let nulls = member(file.null_count, field.name()).and_then(|text| text.parse().ok());
            null_counts.push(nulls.filter(|&nulls: &i64| nulls >= 0 && counts_rows));
        }
        Self {
            min: bounds(min, field.data_type(), Side::Lower),
            max: bounds(max, field.data_type(), Side::Upper),
            null_counts: null_counts.into(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Lower,
    Upper,
}

fn bounds(mut texts: Vec<Option<Cow<str>>>, data_type: &DataType, side: Side) -> ArrayRef {
    let each = texts.iter().map(Option::as_deref);
    match data_type {
        DataType::Utf8View if side == Side::Upper => {
            let bound = |text: Option<&str>| string_after_prefix(text?.trim_end_matches(CUT_MARKS));
            Arc::new(StringViewArray::from_iter(each.map(bound)))
        }
        DataType::Timestamp(_, zone) => {
            let micros = each.map(|text| timestamp_bound(text?, side));
            Arc::new(TimestampMicrosecondArray::from_iter(micros).with_timezone_opt(zone.clone()))
        }
        &DataType::Decimal128(precision, scale) => {
            let unscaled = each.map(|text| decimal_bound(text?, precision, scale, side));
            Arc::new(Decimal128Array::from_iter(unscaled).with_data_type(data_type.clone()))
        }
        DataType::Float32 | DataType::Float64 => {
            for text in &mut texts {
                text.take_if(|text| text.parse().is_ok_and(f64::is_nan));
            }
            values::parse(&texts, data_type)
        }
        // The protocol gives binary bounds no spelling.
        DataType::BinaryView => new_null_array(data_type, texts.len()),
        _ => values::parse(&texts, data_type),
    }
}

/// A short string above all that start with `prefix`, if there is one: `"ab"` gives `"ac"`.
pub fn string_after_prefix(prefix: &str) -> Option<String> {
    let mut bound = prefix.trim_end_matches(char::MAX).to_owned();
    let last = bound.pop()?;
    bound.push((last..=char::MAX).nth(1)?);
    Some(bound)
}

fn timestamp_bound(text: &str, side: Side) -> Option<i64> {
    let micros = values::timestamp(text)?;
    match side {
        Side::Upper => micros.checked_add(TIMESTAMP_SLACK_MICROS),
        // Cutting towards zero raises a time before the epoch.
        Side::Lower if micros <= 0 => micros.checked_sub(TIMESTAMP_SLACK_MICROS),
        Side::Lower => Some(micros),
    }
}

fn decimal_bound(text: &str, precision: u8, scale: i8, side: Side) -> Option<i128> {
    let (floor, ceiling) = values::decimal_range(text, scale)?;
    // Some writers pass a decimal without a fraction through a 64-bit integer, which saturates.
    let saturated = |unscaled: i128| [i64::MIN.into(), i64::MAX.into()].contains(&unscaled);
    if scale == 0 && saturated(floor) {
        return None;
    }
    let slack = floor.abs() / FLOAT_EXACT_BELOW;
    let bound = match side {
        Side::Lower => floor.checked_sub(slack)?,
        Side::Upper => ceiling.checked_add(slack)?,
    };
    let largest = values::largest_decimal(precision);
    Some(bound.clamp(-largest, largest))
}

/// The text of the scalar that a JSON object holds under `name`, in which a dot is no nesting.
fn member<'a>(object: Option<&'a RawValue>, name: &str) -> Option<Cow<'a, str>> {
    let json = object?.deserialize_map(FindMember(name)).ok()??.get();
    match json.as_bytes().first()? {
        b'"' => serde_json::from_str::<Text>(json).ok().map(|text| text.0),
        b'{' | b'[' | b'n' => None,
        _ => Some(Cow::Borrowed(json)),
    }
}

/// A JSON string, borrowed unless it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// Skips over the other members without building them.
struct FindMember<'a>(&'a str);

impl<'de> Visitor<'de> for FindMember<'_> {
    type Value = Option<&'de RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        while let Some(Text(name)) = members.next_key()? {
            if name == self.0 {
                found = Some(members.next_value()?);
            } else {
                members.next_value::<IgnoredAny>()?;
            }
        }
        Ok(found)
    }
}
