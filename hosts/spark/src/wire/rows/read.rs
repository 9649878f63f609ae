//! From rows to columns. Each column is first a list of *cells*: the bytes of each value, if any.

use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, MapArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{ArrowNativeType, DataType};
use bytemuck::{Pod, pod_read_unaligned};
use photic_kernels::Result;
use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, Bitmap, Flat, StringsBuilder, Values};

use super::layout::{WORD, fixed_width, null_bits_bytes};
use crate::wire::buffer::{HEADER_BYTES, row_count};
use crate::wire::types::parts;

type Cell<'a> = Option<&'a [u8]>;

/// The rows in `buffer`, whose columns have the given `types`.
pub(crate) fn read(cx: &Context, buffer: &[u8], types: &[DataType]) -> Result<Batch> {
    let mut rest = &buffer[HEADER_BYTES..];
    let next = |_| {
        let row;
        (row, rest) = with_length(rest);
        Some(row)
    };
    let rows: Vec<_> = (0..row_count(buffer)).map(next).collect();
    let column = |(at, of)| Ok(column(cx, &field_cells(&rows, at, types.len(), of), of)?.into());
    let columns = types.iter().enumerate().map(column).collect::<Result<_>>()?;
    Ok(Batch { columns, len: rows.len(), selection: None })
}

fn column(cx: &Context, cells: &[Cell<'_>], data_type: &DataType) -> Result<Flat> {
    use DataType::*;
    let values = match data_type {
        Null => return Ok(Flat::nulls(data_type, cells.len())),
        List(_) | Map(..) | Struct(_) => return Flat::import(cx, &nested(cx, cells, data_type)?),
        Boolean => Values::Bool(Bitmap::mark(cx, cells, |it| it.is_some_and(|it| it[0] != 0))),
        Int8 => Values::I32(numbers::<i8, _>(cells)),
        Int16 => Values::I32(numbers::<i16, _>(cells)),
        Int32 | Date32 => Values::I32(numbers::<i32, _>(cells)),
        Float32 => Values::F64(numbers::<f32, _>(cells)),
        Float64 => Values::F64(numbers::<f64, _>(cells)),
        Utf8 | Binary => {
            let mut strings = StringsBuilder::default();
            cells.iter().for_each(|cell| strings.push(cell.unwrap_or_default()));
            Values::Bytes(strings.finish())
        }
        _ if fixed_width(data_type).is_some() => Values::I64(numbers::<i64, _>(cells)).narrowed(cx),
        _ => Values::I128(cells.iter().map(|it| it.map_or(0, big_endian)).collect()).narrowed(cx),
    };
    let validity = Bitmap::mark(cx, cells, |cell| cell.is_some());
    Ok(Flat { values, validity: Some(validity).filter(|valid| !valid.all()) })
}

fn nested(cx: &Context, cells: &[Cell<'_>], data_type: &DataType) -> Result<ArrayRef> {
    let nulls = Some(cells.iter().map(Option::is_some).collect::<NullBuffer>());
    let types: Vec<_> = parts(data_type).into_iter().map(|field| field.data_type()).collect();
    let array = |cells: &[Cell<'_>], of: &DataType| column(cx, cells, of)?.export(cx, of);
    Ok(match data_type {
        DataType::List(item) => {
            let (offsets, items) = item_cells(cells.iter().copied(), types[0]);
            Arc::new(ListArray::try_new(item.clone(), offsets, array(&items, types[0])?, nulls)?)
        }
        DataType::Map(entries, _) => {
            let halves = || cells.iter().map(|cell| cell.map(with_length).unzip());
            let (offsets, keys) = item_cells(halves().map(|it| it.0), types[0]);
            let (_, values) = item_cells(halves().map(|it| it.1), types[1]);
            let fields = parts(data_type).into_iter().cloned().collect();
            let columns = vec![array(&keys, types[0])?, array(&values, types[1])?];
            let pairs = StructArray::try_new(fields, columns, None)?;
            Arc::new(MapArray::try_new(entries.clone(), offsets, pairs, nulls, false)?)
        }
        _ => {
            let field = |(at, of)| array(&field_cells(cells, at, types.len(), of), of);
            let columns = types.iter().copied().enumerate().map(field).collect::<Result<_>>()?;
            let fields = parts(data_type).into_iter().cloned().collect();
            Arc::new(StructArray::try_new_with_length(fields, columns, nulls, cells.len())?)
        }
    })
}

/// Field number `at` of `structs`, which have `count` fields.
fn field_cells<'a>(structs: &[Cell<'a>], at: usize, count: usize, of: &DataType) -> Vec<Cell<'a>> {
    let (slot, width) = (null_bits_bytes(count) + at * WORD, fixed_width(of));
    let field = |bytes: &'a [u8]| (!is_set(bytes, at)).then(|| value(bytes, slot, width));
    structs.iter().map(|cell| cell.and_then(field)).collect()
}

/// The items of all the `arrays`, and where each one's end.
fn item_cells<'a>(
    arrays: impl Iterator<Item = Cell<'a>>,
    of: &DataType,
) -> (OffsetBuffer<i32>, Vec<Cell<'a>>) {
    let (width, mut items) = (fixed_width(of), Vec::new());
    let lengths = arrays.map(|array| {
        let Some(array) = array else { return 0 };
        let len = word(array, 0) as usize;
        let slot = |at| WORD + null_bits_bytes(len) + at * width.unwrap_or(WORD);
        let item = |at| (!is_set(&array[WORD..], at)).then(|| value(array, slot(at), width));
        items.extend((0..len).map(item));
        len
    });
    (OffsetBuffer::from_lengths(lengths), items)
}

/// The value whose slot is at `slot` of a struct or an array.
#[inline]
fn value(bytes: &[u8], slot: usize, width: Option<usize>) -> &[u8] {
    match width {
        Some(width) => &bytes[slot..slot + width],
        None => {
            let place = word(bytes, slot);
            &bytes[(place >> 32) as usize..][..place as u32 as usize]
        }
    }
}

fn numbers<A: Pod, T: ArrowNativeType + From<A>>(
    cells: &[Cell<'_>],
) -> arrow::buffer::ScalarBuffer<T> {
    let number = |bytes| T::from(pod_read_unaligned::<A>(bytes));
    cells.iter().map(|cell| cell.map(number).unwrap_or_default()).collect()
}

fn big_endian(bytes: &[u8]) -> i128 {
    let sign = -i128::from(bytes.first().is_some_and(|first| *first >= 0x80));
    bytes.iter().fold(sign, |int, &byte| int << 8 | i128::from(byte))
}

/// The bytes that follow their length, and the rest.
fn with_length(bytes: &[u8]) -> (&[u8], &[u8]) {
    bytes[WORD..].split_at(word(bytes, 0) as usize)
}

#[inline]
fn word(bytes: &[u8], at: usize) -> u64 {
    pod_read_unaligned(&bytes[at..at + WORD])
}

#[inline]
fn is_set(bits: &[u8], at: usize) -> bool {
    bits[at / 8] & 1 << (at % 8) != 0
}
