//! From vectors to Arrow arrays.
//!
//! Strings are copied into a buffer of their own. A few views would otherwise pin whole pages or
//! a join's build side, and a writer downstream would serialize all of it.

use std::sync::Arc;

use arrow::array::{
    ArrayData, ArrayRef, BinaryArray, BinaryViewArray, BooleanArray, StringArray, StringViewArray,
    make_array,
};
use arrow::buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow::compute::cast;
use arrow::datatypes::{ArrowNativeType, DataType};
use arrow::error::ArrowError;
use bytemuck::Pod;

use super::{Bitmap, Flat, Int, Layout, MAX_INLINE, Strings, Values, view_bytes, view_len};
use crate::context::Context;
use crate::{Error, Result, slice};

/// The most bytes in one exported buffer, since Arrow's offsets are signed 32-bit integers.
const MAX_BUFFER_BYTES: usize = i32::MAX as usize;

/// How many rows ahead a long string's bytes are requested. Sorted and joined rows are scattered.
const PREFETCH_ROWS: usize = 16;

/// Strings this close are copied as one piece. In a Parquet page, only a length lies between them.
const MAX_GAP: usize = 4;

/// By length, the bits of a view that hold that length and a value.
const INLINE_MASKS: [u128; MAX_INLINE + 1] = {
    let (mut masks, mut len) = ([0; _], 0);
    while len <= MAX_INLINE {
        masks[len] = u128::MAX >> (8 * (MAX_INLINE - len));
        len += 1;
    }
    masks
};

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
            (Values::Bytes(strings), Utf8 | Binary) => {
                let (offsets, bytes) = back_to_back(cx, strings, self.validity.as_ref())?;
                return Ok(match data_type {
                    Utf8 => Arc::new(
                        StringArray::try_new(offsets, bytes, nulls).map_err(|_| not_text())?,
                    ),
                    _ => Arc::new(BinaryArray::try_new(offsets, bytes, nulls)?),
                });
            }
            (Values::Bytes(strings), _) if Layout::of(data_type) == Layout::Bytes => {
                let is_text = matches!(data_type, LargeUtf8 | Utf8View);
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

fn not_text() -> Error {
    Error::InvalidValue("a string column holds bytes that are not UTF-8; read it as binary".into())
}

/// The strings that `validity` marks, one after another, and where each row's starts.
fn back_to_back(
    cx: &Context,
    strings: &Strings,
    validity: Option<&Bitmap>,
) -> Result<(OffsetBuffer<i32>, Buffer)> {
    let mut views = cx.map(&strings.views, |view| view);
    if let Some(validity) = validity {
        validity.not(cx).ones().for_each(|row| views[row] = 0);
    }
    let len: usize = views.iter().map(|&view| view_len(view)).sum();
    if len > MAX_BUFFER_BYTES {
        return Err(ArrowError::OffsetOverflowError(len).into());
    }
    // A short value is written with all of its view, and the next overwrites what is too much.
    let mut bytes = vec![0; len + size_of::<u128>()];
    let (mut offsets, mut end) = (cx.draft(views.len() + 1), 0);
    for (view, offset) in views.iter().zip(offsets.iter_mut()) {
        match view_len(*view) {
            ..=MAX_INLINE => {
                bytes[end..end + size_of::<u128>()].copy_from_slice(&(view >> 32).to_le_bytes())
            }
            len => bytes[end..end + len].copy_from_slice(view_bytes(view, &strings.buffers)),
        }
        *offset = end as i32;
        end += view_len(*view);
    }
    offsets[views.len()] = len as i32;
    bytes.truncate(len);
    Ok((OffsetBuffer::new(offsets.freeze()), Buffer::from_vec(bytes)))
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
    let (mut inline_bits, mut room) = (0, 0);
    for view in views.iter_mut() {
        match view_len(*view) {
            // Cut to the value alone, so that the padding is certain to be zero.
            len @ ..=MAX_INLINE => {
                *view &= INLINE_MASKS[len];
                inline_bits |= *view;
            }
            len => room += len + MAX_GAP,
        }
    }
    let blocks = if room > 0 { copy_long_values(&mut views, strings, room) } else { Vec::new() };

    const HIGH_BITS: u128 = u128::from_le_bytes([0x80; 16]) << 32;
    let is_ascii = || inline_bits & HIGH_BITS == 0 && blocks.iter().all(|block| block.is_ascii());
    let is_utf8 = |view| simdutf8::basic::from_utf8(view_bytes(view, &blocks)).is_ok();
    if is_text && !is_ascii() && !views.iter().all(is_utf8) {
        return Err(not_text());
    }

    let buffers = blocks.into_iter().map(Buffer::from_vec).collect();
    let nulls = validity.map(|validity| NullBuffer::new(validity.export()));
    assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() == views.len()));
    // SAFETY: every view was made above from bytes that were copied or padded there, text was
    // just checked to be UTF-8, and there is one validity bit a view.
    Ok(unsafe {
        if is_text {
            Arc::new(StringViewArray::new_unchecked(views.freeze(), buffers, nulls))
        } else {
            Arc::new(BinaryViewArray::new_unchecked(views.freeze(), buffers, nulls))
        }
    })
}

/// Copies the values that are not inline, which take at most `room`, and points `views` at the copies.
fn copy_long_values(views: &mut [u128], strings: &Strings, mut room: usize) -> Vec<Vec<u8>> {
    let (mut blocks, mut block) = (Vec::new(), Vec::with_capacity(room.min(MAX_BUFFER_BYTES)));
    // A piece of one buffer that comes next in `block`, and is not there yet.
    let (mut source, mut start, mut end): (&[u8], _, _) = (&[], 0, 0);
    for (row, view) in views.iter_mut().enumerate() {
        let len = view_len(*view);
        if len <= MAX_INLINE {
            continue;
        }
        let (buffer, offset): (&[u8], _) =
            (&strings.buffers[(*view >> 64) as u32 as usize], (*view >> 96) as usize);
        let is_full = block.len() + (end - start) + MAX_GAP + len > MAX_BUFFER_BYTES;
        if is_full || !std::ptr::eq(buffer, source) || offset.wrapping_sub(end) > MAX_GAP {
            if let Some(ahead) = strings.views.get(row + PREFETCH_ROWS) {
                slice::prefetch(view_bytes(ahead, &strings.buffers), 0);
            }
            block.extend_from_slice(&source[start..end]);
            if is_full {
                room = room.saturating_sub(block.len());
                blocks.push(std::mem::replace(
                    &mut block,
                    Vec::with_capacity(room.min(MAX_BUFFER_BYTES)),
                ));
            }
            (source, start) = (buffer, offset);
        }
        end = offset + len;
        let prefix = u32::from_le_bytes(*buffer[offset..end].first_chunk().expect("it is long"));
        let place = blocks.len() as u128 | ((block.len() + offset - start) as u128) << 32;
        *view = len as u128 | u128::from(prefix) << 32 | place << 64;
    }
    block.extend_from_slice(&source[start..end]);
    blocks.push(block);
    blocks
}
