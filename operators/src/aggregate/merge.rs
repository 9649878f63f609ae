//! Combines the workers' partial groups, a range of hash partitions at a time.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use photic_kernels::context::Context;
use photic_kernels::source::{Morsel, Morsels};
use photic_kernels::vector::{Batch, Flat};
use rayon::prelude::*;

use super::partial::{Chunk, PARTITIONS, Partial};
use super::recipe::Shape;
use crate::run::{Query, batches_of, morsels_of};
use crate::{Profile, Result};

/// Batches' worth of partial groups that one morsel merges, if partitions are that fine. Its
/// table then stays in the L2 cache.
const BATCHES_PER_MERGE: usize = 4;

/// One row a group: its keys, then the outputs of the partials' shape.
pub(super) fn groups(query: &Query, node: &Profile, partials: Vec<Partial>) -> Result<Morsels> {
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

    let total: usize = chunks.iter().map(Chunk::len).sum();
    let wanted = total.div_ceil(BATCHES_PER_MERGE * query.switches.batch_rows);
    // Without keys every merge has the one group, even a merge that is given nothing.
    let most = if shape.key_types.is_empty() { 1 } else { PARTITIONS };
    let merges = wanted.next_power_of_two().min(most);
    if merges > 1 {
        let partitioned = chunks.into_par_iter().map(|chunk| chunk.partitioned(&query.context()));
        chunks = partitioned.collect::<Result<_>>()?;
    }
    node.record(0, started.elapsed());

    let (chunks, step): (Arc<[Chunk]>, _) = (chunks.into(), PARTITIONS / merges);
    Ok(morsels_of((0..PARTITIONS).step_by(step).map(move |first| Merge {
        shape: shape.clone(),
        chunks: chunks.clone(),
        partitions: first..first + step,
        merged: None,
        done: 0,
    })))
}

/// Merges some partitions on its first call, and then returns their groups.
struct Merge {
    shape: Arc<Shape>,
    chunks: Arc<[Chunk]>,
    partitions: Range<usize>,
    merged: Option<Chunk>,
    done: usize,
}

impl Merge {
    fn share(&self, chunk: &Chunk) -> Range<usize> {
        if self.partitions.len() == PARTITIONS {
            return 0..chunk.len();
        }
        chunk.starts[self.partitions.start] as usize..chunk.starts[self.partitions.end] as usize
    }

    fn merge(&self, cx: &Context) -> Result<Chunk> {
        let batch_rows = cx.switches().batch_rows;
        let mut table = Partial::new(&self.shape);
        table.reserve(self.chunks.iter().map(|chunk| self.share(chunk).len()).sum());
        let mut columns = Vec::new();
        for chunk in self.chunks.iter() {
            let share = self.share(chunk);
            for start in share.clone().step_by(batch_rows) {
                let len = batch_rows.min(share.end - start);
                columns.clear();
                columns.extend(chunk.columns.iter().map(|column| column.slice(cx, start, len)));
                table.merge(cx, &columns, &chunk.hashes[start..start + len])?;
            }
        }
        table.take_table(cx)
    }
}

impl Morsel for Merge {
    fn next(&mut self, cx: &Context, output: &mut Batch) -> Result<bool> {
        let merged = match &self.merged {
            Some(merged) => merged,
            None => self.merged.insert(self.merge(cx)?),
        };
        let rows = self.done..merged.len().min(self.done + cx.switches().batch_rows);
        self.done = rows.end;
        if rows.is_empty() {
            return Ok(false);
        }
        emit(cx, &self.shape, &merged.columns, rows, output).map(|()| true)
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
