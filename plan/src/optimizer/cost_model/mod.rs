//! The cost model: estimates how many rows a tree returns, and how much work it takes.
//!
//! The unit of work is decoding one integer of one row. The weights are judgements of the
//! operators' relative speeds, not measurements: they need only rank plans that differ severalfold.

mod estimate;
mod selectivity;
mod statistics;

pub(super) use estimate::{ColumnEstimate, Estimate, Origin, probing, storing, weight};
pub(super) use statistics::Statistics;
