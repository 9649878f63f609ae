//! Decompresses pages into pooled buffers, or not at all where the bytes can be read in place.

use std::cell::RefCell;

use arrow::buffer::Buffer;
use parquet::basic::CompressionCodec;
use photic_kernels::context::Context;
use photic_kernels::decode::{snappy_decompress, snappy_in_place};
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

    /// The `len` bytes that `stored` stands for. The page's header has been checked.
    pub(super) fn decompress(
        self,
        cx: &Context,
        stored: Buffer,
        len: usize,
    ) -> Result<Buffer, Fault> {
        let wrong_size = || Fault::corrupt("a page is not the size that its header says");
        if len == 0 {
            return Ok(Buffer::default());
        }
        let fill = |decompress: &dyn Fn(&mut [u8]) -> Result<usize, Fault>| {
            let mut page = cx.draft(len);
            let written = decompress(&mut page)?;
            if written == len { Ok(page.freeze().into_inner()) } else { Err(wrong_size()) }
        };
        match self {
            Self::None if len > stored.len() => Err(wrong_size()),
            Self::None => Ok(stored),
            Self::Snappy if snappy_in_place(&stored).is_some_and(|page| page.len() == len) => {
                Ok(stored.slice(stored.len() - len))
            }
            Self::Snappy => {
                fill(&|page| Ok(snappy_decompress(cx.simd(), &stored, page).map(|()| len)?))
            }
            Self::Lz4 => fill(&|page| {
                let written = lz4_flex::block::decompress_into(&stored, page);
                written.map_err(|cause| Fault::corrupt(cause.to_string()))
            }),
            Self::Zstd => fill(&|page| {
                let written = ZSTD.with_borrow_mut(|zstd| zstd.decompress_to_buffer(&stored, page));
                written.map_err(Fault::corrupt)
            }),
        }
    }
}
