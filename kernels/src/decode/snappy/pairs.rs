//! Small 64-bit integers.
//!
//! Each is a *pair*: its low bytes as a literal, and the rest copied from an earlier value.
//!
//! ```text
//! input    04 a1 7f   09 40   04 3c 02   09 08       literal of 2, copy of 6 from 64 back, ..
//! output   a1 7f 03 00 00 00 00 00   3c 02 03 00 00 00 00 00
//! ```
//!
//! A pair is blended in a register and stored once. Stored in two parts, a value could not be copied
//! again until both had reached the cache. In sorted keys, pairs come in *streaks* that each copy from
//! the value before. Their tags are evenly spaced, and the bytes that they copy stay in a register.

use fearless_simd::prelude::*;

use super::element::{Position, any_element};
use super::stretch::{MARGIN, MOVE, STRETCH, Stretch, two_steps};
use crate::slice::load;

/// The bytes that a pair makes.
const VALUE: usize = 8;

/// The most that the pairs from one stretch make, since each takes four bytes of it at least.
const STRETCH_OUTPUT: usize = (STRETCH / 4 + 2) * VALUE;

/// Elements in a stretch that are no pair, after which it is left. Integers have two or three such
/// elements a stretch, and more where a compressor starts afresh. Text has little else.
const MAX_MISSES: usize = 20;

/// Elements in a row that start no streak, after which the streaks have ended. A carry takes three.
const LONGEST_GAP: usize = 6;

/// The pair that each byte of a stretch would start.
pub(super) struct Pairs {
    /// Its size in the input, or zero if no pair starts there.
    one: [u8; STRETCH + MARGIN],
    /// That of it and the next, or zero unless both are pairs.
    two: [u8; STRETCH],
    /// Its copy's offset, in little-endian order.
    offsets: [[u8; 2]; STRETCH + MARGIN],
}

/// By a literal's tag, the bits of a pair's value that it quotes.
static QUOTED_BITS: [u64; 256] = {
    let mut bits = [0; 256];
    (bits[0], bits[4], bits[8], bits[12]) = (0xff, 0xffff, 0xff_ffff, 0xffff_ffff);
    bits
};

impl Pairs {
    pub(super) fn new() -> Self {
        Self { one: [0; _], two: [0; _], offsets: [[0; 2]; _] }
    }

    /// Decodes the stretch `input`, which starts at `start` in `block`. Stops early, and returns false,
    /// if it is not mostly pairs.
    #[inline(always)]
    pub(super) fn decode<S: Simd>(
        &mut self,
        simd: S,
        block: &[u8],
        input: &Stretch,
        out: &mut [u8],
        start: Position,
    ) -> Option<(Position, bool)> {
        self.parse(simd, input, start.written);
        let (mut at, mut misses) = (start, 0);
        while misses < MAX_MISSES && at.read - start.read < STRETCH {
            if out.len() - at.written >= STRETCH_OUTPUT {
                // SAFETY: the room was just checked, and `written` has only grown since `parse`.
                let (tag, written) =
                    unsafe { self.run(input, at.read - start.read, out, at.written) };
                at = Position { read: start.read + tag, written };
            }
            if let Some(&size) = self.one[..STRETCH].get(at.read - start.read) {
                at = any_element(block, out, at)?;
                match size {
                    0 => misses += 1,
                    _ => at = any_element(block, out, at)?,
                }
            }
        }
        Some((at, misses < MAX_MISSES))
    }

    /// Finds the pairs whose copy is from the `written` bytes before the stretch, or from nearer.
    #[inline(always)]
    fn parse<S: Simd>(&mut self, simd: S, input: &Stretch, written: usize) {
        let too_high = (written / 256).min(255) as u8;
        let (lanes, zero) = (S::u8s::LEN, S::u8s::splat(simd, 0));
        for at in (0..STRETCH + MOVE).step_by(lanes) {
            // A copy makes four bytes at least, so the literal has one to four.
            let tag: S::u8s = load(simd, input, at);
            let (is_even, is_long) = ((tag & 4).simd_ne(0), (tag & 8).simd_ne(0));
            let mut copy = [zero; 3];
            for (byte, copy) in copy.iter_mut().enumerate() {
                let from = at + 2 + byte;
                let short = is_even
                    .select(load::<S, S::u8s>(simd, input, from + 1), load(simd, input, from));
                let long = is_even
                    .select(load::<S, S::u8s>(simd, input, from + 3), load(simd, input, from + 2));
                *copy = is_long.select(long, short);
            }
            // The tags of the two kinds of copy that would make the rest of eight bytes.
            let [kind, low, high] = copy;
            let (is_near, is_far) = (((kind & 31) + tag).simd_eq(13), (kind + tag).simd_eq(26));
            let high = is_near.select(kind >> 5, high);
            let is_written = high.simd_lt(too_high) & (high | low & !7).simd_ne(0);
            let is_pair = (tag & !12).simd_eq(0) & (is_near | is_far) & is_written;
            let size = is_pair.select((tag >> 2) + (kind & 3) + 3, zero);
            size.store_slice(&mut self.one[at..][..lanes]);
            let (first, second) = low.interleave(high);
            let offsets = self.offsets[at..][..lanes].as_flattened_mut();
            first.store_slice(&mut offsets[..lanes]);
            second.store_slice(&mut offsets[lanes..]);
        }
        for at in (0..STRETCH).step_by(lanes) {
            let (first, second) = two_steps(simd, &self.one, at);
            second
                .simd_eq(0)
                .select(zero, first + second)
                .store_slice(&mut self.two[at..][..lanes]);
        }
    }

    /// Decodes the pairs from `tag` on, two at a time. Returns the next tag, and how much is written.
    ///
    /// # Safety
    ///
    /// `parse` must have been given no more than `written`, and `out` must have [`STRETCH_OUTPUT`] bytes
    /// from there on.
    #[inline(always)]
    unsafe fn run(
        &self,
        input: &Stretch,
        mut tag: usize,
        out: &mut [u8],
        mut written: usize,
    ) -> (usize, usize) {
        while tag < STRETCH && self.two[tag] != 0 {
            for tag in [tag, tag + usize::from(self.one[tag] % 16)] {
                let literal =
                    u64::from_le_bytes(*input[tag + 1..].first_chunk().expect("there is a margin"));
                let (quoted, offset) =
                    (QUOTED_BITS[usize::from(input[tag])], u16::from_le_bytes(self.offsets[tag]));
                debug_assert!(
                    (VALUE..=written).contains(&offset.into()) && written + VALUE <= out.len()
                );
                // SAFETY: `parse` finds no pair of under four bytes, nor one that copies from before
                // the start. The caller vouches for the room.
                unsafe {
                    let to = out.as_mut_ptr().add(written);
                    let earlier =
                        u64::from_le_bytes(to.sub(offset.into()).cast::<[u8; VALUE]>().read());
                    to.cast::<[u8; VALUE]>()
                        .write((literal & quoted | earlier & !quoted).to_le_bytes());
                }
                written += VALUE;
            }
            tag += usize::from(self.two[tag]);
        }
        (tag, written)
    }
}

/// Decodes streaks and the few elements between them, for as long as they go on. It starts only on a
/// long one, since an offset of eight often comes by chance.
#[inline(always)]
pub(super) fn streaks<S: Simd>(
    simd: S,
    block: &[u8],
    out: &mut [u8],
    start: Position,
) -> Option<Position> {
    let is_long = |from: Position, to: Position| to.written - from.written >= 4 * VALUE;
    let (mut at, mut gap) = (streak(simd, block, out, start), 0);
    if !is_long(start, at) {
        return Some(start);
    }
    while gap < LONGEST_GAP && at.read < block.len() {
        let from = any_element(block, out, at)?;
        at = streak(simd, block, out, from);
        gap = if is_long(from, at) { 0 } else { gap + 1 };
    }
    Some(at)
}

/// Decodes the pairs that quote as many bytes as the first, and copy the rest from the value before.
/// It may overwrite bytes past them.
#[inline(always)]
fn streak<S: Simd>(simd: S, block: &[u8], out: &mut [u8], mut at: Position) -> Position {
    let quoted = block.get(at.read).map_or(0, |tag| usize::from(tag >> 2) + 1);
    let (Some(&previous), 1..=4) = (out[..at.written].last_chunk(), quoted) else { return at };
    let literal = (1u64 << (8 * quoted)) - 1;
    let high_bytes = u64::from_le_bytes(previous) & !literal;
    let copy = (8 << 8 | (4 - quoted as u64) << 2 | 1) << (8 * quoted + 8);
    let (tags, tag_bits) = (copy | (quoted as u64 - 1) << 2, 0xffff << (8 * quoted + 8) | 0xff);
    // Dense keys quote one byte, which makes each pair a lane.
    let bytes = S::u8s::LEN;
    while quoted == 1
        && cfg!(target_endian = "little")
        && let Some(input) = block[at.read..].get(..bytes)
        && let Some(out) = out[at.written..].get_mut(..2 * bytes)
    {
        let pairs: S::u32s = S::u8s::from_slice(simd, input).bitcast();
        let count =
            (pairs & tag_bits as u32).simd_eq(tags as u32).to_bitmask().trailing_ones() as usize;
        let low = (pairs >> 8) & 0xff | high_bytes as u32;
        let (first, second) = low.interleave(S::u32s::splat(simd, (high_bytes >> 32) as u32));
        first.bitcast::<S::u8s>().store_slice(&mut out[..bytes]);
        second.bitcast::<S::u8s>().store_slice(&mut out[bytes..]);
        if count < S::u32s::LEN {
            return Position { read: at.read + 4 * count, written: at.written + VALUE * count };
        }
        at = Position { read: at.read + bytes, written: at.written + 2 * bytes };
    }
    for value in out[at.written..].as_chunks_mut().0 {
        let elements = block[at.read..].first_chunk().map(|bytes| u64::from_le_bytes(*bytes));
        let Some(elements) = elements.filter(|elements| elements & tag_bits == tags) else { break };
        *value = (elements >> 8 & literal | high_bytes).to_le_bytes();
        at = Position { read: at.read + quoted + 3, written: at.written + VALUE };
    }
    at
}
