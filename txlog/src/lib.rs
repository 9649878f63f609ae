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
mod clock;
mod commit;
mod error;
mod feed;
mod hudi;
mod log;
mod maintain;
mod paths;
mod protocol;
mod schema;
mod snapshot;
mod version;
mod workers;

pub use actions::{Metadata, Protocol};
pub use clock::{Clock, SystemClock};
pub use commit::{Commit, NeedingFeature, NewFile, Operation, RowReader, RowVisitor, Transaction};
pub use error::{Error, Result};
pub use feed::{Feed, FeedPart, LogRange, Offset, Rewrite, StreamMode, Tail, TailOptions};
pub use hudi::HudiInstant;
pub use log::Log;
pub use maintain::{VacuumOptions, VacuumedFile, is_hidden};
pub use photic_parquet::same_name;
pub use photic_store::{Location, StorageOptions};
pub use schema::{
    COMMENT, ColumnMapping, DECLARED_TYPE, DeclaredColumn, Identity, Length, RowRule,
};
pub use snapshot::{ColumnStatistics, Files, HistoryEntry, Snapshot, TableRead};
pub use version::Version;
pub use {arrow, object_store};
