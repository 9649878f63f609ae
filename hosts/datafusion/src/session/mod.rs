//! The statement layer: SQL text in, Arrow batches and statistics out.

mod baseline;
mod coercion;
mod corrections;
mod error;
mod names;
mod rows;
mod rules;
mod script;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::physical_plan::execute_stream;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion::sql::parser::Statement;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use photic::{Dataset, IntoLocation, Table};
use photic_operators::Executor;

pub use error::Error;
use names::Names;
pub use rows::{Rows, Statistics};
pub(crate) use rules::Unfolded;
pub use script::split_script;

use crate::{PhoticPlanner, PhoticTable};

/// Named tables, and an engine that runs SQL over them. It needs a tokio runtime.
///
/// The dialect is DataFusion's, except that names match regardless of case and that a literal
/// such as `0.2` is a decimal.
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
    /// The registered Delta tables, by name.
    tables: Mutex<BTreeMap<String, Table>>,
}

impl Session {
    /// A session that runs on Photic, on rayon's global pool.
    pub fn new() -> Self {
        Self::with_executor(Executor::new())
    }

    /// A session that runs on Photic, on `executor`.
    pub fn with_executor(executor: Executor) -> Self {
        let mut config = config(executor.threads());
        config.options_mut().explain.physical_plan_only = true;
        let planner = PhoticPlanner::new().with_executor(executor);
        let planner = planner.with_host_rules(rules::for_host_operators);
        let state = SessionStateBuilder::new_with_default_features()
            .with_config(config)
            .with_optimizer_rules(rules::for_every_query().rules)
            .with_query_planner(Arc::new(planner.clone()));
        Self { context: state.build().into(), planner: Some(planner), tables: Mutex::default() }
    }

    /// A session that runs on DataFusion's own Parquet reader and operators, as a baseline.
    /// Each query is split `threads` ways.
    pub fn without_photic(threads: usize) -> Self {
        let context = SessionContext::new_with_config(config(threads.max(1)));
        Self { context, planner: None, tables: Mutex::default() }
    }

    /// The DataFusion session underneath, for adding functions and other kinds of table.
    pub fn context(&self) -> &SessionContext {
        &self.context
    }

    /// Names a Delta table, a Parquet file or a folder of them, in place of any table of that
    /// name. A Delta table stays at its present version until [`refresh`](Self::refresh).
    pub async fn register(&self, name: &str, location: impl IntoLocation) -> Result<(), Error> {
        self.register_dataset(name, &Dataset::open(location).await?).await
    }

    /// [`register`](Self::register) for what is already open, such as an earlier version.
    pub async fn register_dataset(&self, name: &str, dataset: &Dataset) -> Result<(), Error> {
        let name = name.to_lowercase();
        let provider: Arc<dyn TableProvider> = if self.planner.is_some() {
            let source = dataset.source().await?.clone().with_name(&name);
            Arc::new(PhoticTable::new(photic::Plan::scan_morsels(Arc::new(source))?))
        } else {
            baseline::provider(dataset, &self.context.state()).await?
        };
        self.context.deregister_table(TableReference::bare(&*name))?;
        self.context.register_table(TableReference::bare(&*name), provider)?;
        match dataset.as_table() {
            Some(table) => self.tables.lock().insert(name, table.clone()),
            None => self.tables.lock().remove(&name),
        };
        Ok(())
    }

    /// Moves every registered Delta table to its newest version. Views keep the one they had.
    pub async fn refresh(&self) -> Result<(), Error> {
        let tables = self.tables.lock().clone();
        for (name, mut table) in tables {
            if self.context.table_exist(TableReference::bare(&*name))? {
                table.refresh().await?;
                self.register_dataset(&name, &table.into()).await?;
            }
        }
        Ok(())
    }

    /// Plans one statement. A query runs as its rows are read. See [`split_script`] for several.
    pub async fn sql(&self, sql: &str) -> Result<Rows, Error> {
        self.boxed_plan(sql).await
    }

    /// A future is compiled by each crate that polls it, and this one holds DataFusion's whole SQL
    /// planner. Behind a box it is compiled once, here.
    fn boxed_plan<'a>(&'a self, sql: &'a str) -> BoxFuture<'a, Result<Rows, Error>> {
        Box::pin(self.plan(sql))
    }

    async fn plan(&self, sql: &str) -> Result<Rows, Error> {
        let started = Instant::now();
        let state = self.context.state();
        let mut statement =
            state.sql_to_statement(sql, &state.config_options().sql_parser.dialect)?;
        let names = Names::resolve(&mut statement, &state).await?;
        let columns = names.mentioned_columns();
        match self.start(statement, &state, &names, started).await {
            Ok(rows) => Ok(rows.about(columns)),
            Err(error) => Err(error.about(columns)),
        }
    }

    async fn start(
        &self,
        statement: Statement,
        state: &SessionState,
        names: &Names,
        started: Instant,
    ) -> Result<Rows, Error> {
        let logical = corrections::corrected(state.statement_to_plan(statement).await?)?;
        let (state, logical) = self.context.execute_logical_plan(logical).await?.into_parts();

        let (physical, fallbacks) = match &self.planner {
            Some(planner) => {
                let (physical, fallbacks) =
                    planner.plan(&state.optimize(&logical)?, &state).await?;
                (physical, Some(fallbacks.len()))
            }
            None => (state.create_physical_plan(&logical).await?, None),
        };
        let batches = execute_stream(physical.clone(), state.task_ctx())?;
        let schema = names.restore(&physical.schema());
        Ok(Rows::new(batches, schema, physical, fallbacks, started))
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
    config
}
