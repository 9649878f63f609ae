//! Runs the sqllogictest files in `scripts/`, each under several settings that must not matter.
//! Those in `spark/` run in Spark's dialect.
//!
//! Three conventions are ours:
//!
//! - `create table NAME [partitioned by COLUMN] as QUERY` writes a Delta table in row groups of two.
//! - `$FOLDER` is a new folder. A `create table` that names a location is the product's own.
//! - A query must have no fallbacks, unless its first line is `-- fallbacks: N`.
//!
//! The queries of those in [`IN_DATAFUSIONS_SQL`] also run on a context that Photic is installed
//! into. `skipif installed` marks one that DataFusion's binder refuses, or types or words
//! otherwise.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::AsArray;
use datafusion::prelude::{SessionConfig, SessionContext};
use photic::WriteOptions;
use photic_datafusion::{Error, PhoticTable, Session, SqlDialect};
use photic_kernels::context::{ExecutionOptions, FastPath};
use photic_operators::Executor;
use rayon::ThreadPoolBuilder;
use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType, Runner};
use tempfile::TempDir;

/// The scripts that need few of the names, types and statements that a session adds.
const IN_DATAFUSIONS_SQL: [&str; 10] = [
    "aggregates",
    "characters",
    "checked",
    "coercion",
    "expressions",
    "fallbacks",
    "faults",
    "joins",
    "keys",
    "subqueries",
];

struct Database {
    session: Session,
    folder: TempDir,
}

impl Database {
    async fn create(&self, target: &str, query: &str) -> Result<(), Error> {
        let (name, partition) = target.split_once(" partitioned by ").unwrap_or((target, ""));
        let options =
            WriteOptions::new().row_group_rows(2).partition_by(partition.split_whitespace());
        let mut rows = crate::on_datafusion(1).sql(query).await?;
        let (path, batches) = (self.folder.path().join(name), rows.collect_batches().await?);
        crate::create(&path, rows.schema(), batches, &options).await;
        self.session.register(name, path.as_path()).await
    }
}

#[async_trait]
impl AsyncDB for Database {
    type Error = Error;
    type ColumnType = DefaultColumnType;

    async fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Error> {
        if let Some(definition) = sql.strip_prefix("create table ")
            && !sql.contains("location")
        {
            let (target, query) = definition.split_once(" as").unwrap();
            self.create(target, query).await?;
            return Ok(DBOutput::StatementComplete(0));
        }
        let sql = sql.replace("$FOLDER", self.folder.path().to_str().unwrap());
        let mut rows = self.session.sql(&sql).await?;
        let mut cells = crate::cells(&rows.collect_batches().await?);

        let declared = sql.lines().next().and_then(|line| line.strip_prefix("-- fallbacks: "));
        let fallbacks = rows.statistics().fallbacks();
        if fallbacks != declared.map_or(0, |count| count.parse().unwrap()) {
            cells.push(vec![format!("but with {fallbacks} fallbacks")]);
        }
        let types = vec![DefaultColumnType::Any; rows.schema().fields().len()];
        Ok(DBOutput::Rows { types, rows: cells })
    }

    async fn shutdown(&mut self) {}
}

/// A DataFusion context with Photic installed. A session makes the Delta tables that it reads.
struct Installed {
    context: SessionContext,
    writer: Database,
    /// Whether statements, such as those on tables in memory, are the context's too.
    runs_statements: bool,
}

impl Installed {
    fn new(config: SessionConfig, runs_statements: bool) -> Self {
        let context = SessionContext::new_with_config(config);
        photic_datafusion::install(&context);
        let writer =
            Database { session: crate::in_datafusions_sql(), folder: TempDir::new().unwrap() };
        Self { context, writer, runs_statements }
    }

    /// Gives the context each of the session's tables, at its newest version.
    async fn share_tables(&self) -> Result<(), Error> {
        let session = &self.writer.session;
        let tables = session.context().state().schema_for_ref("any")?;
        for name in tables.table_names() {
            let table = match session.sql(&format!("describe detail {name}")).await {
                Ok(mut rows) => {
                    let detail = rows.collect_batches().await?.remove(0);
                    let location = detail["location"].as_string::<i32>().value(0);
                    Arc::new(PhoticTable::open(location).await?)
                }
                Err(_) => tables.table(&name).await?.unwrap(),
            };
            self.context.deregister_table(&name)?;
            self.context.register_table(&name, table)?;
        }
        Ok(())
    }
}

#[async_trait]
impl AsyncDB for Installed {
    type Error = Error;
    type ColumnType = DefaultColumnType;

    async fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Error> {
        let code = sql.lines().find(|line| !line.starts_with("--")).unwrap_or_default();
        let starts = |words: &[&str]| words.iter().any(|word| code.starts_with(word));
        let is_query = starts(&["select", "with", "from", "values", "("]);
        if starts(&["create table"]) || !is_query && !self.runs_statements {
            let output = self.writer.run(sql).await?;
            return self.share_tables().await.map(|()| output);
        }
        let frame = self.context.sql(sql).await?;
        let types = vec![DefaultColumnType::Any; frame.schema().fields().len()];
        Ok(DBOutput::Rows { types, rows: crate::cells(&frame.collect().await?) })
    }

    fn engine_name(&self) -> &str {
        "installed"
    }

    async fn shutdown(&mut self) {}
}

fn path_of(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/sql").join(name)
}

fn scripts_in(folder: &str) -> Vec<PathBuf> {
    path_of(folder).read_dir().unwrap().map(|script| script.unwrap().path()).collect()
}

async fn replay_on<D: AsyncDB>(scripts: Vec<PathBuf>, connect: impl Fn() -> D) {
    let mut failures = Vec::new();
    for script in scripts {
        let mut runner = Runner::new(|| async { Ok(connect()) });
        for record in sqllogictest::parse_file(script).unwrap() {
            failures
                .extend(runner.run_async(record).await.err().map(|failure| failure.to_string()));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

async fn replay(execution: ExecutionOptions, threads: usize) {
    let pool = Arc::new(ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    let executor = Executor::new().with_pool(pool).with_options(execution);
    for (folder, dialect) in [("scripts", SqlDialect::DataFusion), ("spark", SqlDialect::Spark)] {
        let session = || Session::with_executor(executor.clone()).with_dialect(dialect);
        let connect = || Database { session: session(), folder: TempDir::new().unwrap() };
        replay_on(scripts_in(folder), connect).await;
    }
}

#[tokio::test]
async fn on_an_installed_context() {
    let config =
        SessionConfig::new().set_bool("datafusion.sql_parser.parse_float_as_decimal", true);
    let scripts = IN_DATAFUSIONS_SQL.map(|name| path_of(&format!("scripts/{name}.slt")));
    replay_on(scripts.into(), || Installed::new(config.clone(), false)).await;
}

#[tokio::test]
async fn an_installed_context_is_right_or_refuses() {
    replay_on(vec![path_of("installed.slt")], || Installed::new(SessionConfig::new(), true)).await;
}

#[tokio::test]
async fn by_default() {
    replay(ExecutionOptions::default(), 2).await;
}

#[tokio::test]
async fn in_tiny_batches_on_one_thread() {
    let mut execution = ExecutionOptions::default();
    execution.batch_rows = 1;
    replay(execution, 1).await;
}

#[tokio::test]
async fn with_a_constant_hash() {
    let mut execution =
        ExecutionOptions::default().without(FastPath::DenseJoin).without(FastPath::GroupByCode);
    (execution.hash_bits, execution.batch_rows) = (Some(0), 2);
    replay(execution, 3).await;
}

#[tokio::test]
async fn with_every_operator_spilling() {
    let mut execution = ExecutionOptions::default();
    (execution.spill_above, execution.batch_rows) = (Some(0), 2);
    replay(execution, 2).await;
    execution.hash_bits = Some(0);
    replay(execution, 2).await;
}

#[tokio::test]
async fn without_fast_paths() {
    replay(FastPath::ALL.iter().fold(ExecutionOptions::default(), |all, &one| all.without(one)), 2)
        .await;
}
