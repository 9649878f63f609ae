//! A vectorized execution core for Delta Lake tables.
//!
//! Open or create a [`Table`], write Arrow batches to it, change it, and build a [`Plan`] on its
//! [`query`](Table::query). A [`Dataset`] does the same for Parquet files that have no log.
//!
//! Calls that touch storage are async, and run under any executor. The main ones have a
//! `_blocking` twin for callers that have none, and [`block_on`] serves for the rest.
//!
//! Use the [`arrow`] and [`object_store`] re-exported here, so that your versions always match.

mod arguments;
mod blocking;
mod column_path;
mod constraints;
mod dml;
mod error;
pub mod host;
mod maintain;
mod read;
mod stream;
mod table;
mod write;

// Plans, expressions and the executor. Our own `Error` and `Result` take the place of theirs.
pub use photic_operators::*;
pub use photic_scan::Compression;
pub use photic_txlog::{
    HistoryEntry, Location, Snapshot, StorageOptions, StreamMode, TableRead, VacuumOptions,
    VacuumedFile, Version,
};
pub use {
    object_store, photic_expr as expr, photic_kernels as kernels, photic_operators as operators,
    photic_plan as plan, photic_scan as scan, photic_txlog as txlog,
};

pub use crate::arguments::{IntoBatch, IntoLocation};
pub use crate::blocking::block_on;
pub use crate::column_path::ColumnPath;
pub use crate::constraints::RuleEvaluator;
pub use crate::dml::Merge;
pub use crate::error::{Error, ErrorKind, Result};
pub use crate::maintain::{Alter, CloneDepth, Optimize};
pub use crate::read::{Dataset, OpenOptions, TableDetail};
pub use crate::stream::{MicroBatch, StreamOptions, TableStream};
pub use crate::table::Table;
pub use crate::write::{CommitHook, HookFuture, WriteMode, WriteOptions, Written};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../docs/reference/tables.md")]
struct Manual;

#[cfg(doctest)]
#[doc = include_str!("../docs/internals/commits.md")]
struct Commits;

#[cfg(doctest)]
#[doc = include_str!("../docs/reference/memory.md")]
struct Memory;

#[cfg(doctest)]
#[doc = include_str!("../docs/reference/extensions.md")]
struct Extensions;

#[cfg(doctest)]
#[doc = include_str!("../docs/reference/changes.md")]
struct Changes;

#[cfg(doctest)]
#[doc = include_str!("../docs/reference/streams.md")]
struct Streams;

#[cfg(doctest)]
#[doc = include_str!("../docs/reference/functions.md")]
struct Functions;

#[cfg(doctest)]
#[doc = include_str!("../docs/reference/stores.md")]
struct Stores;
