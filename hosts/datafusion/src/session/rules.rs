//! Which of DataFusion's logical rules a [`Session`](super::Session) runs.
//!
//! Photic pushes filters down, prunes columns and orders joins by itself, and takes care that a
//! row which was ruled out raises no error. So every query gets only the rules that turn it into
//! plain relational algebra. The others run only for a query in which the host has operators.

use std::sync::Arc;

use datafusion::optimizer::Optimizer;

use super::simplify::CheckedSimplify;

/// The rules for every query.
const ALWAYS: &[&str] = &[
    "rewrite_set_comparison",
    "simplify_expressions",
    "decorrelate_predicate_subquery",
    "scalar_subquery_to_join",
    "decorrelate_lateral_join",
    "extract_equijoin_predicate",
];

/// The rules for no query. The first computes a shared expression ahead of the conditions that
/// guard it; the second would split an aggregate that Photic runs in one step.
const NEVER: &[&str] =
    &["common_sub_expression_eliminate", "single_distinct_aggregation_to_group_by"];

/// The rules that may move a condition ahead of the join or filter that keeps it from failing.
const MOVE_CONDITIONS: &[&str] = &["push_down_filter", "eliminate_cross_join"];

pub(super) fn for_every_query() -> Optimizer {
    rules(|name| ALWAYS.contains(&name))
}

pub(super) fn for_host_operators(relies_on_guards: bool) -> Optimizer {
    rules(|name| !(NEVER.contains(&name) || relies_on_guards && MOVE_CONDITIONS.contains(&name)))
}

fn rules(wanted: impl Fn(&str) -> bool) -> Optimizer {
    let rules = Optimizer::new().rules.into_iter().filter(|rule| wanted(rule.name()));
    let checked = rules.map(|rule| match rule.name() {
        "simplify_expressions" => Arc::new(CheckedSimplify),
        _ => rule,
    });
    Optimizer::with_rules(checked.collect())
}
