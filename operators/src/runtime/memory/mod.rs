//! Shares one limit among the operators of all running queries.
//!
//! | Memory | Is counted | When it runs short |
//! | --- | --- | --- |
//! | A sink that is still growing | Before each batch, with room for its next growth | A large sink spills ([`metered`]) |
//! | What a full sink keeps, such as a join's table | Until its last row is read | It is not kept, but spilled ([`gather`]) |
//! | A [`Workspace`] for spilled rows | While they are read back | It is smaller, and they come in more pieces |
//! | Buffers, fetched pages and queued output | As they come | They press on all the others |
//!
//! Nothing that cannot be spilled takes all the room that it finds, so some is left for whatever
//! comes next. And a little memory is never refused, so no query waits for another to end.

mod budget;
mod machine;
mod metered;

use std::sync::Arc;

use futures::{FutureExt, StreamExt};
use photic_expr::source::Morsels;
use photic_kernels::memory::Reservation;
use rayon::prelude::*;

pub use self::budget::MemoryBudget;
use self::metered::Metered;
pub(crate) use self::metered::Spill;
use crate::runtime::{Pipeline, Query};
use crate::{Profile, Result};

/// The least of the limit for each worker. A query uses fewer threads before it gives them less.
pub(crate) const WORKER_BYTES: usize = 8 << 20;

/// What one worker's share of an operator may always hold, even past the limit. Spilling less would
/// cost more in buffers than it frees.
pub(crate) const SMALL_BYTES: usize = 1 << 20;

/// The sinks that a pipeline has been drained into.
pub(crate) struct Gathered<S> {
    pub(crate) sinks: Vec<S>,
    /// Covers what they hold, and finishing it. None if all of it is on disk.
    pub(crate) memory: Option<Reservation>,
}

/// Drains `input` into one sink a worker, which end up either all in memory or all on disk.
pub(crate) async fn gather<S: Spill>(
    query: &Arc<Query>,
    node: &Profile,
    input: Pipeline,
    make_sink: impl Fn() -> Result<S>,
) -> Result<Gathered<S>> {
    let (mut sinks, mut memory) = (Vec::new(), query.memory.reserve(0));
    for metered in input.drain(query, node, || Ok(Metered::new(query, make_sink()?))).await? {
        let (sink, own) = metered.finish().await?;
        sinks.push(sink);
        memory.absorb(own);
    }
    let needed = sinks.iter().map(|sink| sink.footprint() + sink.finishing_bytes()).sum();
    if !sinks.iter().any(S::has_spilled) && may_keep(query, &mut memory, needed).await {
        return Ok(Gathered { sinks, memory: Some(memory) });
    }
    sinks.par_iter_mut().try_for_each(|sink| sink.spill(&query.context()))?;
    Ok(Gathered { sinks, memory: None })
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

/// The memory in which workers finish what was spilled.
pub(crate) struct Workspace {
    /// What each worker may use.
    pub(crate) bytes: usize,
    _memory: Reservation,
}

impl Workspace {
    /// Reserves `wanted` bytes a worker, or else half of the room that there is.
    pub(crate) async fn claim(query: &Query, wanted: usize) -> Arc<Self> {
        let workers = query.workers.count();
        let bytes = wanted.min(query.memory.room() / 2 / workers).max(SMALL_BYTES);
        let mut memory = query.memory.reserve(0);
        if !query.memory.make_room(&mut memory, bytes * workers).await {
            memory.resize(bytes * workers);
        }
        Arc::new(Self { bytes: query.options.spill_above.unwrap_or(bytes), _memory: memory })
    }

    /// The morsels of `make`, whose workspace is claimed only when the first is asked for.
    pub(crate) fn morsels(
        query: Arc<Query>,
        wanted: usize,
        make: impl FnOnce(Arc<Self>) -> Morsels + Send + 'static,
    ) -> Morsels {
        async move { make(Self::claim(&query, wanted).await) }.flatten_stream().boxed()
    }
}

/// The same morsels, which keep `memory` reserved for as long as they are being read.
pub(crate) fn holding(morsels: Morsels, memory: impl Send + 'static) -> Morsels {
    let keep = move |morsel| {
        let _ = &memory;
        morsel
    };
    morsels.map(keep).boxed()
}
