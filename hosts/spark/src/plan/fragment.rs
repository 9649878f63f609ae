//! A plan some of whose columns are yet to be computed.
//!
//! Spark's generated code computes a projected value only when something reads it. So
//! `SELECT sum(a) / sum(b) ... HAVING sum(b) <> 0` never divides by zero, although the division is
//! below the filter. A column that can fail waits here in the same way, and its inputs go along instead.

use photic_expr::TypedExpr;
use photic_plan::Plan;

/// The result of a step.
#[derive(Clone)]
pub(super) struct Fragment {
    pub(super) plan: Plan,
    /// Its columns, as expressions over `plan`.
    pub(super) columns: Vec<TypedExpr>,
    /// Whether conditions may join those of `plan`, if that is a scan.
    pub(super) takes_filters: bool,
    /// Whether its step has a condition that can fail, counts its rows, or has other effects.
    pub(super) needs_every_row: bool,
}

impl From<Plan> for Fragment {
    fn from(plan: Plan) -> Self {
        Self { columns: plan.columns(), plan, takes_filters: true, needs_every_row: false }
    }
}

impl Fragment {
    /// The same columns over a plan that begins with the same ones.
    pub(super) fn over(self, plan: Plan) -> Self {
        Self { plan, ..self }
    }
}
