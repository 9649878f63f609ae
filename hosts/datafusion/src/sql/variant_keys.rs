//! Refuses to group, sort or match rows by a `VARIANT`, as Spark does.
//!
//! One value has many encodings, and DataFusion would compare the bytes.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::expr::Sort;
use datafusion::logical_expr::{Distinct, Expr, ExprSchemable, LogicalPlan};
use photic::kernels::holds_variant;

use crate::embed::rewrite::plan_size;

pub(super) fn check(plan: &LogicalPlan) -> Result<()> {
    // Views can make a plan too large to walk.
    plan_size::check_plan(plan)?;
    let visited = plan.apply_with_subqueries(|node| {
        let inputs = node.inputs();
        let check_all = |keys: Vec<&Expr>| {
            let is_variant = |key: &&Expr| {
                inputs
                    .iter()
                    .any(|input| key.get_type(input.schema()).is_ok_and(|it| holds_variant(&it)))
            };
            keys.into_iter().find(is_variant).map_or(Ok(TreeNodeRecursion::Continue), |key| {
                refuse(&format!("`{}`", key.human_display()))
            })
        };
        let mut columns = inputs.iter().flat_map(|input| input.schema().fields());
        let has_variants = columns.any(|column| holds_variant(column.data_type()));
        check_all(match node {
            LogicalPlan::Distinct(Distinct::All(_)) if has_variants => {
                return refuse("DISTINCT or UNION");
            }
            LogicalPlan::Aggregate(it) => it.group_expr.iter().collect(),
            LogicalPlan::Sort(it) => ordered(&it.expr).collect(),
            LogicalPlan::Join(it) => it.on.iter().flat_map(|(left, right)| [left, right]).collect(),
            _ => Vec::new(),
        })?;
        node.apply_expressions(|expr| expr.apply(|part| check_all(keys_of(part))))
    });
    visited.map(drop)
}

/// What `expr` itself compares.
fn keys_of(expr: &Expr) -> Vec<&Expr> {
    let compared = |name: &str, is_distinct: bool| match name {
        "min" | "max" | "mode" | "collect_set" | "approx_distinct" | "approx_count_distinct" => {
            0..1
        }
        "min_by" | "max_by" => 1..2,
        _ => 0..if is_distinct { usize::MAX } else { 0 },
    };
    let (places, arguments, more): (_, _, Vec<_>) = match expr {
        Expr::BinaryExpr(it) => return vec![&it.left, &it.right],
        Expr::InSubquery(it) => return vec![&it.expr],
        Expr::SetComparison(it) => return vec![&it.expr],
        Expr::GroupingSet(sets) => return sets.distinct_expr(),
        Expr::AggregateFunction(it) => (
            compared(it.func.name(), it.params.distinct),
            &it.params.args,
            ordered(&it.params.order_by).collect(),
        ),
        Expr::WindowFunction(it) => {
            let keys = it.params.partition_by.iter().chain(ordered(&it.params.order_by));
            (compared(it.fun.name(), it.params.distinct), &it.params.args, keys.collect())
        }
        _ => return Vec::new(),
    };
    arguments.iter().take(places.end).skip(places.start).chain(more).collect()
}

fn ordered(by: &[Sort]) -> impl Iterator<Item = &Expr> {
    by.iter().map(|key| &key.expr)
}

fn refuse<T>(what: &str) -> Result<T> {
    plan_err!(
        "{what} would compare values of VARIANT, which have no order or equality; cast them first"
    )
}
