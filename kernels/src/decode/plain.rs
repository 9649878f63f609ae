//! Parquet's PLAIN values: numbers back to back, and strings each after a four-byte length.

use super::Malformed;
use crate::SimdLevel;
use crate::context::{Context, FastPath};
use crate::slice::{count_non_ascii, prefetch};
use crate::vector::{Values, make_view, view_len};

const STRING_OVERRUNS: Malformed = Malformed("a string runs past the end of its page");

/// Values converted between checks that they still fit 32 bits, so wide data wastes little.
const NARROWING_BLOCK: usize = 512;

/// How far ahead of a string its page is requested. Each length waits for the one before, so a miss
/// of the first cache would be paid in full.
const PREFETCH_BYTES: usize = 1024;

/// The bits of a length whose bytes would not pass for ASCII.
const NON_ASCII: usize = 0x8080_8080;

/// 64-bit integers, in 32 bits if they all fit.
pub fn little_endian_i64s(cx: &Context, ints: &[[u8; 8]]) -> Values {
    if cx.allows(FastPath::NarrowValues) {
        let mut narrow = cx.draft::<i32>(ints.len());
        let fits = cx.simd().run(
            #[inline(always)]
            || {
                let blocks = narrow.chunks_mut(NARROWING_BLOCK).zip(ints.chunks(NARROWING_BLOCK));
                for (narrow, ints) in blocks {
                    // Adding 2^31 clears the upper half of exactly the values that fit.
                    let mut shifted = 0;
                    for (narrow, &bytes) in narrow.iter_mut().zip(ints) {
                        let int = u64::from_le_bytes(bytes);
                        *narrow = int as i32;
                        shifted |= int.wrapping_add(1 << 31);
                    }
                    if shifted >> 32 != 0 {
                        return false;
                    }
                }
                true
            },
        );
        if fits {
            return Values::I32(narrow.freeze());
        }
    }
    Values::I64(cx.map(ints, i64::from_le_bytes).freeze())
}

/// The signed integers of `size` bytes, 1 to 16, at the given `positions` among those in `data`.
pub fn big_endian_ints(
    cx: &Context,
    data: &[u8],
    size: usize,
    positions: impl ExactSizeIterator<Item = usize>,
) -> Values {
    // One wide load, and a shift that drops the next value's bytes and extends the sign.
    #[inline(always)]
    fn load<const N: usize>(rest: &[u8]) -> [u8; N] {
        rest.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; N];
            padded[..rest.len()].copy_from_slice(rest);
            padded
        })
    }
    let wide = if size <= 8 {
        let mut out = cx.draft(positions.len());
        for (out, position) in out.iter_mut().zip(positions) {
            *out = i64::from_be_bytes(load(&data[position * size..])) >> (64 - 8 * size);
        }
        Values::I64(out.freeze())
    } else {
        let mut out = cx.draft(positions.len());
        for (out, position) in out.iter_mut().zip(positions) {
            *out = i128::from_be_bytes(load(&data[position * size..])) >> (128 - 8 * size);
        }
        Values::I128(out.freeze())
    };
    wide.narrowed(cx)
}

/// The length of the string whose prefix is at `at`, checked against the end of `data`.
#[inline(always)]
fn string_len(data: &[u8], at: usize) -> Result<usize, Malformed> {
    let (prefix, rest) =
        data.get(at..).and_then(<[u8]>::split_first_chunk).ok_or(STRING_OVERRUNS)?;
    let len = u32::from_le_bytes(*prefix) as usize;
    if len <= rest.len() { Ok(len) } else { Err(STRING_OVERRUNS) }
}

/// Where the string that is `count` after the one at `at` starts.
#[inline]
pub fn skip_strings(data: &[u8], mut at: usize, count: usize) -> Result<usize, Malformed> {
    for _ in 0..count {
        prefetch(data, at + PREFETCH_BYTES);
        at += 4 + string_len(data, at)?;
    }
    Ok(at)
}

/// Fills `views` with the strings from `at` on, taking `data` to be buffer 0, and returns where
/// the next starts. With `is_text`, they must be UTF-8.
#[inline]
pub fn string_views(
    level: SimdLevel,
    data: &[u8],
    start: usize,
    is_text: bool,
    views: &mut [u128],
) -> Result<usize, Malformed> {
    let (end, in_prefixes) = level.run(
        #[inline(always)]
        || {
            let (mut at, mut in_prefixes) = (start, 0);
            for view in views.iter_mut() {
                prefetch(data, at + PREFETCH_BYTES);
                let len = string_len(data, at)?;
                in_prefixes += (len & NON_ASCII).count_ones() as usize;
                *view = make_view(data, 0, at + 4, len);
                at += 4 + len;
            }
            Ok((at, in_prefixes))
        },
    )?;
    let span = data.get(start..end).unwrap_or_default();
    if is_text && count_non_ascii(level, span) > in_prefixes {
        check_utf8(span, views)?;
    }
    Ok(end)
}

/// Checks the strings of `span`, whose lengths `views` have.
fn check_utf8(span: &[u8], views: &[u128]) -> Result<(), Malformed> {
    let check = |text| {
        simdutf8::basic::from_utf8(text).map(drop).map_err(|_| Malformed("a string is not UTF-8"))
    };
    // A prefix of ASCII bytes keeps its neighbours apart as well as any character would, so one
    // check covers all the strings between two prefixes that are not.
    let (mut at, mut unchecked) = (0, 0);
    for len in views.iter().map(|&view| view_len(view)) {
        if len & NON_ASCII != 0 {
            check(&span[unchecked..at])?;
            unchecked = at + 4;
        }
        at += 4 + len;
    }
    check(&span[unchecked..])
}
