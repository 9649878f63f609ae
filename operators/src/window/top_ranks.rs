//! A top-k per group: drops the rows that cannot rank well enough, before they are kept or sorted.
//!
//! Each worker remembers the best `k` values of the first sort key in each partition, and drops a
//! row that is behind them all. Of `n` rows in random order, about `k ln(n / k)` get through.

use std::mem::swap;

use photic_kernels::context::Context;
use photic_kernels::keys::order_prefixes;
use photic_kernels::memory::Reservation;
use photic_kernels::vector::{Batch, Bitmap};
use photic_plan::{Plan, SortColumn, TopRanks, Window};

use crate::Result;
use crate::groups::Grouper;
use crate::runtime::memory::MemoryBudget;
use crate::runtime::{Operator, Step};

/// The most ranks. A row that gets through moves up to this many values.
const MOST_RANKS: usize = 1 << 10;

/// The most memory for the cutoffs. With more partitions than that holds, few rows would be dropped.
const MOST_BYTES: usize = 8 << 20;

pub(super) struct RankCutoffs {
    partition: Vec<usize>,
    key: SortColumn,
    top: TopRanks,
    /// None once it has given up.
    grouper: Option<Grouper>,
    /// For each partition, its `top.ranks` best prefixes in order.
    best: Vec<i64>,
    memory: Reservation,
}

impl RankCutoffs {
    pub(super) fn suits(window: &Window) -> bool {
        !window.order.is_empty()
            && window.top.is_some_and(|top| (1..=MOST_RANKS).contains(&top.ranks))
    }

    pub(super) fn new(window: &Window, input: &Plan, memory: &MemoryBudget) -> Self {
        let types: Vec<_> =
            window.partition.iter().map(|&key| input.data_type(key).clone()).collect();
        Self {
            partition: window.partition.clone(),
            key: window.order[0],
            top: window.top.expect("the window suits it"),
            grouper: Some(Grouper::new(&types)),
            best: Vec::new(),
            memory: memory.reserve(0),
        }
    }

    /// Marks the rows that may be needed, unless it gives up.
    fn select(&mut self, cx: &Context, input: &mut Batch) -> Result<Option<Bitmap>> {
        let Some(grouper) = &mut self.grouper else { return Ok(None) };
        input.compact(cx)?;
        let keys: Vec<_> = self.partition.iter().map(|&key| input.columns[key].clone()).collect();
        let groups = if keys.is_empty() {
            cx.filled(input.len, 0)
        } else {
            grouper.assign(cx, &keys, input.len)?
        };
        let TopRanks { ranks, is_dense } = self.top;
        let slots = grouper.len().max(1) * ranks;
        let bytes = grouper.footprint() + 2 * slots * size_of::<i64>();
        if bytes > MOST_BYTES || !self.memory.try_resize(bytes) {
            (self.grouper, self.best) = (None, Vec::new());
            self.memory.resize(0);
            return Ok(None);
        }
        self.best.resize(slots, i64::MAX);

        let values = input.columns[self.key.column].flatten(cx)?;
        let flip = -i64::from(self.key.descending);
        let mut prefixes = cx.map(&order_prefixes(cx, &values), |prefix| prefix ^ flip);
        let null = if self.key.nulls_first { i64::MIN } else { i64::MAX };
        values
            .validity
            .iter()
            .for_each(|valid| valid.not(cx).ones().for_each(|row| prefixes[row] = null));
        Ok(Some(Bitmap::from_fn(cx, input.len, |row| {
            let (best, prefix) =
                (&mut self.best[groups[row] as usize * ranks..][..ranks], prefixes[row]);
            if prefix >= best[ranks - 1] {
                return prefix == best[ranks - 1];
            }
            let place = best.partition_point(|&other| other < prefix);
            if !is_dense || best[place] != prefix {
                best.copy_within(place..ranks - 1, place + 1);
                best[place] = prefix;
            }
            true
        })))
    }
}

impl Operator for RankCutoffs {
    fn push(&mut self, cx: &Context, input: &mut Batch, output: &mut Batch) -> Result<Step> {
        if let Some(needed) = self.select(cx, input)? {
            input.selection = Some(needed);
        }
        swap(input, output);
        Ok(Step::NeedInput)
    }
}
