//! Counts Photic's memory in Spark's memory manager.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use photic_kernels::{MemoryPool, Result};

use crate::task::Task;

/// What is asked for beyond a need, and kept beyond it, so that most batches call on nobody.
const SLACK_BYTES: i64 = 2 << 20;

/// A task's memory. Only [`MemoryPool::try_reserve`] and [`Self::settle`] call the JVM, where they may
/// wait for other tasks. I/O threads use neither, and what they reserve is a debt until then.
#[derive(Debug)]
pub(crate) struct SparkPool {
    task: Task,
    limit: usize,
    reserved: AtomicI64,
    granted: AtomicI64,
}

impl SparkPool {
    pub(crate) fn new(task: Task, limit: usize) -> Self {
        Self { task, limit, reserved: AtomicI64::new(0), granted: AtomicI64::new(0) }
    }

    /// Asks Spark for any debt, or gives back what is no longer needed.
    pub(crate) fn settle(&self) -> Result<()> {
        match self.surplus() {
            surplus if (0..=2 * SLACK_BYTES).contains(&surplus) => Ok(()),
            surplus => self.adjust(SLACK_BYTES - surplus),
        }
    }

    /// Gives back all that is not reserved.
    pub(crate) fn give_back(&self) -> Result<()> {
        self.adjust(-self.surplus().max(0))
    }

    fn surplus(&self) -> i64 {
        self.granted.load(Relaxed) - self.reserved.load(Relaxed)
    }

    fn adjust(&self, bytes: i64) -> Result<()> {
        self.granted.fetch_add(self.task.adjust_memory(bytes)?, Relaxed);
        Ok(())
    }
}

impl MemoryPool for SparkPool {
    fn limit(&self) -> usize {
        self.limit
    }

    fn reserved(&self) -> usize {
        self.reserved.load(Relaxed) as usize
    }

    fn try_reserve(&self, bytes: usize) -> bool {
        let missing = || bytes as i64 - self.surplus();
        // A task that was killed meanwhile is refused here, and ends at its next check.
        let has_room =
            missing() <= 0 || self.adjust(missing() + SLACK_BYTES).is_ok() && missing() <= 0;
        if has_room {
            self.reserve(bytes);
        }
        has_room
    }

    fn reserve(&self, bytes: usize) {
        self.reserved.fetch_add(bytes as i64, Relaxed);
    }

    fn release(&self, bytes: usize) {
        self.reserved.fetch_sub(bytes as i64, Relaxed);
    }
}
