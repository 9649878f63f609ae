//! Sorting, and top-k.
//!
//! Rows stay where the workers put them. What is sorted is a list of row numbers, each beside 64
//! bits of its normalized key ([`words`]), by radix ([`radix`]). Rows that tie get their next 64
//! bits and are sorted among themselves ([`order`]). Every step splits the rows into ranges that
//! no later step crosses, so threads share the work and there is nothing left to merge.
//!
//! Rows that do not fit in memory are sorted and spilled in [`runs`].

mod order;
mod radix;
mod runs;
mod sink;
mod top_k;
mod words;

use std::sync::Arc;
use std::time::Instant;

use photic_kernels::context::FastPath;

use self::sink::SortSink;
use self::top_k::Cutoff;
use crate::runtime::memory::{self, Gathered};
use crate::runtime::spill::Spiller;
use crate::runtime::{self, Limit, Order, Pipeline, Query, RowBuffer, RuntimeFilters, batches_of};
use crate::{Profile, Result};
use photic_plan::SortColumn;

/// Consumes the input, and returns its first `limit` rows in order.
pub(crate) async fn open(
    query: &Arc<Query>,
    node: &Profile,
    keys: &[SortColumn],
    limit: Option<usize>,
    hints: RuntimeFilters,
) -> Result<Pipeline> {
    // RuntimeFilters from above stop at a limit: a row that they drop would give up its place.
    let mut hints = if limit.is_none() { hints } else { RuntimeFilters::default() };
    let top = limit.zip(keys.first()).map(|(k, &first)| (k, Arc::new(Cutoff::new(first))));
    if let Some((_, cutoff)) = top.as_ref().filter(|_| query.allows(FastPath::TopKBound)) {
        hints.add(keys[0].column, cutoff.clone());
    }
    let input = runtime::open(query, &node.inputs()[0], hints).await?;
    let sink = || Ok(SortSink::new(node.plan(), keys, top.clone(), Spiller::new(query, node)));
    let Gathered { sinks, memory } = memory::gather(query, node, input, sink).await?;

    let Some(mut memory) = memory else {
        let runs = sinks.into_iter().flat_map(|sink| sink.runs).collect();
        let merged = runs::merge(Spiller::new(query, node), node.plan(), keys, runs);
        let Some(limit) = limit.map(|k| Limit::new(0, Some(k))) else {
            return Ok(Pipeline::new(node, merged, Order::ByMorsel));
        };
        // A profile of its own, since the rows past the limit are not rows of the node.
        let merged = Pipeline::new(&Profile::of(node.plan()), merged, Order::Serial);
        return Ok(merged.then(node, move || Ok(limit.clone())));
    };
    let started = Instant::now();
    let rows = RowBuffer::concat(query, sinks.into_iter().map(|sink| sink.rows))?;
    let order = order::sorted_rows(query, &rows, keys, limit)?;
    memory.resize(rows.allocated_bytes() + size_of_val(&order[..]));
    node.record(0, started.elapsed());
    let morsels = batches_of(order.len(), move |cx, range, output| {
        rows.pick(cx, &order.slice(range.start, range.len()), output);
        Ok(())
    });
    Ok(Pipeline::new(node, memory::holding(morsels, memory), Order::ByMorsel))
}
