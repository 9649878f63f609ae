//! For a host: an engine that plans statements itself, or spreads them over processes.
//!
//! | To | Use |
//! | --- | --- |
//! | Scan under a name of your own | [`Dataset::source`](crate::Dataset::source), then [`plan_over`] |
//! | Read one version in many processes | [`splits`] in the driver, and [`read_split`] in each worker |
//! | Write one commit from many processes | [`StagedWrite`] |
//! | Run a DELETE, UPDATE or MERGE as a plan of your own | [`Edit`], given the statement's [`Clause`]s and a [`DmlPlan`] |
//! | Fit rows to a table's columns as a write would | [`conform`], [`columns_of_write`], [`allowing_nulls`] |
//! | Commit a stream's rows by your own statement | [`MicroBatch::marking`](crate::MicroBatch::marking) |
//!
//! A host that binds expressions to a table's columns must write with
//! [`WriteOptions::pinned`](crate::WriteOptions::pinned), so that they cannot change in between.

pub use crate::constraints::{allowing_nulls, conform};
pub use crate::dml::{
    Action, Clause, DmlInput, DmlPlan, Edit, PlannedDml, StagedWrite, Statement, Term, When,
    columns_of_write, with_types_first,
};
pub use crate::read::{FEED_COLUMNS, PRIVATE_PREFIX, plan_over, read_split, splits};
