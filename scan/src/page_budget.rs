//! Keeps the pages of a wide row group within the memory budget.
//!
//! A leaf's reader holds a page and a dictionary, about 2 MiB, so 400 of them take 800 MiB however
//! few rows are wanted. When the budget lacks that room, a column is decoded to the end of the
//! morsel while its pages are at hand, and spilled. Each later window is one block of every spilled
//! column:
//!
//! ```text
//! written    a0 a1 a2 a3 | b0 b1 b2 b3 | c0 c1 c2 c3
//! read       a0 b0 c0 | a1 b1 c1 | a2 b2 c2 | a3 b3 c3
//! ```
//!
//! A column that cannot be spilled lets its pages go, and decompresses them again for each window.

use std::ops::Range;
use std::sync::Arc;

use photic_kernels::Result;
use photic_kernels::context::Context;
use photic_kernels::memory::Reservation;
use photic_kernels::spill::SpillFile;
use photic_kernels::vector::{Flat, Vector, copied_bytes, without_excess};

use crate::column::{ColumnReader, SpilledColumn};
use crate::row_group::Fetched;

/// A scan of no more leaves than this keeps its pages whatever the budget.
const NARROW_LEAVES: usize = 32;

/// Pages may take the memory in use up to one part in this many of the limit.
const LIMIT_PER_USED_BYTE: usize = 4;

/// Once pages have been let go, the windows of all workers take one part in this many of the limit.
const LIMIT_PER_WINDOW_BYTE: usize = 16;

/// A worker's pages may always take this much, and so may its window. A shorter one would spend
/// nearly all its time on the overhead of each column.
const LEAST_BYTES: usize = 2 << 20;

/// A spilled row may take this many times its size in the file, and `SPILLED_SLOT_BYTES` more. Long
/// strings that a dictionary repeats could otherwise fill the disk.
const MAX_SPILLED_GROWTH: f64 = 8.0;
const SPILLED_SLOT_BYTES: f64 = 64.0;

/// The pages that one morsel's readers hold.
pub(crate) struct PageBudget {
    fetched: Arc<Fetched>,
    batch_rows: usize,
    memory: Reservation,
    /// For each of the scan's columns, and their sum.
    held: Vec<usize>,
    total: usize,
    /// Once pages have been let go, windows end at multiples of this.
    block_rows: usize,
    has_released: bool,
    /// Whether the pages would be too many even if nothing else took memory.
    never_fits: bool,
    file: Option<Arc<SpillFile>>,
    may_spill: Vec<bool>,
}

impl PageBudget {
    /// None if the scan is too narrow to need one.
    pub(crate) fn new(fetched: &Arc<Fetched>, batch_rows: usize) -> Option<Self> {
        let (request, columns) = (&fetched.file.scan.request, fetched.file.scan.columns.len());
        fetched.file.leaves().nth(NARROW_LEAVES)?;
        let share = request.memory.limit() / LIMIT_PER_WINDOW_BYTE / request.workers.max(1);
        let rows = (share.max(LEAST_BYTES) as f64 / fetched.decoded_row_bytes().0) as usize;
        // A power of two, as the sizes of pooled buffers are.
        let block_rows = 1 << rows.max(batch_rows).ilog2();
        let ends_soon =
            request.filter.is_none() && request.limit.is_some_and(|it| it <= block_rows);
        let pages: usize = fetched.file.leaves().map(|leaf| fetched.page_bytes(leaf)).sum();
        Some(Self {
            fetched: fetched.clone(),
            batch_rows,
            memory: Reservation::new(&request.memory, 0),
            held: vec![0; columns],
            total: 0,
            block_rows,
            has_released: false,
            never_fits: pages.saturating_mul(request.workers)
                > request.memory.limit() / LIMIT_PER_USED_BYTE,
            file: None,
            may_spill: vec![!ends_soon; columns],
        })
    }

    /// How long a window from `start` may be, once some pages have been let go.
    pub(crate) fn rows_in_block(&self, start: usize) -> Option<usize> {
        self.has_released.then(|| self.block_rows - start % self.block_rows)
    }

    /// Counts the pages of `reader`, which has just read `values` for the table's `column`, and will
    /// only be asked for rows within `rest`. If it must let the pages go, the values are replaced by
    /// a copy that does not keep them alive.
    pub(crate) fn settle(
        &mut self,
        cx: &Context,
        column: usize,
        reader: &mut ColumnReader,
        values: &mut Vector,
        rest: Range<usize>,
    ) -> Result<()> {
        let scan = self.fetched.file.scan.clone();
        let (slot, pool) = (scan.slot(column), &scan.request.memory);
        self.count(slot, reader.held_bytes());
        let is_short = self.never_fits || pool.reserved() > pool.limit() / LIMIT_PER_USED_BYTE;
        if self.held[slot] == 0 || self.total <= LEAST_BYTES || !is_short {
            return Ok(());
        }
        let array = values.flatten(cx)?.export(cx, scan.data_type(column))?;
        if copied_bytes(&array) < self.held[slot] {
            *values = Flat::import(cx, &without_excess(&array)?)?.into();
            if std::mem::take(&mut self.may_spill[slot]) && !rest.is_empty() {
                self.spill(cx, column, reader, rest);
            }
            reader.release();
            self.count(slot, reader.held_bytes());
            self.has_released = true;
        }
        Ok(())
    }

    /// A failure is no error: the disk is only an aid, and a bad value may be in an unwanted row.
    fn spill(
        &mut self,
        cx: &Context,
        column: usize,
        reader: &mut ColumnReader,
        rest: Range<usize>,
    ) {
        let Self { fetched, file, block_rows, .. } = self;
        let create = || SpillFile::create(fetched.file.scan.request.spill_dir.as_ref()?).ok();
        *file = file.take().or_else(create);
        let Some(file) = file else { return };
        let mut blocks = Vec::new();
        for range in &fetched.rows {
            let (mut start, end) = (range.start.max(rest.start), range.end.min(rest.end));
            while start < end {
                let next = (start + 1).next_multiple_of(*block_rows).min(end);
                blocks.push(std::mem::replace(&mut start, next)..next);
            }
        }
        let row_bytes = fetched.bytes_per_row(column) * MAX_SPILLED_GROWTH + SPILLED_SLOT_BYTES;
        let most_bytes = (row_bytes * rest.len() as f64) as usize;
        let spilled =
            SpilledColumn::write(cx, file, &blocks, most_bytes, |rows| reader.read(cx, rows));
        *reader = match spilled {
            Some(spilled) => ColumnReader::Spilled(spilled),
            None => ColumnReader::new(cx, fetched, column, self.batch_rows),
        };
    }

    fn count(&mut self, slot: usize, bytes: usize) {
        self.total = self.total - std::mem::replace(&mut self.held[slot], bytes) + bytes;
        self.memory.resize(self.total);
    }
}
