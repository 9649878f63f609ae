//! From vectors to Arrow arrays.
//!
//! Strings are copied into a buffer of their own. A few views would otherwise pin whole pages or
//! a join's build side, and a writer downstream would serialize all of it.

use std::sync::Arc;

use arrow::array::{
    ArrayData, ArrayRef, BinaryViewArray, BooleanArray, StringViewArray, make_array,
};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::compute::cast;
use arrow::datatypes::{ArrowNativeType, DataType};
use bytemuck::Pod;

use super::{Bitmap, Flat, Int, Layout, MAX_INLINE, Strings, Values, view_bytes, view_len};
use crate::context::Context;
use crate::{Error, Result, slice};

/// The most bytes in one exported buffer, since Arrow's offsets are signed 32-bit integers.
const MAX_BUFFER_BYTES: usize = i32::MAX as usize;

/// How many rows ahead a long string's bytes are requested. Sorted and joined rows are scattered.
const PREFETCH_ROWS: usize = 16;

impl Flat {
    /// The vector as an Arrow array of `data_type`, whose layout it must have.
    pub fn export(&self, cx: &Context, data_type: &DataType) -> Result<ArrayRef> {
        use DataType::*;
        let nulls = self.validity.as_ref().map(|validity| NullBuffer::new(validity.export()));
        let buffer = match (&self.values, data_type) {
            (Values::Opaque(array), _) => return Ok(array.clone()),
            (_, Dictionary(keys, values)) => {
                let mut array = self.export(cx, values)?;
                if matches!(**values, Boolean | Duration(_)) {
                    // Arrow makes dictionaries of these only from other dictionaries.
                    array = cast(&cast(&array, &Int64)?, &Dictionary(keys.clone(), Int64.into()))?;
                }
                return Ok(cast(&array, data_type)?);
            }
            (Values::Bool(bits), Boolean) => {
                return Ok(Arc::new(BooleanArray::new(bits.export(), nulls)));
            }
            (Values::Bytes(strings), _) if Layout::of(data_type) == Layout::Bytes => {
                let is_text = matches!(data_type, Utf8 | LargeUtf8 | Utf8View);
                let views = export_views(cx, strings, self.validity.as_ref(), is_text)?;
                return Ok(cast(&views, data_type)?);
            }
            (Values::F64(floats), Float32) => cx.map(floats, |f| f as f32).freeze().into_inner(),
            (Values::F64(floats), Float64) => floats.inner().clone(),
            (ints, _) if ints.width().is_some() && Layout::of(data_type) == Layout::Int => {
                // Arrow's decimal casts panic on a slot beyond its precision, even in a NULL row.
                let validity = self.validity.as_ref().filter(|_| data_type.is_decimal());
                match data_type.primitive_width() {
                    Some(1) => truncated(cx, ints, |int| int as i8),
                    Some(2) => truncated(cx, ints, |int| int as i16),
                    Some(4) => cleared::<i32>(cx, ints, validity),
                    Some(8) => cleared::<i64>(cx, ints, validity),
                    _ => cleared::<i128>(cx, ints, validity),
                }
            }
            _ => return Err(Error::Internal(format!("a vector does not hold {data_type}"))),
        };
        let data = ArrayData::builder(data_type.clone()).len(self.len());
        Ok(make_array(data.add_buffer(buffer).nulls(nulls).build()?))
    }
}

/// The integers as `T`, with zero in the rows that `validity` does not mark.
fn cleared<T: Int>(cx: &Context, ints: &Values, validity: Option<&Bitmap>) -> Buffer {
    let ints = ints.to_ints::<T>(cx);
    let Some(validity) = validity else { return ints.into_inner() };
    let mut out = cx.filled(ints.len(), T::default());
    slice::blend(cx.simd(), slice::Operand::Column(&ints), validity.words(), &mut out);
    out.freeze().into_inner()
}

fn truncated<T: ArrowNativeType + Pod>(
    cx: &Context,
    ints: &Values,
    truncate: impl Fn(i32) -> T,
) -> Buffer {
    cx.map(&ints.to_ints::<i32>(cx), truncate).freeze().into_inner()
}

fn export_views(
    cx: &Context,
    strings: &Strings,
    validity: Option<&Bitmap>,
    is_text: bool,
) -> Result<ArrayRef> {
    let mut views = cx.map(&strings.views, |view| view);
    if let Some(validity) = validity {
        validity.not(cx).ones().for_each(|row| views[row] = 0);
    }
    let long_len = |view: u128| if view_len(view) > MAX_INLINE { view_len(view) } else { 0 };
    let mut remaining: usize = views.iter().map(|&view| long_len(view)).sum();

    let mut blocks: Vec<Vec<u8>> = Vec::new();
    let mut inline_bits = 0;
    for row in 0..views.len() {
        if let Some(ahead) = strings.views.get(row + PREFETCH_ROWS) {
            slice::prefetch(view_bytes(ahead, &strings.buffers), 0);
        }
        let view = views[row];
        let len = view_len(view);
        if len <= MAX_INLINE {
            // Rebuilt from the value alone, so that the padding is certain to be zero.
            views[row] = view & (u128::MAX >> (8 * (MAX_INLINE - len)));
            inline_bits |= view;
            continue;
        }
        if blocks.last().is_none_or(|block| block.capacity() - block.len() < len) {
            blocks.push(Vec::with_capacity(remaining.min(MAX_BUFFER_BYTES).max(len)));
        }
        let (number, value) = (blocks.len() - 1, strings.get(row));
        let offset = blocks[number].len();
        blocks[number].extend_from_slice(value);
        views[row] = super::make_view(&blocks[number], number as u32, offset, len);
        remaining -= len;
    }

    const HIGH_BITS: u128 = u128::from_le_bytes([0x80; 16]) << 32;
    let is_ascii = || inline_bits & HIGH_BITS == 0 && blocks.iter().all(|block| block.is_ascii());
    let is_utf8 = |view| simdutf8::basic::from_utf8(view_bytes(view, &blocks)).is_ok();
    if is_text && !is_ascii() && !views.iter().all(is_utf8) {
        return Err(Error::InvalidValue(
            "a string column holds bytes that are not UTF-8; read it as binary".into(),
        ));
    }

    let buffers = blocks.into_iter().map(Buffer::from_vec).collect();
    let nulls = validity.map(|validity| NullBuffer::new(validity.export()));
    assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() == views.len()));
    // SAFETY: the loop above made every view from bytes that it copied or padded itself, text was
    // just checked to be UTF-8, and there is one validity bit a view.
    Ok(unsafe {
        if is_text {
            Arc::new(StringViewArray::new_unchecked(views.freeze(), buffers, nulls))
        } else {
            Arc::new(BinaryViewArray::new_unchecked(views.freeze(), buffers, nulls))
        }
    })
}
