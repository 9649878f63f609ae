//! Parts of a stored file, fetched so that the Parquet reader can use them without waiting.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};
use positioned_io::ReadAt;

/// A shorter gap between two ranges is read through, as `object_store` does.
const GAP_BYTES: u64 = object_store::OBJECT_STORE_COALESCE_DEFAULT;

/// A longer range is split. One connection to a cloud store carries about this in a round trip's
/// time, and several carry more.
const REQUEST_BYTES: u64 = 4 << 20;

/// Enough for the header of a page, with its statistics.
const HEADER_BYTES: usize = 1 << 10;

/// The ascending, disjoint requests that cover `ranges`.
pub(crate) fn requests(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let is_near = next.start <= last.end + GAP_BYTES;
        if is_near {
            last.end = last.end.max(next.end);
        }
        is_near
    });
    let split = |Range { start, end }: Range<u64>| {
        let starts = (start..end).step_by(REQUEST_BYTES as usize);
        starts.map(move |start| start..end.min(start + REQUEST_BYTES))
    };
    ranges.into_iter().flat_map(split).collect()
}

/// What is at hand of a file. Clones share it.
#[derive(Debug, Clone)]
pub(crate) enum Fetched {
    /// Disjoint pieces, each with its offset, in ascending order.
    Pieces(Arc<[(u64, Bytes)]>),
    /// All so many bytes of one on local disk. While it is open, the log's cleanup cannot take them.
    Disk(Arc<File>, u64),
}

impl Fetched {
    /// The rest of the piece that holds `offset`, if one does.
    fn rest(&self, offset: u64) -> Bytes {
        let Self::Pieces(pieces) = self else { return Bytes::new() };
        let before = &pieces[..pieces.partition_point(|(start, _)| *start <= offset)];
        before.last().map_or_else(Bytes::new, |(start, piece)| {
            piece.slice((offset - start).min(piece.len() as u64) as usize..)
        })
    }
}

impl Length for Fetched {
    fn len(&self) -> u64 {
        match self {
            Self::Pieces(all) => all.last().map_or(0, |(start, piece)| start + piece.len() as u64),
            Self::Disk(_, len) => *len,
        }
    }
}

impl ChunkReader for Fetched {
    type T = BufReader<Cursor>;

    fn get_read(&self, offset: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::with_capacity(HEADER_BYTES, Cursor { file: self.clone(), offset }))
    }

    /// Of a page in memory, this makes a copy only if it lies in several pieces.
    fn get_bytes(&self, offset: u64, len: usize) -> Result<Bytes, ParquetError> {
        let rest = self.rest(offset);
        if len <= rest.len() {
            return Ok(rest.slice(..len));
        }
        if offset.saturating_add(len as u64) > self.len() {
            return Err(ParquetError::EOF("a page runs past the end of its column".into()));
        }
        let mut page = vec![0; len];
        Cursor { file: self.clone(), offset }.read_exact(&mut page)?;
        Ok(page.into())
    }
}

/// Reads on through pieces that touch.
pub(crate) struct Cursor {
    file: Fetched,
    offset: u64,
}

impl Read for Cursor {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = match &self.file {
            Fetched::Pieces(_) => self.file.rest(self.offset).as_ref().read(out)?,
            Fetched::Disk(file, _) => file.as_ref().read_at(self.offset, out)?,
        };
        self.offset += len as u64;
        Ok(len)
    }
}
