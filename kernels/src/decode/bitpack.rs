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
struct Shuffle {
    bytes: [u8; 32],
    shifts: [u32; 8],
}

/// By width, and by the bit at which the group starts within its first byte.
static SHUFFLES: [[Shuffle; 8]; MAX_LANE_BITS + 1] = {
    let mut shuffles = [[Shuffle { bytes: [0; 32], shifts: [0; 8] }; 8]; MAX_LANE_BITS + 1];
    let mut step = 0;
    while step < (MAX_LANE_BITS + 1) * 8 * 32 {
        let (width, phase, byte) = (step / 256, step / 32 % 8, step % 32);
        let lane = byte / 4;
        let bit = (phase + lane / 4 * 4 * width) % 8 + lane % 4 * width;
        shuffles[width][phase].bytes[byte] = (bit / 8 + byte % 4) as u8;
        shuffles[width][phase].shifts[lane] = (bit % 8) as u32;
        step += 1;
    }
    shuffles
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

/// Values of `width` bits, the first at `bit`. They are `stride` bits apart: `width`, or zero.
#[derive(Clone, Copy, Debug)]
pub(super) struct Packed {
    pub(super) bit: usize,
    pub(super) stride: usize,
    pub(super) width: usize,
}

impl Packed {
    #[inline(always)]
    pub(super) fn get(self, data: &[u8], index: usize) -> u32 {
        bits_at(data, self.bit + index * self.stride, self.width) as u32
    }
}

/// Unpacks groups of one width that start at one bit of their first byte.
#[derive(Clone, Copy)]
pub(super) struct Unpacker<S: Simd> {
    simd: S,
    bytes: u8x32<S>,
    shifts: u32x8<S>,
    mask: u32x8<S>,
    upper_half: u8,
}

/// The most bytes that are read for one group.
pub(super) const REACH: usize = 32;

impl<S: Simd> Unpacker<S> {
    /// None if the values do not fit lanes.
    #[inline(always)]
    pub(super) fn new(simd: S, width: usize, phase: usize) -> Option<Self> {
        let Shuffle { bytes, shifts } = &SHUFFLES.get(width)?[phase];
        Some(Self {
            simd,
            bytes: u8x32::from_slice(simd, bytes),
            shifts: u32x8::from_slice(simd, shifts),
            mask: u32x8::splat(simd, (1 << width) - 1),
            upper_half: ((phase + 4 * width) / 8) as u8,
        })
    }

    #[inline(always)]
    pub(super) fn group(&self, from: &[u8; REACH], out: &mut [u32; 8]) {
        let lower = u8x16::from_slice(self.simd, &from[..16]);
        let upper = u8x16::from_slice(self.simd, &from[usize::from(self.upper_half % 16)..][..16]);
        let lanes: u32x8<S> = lower.combine(upper).swizzle_dyn_within_blocks(self.bytes).bitcast();
        ((lanes >> self.shifts) & self.mask).store_array(out);
    }
}

/// Unpacks `count` values to the front of `out`. Up to seven more values of `out` may be overwritten.
#[inline(always)]
pub(super) fn unpack<S: Simd>(simd: S, data: &[u8], run: Packed, count: usize, out: &mut [u32]) {
    let Packed { bit, stride, width } = run;
    if stride == 0 {
        return out[..count].fill(run.get(data, 0));
    }
    let mut done = 0;
    if let Some(unpacker) = Unpacker::new(simd, width, bit % 8) {
        let from = data.get(bit / 8..).unwrap_or_default();
        let mut groups = count.div_ceil(8).min(out.len() / 8);
        if groups * width + REACH > from.len() {
            groups = groups.min(from.len().saturating_sub(REACH) / width);
        }
        for (group, out) in out.as_chunks_mut::<8>().0[..groups].iter_mut().enumerate() {
            // SAFETY: `groups` was cut so that `groups * width + REACH <= from.len()`, or to zero.
            unpacker.group(unsafe { &*from.as_ptr().add(group * width).cast() }, out);
        }
        done = groups * 8;
    }
    for (index, out) in out[..count].iter_mut().enumerate().skip(done) {
        *out = run.get(data, index);
    }
}
