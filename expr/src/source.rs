//! The contract between operators and whatever feeds them rows.
//!
//! A scan is a stream of *morsels*. The stream does the waiting: it yields a morsel only once that
//! morsel's bytes are at hand. The morsel does the computing, on whichever worker took it.

use std::fmt::Debug;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use arrow::datatypes::SchemaRef;
use futures::stream::BoxStream;

use crate::Result;
use crate::{TypedExpr, Value};
use photic_kernels::MemoryPool;
use photic_kernels::context::{Context, ExecutionOptions};
use photic_kernels::vector::{Batch, Bitmap, Flat};

/// Rows in a morsel that is cut from memory: 16 batches, to make its fixed costs small.
pub const MORSEL_ROWS: usize = 1 << 16;

/// Cuts `rows` rows into morsels.
pub fn morsel_ranges(rows: usize) -> impl Iterator<Item = Range<usize>> {
    (0..rows).step_by(MORSEL_ROWS).map(move |start| start..rows.min(start + MORSEL_ROWS))
}

/// A unit of work for one worker, such as a row group.
pub trait Morsel: Send {
    /// Overwrites `output` with the next batch, of at most `batch_rows` rows and possibly none.
    /// Returns false when there is no next batch.
    fn next(&mut self, cx: &Context, output: &mut Batch) -> Result<bool>;
}

/// A scan in progress. Workers take turns to poll it on rayon threads, outside any async runtime,
/// so polling must be brief. Dropping it cancels the scan.
pub type Morsels = BoxStream<'static, Result<Box<dyn Morsel>>>;

/// A table that can filter and project its own rows.
pub trait MorselSource: Debug + Send + Sync {
    /// What `EXPLAIN` calls this source.
    fn name(&self) -> String;

    /// Every column of the table.
    fn schema(&self) -> SchemaRef;

    /// What is known, without I/O, about the rows and the given columns.
    fn statistics(&self, columns: &[usize]) -> Statistics;

    /// Whether filters, projections and limits must keep the rows in the order of the morsels.
    fn is_ordered(&self) -> bool {
        false
    }

    /// Whether joins should build their other side, whatever its size, so that its keys reach this
    /// source as runtime filters. It becomes the build-side hint of each join over the source.
    fn prefers_probe_side(&self) -> bool {
        false
    }

    /// Whether every scan gives the same rows, and spares the work of the rows that a runtime filter
    /// rejects. A scan of one column may then be added, to make such a filter.
    fn materializes_late(&self) -> bool {
        false
    }

    /// This table with a column for each field of its structs, if it can read one field alone.
    /// Later calls should return the same source, so that repeated subplans are recognized.
    fn flattened(&self) -> Option<Flattened> {
        None
    }

    /// Starts a scan. Morsels come in the table's own order.
    fn scan(&self, request: ScanRequest) -> Result<Morsels>;
}

/// A table whose structs' fields, at any depth, are also columns.
#[derive(Clone, Debug)]
pub struct Flattened {
    /// The table's own columns, and then the fields. A field of a NULL struct is NULL. For a list
    /// of structs, each field is a list of as many values.
    pub source: Arc<dyn MorselSource>,
    /// For each of the added columns: the column of its struct, and its position in that.
    pub fields: Arc<[(usize, usize)]>,
}

/// The rows and columns that a scan must produce.
#[derive(Clone, Debug)]
pub struct ScanRequest {
    /// The table's columns to return, in this order. With none, batches still carry a row count.
    pub columns: Vec<usize>,
    /// Return exactly the rows where this is true. It reads the table's columns, not `columns`.
    pub filter: Option<TypedExpr>,
    /// Filters on the table's columns that the scan may apply, where that pays.
    pub runtime_filters: Vec<(usize, Arc<dyn RuntimeFilter>)>,
    /// Only this many of the first rows that pass `filter` will be read. The scan may return more.
    pub limit: Option<usize>,
    /// Workers that will take morsels, as a guide to reading ahead.
    pub workers: usize,
    /// The query's execution options.
    pub options: ExecutionOptions,
    /// Where the scan counts the bytes that it fetches ahead.
    pub memory: Arc<dyn MemoryPool>,
    /// Where it may spill what does not fit there, if anywhere.
    pub spill_dir: Option<Arc<Path>>,
    /// Where the scan reports its work.
    pub counters: Arc<ScanCounters>,
}

/// A test of one column, learnt while the query runs, that only useless rows fail.
///
/// It never raises an error and may tighten over time. Applying it is optional.
pub trait RuntimeFilter: Debug + Send + Sync {
    /// A range that holds every value that passes now, for pruning.
    fn bounds(&self) -> Bounds;

    /// Every value but NULL that needs to pass, in ascending order, if they are few.
    fn few_values(&self) -> Option<&[Value]> {
        None
    }

    /// Marks the rows of `values` that pass.
    fn matches(&self, cx: &Context, values: &Flat) -> Bitmap;
}

/// An inclusive range of values.
#[derive(Clone, Debug, PartialEq)]
pub struct Bounds {
    /// No value is below this.
    pub min: Option<Value>,
    /// No value is above this.
    pub max: Option<Value>,
    /// Whether NULL is included.
    pub nulls: bool,
}

/// Estimates for planning. Only `exact_rows` may decide an answer.
#[derive(Clone, Debug, Default)]
pub struct Statistics {
    /// About how many rows there are.
    pub rows: Option<u64>,
    /// Whether `rows` is the true count.
    pub exact_rows: bool,
    /// One entry for each column asked about.
    pub columns: Vec<ColumnStatistics>,
}

/// Estimates for one column.
#[derive(Clone, Debug, Default)]
pub struct ColumnStatistics {
    /// About the least value.
    pub min: Option<Value>,
    /// About the greatest value.
    pub max: Option<Value>,
    /// About how many rows are NULL.
    pub nulls: Option<u64>,
    /// About how many different values there are.
    pub distinct: Option<u64>,
}

/// What a scan read and skipped.
#[derive(Debug, Default)]
pub struct ScanCounters {
    /// Files in the table.
    pub files_total: AtomicU64,
    /// Files that were not ruled out when the scan began.
    pub files_chosen: AtomicU64,
    /// Files that were not ruled out unopened.
    pub files_read: AtomicU64,
    /// Row groups in the files read.
    pub row_groups_total: AtomicU64,
    /// Row groups that were not ruled out.
    pub row_groups_read: AtomicU64,
    /// Bytes fetched from storage.
    pub bytes_read: AtomicU64,
}
