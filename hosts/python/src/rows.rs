//! A statement's result.
//!
//! Its start is read at once and kept. So most errors are raised by the call that caused them, and a
//! result of modest size can be read any number of times. The rest streams to the first that asks.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread::{self, ThreadId};

use futures::TryStreamExt;
use parking_lot::Mutex;
use photic::Written;
use photic::arrow::array::{RecordBatch, RecordBatchReader};
use photic::arrow::datatypes::{Schema, SchemaRef};
use photic::arrow::error::ArrowError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::capsule::{self, Batches};
use crate::error::{Error, Result};
use crate::table::Table;
use crate::task::Task;

/// A reader gets batches in runs of about this size, since each run costs a trip between threads.
const RUN_BYTES: usize = 1 << 20;

#[pyclass(frozen, module = "photic._native")]
pub(crate) struct ResultRows(Arc<Shared>);

struct Shared {
    schema: SchemaRef,
    start: Vec<RecordBatch>,
    /// None if the start is all. Empty once a reader has taken it.
    rest: Option<Mutex<Option<photic_datafusion::Rows>>>,
    written: Option<Written>,
    sources: Vec<photic::Table>,
    notes: Vec<String>,
    unsaved: Option<String>,
    /// Freeing Python's buffers takes the GIL, which a reader may hold while it waits for a worker.
    /// So no worker may hold the last reference to them.
    _inputs: Vec<RecordBatch>,
}

type Run = (Vec<RecordBatch>, Option<photic_datafusion::Rows>);

/// Reads about `bytes`, and gives `rows` back unless they have ended.
async fn read(mut rows: photic_datafusion::Rows, bytes: usize) -> Result<Run> {
    let (mut batches, mut size) = (Vec::new(), 0);
    while size < bytes {
        let Some(batch) = rows.try_next().await? else { return Ok((batches, None)) };
        // Batches may be slices of one array, and are not charged for all of it.
        let sizes = batch.columns().iter().map(|it| it.to_data().get_slice_memory_size());
        size += sizes.sum::<Result<usize, _>>()?.max(batch.num_rows());
        batches.push(batch);
    }
    Ok((batches, Some(rows)))
}

impl ResultRows {
    /// Reads about `kept_bytes` of `rows`, whose query reads `inputs`. `notes` are of earlier statements.
    pub(crate) async fn start(
        rows: photic_datafusion::Rows,
        kept_bytes: usize,
        inputs: Vec<RecordBatch>,
        mut notes: Vec<String>,
    ) -> Result<Self> {
        // A Parquet file's own metadata, such as pandas's, does not describe the result.
        let schema = Arc::new(Schema::new(rows.schema().fields().clone()));
        let (written, sources) = (rows.written().cloned(), rows.sources().to_vec());
        let unsaved = rows.unsaved().map(str::to_owned);
        notes.extend_from_slice(rows.notes());
        let (start, rest) = read(rows, kept_bytes).await?;
        let _inputs = if rest.is_some() { inputs } else { Vec::new() };
        let rest = rest.map(|rest| Some(rest).into());
        Ok(Self(Arc::new(Shared {
            schema,
            start,
            rest,
            written,
            sources,
            notes,
            unsaved,
            _inputs,
        })))
    }
}

impl ResultRows {
    fn reader(&self) -> Reader {
        let (batches, owner) = (self.0.start.clone().into_iter(), thread::current().id());
        Reader { batches, rest: Rest::Untouched, owner, shared: self.0.clone() }
    }
}

/// A result's batches, as an iterator of Python's.
#[pyclass(frozen, module = "photic._native")]
struct EachBatch(Mutex<Reader>);

#[pymethods]
impl EachBatch {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&self) -> Result<Option<Batches>> {
        let busy = || Error::invalid("two threads are reading one iterator; give each its own");
        let mut reader = self.0.try_lock().ok_or_else(busy)?;
        // Whichever thread asks is Python's, and must not wait with the GIL.
        reader.owner = thread::current().id();
        Ok(reader.next_batch()?.map(|batch| Batches(reader.schema(), vec![batch])))
    }
}

#[pymethods]
impl ResultRows {
    fn schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        capsule::of_schema(py, &self.0.schema)
    }

    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        capsule::of_stream(py, self.reader())
    }

    fn batches(&self) -> EachBatch {
        EachBatch(self.reader().into())
    }

    /// The first `rows` of those that are kept.
    fn head(&self, mut rows: usize) -> Batches {
        let first = |batch: &RecordBatch| {
            let part = batch.slice(0, batch.num_rows().min(rows));
            rows -= part.num_rows();
            Some(part).filter(|it| it.num_rows() > 0)
        };
        Batches(self.0.schema.clone(), self.0.start.iter().filter_map(first).collect())
    }

    /// None unless all are kept.
    fn count(&self) -> Option<usize> {
        self.0.rest.is_none().then(|| self.0.start.iter().map(RecordBatch::num_rows).sum())
    }

    fn names(&self) -> Vec<String> {
        self.0.schema.fields().iter().map(|field| field.name().clone()).collect()
    }

    fn notes(&self) -> Vec<String> {
        self.0.notes.clone()
    }

    fn unsaved(&self) -> Option<String> {
        self.0.unsaved.clone()
    }

    fn sources(&self) -> Vec<Table> {
        self.0.sources.iter().cloned().map(Table).collect()
    }

    fn written(&self) -> Option<Report> {
        self.0.written.clone().map(report)
    }
}

/// The table after a change, the fields of Python's `Written`, and what failed after the commit.
pub(crate) type Report = (Table, HashMap<&'static str, u64>, Vec<String>);

pub(crate) fn report(written: Written) -> Report {
    let figures = [
        ("version", written.version()),
        ("committed", written.is_committed().into()),
        ("rows_inserted", written.rows()),
        ("rows_updated", written.rows_updated()),
        ("rows_deleted", written.rows_deleted()),
        ("rows_copied", written.rows_copied()),
        ("files_added", written.files() as u64),
        ("files_removed", written.files_removed() as u64),
        ("deletion_vectors", written.deletion_vectors() as u64),
    ];
    (Table(written.table().clone()), figures.into(), written.warnings().to_vec())
}

struct Reader {
    batches: std::vec::IntoIter<RecordBatch>,
    rest: Rest,
    /// The thread of Python's that asked for the stream. Any other might wait for the GIL for ever.
    owner: ThreadId,
    shared: Arc<Shared>,
}

enum Rest {
    Untouched,
    Reading(Task<Run>),
    Ended,
    Failed(Error),
}

impl Reader {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while self.batches.len() == 0
            && self.refill().inspect_err(|error| self.rest = Rest::Failed(error.clone()))?
        {}
        Ok(self.batches.next())
    }

    /// Takes the next run. False at the end.
    fn refill(&mut self) -> Result<bool> {
        let task = match (std::mem::replace(&mut self.rest, Rest::Ended), &self.shared.rest) {
            (Rest::Failed(error), _) => return Err(error),
            (Rest::Ended, _) | (_, None) => return Ok(false),
            (Rest::Reading(task), _) => task,
            (Rest::Untouched, Some(rest)) => {
                let cause = "this result was too large to keep, and has been read";
                let taken = || Error::invalid(format!("{cause}; run the query again"));
                Task::spawn(read(rest.lock().take().ok_or_else(taken)?, RUN_BYTES))?
            }
        };
        let (batches, rest) = self.wait(task)?;
        self.batches = batches.into_iter();
        if let Some(rest) = rest {
            self.rest = Rest::Reading(Task::spawn(read(rest, RUN_BYTES))?);
        }
        Ok(true)
    }

    fn wait(&self, mut task: Task<Run>) -> Result<Run> {
        if thread::current().id() != self.owner {
            return task.join();
        }
        Python::attach(|py| {
            py.check_signals().and_then(|()| task.wait(py)).unwrap_or_else(|raised| {
                // Only text crosses the interface, so Ctrl-C is left to be raised once more.
                if raised.is_instance_of::<pyo3::exceptions::PyKeyboardInterrupt>(py) {
                    let _ = py.import("_thread").and_then(|it| it.call_method0("interrupt_main"));
                }
                Err(Error::new(photic::ErrorKind::Other, raised))
            })
        })
    }
}

impl Iterator for Reader {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        // The interface's messages end at a NUL.
        let as_text =
            |error: Error| ArrowError::ExternalError(error.message.replace('\0', r"\0").into());
        self.next_batch().map_err(as_text).transpose()
    }
}

impl RecordBatchReader for Reader {
    fn schema(&self) -> SchemaRef {
        self.shared.schema.clone()
    }
}
