//! Counts and sums.
//!
//! An exact sum keeps a bound on how far any group can have come, from the size of the values in
//! each batch. While that fits 64 bits, rows are added in 64 bits with no check at all.

use std::ops::AddAssign;

use arrow::datatypes::DataType;
use photic_kernels::context::Context;
use photic_kernels::slice;
use photic_kernels::vector::{Flat, Values, Vector, int_bounds};

use super::{Accumulator, Fold, Groups, Nullable};
use crate::Result;

/// The most groups for which a batch is summed in [`LANES`] tables on the stack.
const FEW_GROUPS: usize = 64;

/// With few groups, neighbouring rows often add to one total and each waits for the last one's
/// store. This many copies of the totals hide that wait.
const LANES: usize = 4;

/// Adds `widen` of each value to the total of its group. No batch's sum may overflow `T`.
#[inline]
fn add_by_group<V: Copy, T, Total>(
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

#[derive(Default)]
pub(super) struct Count(Vec<i64>);

impl Accumulator for Count {
    fn update(&mut self, cx: &Context, groups: &Groups, values: Option<&Vector>) -> Result<()> {
        self.0.resize(groups.count, 0);
        let validity = values.and_then(|values| values.validity(cx));
        if let [only] = &mut self.0[..] {
            *only += validity.map_or(groups.ids.len(), |validity| validity.count()) as i64;
        } else if validity.is_none() && groups.count <= FEW_GROUPS {
            // Every average counts its rows too, and they are all the same rows.
            let sizes = groups.sizes.get_or_init(|| {
                let mut sizes = cx.filled(groups.count, 0i64);
                add_by_group(&mut sizes, &groups.ids, &groups.ids, |_| 1i64);
                sizes.freeze()
            });
            self.0.iter_mut().zip(sizes).for_each(|(count, size)| *count += size);
        } else {
            let ids = validity.map_or_else(|| groups.ids.clone(), |v| groups.only(cx, &v).ids);
            add_by_group(&mut self.0, &ids, &ids, |_| 1i64);
        }
        Ok(())
    }

    fn merge(&mut self, cx: &Context, groups: &Groups, state: &[Flat]) -> Result<()> {
        self.0.resize(groups.count, 0);
        add_by_group(&mut self.0, &groups.ids, &state[0].values.to_ints::<i64>(cx), |count| count);
        Ok(())
    }

    fn finish(mut self: Box<Self>, _: &Context, groups: usize, out: &mut Vec<Flat>) -> Result<()> {
        self.0.resize(groups, 0);
        out.push(Values::I64(self.0.into()).into());
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct FloatSum(Vec<f64>);

impl Fold for FloatSum {
    fn add(&mut self, cx: &Context, groups: &Groups, values: &Flat) -> Result<()> {
        let Values::F64(floats) = &values.values else { unreachable!("the input is a float") };
        self.0.resize(groups.count, 0.0);
        match &mut self.0[..] {
            [only] => *only += slice::sum_f64(cx.simd(), floats),
            totals => add_by_group(totals, &groups.ids, floats, |float| float),
        }
        Ok(())
    }

    fn finish(mut self, _: &Context, groups: usize) -> Result<Flat> {
        self.0.resize(groups, 0.0);
        Ok(Values::F64(self.0.into()).into())
    }
}

#[derive(Default)]
pub(super) struct ExactSum {
    totals: Totals,
    /// No total is further from zero than this.
    bound: u128,
    /// The multiples of 2^128 that each total has lost by wrapping. Missing ones are zero.
    carries: Vec<i64>,
}

enum Totals {
    Narrow(Vec<i64>),
    Wide(Vec<i128>),
}

impl Default for Totals {
    fn default() -> Self {
        Self::Narrow(Vec::new())
    }
}

impl ExactSum {
    fn resize(&mut self, groups: usize) {
        match &mut self.totals {
            Totals::Narrow(totals) if self.bound > i64::MAX as u128 => {
                self.totals = Totals::Wide(totals.iter().map(|&total| total.into()).collect());
                self.resize(groups);
            }
            Totals::Narrow(totals) => totals.resize(groups, 0),
            Totals::Wide(totals) => totals.resize(groups, 0),
        }
    }

    /// The slow path, for values so large that a batch may overflow 64 bits or a total 128.
    fn add_wide(totals: &mut [i128], carries: &mut Vec<i64>, ids: &[u32], values: &[i128]) {
        for (&id, &value) in ids.iter().zip(values) {
            let wrapped;
            (totals[id as usize], wrapped) = totals[id as usize].overflowing_add(value);
            if wrapped {
                carries.resize(totals.len(), 0);
                carries[id as usize] += value.signum() as i64;
            }
        }
    }
}

impl Fold for ExactSum {
    fn add(&mut self, cx: &Context, groups: &Groups, values: &Flat) -> Result<()> {
        let (values, ids) = (&values.values, &groups.ids[..]);
        let largest = match values {
            Values::I32(_) => 1 << 31,
            Values::I64(ints) => slice::min_max(cx.simd(), ints)
                .map_or(0, |(low, high)| low.unsigned_abs().max(high.unsigned_abs()).into()),
            _ => u128::MAX,
        };
        let batch_bound = largest.saturating_mul(ids.len() as u128);
        self.bound = self.bound.saturating_add(batch_bound);
        self.resize(groups.count);

        let is_safe = batch_bound <= i64::MAX as u128 && self.bound <= i128::MAX as u128;
        match &mut self.totals {
            Totals::Narrow(totals) => add_unchecked(cx, totals, ids, values),
            Totals::Wide(totals) if is_safe => add_unchecked(cx, totals, ids, values),
            Totals::Wide(totals) => {
                Self::add_wide(totals, &mut self.carries, ids, &values.to_ints::<i128>(cx));
            }
        }
        Ok(())
    }

    fn finish(mut self, cx: &Context, groups: usize) -> Result<Flat> {
        self.resize(groups);
        Ok(match self.totals {
            Totals::Narrow(totals) => Values::I64(totals.into()).into(),
            Totals::Wide(totals) => Values::I128(totals.into()).narrowed(cx).into(),
        })
    }
}

/// Whether a total of this type can pass 128 bits. Fewer than 2^63 values of 64 bits cannot.
pub(in crate::aggregate) fn can_wrap(input: &DataType) -> bool {
    int_bounds(input).is_some_and(|bounds| *bounds.end() > u64::MAX.into())
}

/// An exact sum whose carries are its second column. A total may then wrap and come back, so
/// whether it fits does not depend on the order of the rows.
#[derive(Default)]
pub(super) struct WrappingSum(Nullable<ExactSum>);

impl Accumulator for WrappingSum {
    fn update(&mut self, cx: &Context, groups: &Groups, values: Option<&Vector>) -> Result<()> {
        self.0.update(cx, groups, values)
    }

    fn merge(&mut self, cx: &Context, groups: &Groups, state: &[Flat]) -> Result<()> {
        let (carries, more) = (&mut self.0.fold.carries, state[1].values.to_ints::<i64>(cx));
        if more.iter().any(|&carry| carry != 0) {
            carries.resize(groups.count, 0);
            add_by_group(carries, &groups.ids, &more, |carry| carry);
        }
        self.0.merge(cx, groups, state)
    }

    fn finish(mut self: Box<Self>, cx: &Context, groups: usize, out: &mut Vec<Flat>) -> Result<()> {
        let mut carries = std::mem::take(&mut self.0.fold.carries);
        carries.resize(groups, 0);
        Box::new(self.0).finish(cx, groups, out)?;
        out.push(Values::I64(carries.into()).into());
        Ok(())
    }
}

fn add_unchecked<Total>(cx: &Context, totals: &mut [Total], ids: &[u32], values: &Values)
where
    Total: AddAssign + From<i64>,
{
    match (totals, values) {
        ([only], Values::I32(ints)) => *only += slice::sum_i32(cx.simd(), ints).into(),
        ([only], Values::I64(ints)) => *only += (slice::sum_i64(cx.simd(), ints) as i64).into(),
        (totals, Values::I32(ints)) => add_by_group(totals, ids, ints, i64::from),
        (totals, Values::I64(ints)) => add_by_group(totals, ids, ints, |int| int),
        _ => debug_assert!(ids.is_empty(), "128-bit values are always checked"),
    }
}
