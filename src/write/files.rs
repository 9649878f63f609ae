//! Copies encoded row groups into data files, and streams those to the store.
//!
//! Each partition has one open file, which is closed once it has reached the target size.

use std::collections::HashMap;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;

use futures::{StreamExt, stream};
use object_store::buffered::BufWriter;
use object_store::path::Path;
use parquet::file::writer::SerializedFileWriter;
use photic_txlog::{Location, NewFile};
use tokio::io::AsyncWrite;
use uuid::Uuid;

use super::encode::{EncodedRowGroup, Encoder};
use super::partition::Partition;
use super::statistics;
use crate::{Error, ErrorKind, Result};

/// Files closed at once at the end of a write. Each is a round trip or a sync, and mostly waits.
const CONCURRENT_CLOSES: usize = 16;

/// The data files of one write.
pub(super) struct DataFiles {
    location: Location,
    encoder: Arc<Encoder>,
    target_bytes: usize,
    write_id: Uuid,
    /// Every file begun. A file's number is its place here.
    paths: Vec<Path>,
    open: HashMap<Arc<Partition>, OpenFile>,
    closed: Vec<(usize, NewFile)>,
    rows: u64,
}

impl DataFiles {
    pub(super) fn new(location: &Location, encoder: Arc<Encoder>, target_bytes: usize) -> Self {
        Self {
            location: location.clone(),
            encoder,
            target_bytes,
            write_id: Uuid::new_v4(),
            paths: Vec::new(),
            open: HashMap::new(),
            closed: Vec::new(),
            rows: 0,
        }
    }

    pub(super) fn rows(&self) -> u64 {
        self.rows
    }

    pub(super) async fn append(&mut self, group: EncodedRowGroup) -> Result<()> {
        let partition = group.partition.clone();
        let mut file = match self.open.remove(&partition) {
            Some(file) => file,
            None => self.begin(&partition)?,
        };
        let appended = file.append(group).await;
        if appended.is_ok() && file.parquet.bytes_written() >= self.target_bytes {
            self.closed.push(file.close(&self.encoder).await?);
        } else {
            self.open.insert(partition, file);
        }
        self.rows += appended?;
        Ok(())
    }

    /// Makes every file durable, and returns them in the order in which they were begun.
    pub(super) async fn finish(&mut self) -> Result<Vec<NewFile>> {
        let closes: Vec<_> = self.open.drain().map(|(_, file)| file.close(&self.encoder)).collect();
        // All run to their end, so that none lands after `discard` has looked for it.
        let closed: Vec<_> =
            stream::iter(closes).buffer_unordered(CONCURRENT_CLOSES).collect().await;
        for file in closed {
            self.closed.push(file?);
        }
        self.closed.sort_unstable_by_key(|(number, _)| *number);
        Ok(self.closed.drain(..).map(|(_, file)| file).collect())
    }

    /// Removes the files of a write that is known not to be in the log. Any that stay are unread.
    pub(super) async fn discard(self) {
        for mut file in self.open.into_values() {
            let _ = file.upload.abort().await;
        }
        let paths = stream::iter(self.paths).map(Ok).boxed();
        self.location.store().delete_stream(paths).count().await;
    }

    fn begin(&mut self, partition: &Arc<Partition>) -> Result<OpenFile> {
        let number = self.paths.len();
        let relative = format!("{}part-{number:05}-{}.parquet", partition.folder(), self.write_id);
        let path = Path::parse(format!("{}/{relative}", self.location.root()))
            .map_err(|cause| Error::new(ErrorKind::Other, cause))?;
        self.paths.push(path.clone());
        Ok(OpenFile {
            number,
            relative,
            shown: self.location.describe(&path),
            partition: partition.clone(),
            parquet: self.encoder.new_file(Vec::new())?,
            upload: BufWriter::new(self.location.store().clone(), path),
        })
    }
}

struct OpenFile {
    number: usize,
    relative: String,
    shown: String,
    partition: Arc<Partition>,
    parquet: SerializedFileWriter<Vec<u8>>,
    upload: BufWriter,
}

impl OpenFile {
    /// Returns the number of rows appended.
    async fn append(&mut self, group: EncodedRowGroup) -> Result<u64> {
        let mut row_group = self.parquet.next_row_group()?;
        for chunk in group.chunks {
            chunk.append_to_row_group(&mut row_group)?;
        }
        let rows = row_group.close()?.num_rows().cast_unsigned();
        self.send().await?;
        Ok(rows)
    }

    async fn close(mut self, encoder: &Encoder) -> Result<(usize, NewFile)> {
        let footer = self.parquet.finish()?;
        self.send().await?;
        let shutdown = poll_fn(|cx| Pin::new(&mut self.upload).poll_shutdown(cx));
        shutdown.await.map_err(|cause| self.failed(cause))?;

        let mut file = NewFile::new(&self.relative, self.parquet.bytes_written() as u64)
            .with_statistics(statistics::to_json(encoder.schema().fields(), &footer));
        for (column, value) in &self.partition.0 {
            file = file.with_partition_value(column, value.as_deref());
        }
        Ok((self.number, file))
    }

    /// Hands the bytes written so far to the upload.
    async fn send(&mut self) -> Result<()> {
        let bytes = std::mem::take(self.parquet.inner_mut());
        self.upload.put(bytes.into()).await.map_err(|cause| self.failed(cause))
    }

    fn failed(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(ErrorKind::Storage, format!("cannot write {}: {cause}", self.shown))
    }
}
