//! Late materialization: a column is decoded only when it is asked for, and only for the rows that
//! the filter has left by then.

use std::ops::Range;
use std::sync::Arc;

use photic_kernels::Result;
use photic_kernels::context::Context;
use photic_kernels::vector::{Bitmap, Values, Vector};

use crate::column::{ColumnReader, WantedRows};
use crate::page_budget::PageBudget;
use crate::row_group::Fetched;

/// The longest window, in batches. The first column tested is decoded for all of it, and should
/// stay in the L2 cache: 128 KiB of codes at the default batch size.
const MAX_WINDOW_BATCHES: usize = 8;

/// How full a window's survivors should make a batch. The rest is room for chance, so that few
/// windows spill a handful of rows into a second batch.
const TARGET_FILL: f64 = 0.9;

/// Consecutive rows of a row group, of which fewer and fewer are wanted.
pub(crate) struct Window {
    fetched: Arc<Fetched>,
    /// One for each of the scan's columns.
    columns: Vec<Column>,
    pages: Option<PageBudget>,
    rows: WantedRows,
    /// Rows of the morsel from the start of this window on.
    rows_ahead: usize,
    /// All that later windows can come to.
    rest: Range<usize>,
}

struct Column {
    reader: ColumnReader,
    /// The values of the rows that were wanted when the column was last asked for.
    decoded: Option<(Vector, WantedRows)>,
}

impl Window {
    /// A window before the first of a morsel's `rows_ahead`.
    pub(crate) fn new(
        cx: &Context,
        fetched: &Arc<Fetched>,
        batch_rows: usize,
        rows_ahead: usize,
    ) -> Self {
        let scan = &fetched.file.scan;
        let column = |&column| Column {
            reader: ColumnReader::new(cx, fetched, column, batch_rows),
            decoded: None,
        };
        Self {
            fetched: fetched.clone(),
            columns: scan.columns.iter().map(column).collect(),
            pages: PageBudget::new(fetched, batch_rows),
            rows: WantedRows::all(0..0),
            rows_ahead,
            rest: 0..0,
        }
    }

    /// Forgets the values that have been decoded.
    pub(crate) fn clear(&mut self) {
        self.columns.iter_mut().for_each(|column| column.decoded = None);
    }

    /// How long a window from `start` may be, if pages are being let go.
    pub(crate) fn rows_in_block(&self, start: usize) -> Option<usize> {
        self.pages.as_ref()?.rows_in_block(start)
    }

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
                    pages.settle(cx, column, reader, &mut vector, self.rest.clone())?;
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
    pub(crate) fn next_len(&self, batch_rows: usize) -> usize {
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
    pub(crate) fn move_to(&mut self, cx: &Context, rows: Range<usize>, rest: Range<usize>) {
        self.rest = rest;
        self.rows_ahead -= self.rows.len();
        self.rows = WantedRows::all(rows.clone());
        let deleted = self.fetched.file.deleted.as_ref();
        if let Some(live) = deleted.and_then(|deleted| deleted.live(cx, self.fetched.group, rows)) {
            self.rows.keep(cx, live);
        }
    }
}
