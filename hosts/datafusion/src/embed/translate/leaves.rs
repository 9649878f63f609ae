//! Constants, which are the leaves of Photic's expressions.

use datafusion::common::ScalarValue;
use photic_expr::{Scalar, TypedExpr};

use super::attempt::Attempt;

pub(super) fn literal(value: &ScalarValue) -> Attempt<TypedExpr> {
    Ok(TypedExpr::literal(Scalar::from_array(&value.to_array()?, 0)?))
}
