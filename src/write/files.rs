//! Puts encoded row groups into data files, and streams those to the store.
//!
//! A partition has at most one open file, which ends once it has reached the target size. Ending
//! one is a round trip or a sync, so that goes on in the background.

use std::future::poll_fn;
use std::panic::resume_unwind;
use std::pin::Pin;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, stream};
use hashbrown::HashMap;
use object_store::buffered::BufWriter;
use object_store::path::Path;
use object_store::{Error as StoreError, ObjectStoreExt, PutPayload};
use photic_scan::{EncodedRowGroup, Encoder, FileWriter};
use photic_store::Location;
use photic_txlog::{HudiInstant, NewFile};
use tokio::io::AsyncWrite;
use tokio::task::JoinSet;
use uuid::Uuid;

use super::partition::Partition;
use super::statistics::{self, Indexed};
use crate::read::creation_marker;
use crate::{Error, ErrorKind, Result};

/// Files being ended at once.
const CONCURRENT_ENDS: usize = 16;

/// A larger file is uploaded in parts of this size. S3 takes up to 10,000, of 5 MiB or more.
const PART_BYTES: usize = 8 << 20;

/// Parts on their way at once, which the open files share: enough to fill a fast link.
const CONCURRENT_PARTS: usize = 8;

/// Files open at once. Each holds a part of an upload in memory.
pub(super) const MAX_OPEN_FILES: usize = 16;

/// The open files' parts take at most one byte in this many of the memory limit. So do the parts on
/// their way, and the footers.
const LIMIT_PER_UPLOAD_BYTE: usize = 8;

/// About what a column chunk's metadata and page index take, until its file ends.
const FOOTER_BYTES_A_CHUNK: usize = 1 << 10;

/// How many files may be open at once under a memory limit.
pub(super) fn most_open_files(limit: usize) -> usize {
    (limit / LIMIT_PER_UPLOAD_BYTE / PART_BYTES).clamp(2, MAX_OPEN_FILES)
}

/// Where some files go, and what the log says of them.
#[derive(Clone)]
pub(super) struct FileLayout {
    pub(super) location: Location,
    /// Under the table's, and above any partition's. It is empty or ends in `/`.
    pub(super) folder: &'static str,
    pub(super) target_bytes: usize,
    pub(super) indexed: Indexed,
    /// The columns that have one, as files name them, and its chance of a false positive.
    pub(super) bloom_filters: Vec<(String, f64)>,
    /// How many of the last columns are not the table's, and have none.
    pub(super) private_columns: usize,
    /// Whether the table has no commit yet, so that the files need a [`creation_marker`].
    pub(super) creates_table: bool,
    pub(super) hudi: Option<HudiInstant>,
}

/// The data files of one write.
pub(super) struct DataFiles {
    layout: FileLayout,
    encoder: Arc<Encoder>,
    write_id: Uuid,
    /// Every file begun. A file's number is its place here.
    paths: Vec<Path>,
    open: HashMap<Arc<Partition>, OpenFile>,
    ending: JoinSet<Result<Ended>>,
    /// What the files in `ending` hold.
    ending_bytes: usize,
    /// The share of the memory limit that each use gets.
    share: usize,
    ended: Vec<(usize, NewFile)>,
    bytes: u64,
}

/// A file's number, what it held while it was ending, and the file.
type Ended = (usize, usize, NewFile);

impl DataFiles {
    pub(super) fn new(layout: FileLayout, encoder: Arc<Encoder>, memory_limit: usize) -> Self {
        Self {
            layout,
            encoder,
            write_id: Uuid::new_v4(),
            paths: Vec::new(),
            open: HashMap::new(),
            ending: JoinSet::new(),
            ending_bytes: 0,
            share: memory_limit / LIMIT_PER_UPLOAD_BYTE,
            ended: Vec::new(),
            bytes: 0,
        }
    }

    /// The size of the files that have been ended.
    pub(super) fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The most memory that the files' uploads and footers may be holding.
    pub(super) fn held_bytes(&self) -> usize {
        let open = self.open.values().map(|file| file.upload_bytes() + file.footer_bytes());
        open.sum::<usize>() + self.ending_bytes
    }

    pub(super) async fn append(
        &mut self,
        partition: &Arc<Partition>,
        group: EncodedRowGroup,
    ) -> Result<()> {
        let file = match self.open.remove(partition) {
            Some(file) => file,
            None => self.begin(partition).await?,
        };
        let file = self.open.entry(partition.clone()).or_insert(file);
        for piece in file.parquet.append(group)? {
            file.send(piece).await?;
        }
        // Wide rows that compress very well can have a footer far larger than their pages.
        let (bytes, footer_bytes) = (file.parquet.bytes_written(), file.footer_bytes());
        if bytes >= self.layout.target_bytes || footer_bytes > self.share / self.open.len() {
            self.end(partition).await?;
        }
        Ok(())
    }

    /// Ends the partition's file, if it has one open.
    pub(super) async fn end(&mut self, partition: &Arc<Partition>) -> Result<()> {
        self.wait_until_fewer_ending(CONCURRENT_ENDS).await?;
        let Some(file) = self.open.get_mut(partition) else { return Ok(()) };
        let (tail, footer) = file.parquet.finish()?;
        file.send(tail).await?;
        let size = file.parquet.bytes_written() as u64;
        let FileLayout { ref indexed, private_columns, .. } = self.layout;
        let fields = self.encoder.schema().fields();
        let own = &fields[..fields.len().saturating_sub(private_columns)];
        let statistics = statistics::to_json(own, indexed, &footer);
        let mut added = NewFile::new(&file.relative, size).with_statistics(statistics);
        for (column, value) in &partition.0 {
            added = added.with_partition_value(column, value.as_deref());
        }
        let held = file.upload_bytes();
        self.bytes += size;
        self.ending_bytes += held;
        if let Some(OpenFile { number, shown, mut upload, .. }) = self.open.remove(partition) {
            self.ending.spawn(async move {
                let shutdown = poll_fn(|cx| Pin::new(&mut upload).poll_shutdown(cx));
                shutdown
                    .await
                    .map(|()| (number, held, added))
                    .map_err(|cause| failed(&shown, cause))
            });
        }
        Ok(())
    }

    /// Waits until the files, all ended, are durable. They come in the order in which they began.
    pub(super) async fn finish(&mut self) -> Result<Vec<NewFile>> {
        assert!(self.open.is_empty(), "a file was not ended");
        self.wait_until_fewer_ending(1).await?;
        self.ended.sort_unstable_by_key(|(number, _)| *number);
        Ok(self.ended.drain(..).map(|(_, file)| file).collect())
    }

    /// Removes the files of a write that is known not to be in the log. Any that stay are unread.
    pub(super) async fn discard(mut self) {
        let marker = self.marker();
        for mut file in self.open.into_values() {
            let _ = file.upload.abort().await;
        }
        // None may land after we have looked for it.
        while self.ending.join_next().await.is_some() {}
        let (store, paths) = (self.layout.location.store(), stream::iter(self.paths).map(Ok));
        let is_gone = |outcome| matches!(outcome, Ok(_) | Err(StoreError::NotFound { .. }));
        let outcomes = store.delete_stream(paths.boxed()).map(is_gone).collect::<Vec<_>>().await;
        if let Some(marker) = marker.filter(|_| !outcomes.contains(&false)) {
            let _ = store.delete(&marker).await;
        }
    }

    async fn wait_until_fewer_ending(&mut self, limit: usize) -> Result<()> {
        while (self.ending.len() >= limit || self.ending_bytes > self.share)
            && let Some(outcome) = self.ending.join_next().await
        {
            let (number, held, file) = match outcome {
                Ok(file) => file?,
                Err(cause) if cause.is_panic() => resume_unwind(cause.into_panic()),
                Err(cause) => return Err(failed(&self.layout.location.to_string(), cause)),
            };
            self.ending_bytes -= held;
            self.ended.push((number, file));
        }
        Ok(())
    }

    fn marker(&self) -> Option<Path> {
        let FileLayout { location, creates_table, .. } = &self.layout;
        creates_table.then(|| creation_marker::path(location.root(), self.write_id))
    }

    async fn begin(&mut self, partition: &Partition) -> Result<OpenFile> {
        let (number, location) = (self.paths.len(), &self.layout.location);
        if let Some(marker) = self.marker().filter(|_| number == 0) {
            let put = location.store().put(&marker, PutPayload::new()).await;
            put.map_err(|cause| failed(&location.describe(&marker), cause))?;
        }
        let folder = format!("{}{}", self.layout.folder, partition.folder());
        let ending = match &self.layout.hudi {
            Some(instant) if self.layout.folder.is_empty() => instant.ending().await?,
            Some(_) => HudiInstant::NEVER.to_owned(),
            None => String::new(),
        };
        let relative = format!("{folder}part-{number:05}-{}{ending}.parquet", self.write_id);
        let path = Path::parse(format!("{}/{relative}", self.layout.location.root()))
            .map_err(|cause| Error::new(ErrorKind::Other, cause))?;
        self.paths.push(path.clone());
        let parts = (self.share / PART_BYTES).clamp(1, CONCURRENT_PARTS);
        let concurrent_parts = parts.div_ceil(self.open.len() + 1);
        Ok(OpenFile {
            number,
            relative,
            shown: self.layout.location.describe(&path),
            parquet: self.encoder.new_file()?,
            upload: BufWriter::with_capacity(
                self.layout.location.store().clone(),
                path,
                PART_BYTES,
            )
            .with_max_concurrency(concurrent_parts),
            concurrent_parts,
        })
    }
}

struct OpenFile {
    number: usize,
    relative: String,
    shown: String,
    parquet: FileWriter,
    upload: BufWriter,
    concurrent_parts: usize,
}

impl OpenFile {
    async fn send(&mut self, bytes: Bytes) -> Result<()> {
        self.upload.put(bytes).await.map_err(|cause| failed(&self.shown, cause))
    }

    fn upload_bytes(&self) -> usize {
        self.parquet.bytes_written().min((self.concurrent_parts + 1) * PART_BYTES)
    }

    fn footer_bytes(&self) -> usize {
        self.parquet.chunks() * FOOTER_BYTES_A_CHUNK
    }
}

fn failed(file: &str, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Storage, format!("cannot write {file}: {cause}"))
}
