//! Reduces a column to its sum or its extremes.
//!
//! Integer sums never widen their lanes. One accumulator wraps, and so knows the low bits of the
//! total; a second adds up the values' high halves, which cannot overflow. Together they are exact.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::Number;
use crate::SimdLevel;

/// Values summed before the lanes are folded. Their low halves then add up to under 2^32.
const BLOCK: usize = 1 << 16;

/// Partial sums of floats. The count is the same on every instruction set, so the rounding is too.
pub(super) const FLOAT_SUMS: usize = 32;

/// Independent vectors of extremes, to cover the latency of a comparison and a blend.
const UNROLL: usize = 4;

/// The exact sum of fewer than 2^32 values.
pub fn sum_i32(level: SimdLevel, values: &[i32]) -> i64 {
    #[inline(always)]
    fn block<S: Simd>(simd: S, values: &[i32]) -> i64 {
        let (mut wrapped, mut high) = (S::i32s::splat(simd, 0), S::i32s::splat(simd, 0));
        let vectors = values.chunks_exact(S::i32s::LEN);
        let rest: i64 = vectors.remainder().iter().map(|&value| i64::from(value)).sum();
        for lanes in vectors {
            let lanes = S::i32s::from_slice(simd, lanes);
            wrapped += lanes;
            high += lanes >> 16;
        }
        let low = (wrapped - (high << 16)).reduce_sum() as u32;
        (i64::from(high.reduce_sum()) << 16) + i64::from(low) + rest
    }
    values.chunks(BLOCK).map(|values| dispatch!(level, simd => block(simd, values))).sum()
}

/// The exact sum.
pub fn sum_i64(level: SimdLevel, values: &[i64]) -> i128 {
    #[inline(always)]
    fn block<S: Simd>(simd: S, values: &[i64]) -> i128 {
        let (mut wrapped, mut high) = (S::u64s::splat(simd, 0), S::u64s::splat(simd, 0));
        let (body, rest) = values.split_at(values.len() - values.len() % S::u64s::LEN);
        for lanes in bytemuck::cast_slice(body).chunks_exact(S::u64s::LEN) {
            // Only AVX-512 shifts signed 64-bit lanes, so each value is raised by 2^63 first.
            let lanes = S::u64s::from_slice(simd, lanes) ^ (1 << 63);
            wrapped += lanes;
            high += lanes >> 32;
        }
        let low = (wrapped - (high << 32)).reduce_sum();
        let raised = (i128::from(high.reduce_sum()) << 32) + i128::from(low);
        raised - ((body.len() as i128) << 63) + rest.iter().map(|&v| i128::from(v)).sum::<i128>()
    }
    values.chunks(BLOCK).map(|values| dispatch!(level, simd => block(simd, values))).sum()
}

/// The sum, added up in an order that depends only on the number of values.
pub fn sum_f64(level: SimdLevel, values: &[f64]) -> f64 {
    #[inline(always)]
    fn sum<S: Simd>(simd: S, values: &[f64]) -> f64 {
        let mut sums = [f64x8::splat(simd, 0.0); FLOAT_SUMS / 8];
        let (blocks, rest) = values.as_chunks::<FLOAT_SUMS>();
        for block in blocks {
            for (sum, lanes) in sums.iter_mut().zip(block.as_chunks::<8>().0) {
                *sum += f64x8::from_slice(simd, lanes);
            }
        }
        let lanes = (sums[0] + sums[1]) + (sums[2] + sums[3]);
        lanes.iter().chain(rest).fold(0.0, |total, value| total + value)
    }
    dispatch!(level, simd => sum(simd, values))
}

/// The least and the greatest value, or None if there are no values.
pub fn min_max<T: Number>(level: SimdLevel, values: &[T]) -> Option<(T, T)> {
    let first = *values.first()?;
    let (least, greatest) = dispatch!(level, simd => extremes(simd, values, first))
        .unwrap_or_else(|| one_by_one(values, (first, first)));
    // Lanes may settle on either zero. The first one in the column is the same on every CPU.
    let settled = |extreme: T| match T::IS_FLOAT && extreme == T::default() {
        true => values.iter().copied().find(|&value| value == extreme).unwrap_or(extreme),
        false => extreme,
    };
    Some((settled(least), settled(greatest)))
}

/// None if there is a NaN, for which the vector unit has no order.
#[inline(always)]
fn extremes<S: Simd, T: Number>(simd: S, values: &[T], first: T) -> Option<(T, T)> {
    let len = T::Vector::<S>::LEN;
    let first = T::Vector::<S>::splat(simd, first);
    let (mut least, mut greatest, mut nan) =
        ([first; UNROLL], [first; UNROLL], first.simd_ne(first));
    let blocks = values.chunks_exact(len * UNROLL);
    let rest = blocks.remainder();
    for block in blocks {
        for at in 0..UNROLL {
            let lanes = T::Vector::<S>::from_slice(simd, &block[at * len..][..len]);
            (least[at], greatest[at]) = (least[at].min(lanes), greatest[at].max(lanes));
            if T::IS_FLOAT {
                nan |= lanes.simd_ne(lanes);
            }
        }
    }
    for at in 1..UNROLL {
        (least[0], greatest[0]) = (least[0].min(least[at]), greatest[0].max(greatest[at]));
    }
    let found = (least[0].reduce_min(), greatest[0].reduce_max());
    (!nan.any_true()).then(|| one_by_one(rest, found))
}

#[inline(always)]
fn one_by_one<T: Number>(values: &[T], start: (T, T)) -> (T, T) {
    values.iter().fold(start, |(least, greatest), &value| {
        let least = if value.order() < least.order() { value } else { least };
        (least, if value.order() > greatest.order() { value } else { greatest })
    })
}
