//! The fields of structs, as columns of their own.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, new_null_array};
use arrow::compute::{cast, is_null, nullif};
use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use arrow::error::ArrowError;
use photic_kernels::is_variant;

use crate::VirtualColumn;
use crate::adapt::{element, list_of};
use crate::listing::Listing;

/// `listing` with a column for each field, and for each its struct's column and position there.
/// None if there is no field to add.
pub(crate) fn flatten(listing: &Listing) -> Option<(Listing, Vec<(usize, usize)>)> {
    if listing.overlay.extras.iter().any(|it| matches!(it, VirtualColumn::Field { .. })) {
        return None;
    }
    let own_columns = listing.schema.fields().len() - listing.overlay.extras.len();
    let mut logical = listing.schema.fields().to_vec();
    let mut physical = listing.physical_schema.fields().to_vec();
    let (mut added, mut pending): (_, Vec<_>) = (Vec::new(), (0..own_columns).rev().collect());
    while let Some(parent) = pending.pop() {
        let (outer, stored) = (logical[parent].clone(), physical[parent].clone());
        for (at, (field, stored)) in members(&outer).into_iter().zip(members(&stored)).enumerate() {
            pending.push(logical.len());
            let name = format!("{}.{}", outer.name(), field.name());
            logical.push(field.as_ref().clone().with_name(name).with_nullable(true).into());
            physical.push(stored);
            added.push((parent, at));
        }
    }
    (!added.is_empty()).then(|| {
        let mut listing = listing.clone();
        listing.schema = Arc::new(Schema::new(logical));
        listing.physical_schema = Arc::new(Schema::new(physical));
        let extras = added.iter().map(|&(parent, _)| VirtualColumn::Field { parent });
        listing.overlay.extras.extend(extras);
        (listing, added)
    })
}

fn members(field: &FieldRef) -> Vec<FieldRef> {
    match field.data_type() {
        // A variant's fields make sense only together.
        DataType::Struct(fields) if !is_variant(field.data_type()) => fields.to_vec(),
        DataType::List(item) if matches!(item.data_type(), DataType::Struct(_)) => {
            let listed = |it: FieldRef| it.as_ref().clone().with_data_type(list_of(&it)).into();
            members(item).into_iter().map(listed).collect()
        }
        _ => Vec::new(),
    }
}

/// The one field that was read, from inside `depth` structs and the lists that hold those. It is
/// NULL where any of the structs is.
pub(crate) fn only_field(outer: ArrayRef, depth: usize) -> Result<ArrayRef, ArrowError> {
    if depth == 0 {
        return Ok(outer);
    }
    if element(outer.data_type()).is_some() {
        return map_items(&outer, |items| only_field(items, depth));
    }
    let field = outer.as_struct().column(0);
    let is_whole = outer.null_count() == 0 || field.data_type().is_null();
    only_field(if is_whole { field.clone() } else { nullif(field, &is_null(&outer)?)? }, depth - 1)
}

/// Lists as long as `lists`, of NULLs.
pub(crate) fn with_null_items(lists: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    map_items(lists, |items| Ok(new_null_array(&DataType::Null, items.len())))
}

fn map_items(
    lists: &ArrayRef,
    change: impl FnOnce(ArrayRef) -> Result<ArrayRef, ArrowError>,
) -> Result<ArrayRef, ArrowError> {
    let item = element(lists.data_type()).expect("these are lists");
    let lists = cast(lists, &DataType::List(item.clone()))?;
    let (_, offsets, items, nulls) = lists.as_list::<i32>().clone().into_parts();
    let items = change(items)?;
    let item = Field::new_list_field(items.data_type().clone(), true);
    Ok(Arc::new(ListArray::try_new(item.into(), offsets, items, nulls)?))
}
