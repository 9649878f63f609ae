//! Combines the workers' partial groups, a range of hashes or of keys at a time.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use photic_expr::source::{Morsel, Morsels};
use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, Flat};
use rayon::prelude::*;

use super::chunk::{Chunk, PARTITIONS};
use super::partial::Partial;
use super::recipe::Shape;
use super::spilled;
use crate::runtime::memory;
use crate::runtime::spill::{Partitions, Spiller};
use crate::runtime::{Query, batches_of, morsels_of};
use crate::{Profile, Result};

/// Batches' worth of partial groups that one morsel merges, if partitions are that fine. Its
/// table then stays in the L2 cache.
const BATCHES_PER_MERGE: usize = 4;

/// How often a merge of ascending chunks picks the one with the least key. Chunks that interleave
/// more finely than this are quicker taken whole, which makes the table hash them.
const MOST_TURNS: usize = 64;

/// One row a group: its keys, then the outputs of the partials' shape.
/// `memory` is what the partials hold.
pub(super) fn groups(
    query: &Arc<Query>,
    node: &Profile,
    mut partials: Vec<Partial>,
    memory: impl Send + 'static,
) -> Result<Morsels> {
    if partials.iter().all(|partial| partial.spilled.is_empty()) {
        return Ok(memory::holding(in_memory(query, node, partials)?, memory));
    }
    let (spiller, shape) = (Spiller::new(query, node), partials[0].shape().clone());
    let spill = |partial: &mut Partial| partial.spill(&query.context(), &mut spiller.clone());
    partials.par_iter_mut().try_for_each(spill)?;
    let parts = Partitions::into_parts(partials.into_iter().map(|partial| partial.spilled));
    Ok(spilled::groups(spiller, shape, parts))
}

fn in_memory(query: &Query, node: &Profile, partials: Vec<Partial>) -> Result<Morsels> {
    let started = Instant::now();
    let shape = partials[0].shape().clone();
    let chunks = partials.into_iter().map(|partial| partial.into_chunks(&query.context()));
    let mut chunks: Vec<_> = chunks.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();

    if chunks.len() == 1 {
        let only = chunks.remove(0);
        return Ok(batches_of(only.len(), move |cx, groups, output| {
            emit(cx, &shape, &only.columns, groups, output)
        }));
    }

    let groups_a_merge = BATCHES_PER_MERGE * query.options.batch_rows;
    let total: usize = chunks.iter().map(Chunk::len).sum();
    let shares = if chunks.iter().all(Chunk::is_ascending) {
        key_ranges(&chunks, groups_a_merge)
    } else if total <= groups_a_merge || shape.key_types.is_empty() {
        vec![Share::All]
    } else {
        chunks = partitioned(query, chunks)?;
        let step = PARTITIONS / total.div_ceil(groups_a_merge).next_power_of_two().min(PARTITIONS);
        (0..PARTITIONS).step_by(step).map(|first| Share::Partitions(first..first + step)).collect()
    };
    node.record(0, started.elapsed());

    let chunks: Arc<[Chunk]> = chunks.into();
    Ok(morsels_of(shares.into_iter().map(move |share| Merge {
        shape: shape.clone(),
        chunks: chunks.clone(),
        share,
        merged: None,
    })))
}

/// The same groups in partitioned chunks. Threads share pieces, since one chunk may hold most groups.
fn partitioned(query: &Query, chunks: Vec<Chunk>) -> Result<Vec<Chunk>> {
    let (mut ready, whole): (Vec<_>, Vec<_>) = chunks.into_iter().partition(Chunk::is_partitioned);
    let pieces = whole.into_iter().map(Arc::new).flat_map(|chunk| {
        chunk.pieces(query.options.batch_rows).map(move |piece| (chunk.clone(), piece))
    });
    let pieces = pieces.collect::<Vec<_>>().into_par_iter().with_max_len(1);
    let pieces = pieces.map(|(chunk, piece)| chunk.partition(&query.context(), piece));
    ready.extend(pieces.collect::<Result<Vec<_>>>()?);
    Ok(ready)
}

/// Some of the groups, by a rule that puts equal keys of all chunks together.
enum Share {
    All,
    Partitions(Range<usize>),
    Keys(Range<i128>),
}

/// Ranges that cover the keys of ascending chunks, with about `groups` groups in each.
fn key_ranges(chunks: &[Chunk], groups: usize) -> Vec<Share> {
    let samples = |chunk: &Chunk| -> Vec<_> {
        (0..chunk.len()).step_by(groups).map(|group| chunk.key(group)).collect()
    };
    let mut bounds: Vec<_> = chunks.iter().flat_map(samples).chain([i128::MAX]).collect();
    bounds.sort_unstable();
    bounds.dedup();
    bounds.windows(2).map(|ends| Share::Keys(ends[0]..ends[1])).collect()
}

/// Merges one share on its first call, and then returns its groups.
struct Merge {
    shape: Arc<Shape>,
    chunks: Arc<[Chunk]>,
    share: Share,
    merged: Option<Merged>,
}

impl Merge {
    fn merge(&self, cx: &Context) -> Result<Chunk> {
        let parts = self.chunks.iter().map(|chunk| match &self.share {
            Share::All => (chunk, 0..chunk.len()),
            Share::Partitions(partitions) => (chunk, chunk.groups_in(partitions)),
            Share::Keys(keys) => {
                (chunk, chunk.groups_below(keys.start)..chunk.groups_below(keys.end))
            }
        });
        let mut parts: Vec<_> = parts.filter(|(_, groups)| !groups.is_empty()).collect();
        let mut table = Partial::new(&self.shape);
        let by_key = matches!(self.share, Share::Keys(_));
        if !by_key {
            table.reserve(parts.iter().map(|(_, groups)| groups.len()).sum());
        }
        let mut turns_left = if by_key { MOST_TURNS } else { 0 };
        while !parts.is_empty() {
            let stretch = if turns_left > 0 { lead_with_least(&mut parts) } else { usize::MAX };
            turns_left = turns_left.saturating_sub(1);
            let (chunk, groups) = parts.last_mut().expect("there is a part");
            let end = groups.start + stretch.min(groups.len()).min(cx.options().batch_rows);
            table.merge(cx, chunk, groups.start..end)?;
            groups.start = end;
            parts.pop_if(|(_, groups)| groups.start == groups.end);
        }
        table.take_table(cx)
    }
}

/// Moves the part with the least key to the end, and says how many of its groups to take. Taking
/// no more than precede the other parts keeps the merged keys ascending.
fn lead_with_least(parts: &mut [(&Chunk, Range<usize>)]) -> usize {
    let next_key = |(chunk, groups): &(&Chunk, Range<usize>)| chunk.key(groups.start);
    parts.sort_by_key(|part| Reverse(next_key(part)));
    let [.., second, (chunk, groups)] = parts else { return usize::MAX };
    chunk.groups_below(next_key(second) + 1) - groups.start
}

impl Morsel for Merge {
    fn next(&mut self, cx: &Context, output: &mut Batch) -> Result<bool> {
        let merged = match &mut self.merged {
            Some(merged) => merged,
            None => self.merged.insert(Merged::new(self.merge(cx)?)),
        };
        merged.next(cx, &self.shape, output)
    }
}

/// Finished groups, on their way out.
pub(super) struct Merged {
    groups: Chunk,
    done: usize,
}

impl Merged {
    pub(super) fn new(groups: Chunk) -> Self {
        Self { groups, done: 0 }
    }

    /// As [`Morsel::next`].
    pub(super) fn next(&mut self, cx: &Context, shape: &Shape, output: &mut Batch) -> Result<bool> {
        let rows = self.done..self.groups.len().min(self.done + cx.options().batch_rows);
        self.done = rows.end;
        if rows.is_empty() {
            return Ok(false);
        }
        emit(cx, shape, &self.groups.columns, rows, output).map(|()| true)
    }
}

/// Fills `output` with the keys and results of some of a chunk's groups.
fn emit(
    cx: &Context,
    shape: &Shape,
    columns: &[Flat],
    groups: Range<usize>,
    output: &mut Batch,
) -> Result<()> {
    output.reset(groups.len());
    let slice = |column: &Flat| column.slice(cx, groups.start, groups.len());
    let (keys, states) = columns.split_at(shape.key_types.len());
    output.columns.extend(keys.iter().map(|key| slice(key).into()));
    for result in &shape.outputs {
        let column = |state: usize, part: usize| {
            let first: usize = shape.states[..state].iter().map(|kind| kind.width()).sum();
            slice(&states[first + part])
        };
        output.columns.push(result.compute(cx, column)?.into());
    }
    Ok(())
}
