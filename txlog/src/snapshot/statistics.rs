//! Turns the statistics of any writer into bounds that are safe to skip files by.
//!
//! ```json
//! {"numRecords": 3, "minValues": {"a": 1}, "maxValues": {"a": 9}, "nullCount": {"a": 0}}
//! ```
//!
//! Writers cut strings and timestamps short and pass decimals through floats, so a stored bound
//! can lie inside the true range. Each is moved outwards by the most that it can be wrong.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Decimal128Array, Float64Array, Int64Array, StringViewArray,
    TimestampMicrosecondArray, new_null_array,
};
use arrow::datatypes::DataType;
use photic_parquet::string_after_prefix;

use super::stats_text::{Picker, member, unquote};
use crate::actions::join;
use crate::schema::{TableSchema, values};

/// Timestamps are stored to the millisecond.
const TIMESTAMP_SLACK_MICROS: i64 = 1000;

/// Until 1973 some zones were off by seconds, and an offset is written in whole minutes.
const ODD_OFFSETS_END_MICROS: i64 = 94_694_400_000_000;
const ODD_OFFSET_SLACK_MICROS: i64 = 60_000_000;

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
    /// Exact counts of nulls among the rows that are not deleted.
    pub null_counts: Int64Array,
}

impl ColumnStatistics {
    /// The statistics of the files of each of `pieces`, end to end.
    pub(crate) fn join(data_type: &DataType, pieces: &[&Self]) -> Self {
        let counts = pieces.iter().map(|piece| &piece.null_counts as &dyn Array);
        Self {
            min: join(data_type, pieces.iter().map(|piece| piece.min.as_ref())),
            max: join(data_type, pieces.iter().map(|piece| piece.max.as_ref())),
            null_counts: join(&DataType::Int64, counts).as_primitive().clone(),
        }
    }
}

/// A column, or a field within structs, that may have statistics.
pub(crate) struct Leaf<'a> {
    /// The physical names that lead to it.
    pub(crate) path: Vec<&'a str>,
    pub(crate) data_type: &'a DataType,
    /// Whether older files may hold floats where it now has doubles.
    pub(crate) had_floats: bool,
}

impl<'a> Leaf<'a> {
    pub(crate) fn column(schema: &'a TableSchema, column: usize) -> Self {
        Self {
            path: vec![schema.physical.field(column).name()],
            data_type: schema.arrow.field(column).data_type(),
            had_floats: schema.former_floats.contains(&column),
        }
    }
}

/// What the statistics of some files say.
pub(crate) struct Parsed {
    /// Less the deleted rows.
    pub(crate) row_counts: Int64Array,
    /// One for each column that was asked for.
    pub(crate) columns: Vec<ColumnStatistics>,
}

/// Reads `columns`, of which no two share a root, in one pass over `stats`. `deleted` counts the rows that a file's vector hides.
pub(crate) fn parse(
    stats: &StringViewArray,
    deleted: impl Fn(usize) -> i64,
    columns: &[Leaf],
) -> Parsed {
    let mut picker = Picker::new(columns.iter().map(|column| column.path[0]).collect());
    let mut stored_rows = Vec::with_capacity(stats.len());
    // File by file, and within each column by column.
    let mut picked = Vec::with_capacity(stats.len() * columns.len());
    for json in stats {
        picker.read(json.unwrap_or_default());
        stored_rows.push(picker.rows.and_then(count));
        picked.extend(picker.members.iter().copied());
    }
    for (place, column) in columns.iter().enumerate().filter(|(_, it)| it.path.len() > 1) {
        for json in picked.iter_mut().skip(place).step_by(columns.len()).flatten() {
            *json = column.path[1..].iter().fold(*json, |json, name| member(json?, name));
        }
    }
    let live_rows = |file: usize| stored_rows[file]?.checked_sub(deleted(file)).filter(|&n| n >= 0);

    let column = |(place, column): (usize, &Leaf)| {
        let [min, max, nulls] = [0, 1, 2].map(|section| {
            picked.chunks_exact(columns.len()).map(move |file| unquote(file[place][section]?))
        });
        let data_type = column.data_type;
        // For a list or map, some writers count its empty values and its null elements too.
        let counts_rows = !data_type.is_nested();
        let live_nulls = |(file, text): (usize, Option<Cow<str>>)| match count(&text?)? {
            _ if !counts_rows => None,
            nulls if nulls == 0 || deleted(file) == 0 => Some(nulls),
            // The count may date from before the rows were deleted. "All" stays true.
            nulls => live_rows(file).filter(|_| Some(nulls) == stored_rows[file]),
        };
        let bounds = if column.had_floats { former_floats } else { bounds };
        ColumnStatistics {
            min: bounds(min, data_type, Side::Lower),
            max: bounds(max, data_type, Side::Upper),
            null_counts: nulls.enumerate().map(live_nulls).collect(),
        }
    };
    Parsed {
        row_counts: (0..stats.len()).map(live_rows).collect(),
        columns: columns.iter().enumerate().map(column).collect(),
    }
}

#[inline]
fn count(text: &str) -> Option<i64> {
    text.parse().ok().filter(|&count| count >= 0)
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Lower,
    Upper,
}

fn bounds<'a>(
    texts: impl ExactSizeIterator<Item = Option<Cow<'a, str>>>,
    data_type: &DataType,
    side: Side,
) -> ArrayRef {
    match data_type {
        DataType::Utf8View if side == Side::Upper => {
            let bounds = texts.map(|text| string_after_prefix(text?.trim_end_matches(CUT_MARKS)));
            Arc::new(StringViewArray::from_iter(bounds))
        }
        DataType::Timestamp(_, zone) => {
            let micros = texts.map(|text| timestamp_bound(&text?, side));
            Arc::new(TimestampMicrosecondArray::from_iter(micros).with_timezone_opt(zone.clone()))
        }
        &DataType::Decimal128(precision, scale) => {
            let unscaled = texts.map(|text| decimal_bound(&text?, precision, scale, side));
            Arc::new(Decimal128Array::from_iter(unscaled).with_data_type(data_type.clone()))
        }
        DataType::Float32 | DataType::Float64 => {
            let numbers = texts.map(|text| text.filter(|it| !it.parse().is_ok_and(f64::is_nan)));
            values::parse(numbers, data_type)
        }
        // The protocol gives binary bounds no spelling.
        DataType::BinaryView => new_null_array(data_type, texts.len()),
        _ => values::parse(texts, data_type),
    }
}

/// Bounds of a column of doubles whose older files hold floats. The text `0.1` stood for the float
/// nearest to it, which as a double is 0.10000000149.
fn former_floats<'a>(
    texts: impl ExactSizeIterator<Item = Option<Cow<'a, str>>>,
    data_type: &DataType,
    side: Side,
) -> ArrayRef {
    if *data_type != DataType::Float64 {
        return bounds(texts, data_type, side);
    }
    let bound = |text: Option<Cow<str>>| {
        let text = text?;
        let (double, float) = (text.parse::<f64>().ok()?, f64::from(text.parse::<f32>().ok()?));
        let bound = if side == Side::Lower { double.min(float) } else { double.max(float) };
        (!bound.is_nan()).then_some(bound)
    };
    Arc::new(Float64Array::from_iter(texts.map(bound)))
}

fn timestamp_bound(text: &str, side: Side) -> Option<i64> {
    let micros = values::timestamp(text)?;
    let has_offset = matches!(text.as_bytes().last_chunk(), Some([b'+' | b'-', _, _, b':', _, _]));
    let may_lack_seconds = has_offset && micros < ODD_OFFSETS_END_MICROS;
    match side {
        Side::Upper if may_lack_seconds => Some(micros + ODD_OFFSET_SLACK_MICROS),
        Side::Lower if may_lack_seconds => micros.checked_sub(ODD_OFFSET_SLACK_MICROS),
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
