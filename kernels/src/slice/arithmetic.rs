//! Integer arithmetic that notices overflow.
//!
//! Vector units have no overflow flag. So each kernel wraps, gathers evidence of overflow in a
//! register as it goes, and looks at that once at the end.

use fearless_simd::prelude::*;

use super::lane::{Blocks, load, write_blocks};
use super::{Number, Operand};
use crate::SimdLevel;

/// A type that the arithmetic kernels take: `i32` or `i64`.
pub trait Integer: Number + IntLane {}

impl Integer for i32 {}
impl Integer for i64 {}

/// What kernels need of an [`Integer`]. It cannot be named outside, which seals that trait.
pub trait IntLane: fearless_simd::SimdIntElement {
    /// The widest vector of this type.
    type Ints<S: Simd>: SimdInt<S, Element = Self>;

    /// Whether the product does not fit.
    fn product_overflows(self, other: Self) -> bool;
}

impl IntLane for i32 {
    type Ints<S: Simd> = S::i32s;

    #[inline(always)]
    fn product_overflows(self, other: Self) -> bool {
        Self::try_from(i64::from(self) * i64::from(other)).is_err()
    }
}

impl IntLane for i64 {
    type Ints<S: Simd> = S::i64s;

    #[inline(always)]
    fn product_overflows(self, other: Self) -> bool {
        self.overflowing_mul(other).1
    }
}

/// Stores `op` of each pair of vectors.
#[inline(always)]
fn apply<S: Simd, T: Integer>(
    simd: S,
    left: Operand<'_, T>,
    right: Operand<'_, T>,
    out: &mut [T],
    mut op: impl FnMut(T::Ints<S>, T::Ints<S>) -> T::Ints<S>,
) {
    let (left, right) = (Blocks::new(left, out.len()), Blocks::new(right, out.len()));
    let len = T::Ints::<S>::LEN;
    write_blocks(
        out,
        #[inline(always)]
        |index, out| {
            let (left, right) = (left.get(index), right.get(index));
            for step in 0..64 / len {
                let at = step * len;
                op(load(simd, left, at), load(simd, right, at)).store_slice(&mut out[at..at + len]);
            }
        },
    );
}

/// Writes `left + right`, wrapping, and returns whether every sum is exact.
#[must_use]
pub fn checked_add<T: Integer>(
    level: SimdLevel,
    left: Operand<'_, T>,
    right: Operand<'_, T>,
    out: &mut [T],
) -> bool {
    dispatch!(level, simd => add_or_subtract::<_, T, true>(simd, left, right, out))
}

/// Writes `left - right`, wrapping, and returns whether every difference is exact.
#[must_use]
pub fn checked_sub<T: Integer>(
    level: SimdLevel,
    left: Operand<'_, T>,
    right: Operand<'_, T>,
    out: &mut [T],
) -> bool {
    dispatch!(level, simd => add_or_subtract::<_, T, false>(simd, left, right, out))
}

#[inline(always)]
fn add_or_subtract<S: Simd, T: Integer, const ADD: bool>(
    simd: S,
    left: Operand<'_, T>,
    right: Operand<'_, T>,
    out: &mut [T],
) -> bool {
    let zero = T::Ints::<S>::splat(simd, T::default());
    let mut wrong_signs = zero;
    apply(
        simd,
        left,
        right,
        out,
        #[inline(always)]
        |a, b| {
            // A sum has wrapped if its sign is that of neither term. And `a` is `(a - b) + b`.
            let result = if ADD { a + b } else { a - b };
            let (sum, term) = if ADD { (result, a) } else { (a, result) };
            wrong_signs |= (sum ^ term) & (sum ^ b);
            result
        },
    );
    !wrong_signs.simd_lt(zero).any_true()
}

/// Writes `left * right`, wrapping, and returns whether every product is exact.
#[must_use]
pub fn checked_mul<T: Integer>(
    level: SimdLevel,
    left: Operand<'_, T>,
    right: Operand<'_, T>,
    out: &mut [T],
) -> bool {
    dispatch!(level, simd => multiply(simd, left, right, out))
}

#[inline(always)]
fn multiply<S: Simd, T: Integer>(
    simd: S,
    left: Operand<'_, T>,
    right: Operand<'_, T>,
    out: &mut [T],
) -> bool {
    let zero = T::Ints::<S>::splat(simd, T::default());
    // An OR of magnitudes bounds them all. It is negative only for the least integer.
    let (mut left_bound, mut right_bound) = (zero, zero);
    apply(
        simd,
        left,
        right,
        out,
        #[inline(always)]
        |a, b| {
            left_bound |= a.abs();
            right_bound |= b.abs();
            a * b
        },
    );
    if !(left_bound | right_bound).simd_lt(zero).any_true()
        && !left_bound.reduce_max().product_overflows(right_bound.reduce_max())
    {
        return true;
    }
    // The largest operands need not be in the same row.
    let (left, right) = (Blocks::new(left, out.len()), Blocks::new(right, out.len()));
    (0..out.len().div_ceil(64)).all(
        #[inline(always)]
        |index| {
            let pairs = left.get(index).iter().zip(right.get(index));
            !pairs.fold(false, |any, (&a, &b)| any | a.product_overflows(b))
        },
    )
}

/// Writes `left * right` in 64 bits, which always hold it.
pub fn widening_mul(
    level: SimdLevel,
    left: Operand<'_, i32>,
    right: Operand<'_, i32>,
    out: &mut [i64],
) {
    zip_with(level, left, right, out, |a, b| i64::from(a) * i64::from(b));
}

/// Writes `op` of each pair of values, vectorized where `op` allows.
#[inline(always)]
pub fn zip_with<A: Copy + Default, T: Copy + Default>(
    level: SimdLevel,
    left: Operand<'_, A>,
    right: Operand<'_, A>,
    out: &mut [T],
    mut op: impl FnMut(A, A) -> T,
) {
    let (left, right) = (Blocks::new(left, out.len()), Blocks::new(right, out.len()));
    dispatch!(level, _ => write_blocks(out, #[inline(always)] |index, out| {
        zip_block(left.get(index), right.get(index), out, &mut op);
    }));
}

/// Taking the blocks as parameters tells the compiler that they do not overlap.
#[inline(always)]
fn zip_block<A: Copy, T>(
    a: &[A; 64],
    b: &[A; 64],
    out: &mut [T; 64],
    op: &mut impl FnMut(A, A) -> T,
) {
    for at in 0..64 {
        out[at] = op(a[at], b[at]);
    }
}
