//! Parses page headers, which are structs in Thrift's compact protocol.
//!
//! A field starts with a byte that holds its type below and the step from the last field's number
//! above; a zero byte ends the struct. The `parquet` crate keeps its own parser private.

use photic_kernels::decode::varint;

/// How deep unknown fields may nest. Real headers stop at two.
const MAX_DEPTH: usize = 16;

/// The encodings that a header can name, as far as we decode them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Encoding {
    Plain,
    Dictionary,
    Runs,
    Other,
}

impl Encoding {
    fn numbered(number: usize) -> Self {
        match number {
            0 => Self::Plain,
            2 | 8 => Self::Dictionary,
            3 => Self::Runs,
            _ => Self::Other,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum PageKind {
    Dictionary,
    /// Levels and values are compressed together.
    DataV1 {
        level_encoding: Encoding,
    },
    /// Levels come first, uncompressed.
    DataV2 {
        repetition_bytes: usize,
        definition_bytes: usize,
        is_compressed: bool,
    },
    Other,
}

/// A page's header. Every count is at most `i32::MAX`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Header {
    pub(super) kind: PageKind,
    pub(super) encoding: Encoding,
    /// NULLs included.
    pub(super) values: usize,
    pub(super) stored_bytes: usize,
    pub(super) decoded_bytes: usize,
    pub(super) checksum: Option<u32>,
    /// The length of the header itself.
    pub(super) len: usize,
}

impl Header {
    /// The header at the start of `bytes`. None if it is malformed, or merely longer than `bytes`.
    pub(super) fn parse(bytes: &[u8]) -> Option<Self> {
        let mut input = Input { bytes, at: 0 };
        let (mut page_type, mut decoded_bytes, mut stored_bytes, mut checksum) =
            (None, None, None, None);
        // The three kinds of detail are fields 5, 7 and 8, each made of small integers.
        let mut details = [[None; 8]; 4];
        input.fields(|input, number, kind| {
            match (number, kind) {
                (1, I32) => page_type = Some(input.int()?),
                (2, I32) => decoded_bytes = Some(input.int()?),
                (3, I32) => stored_bytes = Some(input.int()?),
                (4, I32) => checksum = Some(input.int()? as u32),
                (5..=8, STRUCT) => details[number as usize - 5] = input.small_fields()?,
                _ => input.skip(kind, 0)?,
            }
            Some(())
        })?;

        let count = |field: Option<i32>| usize::try_from(field?).ok();
        let encoding = |field| count(field).map(Encoding::numbered);
        let [v1, _, dictionary, v2] = details;
        let (kind, values, encoding) = match page_type? {
            0 => (
                PageKind::DataV1 { level_encoding: encoding(v1[3])? },
                count(v1[1])?,
                encoding(v1[2])?,
            ),
            2 => (PageKind::Dictionary, count(dictionary[1])?, encoding(dictionary[2])?),
            3 => {
                let kind = PageKind::DataV2 {
                    definition_bytes: count(v2[5])?,
                    repetition_bytes: count(v2[6])?,
                    is_compressed: v2[7] != Some(0),
                };
                (kind, count(v2[1])?, encoding(v2[4])?)
            }
            _ => (PageKind::Other, 0, Encoding::Other),
        };
        let (stored_bytes, decoded_bytes) = (count(stored_bytes)?, count(decoded_bytes)?);
        Some(Self { kind, encoding, values, stored_bytes, decoded_bytes, checksum, len: input.at })
    }

    /// The rows that the page holds, in a flat column.
    pub(super) fn rows(&self) -> usize {
        if self.kind == PageKind::Dictionary { 0 } else { self.values }
    }
}

const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I32: u8 = 5;
const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
pub(crate) const LIST: u8 = 9;
const SET: u8 = 10;
pub(crate) const STRUCT: u8 = 12;

pub(crate) struct Input<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) at: usize,
}

impl Input<'_> {
    pub(crate) fn byte(&mut self) -> Option<u8> {
        let byte = *self.bytes.get(self.at)?;
        self.at += 1;
        Some(byte)
    }

    pub(crate) fn unsigned(&mut self) -> Option<u64> {
        varint(self.bytes, &mut self.at)
    }

    /// The sign is in the lowest bit.
    fn int(&mut self) -> Option<i32> {
        let zigzag = u32::try_from(self.unsigned()?).ok()?;
        Some((zigzag >> 1) as i32 ^ -((zigzag & 1) as i32))
    }

    fn pass(&mut self, bytes: u64) -> Option<()> {
        self.at =
            self.at.checked_add(bytes.try_into().ok()?).filter(|&end| end <= self.bytes.len())?;
        Some(())
    }

    /// Has `read` consume each field of a struct, given its number and type.
    pub(crate) fn fields(
        &mut self,
        mut read: impl FnMut(&mut Self, i32, u8) -> Option<()>,
    ) -> Option<()> {
        let mut number = 0i32;
        loop {
            let byte = self.byte()?;
            number = match byte >> 4 {
                _ if byte == 0 => return Some(()),
                0 => self.int()?,
                step => number.checked_add(step.into())?,
            };
            read(self, number, byte & 0xf)?;
        }
    }

    /// The integers and booleans among a struct's first fields, by number.
    pub(crate) fn small_fields(&mut self) -> Option<[Option<i32>; 8]> {
        let mut fields = [None; 8];
        self.fields(|input, number, kind| {
            match (number, kind) {
                (0..8, I32) => fields[number as usize] = Some(input.int()?),
                (0..8, TRUE | FALSE) => fields[number as usize] = Some(i32::from(kind == TRUE)),
                _ => input.skip(kind, 1)?,
            }
            Some(())
        })?;
        Some(fields)
    }

    /// The length of the list that starts here, and the type of its elements.
    pub(crate) fn list(&mut self) -> Option<(u64, u8)> {
        let byte = self.byte()?;
        Some((if byte >> 4 == 0xf { self.unsigned()? } else { (byte >> 4).into() }, byte & 0xf))
    }

    pub(crate) fn skip(&mut self, kind: u8, depth: usize) -> Option<()> {
        match kind {
            _ if depth > MAX_DEPTH => None,
            TRUE | FALSE => Some(()),
            BYTE => self.pass(1),
            I16 | I32 | I64 => self.unsigned().map(drop),
            DOUBLE => self.pass(8),
            BINARY => self.unsigned().and_then(|len| self.pass(len)),
            LIST | SET => {
                let (len, kind) = self.list()?;
                // In a list a boolean takes a byte, so every element moves us towards the end.
                (0..len).try_for_each(|_| self.skip(kind.max(BYTE), depth + 1))
            }
            STRUCT => self.fields(|input, _, kind| input.skip(kind, depth + 1)),
            _ => None,
        }
    }
}
