//! The end of a pipeline breaker's input: its rows or groups, in memory if they fit.

use std::sync::Arc;

use photic_kernels::memory::Reservation;

use super::metered::{Metered, SpillableSink};
use crate::runtime::memory::SMALL_BYTES;
use crate::runtime::pipeline::Pipeline;
use crate::runtime::query::Query;
use crate::{Profile, Result, parallel};

/// The sinks that a pipeline has been drained into.
pub(crate) struct Materialized<S> {
    pub(crate) sinks: Vec<S>,
    /// Covers what they hold, and finishing it. None if all of it is on disk.
    pub(crate) memory: Option<Reservation>,
}

/// Drains `input` into one sink a worker, which end up either all in memory or all on disk.
pub(crate) async fn materialize<S: SpillableSink>(
    query: &Arc<Query>,
    node: &Profile,
    input: Pipeline,
    make_sink: impl Fn() -> Result<S>,
) -> Result<Materialized<S>> {
    let (mut sinks, mut memory) = (Vec::new(), query.memory.reserve(0));
    for metered in input.drain(query, node, || Ok(Metered::new(query, node, make_sink()?))).await? {
        let (sink, own) = metered.finish().await?;
        sinks.push(sink);
        memory.absorb(own);
    }
    let needed = sinks.iter().map(|sink| sink.footprint() + sink.finishing_bytes()).sum();
    if !sinks.iter().any(S::has_spilled) && may_keep(query, &mut memory, needed).await {
        node.record_peak_memory(memory.bytes());
        return Ok(Materialized { sinks, memory: Some(memory) });
    }
    parallel::map::<_, _, Result<()>>(&mut sinks, |sink| sink.spill(&query.context()))?;
    Ok(Materialized { sinks, memory: None })
}

/// Grows `memory` to `needed`, if that leaves a third of the room to later operators.
async fn may_keep(query: &Query, memory: &mut Reservation, needed: usize) -> bool {
    let workers = query.workers.count();
    if query.options.spill_above.is_some_and(|most| needed / workers > most) {
        return false;
    }
    if needed <= SMALL_BYTES * workers {
        memory.resize(needed);
        return true;
    }
    let room = query.memory.room().saturating_add(memory.bytes());
    needed <= room / 3 * 2 && query.memory.make_room(memory, needed).await
}
