//! What a query computes.

mod aggregate;
mod aggregate_expr;
mod builder;
mod explain;
mod node;
mod optimizer;
mod renumber;
mod source;

pub use aggregate::{AggregateCall, AggregateFunction};
pub use aggregate_expr::{AggregateExpr, array_agg, avg, count, count_all, max, min, sum};
pub use aggregate_expr::{collect_list, stddev_pop, stddev_samp, var_pop, var_samp};
pub use builder::JoinOn;
pub use node::{Aggregate, Join, JoinKind, Node, Plan, Scan, Side, SortColumn};
pub use optimizer::optimize;
pub use photic_kernels::{Error, Result};
pub use source::{BatchStream, Source};
