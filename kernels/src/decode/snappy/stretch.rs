//! The input that is parsed at once.

use fearless_simd::prelude::*;

use crate::slice::load;

/// The bytes that a short element is moved in.
pub(super) const MOVE: usize = 16;

/// The bytes of a stretch.
pub(super) const STRETCH: usize = 512;

/// How far past a stretch the input is read: enough for two steps and a move, or for one more
/// vector of the widest kind.
pub(super) const MARGIN: usize = 128;

pub(super) type Stretch = [u8; STRETCH + MARGIN];

/// A vector of `steps` from `at` on, and the steps at the places where those land.
#[inline(always)]
pub(super) fn two_steps<S: Simd>(simd: S, steps: &[u8], at: usize) -> (S::u8s, S::u8s) {
    // A short step lands within the same 16 bytes or the next, and a shuffle reads either.
    let (here, next): (S::u8s, S::u8s) = (load(simd, steps, at), load(simd, steps, at + 16));
    let target = here + S::u8s::from_fn(simd, |lane| lane as u8 % 16);
    let near = here.swizzle_dyn_within_blocks((target & 15).to_bytes());
    let far = next.swizzle_dyn_within_blocks((target & 15).to_bytes());
    (here, (target & 16).simd_eq(0).select(near, far))
}
