//! How a change ends: its commit, what it reports, and what becomes of its files.

use futures::FutureExt;
use photic_store::runtime::within;
use photic_txlog::{Operation, Transaction, Version};

use super::options::WriteOptions;
use super::pipeline::{NewFiles, Pipeline};
use crate::{ErrorKind, Result, Table};

/// What a change did.
#[derive(Debug, Clone)]
pub struct Written {
    table: Table,
    counts: Counts,
    outcome: Outcome,
    warnings: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Counts {
    pub(crate) inserted: u64,
    pub(crate) updated: u64,
    pub(crate) deleted: u64,
    pub(crate) copied: u64,
    pub(crate) files_added: usize,
    pub(crate) files_removed: usize,
    pub(crate) vectors: usize,
    pub(crate) change_files: usize,
    pub(crate) bytes_added: u64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Outcome {
    Committed,
    Duplicate,
    NothingToDo,
}

impl Counts {
    /// Adds `files` to the transaction, and to these counts.
    pub(crate) fn with_files(
        self,
        files: &NewFiles,
        transaction: &mut Transaction,
    ) -> Result<Self> {
        for (column, last) in &files.high_water_marks {
            transaction.set_high_water_mark(column, *last)?;
        }
        files.data.iter().for_each(|file| transaction.add(file.clone()));
        files.changes.iter().for_each(|file| transaction.add_change_file(file.clone()));
        Ok(Self {
            inserted: files.inserted,
            files_added: files.data.len(),
            change_files: files.changes.len(),
            bytes_added: files.data_bytes,
            ..self
        })
    }
}

impl Written {
    fn new(table: Table, counts: Counts, outcome: Outcome) -> Self {
        Self { table, counts, outcome, warnings: Vec::new() }
    }

    pub(crate) async fn duplicate(table: Table, options: &WriteOptions) -> Result<Self> {
        // A stream, whose batches have marks, goes back after a restore by itself.
        if let Some((app_id, batch_id)) = &options.batch
            && options.marks.is_empty()
        {
            table.snapshot().check_replay(app_id, *batch_id).boxed().await?;
        }
        Ok(Self::new(table, Counts::default(), Outcome::Duplicate).with_hooks(options).await)
    }

    /// Follows a commit with its hooks.
    pub(crate) async fn committed(
        table: Table,
        is_duplicate: bool,
        counts: Counts,
        options: &WriteOptions,
    ) -> Result<Self> {
        let written = match is_duplicate {
            true => Self::new(table, Counts::default(), Outcome::Duplicate),
            false => Self::new(table, counts, Outcome::Committed),
        };
        Ok(written.with_hooks(options).await)
    }

    async fn with_hooks(mut self, options: &WriteOptions) -> Self {
        for hook in &options.hooks {
            if (self.is_committed() || hook.writes_iceberg_metadata())
                && let Err(error) = hook.committed(&self.table).await
            {
                self.warn(error.to_string());
            }
        }
        self
    }

    /// Notes a failure that came after the commit.
    pub fn warn(&mut self, warning: String) {
        tracing::warn!(version = self.version(), "{warning}");
        self.warnings.push(warning);
    }

    /// Commits a change to `base`, unless it changes nothing.
    pub(crate) async fn commit(
        base: &Table,
        mut transaction: Transaction,
        operation: Operation,
        counts: Counts,
        options: &WriteOptions,
    ) -> Result<Self> {
        transaction = options.signing(transaction);
        if transaction.is_empty() {
            return Ok(Self::new(base.clone(), counts, Outcome::NothingToDo)
                .with_hooks(options)
                .await);
        }
        options.check_converter(&[base.snapshot().metadata(), transaction.metadata()])?;
        transaction.set_operation(operation);
        let commit = Box::pin(transaction.commit()).await?;
        let table = base.at_snapshot(commit.snapshot);
        Self::committed(table, commit.is_duplicate, counts, options).await
    }

    /// A version that holds the change.
    pub fn version(&self) -> Version {
        self.table.version()
    }

    /// How many rows were inserted.
    pub fn rows(&self) -> u64 {
        self.counts.inserted
    }

    /// How many rows were updated.
    pub fn rows_updated(&self) -> u64 {
        self.counts.updated
    }

    /// How many rows were deleted or overwritten.
    pub fn rows_deleted(&self) -> u64 {
        self.counts.deleted
    }

    /// How many rows moved to a new file unchanged.
    pub fn rows_copied(&self) -> u64 {
        self.counts.copied
    }

    /// How many data files were added.
    pub fn files(&self) -> usize {
        self.counts.files_added
    }

    /// How many data files were removed. They stay in the store, for earlier versions.
    pub fn files_removed(&self) -> usize {
        self.counts.files_removed
    }

    /// How many files were given a new deletion vector, in place of being rewritten.
    pub fn deletion_vectors(&self) -> usize {
        self.counts.vectors
    }

    /// Whether there is a new version. There is none if nothing needed changing.
    pub fn is_committed(&self) -> bool {
        self.outcome == Outcome::Committed
    }

    /// Whether the [batch](WriteOptions::batch) was in the table already, so nothing was done.
    pub fn is_duplicate(&self) -> bool {
        self.outcome == Outcome::Duplicate
    }

    /// What failed after the commit, which stands all the same.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The table at that version.
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// The table at that version.
    pub fn into_table(self) -> Table {
        self.table
    }
}

/// Removes the files of a change that is known not to be in the log.
pub(crate) async fn settle(outcome: Result<Written>, pipeline: Pipeline<'_>) -> Result<Written> {
    let may_be_in_the_log = match &outcome {
        Ok(written) => written.is_committed(),
        Err(error) => error.kind() == ErrorKind::OutcomeUnknown,
    };
    if !may_be_in_the_log {
        pipeline.discard().await;
    }
    outcome
}

impl Table {
    /// Runs `change`, unless `base` holds its batch already, and moves this table to the result.
    pub(crate) async fn commit_change(
        &mut self,
        base: &Self,
        options: &WriteOptions,
        change: impl Future<Output = Result<Written>>,
    ) -> Result<Written> {
        let written = match options.is_replay_on(base.snapshot()) {
            true => within(base.runtime(), Written::duplicate(base.clone(), options)).await?,
            false => within(base.runtime(), change).await?,
        };
        *self = written.table().clone();
        Ok(written)
    }
}
