//! A vectorized execution core for Delta Lake tables.
//!
//! Open or create a [`Table`], write Arrow batches to it, change it, and build a [`Plan`] on its
//! [`query`](Table::query). A [`Dataset`] does the same for Parquet files that have no log.
//!
//! Calls that touch storage are async, and run under any executor. The main ones have a
//! `_blocking` twin for callers that have none, and [`block_on`] serves for the rest.
//!
//! Use the [`arrow`] and [`object_store`] re-exported here, so that your versions always match.

mod address;
mod alter;
mod arguments;
mod convert;
mod dataset;
mod detail;
mod edit;
mod error;
mod feed;
mod open;
mod optimize;
mod padding;
mod runtime;
mod splits;
mod stray_columns;
mod stream;
mod table;
mod upkeep;
mod write;

/// What our own hosts share with this crate. It has no stable API.
#[doc(hidden)]
pub mod host {
    pub use crate::address::PRIVATE_PREFIX;
    pub use crate::edit::{Action, Clause, Edit, Statement, When, join_kind, with_types_first};
    pub use crate::feed::FEED_COLUMNS;
    pub use crate::splits::{read_split, splits};
    pub use crate::table::plan_over;
    pub use crate::write::{StagedWrite, allowing_nulls, columns_of_write, conform};
}

// Plans, expressions and the executor. Our own `Error` and `Result` take the place of theirs.
pub use photic_operators::*;
#[doc(hidden)]
pub use photic_scan as scan;
pub use photic_txlog::{
    HistoryEntry, Location, Snapshot, StorageOptions, StreamMode, TableRead, VacuumOptions,
    VacuumedFile, Version,
};
pub use {
    object_store, photic_expr as expr, photic_kernels as kernels, photic_operators as operators,
    photic_plan as plan, photic_txlog as txlog,
};

pub use crate::alter::{Alter, ColumnPath};
pub use crate::arguments::{IntoBatch, IntoLocation};
pub use crate::dataset::Dataset;
pub use crate::detail::TableDetail;
pub use crate::edit::Merge;
pub use crate::error::{Error, ErrorKind, Result};
pub use crate::open::OpenOptions;
pub use crate::optimize::Optimize;
pub use crate::runtime::block_on;
pub use crate::stream::{MicroBatch, StreamOptions, TableStream};
pub use crate::table::Table;
pub use crate::write::{
    CommitHook, Compression, HookFuture, RuleEvaluator, WriteMode, WriteOptions, Written,
};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../docs/tables.md")]
struct Manual;

#[cfg(doctest)]
#[doc = include_str!("../docs/commits.md")]
struct Commits;

#[cfg(doctest)]
#[doc = include_str!("../docs/memory.md")]
struct Memory;

#[cfg(doctest)]
#[doc = include_str!("../docs/changes.md")]
struct Changes;

#[cfg(doctest)]
#[doc = include_str!("../docs/streams.md")]
struct Streams;
