//! Reads Parquet's variant encoding in place.
//!
//! ```text
//! metadata  header | count | count + 1 offsets | the names of all fields
//! value     header | a scalar's bytes
//!           header | count | for an object, each field's number | count + 1 offsets | the values
//! ```
//!
//! The `parquet-variant` crate either checks a whole value first or panics on a damaged one. A path
//! needs only a few bytes of a value, so each step here checks just what it reads.

use arrow::array::{Array, AsArray, StructArray};
use photic_kernels::{Error, Result};

use crate::compute::nested::{Item, Nested};

/// A value, which may be followed by other bytes, and the names that its objects use.
#[derive(Clone, Copy)]
pub(in crate::functions) struct Variant<'a> {
    pub(in crate::functions::spark) metadata: &'a [u8],
    bytes: &'a [u8],
}

/// What a variant holds.
#[derive(Clone, Copy)]
pub(in crate::functions::spark) enum Content<'a> {
    Null,
    Bool(bool),
    Int(i64),
    /// The digits, and how many of them follow the point.
    Decimal(i128, u8),
    Float(f32),
    Double(f64),
    Text(&'a str),
    Binary(&'a [u8]),
    Date(i64),
    /// Microseconds, like `Clock`, which has no zone.
    Instant(i64),
    Clock(i64),
    Uuid(uuid::Uuid),
    Array(Parts<'a>),
    Object(Parts<'a>),
}

/// The items of an array, or the fields of an object in the order of their names.
#[derive(Clone, Copy)]
pub(in crate::functions::spark) struct Parts<'a> {
    pub(in crate::functions::spark) len: usize,
    names: Numbers<'a>,
    offsets: Numbers<'a>,
    values: Variant<'a>,
}

/// Unsigned and little-endian, each of so many bytes.
#[derive(Clone, Copy)]
struct Numbers<'a>(&'a [u8], usize);

impl<'a> Numbers<'a> {
    fn take(rest: &mut &'a [u8], count: usize, width: usize) -> Option<Self> {
        Some(Self(rest.split_off(..count.checked_mul(width)?)?, width))
    }

    fn get(self, at: usize) -> Option<usize> {
        let bytes = self.0.get(at.checked_mul(self.1)?..)?.get(..self.1)?;
        Some(bytes.iter().rfold(0, |sum, &byte| sum << 8 | usize::from(byte)))
    }
}

impl<'a> Variant<'a> {
    /// A row of an array of variants, unless it is NULL.
    pub(in crate::functions::spark) fn at(variants: &'a StructArray, row: usize) -> Option<Self> {
        let half = |at: usize| variants.column(at).as_binary::<i32>().value(row);
        variants.is_valid(row).then(|| Self { metadata: half(0), bytes: half(1) })
    }

    /// The same for a row that is not NULL.
    pub(in crate::functions) fn of(variants: &'a Nested, row: usize) -> Result<Self> {
        match [0, 1].map(|at| variants.children[at].item(row)) {
            [Item::Bytes(metadata), Item::Bytes(bytes)] => Ok(Self { metadata, bytes }),
            _ => Err(malformed()),
        }
    }

    pub(in crate::functions::spark) fn content(self) -> Result<Content<'a>> {
        self.decode().map(|(content, _)| content).ok_or_else(|| self.fault())
    }

    /// Its own bytes alone.
    pub(in crate::functions::spark) fn bytes(self) -> Result<&'a [u8]> {
        let rest = self.decode().ok_or_else(|| self.fault())?.1;
        Ok(&self.bytes[..self.bytes.len() - rest.len()])
    }

    fn fault(self) -> Error {
        match self.bytes.first() {
            Some(header) if header & 3 == 0 && matches!(header >> 2, 17..=19) => {
                let cause =
                    "a variant holds a time of day or nanoseconds, which Spark's types lack";
                Error::InvalidValue(format!("{cause}; write it with microseconds"))
            }
            _ => malformed(),
        }
    }

    /// Also gives the bytes that follow.
    fn decode(self) -> Option<(Content<'a>, &'a [u8])> {
        let (&header, mut rest) = self.bytes.split_first()?;
        let (rest, kind) = (&mut rest, usize::from(header >> 2));
        let content = match header & 3 {
            0 => scalar(kind, rest)?,
            1 => Content::Text(str::from_utf8(rest.split_off(..kind)?).ok()?),
            2 => Content::Object(self.parts(rest, kind & 16 != 0, (kind >> 2 & 3) + 1, kind)?),
            _ => Content::Array(self.parts(rest, kind & 4 != 0, 0, kind)?),
        };
        Some((content, *rest))
    }

    fn parts(
        self,
        rest: &mut &'a [u8],
        is_large: bool,
        name_bytes: usize,
        kind: usize,
    ) -> Option<Parts<'a>> {
        let len = Numbers::take(rest, 1, if is_large { 4 } else { 1 })?.get(0)?;
        let names = Numbers::take(rest, len, name_bytes)?;
        let offsets = Numbers::take(rest, len + 1, (kind & 3) + 1)?;
        let bytes = rest.split_off(..offsets.get(len)?)?;
        Some(Parts { len, names, offsets, values: Self { bytes, ..self } })
    }

    fn name(self, number: usize) -> Option<&'a [u8]> {
        const VERSION: u8 = 1;
        let (&header, mut rest) =
            self.metadata.split_first().filter(|(it, _)| *it & 15 == VERSION)?;
        let width = usize::from(header >> 6) + 1;
        let count = Numbers::take(&mut rest, 1, width)?.get(0)?;
        let offsets = Numbers::take(&mut rest, count + 1, width)?;
        rest.get(offsets.get(number)?..offsets.get(number + 1)?)
    }
}

impl<'a> Parts<'a> {
    pub(in crate::functions::spark) fn value(&self, at: usize) -> Result<Variant<'a>> {
        let bytes = self.offsets.get(at).and_then(|start| self.values.bytes.get(start..));
        Ok(Variant { bytes: bytes.ok_or_else(malformed)?, ..self.values })
    }

    pub(in crate::functions::spark) fn name(&self, at: usize) -> Result<&'a [u8]> {
        self.names.get(at).and_then(|number| self.values.name(number)).ok_or_else(malformed)
    }

    pub(in crate::functions::spark) fn field(&self, name: &str) -> Result<Option<Variant<'a>>> {
        let (mut low, mut high) = (0, self.len);
        while low < high {
            // Spark orders names as UTF-16, which is the order of their bytes only beside ASCII.
            let probe = if name.is_ascii() { low.midpoint(high) } else { low };
            match self.name(probe)?.cmp(name.as_bytes()) {
                std::cmp::Ordering::Equal => return self.value(probe).map(Some),
                std::cmp::Ordering::Greater if name.is_ascii() => high = probe,
                _ => low = probe + 1,
            }
        }
        Ok(None)
    }
}

fn scalar<'a>(kind: usize, rest: &mut &'a [u8]) -> Option<Content<'a>> {
    let signed = |rest: &mut &[u8], bytes: usize| {
        let (&top, low) = rest.split_off(..bytes)?.split_last()?;
        Some(low.iter().rfold(i128::from(top.cast_signed()), |sum, &it| sum << 8 | i128::from(it)))
    };
    let mut long = |bytes| signed(rest, bytes).map(|it| it as i64);
    Some(match kind {
        0 => Content::Null,
        1 | 2 => Content::Bool(kind == 1),
        3..=6 => Content::Int(long(1 << (kind - 3))?),
        7 => Content::Double(f64::from_bits(long(8)?.cast_unsigned())),
        8..=10 => {
            let places = long(1).filter(|places| (0..=38).contains(places))? as u8;
            Content::Decimal(signed(rest, 4 << (kind - 8))?, places)
        }
        11 => Content::Date(long(4)?),
        12 => Content::Instant(long(8)?),
        13 => Content::Clock(long(8)?),
        14 => Content::Float(f32::from_bits(long(4)? as u32)),
        15 | 16 => {
            let len = long(4)? as u32 as usize;
            let bytes = rest.split_off(..len)?;
            if kind == 15 {
                Content::Binary(bytes)
            } else {
                Content::Text(str::from_utf8(bytes).ok()?)
            }
        }
        20 => Content::Uuid(uuid::Uuid::from_slice(rest.split_off(..16)?).ok()?),
        _ => return None,
    })
}

pub(in crate::functions::spark) fn malformed() -> Error {
    Error::InvalidValue(
        "the bytes of a variant are malformed; write it again with parse_json".into(),
    )
}
