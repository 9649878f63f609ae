//! Hash partitioning to disk, so that equal keys can be read back together.
//!
//! A partition that is still too large is repartitioned, by other bits. That cannot divide the rows
//! of one key, so one that has kept most of its parent's rows is left for its operator to cope with.

use photic_kernels::context::Context;
use photic_kernels::slice::mix;

use super::spiller::{Block, Spiller, load};
use crate::Result;
use crate::groups::group_hashes;
use crate::runtime::rows::MaterializedRows;

/// Partitions at each level. Two levels divide a terabyte into partitions of 256 MB.
const FAN_OUT: usize = 64;

/// Levels after which the 32 bits of a hash have little more to give.
const LEVELS: u8 = 4;

/// Batches that are partitioned together: few enough to stay in cache, and half a batch for each partition.
const BATCHES_A_WRITE: usize = FAN_OUT / 2;

/// What a loaded row takes beside its values, in a hash table or as a sort's entries.
const INDEX_BYTES_A_ROW: usize = 40;

/// The blocks of each partition, while rows are being partitioned.
#[derive(Default)]
pub(crate) struct HashPartitioner {
    level: u8,
    /// Empty until the first row.
    parts: Vec<Vec<Block>>,
}

impl HashPartitioner {
    pub(crate) fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// Partitions `rows` by the columns `keys`.
    pub(crate) fn write(
        &mut self,
        cx: &Context,
        spiller: &mut Spiller,
        rows: &MaterializedRows,
        keys: &[usize],
    ) -> Result<()> {
        let step = BATCHES_A_WRITE * cx.options().batch_rows;
        for start in (0..rows.len).step_by(step) {
            let len = step.min(rows.len - start);
            let keys = keys.iter().map(|&key| rows.columns[key].slice(cx, start, len).flatten(cx));
            let hashes = group_hashes(cx, &keys.collect::<Result<Vec<_>>>()?, len);
            // Mixed afresh, so that a part's hashes still spread over a table's slots.
            let part = |hash: u32| mix(self.level.into(), hash.into()) as usize % FAN_OUT;
            let parts = cx.map(&hashes, |hash| part(hash) as u8);

            let mut ends = [0; FAN_OUT + 1];
            parts.iter().for_each(|&part| ends[usize::from(part) + 1] += 1);
            (0..FAN_OUT).for_each(|part| ends[part + 1] += ends[part]);
            let (mut next, mut order) = (ends, cx.draft(len));
            for (row, &part) in (start..).zip(parts.iter()) {
                order[next[usize::from(part)]] = row as u32;
                next[usize::from(part)] += 1;
            }
            let order = order.freeze();
            self.parts.resize_with(FAN_OUT, Vec::new);
            for (blocks, ends) in self.parts.iter_mut().zip(ends.windows(2)) {
                spiller.write(
                    cx,
                    &rows.columns,
                    &order.slice(ends[0], ends[1] - ends[0]),
                    blocks,
                )?;
            }
        }
        Ok(())
    }

    /// Every partition, empty ones too, of rows that were partitioned at one level.
    pub(crate) fn into_partitions(all: impl IntoIterator<Item = Self>) -> Vec<Partition> {
        let mut parts: Vec<_> = (0..FAN_OUT).map(|_| Partition::default()).collect();
        for partitioned in all {
            for (part, blocks) in parts.iter_mut().zip(partitioned.parts) {
                part.blocks.extend(blocks);
                part.level = partitioned.level;
            }
        }
        let rows: usize = parts.iter().map(Partition::rows).sum();
        parts.iter_mut().for_each(|part| part.has_shrunk = part.rows() <= rows / 2);
        parts
    }
}

/// Spilled rows that share no key with any other partition of their level.
#[derive(Default)]
pub(crate) struct Partition {
    pub(crate) blocks: Vec<Block>,
    level: u8,
    has_shrunk: bool,
}

impl Partition {
    pub(crate) fn rows(&self) -> usize {
        self.blocks.iter().map(|block| block.rows).sum()
    }

    /// The memory that the rows take once they are loaded and indexed.
    pub(crate) fn footprint(&self) -> usize {
        self.blocks.iter().map(Block::footprint).sum()
    }

    /// Whether the partition exceeds `room`, and repartitioning it is likely to help.
    pub(crate) fn needs_split(&self, room: usize) -> bool {
        self.has_shrunk && self.level + 1 < LEVELS && self.footprint() > room
    }

    /// How many of the blocks from `first` fit `room`: at least one, if there is one.
    pub(crate) fn blocks_within(&self, first: usize, room: usize) -> usize {
        let totals = self.blocks[first..].iter().scan(0, |total, block| {
            *total += block.footprint();
            Some(*total)
        });
        totals.enumerate().take_while(|&(before, total)| before == 0 || total <= room).count()
    }

    /// Repartitions the rows, holding no more than `room` at a time.
    pub(crate) fn split(
        self,
        cx: &Context,
        mut spiller: Spiller,
        keys: &[usize],
        room: usize,
    ) -> Result<Vec<Self>> {
        let (mut partitioned, mut done) =
            (HashPartitioner { level: self.level + 1, parts: Vec::new() }, 0);
        while done < self.blocks.len() {
            let blocks = &self.blocks[done..][..self.blocks_within(done, room)];
            let rows = load(spiller.query(), cx, blocks)?;
            partitioned.write(cx, &mut spiller, &rows, keys)?;
            done += blocks.len();
        }
        Ok(HashPartitioner::into_partitions([partitioned]))
    }
}

impl Block {
    /// The memory that the rows take once they are loaded and indexed.
    pub(crate) fn footprint(&self) -> usize {
        2 * self.bytes + INDEX_BYTES_A_ROW * self.rows
    }
}
