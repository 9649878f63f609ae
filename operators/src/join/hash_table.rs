//! The hash table from a key to the first link of its chain.
//!
//! ```text
//!  63            32 31   30          0
//! | tag            | more | build row |     zero when empty
//! ```
//!
//! Each distinct key has a slot, found by linear probing. The tag is the half of the hash that did
//! not choose the slot, so a probe almost never looks at a row that does not have its key.
//! Threads fill the table together, by compare-and-swap.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use photic_expr::source::morsel_ranges;
use photic_kernels::context::Context;
use photic_kernels::keys::{Seekers, Stop, hash_keys, rows_equal};
use photic_kernels::pool::Draft;
use photic_kernels::slice::prefetch;
use photic_kernels::vector::{Bitmap, Flat};

use super::link::{MORE, NO_LINK};
use crate::parallel;
use crate::runtime::Query;

/// The fewest slots for each row, and for each row of a table that still fits the L2 cache, where
/// a longer probe's mispredicted branch is the main cost.
const SLOTS_PER_ROW: usize = 2;
const SLOTS_PER_CACHED_ROW: usize = 8;
const CACHED_SLOTS: usize = 1 << 16;

/// How many rows ahead a slot is requested while building.
const PREFETCH_ROWS: usize = 16;

pub(super) struct JoinHashTable {
    slots: Vec<AtomicU64>,
    keys: Vec<Flat>,
}

impl JoinHashTable {
    /// The table, and the link that follows each row.
    pub(super) fn new(
        query: &Query,
        keys: &[Flat],
        rows: usize,
        nulls_equal: bool,
    ) -> (Self, Vec<AtomicU32>) {
        let roomy = (rows * SLOTS_PER_CACHED_ROW).min(CACHED_SLOTS);
        let slots = (rows * SLOTS_PER_ROW).max(roomy).max(2).next_power_of_two();
        let (table, next) = (Self { slots: zeros(slots), keys: keys.to_vec() }, zeros(rows));
        parallel::for_each(morsel_ranges(rows), |range| {
            if query.check_cancelled().is_err() {
                return;
            }
            let cx = query.context();
            let slice = |key: &Flat| key.slice(&cx, range.start, range.len());
            let keys: Vec<_> = keys.iter().map(slice).collect();
            let hashes = hash_keys(&cx, &keys, range.len());
            // A NULL that equals nothing stays out of the table, so probes need not look for NULLs.
            let can_match = keys
                .iter()
                .filter(|_| !nulls_equal)
                .fold(None, |all, key| Bitmap::intersect(&cx, all.as_ref(), key.validity.as_ref()));
            for (at, &hash) in hashes.iter().enumerate() {
                if let Some(&ahead) = hashes.get(at + PREFETCH_ROWS) {
                    prefetch(&table.slots, table.place(ahead));
                }
                if can_match.as_ref().is_none_or(|can_match| can_match.get(at)) {
                    table.insert(hash, range.start + at, &next);
                }
            }
        });
        (table, next)
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    #[inline]
    fn insert(&self, hash: u64, row: usize, next: &[AtomicU32]) {
        let (mut place, own) = (self.place(hash), u64::from(tag(hash)) << 32 | row as u64);
        while let Err(taken) = self.slots[place].compare_exchange(0, own, Relaxed, Relaxed) {
            let head = (taken as u32 & !MORE) as usize;
            if (taken >> 32) as u32 == tag(hash)
                && self.keys.iter().all(|key| rows_equal(key, row, head))
            {
                // A slot never changes its key, so whatever is there now is this key's chain.
                let before = self.slots[place].swap(own | u64::from(MORE), Relaxed);
                return next[row].store(before as u32, Relaxed);
            }
            place = (place + 1) & (self.slots.len() - 1);
        }
    }

    #[inline(always)]
    fn place(&self, hash: u64) -> usize {
        (hash >> 32) as usize & (self.slots.len() - 1)
    }

    /// The first link for each row's key, or [`NO_LINK`].
    pub(super) fn look_up(&self, cx: &Context, keys: &[Flat], rows: usize) -> Draft<u32> {
        let (hashes, mut links) = (hash_keys(cx, keys, rows), cx.draft(rows));
        let mut seekers = Seekers::new(cx, cx.map(&hashes, |hash| self.place(hash) as u32));
        let (slots, hashes, found) = (&self.slots[..], &*hashes, &mut *links);
        while !seekers.is_empty() {
            seekers.advance(|row, mut place, ahead| {
                prefetch(slots, ahead);
                let slot = loop {
                    place &= slots.len() - 1;
                    let slot = slots[place].load(Relaxed);
                    if (slot == 0) | ((slot >> 32) as u32 == tag(hashes[row])) {
                        break slot;
                    }
                    place += 1;
                };
                found[row] = std::hint::select_unpredictable(slot == 0, NO_LINK, slot as u32);
                Stop { place, key: slot as u32 & !MORE, needs_check: slot != 0 }
            });
            seekers.keep_mistaken(cx, keys, self.keys.iter().map(Into::into));
        }
        links
    }
}

/// Written by all threads, since the first touch of fresh memory costs as much as an insert.
fn zeros<T: Default + Send>(len: usize) -> Vec<T> {
    parallel::tabulate(len, CACHED_SLOTS, |_| T::default())
}

/// Never zero, so that a full slot is not.
#[inline(always)]
fn tag(hash: u64) -> u32 {
    hash as u32 | 1
}
