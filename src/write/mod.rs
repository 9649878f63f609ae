//! Writes rows to a table: data files first, then the one commit that makes them visible.
//!
//! Whatever can be refused without seeing the rows is refused before a file is written. A write
//! that fails before its commit, or whose commit is known to have failed, removes its files. One
//! that is killed or cancelled leaves them behind, where no reader looks.

mod change;
mod condition;
mod conform;
mod definition;
mod encode;
mod files;
mod gather;
mod hook;
mod in_order;
mod intake;
mod options;
mod output;
mod partition;
mod pipeline;
mod removal;
mod replay;
mod row_group;
mod rules;
mod staged;
mod statistics;
mod vacancy;
mod written;

use std::pin::pin;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use photic_txlog::{Error as LogError, Log};

use self::change::Change;
pub use self::change::columns_of_write;
pub(crate) use self::condition::{Condition, describe_row};
pub(crate) use self::conform::masked;
pub use self::conform::{allowing_nulls, conform};
pub use self::hook::{CommitHook, HookFuture};
pub use self::options::{Compression, WriteMode, WriteOptions};
pub(crate) use self::partition::{local_time_name, text as partition_text};
use self::pipeline::NewFiles;
pub(crate) use self::pipeline::{CHANGE_TYPE, Fate, Pipeline, Purpose};
pub(crate) use self::removal::{Positions, Removal, live_rows, numbers};
pub use self::rules::RuleEvaluator;
pub(crate) use self::rules::{Demand, Rules, as_kept, depends_on};
pub use self::staged::StagedWrite;
pub(crate) use self::statistics::summary_to_json;
pub(crate) use self::vacancy::is_hidden;
pub use self::written::Written;
pub(crate) use self::written::{Counts, settle, tidy};
use crate::{IntoBatch, Result, Table, runtime};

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
            run(change, batches.map(IntoBatch::into_batch), NewFiles::default()).await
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
        return Written::duplicate(table.clone(), options).await;
    }
    let mut batches = pin!(batches.map(IntoBatch::into_batch));
    let first = match schema {
        None if options.merge_schema => batches.next().await.transpose()?,
        _ => None,
    };
    let schema = schema.or(first.as_ref().map(|batch| batch.schema_ref().as_ref()));
    let change = Box::pin(Change::of_existing(table, mode, schema, options)).await?;
    run(change, stream::iter(first.map(Ok)).chain(batches), NewFiles::default()).await
}

/// `files` are any that have been written for the change already.
async fn run(
    mut change: Change<'_>,
    batches: impl Stream<Item = Result<RecordBatch>>,
    mut files: NewFiles,
) -> Result<Written> {
    let (options, runtime) = (change.options, runtime::current()?);
    let (rules, removal) = (std::mem::take(&mut change.rules), change.removal.take());
    // Whole files that come and go are their own change feed.
    let splits_files = removal.as_ref().is_some_and(Removal::splits_files);
    let purpose =
        Purpose { rules, moves_rows: splits_files, feeds: splits_files, ..Purpose::default() };
    let mut pipeline =
        Pipeline::new(change.log.location(), &mut change.transaction, purpose, options)?;
    let outcome = async {
        pipeline.write(batches.map_ok(|batch| (Fate::Inserted, batch))).await?;
        let counts = match removal {
            Some(removal) => {
                Box::pin(removal.apply(&mut change.transaction, &mut pipeline, &options.executor))
                    .await?
            }
            None => Counts::default(),
        };
        files.extend(pipeline.finish().await?);
        let (commit, counts) = change.commit(&files, counts).await?;
        let table = Table::new(commit.snapshot, runtime);
        Written::committed(table, commit.is_duplicate, counts, options).await
    };
    tidy(settle(Box::pin(outcome).await, pipeline).await?, options).await
}
