//! Rules out files by what the log says of them.

use arrow::array::{Array, Int64Array};
use hashbrown::HashMap;
use photic_kernels::context::Context;
use photic_kernels::expr::{Predicate, TypedExpr};
use photic_kernels::vector::{Batch, Bitmap, Flat};

use super::Zone;
use crate::listing::Listing;
use crate::{Error, Result};

/// The zones of some columns in every file.
#[derive(Debug, Default)]
pub(crate) struct LogZones {
    rows: Option<Int64Array>,
    columns: HashMap<usize, Column>,
}

#[derive(Debug)]
enum Column {
    Partition(Flat),
    Data { min: Flat, max: Flat, nulls: Int64Array },
}

impl LogZones {
    /// Knows nothing if the files have no log.
    pub(crate) fn new(listing: &Listing, columns: &[usize]) -> Result<Self, Error> {
        let Some(files) = listing.logged().filter(|_| !columns.is_empty()) else {
            return Ok(Self::default());
        };
        let cx = Context::default();
        let import = |array| Flat::import(&cx, array).ok();
        let data = |column| {
            let statistics = files.statistics(column);
            let (min, max) = (import(&statistics.min)?, import(&statistics.max)?);
            Some(Column::Data { min, max, nulls: statistics.null_counts.clone() })
        };
        let mut zones = Self { rows: Some(files.row_counts().clone()), columns: HashMap::new() };
        for &column in columns {
            let known = match listing.partition_values(column)? {
                Some(values) => import(values).map(Column::Partition),
                None => data(column),
            };
            zones.columns.extend(known.map(|known| (column, known)));
        }
        Ok(zones)
    }

    pub(crate) fn zone(&self, file: usize, column: usize) -> Zone {
        match self.columns.get(&column) {
            None => Zone::UNKNOWN,
            Some(Column::Partition(values)) => Zone::constant(values.value(file)),
            Some(Column::Data { min, max, .. }) => {
                let (min, max) = (min.value(file), max.value(file));
                Zone::new(Some(min), Some(max), self.nulls(file, column), self.rows(file))
            }
        }
    }

    pub(crate) fn nulls(&self, file: usize, column: usize) -> Option<u64> {
        match self.columns.get(&column)? {
            Column::Partition(values) if values.is_valid(file) => Some(0),
            Column::Partition(_) => self.rows(file),
            Column::Data { nulls, .. } => count(nulls, file),
        }
    }

    fn rows(&self, file: usize) -> Option<u64> {
        count(self.rows.as_ref()?, file)
    }
}

fn count(counts: &Int64Array, file: usize) -> Option<u64> {
    counts.is_valid(file).then(|| counts.value(file).cast_unsigned())
}

/// Marks the files that pass those terms of `filter` that read partition columns alone. These are
/// simply run, so `year(day) = 2026` prunes as well as a range does.
pub(crate) fn matching_partitions(cx: &Context, listing: &Listing, filter: &TypedExpr) -> Bitmap {
    let run = |term: &TypedExpr| {
        let columns = term.columns();
        let values = |&column: &usize| {
            Some(Flat::import(cx, listing.partition_values(column).ok()??).ok()?.into())
        };
        let vectors = columns.iter().map(values).collect::<Option<_>>()?;
        let files = Batch { columns: vectors, len: listing.len(), selection: None };
        let term = term.remap(|column| columns.partition_point(|&other| other < column));
        // A failure is for the rows to raise, if they get as far as this term.
        Predicate::new(&term).and_then(|mut predicate| predicate.select(cx, &files)).ok()
    };
    let terms = filter.conjuncts();
    let verdicts = terms.iter().filter(|term| !term.is_volatile()).filter_map(run);
    verdicts.fold(Bitmap::filled(cx, listing.len(), true), |all, verdict| all.and(cx, &verdict))
}
