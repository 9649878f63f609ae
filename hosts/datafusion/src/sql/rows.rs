//! A statement's result, and what it took.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{Fields, Schema, SchemaRef};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use photic::{Table, Written};
use photic_integrations::lineage::Run;

use super::error::Error;
use crate::embed::exec::PhoticExec;

/// The rows of a statement, as a stream of Arrow batches. Dropping it cancels the statement.
#[must_use = "a query runs only as its rows are read"]
pub struct Rows {
    batches: SendableRecordBatchStream,
    schema: SchemaRef,
    /// One for each query that the statement has run.
    plans: Vec<Arc<dyn ExecutionPlan>>,
    /// None if the host runs the whole plan.
    fallbacks: Option<usize>,
    started: Instant,
    finished: Option<Instant>,
    /// The columns that the statement names, for its errors.
    columns: Fields,
    written: Option<Written>,
    sources: Vec<Table>,
    /// The run in the lineage that ends with these rows.
    run: Option<Run>,
    notes: Vec<String>,
    unsaved: Option<String>,
}

/// Where a table is that has been given no place. Its name follows.
pub(super) const UNSAVED: &str = "memory:///unsaved/";

impl Rows {
    pub(super) fn new(
        batches: SendableRecordBatchStream,
        schema: SchemaRef,
        plan: Option<Arc<dyn ExecutionPlan>>,
        fallbacks: Option<usize>,
        started: Instant,
    ) -> Self {
        Self {
            batches,
            schema,
            plans: Vec::from_iter(plan),
            fallbacks,
            started,
            finished: None,
            columns: Fields::empty(),
            written: None,
            sources: Vec::new(),
            run: None,
            notes: Vec::new(),
            unsaved: None,
        }
    }

    /// The Delta tables whose present rows these are computed from, each at the version that was read.
    pub fn sources(&self) -> &[Table] {
        &self.sources
    }

    pub(super) fn computed_from(self, sources: Vec<Table>) -> Self {
        Self { sources, ..self }
    }

    /// A result that took no query.
    pub(super) fn ready(batch: RecordBatch, is_on_photic: bool, started: Instant) -> Self {
        let schema = batch.schema();
        let batches = stream::iter((batch.num_rows() > 0).then_some(Ok(batch)));
        let batches = Box::pin(RecordBatchStreamAdapter::new(schema.clone(), batches));
        Self::new(batches, schema, None, is_on_photic.then_some(0), started)
    }

    /// The result of the statement that wrote these rows: no rows, and their query's statistics.
    pub(super) fn wrote(self, written: Written) -> Self {
        let schema = Arc::new(Schema::empty());
        let batches = Box::pin(RecordBatchStreamAdapter::new(schema.clone(), stream::empty()));
        let location = written.table().snapshot().location().to_string();
        let unsaved = location.strip_prefix(UNSAVED).map(|name| format!("table `{name}`"));
        Self {
            batches,
            schema,
            finished: Some(Instant::now()),
            written: Some(written),
            unsaved,
            ..self
        }
    }

    /// The result of a statement that has read all these rows, and gives `report` instead.
    pub(super) fn reporting(self, report: RecordBatch) -> Self {
        let Self { batches, schema, .. } = Self::ready(report, false, self.started);
        Self { batches, schema, ..self }
    }

    pub(super) fn unsaved_if(self, is_so: bool, what: impl FnOnce() -> String) -> Self {
        Self { unsaved: is_so.then(what), ..self }
    }

    /// A statement may open the same files twice.
    pub(super) fn noting(mut self, notes: &[String]) -> Self {
        for note in notes {
            self.notes.extend((!self.notes.contains(note)).then(|| note.clone()));
        }
        self
    }

    /// What the user should hear about how files were understood, such as the value that made a column text.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// What the statement made or changed, as in ``table `t` ``, if that ends with the session although it
    /// was not declared `TEMPORARY`. It would last in a [warehouse](crate::Session::with_warehouse).
    pub fn unsaved(&self) -> Option<&str> {
        self.unsaved.as_deref()
    }

    /// These rows, with the statistics of another of the statement's queries too.
    pub(super) fn counting(mut self, other: Self) -> Self {
        self.plans.extend(other.plans);
        self.fallbacks = self.fallbacks.zip(other.fallbacks).map(|(a, b)| a + b);
        self
    }

    pub(super) fn about(self, columns: Fields) -> Self {
        Self { columns, ..self }
    }

    pub(super) fn ending(self, run: Run) -> Self {
        Self { run: Some(run), ..self }
    }

    pub(super) fn written_mut(&mut self) -> Option<&mut Written> {
        self.written.as_mut()
    }

    /// The names and types of the columns. A statement that returns no rows has none.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// What the statement committed, if it wrote to a Delta table.
    pub fn written(&self) -> Option<&Written> {
        self.written.as_ref()
    }

    /// Reads all the remaining rows into memory.
    pub async fn collect_batches(&mut self) -> Result<Vec<RecordBatch>, Error> {
        self.try_collect().await
    }

    /// What the statement has taken so far.
    pub fn statistics(&self) -> Statistics {
        let mut statistics = Statistics {
            elapsed: self.finished.unwrap_or_else(Instant::now) - self.started,
            fallbacks: 0,
            files: self.fallbacks.map(|_| (0, 0)),
            bytes_read: 0,
            spilled_bytes: 0,
        };
        let mut nodes = Vec::from_iter(&self.plans);
        while let Some(node) = nodes.pop() {
            nodes.extend(node.children());
            statistics.add(node.as_ref());
        }
        Statistics { fallbacks: self.fallbacks.unwrap_or(statistics.fallbacks), ..statistics }
    }

    fn renamed(&self, batch: RecordBatch) -> Result<RecordBatch, Error> {
        if *batch.schema_ref() == self.schema {
            return Ok(batch);
        }
        let (_, columns, rows) = batch.into_parts();
        let options =
            RecordBatchOptions::new().with_row_count(Some(rows)).with_match_field_names(false);
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?)
    }
}

impl Stream for Rows {
    type Item = Result<RecordBatch, Error>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let batch = ready!(self.batches.poll_next_unpin(cx));
        if batch.is_none() {
            self.finished.get_or_insert_with(Instant::now);
        }
        let failed = |error| Error::from(error).about(self.columns.clone());
        let batch = batch.map(|batch| self.renamed(batch.map_err(failed)?));
        let run = self.run.take_if(|_| !matches!(batch, Some(Ok(_))));
        Poll::Ready(match (run, batch) {
            (Some(run), None) => run.complete().err().map(|error| Err(error.into())),
            (Some(run), Some(Err(error))) => {
                // The query's own failure is the one to report.
                let _ = run.fail(&error);
                Some(Err(error))
            }
            (_, batch) => batch,
        })
    }
}

impl fmt::Debug for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rows").field("schema", &self.schema).finish_non_exhaustive()
    }
}

/// What one statement took.
#[derive(Clone, Copy, Debug)]
pub struct Statistics {
    elapsed: Duration,
    fallbacks: usize,
    /// In all, and read.
    files: Option<(u64, u64)>,
    bytes_read: u64,
    spilled_bytes: u64,
}

impl Statistics {
    /// The time from parsing to the last row.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    /// How many plan nodes and expressions DataFusion ran itself.
    pub fn fallbacks(&self) -> usize {
        self.fallbacks
    }

    /// The files in the tables that Photic scanned, once for each scan. None without Photic.
    pub fn files_total(&self) -> Option<u64> {
        self.files.map(|(total, _)| total)
    }

    /// How many of those files were not ruled out unopened. None without Photic.
    pub fn files_read(&self) -> Option<u64> {
        self.files.map(|(_, read)| read)
    }

    /// The bytes fetched from Parquet files.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read
    }

    /// The bytes that operators wrote to disk for lack of memory.
    pub fn spilled_bytes(&self) -> u64 {
        self.spilled_bytes
    }

    fn add(&mut self, node: &dyn ExecutionPlan) {
        let Some(ours) = node.downcast_ref::<PhoticExec>() else {
            let metrics = node.metrics().unwrap_or_default();
            self.spilled_bytes += metrics.spilled_bytes().unwrap_or(0) as u64;
            let scanned = metrics.sum_by_name("bytes_scanned");
            self.bytes_read += scanned.map_or(0, |bytes| bytes.as_usize() as u64);
            self.fallbacks += 1;
            return;
        };
        if let Some((profile, (total, read))) = ours.profile().zip(self.files) {
            self.files = Some((total + profile.files_total(), read + profile.files_read()));
            self.bytes_read += profile.bytes_read();
            self.spilled_bytes += profile.spilled_bytes();
        }
    }
}
