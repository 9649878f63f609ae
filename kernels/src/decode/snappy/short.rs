//! Short elements of either kind, as text has.
//!
//! With the distance from every byte to the next tag and to the one after it, the loop finds two
//! elements with one load, and moves each with one 16-byte copy, without asking which kind it is.

use std::hint::select_unpredictable;

use fearless_simd::prelude::*;

use super::element::{Position, any_element};
use super::stretch::{MARGIN, MOVE, STRETCH, Stretch, two_steps};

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

/// How far it is from each byte of a stretch, taken as the tag of a short element, to the next
/// tag and to the one after that.
pub(super) struct Steps {
    one: [u8; STRETCH + MARGIN],
    two: [u8; STRETCH],
}

impl Steps {
    pub(super) fn new() -> Self {
        Self { one: [0; _], two: [0; _] }
    }

    /// Decodes the stretch `input`, which starts at `start` in `block`, while `out` has room to spare.
    #[inline(always)]
    pub(super) fn decode<S: Simd>(
        &mut self,
        simd: S,
        block: &[u8],
        input: &Stretch,
        out: &mut [u8],
        start: Position,
    ) -> Option<Position> {
        self.measure(simd, input);
        let (mut tag, mut written, last_roomy) =
            (0, start.written, out.len().checked_sub(2 * MOVE)?);
        while tag < STRETCH && written <= last_roomy {
            // SAFETY: there is room for two moves, and the first advances by at most one.
            if unsafe { short_element(input, tag, out, &mut written) } {
                let second = tag + usize::from(self.one[tag]).min(MOVE);
                // SAFETY: as above.
                if unsafe { short_element(input, second, out, &mut written) } {
                    tag += usize::from(self.two[tag]);
                    continue;
                }
                tag = second;
            }
            let next = any_element(block, out, Position { read: start.read + tag, written })?;
            (tag, written) = (next.read - start.read, next.written);
        }
        Some(Position { read: start.read + tag, written })
    }

    #[inline(always)]
    fn measure<S: Simd>(&mut self, simd: S, input: &Stretch) {
        for (step, &tag) in self.one.iter_mut().zip(input) {
            *step = if tag & 3 == 0 { (tag >> 2) + 2 } else { (tag & 3) + 1 };
        }
        for at in (0..STRETCH).step_by(S::u8s::LEN) {
            let (first, second) = two_steps(simd, &self.one, at);
            (first + second).store_slice(&mut self.two[at..][..S::u8s::LEN]);
        }
    }
}

/// The length and the offset of the element at `tag`, as [`Tag`] gives them.
#[inline(always)]
fn len_and_offset(input: &Stretch, tag: usize) -> (usize, usize) {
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
unsafe fn short_element(input: &Stretch, tag: usize, out: &mut [u8], written: &mut usize) -> bool {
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
