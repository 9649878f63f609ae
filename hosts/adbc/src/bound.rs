//! The rows that a caller has bound, and how SQL gets to read them.
//!
//! The caller's stream is read only on the caller's thread. It may be R's, which must be, or one of our
//! own results, which waits for the very threads that would be reading it.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use futures::executor::block_on;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use photic::arrow::array::{RecordBatch, RecordBatchReader};
use photic::arrow::datatypes::SchemaRef;
use photic::kernels::{Error, Result as Scanned};
use photic::{BatchStream, ErrorKind, Plan, Source};
use photic_datafusion::datafusion::common::TableReference;
use photic_datafusion::{PhoticTable, Session};
use tokio::sync::mpsc;

use crate::error::Result;
use crate::worker::Task;

pub(crate) type Bound = Box<dyn RecordBatchReader + Send>;
pub(crate) type Batches = BoxStream<'static, photic::Result<RecordBatch>>;

pub(crate) fn read(bound: &mut Bound) -> photic::Result<Option<RecordBatch>> {
    // Arrow panics on some arrays that do not match their schema.
    let cause = match catch_unwind(AssertUnwindSafe(|| bound.next().transpose())) {
        Ok(Ok(batch)) => return Ok(batch),
        Ok(Err(cause)) => cause.to_string(),
        Err(_) => "a batch does not match the schema".into(),
    };
    let message = format!("cannot read the bound rows: {cause}; check their source");
    Err(photic::Error::new(ErrorKind::InvalidInput, message))
}

/// Feeds `bound` to the task that `start` makes, until that ends.
pub(crate) fn feed<T>(mut bound: Bound, start: impl FnOnce(Batches) -> Task<T>) -> Result<T> {
    let (sender, receiver) = mpsc::channel(1);
    let batches = stream::try_unfold(receiver, async |mut receiver| {
        // The end is a message too, so that half the rows are never taken for all of them.
        let stopped = || Err(photic::Error::new(ErrorKind::Other, "the bound rows stopped"));
        let next: Option<RecordBatch> = receiver.recv().await.unwrap_or_else(stopped)?;
        Ok(next.map(|batch| (batch, receiver)))
    });
    let mut task = start(batches.boxed());
    loop {
        let next = read(&mut bound);
        let is_last = !matches!(next, Ok(Some(_)));
        let sent_or_ended = async {
            tokio::select! {
                outcome = &mut task => Some(outcome),
                Ok(()) = sender.send(next) => None,
            }
        };
        match block_on(sent_or_ended) {
            Some(outcome) => return outcome,
            None if is_last => return block_on(task),
            None => {}
        }
    }
}

/// A name in SQL for rows that can be read once. It ends with this, even if the statement is cancelled.
pub(crate) struct BoundTable<'a> {
    session: &'a Session,
    name: String,
}

impl<'a> BoundTable<'a> {
    pub(crate) fn new(session: &'a Session, schema: SchemaRef, batches: Batches) -> Result<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let name = format!("bound rows {}", NEXT.fetch_add(1, Relaxed));
        let source = Once { schema, batches: Arc::new(Mutex::new(Some(batches))) };
        let plan = Plan::scan(Arc::new(source)).map_err(photic::Error::from)?;
        session.register_provider(&name, Arc::new(PhoticTable::new(plan)))?;
        Ok(Self { session, name })
    }

    /// Runs `statement`, which lacks only its query, and gives the number of rows that it inserted.
    pub(crate) async fn write(&self, statement: &str) -> Result<u64> {
        let rows = self.session.sql(&format!("{statement} SELECT * FROM `{}`", self.name)).await?;
        Ok(rows.written().map_or(0, photic::Written::rows))
    }
}

impl Drop for BoundTable<'_> {
    fn drop(&mut self) {
        let _ = self.session.context().deregister_table(TableReference::bare(&*self.name));
    }
}

/// Its batches are taken when the first is wanted.
struct Once {
    schema: SchemaRef,
    batches: Arc<Mutex<Option<Batches>>>,
}

impl fmt::Debug for Once {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the bound rows")
    }
}

impl Source for Once {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn is_ordered(&self) -> bool {
        true
    }

    fn scan(&self, columns: &[usize]) -> Scanned<BatchStream> {
        let (batches, columns) = (self.batches.clone(), columns.to_vec());
        let taken = async move {
            let batches = batches.lock().take();
            let batches =
                batches.ok_or(Error::Internal("the bound rows were read twice".into()))?;
            Ok::<_, Error>(batches.map_err(|cause| Error::External(cause.into())))
        };
        let batches = stream::once(taken).try_flatten();
        Ok(batches.map(move |batch| Ok(batch?.project(&columns)?)).boxed())
    }
}
