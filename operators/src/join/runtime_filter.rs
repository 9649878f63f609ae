//! The runtime filter that a join's build side puts on its probe side's scan: a range of keys, and
//! a bitmap or a Bloom filter.

use std::cmp::Ordering;
use std::sync::Arc;

use photic_expr::Value;
use photic_expr::source::{Bounds, RuntimeFilter};
use photic_kernels::context::Context;
use photic_kernels::keys::hash_keys;
use photic_kernels::vector::{Bitmap, Flat, Values};

use super::build::BuildSide;
use super::key_bitmap::{KeyBitmap, int_range, pieces};
use crate::runtime::Query;

/// The most keys that get a Bloom filter. Past this it leaves the L2 cache, and testing it costs
/// as much as the probe that it would spare.
const MOST_BLOOM_KEYS: usize = 1 << 20;

/// Keys for each 64-bit word of a Bloom filter. With three bits a key, about 1% of absent keys pass.
const KEYS_PER_WORD: usize = 4;

/// The fewest words: 8 KiB, which the L1 cache holds. Each absent key that passes can cost a page.
const LEAST_WORDS: usize = 1 << 10;

/// The most strings that are searched for their least and greatest.
const MOST_RANGED_STRINGS: usize = 1 << 12;

/// The most keys that are listed, so that the files and pages between them can be skipped.
const MOST_LISTED_KEYS: usize = 1 << 10;

/// Passes the values of one key of the build side, and maybe some others.
#[derive(Debug)]
struct KeyFilter {
    bounds: Bounds,
    listed: Option<Vec<Value>>,
    members: Members,
}

#[derive(Debug)]
enum Members {
    Exact(Arc<KeyBitmap>),
    Bloom(Vec<u64>),
}

/// A filter for key number `key`, unless it would cost more than it is likely to save.
pub(super) fn for_key(
    query: &Query,
    build: &BuildSide,
    key: usize,
    nulls_equal: bool,
) -> Option<Arc<dyn RuntimeFilter>> {
    let (cx, values) = (query.context(), &build.keys[key]);
    let range = int_range(&cx, values);
    let exact = build.index.key_bitmap().cloned();
    let members = match exact.or_else(|| KeyBitmap::new(query, &cx, values, range?).map(Arc::new)) {
        Some(set) => Members::Exact(set),
        None if values.len() <= MOST_BLOOM_KEYS => Members::Bloom(bloom(&cx, values)),
        None => return None,
    };
    let (min, max) = match &values.values {
        Values::Bytes(strings) if values.len() <= MOST_RANGED_STRINGS => {
            let value = |bytes: &[u8]| Value::Bytes(bytes.into());
            (strings.iter().min().map(value), strings.iter().max().map(value))
        }
        _ => range.map(|(low, high)| (Value::Int(low), Value::Int(high))).unzip(),
    };
    let nulls = nulls_equal && values.validity.is_some();
    let listed = (values.len() <= MOST_LISTED_KEYS).then(|| sorted(values)).flatten();
    Some(Arc::new(KeyFilter { bounds: Bounds { min, max, nulls }, listed, members }))
}

fn sorted(keys: &Flat) -> Option<Vec<Value>> {
    let valid = (0..keys.len()).filter(|&row| keys.is_valid(row));
    let mut values: Vec<_> = valid.map(|row| keys.value(row)).collect();
    values.iter().try_for_each(|value| value.compare(value).map(drop))?;
    values.sort_unstable_by(|a, b| a.compare(b).unwrap_or(Ordering::Equal));
    Some(values)
}

fn bloom(cx: &Context, keys: &Flat) -> Vec<u64> {
    let mut words =
        vec![0; keys.len().div_ceil(KEYS_PER_WORD).max(LEAST_WORDS).next_power_of_two()];
    for (_, keys) in pieces(cx, keys) {
        for &hash in hash_keys(cx, std::slice::from_ref(&keys), keys.len()).iter() {
            let (word, bits) = bloom_bits(hash, words.len());
            words[word] |= bits;
        }
    }
    words
}

/// The word that a hash belongs to, and its three bits there.
#[inline(always)]
fn bloom_bits(hash: u64, words: usize) -> (usize, u64) {
    let bit = |shift: u32| 1 << ((hash >> shift) % 64);
    ((hash >> 32) as usize & (words - 1), bit(0) | bit(6) | bit(12))
}

impl RuntimeFilter for KeyFilter {
    fn bounds(&self) -> Bounds {
        self.bounds.clone()
    }

    fn few_values(&self) -> Option<&[Value]> {
        self.listed.as_deref()
    }

    fn matches(&self, cx: &Context, values: &Flat) -> Bitmap {
        let members = match &self.members {
            Members::Exact(set) => set.contains(cx, values),
            Members::Bloom(words) => {
                let hashes = hash_keys(cx, std::slice::from_ref(values), values.len());
                let missing = cx.map(&hashes, |hash| {
                    let (word, bits) = bloom_bits(hash, words.len());
                    bits & !words[word]
                });
                Bitmap::mark(cx, &missing, |missing| missing == 0)
            }
        };
        match &values.validity {
            None => members,
            Some(valid) if self.bounds.nulls => members.combine(cx, valid, |m, valid| m | !valid),
            Some(valid) => members.and(cx, valid),
        }
    }
}
