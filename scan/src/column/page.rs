//! Decodes the wanted rows of one data page.
//!
//! A page holds a flag for each row that says whether it is NULL, and a value for each row that is
//! not. The wanted rows are translated to wanted values, and those are spread out again:
//!
//! ```text
//! valid    1 0 1 1 0 1        values   a b c d
//! wanted   1 1 0 1 0 0   ->   wanted   1 0 1 0   ->   a c   ->   a NULL c
//! ```

use std::sync::Arc;

use arrow::buffer::{Buffer, ScalarBuffer};
use photic_kernels::context::Context;
use photic_kernels::decode::{Hybrid, Malformed, check_codes, spread};
use photic_kernels::vector::{Bitmap, Flat, Int, Values, Vector};
use photic_kernels::{match_ints, slice};
use photic_parquet::check::{Encoding, Header, PageKind};

use super::codec::Codec;
use super::plain::{Form, Plain};
use super::rows::WantedRows;
use crate::error::Fault;

const LEVELS_OVERRUN: Malformed = Malformed("a page's levels run past its end");

/// With fewer than one row in this many wanted, codes are picked out singly. Picking one takes about as
/// long as unpacking thirty, on TPC-DS's prices.
const SPARSE_CODES: usize = 32;

/// A chunk's dictionary.
#[derive(Debug)]
pub(super) struct Dictionary {
    /// The file's entries, and then a NULL if one has been needed.
    entries: Arc<Flat>,
    stored_entries: usize,
}

impl Dictionary {
    pub(super) fn new(cx: &Context, form: Form, data: Buffer, len: usize) -> Result<Self, Fault> {
        let values = Plain::new(form, data).read(cx, &WantedRows::all(0..len))?;
        Ok(Self { entries: Arc::new(values.into()), stored_entries: len })
    }

    pub(super) fn allocated_bytes(&self) -> usize {
        self.entries.allocated_bytes()
    }

    /// The code of NULL, which is added if it is not there yet.
    pub(super) fn null_code(&mut self, cx: &Context) -> u32 {
        if self.entries.len() == self.stored_entries {
            let null = Bitmap::of_rows(cx, self.stored_entries + 1, &[self.stored_entries]);
            let validity = null.not(cx);
            self.entries = Arc::new(with_nulls(cx, &self.entries.values, validity));
        }
        self.stored_entries as u32
    }
}

/// What the pages of a chunk have in common.
#[derive(Clone, Copy)]
pub(super) struct PageFormat {
    pub(super) form: Form,
    pub(super) codec: Codec,
    /// The definition level of a value that is not NULL.
    pub(super) full_level: u32,
    /// Whether the values are inside a list, and so have a repetition level of one bit.
    pub(super) is_repeated: bool,
}

/// A decompressed page.
pub(super) struct Page {
    pub(super) repetition: Hybrid,
    pub(super) definition: Hybrid,
    pub(super) values: PageValues,
}

/// A cursor over a page's values.
pub(super) enum PageValues {
    Codes(Hybrid),
    Bits(Hybrid),
    Plain(Plain),
}

impl Page {
    pub(super) fn new(
        cx: &Context,
        header: &Header,
        stored: Buffer,
        format: PageFormat,
    ) -> Result<Self, Fault> {
        let PageFormat { form, codec, full_level, is_repeated } = format;
        let (repetition, definition, data) = match header.kind {
            PageKind::DataV1 { repetition_encoding, definition_encoding } => {
                let split = |data: Buffer, is_there, encoding| match (is_there, encoding) {
                    (false, _) => Ok((Buffer::default(), data)),
                    (true, Encoding::Runs) => Ok(split_prefixed(&data)?),
                    (true, _) => Err(Fault::UnknownEncoding),
                };
                let data = codec.decompress(cx, stored, header.decoded_bytes)?;
                let (repetition, data) = split(data, is_repeated, repetition_encoding)?;
                let (definition, data) = split(data, full_level > 0, definition_encoding)?;
                (repetition, definition, data)
            }
            PageKind::DataV2 { repetition_bytes, definition_bytes, is_compressed } => {
                let level_bytes = repetition_bytes + definition_bytes;
                if level_bytes > stored.len().min(header.decoded_bytes) {
                    return Err(LEVELS_OVERRUN.into());
                }
                let codec = if is_compressed { codec } else { Codec::None };
                let data = codec.decompress(
                    cx,
                    stored.slice(level_bytes),
                    header.decoded_bytes - level_bytes,
                )?;
                let definition = stored.slice_with_length(repetition_bytes, definition_bytes);
                (stored.slice_with_length(0, repetition_bytes), definition, data)
            }
            PageKind::Dictionary | PageKind::Other => return Err(Fault::UnknownEncoding),
        };
        let values = match (header.encoding, form) {
            (Encoding::Plain, Form::Bit) => PageValues::Bits(Hybrid::bare_bits(data)),
            (Encoding::Plain, _) => PageValues::Plain(Plain::new(form, data)),
            (Encoding::Runs, Form::Bit) => {
                PageValues::Bits(Hybrid::new(split_prefixed(&data)?.0, 1)?)
            }
            // A page of NULLs may lack even the width of its codes.
            (Encoding::Dictionary, _) => PageValues::Codes(match data.first() {
                Some(&width) => Hybrid::new(data.slice(1), width.into())?,
                None => Hybrid::new(data, 0)?,
            }),
            _ => return Err(Fault::UnknownEncoding),
        };
        let definition =
            Hybrid::new(definition, (u32::BITS - full_level.leading_zeros()) as usize)?;
        Ok(Self { repetition: Hybrid::new(repetition, 1)?, definition, values })
    }
}

impl PageValues {
    pub(super) fn has_codes(&self) -> bool {
        matches!(self, Self::Codes(_))
    }

    pub(super) fn skip(&mut self, values: usize) -> Result<(), Malformed> {
        match self {
            Self::Codes(runs) | Self::Bits(runs) => runs.skip(values),
            Self::Plain(plain) => plain.skip(values),
        }
    }

    /// Passes over as many rows as `rows` spans, of which those that `validity` marks have a value,
    /// and returns the wanted ones.
    pub(super) fn read(
        &mut self,
        cx: &Context,
        rows: &WantedRows,
        validity: Option<Bitmap>,
        dictionary: Option<&mut Dictionary>,
    ) -> Result<Vector, Fault> {
        let (wanted, validity) = match validity {
            None => (rows.clone(), None),
            Some(all) => (rows.without_nulls(cx, &all), Some(keep(cx, all, rows))),
        };
        let validity = validity.filter(|_| wanted.count() < rows.count());
        let values = match self {
            Self::Plain(plain) => plain.read(cx, &wanted)?,
            Self::Bits(bits) => Values::Bool(keep(cx, read_bits(cx, bits, wanted.len())?, &wanted)),
            Self::Codes(runs) => {
                let dictionary =
                    dictionary.ok_or(Malformed("a page has codes and no dictionary"))?;
                let mut codes = read_codes(cx, runs, &wanted)?;
                check_codes(cx.simd(), &codes, dictionary.stored_entries)?;
                if let Some(validity) = validity {
                    codes = spread(cx, &codes, &validity, dictionary.null_code(cx));
                }
                return Ok(Vector::Dictionary { codes, entries: dictionary.entries.clone() });
            }
        };
        Ok(Vector::Flat(match validity {
            Some(validity) => with_nulls(cx, &values, validity),
            None => values.into(),
        }))
    }
}

/// The bytes that a four-byte length announces, and those after them.
fn split_prefixed(data: &Buffer) -> Result<(Buffer, Buffer), Malformed> {
    let (prefix, rest) = data.split_first_chunk().ok_or(LEVELS_OVERRUN)?;
    let len = u32::from_le_bytes(*prefix) as usize;
    if len > rest.len() {
        return Err(LEVELS_OVERRUN);
    }
    Ok((data.slice_with_length(4, len), data.slice(4 + len)))
}

pub(super) fn read_bits(cx: &Context, runs: &mut Hybrid, len: usize) -> Result<Bitmap, Malformed> {
    let mut words = cx.draft(len.div_ceil(64));
    runs.read_bits(cx.simd(), len, &mut words)?;
    Ok(Bitmap::new(words, len))
}

fn keep(cx: &Context, bits: Bitmap, rows: &WantedRows) -> Bitmap {
    rows.mask().map(|mask| bits.compact(cx, mask)).unwrap_or(bits)
}

fn read_codes(
    cx: &Context,
    runs: &mut Hybrid,
    rows: &WantedRows,
) -> Result<ScalarBuffer<u32>, Malformed> {
    if let Some(mask) = rows.sparse_mask(SPARSE_CODES).filter(|_| !runs.has_short_runs()) {
        let mut picked = mask.indices(cx);
        runs.pick(cx.simd(), rows.len(), &mut picked)?;
        return Ok(picked.freeze());
    }
    let mut all = cx.draft(rows.len());
    runs.read(cx.simd(), &mut all)?;
    let Some(mask) = rows.mask() else { return Ok(all.freeze()) };
    let mut kept = cx.draft(rows.len());
    let count = slice::compact(cx.simd(), &all, mask.words(), &mut kept);
    Ok(kept.truncated(count).freeze())
}

/// `values` in the rows that `validity` marks, and NULL in the others.
fn with_nulls(cx: &Context, values: &Values, validity: Bitmap) -> Flat {
    let values = match_ints!(values, ints => Int::into_values(spread(cx, ints, &validity, 0)),
        Values::Bool(bits) => Values::Bool(bits.expand(cx, &validity)),
        Values::F64(floats) => Values::F64(spread(cx, floats, &validity, 0.0)),
        Values::Bytes(strings) => Values::Bytes(strings.with_views(spread(cx, &strings.views, &validity, 0))),
        Values::Opaque(_) => unreachable!("no form is opaque"),
    );
    Flat { values, validity: Some(validity) }
}
