//! Corrects the plan that DataFusion makes of a statement, where its rows would be wrong.

use datafusion::common::tree_node::Transformed;
use datafusion::common::{JoinType, NullEquality, Result};
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::{Expr, ExprFunctionExt, Join, LogicalPlan, LogicalPlanBuilder, col};

use super::coercion::{coerce, merge_zeros};
use super::{characters, size};

/// `plan` is as the SQL planner made it, before any rule.
pub(super) fn corrected(plan: LogicalPlan) -> Result<LogicalPlan> {
    size::check_plan(&plan)?;
    let plan = characters::pad_comparisons(plan)?;
    let mut types_changed = false;
    let corrected = plan.transform_up_with_subqueries(|node| {
        let mut node = coerce(node)?;
        types_changed |= node.transformed;
        if types_changed {
            node = node.map_data(LogicalPlan::recompute_schema)?;
        }
        node.transform_data(|node| match node {
            LogicalPlan::Join(join) if keeps_duplicates(&join) => {
                pair_duplicates(join).map(Transformed::yes)
            }
            other => Ok(Transformed::no(other)),
        })
    });
    Ok(corrected?.data)
}

/// Whether `join` stands for `INTERSECT ALL` or `EXCEPT ALL` of a left input that may repeat a row.
fn keeps_duplicates(join: &Join) -> bool {
    matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti)
        && join.null_equality == NullEquality::NullEqualsNull
        && !matches!(*join.left, LogicalPlan::Distinct(_))
}

/// DataFusion lets one right row match every copy on the left. Numbering the copies pairs them off.
fn pair_duplicates(join: Join) -> Result<LogicalPlan> {
    let columns = |plan: &LogicalPlan| -> Vec<_> {
        plan.schema().columns().into_iter().map(Expr::Column).collect()
    };
    let numbered = |plan: &LogicalPlan, name: &str| {
        let mut keys = columns(plan);
        keys.iter_mut().for_each(|key| _ = merge_zeros(key, plan.schema()));
        let number = row_number().partition_by(keys).build()?.alias(name);
        LogicalPlanBuilder::from(plan.clone()).window([number])?.build()
    };
    let (left, right) =
        (numbered(&join.left, "__left_copy")?, numbered(&join.right, "__right_copy")?);
    let visible = columns(&join.left);
    let on = [join.on, vec![(col("__left_copy"), col("__right_copy"))]].concat();
    let paired = Join { left: left.into(), right: right.into(), on, ..join };
    LogicalPlanBuilder::from(LogicalPlan::Join(paired).recompute_schema()?)
        .project(visible)?
        .build()
}
