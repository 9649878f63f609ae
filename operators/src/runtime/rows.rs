//! Rows that are held whole in memory, by column.

use std::ops::Range;
use std::sync::Arc;

use arrow::buffer::ScalarBuffer;
use arrow::datatypes::DataType;
use photic_expr::source::{MORSEL_ROWS, Morsels};
use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, Flat, Vector};

use super::column::{Column, ColumnBuffer};
use super::morsels::batches_of;
use super::operator::Sink;
use super::query::Query;
use crate::{Result, parallel};

/// Columns of one length.
#[derive(Debug, Default)]
pub(crate) struct MaterializedRows {
    pub(crate) columns: Vec<Column>,
    pub(crate) len: usize,
}

impl MaterializedRows {
    pub(crate) fn of(columns: Vec<Flat>, len: usize) -> Self {
        Self { columns: columns.into_iter().map(Column::from).collect(), len }
    }

    pub(crate) fn allocated_bytes(&self) -> usize {
        self.columns.iter().map(Column::allocated_bytes).sum()
    }

    /// Fills `output` with the given rows by late materialization: their values are not touched.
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

/// One worker's share of some [`MaterializedRows`], while it grows.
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
    pub(crate) fn take(&mut self, cx: &Context) -> Result<MaterializedRows> {
        let columns = self.columns.iter_mut().map(|c| ColumnBuffer::concat(cx, vec![c.take()]));
        Ok(MaterializedRows {
            columns: columns.collect::<Result<_>>()?,
            len: std::mem::take(&mut self.len),
        })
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
    pub(crate) fn concat(
        query: &Query,
        buffers: impl IntoIterator<Item = Self>,
    ) -> Result<MaterializedRows> {
        let mut len = 0;
        let mut pieces: Vec<Vec<ColumnBuffer>> = Vec::new();
        for buffer in buffers {
            len += buffer.len;
            pieces.resize_with(buffer.columns.len(), Vec::new);
            pieces.iter_mut().zip(buffer.columns).for_each(|(pieces, piece)| pieces.push(piece));
        }
        let join = |pieces| ColumnBuffer::concat(&query.context(), pieces);
        let columns: Result<_> = match len < MORSEL_ROWS {
            true => pieces.into_iter().map(join).collect(),
            false => parallel::map(pieces, join),
        };
        Ok(MaterializedRows { columns: columns?, len })
    }
}

impl Sink for RowBuffer {
    fn absorb(&mut self, cx: &Context, input: &mut Batch) -> Result<()> {
        input.compact(cx)?;
        self.extend(cx, &input.columns, input.len)
    }
}
