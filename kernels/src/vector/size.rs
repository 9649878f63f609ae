//! How much memory a vector takes.

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, GenericListArray, OffsetSizeTrait, UInt32Array, make_array,
};
use arrow::buffer::Buffer;
use arrow::compute::take;
use arrow::datatypes::DataType;
use arrow_select::dictionary::garbage_collect_any_dictionary;

use super::{Flat, MAX_INLINE, Values, view_len};
use crate::{Result, match_ints};

impl Flat {
    /// The memory that the vector keeps allocated, in bytes, whoever else shares it.
    pub fn allocated_bytes(&self) -> usize {
        let values = match_ints!(&self.values, ints => ints.inner().capacity(),
            Values::Bool(bits) => bits.len() / 8,
            Values::F64(floats) => floats.inner().capacity(),
            Values::Bytes(strings) => {
                let buffers = strings.buffers.iter().chain([strings.views.inner()]);
                buffers.map(Buffer::capacity).sum()
            },
            Values::Opaque(array) => copied_bytes(array),
        );
        values + self.validity.as_ref().map_or(0, |bits| bits.len() / 8)
    }
}

/// About how much a copy of `array` takes. Arrow's own count has all the items of a sliced list.
pub fn copied_bytes(array: &dyn Array) -> usize {
    fn items(offsets: &[impl OffsetSizeTrait], items: &dyn Array) -> usize {
        let (first, last) = (offsets[0].as_usize(), offsets[offsets.len() - 1].as_usize());
        size_of_val(offsets) + copied_bytes(&items.slice(first, last - first))
    }
    fn list(list: &GenericListArray<impl OffsetSizeTrait>) -> usize {
        items(list.value_offsets(), list.values())
    }
    fn views(views: &[u128]) -> usize {
        let long = views.iter().map(|&view| view_len(view)).filter(|len| *len > MAX_INLINE);
        size_of_val(views) + long.sum::<usize>()
    }
    match array.data_type() {
        DataType::List(_) => list(array.as_list::<i32>()),
        DataType::LargeList(_) => list(array.as_list::<i64>()),
        DataType::Map(..) => items(array.as_map().value_offsets(), array.as_map().entries()),
        DataType::Struct(_) => array.as_struct().columns().iter().map(|c| copied_bytes(c)).sum(),
        DataType::Utf8View => views(array.as_string_view().views()),
        DataType::BinaryView => views(array.as_binary_view().views()),
        flat if let Some(width) = flat.primitive_width() => width * array.len(),
        _ => array.to_data().get_slice_memory_size().unwrap_or(array.get_buffer_memory_size()),
    }
}

/// `array` without the bytes and entries that only other arrays need. Strings as views, and
/// dictionaries, keep all of theirs through any slice or gather, and Arrow writes them all out.
pub fn without_excess(array: &ArrayRef) -> Result<ArrayRef> {
    fn has_excess(data: &ArrayData) -> bool {
        matches!(
            data.data_type(),
            DataType::Utf8View | DataType::BinaryView | DataType::Dictionary(..)
        ) || data.child_data().iter().any(has_excess)
    }
    fn trimmed(data: &ArrayData) -> Result<ArrayData> {
        let array = make_array(data.clone());
        let data = match data.data_type() {
            DataType::Utf8View => return Ok(array.as_string_view().gc().into_data()),
            DataType::BinaryView => return Ok(array.as_binary_view().gc().into_data()),
            DataType::Dictionary(..) => {
                garbage_collect_any_dictionary(array.as_any_dictionary())?.into_data()
            }
            _ => data.clone(),
        };
        let children = data.child_data().iter().map(trimmed).collect::<Result<_>>()?;
        Ok(data.into_builder().child_data(children).build()?)
    }
    if !has_excess(&array.to_data()) {
        return Ok(array.clone());
    }
    // A gather leaves out the items of the lists that a slice has dropped.
    let own = take(array, &UInt32Array::from_iter_values(0..array.len() as u32), None)?;
    Ok(make_array(trimmed(&own.into_data())?))
}
