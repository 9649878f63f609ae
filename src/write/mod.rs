//! Writes rows to a table: data files first, then the one commit that makes them visible.
//!
//! A write that fails before its commit, or whose commit is known to have failed, removes its
//! files. One that is killed or cancelled leaves them behind, where no reader looks.

mod conform;
mod encode;
mod files;
mod gather;
mod in_order;
mod options;
mod partition;
mod pipeline;
mod row_group;
mod spill;
mod statistics;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use futures::{Stream, StreamExt};
use photic_txlog::{Commit, Error as LogError, Log, NewFile, Snapshot, Transaction, same_name};

pub use self::conform::conform;
pub use self::options::{Compression, WriteMode, WriteOptions, Written};
use self::pipeline::Pipeline;
use crate::{Error, ErrorKind, IntoBatch, Result, Table, runtime};

async fn write(
    log: &Log,
    mode: WriteMode,
    schema: &Schema,
    batches: impl Stream<Item = impl IntoBatch>,
    options: &WriteOptions,
) -> Result<Written> {
    let transaction = match log.latest().await {
        Err(LogError::NotATable { .. }) => {
            let create =
                Transaction::create(log, schema, &options.partition_by, &options.properties);
            with_batch(create?, options)
        }
        latest => {
            let append = begin_on_existing(&latest?, mode, options)?;
            // An input with no rows must still have the right columns.
            conform(&RecordBatch::new_empty(schema.clone().into()), append.schema())?;
            append
        }
    };
    run(log, transaction, mode, batches, options).await
}

pub(crate) async fn append(
    snapshot: &Snapshot,
    batches: impl Stream<Item = impl IntoBatch>,
    options: &WriteOptions,
) -> Result<Written> {
    let transaction = begin_on_existing(snapshot, WriteMode::Append, options)?;
    run(snapshot.log(), transaction, WriteMode::Append, batches, options).await
}

fn begin_on_existing(
    snapshot: &Snapshot,
    mode: WriteMode,
    options: &WriteOptions,
) -> Result<Transaction> {
    let location = snapshot.location().to_string();
    let append = Transaction::append(snapshot).map(|append| with_batch(append, options));
    // A retry of the write that created the table is a duplicate, not a mistake.
    let is_retry = append.as_ref().is_ok_and(|append| append.duplicate().is_some());
    if mode == WriteMode::ErrorIfExists && !is_retry {
        return Err(LogError::TableExists { location }.into());
    }
    let (given, actual) = (&options.partition_by, snapshot.partition_columns());
    let same =
        given.len() == actual.len() && given.iter().zip(actual).all(|(a, b)| same_name(a, b));
    if !given.is_empty() && !same {
        let cause = format!("{location} is partitioned by {actual:?}, not {given:?}");
        return Err(Error::invalid(format!("{cause}; leave the partitioning out")));
    }
    let properties = &snapshot.metadata().configuration;
    if let Some((key, value)) =
        options.properties.iter().find(|(k, v)| properties.get(*k) != Some(v))
    {
        let cause = format!("{location} lacks {key}={value}, and an append sets no properties");
        return Err(Error::invalid(format!("{cause}; leave it out")));
    }
    Ok(append?)
}

fn with_batch(transaction: Transaction, options: &WriteOptions) -> Transaction {
    match &options.batch {
        Some((app_id, batch_id)) => transaction.with_batch(app_id, *batch_id),
        None => transaction,
    }
}

async fn run(
    log: &Log,
    transaction: Transaction,
    mode: WriteMode,
    batches: impl Stream<Item = impl IntoBatch>,
    options: &WriteOptions,
) -> Result<Written> {
    let runtime = runtime::current()?;
    let written = |Commit { snapshot, is_duplicate, .. }, rows, files| {
        let (rows, files) = if is_duplicate { (0, 0) } else { (rows, files) };
        Written { table: Table::new(snapshot, runtime), rows, files, is_duplicate }
    };
    if let Some(duplicate) = transaction.duplicate() {
        return Ok(written(duplicate, 0, 0));
    }
    let mut pipeline = Pipeline::new(log.location(), &transaction, options)?;
    let outcome: Result<_> = async {
        let rows = pipeline.write(batches.map(IntoBatch::into_batch)).await?;
        let (added, _) = pipeline.finish().await?;
        let commit = commit(log, transaction, &added, mode, options).await?;
        Ok(written(commit, rows, added.len()))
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

/// Commits `files`. If another writer has just created the same table, they are appended to it.
async fn commit(
    log: &Log,
    transaction: Transaction,
    files: &[NewFile],
    mode: WriteMode,
    options: &WriteOptions,
) -> Result<Commit> {
    let commit_files = |mut transaction: Transaction| {
        files.iter().for_each(|file| transaction.add(file.clone()));
        transaction.commit()
    };
    let (schema, partitions) =
        (transaction.schema().clone(), transaction.partition_columns().to_vec());
    match commit_files(transaction).await {
        Err(LogError::TableExists { location }) => {
            let append = begin_on_existing(&log.latest().await?, mode, options)?;
            if *append.schema() != schema || append.partition_columns() != partitions {
                let cause = format!("{location} was created with other columns during this write");
                return Err(Error::new(ErrorKind::Conflict, format!("{cause}; rerun it")));
            }
            Ok(commit_files(append).await?)
        }
        outcome => Ok(outcome?),
    }
}
