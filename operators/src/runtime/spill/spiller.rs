//! Writes blocks of an operator's rows to a spill file, and reads them back.

use std::ops::Range;
use std::sync::Arc;

use arrow::buffer::ScalarBuffer;
use photic_expr::source::{Morsel, Morsels};
use photic_kernels::context::Context;
use photic_kernels::match_ints;
use photic_kernels::spill::SpillFile;
use photic_kernels::spill::codec::{self, ALIGNMENT};
use photic_kernels::vector::{Batch, Flat, FlatBuilder, Values, copied_bytes, view_len};

use crate::runtime::column::Column;
use crate::runtime::morsels::morsels_of;
use crate::runtime::query::Query;
use crate::runtime::rows::MaterializedRows;
use crate::{Profile, Result};

/// The size at which a block ends: enough to hide a system call, and little enough for a merge to
/// hold a block of every run.
pub(crate) const BLOCK_BYTES: usize = 128 << 10;

/// Or this much for each column of a very wide row, to hide the columns' headers.
const BLOCK_BYTES_A_COLUMN: usize = 1 << 10;

/// Blocks in a morsel, to make its fixed costs small.
const MORSEL_BLOCKS: usize = 16;

/// Some rows on disk: at least one, and at most a batch.
#[derive(Clone, Debug)]
pub(crate) struct Block {
    file: Arc<SpillFile>,
    offset: u64,
    pub(crate) bytes: usize,
    pub(crate) rows: usize,
}

impl Block {
    pub(crate) fn read(&self, cx: &Context) -> Result<Vec<Flat>> {
        let mut bytes = cx.draft::<u128>(self.bytes / ALIGNMENT);
        self.file.read_at(self.offset, bytemuck::cast_slice_mut(&mut bytes))?;
        codec::decode(cx, bytes.freeze().into_inner(), self.rows)
    }

    /// Overwrites `output` with the rows.
    pub(crate) fn read_into(&self, cx: &Context, output: &mut Batch) -> Result<()> {
        output.reset(self.rows);
        output.columns.extend(self.read(cx)?.into_iter().map(Into::into));
        Ok(())
    }
}

/// The rows of one or more blocks, one after another. They take up to twice the blocks' bytes.
pub(crate) fn load(query: &Query, cx: &Context, blocks: &[Block]) -> Result<MaterializedRows> {
    let (cx, mut builders) = (cx.unpooled(), Vec::new());
    for block in blocks {
        query.check_cancelled()?;
        let columns = block.read(&cx)?;
        if builders.is_empty() {
            builders.extend(columns.iter().map(FlatBuilder::like));
            builders.iter_mut().for_each(FlatBuilder::share_strings);
        }
        builders.iter_mut().zip(&columns).for_each(|(builder, column)| builder.extend(column));
    }
    let columns = builders.into_iter().map(FlatBuilder::finish).collect::<Result<_>>()?;
    Ok(MaterializedRows::of(columns, blocks.iter().map(|block| block.rows).sum()))
}

/// The rows of `blocks`, a block a batch.
pub(crate) fn morsels_of_blocks(blocks: &[Block]) -> Morsels {
    struct Blocks(Vec<Block>);

    impl Morsel for Blocks {
        fn next(&mut self, cx: &Context, output: &mut Batch) -> Result<bool> {
            self.0.pop().map_or(Ok(false), |block| block.read_into(cx, output).map(|()| true))
        }
    }

    let morsels: Vec<_> = blocks.chunks(MORSEL_BLOCKS).map(|some| Blocks(some.to_vec())).collect();
    morsels_of(morsels.into_iter())
}

/// Writes for one operator, to a file that it makes when it first needs one.
#[derive(Clone)]
pub(crate) struct Spiller {
    query: Arc<Query>,
    node: Profile,
    file: Option<Arc<SpillFile>>,
}

impl Spiller {
    pub(crate) fn new(query: &Arc<Query>, node: &Profile) -> Self {
        Self { query: query.clone(), node: node.clone(), file: None }
    }

    pub(crate) fn query(&self) -> &Arc<Query> {
        &self.query
    }

    /// Makes the file now, so that clones share it.
    pub(crate) fn opened(mut self) -> Result<Self> {
        self.file()?;
        Ok(self)
    }

    fn file(&mut self) -> Result<&Arc<SpillFile>> {
        let file = match self.file.take() {
            Some(file) => file,
            None => SpillFile::create(&self.query.spill_dir())?,
        };
        Ok(self.file.insert(file))
    }

    /// Writes the given rows of `columns`, in the given order, and appends their blocks to `blocks`.
    pub(crate) fn write(
        &mut self,
        cx: &Context,
        columns: &[Column],
        rows: &ScalarBuffer<u32>,
        blocks: &mut Vec<Block>,
    ) -> Result<()> {
        let (batch_rows, mut bytes) = (cx.options().batch_rows, Vec::new());
        for start in (0..rows.len()).step_by(batch_rows) {
            self.query.check_cancelled()?;
            let rows = rows.slice(start, batch_rows.min(rows.len() - start));
            let batch = columns.iter().map(|column| column.rows(cx, &rows).flatten(cx));
            let batch = batch.collect::<Result<Vec<_>>>()?;
            for (block, about_bytes) in cut(cx, &batch, rows.len()) {
                bytes.clear();
                bytes.reserve(about_bytes);
                for column in &batch {
                    codec::encode(cx, &column.slice(cx, block.start, block.len()), &mut bytes)?;
                }
                blocks.push(self.append(&bytes, block.len())?);
            }
        }
        Ok(())
    }

    fn append(&mut self, bytes: &[u8], rows: usize) -> Result<Block> {
        let file = self.file()?.clone();
        let offset = file.append(bytes)?;
        self.node.record_spill(bytes.len());
        Ok(Block { file, offset, bytes: bytes.len(), rows })
    }
}

/// Cuts a batch into the rows of blocks, each with about its size. Only a lone row can be large.
fn cut(cx: &Context, batch: &[Flat], rows: usize) -> Vec<(Range<usize>, usize)> {
    let slot_bytes = |column: &Flat| {
        match_ints!(&column.values, ints => size_of_val(&ints[0]),
            Values::Bool(_) => 1,
            Values::F64(_) => size_of::<f64>(),
            Values::Bytes(_) => size_of::<u128>(),
            Values::Opaque(array) => copied_bytes(array) / rows,
        )
    };
    let mut sizes = cx.filled(rows, batch.iter().map(slot_bytes).sum::<usize>() as u64);
    for column in batch {
        if let Values::Bytes(strings) = &column.values {
            let lens = strings.views.iter().map(|&view| view_len(view) as u64);
            sizes.iter_mut().zip(lens).for_each(|(size, len)| *size += len);
        }
    }
    let most = BLOCK_BYTES.max(batch.len() * BLOCK_BYTES_A_COLUMN);
    let (mut blocks, mut start, mut bytes) = (Vec::new(), 0, 0);
    for (row, &size) in sizes.iter().enumerate() {
        if row > start && bytes + size as usize > most {
            blocks.push((start..row, std::mem::take(&mut bytes)));
            start = row;
        }
        bytes += size as usize;
    }
    blocks.push((start..rows, bytes));
    blocks
}
