//! What a query computes: a [`Plan`] of [`Node`]s, the builder that makes one, and the optimizer.

mod aggregate;
mod aggregate_expr;
mod arrow_scan;
mod builder;
mod explain;
mod extension;
mod join_kind;
mod node;
mod optimizer;
mod phased;
mod renumber;
mod source;

pub use aggregate::{AggregateCall, Phase};
pub use aggregate_expr::{AggregateExpr, array_agg, avg, count, count_all, max, min, sum};
pub use aggregate_expr::{collect_list, stddev_pop, stddev_samp, var_pop, var_samp};
pub use builder::JoinOn;
pub use extension::{ExtensionOperator, OperatorContext, OperatorInstance};
pub use join_kind::{JoinKind, Side};
pub use node::{Aggregate, Join, Node, Plan, Scan, SortColumn};
pub use optimizer::optimize;
pub use phased::PhasedAggregate;
pub use photic_kernels::{Error, Result};
pub use source::{BatchStream, FilterPushdown, Pushdown, Source, SourceFilter};
