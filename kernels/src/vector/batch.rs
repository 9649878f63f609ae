//! The rows that pass from one operator to the next.

use super::{Bitmap, Vector};
use crate::Result;
use crate::context::Context;

/// A few thousand rows, by column. Operators overwrite one batch again and again.
///
/// A filter narrows `selection` and copies nothing. Whoever next computes on the rows calls
/// [`Batch::compact`] first, so kernels are dense and never meet a row that was ruled out.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// The columns, each of `len` rows.
    pub columns: Vec<Vector>,
    /// The number of rows, selected or not.
    pub len: usize,
    /// The selection vector, as a bitmap. Marks the rows that count. None marks them all.
    pub selection: Option<Bitmap>,
}

impl Batch {
    /// Empties the batch for `len` new rows, and releases its buffers to the pool.
    pub fn reset(&mut self, len: usize) {
        self.columns.clear();
        self.len = len;
        self.selection = None;
    }

    /// The number of selected rows.
    pub fn selected(&self) -> usize {
        self.selection.as_ref().map_or(self.len, Bitmap::count)
    }

    /// Drops the rows that are not selected.
    pub fn compact(&mut self, cx: &Context) -> Result<()> {
        let Some(selection) = self.selection.take() else { return Ok(()) };
        let selected = selection.count();
        if selected < self.len {
            for column in &mut self.columns {
                *column = column.compact(cx, &selection)?;
            }
            self.len = selected;
        }
        Ok(())
    }
}
