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
            let validity =
                Bitmap::from_fn(cx, self.stored_entries + 1, |code| code < self.stored_entries);
            self.entries = Arc::new(with_nulls(cx, &self.entries.values, validity));
        }
        self.stored_entries as u32
    }
}

/// A cursor over a decompressed page.
#[derive(Debug)]
pub(super) struct Page {
    /// Absent when no row is NULL.
    validity: Option<Levels>,
    values: Stream,
}

/// Definition levels. Inside structs there are several, of which all but the highest mean NULL.
#[derive(Debug)]
struct Levels {
    runs: Hybrid,
    full: u32,
}

impl Levels {
    fn read(&mut self, cx: &Context, rows: usize) -> Result<Bitmap, Malformed> {
        if self.full == 1 {
            return read_bits(cx, &mut self.runs, rows);
        }
        let mut levels = cx.draft(rows);
        self.runs.read(cx.simd(), &mut levels)?;
        Ok(Bitmap::from_fn(cx, rows, |row| levels[row] == self.full))
    }

    /// Passes over `rows` rows, and returns how many have a value.
    fn skip(&mut self, cx: &Context, rows: usize) -> Result<usize, Malformed> {
        const STEP: usize = 4096;
        if self.full == 1 {
            return self.runs.count_bits(rows);
        }
        (0..rows).step_by(STEP).map(|at| Ok(self.read(cx, STEP.min(rows - at))?.count())).sum()
    }
}

#[derive(Debug)]
enum Stream {
    Codes(Hybrid),
    Bits(Hybrid),
    Plain(Plain),
}

impl Page {
    pub(super) fn new(
        cx: &Context,
        header: &Header,
        stored: Buffer,
        codec: Codec,
        form: Form,
        full_level: u32,
    ) -> Result<Self, Fault> {
        let (levels, data) = match header.kind {
            PageKind::DataV1 { level_encoding } => {
                let data = codec.decompress(cx, stored, header.decoded_bytes)?;
                match (full_level > 0, level_encoding) {
                    (false, _) => (Buffer::default(), data),
                    (true, Encoding::Runs) => split_prefixed(&data)?,
                    (true, _) => return Err(Fault::UnknownEncoding),
                }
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
                (stored.slice_with_length(repetition_bytes, definition_bytes), data)
            }
            PageKind::Dictionary | PageKind::Other => return Err(Fault::UnknownEncoding),
        };
        let mut runs = Hybrid::new(levels, (u32::BITS - full_level.leading_zeros()) as usize)?;
        let has_nulls = full_level > 0 && !runs.repeats(full_level, header.values)?;
        let values = match (header.encoding, form) {
            (Encoding::Plain, Form::Bit) => Stream::Bits(Hybrid::bare_bits(data)),
            (Encoding::Plain, _) => Stream::Plain(Plain::new(form, data)),
            (Encoding::Runs, Form::Bit) => Stream::Bits(Hybrid::new(split_prefixed(&data)?.0, 1)?),
            // A page of NULLs may lack even the width of its codes.
            (Encoding::Dictionary, _) => Stream::Codes(match data.first() {
                Some(&width) => Hybrid::new(data.slice(1), width.into())?,
                None => Hybrid::new(data, 0)?,
            }),
            _ => return Err(Fault::UnknownEncoding),
        };
        Ok(Self { validity: has_nulls.then_some(Levels { runs, full: full_level }), values })
    }

    pub(super) fn has_codes(&self) -> bool {
        matches!(self.values, Stream::Codes(_))
    }

    pub(super) fn skip(&mut self, cx: &Context, rows: usize) -> Result<(), Malformed> {
        let values = self.validity.as_mut().map_or(Ok(rows), |levels| levels.skip(cx, rows))?;
        match &mut self.values {
            Stream::Codes(runs) | Stream::Bits(runs) => runs.skip(values),
            Stream::Plain(plain) => plain.skip(values),
        }
    }

    /// Passes over as many rows as `rows` spans, and returns the wanted ones.
    pub(super) fn read(
        &mut self,
        cx: &Context,
        rows: &WantedRows,
        dictionary: Option<&mut Dictionary>,
    ) -> Result<Vector, Fault> {
        let validity =
            self.validity.as_mut().map(|levels| levels.read(cx, rows.len())).transpose()?;
        let (wanted, validity) = match validity {
            None => (rows.clone(), None),
            Some(all) => (rows.without_nulls(cx, &all), Some(keep(cx, all, rows))),
        };
        let validity = validity.filter(|_| wanted.count() < rows.count());
        let values = match &mut self.values {
            Stream::Plain(plain) => plain.read(cx, &wanted)?,
            Stream::Bits(bits) => {
                Values::Bool(keep(cx, read_bits(cx, bits, wanted.len())?, &wanted))
            }
            Stream::Codes(runs) => {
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

fn read_bits(cx: &Context, runs: &mut Hybrid, len: usize) -> Result<Bitmap, Malformed> {
    let mut words = cx.draft(len.div_ceil(64));
    runs.read_bits(len, &mut words)?;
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
    if let Some(mask) = rows.sparse_mask() {
        let mut picked = mask.indices(cx);
        runs.pick(rows.len(), &mut picked)?;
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
