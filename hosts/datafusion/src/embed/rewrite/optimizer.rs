//! Which of DataFusion's logical rules a [`Session`](crate::Session) runs.
//!
//! Photic pushes filters down, prunes columns and orders joins by itself, and takes care that a
//! row which was ruled out raises no error. So every query gets only the rules that turn it into
//! plain relational algebra. A query in which the host has operators gets a few more, which carry
//! filters, columns and limits past those.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::common::{NullEquality, Result};
use datafusion::logical_expr::utils::{
    can_hash, conjunction, find_valid_equijoin_key_pair, split_conjunction_owned,
};
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, LogicalPlan, Operator};
use datafusion::optimizer::push_down_filter::PushDownFilter;
use datafusion::optimizer::{ApplyOrder, Optimizer, OptimizerConfig, OptimizerRule};

use super::simplify::CheckedSimplify;

const ALWAYS: &[&str] = &["simplify_expressions", "extract_equijoin_predicate"];

/// We have made joins of a statement's subqueries, but not of one that was planned on the context.
const FOR_SUBQUERIES: &[&str] = &[
    "rewrite_set_comparison",
    "decorrelate_predicate_subquery",
    "scalar_subquery_to_join",
    "decorrelate_lateral_join",
];

const FOR_HOST_OPERATORS: &[&str] =
    &["replace_distinct_aggregate", "push_down_limit", "optimize_projections"];

pub(crate) fn for_every_query() -> Optimizer {
    rules(|name| ALWAYS.contains(&name))
}

pub(crate) fn for_the_context() -> Optimizer {
    rules(|name| ALWAYS.contains(&name) || FOR_SUBQUERIES.contains(&name))
}

/// Pushdown may move a condition ahead of the join or filter that keeps it from failing.
pub(crate) fn for_host_operators(relies_on_guards: bool) -> Optimizer {
    rules(|name| {
        ALWAYS.contains(&name)
            || FOR_HOST_OPERATORS.contains(&name)
            || name == "push_down_filter" && !relies_on_guards
    })
}

fn rules(wanted: impl Fn(&str) -> bool) -> Optimizer {
    let rules = Optimizer::new().rules.into_iter().filter(|rule| wanted(rule.name()));
    let checked = rules.map(|rule| match rule.name() {
        "simplify_expressions" => Arc::new(CheckedSimplify) as _,
        "extract_equijoin_predicate" => Arc::new(JoinKeys) as _,
        "push_down_filter" => Arc::new(CheckedPushdown) as _,
        _ => rule,
    });
    Optimizer::with_rules(checked.collect())
}

/// Makes keys of a join's equalities. DataFusion's rule also takes `IS NOT DISTINCT FROM`, by a flag
/// on the join, which then makes NULL equal to NULL for each `=` that is pushed into it.
#[derive(Debug)]
struct JoinKeys;

impl OptimizerRule for JoinKeys {
    fn name(&self) -> &str {
        "extract_equijoin_predicate"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        _: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let mut join = match plan {
            LogicalPlan::Join(join) if join.null_equality == NullEquality::NullEqualsNothing => {
                join
            }
            other => return Ok(Transformed::no(other)),
        };
        let (had, mut rest) = (join.on.len(), Vec::new());
        let (left, right) = (join.left.schema(), join.right.schema());
        for term in join.filter.iter().cloned().flat_map(split_conjunction_owned) {
            if let Expr::BinaryExpr(BinaryExpr { left: a, op: Operator::Eq, right: b }) = &term
                && !term.is_volatile()
                && let Some(key) = find_valid_equijoin_key_pair(a, b, left, right)?
                && can_hash(&key.0.get_type(left)?)
            {
                join.on.push(key);
            } else {
                rest.push(term);
            }
        }
        let has_more = join.on.len() > had;
        if has_more {
            join.filter = conjunction(rest);
        }
        Ok(Transformed::new_transformed(LogicalPlan::Join(join), has_more))
    }
}

/// DataFusion's pushdown, kept from the filters that it would move wrongly.
#[derive(Debug)]
struct CheckedPushdown;

impl OptimizerRule for CheckedPushdown {
    fn name(&self) -> &str {
        "push_down_filter"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::TopDown)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        if must_stay(&plan) {
            Ok(Transformed::no(plan))
        } else {
            PushDownFilter::new().rewrite(plan, config)
        }
    }
}

/// A volatile condition would be tested on other rows. And a grand total has a row however few its
/// input has, so even a condition on no column cannot pass it.
fn must_stay(plan: &LogicalPlan) -> bool {
    let LogicalPlan::Filter(filter) = plan else { return false };
    filter.predicate.is_volatile()
        || match &*filter.input {
            LogicalPlan::Aggregate(it) => matches!(it.group_expr[..], [] | [Expr::GroupingSet(_)]),
            input => must_stay(input),
        }
}
