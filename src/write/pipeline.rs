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

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::stream::FuturesOrdered;
use futures::{Stream, StreamExt};
use photic_txlog::Transaction;

use super::WriteOptions;
use super::conform::conform;
use super::encode::Encoder;
use super::files::DataFiles;
use super::partition::Partitioner;
use super::row_groups::RowGroups;
use crate::runtime::compute;
use crate::{Error, Result};

/// Tasks of each stage in flight for each thread: one running and one ready.
const TASKS_PER_THREAD: usize = 2;

/// The most bytes of rows in a row group, which binds only for very wide rows. Parquet's own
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
        batches: impl Stream<Item = Result<RecordBatch>>,
        files: &mut DataFiles,
    ) -> Result<()> {
        let pool = self.options.pool.as_deref();
        let threads =
            pool.map_or_else(rayon::current_num_threads, |pool| pool.current_num_threads());
        let in_flight = threads * TASKS_PER_THREAD;
        let split = |batch: Result<RecordBatch>| {
            let (schema, partitioner) = (self.schema.clone(), self.partitioner.clone());
            compute(pool, move || partitioner.split(&conform(&batch?, &schema)?))
        };
        let encode = |group| {
            let encoder = self.encoder.clone();
            compute(pool, move || encoder.encode(group).map_err(Error::from))
        };

        let mut pieces = pin!(until_error(batches).map(split).buffered(in_flight));
        let max_bytes = self.options.file_bytes.min(MAX_ROW_GROUP_BYTES);
        let mut row_groups = RowGroups::new(self.options.row_group_rows, max_bytes);
        let mut encoding = FuturesOrdered::new();
        let mut ended = false;
        while !ended {
            let due = match pieces.next().await {
                Some(pieces) => row_groups.push(pieces?),
                None => {
                    ended = true;
                    row_groups.finish()
                }
            };
            for group in due {
                encoding.push_back(encode(group));
                if encoding.len() >= in_flight
                    && let Some(oldest) = encoding.next().await
                {
                    files.append(oldest?).await?;
                }
            }
        }
        while let Some(group) = encoding.next().await {
            files.append(group?).await?;
        }
        Ok(())
    }
}

/// Ends `items` after its first error, since a stream that has failed need not survive a poll.
fn until_error<T>(items: impl Stream<Item = Result<T>>) -> impl Stream<Item = Result<T>> {
    futures::stream::unfold(Some(Box::pin(items)), |items| async {
        let mut items = items?;
        let item = items.next().await?;
        let rest = item.is_ok().then_some(items);
        Some((item, rest))
    })
}
