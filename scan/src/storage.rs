//! Gets a file's bytes to the worker that decodes them.
//!
//! From an object store, a row group's ranges are fetched ahead on the I/O runtime. From local disk
//! that would cost a fresh allocation and a trip through another core's cache, so the worker reads
//! each page as it needs it, into a pooled buffer, and never reads the pages that it skips.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::task::{self, Poll, ready};

use arrow::buffer::Buffer;
use bytes::{Buf, Bytes};
use object_store::ObjectStore;
use object_store::path::Path;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};
use photic_expr::source::ScanCounters;
use photic_kernels::context::Context;
use photic_store::Location;
use tokio::runtime::Handle;
use tokio::task::{JoinHandle, unconstrained};

use crate::error::Fault;

/// An open file. Invariant: nothing is read, or allocated for, beyond `size`.
#[derive(Debug)]
pub(crate) struct Stored {
    access: Access,
    size: u64,
    /// When a local file was last written.
    modified: Option<std::time::SystemTime>,
    /// What came with the footer: often the page indexes, and all of a small file.
    tail: OnceLock<Bytes>,
    io: Handle,
    counters: Arc<ScanCounters>,
}

#[derive(Debug)]
enum Access {
    Disk(File),
    Store(Arc<dyn ObjectStore>, Path),
}

/// What tells a file from another that has replaced it.
pub(crate) type Stamp = (u64, Option<std::time::SystemTime>);

impl Stored {
    pub(crate) fn open(
        location: &Location,
        path: Path,
        listed_size: u64,
        io: Handle,
        counters: Arc<ScanCounters>,
    ) -> Result<Arc<Self>, Fault> {
        let (access, size, modified) = match location.disk_path(&path) {
            Some(path) => {
                let file = File::open(path)?;
                let metadata = file.metadata()?;
                (Access::Disk(file), metadata.len(), metadata.modified().ok())
            }
            None => (Access::Store(location.store().clone(), path), listed_size, None),
        };
        Ok(Arc::new(Self { access, size, modified, tail: OnceLock::new(), io, counters }))
    }

    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    pub(crate) fn stamp(&self) -> Stamp {
        (self.size, self.modified)
    }

    /// Whether reads finish on the calling thread, so that no future here ever waits.
    pub(crate) fn is_on_disk(&self) -> bool {
        matches!(self.access, Access::Disk(_))
    }

    /// Starts `work`, which reads this file, on the I/O runtime.
    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, Fault>> + Send + 'static,
    ) -> Task<T> {
        if !self.is_on_disk() {
            return Task::spawn(&self.io, work);
        }
        Task(self.io.spawn_blocking(|| futures::executor::block_on(work)))
    }

    /// Serves later reads from `tail`, the file's last bytes, where it can.
    pub(crate) fn keep_tail(&self, tail: &Bytes) {
        self.tail.get_or_init(|| tail.clone());
    }

    pub(crate) fn holds(&self, range: &Range<u64>) -> bool {
        range.start <= range.end && range.end <= self.size
    }

    /// The bytes of each of `ranges`.
    pub(crate) async fn read(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>, Fault> {
        if !ranges.iter().all(|range| self.holds(range)) {
            return Err(out_of_bounds());
        }
        match &self.access {
            _ if ranges.is_empty() => Ok(Vec::new()),
            Access::Disk(_) => ranges.iter().map(|range| self.read_now(range)).collect(),
            Access::Store(..) if let Some(pieces) = self.in_tail(ranges) => Ok(pieces),
            Access::Store(store, path) => {
                let pieces = store.get_ranges(path, ranges).await?;
                let lens = || pieces.iter().map(|piece| piece.len() as u64);
                self.counters.bytes_read.fetch_add(lens().sum(), Relaxed);
                let is_whole = lens().eq(ranges.iter().map(|range| range.end - range.start));
                if is_whole { Ok(pieces) } else { Err(out_of_bounds()) }
            }
        }
    }

    /// Makes `ranges` readable without waiting.
    pub(crate) async fn fetch(
        self: &Arc<Self>,
        mut ranges: Vec<Range<u64>>,
    ) -> Result<FetchedBytes, Fault> {
        if self.is_on_disk() {
            return Ok(FetchedBytes { file: self.clone(), pieces: Vec::new() });
        }
        ranges.retain(|range| !range.is_empty());
        ranges.sort_unstable_by_key(|range| range.start);
        let ranges = merge_touching(ranges);
        let starts = ranges.iter().map(|range| range.start);
        Ok(FetchedBytes {
            file: self.clone(),
            pieces: starts.zip(self.read(&ranges).await?).collect(),
        })
    }

    fn in_tail(&self, ranges: &[Range<u64>]) -> Option<Vec<Bytes>> {
        let tail = self.tail.get()?;
        let place = |offset: u64| tail.len().checked_sub(usize::try_from(self.size - offset).ok()?);
        ranges
            .iter()
            .map(|range| Some(tail.slice(place(range.start)?..place(range.end)?)))
            .collect()
    }

    fn read_now(&self, range: &Range<u64>) -> Result<Bytes, Fault> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.read_at(range.start, &mut bytes)?;
        Ok(bytes.into())
    }

    fn read_at(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        let Access::Disk(file) = &self.access else {
            return Err(io::ErrorKind::Unsupported.into());
        };
        self.counters.bytes_read.fetch_add(out.len() as u64, Relaxed);
        #[cfg(unix)]
        return std::os::unix::fs::FileExt::read_exact_at(file, out, offset);
        #[cfg(windows)]
        return match std::os::windows::fs::FileExt::seek_read(file, out, offset)? {
            read if read == out.len() => Ok(()),
            _ => Err(io::ErrorKind::UnexpectedEof.into()),
        };
    }
}

/// Joins those of the ascending `ranges` that touch or overlap.
pub(crate) fn merge_touching<T: Ord + Copy>(mut ranges: Vec<Range<T>>) -> Vec<Range<T>> {
    ranges.dedup_by(|next, last| {
        let touches = next.start <= last.end;
        if touches {
            last.end = last.end.max(next.end);
        }
        touches
    });
    ranges
}

fn out_of_bounds() -> Fault {
    Fault::corrupt("it refers to bytes that it does not have")
}

/// Work on the I/O runtime. Dropping it cancels the work.
pub(crate) struct Task<T>(JoinHandle<Result<T, Fault>>);

impl<T: Send + 'static> Task<T> {
    pub(crate) fn spawn(
        io: &Handle,
        work: impl Future<Output = Result<T, Fault>> + Send + 'static,
    ) -> Self {
        Self(io.spawn(work))
    }
}

impl<T> Future for Task<T> {
    type Output = Result<T, Fault>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Self::Output> {
        // A query on its caller's thread may be inside a Tokio task, and blocking it. That task's
        // budget would never be renewed.
        Poll::Ready(ready!(Pin::new(&mut unconstrained(&mut self.0)).poll(cx))?)
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// The parts of a file that a worker can read without waiting: all of it, if it is on disk.
#[derive(Debug)]
pub(crate) struct FetchedBytes {
    file: Arc<Stored>,
    /// What was fetched, by ascending offset.
    pieces: Vec<(u64, Bytes)>,
}

impl FetchedBytes {
    /// The bytes from `offset`: `len` of them, or as many as there are.
    pub(crate) fn read(&self, cx: &Context, offset: u64, len: usize) -> Result<Buffer, Fault> {
        if !self.file.is_on_disk() {
            let rest = self.fetched_from(offset);
            return Ok(rest.slice(..len.min(rest.len())).into());
        }
        let mut bytes = cx.draft((len as u64).min(self.file.size.saturating_sub(offset)) as usize);
        self.file.read_at(offset, &mut bytes)?;
        Ok(bytes.freeze().into_inner())
    }

    fn fetched_from(&self, offset: u64) -> Bytes {
        let before = &self.pieces[..self.pieces.partition_point(|(start, _)| *start <= offset)];
        before.last().map_or_else(Bytes::new, |(start, piece)| {
            piece.slice((offset - start).min(piece.len() as u64) as usize..)
        })
    }
}

impl Length for FetchedBytes {
    fn len(&self) -> u64 {
        self.file.size
    }
}

impl ChunkReader for FetchedBytes {
    type T = Box<dyn Read>;

    fn get_read(&self, offset: u64) -> Result<Self::T, ParquetError> {
        /// The Arrow reader takes only page headers this way, and few are longer.
        const BUFFER_BYTES: usize = 256;
        Ok(if self.file.is_on_disk() {
            let cursor = DiskCursor { file: self.file.clone(), offset };
            Box::new(BufReader::with_capacity(BUFFER_BYTES, cursor))
        } else {
            Box::new(self.fetched_from(offset).reader())
        })
    }

    fn get_bytes(&self, offset: u64, len: usize) -> Result<Bytes, ParquetError> {
        let fetched = self.fetched_from(offset);
        if len <= fetched.len() {
            return Ok(fetched.slice(..len));
        }
        if !self.file.is_on_disk() || !self.file.holds(&(offset..offset.saturating_add(len as u64)))
        {
            return Err(ParquetError::EOF("a page runs past the end of its column".into()));
        }
        let mut bytes = vec![0; len];
        self.file.read_at(offset, &mut bytes)?;
        Ok(bytes.into())
    }
}

struct DiskCursor {
    file: Arc<Stored>,
    offset: u64,
}

impl Read for DiskCursor {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = (out.len() as u64).min(self.file.size.saturating_sub(self.offset));
        self.file.read_at(self.offset, &mut out[..len as usize])?;
        self.offset += len;
        Ok(len as usize)
    }
}
