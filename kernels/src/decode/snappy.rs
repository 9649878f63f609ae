//! Decompresses Snappy blocks, tuned for what Parquet pages hold.
//!
//! A block is a series of *elements*, each a tag byte and what follows it: a literal quotes bytes,
//! and a copy repeats bytes that are already written. In columns of numbers and of short text, an
//! element makes only a few bytes, so the time goes on finding the next tag and on guessing wrong
//! about its kind. Three things avoid that:
//!
//! - Vector instructions work out, for every byte of a stretch of input, how far ahead the next
//!   tag and the one after it would be if that byte were a tag. The loop then finds two elements
//!   with one load, and moves each with one 16-byte copy, without asking which kind it is.
//! - A small 64-bit integer is a *pair*: its low bytes as a literal, and the rest copied from an
//!   earlier value. A pair is blended in a register and stored once. Stored in two parts, a value
//!   could not be copied again until both had reached the cache.
//! - In sorted keys, pairs come in *streaks* that each copy from the value before. Their tags are
//!   evenly spaced, and the bytes that they copy never leave their register.
//!
//! ```text
//! input    04 a1 7f   09 40   04 3c 02   09 08       literal of 2, copy of 6 from 64 back, ..
//! output   a1 7f 03 00 00 00 00 00   3c 02 03 00 00 00 00 00
//! ```
//!
//! Anything else, and the end of the block, takes the plain path, which checks every step.

use std::hint::select_unpredictable;

use fearless_simd::prelude::*;
use fearless_simd::u8x16;

use super::{Malformed, varint};
use crate::SimdLevel;

const DAMAGED: Malformed = Malformed("a page's Snappy data is malformed");

/// The bytes that a short element, or a pair, is moved in.
const MOVE: usize = 16;

/// Input bytes whose steps are worked out at a time.
const STRETCH: usize = 512;

/// How far past a stretch the input is read: enough for two steps and a move, or for one more
/// vector of the widest kind.
const MARGIN: usize = 128;

/// Elements in a stretch that are no pair, after which pairs are not looked for in this many
/// stretches. Integer dictionaries have about one such element a stretch, and text has little else.
const MAX_MISSES: usize = 12;
const STRETCHES_WITHOUT_PAIRS: usize = 32;

/// What a tag says of its element. The offset is `next two bytes & offset_mask | offset_high`.
///
/// An element is *short* if it is at most [`MOVE`] bytes in the input and in the output. A short
/// literal is given its length for an offset, and an element that is not short is given zero, so
/// that `len <= offset` holds just where one move does the job.
#[derive(Clone, Copy)]
#[repr(align(8))]
struct Tag {
    len: u16,
    offset_mask: u16,
    offset_high: u16,
}

static TAGS: [Tag; 256] = {
    let mut tags = [Tag { len: 1, offset_mask: 0, offset_high: 0 }; 256];
    let mut tag = 0;
    while tag < 256 {
        let len = (tag >> 2) + 1;
        tags[tag as usize] = match tag & 3 {
            0 if len < MOVE as u16 => Tag { len, offset_mask: 0, offset_high: len },
            1 => Tag { len: (tag >> 2 & 7) + 4, offset_mask: 0xff, offset_high: tag >> 5 << 8 },
            2 if len <= MOVE as u16 => Tag { len, offset_mask: 0xffff, offset_high: 0 },
            _ => tags[tag as usize],
        };
        tag += 1;
    }
    tags
};

/// The bytes that `block` stands for, if it merely quotes them, as for most bit-packed pages.
pub fn snappy_in_place(block: &[u8]) -> Option<&[u8]> {
    let mut at = 0;
    let len = varint(block, &mut at)?;
    let (&tag, rest) = block[at..].split_first().filter(|(tag, _)| **tag & 3 == 0)?;
    let (literal, rest) = split_literal(tag, rest)?;
    (rest.is_empty() && literal.len() as u64 == len).then_some(literal)
}

/// Decompresses `block` into `out`, which must be just the length that the block states.
pub fn snappy_decompress(level: SimdLevel, block: &[u8], out: &mut [u8]) -> Result<(), Malformed> {
    let mut read = 0;
    if varint(block, &mut read) != Some(out.len() as u64) {
        return Err(DAMAGED);
    }
    let mut at = dispatch!(level, simd => stretches(simd, block, out, read)).ok_or(DAMAGED)?;
    while at.read < block.len() {
        at = any_element(block, out, at).ok_or(DAMAGED)?;
    }
    if at.written == out.len() { Ok(()) } else { Err(DAMAGED) }
}

#[derive(Clone, Copy)]
struct Position {
    read: usize,
    written: usize,
}

/// How far it is from each byte of a stretch, taken as the tag of a short element, to the next
/// tag and to the one after that.
struct Steps {
    one: [u8; STRETCH + MARGIN],
    two: [u8; STRETCH],
}

impl Steps {
    #[inline(always)]
    fn measure<S: Simd>(&mut self, simd: S, input: &[u8; STRETCH + MARGIN]) {
        for (step, &tag) in self.one.iter_mut().zip(input) {
            *step = if tag & 3 == 0 { (tag >> 2) + 2 } else { (tag & 3) + 1 };
        }
        // A short step lands within the same 16 bytes or the next, and a shuffle reads either.
        let lanes = S::u8s::from_fn(simd, |lane| lane as u8 % 16);
        for at in (0..STRETCH).step_by(S::u8s::LEN) {
            let here = S::u8s::from_slice(simd, &self.one[at..][..S::u8s::LEN]);
            let next = S::u8s::from_slice(simd, &self.one[at + 16..][..S::u8s::LEN]);
            let target = here + lanes;
            let near = here.swizzle_dyn_within_blocks((target & 15).to_bytes());
            let far = next.swizzle_dyn_within_blocks((target & 15).to_bytes());
            let second = (target & 16).simd_eq(0).select(near, far);
            (here + second).store_slice(&mut self.two[at..][..S::u8s::LEN]);
        }
    }
}

/// Decodes from `read` until the end of the input or of the output is near.
#[inline(always)]
fn stretches<S: Simd>(simd: S, block: &[u8], out: &mut [u8], read: usize) -> Option<Position> {
    let mut at = Position { read, written: 0 };
    let Some(last_roomy) = out.len().checked_sub(2 * MOVE) else { return Some(at) };
    let mut steps = Steps { one: [0; _], two: [0; _] };
    let (mut stretches_without_pairs, mut last_offset) = (0usize, 0);
    while at.written <= last_roomy
        && let Some(input) = block[at.read..].first_chunk()
    {
        steps.measure(simd, input);
        let (start, mut tag, mut written) = (at.read, 0, at.written);
        let mut misses = if stretches_without_pairs > 0 { MAX_MISSES } else { 0 };
        while misses < MAX_MISSES && tag < STRETCH && written <= last_roomy {
            if let Some((quoted, offset)) = pair(simd, input, tag, out, &mut written) {
                tag += usize::from(steps.two[tag]);
                // Two in a row, since one offset of eight often comes by chance.
                if offset + last_offset == 16 {
                    tag = streak(block, start + tag, quoted, out, &mut written) - start;
                }
                last_offset = offset;
            } else {
                let next = any_element(block, out, Position { read: start + tag, written })?;
                (tag, written) = (next.read - start, next.written);
                misses += 1;
            }
        }
        stretches_without_pairs = match stretches_without_pairs {
            0 if misses == MAX_MISSES => STRETCHES_WITHOUT_PAIRS,
            left => left.saturating_sub(1),
        };
        while tag < STRETCH && written <= last_roomy {
            // SAFETY: there is room for two moves, and the first advances by at most one.
            if unsafe { short_element(input, tag, out, &mut written) } {
                let second = tag + usize::from(steps.one[tag]).min(MOVE);
                // SAFETY: as above.
                if unsafe { short_element(input, second, out, &mut written) } {
                    tag += usize::from(steps.two[tag]);
                    continue;
                }
                tag = second;
            }
            let next = any_element(block, out, Position { read: start + tag, written })?;
            (tag, written) = (next.read - start, next.written);
        }
        at = Position { read: start + tag, written };
    }
    Some(at)
}

/// The length and the offset of the element at `tag`, as [`Tag`] gives them.
#[inline(always)]
fn len_and_offset(input: &[u8; STRETCH + MARGIN], tag: usize) -> (usize, usize) {
    let meaning = &TAGS[usize::from(input[tag])];
    let trailer = u16::from_le_bytes([input[tag + 1], input[tag + 2]]);
    (meaning.len.into(), (trailer & meaning.offset_mask | meaning.offset_high).into())
}

/// Decodes the element at `tag` if one move does it, and says whether it did.
///
/// # Safety
///
/// `out` must have [`MOVE`] bytes from `written` on.
#[inline(always)]
unsafe fn short_element(
    input: &[u8; STRETCH + MARGIN],
    tag: usize,
    out: &mut [u8],
    written: &mut usize,
) -> bool {
    debug_assert!(*written + MOVE <= out.len());
    let (len, offset) = len_and_offset(input, tag);
    if offset < len || offset > *written {
        return false;
    }
    let literal = input[tag + 1..][..MOVE].as_ptr();
    // SAFETY: the caller vouches for the bytes at `to`, `offset` was just checked to stay within
    // `out`, and `literal` was sliced to length. Overlap is harmless, as the read comes first.
    unsafe {
        let to = out.as_mut_ptr().add(*written);
        let from = select_unpredictable(input[tag] & 3 == 0, literal, to.sub(offset));
        to.cast::<[u8; MOVE]>().write(from.cast::<[u8; MOVE]>().read());
    }
    *written += len;
    true
}

/// Decodes the two elements at `tag` if they are a literal and a copy that one move holds.
/// Returns the literal's length and the copy's offset if it did.
#[inline(always)]
fn pair<S: Simd>(
    simd: S,
    input: &[u8; STRETCH + MARGIN],
    tag: usize,
    out: &mut [u8],
    written: &mut usize,
) -> Option<(usize, usize)> {
    let quoted = usize::from(input[tag] >> 2) + 1;
    let (copied, offset) = len_and_offset(input, tag + 1 + quoted);
    let len = quoted + copied;
    // No second literal passes, since its offset is only its own length.
    if input[tag] & 3 != 0 || len > MOVE || offset < len || offset > *written {
        return None;
    }
    let literal = u8x16::from_slice(simd, &input[tag + 1..][..MOVE]);
    let earlier = u8x16::from_slice(simd, &out[*written - offset..][..MOVE]);
    let is_quoted = u8x16::from_fn(simd, |lane| lane as u8).simd_lt(quoted as u8);
    is_quoted.select(literal, earlier).store_slice(&mut out[*written..][..MOVE]);
    *written += len;
    Some((quoted, offset))
}

/// Decodes the pairs from `read` on that quote `quoted` bytes and copy the rest of eight from the
/// value before. Returns where they end.
#[inline(always)]
fn streak(
    block: &[u8],
    mut read: usize,
    quoted: usize,
    out: &mut [u8],
    written: &mut usize,
) -> usize {
    let (before, after) = out.split_at_mut(*written);
    let (Some(&previous), 1..=4) = (before.last_chunk(), quoted) else { return read };
    let literal = (1u64 << (8 * quoted)) - 1;
    let high_bytes = u64::from_le_bytes(previous) & !literal;
    let copy = (8 << 8 | (4 - quoted as u64) << 2 | 1) << (8 * quoted + 8);
    let (tags, tag_bits) = (copy | (quoted as u64 - 1) << 2, 0xffff << (8 * quoted + 8) | 0xff);
    for value in after.as_chunks_mut().0 {
        let elements = block[read..].first_chunk().map(|bytes| u64::from_le_bytes(*bytes));
        let Some(elements) = elements.filter(|elements| elements & tag_bits == tags) else { break };
        *value = (elements >> 8 & literal | high_bytes).to_le_bytes();
        read += quoted + 3;
        *written += 8;
    }
    read
}

/// Decodes one element of any kind, or finds that it is malformed.
#[inline(always)]
fn any_element(
    block: &[u8],
    out: &mut [u8],
    Position { read, written }: Position,
) -> Option<Position> {
    let (&tag, rest) = block.get(read..)?.split_first()?;
    let len = usize::from(tag >> 2) + 1;
    let (len, offset, trailer) = match tag & 3 {
        0 => {
            let (literal, rest) = split_literal(tag, rest)?;
            out.get_mut(written..)?.get_mut(..literal.len())?.copy_from_slice(literal);
            return Some(Position {
                read: block.len() - rest.len(),
                written: written + literal.len(),
            });
        }
        1 => ((len - 1) % 8 + 4, usize::from(tag >> 5) << 8 | usize::from(*rest.first()?), 1),
        2 => (len, u16::from_le_bytes(*rest.first_chunk()?).into(), 2),
        _ => (len, u32::from_le_bytes(*rest.first_chunk()?) as usize, 4),
    };
    if offset == 0 || offset > written || len > out.len() - written {
        return None;
    }
    repeat(&mut out[written - offset..], offset, len);
    Some(Position { read: read + 1 + trailer, written: written + len })
}

/// Extends the first `period` bytes of `out` by `len` more that repeat them; at most 64.
#[inline(always)]
fn repeat(out: &mut [u8], period: usize, len: usize) {
    const LONGEST: usize = 64;
    if out.len() < period + LONGEST + MOVE {
        return (0..len).for_each(|at| out[period + at] = out[at]);
    }
    if period >= len {
        return out.copy_within(..LONGEST, period);
    }
    // Each move doubles the bytes that are right, until a whole move is.
    let (mut source, mut done) = (0, period);
    while done < period + len {
        out.copy_within(source..source + MOVE, done);
        let right = done - source;
        source += if right >= MOVE { MOVE } else { 0 };
        done += right.min(MOVE);
    }
}

/// The bytes that a literal's `tag` quotes from `rest`, and those after them.
#[inline(always)]
fn split_literal(tag: u8, rest: &[u8]) -> Option<(&[u8], &[u8])> {
    let short = usize::from(tag >> 2);
    // From 60 up, the tag says how many bytes the length takes instead.
    let (long, rest) = rest.split_at_checked(short.saturating_sub(59))?;
    let long = long.iter().rev().map(|&byte| usize::from(byte)).reduce(|len, byte| len << 8 | byte);
    rest.split_at_checked(long.unwrap_or(short).checked_add(1)?)
}
