//! The rest of a column chunk, decoded once and kept on local disk in place of its pages.

use std::ops::Range;
use std::sync::Arc;

use arrow::buffer::MutableBuffer;
use photic_kernels::context::Context;
use photic_kernels::spill::{SpillFile, codec};
use photic_kernels::vector::Vector;

use super::rows::WantedRows;
use crate::error::Fault;

/// Blocks are gathered into writes of about this size.
const WRITE_BYTES: usize = 256 << 10;

/// Blocks of values, in the order of their rows. Each read must lie within one.
pub(crate) struct SpilledColumn {
    file: Arc<SpillFile>,
    blocks: Vec<Block>,
}

struct Block {
    rows: Range<usize>,
    offset: u64,
    bytes: usize,
}

impl SpilledColumn {
    /// Spills what `read` gives for each of `blocks`. None if that fails or passes `most_bytes`.
    pub(crate) fn write(
        cx: &Context,
        file: &Arc<SpillFile>,
        blocks: &[Range<usize>],
        most_bytes: usize,
        mut read: impl FnMut(&WantedRows) -> Result<Vector, Fault>,
    ) -> Option<Self> {
        let (mut written, mut unwritten) = (Vec::new(), Vec::new());
        let (mut bytes, mut room) = (Vec::new(), most_bytes);
        for (at, rows) in blocks.iter().enumerate() {
            let (values, start) = (read(&WantedRows::all(rows.clone())).ok()?, bytes.len());
            codec::encode(cx, &values.flatten(cx).ok()?, &mut bytes).ok()?;
            let len = bytes.len() - start;
            room = room.checked_sub(len)?;
            unwritten.push(Block { rows: rows.clone(), offset: start as u64, bytes: len });
            if bytes.len() >= WRITE_BYTES || at + 1 == blocks.len() {
                let base = file.append(&bytes).ok()?;
                let placed = |block: Block| Block { offset: base + block.offset, ..block };
                written.extend(unwritten.drain(..).map(placed));
                bytes.clear();
            }
        }
        Some(Self { file: file.clone(), blocks: written })
    }

    pub(super) fn read(&self, cx: &Context, rows: &WantedRows) -> Result<Vector, Fault> {
        let span = rows.span();
        let block = &self.blocks[self.blocks.partition_point(|it| it.rows.end <= span.start)];
        let read = || -> photic_kernels::Result<_> {
            let mut bytes = MutableBuffer::from_len_zeroed(block.bytes);
            self.file.read_at(block.offset, &mut bytes)?;
            let all = codec::decode(cx, bytes.into(), block.rows.len())?.swap_remove(0);
            let values = all.slice(cx, span.start - block.rows.start, span.len());
            match rows.mask() {
                Some(mask) => values.compact(cx, mask),
                None => Ok(values),
            }
        };
        read().map(Vector::Flat).map_err(|cause| Fault::Storage(cause.into()))
    }
}
