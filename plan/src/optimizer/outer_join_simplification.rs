//! Outer join simplification: narrows an outer join under a null-rejecting condition.
//!
//! In `a LEFT JOIN b WHERE b.x > 0`, a row of `a` beside NULLs never passes, so the join is inner.

use photic_expr::TypedExpr;

use super::conditions::{inlined, rejects_nulls};
use super::tree::{JoinSpec, Rel};
use crate::JoinKind;

/// Narrows the joins in `rel`, of whose rows only those that pass all of `required` matter.
pub(super) fn narrow_outer_joins(rel: &mut Rel, required: &[TypedExpr]) {
    if rel.is_volatile() {
        return rel.inputs_mut().into_iter().for_each(|input| narrow_outer_joins(input, &[]));
    }
    match rel {
        Rel::Filter { input, terms } => narrow_outer_joins(input, &[required, terms].concat()),
        Rel::Compute { input, exprs } => {
            let required: Vec<_> = required.iter().filter_map(|t| inlined(t, exprs)).collect();
            narrow_outer_joins(input, &required);
        }
        Rel::Sort { input, limit: None, .. } => narrow_outer_joins(input, required),
        Rel::Join { left, right, on } => {
            narrow(left, right, on, required);
            let keys = on.keys.iter().filter(|_| !on.nulls_equal).map(|(a, b)| a.equals(b));
            let matching: Vec<_> = keys.chain(on.residual.iter().cloned()).collect();
            let both = [required, &matching].concat();
            let (of_left, of_right): (&[_], &[_]) = match on.kind {
                JoinKind::Inner => (&both, &both),
                JoinKind::Semi => (&both, &matching),
                JoinKind::Left | JoinKind::Anti | JoinKind::Mark => (required, &matching),
                JoinKind::NullAwareAnti => (required, &[]),
                JoinKind::Right | JoinKind::Full => (&[], &[]),
            };
            narrow_outer_joins(left, of_left);
            narrow_outer_joins(right, of_right);
        }
        _ => rel.inputs_mut().into_iter().for_each(|input| narrow_outer_joins(input, &[])),
    }
}

fn narrow(left: &mut Rel, right: &mut Rel, on: &mut JoinSpec, required: &[TypedExpr]) {
    let needs = |side: &Rel| {
        let columns = side.columns();
        required.iter().any(|term| rejects_nulls(term, &columns))
    };
    if on.kind == JoinKind::Full {
        if needs(left) {
            on.kind = JoinKind::Left;
        } else if needs(right) {
            std::mem::swap(left, right);
            *on = JoinSpec { kind: JoinKind::Left, ..on.clone().swapped() };
        }
    }
    if on.kind == JoinKind::Left && needs(right) {
        on.kind = JoinKind::Inner;
    }
}
