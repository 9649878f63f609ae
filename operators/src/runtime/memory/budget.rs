//! A pool of memory, and the sinks that could give some of it back.

use std::cmp::Reverse;
use std::fmt;
use std::sync::{Arc, LazyLock, Weak};
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use parking_lot::Mutex;
use photic_kernels::memory::{FixedPool, MemoryPool, Reservation};

use super::machine;
use crate::{Error, Result};

/// The tenths of the machine's memory that queries get by default. The rest is for the program
/// around them, and for what its allocator has not yet returned.
const DEFAULT_TENTHS: u64 = 8;

/// The least of the limit for each worker. A query uses fewer threads before it gives them less.
pub(crate) const WORKER_BYTES: usize = 8 << 20;

/// What one worker's share of an operator may always hold, even past the limit. Spilling less would
/// cost more in buffers than it frees.
pub(crate) const SMALL_BYTES: usize = 1 << 20;

/// How long a request for memory sleeps before it looks at a busy sink again: about a batch's time.
const BUSY_PAUSE: Duration = Duration::from_micros(200);

/// How long an operator of the embedder's waits for busy sinks to spill, before it is refused.
const EXTENSION_PATIENCE: Duration = Duration::from_secs(1);

/// A limit on the memory of all the queries that are run with it, or with its clones.
///
/// Aggregates, joins and sorts spill to disk to stay within it. The default budget is shared by the
/// whole process, and is 80% of the machine's memory or of its cgroup's.
#[derive(Clone)]
pub struct MemoryBudget {
    pool: Arc<dyn MemoryPool>,
    consumers: Arc<Mutex<Vec<Weak<dyn MemoryConsumer>>>>,
}

/// Something that can be made to spill, by any task of any query.
pub(crate) trait MemoryConsumer: Send + Sync {
    fn bytes(&self) -> usize;

    /// Spills, unless it has become smaller than `bytes` by its turn. A failure is the consumer's.
    fn spill(&self, bytes: usize) -> BoxFuture<'_, ()>;

    /// Asks it to spill before its next batch.
    fn request_spill(&self);

    /// Spills as requested, on this thread. Returns false if it is busy and has yet to.
    fn try_serve_request(&self) -> bool;

    /// The bytes that all its spills have freed.
    fn freed_bytes(&self) -> usize;
}

impl MemoryBudget {
    /// A budget of its own, of `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self::in_pool(Arc::new(FixedPool::new(limit)))
    }

    /// A budget that is counted in the caller's own pool.
    pub fn in_pool(pool: Arc<dyn MemoryPool>) -> Self {
        Self { pool, consumers: Arc::default() }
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

    /// Spills to free `bytes`, the largest operators first, and returns the bytes that were freed.
    ///
    /// Any thread may call it, and does the writing. An operator that is in the middle of a batch
    /// spills when that is done, and is waited for until `timeout` has passed. A [`MemoryPool`] may
    /// call it from its own methods, with a timeout of zero: the operator that is calling the pool cannot
    /// spill before the pool answers.
    ///
    /// Only an aggregate, a sort, a shared subplan or a join's build side that is still taking in
    /// rows can spill, and only where one thread's share of it is over 1 MiB.
    pub fn reclaim(&self, bytes: usize, timeout: Duration) -> usize {
        let (start, mut consumers, mut freed) = (Instant::now(), self.consumers(), 0);
        consumers.sort_by_cached_key(|consumer| Reverse(consumer.bytes()));
        for consumer in consumers.iter().filter(|consumer| consumer.bytes() > SMALL_BYTES) {
            if freed >= bytes {
                break;
            }
            let before = consumer.freed_bytes();
            consumer.request_spill();
            while !consumer.try_serve_request() && start.elapsed() < timeout {
                std::thread::sleep(BUSY_PAUSE);
            }
            freed += consumer.freed_bytes() - before;
        }
        freed
    }

    /// This budget's pool, except that it makes operators spill before it refuses.
    pub(crate) fn reclaiming_pool(&self) -> Arc<dyn MemoryPool> {
        Arc::new(ReclaimingPool(self.clone()))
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
        let spillable = self.consumers().iter().map(|consumer| consumer.bytes()).sum();
        self.limit().saturating_sub(self.reserved().saturating_sub(spillable))
    }

    /// Grows `memory` to `bytes`, spilling the largest consumers until there is room.
    pub(crate) async fn make_room(&self, memory: &mut Reservation, bytes: usize) -> bool {
        // A turn a consumer, since one that is spilled may grow again meanwhile.
        for _ in 0..self.consumers().len() {
            if memory.try_resize(bytes) || !self.spill_largest(SMALL_BYTES).await {
                break;
            }
        }
        memory.try_resize(bytes)
    }

    /// Spills the largest consumer, if it has more than `bytes`, and returns whether it had.
    pub(crate) async fn spill_largest(&self, bytes: usize) -> bool {
        let largest = self.consumers().into_iter().max_by_key(|consumer| consumer.bytes());
        let Some(largest) = largest.filter(|consumer| consumer.bytes() > bytes) else {
            return false;
        };
        largest.spill(largest.bytes() / 2).await;
        true
    }

    pub(crate) fn register(&self, consumer: Weak<dyn MemoryConsumer>) {
        let mut consumers = self.consumers.lock();
        consumers.retain(|consumer| consumer.strong_count() > 0);
        consumers.push(consumer);
    }

    fn consumers(&self) -> Vec<Arc<dyn MemoryConsumer>> {
        self.consumers.lock().iter().filter_map(Weak::upgrade).collect()
    }
}

#[derive(Debug)]
struct ReclaimingPool(MemoryBudget);

impl MemoryPool for ReclaimingPool {
    fn limit(&self) -> usize {
        self.0.limit()
    }

    fn reserved(&self) -> usize {
        self.0.reserved()
    }

    fn try_reserve(&self, bytes: usize) -> bool {
        let Self(budget) = self;
        // A turn a consumer, since one that is spilled may grow again meanwhile.
        for _ in 0..budget.consumers().len() {
            if budget.pool.try_reserve(bytes) {
                return true;
            }
            if bytes > budget.room() || budget.reclaim(1, EXTENSION_PATIENCE) == 0 {
                break;
            }
        }
        budget.pool.try_reserve(bytes)
    }

    fn reserve(&self, bytes: usize) {
        self.0.pool.reserve(bytes);
    }

    fn release(&self, bytes: usize) {
        self.0.pool.release(bytes);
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
