//! The writer that every change shares: rows to data files, and their commit.
//!
//! Rows go through a `pipeline` into new files, a `removal` takes old ones out, and `written` commits
//! both. The statements that use it are in `dml` and `maintain`.

mod definition;
pub(crate) mod empty_location;
mod files;
mod gather;
mod hook;
mod intake;
mod numbering;
mod options;
mod output;
mod partition;
mod pipeline;
mod removal;
mod row_group;
mod row_reader;
mod stale;
mod statistics;
mod written;

pub(crate) use self::definition::Definition;
pub use self::hook::{CommitHook, HookFuture};
pub(crate) use self::numbering::Sequence;
pub use self::options::{WriteMode, WriteOptions};
pub(crate) use self::partition::partition_text;
pub(crate) use self::pipeline::{NewFiles, Pipeline, PipelineOptions, RowAction};
pub(crate) use self::removal::{Removal, live_rows};
pub(crate) use self::row_reader::SearchedRows;
pub(crate) use self::statistics::summary_to_json;
pub use self::written::Written;
pub(crate) use self::written::{Counts, settle};
