//! A write: whole, or in the stages that a cluster takes.

use std::collections::HashMap;

use futures::channel::mpsc;
use futures::{SinkExt, Stream, StreamExt, stream};
use photic::arrow::array::RecordBatch;
use photic::arrow::datatypes::{DataType, FieldRef, Fields, Schema, SchemaRef};
use photic::arrow::error::ArrowError;
use photic::host::{StagedWrite, allowing_nulls, columns_of_write};
use photic::txlog::same_name;
use photic::{ErrorKind, IntoBatch, Location, WriteMode, WriteOptions};
use photic_datafusion::formats::{Guess, Input};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::capsule;
use crate::engine::{Engine, Storage, locate};
use crate::error::{Error, Result};
use crate::nested::{with_leaves, with_type};
use crate::rows::{Report, report};
use crate::table::Table;
use crate::task::{Task, run};

/// Batches that may wait for the writer.
const QUEUED_BATCHES: usize = 4;

/// The attributes of Python's `WriteSpec`.
#[derive(Clone, FromPyObject)]
struct Spec {
    location: String,
    storage: Storage,
    mode: String,
    merge_schema: bool,
    partition_by: Vec<String>,
    cluster_by: Vec<String>,
    configuration: HashMap<String, String>,
    predicate: Option<String>,
    target_file_size: Option<usize>,
    batch: Option<(String, i64)>,
}

#[pyclass(frozen, module = "photic._native")]
#[derive(Clone)]
pub(crate) struct Write {
    engine: Engine,
    location: Location,
    storage: Storage,
    mode: WriteMode,
    options: WriteOptions,
    predicate: Option<String>,
    merge_schema: bool,
}

#[pymethods]
impl Write {
    #[new]
    fn new(engine: Engine, spec: Spec) -> Result<Self> {
        let mode = match spec.mode.as_str() {
            "error" => WriteMode::ErrorIfExists,
            "append" => WriteMode::Append,
            "overwrite" => WriteMode::Overwrite,
            "replace" => WriteMode::Replace,
            other => return Err(Error::invalid(format!("there is no mode `{other}`; check it"))),
        };
        let mut options = engine.session().write_options().merge_schema(spec.merge_schema);
        options = options
            .keeping_definition()
            .partition_by(spec.partition_by)
            .cluster_by(spec.cluster_by);
        options = spec
            .configuration
            .into_iter()
            .fold(options, |it, (key, value)| it.property(key, value));
        options = spec.target_file_size.into_iter().fold(options, WriteOptions::target_file_size);
        options = spec.batch.into_iter().fold(options, |it, (app, batch)| it.batch(app, batch));
        let location = locate(&spec.location, spec.storage.clone())?;
        Ok(Self {
            engine,
            location,
            storage: spec.storage,
            mode,
            options,
            predicate: spec.predicate,
            merge_schema: spec.merge_schema,
        })
    }

    fn location(&self) -> String {
        self.location.to_string()
    }

    /// The rows were computed from `read`.
    fn run(
        &self,
        py: Python<'_>,
        rows: &Bound<'_, PyCapsule>,
        read: Vec<Table>,
    ) -> PyResult<Report> {
        let write = self.clone();
        feed(py, rows, |schema, batches| async move {
            Ok(report(write.whole(write.existing().await?, schema, batches, read).await?))
        })
    }

    /// Writes the rows of the files at `path`, whose text is read in the table's types. Gives their notes too.
    fn load(
        &self,
        py: Python<'_>,
        path: &str,
        read: Vec<Table>,
    ) -> PyResult<(Report, Vec<String>)> {
        let (write, location) = (self.clone(), locate(path, self.storage.clone())?);
        run(py, async move {
            let guess = Guess::new();
            match write.files(&location, Some(&guess), read.clone()).await {
                Err(_) if guess.may_be_wrong() => write.files(&location, None, read).await,
                outcome => outcome,
            }
        })
    }

    /// `like` has the columns of the rows, here and in the later stages.
    fn plan(&self, py: Python<'_>, like: &Bound<'_, PyCapsule>) -> PyResult<String> {
        let write = self.staged(&capsule::import(like)?.schema());
        run(py, async move { Ok(write.plan().await?) })
    }

    fn part(&self, py: Python<'_>, plan: String, rows: &Bound<'_, PyCapsule>) -> PyResult<String> {
        feed(py, rows, |schema, batches| {
            let write = self.staged(&schema);
            async move { Ok(write.part(&plan, batches).await?) }
        })
    }

    fn commit(
        &self,
        py: Python<'_>,
        plan: String,
        like: &Bound<'_, PyCapsule>,
        parts: Vec<String>,
    ) -> PyResult<Report> {
        let write = self.staged(&capsule::import(like)?.schema());
        run(py, async move { Ok(report(write.commit(&plan, &parts).await?)) })
    }

    fn discard(&self, py: Python<'_>, parts: Vec<String>) -> PyResult<()> {
        let write = self.staged(&Schema::empty());
        run(py, async move { Ok(write.discard(&parts).await?) })
    }
}

impl Write {
    fn staged(&self, schema: &Schema) -> StagedWrite {
        let columns = Schema::new(schema.fields().iter().map(allowing_nulls).collect::<Fields>());
        StagedWrite::new(self.location.clone(), self.mode, columns, self.options.clone())
    }

    async fn existing(&self) -> Result<Option<photic::Table>> {
        match self.engine.open_options().open(&self.location).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            opened => Ok(Some(opened?)),
        }
    }

    async fn files(
        &self,
        location: &Location,
        guess: Option<&Guess>,
        read: Vec<Table>,
    ) -> Result<(Report, Vec<String>)> {
        let (existing, reader) = (self.existing().await?, self.engine.session().file_reader());
        let Input::Files(files) = reader.find(location).await? else {
            return Err(Error::invalid(format!("{location} is a table; open it with Table()")));
        };
        let kept = existing.as_ref().filter(|_| self.mode != WriteMode::Replace);
        let known = kept.map(|it| it.schema().fields().clone()).unwrap_or_default();
        let options = reader.options().clone().merge_schema(self.merge_schema);
        let files = reader.with_options(options).with_guess(guess).read_like(files, &known).await?;
        let rows = self.engine.executor().run(&files.query()?).map_err(photic::Error::from)?;
        let rows = rows.map(|batch| batch.map_err(photic::Error::from));
        let written = self.whole(existing, files.schema(), rows, read).await?;
        Ok((report(written), files.notes().to_vec()))
    }

    async fn whole(
        &self,
        existing: Option<photic::Table>,
        schema: SchemaRef,
        batches: impl Stream<Item = impl IntoBatch>,
        read: Vec<Table>,
    ) -> Result<photic::Written> {
        let Self { engine, location, mode, options, predicate, merge_schema, .. } = self.clone();
        let read = Vec::from_iter(read.into_iter().map(|Table(table)| table));
        let behind = match existing.as_ref().filter(|_| mode != WriteMode::Append) {
            Some(newest) => newest.version_behind(&read).await?,
            None => None,
        };
        let options = read.iter().fold(options, WriteOptions::input);
        let mut options = options.pinned().input_reads_table(behind.is_some());
        let existing = behind.or(existing);
        let known = existing.as_ref().map(|table| table.schema().fields().clone());
        let schema = Schema::new(typed_fields(schema.fields(), &known.unwrap_or_default()));
        if let Some(sql) = predicate {
            let columns = columns_of_write(&location, existing.as_ref(), &schema, merge_schema)?;
            options = options.replace_where(engine.session().predicate(&columns, &sql).await?);
        }
        Ok(match existing {
            Some(mut table) => table.write(mode, &schema, batches, &options).await?,
            None => options.write(location, mode, &schema, batches).await?,
        })
    }
}

/// `fields` with a type for each that has only NULLs: that of the table's `known` one, or else text.
fn typed_fields(fields: &Fields, known: &Fields) -> Fields {
    let known = |name: &str| known.iter().find(|it| same_name(it.name(), name));
    fields.iter().map(|field| typed(field, known(field.name()))).collect()
}

fn typed(field: &FieldRef, known: Option<&FieldRef>) -> FieldRef {
    use DataType::{LargeList, List, Null, Struct, Utf8};
    let data_type = match (field.data_type(), known.map(|it| it.data_type())) {
        (Null, Some(known)) => known.clone(),
        (Struct(fields), Some(Struct(known))) => Struct(typed_fields(fields, known)),
        (List(it) | LargeList(it), Some(List(known))) => List(typed(it, Some(known))),
        (_, Some(_)) => return field.clone(),
        (_, None) => return with_leaves(field, &|leaf| leaf.is_null().then_some(Utf8)),
    };
    with_type(field, data_type)
}

type Batches = std::pin::Pin<Box<dyn Stream<Item = Result<RecordBatch, ArrowError>> + Send>>;

/// Runs `work` on the batches of `rows`. They are read on this thread, since a Python generator or a
/// database's cursor may be behind them.
fn feed<T: Send + 'static, Work: Future<Output = Result<T>> + Send + 'static>(
    py: Python<'_>,
    rows: &Bound<'_, PyCapsule>,
    work: impl FnOnce(SchemaRef, Batches) -> Work,
) -> PyResult<T> {
    let mut rows = capsule::import(rows)?;
    let (mut sender, receiver) = mpsc::channel(QUEUED_BATCHES);
    // None marks the end. Input that merely stops must never pass for the whole.
    let cut_short =
        stream::once(async { Some(Err(ArrowError::CDataInterface("interrupted".into()))) });
    let batches = receiver.chain(cut_short).scan((), |(), item| std::future::ready(item));
    let mut task = Task::spawn(work(rows.schema(), Box::pin(batches)))?;
    loop {
        let next = capsule::next(py, &mut rows)?.map(Ok);
        let is_last = next.is_none();
        if py.detach(|| futures::executor::block_on(sender.send(next))).is_err() || is_last {
            return Ok(task.wait(py)??);
        }
    }
}
