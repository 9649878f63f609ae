//! Parts of a stored file, fetched so that the Parquet reader can use them without waiting.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

/// A shorter gap between two ranges is read through, as `object_store` does.
const GAP_BYTES: u64 = object_store::OBJECT_STORE_COALESCE_DEFAULT;

/// A longer range is split. One connection to a cloud store carries about this in a round trip's
/// time, and several carry more.
const REQUEST_BYTES: u64 = 4 << 20;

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

/// Disjoint pieces of a file, each with its offset, in ascending order. Clones share them.
#[derive(Debug, Clone, Default)]
pub(crate) struct Fetched(Arc<Vec<(u64, Bytes)>>);

impl Fetched {
    pub(crate) fn new(pieces: Vec<(u64, Bytes)>) -> Self {
        Self(Arc::new(pieces))
    }

    /// The rest of the piece that holds `offset`, if one does.
    fn rest(&self, offset: u64) -> Bytes {
        let before = &self.0[..self.0.partition_point(|(start, _)| *start <= offset)];
        before.last().map_or_else(Bytes::new, |(start, piece)| {
            piece.slice((offset - start).min(piece.len() as u64) as usize..)
        })
    }
}

impl Length for Fetched {
    fn len(&self) -> u64 {
        self.0.last().map_or(0, |(start, piece)| start + piece.len() as u64)
    }
}

impl ChunkReader for Fetched {
    type T = Cursor;

    fn get_read(&self, offset: u64) -> Result<Cursor, ParquetError> {
        Ok(Cursor { file: self.clone(), offset })
    }

    /// Copies only a page that lies in several pieces.
    fn get_bytes(&self, offset: u64, len: usize) -> Result<Bytes, ParquetError> {
        let rest = self.rest(offset);
        if len <= rest.len() {
            return Ok(rest.slice(..len));
        }
        let mut page = Vec::with_capacity(len.min(self.len() as usize));
        if self.get_read(offset)?.take(len as u64).read_to_end(&mut page)? < len {
            return Err(ParquetError::EOF("a page runs past the end of its column".into()));
        }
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
        let len = self.file.rest(self.offset).as_ref().read(out)?;
        self.offset += len as u64;
        Ok(len)
    }
}
