//! Builds a file's statistics for the log from those that its footer already has.
//!
//! Every bound is a true one for any reader, even one that allows for no rounding. A bound that
//! JSON cannot hold, or that NaN would escape, is left out.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use arrow::datatypes::{DataType, Decimal128Type, DecimalType, Fields};
use arrow::temporal_conversions::{date32_to_datetime, timestamp_ms_to_datetime};
use parquet::file::metadata::ParquetMetaData;
use parquet::file::statistics::{Statistics, ValueStatistics};
use photic_txlog::Metadata;
use serde_json::Value;

/// How many columns have statistics, counting each member of a struct: all, unless the table
/// limits them by number alone. More than a table asks for do no harm.
pub(super) fn indexed_columns(metadata: &Metadata) -> usize {
    let properties = &metadata.configuration;
    let limit = properties.get("delta.dataSkippingNumIndexedCols").and_then(|n| n.parse().ok());
    limit
        .filter(|_| !properties.contains_key("delta.dataSkippingStatsColumns"))
        .unwrap_or(usize::MAX)
}

/// The `stats` of an `add` action, for the first `columns` of a file with this footer.
pub(super) fn to_json(fields: &Fields, columns: usize, footer: &ParquetMetaData) -> String {
    let [min, max, nulls] = Walk { footer, leaf: 0, columns_left: columns }.summarize(fields, 0);
    let rows = footer.file_metadata().num_rows();
    format!(r#"{{"numRecords":{rows},"minValues":{min},"maxValues":{max},"nullCount":{nulls}}}"#)
}

/// A walk through a file's schema, in step with the leaves of its footer.
struct Walk<'a> {
    footer: &'a ParquetMetaData,
    leaf: usize,
    columns_left: usize,
}

impl Walk<'_> {
    /// JSON objects of the minima, maxima and null counts of `fields`, which lie within `depth`
    /// structs that may be NULL.
    ///
    /// They are built as text because `serde_json` would pass a decimal through a float.
    fn summarize(&mut self, fields: &Fields, depth: usize) -> [String; 3] {
        let mut objects = [const { BTreeMap::new() }; 3];
        for field in fields {
            let depth = depth + usize::from(field.is_nullable());
            let values = match field.data_type() {
                _ if self.columns_left == 0 => break,
                DataType::Struct(members) => self.summarize(members, depth).map(Some),
                data_type => self.summarize_column(data_type, depth),
            };
            for (object, value) in objects.iter_mut().zip(values) {
                object.extend(value.map(|value| (field.name().as_str(), value)));
            }
        }
        objects.map(|object| {
            let members =
                object.iter().map(|(&name, value)| format!("{}:{value}", Value::from(name)));
            format!("{{{}}}", members.collect::<Vec<_>>().join(","))
        })
    }

    fn summarize_column(&mut self, data_type: &DataType, depth: usize) -> [Option<String>; 3] {
        let leaf = self.leaf;
        self.leaf += leaf_count(data_type);
        self.columns_left -= 1;
        if !data_type.is_nested() {
            return summarize_leaf(data_type, self.footer, leaf);
        }
        // A list or map is NULL where its first leaf is defined to less than its own depth.
        let nulls = self.footer.row_groups().iter().map(|group| {
            let levels = group.column(leaf).definition_level_histogram()?;
            Some(levels.values()[..depth].iter().sum::<i64>())
        });
        [None, None, nulls.sum::<Option<i64>>().map(|nulls| nulls.to_string())]
    }
}

fn leaf_count(data_type: &DataType) -> usize {
    match data_type {
        DataType::List(child) | DataType::Map(child, _) => leaf_count(child.data_type()),
        DataType::Struct(members) => members.iter().map(|m| leaf_count(m.data_type())).sum(),
        _ => 1,
    }
}

fn summarize_leaf(
    data_type: &DataType,
    footer: &ParquetMetaData,
    leaf: usize,
) -> [Option<String>; 3] {
    let chunks = || footer.row_groups().iter().map(|group| group.column(leaf));
    let null_count = |chunk: &parquet::file::metadata::ColumnChunkMetaData| {
        chunk.statistics().and_then(Statistics::null_count_opt)
    };
    let nulls = chunks().map(null_count).sum::<Option<u64>>().map(|nulls| nulls.to_string());
    let ranges: Option<Vec<_>> = chunks()
        .filter(|chunk| null_count(chunk) != Some(chunk.num_values() as u64))
        .map(|chunk| range(chunk.statistics()?))
        .collect();
    let (lows, highs): (Vec<_>, Vec<_>) = ranges.into_iter().flatten().unzip();
    let order = |a: &Bound, b: &Bound| a.partial_cmp(b).unwrap_or(Ordering::Equal);
    let min = lows.into_iter().min_by(order).and_then(|min| min.to_json(data_type, 0));
    let max = highs.into_iter().max_by(order).and_then(|max| max.to_json(data_type, 999));
    [min, max, nulls]
}

#[derive(PartialEq, PartialOrd)]
enum Bound {
    Boolean(bool),
    Integer(i128),
    Float(f64),
    Bytes(Vec<u8>),
}

/// A chunk's bounds. Parquet cuts long strings short, and then raises the maximum to stay true.
fn range(statistics: &Statistics) -> Option<(Bound, Bound)> {
    fn both<T>(
        chunk: &ValueStatistics<T>,
        bound: impl Fn(&T) -> Option<Bound>,
    ) -> Option<(Bound, Bound)> {
        bound(chunk.min_opt()?).zip(bound(chunk.max_opt()?))
    }
    let has_no_nan = statistics.nan_count_opt() == Some(0);
    let float = |value: f64| (has_no_nan && value.is_finite()).then_some(Bound::Float(value));
    match statistics {
        Statistics::Boolean(chunk) => both(chunk, |&value| Some(Bound::Boolean(value))),
        Statistics::Int32(chunk) => both(chunk, |&value| Some(Bound::Integer(value.into()))),
        Statistics::Int64(chunk) => both(chunk, |&value| Some(Bound::Integer(value.into()))),
        Statistics::Float(chunk) => both(chunk, |&value| float(value.into())),
        Statistics::Double(chunk) => both(chunk, |&value| float(value)),
        Statistics::ByteArray(chunk) => {
            both(chunk, |value| Some(Bound::Bytes(value.data().into())))
        }
        // Only wide decimals are stored like this: big-endian, in two's complement.
        Statistics::FixedLenByteArray(chunk) => both(chunk, |value| {
            let (&first, rest) = value.data().split_first()?;
            let shift_in = |sum: i128, &byte: &u8| sum << 8 | i128::from(byte);
            Some(Bound::Integer(rest.iter().fold(first.cast_signed().into(), shift_in)))
        }),
        Statistics::Int96(_) => None,
    }
}

impl Bound {
    /// `round_up_micros` is added to a timestamp before it is cut to milliseconds.
    fn to_json(&self, data_type: &DataType, round_up_micros: i128) -> Option<String> {
        // Readers disagree on how to spell a year that has not four digits.
        let time = |text: String| (!text.starts_with(['+', '-'])).then(|| format!("\"{text}\""));
        match (self, data_type) {
            (Self::Boolean(value), _) => Some(value.to_string()),
            (Self::Float(value), _) => Some(Value::from(*value).to_string()),
            (Self::Bytes(bytes), DataType::Utf8 | DataType::Utf8View) => {
                Some(Value::from(str::from_utf8(bytes).ok()?).to_string())
            }
            (Self::Bytes(_), _) => None,
            (&Self::Integer(unscaled), &DataType::Decimal128(precision, scale)) => {
                Some(Decimal128Type::format_decimal(unscaled, precision, scale))
            }
            (&Self::Integer(days), DataType::Date32) => {
                time(date32_to_datetime(days.try_into().ok()?)?.date().to_string())
            }
            (&Self::Integer(micros), DataType::Timestamp(_, zone)) => {
                let millis = (micros + round_up_micros).div_euclid(1000).try_into().ok()?;
                let format = if zone.is_some() { "%FT%T%.3fZ" } else { "%FT%T%.3f" };
                time(timestamp_ms_to_datetime(millis)?.format(format).to_string())
            }
            (Self::Integer(value), _) => Some(value.to_string()),
        }
    }
}
