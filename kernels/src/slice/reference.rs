//! What each kernel means, one row at a time. Tests and benchmarks share this: keep it obvious.
//!
//! Each function takes the arguments of the kernel of the same name, without the level.

#![expect(missing_docs, reason = "each means what the kernel of its name does")]

use std::cmp::Ordering;

use super::reduce::FLOAT_SUMS;
use super::{Integer, Number, Operand};
use crate::Comparison;

/// SQL's order, in which only NaN needs more than `<`.
fn order<T: Number>(a: T, b: T) -> Ordering {
    let is_nan = |value: T| value.partial_cmp(&value).is_none();
    a.partial_cmp(&b).unwrap_or_else(|| is_nan(a).cmp(&is_nan(b)))
}

fn at<T: Copy>(operand: Operand<'_, T>, row: usize) -> T {
    match operand {
        Operand::Column(values) => values[row],
        Operand::Constant(value) => value,
    }
}

fn bit(mask: &[u64], row: usize) -> bool {
    mask[row / 64] >> (row % 64) & 1 == 1
}

fn marked(mask: &[u64]) -> impl Iterator<Item = usize> {
    (0..mask.len() * 64).filter(|&row| bit(mask, row))
}

fn write_bits(bits: impl Iterator<Item = bool>, out: &mut [u64]) {
    out.fill(0);
    for (row, bit) in bits.enumerate() {
        out[row / 64] |= u64::from(bit) << (row % 64);
    }
}

/// Writes `values` to the front of `out`, and returns how many there were.
fn write<T>(values: impl Iterator<Item = T>, out: &mut [T]) -> usize {
    values.zip(out).map(|(value, out)| *out = value).count()
}

pub fn compare<T: Number>(
    left: &[T],
    comparison: Comparison,
    right: Operand<'_, T>,
    out: &mut [u64],
) {
    let passes = match comparison {
        Comparison::Eq => Ordering::is_eq,
        Comparison::NotEq => Ordering::is_ne,
        Comparison::Lt => Ordering::is_lt,
        Comparison::LtEq => Ordering::is_le,
        Comparison::Gt => Ordering::is_gt,
        Comparison::GtEq => Ordering::is_ge,
    };
    write_bits((0..left.len()).map(|row| passes(order(left[row], at(right, row)))), out);
}

pub fn between<T: Number>(values: &[T], low: T, high: T, out: &mut [u64]) {
    write_bits(values.iter().map(|&v| order(low, v).is_le() && order(v, high).is_le()), out);
}

pub fn in_list<T: Number>(values: &[T], list: &[T], out: &mut [u64]) {
    write_bits(values.iter().map(|&v| list.iter().any(|&item| order(v, item).is_eq())), out);
}

pub fn match_views(views: &[u128], significant: u128, patterns: &[u128], out: &mut [u64]) {
    let matches = |view| patterns.iter().any(|pattern| pattern & significant == view & significant);
    write_bits(views.iter().copied().map(matches), out);
}

pub fn and(left: &[u64], right: &[u64], out: &mut [u64]) {
    write(left.iter().zip(right).map(|(a, b)| a & b), out);
}

pub fn or(left: &[u64], right: &[u64], out: &mut [u64]) {
    write(left.iter().zip(right).map(|(a, b)| a | b), out);
}

pub fn and_not(left: &[u64], right: &[u64], out: &mut [u64]) {
    write(left.iter().zip(right).map(|(a, b)| a & !b), out);
}

pub fn compact<T: Copy>(values: &[T], mask: &[u64], out: &mut [T]) -> usize {
    write(marked(mask).map(|row| values[row]), out)
}

pub fn expand<T: Copy>(values: &[T], mask: &[u64], filler: T, out: &mut [T]) {
    out.fill(filler);
    marked(mask).zip(values).for_each(|(row, &value)| out[row] = value);
}

pub fn mask_to_indices(mask: &[u64], out: &mut [u32]) -> usize {
    write(marked(mask).map(|row| row as u32), out)
}

pub fn gather<T: Copy>(values: &[T], rows: &[u32], out: &mut [T]) {
    write(rows.iter().map(|&row| values[row as usize]), out);
}

pub fn blend<T: Copy>(from: Operand<'_, T>, mask: &[u64], out: &mut [T]) {
    marked(mask).for_each(|row| out[row] = at(from, row));
}

pub fn gather_bits(bits: &[u64], rows: &[u32], out: &mut [u64]) {
    write_bits(rows.iter().map(|&row| bit(bits, row as usize)), out);
}

pub fn compact_bits(bits: &[u64], mask: &[u64], out: &mut [u64]) {
    write_bits(marked(mask).map(|row| bit(bits, row)), out);
}

pub fn expand_bits(bits: &[u64], mask: &[u64], out: &mut [u64]) {
    out.fill(0);
    for (from, to) in marked(mask).enumerate() {
        out[to / 64] |= u64::from(bit(bits, from)) << (to % 64);
    }
}

/// Computes in 128 bits. It stops at the first result that does not fit.
fn checked<T: Integer + Into<i128> + TryFrom<i128>>(
    left: Operand<'_, T>,
    right: Operand<'_, T>,
    out: &mut [T],
    op: impl Fn(i128, i128) -> i128,
) -> bool {
    let result = |row| T::try_from(op(at(left, row).into(), at(right, row).into())).ok();
    write((0..out.len()).map_while(result), out) == out.len()
}

macro_rules! checked {
    ($($name:ident: $op:tt,)*) => {$(
        pub fn $name<T: Integer + Into<i128> + TryFrom<i128>>(
            left: Operand<'_, T>,
            right: Operand<'_, T>,
            out: &mut [T],
        ) -> bool {
            checked(left, right, out, |a, b| a $op b)
        }
    )*};
}

checked!(checked_add: +, checked_sub: -, checked_mul: *,);

pub fn widening_mul(left: Operand<'_, i32>, right: Operand<'_, i32>, out: &mut [i64]) {
    write((0..out.len()).map(|row| i64::from(at(left, row)) * i64::from(at(right, row))), out);
}

pub fn sum_i32(values: &[i32]) -> i64 {
    values.iter().map(|&value| i64::from(value)).sum()
}

pub fn sum_i64(values: &[i64]) -> i128 {
    values.iter().map(|&value| i128::from(value)).sum()
}

/// The order of additions is part of the meaning, since it decides the rounding.
pub fn sum_f64(values: &[f64]) -> f64 {
    let (dealt, rest) = values.split_at(values.len() - values.len() % FLOAT_SUMS);
    let mut sums = [0.0; FLOAT_SUMS];
    for (row, value) in dealt.iter().enumerate() {
        sums[row % FLOAT_SUMS] += value;
    }
    let folded = (0..8).map(|at| (sums[at] + sums[at + 8]) + (sums[at + 16] + sums[at + 24]));
    folded.chain(rest.iter().copied()).fold(0.0, |total, value| total + value)
}

/// Of equal values, such as the two zeros, the first is taken.
pub fn min_max<T: Number>(values: &[T]) -> Option<(T, T)> {
    let least = values.iter().copied().min_by(|&a, &b| order(a, b))?;
    Some((least, values.iter().copied().min_by(|&a, &b| order(b, a))?))
}

pub fn hash(values: &[i64], hashes: &mut [u64]) {
    for (hash, &value) in hashes.iter_mut().zip(values) {
        *hash = super::mix(*hash, value as u64);
    }
}

pub fn count_non_ascii(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| !byte.is_ascii()).count()
}

pub fn is_ascii(bytes: &[u8]) -> bool {
    bytes.iter().all(u8::is_ascii)
}

pub fn make_ascii_uppercase(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(u8::make_ascii_uppercase);
}

pub fn make_ascii_lowercase(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(u8::make_ascii_lowercase);
}
