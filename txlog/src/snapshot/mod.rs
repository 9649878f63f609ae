//! A table at one version, by log replay.
//!
//! A `segment` names a checkpoint and the commits after it. They give the table's `definition` at
//! once, and by `replay` its `files` and their `statistics` when a reader asks.

pub(crate) mod anchor;
pub(crate) mod checksum;
mod chunk;
mod definition;
mod files;
pub(crate) mod history;
pub(crate) mod recent;
mod replay;
pub(crate) mod segment;
mod state;
mod statistics;
mod stats_text;

pub(crate) use self::definition::Definition;
pub use self::files::Files;
pub(crate) use self::files::partition_texts;
pub use self::history::{HistoryEntry, TableRead};
pub(crate) use self::history::{TABLES_READ, Times, millis};
pub(crate) use self::replay::{FileBatch, Replay};
pub(crate) use self::segment::{Kind, Listing, parse_name};
pub use self::state::Snapshot;
pub use self::statistics::ColumnStatistics;
