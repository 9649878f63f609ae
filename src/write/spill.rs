//! A nameless file on local disk for rows that must wait. The system removes it, even after a kill.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::DataType;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use parking_lot::Mutex;

use crate::{Error, ErrorKind, Result};

pub(super) struct SpillFile {
    folder: PathBuf,
    file: Mutex<File>,
}

/// Some batches in a spill file, as an Arrow stream.
pub(super) struct Segment {
    file: Arc<SpillFile>,
    offset: u64,
    len: usize,
}

impl SpillFile {
    pub(super) fn create(folder: &Path) -> Result<Arc<Self>> {
        let file = tempfile::tempfile_in(folder).map_err(|cause| failed(folder, &cause))?;
        Ok(Arc::new(Self { folder: folder.to_owned(), file: Mutex::new(file) }))
    }

    /// There must be at least one batch.
    pub(super) fn write(self: &Arc<Self>, batches: &[RecordBatch]) -> Result<Segment> {
        let mut stream = StreamWriter::try_new(Vec::new(), batches[0].schema_ref())?;
        for batch in batches {
            let columns = batch.columns().iter().map(with_own_bytes).collect();
            stream.write(&RecordBatch::try_new(batch.schema(), columns)?)?;
        }
        let bytes = stream.into_inner()?;
        let offset = self.at(SeekFrom::End(0), |file| file.write_all(&bytes))?;
        Ok(Segment { file: self.clone(), offset, len: bytes.len() })
    }

    /// Does `work` at a place in the file, and returns that place.
    fn at(&self, place: SeekFrom, work: impl FnOnce(&mut File) -> io::Result<()>) -> Result<u64> {
        let mut file = self.file.lock();
        let outcome = file.seek(place).and_then(|offset| work(&mut file).map(|()| offset));
        outcome.map_err(|cause| failed(&self.folder, &cause))
    }
}

impl Segment {
    pub(super) fn read(&self) -> Result<Vec<RecordBatch>> {
        let mut bytes = vec![0; self.len];
        self.file.at(SeekFrom::Start(self.offset), |file| file.read_exact(&mut bytes))?;
        Ok(StreamReader::try_new(bytes.as_slice(), None)?.collect::<Result<_, _>>()?)
    }
}

/// A stream holds the whole of every buffer that a view points into.
fn with_own_bytes(column: &ArrayRef) -> ArrayRef {
    match column.data_type() {
        DataType::Utf8View => Arc::new(column.as_string_view().gc()),
        DataType::BinaryView => Arc::new(column.as_binary_view().gc()),
        _ => column.clone(),
    }
}

fn failed(folder: &Path, cause: &io::Error) -> Error {
    let cause = format!("cannot spill rows to {}: {cause}", folder.display());
    Error::new(ErrorKind::Storage, format!("{cause}; choose another spill folder"))
}
