//! Readies a bound plan for DataFusion's analyzer, whose own rewrites would give wrong rows.

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{DmlStatement, LogicalPlan, WriteOp};

use super::decorrelate::decorrelate;
use super::{char_padding, plan_size};
use crate::embed::error::cannot_run;

/// `plan` is as the binder made it, before any rule. `coerce` adds the casts of one node.
pub(crate) fn analyze(
    plan: LogicalPlan,
    coerce: fn(LogicalPlan) -> Result<Transformed<LogicalPlan>>,
) -> Result<LogicalPlan> {
    plan_size::check_plan(&plan)?;
    check_host_dml(&plan)?;
    let plan = char_padding::pad_comparisons(decorrelate(plan)?)?;
    let mut types_changed = false;
    let coerced = plan.transform_up_with_subqueries(|node| {
        let node = coerce(node)?;
        types_changed |= node.transformed;
        if types_changed { node.map_data(LogicalPlan::recompute_schema) } else { Ok(node) }
    });
    Ok(coerced?.data)
}

/// DataFusion hands the table only the filters of a DELETE or an UPDATE, and a subquery is none.
fn check_host_dml(plan: &LogicalPlan) -> Result<()> {
    let refusal = |_: &LogicalPlan| {
        let cause = "a subquery in a change to a table that is not Delta's is not supported";
        Err(cannot_run(format!("{cause}; make the table anew from a query, or give it a LOCATION")))
    };
    let checked = plan.apply(|node| match node {
        LogicalPlan::Dml(DmlStatement { op: WriteOp::Delete | WriteOp::Update, input, .. }) => {
            input.apply(|node| node.apply_subqueries(refusal))
        }
        _ => Ok(TreeNodeRecursion::Continue),
    });
    checked.map(drop)
}
