//! Writes rows to a table: data files first, then the one commit that makes them visible.
//!
//! Whatever can be refused without seeing the rows is refused before a file is written. A write
//! that fails before its commit, or whose commit is known to have failed, removes its files. One
//! that is killed or cancelled leaves them behind, where no reader looks.

use std::pin::pin;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use photic_store::runtime::{self, within};
use photic_txlog::{Error as LogError, Log};

use super::change::Change;
use crate::maintain::auto_compact;
use crate::read::creation_marker;
use crate::write::empty_location;
use crate::write::{Counts, NewFiles, Pipeline, PipelineOptions, Removal, RowAction, settle};
use crate::{IntoBatch, IntoLocation, Result, Table, WriteMode, WriteOptions, Written};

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
            Box::pin(empty_location::check(log.location())).await?;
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
pub(super) async fn run(
    mut change: Change<'_>,
    batches: impl Stream<Item = Result<RecordBatch>>,
    mut files: NewFiles,
) -> Result<Written> {
    let (options, runtime) = (change.options, runtime::current()?);
    let (rules, removal) = (std::mem::take(&mut change.rules), change.removal.take());
    let creates_table = change.creates_table();
    // Whole files that come and go are their own change feed.
    let splits_files = removal.as_ref().is_some_and(Removal::splits_files);
    let purpose = PipelineOptions {
        rules,
        moves_rows: splits_files,
        feeds: splits_files,
        creates_table,
        ..PipelineOptions::default()
    };
    let mut pipeline =
        Pipeline::new(change.log.location(), &mut change.transaction, purpose, options)?;
    let outcome = async {
        pipeline.write(batches.map_ok(|batch| (RowAction::Inserted, batch))).await?;
        let counts = match removal {
            Some(removal) => {
                Box::pin(removal.apply(&mut change.transaction, &mut pipeline, &options.executor))
                    .await?
            }
            None => Counts::default(),
        };
        files.extend(pipeline.finish().await?);
        let (commit, counts) = change.commit(&files, counts).await?;
        if creates_table {
            creation_marker::remove_all(commit.snapshot.location()).await;
        }
        let table = Table::new(commit.snapshot, runtime);
        Written::committed(table, commit.is_duplicate, counts, options).await
    };
    auto_compact(settle(Box::pin(outcome).await, pipeline).await?, options).await
}

impl WriteOptions {
    /// Writes `batches` in one commit, creating the table with `schema` if it is missing.
    ///
    /// Each partition's rows keep their order, within its files and across them.
    pub async fn write(
        &self,
        location: impl IntoLocation,
        mode: WriteMode,
        schema: &Schema,
        batches: impl Stream<Item = impl IntoBatch>,
    ) -> Result<Written> {
        let log = self.log_at(location.into_location()?);
        within(&runtime::current()?, write(&log, mode, schema, batches, self)).await
    }
}
