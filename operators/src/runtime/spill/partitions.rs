//! Deals rows to disk by the hash of their keys, so that equal keys can be read back together.
//!
//! A part that is still too large is dealt again, by other bits. That cannot divide the rows of one
//! key, so a part that has kept most of its parent's rows is left for its operator to cope with.

use photic_kernels::context::Context;
use photic_kernels::slice::mix;

use super::{Block, Spiller, load};
use crate::Result;
use crate::groups::group_hashes;
use crate::runtime::Rows;

/// Parts at each level. Two levels divide a terabyte into parts of 256 MB.
const PARTS: usize = 64;

/// Levels after which the 32 bits of a hash have little more to give.
const LEVELS: u8 = 4;

/// Batches that are dealt together: few enough to stay in cache, and half a batch for each part.
const BATCHES_A_DEAL: usize = PARTS / 2;

/// What a loaded row takes beside its values, in a hash table or as a sort's entries.
const INDEX_BYTES_A_ROW: usize = 40;

/// The blocks of each part, while rows are being dealt.
#[derive(Default)]
pub(crate) struct Partitions {
    level: u8,
    /// Empty until the first row.
    parts: Vec<Vec<Block>>,
}

impl Partitions {
    pub(crate) fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// Deals `rows` by the columns `keys`.
    pub(crate) fn write(
        &mut self,
        cx: &Context,
        spiller: &mut Spiller,
        rows: &Rows,
        keys: &[usize],
    ) -> Result<()> {
        let step = BATCHES_A_DEAL * cx.options().batch_rows;
        for start in (0..rows.len).step_by(step) {
            let len = step.min(rows.len - start);
            let keys = keys.iter().map(|&key| rows.columns[key].slice(cx, start, len).flatten(cx));
            let hashes = group_hashes(cx, &keys.collect::<Result<Vec<_>>>()?, len);
            // Mixed afresh, so that a part's hashes still spread over a table's slots.
            let part = |hash: u32| mix(self.level.into(), hash.into()) as usize % PARTS;
            let parts = cx.map(&hashes, |hash| part(hash) as u8);

            let mut ends = [0; PARTS + 1];
            parts.iter().for_each(|&part| ends[usize::from(part) + 1] += 1);
            (0..PARTS).for_each(|part| ends[part + 1] += ends[part]);
            let (mut next, mut order) = (ends, cx.draft(len));
            for (row, &part) in (start..).zip(parts.iter()) {
                order[next[usize::from(part)]] = row as u32;
                next[usize::from(part)] += 1;
            }
            let order = order.freeze();
            self.parts.resize_with(PARTS, Vec::new);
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

    /// Every part, empty ones too, of rows that were dealt at one level.
    pub(crate) fn into_parts(all: impl IntoIterator<Item = Self>) -> Vec<Part> {
        let mut parts: Vec<_> = (0..PARTS).map(|_| Part::default()).collect();
        for dealt in all {
            for (part, blocks) in parts.iter_mut().zip(dealt.parts) {
                part.blocks.extend(blocks);
                part.level = dealt.level;
            }
        }
        let rows: usize = parts.iter().map(Part::rows).sum();
        parts.iter_mut().for_each(|part| part.has_shrunk = part.rows() <= rows / 2);
        parts
    }
}

/// Spilled rows that share no key with any other part of their level.
#[derive(Default)]
pub(crate) struct Part {
    pub(crate) blocks: Vec<Block>,
    level: u8,
    has_shrunk: bool,
}

impl Part {
    pub(crate) fn rows(&self) -> usize {
        self.blocks.iter().map(|block| block.rows).sum()
    }

    /// The memory that the rows take once they are loaded and indexed.
    pub(crate) fn footprint(&self) -> usize {
        self.blocks.iter().map(Block::footprint).sum()
    }

    /// Whether the part exceeds `room`, and dealing it again is likely to help.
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

    /// Deals the rows again, holding no more than `room` at a time.
    pub(crate) fn split(
        self,
        cx: &Context,
        mut spiller: Spiller,
        keys: &[usize],
        room: usize,
    ) -> Result<Vec<Self>> {
        let (mut dealt, mut done) = (Partitions { level: self.level + 1, parts: Vec::new() }, 0);
        while done < self.blocks.len() {
            let blocks = &self.blocks[done..][..self.blocks_within(done, room)];
            let rows = load(spiller.query(), cx, blocks)?;
            dealt.write(cx, &mut spiller, &rows, keys)?;
            done += blocks.len();
        }
        Ok(Partitions::into_parts([dealt]))
    }
}

impl Block {
    /// The memory that the rows take once they are loaded and indexed.
    pub(crate) fn footprint(&self) -> usize {
        2 * self.bytes + INDEX_BYTES_A_ROW * self.rows
    }
}
