//! The codecs that are written.

use parquet::basic::{Compression as Codec, ZstdLevel};

/// The codec of new data files.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// The faster to read, and Delta's usual choice.
    #[default]
    Snappy,
    /// The smaller.
    Zstd,
}

impl Compression {
    pub(super) fn codec(self) -> Codec {
        match self {
            Self::Snappy => Codec::SNAPPY,
            Self::Zstd => Codec::ZSTD(ZstdLevel::default()),
        }
    }
}
