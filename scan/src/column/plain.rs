//! PLAIN values, of which dictionary pages are made too.

use arrow::buffer::Buffer;
use arrow::datatypes::DataType;
use parquet::basic::Type as Physical;
use parquet::schema::types::ColumnDescriptor;
use photic_kernels::context::Context;
use photic_kernels::decode::{self, Malformed};
use photic_kernels::vector::{Flat, Strings, Values};

use super::rows::WantedRows;
use crate::adapt::{Widening, is_text};
use crate::error::Fault;

const ENDS_EARLY: Malformed = Malformed("a page has fewer values than its header says");

/// With fewer than one row in this many wanted, values are picked out singly. With more, it is
/// quicker to decode them all with vector instructions and then compact. An estimate from
/// instruction counts, which the `scan` benchmark can check.
const SPARSE_VALUES: usize = 12;

/// How a value is stored, for the types whose stored form is what a vector holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    Bit,
    I32,
    I64,
    F32,
    F64,
    /// Spark's timestamps: nanoseconds within a day, then the Julian day.
    I96,
    /// Decimals of this many bytes.
    BigEndian(usize),
    Bytes {
        is_text: bool,
    },
}

impl Form {
    pub(super) fn of(
        leaf: &ColumnDescriptor,
        stored: &DataType,
        wanted: &DataType,
    ) -> Option<Self> {
        use DataType::*;
        if Widening::of_file_column(stored, wanted)? != Widening::Same {
            return None;
        }
        Some(match (leaf.physical_type(), stored) {
            (_, UInt8 | UInt16 | UInt32 | UInt64 | Date64) => return None,
            (Physical::BOOLEAN, _) => Self::Bit,
            (Physical::INT32, _) => Self::I32,
            (Physical::INT64, _) => Self::I64,
            (Physical::INT96, _) => Self::I96,
            (Physical::FLOAT, _) => Self::F32,
            (Physical::DOUBLE, _) => Self::F64,
            (Physical::BYTE_ARRAY, Utf8View | BinaryView) => {
                Self::Bytes { is_text: is_text(wanted) }
            }
            (Physical::FIXED_LEN_BYTE_ARRAY, Decimal128(..))
                if (1..=16).contains(&leaf.type_length()) =>
            {
                Self::BigEndian(leaf.type_length() as usize)
            }
            _ => return None,
        })
    }

    /// The fewest bytes that a value takes. Bits are not read through here.
    pub(super) fn min_bytes(self) -> usize {
        match self {
            Self::Bit => 1,
            Self::I32 | Self::F32 | Self::Bytes { .. } => 4,
            Self::I64 | Self::F64 => 8,
            Self::I96 => 12,
            Self::BigEndian(bytes) => bytes,
        }
    }
}

/// A cursor over PLAIN values.
#[derive(Debug)]
pub(super) struct Plain {
    form: Form,
    data: Buffer,
    at: usize,
}

impl Plain {
    pub(super) fn new(form: Form, data: Buffer) -> Self {
        Self { form, data, at: 0 }
    }

    pub(super) fn skip(&mut self, count: usize) -> Result<(), Malformed> {
        self.at = match self.form {
            Form::Bytes { .. } => decode::skip_strings(&self.data, self.at, count)?,
            _ => self.least_end(count)?,
        };
        Ok(())
    }

    /// Passes over as many values as `rows` spans, and returns the wanted ones.
    pub(super) fn read(&mut self, cx: &Context, rows: &WantedRows) -> Result<Values, Fault> {
        let end = self.least_end(rows.len())?;
        let positions = rows.sparse_mask(SPARSE_VALUES).map(|mask| mask.indices(cx));
        let positions = positions.as_deref();
        let values = if let Form::Bytes { is_text } = self.form {
            self.strings(cx, rows.len(), positions, is_text)?
        } else {
            let start = std::mem::replace(&mut self.at, end);
            numbers(cx, self.form, &self.data[start..end], positions)?
        };
        Ok(match rows.mask().filter(|_| positions.is_none()) {
            Some(mask) => Flat::from(values).compact(cx, mask)?.values,
            None => values,
        })
    }

    /// Where `count` more values end at the earliest. This bounds what is allocated for them.
    fn least_end(&self, count: usize) -> Result<usize, Malformed> {
        let end = self.at.saturating_add(count.saturating_mul(self.form.min_bytes()));
        if end <= self.data.len() { Ok(end) } else { Err(ENDS_EARLY) }
    }

    fn strings(
        &mut self,
        cx: &Context,
        count: usize,
        positions: Option<&[u32]>,
        is_text: bool,
    ) -> Result<Values, Malformed> {
        let mut views = cx.draft(positions.map_or(count, <[u32]>::len));
        if let Some(positions) = positions {
            let mut passed = 0;
            for (view, &position) in views.chunks_mut(1).zip(positions) {
                self.skip(position as usize - passed)?;
                self.at = decode::string_views(cx.simd(), &self.data, self.at, is_text, view)?;
                passed = position as usize + 1;
            }
            self.skip(count - passed)?;
        } else {
            self.at = decode::string_views(cx.simd(), &self.data, self.at, is_text, &mut views)?;
        }
        Ok(Values::Bytes(Strings { views: views.freeze(), buffers: [self.data.clone()].into() }))
    }
}

/// The numbers in `data`, or those at `positions`.
fn numbers(
    cx: &Context,
    form: Form,
    data: &[u8],
    positions: Option<&[u32]>,
) -> Result<Values, Fault> {
    macro_rules! each {
        ($convert:expr) => {{
            let stored = data.as_chunks().0;
            match positions {
                Some(positions) => cx.map(positions, |at| $convert(stored[at as usize])).freeze(),
                None => cx.map(stored, $convert).freeze(),
            }
        }};
    }
    Ok(match (form, positions) {
        (Form::I32, _) => Values::I32(each!(i32::from_le_bytes)),
        (Form::I64, None) => decode::little_endian_i64s(cx, data.as_chunks().0),
        (Form::I64, _) => Values::I64(each!(i64::from_le_bytes)).narrowed(cx),
        (Form::F32, _) => Values::F64(each!(|bytes| f64::from(f32::from_le_bytes(bytes)))),
        (Form::F64, _) => Values::F64(each!(f64::from_le_bytes)),
        (Form::I96, _) => Values::I64(each!(int96_micros)),
        (Form::BigEndian(size), None) => {
            decode::big_endian_ints(cx, data, size, 0..data.len() / size)
        }
        (Form::BigEndian(size), Some(positions)) => {
            decode::big_endian_ints(cx, data, size, positions.iter().map(|&at| at as usize))
        }
        (Form::Bit | Form::Bytes { .. }, _) => return Err(Fault::UnknownEncoding),
    })
}

/// Wraps as Spark does when it writes a distant time, which undoes that.
fn int96_micros(bytes: [u8; 12]) -> i64 {
    const JULIAN_DAY_OF_EPOCH: i64 = 2_440_588;
    const MICROS_PER_DAY: i64 = 86_400_000_000;
    let [nanos @ .., a, b, c, d] = bytes;
    let days = i64::from(i32::from_le_bytes([a, b, c, d])) - JULIAN_DAY_OF_EPOCH;
    days.wrapping_mul(MICROS_PER_DAY).wrapping_add(i64::from_le_bytes(nanos) / 1000)
}
