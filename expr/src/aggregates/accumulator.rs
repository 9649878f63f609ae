//! The vectorized interface of an aggregate's state.

use std::cell::OnceCell;
use std::ops::AddAssign;

use arrow::buffer::ScalarBuffer;
use photic_kernels::context::Context;
use photic_kernels::vector::{Bitmap, Flat, Values, Vector};
use photic_kernels::{Result, match_ints, slice};

/// One state for all the groups of a table, as arrays that are indexed by group.
pub trait Accumulator: Send {
    /// Adds each row of `arguments` to its group.
    fn update(&mut self, cx: &Context, groups: &GroupIds, arguments: &[Vector]) -> Result<()>;

    /// Adds each row of `state`, which [`Self::into_state`] gave somewhere, to its group.
    fn merge(&mut self, cx: &Context, groups: &GroupIds, state: &[Flat]) -> Result<()>;

    /// Appends the state's columns for `groups` groups, some of which it may never have seen.
    /// Their values must be within their Arrow types.
    fn into_state(self: Box<Self>, cx: &Context, groups: usize, out: &mut Vec<Flat>) -> Result<()>;

    /// The bytes that it takes beyond a 64-bit slot for each column of each group.
    fn heap_bytes(&self) -> usize {
        0
    }
}

/// The group of each row of a batch.
#[derive(Clone, Debug)]
pub struct GroupIds {
    ids: ScalarBuffer<u32>,
    count: usize,
    /// Whether each group that this batch made still has a row here.
    pub(super) complete: bool,
    sizes: OnceCell<ScalarBuffer<i64>>,
}

impl GroupIds {
    /// Rows of a table that now has `count` groups. Each group that is new since the last batch must
    /// be among `ids`.
    pub fn new(ids: ScalarBuffer<u32>, count: usize) -> Self {
        Self { ids, count, complete: true, sizes: OnceCell::new() }
    }

    /// Rows of a table of `count` groups, of which any may have no row.
    pub fn among(ids: ScalarBuffer<u32>, count: usize) -> Self {
        Self { complete: false, ..Self::new(ids, count) }
    }

    /// `rows` rows of the group that an aggregation without keys has from the start.
    pub fn single(cx: &Context, rows: usize) -> Self {
        Self { complete: rows > 0, ..Self::new(cx.filled(rows, 0).freeze(), 1) }
    }

    /// The group of each row.
    #[inline]
    pub fn ids(&self) -> &[u32] {
        &self.ids
    }

    /// The groups in the table. Every id is below this.
    #[inline]
    pub fn count(&self) -> usize {
        self.count
    }

    /// The rows that `mask` marks.
    #[must_use]
    pub fn only(&self, cx: &Context, mask: &Bitmap) -> Self {
        let mut ids = cx.draft(self.ids.len());
        let kept = slice::compact(cx.simd(), &self.ids, mask.words(), &mut ids);
        let complete = self.complete && kept == self.ids.len();
        Self { complete, ..Self::new(ids.truncated(kept).freeze(), self.count) }
    }

    /// The rows where `values` is not NULL, and those values.
    pub fn without_nulls(&self, cx: &Context, values: Flat) -> Result<(Self, Flat)> {
        match &values.validity {
            None => Ok((self.clone(), values)),
            Some(validity) => Ok((self.only(cx, validity), values.compact(cx, validity)?)),
        }
    }

    /// The same for `numbers`, which are given as floats.
    pub(super) fn with_floats(
        &self,
        cx: &Context,
        numbers: &Vector,
    ) -> Result<(Self, ScalarBuffer<f64>)> {
        let (groups, numbers) = self.without_nulls(cx, numbers.flatten(cx)?)?;
        let floats = match_ints!(numbers.values, ints => cx.map(&ints, |int| int as f64).freeze(),
            Values::F64(floats) => floats,
            _ => unreachable!("the input is a number"),
        );
        Ok((groups, floats))
    }

    /// The rows of each group, counted once for all who ask. None unless the groups are few.
    pub(super) fn sizes(&self, cx: &Context) -> Option<&[i64]> {
        let count = || {
            let mut sizes = cx.filled(self.count, 0i64);
            add_by_group(&mut sizes, &self.ids, &self.ids, |_| 1i64);
            sizes.freeze()
        };
        (self.count <= FEW_GROUPS).then(|| &self.sizes.get_or_init(count)[..])
    }
}

/// The most groups for which a batch is summed in [`LANES`] tables on the stack.
const FEW_GROUPS: usize = 64;

/// With few groups, neighbouring rows often add to one total and each waits for the last one's
/// store. This many copies of the totals hide that wait.
const LANES: usize = 4;

/// Adds `widen` of each value to the total of its group. No batch's sum may overflow `T`.
#[inline]
pub(super) fn add_by_group<V: Copy, T, Total>(
    totals: &mut [Total],
    ids: &[u32],
    values: &[V],
    widen: impl Fn(V) -> T,
) where
    T: Copy + Default + AddAssign,
    Total: AddAssign + From<T>,
{
    let mut done = 0;
    if totals.len() <= FEW_GROUPS && ids.len() >= FEW_GROUPS * LANES {
        let mut lanes = [[T::default(); LANES]; FEW_GROUPS];
        for (ids, values) in ids.as_chunks::<LANES>().0.iter().zip(values.as_chunks::<LANES>().0) {
            for lane in 0..LANES {
                lanes[ids[lane] as usize % FEW_GROUPS][lane] += widen(values[lane]);
            }
        }
        for (total, lanes) in totals.iter_mut().zip(lanes) {
            lanes.into_iter().for_each(|part| *total += part.into());
        }
        done = ids.len() / LANES * LANES;
    }
    for (&id, &value) in ids[done..].iter().zip(&values[done..]) {
        totals[id as usize] += widen(value).into();
    }
}
