//! Walks the pages of a flat column chunk.
//!
//! A page is read and decompressed only once one of its rows is wanted. The others cost a header, or
//! nothing if the chunk's pages are indexed.

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::DataType;
use photic_kernels::context::Context;
use photic_kernels::decode::{Hybrid, Malformed};
use photic_kernels::vector::{Bitmap, Vector};
use photic_parquet::check::Header;

use super::chunk::Chunk;
use super::concat::concat;
use super::page::{Dictionary, PageValues, read_bits};
use super::rows::WantedRows;
use crate::calendar::EitherCalendar;
use crate::error::Fault;
use crate::footer::FileColumn;
use crate::prune::Zone;
use crate::row_group::Fetched;

/// Our own decoder of a flat column.
pub(crate) struct FlatReader {
    chunk: Chunk,
    /// The page that the cursor is in, once there is one.
    current: Option<Position>,
    pieces: Vec<Vector>,
}

struct Position {
    header: Header,
    offset: u64,
    rows: Range<usize>,
    /// The page, once it is decompressed, and the row that it has got to.
    open: Option<(FlatPage, usize)>,
}

impl FlatReader {
    /// None if the chunk needs the Arrow reader.
    pub(super) fn new(
        fetched: &Arc<Fetched>,
        column: &FileColumn,
        wanted: &DataType,
    ) -> Option<Self> {
        let leaf = column.flat_leaf()?;
        let is_unmoved = || {
            let zone =
                Zone::of_chunk(&fetched.file.footer, fetched.group, column, &column.data_type);
            let calendars = EitherCalendar::of(&column.data_type);
            calendars.zip(zone.min).is_some_and(|(calendars, min)| calendars.agree_from(&min))
        };
        if column.rebase.is_some() && !is_unmoved() {
            return None;
        }
        let chunk = Chunk::new(fetched, leaf, &column.data_type, wanted)?;
        Some(Self { chunk, current: None, pieces: Vec::new() })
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
                self.pieces.push(page.read(cx, &part, self.chunk.dictionary.as_mut())?);
                position.open = Some((page, part.span().end));
            }
            start = part.span().end;
            self.current = Some(position);
        }
        Ok(concat(cx, &mut self.pieces)?)
    }

    pub(super) fn held_bytes(&self) -> usize {
        let open = self.current.as_ref().filter(|position| position.open.is_some());
        open.map_or(0, |position| position.header.decoded_bytes) + self.chunk.dictionary_bytes()
    }

    pub(super) fn release(&mut self) {
        self.chunk.dictionary = None;
        self.current.iter_mut().for_each(|position| position.open = None);
    }

    /// The page that holds `row`.
    fn seek(&mut self, cx: &Context, row: usize) -> Result<Position, Fault> {
        let (mut offset, mut first_row) = match self.current.take() {
            Some(position) if row < position.rows.end => return Ok(position),
            Some(Position { header, offset, rows, .. }) => {
                (offset + (header.len + header.stored_bytes) as u64, rows.end)
            }
            None => (self.chunk.start(), 0),
        };
        let mut indexed_end = None;
        if let Some(pages) = self.chunk.locations() {
            let next = pages.partition_point(|page| page.first_row_index as usize <= row);
            (offset, first_row) =
                (pages[next - 1].offset as u64, pages[next - 1].first_row_index as usize);
            indexed_end = pages.get(next).map(|page| page.first_row_index as usize);
        }
        loop {
            let header = self.chunk.header(cx, offset)?;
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

    fn open(&mut self, cx: &Context, position: &Position) -> Result<FlatPage, Fault> {
        let mut page = self.chunk.open(cx, &position.header, position.offset)?;
        let full = self.chunk.format.full_level;
        let has_nulls = full > 0 && !page.definition.repeats(full, position.header.values)?;
        let levels = has_nulls.then_some(Levels { runs: page.definition, full });
        Ok(FlatPage { levels, values: page.values })
    }
}

/// A cursor over a decompressed page.
struct FlatPage {
    /// Absent when no row is NULL.
    levels: Option<Levels>,
    values: PageValues,
}

impl FlatPage {
    fn skip(&mut self, cx: &Context, rows: usize) -> Result<(), Malformed> {
        self.values.skip(self.levels.as_mut().map_or(Ok(rows), |levels| levels.skip(cx, rows))?)
    }

    /// Passes over as many rows as `rows` spans, and returns the wanted ones.
    fn read(
        &mut self,
        cx: &Context,
        rows: &WantedRows,
        dictionary: Option<&mut Dictionary>,
    ) -> Result<Vector, Fault> {
        let validity =
            self.levels.as_mut().map(|levels| levels.read(cx, rows.len())).transpose()?;
        self.values.read(cx, rows, validity, dictionary)
    }
}

/// Definition levels. Inside structs there are several, of which all but the highest mean NULL.
struct Levels {
    runs: Hybrid,
    full: u32,
}

impl Levels {
    fn read(&mut self, cx: &Context, rows: usize) -> Result<Bitmap, Malformed> {
        if self.full == 1 {
            return read_bits(cx, &mut self.runs, rows);
        }
        let mut levels = cx.draft(rows);
        self.runs.read(cx.simd(), &mut levels)?;
        Ok(Bitmap::mark(cx, &levels, |level| level == self.full))
    }

    /// Passes over `rows` rows, and returns how many have a value.
    fn skip(&mut self, cx: &Context, rows: usize) -> Result<usize, Malformed> {
        const STEP: usize = 4096;
        if self.full == 1 {
            return self.runs.count_bits(cx.simd(), rows);
        }
        (0..rows).step_by(STEP).map(|at| Ok(self.read(cx, STEP.min(rows - at))?.count())).sum()
    }
}
