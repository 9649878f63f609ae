//! Decompresses pages into pooled buffers, or not at all where the bytes can be read in place.

use std::cell::RefCell;

use arrow::buffer::Buffer;
use parquet::basic::CompressionCodec;
use photic_kernels::context::Context;
use photic_kernels::decode::varint;
use zstd::bulk::Decompressor;

use crate::error::Fault;

thread_local! {
    /// A context holds about 100 KiB of tables, too much to set up for each page.
    static ZSTD: RefCell<Decompressor<'static>> = RefCell::default();
}

/// The codecs that writers choose for speed. The others are left to the Arrow reader.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Codec {
    None,
    Snappy,
    Lz4,
    Zstd,
}

impl Codec {
    pub(super) fn of(codec: CompressionCodec) -> Option<Self> {
        match codec {
            CompressionCodec::UNCOMPRESSED => Some(Self::None),
            CompressionCodec::SNAPPY => Some(Self::Snappy),
            CompressionCodec::LZ4_RAW => Some(Self::Lz4),
            CompressionCodec::ZSTD => Some(Self::Zstd),
            _ => None,
        }
    }

    /// The most bytes that the format can make from one. A header that claims more is wrong.
    fn max_ratio(self) -> usize {
        match self {
            Self::None => 1,
            Self::Snappy => 22,
            Self::Lz4 => 255,
            Self::Zstd => 32 << 10,
        }
    }

    /// The `len` bytes that `stored` stands for.
    pub(super) fn decompress(
        self,
        cx: &Context,
        stored: Buffer,
        len: usize,
    ) -> Result<Buffer, Fault> {
        let wrong_size = || Fault::corrupt("a page is not the size that its header says");
        if self == Self::None || len == 0 {
            return Ok(stored.slice_with_length(0, if len == 0 { 0 } else { stored.len() }));
        }
        if len > stored.len().saturating_mul(self.max_ratio()) {
            return Err(wrong_size());
        }
        if self == Self::Snappy && is_one_literal(&stored, len) {
            return Ok(stored.slice(stored.len() - len));
        }
        let mut page = cx.draft::<u8>(len);
        let written = match self {
            Self::None => Ok(0),
            Self::Snappy => {
                snap::raw::Decoder::new().decompress(&stored, &mut page).map_err(Fault::corrupt)
            }
            Self::Lz4 => lz4_flex::block::decompress_into(&stored, &mut page)
                .map_err(|cause| Fault::corrupt(cause.to_string())),
            Self::Zstd => ZSTD
                .with_borrow_mut(|zstd| zstd.decompress_to_buffer(&stored, &mut page[..]))
                .map_err(Fault::corrupt),
        }?;
        if written == len { Ok(page.freeze().into_inner()) } else { Err(wrong_size()) }
    }
}

/// Whether a Snappy block just quotes its `len` bytes, as it does for most bit-packed pages.
fn is_one_literal(block: &[u8], len: usize) -> bool {
    let mut at = 0;
    if varint(block, &mut at) != Some(len as u64) {
        return false;
    }
    // A long literal's tag says how many bytes of length follow it.
    let Some((&tag, rest)) =
        block[at..].split_first().filter(|(tag, _)| **tag >= 60 << 2 && **tag & 3 == 0)
    else {
        return false;
    };
    rest.split_at_checked(usize::from(tag >> 2) - 59).is_some_and(|(stated, literal)| {
        literal.len() == len
            && *stated == (len as u64 - 1).to_le_bytes()[..stated.len()]
            && (len - 1) as u64 >> (8 * stated.len()) == 0
    })
}
