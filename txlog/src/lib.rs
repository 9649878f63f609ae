//! A minimal Delta Lake transaction log.
//!
//! A table is a folder of Parquet files and a log, `_delta_log`, of numbered commits that add and
//! remove them. This crate knows the log and never opens a data file:
//!
//! - a [`Log`] at a [`Location`] gives a [`Snapshot`] of any version, with its schema;
//! - a snapshot's [`Files`] are loaded on demand, with typed statistics for skipping them;
//! - a [`Transaction`] creates or changes a table atomically, and keeps its log short.
//!
//! A table feature that this crate does not implement is refused by name, never ignored.

mod actions;
mod checkpoint;
mod checkpoint_part;
mod chunk;
mod clock;
mod clustering;
mod column_order;
mod columns;
mod commit_file;
mod definition;
mod deletion_vector;
mod error;
mod feed;
mod fetched;
mod files;
mod history;
mod json;
mod lengths;
mod location;
mod log;
#[doc(hidden)]
pub mod parquet_guard;
mod reader_features;
mod recent;
mod replay;
mod rewrite;
mod schema;
mod segment;
mod snapshot;
mod statistics;
mod stats_text;
mod tail;
mod values;
mod widening;
mod workers;
mod writing;

pub use actions::{Metadata, Protocol};
#[doc(hidden)]
pub use clock::{Clock, SystemClock};
#[doc(hidden)]
pub use column_order::declare_type_order;
pub use error::{Error, Result};
#[doc(hidden)]
pub use feed::{Feed, FeedPart};
pub use files::Files;
pub use history::{HistoryEntry, TableRead};
#[doc(hidden)]
pub use lengths::{DECLARED_TYPE, Length};
pub use location::{Location, StorageOptions};
pub use log::Log;
#[doc(hidden)]
pub use rewrite::Rewrite;
pub use schema::ColumnMapping;
#[doc(hidden)]
pub use schema::{is_variant, same_name};
pub use snapshot::Snapshot;
pub use statistics::ColumnStatistics;
#[doc(hidden)]
pub use statistics::string_after_prefix;
pub use tail::StreamMode;
#[doc(hidden)]
pub use tail::{Offset, Stretch, Tail, TailOptions};
#[doc(hidden)]
pub use writing::vacuum::is_hidden;
pub use writing::{Commit, NewFile, Operation, RowRule, Transaction, VacuumOptions, VacuumedFile};
pub use {arrow, object_store};

/// The number of a commit. The first is 0.
pub type Version = u64;
