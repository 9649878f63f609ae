//! Keeps the pages of a wide row group within the memory budget.
//!
//! A column's reader holds a page and a dictionary, about 2 MiB, so 400 columns take 800 MiB however
//! few rows are wanted. When the budget lacks that room, readers let their pages go after each
//! window, and decompress them again for the next. Windows are then made long, so that there are few.

use std::sync::Arc;

use arrow::datatypes::DataType;
use photic_expr::source::ScanRequest;
use photic_kernels::context::Context;
use photic_kernels::memory::Reservation;
use photic_kernels::vector::{Flat, Vector, copied_bytes, without_excess};
use photic_kernels::{MemoryPool, Result};

use crate::column::ColumnReader;

/// A scan of no more columns than this keeps its pages whatever the budget.
const NARROW_COLUMNS: usize = 32;

/// Pages may take the memory in use up to one part in this many of the limit.
const LIMIT_PER_USED_BYTE: usize = 4;

/// The long windows of all workers take one part in this many of the limit.
const LIMIT_PER_WINDOW_BYTE: usize = 4;

/// A worker's pages may always take this much, and so may its window. A shorter one would spend
/// nearly all its time decompressing.
const LEAST_BYTES: usize = 4 << 20;

/// The pages that one morsel's readers hold.
pub(crate) struct PageBudget {
    pool: Arc<dyn MemoryPool>,
    memory: Reservation,
    window_bytes: usize,
    /// For each of the scan's columns, and their sum.
    held: Vec<usize>,
    total: usize,
    has_released: bool,
}

impl PageBudget {
    /// None if a scan of this many columns needs none.
    pub(crate) fn new(request: &ScanRequest, columns: usize) -> Option<Self> {
        let share = request.memory.limit() / LIMIT_PER_WINDOW_BYTE / request.workers.max(1);
        (columns > NARROW_COLUMNS).then(|| Self {
            pool: request.memory.clone(),
            memory: Reservation::new(&request.memory, 0),
            window_bytes: share.max(LEAST_BYTES),
            held: vec![0; columns],
            total: 0,
            has_released: false,
        })
    }

    /// How many bytes a window should decode, once some pages have been let go.
    pub(crate) fn long_window_bytes(&self) -> Option<usize> {
        self.has_released.then_some(self.window_bytes)
    }

    /// Counts the pages of `reader`, which has just read `values` for the column at `slot`. If it must
    /// let them go, the values are replaced by a copy that does not keep them alive.
    pub(crate) fn settle(
        &mut self,
        cx: &Context,
        slot: usize,
        reader: &mut ColumnReader,
        values: &mut Vector,
        data_type: &DataType,
    ) -> Result<()> {
        self.count(slot, reader.held_bytes());
        let is_short = self.pool.reserved() > self.pool.limit() / LIMIT_PER_USED_BYTE;
        if self.held[slot] == 0 || self.total <= LEAST_BYTES || !is_short {
            return Ok(());
        }
        let array = values.flatten(cx)?.export(cx, data_type)?;
        if copied_bytes(&array) < self.held[slot] {
            *values = Flat::import(cx, &without_excess(&array)?)?.into();
            reader.release();
            self.count(slot, 0);
            self.has_released = true;
        }
        Ok(())
    }

    fn count(&mut self, slot: usize, bytes: usize) {
        self.total = self.total - std::mem::replace(&mut self.held[slot], bytes) + bytes;
        self.memory.resize(self.total);
    }
}
