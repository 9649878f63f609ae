//! The calls of a [`Table`] that change its definition or its files.

use arrow::datatypes::Field;
use object_store::path::Path;
use photic_store::runtime::{self, within};
use photic_txlog::{VacuumOptions, VacuumedFile, Version};

use super::alter::{self, Alter};
use super::clone::{self, CloneDepth};
use super::optimize::{self, Optimize};
use super::{convert, drop_feature, repair, restore};
use crate::{IntoLocation, Result, Table, WriteMode, WriteOptions, Written};

/// Each change starts from the newest version, is one commit, and moves this table to the result.
/// One that finds nothing to do commits nothing.
impl Table {
    /// Changes the table's columns, rules or properties.
    pub async fn alter(&mut self, changes: &Alter, options: &WriteOptions) -> Result<Written> {
        let base = self.base_for(options).await?;
        self.commit_change(&base, options, alter::run(&base, changes, options)).await
    }

    /// Compacts or clusters the table's files. Appends never conflict with it.
    pub async fn optimize(&mut self, how: &Optimize, options: &WriteOptions) -> Result<Written> {
        let base = self.base_for(options).await?;
        self.commit_change(&base, options, optimize::run(&base, how, options)).await
    }

    /// Gives the table the rows, columns and properties that it had at `version`.
    ///
    /// It is refused if it needs a file whose retention has run out, which a vacuum could delete.
    pub async fn restore(&mut self, version: Version, options: &WriteOptions) -> Result<Written> {
        let base = self.base_for(options).await?;
        self.commit_change(&base, options, restore::run(&base, version, false, options)).await
    }

    /// [`restore`](Self::restore), even past the retention. No vacuum may run meanwhile.
    pub async fn force_restore(
        &mut self,
        version: Version,
        options: &WriteOptions,
    ) -> Result<Written> {
        let base = self.base_for(options).await?;
        self.commit_change(&base, options, restore::run(&base, version, true, options)).await
    }

    /// Takes a table feature such as `deletionVectors` out of the protocol, after rewriting the files
    /// that need it. This may take two commits. If it fails between them, run it again.
    ///
    /// Only `checkpointProtection` may `truncate_history`, which deletes the log up to a day ago.
    pub async fn drop_feature(
        &mut self,
        feature: &str,
        truncate_history: bool,
        options: &WriteOptions,
    ) -> Result<Written> {
        let base = self.base_for(options).await?;
        let change = Box::pin(drop_feature::run(&base, feature, truncate_history, options));
        self.commit_change(&base, options, change).await
    }

    /// Makes a table at `location` with this version's rows and definition, and any properties of
    /// `options`. `mode` is [`WriteMode::ErrorIfExists`] or [`WriteMode::Replace`].
    pub async fn clone_to(
        &self,
        location: impl IntoLocation,
        depth: CloneDepth,
        mode: WriteMode,
        options: &WriteOptions,
    ) -> Result<Written> {
        let clone = clone::run(self, location.into_location()?, depth, mode, options);
        within(self.runtime(), Box::pin(clone)).await
    }

    /// The data files of this version that are gone from the store, each with its size.
    pub async fn missing_files(&self) -> Result<Vec<(Path, u64)>> {
        let list = async {
            let files = self.snapshot().files().await?;
            let gone = repair::missing(self, &files).await?.into_iter();
            gone.map(|file| Ok((files.path(file)?, files.size(file)))).collect()
        };
        within(self.runtime(), list).await
    }

    /// Drops the [missing files](Self::missing_files), and so their rows, so that the rest can be read.
    pub async fn repair(&mut self, options: &WriteOptions) -> Result<Written> {
        let base = self.base_for(options).await?;
        self.commit_change(&base, options, repair::run(&base, options)).await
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
}
