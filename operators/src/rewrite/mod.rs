//! Rewrites a plan into one that gives the same rows sooner.

use photic_kernels::context::Switches;

use crate::Result;
use crate::plan::Plan;

/// A plan with the same schema and rows as `plan`.
pub fn optimize(plan: &Plan, _switches: &Switches) -> Result<Plan> {
    Ok(plan.clone())
}
