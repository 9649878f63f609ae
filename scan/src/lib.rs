//! Pruned Parquet scans for Photic. This crate has no stable API: read tables through `photic`.
//!
//! A `ParquetSource` is the files of a Delta snapshot or of a folder. A scan of it does as little
//! as it can, in steps that each leave less for the next:
//!
//! 1. Files are ruled out by the log, unopened; then row groups by their statistics and Bloom
//!    filters; then pages by their index (`prune`, driven by `schedule`).
//! 2. Each remaining row group goes to a worker (`claim`, `morsel`), which runs the filter a
//!    column at a time (`filter`), on dictionary codes where it can.
//! 3. The other columns are decoded for the surviving rows only (`column`).

mod adapt;
mod ahead;
mod calendar;
mod claim;
mod column;
mod deleted;
mod error;
mod estimate;
mod filter;
mod folder;
mod footer;
mod listing;
mod morsel;
mod overlay;
mod page_budget;
mod prune;
mod quirks;
mod schedule;
mod source;
mod storage;
mod summary;

#[doc(hidden)]
pub use error::{Error, Result};
#[doc(hidden)]
pub use folder::{FolderColumn, NULL_FOLDER, SINK_LOG};
#[doc(hidden)]
pub use overlay::{Extra, Searches, Wanted};
#[doc(hidden)]
pub use prune::files_that_may_match;
#[doc(hidden)]
pub use source::ParquetSource;
#[doc(hidden)]
pub use summary::{ColumnSummary, FileSummary};
