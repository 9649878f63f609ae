//! Writes rows to a table: data files first, then the one commit that makes them visible.
//!
//! Whatever can be refused without seeing the rows is refused before a file is written. A write
//! that fails before its commit, or whose commit is known to have failed, removes its files. One
//! that is killed or cancelled leaves them behind, where no reader looks.

mod change;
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
mod vacancy;

use std::pin::pin;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use futures::{Stream, StreamExt, stream};
use photic_txlog::{Error as LogError, Log};

use self::change::{Change, Output};
pub use self::conform::conform;
pub use self::options::{Compression, WriteMode, WriteOptions, Written};
use self::pipeline::Pipeline;
use self::rules::Rules;
use crate::{ErrorKind, IntoBatch, Result, Table, runtime};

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
            let change = Change::of_missing(log, mode, schema, options)?;
            Box::pin(vacancy::check(log.location())).await?;
            run(change, batches.map(IntoBatch::into_batch)).await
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
    let change = Box::pin(Change::of_existing(table, mode, schema, options)).await?;
    run(change, stream::iter(first.map(Ok)).chain(batches)).await
}

async fn run(
    mut change: Change<'_>,
    batches: impl Stream<Item = Result<RecordBatch>>,
) -> Result<Written> {
    let (options, files_removed, runtime) =
        (change.options, change.removal.files, runtime::current()?);
    let rules = Rules::new(&mut change.transaction, change.predicate.clone())?;
    let mut pipeline = Pipeline::new(change.log.location(), &change.transaction, options)?;
    let outcome: Result<_> = async {
        let rows = pipeline.write(batches, rules).await?;
        let kept = change.removal.kept_rows(&options.executor())?;
        let copied_rows = pipeline.write(kept, Rules::default()).await?;
        let (files, bytes) = pipeline.finish().await?;
        let output = Output { files, bytes, rows, copied_rows };
        let commit = change.commit(&output).await?;
        let table = Table::new(commit.snapshot, runtime);
        Ok(if commit.is_duplicate {
            Written::duplicate(table)
        } else {
            Written { table, rows, files: output.files.len(), files_removed, is_duplicate: false }
        })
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
