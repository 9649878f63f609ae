//! The statement layer: SQL text in, Arrow batches and statistics out.

mod assign;
mod baseline;
mod bind;
#[cfg_attr(not(feature = "unity"), path = "catalog/absent.rs")]
mod catalog;
mod characters;
mod coercion;
mod copy;
mod corrections;
mod decisions;
mod error;
mod execution;
mod feed;
mod functions;
mod lineage;
mod members;
mod names;
mod nodes;
mod rows;
mod rules;
mod script;
mod simplify;
mod size;
mod spark;
mod statement;
mod stream;
mod subquery;
mod tables;
mod time_travel;
mod versions;
mod walk;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};
use futures::future::BoxFuture;
use parking_lot::Mutex;
use photic::{Dataset, IntoLocation, Location, OpenOptions, StorageOptions, Table, WriteOptions};
use photic_integrations::iceberg::UniForm;
use photic_integrations::lineage::LineageFile;
use photic_operators::Executor;

pub use self::assign::{parse_date, parse_timestamp};
pub use self::error::Error;
use self::execution::Execution;
pub(crate) use self::functions::Hidden;
use self::members::Members;
pub use self::rows::{Rows, Statistics};
pub use self::script::split_script;
use self::spark::SparkRules;
use self::statement::{Statement, parse_all};
pub use self::stream::SqlStream;
use self::tables::{DeltaTable, Engine, Moves};
pub(crate) use self::versions::Versions;
use crate::{PhoticPlanner, memory};

/// Named tables, and an engine that runs SQL over them. It needs a tokio runtime.
///
/// The dialect is DataFusion's, with Delta's statements added. Names match regardless of case, and
/// a literal such as `0.2` is a decimal.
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
    context: SessionContext,
    /// None if DataFusion runs everything itself.
    planner: Option<PhoticPlanner>,
    engine: Engine,
    storage: StorageOptions,
    open: OpenOptions,
    write: WriteOptions,
    #[cfg(feature = "unity")]
    catalog: Option<photic_integrations::unity::Catalog>,
    lineage: Option<LineageFile>,
    /// Where the named tables are that have no log.
    places: Mutex<HashMap<String, Location>>,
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
        let planner = planner.with_host_rules(rules::for_host_operators);
        let state = SessionStateBuilder::new_with_default_features()
            .with_config(config)
            .with_runtime_env(memory::runtime_of(&executor))
            .with_optimizer_rules(rules::for_the_context().rules)
            .with_query_planner(Arc::new(planner.clone()));
        Self::build(state, Some(planner), Engine::Photic(executor))
    }

    /// A session that runs on DataFusion's own Parquet reader and operators, as a baseline.
    /// Each query is split `threads` ways.
    pub fn without_photic(threads: usize) -> Self {
        let state = SessionStateBuilder::new_with_default_features();
        Self::build(state.with_config(config(threads.max(1))), None, Engine::DataFusion)
    }

    /// As [`Self::without_photic`], with the threads, memory budget and spill folder of `executor`.
    pub fn without_photic_like(executor: &Executor) -> Self {
        let state = SessionStateBuilder::new_with_default_features()
            .with_config(config(executor.threads()))
            .with_runtime_env(memory::runtime_of(executor));
        let writing = WriteOptions::new().executor(executor.clone());
        Self::build(state, None, Engine::DataFusion).with_write_options(writing)
    }

    fn build(
        mut state: SessionStateBuilder,
        planner: Option<PhoticPlanner>,
        engine: Engine,
    ) -> Self {
        state.relation_planners().get_or_insert_default().push(Arc::new(bind::Queries));
        state.expr_planners().get_or_insert_default().insert(0, Arc::new(Members));
        functions::extend(&mut state);
        Self {
            context: state.build().into(),
            planner,
            engine,
            storage: StorageOptions::new(),
            open: OpenOptions::new(),
            write: WriteOptions::new(),
            #[cfg(feature = "unity")]
            catalog: None,
            lineage: None,
            places: Mutex::default(),
        }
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

    /// The options that this session writes with. They have its executor, an evaluator of CHECK
    /// constraints and generated columns, and [`UniForm`], so they also serve for calls on a [`Table`].
    pub fn write_options(&self) -> WriteOptions {
        let options = self.write.clone().evaluator(Arc::new(SparkRules(self.context.clone())));
        let options = options.after_commit(Arc::new(UniForm::new()));
        match &self.engine {
            Engine::Photic(executor) => options.executor(executor.clone()),
            Engine::DataFusion => options,
        }
    }

    /// The DataFusion session underneath, for adding functions and other kinds of table.
    pub fn context(&self) -> &SessionContext {
        &self.context
    }

    /// Names a Delta table, a Parquet file or a folder of them, in place of any table of that
    /// name. Each statement sees the newest version of a Delta table.
    pub async fn register(&self, name: &str, location: impl IntoLocation) -> Result<(), Error> {
        self.name_dataset(name, &self.open.open_dataset(location).await?, Moves::WithEachStatement)
            .await
    }

    /// Names what is already open. A Delta table stays at its version, and takes no changes.
    pub async fn register_fixed(&self, name: &str, dataset: &Dataset) -> Result<(), Error> {
        self.name_dataset(name, dataset, Moves::Never).await
    }

    /// Names a table that stays at its version until a statement changes it, from the newest.
    #[doc(hidden)]
    pub fn register_table(&self, name: &str, table: Table) -> Result<(), Error> {
        self.name_table(TableReference::bare(name.to_lowercase()), table, Moves::WhenChanged)
    }

    /// Names any of DataFusion's tables, as [`register`](Self::register) would.
    #[doc(hidden)]
    pub fn register_provider(
        &self,
        name: &str,
        table: Arc<dyn TableProvider>,
    ) -> Result<(), Error> {
        self.name_provider(TableReference::bare(name.to_lowercase()), table)
    }

    /// Says where a table that has been named by other means is, for lineage.
    #[doc(hidden)]
    pub fn note_location(&self, name: &str, location: &Location) {
        self.places.lock().insert(name.to_lowercase(), location.clone());
    }

    /// Runs one statement. A query runs as its rows are read, and a change is committed before
    /// this returns. See [`split_script`] for several.
    pub async fn sql(&self, sql: &str) -> Result<Rows, Error> {
        self.run(sql).await
    }

    /// Reads a condition on the columns of `schema`, for [`WriteOptions::replace_where`].
    pub async fn predicate(&self, schema: &SchemaRef, sql: &str) -> Result<photic::Expr, Error> {
        let mut execution = Execution::new(self);
        let condition = parse_all(sql, execution.state(), |host| Ok(host.parser.parse_expr()?))?;
        execution.predicate("target", schema, condition).await
    }

    /// A future is compiled by each crate that polls it. Behind a box it is compiled once, here.
    fn run<'a>(&'a self, sql: &'a str) -> BoxFuture<'a, Result<Rows, Error>> {
        Box::pin(async move {
            let mut execution = Execution::new(self);
            execution.start_lineage(None, sql)?;
            let outcome = async {
                match catalog::prepare(sql, &mut execution).await? {
                    Some(rows) => Ok(rows),
                    None => Statement::parse(sql, execution.state())?.run(&mut execution).await,
                }
            };
            let outcome = outcome.await;
            execution.finish(outcome)
        })
    }

    /// `location`, reached with the session's storage options.
    #[doc(hidden)]
    pub fn locate(&self, location: &str) -> Result<Location, Error> {
        Ok(Location::parse_with(location, &self.storage).map_err(photic::Error::from)?)
    }

    async fn name_dataset(&self, name: &str, dataset: &Dataset, moves: Moves) -> Result<(), Error> {
        let name = TableReference::bare(name.to_lowercase());
        if let Some(table) = dataset.as_table() {
            return self.name_table(name, table.clone(), moves);
        }
        let provider = self.engine.provider(name.table(), dataset, &self.context.state()).await?;
        self.name_provider(name.clone(), provider)?;
        self.note_location(name.table(), dataset.location());
        Ok(())
    }

    fn name_table(&self, name: TableReference, table: Table, moves: Moves) -> Result<(), Error> {
        let table = DeltaTable::new(name.table(), table, self.engine.clone(), moves);
        self.name_provider(name, Arc::new(table))
    }

    fn name_provider(
        &self,
        name: TableReference,
        table: Arc<dyn TableProvider>,
    ) -> Result<(), Error> {
        self.places.lock().remove(name.table());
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
