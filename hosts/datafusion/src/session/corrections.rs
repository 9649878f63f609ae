//! Readies a bound plan for DataFusion's analyzer, whose own rewrites would give wrong rows.

use datafusion::common::Result;
use datafusion::logical_expr::LogicalPlan;

use super::coercion::coerce;
use super::{characters, size, subquery};

/// `plan` is as the binder made it, before any rule.
pub(super) fn corrected(plan: LogicalPlan) -> Result<LogicalPlan> {
    size::check_plan(&plan)?;
    let plan = characters::pad_comparisons(subquery::decorrelate(plan)?)?;
    let mut types_changed = false;
    let corrected = plan.transform_up_with_subqueries(|node| {
        let node = coerce(node)?;
        types_changed |= node.transformed;
        if types_changed { node.map_data(LogicalPlan::recompute_schema) } else { Ok(node) }
    });
    Ok(corrected?.data)
}
