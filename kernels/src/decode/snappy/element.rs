//! One element of any kind, with every step checked.

use super::stretch::MOVE;

#[derive(Clone, Copy)]
pub(super) struct Position {
    pub(super) read: usize,
    pub(super) written: usize,
}

/// Decodes one element of any kind, or finds that it is malformed.
#[inline(always)]
pub(super) fn any_element(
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
pub(super) fn split_literal(tag: u8, rest: &[u8]) -> Option<(&[u8], &[u8])> {
    let short = usize::from(tag >> 2);
    // From 60 up, the tag says how many bytes the length takes instead.
    let (long, rest) = rest.split_at_checked(short.saturating_sub(59))?;
    let long = long.iter().rev().map(|&byte| usize::from(byte)).reduce(|len, byte| len << 8 | byte);
    rest.split_at_checked(long.unwrap_or(short).checked_add(1)?)
}
