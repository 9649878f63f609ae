//! The external merge sort: merges sorted runs on disk, a range of keys at a time.
//!
//! The first row of each block is a *fence*, and stays in memory. Sorted, the fences cut the order
//! into ranges. A range's rows lie in the blocks that begin within it, and in one more of each run:
//!
//! ```text
//! run 0   |a . . . . |d . . . . . . |g . .
//! run 1     |b . . |c . . . |e . |f . . . .
//! range            [c ------------ f)           needs blocks a, d, b, c, e and f
//! ```
//!
//! A worker loads those, sorts them by radix like any rows, and keeps what lies between the two
//! fences. So ranges are merged side by side, and no two rows are ever compared. Ties go by run and
//! then by place in it, which lets a fence fall within a key that holds half the rows.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::buffer::ScalarBuffer;
use arrow::datatypes::DataType;
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, stream};
use photic_expr::Value;
use photic_expr::source::{Morsel, Morsels};
use photic_kernels::context::Context;
use photic_kernels::memory::Reservation;
use photic_kernels::vector::{Batch, Flat, FlatBuilder, Values};
use photic_plan::{Plan, SortColumn};

use super::order::sorted_rows;
use crate::Result;
use crate::runtime::spill::{BLOCK_BYTES, Block, Spiller, Workspace, load};
use crate::runtime::{MaterializedRows, Query, holding, morsels_of};

/// The memory that a range would like for each run, so that the blocks on its edges, which are
/// sorted twice, are a small part of it.
const BYTES_A_RUN: usize = 16 * BLOCK_BYTES;

/// The least that it makes do with. With more runs than that allows, some are merged beforehand.
const LEAST_BYTES_A_RUN: usize = 6 * BLOCK_BYTES;

/// The fences of a query's sorts may take one part in this many of the memory limit.
const LIMIT_PER_FENCE_BYTE: usize = 2;

/// Rows on disk, in order.
pub(super) struct Run {
    blocks: Vec<Block>,
    /// The keys of the first row of each block.
    fences: Vec<Vec<Value>>,
    /// The size of the fences, and of their copy while they are sorted.
    fence_bytes: usize,
    memory: Reservation,
    query: Arc<Query>,
}

impl Run {
    pub(super) fn new(query: &Arc<Query>) -> Self {
        let (memory, query) = (query.memory.reserve(0), query.clone());
        Self { blocks: Vec::new(), fences: Vec::new(), fence_bytes: 0, memory, query }
    }

    /// Adds rows, in the given order.
    pub(super) fn append(
        &mut self,
        cx: &Context,
        spiller: &mut Spiller,
        rows: &MaterializedRows,
        order: &ScalarBuffer<u32>,
        keys: &[SortColumn],
    ) -> Result<()> {
        spiller.write(cx, &rows.columns, order, &mut self.blocks)?;
        let (mut first, mut bytes) = (0, 0);
        for block in &self.blocks[self.fences.len()..] {
            let value = |key: &SortColumn| rows.columns[key.column].value(order[first] as usize);
            let fence: Vec<_> = keys.iter().map(value).collect();
            let text =
                fence.iter().map(|key| if let Value::Bytes(it) = key { it.len() } else { 0 });
            bytes += 2 * (size_of_val(&fence[..]) + text.sum::<usize>());
            self.fences.push(fence);
            first += block.rows;
        }
        self.fence_bytes += bytes;
        self.memory.resize(self.fence_bytes);
        let all = self.query.fence_bytes.fetch_add(bytes, Relaxed) + bytes;
        self.query.memory.check_fits("a sort by keys this long", all * LIMIT_PER_FENCE_BYTE)
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.query.fence_bytes.fetch_sub(self.fence_bytes, Relaxed);
    }
}

/// The rows of all the runs, in order of morsel.
pub(super) fn merge(spiller: Spiller, plan: &Plan, keys: &[SortColumn], runs: Vec<Run>) -> Morsels {
    let key_types = keys.iter().map(|key| plan.data_type(key.column).clone()).collect();
    let keys = keys.to_vec();
    let morsels = async move {
        let workspace = Workspace::claim(spiller.query(), runs.len() * BYTES_A_RUN).await;
        let merger = Arc::new(Merger { spiller, keys, key_types, room: workspace.bytes });
        let ranges = merger.ranges(&merger.few_enough(runs).await?)?.into_iter();
        let morsel = move |range| MergeRange { merger: merger.clone(), range, sorted: None };
        Ok(holding(morsels_of(ranges.map(morsel)), workspace))
    };
    morsels.try_flatten_stream().boxed()
}

struct Merger {
    spiller: Spiller,
    keys: Vec<SortColumn>,
    key_types: Vec<DataType>,
    /// What each worker may hold.
    room: usize,
}

/// The rows from one fence up to another.
struct Range {
    /// By run, and then in order.
    blocks: Vec<Block>,
    /// The rows of those blocks that are the fences. The last range has no end.
    start: usize,
    end: Option<usize>,
}

impl Merger {
    /// Merges runs into longer ones until a range can hold a few blocks of each.
    async fn few_enough(self: &Arc<Self>, mut runs: Vec<Run>) -> Result<Vec<Run>> {
        let (query, most) = (self.spiller.query(), (self.room / LEAST_BYTES_A_RUN).max(2));
        while runs.len() > most {
            let spiller = self.spiller.clone().opened()?;
            let mut groups = Vec::new();
            while !runs.is_empty() {
                groups.push(runs.split_off(runs.len().saturating_sub(most)));
            }
            let merge = |group| query.workers.spawn(self.clone().into_one(group, spiller.clone()));
            let merged = stream::iter(groups).map(merge).buffer_unordered(query.workers.count());
            runs = merged.try_collect().boxed().await?;
        }
        Ok(runs)
    }

    async fn into_one(self: Arc<Self>, runs: Vec<Run>, mut spiller: Spiller) -> Result<Run> {
        let (query, mut merged) = (self.spiller.query(), Run::new(self.spiller.query()));
        for range in self.ranges(&runs)? {
            query.workers.yield_now().await;
            let cx = query.context();
            let (rows, order) = self.sort(&cx, &range)?;
            merged.append(&cx, &mut spiller, &rows, &order, &self.keys)?;
        }
        Ok(merged)
    }

    fn ranges(&self, runs: &[Run]) -> Result<Vec<Range>> {
        let fences = self.runs_by_fence(runs)?;
        let (mut ranges, mut taken) = (Vec::new(), 0);
        // For each run, the blocks that begin before the range, and before its end.
        let mut before = vec![0_usize; runs.len()];
        let mut within = before.clone();
        while let Some(&first_run) = fences.get(taken) {
            let mut bytes = 0;
            while let Some(&run) = fences.get(taken).filter(|_| bytes <= self.room / 2) {
                bytes += runs[run].blocks[within[run]].footprint();
                (within[run], taken) = (within[run] + 1, taken + 1);
            }
            let (last_run, mut rows) = (fences.get(taken).copied(), 0);
            let mut range = Range { blocks: Vec::new(), start: 0, end: None };
            for (run, Run { blocks, .. }) in runs.iter().enumerate() {
                let end = within[run] + usize::from(last_run == Some(run));
                for (at, block) in blocks[..end].iter().enumerate().skip(before[run].max(1) - 1) {
                    if (run, at) == (first_run, before[run]) {
                        range.start = rows;
                    } else if at == within[run] {
                        range.end = Some(rows);
                    }
                    rows += block.rows;
                    range.blocks.push(block.clone());
                }
            }
            ranges.push(range);
            before.clone_from(&within);
        }
        Ok(ranges)
    }

    /// The run of each fence, in the order of the fences.
    fn runs_by_fence(&self, runs: &[Run]) -> Result<Vec<usize>> {
        let mut columns: Vec<_> = self.key_types.iter().map(FlatBuilder::new).collect();
        let mut owners = Vec::new();
        for (run, Run { fences, .. }) in runs.iter().enumerate() {
            for fence in fences {
                for ((column, data_type), key) in columns.iter_mut().zip(&self.key_types).zip(fence)
                {
                    column.extend(&Flat::from_value(data_type, key));
                }
                owners.push(run);
            }
        }
        let columns = columns.into_iter().map(FlatBuilder::finish).collect::<Result<_>>()?;
        let keys = self.keys.iter().enumerate().map(|(column, key)| SortColumn { column, ..*key });
        let order = stably_sorted(
            self.spiller.query(),
            &MaterializedRows::of(columns, owners.len()),
            keys,
        )?;
        Ok(order.iter().map(|&fence| owners[fence as usize]).collect())
    }

    /// The rows of a range's blocks, and the order of those that are in the range.
    fn sort(&self, cx: &Context, range: &Range) -> Result<(MaterializedRows, ScalarBuffer<u32>)> {
        let query = self.spiller.query();
        let rows = load(query, cx, &range.blocks)?;
        let order = stably_sorted(query, &rows, self.keys.iter().copied())?;
        let rank = |fence: usize| order.iter().take_while(|&&row| row as usize != fence).count();
        let (start, end) = (rank(range.start), range.end.map_or(order.len(), rank));
        Ok((rows, order.slice(start, end - start)))
    }
}

/// The order of `rows`, in which those that tie stay as they are.
fn stably_sorted(
    query: &Query,
    rows: &MaterializedRows,
    keys: impl Iterator<Item = SortColumn>,
) -> Result<ScalarBuffer<u32>> {
    let by_number = SortColumn::ascending(rows.columns.len());
    let numbers = Flat::from(Values::I32((0..rows.len as i32).collect()));
    let columns = rows.columns.iter().cloned().chain([numbers.into()]).collect();
    let keys: Vec<_> = keys.chain([by_number]).collect();
    sorted_rows(query, &MaterializedRows { columns, len: rows.len }, &keys, None)
}

/// Sorts its range on its first call, and then returns the rows.
struct MergeRange {
    merger: Arc<Merger>,
    range: Range,
    sorted: Option<(MaterializedRows, ScalarBuffer<u32>)>,
}

impl Morsel for MergeRange {
    fn next(&mut self, cx: &Context, output: &mut Batch) -> Result<bool> {
        let (rows, order) = match &mut self.sorted {
            Some(sorted) => sorted,
            None => self.sorted.insert(self.merger.sort(cx, &self.range)?),
        };
        let len = order.len().min(cx.options().batch_rows);
        rows.pick(cx, &order.slice(0, len), output);
        *order = order.slice(len, order.len() - len);
        Ok(len > 0)
    }
}
