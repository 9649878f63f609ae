//! Leads from a probe row's key to the chain of build rows that have it.
//!
//! One integer key of modest range indexes the chains directly, or by its rank in a [`KeyBitmap`].
//! Anything else goes through a [`JoinHashTable`].

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use photic_kernels::context::{Context, FastPath};
use photic_kernels::pool::Draft;
use photic_kernels::slice;
use photic_kernels::vector::{Bitmap, Flat};

use super::hash_table::JoinHashTable;
use super::key_bitmap::{KeyBitmap, int_range, pieces};
use super::link::{MORE, NO_LINK};
use crate::runtime::Query;
use crate::{Error, Result};

/// The most possible keys, for each real one, at which chains are indexed by key and not by rank.
/// Up to here the gaps cost less cache than a second lookup costs time.
const DIRECT_SPAN_PER_KEY: usize = 4;

pub(super) struct Index {
    heads: Heads,
    next: Vec<AtomicU32>,
}

enum Heads {
    /// There are no keys: one chain has every row.
    Cross(u32),
    Dense {
        set: Arc<KeyBitmap>,
        /// The keys before each word of the set. Empty if `links` is indexed by offset.
        ranks: Vec<u32>,
        /// Empty if the join asks only whether a key is there.
        links: Vec<u32>,
    },
    Hashed(JoinHashTable),
}

impl Index {
    /// Indexes `rows` rows. Unless it `needs_rows`, a dense index may only tell that a key exists.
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
                if query.allows(FastPath::DenseJoin)
                    && !(nulls_equal && key.validity.is_some()) =>
            {
                int_range(&cx, key).and_then(|range| KeyBitmap::new(query, &cx, key, range))
            }
            _ => None,
        };
        let (heads, next) = match set {
            Some(set) if needs_rows => dense(&cx, set, &keys[0]),
            Some(set) => (Heads::Dense { set: set.into(), ranks: vec![], links: vec![] }, vec![]),
            None if keys.is_empty() && rows > 0 => cross(rows as u32),
            None => {
                let (heads, next) = JoinHashTable::new(query, keys, rows, nulls_equal);
                (Heads::Hashed(heads), next)
            }
        };
        Ok(Self { heads, next })
    }

    /// The memory held, apart from a [`KeyBitmap`]'s, which counts its own.
    pub(super) fn bytes(&self) -> usize {
        let heads = match &self.heads {
            Heads::Cross(_) => 0,
            Heads::Dense { links, .. } => size_of_val(&links[..]),
            Heads::Hashed(heads) => heads.bytes(),
        };
        heads + size_of_val(&self.next[..])
    }

    /// The set of the only key's values, if the index is built on one.
    pub(super) fn key_bitmap(&self) -> Option<&Arc<KeyBitmap>> {
        if let Heads::Dense { set, .. } = &self.heads { Some(set) } else { None }
    }

    /// The hash table, if the index is one.
    pub(super) fn hashed(&self) -> Option<&JoinHashTable> {
        if let Heads::Hashed(heads) = &self.heads { Some(heads) } else { None }
    }

    /// The link after one that has [`MORE`].
    #[inline]
    pub(super) fn follow(&self, link: u32) -> u32 {
        self.next[(link & !MORE) as usize].load(Relaxed)
    }

    /// Marks the rows that have a match, and gives the first link of each of those.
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
            Heads::Hashed(heads) => found_links(cx, heads.look_up(cx, keys, rows)),
        }
    }
}

/// Marks the rows that have a link, and keeps just their links.
pub(super) fn found_links(cx: &Context, links: Draft<u32>) -> (Bitmap, Draft<u32>) {
    let found = Bitmap::mark(cx, &links, |link| link != NO_LINK);
    let heads = keep(cx, links, &found);
    (found, heads)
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

fn dense(cx: &Context, set: KeyBitmap, key: &Flat) -> (Heads, Vec<AtomicU32>) {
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
fn rank_in_place(cx: &Context, set: &KeyBitmap, ranks: &[u32], offsets: &mut [u32]) {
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
