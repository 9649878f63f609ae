//! The memory in which spilled rows are read back.

use std::sync::Arc;

use futures::{FutureExt, StreamExt};
use photic_expr::source::Morsels;
use photic_kernels::memory::Reservation;

use crate::runtime::memory::SMALL_BYTES;
use crate::runtime::query::Query;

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
