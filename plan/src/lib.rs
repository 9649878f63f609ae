//! What a query computes: a [`Plan`] of [`Node`]s, the builder that makes one, and the optimizer.

mod aggregate;
mod aggregate_expr;
mod arrow_scan;
mod builder;
mod explain;
mod extension;
mod grouping_sets;
mod join_kind;
mod nested_keys;
mod node;
mod operands;
mod optimizer;
mod phased;
mod renumber;
mod sort_column;
mod source;
mod window;
mod window_expr;

pub use aggregate::{AggregateCall, Phase};
pub use aggregate_expr::{AggregateExpr, array_agg, avg, count, count_all, max, min, sum};
pub use aggregate_expr::{collect_list, stddev_pop, stddev_samp, var_pop, var_samp};
pub use builder::JoinOn;
pub use extension::{ExtensionOperator, OperatorContext, OperatorInstance};
pub use grouping_sets::GroupingSet;
pub use join_kind::{JoinKind, Side};
pub use node::{Aggregate, EmptyLists, Join, Node, Plan, Scan};
pub use operands::Operands;
pub use optimizer::optimize;
pub use phased::PhasedAggregate;
pub use photic_kernels::{Error, Result};
pub use sort_column::SortColumn;
pub use source::{BatchStream, FilterPushdown, Pushdown, Source, SourceFilter};
pub use window::{Frame, FrameBound, FrameUnit, TopRanks, Window, WindowCall};
pub use window_expr::WindowExpr;
