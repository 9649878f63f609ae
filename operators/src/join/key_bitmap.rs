//! An exact set of integers, as one bit for each value of their range.
//!
//! Sixty million possible keys take 7.5 MB. The same bits serve as a semi-join, as the filter on
//! the probe side's scan and, with a running count, as a perfect hash.

use photic_kernels::context::Context;
use photic_kernels::memory::Reservation;
use photic_kernels::pool::Draft;
use photic_kernels::vector::{Bitmap, Flat, Int, Values};
use photic_kernels::{match_ints, slice};

use crate::runtime::Query;

/// A range that is always worth a bitmap, in bits: 512 KiB, which stays in the L2 cache.
const SMALL_RANGE: u128 = 1 << 22;

/// Further bits allowed for each key. Up to here a set is quicker to clear and probe than a hash
/// table is to fill and probe, even though it is the larger.
const BITS_PER_KEY: u128 = 2048;

/// The widest range, in bits: 64 MiB.
const WIDEST_RANGE: u128 = 1 << 29;

#[derive(Debug)]
pub(super) struct KeyBitmap {
    first: i64,
    /// The number of values in the range. The bit at this offset exists, and is never set.
    span: u32,
    words: Vec<u64>,
    _memory: Reservation,
}

impl KeyBitmap {
    /// The set of `keys`, which lie in `low..=high`, unless that range is too wide for them or
    /// for the memory that is free.
    pub(super) fn new(
        query: &Query,
        cx: &Context,
        keys: &Flat,
        (low, high): (i128, i128),
    ) -> Option<Self> {
        let (first, last) = (i64::try_from(low).ok()?, i64::try_from(high).ok()?);
        let span = u128::from(last.abs_diff(first)) + 1;
        if span > WIDEST_RANGE.min(SMALL_RANGE + BITS_PER_KEY * keys.len() as u128) {
            return None;
        }
        let words = span as usize / 64 + 1;
        // An index keeps a rank for each word.
        let _memory = query.memory.spare(words * (size_of::<u64>() + size_of::<u32>()))?;
        let mut set = Self { first, span: span as u32, words: vec![0; words], _memory };
        for (_, keys) in pieces(cx, keys) {
            for &offset in set.offsets(cx, &keys).iter() {
                set.words[offset as usize / 64] |= 1 << (offset % 64);
            }
        }
        set.words[span as usize / 64] &= !(1 << (span % 64));
        Some(set)
    }

    pub(super) fn span(&self) -> usize {
        self.span as usize
    }

    pub(super) fn words(&self) -> &[u64] {
        &self.words
    }

    /// Each key's distance from the start of the range, or `span` if it is outside or NULL.
    pub(super) fn offsets(&self, cx: &Context, keys: &Flat) -> Draft<u32> {
        let (first, span) = (self.first, self.span);
        let offset = move |key: i64| (key.wrapping_sub(first) as u64).min(span.into()) as u32;
        let last = first + i64::from(span - 1);
        let mut offsets = match (&keys.values, i32::try_from(first), i32::try_from(last)) {
            (Values::I32(keys), Ok(first), Ok(_)) => {
                cx.map(keys, |key| (key.wrapping_sub(first) as u32).min(span))
            }
            (Values::I32(keys), ..) => cx.map(keys, |key| offset(key.into())),
            (Values::I64(keys), ..) => cx.map(keys, offset),
            (Values::I128(keys), ..) => cx.map(keys, |key| i64::try_from(key).map_or(span, offset)),
            _ => unreachable!("only integers make a set"),
        };
        if let Some(validity) = &keys.validity {
            validity.not(cx).ones().for_each(|row| offsets[row] = span);
        }
        offsets
    }

    /// Marks the offsets of keys in the set.
    pub(super) fn test(&self, cx: &Context, offsets: &[u32]) -> Bitmap {
        Bitmap::build(cx, offsets.len(), |out| {
            slice::gather_bits(cx.simd(), &self.words, offsets, out)
        })
    }

    /// Marks the keys that are in the set. NULL is not.
    pub(super) fn contains(&self, cx: &Context, keys: &Flat) -> Bitmap {
        self.test(cx, &self.offsets(cx, keys))
    }
}

/// A long column in batches, each with the number of its first row.
pub(super) fn pieces(cx: &Context, column: &Flat) -> impl Iterator<Item = (usize, Flat)> {
    let (len, step) = (column.len(), cx.options().batch_rows);
    (0..len).step_by(step).map(move |start| (start, column.slice(cx, start, step.min(len - start))))
}

/// The least and greatest of the keys, if they are integers and not all NULL.
pub(super) fn int_range(cx: &Context, keys: &Flat) -> Option<(i128, i128)> {
    match (&keys.values, &keys.validity) {
        (Values::I32(ints), None) => {
            slice::min_max(cx.simd(), ints).map(|r| (r.0.into(), r.1.into()))
        }
        (Values::I64(ints), None) => {
            slice::min_max(cx.simd(), ints).map(|r| (r.0.into(), r.1.into()))
        }
        (values, _) => match_ints!(values, ints => {
                let valid = ints.iter().enumerate().filter(|(row, _)| keys.is_valid(*row));
                let ranges = valid.map(|(_, int)| (int.wide(), int.wide()));
                ranges.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
            },
            _ => None,
        ),
    }
}
