//! Readies a bound plan for DataFusion's analyzer, whose own rewrites would give wrong rows.

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::LogicalPlan;

use super::decorrelate::decorrelate;
use super::{char_padding, plan_size};

/// `plan` is as the binder made it, before any rule. `coerce` adds the casts of one node.
pub(crate) fn analyze(
    plan: LogicalPlan,
    coerce: fn(LogicalPlan) -> Result<Transformed<LogicalPlan>>,
) -> Result<LogicalPlan> {
    plan_size::check_plan(&plan)?;
    let plan = char_padding::pad_comparisons(decorrelate(plan)?)?;
    let mut types_changed = false;
    let coerced = plan.transform_up_with_subqueries(|node| {
        let node = coerce(node)?;
        types_changed |= node.transformed;
        if types_changed { node.map_data(LogicalPlan::recompute_schema) } else { Ok(node) }
    });
    Ok(coerced?.data)
}
