//! Refuses to group, sort or match rows by a `VARIANT`, as Spark does.
//!
//! One value has many encodings, and DataFusion would compare the bytes.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result, plan_err};
use datafusion::logical_expr::expr::Sort;
use datafusion::logical_expr::{Distinct, Expr, ExprSchemable, LogicalPlan};
use photic::kernels::holds_variant;

pub(super) fn check(plan: &LogicalPlan) -> Result<()> {
    let visited = plan.apply_with_subqueries(|node| {
        let mut columns = node.inputs().into_iter().flat_map(|input| input.schema().fields());
        let has_variants = columns.any(|column| holds_variant(column.data_type()));
        let mut keys: Vec<&Expr> = match node {
            LogicalPlan::Distinct(Distinct::All(_)) if has_variants => {
                return refuse("DISTINCT or UNION");
            }
            LogicalPlan::Aggregate(it) => {
                it.group_expr.iter().flat_map(|key| keys_of(key).into_iter().chain([key])).collect()
            }
            LogicalPlan::Sort(it) => ordered(&it.expr).collect(),
            LogicalPlan::Join(it) => it.on.iter().flat_map(|(left, right)| [left, right]).collect(),
            _ => Vec::new(),
        };
        let calls = match node {
            LogicalPlan::Aggregate(it) => &it.aggr_expr[..],
            LogicalPlan::Window(it) => &it.window_expr[..],
            _ => &[],
        };
        for call in calls {
            call.apply(|part| {
                keys.extend(keys_of(part));
                Ok(TreeNodeRecursion::Continue)
            })?;
        }
        node.apply_expressions(|expr| {
            expr.apply(|part| {
                if let Expr::InSubquery(search) = part
                    && search
                        .subquery
                        .subquery
                        .schema()
                        .fields()
                        .iter()
                        .any(|it| holds_variant(it.data_type()))
                {
                    return refuse("IN");
                }
                Ok(TreeNodeRecursion::Continue)
            })
        })?;
        let is_variant =
            |key: &Expr, of: &DFSchema| key.get_type(of).is_ok_and(|it| holds_variant(&it));
        match keys
            .into_iter()
            .find(|key| node.inputs().iter().any(|input| is_variant(key, input.schema())))
        {
            Some(key) => refuse(&format!("`{}`", key.human_display())),
            None => Ok(TreeNodeRecursion::Continue),
        }
    });
    visited.map(drop)
}

/// What an aggregate or a window compares.
fn keys_of(expr: &Expr) -> Vec<&Expr> {
    let compared = |name: &str, is_distinct: bool| match name {
        "min" | "max" | "mode" | "collect_set" | "approx_distinct" | "approx_count_distinct" => {
            0..1
        }
        "min_by" | "max_by" => 1..2,
        _ => 0..if is_distinct { usize::MAX } else { 0 },
    };
    let (places, arguments, more): (_, _, Vec<_>) = match expr {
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
