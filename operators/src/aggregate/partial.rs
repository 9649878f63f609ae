//! One worker's groups so far: a live table, the chunks that it has set aside, and those on disk.

use std::ops::Range;
use std::sync::Arc;

use photic_expr::aggregates::{Accumulator, GroupIds};
use photic_kernels::context::Context;
use photic_kernels::vector::{Flat, Vector};

use super::chunk::Chunk;
use super::layout::TableLayout;
use crate::groups::Grouper;
use crate::runtime::spill::{HashPartitioner, Spiller};
use crate::{Error, Result};

/// Groups at which a table is about to leave the L2 cache, and must earn the right to grow.
const CACHED_GROUPS: usize = 1 << 16;

/// A table past the cache goes on growing while it finds at least one in this many rows there
/// already. With keys drawn evenly, that lets about a million groups stay in one table.
const ROWS_PER_HIT: usize = 48;

/// Groups at which a table is set aside however well it does, because nearly every lookup then
/// goes to main memory.
const MOST_GROUPS: usize = 1 << 22;

/// What a column of a state takes for each group: most are 64 bits, and they double as they grow.
const STATE_BYTES: usize = 16;

/// Groups and their partial states.
pub(super) struct PartialTable {
    layout: Arc<TableLayout>,
    /// None when there are no keys, and so exactly one group.
    grouper: Option<Grouper>,
    accumulators: Vec<Box<dyn Accumulator>>,
    chunks: Vec<Chunk>,
    chunk_bytes: usize,
    pub(super) spilled: HashPartitioner,
    /// Whether the last chunk was large, and ascending.
    has_ascended_long: bool,
}

impl PartialTable {
    pub(super) fn new(layout: &Arc<TableLayout>) -> Self {
        Self {
            layout: layout.clone(),
            grouper: (!layout.key_types.is_empty()).then(|| Grouper::new(&layout.key_types)),
            accumulators: layout.states.iter().map(|state| state.accumulator()).collect(),
            chunks: Vec::new(),
            chunk_bytes: 0,
            spilled: HashPartitioner::default(),
            has_ascended_long: false,
        }
    }

    pub(super) fn layout(&self) -> &Arc<TableLayout> {
        &self.layout
    }

    /// The groups in the live table.
    fn len(&self) -> usize {
        self.grouper.as_ref().map_or(1, Grouper::len)
    }

    /// The most memory that the groups take until they have grown again, in bytes.
    pub(super) fn footprint(&self) -> usize {
        let columns = self.layout.width_of(self.layout.states.len());
        let pooled: usize = self.accumulators.iter().map(|state| state.heap_bytes()).sum();
        let keys = self.grouper.as_ref().map_or(0, Grouper::footprint);
        self.chunk_bytes + keys + self.len() * columns * STATE_BYTES + pooled
    }

    /// Spills every group by hash partition, and frees the table.
    pub(super) fn spill(&mut self, cx: &Context, spiller: &mut Spiller) -> Result<()> {
        let mut full = std::mem::replace(self, Self::new(&self.layout));
        self.spilled = std::mem::take(&mut full.spilled);
        for chunk in full.into_chunks(cx)? {
            self.spilled.write(cx, spiller, &chunk.into_rows(), &self.layout.key_columns())?;
        }
        Ok(())
    }

    /// Finds or makes the group of each row.
    pub(super) fn assign(
        &mut self,
        cx: &Context,
        keys: &[Vector],
        rows: usize,
    ) -> Result<GroupIds> {
        // Keys that have long ascended may start over, as in another sorted file. A new table keeps
        // every chunk ascending, which spares the merge all hashing.
        if self.has_ascended_long && self.grouper.as_ref().is_some_and(|g| g.starts_over(keys)) {
            let chunk = self.take_table(cx)?;
            self.chunk_bytes += chunk.allocated_bytes();
            self.chunks.push(chunk);
            self.has_ascended_long = false;
        }
        let Some(grouper) = &mut self.grouper else { return Ok(GroupIds::single(cx, rows)) };
        Ok(GroupIds::new(grouper.assign(cx, keys, rows)?.freeze(), grouper.len()))
    }

    /// Adds rows to a state.
    pub(super) fn update(
        &mut self,
        cx: &Context,
        state: usize,
        groups: &GroupIds,
        arguments: &[Vector],
    ) -> Result<()> {
        self.accumulators[state].update(cx, groups, arguments)
    }

    /// Adds one state a row to a state, from the first of `columns`, which an earlier phase gave.
    pub(super) fn merge_state(
        &mut self,
        cx: &Context,
        state: usize,
        groups: &GroupIds,
        columns: &[Vector],
    ) -> Result<()> {
        let fields = self.layout.states[state].fields();
        let columns = columns.iter().zip(fields).map(|(column, field)| {
            let column = column.flatten(cx)?;
            if !field.is_nullable() && column.validity.as_ref().is_some_and(|valid| !valid.all()) {
                let cause = format!("an aggregate's state has a NULL `{}`", field.name());
                return Err(Error::InvalidValue(format!("{cause}; pass states on unchanged")));
            }
            Ok(column)
        });
        self.accumulators[state].merge(cx, groups, &columns.collect::<Result<Vec<_>>>()?)
    }

    /// Prepares to [`Self::merge`] up to `groups` groups by hash.
    pub(super) fn reserve(&mut self, groups: usize) {
        self.grouper.iter_mut().for_each(|grouper| grouper.prepare_to_merge(groups));
    }

    /// Adds at most a batch of the groups of another table of this layout.
    pub(super) fn merge(&mut self, cx: &Context, chunk: &Chunk, range: Range<usize>) -> Result<()> {
        let slice = |column: &Flat| column.slice(cx, range.start, range.len());
        let columns: Vec<_> = chunk.columns.iter().map(slice).collect();
        let hashes = chunk.hashes.as_ref().map(|hashes| &hashes[range.clone()]);
        self.merge_columns(cx, &columns, range.len(), hashes)
    }

    /// Adds `len` groups, given as a chunk holds them.
    pub(super) fn merge_columns(
        &mut self,
        cx: &Context,
        columns: &[Flat],
        len: usize,
        hashes: Option<&[u32]>,
    ) -> Result<()> {
        let (keys, mut states) = columns.split_at(self.layout.key_types.len());
        let groups = match (&mut self.grouper, hashes) {
            (Some(grouper), Some(hashes)) => {
                let ids = grouper.assign_hashed(cx, keys, hashes)?;
                GroupIds::new(ids.freeze(), grouper.len())
            }
            _ => {
                let keys: Vec<_> = keys.iter().cloned().map(Vector::from).collect();
                self.assign(cx, &keys, len)?
            }
        };
        for (accumulator, kind) in self.accumulators.iter_mut().zip(&self.layout.states) {
            let (own, rest) = states.split_at(kind.fields().len());
            accumulator.merge(cx, &groups, own)?;
            states = rest;
        }
        Ok(())
    }

    /// Starts a new table if lookups in this one cost more than they save.
    pub(super) fn set_aside_if_large(&mut self, cx: &Context) -> Result<()> {
        let Some(grouper) = &self.grouper else { return Ok(()) };
        let (groups, lookups) = (grouper.len(), grouper.lookups());
        let rarely_hits = lookups.saturating_sub(groups) * ROWS_PER_HIT <= lookups;
        // Tests shrink batches to reach with few rows what real queries reach with many.
        let scale = |groups: usize| groups.min(groups / 4096 * cx.options().batch_rows);
        if groups >= scale(MOST_GROUPS) || (groups >= scale(CACHED_GROUPS) && rarely_hits) {
            let chunk = self.take_table(cx)?;
            self.has_ascended_long = chunk.is_ascending();
            self.chunk_bytes += chunk.allocated_bytes();
            // Partitioned now, while it is in cache. Ascending chunks may never need it.
            if chunk.is_ascending() {
                self.chunks.push(chunk);
            } else {
                for piece in chunk.pieces(cx.options().batch_rows) {
                    self.chunks.push(chunk.partition(cx, piece)?);
                }
            }
        }
        Ok(())
    }

    /// Empties the live table into a chunk.
    pub(super) fn take_table(&mut self, cx: &Context) -> Result<Chunk> {
        let len = self.len();
        let (mut columns, hashes) = match &mut self.grouper {
            Some(grouper) => grouper.take()?,
            None => (Vec::new(), Some(vec![0])),
        };
        for (accumulator, kind) in self.accumulators.iter_mut().zip(&self.layout.states) {
            let full = std::mem::replace(accumulator, kind.accumulator());
            full.into_state(cx, len, &mut columns)?;
        }
        Ok(Chunk::new(columns, self.layout.key_types.len(), len, hashes))
    }

    /// Every group, in chunks that may share keys.
    pub(super) fn into_chunks(mut self, cx: &Context) -> Result<Vec<Chunk>> {
        if self.len() > 0 {
            let last = self.take_table(cx)?;
            self.chunks.push(last);
        }
        Ok(self.chunks)
    }
}
