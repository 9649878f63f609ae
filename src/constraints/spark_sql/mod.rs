//! Compiles an expression in Spark's SQL, the language in which the log holds a table's rules.
//!
//! Every writer of a table must agree on what a rule means. So this only reads the syntax, the Spark
//! dialect of `photic-expr` gives it meaning, and whatever either lacks is refused.

mod compile;
mod literals;
mod parse;
mod refusal;

pub(super) use self::compile::compile;
