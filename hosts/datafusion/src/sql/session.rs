//! A session: its settings, and its named tables.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};
use parking_lot::Mutex;
use photic::{Dataset, IntoLocation, Location, OpenOptions, StorageOptions, Table, WriteOptions};
use photic_expr::Dialect;
use photic_formats::{FileFormat, FileReader, Input};
use photic_integrations::iceberg::UniForm;
use photic_integrations::lineage::LineageFile;
use photic_integrations::warehouse::{Names, Warehouse};
use photic_operators::Executor;

use super::dialect::{self, SqlDialect};
use super::engine::{Engine, TableReader};
use super::error::Error;
use super::struct_fields::StructFields;
use super::tables::{DeltaTable, Refresh};
use super::unopened::Unopened;
use super::versions::VersionedPlanner;
use super::{bind, functions};
use crate::embed::host_sql::rules;
use crate::embed::memory;
use crate::embed::planner::PhoticPlanner;

/// Named tables, and an engine that runs SQL over them. It needs a tokio runtime.
///
/// It speaks Spark's SQL in ANSI mode, unless you [choose](Self::with_dialect) DataFusion's. Both have
/// Delta's statements.
///
/// ```
/// # use photic_datafusion::{Error, Session};
/// # #[tokio::main] async fn main() -> Result<(), Error> {
/// let session = Session::new();
/// let mut rows = session.sql("select 0.1 + 0.2 = 0.3").await?;
/// assert_eq!(rows.collect_batches().await?[0].num_rows(), 1);
/// assert_eq!(rows.statistics().fallbacks(), 0);
/// # Ok(()) }
/// ```
pub struct Session {
    pub(super) context: SessionContext,
    /// None if DataFusion runs everything itself.
    pub(super) planner: Option<PhoticPlanner>,
    pub(super) engine: Engine,
    pub(super) storage: StorageOptions,
    pub(super) open: OpenOptions,
    /// The tables that it has made shallow clones of.
    pub(super) clone_sources: Mutex<Vec<Location>>,
    pub(super) write: WriteOptions,
    #[cfg(feature = "unity")]
    pub(super) catalog: Option<photic_integrations::unity::Catalog>,
    pub(super) lineage: Option<LineageFile>,
    pub(super) warehouse: Option<Warehouse>,
    /// The warehouse's names, when its views were last taken.
    pub(super) followed: Mutex<Arc<Names>>,
    pub(super) reader: FileReader,
    pub(super) rerun_deadline: Duration,
    /// Where the named tables are that are files.
    pub(super) files: Mutex<HashMap<String, Location>>,
    /// Where the named tables are that have no log.
    pub(super) locations: Mutex<HashMap<String, Location>>,
    /// The tables that the rows of named providers were computed from.
    pub(super) sources: Mutex<HashMap<String, Vec<Table>>>,
}

impl Session {
    /// A session that runs on Photic, on rayon's global pool.
    pub fn new() -> Self {
        Self::with_executor(Executor::new())
    }

    /// A session that runs on Photic, on `executor`. Fallbacks share its memory budget.
    pub fn with_executor(executor: Executor) -> Self {
        let mut config = config(executor.threads());
        config.options_mut().explain.physical_plan_only = true;
        let planner = PhoticPlanner::new().with_executor(executor.clone());
        let mut state = SessionStateBuilder::new_with_default_features()
            .with_config(config)
            .with_runtime_env(memory::runtime_of(&executor))
            .with_query_planner(Arc::new(VersionedPlanner(planner.clone())));
        rules::add_to(&mut state);
        Self::build(state, Some(planner), Engine { executor, reader: None })
    }

    /// A session whose queries are left to DataFusion's optimizer and operators, over the scans that
    /// `reader` gives. They take the threads, memory budget and spill folder of `executor`.
    pub fn with_reader(executor: Executor, reader: Arc<dyn TableReader>) -> Self {
        let state = SessionStateBuilder::new_with_default_features()
            .with_config(config(executor.threads()))
            .with_runtime_env(memory::runtime_of(&executor));
        Self::build(state, None, Engine { executor, reader: Some(reader) })
    }

    fn build(
        mut state: SessionStateBuilder,
        planner: Option<PhoticPlanner>,
        engine: Engine,
    ) -> Self {
        state.relation_planners().get_or_insert_default().push(Arc::new(bind::Queries));
        state.expr_planners().get_or_insert_default().insert(0, Arc::new(StructFields));
        functions::extend(&mut state);
        let mut state = state.build();
        SqlDialect::default().configure(&mut state);
        Self {
            context: state.into(),
            planner,
            engine,
            storage: StorageOptions::new(),
            open: OpenOptions::new(),
            clone_sources: Mutex::default(),
            write: WriteOptions::new(),
            #[cfg(feature = "unity")]
            catalog: None,
            lineage: None,
            warehouse: None,
            rerun_deadline: Duration::from_secs(60),
            followed: Mutex::default(),
            reader: FileReader::new(),
            files: Mutex::default(),
            locations: Mutex::default(),
            sources: Mutex::default(),
        }
    }

    /// Speaks `dialect` from now on. Call it once, before any statement.
    #[must_use]
    pub fn with_dialect(self, dialect: SqlDialect) -> Self {
        dialect.configure(&mut self.context.state_ref().write());
        self
    }

    /// Whose SQL it speaks.
    pub fn dialect(&self) -> SqlDialect {
        SqlDialect::of(self.context.state_ref().read().config_options())
    }

    /// Reaches the locations that statements give with `options`.
    #[must_use]
    pub fn with_storage_options(self, options: StorageOptions) -> Self {
        Self { storage: options, ..self }
    }

    /// Opens every location with `options`, which should name no version or time.
    #[must_use]
    pub fn with_open_options(self, options: OpenOptions) -> Self {
        Self { open: options, ..self }
    }

    pub(super) fn opener(&self) -> OpenOptions {
        self.clone_sources
            .lock()
            .iter()
            .cloned()
            .fold(self.open.clone(), OpenOptions::allow_files_under)
    }

    /// Reads the files that statements name with the options and the watcher of `reader`.
    #[must_use]
    pub fn with_file_reader(self, reader: FileReader) -> Self {
        Self { reader, ..self }
    }

    /// What it reads files with.
    pub fn file_reader(&self) -> FileReader {
        self.reader.clone().with_open_options(self.opener()).with_executor(&self.engine.executor)
    }

    /// Starts every write from `options`: its codec and file size, say.
    #[must_use]
    pub fn with_write_options(self, options: WriteOptions) -> Self {
        Self { write: options, ..self }
    }

    /// Writes an OpenLineage run to `file` for each statement.
    #[must_use]
    pub fn with_lineage(self, file: LineageFile) -> Self {
        Self { lineage: Some(file), ..self }
    }

    /// The options that a `Session` writes with. They have its executor and [`UniForm`], so they
    /// also serve for calls on a [`Table`].
    pub fn write_options(&self) -> WriteOptions {
        let options = self.write.clone().after_commit(Arc::new(UniForm::new()));
        let zone = dialect::time_zone(self.context.state_ref().read().config_options()).to_owned();
        let in_zone = Dialect::spark()
            .with_time_zone(&zone)
            .ok()
            .filter(|_| zone != "UTC" && self.dialect() == SqlDialect::Spark);
        in_zone
            .into_iter()
            .fold(options, WriteOptions::or_evaluator)
            .executor(self.engine.executor.clone())
    }

    /// The DataFusion session underneath, for adding functions and other kinds of table.
    pub fn context(&self) -> &SessionContext {
        &self.context
    }

    /// Names a Delta table, or a file, a folder or a glob of CSV, JSON or Parquet, in place of any table of
    /// that name. Each statement sees the newest version of a Delta table.
    pub async fn register(&self, name: &str, location: impl IntoLocation) -> Result<(), Error> {
        let (reader, own) = (self.file_reader(), TableReference::bare(name.to_lowercase()));
        let files = match reader.find(location).await? {
            Input::Table(table) => return self.name_table(own, table, Refresh::EachStatement),
            Input::Files(files) => files,
        };
        let location = files.location().clone();
        if files.format() != FileFormat::Parquet {
            self.name_provider(own, Arc::new(Unopened::Text(files.into())))?;
        } else if self.engine.reader.is_some() {
            self.name_dataset(name, &self.open.open_dataset(&location).await?, Refresh::Never)
                .await?;
        } else {
            self.name_provider(own, self.engine.of_plan(reader.read(files).await?.query()?))?;
        }
        self.note_location(name, &location);
        self.files.lock().insert(name.to_lowercase(), location);
        Ok(())
    }

    /// How long an `UPDATE`, `DELETE`, `MERGE` or `OPTIMIZE` that has lost to another writer goes on being
    /// run again. The default is a minute. With zero, its first conflict is an error.
    #[must_use]
    pub fn with_rerun_deadline(self, rerun_deadline: Duration) -> Self {
        Self { rerun_deadline, ..self }
    }

    /// Names what is already open. A Delta table stays at its version, and takes no changes.
    pub async fn register_fixed(&self, name: &str, dataset: &Dataset) -> Result<(), Error> {
        self.name_dataset(name, dataset, Refresh::Never).await
    }

    /// Names a table that stays at its version until a statement changes it. The change starts from
    /// the newest version.
    pub fn register_table(&self, name: &str, table: Table) -> Result<(), Error> {
        self.name_table(TableReference::bare(name.to_lowercase()), table, Refresh::OnChange)
    }

    /// Names any of DataFusion's tables, as [`register`](Self::register) would.
    pub fn register_provider(
        &self,
        name: &str,
        table: Arc<dyn TableProvider>,
    ) -> Result<(), Error> {
        self.name_provider(TableReference::bare(name.to_lowercase()), table)
    }

    /// Says where the rows of a [provider](Self::register_provider) are, for lineage.
    pub fn note_location(&self, name: &str, location: &Location) {
        self.locations.lock().insert(name.to_lowercase(), location.clone());
    }

    /// Says which tables the rows of a [provider](Self::register_provider) were computed from. To
    /// overwrite one of those with them is a conflict if its rows have changed since.
    pub fn note_sources(&self, name: &str, sources: Vec<Table>) {
        self.sources.lock().insert(name.to_lowercase(), sources);
    }

    /// Forgets where the rows of this name are and come from, as it is to stand for something else.
    pub fn forget_origins(&self, name: &str) {
        self.locations.lock().remove(name);
        self.files.lock().remove(name);
        self.sources.lock().remove(name);
    }

    /// Parses a path or a URL, which is then reached with the session's storage options.
    pub fn locate(&self, location: &str) -> Result<Location, Error> {
        Ok(Location::parse_with(location, &self.storage).map_err(photic::Error::from)?)
    }

    async fn name_dataset(
        &self,
        name: &str,
        dataset: &Dataset,
        refresh: Refresh,
    ) -> Result<(), Error> {
        let name = TableReference::bare(name.to_lowercase());
        if let Some(table) = dataset.as_table() {
            return self.name_table(name, table.clone(), refresh);
        }
        let provider = self.engine.provider(name.table(), dataset, &self.context.state()).await?;
        self.name_provider(name.clone(), provider)?;
        self.note_location(name.table(), dataset.location());
        Ok(())
    }

    pub(super) fn name_table(
        &self,
        name: TableReference,
        table: Table,
        refresh: Refresh,
    ) -> Result<(), Error> {
        let table = DeltaTable::new(name.table(), table, self.engine.clone(), refresh);
        self.name_provider(name, Arc::new(table))
    }

    pub(super) fn name_provider(
        &self,
        name: TableReference,
        table: Arc<dyn TableProvider>,
    ) -> Result<(), Error> {
        self.forget_origins(name.table());
        self.context.deregister_table(name.clone())?;
        self.context.register_table(name, table)?;
        Ok(())
    }
}

impl Default for Session {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("planner", &self.planner).finish_non_exhaustive()
    }
}

fn config(threads: usize) -> SessionConfig {
    let mut config =
        SessionConfig::new().with_target_partitions(threads).with_information_schema(true);
    config.options_mut().sql_parser.parse_float_as_decimal = true;
    // A sorted subquery or view that is only selected from should stay sorted.
    config.options_mut().sql_parser.enable_subquery_sort_elimination = false;
    // Without a zone, `TIMESTAMP WITH TIME ZONE` is not an instant.
    config.options_mut().execution.time_zone = "UTC".parse().ok();
    config
}
