//! For a host: an engine that plans statements itself, or spreads them over processes.
//!
//! | To | Use |
//! | --- | --- |
//! | Scan under a name of your own | [`Dataset::source`](crate::Dataset::source), then [`plan_over`] |
//! | Read one version in many processes | [`splits`] in the driver, and [`read_split`] in each worker |
//! | Write one commit from many processes | [`StagedWrite`] |
//! | Run your own plan for a DELETE, UPDATE or MERGE | [`Edit`], given the statement's [`Clause`]s |
//! | Fit rows to a table's columns as a write would | [`conform`], [`columns_of_write`], [`allowing_nulls`] |
//! | Commit a stream's rows by your own statement | [`MicroBatch::marking`](crate::MicroBatch::marking) |
//!
//! A host that binds expressions to a table's columns must write with
//! [`WriteOptions::pinned`](crate::WriteOptions::pinned), so that they cannot change in between.

pub use crate::constraints::{allowing_nulls, conform};
pub use crate::dml::{
    Action, Clause, Edit, StagedWrite, Statement, When, columns_of_write, join_kind,
    with_types_first,
};
pub use crate::read::{FEED_COLUMNS, PRIVATE_PREFIX, plan_over, read_split, splits};
