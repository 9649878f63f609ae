//! What can be learnt from a condition by its form alone.

use hashbrown::HashTable;
use photic_expr::{Comparison, Nulls, Op, TypedExpr};
use photic_kernels::vector::Layout;

use super::tree::{Id, IdSet, Terms, reads_only};

/// The most nodes in an expression made by inlining. A chain of projections could otherwise double
/// the size at each step. It is below the depth that expressions may have.
const MAX_INLINED_NODES: usize = 200;

/// The terms of the AND of `conditions`, without repeats or constant TRUE.
pub(super) fn terms_of(conditions: impl IntoIterator<Item = TypedExpr>) -> Terms {
    let always = TypedExpr::literal(true.into());
    let (mut terms, mut seen) = (Terms::new(), HashTable::new());
    for term in conditions.into_iter().flat_map(|condition| condition.conjuncts()) {
        if term != always && seen.find(term.fingerprint(), |other| *other == term).is_none() {
            seen.insert_unique(term.fingerprint(), term.clone(), TypedExpr::fingerprint);
            terms.push(term);
        }
    }
    terms.sort_by_cached_key(TypedExpr::can_fail);
    terms
}

/// Turns `a AND b OR a AND c` into the terms `a` and `b OR c`.
pub(super) fn factored(terms: Terms) -> Terms {
    terms_of(terms.into_iter().flat_map(|term| {
        let mut branches: Vec<_> = term.disjuncts().iter().map(TypedExpr::conjuncts).collect();
        let mut common = branches[0].clone();
        common.retain(|part| !part.can_fail() && branches.iter().all(|b| b.contains(part)));
        if branches.len() < 2 || common.is_empty() {
            return vec![term];
        }
        branches.iter_mut().for_each(|branch| branch.retain(|part| !common.contains(part)));
        // A branch with nothing left is true, and so is the OR.
        let rest: Option<Vec<_>> = branches.into_iter().map(TypedExpr::all).collect();
        common.extend(rest.and_then(TypedExpr::any));
        common
    }))
}

/// A condition on `columns` alone that cannot fail, and holds wherever `term` does.
///
/// For `a = 1 AND x = 2 OR a = 3 AND x = 4` and the column `a`, it is `a = 1 OR a = 3`. For
/// `1 / a > 2` it is `MAY_HOLD(1 / a > 2)`.
pub(super) fn implied(term: &TypedExpr, columns: &IdSet) -> Option<TypedExpr> {
    let parts = || term.args().iter().map(|part| implied(part, columns));
    match term.op() {
        Op::And => TypedExpr::all(parts().flatten()),
        Op::Or => TypedExpr::any(parts().collect::<Option<Vec<_>>>()?),
        _ => term.as_early_filter().filter(|_| reads_only(term, columns)),
    }
}

/// Whether `term` cannot be true of a row in which all of `columns` are NULL.
pub(super) fn rejects_nulls(term: &TypedExpr, columns: &IdSet) -> bool {
    match (term.op(), term.args()) {
        (Op::And, parts) => parts.iter().any(|part| rejects_nulls(part, columns)),
        (Op::Or, parts) => parts.iter().all(|part| rejects_nulls(part, columns)),
        (Op::Not, [test]) if *test.op() == Op::IsNull => is_null_with(&test.args()[0], columns),
        _ => is_null_with(term, columns),
    }
}

/// Whether `expr` is NULL whenever all of `columns` are.
pub(super) fn is_null_with(expr: &TypedExpr, columns: &IdSet) -> bool {
    if let Some(id) = expr.as_column() {
        return columns.contains(&id);
    }
    let mut nulls = expr.args().iter().map(|arg| is_null_with(arg, columns));
    match expr.op().nulls() {
        Nulls::Any => nulls.any(|is_null| is_null),
        Nulls::First => nulls.next() == Some(true),
        Nulls::All => nulls.all(|is_null| is_null),
        Nulls::Unknown => false,
    }
}

/// Whether values of this expression that are equal as keys are the same in every way.
/// The two zeros of a float are not: a cast to text tells them apart.
pub(super) fn is_exact_key(expr: &TypedExpr) -> bool {
    !matches!(Layout::of(expr.data_type()), Layout::Float | Layout::Opaque)
}

/// The two sides of `term`, if it is an equality that a hash join can test, and whether it takes
/// NULL as equal to NULL.
pub(super) fn as_keys(term: &TypedExpr) -> Option<(&TypedExpr, &TypedExpr, bool)> {
    let (op @ (Op::Compare(Comparison::Eq) | Op::NotDistinct), [a, b]) = (term.op(), term.args())
    else {
        return None;
    };
    let is_key = a.data_type() == b.data_type() && Layout::of(a.data_type()) != Layout::Opaque;
    (is_key && !term.can_fail()).then_some((a, b, *op == Op::NotDistinct))
}

/// `term` with the given columns replaced by their definitions, unless that makes it too large
/// or hides an error.
pub(super) fn inlined(term: &TypedExpr, definitions: &[(Id, TypedExpr)]) -> Option<TypedExpr> {
    if definitions.iter().any(|(id, definition)| definition.can_fail() && term.tries_column(*id)) {
        return None;
    }
    let mut grew = false;
    let result = term.replace(&mut |node| {
        let column = node.as_column()?;
        let (_, definition) = definitions.iter().find(|(id, _)| *id == column)?;
        grew |= definition.as_column().is_none();
        Some(definition.clone())
    });
    if grew { is_small(&result).then(|| result.folded()) } else { Some(result) }
}

pub(super) fn is_small(expr: &TypedExpr) -> bool {
    !expr.is_larger_than(MAX_INLINED_NODES)
}
