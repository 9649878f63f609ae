//! Counts memory against a limit. Nothing here allocates, or decides what to do when it runs short.

use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::{Error, Result};

/// Reservations are multiples of this, so that most batches leave the shared count alone.
const STEP_BYTES: usize = 16 << 10;

/// A count of the bytes that queries hold. A host with a memory manager of its own implements it.
pub trait MemoryPool: Debug + Send + Sync {
    /// The most bytes that should be reserved at once.
    fn limit(&self) -> usize;

    /// The bytes that are reserved now, by anyone.
    fn reserved(&self) -> usize;

    /// Reserves `bytes` more, if there is room.
    fn try_reserve(&self, bytes: usize) -> bool;

    /// Reserves `bytes` more, even past the limit, for memory that a query cannot go on without.
    fn reserve(&self, bytes: usize);

    /// Gives back `bytes` that were reserved.
    fn release(&self, bytes: usize);
}

/// A pool that serves whoever asks first.
#[derive(Debug)]
pub struct FixedPool {
    limit: usize,
    reserved: AtomicUsize,
}

impl FixedPool {
    /// An empty pool of `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self { limit, reserved: AtomicUsize::new(0) }
    }

    /// A pool that refuses nothing.
    pub fn unlimited() -> Arc<Self> {
        Arc::new(Self::new(usize::MAX))
    }
}

impl MemoryPool for FixedPool {
    fn limit(&self) -> usize {
        self.limit
    }

    fn reserved(&self) -> usize {
        self.reserved.load(Relaxed)
    }

    fn try_reserve(&self, bytes: usize) -> bool {
        let grown = |now: usize| now.checked_add(bytes).filter(|total| *total <= self.limit);
        self.reserved.fetch_update(Relaxed, Relaxed, grown).is_ok()
    }

    fn reserve(&self, bytes: usize) {
        self.reserved.fetch_add(bytes, Relaxed);
    }

    fn release(&self, bytes: usize) {
        self.reserved.fetch_sub(bytes, Relaxed);
    }
}

/// Some of a pool's bytes, which go back to it when this is dropped.
#[derive(Debug)]
pub struct Reservation {
    pool: Arc<dyn MemoryPool>,
    bytes: usize,
}

impl Reservation {
    /// Reserves `bytes`, even past the limit.
    pub fn new(pool: &Arc<dyn MemoryPool>, bytes: usize) -> Self {
        let mut reservation = Self { pool: pool.clone(), bytes: 0 };
        reservation.resize(bytes);
        reservation
    }

    /// The bytes held.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Comes to hold `bytes`, unless the pool lacks the room.
    #[must_use]
    pub fn try_resize(&mut self, bytes: usize) -> bool {
        let bytes = bytes.next_multiple_of(STEP_BYTES);
        if bytes <= self.bytes {
            self.resize(bytes);
        } else if self.pool.try_reserve(bytes - self.bytes) {
            self.bytes = bytes;
        }
        self.bytes == bytes
    }

    /// Comes to hold `bytes` for `what`, or fails with [`Error::OutOfMemory`] if the pool refuses.
    pub fn require(&mut self, what: &'static str, bytes: usize) -> Result<()> {
        if self.try_resize(bytes) {
            return Ok(());
        }
        let others = self.pool.reserved().saturating_sub(self.bytes);
        Err(Error::out_of_memory(what, bytes.saturating_add(others), self.pool.limit()))
    }

    /// Comes to hold `bytes`, even past the limit.
    pub fn resize(&mut self, bytes: usize) {
        let bytes = bytes.next_multiple_of(STEP_BYTES);
        if bytes > self.bytes {
            self.pool.reserve(bytes - self.bytes);
        } else if bytes < self.bytes {
            self.pool.release(self.bytes - bytes);
        }
        self.bytes = bytes;
    }

    /// Takes over another reservation in the same pool.
    pub fn absorb(&mut self, mut other: Self) {
        self.bytes += std::mem::take(&mut other.bytes);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.resize(0);
    }
}
