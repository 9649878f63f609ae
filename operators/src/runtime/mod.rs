//! Turns a plan into pipelines, and runs them on the pool.
//!
//! A query is ordinary async code whose tasks run on rayon. *Opening* a node returns a
//! [`Pipeline`] that will produce its rows. A streaming node adds a stage to its input's pipeline.
//! A node that must see every row (an aggregate, a sort, a join's build side) drains its input's
//! pipeline into one [`Sink`] a worker, and starts a new pipeline from what they hold.
//!
//! No task ever blocks. One that lacks input or room for output returns `Pending`, so any number
//! of queries can share one thread, and can feed each other.

mod column;
mod driver;
pub(crate) mod memory;
mod open;
mod output;
mod pipeline;
mod query;
mod rows;
mod runtime_filters;
mod shared;
pub(crate) mod spill;
mod streaming;
mod workers;

pub(crate) use column::Column;
pub(crate) use open::open;
pub(crate) use output::start;
pub(crate) use pipeline::{Operator, Order, Pipeline, Sink, Step, morsels_of};
pub(crate) use query::Query;
pub(crate) use rows::{RowBuffer, Rows, batches_of};
pub(crate) use runtime_filters::{RuntimeFilters, source_column};
pub(crate) use streaming::Limit;
pub(crate) use workers::Workers;
