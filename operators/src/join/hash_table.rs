//! The hash table from a key to the first link of its chain.
//!
//! ```text
//!  63            32 31   30          0
//! | tag            | more | build row |     zero when empty
//! ```
//!
//! Each distinct key has a slot, found by linear probing from the start of a bucket. The tag is the half of the hash that did
//! not choose the slot, so a probe almost never looks at a row that does not have its key.
//! Threads fill the table together, by compare-and-swap.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use photic_expr::source::morsel_ranges;
use photic_kernels::context::Context;
use photic_kernels::keys::{BUCKET_SLOTS, Seekers, Stop, hash_keys, rows_equal};
use photic_kernels::pool::Draft;
use photic_kernels::slice::prefetch;
use photic_kernels::vector::{Bitmap, Flat};

use super::link::{MORE, NO_LINK};
use crate::parallel;
use crate::runtime::Query;

/// The fewest slots for each row. About one bucket in fifty is then too small for its keys.
const SLOTS_PER_ROW: usize = 2;

/// The slots that a thread clears at a time.
const CLEARED_SLOTS: usize = 1 << 16;

/// How many rows ahead a slot is requested while building.
const PREFETCH_ROWS: usize = 16;

pub(super) struct JoinHashTable {
    slots: Vec<u64>,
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
        let slots = (rows * SLOTS_PER_ROW).max(BUCKET_SLOTS).next_power_of_two();
        let table = Filling { slots: zeros(slots), next: zeros(rows), keys };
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
                    prefetch(&table.slots, home(ahead, slots));
                }
                if can_match.as_ref().is_none_or(|can_match| can_match.get(at)) {
                    table.insert(hash, range.start + at);
                }
            }
        });
        let slots = table.slots.into_iter().map(AtomicU64::into_inner).collect();
        (Self { slots, keys: keys.to_vec() }, table.next)
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    /// The first link for each row's key, or [`NO_LINK`].
    pub(super) fn look_up(&self, cx: &Context, keys: &[Flat], rows: usize) -> Draft<u32> {
        let (hashes, mut links) = (hash_keys(cx, keys, rows), cx.draft(rows));
        let mut seekers =
            Seekers::new(cx, cx.map(&hashes, |hash| home(hash, self.slots.len()) as u32));
        let (tags, found) = (cx.map(&hashes, tag), &mut *links);
        while !seekers.is_empty() {
            seekers.advance(
                cx.simd(),
                &self.slots[..],
                &tags,
                #[inline(always)]
                |slots, row, place| {
                    let slot = slots[place];
                    found[row] = std::hint::select_unpredictable(slot == 0, NO_LINK, slot as u32);
                    Stop { key: slot as u32 & !MORE, needs_check: slot != 0 }
                },
            );
            seekers.keep_mistaken(cx, keys, self.keys.iter().map(Into::into));
        }
        links
    }
}

/// A table that threads are filling.
struct Filling<'a> {
    slots: Vec<AtomicU64>,
    next: Vec<AtomicU32>,
    keys: &'a [Flat],
}

impl Filling<'_> {
    #[inline]
    fn insert(&self, hash: u64, row: usize) {
        let (mut place, own) =
            (home(hash, self.slots.len()), u64::from(tag(hash)) << 32 | row as u64);
        let claim = |slot: &AtomicU64| match slot.load(Relaxed) {
            0 => slot.compare_exchange(0, own, Relaxed, Relaxed),
            taken => Err(taken),
        };
        while let Err(taken) = claim(&self.slots[place]) {
            let head = (taken as u32 & !MORE) as usize;
            if (taken >> 32) as u32 == tag(hash)
                && self.keys.iter().all(|key| rows_equal(key, row, head))
            {
                // A slot never changes its key, so whatever is there now is this key's chain.
                let before = self.slots[place].swap(own | u64::from(MORE), Relaxed);
                return self.next[row].store(before as u32, Relaxed);
            }
            place = (place + 1) & (self.slots.len() - 1);
        }
    }
}

/// The first slot of the bucket in which the search for `hash` starts, in a table of `slots`.
#[inline(always)]
fn home(hash: u64, slots: usize) -> usize {
    (hash >> 32) as usize & (slots - BUCKET_SLOTS)
}

/// Written by all threads, since the first touch of fresh memory costs as much as an insert.
fn zeros<T: Default + Send>(len: usize) -> Vec<T> {
    parallel::tabulate(len, CLEARED_SLOTS, |_| T::default())
}

/// Never zero, so that a full slot is not.
#[inline(always)]
fn tag(hash: u64) -> u32 {
    hash as u32 | 1
}
