//! Runs the sqllogictest files in `scripts/`, each under several settings that must not matter.
//!
//! Three conventions are ours:
//!
//! - `create table NAME [partitioned by COLUMN] as QUERY` writes a Delta table in row groups of two.
//! - `$FOLDER` is a new folder. A `create table` that names a location is the product's own.
//! - A query must have no fallbacks, unless its first line is `-- fallbacks: N`.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use photic::WriteOptions;
use photic_datafusion::{Error, Session};
use photic_kernels::context::{ExecutionOptions, FastPath};
use photic_operators::Executor;
use rayon::ThreadPoolBuilder;
use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType, Runner};
use tempfile::TempDir;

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

async fn replay(execution: ExecutionOptions, threads: usize) {
    let pool = Arc::new(ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    let executor = Executor::new().with_pool(pool).with_options(execution);
    let scripts = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/sql/scripts");

    let mut failures = Vec::new();
    for script in scripts.read_dir().unwrap() {
        let mut runner = Runner::new(|| async {
            let session = Session::with_executor(executor.clone());
            Ok(Database { session, folder: TempDir::new().unwrap() })
        });
        for record in sqllogictest::parse_file(script.unwrap().path()).unwrap() {
            failures
                .extend(runner.run_async(record).await.err().map(|failure| failure.to_string()));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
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
