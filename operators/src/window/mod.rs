//! Window functions.
//!
//! Rows are split into parts by the hash of their partition keys, and each part is sorted while it
//! fits the cache ([`in_memory`]; Leis and others, "Efficient Processing of Window Functions in
//! Analytical SQL Queries"). Rows that do not fit in memory go through the external sort, and stay on
//! disk ([`spilled`]). Either way they end as [`sorted`] rows that can be read by number, with a bit
//! for where each partition and each set of peers starts ([`marks`]).
//!
//! From those, any range of the rows can be computed on its own ([`pieces`]). So one huge partition
//! runs on all cores, in no more memory than a small one. [`ranking`] needs only the bits,
//! [`navigation`] reads other rows, and [`aggregates`] and [`holistic`] ones work on [`frames`].

mod aggregates;
mod frames;
mod holistic;
mod in_memory;
mod marks;
mod navigation;
mod pieces;
mod ranking;
mod sorted;
mod spilled;
mod top_ranks;

use std::sync::Arc;
use std::time::Instant;

use photic_kernels::context::FastPath;
use photic_plan::{SortColumn, Window};

use self::top_ranks::RankCutoffs;
use crate::Result;
use crate::runtime::{NodeContext, Order, Pipeline, RuntimeFilters, holding};
use crate::sort::{self, Gathered};

/// Consumes the input, and returns its rows with a column for each call.
pub(crate) async fn open(
    node: &NodeContext,
    window: &Window,
    filters: &RuntimeFilters,
) -> Result<Pipeline> {
    let NodeContext { query, profile, .. } = node;
    let (window, input) = (Arc::new(window.clone()), node.input(0));
    let plan = input.plan().clone();
    let filters = filters.trace(|column| window.partition.contains(&column).then_some(column));
    let mut rows = input.open(filters).await?;

    let partition = window.partition.iter().copied().map(SortColumn::ascending);
    let keys: Vec<_> = partition.chain(window.order.iter().copied()).collect();
    if keys.is_empty() {
        // `row_number() OVER ()` numbers sorted rows in their order.
        rows = rows.reorder(Order::Serial);
    } else if query.allows(FastPath::TopKBound) && RankCutoffs::suits(&window) {
        let (window, plan, memory) = (window.clone(), plan.clone(), query.memory.clone());
        rows =
            rows.then(&profile.uncounted(), move || Ok(RankCutoffs::new(&window, &plan, &memory)));
    }

    let morsels = match sort::gather(node, &plan, rows, &keys, None).await? {
        Gathered::InMemory(rows, memory) => {
            let started = Instant::now();
            let morsels = in_memory::morsels(query, &window, &plan, rows)?;
            profile.record(0, started.elapsed());
            holding(morsels, memory)
        }
        Gathered::OnDisk(sorted) => spilled::morsels(node, &window, sorted).await?,
    };
    Ok(Pipeline::new(profile, morsels, if keys.is_empty() { Order::ByMorsel } else { Order::Any }))
}
