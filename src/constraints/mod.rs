//! What rows must obey: the table's types and NOT NULL, CHECK constraints and generated columns.

mod condition;
mod conform;
mod defaults;
mod evaluator;
mod rules;

pub(crate) use self::condition::{Condition, describe_row};
pub(crate) use self::conform::masked;
pub use self::conform::{allowing_nulls, conform};
pub(crate) use self::defaults::set_default;
pub use self::evaluator::RuleEvaluator;
pub(crate) use self::rules::{Demand, Rules, as_kept, depends_on, is_kept};
