//! Rules out files by what their manifest says of them: partition pruning and data skipping.

use arrow::array::{Array, ArrayRef, Int64Array};
use hashbrown::HashMap;
use photic_expr::{Predicate, TypedExpr};
use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, Bitmap, Flat};

use super::condition::Condition;
use super::zone::Zone;
use crate::calendar::EitherCalendar;
use crate::{Manifest, Result};

/// The files that may hold a row which passes `filter`, going by the `condition` made of it.
pub(crate) fn matching_files(
    files: &dyn Manifest,
    filter: Option<&TypedExpr>,
    condition: &Condition,
) -> Result<Vec<usize>> {
    let zones = FileZones::new(Some(files), &condition.columns())?;
    let candidates: Vec<_> = match filter {
        Some(filter) => matching_partitions(&Context::default(), files, filter).ones().collect(),
        None => (0..files.file_count()).collect(),
    };
    let may_hold = |file| condition.may_hold(&|column| zones.zone(file, column));
    Ok(files.select(&candidates, &may_hold))
}

/// The files whose partitions and statistics allow a row that passes `filter`, in ascending order.
pub fn files_that_may_match(
    files: &dyn Manifest,
    filter: Option<&TypedExpr>,
) -> Result<Vec<usize>> {
    matching_files(files, filter, &Condition::new(filter, &[]))
}

/// The zones of some columns in every file.
#[derive(Debug, Default)]
pub(crate) struct FileZones {
    rows: Option<Int64Array>,
    columns: HashMap<usize, Column>,
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "a scan has one for each column that it filters by")]
enum Column {
    Partition(Flat),
    Data { min: Flat, max: Flat, nulls: Int64Array, calendars: Option<EitherCalendar> },
}

impl FileZones {
    /// Knows nothing if the files have no manifest.
    pub(crate) fn new(files: Option<&dyn Manifest>, columns: &[usize]) -> Result<Self> {
        let (mut zones, cx) = (Self::default(), Context::default());
        let Some(files) = files else { return Ok(zones) };
        let import = |array: &ArrayRef| Flat::import(&cx, array).ok();
        let mut data_columns = Vec::new();
        for &column in columns.iter().filter(|&&column| column < files.column_count()) {
            match files.partition_values(column)?.map(import) {
                Some(values) => {
                    zones.columns.extend(values.map(|it| (column, Column::Partition(it))))
                }
                None => data_columns.push(column),
            }
        }
        // A filter on partitions alone leaves the statistics unread.
        if !data_columns.is_empty() {
            files.load_statistics(&data_columns);
            zones.rows = Some(files.row_counts().clone());
        }
        zones.columns.extend(data_columns.into_iter().filter_map(|column| {
            let statistics = files.statistics(column);
            let (min, max) = (import(&statistics.min)?, import(&statistics.max)?);
            // A log that was made from footers may have bounds in Spark's legacy calendar.
            let calendars = EitherCalendar::of(statistics.min.data_type());
            Some((column, Column::Data { min, max, nulls: statistics.null_counts, calendars }))
        }));
        Ok(zones)
    }

    pub(crate) fn zone(&self, file: usize, column: usize) -> Zone {
        match self.columns.get(&column) {
            None => Zone::UNKNOWN,
            Some(Column::Partition(values)) => Zone::constant(values.value(file)),
            Some(Column::Data { min, max, nulls, calendars }) => {
                let rows = self.rows.as_ref().and_then(|rows| count(rows, file));
                let (min, max) = (Some(min.value(file)), Some(max.value(file)));
                let zone = Zone::new(min, max, count(nulls, file), rows);
                match calendars {
                    Some(calendars) => zone.in_either(*calendars),
                    None => zone,
                }
            }
        }
    }

    /// The file's count of NULLs in `column`, given its count of `rows`.
    pub(crate) fn nulls(&self, file: usize, column: usize, rows: &Int64Array) -> Option<u64> {
        match self.columns.get(&column)? {
            Column::Partition(values) if values.is_valid(file) => Some(0),
            Column::Partition(_) => count(rows, file),
            Column::Data { nulls, .. } => count(nulls, file),
        }
    }
}

fn count(counts: &Int64Array, file: usize) -> Option<u64> {
    counts.is_valid(file).then(|| counts.value(file).cast_unsigned())
}

/// Marks the files that pass those terms of `filter` that read partition columns alone. These are
/// simply run, so `year(day) = 2026` prunes as well as a range does.
pub(crate) fn matching_partitions(
    cx: &Context,
    files: &dyn Manifest,
    filter: &TypedExpr,
) -> Bitmap {
    let run = |term: &TypedExpr| {
        let columns =
            Some(term.columns()).filter(|read| read.last() < Some(&files.column_count()))?;
        let values = |&column: &usize| {
            Some(Flat::import(cx, files.partition_values(column).ok()??).ok()?.into())
        };
        let vectors = columns.iter().map(values).collect::<Option<_>>()?;
        let rows = Batch { columns: vectors, len: files.file_count(), selection: None };
        let term = term.remap(|column| columns.partition_point(|&other| other < column));
        // A failure is for the rows to raise, if they get as far as this term.
        Predicate::new(&term).and_then(|mut predicate| predicate.select(cx, &rows)).ok()
    };
    let terms = filter.conjuncts();
    let verdicts = terms.iter().filter(|term| !term.is_volatile()).filter_map(run);
    verdicts
        .fold(Bitmap::filled(cx, files.file_count(), true), |all, verdict| all.and(cx, &verdict))
}
