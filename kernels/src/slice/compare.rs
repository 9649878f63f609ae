//! Tests every row of a column, 64 rows to a word of the mask.
//!
//! Rows `[7, 2, 9, 1]` below 5 give `0b1010`. No loop branches on the data.

use fearless_simd::prelude::*;

use super::lane::{Blocks, load, pack, trim_mask};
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
        dispatch!(level, simd => pairs::<_, T, true>(simd, a, b, flip, out));
    } else {
        dispatch!(level, simd => pairs::<_, T, false>(simd, a, b, flip, out));
    }
    trim_mask(out, rows);
}

#[inline(always)]
fn pairs<S: Simd, T: Number, const EQUAL: bool>(
    simd: S,
    a: &Blocks<'_, T>,
    b: &Blocks<'_, T>,
    flip: u64,
    out: &mut [u64],
) {
    for (index, word) in out.iter_mut().enumerate() {
        let (a, b) = (a.get(index), b.get(index));
        let passed = pack!(T::Vector<S>, |at| {
            let (a, b): (T::Vector<S>, T::Vector<S>) = (load(simd, a, at), load(simd, b, at));
            match (EQUAL, T::IS_FLOAT) {
                (true, false) => a.simd_eq(b),
                (false, false) => a.simd_lt(b),
                (true, true) => a.simd_eq(b) | (a.simd_ne(a) & b.simd_ne(b)),
                (false, true) => !a.simd_ge(b) & a.simd_eq(a),
            }
        });
        *word = passed ^ flip;
    }
}

/// Marks the `values` from `low` to `high`, both included.
pub fn between<T: Number>(level: SimdLevel, values: &[T], low: T, high: T, out: &mut [u64]) {
    if low.order() > high.order() {
        out.fill(0);
    } else {
        dispatch!(level, simd => within(simd, values, low, high, out));
    }
    trim_mask(out, values.len());
}

#[inline(always)]
fn within<S: Simd, T: Number>(simd: S, values: &[T], low: T, high: T, out: &mut [u64]) {
    let blocks = Blocks::of(values);
    // Sliding a range of integers down to the least one leaves a single end to test.
    let slide = T::Vector::<S>::splat(simd, T::LEAST) - low;
    let end = slide + high;
    for (index, word) in out.iter_mut().enumerate() {
        let block = blocks.get(index);
        *word = if !T::IS_FLOAT {
            !pack!(T::Vector<S>, |at| (slide + load::<S, T::Vector<S>>(simd, block, at))
                .simd_gt(end))
        } else {
            pack!(T::Vector<S>, |at| {
                let x: T::Vector<S> = load(simd, block, at);
                match (is_nan(low), is_nan(high)) {
                    (true, _) => x.simd_ne(x),
                    (_, true) => !x.simd_lt(low),
                    _ => x.simd_ge(low) & x.simd_le(high),
                }
            })
        };
    }
}

#[inline(always)]
fn is_nan<T: Number>(value: T) -> bool {
    value.partial_cmp(&value).is_none()
}

/// Marks the `values` that are in `list`. The time grows with the list, so keep it short.
pub fn in_list<T: Number>(level: SimdLevel, values: &[T], list: &[T], out: &mut [u64]) {
    out.fill(0);
    // Four items at a time share the loads and the packing of bits.
    for items in list.chunks(4) {
        let items = std::array::from_fn(|at| items[at.min(items.len() - 1)]);
        dispatch!(level, simd => mark_equal(simd, values, items, out));
    }
    trim_mask(out, values.len());
}

#[inline(always)]
fn mark_equal<S: Simd, T: Number>(simd: S, values: &[T], items: [T; 4], out: &mut [u64]) {
    let (blocks, has_nan, [a, b, c, d]) =
        (Blocks::of(values), items.into_iter().any(is_nan), items);
    for (index, word) in out.iter_mut().enumerate() {
        let block = blocks.get(index);
        *word |= pack!(T::Vector<S>, |at| {
            let x: T::Vector<S> = load(simd, block, at);
            let found = x.simd_eq(a) | x.simd_eq(b) | x.simd_eq(c) | x.simd_eq(d);
            if has_nan { found | x.simd_ne(x) } else { found }
        });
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
    out.fill(0);
    dispatch!(level, simd => mark_alike(simd, views, significant, patterns, out));
    trim_mask(out, views.len());
}

#[inline(always)]
fn mark_alike<S: Simd>(simd: S, views: &[u128], bits: u128, patterns: &[u128], out: &mut [u64]) {
    let halves = bytemuck::cast::<u128, [u64; 2]>;
    let (blocks, [head_bits, tail_bits]) = (Blocks::of(views), halves(bits));
    for (index, word) in out.iter_mut().enumerate() {
        let block: &[u64] = bytemuck::cast_slice(blocks.get(index));
        for [head, tail] in patterns.iter().map(|pattern| halves(pattern & bits)) {
            *word |= pack!(S::u64s, |at| {
                let first: S::u64s = load(simd, block, 2 * at);
                let second: S::u64s = load(simd, block, 2 * at + S::u64s::LEN);
                let (heads, tails) = first.deinterleave(second);
                (((heads & head_bits) ^ head) | ((tails & tail_bits) ^ tail)).simd_eq(0)
            });
        }
    }
}
