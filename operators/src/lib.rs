//! Query plans and parallel vectorized operators for Photic.

mod aggregate;
mod executor;
mod groups;
mod join;
mod memory;
mod profile;
mod run;
mod sort;
mod source;
mod spill;

#[doc(hidden)]
pub mod plan;
#[doc(hidden)]
pub mod rewrite;

pub use executor::{Executor, QueryStream};
pub use memory::MemoryBudget;
pub use photic_kernels::{Comparison, DatePart, Expr, Scalar, ScalarFunction, SortKey, col, lit};
pub use photic_kernels::{Error, MemoryPool, Result, arrow};
pub use plan::{AggregateExpr, JoinKind, JoinOn, Plan};
pub use plan::{array_agg, avg, count, count_all, max, min, sum};
pub use plan::{collect_list, stddev_pop, stddev_samp, var_pop, var_samp};
pub use profile::Profile;
pub use rayon;
pub use source::{BatchStream, Source};
