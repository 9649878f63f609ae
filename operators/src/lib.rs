//! Parallel vectorized operators for Photic.

mod aggregate;
mod executor;
mod groups;
mod join;
mod profile;
mod runtime;
mod sort;

pub use executor::{Executor, QueryStream};
pub use photic_expr::{DatePart, Expr, Scalar, ScalarFunction, SortKey, col, lit};
pub use photic_kernels::Comparison;
pub use photic_kernels::{Error, MemoryPool, Result, arrow};
pub use photic_plan::{AggregateExpr, JoinKind, JoinOn, Plan, Side};
pub use photic_plan::{BatchStream, Source};
pub use photic_plan::{array_agg, avg, count, count_all, max, min, sum};
pub use photic_plan::{collect_list, stddev_pop, stddev_samp, var_pop, var_samp};
pub use profile::Profile;
pub use rayon;
pub use runtime::memory::MemoryBudget;
