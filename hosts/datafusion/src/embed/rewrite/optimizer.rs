//! Which of DataFusion's logical rules run under Photic.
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

use super::nodes;
use super::simplify::CheckedSimplify;
use super::window_split::SplitWindows;
use crate::embed::translate::Translator;

const ALWAYS: &[&str] = &["simplify_expressions", "extract_equijoin_predicate"];

const FOR_HOST_OPERATORS: &[&str] =
    &["replace_distinct_aggregate", "push_down_limit", "push_down_filter", "optimize_projections"];

pub(crate) fn for_every_query() -> Optimizer {
    rules(ALWAYS, false)
}

/// Leaves `optimizer` those of DataFusion's rules that every query gets, and all that are its own.
pub(crate) fn replace_built_in(optimizer: &mut Optimizer) {
    let built_in = Optimizer::new().rules;
    let replaced = optimizer.rules.drain(..).filter_map(|rule| match rule.name() {
        name if ALWAYS.contains(&name) => Some(checked(rule, false)),
        name => built_in.iter().all(|it| it.name() != name).then_some(rule),
    });
    optimizer.rules = replaced.collect();
}

/// For a plan that `relies_on_guards`, a join or a filter keeps some condition from failing.
pub(crate) fn for_host_operators(relies_on_guards: bool) -> Optimizer {
    let mut optimizer = rules(&[ALWAYS, FOR_HOST_OPERATORS].concat(), relies_on_guards);
    optimizer.rules.push(Arc::new(SplitWindows));
    optimizer
}

fn rules(names: &[&str], relies_on_guards: bool) -> Optimizer {
    let rules = Optimizer::new().rules.into_iter().filter(|rule| names.contains(&rule.name()));
    Optimizer::with_rules(rules.map(|rule| checked(rule, relies_on_guards)).collect())
}

type Rule = Arc<dyn OptimizerRule + Send + Sync>;

fn checked(rule: Rule, relies_on_guards: bool) -> Rule {
    match rule.name() {
        "simplify_expressions" => Arc::new(CheckedSimplify),
        "extract_equijoin_predicate" => Arc::new(JoinKeys),
        "push_down_filter" => Arc::new(CheckedPushdown { relies_on_guards }),
        _ => rule,
    }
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
struct CheckedPushdown {
    /// Pushdown could then move a condition ahead of its guard, so it goes only into scans.
    relies_on_guards: bool,
}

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
        } else if self.relies_on_guards {
            push_into_scan(plan, config)
        } else {
            PushDownFilter::new().rewrite(plan, config)
        }
    }
}

/// If `plan` filters a table, pushes down those of its terms that cannot fail.
fn push_into_scan(
    plan: LogicalPlan,
    config: &dyn OptimizerConfig,
) -> Result<Transformed<LogicalPlan>> {
    let is_scan = |plan: &LogicalPlan| matches!(plan, LogicalPlan::TableScan(_));
    let filter = match &plan {
        LogicalPlan::Filter(it) if is_scan(&it.input) => it,
        LogicalPlan::Filter(it) if matches!(&*it.input, LogicalPlan::SubqueryAlias(alias) if is_scan(&alias.input)) => {
            it
        }
        _ => return Ok(Transformed::no(plan)),
    };
    let cannot_fail = |term: &Expr| Translator::cannot_fail(term, filter.input.schema());
    let terms = split_conjunction_owned(filter.predicate.clone()).into_iter();
    let (safe, rest): (Vec<_>, Vec<_>) = terms.partition(cannot_fail);
    if safe.is_empty() {
        return Ok(Transformed::no(plan));
    }
    let safe = nodes::filter(LogicalPlan::clone(&filter.input), safe)?;
    PushDownFilter::new().rewrite(safe, config)?.map_data(|input| nodes::filter(input, rest))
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
