//! A row-at-a-time executor for Photic's plans: the oracle of its tests and the baseline of its
//! benchmarks.
//!
//! It uses the textbook forms of Photic's algorithms (hash aggregate, hash join, comparison sort)
//! on one thread, over rows of dynamic [`Value`]s. It reads Photic's description of a plan and
//! calls none of its kernels, and it works out each expression's type again for itself. It knows
//! DataFusion's dialect; for Spark's, Spark is the oracle. Rare conversions and calendar arithmetic are left to Arrow, which
//! defines them.
//!
//! It works in the order that the plan is written in, and skips only what SQL says must be
//! skipped. So where it succeeds Photic must too, while Photic may miss one of its errors by
//! never needing the value.

mod aggregate;
mod arrays;
mod compare;
mod executor;
mod expr;
mod functions;
mod holistic;
mod join;
mod numbers;
pub mod random;
mod ranges;
mod scope;
mod sort;
mod text;
mod typing;
mod value;
mod window;

pub use arrays::{rows_of, values_of};
pub use compare::{difference, difference_in_order};
pub use executor::{RowExecutor, run};
pub use expr::evaluate_each;
pub use value::{Row, Value};
