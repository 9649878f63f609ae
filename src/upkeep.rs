//! The calls of a [`Table`] that change its rows, its definition or its files.

use std::time::SystemTime;

use arrow::datatypes::Field;
use photic_operators::{Expr, Plan};
use photic_txlog::{Operation, Transaction, VacuumOptions, VacuumedFile, Version};

use crate::runtime::{self, within};
use crate::write::{Counts, live_rows};
use crate::{
    Alter, IntoLocation, Merge, Optimize, Result, Table, WriteOptions, Written, alter, convert,
    edit, feed, optimize,
};

/// Each change starts from the newest version, is one commit, and moves this table to the result.
/// One that finds nothing to do commits nothing.
impl Table {
    /// Deletes the rows for which `predicate` is true.
    pub async fn delete(&mut self, predicate: Expr, options: &WriteOptions) -> Result<Written> {
        let base = self.base_for(options).await?;
        self.take(&base, options, edit::delete(&base, &predicate, options)).await
    }

    /// Sets columns of the rows for which `predicate` is true. Each value is computed from the old
    /// row. A dotted name that is no column's is a field of a struct.
    pub async fn update(
        &mut self,
        predicate: Expr,
        values: impl IntoIterator<Item = (impl Into<String>, Expr)>,
        options: &WriteOptions,
    ) -> Result<Written> {
        let values = values.into_iter().map(|(name, value)| (name.into(), value)).collect();
        let base = self.base_for(options).await?;
        self.take(&base, options, edit::update(&base, &predicate, values, options)).await
    }

    /// Merges rows into the table. If they were computed from it, say so with
    /// [`WriteOptions::input_reads_table`].
    pub async fn merge(&mut self, merge: &Merge, options: &WriteOptions) -> Result<Written> {
        let base = self.base_for(options).await?;
        self.take(&base, options, edit::merge(&base, merge, options)).await
    }

    /// Changes the table's columns, rules or properties.
    pub async fn alter(&mut self, changes: &Alter, options: &WriteOptions) -> Result<Written> {
        let base = self.base_for(options).await?;
        self.take(&base, options, alter::run(&base, changes, options)).await
    }

    /// Compacts or clusters the table's files. Appends never conflict with it.
    pub async fn optimize(&mut self, how: &Optimize, options: &WriteOptions) -> Result<Written> {
        let base = self.base_for(options).await?;
        self.take(&base, options, optimize::run(&base, how, options)).await
    }

    /// Gives the table the rows, columns and properties that it had at `version`.
    pub async fn restore(&mut self, version: Version, options: &WriteOptions) -> Result<Written> {
        options.check_no_definition()?;
        let base = self.base_for(options).await?;
        self.take(&base, options, restore(&base, version, options)).await
    }

    /// Deletes the files that no recent version needs, and lists them. Older versions can then no
    /// longer be read or restored.
    pub async fn vacuum(&self, options: &VacuumOptions) -> Result<Vec<VacuumedFile>> {
        Ok(within(self.runtime(), self.snapshot().log().vacuum(options)).await?)
    }

    /// Writes a checkpoint of the newest version, so that opening it reads no commit. Commits do this
    /// by themselves at every `delta.checkpointInterval`.
    pub async fn checkpoint(&self) -> Result<()> {
        Ok(within(self.runtime(), self.snapshot().log().checkpoint()).await.map(drop)?)
    }

    /// How many files a plain [`optimize`](Self::optimize) would rewrite.
    #[doc(hidden)]
    pub async fn files_to_optimize(&self) -> Result<usize> {
        within(self.runtime(), optimize::count_candidates(self)).await
    }

    /// Makes a table of a folder of Parquet files, in place. Folders such as `year=2026` become
    /// partition columns: those of `partition_by`, or with none, of types that fit their names.
    pub async fn convert(
        location: impl IntoLocation,
        partition_by: &[Field],
        options: &WriteOptions,
    ) -> Result<Written> {
        let log = options.log_at(location.into_location()?);
        within(&runtime::current()?, convert::run(&log, partition_by, options)).await
    }

    /// The rows that the versions from `first` to this one changed, oldest first. After the table's
    /// columns come `_change_type`, `_commit_version` and `_commit_timestamp`.
    ///
    /// `delta.enableChangeDataFeed` must have been on at each of those versions.
    pub async fn changes_since(&self, first: Version) -> Result<Plan> {
        within(self.runtime(), feed::since(self, first)).await
    }

    /// The first version that was committed at or after `time`, or else the one after this.
    pub async fn first_version_since(&self, time: impl Into<SystemTime>) -> Result<Version> {
        Ok(within(self.runtime(), self.snapshot().first_version_since(time.into())).await?)
    }

    async fn take(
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

async fn restore(table: &Table, version: Version, options: &WriteOptions) -> Result<Written> {
    let earlier = table.at_version(version).await?;
    let mut transaction = Transaction::begin(table.snapshot())?;
    let (back, gone) = transaction.restore(earlier.snapshot()).await?;
    let (then, now) = futures::try_join!(earlier.snapshot().files(), table.snapshot().files())?;
    let counts = Counts {
        inserted: back.iter().filter_map(|&file| live_rows(&then, file)).sum(),
        deleted: gone.iter().filter_map(|&file| live_rows(&now, file)).sum(),
        files_added: back.len(),
        files_removed: gone.len(),
        ..Counts::default()
    };
    let operation = Operation::new("RESTORE")
        .with_parameter("version", version.to_string())
        .with_metric("numRestoredFiles", back.len() as u64)
        .with_metric("numRemovedFiles", gone.len() as u64);
    Written::commit(table, transaction, operation, counts, options).await
}
