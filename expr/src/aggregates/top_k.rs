//! `min_by` and `max_by` of several rows. Of rows with equal keys, the earlier ones win.

use std::cmp::Ordering;

use photic_kernels::Result;
use photic_kernels::context::Context;
use photic_kernels::vector::{Flat, Vector};

use super::compacting::{Compaction, Entries, picked, state};
use super::constants::integer;
use super::implementation::{AggregateState, Implementation};
use crate::compute::collections::{is_ordered, list_of};
use crate::typed::TypedExpr;
use crate::types::plain;

/// Spark's limit.
const MAX_ROWS: i32 = 100_000;

/// The values of the `k` rows whose keys compare as `wanted` with the others, the best first.
pub(super) fn implement(
    name: &str,
    [value, key, k]: [&TypedExpr; 3],
    wanted: Ordering,
) -> Result<Option<Implementation>> {
    let best = Best { rows: integer(name, "`k`", k, 1..=MAX_ROWS)?, wanted };
    let result = list_of(value.data_type());
    Ok(best
        .state(value, key)
        .map(|it| Implementation::new(result, [it], |_, state| Ok(state[1].clone()))))
}

/// The value of the one best row. Unlike the usual state for that, this one takes nested keys.
pub(super) fn of_one(
    value: &TypedExpr,
    key: &TypedExpr,
    wanted: Ordering,
) -> Option<Implementation> {
    let (state, result) =
        (Best { rows: 1, wanted }.state(value, key)?, plain(value.data_type()).clone());
    Some(Implementation::new(result.clone(), [state], move |cx, state| {
        let Entries { payloads, groups, .. } = Entries::of(cx, state)?;
        picked(cx, &payloads, &result, groups.into_iter().map(|mut group| group.next()))
    }))
}

struct Best {
    rows: usize,
    wanted: Ordering,
}

impl Best {
    fn state(self, value: &TypedExpr, key: &TypedExpr) -> Option<AggregateState> {
        let types = [key, value].map(|it| plain(it.data_type()).clone());
        is_ordered(&types[0]).then(|| state(types, self))
    }
}

impl Compaction for Best {
    fn entries(&self, _: &Context, arguments: &[Vector]) -> [Vector; 2] {
        [arguments[1].clone(), arguments[0].clone()]
    }

    fn compact(&self, cx: &Context, entries: &Entries) -> Result<([Flat; 2], Vec<usize>)> {
        let order = entries.order(cx)?;
        let best_first = |&a: &u32, &b: &u32| {
            if self.wanted.is_lt() { order(a, b) } else { order(b, a) }.then(a.cmp(&b))
        };
        let (mut kept, mut lengths) = (Vec::new(), Vec::new());
        for group in &entries.groups {
            let start = kept.len();
            kept.extend(group.start as u32..group.end as u32);
            if group.len() > self.rows {
                kept[start..].select_nth_unstable_by(self.rows, best_first);
                kept.truncate(start + self.rows);
            }
            kept[start..].sort_unstable_by(best_first);
            lengths.push(kept.len() - start);
        }
        Ok(([entries.keys.gather(cx, &kept)?, entries.payloads.gather(cx, &kept)?], lengths))
    }
}
