//! Moves conditions down the tree, into scans where they can reach one.
//!
//! A term that cannot fail goes as far as its columns allow. One that can fail goes only where it
//! sees no more rows than before: never ahead of a term that stays, nor past a join that drops rows.
//! From there its *early filter* goes on, `MAY_HOLD(term)`, which drops the rows that the term would
//! and keeps those that it fails for. Only if such a row gets back to the term is there an error.

use photic_expr::{Op, Scalar, TypedExpr, Value};
use photic_kernels::vector::Layout;

use super::conditions::{as_keys, factored, implied, inlined, is_exact_key, is_small, terms_of};
use super::top_ranks::top_ranks;
use super::tree::{IdSet, JoinSpec, Rel, Scan, Terms, reads_only};
use crate::JoinKind;

/// The rows of `rel` that pass `terms`, none of which is volatile.
pub(super) fn push(rel: Rel, terms: Terms) -> Rel {
    let terms = factored(terms);
    match rel {
        Rel::Filter { input, terms: own } if own.iter().any(TypedExpr::is_volatile) => {
            let (stuck, free) = own.into_iter().partition(TypedExpr::can_fail);
            push(*input, free).filter(stuck).filter(terms)
        }
        rel if rel.is_volatile() => stop(rel, terms),
        Rel::Filter { input, terms: own } => push(*input, [own, terms].concat()),
        Rel::Scan(scan) => {
            Rel::Scan(Scan { terms: factored([scan.terms, terms].concat()), ..scan })
        }
        Rel::Compute { input, exprs } => {
            let (moved, stuck) = split(terms, |term| inlined(term, &exprs));
            push(*input, moved).compute(exprs).filter(stuck)
        }
        Rel::Aggregate { input, grouping } if !grouping.keys.is_empty() => {
            let exact = grouping.keys.iter().filter(|(_, key)| is_exact_key(key));
            let keys = exact.map(|(id, _)| *id).collect();
            let (mut moved, stuck) = split(terms, |term| {
                let is_on_keys = reads_only(term, &keys) && !term.is_inexact();
                is_on_keys.then(|| inlined(term, &grouping.keys)).flatten()
            });
            // An early filter could leave a part of a group, whose aggregates would be wrong.
            moved.retain(|term| !term.is_inexact());
            push(*input, moved).aggregate(grouping).filter(stuck)
        }
        Rel::Window { input, mut window, columns } => {
            let (mut moved, stuck) = split(terms, |term| {
                let is_on_key = |node: &TypedExpr| {
                    node.as_column()
                        .is_none_or(|id| window.partition.contains(&id) && is_exact_key(node))
                };
                (!term.contains(&mut |node| !is_on_key(node))).then(|| term.clone())
            });
            // An early filter could leave a part of a partition.
            moved.retain(|term| !term.is_inexact());
            window.top = window.top.or_else(|| top_ranks(&window, &columns, &stuck));
            Rel::Window { input: push(*input, moved).into(), window, columns }.filter(stuck)
        }
        Rel::Unnest { input, items, is_one_list, empty } => {
            // A row without items never comes to a term here, so none may fail for it below.
            let (mut stuck, below) = (terms, input.columns());
            let moved = extract(&mut stuck, &below);
            Rel::Unnest { input: push(*input, moved).into(), items, is_one_list, empty }
                .filter(stuck)
        }
        Rel::Sort { input, keys, limit: None } => {
            Rel::Sort { input: push(*input, terms).into(), keys, limit: None }
        }
        Rel::Union { mut inputs, columns } => {
            for input in &mut inputs {
                let position = |id| columns.iter().position(|&own| own == id);
                let source = |id| input.columns[position(id).expect("a union's column")];
                let terms = terms.iter().map(|term| term.remap(source)).collect();
                input.rel = push(input.rel.take(), terms);
            }
            if !inputs.iter().all(|input| has_no_rows(&input.rel)) {
                inputs.retain(|input| !has_no_rows(&input.rel));
            }
            Rel::Union { inputs, columns }
        }
        Rel::Join { left, right, on } => push_into_join(*left, *right, on, terms),
        rel => stop(rel, terms),
    }
}

/// Whether a constant condition rules out every row, as when a query picks one branch of a union.
fn has_no_rows(rel: &Rel) -> bool {
    let is_never =
        |term: &TypedExpr| term.as_literal().is_some_and(|it| *it.value() != Value::Bool(true));
    match rel {
        Rel::Scan(scan) => scan.terms.iter().any(is_never),
        Rel::Filter { input, terms } => terms.iter().any(is_never) || has_no_rows(input),
        Rel::Compute { input, .. } => has_no_rows(input),
        Rel::Aggregate { input, grouping } => !grouping.keys.is_empty() && has_no_rows(input),
        Rel::Join { left, on, .. } => on.kind != JoinKind::Full && has_no_rows(left),
        _ => false,
    }
}

fn stop(rel: Rel, terms: Terms) -> Rel {
    rel.map_inputs(|input| push(input, Vec::new())).filter(terms)
}

/// Parts the terms that `moved` can restate for an input from those that must stay.
fn split(terms: Terms, moved: impl Fn(&TypedExpr) -> Option<TypedExpr>) -> (Terms, Terms) {
    let restated: Vec<_> = terms.iter().map(moved).collect();
    let all_go = restated.iter().all(Option::is_some);
    let (mut going, mut staying) = (Vec::new(), Vec::new());
    for (term, restated) in terms.into_iter().zip(restated) {
        match restated {
            Some(restated) if all_go || !term.can_fail() => going.push(restated),
            _ => {
                going.extend(restated.and_then(|restated| restated.as_early_filter()));
                staying.push(term);
            }
        }
    }
    (going, staying)
}

fn push_into_join(left: Rel, right: Rel, mut on: JoinSpec, mut above: Terms) -> Rel {
    let mut computed = Vec::new();
    if let Some(mark) = on.mark
        && let Some((at, is_marked)) = find_mark_test(&above, mark)
    {
        above.remove(at);
        (on.kind, on.mark) = (if is_marked { JoinKind::Semi } else { JoinKind::Anti }, None);
        computed.push((mark, TypedExpr::literal(is_marked.into())));
    }
    if on.kind == JoinKind::Inner {
        on.residual.append(&mut above);
    }
    on.residual = factored(on.residual);

    // Whether a row of that side is of no use without a match.
    let left_must_match = matches!(on.kind, JoinKind::Inner | JoinKind::Semi);
    let right_must_match = !matches!(on.kind, JoinKind::Full | JoinKind::NullAwareAnti);
    let (left_columns, right_columns) = (left.columns(), right.columns());
    let (mut for_left, mut for_right) = (Vec::new(), Vec::new());
    if on.kind != JoinKind::Full {
        for_left.extend(extract(&mut above, &left_columns));
    }
    if left_must_match {
        for_left.extend(extract(&mut on.residual, &left_columns));
    }
    if right_must_match {
        for_right.extend(extract(&mut on.residual, &right_columns));
    }
    promote_keys(&mut on, &left_columns, &right_columns);

    let (mut to_left, mut to_right) = (Vec::new(), Vec::new());
    for (a, b) in on.keys.iter().filter(|(key, _)| is_exact_key(key)) {
        if right_must_match {
            // A left row that an early filter keeps by luck must not be padded for lack of its match.
            let known = known_terms(&left).into_iter().chain(&for_left);
            to_right.extend(carried(known.filter(|it| left_must_match || !it.is_inexact()), a, b));
        }
        if left_must_match {
            to_left.extend(carried(known_terms(&right).into_iter().chain(&for_right), b, a));
        }
    }
    let left = push(left, terms_of(for_left.into_iter().chain(to_left)));
    let right = push(right, terms_of(for_right.into_iter().chain(to_right)));
    left.join(right, on).compute(computed).filter(above)
}

/// The place of the term `mark` or `NOT mark`, and which of the two it is.
fn find_mark_test(terms: &[TypedExpr], mark: usize) -> Option<(usize, bool)> {
    terms.iter().enumerate().find_map(|(at, term)| {
        let is_negated = *term.op() == Op::Not;
        let tested = if is_negated { &term.args()[0] } else { term };
        (tested.as_column() == Some(mark)).then_some((at, !is_negated))
    })
}

/// Takes out the terms on `columns` that cannot fail, and adds what the others imply for those.
fn extract(terms: &mut Terms, columns: &IdSet) -> Terms {
    let is_local = |term: &mut TypedExpr| reads_only(term, columns) && !term.can_fail();
    let mut local: Terms = terms.extract_if(.., is_local).collect();
    local.extend(terms.iter().filter_map(|term| implied(term, columns)));
    local
}

/// Makes keys of the residual's equalities between the two sides.
fn promote_keys(on: &mut JoinSpec, left: &IdSet, right: &IdSet) {
    let keys = std::mem::take(&mut on.keys);
    let (mut strict, mut null_safe) =
        if on.nulls_equal { (Vec::new(), keys) } else { (keys, Vec::new()) };
    on.residual.retain(|term| {
        let Some((a, b, nulls_equal)) = as_keys(term) else { return true };
        let is_across = |(a, b): &(&TypedExpr, &TypedExpr)| {
            let reads_both = !a.columns().is_empty() && !b.columns().is_empty();
            reads_both && reads_only(a, left) && reads_only(b, right)
        };
        let Some((a, b)) = [(a, b), (b, a)].into_iter().find(is_across) else { return true };
        let (keys, key) =
            (if nulls_equal { &mut null_safe } else { &mut strict }, (a.clone(), b.clone()));
        if !keys.contains(&key) {
            keys.push(key);
        }
        false
    });
    on.nulls_equal = strict.is_empty() && !null_safe.is_empty();
    if on.nulls_equal {
        on.keys = null_safe;
        return;
    }
    // A join treats NULL in one way for all its keys.
    on.keys = strict;
    for (a, b) in null_safe {
        match without_nulls(&a).zip(without_nulls(&b)) {
            Some((a, b)) => on.keys.extend(a.into_iter().zip(b)),
            None => on.residual.extend(TypedExpr::call(Op::NotDistinct, vec![a, b])),
        }
    }
}

/// Two keys that are never NULL, and are both equal just where values of `key` are not distinct.
fn without_nulls(key: &TypedExpr) -> Option<[TypedExpr; 2]> {
    let filler = match Layout::of(key.data_type()) {
        Layout::Bool => Value::Bool(false),
        Layout::Int => Value::Int(0),
        Layout::Float => Value::Float(0.0),
        Layout::Bytes => Value::Bytes([].into()),
        _ => return None,
    };
    let filler = TypedExpr::literal(Scalar::new(key.data_type().clone(), filler));
    let is_null = TypedExpr::call(Op::IsNull, vec![key.clone()]).ok()?;
    Some([TypedExpr::call(Op::Coalesce, vec![key.clone(), filler]).ok()?, is_null])
}

/// Those of `terms` that are about the key `from` alone, restated for the equal key `to`.
fn carried<'a>(
    terms: impl Iterator<Item = &'a TypedExpr>,
    from: &TypedExpr,
    to: &TypedExpr,
) -> Terms {
    let target: IdSet = to.columns().into_iter().collect();
    let restated = terms.filter(|term| !term.columns().is_empty()).filter_map(|term| {
        let term = term.replace(&mut |node| (node == from).then(|| to.clone()));
        let stays_small = to.args().is_empty() || is_small(&term);
        (stays_small && reads_only(&term, &target) && !term.can_fail()).then_some(term)
    });
    restated.collect()
}

/// Terms that every row of `rel` has passed, as far as it still has their columns.
fn known_terms(rel: &Rel) -> Vec<&TypedExpr> {
    let (mut known, mut pending) = (Vec::new(), vec![rel]);
    while let Some(rel) = pending.pop() {
        match rel {
            Rel::Scan(scan) => known.extend(&scan.terms),
            Rel::Filter { input, terms } => {
                known.extend(terms);
                pending.push(input);
            }
            Rel::Join { on, .. } if on.kind == JoinKind::Full => {}
            Rel::Join { left, on, .. } if on.kind != JoinKind::Inner => pending.push(left),
            Rel::Union { .. } => {}
            _ => pending.extend(rel.inputs()),
        }
    }
    known
}
