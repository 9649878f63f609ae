//! Threads and a memory budget, and the calls that compute on them.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use photic::arrow::array::RecordBatch;
use photic::{
    Executor, Location, MemoryBudget, OpenOptions, StorageOptions, Version, WriteOptions,
};
use photic_datafusion::datafusion::datasource::MemTable;
use photic_datafusion::formats::FileReader;
use photic_datafusion::integrations::lineage::LineageFile;
use photic_datafusion::integrations::unity::Catalog;
use photic_datafusion::{Error, PhoticTable, Session, SqlDialect};
use pyo3::prelude::*;
use rayon::ThreadPoolBuilder;

use crate::capsule::Batches;
use crate::error::Result;
use crate::progress;
use crate::script::{Outcome, Script};
use crate::table::Table;
use crate::task::{no_threads, run};
use crate::zone::{Zone, covering};

pub(crate) type Storage = HashMap<String, String>;

#[pyclass(frozen, from_py_object, module = "photic._native")]
#[derive(Clone)]
pub(crate) struct Engine {
    executor: Executor,
    dialect: SqlDialect,
    open: OpenOptions,
    write: WriteOptions,
    catalog: Option<Catalog>,
    lineage: Option<LineageFile>,
    /// That of the Spark session whose SQL it runs.
    zone: Option<Zone>,
}

/// The attributes of Python's `Settings`.
#[derive(FromPyObject)]
struct Settings {
    threads: Option<NonZeroUsize>,
    memory_limit: Option<usize>,
    spill_dir: Option<PathBuf>,
    allow_external_files: bool,
    partition_time_zone: Option<String>,
    catalog: Option<String>,
    catalog_token: Option<String>,
    lineage: Option<PathBuf>,
    user: Option<String>,
    dialect: String,
}

/// What a name in SQL stands for.
#[derive(FromPyObject)]
pub(crate) enum Named {
    Location(String),
    Frame(Batches),
    /// With the tables that they were computed from.
    Result(Batches, Vec<Table>),
    /// With whether it takes changes.
    Table(Table, bool),
    Split(Table, String),
    /// For a library that takes two scans of one source to give their rows in one order.
    InOrder {
        #[pyo3(item)]
        in_order: Table,
    },
}

#[pymethods]
impl Engine {
    #[new]
    fn new(settings: Settings) -> Result<Self> {
        let Settings { threads, memory_limit, spill_dir, allow_external_files, .. } = settings;
        let connect = |url: String| Catalog::new(&url, settings.catalog_token.as_deref());
        let pool = ThreadPoolBuilder::new().num_threads(threads.map_or(0, NonZeroUsize::get));
        let pool = Arc::new(pool.thread_name(|_| "photic".into()).build().map_err(no_threads)?);
        let memory = memory_limit.map_or_else(MemoryBudget::default, MemoryBudget::new);
        let executor = Executor::new()
            .with_pool(pool.clone())
            .with_memory(memory)
            .with_watcher(progress::note_query);
        let executor = spill_dir.into_iter().fold(executor, Executor::with_spill_dir);
        let open = OpenOptions::new().pool(pool).allow_external_files(allow_external_files);
        Ok(Self {
            executor,
            dialect: settings.dialect.parse::<SqlDialect>()?,
            zone: None,
            write: settings.user.into_iter().fold(WriteOptions::new(), WriteOptions::user),
            catalog: settings.catalog.map(connect).transpose()?,
            lineage: settings.lineage.map(LineageFile::open).transpose()?,
            open: settings.partition_time_zone.into_iter().fold(open, OpenOptions::time_zone),
        })
    }

    fn with_file_size(&self, bytes: usize) -> Self {
        Self { write: self.write.clone().target_file_size(bytes), ..self.clone() }
    }

    fn in_zone(&self, name: &str) -> Result<Self> {
        let open = self.open.clone().time_zone(name);
        Ok(Self { zone: Some(Zone::new(name)?), open, ..self.clone() })
    }

    fn open(
        &self,
        py: Python<'_>,
        location: &str,
        version: Option<Version>,
        storage: Storage,
    ) -> PyResult<Table> {
        let open = version.into_iter().fold(self.open.clone(), OpenOptions::version);
        let location = locate(location, storage)?;
        run(py, async move { Ok(Table(open.open(location).await?)) })
    }

    fn sql(
        &self,
        py: Python<'_>,
        script: Script,
        tables: HashMap<String, Named>,
        storage: Storage,
    ) -> PyResult<Outcome> {
        let (engine, session) =
            (self.clone(), self.session_with(StorageOptions::from_iter(storage)));
        run(py, async move { script.run(&session, engine.register(tables, &session).await?).await })
    }

    /// The files of `table` that may have a row for `predicate`, in splits of about `bytes`. With
    /// no zone, they are those for any zone.
    fn splits(
        &self,
        py: Python<'_>,
        table: Table,
        predicate: Option<String>,
        bytes: u64,
    ) -> PyResult<Vec<String>> {
        let (engine, Table(table)) = (self.clone(), table);
        run(py, async move {
            let mut readings = Vec::new();
            if let Some(sql) = predicate {
                for zone in engine.zone.clone().map_or_else(Zone::extremes, |zone| vec![zone]) {
                    readings.push(zone.predicate(engine.session(), table.schema(), &sql).await?);
                }
            }
            let predicate = covering(&Vec::from_iter(&readings), table.schema());
            Ok(photic::host::splits(&table, predicate.as_ref(), bytes).await?)
        })
    }
}

impl Engine {
    pub(crate) fn session(&self) -> Session {
        Session::with_executor(self.executor.clone())
            .with_dialect(self.dialect)
            .with_file_reader(FileReader::new().with_watcher(progress::note_reading))
            .with_open_options(self.open.clone())
            .with_write_options(self.write.clone())
    }

    /// A session for the user's own statements.
    pub(crate) fn session_with(&self, storage: StorageOptions) -> Session {
        let catalog = self.catalog.clone().map(|it| it.with_storage_options(storage.clone()));
        let session = catalog.into_iter().fold(self.session(), Session::with_catalog);
        self.zone.iter().for_each(|zone| zone.apply(&session));
        self.lineage
            .iter()
            .cloned()
            .fold(session, Session::with_lineage)
            .with_storage_options(storage)
    }

    /// Names `tables`, and gives back any batches of Python's among them.
    pub(crate) async fn register(
        &self,
        tables: HashMap<String, Named>,
        session: &Session,
    ) -> Result<Vec<RecordBatch>> {
        let mut frames = Vec::new();
        for (name, table) in tables {
            frames.extend(table.register(&name, session, self).await?);
        }
        Ok(frames)
    }

    pub(crate) fn executor(&self) -> &Executor {
        &self.executor
    }

    pub(crate) fn open_options(&self) -> &OpenOptions {
        &self.open
    }
}

impl Named {
    /// Gives back any batches of Python's.
    async fn register(
        self,
        name: &str,
        session: &Session,
        engine: &Engine,
    ) -> Result<Vec<RecordBatch>> {
        match self {
            Self::Location(location) => session.register(name, session.locate(&location)?).await?,
            Self::Table(Table(table), true) => session.register_table(name, table)?,
            Self::Table(Table(table), false) => session.register_fixed(name, &table.into()).await?,
            Self::Split(Table(table), split) => {
                let rows = photic::host::read_split(&table, &split)?;
                let rows = engine.zone.iter().try_fold(rows, |rows, zone| zone.rows(rows))?;
                let rows = PhoticTable::new(rows).with_executor(engine.executor.clone());
                session.register_provider(name, Arc::new(rows))?;
            }
            Self::InOrder { in_order: Table(table) } => {
                let rows = photic::host::plan_over(&table.source().await?.in_order())?;
                let rows = PhoticTable::new(rows).with_executor(engine.executor.clone());
                session.register_provider(name, Arc::new(rows))?;
                session.note_location(name, table.snapshot().location());
            }
            Self::Frame(rows) => {
                session.register_provider(name, in_memory(&rows)?)?;
                return Ok(rows.1);
            }
            Self::Result(rows, sources) => {
                let sources = sources.into_iter().map(|Table(table)| table).collect();
                session.register_provider(name, in_memory(&rows)?)?;
                session.note_sources(name, sources);
                return Ok(rows.1);
            }
        }
        Ok(Vec::new())
    }
}

fn in_memory(Batches(schema, batches): &Batches) -> Result<Arc<MemTable>> {
    let rows = MemTable::try_new(schema.clone(), vec![batches.clone()]);
    Ok(Arc::new(rows.map_err(Error::from)?))
}

pub(crate) fn locate(location: &str, storage: Storage) -> Result<Location> {
    Ok(Location::parse_with(location, &StorageOptions::from_iter(storage))
        .map_err(photic::Error::from)?)
}
