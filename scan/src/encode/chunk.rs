//! An encoded column chunk, and the checksums of its pages.
//!
//! The `parquet` crate writes no checksums, so each is put into the header that the crate wrote.
//! It is field 4, after the three fields that every header starts with:
//!
//! ```text
//! 1: page type | 2: decoded size | 3: stored size | 4: CRC-32 of the body | the rest | body
//! ```

use bytes::Bytes;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result};
use photic_parquet::check::{Header, PageKind};
use photic_parquet::thrift::{I32, Input};

use super::hybrid;

/// In Thrift, the top half of a field's first byte is the step from the last field's number.
const ONE_STEP: u8 = 1 << 4;

/// The most that a checksum adds to a header: the field's byte, and a varint.
const CHECKSUM_BYTES: usize = 6;

/// The pages of one leaf in one row group, with any dictionary first.
pub(super) struct Chunk {
    pub(super) bytes: Bytes,
    pub(super) summary: ColumnCloseResult,
}

impl Chunk {
    /// The chunk with a checksum in every page, and with offsets that count from its own start.
    pub(super) fn with_checksums(self) -> Result<Self> {
        let Self { bytes, mut summary } = self;
        let malformed = || ParquetError::General("an encoded page is malformed".into());
        let locations = summary.offset_index.as_mut().map(|index| &mut index.page_locations[..]);
        let mut locations = locations.unwrap_or_default().iter_mut();
        let mut out = Vec::with_capacity(bytes.len() + (locations.len() + 1) * CHECKSUM_BYTES);
        let (mut rest, mut dictionary_bytes) = (&bytes[..], 0);
        while !rest.is_empty() {
            let header = Header::parse(rest).ok_or_else(malformed)?;
            let (page, start) = (rest.split_off(..header.len + header.stored_bytes), out.len());
            copy_page(page.ok_or_else(malformed)?, header.len, &mut out).ok_or_else(malformed)?;
            if header.kind == PageKind::Dictionary {
                dictionary_bytes = out.len() as i64;
            } else if let Some(location) = locations.next() {
                location.offset = start as i64;
                location.compressed_page_size = (out.len() - start).try_into()?;
            }
        }
        let decoded_bytes = summary.metadata.uncompressed_size() + (out.len() - bytes.len()) as i64;
        summary.bytes_written = out.len() as u64;
        summary.metadata = (summary.metadata.into_builder())
            .set_total_compressed_size(out.len() as i64)
            .set_total_uncompressed_size(decoded_bytes)
            .set_dictionary_page_offset((dictionary_bytes > 0).then_some(0))
            .set_data_page_offset(dictionary_bytes)
            .build()?;
        Ok(Self { bytes: out.into(), summary })
    }
}

/// Appends `page` to `out`, with a checksum added to its header.
fn copy_page(page: &[u8], header_bytes: usize, out: &mut Vec<u8>) -> Option<()> {
    let mut input = Input { bytes: page, at: 0 };
    for _ in 0..3 {
        input.byte().filter(|&byte| byte == ONE_STEP | I32)?;
        input.unsigned()?;
    }
    out.extend_from_slice(&page[..input.at]);
    out.push(ONE_STEP | I32);
    let checksum = crc32fast::hash(&page[header_bytes..]).cast_signed();
    hybrid::varint(((checksum << 1) ^ (checksum >> 31)).cast_unsigned() as usize, out);
    // The next field is now a step nearer to the one before it.
    out.push(input.byte().filter(|byte| byte / ONE_STEP > 1)? - ONE_STEP);
    out.extend_from_slice(&page[input.at..]);
    Some(())
}
