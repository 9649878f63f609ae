//! Decompresses Snappy blocks, tuned for what Parquet pages hold.
//!
//! A block is a series of *elements*, each a tag byte and what follows it: a literal quotes bytes,
//! and a copy repeats bytes that are already written. In columns of numbers and of short text, an
//! element makes only a few bytes, so the time goes on finding the next tag and on guessing wrong
//! about its kind. So the input is taken a *stretch* at a time, and vector instructions parse it at
//! every byte, as if that were a tag: as [`pairs`] if it holds integers, and else as [`short`] elements.
//!
//! Anything else, and the end of the block, goes an [`element`] at a time, which checks every step.

mod element;
mod pairs;
mod short;
mod stretch;

use fearless_simd::prelude::*;

use self::element::{Position, any_element, split_literal};
use self::pairs::{Pairs, streaks};
use self::short::Steps;
use self::stretch::MOVE;
use super::{Malformed, varint};
use crate::SimdLevel;

const DAMAGED: Malformed = Malformed("a page's Snappy data is malformed");

/// The most stretches that go by before pairs are looked for again, once they were not found.
const LONGEST_REST: usize = 64;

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

/// Decodes from `read` until the end of the input or of the output is near.
#[inline(always)]
fn stretches<S: Simd>(simd: S, block: &[u8], out: &mut [u8], read: usize) -> Option<Position> {
    let mut at = Position { read, written: 0 };
    let (mut steps, mut pairs) = (Steps::new(), Pairs::new());
    let (mut resting, mut rest) = (1, 0);
    while at.written + 2 * MOVE <= out.len()
        && let Some(input) = block[at.read..].first_chunk()
    {
        if resting > 0 {
            resting -= 1;
            at = steps.decode(simd, block, input, out, at)?;
            continue;
        }
        let start = at.read;
        at = streaks(simd, block, out, at)?;
        if at.read == start {
            let were_pairs;
            (at, were_pairs) = pairs.decode(simd, block, input, out, at)?;
            rest = if were_pairs { 0 } else { (2 * rest + 1).min(LONGEST_REST) };
            resting = rest;
        }
    }
    Some(at)
}
