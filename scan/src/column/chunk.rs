//! Opens the pages of a column chunk for our own decoders.
//!
//! The dictionary is read only once a page with codes has been opened.

use std::sync::Arc;

use arrow::datatypes::DataType;
use parquet::basic::Encoding as Listed;
use parquet::file::page_index::offset_index::PageLocation;
use photic_kernels::context::Context;
use photic_parquet::check::{Encoding, Header, PageKind};

use super::bytes::ChunkBytes;
use super::codec::Codec;
use super::page::{Dictionary, Page, PageFormat};
use super::plain::Form;
use crate::error::Fault;
use crate::row_group::Fetched;

pub(super) struct Chunk {
    bytes: ChunkBytes,
    leaf: usize,
    pub(super) format: PageFormat,
    pub(super) dictionary: Option<Dictionary>,
}

impl Chunk {
    /// None if the chunk needs the Arrow reader to turn its `stored` values into the `wanted` type.
    pub(super) fn new(
        fetched: &Arc<Fetched>,
        leaf: usize,
        stored: &DataType,
        wanted: &DataType,
    ) -> Option<Self> {
        let chunk = fetched.file.footer.chunk(fetched.group, leaf);
        let is_exotic = |encoding| {
            use Listed::*;
            matches!(
                encoding,
                DELTA_BINARY_PACKED
                    | DELTA_LENGTH_BYTE_ARRAY
                    | DELTA_BYTE_ARRAY
                    | BYTE_STREAM_SPLIT
            )
        };
        let column = chunk.column_descr();
        if chunk.encodings().any(is_exotic) || column.max_rep_level() > 1 {
            return None;
        }
        let format = PageFormat {
            form: Form::of(column, stored, wanted)?,
            codec: Codec::of(chunk.compression_codec())?,
            full_level: column.max_def_level().try_into().ok()?,
            is_repeated: column.max_rep_level() == 1,
        };
        Some(Self { bytes: ChunkBytes::new(fetched, leaf).ok()?, leaf, format, dictionary: None })
    }

    /// Where the first page is.
    pub(super) fn start(&self) -> u64 {
        self.bytes.range.start
    }

    pub(super) fn ends_at(&self, offset: u64) -> bool {
        offset >= self.bytes.range.end
    }

    /// The data pages, if they are indexed. Then only those with wanted rows may be at hand.
    pub(super) fn locations(&self) -> Option<&[PageLocation]> {
        self.bytes.fetched.locations.get(&self.leaf).map(Vec::as_slice)
    }

    pub(super) fn header(&mut self, cx: &Context, offset: u64) -> Result<Header, Fault> {
        self.bytes.header(cx, offset)
    }

    /// Decompresses the data page at `offset`.
    pub(super) fn open(
        &mut self,
        cx: &Context,
        header: &Header,
        offset: u64,
    ) -> Result<Page, Fault> {
        let page = Page::new(cx, header, self.bytes.body(cx, header, offset)?, self.format)?;
        if page.values.has_codes() && self.dictionary.is_none() {
            self.dictionary = self.read_dictionary(cx)?;
        }
        Ok(page)
    }

    pub(super) fn dictionary_bytes(&self) -> usize {
        self.dictionary.as_ref().map_or(0, Dictionary::allocated_bytes)
    }

    fn read_dictionary(&self, cx: &Context) -> Result<Option<Dictionary>, Fault> {
        // A cursor of its own, so that the pages' cursor keeps the header that it has read ahead.
        let mut bytes = self.bytes.clone();
        let header = bytes.header(cx, bytes.range.start)?;
        if header.kind != PageKind::Dictionary {
            return Ok(None);
        }
        if !matches!(header.encoding, Encoding::Plain | Encoding::Dictionary) {
            return Err(Fault::UnknownEncoding);
        }
        let stored = bytes.body(cx, &header, bytes.range.start)?;
        let data = self.format.codec.decompress(cx, stored, header.decoded_bytes)?;
        let mut dictionary = Dictionary::new(cx, self.format.form, data, header.values)?;
        // Adding NULL later would change the dictionary under those who remember it.
        let Fetched { file, group, .. } = bytes.fetched.as_ref();
        let statistics = file.footer.chunk(*group, self.leaf).statistics();
        if statistics
            .and_then(|statistics| statistics.null_count_opt())
            .is_some_and(|nulls| nulls > 0)
        {
            dictionary.null_code(cx);
        }
        Ok(Some(dictionary))
    }
}
