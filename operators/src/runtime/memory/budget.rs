//! A pool of memory, and the sinks that could give some of it back.

use std::fmt;
use std::sync::{Arc, LazyLock, Weak};

use futures::future::BoxFuture;
use parking_lot::Mutex;
use photic_kernels::memory::{FixedPool, MemoryPool, Reservation};

use super::{SMALL_BYTES, machine};
use crate::{Error, Result};

/// The tenths of the machine's memory that queries get by default. The rest is for the program
/// around them, and for what its allocator has not yet returned.
const DEFAULT_TENTHS: u64 = 8;

/// A limit on the memory of all the queries that are run with it, or with its clones.
///
/// Aggregates, joins and sorts spill to disk to stay within it. The default budget is shared by the
/// whole process, and is 80% of the machine's memory or of its cgroup's.
#[derive(Clone)]
pub struct MemoryBudget {
    pool: Arc<dyn MemoryPool>,
    holders: Arc<Mutex<Vec<Weak<dyn Holder>>>>,
}

/// Something that can be made to spill, by any task of any query.
pub(super) trait Holder: Send + Sync {
    fn bytes(&self) -> usize;

    /// Spills, unless it has become smaller than `bytes` by its turn. A failure is the holder's.
    fn spill(&self, bytes: usize) -> BoxFuture<'_, ()>;
}

impl MemoryBudget {
    /// A budget of its own, of `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self::in_pool(Arc::new(FixedPool::new(limit)))
    }

    /// A budget that is counted in the caller's own pool.
    pub fn in_pool(pool: Arc<dyn MemoryPool>) -> Self {
        Self { pool, holders: Arc::default() }
    }

    /// The limit, in bytes.
    pub fn limit(&self) -> usize {
        self.pool.limit()
    }

    /// The bytes that are reserved now.
    pub fn reserved(&self) -> usize {
        self.pool.reserved()
    }

    /// Where the bytes are counted.
    pub fn pool(&self) -> &Arc<dyn MemoryPool> {
        &self.pool
    }

    /// Reserves `bytes`, even past the limit.
    pub(crate) fn reserve(&self, bytes: usize) -> Reservation {
        Reservation::new(&self.pool, bytes)
    }

    /// Reserves `bytes` for a fast path, if they are easily spared.
    pub(crate) fn spare(&self, bytes: usize) -> Option<Reservation> {
        if bytes <= SMALL_BYTES {
            return Some(self.reserve(bytes));
        }
        let (mut memory, free) = (self.reserve(0), self.limit().saturating_sub(self.reserved()));
        (bytes <= free / 4 && memory.try_resize(bytes)).then_some(memory)
    }

    /// Fails if `what`, which cannot be spilled, would not fit even with nothing beside it.
    pub(crate) fn check_fits(&self, what: &'static str, bytes: usize) -> Result<()> {
        if bytes > self.limit() {
            return Err(Error::out_of_memory(what, bytes, self.limit()));
        }
        Ok(())
    }

    /// The bytes that are free, or could be freed by spilling.
    pub(crate) fn room(&self) -> usize {
        let spillable = self.holders().iter().map(|holder| holder.bytes()).sum();
        self.limit().saturating_sub(self.reserved().saturating_sub(spillable))
    }

    /// Grows `memory` to `bytes`, spilling the largest holders until there is room.
    pub(super) async fn make_room(&self, memory: &mut Reservation, bytes: usize) -> bool {
        // A turn a holder, since one that is spilled may grow again meanwhile.
        for _ in 0..self.holders().len() {
            if memory.try_resize(bytes) || !self.spill_largest(SMALL_BYTES).await {
                break;
            }
        }
        memory.try_resize(bytes)
    }

    /// Spills the largest holder, if it has more than `bytes`, and returns whether it had.
    pub(super) async fn spill_largest(&self, bytes: usize) -> bool {
        let largest = self.holders().into_iter().max_by_key(|holder| holder.bytes());
        let Some(largest) = largest.filter(|holder| holder.bytes() > bytes) else { return false };
        largest.spill(largest.bytes() / 2).await;
        true
    }

    pub(super) fn enrol(&self, holder: Weak<dyn Holder>) {
        let mut holders = self.holders.lock();
        holders.retain(|holder| holder.strong_count() > 0);
        holders.push(holder);
    }

    fn holders(&self) -> Vec<Arc<dyn Holder>> {
        self.holders.lock().iter().filter_map(Weak::upgrade).collect()
    }
}

impl Default for MemoryBudget {
    fn default() -> Self {
        static GLOBAL: LazyLock<MemoryBudget> = LazyLock::new(|| {
            let limit = machine::total_bytes().map(|total| total / 10 * DEFAULT_TENTHS);
            MemoryBudget::new(limit.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX))
        });
        GLOBAL.clone()
    }
}

impl fmt::Debug for MemoryBudget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryBudget").field("pool", &self.pool).finish_non_exhaustive()
    }
}
