//! What a query computes.

mod aggregate;
mod aggregate_expr;
mod builder;
mod explain;
mod node;
mod renumber;

pub use aggregate::{AggregateCall, AggregateFunction};
pub use aggregate_expr::{AggregateExpr, array_agg, avg, count, count_all, max, min, sum};
pub use aggregate_expr::{collect_list, stddev_pop, stddev_samp, var_pop, var_samp};
pub use builder::JoinOn;
pub use node::{Aggregate, Join, JoinKind, Node, Plan, Scan, Side, SortColumn};
