//! What the planner is told about a table, from the log and from footers already read.

use std::cmp::Ordering;
use std::sync::OnceLock;

use parquet::file::metadata::ColumnChunkMetaData;
use photic_expr::Value;
use photic_expr::source::{ColumnStatistics, Statistics};

use crate::listing::Listing;
use crate::prune::{FileZones, Zone};

/// A dictionary with fewer entries than one in this many of its rows has seen about every value
/// that the column has.
const SATURATED_ROWS_PER_ENTRY: u64 = 8;

/// A table of more files than this is judged by a sample of them. The planner asks about every
/// column that a query returns, and must not cost more than the pruning that it plans.
const MOST_FILES_SUMMED: usize = 16 << 10;

/// A sample is this many runs of neighbouring files, since a checkpoint is decoded by the page.
const SAMPLE_RUNS: usize = 8;
const SAMPLE_RUN_FILES: usize = 128;

/// Sums over all files, each worked out once.
#[derive(Debug)]
pub(crate) struct Estimates {
    /// The count, and whether it is exact.
    rows: OnceLock<(Option<u64>, bool)>,
    columns: Vec<OnceLock<ColumnStatistics>>,
    sample: OnceLock<Listing>,
}

impl Estimates {
    pub(crate) fn new(listing: &Listing) -> Self {
        Self {
            rows: OnceLock::new(),
            sample: OnceLock::new(),
            columns: vec![OnceLock::new(); listing.schema.fields().len()],
        }
    }

    pub(crate) fn statistics(&self, listing: &Listing, columns: &[usize]) -> Statistics {
        // With no columns, the question may be `count(*)`, which only all the files can answer.
        let is_large = listing.manifest().is_some() && listing.len() > MOST_FILES_SUMMED;
        let sample = (is_large && !columns.is_empty())
            .then(|| self.sample.get_or_init(|| listing.only(&sampled_files(listing.len()))));
        let summed = sample.unwrap_or(listing);
        let scale = |sum: u64| match sample {
            Some(sample) => (sum as f64 * listing.len() as f64 / sample.len() as f64) as u64,
            None => sum,
        };
        // Parsing is parallel, so it must not happen under one of our locks.
        if let Some(files) = summed.manifest() {
            let is_data = |&column: &usize| {
                column < files.column_count() && matches!(files.partition_values(column), Ok(None))
            };
            files.load_statistics(&columns.iter().copied().filter(is_data).collect::<Vec<_>>());
        }
        let (rows, exact_rows) = match sample {
            Some(sample) => (count_rows(sample).0.map(scale), false),
            None => *self.rows.get_or_init(|| count_rows(listing)),
        };
        let column = |&column: &usize| {
            let mut known = self.columns[column].get_or_init(|| summarize(summed, column)).clone();
            known.nulls = known.nulls.map(scale);
            known.distinct = known.distinct.map(scale);
            let span = match (&known.min, &known.max) {
                (Some(Value::Int(min)), Some(Value::Int(max))) => {
                    u64::try_from(max.abs_diff(*min)).ok()
                }
                (Some(Value::Bool(min)), Some(Value::Bool(max))) => Some(u64::from(min != max)),
                _ => None,
            };
            let limits = [
                known.distinct,
                span.map(|span| span.saturating_add(1)),
                sampled_distinct(listing, column, span),
            ];
            let least = limits.into_iter().flatten().min();
            known.distinct = least.map(|distinct| distinct.min(rows.unwrap_or(u64::MAX)));
            known
        };
        Statistics { rows, exact_rows, columns: columns.iter().map(column).collect() }
    }
}

/// Runs spread evenly from the first of `files` to the last.
fn sampled_files(files: usize) -> Vec<usize> {
    let start = |run| (files - SAMPLE_RUN_FILES) * run / (SAMPLE_RUNS - 1);
    (0..SAMPLE_RUNS).map(start).flat_map(|start| start..start + SAMPLE_RUN_FILES).collect()
}

fn count_rows(listing: &Listing) -> (Option<u64>, bool) {
    let sum = |counts: &mut dyn Iterator<Item = u64>| counts.fold(0, u64::saturating_add);
    let Some(files) = listing.manifest() else {
        let footers = (0..listing.len()).filter_map(|file| listing.footer(file));
        let groups = footers.flat_map(|footer| footer.metadata.row_groups());
        return (Some(sum(&mut groups.map(|group| group.num_rows().cast_unsigned()))), true);
    };
    let counted =
        || files.row_counts().iter().enumerate().filter_map(|(file, rows)| Some((file, rows?)));
    let rows = sum(&mut counted().map(|(_, rows)| rows.cast_unsigned()));
    if counted().count() == files.file_count() {
        return (Some(rows), true);
    }
    // Files without a count are taken to be as dense as the others.
    let counted_bytes = sum(&mut counted().map(|(file, _)| files.size(file)));
    let bytes = sum(&mut (0..files.file_count()).map(|file| files.size(file)));
    ((counted_bytes > 0).then(|| (rows as f64 * bytes as f64 / counted_bytes as f64) as u64), false)
}

fn summarize(listing: &Listing, column: usize) -> ColumnStatistics {
    let mut summary = ColumnStatistics::default();
    let mut add = |zone: Zone, nulls: Option<u64>| {
        extend(&mut summary.min, zone.min, Ordering::Less);
        extend(&mut summary.max, zone.max, Ordering::Greater);
        if let Some(nulls) = nulls {
            summary.nulls = Some(summary.nulls.unwrap_or(0).saturating_add(nulls));
        }
    };
    let field = listing.schema.field(column);
    if let Some(files) = listing.manifest() {
        let zones = FileZones::new(Some(files), &[column]).unwrap_or_default();
        let rows = files.row_counts();
        for file in 0..files.file_count() {
            add(zones.zone(file, column), zones.nulls(file, column, rows));
        }
    } else {
        for footer in (0..listing.len()).filter_map(|file| listing.footer(file)) {
            let Some(stored) = listing.stored_column(footer, column) else { continue };
            for group in footer.groups() {
                let statistics =
                    stored.flat_leaf().and_then(|leaf| footer.chunk(group, leaf).statistics());
                let nulls = statistics.and_then(|statistics| statistics.null_count_opt());
                add(Zone::of_chunk(footer, group, &stored, field.data_type()), nulls);
            }
        }
    }
    if listing.extra(column).is_none()
        && let Ok(Some(_)) = listing.partition_values(column)
    {
        summary.distinct = Some(listing.len() as u64);
    }
    summary
}

pub(crate) fn extend(bound: &mut Option<Value>, candidate: Option<Value>, outwards: Ordering) {
    let is_beyond =
        |new: &Value| bound.as_ref().is_none_or(|old| new.compare(old) == Some(outwards));
    if let Some(candidate) = candidate.filter(is_beyond) {
        *bound = Some(candidate);
    }
}

/// The column's distinct values, judged by one row group of the first file whose footer is known.
/// `span` is the width of the whole table's range, for integers.
fn sampled_distinct(listing: &Listing, column: usize, span: Option<u64>) -> Option<u64> {
    let footer = (0..listing.len()).find_map(|file| listing.footer(file))?;
    let field = listing.schema.field(column);
    let (stored, group) = (listing.stored_column(footer, column)?, footer.groups().next()?);
    // In a table sorted by the column, a row group holds only its own slice of the values.
    let zone = Zone::of_chunk(footer, group, &stored, field.data_type());
    if let (Some(Value::Int(min)), Some(Value::Int(max)), Some(span)) = (zone.min, zone.max, span)
        && max.abs_diff(min) < u128::from(span / 2)
    {
        return None;
    }
    let chunk = footer.chunk(group, stored.flat_leaf()?);
    let stated = chunk.statistics().and_then(|statistics| statistics.distinct_count_opt());
    let entries = stated.or_else(|| dictionary_entries(chunk))?;
    // One value throughout a row group says only that the table is sorted or clustered by it.
    let rows = u64::try_from(chunk.num_values()).ok()?;
    (2..=rows / SATURATED_ROWS_PER_ENTRY).contains(&entries).then_some(entries)
}

/// Footers do not give a dictionary's length, but its codes take the logarithm of that in bits.
fn dictionary_entries(chunk: &ColumnChunkMetaData) -> Option<u64> {
    let dictionary_bytes = chunk.data_page_offset().checked_sub(chunk.dictionary_page_offset()?)?;
    let code_bytes = chunk.compressed_size().checked_sub(dictionary_bytes)?;
    let bits = (8.0 * code_bytes as f64 / chunk.num_values() as f64).round();
    // Runs of one code take fewer bits, which shows as a dictionary too large for its codes.
    const MAX_ENTRY_BYTES: f64 = 64.0;
    let most = bits.exp2();
    (bits >= 1.0 && dictionary_bytes as f64 <= most * MAX_ENTRY_BYTES)
        .then(|| (most * 0.75).ceil() as u64)
}
