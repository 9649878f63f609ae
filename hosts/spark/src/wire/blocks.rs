//! Columns as bytes, for shuffles and broadcasts.
//!
//! ```text
//! block    = header | partition: u64 | size as rows: u64 | columns, padded to a word
//! column   = has NULLs: u8 | [validity words] | values
//! integers = bytes a value: u8 | the least, the greatest: i128 | each value less the least, in those bytes
//! strings  = their lengths, as integers | their bytes
//! ```
//!
//! Spark compresses what it is given, at a cost for each byte. So integers are cut to size first.

use arrow::buffer::{Buffer, ScalarBuffer};
use arrow::datatypes::DataType;
use bytemuck::{Pod, cast_slice, cast_slice_mut, pod_read_unaligned};
use photic_kernels::context::Context;
use photic_kernels::pool::Draft;
use photic_kernels::spill::codec;
use photic_kernels::vector::{Batch, Bitmap, Flat, Int, Layout, Strings, Values, Width};
use photic_kernels::vector::{MAX_INLINE, make_view, view_bytes, view_len};
use photic_kernels::{Result, match_ints};

use super::buffer::{HEADER_BYTES, pad, row_count, seal};

const BLOCK_HEADER_BYTES: usize = HEADER_BYTES + 16;

/// `len` rows of `columns`, for `partition`.
pub(crate) fn write(cx: &Context, columns: &[Flat], len: usize, partition: u32) -> Result<Vec<u8>> {
    let mut out = Vec::with_capacity(BLOCK_HEADER_BYTES + columns.len() * (len + 4) * 4);
    out.resize(BLOCK_HEADER_BYTES, 0);
    // Spark chooses joins by the size that the rows would have in its own form.
    let mut size_as_rows = len * 8 * (1 + columns.len());
    for column in columns {
        size_as_rows += write_column(cx, column, &mut out)?;
    }
    let rest_of_header = [u64::from(partition), size_as_rows as u64];
    out[HEADER_BYTES..BLOCK_HEADER_BYTES].copy_from_slice(cast_slice(&rest_of_header));
    pad(&mut out);
    seal(out, len)
}

/// Returns about the bytes that the values would take beyond their rows' slots.
fn write_column(cx: &Context, column: &Flat, out: &mut Vec<u8>) -> Result<usize> {
    out.push(column.validity.is_some().into());
    column.validity.iter().for_each(|valid| out.extend_from_slice(cast_slice(valid.words())));
    match_ints!(&column.values, ints => write_ints(cx, ints, out),
        Values::Bool(bits) => out.extend_from_slice(cast_slice(bits.words())),
        Values::F64(floats) => out.extend_from_slice(cast_slice(floats)),
        Values::Bytes(strings) => return Ok(write_strings(cx, strings, &column.validity, out)),
        Values::Opaque(_) => {
            let mut encoded = Vec::new();
            codec::encode(cx, &column.values.clone().into(), &mut encoded)?;
            out.extend_from_slice(&(encoded.len() as u64).to_le_bytes());
            out.extend_from_slice(&encoded);
            return Ok(encoded.len());
        }
    );
    Ok(0)
}

fn write_ints<T: Int>(cx: &Context, ints: &[T], out: &mut Vec<u8>) {
    let first = ints.first().copied().unwrap_or_default();
    let (least, most) = cx.simd().run(
        #[inline(always)]
        || ints.iter().fold((first, first), |(low, high), &it| (low.min(it), high.max(it))),
    );
    let least = least.wide();
    let bytes = (128 - most.wide().abs_diff(least).leading_zeros()).div_ceil(8);
    let bytes = if bytes == 0 { 0 } else { bytes.next_power_of_two() };
    out.push(bytes as u8);
    out.extend_from_slice(cast_slice(&[least, most.wide()]));
    let above = |int: T| int.wide().wrapping_sub(least);
    match bytes {
        0 => {}
        1 => out.extend_from_slice(&cx.map(ints, |it| above(it) as u8)),
        2 => out.extend_from_slice(cast_slice(&cx.map(ints, |it| above(it) as u16))),
        4 => out.extend_from_slice(cast_slice(&cx.map(ints, |it| above(it) as u32))),
        8 => out.extend_from_slice(cast_slice(&cx.map(ints, |it| above(it) as u64))),
        _ => out.extend_from_slice(cast_slice(&cx.map(ints, above))),
    }
}

fn write_strings(
    cx: &Context,
    strings: &Strings,
    validity: &Option<Bitmap>,
    out: &mut Vec<u8>,
) -> usize {
    let mut views = cx.map(&strings.views, |view| view);
    validity.iter().for_each(|valid| valid.not(cx).ones().for_each(|row| views[row] = 0));
    let lengths = cx.map(&views, |view| view_len(view) as i32);
    write_ints(cx, &lengths, out);
    let (mut end, total) = (out.len(), lengths.iter().map(|&len| len as usize).sum::<usize>());
    // A short value is written with all of its view, and the next overwrites what is too much.
    out.resize(end + total + size_of::<u128>(), 0);
    for view in views.iter() {
        match view_len(*view) {
            ..=MAX_INLINE => out[end..end + 16].copy_from_slice(&(view >> 32).to_le_bytes()),
            len => out[end..end + len].copy_from_slice(view_bytes(view, &strings.buffers)),
        }
        end += view_len(*view);
    }
    out.truncate(end);
    lengths.iter().map(|&len| (len as usize).next_multiple_of(8)).sum()
}

/// The rows in `block`, whose columns have the given `types`.
pub(crate) fn read(cx: &Context, block: Vec<u8>, types: &[DataType]) -> Result<Batch> {
    let len = row_count(&block);
    let mut reader = Reader { cx, block: Buffer::from_vec(block), at: BLOCK_HEADER_BYTES, len };
    let columns = types.iter().map(|of| Ok(reader.column(of)?.into())).collect::<Result<_>>()?;
    Ok(Batch { columns, len, selection: None })
}

struct Reader<'a> {
    cx: &'a Context,
    block: Buffer,
    at: usize,
    len: usize,
}

impl Reader<'_> {
    fn column(&mut self, data_type: &DataType) -> Result<Flat> {
        let validity = (self.one::<u8>() != 0).then(|| self.bits());
        let values = match Layout::of(data_type) {
            Layout::Bool => Values::Bool(self.bits()),
            Layout::Int => self.ints(),
            Layout::Float => Values::F64(self.many(self.len).freeze()),
            Layout::Bytes => Values::Bytes(self.strings()),
            Layout::Opaque => {
                let bytes = self.one::<u64>() as usize;
                codec::decode(self.cx, self.take(bytes).into(), self.len)?.remove(0).values
            }
        };
        Ok(Flat { values, validity })
    }

    fn ints(&mut self) -> Values {
        let (bytes, [least, most]) = (self.one::<u8>(), self.one::<[i128; 2]>());
        match Width::of(least).max(Width::of(most)) {
            Width::W32 => Values::I32(self.above(bytes, least)),
            Width::W64 => Values::I64(self.above(bytes, least)),
            Width::W128 => Values::I128(self.above(bytes, least)),
        }
    }

    fn above<T: Int>(&mut self, bytes: u8, least: i128) -> ScalarBuffer<T> {
        let (cx, len) = (self.cx, self.len);
        let plus = |above: i128| T::truncate(least.wrapping_add(above));
        let ints = match bytes {
            0 => cx.filled(len, plus(0)),
            1 => cx.map(self.take(len), |it| plus(it.into())),
            2 => cx.map(self.take(2 * len).as_chunks().0, |it| plus(u16::from_le_bytes(it).into())),
            4 => cx.map(self.take(4 * len).as_chunks().0, |it| plus(u32::from_le_bytes(it).into())),
            8 => cx.map(self.take(8 * len).as_chunks().0, |it| plus(u64::from_le_bytes(it).into())),
            _ => cx.map(self.take(16 * len).as_chunks().0, |it| plus(i128::from_le_bytes(it))),
        };
        ints.freeze()
    }

    fn strings(&mut self) -> Strings {
        let lengths = self.ints().to_ints::<i32>(self.cx);
        let (rest, mut end) = (&self.block[self.at..], 0);
        let views = self.cx.map(&lengths, |len| {
            end += len as usize;
            make_view(rest, 0, end - len as usize, len as usize)
        });
        let buffers = [self.block.slice_with_length(self.at, end)].into();
        self.at += end;
        Strings { views: views.freeze(), buffers }
    }

    fn bits(&mut self) -> Bitmap {
        Bitmap::new(self.many(self.len.div_ceil(64)), self.len)
    }

    fn many<T: Pod + arrow::datatypes::ArrowNativeType>(&mut self, count: usize) -> Draft<T> {
        let mut values = self.cx.draft(count);
        cast_slice_mut(&mut values).copy_from_slice(self.take(count * size_of::<T>()));
        values
    }

    fn one<T: Pod>(&mut self) -> T {
        pod_read_unaligned(self.take(size_of::<T>()))
    }

    fn take(&mut self, bytes: usize) -> &[u8] {
        self.at += bytes;
        &self.block[self.at - bytes..self.at]
    }
}
