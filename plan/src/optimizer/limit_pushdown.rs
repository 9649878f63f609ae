//! Limit pushdown: moves limits down the tree, and makes a top-k of each sort that one reaches.

use super::tree::Rel;
use crate::{JoinKind, SortColumn};

/// Rewrites `rel`, of whose rows only the first `cap` are read. It may still return more.
pub(super) fn push(rel: Rel, cap: Option<usize>) -> Rel {
    match rel {
        rel if rel.is_volatile() => rel.map_inputs(|input| push(input, None)),
        Rel::Limit { input, skip, fetch } => limited(*input, skip, least(fetch, cap)),
        Rel::Sort { input, keys, limit } => sorted(push(*input, None), keys, least(limit, cap)),
        Rel::Compute { .. } => rel.map_inputs(|input| push(input, cap)),
        Rel::Union { .. } => rel.map_inputs(|input| limited(input, 0, cap)),
        // Each left row comes out at least once.
        Rel::Join { left, right, on } if matches!(on.kind, JoinKind::Left | JoinKind::Mark) => {
            limited(*left, 0, cap).join(push(*right, None), on)
        }
        rel => rel.map_inputs(|input| push(input, None)),
    }
}

fn limited(rel: Rel, skip: usize, fetch: Option<usize>) -> Rel {
    match rel {
        rel if skip == 0 && fetch.is_none() => push(rel, None),
        Rel::Compute { input, exprs } if !exprs.iter().any(|(_, expr)| expr.is_volatile()) => {
            limited(*input, skip, fetch).compute(exprs)
        }
        Rel::Limit { input, skip: earlier, fetch: kept } => {
            let left_over = kept.map(|kept| kept.saturating_sub(skip));
            limited(*input, earlier.saturating_add(skip), least(fetch, left_over))
        }
        Rel::Sort { .. } if skip == 0 => push(rel, fetch),
        rel => {
            let cap = fetch.and_then(|fetch| fetch.checked_add(skip));
            Rel::Limit { input: push(rel, cap).into(), skip, fetch }
        }
    }
}

/// Sorts `rel`. Late materialization: a top-k's other columns are computed for its winners only.
fn sorted(rel: Rel, keys: Vec<SortColumn>, limit: Option<usize>) -> Rel {
    let can_wait = limit.is_some() && !rel.is_volatile();
    match rel {
        Rel::Compute { input, exprs } if can_wait => {
            let is_key = |(id, _): &(usize, _)| keys.iter().any(|key| key.column == *id);
            let (early, late): (Vec<_>, _) = exprs.into_iter().partition(is_key);
            if early.is_empty() {
                return sorted(*input, keys, limit).compute(late);
            }
            Rel::Sort { input: input.compute(early).into(), keys, limit }.compute(late)
        }
        rel => Rel::Sort { input: rel.into(), keys, limit },
    }
}

fn least(a: Option<usize>, b: Option<usize>) -> Option<usize> {
    a.into_iter().chain(b).min()
}
