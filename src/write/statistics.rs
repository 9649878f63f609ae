//! Builds a file's statistics for the log from those that its footer already has.
//!
//! Every bound is a true one for any reader, even one that allows for no rounding. A bound that
//! JSON cannot hold, or that NaN would escape, is left out.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use arrow::datatypes::{DataType, Decimal128Type, DecimalType, FieldRef};
use arrow::temporal_conversions::{date32_to_datetime, timestamp_ms_to_datetime};
use parquet::file::metadata::ParquetMetaData;
use parquet::file::statistics::{Statistics, ValueStatistics};
use photic_kernels::is_variant;
use photic_scan::{ColumnSummary, FileSummary};
use photic_txlog::Transaction;
use serde_json::Value;

/// Some writers do not cut their bounds, and a long one would bloat the log.
const MAX_FOREIGN_BOUND_BYTES: usize = 256;

/// The columns that have statistics. More than a table asks for do no harm.
#[derive(Clone)]
pub(super) enum Indexed {
    /// So many, counting each field of a struct.
    First(usize),
    /// Those at or within these physical paths.
    Listed(Vec<Vec<String>>),
}

impl Indexed {
    /// Where rows are in the order of some columns, these need statistics wherever they are.
    pub(super) fn of(table: &Transaction, is_ordered: bool) -> Self {
        let is_clustered = !table.clustering_columns().is_empty();
        if is_ordered && !is_clustered {
            return Self::First(usize::MAX);
        }
        let limit = table.metadata().configuration.get("delta.dataSkippingNumIndexedCols");
        let limit = limit.and_then(|it| it.parse().ok()).filter(|_| !is_clustered);
        table.statistics_columns().map_or(Self::First(limit.unwrap_or(usize::MAX)), Self::Listed)
    }
}

/// The `stats` of an `add` action, for a file with this footer.
pub(super) fn to_json(fields: &[FieldRef], indexed: &Indexed, footer: &ParquetMetaData) -> String {
    let (columns_left, paths) = match indexed {
        Indexed::First(columns) => (*columns, vec![&[][..]]),
        Indexed::Listed(paths) => (usize::MAX, paths.iter().map(Vec::as_slice).collect()),
    };
    let objects = Walk { footer, leaf: 0, columns_left }.summarize(fields, &paths, 0);
    whole(footer.file_metadata().num_rows().cast_unsigned(), objects)
}

/// The same for a file of another writer's, of whose nested columns nothing is said.
pub(crate) fn summary_to_json(fields: &[FieldRef], file: &FileSummary) -> String {
    let column = |(field, column): (&FieldRef, &ColumnSummary)| {
        let json = |value: &Option<photic_expr::Value>, round_up_micros| {
            Bound::of(value.as_ref()?)?.to_json(field.data_type(), round_up_micros)
        };
        let nulls = column.nulls.filter(|_| !field.data_type().is_nested());
        [json(&column.min, 0), json(&column.max, 999), nulls.map(|nulls| nulls.to_string())]
    };
    whole(file.rows, objects(fields, fields.iter().zip(&file.columns).map(column)))
}

fn whole(rows: u64, [min, max, nulls]: [String; 3]) -> String {
    format!(r#"{{"numRecords":{rows},"minValues":{min},"maxValues":{max},"nullCount":{nulls}}}"#)
}

/// JSON objects of the minima, maxima and null counts of `fields`, given those of each in turn.
///
/// They are built as text because `serde_json` would pass a decimal through a float.
fn objects(fields: &[FieldRef], values: impl Iterator<Item = [Option<String>; 3]>) -> [String; 3] {
    let mut objects = [const { BTreeMap::new() }; 3];
    for (field, values) in fields.iter().zip(values) {
        for (object, value) in objects.iter_mut().zip(values) {
            object.extend(value.map(|value| (field.name().as_str(), value)));
        }
    }
    objects.map(|object| {
        let members = object.iter().map(|(&name, value)| format!("{}:{value}", Value::from(name)));
        format!("{{{}}}", members.collect::<Vec<_>>().join(","))
    })
}

/// A walk through a file's schema, in step with the leaves of its footer.
struct Walk<'a> {
    footer: &'a ParquetMetaData,
    leaf: usize,
    columns_left: usize,
}

impl Walk<'_> {
    /// The [`objects`] of those `fields` that are on `paths`, where an empty one leads to them all.
    /// They lie within `depth` structs that may be NULL.
    fn summarize(&mut self, fields: &[FieldRef], paths: &[&[String]], depth: usize) -> [String; 3] {
        let values = fields.iter().map_while(|field| {
            let depth = depth + usize::from(field.is_nullable());
            let own = paths.iter().filter(|path| path.first().is_none_or(|it| it == field.name()));
            let inner: Vec<_> = own.map(|path| path.get(1..).unwrap_or_default()).collect();
            (self.columns_left > 0).then(|| match field.data_type() {
                unwanted if inner.is_empty() => {
                    self.leaf += leaf_count(unwanted);
                    Default::default()
                }
                DataType::Struct(members) if !is_variant(field.data_type()) => {
                    self.summarize(members, &inner, depth).map(Some)
                }
                data_type => self.summarize_column(data_type, depth),
            })
        });
        objects(fields, values)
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
    fn of(value: &photic_expr::Value) -> Option<Self> {
        use photic_expr::Value::{Bool, Bytes, Int};
        match value {
            Bool(value) => Some(Self::Boolean(*value)),
            Int(value) => Some(Self::Integer(*value)),
            Bytes(bytes) if bytes.len() <= MAX_FOREIGN_BOUND_BYTES => {
                Some(Self::Bytes(bytes.to_vec()))
            }
            _ => None,
        }
    }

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
