//! Scalar expressions: what they mean, what type they have, and how they run.

mod op;
mod scalar;
mod typed;

pub use op::{Arithmetic, Comparison, DatePart, Op, ScalarFunction};
pub use scalar::{Scalar, Value};
pub use typed::TypedExpr;
