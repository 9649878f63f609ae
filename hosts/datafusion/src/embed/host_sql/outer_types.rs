//! Gives each outer reference the type of its column.
//!
//! DataFusion binds one before its column has a final type. Over `SELECT 1 AS k UNION SELECT 1.5`
//! it calls `k` an integer, and would cast it as one.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchemaRef, Result};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;

use crate::embed::rewrite::coercion::map_under_names;
use crate::embed::rewrite::decorrelate::references::is_correlated;

pub(super) fn refresh(plan: LogicalPlan, config: &ConfigOptions) -> Result<LogicalPlan> {
    Ok(within(plan, &[], config)?.data)
}

/// `outer` has the columns of the queries around `plan`, with the nearest last.
fn within(
    plan: LogicalPlan,
    outer: &[DFSchemaRef],
    config: &ConfigOptions,
) -> Result<Transformed<LogicalPlan>> {
    let beside = |inputs: &[&LogicalPlan]| -> Result<Vec<DFSchemaRef>> {
        let typed = inputs.iter().map(|&it| TypeCoercion::new().analyze(it.clone(), config));
        outer.iter().cloned().map(Ok).chain(typed.map(|it| Ok(it?.schema().clone()))).collect()
    };
    plan.transform_up(|mut node| {
        if let LogicalPlan::Join(lateral) = &mut node
            && is_correlated(&lateral.right)
        {
            let right = LogicalPlan::clone(&lateral.right);
            lateral.right = within(right, &beside(&[&lateral.left])?, config)?.data.into();
        }
        let inputs: Vec<_> = node.inputs().into_iter().cloned().collect();
        let node = node.map_subqueries(|query| {
            let around = if is_correlated(&query) { Vec::from_iter(&inputs) } else { Vec::new() };
            within(query, &beside(&around)?, config)
        })?;
        if outer.is_empty() {
            return Ok(node);
        }
        node.transform_data(|node| {
            map_under_names(node, |expr| expr.transform_up(|it| Ok(retyped(it, outer))))
        })
    })
}

fn retyped(mut expr: Expr, outer: &[DFSchemaRef]) -> Transformed<Expr> {
    if let Expr::OuterReferenceColumn(field, column) = &mut expr
        && let Some(actual) =
            outer.iter().rev().find_map(|it| Some(it.field(it.maybe_index_of_column(column)?)))
        && actual.data_type() != field.data_type()
    {
        *field = Arc::clone(actual);
        return Transformed::yes(expr);
    }
    Transformed::no(expr)
}
