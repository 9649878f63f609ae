//! The hash table that numbers groups, for any mix of keys.
//!
//! A slot is one word, and the keys lie apart, by column, in the order of their groups:
//!
//! ```text
//!  63            32 31             0
//! | hash           | group + 1      |     zero when empty
//! ```
//!
//! A slot's place comes from the top bits of the hash that it holds, so growing reads no key. A
//! batch is looked up in rounds. Each round finds every row a slot with its hash, or claims an
//! empty one, and only then compares keys; the rare row that differs goes on in the next round.

use arrow::datatypes::DataType;
use photic_kernels::context::Context;
use photic_kernels::keys::find_differences;
use photic_kernels::pool::Draft;
use photic_kernels::slice::prefetch;
use photic_kernels::vector::{Flat, FlatBuilder};

use crate::Result;

/// The fewest slots for each group. Longer probes cost more in mispredicted branches than an
/// emptier table does in cache.
const SLOTS_PER_GROUP: usize = 2;

/// How many rows ahead a slot is requested: about the misses that a core keeps in flight.
const PREFETCH_ROWS: usize = 24;

pub(super) struct GroupTable {
    slots: Vec<u64>,
    key_types: Vec<DataType>,
    keys: Vec<FlatBuilder>,
    hashes: Vec<u32>,
}

/// The rows of a batch that are still looking for their groups.
struct Seekers {
    rows: Draft<u32>,
    /// The slot that each tries next, or has stopped at.
    places: Draft<u32>,
}

impl GroupTable {
    pub(super) fn new(key_types: &[DataType]) -> Self {
        let keys = key_types.iter().map(FlatBuilder::new).collect();
        Self { slots: Vec::new(), key_types: key_types.to_vec(), keys, hashes: Vec::new() }
    }

    pub(super) fn len(&self) -> usize {
        self.hashes.len()
    }

    /// The group of each row, making new groups in order of first appearance.
    pub(super) fn assign(
        &mut self,
        cx: &Context,
        keys: &[Flat],
        hashes: &[u32],
    ) -> Result<Draft<u32>> {
        self.reserve(hashes.len());
        let mut rows = cx.draft(hashes.len());
        rows.iter_mut().zip(0..).for_each(|(slot, row)| *slot = row);
        let shift = self.shift();
        let mut seekers = Seekers { rows, places: cx.map(hashes, |hash| hash >> shift) };

        let mut groups = self.find_slots(cx, keys, hashes, &mut seekers)?;
        seekers = self.keep_mistaken(cx, keys, seekers, &groups);
        while !seekers.rows.is_empty() {
            let found = self.find_slots(cx, keys, hashes, &mut seekers)?;
            seekers
                .rows
                .iter()
                .zip(&*found)
                .for_each(|(&row, &group)| groups[row as usize] = group);
            seekers = self.keep_mistaken(cx, keys, seekers, &found);
        }
        Ok(groups)
    }

    /// Moves each seeker to a slot with its hash, and returns that slot's group.
    fn find_slots(
        &mut self,
        cx: &Context,
        keys: &[Flat],
        hashes: &[u32],
        Seekers { rows, places }: &mut Seekers,
    ) -> Result<Draft<u32>> {
        let (mut groups, mut founders) = (cx.draft::<u32>(rows.len()), cx.draft::<u32>(rows.len()));
        let (slots, places, known) = (&mut self.slots[..], &mut **places, self.hashes.len());
        let (last_slot, founder_slots) = (slots.len() - 1, &mut *founders);
        let mut founded = 0;
        for (seeker, (&row, group)) in rows.iter().zip(groups.iter_mut()).enumerate() {
            if let Some(&ahead) = places.get(seeker + PREFETCH_ROWS) {
                prefetch(slots, ahead as usize);
            }
            let hash = hashes[row as usize];
            let mut place = places[seeker] as usize & last_slot;
            while (slots[place] != 0) & ((slots[place] >> 32) as u32 != hash) {
                place = (place + 1) & last_slot;
            }
            // Whether a key is new is often a coin toss, so both cases take the same path.
            let is_new = slots[place] == 0;
            let fresh = u64::from(hash) << 32 | (known + founded + 1) as u64;
            slots[place] = std::hint::select_unpredictable(is_new, fresh, slots[place]);
            founder_slots[founded] = row;
            founded += usize::from(is_new);
            (*group, places[seeker]) = (slots[place] as u32 - 1, place as u32);
        }

        let founders = &founders[..founded];
        self.hashes.extend(founders.iter().map(|&row| hashes[row as usize]));
        for (stored, key) in self.keys.iter_mut().zip(keys).filter(|_| founded > 0) {
            if founded == key.len() {
                stored.extend(key);
            } else {
                stored.extend(&key.gather(cx, founders)?);
            }
        }
        Ok(groups)
    }

    /// Keeps the seekers whose keys differ from their groups', and moves them one slot on.
    fn keep_mistaken(
        &self,
        cx: &Context,
        keys: &[Flat],
        seekers: Seekers,
        groups: &[u32],
    ) -> Seekers {
        let Seekers { mut rows, mut places } = seekers;
        let mut differs = cx.filled(groups.len(), 0u8);
        for (key, stored) in keys.iter().zip(&self.keys) {
            find_differences(key, &rows, stored.into(), groups, &mut differs);
        }
        let mut kept = 0;
        for seeker in memchr::memchr_iter(1, &differs) {
            (rows[kept], places[kept]) = (rows[seeker], places[seeker].wrapping_add(1));
            kept += 1;
        }
        Seekers { rows: rows.truncated(kept), places: places.truncated(kept) }
    }

    /// How far right a hash moves to become a place.
    fn shift(&self) -> u32 {
        u32::BITS - self.slots.len().ilog2()
    }

    /// Makes room for `more` groups.
    pub(super) fn reserve(&mut self, more: usize) {
        let needed = ((self.len() + more).max(1) * SLOTS_PER_GROUP).next_power_of_two();
        if needed <= self.slots.len() {
            return;
        }
        // Slots are nearly in hash order, so this walks both tables from front to back.
        let old = std::mem::replace(&mut self.slots, vec![0; needed]);
        let shift = 32 + self.shift();
        for slot in old.into_iter().filter(|&slot| slot != 0) {
            let mut place = (slot >> shift) as usize;
            while self.slots[place] != 0 {
                place = (place + 1) & (needed - 1);
            }
            self.slots[place] = slot;
        }
    }

    /// Empties the table, and returns the keys and the hash of each group.
    pub(super) fn take(&mut self) -> Result<(Vec<Flat>, Vec<u32>)> {
        let full = std::mem::replace(self, Self::new(&self.key_types));
        let keys = full.keys.into_iter().map(FlatBuilder::finish).collect::<Result<_>>()?;
        Ok((keys, full.hashes))
    }
}
