//! The hash table that numbers groups, for any mix of keys.
//!
//! A slot is one word, and the keys lie apart, by column, in the order of their groups:
//!
//! ```text
//!  63            32 31             0
//! | hash           | group + 1      |     zero when empty
//! ```
//!
//! A slot's bucket comes from the top bits of the hash that it holds, so growing reads no key. A
//! batch is looked up in rounds. Each round finds every row a slot with its hash, or claims an
//! empty one, and only then compares keys; the rare row that differs goes on in the next round.

use std::hint::select_unpredictable;

use arrow::datatypes::DataType;
use photic_kernels::context::Context;
use photic_kernels::keys::{BUCKET_SLOTS, Seekers, Stop};
use photic_kernels::pool::Draft;
use photic_kernels::vector::{Flat, FlatBuilder};

use crate::Result;

/// The fewest slots for each group. Longer probes cost more in mispredicted branches than an
/// emptier table does in cache.
const SLOTS_PER_GROUP: usize = 2;

pub(super) struct GroupTable {
    slots: Vec<u64>,
    key_types: Vec<DataType>,
    keys: Vec<FlatBuilder>,
    hashes: Vec<u32>,
}

impl GroupTable {
    pub(super) fn new(key_types: &[DataType]) -> Self {
        let keys = key_types.iter().map(FlatBuilder::new).collect();
        Self { slots: Vec::new(), key_types: key_types.to_vec(), keys, hashes: Vec::new() }
    }

    pub(super) fn len(&self) -> usize {
        self.hashes.len()
    }

    pub(super) fn footprint(&self) -> usize {
        // A table that is nearly full is about to have one twice its size beside it.
        let tables = if self.len() * SLOTS_PER_GROUP > self.slots.len() / 8 * 7 { 3 } else { 1 };
        let slots = tables * self.slots.capacity() * size_of::<u64>();
        let keys: usize = self.keys.iter().map(FlatBuilder::footprint).sum();
        slots + keys + 2 * size_of_val(&self.hashes[..])
    }

    pub(super) fn key_types(&self) -> &[DataType] {
        &self.key_types
    }

    pub(super) fn share_strings(&mut self) {
        self.keys.iter_mut().for_each(FlatBuilder::share_strings);
    }

    /// Fills an empty table with keys that are known to differ. Row `i` becomes group `i`.
    pub(super) fn load(&mut self, keys: &[Flat], hashes: &[u32]) {
        debug_assert_eq!(self.len(), 0);
        self.reserve(hashes.len());
        self.keys.iter_mut().zip(keys).for_each(|(stored, key)| stored.extend(key));
        self.hashes.extend_from_slice(hashes);
        self.place((1..).zip(hashes).map(|(number, &hash)| u64::from(hash) << 32 | number));
    }

    /// The group of each row. A batch's new groups are numbered in no set order.
    pub(super) fn assign(
        &mut self,
        cx: &Context,
        keys: &[Flat],
        hashes: &[u32],
    ) -> Result<Draft<u32>> {
        self.reserve(hashes.len());
        let shift = self.shift();
        let mut seekers = Seekers::new(cx, cx.map(hashes, |hash| home(hash, shift) as u32));
        let mut groups = cx.draft(hashes.len());
        while !seekers.is_empty() {
            let inserters = self.find_slots(cx, hashes, &mut seekers, &mut groups);
            self.hashes.extend(inserters.iter().map(|&row| hashes[row as usize]));
            for (stored, key) in self.keys.iter_mut().zip(keys).filter(|_| !inserters.is_empty()) {
                if inserters.len() == key.len() {
                    stored.extend(key);
                } else {
                    stored.extend(&key.gather(cx, &inserters)?);
                }
            }
            seekers.keep_mistaken(cx, keys, self.keys.iter().map(Into::into));
        }
        Ok(groups)
    }

    /// Moves each seeker to a slot with its hash, and gives it that slot's group. Returns the rows
    /// that inserted a group, which leave the seekers: their keys need no check.
    fn find_slots(
        &mut self,
        cx: &Context,
        hashes: &[u32],
        seekers: &mut Seekers,
        groups: &mut [u32],
    ) -> Draft<u32> {
        let mut inserters = cx.draft::<u32>(seekers.len());
        let (inserter_rows, known, mut inserted, mut nowhere) =
            (&mut *inserters, self.hashes.len(), 0, 0);
        seekers.advance(
            cx.simd(),
            &mut self.slots[..],
            hashes,
            #[inline(always)]
            |slots, row, place| {
                // Whether a key is new is often a coin toss, so both cases take the same path. A slot
                // that stays is not written, which would hold up the next read of its bucket.
                let is_new = slots[place] == 0;
                let fresh = u64::from(hashes[row]) << 32 | (known + inserted + 1) as u64;
                let group = select_unpredictable(is_new, fresh, slots[place]) as u32 - 1;
                *select_unpredictable(is_new, &mut slots[place], &mut nowhere) = fresh;
                (groups[row], inserter_rows[inserted]) = (group, row as u32);
                inserted += usize::from(is_new);
                Stop { key: group, needs_check: !is_new }
            },
        );
        inserters.truncated(inserted)
    }

    /// How far right a hash moves to become a place.
    fn shift(&self) -> u32 {
        u32::BITS - self.slots.len().ilog2()
    }

    /// Makes room for `more` groups.
    pub(super) fn reserve(&mut self, more: usize) {
        let needed = ((self.len() + more) * SLOTS_PER_GROUP).max(BUCKET_SLOTS).next_power_of_two();
        if self.slots.is_empty() {
            self.slots.resize(needed.max(1 << self.slots.capacity().max(1).ilog2()), 0);
        }
        if needed <= self.slots.len() {
            return;
        }
        // Slots are nearly in hash order, so this walks both tables from front to back.
        let mut old = std::mem::replace(&mut self.slots, vec![0; needed]);
        // Packed first and without a branch, since whether a slot is full is a coin toss.
        let mut full = 0;
        for at in 0..old.len() {
            old[full] = old[at];
            full += usize::from(old[at] != 0);
        }
        self.place(old[..full].iter().copied());
    }

    /// Puts the slots of groups that are not in the table into empty places.
    fn place(&mut self, slots: impl Iterator<Item = u64>) {
        let (shift, last_slot) = (self.shift(), self.slots.len() - 1);
        for slot in slots {
            let mut first = home((slot >> 32) as u32, shift);
            // A bucket fills from its start.
            loop {
                let bucket = &mut self.slots[first..][..BUCKET_SLOTS];
                let full = bucket.iter().filter(|&&it| it != 0).count();
                if let Some(empty) = bucket.get_mut(full) {
                    break *empty = slot;
                }
                first = (first + BUCKET_SLOTS) & last_slot;
            }
        }
    }

    /// Empties the table, and returns the keys and the hash of each group.
    pub(super) fn take(&mut self) -> Result<(Vec<Flat>, Vec<u32>)> {
        let mut full = std::mem::replace(self, Self::new(&self.key_types));
        // The next lot will be as many. `reserve` clears the slots, if there is one.
        full.slots.clear();
        self.slots = full.slots;
        let keys = full.keys.into_iter().map(FlatBuilder::finish).collect::<Result<_>>()?;
        Ok((keys, full.hashes))
    }
}

/// The first slot of the bucket in which the search for `hash` starts.
#[inline(always)]
fn home(hash: u32, shift: u32) -> usize {
    (hash >> shift) as usize & !(BUCKET_SLOTS - 1)
}
