//! One set of new files: a write's data, or its part of the change feed.
//!
//! ```text
//! partitioned rows -> gather -> encode (rayon, a row group) -> append to a file
//! ```

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use photic_kernels::memory::Reservation;
use photic_scan::{EncodedRowGroup, Encoder};
use photic_store::OrderedTasks;
use photic_txlog::NewFile;

use super::files::{DataFiles, FileLayout};
use super::gather::{ReadyRowGroup, RowGroupBuffer};
use super::options::WriteOptions;
use super::partition::{Partition, Partitioned};
use crate::Result;

pub(super) struct Output<'a> {
    options: &'a WriteOptions,
    buffer: RowGroupBuffer,
    encoder: Arc<Encoder>,
    encoding: OrderedTasks<Result<Encoded>>,
    /// The size of the rows in `encoding`.
    encoding_bytes: usize,
    /// Covers the rows and bytes that wait, so that a query which feeds the write spills to make room.
    memory: Reservation,
    files: DataFiles,
}

/// What became of a [`ReadyRowGroup`].
struct Encoded {
    partition: Arc<Partition>,
    group: Option<EncodedRowGroup>,
    ends_file: bool,
    input_bytes: usize,
}

impl<'a> Output<'a> {
    /// `schema` has the columns of the files.
    pub(super) fn new(
        layout: FileLayout,
        schema: &SchemaRef,
        options: &'a WriteOptions,
    ) -> Result<Self> {
        let (filters, rows) = (&layout.bloom_filters, options.rows_in_a_group());
        let encoder =
            Arc::new(Encoder::with_bloom_filters(schema, options.compression, filters, rows)?);
        Ok(Self {
            options,
            buffer: RowGroupBuffer::new(options, layout.target_bytes),
            files: DataFiles::new(layout, encoder.clone(), options.executor.memory().limit()),
            encoder,
            encoding: OrderedTasks::new(options.compute_pool()),
            encoding_bytes: 0,
            memory: Reservation::new(options.executor.memory().pool(), 0),
        })
    }

    pub(super) async fn push(&mut self, rows: Partitioned) -> Result<()> {
        let due = self.buffer.push(rows)?;
        self.encode(due).await?;
        if self.buffer.is_full() {
            let mut buffer = std::mem::take(&mut self.buffer);
            let release = move || buffer.release().map(|due| (buffer, due));
            let due;
            (self.buffer, due) = self.options.compute_pool().spawn(release).await?;
            self.encode(due).await?;
            // Any of these may keep every batch of the buffer alive.
            self.drain().await?;
        }
        self.count_memory();
        Ok(())
    }

    /// Makes later rows start new files.
    pub(super) async fn end_files(&mut self) -> Result<()> {
        let due = self.buffer.finish();
        self.encode(due).await
    }

    /// Writes the rows that wait, and returns the files, now durable, and their size.
    pub(super) async fn finish(&mut self) -> Result<(Vec<NewFile>, u64)> {
        self.end_files().await?;
        self.drain().await?;
        let files = self.files.finish().await?;
        self.memory.resize(0);
        Ok((files, self.files.bytes()))
    }

    /// Removes the files, which must be known not to be in the log.
    pub(super) async fn discard(self) {
        drop(self.encoding);
        self.files.discard().await;
    }

    /// A row group that is being encoded is there twice: as rows, and as pages.
    fn count_memory(&mut self) {
        let rows = self.buffer.held_bytes() + 2 * self.encoding_bytes;
        self.memory.resize(rows + self.files.held_bytes());
    }

    async fn encode(&mut self, due: Vec<ReadyRowGroup>) -> Result<()> {
        for ReadyRowGroup { partition, group, ends_file } in due {
            let (encoder, input_bytes) = (self.encoder.clone(), group.bytes);
            let encode = move || {
                let batches = group.into_batches()?;
                let group = (!batches.is_empty()).then(|| encoder.encode(&batches)).transpose()?;
                Ok(Encoded { partition, group, ends_file, input_bytes })
            };
            self.encoding_bytes += input_bytes;
            self.count_memory();
            if let Some(oldest) = self.encoding.push(encode).await {
                self.store(oldest?).await?;
            }
            while self.encoding_bytes > self.options.buffer_bytes()
                && let Some(oldest) = self.encoding.pop().await
            {
                self.store(oldest?).await?;
            }
        }
        Ok(())
    }

    async fn drain(&mut self) -> Result<()> {
        while let Some(oldest) = self.encoding.pop().await {
            self.store(oldest?).await?;
        }
        Ok(())
    }

    async fn store(&mut self, encoded: Encoded) -> Result<()> {
        self.encoding_bytes -= encoded.input_bytes;
        if let Some(group) = encoded.group {
            self.files.append(&encoded.partition, group).await?;
        }
        if encoded.ends_file {
            self.files.end(&encoded.partition).await?;
        }
        Ok(())
    }
}
