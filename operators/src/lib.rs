//! Photic's vectorized operators, and the [`Executor`] that runs a [`Plan`] with them.
//!
//! `docs/reference/extensions.md` shows how another engine brings its own sources, functions, operators,
//! threads and memory.

mod aggregate;
mod executor;
mod extension;
mod groups;
mod join;
mod open;
mod parallel;
mod profile;
mod runtime;
mod scan;
mod sort;
mod streaming;
mod subplans;
mod unnest;
mod window;

pub use executor::{Executor, QueryStream};
pub use photic_expr::aggregates::{AggregateFunction, ArrowAggregate};
pub use photic_expr::{DatePart, Expr, Scalar, ScalarFunction, SortKey, col, lit};
pub use photic_kernels::Comparison;
pub use photic_kernels::memory::Reservation;
pub use photic_kernels::spill::{SpillFile, SpilledBatches};
pub use photic_kernels::{Error, MemoryPool, Result, arrow};
pub use photic_plan::{AggregateExpr, JoinKind, JoinOn, PhasedAggregate, Plan, Side};
pub use photic_plan::{BatchStream, FilterPushdown, Pushdown, Source, SourceFilter};
pub use photic_plan::{ExtensionOperator, OperatorContext, OperatorInstance};
pub use photic_plan::{Frame, FrameBound, FrameUnit, WindowExpr};
pub use photic_plan::{array_agg, avg, count, count_all, max, min, sum};
pub use photic_plan::{collect_list, stddev_pop, stddev_samp, var_pop, var_samp};
pub use profile::{OperatorMetrics, Profile};
pub use rayon;
pub use runtime::memory::MemoryBudget;
