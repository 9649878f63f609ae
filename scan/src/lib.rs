//! Parquet for Photic: pruned scans, and the [`Encoder`] of new files. It knows no table format.
//!
//! A [`ParquetSource`] is the files of a [`Manifest`] or of a folder. A scan of it does as little as
//! it can, in steps that each leave less for the next:
//!
//! 1. Zone maps rule out files unopened, then row groups, then pages (`prune` and `row_group`,
//!    driven by `schedule`). Bloom filters rule out row groups too.
//! 2. Each remaining row group goes to a worker (`claim`, `morsel`), which runs the filter a
//!    column at a time (`filter`), on dictionary codes where it can.
//! 3. By late materialization, the other columns are decoded for the surviving rows only
//!    (`window`, `column`).

mod adapt;
mod calendar;
mod claim;
mod column;
mod deleted;
mod encode;
mod error;
mod estimate;
mod fields;
mod filter;
mod folder;
mod footer;
mod listing;
mod manifest;
mod morsel;
mod open_file;
mod overlay;
mod page_budget;
mod prefetch;
mod prune;
mod quirks;
mod read_predicates;
mod row_group;
mod scan;
mod schedule;
mod source;
mod storage;
mod summary;
mod window;

pub use encode::{Compression, EncodedRowGroup, Encoder, FileWriter};
pub use error::{Error, Result};
pub use folder::{FolderColumn, NULL_FOLDER, SINK_LOG, folder_columns, is_hidden, parquet_files};
pub use manifest::{FileStatistics, Manifest, TableLayout};
pub use overlay::{PositionFilter, VirtualColumn};
pub use photic_parquet::declare_type_order;
pub use prune::files_that_may_match;
pub use read_predicates::ReadPredicates;
pub use source::ParquetSource;
pub use summary::{ColumnSummary, FileSummary};
