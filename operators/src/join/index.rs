//! Leads from a probe row's key to the build rows that may have it.
//!
//! Candidates form a chain. A *link* is a build row, and a bit that says whether `next[row]`
//! holds another link, so a key without duplicates costs no second cache miss.
//!
//! One integer key of modest range indexes the chains directly, or by its rank in a [`KeySet`].
//! Anything else is hashed into slots that carry a tiny Bloom filter of their chain's hashes,
//! which turns away most absent keys without a look at any row:
//!
//! ```text
//!  63            32 31   30          0
//! | filter bits    | more | build row |     zero when empty
//! ```

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use photic_kernels::context::{Context, Shortcut};
use photic_kernels::keys::hash_keys;
use photic_kernels::pool::Draft;
use photic_kernels::slice::{self, prefetch};
use photic_kernels::vector::{Bitmap, Flat};
use rayon::prelude::*;

use super::key_set::{KeySet, int_range, pieces};
use crate::run::{Query, morsel_ranges};
use crate::{Error, Result};

/// The bit of a link that says that the chain goes on.
pub(super) const MORE: u32 = 1 << 31;

/// Stands where a direct index has no link.
const NO_LINK: u32 = u32::MAX;

/// The most possible keys, for each real one, at which chains are indexed by key and not by rank.
/// Up to here the gaps cost less cache than a second lookup costs time.
const DIRECT_SPAN_PER_KEY: usize = 4;

/// How many rows ahead a slot is requested while building.
const PREFETCH_ROWS: usize = 16;

pub(super) struct Index {
    heads: Heads,
    next: Vec<AtomicU32>,
    nulls_equal: bool,
}

enum Heads {
    /// There are no keys: one chain has every row.
    Cross(u32),
    Dense {
        set: Arc<KeySet>,
        /// The keys before each word of the set. Empty if `links` is indexed by offset.
        ranks: Vec<u32>,
        /// Empty if the join asks only whether a key is there.
        links: Vec<u32>,
    },
    Hashed(Vec<AtomicU64>),
}

impl Index {
    /// Indexes `rows` rows. Unless it `needs_rows`, an exact index may only tell that a key exists.
    pub(super) fn new(
        query: &Query,
        keys: &[Flat],
        rows: usize,
        nulls_equal: bool,
        needs_rows: bool,
    ) -> Result<Self> {
        if rows >= MORE as usize - 1 {
            return Err(Error::InvalidValue(format!(
                "a join must hold {rows} rows in memory, and can hold 2^31; filter its smaller side"
            )));
        }
        let cx = query.context();
        let set = match keys {
            [key]
                if query.allows(Shortcut::DenseJoin)
                    && !(nulls_equal && key.validity.is_some()) =>
            {
                int_range(&cx, key).and_then(|range| KeySet::new(&cx, key, range))
            }
            _ => None,
        };
        let (heads, next) = match set {
            Some(set) if needs_rows => dense(&cx, set, &keys[0]),
            Some(set) => (Heads::Dense { set: set.into(), ranks: vec![], links: vec![] }, vec![]),
            None if keys.is_empty() && rows > 0 => cross(rows as u32),
            None => hashed(query, keys, rows, nulls_equal),
        };
        Ok(Self { heads, next, nulls_equal })
    }

    /// Whether every candidate has the probe's key, so that there is nothing to compare.
    pub(super) fn is_exact(&self) -> bool {
        !matches!(self.heads, Heads::Hashed(_))
    }

    /// The set of the only key's values, if the index is built on one.
    pub(super) fn key_set(&self) -> Option<&Arc<KeySet>> {
        if let Heads::Dense { set, .. } = &self.heads { Some(set) } else { None }
    }

    /// The link after one that has [`MORE`].
    #[inline]
    pub(super) fn follow(&self, link: u32) -> u32 {
        self.next[(link & !MORE) as usize].load(Relaxed)
    }

    /// Marks the rows that have a candidate, and gives the first link of each of those.
    pub(super) fn look_up(&self, cx: &Context, keys: &[Flat], rows: usize) -> (Bitmap, Draft<u32>) {
        match &self.heads {
            Heads::Cross(first) => (Bitmap::filled(cx, rows, true), cx.filled(rows, *first)),
            Heads::Dense { set, ranks, links } => {
                let offsets = set.offsets(cx, &keys[0]);
                let found = set.test(cx, &offsets);
                let mut places = keep(cx, offsets, &found);
                rank_in_place(cx, set, ranks, &mut places);
                let mut heads = cx.draft(places.len());
                slice::gather(cx.simd(), links, &places, &mut heads);
                (found, heads)
            }
            Heads::Hashed(slots) => {
                let hashes = hash_keys(cx, keys, rows);
                // Nothing here depends on a slot's contents, so the misses overlap.
                let words = cx.map(&hashes, |hash| {
                    let slot = slots[place(hash, slots.len())].load(Relaxed);
                    if slot & filter_bits(hash) == filter_bits(hash) {
                        slot as u32
                    } else {
                        NO_LINK
                    }
                });
                let mut found = Bitmap::mark(cx, &words, |link| link != NO_LINK);
                if let Some(can_match) = matchable(cx, keys, self.nulls_equal) {
                    found = found.and(cx, &can_match);
                }
                let heads = keep(cx, words, &found);
                (found, heads)
            }
        }
    }
}

/// Marks the rows whose keys can equal anything. None marks them all.
fn matchable(cx: &Context, keys: &[Flat], nulls_equal: bool) -> Option<Bitmap> {
    let keys = keys.iter().filter(|_| !nulls_equal);
    keys.fold(None, |all, key| Bitmap::intersect(cx, all.as_ref(), key.validity.as_ref()))
}

fn keep(cx: &Context, values: Draft<u32>, mask: &Bitmap) -> Draft<u32> {
    if mask.all() {
        return values;
    }
    let mut kept = cx.draft(values.len());
    let count = slice::compact(cx.simd(), &values, mask.words(), &mut kept);
    kept.truncated(count)
}

fn cross(rows: u32) -> (Heads, Vec<AtomicU32>) {
    let link = |row: u32| if row + 1 < rows { row | MORE } else { row };
    (Heads::Cross(link(0)), (1..rows).map(|row| AtomicU32::new(link(row))).collect())
}

fn dense(cx: &Context, set: KeySet, key: &Flat) -> (Heads, Vec<AtomicU32>) {
    let mut distinct = 0;
    let mut ranks: Vec<u32> = Vec::with_capacity(set.words().len());
    cx.simd().run(
        #[inline(always)]
        || {
            for word in set.words() {
                ranks.push(distinct);
                distinct += word.count_ones();
            }
        },
    );
    let is_direct = set.span() <= distinct as usize * DIRECT_SPAN_PER_KEY;
    if is_direct {
        ranks = Vec::new();
    }
    // NULL keys land on the one place past the last, which no probe reaches.
    let mut links = vec![NO_LINK; if is_direct { set.span() } else { distinct as usize } + 1];
    let chained = if distinct as usize == key.len() { 0 } else { key.len() };
    let mut next: Vec<_> = (0..chained).map(|_| AtomicU32::new(0)).collect();
    for (start, keys) in pieces(cx, key) {
        let mut places = set.offsets(cx, &keys);
        rank_in_place(cx, &set, &ranks, &mut places);
        for (row, &place) in (start..).zip(places.iter()) {
            let head = &mut links[place as usize];
            *head = match next.get_mut(row) {
                None => row as u32,
                Some(next) => {
                    *next.get_mut() = *head;
                    row as u32 | if *head == NO_LINK { 0 } else { MORE }
                }
            };
        }
    }
    (Heads::Dense { set: set.into(), ranks, links }, next)
}

/// Turns offsets into the number of keys before each, if the index goes by rank.
fn rank_in_place(cx: &Context, set: &KeySet, ranks: &[u32], offsets: &mut [u32]) {
    if ranks.is_empty() {
        return;
    }
    cx.simd().run(
        #[inline(always)]
        || {
            for offset in offsets {
                let (word, bit) = (*offset as usize / 64, *offset % 64);
                *offset = ranks[word] + (set.words()[word] & ((1 << bit) - 1)).count_ones();
            }
        },
    );
}

fn hashed(query: &Query, keys: &[Flat], rows: usize, nulls_equal: bool) -> (Heads, Vec<AtomicU32>) {
    let slots: Vec<_> = (0..(2 * rows).max(1)).map(|_| AtomicU64::new(0)).collect();
    let next: Vec<_> = (0..rows).map(|_| AtomicU32::new(0)).collect();
    morsel_ranges(rows).collect::<Vec<_>>().into_par_iter().for_each(|range| {
        let cx = query.context();
        let keys: Vec<_> =
            keys.iter().map(|key| key.slice(&cx, range.start, range.len())).collect();
        let hashes = hash_keys(&cx, &keys, range.len());
        let can_match = matchable(&cx, &keys, nulls_equal);
        for (at, &hash) in hashes.iter().enumerate() {
            if let Some(&ahead) = hashes.get(at + PREFETCH_ROWS) {
                prefetch(&slots, place(ahead, slots.len()));
            }
            if can_match.as_ref().is_some_and(|can_match| !can_match.get(at)) {
                continue;
            }
            let row = range.start + at;
            let before = slots[place(hash, slots.len())].update(Relaxed, Relaxed, |slot| {
                let link = row as u32 | if slot == 0 { 0 } else { MORE };
                (slot >> 32 << 32) | filter_bits(hash) | u64::from(link)
            });
            next[row].store(before as u32, Relaxed);
        }
    });
    (Heads::Hashed(slots), next)
}

/// Scales the top half of a hash to a slot, so that a table need not be a power of two.
#[inline(always)]
fn place(hash: u64, slots: usize) -> usize {
    (((hash >> 32) * slots as u64) >> 32) as usize
}

/// Two of a slot's 32 filter bits.
#[inline(always)]
fn filter_bits(hash: u64) -> u64 {
    (1 << 32 << (hash % 32)) | (1 << 32 << (hash / 32 % 32))
}
