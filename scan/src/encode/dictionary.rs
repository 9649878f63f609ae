//! Replaces a chunk's values with codes, where that makes it smaller.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::FixedState;
use hashbrown::{HashMap, HashSet};

use super::hybrid::MAX_WIDTH;
use super::value::{Value, extremes};

/// The largest dictionary, as in the Arrow and Spark writers.
const MAX_BYTES: usize = 1 << 20;

// Every entry takes at least four bytes.
const _: () = assert!(MAX_BYTES / 4 <= 1 << MAX_WIDTH);

/// The sample has one value from each block of this many, or of fewer in a short chunk.
const SAMPLE_STRIDE: usize = 32;

/// A smaller sample says too little.
const MIN_SAMPLE: usize = 256;

/// A chunk that would need a shorter stride is cheap to try anyway.
const MIN_STRIDE: usize = 4;

/// A chunk's distinct values in the order of their first use, and a code for each value.
pub(super) struct Dictionary<V> {
    pub(super) entries: Vec<V>,
    pub(super) codes: Vec<u32>,
}

impl<V: Value> Dictionary<V> {
    /// Gives up if more than half the values are distinct: the codec then does as well alone.
    pub(super) fn build(values: &[V]) -> Option<Self> {
        if values.is_empty() || rarely_repeats(values) {
            return None;
        }
        let (mut entries, mut bytes) = (Vec::new(), 0);
        let mut known = HashMap::new();
        let mut codes = vec![0; values.len()];
        for (code, &value) in codes.iter_mut().zip(values) {
            if let Some(&found) = known.get(&value) {
                *code = found;
                continue;
            }
            *code = entries.len() as u32;
            known.insert(value, *code);
            entries.push(value);
            bytes += value.plain_len();
            if entries.len() > values.len() / 2 || bytes > MAX_BYTES {
                return None;
            }
        }
        Some(Self { entries, codes })
    }

    /// The bits in a code.
    pub(super) fn width(&self) -> usize {
        self.entries.len().next_power_of_two().ilog2().max(1) as usize
    }

    /// The least and greatest of `values[range]`, found among the entries if those are far fewer.
    pub(super) fn extremes(&self, values: &[V], range: Range<usize>) -> Option<(V, V)> {
        if self.entries.len() * 4 > range.len() {
            return extremes(values[range].iter().copied());
        }
        let mut is_used = vec![false; self.entries.len()];
        self.codes[range].iter().for_each(|&code| is_used[code as usize] = true);
        extremes(
            self.entries.iter().zip(is_used).filter_map(|(&entry, used)| used.then_some(entry)),
        )
    }
}

/// Spares keys and free text the attempt. So too short runs, which the codec stores better.
fn rarely_repeats<V: Value>(values: &[V]) -> bool {
    let stride = (values.len() / MIN_SAMPLE).min(SAMPLE_STRIDE);
    if stride < MIN_STRIDE {
        return false;
    }
    // A fixed place in each block could fall in step with values that come in cycles.
    let place = |block: usize| FixedState::default().hash_one(block) as usize % stride;
    let blocks = values.chunks_exact(stride);
    // If each value comes just twice, scattered at random, this many sampled ones are repeats.
    let enough = blocks.len() / (2 * stride);
    let mut seen = HashSet::with_capacity(blocks.len());
    let sample = blocks.enumerate().map(|(at, block)| block[place(at)]);
    sample.filter(|&value| !seen.insert(value)).nth(enough).is_none()
}
