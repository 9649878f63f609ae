//! The numbers that kernels hold in vector registers.

use fearless_simd::prelude::*;

/// A type that the comparison and reduction kernels take: `i32`, `i64` or `f64`.
///
/// Floats follow SQL's order: NaN equals NaN and is above all else, and the zeros are equal.
pub trait Number: Lane {}

impl Number for i32 {}
impl Number for i64 {}
impl Number for f64 {}

/// What kernels need of a [`Number`]. It cannot be named outside, which seals that trait.
pub trait Lane: Copy + Default + PartialOrd {
    /// The widest vector of this type.
    type Vector<S: Simd>: SimdBase<S, Element = Self>;

    /// Whether there are NaNs and two zeros to care about.
    const IS_FLOAT: bool = false;

    /// An integer that orders and equates as the value does.
    fn order(self) -> i64;
}

impl Lane for i32 {
    type Vector<S: Simd> = S::i32s;

    #[inline(always)]
    fn order(self) -> i64 {
        self.into()
    }
}

impl Lane for i64 {
    type Vector<S: Simd> = S::i64s;

    #[inline(always)]
    fn order(self) -> i64 {
        self
    }
}

impl Lane for f64 {
    type Vector<S: Simd> = S::f64s;
    const IS_FLOAT: bool = true;

    #[inline(always)]
    fn order(self) -> i64 {
        crate::vector::float_order(self)
    }
}
