//! Equalities that can fail, as join keys.
//!
//! A key is computed for every row of its input, matched or not, so Photic's rewrites never make
//! one of `a.x + 1 = b.y`. But without a key every pair of rows is compared. In SQL, `ON` and
//! `WHERE` therefore follow one rule: such an equality is a key, unless it divides or casts and
//! the query has something else to rule out the rows on which that would fail.

use photic_expr::{Comparison, Failure, Op, Purity, TypedExpr};
use photic_plan::{Join, JoinKind, Node, Plan};

use super::attempt::Attempt;

/// Whether `expr` fails on ordinary values, such as a zero divisor, and not only by overflowing.
pub(super) fn needs_guard(expr: &TypedExpr) -> bool {
    // Nothing is known of the host's functions, and most never fail.
    expr.contains(&mut |node| {
        node.op().purity() == Purity::Pure && node.root_failure() == Failure::BadValue
    })
}

/// Moves the keys that need a guard into the residual filter, if the join has such a guard.
pub(super) fn guard_keys(join: &mut Join) {
    let width = join.left.width();
    let is_unguarded =
        |(left, right): &(TypedExpr, TypedExpr)| needs_guard(left) || needs_guard(right);
    let as_term =
        |(left, right): &(TypedExpr, TypedExpr)| left.equals(&right.remap(|at| at + width));
    let mut terms: Vec<_> = join.residual.iter().flat_map(TypedExpr::conjuncts).collect();
    // An inner join applies the terms that cannot fail to its inputs, ahead of any key.
    let runs_late = |term: &&TypedExpr| join.kind != JoinKind::Inner || term.can_fail();
    let tested: Vec<_> = terms.iter().filter(runs_late).flat_map(TypedExpr::columns).collect();
    let has_safe_key = !join.keys.iter().all(is_unguarded);
    let must_wait = |key: &mut (TypedExpr, TypedExpr)| {
        let is_tested = as_term(key).columns().iter().any(|column| tested.contains(column));
        !join.nulls_equal && is_unguarded(key) && (has_safe_key || is_tested)
    };
    terms.extend(join.keys.extract_if(.., must_wait).map(|key| as_term(&key)));
    join.residual = TypedExpr::all(terms);
}

/// The rows of `input` that pass `predicate`. Where it equates two tables of a join, each side is
/// computed on its own table, which leaves an equality of columns for the rewrites to use.
pub(super) fn filter(mut input: Plan, predicate: TypedExpr) -> Attempt<Plan> {
    if !matches!(input.node(), Node::Join(_)) || !predicate.can_fail() {
        return Ok(Plan::new(Node::Filter { input, predicate })?);
    }
    let (visible, mut terms) = (input.columns(), predicate.conjuncts());
    let links: Vec<_> = terms.iter().map(|term| linked_tables(&input, term)).collect();
    for (at, link) in links.iter().enumerate() {
        let is_guard = |(other, term): (usize, &TypedExpr)| {
            if term.can_fail() { other < at } else { links[other] == *link }
        };
        let has_guard = needs_guard(&terms[at]) && terms.iter().enumerate().any(is_guard);
        if link.is_none() || !terms[at].can_fail() || has_guard {
            continue;
        }
        let mut sides = terms[at].args().to_vec();
        for side in sides.iter_mut().filter(|side| side.can_fail()) {
            input = with_column(&input, &guarded(side, &terms)?)?;
            *side = input.column(input.width() - 1);
        }
        terms[at] = TypedExpr::call(terms[at].op().clone(), sides)?;
    }
    let predicate = TypedExpr::all(terms).unwrap_or(predicate);
    let input = Plan::new(Node::Filter { input, predicate })?;
    Ok(Plan::new(Node::Project { input, exprs: visible })?)
}

/// `side` where the `terms` on its own columns hold, and NULL on the rows that they rule out.
fn guarded(side: &TypedExpr, terms: &[TypedExpr]) -> Attempt<TypedExpr> {
    let read = side.columns();
    let is_guard = |term: &&TypedExpr| {
        !term.can_fail() && term.columns().iter().all(|column| read.contains(column))
    };
    Ok(match TypedExpr::all(terms.iter().filter(is_guard).cloned()) {
        Some(guard) => TypedExpr::call(Op::Case, vec![guard, side.clone()])?,
        None => side.clone(),
    })
}

/// The two tables of the joins in `plan` that `term` equates, each known by its path from the root.
fn linked_tables(plan: &Plan, term: &TypedExpr) -> Option<[Vec<bool>; 2]> {
    let (Op::Compare(Comparison::Eq), [a, b]) = (term.op(), term.args()) else { return None };
    let path = |side: &TypedExpr| {
        let (mut plan, mut side, mut path) = (plan, side.clone(), Vec::new());
        while let Some((join, is_left, lower)) = descend(plan, &side) {
            (plan, side) = (if is_left { &join.left } else { &join.right }, lower);
            path.push(is_left);
        }
        path
    };
    let mut paths = [path(a), path(b)];
    paths.sort();
    let reads_both = !a.columns().is_empty() && !b.columns().is_empty();
    (reads_both && !paths[1].starts_with(&paths[0]) && !term.is_volatile()).then_some(paths)
}

/// If `plan` is a join that hands on all of `expr`'s columns from one input, unpadded: the join,
/// whether that is the left input, and `expr` over that input.
fn descend<'a>(plan: &'a Plan, expr: &TypedExpr) -> Option<(&'a Join, bool, TypedExpr)> {
    let Node::Join(join) = plan.node() else { return None };
    let (expr, width) = (expr.remap(|at| join.output[at]), join.left.width());
    let read = expr.columns();
    if *read.last()? < width && !matches!(join.kind, JoinKind::Right | JoinKind::Full) {
        return Some((join, true, expr));
    }
    let is_right = read[0] >= width && matches!(join.kind, JoinKind::Inner | JoinKind::Right);
    is_right.then(|| (join, false, expr.remap(|at| at - width)))
}

/// `plan` with `expr` as one more column, computed below all the joins that allow it.
fn with_column(plan: &Plan, expr: &TypedExpr) -> Attempt<Plan> {
    let Some((join, is_left, lower)) = descend(plan, expr) else {
        let exprs = [plan.columns(), vec![expr.clone()]].concat();
        return Ok(Plan::new(Node::Project { input: plan.clone(), exprs })?);
    };
    let mut join = join.clone();
    let added = join.left.width() + if is_left { 0 } else { join.right.width() };
    let side = if is_left { &mut join.left } else { &mut join.right };
    *side = with_column(side, &lower)?;
    let moved = |at: usize| at + usize::from(at >= added);
    join.residual = join.residual.map(|residual| residual.remap(moved));
    join.output = join.output.into_iter().map(moved).chain([added]).collect();
    Ok(Plan::new(Node::Join(join))?)
}
