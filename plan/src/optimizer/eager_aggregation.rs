//! Eager aggregation: aggregates a join's input first, where that leaves far fewer rows to join.
//!
//! To count each customer's orders, count the orders of each customer key, join those counts to the
//! customers, and sum them. The input is grouped by every column of it that is read further up, so
//! the rows of a group would all have found the same matches. That input may itself be a join, of
//! a table and the others that filter it, so that only the lookups of names and labels come after.

use photic_expr::aggregates::Rollup;
use photic_expr::{Dialect, Op, Scalar, TypedExpr};

use super::conditions::{is_exact_key, is_null_with};
use super::cost_model::Estimate;
use super::join_order::{Leaf, Region, order_joins};
use super::tree::{Columns, Grouping, Id, IdSet, Rel, reads_only};
use crate::{AggregateCall, JoinKind, Phase, Result};

/// The fewest rows in an average group for which it is tried. Estimates are easily off by two.
const MIN_ROWS_PER_GROUP: f64 = 4.0;

/// The fewest rows in a table for which its joins are ordered a second time, without the lookups.
const MIN_NESTED_ROWS: f64 = 100_000.0;

/// The cheapest aggregate of the region's joins with an early aggregate, if there is one to try.
pub(super) fn aggregate_early(
    region: &Region,
    grouping: &Grouping,
    columns: &mut Columns,
) -> Result<Option<(Rel, Estimate)>> {
    let mut joins = region.leaves.iter().flat_map(|leaf| &leaf.attachment);
    if joins.any(|on| on.kind == JoinKind::Full)
        || region.exprs().chain(grouping.exprs()).any(TypedExpr::is_volatile)
    {
        return Ok(None);
    }
    let mut candidates = Vec::from_iter(aggregate_a_leaf(region, grouping, columns)?);
    if let Some(nested) = with_lookups_last(region, grouping) {
        candidates.extend(aggregate_a_leaf(&nested, grouping, columns)?);
    }
    Ok(candidates.into_iter().min_by(|a, b| a.1.cost.total_cmp(&b.1.cost)))
}

/// The region with one leaf for all its joins but those to whole tables that give only keys.
fn with_lookups_last(region: &Region, grouping: &Grouping) -> Option<Region> {
    let most_rows = region.leaves.iter().map(|leaf| leaf.estimate.rows).fold(0.0, f64::max);
    let keys: IdSet = grouping.keys.iter().flat_map(|(_, key)| key.columns()).collect();
    let arguments = grouping.calls.iter().flat_map(|(_, call)| call.exprs());
    let arguments: IdSet = arguments.flat_map(TypedExpr::columns).collect();
    let is_lookup = |Leaf { estimate, columns, attachment, .. }: &Leaf| {
        attachment.is_none()
            && estimate.rows < most_rows
            && estimate.columns.values().all(|values| values.table_rows <= 2.0 * estimate.rows)
            && !columns.is_disjoint(&keys)
            && columns.is_disjoint(&arguments)
    };
    (most_rows >= MIN_NESTED_ROWS).then(|| region.nested(|leaf| !is_lookup(leaf), order_joins))?
}

fn aggregate_a_leaf(
    region: &Region,
    grouping: &Grouping,
    columns: &mut Columns,
) -> Result<Option<(Rel, Estimate)>> {
    let fits = |leaf: &Leaf| {
        // A mark counts among its leaf's columns, but exists only after the join.
        leaf.attachment.as_ref().is_none_or(|on| on.mark.is_none())
            && grouping.calls.iter().all(|(_, call)| can_start_at(call, leaf))
    };
    let leaves = region.leaves.iter().enumerate().filter(|(_, leaf)| fits(leaf));
    let Some((at, leaf)) = leaves.max_by(|a, b| a.1.estimate.rows.total_cmp(&b.1.estimate.rows))
    else {
        return Ok(None);
    };
    let read = region.exprs().chain(grouping.keys.iter().map(|(_, key)| key));
    let read: IdSet = read.flat_map(TypedExpr::columns).collect();
    let keys = read.intersection(&leaf.columns).map(|&id| (id, columns.read(id)));
    let mut early = Grouping { keys: keys.collect(), calls: Vec::new() };
    if early.keys.is_empty()
        || !early.keys.iter().all(|(_, key)| is_exact_key(key))
        || leaf.estimate.aggregate(&early).rows * MIN_ROWS_PER_GROUP > leaf.estimate.rows
    {
        return Ok(None);
    }

    let (mut late, mut results) = (Grouping { calls: Vec::new(), ..grouping.clone() }, Vec::new());
    for (id, call) in &grouping.calls {
        let name = columns.field(*id).name().clone();
        if !has_rollup(call) {
            let mut state = Vec::new();
            for part in call.partial()? {
                let known = early.calls.iter().find(|(_, other)| *other == part).map(|(id, _)| *id);
                let column = known
                    .unwrap_or_else(|| columns.add(format!("partial {name}"), part.data_type()));
                early.calls.extend(known.is_none().then_some((column, part)));
                state.push(columns.read(column));
            }
            let merge = match call.phase.state_column() {
                Some(column) => call.merge(state)?.swap_remove(column),
                None => call.finish(state)?,
            };
            late.calls.push((*id, merge));
            continue;
        }
        let partial = columns.add(format!("partial {name}"), call.data_type());
        let merge = merging(call, columns.read(partial), leaf)?;
        let merged = columns.add(name, merge.data_type());
        results.push((*id, finished(call, merged, columns)?));
        early.calls.push((partial, call.clone()));
        late.calls.push((merged, merge));
    }
    let mut region = region.clone();
    let leaf = &mut region.leaves[at];
    leaf.estimate = leaf.estimate.aggregate(&early);
    leaf.rel = leaf.rel.take().aggregate(early);
    let (joins, estimate) = order_joins(region);
    let estimate = estimate.aggregate(&late).compute(&results);
    Ok(Some((joins.aggregate(late).compute(results), estimate)))
}

/// Whether a call can be made on the rows of `leaf`, those that no join keeps included, and merged.
fn can_start_at(call: &AggregateCall, leaf: &Leaf) -> bool {
    let properties = call.function.function().properties();
    let has_small_state = !call.is_holistic() && properties.ignores_order;
    let can_merge = has_rollup(call) || has_small_state && leaf.attachment.is_none();
    let is_local = call.exprs().all(|expr| reads_only(expr, &leaf.columns) && !expr.can_fail());
    let suits_join = match leaf.attachment.as_ref().map(|on| on.kind) {
        None | Some(JoinKind::Inner) => true,
        // The row that pads a left join must add nothing, except one to `count(*)`.
        Some(JoinKind::Left) if call.arguments.is_empty() => {
            properties.counts_rows && call.filter.is_none()
        }
        Some(JoinKind::Left) => {
            properties.skips_nulls
                && call.arguments.iter().any(|it| is_null_with(it, &leaf.columns))
        }
        Some(_) => false,
    };
    can_merge && !call.needs_deduplication() && is_local && suits_join
}

/// Whether results can be merged, which is cheaper than merging states.
fn has_rollup(call: &AggregateCall) -> bool {
    call.function.rollup().is_some() && call.phase == Phase::Complete
}

/// The call that merges the `partial` results of `call`.
fn merging(call: &AggregateCall, partial: TypedExpr, leaf: &Leaf) -> Result<AggregateCall> {
    let is_padded = leaf.attachment.as_ref().is_some_and(|on| on.kind == JoinKind::Left);
    let counts_padding = is_padded && call.arguments.is_empty();
    let argument = if counts_padding { or_else(partial, 1i64.into())? } else { partial };
    let function = match call.function.rollup() {
        Some(Rollup::Sum) => Dialect::default().aggregate("sum")?.clone(),
        Some(Rollup::Itself) | None => call.function.function().clone(),
    };
    AggregateCall::new(&function, vec![argument], false, None)
}

/// The result of `call`, from its `merged` partial results. With none of those, that may be NULL.
fn finished(call: &AggregateCall, merged: Id, columns: &Columns) -> Result<TypedExpr> {
    let result = columns.read(merged).cast(call.data_type())?;
    let empty = call.function.empty_result()?;
    if empty.is_null() { Ok(result) } else { or_else(result, empty) }
}

fn or_else(value: TypedExpr, default: Scalar) -> Result<TypedExpr> {
    TypedExpr::call(Op::Coalesce, vec![value, TypedExpr::literal(default)])
}
