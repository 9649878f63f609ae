//! Group key elimination: drops the keys that are functionally dependent on the others.

use photic_expr::TypedExpr;

use super::conditions::is_exact_key;
use super::tree::{Grouping, Id, IdSet, Rel, reads_only};

/// Turns `GROUP BY x, x + 1, 5` into `GROUP BY x`, and computes the other keys once a group.
pub(super) fn drop_dependent_keys(rel: &mut Rel) {
    rel.inputs_mut().into_iter().for_each(drop_dependent_keys);
    let Rel::Aggregate { grouping: Grouping { keys, .. }, .. } = rel else { return };
    let mut dropped = Vec::new();
    for at in (0..keys.len()).rev() {
        // Without any key, an empty input would make a group.
        if keys.len() > 1
            && let Some(expr) = from_other_keys(keys, at)
        {
            dropped.push((keys.remove(at).0, expr));
        }
    }
    // A key may follow from one that was dropped after it.
    *rel = dropped.into_iter().rfold(rel.take(), |rel, key| rel.compute(vec![key]));
}

/// The key at `at` as an expression over the other keys' results, if it is one.
fn from_other_keys(keys: &[(Id, TypedExpr)], at: usize) -> Option<TypedExpr> {
    let (own, key) = &keys[at];
    let others = || keys.iter().filter(|(id, other)| id != own && is_exact_key(other));
    let expr = key.replace(&mut |node| {
        let (id, _) = others().find(|(_, other)| other == node)?;
        Some(TypedExpr::column(*id, node.data_type().clone()))
    });
    let known: IdSet = others().map(|(id, _)| *id).collect();
    (reads_only(&expr, &known) && !key.is_volatile()).then_some(expr)
}
