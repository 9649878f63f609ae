//! A temporary file for whatever does not fit in memory.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow::array::RecordBatch;
use positioned_io::{RandomAccessFile, ReadAt, WriteAt};

use super::codec::{from_ipc, to_ipc};
use crate::{Error, Result};

/// A file on local disk that any number of threads append to and read.
///
/// It has no name, so it is gone once it and all that was written to it are dropped, and when the
/// process is killed. Failures are [`Error::Spill`].
#[derive(Debug)]
pub struct SpillFile {
    handle: RandomAccessFile,
    folder: PathBuf,
    len: AtomicU64,
}

/// Arrow batches in a [`SpillFile`].
#[derive(Clone, Debug)]
pub struct SpilledBatches {
    file: Arc<SpillFile>,
    offset: u64,
    bytes: usize,
}

impl SpillFile {
    /// An empty file in `folder`, which is created if it is missing.
    pub fn create(folder: &Path) -> Result<Arc<Self>> {
        let create = || -> io::Result<_> {
            std::fs::create_dir_all(folder)?;
            RandomAccessFile::try_new(tempfile::tempfile_in(folder)?)
        };
        let handle = create().map_err(|cause| Error::spill(folder, cause))?;
        Ok(Arc::new(Self { handle, folder: folder.to_owned(), len: AtomicU64::new(0) }))
    }

    /// Appends `batches`, which have one schema.
    pub fn write(self: &Arc<Self>, batches: &[RecordBatch]) -> Result<SpilledBatches> {
        let bytes = to_ipc(batches)?;
        Ok(SpilledBatches { file: self.clone(), offset: self.append(&bytes)?, bytes: bytes.len() })
    }

    /// Appends `bytes`, and returns their offset.
    pub fn append(&self, bytes: &[u8]) -> Result<u64> {
        let offset = self.len.fetch_add(bytes.len() as u64, Relaxed);
        let written = (&self.handle).write_all_at(offset, bytes);
        written.map(|()| offset).map_err(|cause| Error::spill(&self.folder, cause))
    }

    /// Fills `bytes` with those that were appended from `offset` on.
    pub fn read_at(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        self.handle.read_exact_at(offset, bytes).map_err(|cause| Error::spill(&self.folder, cause))
    }
}

impl SpilledBatches {
    /// The batches, as they were written.
    pub fn read(&self) -> Result<Vec<RecordBatch>> {
        let mut bytes = vec![0; self.bytes];
        self.file.read_at(self.offset, &mut bytes)?;
        from_ipc(&bytes)
    }
}
