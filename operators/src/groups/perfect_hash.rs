//! Perfect hashing: caches groups by a small code made from their keys, so most rows are not hashed.
//!
//! Each key is a digit: its dictionary code, or its integer less the start of a window. Keys with
//! 3 and 2 possible digits make codes below 6. When a dictionary changes or an integer leaves its
//! window the codes mean something else, and the cache starts afresh.

use std::ops::{Add, Mul};
use std::sync::Arc;

use photic_kernels::context::{Context, FastPath};
use photic_kernels::pool::Draft;
use photic_kernels::slice;
use photic_kernels::vector::{Bitmap, Flat, Values, Vector};

use super::sparse_cache::{self, SparseCache};

/// The group of a code that has not been seen.
const UNKNOWN: u32 = u32::MAX;

/// Codes that may always be cleared for a fresh start, and further codes for each row seen since
/// the last. Clearing this many costs about as much as hashing one row.
const FREE_CODES: u128 = 1 << 14;
const CODES_PER_ROW: u128 = 32;

/// The most codes: 16 MiB, past which recalling misses the cache as often as hashing.
const MOST_CODES: u128 = 1 << 22;

/// How one key becomes a digit.
#[derive(Clone)]
enum Digit {
    /// Its code in these entries. A constant has one entry.
    Entry(Arc<Flat>),
    /// Nothing: the key has the very codes of this earlier one, as columns from one join do.
    Implied(Arc<Flat>, usize),
    /// One more than its distance from `first`, or zero for NULL.
    Window { first: i64, last: i64 },
}

impl Digit {
    fn base(&self) -> u128 {
        match self {
            Self::Entry(entries) => entries.len() as u128,
            Self::Implied(..) => 1,
            Self::Window { first, last } => u128::from(last.abs_diff(*first)) + 2,
        }
    }

    /// Whether every digit of `other` means the same here.
    fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Entry(a), Self::Entry(b)) => Arc::ptr_eq(a, b),
            (Self::Implied(a, i), Self::Implied(b, j)) => Arc::ptr_eq(a, b) && i == j,
            (Self::Window { first, last }, Self::Window { first: low, last: high }) => {
                first <= low && high <= last
            }
            _ => false,
        }
    }

    /// A digit that covers `self` and, with room to spare, the window that it has outgrown.
    fn grown_from(&self, old: &Self) -> Self {
        match (old, self) {
            _ if old.covers(self) => old.clone(),
            (Self::Window { first, last }, Self::Window { first: low, last: high }) => {
                let spare = last.max(high).abs_diff(*first.min(low)) / 4;
                Self::Window {
                    first: if low < first { low.saturating_sub_unsigned(spare) } else { *first },
                    last: if high > last { high.saturating_add_unsigned(spare) } else { *last },
                }
            }
            _ => self.clone(),
        }
    }
}

#[derive(Default)]
pub(super) struct PerfectHash {
    digits: Vec<Digit>,
    /// The digits that the present batch needs.
    needed: Vec<Digit>,
    /// Empty while the codes are so many that `sparse` has their groups.
    groups: Vec<u32>,
    sparse: SparseCache,
    rows_since_start: u128,
}

/// The code of each row.
pub(super) enum Codes {
    Dense(Draft<u32>),
    Sparse(Draft<u64>),
}

impl PerfectHash {
    pub(super) fn footprint(&self) -> usize {
        self.groups.capacity() * size_of::<u32>() + self.sparse.footprint()
    }

    /// Forgets every group.
    pub(super) fn reset(&mut self) {
        self.sparse.release();
        *self = Self { sparse: std::mem::take(&mut self.sparse), ..Self::default() };
    }

    /// The code of each row, or None if these keys have too many.
    pub(super) fn encode(&mut self, cx: &Context, keys: &[Vector], rows: usize) -> Option<Codes> {
        if !cx.allows(FastPath::GroupByCode) || rows == 0 {
            return None;
        }
        self.rows_since_start += rows as u128;
        self.needed.clear();
        for (position, key) in keys.iter().enumerate() {
            self.needed.push(digit_for(cx, key, &keys[..position])?);
        }
        let covered = self.digits.iter().zip(&self.needed).all(|(have, need)| have.covers(need));
        if self.digits.is_empty() || !covered {
            self.start_afresh()?;
        }

        let digits = self.digits.iter().zip(keys);
        if !self.groups.is_empty() {
            let mut codes = cx.filled(rows, 0);
            digits.for_each(|(digit, key)| append_digit(cx, &mut codes, digit, key));
            return Some(Codes::Dense(codes));
        }
        let mut codes = self.sparse.is_useful().then(|| cx.filled(rows, 0))?;
        digits.for_each(|(digit, key)| append_digit(cx, &mut codes, digit, key));
        Some(Codes::Sparse(codes))
    }

    fn start_afresh(&mut self) -> Option<()> {
        for (need, old) in self.needed.iter_mut().zip(&self.digits) {
            *need = need.grown_from(old);
        }
        let codes =
            self.needed.iter().try_fold(1u128, |all, digit| all.checked_mul(digit.base()))?;
        let is_sparse = codes > MOST_CODES;
        let slots = if is_sparse { sparse_cache::SLOTS as u128 } else { codes };
        if slots > FREE_CODES + CODES_PER_ROW * self.rows_since_start
            || is_sparse && !self.suits_sparse(codes)
        {
            return None;
        }
        std::mem::swap(&mut self.digits, &mut self.needed);
        self.groups.clear();
        if is_sparse {
            self.sparse.clear();
        } else {
            self.groups.resize(codes as usize, UNKNOWN);
        }
        self.rows_since_start = 0;
        Some(())
    }

    /// Integers alone are hashed about as fast as they would be recalled.
    fn suits_sparse(&self, codes: u128) -> bool {
        let is_text = |digit: &Digit| matches!(digit, Digit::Entry(entries) if matches!(entries.values, Values::Bytes(_)));
        self.sparse.is_useful()
            && codes <= sparse_cache::MOST_CODES
            && self.needed.iter().any(is_text)
            && self.needed.iter().all(|digit| digit.base() <= u32::MAX.into())
    }

    /// The remembered group of each code, and the rows whose codes are new.
    pub(super) fn recall(&mut self, cx: &Context, codes: &Codes) -> (Draft<u32>, Draft<u32>) {
        let codes = match codes {
            Codes::Dense(codes) => codes,
            Codes::Sparse(codes) => return self.sparse.recall(cx, codes),
        };
        let mut ids = cx.draft(codes.len());
        slice::gather(cx.simd(), &self.groups, codes, &mut ids);
        let misses = Bitmap::mark(cx, &ids, |id| id == UNKNOWN).indices(cx);
        (ids, misses)
    }

    /// Completes `ids` with the groups `found` for the `misses`, and remembers them.
    pub(super) fn learn(
        &mut self,
        codes: &Codes,
        mut ids: Draft<u32>,
        misses: &[u32],
        found: &[u32],
    ) -> Draft<u32> {
        for (&row, &group) in misses.iter().zip(found) {
            match codes {
                Codes::Dense(codes) => self.groups[codes[row as usize] as usize] = group,
                Codes::Sparse(codes) => self.sparse.learn(codes[row as usize], group),
            }
            ids[row as usize] = group;
        }
        ids
    }
}

fn digit_for(cx: &Context, key: &Vector, earlier: &[Vector]) -> Option<Digit> {
    let window = |(first, last)| Digit::Window { first, last };
    match key {
        Vector::Constant { value, .. } => Some(Digit::Entry(value.clone())),
        Vector::Dictionary { codes, entries } => {
            let has_same_codes =
                |other: &Vector| matches!(other, Vector::Dictionary { codes: c, .. } if c == codes);
            Some(match earlier.iter().position(has_same_codes) {
                Some(twin) => Digit::Implied(entries.clone(), twin),
                None => Digit::Entry(entries.clone()),
            })
        }
        Vector::Flat(flat) => match &flat.values {
            Values::Bool(_) => Some(window((0, 1))),
            Values::I32(ints) => {
                slice::min_max(cx.simd(), ints).map(|(low, high)| window((low.into(), high.into())))
            }
            Values::I64(ints) => slice::min_max(cx.simd(), ints).map(window),
            _ => None,
        },
    }
}

/// Shifts each code up by the digit's base, and adds the row's digit.
fn append_digit<C: Copy + From<u32> + Add<Output = C> + Mul<Output = C>>(
    cx: &Context,
    codes: &mut [C],
    digit: &Digit,
    key: &Vector,
) {
    let base = C::from(digit.base() as u32);
    let mut append = |digits: &[u32]| {
        cx.simd().run(
            #[inline(always)]
            || {
                codes
                    .iter_mut()
                    .zip(digits)
                    .for_each(|(code, &digit)| *code = *code * base + digit.into())
            },
        );
    };
    match (digit, key) {
        (Digit::Entry(_), Vector::Dictionary { codes, .. }) => append(codes),
        (Digit::Window { first, .. }, Vector::Flat(flat)) => {
            // Only the low 32 bits differ within a window.
            let zero = (*first as u32).wrapping_sub(1);
            let mut digits = match &flat.values {
                Values::I32(ints) => cx.map(ints, |int| (int as u32).wrapping_sub(zero)),
                Values::I64(ints) => cx.map(ints, |int| (int as u32).wrapping_sub(zero)),
                Values::Bool(bits) => {
                    let mut digits = cx.filled(bits.len(), 1);
                    bits.ones().for_each(|row| digits[row] = 2);
                    digits
                }
                _ => unreachable!("only these layouts get a window"),
            };
            if let Some(validity) = &flat.validity {
                validity.not(cx).ones().for_each(|row| digits[row] = 0);
            }
            append(&digits);
        }
        _ => {}
    }
}
