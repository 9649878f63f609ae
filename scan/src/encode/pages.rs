//! Cuts a flat column into compressed pages, and indexes them.
//!
//! ```text
//! chunk    [dictionary page]  data page  data page  ..
//! page     [u32 length, a bit a row: whether it has a value]  PLAIN values, or u8 width and codes
//! ```

use std::ops::Range;

use arrow::array::{ArrayRef, NullBufferBuilder};
use arrow::buffer::NullBuffer;
use bytes::Bytes;
use parquet::basic::{Encoding, PageType, ZstdLevel};
use parquet::column::page::{CompressedPage, Page, PageWriteSpec, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::{
    ColumnChunkMetaData, ColumnIndexBuilder, OffsetIndexBuilder, PageEncodingStats,
};
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::chunk::Chunk;
use super::compression::Compression;
use super::dictionary::Dictionary;
use super::hybrid;
use super::value::{Value, extremes};

/// The unit that a page index can skip. Near other writers' 20,000, and divides a row group evenly.
const PAGE_ROWS: usize = 16 << 10;

/// Pages of long values have fewer rows, to stay near the size that other writers use.
const PAGE_BYTES: usize = 1 << 20;

/// All that a chunk needs but its values.
pub(super) struct ChunkRows<'a> {
    column: &'a ColumnDescPtr,
    compression: Compression,
    len: usize,
    nulls: Option<NullBuffer>,
}

impl<'a> ChunkRows<'a> {
    pub(super) fn new(
        column: &'a ColumnDescPtr,
        compression: Compression,
        arrays: &[&ArrayRef],
    ) -> Self {
        let len = arrays.iter().map(|array| array.len()).sum();
        let mut nulls = NullBufferBuilder::new(len);
        for array in arrays {
            match array.nulls() {
                Some(own) => nulls.append_buffer(own),
                None => nulls.append_n_non_nulls(array.len()),
            }
        }
        Self { column, compression, len, nulls: nulls.finish() }
    }

    /// `values` has one for each row that is not NULL.
    pub(super) fn encode<V: Value>(self, values: &[V]) -> Result<Chunk> {
        let mut pages = Pages::new(self.column, self.compression)?;
        let mut body = Vec::new();
        let dictionary = Dictionary::build(values);
        let page_rows = if let Some(Dictionary { entries, .. }) = &dictionary {
            V::write_plain(entries, &mut body);
            pages.add_dictionary(&body, entries.len())?;
            PAGE_ROWS
        } else {
            let bytes: usize = values.iter().map(|value| value.plain_len()).sum();
            (PAGE_BYTES / bytes.div_ceil(self.len).max(1)).clamp(1, PAGE_ROWS)
        };

        let (mut taken, mut bounds) = (0, Vec::new());
        for start in (0..self.len).step_by(page_rows) {
            let rows = start..self.len.min(start + page_rows);
            body.clear();
            let nulls = self.write_levels(rows.clone(), &mut body);
            let held = taken..taken + rows.len() - nulls;
            taken = held.end;
            let page_extremes = if let Some(dictionary) = &dictionary {
                body.push(dictionary.width() as u8);
                hybrid::encode(&dictionary.codes[held.clone()], dictionary.width(), &mut body);
                dictionary.extremes(values, held)
            } else {
                V::write_plain(&values[held.clone()], &mut body);
                extremes(values[held].iter().copied())
            };
            pages.add_data(&body, rows.len(), &V::statistics(page_extremes, nulls as u64))?;
            bounds.extend(page_extremes.into_iter().flat_map(<[V; 2]>::from));
        }
        let nulls = (self.len - values.len()) as u64;
        pages.finish(self.len, V::statistics(extremes(bounds.into_iter()), nulls))
    }

    /// Says which of `rows` have a value, and returns how many have none.
    fn write_levels(&self, rows: Range<usize>, body: &mut Vec<u8>) -> usize {
        if self.column.max_def_level() == 0 {
            return 0;
        }
        let nulls = self.nulls.as_ref().map(|nulls| nulls.slice(rows.start, rows.len()));
        let count = nulls.as_ref().map_or(0, NullBuffer::null_count);
        let mut levels = Vec::new();
        match nulls {
            Some(nulls) if 0 < count && count < rows.len() => {
                hybrid::bits(&nulls.inner().sliced()[..rows.len().div_ceil(8)], &mut levels);
            }
            _ => hybrid::run(u32::from(count == 0), rows.len(), 1, &mut levels),
        }
        body.extend((levels.len() as u32).to_le_bytes());
        body.extend(levels);
        count
    }
}

/// The pages of one chunk, as they are added.
struct Pages<'a> {
    column: &'a ColumnDescPtr,
    compression: Compression,
    codec: Codec,
    sink: TrackedWrite<Vec<u8>>,
    uncompressed_bytes: usize,
    /// Zero without a dictionary.
    dictionary_bytes: usize,
    data_pages: i32,
    column_index: ColumnIndexBuilder,
    offset_index: OffsetIndexBuilder,
}

impl<'a> Pages<'a> {
    fn new(column: &'a ColumnDescPtr, compression: Compression) -> Result<Self> {
        Ok(Self {
            column,
            compression,
            codec: Codec::new(compression)?,
            sink: TrackedWrite::new(Vec::new()),
            uncompressed_bytes: 0,
            dictionary_bytes: 0,
            data_pages: 0,
            column_index: ColumnIndexBuilder::new(column.physical_type()),
            offset_index: OffsetIndexBuilder::new(),
        })
    }

    fn add_dictionary(&mut self, body: &[u8], entries: usize) -> Result<()> {
        let (num_values, encoding) = (entries as u32, Encoding::PLAIN);
        let page = |buf| Page::DictionaryPage { buf, num_values, encoding, is_sorted: false };
        self.dictionary_bytes = self.write(body, page)?.compressed_size;
        Ok(())
    }

    fn add_data(&mut self, body: &[u8], rows: usize, statistics: &Statistics) -> Result<()> {
        let encoding = self.data_encoding();
        let written = self.write(body, |buf| Page::DataPage {
            buf,
            num_values: rows as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })?;
        self.data_pages += 1;
        self.offset_index.append_row_count(rows as i64);
        let size = written.compressed_size.try_into()?;
        self.offset_index.append_offset_and_size(written.offset.cast_signed(), size);
        let (min, max) = (statistics.min_bytes_opt(), statistics.max_bytes_opt());
        self.column_index.append(
            min.is_none(),
            min.unwrap_or_default().to_vec(),
            max.unwrap_or_default().to_vec(),
            statistics.null_count_opt().unwrap_or(0).cast_signed(),
            statistics.nan_count_opt().map(u64::cast_signed),
        );
        Ok(())
    }

    fn data_encoding(&self) -> Encoding {
        if self.dictionary_bytes > 0 { Encoding::RLE_DICTIONARY } else { Encoding::PLAIN }
    }

    fn write(&mut self, body: &[u8], page: impl FnOnce(Bytes) -> Page) -> Result<PageWriteSpec> {
        let page = CompressedPage::new(page(self.codec.compress(body)?.into()), body.len());
        let written = SerializedPageWriter::new(&mut self.sink).write_page(page)?;
        self.uncompressed_bytes += written.uncompressed_size;
        Ok(written)
    }

    fn finish(self, rows: usize, statistics: Statistics) -> Result<Chunk> {
        let has_dictionary = self.dictionary_bytes > 0;
        let pages = |page_type, encoding, count| PageEncodingStats { page_type, encoding, count };
        let dictionary =
            has_dictionary.then(|| pages(PageType::DICTIONARY_PAGE, Encoding::PLAIN, 1));
        let data = pages(PageType::DATA_PAGE, self.data_encoding(), self.data_pages);
        let metadata = ColumnChunkMetaData::builder(self.column.clone())
            .set_compression(self.compression.codec())
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, self.data_encoding()])
            .set_page_encoding_stats(dictionary.into_iter().chain([data]).collect())
            .set_num_values(rows as i64)
            .set_total_compressed_size(self.sink.bytes_written() as i64)
            .set_total_uncompressed_size(self.uncompressed_bytes as i64)
            .set_dictionary_page_offset(has_dictionary.then_some(0))
            .set_data_page_offset(self.dictionary_bytes as i64)
            .set_statistics(statistics)
            .build()?;
        let summary = ColumnCloseResult {
            bytes_written: self.sink.bytes_written() as u64,
            rows_written: rows as u64,
            metadata,
            bloom_filter: None,
            column_index: Some(self.column_index.build()?),
            offset_index: Some(self.offset_index.build()),
        };
        Ok(Chunk { bytes: self.sink.into_inner()?.into(), summary })
    }
}

enum Codec {
    Snappy(Box<snap::raw::Encoder>),
    Zstd(zstd::bulk::Compressor<'static>),
}

impl Codec {
    fn new(compression: Compression) -> std::io::Result<Self> {
        Ok(match compression {
            Compression::Snappy => Self::Snappy(Box::new(snap::raw::Encoder::new())),
            Compression::Zstd => {
                Self::Zstd(zstd::bulk::Compressor::new(ZstdLevel::default().compression_level())?)
            }
        })
    }

    fn compress(&mut self, body: &[u8]) -> std::io::Result<Vec<u8>> {
        match self {
            Self::Snappy(encoder) => Ok(encoder.compress_vec(body)?),
            Self::Zstd(compressor) => compressor.compress(body),
        }
    }
}
