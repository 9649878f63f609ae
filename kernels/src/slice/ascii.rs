//! Text that is all ASCII, where a character is a byte and case is one bit.

use fearless_simd::prelude::*;

use super::lane::{load, pack};
use crate::SimdLevel;

/// Bytes between looks at the evidence. Text that is not ASCII usually shows it early.
const STRIDE: usize = 512;

/// The bit in which the two cases of a letter differ.
const CASE_BIT: u8 = b'a' ^ b'A';

/// Whether every byte is below 128.
pub fn is_ascii(level: SimdLevel, bytes: &[u8]) -> bool {
    #[inline(always)]
    fn check<S: Simd>(simd: S, bytes: &[u8]) -> bool {
        let (strides, rest) = bytes.as_chunks::<STRIDE>();
        for stride in strides {
            let mut seen = S::u8s::splat(simd, 0);
            for step in 0..STRIDE / S::u8s::LEN {
                seen |= load::<S, S::u8s>(simd, stride, step * S::u8s::LEN);
            }
            if seen.cast_signed().simd_lt(0).any_true() {
                return false;
            }
        }
        rest.is_ascii()
    }
    dispatch!(level, simd => check(simd, bytes))
}

/// How many bytes are 128 or above.
pub fn count_non_ascii(level: SimdLevel, bytes: &[u8]) -> usize {
    #[inline(always)]
    fn count<S: Simd>(simd: S, bytes: &[u8]) -> usize {
        let (blocks, rest) = bytes.as_chunks::<64>();
        let mut count = rest.iter().filter(|byte| !byte.is_ascii()).count();
        for block in blocks {
            count += pack!(S::u8s, |at| load::<S, S::u8s>(simd, block, at).cast_signed().simd_lt(0))
                .count_ones() as usize;
        }
        count
    }
    dispatch!(level, simd => count(simd, bytes))
}

/// Turns `a` to `z` into `A` to `Z`, and leaves all other bytes alone.
pub fn make_ascii_uppercase(level: SimdLevel, bytes: &mut [u8]) {
    dispatch!(level, simd => flip_case(simd, bytes, b'a'));
}

/// Turns `A` to `Z` into `a` to `z`, and leaves all other bytes alone.
pub fn make_ascii_lowercase(level: SimdLevel, bytes: &mut [u8]) {
    dispatch!(level, simd => flip_case(simd, bytes, b'A'));
}

/// Changes the case of the 26 letters from `first`.
#[inline(always)]
fn flip_case<S: Simd>(simd: S, bytes: &mut [u8], first: u8) {
    let mut vectors = bytes.chunks_exact_mut(S::u8s::LEN);
    for vector in &mut vectors {
        let lanes = S::u8s::from_slice(simd, vector);
        (lanes - first).simd_le(25).select(lanes ^ CASE_BIT, lanes).store_slice(vector);
    }
    for byte in vectors.into_remainder() {
        *byte ^= if byte.wrapping_sub(first) <= 25 { CASE_BIT } else { 0 };
    }
}
