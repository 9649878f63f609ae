//! What a statement gives: its rows, which are computed a little ahead of their reader, and a count.

use std::cell::Cell;

use futures::executor::block_on;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use photic::arrow::array::RecordBatch;
use photic::arrow::datatypes::{Schema, SchemaRef};
use photic::arrow::ffi::FFI_ArrowSchema;
use photic_datafusion::Rows;
use tokio::sync::mpsc;

use crate::columns::{converted, portable};
use crate::error::Result;
use crate::worker::{Job, Task};

/// A statement that has begun. A query runs as its batches are read.
pub(crate) struct Started {
    pub(crate) schema: SchemaRef,
    pub(crate) batches: BoxStream<'static, Result<RecordBatch>>,
    /// How many rows it inserted, updated or deleted, if it is a change.
    pub(crate) changed: Option<u64>,
}

impl Started {
    pub(crate) fn new(rows: Rows, changed: Option<u64>) -> Self {
        let (schema, wanted) = (portable(rows.schema()), portable(rows.schema()));
        let batches = rows.map(move |batch| converted(&batch?, &wanted)).boxed();
        Self { schema, batches, changed }
    }

    pub(crate) fn without_rows(changed: Option<u64>) -> Self {
        Self { schema: Schema::empty().into(), batches: stream::empty().boxed(), changed }
    }

    /// Runs it to its end, for a caller who wants only the count.
    pub(crate) async fn finish(mut self) -> Result<Option<u64>> {
        while self.batches.try_next().await?.is_some() {}
        Ok(self.changed)
    }
}

pub(crate) struct Results {
    schema: SchemaRef,
    changed: Option<u64>,
    first: Option<RecordBatch>,
    batches: mpsc::Receiver<RecordBatch>,
    /// It says whether the rows ended, or only stopped.
    task: Option<Task<()>>,
}

thread_local! {
    static HANDED_OVER: Cell<Option<Results>> = const { Cell::new(None) };
}

impl Results {
    /// Waits for the first batch, since a statement such as `COPY ... TO` does its work on the way
    /// there, and the caller may never read.
    pub(crate) fn start(started: Started, job: &Job) -> Result<Self> {
        let Started { schema, batches: mut source, changed } = started;
        // Python's manager uses a stream after freeing it if its schema cannot be read.
        FFI_ArrowSchema::try_from(&*schema)?;
        let (sender, batches) = mpsc::channel(1);
        let task = job.spawn(async move {
            while let Some(batch) =
                tokio::select! { next = source.try_next() => next?, () = sender.closed() => None }
                && sender.send(batch).await.is_ok()
            {}
            Ok(())
        });
        let mut results = Self { schema, changed, first: None, batches, task: Some(task) };
        results.first = results.read()?;
        Ok(results)
    }

    pub(crate) fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    pub(crate) fn changed(&self) -> Option<i64> {
        self.changed.map(u64::cast_signed)
    }

    pub(crate) fn read(&mut self) -> Result<Option<RecordBatch>> {
        match self.first.take().or_else(|| block_on(self.batches.recv())) {
            None => self.task.take().map(block_on).transpose().map(|_| None),
            batch => Ok(batch),
        }
    }

    /// Leaves these for the entry point that is further up this thread's stack. `adbc_ffi`, which
    /// is in between, passes on only a reader.
    pub(crate) fn hand_over(self) {
        HANDED_OVER.set(Some(self));
    }

    pub(crate) fn take_handed_over() -> Option<Self> {
        // A statement may be run from an exit handler, when the thread's variables are gone.
        HANDED_OVER.try_with(Cell::take).ok().flatten()
    }
}
