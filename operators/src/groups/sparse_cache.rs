//! Caches groups by codes that are too many for an array, of which few occur.
//!
//! A brand, a shop and a month make millions of codes, yet comparing one code is far cheaper than
//! hashing and comparing their strings. The cache is direct-mapped: a code may evict another.
//!
//! A code is first scrambled, one to one. Its high bits then choose a slot, which keeps the rest:
//!
//! ```text
//!  63            32 31             0
//! | low bits       | group + 1      |     zero when empty
//! ```

use photic_kernels::context::Context;
use photic_kernels::pool::Draft;
use photic_kernels::vector::Bitmap;

/// 2 MiB of slots.
const SLOT_BITS: u32 = 18;
pub(super) const SLOTS: usize = 1 << SLOT_BITS;

const CODE_BITS: u32 = SLOT_BITS + u32::BITS;
pub(super) const MOST_CODES: u128 = 1 << CODE_BITS;

/// The rows over which the cache must answer at least half, to be worth its own misses.
const TRIAL_ROWS: usize = 1 << 17;

#[derive(Default)]
pub(super) struct SparseCache {
    slots: Vec<u64>,
    rows: usize,
    misses: usize,
    has_failed: bool,
}

/// A code's slot, and the bits that the slot must keep.
#[inline(always)]
fn place(code: u64) -> (usize, u32) {
    const ODD: u64 = 0x9E37_79B9_7F4A_7C15 >> (u64::BITS - CODE_BITS) | 1;
    let scrambled = code.wrapping_mul(ODD);
    ((scrambled >> u32::BITS) as usize % SLOTS, scrambled as u32)
}

impl SparseCache {
    pub(super) fn footprint(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    pub(super) fn is_useful(&self) -> bool {
        !self.has_failed
    }

    /// Forgets the groups, and frees their memory, but not how useful it has been.
    pub(super) fn release(&mut self) {
        self.slots = Vec::new();
    }

    pub(super) fn clear(&mut self) {
        self.slots.clear();
        self.slots.resize(SLOTS, 0);
    }

    /// The remembered group of each code, and the rows whose codes are not remembered.
    pub(super) fn recall(&mut self, cx: &Context, codes: &[u64]) -> (Draft<u32>, Draft<u32>) {
        let ids = cx.map(codes, |code| {
            let (at, kept) = place(code);
            let slot = self.slots[at];
            (u32::from((slot >> u32::BITS) as u32 == kept) * slot as u32).wrapping_sub(1)
        });
        let misses = Bitmap::mark(cx, &ids, |id| id == u32::MAX).indices(cx);
        (self.rows, self.misses) = (self.rows + codes.len(), self.misses + misses.len());
        if self.rows >= TRIAL_ROWS {
            (self.has_failed, self.rows, self.misses) = (2 * self.misses > self.rows, 0, 0);
        }
        (ids, misses)
    }

    pub(super) fn learn(&mut self, code: u64, group: u32) {
        let (at, kept) = place(code);
        self.slots[at] = u64::from(kept) << u32::BITS | u64::from(group + 1);
    }
}
