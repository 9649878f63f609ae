//! A comparison sort, which under a limit holds at most twice that many rows.

use std::cmp::Ordering;

use photic_kernels::Result;
use photic_plan::{Plan, SortColumn};

use crate::scope::{Emit, Scope};
use crate::{Row, Value};

pub(crate) fn run(
    scope: &impl Scope,
    input: &Plan,
    keys: &[SortColumn],
    limit: Option<usize>,
    emit: Emit,
) -> Result<()> {
    let limit = limit.unwrap_or(usize::MAX);
    let mut rows = Vec::<Row>::new();
    // The best row that is known to have missed the limit.
    let mut bound: Option<Row> = None;
    scope.run(input, &mut |row| {
        if bound.as_ref().is_none_or(|bound| order(keys, row, bound).is_lt()) {
            rows.push(row.to_vec());
        }
        if rows.len() > limit.saturating_mul(2) {
            bound = Some(rows.select_nth_unstable_by(limit, |a, b| order(keys, a, b)).1.clone());
            rows.truncate(limit);
        }
        Ok(())
    })?;
    rows.sort_unstable_by(|a, b| order(keys, a, b));
    rows.iter().take(limit).try_for_each(|row| emit(row))
}

#[inline]
pub(crate) fn order(keys: &[SortColumn], left: &[Value], right: &[Value]) -> Ordering {
    for key in keys {
        let (a, b) = (&left[key.column], &right[key.column]);
        // Values order NULL first.
        let is_reversed =
            if a.is_null() || b.is_null() { !key.nulls_first } else { key.descending };
        let order = if is_reversed { b.cmp(a) } else { a.cmp(b) };
        if order.is_ne() {
            return order;
        }
    }
    Ordering::Equal
}
