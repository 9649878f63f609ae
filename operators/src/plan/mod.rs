//! What a query computes.

mod aggregate;
mod node;

pub use aggregate::{AggregateCall, AggregateFunction};
pub use node::{Aggregate, Join, JoinKind, Node, Plan, Scan, Side, SortColumn};
