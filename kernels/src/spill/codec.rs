//! Flat columns as bytes that are read back without a copy. Only this process ever reads them.
//!
//! ```text
//! column  = [validity] values           strings are their views, then their bytes
//! section = length: u64, kind: u64, the bytes, padding to a multiple of 16
//! ```

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::buffer::{Buffer, ScalarBuffer};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use bytemuck::{Pod, cast_slice};

use crate::context::Context;
use crate::slice::prefetch;
use crate::vector::{
    Bitmap, Flat, MAX_INLINE, Strings, Values, view_bytes, view_len, without_excess,
};
use crate::{Error, Result};

/// That of the widest slot. It is also the size of a section's header.
pub const ALIGNMENT: usize = 16;

/// How many rows ahead a string is requested, since gathered views point anywhere.
const PREFETCH_ROWS: usize = 8;

const VALIDITY: u64 = 1;
const BOOL: u64 = 2;
const I32: u64 = 3;
const I64: u64 = 4;
const I128: u64 = 5;
const F64: u64 = 6;
const VIEWS: u64 = 7;
const BYTES: u64 = 8;
const ARROW: u64 = 9;

/// Appends `column` to `out`. Its strings must come to less than 4 GiB.
pub fn encode(cx: &Context, column: &Flat, out: &mut Vec<u8>) -> Result<()> {
    if let Some(validity) = &column.validity {
        put(VALIDITY, validity.words(), out);
    }
    match &column.values {
        Values::Bool(bits) => put(BOOL, bits.words(), out),
        Values::I32(ints) => put(I32, ints, out),
        Values::I64(ints) => put(I64, ints, out),
        Values::I128(ints) => put(I128, ints, out),
        Values::F64(floats) => put(F64, floats, out),
        Values::Bytes(strings) => put_strings(cx, strings, out),
        Values::Opaque(array) => {
            let batch = RecordBatch::try_from_iter_with_nullable([("", array.clone(), true)])?;
            put(ARROW, &to_ipc(&[batch])?, out);
        }
    }
    Ok(())
}

fn put<T: Pod>(kind: u64, values: &[T], out: &mut Vec<u8>) {
    section(kind, size_of_val(values), out, |out| out.extend_from_slice(cast_slice(values)));
}

fn section(kind: u64, len: usize, out: &mut Vec<u8>, fill: impl FnOnce(&mut Vec<u8>)) {
    out.extend_from_slice(cast_slice(&[len as u64, kind]));
    fill(out);
    out.resize(out.len().next_multiple_of(ALIGNMENT), 0);
}

fn put_strings(cx: &Context, strings: &Strings, out: &mut Vec<u8>) {
    let is_long = |view: u128| view_len(view) > MAX_INLINE;
    let mut offset = 0;
    let views = cx.map(&strings.views, |view| {
        if !is_long(view) {
            return view;
        }
        let moved = u128::from(view as u64) | (offset as u128) << 96;
        offset += view_len(view);
        moved
    });
    put(VIEWS, &views, out);
    section(BYTES, offset, out, |out| {
        for (row, view) in strings.views.iter().enumerate().filter(|(_, view)| is_long(**view)) {
            if let Some(ahead) = strings.views.get(row + PREFETCH_ROWS) {
                prefetch(view_bytes(ahead, &strings.buffers), 0);
            }
            out.extend_from_slice(view_bytes(view, &strings.buffers));
        }
    });
}

/// Batches of one schema as an Arrow IPC stream, without the buffers that only other rows need.
pub(super) fn to_ipc(batches: &[RecordBatch]) -> Result<Vec<u8>> {
    let Some(first) = batches.first() else { return Ok(Vec::new()) };
    let mut writer = StreamWriter::try_new(Vec::new(), first.schema_ref())?;
    for batch in batches {
        let columns = batch.columns().iter().map(without_excess).collect::<Result<_>>()?;
        let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        writer.write(&RecordBatch::try_new_with_options(first.schema(), columns, &rows)?)?;
    }
    Ok(writer.into_inner()?)
}

pub(super) fn from_ipc(bytes: &[u8]) -> Result<Vec<RecordBatch>> {
    if bytes.is_empty() {
        return Ok(Vec::new());
    }
    Ok(StreamReader::try_new(bytes, None)?.collect::<Result<_, _>>()?)
}

/// The columns in `bytes`, which each have `rows` rows.
pub fn decode(cx: &Context, bytes: Buffer, rows: usize) -> Result<Vec<Flat>> {
    let mut sections = Sections(bytes);
    let bits =
        |words: Buffer| Bitmap::new(cx.map(&ScalarBuffer::<u64>::from(words), |word| word), rows);
    let (mut columns, mut validity) = (Vec::new(), None);
    while !sections.0.is_empty() {
        let values = match sections.next()? {
            (VALIDITY, words) => {
                validity = Some(bits(words));
                continue;
            }
            (BOOL, words) => Values::Bool(bits(words)),
            (I32, slots) => Values::I32(slots.into()),
            (I64, slots) => Values::I64(slots.into()),
            (I128, slots) => Values::I128(slots.into()),
            (F64, slots) => Values::F64(slots.into()),
            (VIEWS, views) => {
                Values::Bytes(Strings { views: views.into(), buffers: [sections.next()?.1].into() })
            }
            (ARROW, stream) => {
                Values::Opaque(from_ipc(&stream)?.first().ok_or_else(damaged)?.column(0).clone())
            }
            _ => return Err(damaged()),
        };
        if values.len() != rows {
            return Err(damaged());
        }
        columns.push(Flat { values, validity: validity.take() });
    }
    Ok(columns)
}

/// The sections that are still to be read.
struct Sections(Buffer);

impl Sections {
    fn next(&mut self) -> Result<(u64, Buffer)> {
        let (header, rest) = self.0.split_at_checked(ALIGNMENT).ok_or_else(damaged)?;
        let [len, kind]: [u64; 2] = bytemuck::pod_read_unaligned(header);
        if len > rest.len() as u64 {
            return Err(damaged());
        }
        let section = self.0.slice_with_length(ALIGNMENT, len as usize);
        self.0.advance(ALIGNMENT + section.len().next_multiple_of(ALIGNMENT));
        Ok((kind, section))
    }
}

fn damaged() -> Error {
    Error::Internal("a spill file does not hold what was written to it".into())
}
