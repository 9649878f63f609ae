//! The state that keeps all of a group's values, as a list.
//!
//! All groups pool their values in one column, beside the group of each, so no group owns an
//! allocation. One counting sort at the end turns that into lists. While the groups are few, each has a
//! column of its own, which spares the sort.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Field};
use photic_kernels::context::Context;
use photic_kernels::vector::{Bitmap, Flat, FlatBuilder, Values, Vector};
use photic_kernels::{Error, Result};

use super::accumulator::{Accumulator, GroupIds};
use super::implementation::AggregateState;

/// The most groups that keep their items apart. Each costs a pass over every batch, of about a twentieth
/// of what the counting sort takes for a row.
const FEW_GROUPS: usize = 16;

/// A list for each group of the argument number `argument`, or NULL for a group that has no items.
/// If it `skips_nulls`, that is of the rows whose first argument is not NULL.
pub(super) fn state(argument: usize, item_type: &DataType, skips_nulls: bool) -> AggregateState {
    let name = if skips_nulls { "values" } else { "items" };
    let name = if argument == 0 { name.to_owned() } else { format!("{name}{argument}") };
    let field = Field::new_list(name, Field::new_list_field(item_type.clone(), true), true);
    let item_type = item_type.clone();
    AggregateState::shared([field], move || {
        let (items, item_type) = (Items::Apart(Vec::new()), item_type.clone());
        Box::new(Collect { argument, item_type, skips_nulls, items })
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

/// `items` as lists of these `lengths`, with NULL for one that has no items.
pub(super) fn into_lists(
    cx: &Context,
    items: &Flat,
    item_type: &DataType,
    lengths: &[usize],
) -> Result<Flat> {
    lists_of(items.export(cx, item_type)?, lengths).and_then(|lists| Flat::import(cx, &lists))
}

/// The same, in Arrow's arrays.
pub(super) fn lists_of(items: ArrayRef, lengths: &[usize]) -> Result<ArrayRef> {
    check_length(items.len())?;
    let nulls: NullBuffer = lengths.iter().map(|&length| length > 0).collect();
    let offsets = OffsetBuffer::<i32>::from_lengths(lengths.iter().copied());
    let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
    Ok(Arc::new(ListArray::try_new(field, offsets, items, Some(nulls))?))
}

/// Refuses more items than a column of lists can have.
pub(super) fn check_length(items: usize) -> Result<()> {
    i32::try_from(items).map(drop).map_err(|_| {
        let cause = "an aggregate has gathered more than 2^31 values in one place";
        Error::InvalidValue(format!("{cause}; filter its input"))
    })
}

struct Collect {
    argument: usize,
    item_type: DataType,
    skips_nulls: bool,
    items: Items,
}

enum Items {
    /// By group.
    Apart(Vec<FlatBuilder>),
    /// With the group of each.
    Pooled(FlatBuilder, Vec<u32>),
}

impl Collect {
    fn make_room(&mut self, groups: usize) -> Result<()> {
        let new = || FlatBuilder::new(&self.item_type);
        match &mut self.items {
            Items::Apart(lists) if groups <= FEW_GROUPS => {
                lists.resize_with(groups.max(lists.len()), new)
            }
            Items::Apart(lists) => {
                let (mut items, mut owners) = (new(), Vec::new());
                for (list, group) in lists.drain(..).zip(0..) {
                    owners.resize(owners.len() + list.len(), group);
                    items.absorb(list)?;
                }
                self.items = Items::Pooled(items, owners);
            }
            Items::Pooled(..) => {}
        }
        Ok(())
    }
}

impl Items {
    /// The items in the order of their groups, and how many each of the `groups` has.
    fn sorted(
        self,
        cx: &Context,
        item_type: &DataType,
        groups: usize,
    ) -> Result<(Flat, Vec<usize>)> {
        let mut lengths = vec![0; groups];
        let items = match self {
            Self::Apart(lists) => {
                let mut items = FlatBuilder::new(item_type);
                for (list, length) in lists.into_iter().zip(&mut lengths) {
                    *length = list.len();
                    items.absorb(list)?;
                }
                items.finish()?
            }
            Self::Pooled(items, mut places) => {
                places.iter().for_each(|&owner| lengths[owner as usize] += 1);
                if places.is_sorted() {
                    return Ok((items.finish()?, lengths));
                }
                let starts = lengths
                    .iter()
                    .scan(0, |end, &len| Some(std::mem::replace(end, *end + len as u32)));
                let mut next = Vec::from_iter(starts);
                for owner in &mut places {
                    let next = &mut next[*owner as usize];
                    (*owner, *next) = (*next, *next + 1);
                }
                items.finish()?.scatter(cx, &places)?
            }
        };
        Ok((items, lengths))
    }

    fn columns(&self) -> &[FlatBuilder] {
        match self {
            Self::Apart(lists) => lists,
            Self::Pooled(items, _) => std::slice::from_ref(items),
        }
    }
}

impl Accumulator for Collect {
    fn update(&mut self, cx: &Context, groups: &GroupIds, arguments: &[Vector]) -> Result<()> {
        let values = arguments[self.argument].flatten(cx)?;
        let (groups, values) = match arguments[0].validity(cx).filter(|_| self.skips_nulls) {
            Some(valid) => (groups.only(cx, &valid), values.compact(cx, &valid)?),
            None => (groups.clone(), values),
        };
        self.make_room(groups.count())?;
        match &mut self.items {
            Items::Apart(lists) if lists.len() == 1 => lists[0].extend(&values),
            Items::Apart(lists) => {
                for (list, group) in lists.iter_mut().zip(0..) {
                    list.extend(
                        &values.compact(cx, &Bitmap::mark(cx, groups.ids(), |id| id == group))?,
                    );
                }
            }
            Items::Pooled(items, owners) => {
                owners.extend_from_slice(groups.ids());
                items.extend(&values);
            }
        }
        Ok(())
    }

    fn merge(&mut self, cx: &Context, groups: &GroupIds, state: &[Flat]) -> Result<()> {
        // Arrow lets a NULL list span items.
        let (groups, state) = groups.without_nulls(cx, state[0].clone())?;
        let cx = &cx.unpooled();
        let (values, ranges) = items(cx, lists(&state))?;
        self.make_room(groups.count())?;
        let each = groups.ids().iter().zip(ranges);
        match &mut self.items {
            Items::Apart(lists) => {
                each.for_each(|(&id, range)| {
                    lists[id as usize].extend(&values.slice(cx, range.start, range.len()))
                });
            }
            Items::Pooled(items, owners) => {
                each.for_each(|(&id, range)| owners.resize(owners.len() + range.len(), id));
                items.extend(&values);
            }
        }
        Ok(())
    }

    fn into_state(self: Box<Self>, cx: &Context, groups: usize, out: &mut Vec<Flat>) -> Result<()> {
        check_length(self.items.columns().iter().map(FlatBuilder::len).sum())?;
        let cx = &cx.unpooled();
        let (items, lengths) = self.items.sorted(cx, &self.item_type, groups)?;
        out.push(into_lists(cx, &items, &self.item_type, &lengths)?);
        Ok(())
    }

    fn heap_bytes(&self) -> usize {
        // A builder counts its slots twice, which leaves room to copy them into their lists.
        let owners = if let Items::Pooled(_, owners) = &self.items { &owners[..] } else { &[] };
        self.items.columns().iter().map(FlatBuilder::footprint).sum::<usize>()
            + 2 * size_of_val(owners)
    }
}
