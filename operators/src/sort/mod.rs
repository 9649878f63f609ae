//! Sorting, and top-k.
//!
//! Rows stay where the workers put them. What is sorted is a list of row numbers, each beside 64
//! bits of its normalized key ([`words`]), by radix ([`radix`]). Rows that tie get their next 64
//! bits and are sorted among themselves ([`order`]). Every step splits the rows into ranges that
//! no later step crosses, so threads share the work and there is nothing left to merge.

mod order;
mod radix;
mod top_k;
mod words;

use std::sync::Arc;
use std::time::Instant;

use photic_kernels::context::Shortcut;

use self::top_k::{Cutoff, TopK};
use crate::plan::SortColumn;
use crate::run::{self, Hints, Order, Pipeline, Query, RowBuffer, batches_of};
use crate::{Profile, Result};

/// Consumes the input, and returns its first `limit` rows in order.
pub(crate) async fn open(
    query: &Arc<Query>,
    node: &Profile,
    keys: &[SortColumn],
    limit: Option<usize>,
    hints: Hints,
) -> Result<Pipeline> {
    let (input, plan) = (&node.inputs()[0], node.plan());
    let buffers = match (limit, keys.first()) {
        (Some(limit), Some(&first)) => {
            // Hints from above stop here: a row that they drop would give up its place.
            let (cutoff, mut hints) = (Arc::new(Cutoff::new(first)), Hints::default());
            if query.allows(Shortcut::TopKBound) {
                hints.add(first.column, cutoff.clone());
            }
            let sink = || Ok(TopK::new(query, plan, keys, limit, &cutoff));
            let sinks = run::open(query, input, hints).await?.drain(query, node, sink).await?;
            sinks.into_iter().map(TopK::into_rows).collect()
        }
        _ => {
            let hints = if limit.is_none() { hints } else { Hints::default() };
            let sink = || Ok(RowBuffer::new(plan.data_types()));
            run::open(query, input, hints).await?.drain(query, node, sink).await?
        }
    };

    let started = Instant::now();
    let rows = RowBuffer::concat(query, buffers)?;
    let order = order::sorted_rows(query, &rows, keys, limit)?;
    node.record(0, started.elapsed());
    let morsels = batches_of(order.len(), move |cx, range, output| {
        let picked = order.slice(range.start, range.len());
        output.columns.extend(rows.columns.iter().map(|column| column.rows(cx, &picked)));
        Ok(())
    });
    Ok(Pipeline::new(node, morsels, Order::ByMorsel))
}
