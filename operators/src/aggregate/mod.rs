//! Hash aggregation.
//!
//! Each worker numbers the groups that it meets ([`crate::groups`]), and each aggregate's accumulator
//! keeps its state in arrays indexed by that number ([`layout`]). A table that grows large is set
//! aside as a chunk of partial states, ordered by hash partition or by key ([`partial`], [`chunk`]).
//! At the end each partition's share of every chunk is merged on its own, in cache and in parallel
//! ([`merge`]). When memory runs short, chunks go to disk by hash and are merged from there
//! ([`spilled`]). The operator knows no aggregate function: those are [`photic_expr::aggregates`].
//!
//! `count(DISTINCT x) GROUP BY k` uses the same machinery twice: it groups by `(k, x)`, and feeds
//! those groups as rows to a second set of tables on `k`, which merge with the first.

mod chunk;
mod first_groups;
mod layout;
mod merge;
mod output;
mod partial;
mod sink;
mod spilled;

use photic_plan::Aggregate;

pub(crate) use self::first_groups::{can_stop_at, open_first};
use self::layout::AggregateLayout;
use self::sink::AggregateSink;
use crate::Result;
use crate::runtime::spill::{Materialized, materialize};
use crate::runtime::{NodeContext, Order, Pipeline, RuntimeFilters, source_column};

/// Consumes the input, and returns the groups.
pub(crate) async fn open(
    node: &NodeContext,
    plan: &Aggregate,
    filters: &RuntimeFilters,
) -> Result<Pipeline> {
    let NodeContext { query, profile, .. } = node;
    let layout = AggregateLayout::new(query, plan);
    let filters = filters.trace(|column| plan.keys.get(column).and_then(source_column));
    let input = node.input(0).open(filters).await?;
    let distinct = || layout.distinct.iter().map(|(table, _)| table);
    let sink = || AggregateSink::new(&layout.first_pass, &layout.table, distinct(), node.spiller());
    let Materialized { sinks, memory } = materialize(query, profile, input, sink).await?;
    let mut memory = vec![memory];

    let mut partials = Vec::new();
    let mut deduplicated: Vec<_> = layout.distinct.iter().map(|_| Vec::new()).collect();
    for sink in sinks {
        let (main, distinct) = sink.into_partials();
        partials.push(main);
        deduplicated.iter_mut().zip(distinct).for_each(|(all, partial)| all.push(partial));
    }
    for ((_, pass), pairs) in layout.distinct.iter().zip(deduplicated) {
        let pairs = merge::groups(query, profile, pairs, ())?;
        let pairs = Pipeline::new(&profile.uncounted(), pairs, Order::Any);
        let sink = || AggregateSink::new(pass, &layout.table, [], node.spiller());
        let second = materialize(query, profile, pairs, sink).await?;
        partials.extend(second.sinks.into_iter().map(|sink| sink.into_partials().0));
        memory.push(second.memory);
    }
    Ok(Pipeline::new(profile, merge::groups(query, profile, partials, memory)?, Order::Any))
}
