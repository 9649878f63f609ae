//! Hash aggregation.
//!
//! Each worker numbers the groups that it meets ([`crate::groups`]) and keeps every aggregate's state in
//! an array indexed by that number ([`state`]). A table that grows large is set aside as a chunk
//! of partial states, ordered by hash partition or by key ([`partial`], [`chunk`]). At the end each
//! partition's share of every chunk is merged on its own, in cache and in parallel ([`merge`]).
//! When memory runs short, chunks go to disk by hash and are merged from there ([`spilled`]).
//!
//! `count(DISTINCT x) GROUP BY k` uses the same machinery twice: it groups by `(k, x)`, and feeds
//! those groups as rows to a second set of tables on `k`, which merge with the first.

mod chunk;
mod finish;
mod merge;
mod partial;
mod recipe;
mod sink;
mod spilled;
mod state;

use std::sync::Arc;

use self::recipe::Recipe;
use self::sink::AggregateSink;
use crate::runtime::memory::{self, Gathered};
use crate::runtime::spill::Spiller;
use crate::runtime::{self, Order, Pipeline, Query, RuntimeFilters, source_column};
use crate::{Profile, Result};
use photic_plan::Aggregate;

/// Consumes the input, and returns the groups.
pub(crate) async fn open(
    query: &Arc<Query>,
    node: &Profile,
    plan: &Aggregate,
    hints: &RuntimeFilters,
) -> Result<Pipeline> {
    let recipe = Recipe::new(query, plan);
    let hints = hints.trace(|column| plan.keys.get(column).and_then(source_column));
    let input = runtime::open(query, &node.inputs()[0], hints).await?;
    let sink = |feed| AggregateSink::new(feed, Spiller::new(query, node));
    let Gathered { sinks, memory } =
        memory::gather(query, node, input, || sink(&recipe.feed)).await?;
    let mut memory = vec![memory];

    let mut partials = Vec::new();
    let mut deduplicated: Vec<_> = recipe.distinct_feeds.iter().map(|_| Vec::new()).collect();
    for sink in sinks {
        let (main, distinct) = sink.into_partials();
        partials.push(main);
        deduplicated.iter_mut().zip(distinct).for_each(|(all, partial)| all.push(partial));
    }
    for (feed, pairs) in recipe.distinct_feeds.iter().zip(deduplicated) {
        let pairs = merge::groups(query, node, pairs, ())?;
        // A profile of its own, since these pairs are not rows of the node.
        let pairs = Pipeline::new(&Profile::of(node.plan()), pairs, Order::Any);
        let second = memory::gather(query, node, pairs, || sink(feed)).await?;
        partials.extend(second.sinks.into_iter().map(|sink| sink.into_partials().0));
        memory.push(second.memory);
    }
    Ok(Pipeline::new(node, merge::groups(query, node, partials, memory)?, Order::Any))
}
