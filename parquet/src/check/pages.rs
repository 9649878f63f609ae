//! Checks each page of a column chunk as the crate comes to it, so that none is read twice.

use std::io::{self, Cursor, Read};
use std::sync::Arc;

use bytes::Bytes;
use hashbrown::HashMap;
use parking_lot::Mutex;
use parquet::basic::CompressionCodec;
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::page_index::offset_index::PageLocation;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;

use super::{Header, Refusal, delta};

/// What is read in the hope that it holds a header. One with statistics can be longer.
const HEADER_BYTES: u64 = 256;
const MAX_HEADER_BYTES: u64 = 16 << 20;

/// The most strings in a page whose lengths are decoded all at once: 1 GiB of those.
const MAX_LENGTHS: u32 = 1 << 28;

const MALFORMED: Refusal = Refusal::Damaged("a page header is malformed");

/// The pages of `chunk`, which has `rows` rows, for the Arrow reader.
pub fn checked_pages(
    file: Arc<impl ChunkReader + 'static>,
    chunk: &ColumnChunkMetaData,
    rows: usize,
    locations: Option<Vec<PageLocation>>,
) -> Result<Box<dyn PageIterator>> {
    let (codec, headers) = (chunk.compression_codec(), locations.is_none().then(Arc::default));
    let pages = SerializedPageReader::new(
        Arc::new(Stored { file, codec, headers }),
        chunk,
        rows,
        locations,
    )?;
    let most_values = chunk.num_values().try_into().unwrap_or(u32::MAX).min(MAX_LENGTHS);
    let pages = Decoded { pages: Box::new(pages), column: chunk.column_descr_ptr(), most_values };
    Ok(Box::new(OneChunk(Some(Box::new(pages)))))
}

impl From<Refusal> for ParquetError {
    fn from(refusal: Refusal) -> Self {
        Self::General(refusal.to_string())
    }
}

/// Checks pages before they are decompressed.
struct Stored<R> {
    file: Arc<R>,
    codec: CompressionCodec,
    /// Those with a checksum, by where their bodies start. None if pages are located by an index,
    /// and so are asked for whole.
    headers: Option<Arc<Mutex<HashMap<u64, Header>>>>,
}

impl<R: ChunkReader> Stored<R> {
    fn header_at(&self, offset: u64) -> Result<Vec<u8>> {
        let (mut source, mut bytes) = (self.file.get_read(offset)?, Vec::new());
        let header = loop {
            let wanted = HEADER_BYTES.max(7 * bytes.len() as u64);
            let read = source.by_ref().take(wanted).read_to_end(&mut bytes)?;
            match Header::parse_strictly(&bytes) {
                Some(header) => break header,
                None if read == 0 || bytes.len() as u64 >= MAX_HEADER_BYTES => {
                    return Err(MALFORMED.into());
                }
                None => {}
            }
        };
        header.check_sizes(self.codec)?;
        if let Some(headers) = self.headers.as_ref().filter(|_| header.checksum.is_some()) {
            headers.lock().insert(offset + header.len as u64, header);
        }
        bytes.truncate(header.len);
        Ok(bytes)
    }
}

/// The crate takes only headers as streams, and opens one even where it needs none.
struct LazyHeader<R> {
    chunk: Stored<R>,
    offset: u64,
    bytes: Option<Cursor<Vec<u8>>>,
}

impl<R: ChunkReader> Read for LazyHeader<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match &mut self.bytes {
            Some(bytes) => bytes.read(out),
            None => {
                let header = self.chunk.header_at(self.offset).map_err(io::Error::other)?;
                self.bytes.insert(Cursor::new(header)).read(out)
            }
        }
    }
}

impl<R: ChunkReader> Length for Stored<R> {
    fn len(&self) -> u64 {
        self.file.len()
    }
}

impl<R: ChunkReader> ChunkReader for Stored<R> {
    type T = LazyHeader<R>;

    fn get_read(&self, offset: u64) -> Result<Self::T> {
        let chunk = Self { file: self.file.clone(), headers: self.headers.clone(), ..*self };
        Ok(LazyHeader { chunk, offset, bytes: None })
    }

    fn get_bytes(&self, offset: u64, len: usize) -> Result<Bytes> {
        if offset.saturating_add(len as u64) > self.len() {
            return Err(Refusal::Damaged("a page runs past the end of its column").into());
        }
        let bytes = self.file.get_bytes(offset, len)?;
        match &self.headers {
            Some(headers) => {
                headers.lock().remove(&offset).map_or(Ok(()), |it| it.verify(&bytes))?
            }
            None => {
                let header = Header::parse_strictly(&bytes).ok_or(MALFORMED)?;
                header.check_sizes(self.codec)?;
                header.verify(&bytes[header.len..])?;
            }
        }
        Ok(bytes)
    }
}

/// Checks pages after they are decompressed.
struct Decoded {
    pages: Box<dyn PageReader>,
    column: ColumnDescPtr,
    most_values: u32,
}

impl PageReader for Decoded {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        match self.pages.get_next_page()? {
            Some(page) if !delta::has_sound_counts(&page, &self.column, self.most_values) => {
                Err(Refusal::Damaged("a page holds more values than its header says").into())
            }
            page => Ok(page),
        }
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.pages.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.pages.skip_next_page()
    }

    fn supports_deferred_dictionary(&self) -> bool {
        self.pages.supports_deferred_dictionary()
    }

    fn take_deferred_dictionary(&mut self) -> Result<Option<Page>> {
        self.pages.take_deferred_dictionary()
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.pages.at_record_boundary()
    }
}

impl Iterator for Decoded {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}
