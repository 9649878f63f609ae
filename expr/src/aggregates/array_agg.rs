//! `array_agg`, which Spark also calls `collect_list`.
//!
//! All groups pool their values in one column, beside the group of each, so no group owns an
//! allocation. One counting sort at the end turns that into lists.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, ListArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Field};
use photic_kernels::context::Context;
use photic_kernels::vector::{Flat, FlatBuilder, Values, Vector};
use photic_kernels::{Error, Result};

use super::accumulator::{Accumulator, GroupIds};
use super::function::AggregateFunction;
use super::implementation::{AggregateState, Implementation};
use crate::registry::Flavor;

pub(super) fn entries(flavor: Flavor) -> Vec<AggregateFunction> {
    if !flavor.is_spark() {
        let summary =
            "The values as a list in no set order, NULLs included. Of no rows it is NULL.";
        return vec![AggregateFunction::new("array_agg", "value", summary, |arguments| {
            let [argument] = arguments else { return Ok(None) };
            Ok(Some(Implementation::of_state(state(argument.data_type(), false))))
        })];
    }
    let summary = "The values that are not NULL, as a list in no set order. It may be empty.";
    let function = AggregateFunction::new("array_agg", "value", summary, |arguments| {
        let [argument] = arguments else { return Ok(None) };
        let state = state(argument.data_type(), true);
        let result = state.fields()[0].data_type().clone();
        Ok(Some(Implementation::new(result, [state], |cx, state| {
            let (field, offsets, items, _) = lists(&state[0]).clone().into_parts();
            Flat::import(cx, &(Arc::new(ListArray::try_new(field, offsets, items, None)?) as _))
        })))
    });
    vec![function.aliases(&["collect_list"]).skips_nulls()]
}

/// A list for each group, or NULL for one that has no items.
fn state(item_type: &DataType, skips_nulls: bool) -> AggregateState {
    let name = if skips_nulls { "values" } else { "items" };
    let field = Field::new_list(name, Field::new_list_field(item_type.clone(), true), true);
    let item_type = item_type.clone();
    AggregateState::shared([field], move || {
        let (items, item_type) = (FlatBuilder::new(&item_type), item_type.clone());
        Box::new(Collect { item_type, skips_nulls, items, owners: Vec::new() })
    })
}

fn lists(state: &Flat) -> &ListArray {
    let Values::Opaque(lists) = &state.values else { unreachable!("the state is a list") };
    lists.as_list()
}

struct Collect {
    item_type: DataType,
    skips_nulls: bool,
    items: FlatBuilder,
    /// The group of each item.
    owners: Vec<u32>,
}

impl Accumulator for Collect {
    fn update(&mut self, cx: &Context, groups: &GroupIds, arguments: &[Vector]) -> Result<()> {
        let (groups, values) = match arguments[0].flatten(cx)? {
            values if self.skips_nulls => groups.without_nulls(cx, values)?,
            values => (groups.clone(), values),
        };
        self.items.extend(&values);
        self.owners.extend_from_slice(groups.ids());
        Ok(())
    }

    fn merge(&mut self, cx: &Context, groups: &GroupIds, state: &[Flat]) -> Result<()> {
        // Arrow lets a NULL list span items.
        let (groups, state) = groups.without_nulls(cx, state[0].clone())?;
        let lists = lists(&state);
        let (offsets, known) = (lists.offsets(), self.owners.len());
        for (&id, len) in groups.ids().iter().zip(offsets.lengths()) {
            self.owners.extend(std::iter::repeat_n(id, len));
        }
        let items = lists.values().slice(offsets[0] as usize, self.owners.len() - known);
        self.items.extend(&Flat::import(cx, &items)?);
        Ok(())
    }

    fn into_state(self: Box<Self>, cx: &Context, groups: usize, out: &mut Vec<Flat>) -> Result<()> {
        if i32::try_from(self.owners.len()).is_err() {
            return Err(Error::InvalidValue(
                "array_agg has gathered more than 2^31 values in one place; filter its input"
                    .into(),
            ));
        }
        let mut lengths = vec![0; groups];
        self.owners.iter().for_each(|&owner| lengths[owner as usize] += 1);
        let nulls: NullBuffer = lengths.iter().map(|&length| length > 0).collect();
        let offsets = OffsetBuffer::<i32>::from_lengths(lengths);

        let mut next = offsets.to_vec();
        let mut order = cx.draft(self.owners.len());
        for (item, &owner) in self.owners.iter().enumerate() {
            order[next[owner as usize] as usize] = item as u32;
            next[owner as usize] += 1;
        }
        let items = self.items.finish()?.gather(cx, &order)?.export(cx, &self.item_type)?;
        let field = Arc::new(Field::new_list_field(self.item_type, true));
        let lists: ArrayRef = Arc::new(ListArray::try_new(field, offsets, items, Some(nulls))?);
        out.push(Flat::import(cx, &lists)?);
        Ok(())
    }

    fn heap_bytes(&self) -> usize {
        // Finishing copies the items into their lists.
        2 * (self.items.footprint() + size_of_val(&self.owners[..]))
    }
}
