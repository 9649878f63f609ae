//! Sorting, and top-k.
//!
//! Rows stay where the workers put them until they are read, which is late materialization. What is
//! sorted, by [`radix`], is a list of row numbers, each beside 64 bits of its [`normalized_keys`].
//! Rows that tie get their next 64 bits and are sorted among themselves ([`order`]). Every step
//! splits the rows into ranges that no later step crosses, so threads share the work and there is
//! nothing left to merge.
//!
//! Rows that do not fit in memory go through an [`external`] merge sort.

mod external;
mod normalized_keys;
mod order;
mod radix;
mod sink;
mod top_k;

use std::sync::Arc;
use std::time::Instant;

use photic_kernels::context::FastPath;
use photic_plan::SortColumn;

use self::sink::SortSink;
use self::top_k::Cutoff;
use crate::Result;
use crate::runtime::spill::{Materialized, materialize};
use crate::runtime::{
    NodeContext, Order, Pipeline, RowBuffer, RuntimeFilters, batches_of, holding,
};
use crate::streaming::Limit;

/// Consumes the input, and returns its first `limit` rows in order.
pub(crate) async fn open(
    node: &NodeContext,
    keys: &[SortColumn],
    limit: Option<usize>,
    filters: RuntimeFilters,
) -> Result<Pipeline> {
    let NodeContext { query, profile, .. } = node;
    // Runtime filters from above stop at a limit: a row that they drop would give up its place.
    let mut filters = if limit.is_none() { filters } else { RuntimeFilters::default() };
    let top = limit.zip(keys.first()).map(|(k, &first)| (k, Arc::new(Cutoff::new(first))));
    if let Some((_, cutoff)) = top.as_ref().filter(|_| query.allows(FastPath::TopKBound)) {
        filters.add(keys[0].column, cutoff.clone());
    }
    let input = node.input(0).open(filters).await?;
    let sink = || Ok(SortSink::new(node.plan(), keys, top.clone(), node.spiller()));
    let Materialized { sinks, memory } = materialize(query, profile, input, sink).await?;

    let Some(mut memory) = memory else {
        let runs = sinks.into_iter().flat_map(|sink| sink.runs).collect();
        let merged = external::merge(node.spiller(), node.plan(), keys, runs);
        let Some(limit) = limit.map(|k| Limit::new(0, Some(k))) else {
            return Ok(Pipeline::new(profile, merged, Order::ByMorsel));
        };
        let merged = Pipeline::new(&profile.uncounted(), merged, Order::Serial);
        return Ok(merged.then(profile, move || Ok(limit.clone())));
    };
    let started = Instant::now();
    let rows = RowBuffer::concat(query, sinks.into_iter().map(|sink| sink.rows))?;
    let order = order::sorted_rows(query, &rows, keys, limit)?;
    memory.resize(rows.allocated_bytes() + size_of_val(&order[..]));
    profile.record(0, started.elapsed());
    let morsels = batches_of(order.len(), move |cx, range, output| {
        rows.pick(cx, &order.slice(range.start, range.len()), output);
        Ok(())
    });
    Ok(Pipeline::new(profile, holding(morsels, memory), Order::ByMorsel))
}
