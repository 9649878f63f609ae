//! From Arrow arrays to vectors. Wide numbers and string bytes are shared, not copied.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, GenericByteArray, GenericByteViewArray};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{ArrowNativeType, ByteArrayType, ByteViewType, DataType};
use arrow::downcast_primitive_array;
use bytemuck::Pod;

use super::{Bitmap, Flat, FlatBuilder, Int, Layout, Strings, Values, Vector, make_view};
use crate::Result;
use crate::context::Context;

impl Vector {
    /// An Arrow array as a vector. A dictionary stays one.
    pub fn import(cx: &Context, array: &ArrayRef) -> Result<Self> {
        let dictionary = array.as_any_dictionary_opt();
        let Some(dictionary) =
            dictionary.filter(|_| Layout::of(array.data_type()) != Layout::Opaque)
        else {
            return Ok(Flat::import(cx, array)?.into());
        };
        let keys = Flat::import(cx, &dictionary.keys().slice(0, array.len()))?;
        let mut codes = cx.map(&keys.values.to_ints::<i64>(cx), |key| key as u32);
        let mut entries = Flat::import(cx, dictionary.values())?;
        if let Some(validity) = &keys.validity {
            validity.not(cx).ones().for_each(|row| codes[row] = entries.len() as u32);
            let mut with_null = FlatBuilder::new(array.data_type());
            with_null.extend(&entries);
            with_null.extend(&Flat::nulls(array.data_type(), 1));
            entries = with_null.finish()?;
        }
        Ok(Self::Dictionary { codes: codes.freeze(), entries: Arc::new(entries) })
    }
}

impl Flat {
    /// An Arrow array as a flat vector.
    pub fn import(cx: &Context, array: &ArrayRef) -> Result<Self> {
        use DataType::*;
        let data_type = array.data_type();
        let values = match data_type {
            _ if Layout::of(data_type) == Layout::Opaque => Values::Opaque(array.clone()),
            Dictionary(..) => return Vector::import(cx, array)?.flatten(cx),
            Boolean => Values::Bool(Bitmap::import(cx, array.as_boolean().values())),
            Int8 => widened::<i8, i32>(cx, array),
            Int16 => widened::<i16, i32>(cx, array),
            UInt8 => widened::<u8, i32>(cx, array),
            UInt16 => widened::<u16, i32>(cx, array),
            UInt32 => widened::<u32, i64>(cx, array),
            UInt64 => widened::<u64, i128>(cx, array).narrowed(cx),
            Int32 | Date32 | Time32(_) | Decimal32(..) => Values::I32(natives(array)),
            Decimal128(..) => Values::I128(natives(array)),
            Float32 => Values::F64(cx.map(&natives::<f32>(array), f64::from).freeze()),
            Float64 => Values::F64(natives(array)),
            Utf8 => from_offsets(cx, array.as_string::<i32>()),
            Binary => from_offsets(cx, array.as_binary::<i32>()),
            Utf8View => from_views(array.as_string_view()),
            BinaryView => from_views(array.as_binary_view()),
            LargeUtf8 => return Self::import(cx, &arrow::compute::cast(array, &Utf8View)?),
            LargeBinary => return Self::import(cx, &arrow::compute::cast(array, &BinaryView)?),
            _ => Values::I64(natives(array)),
        };
        let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        Ok(Self { values, validity: nulls.map(|nulls| Bitmap::import(cx, nulls.inner())) })
    }
}

/// The values of a primitive array whose native type is `T`.
fn natives<T: ArrowNativeType>(array: &dyn Array) -> ScalarBuffer<T> {
    downcast_primitive_array!(
        array => array.values().inner().clone().into(),
        other => unreachable!("{other} is not primitive")
    )
}

fn widened<A: ArrowNativeType, T: Int + From<A> + Pod>(cx: &Context, array: &dyn Array) -> Values {
    T::into_values(cx.map(&natives::<A>(array), T::from).freeze())
}

fn from_offsets<T: ByteArrayType<Offset = i32>>(
    cx: &Context,
    array: &GenericByteArray<T>,
) -> Values {
    let mut views = cx.draft(array.len());
    for (view, ends) in views.iter_mut().zip(array.value_offsets().windows(2)) {
        *view = make_view(array.values(), 0, ends[0] as usize, (ends[1] - ends[0]) as usize);
    }
    Values::Bytes(Strings { views: views.freeze(), buffers: [array.values().clone()].into() })
}

fn from_views<T: ByteViewType>(array: &GenericByteViewArray<T>) -> Values {
    Values::Bytes(Strings { views: array.views().clone(), buffers: array.data_buffers().clone() })
}
