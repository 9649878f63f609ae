//! Aggregate functions: the built-in ones, and how to add a user-defined aggregate (UDAF).
//!
//! An [`AggregateFunction`] is one entry: its names, its [`AggregateProperties`], which are all that
//! the optimizer knows of it, and how to make an [`Implementation`] for some arguments. That is one
//! or more [`AggregateState`]s, and a last step from their columns to the result:
//!
//! ```text
//! rows --update--> Accumulator --into_state--> state columns --finish--> result
//!                       ^                            |
//!                       +-----------merge------------+
//! ```
//!
//! State columns have Arrow types, so the same `merge` serves threads, spill files and shuffles.
//! An accumulator holds all the groups of a table and takes a batch at a time, so there is one
//! dynamic call a batch and each loop is monomorphic. [`ArrowAggregate`] is an easier way in.

mod accumulator;
mod approx_distinct;
mod array_agg;
mod arrow_aggregate;
mod avg;
mod bitmaps;
mod built_in;
mod compacting;
mod constants;
mod count;
mod covariance;
mod exact_sum;
mod fold;
mod frames;
mod function;
mod higher_moments;
mod histogram;
mod implementation;
mod intervals;
mod lists;
mod min_max;
mod mode;
mod overflow;
mod percentile;
mod pick;
mod ranks;
mod spark_percentiles;
mod sum;
mod top_k;
mod variance;
mod vectors;

pub use accumulator::{Accumulator, GroupIds};
pub use arrow_aggregate::ArrowAggregate;
pub use built_in::built_in;
pub use function::{AggregateFunction, AggregateProperties, BoundAggregate};
pub use implementation::{AggregateState, Implementation, Rollup};
