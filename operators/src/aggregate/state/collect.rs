//! The state of `array_agg`.
//!
//! All groups pool their values in one column, beside the group of each, so no group owns an
//! allocation. One counting sort at the end turns that into lists.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, ListArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Field};
use photic_kernels::context::Context;
use photic_kernels::vector::{Flat, FlatBuilder, Values, Vector};

use super::{Accumulator, Groups, argument};
use crate::{Error, Result};

pub(super) struct Collect {
    item_type: DataType,
    items: FlatBuilder,
    /// The group of each item.
    owners: Vec<u32>,
}

impl Collect {
    pub(super) fn new(item_type: &DataType) -> Self {
        Self {
            item_type: item_type.clone(),
            items: FlatBuilder::new(item_type),
            owners: Vec::new(),
        }
    }
}

impl Accumulator for Collect {
    fn update(&mut self, cx: &Context, groups: &Groups, values: Option<&Vector>) -> Result<()> {
        self.items.extend(&argument(cx, values)?);
        self.owners.extend_from_slice(&groups.ids);
        Ok(())
    }

    fn merge(&mut self, cx: &Context, groups: &Groups, state: &[Flat]) -> Result<()> {
        let Values::Opaque(lists) = &state[0].values else { unreachable!("the state is a list") };
        let lists = lists.as_list::<i32>();
        let (offsets, known) = (lists.offsets(), self.owners.len());
        for (&id, len) in groups.ids.iter().zip(offsets.lengths()) {
            self.owners.extend(std::iter::repeat_n(id, len));
        }
        let items = lists.values().slice(offsets[0] as usize, self.owners.len() - known);
        self.items.extend(&Flat::import(cx, &items)?);
        Ok(())
    }

    fn finish(self: Box<Self>, cx: &Context, groups: usize, out: &mut Vec<Flat>) -> Result<()> {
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

    fn pooled_bytes(&self) -> usize {
        // Finishing copies the items into their lists.
        2 * (self.items.footprint() + size_of_val(&self.owners[..]))
    }
}
