//! Turns streams of batches into data files.
//!
//! ```text
//! batches -> conform, check and split -> gather -> encode -> append to a file
//!            (rayon, a batch)                      (rayon, a row group)
//! ```
//!
//! The two rayon stages run several tasks at once but deliver them in order, which keeps the order
//! of the rows. Their queues are short, so a slow store slows the input instead of filling memory.

use std::pin::pin;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::{Stream, StreamExt};
use photic_txlog::{Location, NewFile, Transaction};

use super::WriteOptions;
use super::conform::conform;
use super::encode::{EncodedRowGroup, Encoder};
use super::files::DataFiles;
use super::gather::{Due, Gatherer};
use super::in_order::InOrder;
use super::partition::{Partition, Partitioned, Partitioner};
use super::rules::Rules;
use super::statistics::indexed_columns;
use crate::Result;

/// A larger batch is cut up, so that threads share it and no copy of it is whole.
const MAX_BATCH_ROWS: usize = 64 << 10;

pub(super) struct Pipeline<'a> {
    options: &'a WriteOptions,
    schema: SchemaRef,
    partitioner: Arc<Partitioner>,
    gatherer: Gatherer,
    encoder: Arc<Encoder>,
    encoding: InOrder<'a, Result<Encoded>>,
    /// The size of the rows in `encoding`.
    encoding_bytes: usize,
    files: DataFiles,
}

/// What became of a [`Due`].
struct Encoded {
    partition: Arc<Partition>,
    group: Option<EncodedRowGroup>,
    ends_file: bool,
    input_bytes: usize,
}

impl<'a> Pipeline<'a> {
    pub(super) fn new(
        location: &Location,
        transaction: &Transaction,
        options: &'a WriteOptions,
    ) -> Result<Self> {
        let (schema, physical) = (transaction.schema(), transaction.physical_schema());
        let partitioner = Partitioner::new(schema, physical, transaction.partition_columns())?;
        let encoder = Arc::new(Encoder::new(partitioner.file_schema(), options.compression)?);
        Ok(Self {
            options,
            schema: schema.clone(),
            partitioner: Arc::new(partitioner),
            gatherer: Gatherer::new(options),
            files: DataFiles::new(
                location,
                encoder.clone(),
                options.file_bytes,
                indexed_columns(transaction.metadata()),
            ),
            encoder,
            encoding: InOrder::new(options.pool.as_deref()),
            encoding_bytes: 0,
        })
    }

    /// Takes every row of `batches`, each of which must meet `rules`, and returns their number.
    pub(super) async fn write(
        &mut self,
        batches: impl Stream<Item = Result<RecordBatch>>,
        rules: Rules,
    ) -> Result<u64> {
        let (mut batches, rules) = (pin!(batches), Arc::new(rules));
        let mut splitting = InOrder::new(self.options.pool.as_deref());
        let mut rows = 0;
        while let Some(batch) = batches.next().await.transpose()? {
            rows += batch.num_rows() as u64;
            // A batch with no rows must still have the right columns.
            for start in (0..batch.num_rows().max(1)).step_by(MAX_BATCH_ROWS) {
                let input = batch.slice(start, MAX_BATCH_ROWS.min(batch.num_rows() - start));
                let (schema, partitioner) = (self.schema.clone(), self.partitioner.clone());
                let rules = rules.clone();
                let split = move || {
                    let rows = partitioner.as_stored(conform(&input, &schema)?)?;
                    rules.check(input.schema_ref(), &rows)?;
                    partitioner.split(&rows)
                };
                if let Some(oldest) = splitting.push(split).await {
                    self.gather(oldest?).await?;
                }
            }
        }
        while let Some(oldest) = splitting.pop().await {
            self.gather(oldest?).await?;
        }
        Ok(rows)
    }

    /// Writes the rows that wait, and returns the files, now durable, and their size.
    pub(super) async fn finish(&mut self) -> Result<(Vec<NewFile>, u64)> {
        let due = std::mem::take(&mut self.gatherer).finish();
        self.encode(due).await?;
        self.drain().await?;
        Ok((self.files.finish().await?, self.files.bytes()))
    }

    /// Removes the files, which must be known not to be in the log.
    pub(super) async fn discard(self) {
        drop(self.encoding);
        self.files.discard().await;
    }

    async fn gather(&mut self, rows: Partitioned) -> Result<()> {
        let due = self.gatherer.push(rows)?;
        self.encode(due).await?;
        if self.gatherer.is_full() {
            let mut gatherer = std::mem::take(&mut self.gatherer);
            let release = move || gatherer.release().map(|due| (gatherer, due));
            let due;
            (self.gatherer, due) = InOrder::run(self.options.pool.as_deref(), release).await?;
            self.encode(due).await?;
            // Any of these may keep every batch of the buffer alive.
            self.drain().await?;
        }
        Ok(())
    }

    async fn encode(&mut self, due: Vec<Due>) -> Result<()> {
        for Due { partition, group, ends_file } in due {
            let (encoder, input_bytes) = (self.encoder.clone(), group.bytes);
            let encode = move || {
                let batches = group.into_batches()?;
                let group = (!batches.is_empty()).then(|| encoder.encode(&batches)).transpose()?;
                Ok(Encoded { partition, group, ends_file, input_bytes })
            };
            self.encoding_bytes += input_bytes;
            if let Some(oldest) = self.encoding.push(encode).await {
                self.store(oldest?).await?;
            }
            while self.encoding_bytes > self.options.buffer_bytes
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
