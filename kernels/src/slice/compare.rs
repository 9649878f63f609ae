//! Tests every row of a column, 64 rows to a word of the mask.
//!
//! Rows `[7, 2, 9, 1]` below 5 give `0b1010`. No loop branches on the data.

use fearless_simd::prelude::*;

use super::lane::{Blocks, load, pack, write_mask};
use super::{Number, Operand};
use crate::{Comparison, SimdLevel};

/// Marks the rows where `left` compares so with `right`.
pub fn compare<T: Number>(
    level: SimdLevel,
    left: &[T],
    comparison: Comparison,
    right: Operand<'_, T>,
    out: &mut [u64],
) {
    let rows = left.len();
    let (left, right) = (&Blocks::of(left), &Blocks::new(right, rows));
    // The order is total, so two tests give all six by swapping sides and flipping bits.
    let (a, b, flip) = match comparison {
        Comparison::Eq | Comparison::Lt => (left, right, 0),
        Comparison::NotEq | Comparison::GtEq => (left, right, !0),
        Comparison::Gt => (right, left, 0),
        Comparison::LtEq => (right, left, !0),
    };
    if matches!(comparison, Comparison::Eq | Comparison::NotEq) {
        dispatch!(level, simd => pairs::<_, T, true>(simd, a, b, flip, rows, out));
    } else {
        dispatch!(level, simd => pairs::<_, T, false>(simd, a, b, flip, rows, out));
    }
}

#[inline(always)]
fn pairs<S: Simd, T: Number, const EQUAL: bool>(
    simd: S,
    a: &Blocks<'_, T>,
    b: &Blocks<'_, T>,
    flip: u64,
    rows: usize,
    out: &mut [u64],
) {
    write_mask(
        rows,
        out,
        #[inline(always)]
        |index| {
            let (a, b) = (a.get(index), b.get(index));
            flip ^ pack::<S, T::Vector<S>>(
                #[inline(always)]
                |at| {
                    let (a, b): (T::Vector<S>, T::Vector<S>) =
                        (load(simd, a, at), load(simd, b, at));
                    match (EQUAL, T::IS_FLOAT) {
                        (true, false) => a.simd_eq(b),
                        (false, false) => a.simd_lt(b),
                        (true, true) => a.simd_eq(b) | (a.simd_ne(a) & b.simd_ne(b)),
                        (false, true) => !a.simd_ge(b) & a.simd_eq(a),
                    }
                },
            )
        },
    );
}

/// Marks the rows where `test` holds, and flips the bits of `flip`.
#[inline(always)]
fn mark<S: Simd, T: Number>(
    simd: S,
    values: &[T],
    flip: u64,
    out: &mut [u64],
    test: impl Fn(T::Vector<S>) -> <T::Vector<S> as SimdBase<S>>::Mask,
) {
    let blocks = Blocks::of(values);
    write_mask(
        values.len(),
        out,
        #[inline(always)]
        |index| {
            let block = blocks.get(index);
            flip ^ pack::<S, T::Vector<S>>(
                #[inline(always)]
                |at| test(load(simd, block, at)),
            )
        },
    );
}

/// Marks the `values` from `low` to `high`, both included.
pub fn between<T: Number>(level: SimdLevel, values: &[T], low: T, high: T, out: &mut [u64]) {
    #[inline(always)]
    fn within<S: Simd, T: Number>(simd: S, values: &[T], low: T, high: T, out: &mut [u64]) {
        let splat = |value| T::Vector::<S>::splat(simd, value);
        if !T::IS_FLOAT {
            // Sliding the range down to the least integer leaves one end to test.
            let slide = splat(T::LEAST) - splat(low);
            let end = splat(high) + slide;
            mark(
                simd,
                values,
                !0,
                out,
                #[inline(always)]
                |lanes| (lanes + slide).simd_gt(end),
            );
        } else if is_nan(low) {
            mark(
                simd,
                values,
                !0,
                out,
                #[inline(always)]
                |lanes| lanes.simd_eq(lanes),
            );
        } else if is_nan(high) {
            mark(
                simd,
                values,
                !0,
                out,
                #[inline(always)]
                |lanes| lanes.simd_lt(low),
            );
        } else {
            mark(
                simd,
                values,
                0,
                out,
                #[inline(always)]
                |x| x.simd_ge(low) & x.simd_le(high),
            );
        }
    }
    if low.order() > high.order() {
        return write_mask(values.len(), out, |_| 0);
    }
    dispatch!(level, simd => within(simd, values, low, high, out));
}

#[inline(always)]
fn is_nan<T: Number>(value: T) -> bool {
    value.partial_cmp(&value).is_none()
}

/// Marks the `values` that are in `list`. The time grows with the list, so keep it short.
pub fn in_list<T: Number>(level: SimdLevel, values: &[T], list: &[T], out: &mut [u64]) {
    #[inline(always)]
    fn any_equal<S: Simd, T: Number>(simd: S, values: &[T], list: &[T], out: &mut [u64]) {
        let blocks = Blocks::of(values);
        // Four values at a time share the loads and the packing of bits.
        for group in list.chunks(4) {
            let has_nan = group.iter().any(|&item| is_nan(item));
            let item = |at: usize| T::Vector::<S>::splat(simd, group[at.min(group.len() - 1)]);
            let (a, b, c, d) = (item(0), item(1), item(2), item(3));
            for (index, word) in out.iter_mut().enumerate() {
                let block = blocks.get(index);
                *word |= pack::<S, T::Vector<S>>(
                    #[inline(always)]
                    |at| {
                        let x: T::Vector<S> = load(simd, block, at);
                        let found = x.simd_eq(a) | x.simd_eq(b) | x.simd_eq(c) | x.simd_eq(d);
                        if has_nan { found | x.simd_ne(x) } else { found }
                    },
                );
            }
        }
    }
    // The padding repeats the last row, so its bits are cleared afterwards.
    write_mask(values.len(), out, |_| 0);
    dispatch!(level, simd => any_equal(simd, values, list, out));
    if let Some(last) = out.last_mut() {
        *last &= u64::MAX >> (values.len().wrapping_neg() % 64);
    }
}

/// Marks the string views that equal one of `patterns` in the bits of `significant`.
pub fn match_views(
    level: SimdLevel,
    views: &[u128],
    significant: u128,
    patterns: &[u128],
    out: &mut [u64],
) {
    #[inline(always)]
    fn any_equal<S: Simd>(simd: S, views: &[u128], bits: u128, patterns: &[u128], out: &mut [u64]) {
        let blocks = Blocks::of(views);
        let halves = |view: u128| bytemuck::cast::<u128, [u64; 2]>(view);
        let [head_bits, tail_bits] = halves(bits);
        write_mask(
            views.len(),
            out,
            #[inline(always)]
            |index| {
                let block: &[u64] = bytemuck::cast_slice(blocks.get(index));
                let mut word = 0;
                for &pattern in patterns {
                    let [head, tail] = halves(pattern & bits);
                    word |= pack::<S, S::u64s>(
                        #[inline(always)]
                        |at| {
                            let first: S::u64s = load(simd, block, 2 * at);
                            let second: S::u64s = load(simd, block, 2 * at + S::u64s::LEN);
                            let (heads, tails) = first.deinterleave(second);
                            (((heads & head_bits) ^ head) | ((tails & tail_bits) ^ tail)).simd_eq(0)
                        },
                    );
                }
                word
            },
        );
    }
    dispatch!(level, simd => any_equal(simd, views, significant, patterns, out));
}
