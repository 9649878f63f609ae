//! From columns to rows.

use std::ops::Range;

use arrow::array::{ArrayRef, AsArray};
use arrow::buffer::{OffsetBuffer, ScalarBuffer};
use arrow::datatypes::DataType;
use photic_kernels::Result;
use photic_kernels::context::Context;
use photic_kernels::vector::{Bitmap, Flat, Strings, Values};

use super::layout::{WORD, fixed_width, null_bits_bytes};
use crate::wire::buffer::{HEADER_BYTES, pad, seal};

/// What a struct keeps for a wide decimal, whatever its value, so that Spark can update it in place.
const WIDE_DECIMAL_BYTES: usize = 16;

/// `len` rows of `columns`, which have the given `types`.
pub(crate) fn write(
    cx: &Context,
    columns: &[Flat],
    types: &[DataType],
    len: usize,
) -> Result<Vec<u8>> {
    let fields = columns.iter().zip(types).map(|(flat, of)| Column::new(cx, flat, of));
    let fields = fields.collect::<Result<Vec<_>>>()?;
    let mut out = Vec::with_capacity(HEADER_BYTES + len * WORD * (fields.len() + 2));
    out.resize(HEADER_BYTES, 0);
    for row in 0..len {
        with_length(&mut out, |out| write_struct(&fields, row, out));
    }
    seal(out, len)
}

struct Column {
    validity: Option<Bitmap>,
    slot_bytes: usize,
    values: Slots,
}

enum Slots {
    /// The bits of each value, with zeros above them.
    Fixed(ScalarBuffer<u64>),
    WideDecimals(ScalarBuffer<i128>),
    Bytes(Strings),
    Struct(Vec<Column>),
    Array(OffsetBuffer<i32>, Box<Column>),
    Map(OffsetBuffer<i32>, Box<[Column; 2]>),
}

impl Column {
    fn new(cx: &Context, flat: &Flat, data_type: &DataType) -> Result<Self> {
        let width = fixed_width(data_type);
        let child = |array: &ArrayRef| Self::new(cx, &Flat::import(cx, array)?, array.data_type());
        // Java has one NaN.
        let plain = |float: f64| if float.is_nan() { f64::NAN } else { float };
        let values = match (&flat.values, data_type) {
            (_, DataType::Null) => Slots::Fixed(cx.filled(flat.len(), 0).freeze()),
            (Values::Bool(bits), _) => {
                Slots::Fixed((0..bits.len()).map(|row| bits.get(row).into()).collect())
            }
            (Values::F64(floats), DataType::Float32) => {
                Slots::Fixed(cx.map(floats, |it| (plain(it) as f32).to_bits().into()).freeze())
            }
            (Values::F64(floats), _) => {
                Slots::Fixed(cx.map(floats, |it| plain(it).to_bits()).freeze())
            }
            (Values::Bytes(strings), _) => Slots::Bytes(strings.clone()),
            (Values::Opaque(array), DataType::List(_)) => {
                let lists = array.as_list::<i32>();
                Slots::Array(lists.offsets().clone(), child(lists.values())?.into())
            }
            (Values::Opaque(array), DataType::Map(..)) => {
                let maps = array.as_map();
                Slots::Map(
                    maps.offsets().clone(),
                    [child(maps.keys())?, child(maps.values())?].into(),
                )
            }
            (Values::Opaque(array), _) => {
                Slots::Struct(array.as_struct().columns().iter().map(child).collect::<Result<_>>()?)
            }
            (ints, _) => match width {
                Some(bytes) => {
                    let mask = u64::MAX >> (8 * (WORD - bytes));
                    Slots::Fixed(cx.map(&ints.to_ints::<i64>(cx), |it| it as u64 & mask).freeze())
                }
                None => Slots::WideDecimals(ints.to_ints(cx)),
            },
        };
        Ok(Self { validity: flat.validity.clone(), slot_bytes: width.unwrap_or(WORD), values })
    }

    #[inline]
    fn is_null(&self, row: usize) -> bool {
        self.validity.as_ref().is_some_and(|valid| !valid.get(row))
    }

    /// The slot of a value, whose variable part is appended to the struct or array at `base`.
    #[inline]
    fn slot(&self, row: usize, base: usize, out: &mut Vec<u8>) -> u64 {
        let start = out.len();
        let items = |ends: &OffsetBuffer<i32>| ends[row] as usize..ends[row + 1] as usize;
        match &self.values {
            Slots::Fixed(slots) => return slots[row],
            Slots::WideDecimals(ints) => {
                let int = ints[row];
                let sign_bits = if int < 0 { int.leading_ones() } else { int.leading_zeros() };
                out.extend_from_slice(&int.to_be_bytes()[(sign_bits as usize - 1) / 8..]);
            }
            Slots::Bytes(strings) => out.extend_from_slice(strings.get(row)),
            Slots::Struct(fields) => write_struct(fields, row, out),
            Slots::Array(ends, column) => write_array(column, items(ends), out),
            Slots::Map(ends, halves) => {
                with_length(out, |out| write_array(&halves[0], items(ends), out));
                write_array(&halves[1], items(ends), out);
            }
        }
        let slot = ((start - base) << 32 | (out.len() - start)) as u64;
        pad(out);
        slot
    }
}

fn write_struct(fields: &[Column], row: usize, out: &mut Vec<u8>) {
    let base = out.len();
    let slots = base + null_bits_bytes(fields.len());
    out.resize(slots + fields.len() * WORD, 0);
    for (at, field) in fields.iter().enumerate() {
        let (start, is_wide) = (out.len(), matches!(field.values, Slots::WideDecimals(_)));
        let slot = if field.is_null(row) {
            out[base + at / 8] |= 1 << (at % 8);
            if is_wide { ((start - base) as u64) << 32 } else { 0 }
        } else {
            field.slot(row, base, out)
        };
        if is_wide {
            out.resize(start + WIDE_DECIMAL_BYTES, 0);
        }
        out[slots + at * WORD..][..WORD].copy_from_slice(&slot.to_le_bytes());
    }
}

fn write_array(column: &Column, rows: Range<usize>, out: &mut Vec<u8>) {
    let (base, width) = (out.len(), column.slot_bytes);
    out.extend_from_slice(&(rows.len() as u64).to_le_bytes());
    let slots = base + WORD + null_bits_bytes(rows.len());
    out.resize(slots + (rows.len() * width).next_multiple_of(WORD), 0);
    for (at, row) in rows.enumerate() {
        if column.is_null(row) {
            out[base + WORD + at / 8] |= 1 << (at % 8);
        } else {
            let slot = column.slot(row, base, out);
            out[slots + at * width..][..width].copy_from_slice(&slot.to_le_bytes()[..width]);
        }
    }
}

/// Appends what `fill` does, after its length.
#[inline]
fn with_length(out: &mut Vec<u8>, fill: impl FnOnce(&mut Vec<u8>)) {
    out.extend_from_slice(&[0; WORD]);
    let start = out.len();
    fill(out);
    let len = (out.len() - start) as u64;
    out[start - WORD..start].copy_from_slice(&len.to_le_bytes());
}
