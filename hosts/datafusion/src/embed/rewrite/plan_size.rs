//! Refuses a statement whose plan would be too large to walk.
//!
//! DataFusion writes out a CTE or a view at each use. So a few that each use the last one
//! twice make a plan of billions of steps, from a few lines of SQL.

use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::LogicalPlan;

use crate::embed::error::invalid;

const MAX_STEPS: usize = 100_000;

pub(crate) fn check_plan(plan: &LogicalPlan) -> Result<()> {
    let mut steps = 0;
    let count = |_: &LogicalPlan| {
        steps += 1;
        check_steps(steps).map(|()| TreeNodeRecursion::Continue)
    };
    plan.apply_with_subqueries(count).map(drop)
}

pub(crate) fn check_steps(steps: usize) -> Result<()> {
    if steps <= MAX_STEPS {
        return Ok(());
    }
    let cause = format!("with its views written out, the statement has over {MAX_STEPS} steps");
    Err(invalid(format!("{cause}; write part of its result to a table first")))
}
