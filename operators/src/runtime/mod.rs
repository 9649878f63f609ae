//! Morsel-driven execution: pipelines, the threads that run them, memory and spilling.
//!
//! A query is ordinary async code whose tasks run on rayon, or on the caller's thread. *Opening* a
//! node returns a [`Pipeline`] that will produce its rows. A streaming node adds a stage to its
//! input's pipeline. A pipeline breaker (an aggregate, a sort, a join's build side) drains its
//! input's pipeline into one [`Sink`] a worker, and starts a new pipeline from what they hold.
//!
//! A task that lacks input or room for output returns `Pending` and never blocks, so any number of
//! queries can share one thread, and can feed each other.

mod column;
mod driver;
pub(crate) mod memory;
mod morsels;
mod node;
mod operator;
mod output;
mod pipeline;
mod query;
mod rows;
mod runtime_filters;
mod shared_rows;
pub(crate) mod spill;
mod workers;

pub(crate) use column::Column;
pub(crate) use morsels::{batches_of, holding, morsels_of};
pub(crate) use node::NodeContext;
pub(crate) use operator::{Operator, Sink, Step};
pub(crate) use output::{Output, export, start};
pub(crate) use pipeline::{Order, Pipeline};
pub(crate) use query::Query;
pub(crate) use rows::{MaterializedRows, RowBuffer};
pub(crate) use runtime_filters::{RuntimeFilters, source_column};
pub(crate) use shared_rows::SharedRows;
pub(crate) use workers::Workers;
