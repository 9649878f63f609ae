//! Scalar expressions: what they mean, what type they have, and how they run.
//!
//! An [`Expr`] names its columns. Binding it to a schema gives a [`TypedExpr`], which is what plans
//! hold and rewrite. Each worker compiles that into an [`Evaluator`] or a [`Predicate`] of its own.

mod builder;
mod coerce;
mod comparisons;
mod display;
mod eval;
mod failure;
mod fold;
mod op;
mod order;
mod scalar;
pub mod source;
mod typed;
mod typing;

pub use builder::{Expr, col, lit};
pub use coerce::{common_type, is_free_cast};
pub use eval::{Evaluator, Predicate};
pub use op::{Arithmetic, DatePart, Op, ScalarFunction};
pub use order::SortKey;
pub use photic_kernels::vector::Value;
pub use photic_kernels::{Comparison, Error, Result};
pub use scalar::Scalar;
pub use typed::TypedExpr;
pub use typing::check_nesting;
