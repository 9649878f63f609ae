//! The state that keeps all of a group's values, as a list.
//!
//! All groups pool their values in one column, beside the group of each, so no group owns an
//! allocation. One counting sort at the end turns that into lists.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Field};
use photic_kernels::context::Context;
use photic_kernels::vector::{Flat, FlatBuilder, Values, Vector};
use photic_kernels::{Error, Result};

use super::accumulator::{Accumulator, GroupIds};
use super::implementation::AggregateState;

/// A list for each group of the argument number `argument`, or NULL for a group that has no items.
/// If it `skips_nulls`, that is of the rows whose first argument is not NULL.
pub(super) fn state(argument: usize, item_type: &DataType, skips_nulls: bool) -> AggregateState {
    let name = if skips_nulls { "values" } else { "items" };
    let name = if argument == 0 { name.to_owned() } else { format!("{name}{argument}") };
    let field = Field::new_list(name, Field::new_list_field(item_type.clone(), true), true);
    let item_type = item_type.clone();
    AggregateState::shared([field], move || {
        let (items, item_type) = (FlatBuilder::new(&item_type), item_type.clone());
        Box::new(Collect { argument, item_type, skips_nulls, items, owners: Vec::new() })
    })
}

/// The lists that are a state's column.
pub(super) fn lists(state: &Flat) -> &ListArray {
    let Values::Opaque(lists) = &state.values else { unreachable!("the state is a list") };
    lists.as_list()
}

/// The items of some lists, and which of them each list has.
pub(super) fn items(cx: &Context, lists: &ListArray) -> Result<(Flat, Vec<Range<usize>>)> {
    let (offsets, first) = (lists.value_offsets(), lists.value_offsets()[0]);
    let all = lists.values().slice(first as usize, (offsets[lists.len()] - first) as usize);
    let ranges =
        offsets.windows(2).map(|ends| (ends[0] - first) as usize..(ends[1] - first) as usize);
    Ok((Flat::import(cx, &all)?, ranges.collect()))
}

struct Collect {
    argument: usize,
    item_type: DataType,
    skips_nulls: bool,
    items: FlatBuilder,
    /// The group of each item. Empty while there is only one group.
    owners: Vec<u32>,
}

impl Collect {
    fn extend(&mut self, groups: &GroupIds, owners: impl Iterator<Item = u32>, items: &Flat) {
        if groups.count() > 1 {
            self.owners.resize(self.items.len(), 0);
            self.owners.extend(owners);
        }
        self.items.extend(items);
    }
}

impl Accumulator for Collect {
    fn update(&mut self, cx: &Context, groups: &GroupIds, arguments: &[Vector]) -> Result<()> {
        let values = arguments[self.argument].flatten(cx)?;
        let (groups, values) = match arguments[0].validity(cx).filter(|_| self.skips_nulls) {
            Some(valid) => (groups.only(cx, &valid), values.compact(cx, &valid)?),
            None => (groups.clone(), values),
        };
        self.extend(&groups, groups.ids().iter().copied(), &values);
        Ok(())
    }

    fn merge(&mut self, cx: &Context, groups: &GroupIds, state: &[Flat]) -> Result<()> {
        // Arrow lets a NULL list span items.
        let (groups, state) = groups.without_nulls(cx, state[0].clone())?;
        let (items, ranges) = items(&cx.unpooled(), lists(&state))?;
        let owners = groups
            .ids()
            .iter()
            .zip(ranges)
            .flat_map(|(&id, range)| std::iter::repeat_n(id, range.len()));
        self.extend(&groups, owners, &items);
        Ok(())
    }

    fn into_state(self: Box<Self>, cx: &Context, groups: usize, out: &mut Vec<Flat>) -> Result<()> {
        if i32::try_from(self.items.len()).is_err() {
            let cause = "an aggregate has gathered more than 2^31 values in one place";
            return Err(Error::InvalidValue(format!("{cause}; filter its input")));
        }
        let (cx, mut lengths) = (&cx.unpooled(), vec![0; groups]);
        self.owners.iter().for_each(|&owner| lengths[owner as usize] += 1);
        lengths.iter_mut().take(1).for_each(|first| *first += self.items.len() - self.owners.len());
        let nulls: NullBuffer = lengths.iter().map(|&length| length > 0).collect();
        let offsets = OffsetBuffer::<i32>::from_lengths(lengths);

        let (mut items, mut places) = (self.items.finish()?, self.owners);
        if !places.is_sorted() {
            let mut next = offsets.to_vec();
            for owner in &mut places {
                let next = &mut next[*owner as usize];
                (*owner, *next) = (*next as u32, *next + 1);
            }
            items = items.scatter(cx, &places)?;
        }
        let items = items.export(cx, &self.item_type)?;
        let field = Arc::new(Field::new_list_field(self.item_type, true));
        let lists: ArrayRef = Arc::new(ListArray::try_new(field, offsets, items, Some(nulls))?);
        out.push(Flat::import(cx, &lists)?);
        Ok(())
    }

    fn heap_bytes(&self) -> usize {
        // A builder counts its slots twice, which leaves room to copy them into their lists.
        self.items.footprint() + 2 * size_of_val(&self.owners[..])
    }
}
