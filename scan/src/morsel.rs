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
use photic_kernels::vector::{Batch, Bitmap, Values, Vector};

use crate::claim::Claim;
use crate::column::{ColumnReader, Rows};
use crate::filter::Filter;
use crate::page_budget::PageBudget;
use crate::schedule::Fetched;

/// The longest window, in batches. The first column tested is decoded for all of it, and should
/// stay in the L2 cache: 128 KiB of codes at the default batch size.
const MAX_WINDOW_BATCHES: usize = 8;

/// How full a window's survivors should make a batch. The rest is room for chance, so that few
/// windows spill a handful of rows into a second batch.
const TARGET_FILL: f64 = 0.9;

/// About the most bytes of one column in a batch, and of all. Long values come in short batches, since
/// an operator can spill only between batches.
const COLUMN_BYTES_A_BATCH: f64 = (2 << 20) as f64;
const BYTES_A_BATCH: f64 = (16 << 20) as f64;

/// Under a low limit, a batch is at most one part in this many of a worker's share, since a dozen may
/// wait for the caller. But it may always have `LEAST_BYTES_A_BATCH`.
const SHARE_PER_BATCH_BYTE: usize = 64;
const LEAST_BYTES_A_BATCH: f64 = (512 << 10) as f64;

impl Fetched {
    /// The size of a table column's values before they are compressed, on average.
    fn bytes_per_row(&self, column: usize) -> f64 {
        let Self { file, group, .. } = self;
        let leaves = file.stored_column(column).map_or(0..0, |stored| stored.leaves.clone());
        let bytes = leaves.map(|leaf| file.footer.chunk(*group, leaf).uncompressed_size() as f64);
        bytes.sum::<f64>().max(0.0) / file.footer.rows_in(*group) as f64
    }

    /// The size of a row once decoded, and of its widest column.
    fn decoded_row_bytes(&self) -> (f64, f64) {
        let scan = &self.file.scan;
        // Codes and runs can take far less room than their values.
        let width = |column| scan.data_type(column).primitive_width().unwrap_or(size_of::<u128>());
        let sizes = scan.columns.iter().map(|&it| self.bytes_per_row(it).max(width(it) as f64));
        sizes.fold((0.0, 0.0), |(all, widest), size| (all + size, size.max(widest)))
    }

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
    /// Begun by the worker, so that handing out a morsel is brief.
    decoding: Option<Decoding>,
}

impl RowGroupMorsel {
    pub(crate) fn new(claim: Arc<Claim>) -> Self {
        Self { claim, decoding: None }
    }
}

impl Morsel for RowGroupMorsel {
    fn next(&mut self, cx: &Context, output: &mut Batch) -> Result<bool> {
        if self.decoding.is_none()
            && let Some(fetched) = self.claim.group.fetched()?
        {
            self.decoding = Some(Decoding::new(cx, &fetched, self.claim.clone())?);
        }
        self.decoding.as_mut().map_or(Ok(false), |decoding| decoding.next(cx, output))
    }
}

struct Decoding {
    fetched: Arc<Fetched>,
    claim: Arc<Claim>,
    filter: Filter,
    window: Window,
    most_rows: usize,
    row_bytes: usize,
    /// The stretches of rows that no window has taken yet, last first.
    remaining: Vec<Range<usize>>,
    /// The last window's survivors, and which of them have yet to be handed on.
    survivors: Vec<Vector>,
    unsent: Range<usize>,
}

impl Decoding {
    fn new(cx: &Context, fetched: &Arc<Fetched>, claim: Arc<Claim>) -> Result<Self> {
        let (file, most_rows) = (&fetched.file, fetched.most_rows());
        let batch_rows = most_rows.min(cx.options().batch_rows);
        let column = |&column| Column {
            reader: ColumnReader::new(cx, fetched, column, batch_rows),
            decoded: None,
        };
        let own = claim.rows();
        let clipped = fetched.rows.iter().map(|r| r.start.max(own.start)..r.end.min(own.end));
        let remaining: Vec<_> = clipped.filter(|stretch| !stretch.is_empty()).rev().collect();
        let window = Window {
            fetched: fetched.clone(),
            columns: file.scan.columns.iter().map(column).collect(),
            pages: PageBudget::new(&file.scan.request, file.scan.columns.len()),
            rows: Rows::all(0..0),
            rows_ahead: remaining.iter().map(Range::len).sum(),
        };
        Ok(Self {
            filter: Filter::new(&file.scan.tests, |column| fetched.bytes_per_row(column))?,
            most_rows,
            row_bytes: (fetched.decoded_row_bytes().0 as usize).max(1),
            window,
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
        let Some(stretch) = self.remaining.last_mut() else { return Ok(false) };
        let len = match self.window.pages.as_ref().and_then(PageBudget::long_window_bytes) {
            // A power of two, as the sizes of pooled buffers are.
            Some(bytes) => 1 << (bytes / self.row_bytes).max(self.most_rows).ilog2(),
            None => self.window.next_len(cx.options().batch_rows).min(self.most_rows),
        };
        let len = len.min(stretch.len());
        let rows = self.claim.take(stretch.start..stretch.start + len);
        if rows.is_empty() {
            return Ok(false);
        }
        self.survivors.clear();
        self.window.move_to(cx, rows);
        stretch.start += len;
        self.remaining.pop_if(|stretch| stretch.start == stretch.end);

        let scan = &self.fetched.file.scan;
        self.filter.apply(cx, &scan.tests, &mut self.window)?;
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
        self.window.columns.iter_mut().for_each(|column| column.decoded = None);
        Ok(true)
    }
}

/// Consecutive rows of a row group, of which fewer and fewer are wanted.
pub(crate) struct Window {
    fetched: Arc<Fetched>,
    /// One for each of the scan's columns.
    columns: Vec<Column>,
    pages: Option<PageBudget>,
    rows: Rows,
    /// Rows of the morsel from the start of this window on.
    rows_ahead: usize,
}

struct Column {
    reader: ColumnReader,
    /// The values of the rows that were wanted when the column was last asked for.
    decoded: Option<(Vector, Rows)>,
}

impl Window {
    /// How many rows are still wanted.
    pub(crate) fn count(&self) -> usize {
        self.rows.count()
    }

    /// About how many rows will get this far in the rest of the morsel.
    pub(crate) fn expected_rows(&self) -> usize {
        self.rows_ahead.saturating_mul(self.count()) / self.rows.len()
    }

    /// Keeps those of the wanted rows that `passing` marks.
    pub(crate) fn keep(&mut self, cx: &Context, passing: Bitmap) {
        self.rows.keep(cx, passing);
    }

    /// A table column in the wanted rows, as codes if the file has it so.
    pub(crate) fn encoded(&mut self, cx: &Context, column: usize) -> Result<Vector> {
        let file = &self.fetched.file;
        let slot = file.scan.slot(column);
        let Column { reader, decoded } = &mut self.columns[slot];
        let vector = match decoded.take() {
            None => {
                let name = || file.scan.column_name(column);
                let vector = reader.read(cx, &self.rows);
                let mut vector = vector.map_err(|fault| file.error(fault.in_column(name())))?;
                file.check_nulls(cx, column, &vector)?;
                if let Some(pages) = &mut self.pages {
                    pages.settle(cx, slot, reader, &mut vector, file.scan.data_type(column))?;
                }
                vector
            }
            Some((vector, then)) => match self.rows.among(cx, &then) {
                Some(still_wanted) => vector.compact(cx, &still_wanted)?,
                None => vector,
            },
        };
        Ok(decoded.insert((vector, self.rows.clone())).0.clone())
    }

    /// A table column in the wanted rows. Only strings are worth keeping as codes.
    pub(crate) fn values(&mut self, cx: &Context, column: usize) -> Result<Vector> {
        match self.encoded(cx, column)? {
            Vector::Dictionary { codes, entries }
                if !matches!(entries.values, Values::Bytes(_)) =>
            {
                let vector = Vector::Flat(entries.gather(cx, &codes)?);
                let slot = self.fetched.file.scan.slot(column);
                self.columns[slot].decoded = Some((vector.clone(), self.rows.clone()));
                Ok(vector)
            }
            vector => Ok(vector),
        }
    }

    /// How long the next window should be, going by how much of this one survived.
    fn next_len(&self, batch_rows: usize) -> usize {
        if self.count() == self.rows.len() {
            return batch_rows;
        }
        let filling =
            batch_rows as f64 * TARGET_FILL * self.rows.len() as f64 / self.count() as f64;
        // Whole words keep masks and packed codes aligned.
        (filling as usize / 64 * 64)
            .clamp(batch_rows, batch_rows.saturating_mul(MAX_WINDOW_BATCHES))
    }

    /// Wants all of `rows` that are not deleted.
    fn move_to(&mut self, cx: &Context, rows: Range<usize>) {
        self.rows_ahead -= self.rows.len();
        self.rows = Rows::all(rows.clone());
        let deleted = self.fetched.file.deleted.as_ref();
        if let Some(live) = deleted.and_then(|deleted| deleted.live(cx, self.fetched.group, rows)) {
            self.rows.keep(cx, live);
        }
    }
}
