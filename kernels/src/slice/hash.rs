//! Hashes integers, a column at a time.
//!
//! Two rounds of multiply and fold leave every bit of the result depending on every bit of the
//! value, so tables may take their slot, tag and partition from any part of it.

use fearless_simd::prelude::*;

use crate::SimdLevel;

/// An odd multiplier with evenly spread bits: 2^64 divided by the golden ratio.
const MULTIPLIER: u64 = 0x9E37_79B9_7F4A_7C15;

/// Mixes `value` into `hash`. This is also the reference for [`hash`].
#[inline(always)]
pub fn mix(hash: u64, value: u64) -> u64 {
    let round = |state: u64| {
        let product = state.wrapping_mul(MULTIPLIER);
        product ^ (product >> 32)
    };
    round(round(hash ^ value))
}

/// Mixes each of `values` into the hash of its row.
///
/// The function may change between releases, so do not store its results.
pub fn hash(level: SimdLevel, values: &[i64], hashes: &mut [u64]) {
    assert_eq!(values.len(), hashes.len(), "there is one hash a value");
    dispatch!(level, simd => mix_lanes(simd, bytemuck::cast_slice(values), hashes));
}

#[inline(always)]
fn mix_lanes<S: Simd>(simd: S, values: &[u64], hashes: &mut [u64]) {
    // Below four lanes, the emulated 64-bit multiply is slower than the scalar one.
    let lanes = S::u64s::LEN;
    let in_lanes = if lanes < 4 { 0 } else { values.len() / lanes * lanes };
    let (head, tail) = hashes.split_at_mut(in_lanes);
    for (hashes, values) in head.chunks_exact_mut(lanes).zip(values.chunks_exact(lanes)) {
        let mut state = S::u64s::from_slice(simd, hashes) ^ S::u64s::from_slice(simd, values);
        for _ in 0..2 {
            state *= MULTIPLIER;
            state ^= state >> 32;
        }
        state.store_slice(hashes);
    }
    for (hash, &value) in tail.iter_mut().zip(&values[in_lanes..]) {
        *hash = mix(*hash, value);
    }
}
