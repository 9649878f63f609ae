//! Runs a connection's work off the caller's thread, which waits and can be cancelled from another.

use std::sync::{Arc, LazyLock, Weak};

use adbc_core::CancelHandle;
use adbc_core::error::Status;
use futures::TryStreamExt;
use parking_lot::Mutex;
use photic::arrow::array::{RecordBatch, RecordBatchReader};
use photic::arrow::compute::cast;
use photic::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use photic::arrow::error::ArrowError;
use photic_datafusion::Rows;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{mpsc, watch};

use crate::error::{Result, failure};

/// Plans are walked by recursion, and the caller's own stack may be small. Pages that are never
/// touched cost nothing.
const STACK_BYTES: usize = 256 << 20;

static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .thread_name("photic-io")
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()
});

/// Clones are the same worker. To cancel it ends the work that it has started, and none that follows.
#[derive(Clone, Default)]
pub(crate) struct Worker {
    cancellations: Arc<watch::Sender<()>>,
    /// Those of a connection's statements.
    children: Arc<Mutex<Vec<Weak<watch::Sender<()>>>>>,
}

impl Worker {
    /// One that is also cancelled with this one.
    pub(crate) fn child(&self) -> Self {
        let (child, mut children) = (Self::default(), self.children.lock());
        children.retain(|it| it.strong_count() > 0);
        children.push(Arc::downgrade(&child.cancellations));
        child
    }

    pub(crate) fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        finished(self.spawn(work)?)
    }

    /// `rows`, which are computed a little ahead of their reader.
    pub(crate) fn reader(&self, all: Vec<Rows>) -> Result<Box<dyn RecordBatchReader + Send>> {
        let schema =
            all.first().map_or_else(|| Schema::empty().into(), |rows| portable(rows.schema()));
        let ((sender, batches), wanted) = (mpsc::channel(1), schema.clone());
        let task = self.spawn(async move {
            for mut rows in all {
                while let Some(batch) =
                    tokio::select! { next = rows.try_next() => next?, () = sender.closed() => None }
                {
                    let columns = batch
                        .columns()
                        .iter()
                        .zip(wanted.fields())
                        .map(|(it, to)| cast(it, to.data_type()));
                    let batch = RecordBatch::try_new(
                        wanted.clone(),
                        columns.collect::<std::result::Result<_, _>>()?,
                    )?;
                    if sender.send(batch).await.is_err() {
                        return Ok(());
                    }
                }
            }
            Ok(())
        })?;
        Ok(Box::new(Reader { schema, batches, task: Some(task) }))
    }

    fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<Task<T>> {
        let runtime = RUNTIME
            .as_ref()
            .map_err(|cause| failure(Status::Internal, format!("cannot start threads: {cause}")))?;
        // The sender is kept, since a result may outlive its statement.
        let (mut cancelled, kept) = (self.cancellations.subscribe(), self.cancellations.clone());
        Ok(runtime.spawn(async move {
            let _kept = kept;
            tokio::select! {
                outcome = work => outcome,
                _ = cancelled.changed() => Err(failure(Status::Cancelled, "the statement was cancelled")),
            }
        }))
    }
}

impl CancelHandle for Worker {
    fn try_cancel(&self) -> adbc_core::error::Result<()> {
        self.cancellations.send_replace(());
        self.children.lock().iter().filter_map(Weak::upgrade).for_each(|it| it.send_replace(()));
        Ok(())
    }
}

type Task<T> = tokio::task::JoinHandle<Result<T>>;

fn finished<T>(task: Task<T>) -> Result<T> {
    futures::executor::block_on(task).unwrap_or_else(|panic| {
        Err(failure(Status::Internal, format!("{panic}; this is a bug in Photic")))
    })
}

/// `columns` with plain strings, since many of ADBC's clients know no views.
pub(crate) fn portable(columns: &Schema) -> SchemaRef {
    fn plain(field: &Field) -> Field {
        field.clone().with_data_type(match field.data_type() {
            DataType::Utf8View => DataType::Utf8,
            DataType::BinaryView => DataType::Binary,
            DataType::List(item) => DataType::List(plain(item).into()),
            DataType::Map(entries, is_sorted) => DataType::Map(plain(entries).into(), *is_sorted),
            DataType::Struct(fields) => {
                DataType::Struct(fields.iter().map(|it| plain(it)).collect())
            }
            other => other.clone(),
        })
    }
    Schema::new(columns.fields().iter().map(|it| plain(it).with_nullable(true)).collect::<Vec<_>>())
        .into()
}

struct Reader {
    schema: SchemaRef,
    batches: mpsc::Receiver<RecordBatch>,
    /// It says whether the rows ended, or only stopped.
    task: Option<Task<()>>,
}

impl Iterator for Reader {
    type Item = std::result::Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        futures::executor::block_on(self.batches.recv()).map(Ok).or_else(|| {
            let failure = finished(self.task.take()?).err()?;
            Some(Err(ArrowError::ExternalError(failure.0.message.into())))
        })
    }
}

impl RecordBatchReader for Reader {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}
