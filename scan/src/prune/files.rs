//! Rules out files by what their manifest says of them: partition pruning and data skipping.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, Int64Array, make_comparator};
use arrow::compute::SortOptions;
use arrow::datatypes::DataType;
use hashbrown::HashMap;
use photic_expr::{Predicate, TypedExpr};
use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, Bitmap, Flat};

use super::condition::Condition;
use super::zone::Zone;
use crate::calendar::EitherCalendar;
use crate::{FileStatistics, Manifest, Result};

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
    Ok(zones.select(files, candidates, condition))
}

/// The files whose partitions and statistics allow a row that passes `filter`, in ascending order.
pub fn files_that_may_match(
    files: &dyn Manifest,
    filter: Option<&TypedExpr>,
) -> Result<Vec<usize>> {
    matching_files(files, filter, &Condition::new(filter, &[]))
}

/// Neighbouring files tend to hold neighbouring values, so a run of this many is ruled out at once.
const RUN_FILES: usize = 64;

/// With fewer files than this, all are looked at in a millisecond or two.
const MANY_FILES: usize = 8192;

/// If partitions leave one file in this many or fewer, only their statistics are parsed.
const SPARSE_SHARE: usize = 8;

/// The zones of some columns in every file, or in some.
#[derive(Debug, Default)]
pub(crate) struct FileZones {
    /// The files that have a row here, in ascending order, unless all do.
    only: Option<Vec<usize>>,
    rows: Option<Int64Array>,
    columns: HashMap<usize, Column>,
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "a scan has one for each column that it filters by")]
enum Column {
    Partition(Flat),
    Data(Bounds),
}

#[derive(Debug)]
struct Bounds {
    min: Flat,
    max: Flat,
    arrays: FileStatistics,
    calendars: Option<EitherCalendar>,
}

impl Bounds {
    fn new(cx: &Context, arrays: FileStatistics) -> Option<Self> {
        let (min, max) = (Flat::import(cx, &arrays.min).ok()?, Flat::import(cx, &arrays.max).ok()?);
        // A log that was made from footers may have bounds in Spark's legacy calendar.
        Some(Self { min, max, calendars: EitherCalendar::of(arrays.min.data_type()), arrays })
    }

    /// With the minimum of one file and the maximum of another.
    fn zone(&self, [lowest, highest]: [usize; 2], nulls: Option<u64>, rows: Option<u64>) -> Zone {
        let zone =
            Zone::new(Some(self.min.value(lowest)), Some(self.max.value(highest)), nulls, rows);
        self.calendars.into_iter().fold(zone, Zone::in_either)
    }

    /// Gives the zone of a run of files. It is unknown unless each of them has sound bounds.
    fn of_runs(&self) -> Option<impl Fn(Range<usize>) -> Zone + Sync> {
        let FileStatistics { min, max, .. } = &self.arrays;
        let order = |a, b| make_comparator(a, b, SortOptions::default()).ok();
        let (lows, highs, across) = (order(min, min)?, order(max, max)?, order(min, max)?);
        Some(move |run: Range<usize>| {
            let has_nulls = |bounds: &ArrayRef| {
                bounds.nulls().is_some_and(|it| it.slice(run.start, run.len()).null_count() > 0)
            };
            let lowest = run.clone().min_by(|&a, &b| lows(a, b));
            let highest = run.clone().max_by(|&a, &b| highs(a, b));
            let is_sound =
                !has_nulls(min) && !has_nulls(max) && run.clone().all(|it| across(it, it).is_le());
            let ends = lowest.zip(highest).filter(|_| is_sound);
            ends.map_or(Zone::UNKNOWN, |ends| self.zone(ends.into(), None, None))
        })
    }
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
        for column in data_columns {
            let bounds = Bounds::new(&cx, files.statistics(column));
            zones.columns.extend(bounds.map(|it| (column, Column::Data(it))));
        }
        Ok(zones)
    }

    /// The same with the fields of structs, for a scan that has left only `candidates`.
    /// `field_at` gives the path and the type of a column that is such a field.
    pub(crate) fn for_scan<'a>(
        all: Option<&dyn Manifest>,
        field_at: impl Fn(usize) -> Option<(Vec<String>, &'a DataType)>,
        columns: &[usize],
        candidates: &[usize],
    ) -> Result<Self> {
        let Some(all) = all.filter(|_| !columns.is_empty()) else {
            return Ok(Self::default());
        };
        let is_sparse = all.file_count() >= MANY_FILES
            && candidates.len() <= all.file_count() / SPARSE_SHARE
            && candidates.is_sorted_by(|a, b| a < b);
        let few = is_sparse.then(|| all.subset(candidates));
        let files = few.as_deref().unwrap_or(all);
        let mut zones = Self::new(Some(files), columns)?;
        zones.only = is_sparse.then(|| candidates.to_vec());
        for &column in columns.iter().filter(|&&column| column >= files.column_count()) {
            let field = field_at(column).filter(|(_, data_type)| !data_type.is_nested());
            let statistics =
                field.and_then(|(path, data_type)| files.field_statistics(&path, data_type));
            if let Some(bounds) = statistics.and_then(|it| Bounds::new(&Context::default(), it)) {
                zones.rows.get_or_insert_with(|| files.row_counts().clone());
                zones.columns.insert(column, Column::Data(bounds));
            }
        }
        Ok(zones)
    }

    /// Those of the `candidates` among `files` in which `condition` may hold.
    pub(crate) fn select(
        &self,
        files: &dyn Manifest,
        mut candidates: Vec<usize>,
        condition: &Condition,
    ) -> Vec<usize> {
        if candidates.len() >= MANY_FILES && self.only.is_none() && self.rows.is_some() {
            let runs = self.columns.iter().filter_map(|(&at, column)| match column {
                Column::Data(bounds) => Some((at, bounds.of_runs()?)),
                Column::Partition(_) => None,
            });
            let (runs, count) = (runs.collect::<HashMap<_, _>>(), files.file_count());
            let may_hold = |start: usize| {
                let run = start..count.min(start + RUN_FILES);
                condition
                    .may_hold(&|at| runs.get(&at).map_or(Zone::UNKNOWN, |zone| zone(run.clone())))
            };
            let mut is_left = vec![false; count.div_ceil(RUN_FILES)];
            for start in files.select(&Vec::from_iter((0..count).step_by(RUN_FILES)), &may_hold) {
                is_left[start / RUN_FILES] = true;
            }
            candidates.retain(|file| is_left[file / RUN_FILES]);
        }
        files.select(&candidates, &|file| condition.may_hold(&|column| self.zone(file, column)))
    }

    pub(crate) fn zone(&self, file: usize, column: usize) -> Zone {
        let row = self.only.as_ref().map_or(Ok(file), |only| only.binary_search(&file));
        match (self.columns.get(&column), row) {
            (Some(Column::Partition(values)), Ok(row)) => Zone::constant(values.value(row)),
            (Some(Column::Data(bounds)), Ok(row)) => {
                let rows = self.rows.as_ref().and_then(|rows| count(rows, row));
                bounds.zone([row; 2], count(&bounds.arrays.null_counts, row), rows)
            }
            _ => Zone::UNKNOWN,
        }
    }

    /// The file's count of NULLs in `column`, given its count of `rows`.
    pub(crate) fn nulls(&self, file: usize, column: usize, rows: &Int64Array) -> Option<u64> {
        match self.columns.get(&column)? {
            Column::Partition(values) if values.is_valid(file) => Some(0),
            Column::Partition(_) => count(rows, file),
            Column::Data(bounds) => count(&bounds.arrays.null_counts, file),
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
