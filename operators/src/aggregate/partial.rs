//! One worker's groups so far: a live table, and the chunks that it has set aside.

use std::sync::Arc;

use photic_kernels::context::Context;
use photic_kernels::vector::{Flat, Vector};

use super::grouper::Grouper;
use super::recipe::Shape;
use super::state::{Accumulator, Groups};
use crate::Result;

/// The number of hash partitions. Ten million groups then merge in tables that fit an L2 cache.
pub(super) const PARTITIONS: usize = 256;

/// Groups at which a table is about to leave the L2 cache, and must earn the right to grow.
const CACHED_GROUPS: usize = 1 << 16;

/// A table past the cache goes on growing while it finds at least one in this many rows there
/// already. With keys drawn evenly, that lets about a million groups stay in one table.
const ROWS_PER_HIT: usize = 48;

/// Groups at which a table is set aside however well it does, because nearly every lookup then
/// goes to main memory.
const MOST_GROUPS: usize = 1 << 22;

/// Finished groups, as columns: the keys, then each state's.
#[derive(Debug)]
pub(super) struct Chunk {
    pub(super) columns: Vec<Flat>,
    /// One a group.
    pub(super) hashes: Vec<u32>,
    /// Partition `p` is the groups `starts[p]..starts[p + 1]`. Empty until partitioned.
    pub(super) starts: Vec<u32>,
}

impl Chunk {
    pub(super) fn len(&self) -> usize {
        self.hashes.len()
    }

    /// The same groups in order of partition.
    pub(super) fn partitioned(self, cx: &Context) -> Result<Self> {
        if !self.starts.is_empty() {
            return Ok(self);
        }
        // The low bits, because a table takes its slots from the high ones.
        let partition = |hash: u32| hash as usize % PARTITIONS;
        let mut starts = vec![0; PARTITIONS + 1];
        self.hashes.iter().for_each(|&hash| starts[partition(hash) + 1] += 1);
        (0..PARTITIONS).for_each(|p| starts[p + 1] += starts[p]);

        let mut next: [u32; PARTITIONS] = std::array::from_fn(|p| starts[p]);
        let mut order = cx.draft(self.len());
        for (group, &hash) in self.hashes.iter().enumerate() {
            order[next[partition(hash)] as usize] = group as u32;
            next[partition(hash)] += 1;
        }
        let columns = self.columns.iter().map(|column| column.gather(cx, &order));
        let hashes = order.iter().map(|&group| self.hashes[group as usize]).collect();
        Ok(Self { columns: columns.collect::<Result<_>>()?, hashes, starts })
    }
}

/// Groups and their partial states.
pub(super) struct Partial {
    shape: Arc<Shape>,
    grouper: Grouper,
    accumulators: Vec<Box<dyn Accumulator>>,
    chunks: Vec<Chunk>,
}

impl Partial {
    pub(super) fn new(shape: &Arc<Shape>) -> Self {
        Self {
            shape: shape.clone(),
            grouper: Grouper::new(&shape.key_types),
            accumulators: shape.states.iter().map(|state| state.accumulator()).collect(),
            chunks: Vec::new(),
        }
    }

    pub(super) fn shape(&self) -> &Arc<Shape> {
        &self.shape
    }

    /// Finds or makes the group of each row.
    pub(super) fn assign(&mut self, cx: &Context, keys: &[Vector], rows: usize) -> Result<Groups> {
        self.grouper.assign(cx, keys, rows)
    }

    /// Adds one value a row to a state.
    pub(super) fn update(
        &mut self,
        cx: &Context,
        state: usize,
        groups: &Groups,
        values: Option<&Vector>,
    ) -> Result<()> {
        self.accumulators[state].update(cx, groups, values)
    }

    /// Makes room for `groups` groups, so that the table need not grow.
    pub(super) fn reserve(&mut self, groups: usize) {
        self.grouper.reserve(groups);
    }

    /// Adds groups from another table of this shape, given as a chunk's columns and hashes.
    pub(super) fn merge(&mut self, cx: &Context, columns: &[Flat], hashes: &[u32]) -> Result<()> {
        let (keys, mut states) = columns.split_at(self.shape.key_types.len());
        let groups = self.grouper.assign_hashed(cx, keys, hashes)?;
        for (accumulator, kind) in self.accumulators.iter_mut().zip(&self.shape.states) {
            let (own, rest) = states.split_at(kind.width());
            accumulator.merge(cx, &groups, own)?;
            states = rest;
        }
        Ok(())
    }

    /// Starts a new table if lookups in this one cost more than they save.
    pub(super) fn set_aside_if_large(&mut self, cx: &Context) -> Result<()> {
        let (groups, lookups) = (self.grouper.len(), self.grouper.lookups());
        let rarely_hits = lookups.saturating_sub(groups) * ROWS_PER_HIT < lookups;
        // Tests shrink batches to reach with few rows what real queries reach with many.
        let scale = |groups: usize| groups.min(groups / 4096 * cx.switches().batch_rows);
        if groups >= scale(MOST_GROUPS) || (groups >= scale(CACHED_GROUPS) && rarely_hits) {
            let chunk = self.take_table(cx)?.partitioned(cx)?;
            self.chunks.push(chunk);
        }
        Ok(())
    }

    /// Empties the live table into a chunk.
    pub(super) fn take_table(&mut self, cx: &Context) -> Result<Chunk> {
        let (mut columns, hashes) = self.grouper.take()?;
        for (accumulator, kind) in self.accumulators.iter_mut().zip(&self.shape.states) {
            let full = std::mem::replace(accumulator, kind.accumulator());
            full.finish(cx, hashes.len(), &mut columns)?;
        }
        Ok(Chunk { columns, hashes, starts: Vec::new() })
    }

    /// Every group, in chunks that may share keys.
    pub(super) fn into_chunks(mut self, cx: &Context) -> Result<Vec<Chunk>> {
        if self.grouper.len() > 0 {
            let last = self.take_table(cx)?;
            self.chunks.push(last);
        }
        Ok(self.chunks)
    }
}
