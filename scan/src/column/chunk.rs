//! Walks the pages of a flat column chunk.
//!
//! A page is read and decompressed only once one of its rows is wanted, and the dictionary only
//! once such a page has codes. The others cost a header, or nothing if the chunk's pages are indexed.

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::DataType;
use parquet::basic::Encoding as Listed;
use photic_kernels::context::Context;
use photic_kernels::vector::Vector;
use photic_parquet::check::{Encoding, Header, PageKind};

use super::bytes::ChunkBytes;
use super::codec::Codec;
use super::concat::concat;
use super::page::{Dictionary, Page};
use super::plain::Form;
use super::rows::WantedRows;
use crate::calendar::EitherCalendar;
use crate::error::Fault;
use crate::footer::FileColumn;
use crate::prune::Zone;
use crate::row_group::Fetched;

/// Our own decoder of one chunk.
pub(crate) struct ChunkReader {
    bytes: ChunkBytes,
    leaf: usize,
    form: Form,
    codec: Codec,
    /// The definition level of a value that is not NULL.
    full_level: u32,
    dictionary: Option<Dictionary>,
    /// The page that the cursor is in, once there is one.
    current: Option<Position>,
    pieces: Vec<Vector>,
}

struct Position {
    header: Header,
    offset: u64,
    rows: Range<usize>,
    /// The page, once it is decompressed, and the row that it has got to.
    open: Option<(Page, usize)>,
}

impl ChunkReader {
    /// None if the chunk needs the Arrow reader.
    pub(super) fn new(
        fetched: &Arc<Fetched>,
        column: &FileColumn,
        wanted: &DataType,
    ) -> Option<Self> {
        let leaf = column.flat_leaf()?;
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
        let is_unmoved = || {
            let zone =
                Zone::of_chunk(&fetched.file.footer, fetched.group, column, &column.data_type);
            let calendars = EitherCalendar::of(&column.data_type);
            calendars.zip(zone.min).is_some_and(|(calendars, min)| calendars.agree_from(&min))
        };
        if chunk.encodings().any(is_exotic) || column.rebase.is_some() && !is_unmoved() {
            return None;
        }
        Some(Self {
            form: Form::of(chunk.column_descr(), &column.data_type, wanted)?,
            codec: Codec::of(chunk.compression_codec())?,
            full_level: chunk.column_descr().max_def_level().try_into().ok()?,
            bytes: ChunkBytes::new(fetched, leaf).ok()?,
            leaf,
            dictionary: None,
            current: None,
            pieces: Vec::new(),
        })
    }

    pub(super) fn read(&mut self, cx: &Context, rows: &WantedRows) -> Result<Vector, Fault> {
        let Range { mut start, end } = rows.span();
        while start < end {
            let mut position = self.seek(cx, start)?;
            let part = rows.part(cx, start..end.min(position.rows.end));
            if part.count() > 0 {
                let (mut page, row) = match position.open.take() {
                    Some(open) => open,
                    None => (self.open(cx, &position)?, position.rows.start),
                };
                page.skip(cx, start - row)?;
                self.pieces.push(page.read(cx, &part, self.dictionary.as_mut())?);
                position.open = Some((page, part.span().end));
            }
            start = part.span().end;
            self.current = Some(position);
        }
        Ok(concat(cx, &mut self.pieces)?)
    }

    pub(super) fn held_bytes(&self) -> usize {
        let open = self.current.as_ref().filter(|position| position.open.is_some());
        open.map_or(0, |position| position.header.decoded_bytes)
            + self.dictionary.as_ref().map_or(0, Dictionary::allocated_bytes)
    }

    pub(super) fn release(&mut self) {
        self.dictionary = None;
        self.current.iter_mut().for_each(|position| position.open = None);
    }

    /// The page that holds `row`.
    fn seek(&mut self, cx: &Context, row: usize) -> Result<Position, Fault> {
        let (mut offset, mut first_row) = match self.current.take() {
            Some(position) if row < position.rows.end => return Ok(position),
            Some(Position { header, offset, rows, .. }) => {
                (offset + (header.len + header.stored_bytes) as u64, rows.end)
            }
            None => (self.bytes.range.start, 0),
        };
        let mut indexed_end = None;
        if let Some(pages) = self.bytes.fetched.locations.get(&self.leaf) {
            let next = pages.partition_point(|page| page.first_row_index as usize <= row);
            (offset, first_row) =
                (pages[next - 1].offset as u64, pages[next - 1].first_row_index as usize);
            indexed_end = pages.get(next).map(|page| page.first_row_index as usize);
        }
        loop {
            let header = self.bytes.header(cx, offset)?;
            let rows = first_row..first_row + header.rows();
            if row < rows.end {
                if indexed_end.is_some_and(|end| end != rows.end) {
                    return Err(Fault::corrupt("a page disagrees with the page index"));
                }
                return Ok(Position { header, offset, rows, open: None });
            }
            offset += (header.len + header.stored_bytes) as u64;
            first_row = rows.end;
        }
    }

    fn open(&mut self, cx: &Context, position: &Position) -> Result<Page, Fault> {
        let Position { header, offset, .. } = position;
        let stored = self.bytes.body(cx, header, *offset)?;
        let page = Page::new(cx, header, stored, self.codec, self.form, self.full_level)?;
        if page.has_codes() && self.dictionary.is_none() {
            self.dictionary = self.read_dictionary(cx)?;
        }
        Ok(page)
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
        let data = self.codec.decompress(cx, stored, header.decoded_bytes)?;
        let mut dictionary = Dictionary::new(cx, self.form, data, header.values)?;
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
