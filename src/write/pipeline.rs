//! Turns a stream of batches into data files.
//!
//! ```text
//! batches -> conform and split -> gather -> encode -> append to a file
//!            (rayon, a batch)               (rayon, a row group)
//! ```
//!
//! The two rayon stages run several tasks at once but deliver them in order, which keeps the order
//! of the rows. Their queues are short, so a slow store slows the input instead of filling memory.

use std::pin::pin;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use futures::{Stream, StreamExt};
use photic_txlog::Transaction;

use super::WriteOptions;
use super::conform::conform;
use super::encode::{EncodedRowGroup, Encoder};
use super::files::DataFiles;
use super::in_order::InOrder;
use super::partition::Partitioner;
use super::row_groups::{RowGroup, RowGroups};
use crate::{IntoBatch, Result};

/// The most bytes of rows in a row group, which binds only for very wide rows. Spark's Parquet
/// writer uses the same figure.
const MAX_ROW_GROUP_BYTES: usize = 128 << 20;

pub(super) struct Pipeline<'a> {
    schema: SchemaRef,
    partitioner: Arc<Partitioner>,
    pub(super) encoder: Arc<Encoder>,
    options: &'a WriteOptions,
}

impl<'a> Pipeline<'a> {
    pub(super) fn new(transaction: &Transaction, options: &'a WriteOptions) -> Result<Self> {
        let schema = transaction.schema().clone();
        let partitioner = Arc::new(Partitioner::new(&schema, transaction.partition_columns())?);
        let encoder = Arc::new(Encoder::new(partitioner.data_schema(), options.compression)?);
        Ok(Self { schema, partitioner, encoder, options })
    }

    /// Appends every row of `batches` to `files`.
    pub(super) async fn run(
        &self,
        batches: impl Stream<Item = impl IntoBatch>,
        files: &mut DataFiles,
    ) -> Result<()> {
        let pool = self.options.pool.as_deref();
        let (mut splitting, mut encoding) = (InOrder::new(pool), InOrder::new(pool));
        let max_bytes = self.options.file_bytes.min(MAX_ROW_GROUP_BYTES);
        let mut row_groups = RowGroups::new(self.options.row_group_rows, max_bytes);

        let mut batches = pin!(batches);
        while let Some(batch) = batches.next().await.map(IntoBatch::into_batch) {
            let (schema, partitioner) = (self.schema.clone(), self.partitioner.clone());
            let batch = batch?;
            let split = move || partitioner.split(&conform(&batch, &schema)?);
            if let Some(pieces) = splitting.push(split).await {
                self.encode(row_groups.push(pieces?), &mut encoding, files).await?;
            }
        }
        while let Some(pieces) = splitting.pop().await {
            self.encode(row_groups.push(pieces?), &mut encoding, files).await?;
        }
        self.encode(row_groups.finish(), &mut encoding, files).await?;
        while let Some(group) = encoding.pop().await {
            files.append(group?).await?;
        }
        Ok(())
    }

    async fn encode(
        &self,
        groups: Vec<RowGroup>,
        encoding: &mut InOrder<'_, Result<EncodedRowGroup>>,
        files: &mut DataFiles,
    ) -> Result<()> {
        for group in groups {
            let encoder = self.encoder.clone();
            if let Some(oldest) = encoding.push(move || Ok(encoder.encode(group)?)).await {
                files.append(oldest?).await?;
            }
        }
        Ok(())
    }
}
