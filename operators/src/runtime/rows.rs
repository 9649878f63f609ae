//! Rows that are held whole in memory, by column.

use std::ops::Range;
use std::sync::Arc;

use arrow::buffer::ScalarBuffer;
use arrow::datatypes::DataType;
use photic_expr::source::{MORSEL_ROWS, morsel_ranges};
use photic_expr::source::{Morsel, Morsels};
use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, Flat, Vector};
use rayon::prelude::*;

use super::column::{Column, ColumnBuffer};
use super::{Query, Sink, morsels_of};
use crate::Result;

/// Columns of one length.
#[derive(Debug, Default)]
pub(crate) struct Rows {
    pub(crate) columns: Vec<Column>,
    pub(crate) len: usize,
}

impl Rows {
    pub(crate) fn of(columns: Vec<Flat>, len: usize) -> Self {
        Self { columns: columns.into_iter().map(Column::from).collect(), len }
    }

    pub(crate) fn allocated_bytes(&self) -> usize {
        self.columns.iter().map(Column::allocated_bytes).sum()
    }

    /// Fills `output` with the given rows, without touching their values.
    pub(crate) fn pick(&self, cx: &Context, rows: &ScalarBuffer<u32>, output: &mut Batch) {
        output.reset(rows.len());
        output.columns.extend(self.columns.iter().map(|column| column.rows(cx, rows)));
    }

    /// Fills `output` with a range of the rows, without a copy.
    pub(crate) fn slice(&self, cx: &Context, rows: Range<usize>, output: &mut Batch) {
        output.reset(rows.len());
        let slices = self.columns.iter().map(|column| column.slice(cx, rows.start, rows.len()));
        output.columns.extend(slices);
    }

    /// All the rows, in order.
    pub(crate) fn morsels(self: Arc<Self>) -> Morsels {
        batches_of(self.len, move |cx, rows, output| {
            self.slice(cx, rows, output);
            Ok(())
        })
    }
}

/// Morsels that cover `0..rows`, calling `fill` for the range of each batch.
pub(crate) fn batches_of<F>(rows: usize, fill: F) -> Morsels
where
    F: Fn(&Context, Range<usize>, &mut Batch) -> Result<()> + Send + Sync + 'static,
{
    struct Ranges<F>(Range<usize>, Arc<F>);

    impl<F> Morsel for Ranges<F>
    where
        F: Fn(&Context, Range<usize>, &mut Batch) -> Result<()> + Send + Sync,
    {
        fn next(&mut self, cx: &Context, output: &mut Batch) -> Result<bool> {
            let Self(left, fill) = self;
            let batch = left.start..left.end.min(left.start + cx.options().batch_rows);
            left.start = batch.end;
            if batch.is_empty() {
                return Ok(false);
            }
            output.reset(batch.len());
            fill(cx, batch, output).map(|()| true)
        }
    }

    let fill = Arc::new(fill);
    morsels_of(morsel_ranges(rows).map(move |rows| Ranges(rows, fill.clone())))
}

/// One worker's share of some [`Rows`], while it grows.
pub(crate) struct RowBuffer {
    columns: Vec<ColumnBuffer>,
    len: usize,
}

impl RowBuffer {
    pub(crate) fn new<'a>(types: impl IntoIterator<Item = &'a DataType>) -> Self {
        Self { columns: types.into_iter().map(ColumnBuffer::new).collect(), len: 0 }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The most memory that the buffer takes as it goes on growing or is finished, in bytes.
    pub(crate) fn footprint(&self) -> usize {
        self.columns.iter().map(ColumnBuffer::footprint).sum()
    }

    /// Empties the buffer, and returns its rows.
    pub(crate) fn take(&mut self, cx: &Context) -> Result<Rows> {
        let columns = self.columns.iter_mut().map(|c| ColumnBuffer::concat(cx, vec![c.take()]));
        Ok(Rows { columns: columns.collect::<Result<_>>()?, len: std::mem::take(&mut self.len) })
    }

    /// Copies in `len` rows.
    pub(crate) fn extend(&mut self, cx: &Context, columns: &[Vector], len: usize) -> Result<()> {
        for (builder, column) in self.columns.iter_mut().zip(columns) {
            builder.extend(cx, column)?;
        }
        self.len += len;
        Ok(())
    }

    /// The rows of all the buffers, one after another.
    pub(crate) fn concat(query: &Query, buffers: impl IntoIterator<Item = Self>) -> Result<Rows> {
        let mut len = 0;
        let mut pieces: Vec<Vec<ColumnBuffer>> = Vec::new();
        for buffer in buffers {
            len += buffer.len;
            pieces.resize_with(buffer.columns.len(), Vec::new);
            pieces.iter_mut().zip(buffer.columns).for_each(|(pieces, piece)| pieces.push(piece));
        }
        let join = |pieces| ColumnBuffer::concat(&query.context(), pieces);
        let columns_a_task = if len < MORSEL_ROWS { usize::MAX } else { 1 };
        let columns = pieces.into_par_iter().with_min_len(columns_a_task).map(join);
        Ok(Rows { columns: columns.collect::<Result<_>>()?, len })
    }
}

impl Sink for RowBuffer {
    fn absorb(&mut self, cx: &Context, input: &mut Batch) -> Result<()> {
        input.compact(cx)?;
        self.extend(cx, &input.columns, input.len)
    }
}
