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

use photic_expr::source::Morsels;
use photic_kernels::context::FastPath;
use photic_kernels::memory::Reservation;
use photic_plan::{Plan, SortColumn};

pub(crate) use self::order::{order_of, sortable};
use self::sink::SortSink;
use self::top_k::Cutoff;
use crate::Result;
use crate::runtime::spill::{Materialized, materialize};
use crate::runtime::{
    MaterializedRows, NodeContext, Order, Pipeline, RowBuffer, RuntimeFilters, batches_of, holding,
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
    let (rows, mut memory) = match gather(node, node.plan(), input, keys, top).await? {
        Gathered::InMemory(rows, memory) => (rows, memory),
        Gathered::OnDisk(merged) => {
            let Some(limit) = limit.map(|k| Limit::new(0, Some(k))) else {
                return Ok(Pipeline::new(profile, merged, Order::ByMorsel));
            };
            let merged = Pipeline::new(&profile.uncounted(), merged, Order::Serial);
            return Ok(merged.then(profile, move || Ok(limit.clone())));
        }
    };

    let started = Instant::now();
    let order = order::sorted_rows(query, &rows, keys, limit)?;
    memory.resize(rows.allocated_bytes() + size_of_val(&order[..]));
    profile.record(0, started.elapsed());
    let morsels = batches_of(order.len(), move |cx, range, output| {
        rows.pick(cx, &order.slice(range.start, range.len()), output);
        Ok(())
    });
    Ok(Pipeline::new(profile, holding(morsels, memory), Order::ByMorsel))
}

/// All the rows to sort.
pub(crate) enum Gathered {
    /// Not yet sorted. The reservation has room to do that.
    InMemory(MaterializedRows, Reservation),
    /// In order of morsel.
    OnDisk(Morsels),
}

/// Drains `input`, whose columns are those of `plan`. For a top-k, it may leave out rows that lose.
pub(crate) async fn gather(
    node: &NodeContext,
    plan: &Plan,
    input: Pipeline,
    keys: &[SortColumn],
    top: Option<(usize, Arc<Cutoff>)>,
) -> Result<Gathered> {
    let NodeContext { query, profile, .. } = node;
    let sink = || Ok(SortSink::new(plan, keys, top.clone(), node.spiller()));
    let Materialized { sinks, memory } = materialize(query, profile, input, sink).await?;
    let Some(memory) = memory else {
        let runs = sinks.into_iter().flat_map(|sink| sink.runs).collect();
        return Ok(Gathered::OnDisk(external::merge(node.spiller(), plan, keys, runs)));
    };
    let started = Instant::now();
    let rows = RowBuffer::concat(query, sinks.into_iter().map(|sink| sink.rows))?;
    profile.record(0, started.elapsed());
    order::check_len(rows.len).map(|()| Gathered::InMemory(rows, memory))
}
