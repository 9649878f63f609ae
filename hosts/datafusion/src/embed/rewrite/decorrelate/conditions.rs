//! Correlated predicates: those that tie a subquery to its outer row, and the equalities among them.

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::utils::{conjunction, disjunction, split_binary, split_conjunction};
use datafusion::logical_expr::{BinaryExpr, Expr, Operator, binary_expr, lit};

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

/// The terms of a conjunction. `(a AND b) OR (a AND c)` gives two, `a` and `b OR c`.
pub(super) fn terms(predicate: &Expr) -> Vec<Expr> {
    let factored = |term: &Expr| {
        let branches: Vec<_> =
            split_binary(term, Operator::Or).into_iter().map(split_conjunction).collect();
        let is_common =
            |it: &&Expr| reads_outer_row(it) && branches.iter().all(|branch| branch.contains(it));
        let common: Vec<_> = branches[0].iter().copied().filter(is_common).collect();
        if common.is_empty() {
            return vec![term.clone()];
        }
        let rest = |branch: &Vec<&Expr>| {
            conjunction(branch.iter().filter(|it| !common.contains(it)).copied().cloned())
        };
        // A branch with nothing else makes the others needless.
        let rest = branches.iter().map(rest).collect::<Option<Vec<_>>>().and_then(disjunction);
        common.iter().copied().cloned().chain(rest).collect()
    };
    split_conjunction(&simplified(predicate)).into_iter().flat_map(factored).collect()
}

/// `predicate` without the spellings that hide an equality, such as generated SQL's `1 = 0 OR`.
fn simplified(predicate: &Expr) -> Expr {
    let simpler = predicate.clone().transform_up(|node| {
        Ok(simpler(&node).map_or_else(|| Transformed::no(node), Transformed::yes))
    });
    simpler.map_or_else(|_| predicate.clone(), |it| it.data)
}

fn simpler(node: &Expr) -> Option<Expr> {
    use ScalarValue::{Boolean, Int64};
    match node {
        Expr::InList(it) if !it.negated && it.list.len() == 1 => {
            Some(binary_expr(*it.expr.clone(), Operator::Eq, it.list[0].clone()))
        }
        Expr::Not(inner)
            if let Expr::BinaryExpr(it) = &**inner
                && matches!(it.op, Operator::NotEq | Operator::IsDistinctFrom) =>
        {
            Some(binary_expr(*it.left.clone(), it.op.negate()?, *it.right.clone()))
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            match (left.as_literal(), op, right.as_literal()) {
                (Some(Int64(Some(a))), Operator::Eq, Some(Int64(Some(b)))) => Some(lit(a == b)),
                (Some(Boolean(Some(true))), Operator::Or, _)
                | (_, Operator::Or, Some(Boolean(Some(true)))) => Some(lit(true)),
                (Some(Boolean(Some(false))), Operator::Or, _) => Some(*right.clone()),
                (_, Operator::Or, Some(Boolean(Some(false)))) => Some(*left.clone()),
                _ => None,
            }
        }
        _ => None,
    }
}
