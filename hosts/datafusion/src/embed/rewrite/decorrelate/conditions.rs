//! Correlated predicates: those that tie a subquery to its outer row, and the equalities among them.

use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

use super::references::outer_references;
use crate::embed::rewrite::nodes::has_known_types;

/// Whether `expr` depends on the outer row.
pub(super) fn reads_outer_row(expr: &Expr) -> bool {
    !outer_references(expr).is_empty()
}

/// The side of an equality that reads the subquery's rows alone, if the other reads none of them.
/// The binder has given both one type, so keys that differ here also differ to the equality.
pub(super) fn inner_side(condition: &mut Expr) -> Option<&mut Expr> {
    if !has_known_types(condition) {
        return None;
    }
    let Expr::BinaryExpr(BinaryExpr {
        left,
        op: Operator::Eq | Operator::IsNotDistinctFrom,
        right,
    }) = condition
    else {
        return None;
    };
    let (inner, outer) = if left.any_column_refs() { (left, right) } else { (right, left) };
    (inner.any_column_refs() && !reads_outer_row(inner) && !outer.any_column_refs())
        .then_some(&mut **inner)
}
