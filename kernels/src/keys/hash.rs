//! One hash a row, over any mix of columns.

use std::hash::{BuildHasher, Hasher};

use crate::context::Context;
use crate::pool::Draft;
use crate::slice::{self, mix};
use crate::vector::{Flat, MAX_INLINE, Strings, Values, float_order, view_bytes, view_len};

/// Where every hash starts, and what stands in for NULL. Any bits will do: these are from pi.
const SEED: u64 = 0x243F_6A88_85A3_08D3;
const NULL_WORD: i64 = 0x1319_8A2E_0370_7344;

/// The hash of each of the `rows` rows of `keys`.
pub fn hash_keys(cx: &Context, keys: &[Flat], rows: usize) -> Draft<u64> {
    let mut hashes = cx.filled(rows, SEED);
    for key in keys {
        if let (Values::I64(ints), None) = (&key.values, &key.validity) {
            slice::hash(cx.simd(), ints, &mut hashes);
            continue;
        }
        let mut words = words(cx, &key.values);
        if let Some(validity) = &key.validity {
            validity.not(cx).ones().for_each(|row| words[row] = NULL_WORD);
        }
        slice::hash(cx.simd(), &words, &mut hashes);
    }
    if let Some(bits) = cx.options().hash_bits {
        hashes.iter_mut().for_each(|hash| *hash = mix(SEED, *hash & ((1 << bits) - 1)));
    }
    hashes
}

/// Each value boiled down to 64 bits. An integer that fits them is itself.
fn words(cx: &Context, values: &Values) -> Draft<i64> {
    match values {
        Values::Bool(bits) => {
            let mut words = cx.filled(bits.len(), 0);
            bits.ones().for_each(|row| words[row] = 1);
            words
        }
        Values::I32(ints) => cx.map(ints, i64::from),
        Values::I64(ints) => cx.map(ints, |int| int),
        Values::I128(ints) => cx.map(ints, |int| {
            let excess = (int >> 64) as i64 ^ (int as i64 >> 63);
            int as i64 ^ mix(0, excess as u64) as i64
        }),
        Values::F64(floats) => cx.map(floats, float_order),
        Values::Bytes(strings) => string_words(cx, strings),
        Values::Opaque(_) => unreachable!("plans have no opaque keys"),
    }
}

fn string_words(cx: &Context, strings: &Strings) -> Draft<i64> {
    let state = foldhash::fast::FixedState::with_seed(SEED);
    cx.map(&strings.views, |view| {
        let mut hasher = state.build_hasher();
        if view_len(view) <= MAX_INLINE {
            hasher.write_u128(view);
        } else {
            hasher.write(view_bytes(&view, &strings.buffers));
        }
        hasher.finish() as i64
    })
}
