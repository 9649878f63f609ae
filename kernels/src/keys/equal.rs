//! Checks a batch's keys against the stored keys that their hashes led to.
//!
//! One loop runs over every pair before anything is decided, so its cache misses overlap.

use std::ops::Deref;

use crate::slice::prefetch;
use crate::vector::{
    Block, Flat, FlatBuilder, Growing, Int, MAX_INLINE, Values, float_order, view_bytes, view_len,
};

/// How many pairs ahead a long string's bytes are requested.
const PREFETCH_PAIRS: usize = 12;

/// A borrowed column of keys, finished or still growing. `B` is a buffer of string bytes.
pub struct KeyColumn<'a, B> {
    slots: Slots<'a, B>,
    validity: Option<&'a [u64]>,
}

enum Slots<'a, B> {
    Bool(&'a [u64]),
    I32(&'a [i32]),
    I64(&'a [i64]),
    I128(&'a [i128]),
    F64(&'a [f64]),
    Bytes(&'a [u128], &'a [B]),
}

impl<'a> From<&'a Flat> for KeyColumn<'a, arrow::buffer::Buffer> {
    fn from(flat: &'a Flat) -> Self {
        let slots = match &flat.values {
            Values::Bool(bits) => Slots::Bool(bits.words()),
            Values::I32(ints) => Slots::I32(ints),
            Values::I64(ints) => Slots::I64(ints),
            Values::I128(ints) => Slots::I128(ints),
            Values::F64(floats) => Slots::F64(floats),
            Values::Bytes(strings) => Slots::Bytes(&strings.views, &strings.buffers),
            Values::Opaque(_) => unreachable!("plans have no opaque keys"),
        };
        Self { slots, validity: flat.validity.as_ref().map(|bits| bits.words()) }
    }
}

impl<'a> From<&'a FlatBuilder> for KeyColumn<'a, Block> {
    fn from(builder: &'a FlatBuilder) -> Self {
        let slots = match builder.values() {
            Growing::Bool(bits) => Slots::Bool(bits.words()),
            Growing::I32(ints) => Slots::I32(ints),
            Growing::I64(ints) => Slots::I64(ints),
            Growing::I128(ints) => Slots::I128(ints),
            Growing::F64(floats) => Slots::F64(floats),
            Growing::Bytes(strings) => Slots::Bytes(strings.views(), strings.blocks()),
            Growing::Opaque(_) => unreachable!("plans have no opaque keys"),
        };
        Self { slots, validity: builder.validity().map(|bits| bits.words()) }
    }
}

/// Sets `differs[i]` where row `rows[i]` of `batch` is not the key `ids[i]` of `stored`, and
/// leaves the rest alone. NULL is the same key as NULL.
pub(super) fn find_differences<B: Deref<Target = [u8]>>(
    batch: &Flat,
    rows: &[u32],
    stored: KeyColumn<'_, B>,
    ids: &[u32],
    differs: &mut [u8],
) {
    let batch = KeyColumn::from(batch);
    let pairs = Pairs { rows, ids, differs, validity: (batch.validity, stored.validity) };
    match (batch.slots, stored.slots) {
        (Slots::Bool(a), Slots::Bool(b)) => pairs.check(|_, row, id| bit(a, row) == bit(b, id)),
        (Slots::I32(a), b) => pairs.check_ints(a, &b),
        (Slots::I64(a), b) => pairs.check_ints(a, &b),
        (Slots::I128(a), b) => pairs.check_ints(a, &b),
        (Slots::F64(a), Slots::F64(b)) => {
            pairs.check(|_, row, id| float_order(a[row]) == float_order(b[id]));
        }
        (Slots::Bytes(a, a_buffers), Slots::Bytes(b, b_buffers)) => pairs.check(|pair, row, id| {
            if let Some(&far) = ids.get(pair + 2 * PREFETCH_PAIRS) {
                prefetch(b, far as usize);
            }
            let (a_view, b_view) = (&a[row], &b[id]);
            if view_len(*a_view) <= MAX_INLINE {
                return a_view == b_view;
            }
            if let Some(&near) = ids.get(pair + PREFETCH_PAIRS) {
                let bytes = view_bytes(&b[near as usize], b_buffers);
                // A value of a few dozen bytes mostly lies across two lines.
                [0, bytes.len() / 2, bytes.len().wrapping_sub(1)]
                    .into_iter()
                    .for_each(|at| prefetch(bytes, at));
            }
            let (a, b) = (view_bytes(a_view, a_buffers), view_bytes(b_view, b_buffers));
            // A table that shares a dictionary's bytes need not read them.
            std::ptr::eq(a, b) || a == b
        }),
        _ => unreachable!("both sides of a key have one layout"),
    }
}

/// Whether two rows of a column hold the same key. NULL is the same key as NULL.
#[inline]
pub fn rows_equal(key: &Flat, a: usize, b: usize) -> bool {
    if !key.is_valid(a) || !key.is_valid(b) {
        return key.is_valid(a) == key.is_valid(b);
    }
    crate::match_ints!(&key.values, ints => ints[a] == ints[b],
        Values::Bool(bits) => bits.get(a) == bits.get(b),
        Values::F64(floats) => float_order(floats[a]) == float_order(floats[b]),
        Values::Bytes(s) => s.views[a] == s.views[b] || s.get(a) == s.get(b),
        Values::Opaque(_) => unreachable!("plans have no opaque keys"),
    )
}

struct Pairs<'a> {
    rows: &'a [u32],
    ids: &'a [u32],
    differs: &'a mut [u8],
    validity: (Option<&'a [u64]>, Option<&'a [u64]>),
}

impl Pairs<'_> {
    fn check_ints<A: Int, B>(self, a: &[A], stored: &Slots<'_, B>) {
        match stored {
            Slots::I32(b) => self.check(|_, row, id| a[row].wide() == b[id].wide()),
            Slots::I64(b) => self.check(|_, row, id| a[row].wide() == b[id].wide()),
            Slots::I128(b) => self.check(|_, row, id| a[row].wide() == b[id]),
            _ => unreachable!("both sides of a key have one layout"),
        }
    }

    /// `equal` takes the number of the pair, its row and its stored key.
    #[inline(always)]
    fn check(self, equal: impl Fn(usize, usize, usize) -> bool) {
        let pairs = self.rows.iter().zip(self.ids).zip(self.differs).enumerate();
        if let (None, None) = self.validity {
            for (pair, ((&row, &id), differs)) in pairs {
                *differs |= u8::from(!equal(pair, row as usize, id as usize));
            }
            return;
        }
        let valid = |bits: Option<&[u64]>, at: u32| bits.is_none_or(|bits| bit(bits, at as usize));
        for (pair, ((&row, &id), differs)) in pairs {
            let (a, b) = (valid(self.validity.0, row), valid(self.validity.1, id));
            *differs |= u8::from((a != b) | (a & !equal(pair, row as usize, id as usize)));
        }
    }
}

#[inline(always)]
fn bit(words: &[u64], at: usize) -> bool {
    words[at / 64] >> (at % 64) & 1 == 1
}
