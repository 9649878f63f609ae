//! The state of a sum of integers or decimals, which is exact however large it grows.
//!
//! It keeps a bound on how far any group can have come, from the size of the values in each batch.
//! While that fits 64 bits, rows are added in 64 bits with no check at all.
//!
//! A total may leave its result type and come back, so only the last one is checked. Then whether
//! it fits depends neither on the order of the rows nor on how they were split into phases. The
//! state is a decimal of 38 digits and, where that might not do, a `carry` of multiples of 10^38.

use std::ops::{AddAssign, Range};

use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{DataType, Field, i256};
use photic_kernels::context::Context;
use photic_kernels::vector::{Flat, Values, Vector, int_bounds};
use photic_kernels::{Result, slice};

use super::accumulator::{Accumulator, GroupIds, add_by_group};
use super::fold::{Fold, Nullable};
use super::frames::fold_frames;
use super::implementation::AggregateState;

/// What one carry is worth.
const CARRY_UNIT: i128 = 10i128.pow(38);

/// The state for values of `input`, whose decimal scale is `scale`.
pub(super) fn state(input: &DataType, scale: i8) -> AggregateState {
    let sum = Field::new("sum", DataType::Decimal128(38, scale), true);
    if !needs_carry(input) {
        return AggregateState::shared([sum], || Box::<Nullable<ExactSum>>::default())
            .sliding(slide);
    }
    let carry = Field::new("carry", DataType::Int64, false);
    AggregateState::shared([sum, carry], || Box::<CarryingSum>::default()).sliding(slide)
}

/// Sums frames of totals that fit 64 bits, of which no frame has enough to need a carry.
fn slide(cx: &Context, state: &[Flat], frames: &[Range<u32>]) -> Option<Vec<Flat>> {
    let valid = state[0].validity.as_ref();
    let (sums, validity) = match &state[0].values {
        _ if carries(cx, state).is_some() => return None,
        Values::I32(sums) => fold_frames(cx, sums, valid, frames, |a: i128, b| a + b),
        Values::I64(sums) => fold_frames(cx, sums, valid, frames, |a: i128, b| a + b),
        _ => return None,
    };
    let sums = Flat { values: Values::I128(sums).narrowed(cx), validity };
    let carries = state.get(1).map(|_| Values::I32(cx.filled(frames.len(), 0).freeze()).into());
    Some([sums].into_iter().chain(carries).collect())
}

/// Whether a total of this type can pass 38 digits. Fewer than 2^62 values of 64 bits cannot.
fn needs_carry(input: &DataType) -> bool {
    int_bounds(input).is_some_and(|bounds| *bounds.end() > u64::MAX.into())
}

/// The carries in a state's columns, unless all are zero. Zero means that `sum` is the total.
pub(super) fn carries(cx: &Context, state: &[Flat]) -> Option<ScalarBuffer<i64>> {
    Some(state.get(1)?.values.to_ints(cx)).filter(|carries| carries.iter().any(|&carry| carry != 0))
}

/// The total that a state stands for.
pub(super) fn total(sum: i128, carry: i64) -> i256 {
    i256::from_i128(sum) + i256::from(carry) * i256::from_i128(CARRY_UNIT)
}

#[derive(Default)]
struct ExactSum {
    totals: Totals,
    /// No total is further from zero than this.
    bound: u128,
    /// The multiples of 2^128 that each total has lost by wrapping. Missing ones are zero.
    wraps: Vec<i64>,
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
    fn add_wide(totals: &mut [i128], wraps: &mut Vec<i64>, ids: &[u32], values: &[i128]) {
        for (&id, &value) in ids.iter().zip(values) {
            let wrapped;
            (totals[id as usize], wrapped) = totals[id as usize].overflowing_add(value);
            if wrapped {
                wraps.resize(totals.len(), 0);
                wraps[id as usize] += value.signum() as i64;
            }
        }
    }
}

impl Fold for ExactSum {
    fn add(&mut self, cx: &Context, groups: &GroupIds, values: &Flat) -> Result<()> {
        let (values, ids) = (&values.values, groups.ids());
        let largest = match values {
            Values::I32(_) => 1 << 31,
            Values::I64(ints) => slice::min_max(cx.simd(), ints)
                .map_or(0, |(low, high)| low.unsigned_abs().max(high.unsigned_abs()).into()),
            _ => u128::MAX,
        };
        let batch_bound = largest.saturating_mul(ids.len() as u128);
        self.bound = self.bound.saturating_add(batch_bound);
        self.resize(groups.count());

        let is_safe = batch_bound <= i64::MAX as u128 && self.bound <= i128::MAX as u128;
        match &mut self.totals {
            Totals::Narrow(totals) => add_unchecked(cx, totals, ids, values),
            Totals::Wide(totals) if is_safe => add_unchecked(cx, totals, ids, values),
            Totals::Wide(totals) => {
                Self::add_wide(totals, &mut self.wraps, ids, &values.to_ints::<i128>(cx));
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

/// An exact sum with a carry.
#[derive(Default)]
struct CarryingSum {
    sum: Nullable<ExactSum>,
    /// What merged states have brought. Missing ones are zero.
    carries: Vec<i64>,
}

impl Accumulator for CarryingSum {
    fn update(&mut self, cx: &Context, groups: &GroupIds, arguments: &[Vector]) -> Result<()> {
        self.sum.update(cx, groups, arguments)
    }

    fn merge(&mut self, cx: &Context, groups: &GroupIds, state: &[Flat]) -> Result<()> {
        if let Some(more) = carries(cx, state) {
            self.carries.resize(groups.count(), 0);
            add_by_group(&mut self.carries, groups.ids(), &more, |carry| carry);
            // Carries of opposite signs may leave a total that needs all 128 bits.
            self.sum.fold.bound = u128::MAX;
        }
        self.sum.merge(cx, groups, state)
    }

    fn into_state(self: Box<Self>, cx: &Context, groups: usize, out: &mut Vec<Flat>) -> Result<()> {
        let Self { mut sum, mut carries } = *self;
        carries.resize(groups, 0);
        if let ExactSum { totals: Totals::Wide(totals), wraps, .. } = &mut sum.fold {
            wraps.resize(totals.len(), 0);
            for ((sum, carry), &wraps) in totals.iter_mut().zip(&mut carries).zip(&*wraps) {
                if wraps != 0 || *carry != 0 || sum.unsigned_abs() >= CARRY_UNIT as u128 {
                    let whole = total(*sum, *carry) + i256::from_parts(0, wraps.into());
                    let unit = i256::from_i128(CARRY_UNIT);
                    (*sum, *carry) = ((whole % unit).as_i128(), (whole / unit).as_i128() as i64);
                }
            }
        }
        Box::new(sum).into_state(cx, groups, out)?;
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
