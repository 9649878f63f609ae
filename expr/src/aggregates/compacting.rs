//! A state of keys and their payloads, as two lists a group, that is compacted whenever it doubles.
//!
//! `mode` folds the entries of one key into one, and `max_by` drops all but the best. So memory
//! follows what survives and not the number of rows, and a row is sorted about twice on average.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use arrow::buffer::ScalarBuffer;
use arrow::datatypes::DataType;
use photic_kernels::Result;
use photic_kernels::context::Context;
use photic_kernels::keys::order_prefixes;
use photic_kernels::vector::{Flat, FlatBuilder, Values, Vector};

use super::accumulator::{Accumulator, GroupIds};
use super::implementation::AggregateState;
use super::lists::{self, into_lists, items};
use crate::keys::keys_of;

/// The entries that are let in before the first compaction, and beyond double after any other. A few
/// batches of them spread the fixed cost of one.
const SPARE_ENTRIES: usize = 8192;

/// What an aggregate keeps of its rows.
pub(super) trait Compaction: Send + Sync + 'static {
    /// The key and the payload of each row. A row whose key is NULL is left out.
    fn entries(&self, cx: &Context, arguments: &[Vector]) -> [Vector; 2];

    /// What is to be kept of `entries`: their keys and payloads, and how many each group has.
    fn compact(&self, cx: &Context, entries: &Entries) -> Result<([Flat; 2], Vec<usize>)>;
}

/// The state for keys and payloads of these `types`. It leaves an accumulator compacted.
pub(super) fn state(types: [DataType; 2], compaction: impl Compaction) -> AggregateState {
    let parts = [0, 1].map(|at| lists::state(at, &types[at], true));
    let fields = parts.each_ref().map(|part| part.fields()[0].clone());
    let layout = Arc::new(Layout { types, parts, compaction });
    AggregateState::new(fields, move || {
        let lists = layout.parts.each_ref().map(AggregateState::accumulator);
        Box::new(Compacting { layout: layout.clone(), lists, room: SPARE_ENTRIES })
    })
}

/// The columns of a state, taken apart.
pub(super) struct Entries {
    pub(super) keys: Flat,
    pub(super) payloads: Flat,
    pub(super) groups: Vec<Range<usize>>,
}

impl Entries {
    pub(super) fn of(cx: &Context, state: &[Flat]) -> Result<Self> {
        let (keys, groups) = items(cx, lists::lists(&state[0]))?;
        Ok(Self { keys, payloads: items(cx, lists::lists(&state[1]))?.0, groups })
    }

    /// Compares the keys of two entries.
    pub(super) fn order(&self, cx: &Context) -> Result<impl Fn(u32, u32) -> Ordering> {
        let keys = match &self.keys.values {
            Values::Opaque(nested) => keys_of(cx, nested)?,
            _ => self.keys.clone(),
        };
        let prefixes = order_prefixes(cx, &keys).freeze();
        Ok(move |a: u32, b: u32| {
            let (a, b) = (a as usize, b as usize);
            prefixes[a].cmp(&prefixes[b]).then_with(|| match &keys.values {
                Values::Bytes(keys) => keys.get(a).cmp(keys.get(b)),
                Values::I128(keys) => keys[a].cmp(&keys[b]),
                _ => Ordering::Equal,
            })
        })
    }
}

/// The value of `column` at each of `places`, or NULL for one that is None.
pub(super) fn picked(
    cx: &Context,
    column: &Flat,
    data_type: &DataType,
    places: impl Iterator<Item = Option<usize>>,
) -> Result<Flat> {
    let mut after_null = FlatBuilder::new(data_type);
    after_null.extend(&Flat::nulls(data_type, 1));
    after_null.extend(column);
    let rows = places.map(|place| place.map_or(0, |at| at as u32 + 1));
    after_null.finish()?.gather(cx, &Vec::from_iter(rows))
}

struct Layout<C> {
    types: [DataType; 2],
    parts: [AggregateState; 2],
    compaction: C,
}

struct Compacting<C> {
    layout: Arc<Layout<C>>,
    lists: [Box<dyn Accumulator>; 2],
    /// How many more entries may come before the next compaction.
    room: usize,
}

impl<C: Compaction> Compacting<C> {
    /// The compacted columns, and how many entries they have. It leaves none here.
    fn take(&mut self, cx: &Context, groups: usize) -> Result<([Flat; 2], usize)> {
        let (cx, mut columns) = (&cx.unpooled(), Vec::new());
        for (list, part) in self.lists.iter_mut().zip(&self.layout.parts) {
            std::mem::replace(list, part.accumulator()).into_state(cx, groups, &mut columns)?;
        }
        let (kept, lengths) = self.layout.compaction.compact(cx, &Entries::of(cx, &columns)?)?;
        let column = |at: usize| into_lists(cx, &kept[at], &self.layout.types[at], &lengths);
        Ok(([column(0)?, column(1)?], kept[0].len()))
    }

    fn put(&mut self, cx: &Context, groups: &GroupIds, state: &[Flat]) -> Result<()> {
        let mut each = self.lists.iter_mut().zip(state.chunks(1));
        each.try_for_each(|(list, column)| list.merge(cx, groups, column))
    }

    fn count_in(&mut self, cx: &Context, added: usize, groups: usize) -> Result<()> {
        self.room = self.room.saturating_sub(added);
        if self.room == 0 {
            let (state, kept) = self.take(cx, groups)?;
            self.room = kept.max(groups) + SPARE_ENTRIES;
            self.put(
                cx,
                &GroupIds::among(ScalarBuffer::from_iter(0..groups as u32), groups),
                &state,
            )?;
        }
        Ok(())
    }
}

impl<C: Compaction> Accumulator for Compacting<C> {
    fn update(&mut self, cx: &Context, groups: &GroupIds, arguments: &[Vector]) -> Result<()> {
        let entries = self.layout.compaction.entries(cx, arguments);
        self.lists.iter_mut().try_for_each(|list| list.update(cx, groups, &entries))?;
        self.count_in(cx, groups.ids().len(), groups.count())
    }

    fn merge(&mut self, cx: &Context, groups: &GroupIds, state: &[Flat]) -> Result<()> {
        self.put(cx, groups, state)?;
        let offsets = lists::lists(&state[0]).value_offsets();
        self.count_in(cx, (offsets[offsets.len() - 1] - offsets[0]) as usize, groups.count())
    }

    fn into_state(
        mut self: Box<Self>,
        cx: &Context,
        groups: usize,
        out: &mut Vec<Flat>,
    ) -> Result<()> {
        self.take(cx, groups).map(|(state, _)| out.extend(state))
    }

    fn heap_bytes(&self) -> usize {
        // A compaction takes as much again, for the order of the entries and for those that stay.
        2 * self.lists.iter().map(|list| list.heap_bytes()).sum::<usize>()
    }
}
