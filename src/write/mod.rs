//! Writes rows to a table: data files first, then the one commit that makes them visible.
//!
//! Whatever can be refused without seeing the rows is refused before a file is written. A write
//! that fails before its commit, or whose commit is known to have failed, removes its files. One
//! that is killed or cancelled leaves them behind, where no reader looks.

mod condition;
mod conform;
mod encode;
mod files;
mod gather;
mod in_order;
mod options;
mod overwrite;
mod partition;
mod pipeline;
mod row_group;
mod rules;
mod spill;
mod statistics;

use std::pin::pin;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use futures::{Stream, StreamExt, stream};
use photic_txlog::{
    Commit, Error as LogError, Log, NewFile, Operation, Snapshot, Transaction, same_name,
};

use self::condition::Condition;
pub use self::conform::conform;
pub use self::options::{Compression, WriteMode, WriteOptions, Written};
use self::overwrite::Removal;
use self::pipeline::Pipeline;
use self::rules::Rules;
use crate::{Error, ErrorKind, IntoBatch, Result, Table, runtime};

/// Writes to the table that `log` has, or creates one.
async fn write(
    log: &Log,
    mode: WriteMode,
    schema: &Schema,
    batches: impl Stream<Item = impl IntoBatch>,
    options: &WriteOptions,
) -> Result<Written> {
    match log.latest().await {
        Err(LogError::NotATable { .. }) => {
            let write = Write::new(log, mode, options)?;
            write.run(write.begin_on_missing(schema)?, batches.map(IntoBatch::into_batch)).await
        }
        latest => {
            let table = Table::new(latest?, runtime::current()?);
            Box::pin(write_to(&table, mode, Some(schema), batches, options)).await
        }
    }
}

/// Writes on top of `table`'s version. Without a `schema`, the first batch's is taken.
pub(crate) async fn write_to(
    table: &Table,
    mode: WriteMode,
    schema: Option<&Schema>,
    batches: impl Stream<Item = impl IntoBatch>,
    options: &WriteOptions,
) -> Result<Written> {
    let write = Write::new(table.snapshot().log(), mode, options)?;
    // First of all, since a retry of the write that created or redefined the table is no mistake.
    if options.is_replay_on(table.snapshot()) {
        return Ok(Written::duplicate(table.clone()));
    }
    let mut batches = pin!(batches.map(IntoBatch::into_batch));
    let first = match schema {
        None if options.merge_schema => batches.next().await.transpose()?,
        _ => None,
    };
    let schema = schema.or(first.as_ref().map(|batch| batch.schema_ref().as_ref()));
    let change = Box::pin(write.begin_on_existing(table, schema)).await?;
    write.run(change, stream::iter(first.map(Ok)).chain(batches)).await
}

/// What the caller asked for.
struct Write<'a> {
    log: &'a Log,
    mode: WriteMode,
    options: &'a WriteOptions,
}

/// A transaction that lacks only its new files.
struct Change {
    transaction: Transaction,
    operation: &'static str,
    predicate: Option<Condition>,
    removal: Removal,
}

/// What the commit says of a write, with parameters and metrics under Spark's names.
struct Record<'a> {
    files: &'a [NewFile],
    parameters: Vec<(&'static str, String)>,
    metrics: Vec<(&'static str, u64)>,
}

impl Record<'_> {
    fn operation(&self, name: &str) -> Operation {
        let asked = (self.parameters.iter())
            .fold(Operation::new(name), |all, (name, value)| all.with_parameter(*name, value));
        self.metrics.iter().fold(asked, |all, &(name, value)| all.with_metric(name, value))
    }
}

impl<'a> Write<'a> {
    fn new(log: &'a Log, mode: WriteMode, options: &'a WriteOptions) -> Result<Self> {
        if options.predicate.is_some() && mode != WriteMode::Overwrite {
            let cause = format!("`replace_where` has no meaning in the mode {mode:?}");
            return Err(Error::invalid(format!("{cause}; leave it out, or overwrite")));
        }
        Ok(Self { log, mode, options })
    }

    fn begin_on_missing(&self, schema: &Schema) -> Result<Change> {
        let WriteOptions { partition_by, properties, .. } = self.options;
        let transaction = Transaction::create(self.log, schema, partition_by, properties)?;
        let predicate = self.predicate(transaction.schema())?;
        Ok(Change {
            transaction,
            operation: "CREATE TABLE",
            predicate,
            removal: Removal::default(),
        })
    }

    async fn begin_on_existing(&self, table: &Table, schema: Option<&Schema>) -> Result<Change> {
        let (snapshot, options) = (table.snapshot(), self.options);
        if self.mode == WriteMode::ErrorIfExists {
            return Err(LogError::TableExists { location: snapshot.location().to_string() }.into());
        }
        let (mut transaction, mut operation) = (Transaction::begin(snapshot)?, "WRITE");
        match schema {
            Some(schema) if self.mode == WriteMode::Replace => {
                transaction.replace_definition(
                    schema,
                    &options.partition_by,
                    &options.properties,
                )?;
                operation = "CREATE OR REPLACE TABLE";
            }
            Some(schema) if options.merge_schema => {
                self.check_same_definition(snapshot)?;
                transaction.merge_schema(schema)?;
            }
            _ => self.check_same_definition(snapshot)?,
        }
        if let Some(schema) = schema {
            // An input with no rows must still have the right columns.
            conform(&RecordBatch::new_empty(schema.clone().into()), transaction.schema())?;
        }
        if options.input_reads_table {
            transaction.read_all();
        }
        let predicate = self.predicate(snapshot.schema())?;
        let removal = match &predicate {
            _ if self.mode == WriteMode::Append => Removal::default(),
            None => Removal::of_all(table, &mut transaction).await?,
            Some(predicate) => {
                Removal::of_matching(table, predicate, &mut transaction, &options.executor())
                    .await?
            }
        };
        Ok(Change { transaction, operation, predicate, removal })
    }

    fn predicate(&self, schema: &Schema) -> Result<Option<Condition>> {
        self.options.predicate.as_ref().map(|expr| Condition::new(expr, schema)).transpose()
    }

    /// The options that define a new table may repeat an existing one's definition, but no more.
    fn check_same_definition(&self, snapshot: &Snapshot) -> Result<()> {
        let location = snapshot.location();
        let refuse =
            |cause| Err(Error::invalid(format!("{cause}; leave it out, or replace the table")));
        let (given, actual) = (&self.options.partition_by, snapshot.partition_columns());
        let same =
            given.len() == actual.len() && given.iter().zip(actual).all(|(a, b)| same_name(a, b));
        if !given.is_empty() && !same {
            return refuse(format!("{location} is partitioned by {actual:?}, not {given:?}"));
        }
        let actual = &snapshot.metadata().configuration;
        match self.options.properties.iter().find(|(key, value)| actual.get(*key) != Some(value)) {
            Some((key, value)) => refuse(format!("{location} lacks the property {key}={value}")),
            None => Ok(()),
        }
    }

    async fn run(
        &self,
        change: Change,
        batches: impl Stream<Item = Result<RecordBatch>>,
    ) -> Result<Written> {
        let Change { mut transaction, operation, predicate, removal } = change;
        let partition_by = serde_json::json!(transaction.partition_columns()).to_string();
        let mut parameters =
            vec![("mode", self.mode.in_history().to_owned()), ("partitionBy", partition_by)];
        parameters
            .extend(predicate.as_ref().map(|predicate| ("predicate", predicate.text.clone())));
        let rules = Rules::new(&mut transaction, predicate)?;
        let runtime = runtime::current()?;
        let mut pipeline = Pipeline::new(self.log.location(), &transaction, self.options)?;
        let outcome: Result<_> = async {
            let rows = pipeline.write(batches, rules).await?;
            let kept = removal.kept_rows(&self.options.executor())?;
            let copied = pipeline.write(kept, Rules::default()).await?;
            let (files, bytes) = pipeline.finish().await?;
            let mut metrics = vec![
                ("numFiles", files.len() as u64),
                ("numOutputRows", rows),
                ("numOutputBytes", bytes),
            ];
            if removal.files > 0 {
                metrics
                    .extend([("numRemovedFiles", removal.files as u64), ("numCopiedRows", copied)]);
            }
            let commit = self
                .commit(transaction, operation, &Record { files: &files, parameters, metrics })
                .await?;
            let table = Table::new(commit.snapshot, runtime);
            if commit.is_duplicate {
                return Ok(Written::duplicate(table));
            }
            let (files, files_removed) = (files.len(), removal.files);
            Ok(Written { table, rows, files, files_removed, is_duplicate: false })
        }
        .await;
        let may_be_in_the_log = match &outcome {
            Ok(written) => !written.is_duplicate,
            Err(error) => error.kind() == ErrorKind::OutcomeUnknown,
        };
        if !may_be_in_the_log {
            pipeline.discard().await;
        }
        outcome
    }

    /// Commits. If another writer has just created the same table, an append goes to it.
    async fn commit(
        &self,
        transaction: Transaction,
        name: &str,
        record: &Record<'_>,
    ) -> Result<Commit> {
        let commit = |mut transaction: Transaction, name| {
            if let Some((app_id, batch_id)) = &self.options.batch {
                transaction = transaction.with_batch(app_id, *batch_id);
            }
            transaction.set_operation(record.operation(name));
            record.files.iter().for_each(|file| transaction.add(file.clone()));
            Box::pin(transaction.commit())
        };
        let layout = |of: &Transaction| {
            (of.schema().clone(), of.physical_schema().clone(), of.partition_columns().to_vec())
        };
        let ours = layout(&transaction);
        let location = match commit(transaction, name).await {
            Err(LogError::TableExists { location }) => location,
            outcome => return Ok(outcome?),
        };
        let theirs = self.log.latest().await?;
        let append = Transaction::append(&theirs)?;
        let conflict = |how| {
            let message = format!("{location} was created {how} during this write; rerun it");
            Err(Error::new(ErrorKind::Conflict, message))
        };
        match self.mode {
            _ if self.options.is_replay_on(&theirs) => {}
            WriteMode::ErrorIfExists => return Err(LogError::TableExists { location }.into()),
            WriteMode::Append if layout(&append) == ours => self.check_same_definition(&theirs)?,
            WriteMode::Append => return conflict("with other columns"),
            WriteMode::Overwrite | WriteMode::Replace => return conflict("by another writer"),
        }
        Ok(commit(append, "WRITE").await?)
    }
}
