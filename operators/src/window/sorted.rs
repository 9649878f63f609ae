//! Whole partitions in their order, which can be read by row number, from memory or from disk.

use std::ops::Range;
use std::sync::Arc;

use arrow::buffer::ScalarBuffer;
use photic_kernels::context::Context;
use photic_kernels::keys::rows_equal;
use photic_kernels::vector::{Batch, Bitmap, Flat, FlatBuilder, Values};

use super::marks::Marks;
use crate::Result;
use crate::runtime::MaterializedRows;
use crate::runtime::spill::Block;

pub(super) struct SortedRows {
    pub(super) store: Store,
    /// The first row of each partition.
    pub(super) partitions: Marks,
    /// The first row of each set of peers. If no call asks, those of the partitions.
    pub(super) peers: Marks,
}

pub(super) enum Store {
    /// Some of `rows`, in this order.
    Memory { rows: Arc<MaterializedRows>, order: ScalarBuffer<u32> },
    /// With the number of each block's first row.
    Disk { blocks: Vec<Block>, starts: Vec<usize> },
}

impl SortedRows {
    pub(super) fn len(&self) -> usize {
        self.partitions.len()
    }

    /// Overwrites `output` with a batch from the start of `wanted`.
    pub(super) fn fill(
        &self,
        cx: &Context,
        wanted: Range<usize>,
        output: &mut Batch,
    ) -> Result<()> {
        let len = wanted.len().min(cx.options().batch_rows);
        match &self.store {
            Store::Memory { rows, order } => rows.pick(cx, &order.slice(wanted.start, len), output),
            Store::Disk { blocks, starts } => {
                let at = block_of(starts, wanted.start);
                let first = wanted.start - starts[at];
                output.reset(len.min(blocks[at].rows - first));
                let slice = |column: Flat| column.slice(cx, first, output.len).into();
                let columns: Vec<_> = blocks[at].read(cx)?.into_iter().map(slice).collect();
                output.columns.extend(columns);
            }
        }
        Ok(())
    }

    /// A column in a range of at least one row.
    pub(super) fn read(&self, cx: &Context, column: usize, wanted: Range<usize>) -> Result<Flat> {
        match &self.store {
            Store::Memory { rows, order } => {
                rows.columns[column].rows(cx, &order.slice(wanted.start, wanted.len())).flatten(cx)
            }
            Store::Disk { blocks, starts } => {
                let (first, last) =
                    (block_of(starts, wanted.start), block_of(starts, wanted.end - 1));
                concat((first..=last).map(|at| {
                    let start = wanted.start.max(starts[at]);
                    let len = wanted.end.min(starts[at] + blocks[at].rows) - start;
                    Ok(blocks[at].read(cx)?[column].slice(cx, start - starts[at], len))
                }))
            }
        }
    }

    /// A column in one or more rows. On disk, it is quick only if they mostly ascend.
    pub(super) fn gather(&self, cx: &Context, column: usize, wanted: &[usize]) -> Result<Flat> {
        match &self.store {
            Store::Memory { rows, order } => rows.columns[column]
                .rows(cx, &cx.map(wanted, |row| order[row]).freeze())
                .flatten(cx),
            Store::Disk { blocks, starts } => {
                let mut rest = wanted;
                concat(std::iter::from_fn(|| {
                    let at = block_of(starts, *rest.first()?);
                    let own = starts[at]..starts[at] + blocks[at].rows;
                    let within;
                    (within, rest) =
                        rest.split_at(rest.iter().take_while(|row| own.contains(row)).count());
                    let within = cx.map(within, |row| (row - own.start) as u32);
                    Some(
                        blocks[at].read(cx).and_then(|columns| columns[column].gather(cx, &within)),
                    )
                }))
            }
        }
    }
}

fn block_of(starts: &[usize], row: usize) -> usize {
    starts.partition_point(|&start| start <= row) - 1
}

/// One or more pieces of a column, one after another.
pub(super) fn concat(pieces: impl IntoIterator<Item = Result<Flat>>) -> Result<Flat> {
    let mut pieces = pieces.into_iter().peekable();
    let first = pieces.next().expect("there is a piece")?;
    if pieces.peek().is_none() {
        return Ok(first);
    }
    let mut whole = FlatBuilder::like(&first);
    whole.extend(&first);
    pieces.try_for_each(|piece| piece.map(|piece| whole.extend(&piece)))?;
    whole.finish()
}

/// For each of `len` rows after the first, whether some key differs from the row before.
pub(super) fn changes(cx: &Context, keys: &[Flat], len: usize) -> Bitmap {
    let differs = |key: &Flat| match (&key.values, &key.validity) {
        (Values::I32(ints), None) => Bitmap::from_fn(cx, len - 1, |row| ints[row] != ints[row + 1]),
        (Values::I64(ints), None) => Bitmap::from_fn(cx, len - 1, |row| ints[row] != ints[row + 1]),
        _ => Bitmap::from_fn(cx, len - 1, |row| !rows_equal(key, row, row + 1)),
    };
    keys.iter().map(differs).fold(Bitmap::filled(cx, len - 1, false), |any, own| any.or(cx, &own))
}
