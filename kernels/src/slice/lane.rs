//! The numbers that kernels hold in vector registers, and the blocks of 64 in which they take them.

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

    /// The least value.
    const LEAST: Self;

    /// An integer that orders and equates as the value does.
    fn order(self) -> i64;
}

impl Lane for i32 {
    type Vector<S: Simd> = S::i32s;
    const LEAST: Self = Self::MIN;

    #[inline(always)]
    fn order(self) -> i64 {
        self.into()
    }
}

impl Lane for i64 {
    type Vector<S: Simd> = S::i64s;
    const LEAST: Self = Self::MIN;

    #[inline(always)]
    fn order(self) -> i64 {
        self
    }
}

impl Lane for f64 {
    type Vector<S: Simd> = S::f64s;
    const IS_FLOAT: bool = true;
    const LEAST: Self = Self::NEG_INFINITY;

    #[inline(always)]
    fn order(self) -> i64 {
        crate::comparison::float_order(self)
    }
}

/// One side of a binary kernel.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Operand<'a, T> {
    /// One value a row.
    Column(&'a [T]),
    /// The same value in every row.
    Constant(T),
}

/// An operand as blocks of 64 rows, so that one loop serves columns, their tails and constants.
pub(crate) struct Blocks<'a, T> {
    whole: &'a [[T; 64]],
    /// Every later block: a constant, or the tail padded with copies of the last row.
    rest: [T; 64],
}

impl<'a, T: Copy + Default> Blocks<'a, T> {
    #[inline(always)]
    pub(crate) fn new(operand: Operand<'a, T>, rows: usize) -> Self {
        match operand {
            Operand::Constant(value) => Self { whole: &[], rest: [value; 64] },
            Operand::Column(values) => {
                assert_eq!(values.len(), rows, "every column has one value a row");
                let (whole, tail) = values.as_chunks();
                let mut rest = [tail.last().copied().unwrap_or_default(); 64];
                rest[..tail.len()].copy_from_slice(tail);
                Self { whole, rest }
            }
        }
    }

    #[inline(always)]
    pub(crate) fn of(values: &'a [T]) -> Self {
        Self::new(Operand::Column(values), values.len())
    }

    #[inline(always)]
    pub(crate) fn get(&self, index: usize) -> &[T; 64] {
        self.whole.get(index).unwrap_or(&self.rest)
    }
}

/// Has `write` fill each block of `out`, given its index.
#[inline(always)]
pub(crate) fn write_blocks<T: Copy + Default>(
    out: &mut [T],
    mut write: impl FnMut(usize, &mut [T; 64]),
) {
    let (whole, tail) = out.as_chunks_mut();
    for (index, block) in whole.iter_mut().enumerate() {
        write(index, block);
    }
    if !tail.is_empty() {
        let mut block = [T::default(); 64];
        write(whole.len(), &mut block);
        tail.copy_from_slice(&block[..tail.len()]);
    }
}

/// Ends a mask of `rows` bits that was written a block at a time, by clearing the padding's bits.
#[inline(always)]
pub(crate) fn trim_mask(mask: &mut [u64], rows: usize) {
    assert_eq!(mask.len(), rows.div_ceil(64), "the mask has one bit a row");
    if let Some(last) = mask.last_mut() {
        *last &= u64::MAX >> (rows.wrapping_neg() % 64);
    }
}

/// One block's word, from the lane mask that `$test` gives for the `$vector` at each offset.
macro_rules! pack {
    ($vector:ty, |$at:ident| $test:expr) => {{
        let mut word = 0;
        for step in 0..64 / <$vector>::LEN {
            let $at = step * <$vector>::LEN;
            word |= $test.to_bitmask() << $at;
        }
        word
    }};
}
pub(crate) use pack;

/// The vector that starts at `values[at]`.
#[inline(always)]
pub(crate) fn load<S: Simd, V: SimdBase<S>>(simd: S, values: &[V::Element], at: usize) -> V {
    V::from_slice(simd, &values[at..at + V::LEN])
}
