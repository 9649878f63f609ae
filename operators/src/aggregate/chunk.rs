//! Groups that have left their table, as columns.

use std::ops::Range;

use photic_kernels::context::Context;
use photic_kernels::match_ints;
use photic_kernels::vector::{Flat, Int};

use crate::Result;
use crate::groups::group_hashes;
use crate::runtime::MaterializedRows;

/// The number of hash partitions. Ten million groups then merge in tables that fit an L2 cache.
pub(super) const PARTITIONS: usize = 256;

/// The fewest batches of groups that are partitioned together. At the default size a column of
/// them fits an L2 cache, and each partition still gets a few hundred.
const BATCHES_PER_PIECE: usize = 16;

#[derive(Debug)]
pub(super) struct Chunk {
    /// The keys, then each state's columns.
    pub(super) columns: Vec<Flat>,
    /// One a group. None if the groups are in ascending order of their one integer key.
    pub(super) hashes: Option<Vec<u32>>,
    key_count: usize,
    len: usize,
    /// Partition `p` is the groups `starts[p]..starts[p + 1]`. Empty until partitioned.
    starts: Vec<u32>,
}

impl Chunk {
    pub(super) fn new(
        columns: Vec<Flat>,
        key_count: usize,
        len: usize,
        hashes: Option<Vec<u32>>,
    ) -> Self {
        Self { columns, hashes, key_count, len, starts: Vec::new() }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn allocated_bytes(&self) -> usize {
        let hashes = self.hashes.as_ref().map_or(0, |hashes| hashes.capacity() * size_of::<u32>());
        self.columns.iter().map(Flat::allocated_bytes).sum::<usize>() + hashes
    }

    pub(super) fn into_rows(self) -> MaterializedRows {
        MaterializedRows::of(self.columns, self.len)
    }

    pub(super) fn is_ascending(&self) -> bool {
        self.hashes.is_none()
    }

    /// The key of a group of an ascending chunk.
    pub(super) fn key(&self, group: usize) -> i128 {
        match_ints!(&self.columns[0].values, ints => ints[group].wide(),
            _ => unreachable!("only integers ascend"),
        )
    }

    /// How many groups of an ascending chunk have keys below `bound`.
    pub(super) fn groups_below(&self, bound: i128) -> usize {
        // Most chunks lie wholly on one side, and their ends stay in cache.
        if self.key(0) >= bound {
            return 0;
        } else if self.key(self.len - 1) < bound {
            return self.len;
        }
        match_ints!(&self.columns[0].values, ints => ints.partition_point(|key| key.wide() < bound),
            _ => unreachable!("only integers ascend"),
        )
    }

    /// The groups of some partitions, once the chunk is partitioned.
    pub(super) fn groups_in(&self, partitions: &Range<usize>) -> Range<usize> {
        self.starts[partitions.start] as usize..self.starts[partitions.end] as usize
    }

    pub(super) fn is_partitioned(&self) -> bool {
        !self.starts.is_empty()
    }

    /// Even ranges of the groups, each small enough to be partitioned in cache.
    pub(super) fn pieces(&self, batch_rows: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let len = self.len;
        let count = (len / batch_rows.saturating_mul(BATCHES_PER_PIECE)).max(1);
        (0..count).map(move |piece| len * piece / count..len * (piece + 1) / count)
    }

    /// Some of the groups, in order of partition.
    pub(super) fn partition(&self, cx: &Context, groups: Range<usize>) -> Result<Self> {
        let len = groups.len();
        let columns: Vec<_> = self.columns.iter().map(|c| c.slice(cx, groups.start, len)).collect();
        let hashes = match &self.hashes {
            Some(hashes) => &hashes[groups],
            None => &group_hashes(cx, &columns[..self.key_count], len)[..],
        };
        // The low bits, because a table takes its slots from the high ones.
        let partition = |hash: u32| hash as usize % PARTITIONS;
        let mut starts = vec![0; PARTITIONS + 1];
        hashes.iter().for_each(|&hash| starts[partition(hash) + 1] += 1);
        (0..PARTITIONS).for_each(|p| starts[p + 1] += starts[p]);

        let mut next: [u32; PARTITIONS] = std::array::from_fn(|p| starts[p]);
        let mut order = cx.draft(len);
        for (group, &hash) in hashes.iter().enumerate() {
            order[next[partition(hash)] as usize] = group as u32;
            next[partition(hash)] += 1;
        }
        let kept = cx.unpooled();
        let columns = columns.iter().map(|column| column.gather(&kept, &order));
        let columns = columns.collect::<Result<_>>()?;
        let hashes = Some(order.iter().map(|&group| hashes[group as usize]).collect());
        Ok(Self { columns, hashes, key_count: self.key_count, len, starts })
    }
}
