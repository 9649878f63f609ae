//! Hash aggregation.
//!
//! Each worker numbers the groups that it meets ([`crate::groups`]) and keeps every aggregate's state in
//! an array indexed by that number ([`state`]). A table that grows large is set aside as a chunk
//! of partial states, ordered by hash partition or by key ([`partial`], [`chunk`]). At the end each
//! partition's share of every chunk is merged on its own, in cache and in parallel ([`merge`]).
//!
//! `count(DISTINCT x) GROUP BY k` uses the same machinery twice: it groups by `(k, x)`, and feeds
//! those groups as rows to a second set of tables on `k`, which merge with the first.

mod chunk;
mod finish;
mod merge;
mod partial;
mod recipe;
mod sink;
mod state;

use std::sync::Arc;

use self::recipe::Recipe;
use self::sink::AggregateSink;
use crate::plan::Aggregate;
use crate::run::{self, Hints, Order, Pipeline, Query, source_column};
use crate::{Profile, Result};

/// Consumes the input, and returns the groups.
pub(crate) async fn open(
    query: &Arc<Query>,
    node: &Profile,
    plan: &Aggregate,
    hints: &Hints,
) -> Result<Pipeline> {
    let recipe = Recipe::new(query, plan);
    let hints = hints.trace(|column| plan.keys.get(column).and_then(source_column));
    let input = run::open(query, &node.inputs()[0], hints).await?;
    let sinks = input.drain(query, node, || AggregateSink::new(&recipe.feed)).await?;

    let mut partials = Vec::new();
    let mut deduplicated: Vec<_> = recipe.distinct_feeds.iter().map(|_| Vec::new()).collect();
    for sink in sinks {
        let (main, distinct) = sink.into_partials();
        partials.push(main);
        deduplicated.iter_mut().zip(distinct).for_each(|(all, partial)| all.push(partial));
    }
    for (feed, pairs) in recipe.distinct_feeds.iter().zip(deduplicated) {
        let pairs = merge::groups(query, node, pairs)?;
        // A profile of its own, since these pairs are not rows of the node.
        let pairs = Pipeline::new(&Profile::of(node.plan()), pairs, Order::Any);
        let sinks = pairs.drain(query, node, || AggregateSink::new(feed)).await?;
        partials.extend(sinks.into_iter().map(|sink| sink.into_partials().0));
    }
    Ok(Pipeline::new(node, merge::groups(query, node, partials)?, Order::Any))
}
