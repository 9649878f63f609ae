//! One worker's pass over a row group.
//!
//! Rows are taken a *window* at a time. The filter narrows the window, decoding columns as it needs
//! them, and the rest are decoded for the survivors. A window is sized so that its survivors about
//! fill a batch: the more selective the filter, the longer the window.

use std::ops::Range;
use std::sync::Arc;

use photic_expr::source::Morsel;
use photic_kernels::Result;
use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, Vector};

use crate::claim::Claim;
use crate::filter::{Filter, Tests};
use crate::row_group::Fetched;
use crate::window::Window;

/// About the most bytes of one column in a batch, and of all. Long values come in short batches, since
/// an operator can spill only between batches.
const COLUMN_BYTES_A_BATCH: f64 = (2 << 20) as f64;
const BYTES_A_BATCH: f64 = (16 << 20) as f64;

/// Under a low limit, a batch is at most one part in this many of a worker's share, since a dozen may
/// wait for the caller. But it may always have `LEAST_BYTES_A_BATCH`.
const SHARE_PER_BATCH_BYTE: usize = 64;
const LEAST_BYTES_A_BATCH: f64 = (512 << 10) as f64;

impl Fetched {
    /// The most rows that are decoded at once, while pages can be kept.
    fn most_rows(&self) -> usize {
        let ((all, widest), request) = (self.decoded_row_bytes(), &self.file.scan.request);
        let share = request.memory.limit() / request.workers.max(1) / SHARE_PER_BATCH_BYTE;
        let batch_bytes = (share as f64).clamp(LEAST_BYTES_A_BATCH, BYTES_A_BATCH);
        ((COLUMN_BYTES_A_BATCH / widest).min(batch_bytes / all) as usize).max(1)
    }
}

/// A row group, or part of one.
pub(crate) struct RowGroupMorsel {
    claim: Arc<Claim>,
    tests: Arc<Tests>,
    /// Begun by the worker, so that handing out a morsel is brief.
    decoding: Option<Decoding>,
}

impl RowGroupMorsel {
    pub(crate) fn new(claim: Arc<Claim>, tests: Arc<Tests>) -> Self {
        Self { claim, tests, decoding: None }
    }
}

impl Morsel for RowGroupMorsel {
    fn next(&mut self, cx: &Context, output: &mut Batch) -> Result<bool> {
        if self.decoding.is_none()
            && let Some(fetched) = self.claim.group.fetched()?
        {
            self.decoding =
                Some(Decoding::new(cx, &fetched, self.claim.clone(), self.tests.clone())?);
        }
        self.decoding.as_mut().map_or(Ok(false), |decoding| decoding.next(cx, output))
    }
}

struct Decoding {
    fetched: Arc<Fetched>,
    claim: Arc<Claim>,
    tests: Arc<Tests>,
    filter: Filter,
    window: Window,
    most_rows: usize,
    /// The ranges of rows that no window has taken yet, last first.
    remaining: Vec<Range<usize>>,
    /// The last window's survivors, and which of them have yet to be handed on.
    survivors: Vec<Vector>,
    unsent: Range<usize>,
}

impl Decoding {
    fn new(
        cx: &Context,
        fetched: &Arc<Fetched>,
        claim: Arc<Claim>,
        tests: Arc<Tests>,
    ) -> Result<Self> {
        let most_rows = fetched.most_rows();
        let batch_rows = most_rows.min(cx.options().batch_rows);
        let own = claim.rows();
        let clipped = fetched.rows.iter().map(|r| r.start.max(own.start)..r.end.min(own.end));
        let remaining: Vec<_> = clipped.filter(|range| !range.is_empty()).rev().collect();
        let window = Window::new(cx, fetched, batch_rows, remaining.iter().map(Range::len).sum());
        Ok(Self {
            filter: Filter::new(&tests, |column| fetched.bytes_per_row(column))?,
            most_rows,
            window,
            tests,
            remaining,
            claim,
            survivors: Vec::new(),
            unsent: 0..0,
            fetched: fetched.clone(),
        })
    }

    fn next(&mut self, cx: &Context, output: &mut Batch) -> Result<bool> {
        // Releasing the last batch first lets this one use the same buffers, still in cache.
        output.reset(0);
        if self.unsent.is_empty() && !self.decode_window(cx)? {
            return Ok(false);
        }
        let Range { start, end } = self.unsent;
        output.len = (end - start).min(cx.options().batch_rows).min(self.most_rows);
        if output.len == end {
            output.columns.append(&mut self.survivors);
        } else {
            output
                .columns
                .extend(self.survivors.iter().map(|all| all.slice(cx, start, output.len)));
        }
        self.unsent.start += output.len;
        Ok(true)
    }

    /// Returns false if there are no rows left.
    fn decode_window(&mut self, cx: &Context) -> Result<bool> {
        let Some(range) = self.remaining.last_mut() else { return Ok(false) };
        let usual = || self.window.next_len(cx.options().batch_rows).min(self.most_rows);
        let len = self.window.rows_in_block(range.start).unwrap_or_else(usual);
        let len = len.min(range.len());
        let rows = self.claim.take(range.start..range.start + len);
        if rows.is_empty() {
            return Ok(false);
        }
        self.survivors.clear();
        self.window.move_to(cx, rows, self.claim.rows());
        range.start += len;
        self.remaining.pop_if(|range| range.start == range.end);

        let scan = &self.fetched.file.scan;
        self.filter.apply(cx, &self.tests, &mut self.window)?;
        if self.window.count() > 0 {
            for &column in &scan.request.columns {
                self.survivors.push(self.window.values(cx, column)?);
            }
        } else {
            let none =
                |&column| photic_kernels::vector::Flat::nulls(scan.data_type(column), 0).into();
            self.survivors.extend(scan.request.columns.iter().map(none));
        }
        self.unsent = 0..self.window.count();
        self.window.clear();
        Ok(true)
    }
}
