//! Combines the workers' partial groups, a range of hashes or of keys at a time.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use photic_expr::source::{Morsel, Morsels};
use photic_kernels::context::Context;
use photic_kernels::vector::Batch;

use super::chunk::{Chunk, PARTITIONS};
use super::layout::TableLayout;
use super::output::{Merged, emit};
use super::partial::PartialTable;
use super::spilled;
use crate::runtime::spill::{HashPartitioner, Spiller};
use crate::runtime::{Query, batches_of, holding, morsels_of};
use crate::{Profile, Result, parallel};

/// Batches' worth of partial groups that one morsel merges, if partitions are that fine. Its
/// table then stays in the L2 cache.
const BATCHES_PER_MERGE: usize = 4;

/// How often a merge of ascending chunks picks the one with the least key. Chunks that interleave
/// more finely than this are quicker taken whole, which makes the table hash them.
const MOST_TURNS: usize = 64;

/// One row a group: its keys, then the outputs of the partials' layout.
/// `memory` is what the partials hold.
pub(super) fn groups(
    query: &Arc<Query>,
    node: &Profile,
    mut partials: Vec<PartialTable>,
    memory: impl Send + 'static,
) -> Result<Morsels> {
    if partials.iter().all(|partial| partial.spilled.is_empty()) {
        return Ok(holding(in_memory(query, node, partials)?, memory));
    }
    let (spiller, layout) = (Spiller::new(query, node), partials[0].layout().clone());
    let spill = |partial: &mut PartialTable| partial.spill(&query.context(), &mut spiller.clone());
    parallel::map::<_, _, Result<()>>(&mut partials, spill)?;
    let parts =
        HashPartitioner::into_partitions(partials.into_iter().map(|partial| partial.spilled));
    Ok(spilled::groups(spiller, layout, parts))
}

fn in_memory(query: &Query, node: &Profile, partials: Vec<PartialTable>) -> Result<Morsels> {
    let started = Instant::now();
    let layout = partials[0].layout().clone();
    let chunks = partials.into_iter().map(|partial| partial.into_chunks(&query.context()));
    let mut chunks: Vec<_> = chunks.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();

    if chunks.len() == 1 {
        let only = chunks.remove(0);
        return Ok(batches_of(only.len(), move |cx, groups, output| {
            emit(cx, &layout, &only.columns, groups, output)
        }));
    }

    let groups_a_merge = BATCHES_PER_MERGE * query.options.batch_rows;
    let total: usize = chunks.iter().map(Chunk::len).sum();
    let shares = if chunks.iter().all(Chunk::is_ascending) {
        key_ranges(&chunks, groups_a_merge)
    } else if total <= groups_a_merge || layout.key_types.is_empty() {
        vec![Share::All]
    } else {
        chunks = partitioned(query, chunks)?;
        let step = PARTITIONS / total.div_ceil(groups_a_merge).next_power_of_two().min(PARTITIONS);
        (0..PARTITIONS).step_by(step).map(|first| Share::Partitions(first..first + step)).collect()
    };
    node.record(0, started.elapsed());

    let chunks: Arc<[Chunk]> = chunks.into();
    Ok(morsels_of(shares.into_iter().map(move |share| Merge {
        layout: layout.clone(),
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
    let pieces: Result<Vec<_>> =
        parallel::map(pieces, |(chunk, piece)| chunk.partition(&query.context(), piece));
    ready.extend(pieces?);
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
    layout: Arc<TableLayout>,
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
        let mut table = PartialTable::new(&self.layout);
        let by_key = matches!(self.share, Share::Keys(_));
        if !by_key {
            table.reserve(parts.iter().map(|(_, groups)| groups.len()).sum());
        }
        let mut turns_left = if by_key { MOST_TURNS } else { 0 };
        while !parts.is_empty() {
            let run = if turns_left > 0 { lead_with_least(&mut parts) } else { usize::MAX };
            turns_left = turns_left.saturating_sub(1);
            let (chunk, groups) = parts.last_mut().expect("there is a part");
            let end = groups.start + run.min(groups.len()).min(cx.options().batch_rows);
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
        merged.next(cx, &self.layout, output)
    }
}
