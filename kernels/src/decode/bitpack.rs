//! Unpacks integers that are stored in a few bits each.
//!
//! Eight values of `width` bits take exactly `width` bytes, so every group of eight sits at the
//! same bit offsets. One byte shuffle puts each value's four bytes in its own lane, and a shift and
//! a mask finish it:
//!
//! ```text
//! width 11    bytes  0        1        2        3        4
//!                    aaaaaaaa aaabbbbb bbbbbbcc cccccccc c...
//! lane a = bytes 0..4 >> 0     lane b = bytes 1..5 >> 3     lane c = bytes 2..6 >> 6
//! ```

use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u8x32, u32x8};

/// The widest value that fits a 32-bit lane at any of the eight offsets within a byte.
const MAX_LANE_BITS: usize = 25;

/// How to spread one group over lanes. Shuffles stay within 16 bytes, so each half of the group
/// gets its own load.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Recipe {
    bytes: [u8; 32],
    shifts: [u32; 8],
}

/// By width, and by the bit at which the group starts within its first byte.
static RECIPES: [[Recipe; 8]; MAX_LANE_BITS + 1] = {
    let mut recipes = [[Recipe { bytes: [0; 32], shifts: [0; 8] }; 8]; MAX_LANE_BITS + 1];
    let mut step = 0;
    while step < (MAX_LANE_BITS + 1) * 8 * 32 {
        let (width, phase, byte) = (step / 256, step / 32 % 8, step % 32);
        let lane = byte / 4;
        let bit = (phase + lane / 4 * 4 * width) % 8 + lane % 4 * width;
        recipes[width][phase].bytes[byte] = (bit / 8 + byte % 4) as u8;
        recipes[width][phase].shifts[lane] = (bit % 8) as u32;
        step += 1;
    }
    recipes
};

/// The `width` bits at `bit`, for a width of up to 56. Bits past the end are zero.
#[inline(always)]
pub(super) fn bits_at(data: &[u8], bit: usize, width: usize) -> u64 {
    let rest = data.get(bit / 8..).unwrap_or_default();
    let word = match rest.first_chunk() {
        Some(bytes) => u64::from_le_bytes(*bytes),
        None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    word >> (bit % 8) & ((1 << width) - 1)
}

/// Unpacks `count` values, the first at `bit`, to the front of `out`. Up to seven more values of
/// `out` may be overwritten.
#[inline(always)]
pub(super) fn unpack<S: Simd>(
    simd: S,
    data: &[u8],
    bit: usize,
    width: usize,
    count: usize,
    out: &mut [u32],
) {
    let mut done = 0;
    if (1..=MAX_LANE_BITS).contains(&width) {
        let from = data.get(bit / 8..).unwrap_or_default();
        let upper_half = (bit % 8 + 4 * width) / 8;
        let reach = upper_half + 16;
        let mut groups = count.div_ceil(8).min(out.len() / 8);
        if groups * width + reach > from.len() {
            groups = groups.min(from.len().saturating_sub(reach) / width);
        }
        let recipe = &RECIPES[width][bit % 8];
        let shuffle = u8x32::from_slice(simd, &recipe.bytes);
        let shifts = u32x8::from_slice(simd, &recipe.shifts);
        let mask = u32x8::splat(simd, (1 << width) - 1);
        for (group, out) in out.as_chunks_mut::<8>().0[..groups].iter_mut().enumerate() {
            let at = group * width;
            // SAFETY: `groups` was cut so that `groups * width + reach <= from.len()`, or to zero.
            let bytes = unsafe { from.get_unchecked(at..at + reach) };
            let lower = u8x16::from_slice(simd, &bytes[..16]);
            let upper = u8x16::from_slice(simd, &bytes[upper_half..]);
            let lanes: u32x8<S> = lower.combine(upper).swizzle_dyn_within_blocks(shuffle).bitcast();
            ((lanes >> shifts) & mask).store_array(out);
        }
        done = groups * 8;
    }
    for (index, out) in out[..count].iter_mut().enumerate().skip(done) {
        *out = bits_at(data, bit + index * width, width) as u32;
    }
}
