//! Parses page headers, and holds pages to them.

use parquet::basic::CompressionCodec;

use super::Refusal;
use crate::thrift::Shape::{self, Flag, Plain, Struct};
use crate::thrift::{I32, Input, STRUCT};

/// The largest page, stored or decoded. Writers aim for a thousandth of it.
const MAX_PAGE_BYTES: usize = 1 << 30;

const INT: Shape = Plain(I32);

#[rustfmt::skip]
const SHAPE: Shape = Struct(&[
    (1, INT), (2, INT), (3, INT), (4, INT),
    (5, Struct(&[(1, INT), (2, INT), (3, INT), (4, INT), (5, Plain(STRUCT))])),
    (6, Plain(STRUCT)),
    (7, Struct(&[(1, INT), (2, INT), (3, Flag)])),
    (8, Struct(&[(1, INT), (2, INT), (3, INT), (4, INT), (5, INT), (6, INT), (7, Flag)])),
]);

/// The encodings that a header can name, as far as we decode them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    /// `PLAIN`.
    Plain,
    /// `RLE_DICTIONARY`, or its older name.
    Dictionary,
    /// `RLE`, the hybrid of runs and packed bits.
    Runs,
    /// One for the Arrow reader.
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

/// What a page holds, and how it is laid out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PageKind {
    /// The values that codes stand for.
    Dictionary,
    /// Levels and values are compressed together.
    DataV1 {
        /// That of the repetition levels.
        repetition_encoding: Encoding,
        /// That of the definition levels.
        definition_encoding: Encoding,
    },
    /// Levels come first, uncompressed.
    DataV2 {
        /// The length of the repetition levels.
        repetition_bytes: usize,
        /// The length of the definition levels.
        definition_bytes: usize,
        /// Whether the values are.
        is_compressed: bool,
    },
    /// One that holds no values, such as an index page.
    Other,
}

/// A page's header. Every count is at most `i32::MAX`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Header {
    /// What the page holds.
    pub kind: PageKind,
    /// That of its values.
    pub encoding: Encoding,
    /// NULLs included.
    pub values: usize,
    /// The length of its body in the file.
    pub stored_bytes: usize,
    /// The length of its body once decompressed.
    pub decoded_bytes: usize,
    /// The CRC-32 of its stored body.
    pub checksum: Option<u32>,
    /// The length of the header itself.
    pub len: usize,
}

impl Header {
    /// The header at the start of `bytes`. None if it is malformed, or merely longer than `bytes`.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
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
                PageKind::DataV1 {
                    definition_encoding: encoding(v1[3])?,
                    repetition_encoding: encoding(v1[4]).unwrap_or(Encoding::Other),
                },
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

    /// The same, for a header that the crate will parse as well.
    pub(super) fn parse_strictly(bytes: &[u8]) -> Option<Self> {
        Input { bytes, at: 0 }.expect(STRUCT, &SHAPE).and_then(|()| Self::parse(bytes))
    }

    /// Refuses sizes that are past the limit, or that the stored bytes could not come to.
    pub fn check_sizes(&self, codec: CompressionCodec) -> Result<(), Refusal> {
        // The most bytes that each format can make from one.
        let ratio = match codec {
            CompressionCodec::UNCOMPRESSED => 1,
            CompressionCodec::SNAPPY => 22,
            CompressionCodec::LZ4 | CompressionCodec::LZ4_RAW => 255,
            CompressionCodec::GZIP => 1032,
            CompressionCodec::ZSTD => 32 << 10,
            _ => usize::MAX,
        };
        if self.stored_bytes.max(self.decoded_bytes) > MAX_PAGE_BYTES {
            return Err(Refusal::PastLimit("a page of over 1 GiB"));
        }
        if self.decoded_bytes > self.stored_bytes.saturating_mul(ratio)
            || self.kind == PageKind::Dictionary && self.values / 8 > self.decoded_bytes
        {
            return Err(Refusal::Damaged("a page is not the size that its header says"));
        }
        Ok(())
    }

    /// Checks the page's stored bytes against its checksum, if it has one.
    pub fn verify(&self, body: &[u8]) -> Result<(), Refusal> {
        if self.checksum.is_some_and(|checksum| checksum != crc32fast::hash(body)) {
            return Err(Refusal::Damaged("a page does not match its checksum"));
        }
        Ok(())
    }

    /// The rows that the page holds, in a flat column.
    pub fn rows(&self) -> usize {
        if self.kind == PageKind::Dictionary { 0 } else { self.values }
    }
}
