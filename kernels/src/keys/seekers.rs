//! A batch's search of an open-addressing table, in rounds.
//!
//! A round first moves every row to a slot whose tag fits, touching nothing but slots, and then
//! compares all those rows' keys a column at a time. The cache misses of each pass overlap. The
//! rare row whose key differs goes on from the next slot in the next round.

use std::ops::Deref;

use super::equal::{KeyColumn, find_differences};
use crate::context::Context;
use crate::pool::Draft;
use crate::vector::Flat;

/// How many rows ahead a slot should be requested: about the misses that a core keeps in flight.
const PREFETCH_ROWS: usize = 24;

/// The rows that are still searching.
pub struct Seekers {
    rows: Draft<u32>,
    /// The slot that each tries next, or has stopped at.
    places: Draft<u32>,
    /// The stored key that each has stopped at.
    keys: Draft<u32>,
    len: usize,
}

/// Where a row's search has stopped.
pub struct Stop {
    /// The slot.
    pub place: usize,
    /// The number of the stored key there.
    pub key: u32,
    /// False if the search is over, whatever that key is.
    pub needs_check: bool,
}

impl Seekers {
    /// Every row of a batch, each starting at its place.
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

    /// Calls `seek` with each row, its place (maybe one past the table's end) and a later row's
    /// place to prefetch. Keeps the rows that need a check.
    #[inline(always)]
    pub fn advance(&mut self, mut seek: impl FnMut(usize, usize, usize) -> Stop) {
        let len = self.len;
        let (rows, places, keys) =
            (&mut self.rows[..len], &mut self.places[..len], &mut self.keys[..len]);
        let mut kept = 0;
        for at in 0..len {
            let (row, ahead) = (rows[at], places[(at + PREFETCH_ROWS).min(len - 1)]);
            let stop = seek(row as usize, places[at] as usize, ahead as usize);
            (rows[kept], places[kept], keys[kept]) = (row, stop.place as u32, stop.key);
            kept += usize::from(stop.needs_check);
        }
        self.len = kept;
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
