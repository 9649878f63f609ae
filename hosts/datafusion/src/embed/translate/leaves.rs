//! The leaves of Photic's expressions: constants and columns.

use datafusion::common::ScalarValue;
use photic_expr::{Scalar, TypedExpr};
use photic_plan::Plan;

use super::attempt::Attempt;

pub(super) fn literal(value: &ScalarValue) -> Attempt<TypedExpr> {
    Ok(TypedExpr::literal(Scalar::from_array(&value.to_array()?, 0)?))
}

pub(super) fn columns(plan: &Plan) -> Vec<TypedExpr> {
    (0..plan.width()).map(|column| plan.column(column)).collect()
}
