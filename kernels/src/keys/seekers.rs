//! A batch's search of an open-addressing table, in rounds.
//!
//! A round first moves every row to a slot whose tag fits, touching nothing but slots, and then
//! compares all those rows' keys a column at a time. The cache misses of each pass overlap. The
//! rare row whose key differs goes on from the next slot in the next round.
//!
//! A slot is a word with a tag in its upper half, or zero. A search starts at the first slot of a
//! *bucket*, which is a cache line, and compares all of them at once. So it seldom needs a second line,
//! and has no branch on how far it goes.

use std::ops::Deref;

use fearless_simd::prelude::*;
use fearless_simd::u64x8;

use super::equal::{KeyColumn, find_differences};
use crate::SimdLevel;
use crate::context::Context;
use crate::pool::Draft;
use crate::slice::prefetch;
use crate::vector::Flat;

/// The slots of a bucket. A table has a power of two of buckets.
pub const BUCKET_SLOTS: usize = 8;

/// How many rows ahead a slot should be requested: about the misses that a core keeps in flight.
const PREFETCH_ROWS: usize = 48;

/// The rows that are still searching.
pub struct Seekers {
    rows: Draft<u32>,
    /// The slot that each tries next, or has stopped at.
    places: Draft<u32>,
    /// The stored key that each has stopped at.
    keys: Draft<u32>,
    len: usize,
}

/// What a row has found at the slot where its search has stopped.
pub struct Stop {
    /// The number of the stored key there.
    pub key: u32,
    /// False if the search is over, whatever that key is.
    pub needs_check: bool,
}

impl Seekers {
    /// Every row of a batch, each starting at its place, which is the first slot of a bucket.
    pub fn new(cx: &Context, places: Draft<u32>) -> Self {
        let len = places.len();
        let mut rows = cx.draft(len);
        rows.iter_mut().zip(0..len as u32).for_each(|(slot, row)| *slot = row);
        Self { rows, places, keys: cx.draft(len), len }
    }

    /// How many rows are still searching.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the search is over.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Moves each row to the next of `slots` that is empty or has its tag, and calls `stop` with the
    /// table, the row and that place. Keeps the rows that need a check.
    #[inline(always)]
    pub fn advance<T: Deref<Target = [u64]>>(
        &mut self,
        level: SimdLevel,
        mut slots: T,
        tags: &[u32],
        mut stop: impl FnMut(&mut T, usize, usize) -> Stop,
    ) {
        let len = self.len;
        let (rows, places, keys) =
            (&mut self.rows[..len], &mut self.places[..len], &mut self.keys[..len]);
        self.len = dispatch!(level, simd => {
            places.iter().take(PREFETCH_ROWS).for_each(|&place| prefetch(&slots, place as usize));
            let mut kept = 0;
            for at in 0..len {
                let row = rows[at];
                prefetch(&slots, places[(at + PREFETCH_ROWS).min(len - 1)] as usize);
                let place = seek(simd, &slots, places[at] as usize, tags[row as usize]);
                let Stop { key, needs_check } = stop(&mut slots, row as usize, place);
                (rows[kept], places[kept], keys[kept]) = (row, place as u32, key);
                kept += usize::from(needs_check);
            }
            kept
        });
    }

    /// Keeps the rows whose `keys` are not the `stored` ones that they stopped at, one slot on.
    pub fn keep_mistaken<'a, B: Deref<Target = [u8]> + 'a>(
        &mut self,
        cx: &Context,
        keys: &[Flat],
        stored: impl Iterator<Item = KeyColumn<'a, B>>,
    ) {
        let mut differs = cx.filled(self.len, 0u8);
        for (key, stored) in keys.iter().zip(stored) {
            find_differences(
                key,
                &self.rows[..self.len],
                stored,
                &self.keys[..self.len],
                &mut differs,
            );
        }
        self.len = 0;
        for at in memchr::memchr_iter(1, &differs) {
            self.rows[self.len] = self.rows[at];
            self.places[self.len] = self.places[at].wrapping_add(1);
            self.len += 1;
        }
    }
}

/// The first slot from `place` on that is empty or has `tag`. The table has an empty one.
#[inline(always)]
fn seek<S: Simd>(simd: S, slots: &[u64], mut place: usize, tag: u32) -> usize {
    loop {
        place &= slots.len() - 1;
        let (first, passed) = (place - place % BUCKET_SLOTS, place % BUCKET_SLOTS);
        let bucket = u64x8::from_slice(simd, &slots[first..][..BUCKET_SLOTS]);
        match (bucket.simd_eq(0) | (bucket >> 32).simd_eq(u64::from(tag))).to_bitmask() >> passed {
            0 => place = first + BUCKET_SLOTS,
            stops => return place + stops.trailing_zeros() as usize,
        }
    }
}
