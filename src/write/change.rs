//! The log's side of a write: what it redefines and removes before its rows, and its commit after.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use photic_txlog::{
    Commit, Error as LogError, Log, NewFile, Operation, Snapshot, Transaction, same_name,
};
use serde_json::json;

use super::condition::Condition;
use super::overwrite::Removal;
use super::{WriteMode, WriteOptions, conform};
use crate::{Error, ErrorKind, Result, Table};

/// A transaction that lacks only its new files.
pub(super) struct Change<'a> {
    pub(super) log: &'a Log,
    pub(super) options: &'a WriteOptions,
    pub(super) transaction: Transaction,
    pub(super) predicate: Option<Condition>,
    pub(super) removal: Removal,
    mode: WriteMode,
    /// What the history calls it.
    name: &'static str,
}

/// The new files of a write.
pub(super) struct Output {
    pub(super) files: Vec<NewFile>,
    pub(super) bytes: u64,
    pub(super) rows: u64,
    pub(super) copied_rows: u64,
}

impl<'a> Change<'a> {
    pub(super) fn of_missing(
        log: &'a Log,
        mode: WriteMode,
        schema: &Schema,
        options: &'a WriteOptions,
    ) -> Result<Self> {
        let transaction =
            Transaction::create(log, schema, &options.partition_by, &options.properties)?;
        let predicate = predicate(mode, transaction.schema(), options)?;
        let removal = Removal::default();
        Ok(Self { log, options, transaction, predicate, removal, mode, name: "CREATE TABLE" })
    }

    /// `schema` has the input's columns, if they are known. They are in every mode that redefines.
    pub(super) async fn of_existing(
        table: &'a Table,
        mode: WriteMode,
        schema: Option<&Schema>,
        options: &'a WriteOptions,
    ) -> Result<Self> {
        let snapshot = table.snapshot();
        if mode == WriteMode::ErrorIfExists {
            return Err(LogError::TableExists { location: snapshot.location().to_string() }.into());
        }
        let (mut transaction, mut name) = (Transaction::begin(snapshot)?, "WRITE");
        if mode != WriteMode::Replace {
            check_same_definition(snapshot, options)?;
        }
        if let Some(schema) = schema {
            if mode == WriteMode::Replace {
                let WriteOptions { partition_by, properties, .. } = options;
                transaction.replace_definition(schema, partition_by, properties)?;
                name = "CREATE OR REPLACE TABLE";
            } else if options.merge_schema {
                transaction.merge_schema(schema)?;
            }
            // An input with no rows must still have the right columns.
            conform(&RecordBatch::new_empty(schema.clone().into()), transaction.schema())?;
        }
        // The old files are searched too, so a column that they have keeps its type.
        let old = snapshot.schema().fields();
        let columns = old.iter().chain(transaction.schema().fields().iter().skip(old.len()));
        let predicate =
            predicate(mode, &Schema::new(columns.cloned().collect::<Vec<_>>()), options)?;
        if options.input_reads_table {
            transaction.read_all();
        }
        let removal = match &predicate {
            _ if mode == WriteMode::Append => Removal::default(),
            None => Removal::of_all(table, &mut transaction).await?,
            Some(predicate) => {
                let (predicate, executor) = (predicate.on_first(old.len()), options.executor());
                Removal::of_matching(table, &predicate, &mut transaction, &executor).await?
            }
        };
        Ok(Self { log: snapshot.log(), options, transaction, predicate, removal, mode, name })
    }

    /// Commits. If another writer has just created the same table, an append goes to it.
    pub(super) async fn commit(self, output: &Output) -> Result<Commit> {
        let (as_begun, as_append) =
            (self.operation(self.name, output), self.operation("WRITE", output));
        let Self { log, options, transaction, mode, .. } = self;
        let commit = |mut transaction: Transaction, operation| {
            if let Some((app_id, batch_id)) = &options.batch {
                transaction = transaction.with_batch(app_id, *batch_id);
            }
            transaction.set_operation(operation);
            output.files.iter().for_each(|file| transaction.add(file.clone()));
            Box::pin(transaction.commit())
        };
        let layout = |of: &Transaction| {
            (of.schema().clone(), of.physical_schema().clone(), of.partition_columns().to_vec())
        };
        let ours = layout(&transaction);
        let location = match commit(transaction, as_begun).await {
            Err(LogError::TableExists { location }) => location,
            outcome => return Ok(outcome?),
        };
        let theirs = log.latest().await?;
        let conflict = |how| {
            let message = format!("{location} was created {how} during this write; rerun it");
            Err(Error::new(ErrorKind::Conflict, message))
        };
        match mode {
            _ if options.is_replay_on(&theirs) => {}
            WriteMode::ErrorIfExists => return Err(LogError::TableExists { location }.into()),
            WriteMode::Append if layout(&Transaction::begin(&theirs)?) == ours => {
                check_same_definition(&theirs, options)?;
            }
            WriteMode::Append => return conflict("with other columns"),
            WriteMode::Overwrite | WriteMode::Replace => return conflict("by another writer"),
        }
        Ok(commit(Transaction::begin(&theirs)?, as_append).await?)
    }

    /// The commit's entry in the history, in Spark's words.
    fn operation(&self, name: &str, output: &Output) -> Operation {
        let mode = match self.mode {
            WriteMode::ErrorIfExists => "ErrorIfExists",
            WriteMode::Append => "Append",
            WriteMode::Overwrite | WriteMode::Replace => "Overwrite",
        };
        let mut operation = Operation::new(name)
            .with_parameter("mode", mode)
            .with_parameter("partitionBy", json!(self.transaction.partition_columns()).to_string())
            .with_metric("numFiles", output.files.len() as u64)
            .with_metric("numOutputRows", output.rows)
            .with_metric("numOutputBytes", output.bytes);
        if let Some(predicate) = &self.predicate {
            operation = operation
                .with_parameter("predicate", &predicate.text)
                .with_metric("numCopiedRows", output.copied_rows);
        }
        if self.removal.files > 0 {
            operation = operation.with_metric("numRemovedFiles", self.removal.files as u64);
        }
        operation
    }
}

fn predicate(
    mode: WriteMode,
    schema: &Schema,
    options: &WriteOptions,
) -> Result<Option<Condition>> {
    let Some(predicate) = &options.predicate else { return Ok(None) };
    if mode != WriteMode::Overwrite {
        let cause = format!("`replace_where` has no meaning in the mode {mode:?}");
        return Err(Error::invalid(format!("{cause}; leave it out, or overwrite")));
    }
    Condition::new(predicate, schema).map(Some)
}

/// The options that define a new table may repeat an existing one's definition, but no more.
fn check_same_definition(snapshot: &Snapshot, options: &WriteOptions) -> Result<()> {
    let location = snapshot.location();
    let refuse =
        |cause| Err(Error::invalid(format!("{cause}; leave it out, or replace the table")));
    let (given, actual) = (&options.partition_by, snapshot.partition_columns());
    let same =
        given.len() == actual.len() && given.iter().zip(actual).all(|(a, b)| same_name(a, b));
    if !given.is_empty() && !same {
        return refuse(format!("{location} is partitioned by {actual:?}, not {given:?}"));
    }
    // Delta's own properties are stored in their usual spelling, whichever was given.
    let has = |key: &str, value: &str| {
        let is_deltas = key.to_ascii_lowercase().starts_with("delta.");
        let same = |a: &str, b: &str| a == b || is_deltas && a.eq_ignore_ascii_case(b);
        snapshot.metadata().configuration.iter().any(|(k, v)| same(k, key) && same(v, value))
    };
    match options.properties.iter().find(|(key, value)| !has(key, value)) {
        Some((key, value)) => refuse(format!("{location} lacks the property {key}={value}")),
        None => Ok(()),
    }
}
