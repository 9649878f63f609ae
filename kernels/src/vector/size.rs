//! How much memory a vector takes.

use arrow::array::{Array, AsArray, GenericListArray, OffsetSizeTrait};
use arrow::buffer::Buffer;
use arrow::datatypes::DataType;

use super::{Flat, MAX_INLINE, Values, view_len};
use crate::match_ints;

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
