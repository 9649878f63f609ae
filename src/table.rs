//! A Delta table: a snapshot of its log, tied to the scan that reads it and the writer that grows it.

use std::sync::Arc;
use std::time::SystemTime;

use arrow::datatypes::{Schema, SchemaRef};
use futures::{Stream, stream};
use object_store::path::Path;
use photic_operators::Plan;
use photic_scan::ParquetSource;
use photic_txlog::{HistoryEntry, Snapshot, Version, same_name};
use tokio::runtime::Handle;
use tokio::sync::OnceCell;

use crate::open::Moment;
use crate::runtime::{block_on, within};
use crate::{
    IntoBatch, IntoLocation, OpenOptions, Result, TableDetail, WriteMode, WriteOptions, Written,
    padding, write,
};

/// A Delta table at one version. Clones are cheap, and share the footers that queries have read.
///
/// Other writers never change what it returns. It moves on only by its own writes and by
/// [`refresh`](Self::refresh).
#[derive(Debug, Clone)]
pub struct Table {
    snapshot: Snapshot,
    runtime: Handle,
    source: Arc<OnceCell<ParquetSource>>,
    /// The source of an earlier version, whose footers the next query can keep.
    earlier_source: Option<ParquetSource>,
}

impl Table {
    /// Opens the newest version. [`OpenOptions`] has the other ways.
    pub async fn open(location: impl IntoLocation) -> Result<Self> {
        OpenOptions::new().open(location).await
    }

    /// [`open`](Self::open), for callers that have no async runtime.
    pub fn open_blocking(location: impl IntoLocation) -> Result<Self> {
        block_on(Self::open(location))
    }

    /// Creates a table that holds `batches`, in one commit. Fails if there is one already.
    pub async fn create(
        location: impl IntoLocation,
        schema: &Schema,
        batches: impl Stream<Item = impl IntoBatch>,
        options: &WriteOptions,
    ) -> Result<Self> {
        let written = options.write(location, WriteMode::ErrorIfExists, schema, batches).await?;
        Ok(written.into_table())
    }

    /// [`create`](Self::create), for callers that have no async runtime.
    pub fn create_blocking(
        location: impl IntoLocation,
        schema: &Schema,
        batches: impl IntoIterator<Item = impl IntoBatch>,
        options: &WriteOptions,
    ) -> Result<Self> {
        block_on(Self::create(location, schema, stream::iter(batches), options))
    }

    /// Adds `batches` to the newest version in one commit, and moves this table to the result.
    ///
    /// Columns match by name, and a missing one is NULL. A value is cast only if it stays the same.
    pub async fn append(
        &mut self,
        batches: impl Stream<Item = impl IntoBatch>,
        options: &WriteOptions,
    ) -> Result<Written> {
        self.change(WriteMode::Append, None, batches, options).await
    }

    /// [`append`](Self::append), for callers that have no async runtime.
    pub fn append_blocking(
        &mut self,
        batches: impl IntoIterator<Item = impl IntoBatch>,
        options: &WriteOptions,
    ) -> Result<Written> {
        block_on(self.append(stream::iter(batches), options))
    }

    /// Like [`append`](Self::append), but `batches` take the place of the table's rows: all of them,
    /// or those that [`WriteOptions::replace_where`] names.
    pub async fn overwrite(
        &mut self,
        batches: impl Stream<Item = impl IntoBatch>,
        options: &WriteOptions,
    ) -> Result<Written> {
        self.change(WriteMode::Overwrite, None, batches, options).await
    }

    /// [`overwrite`](Self::overwrite), for callers that have no async runtime.
    pub fn overwrite_blocking(
        &mut self,
        batches: impl IntoIterator<Item = impl IntoBatch>,
        options: &WriteOptions,
    ) -> Result<Written> {
        block_on(self.overwrite(stream::iter(batches), options))
    }

    /// Writes `batches`, whose columns are among those of `schema`, in any mode, and moves this
    /// table to the result.
    pub async fn write(
        &mut self,
        mode: WriteMode,
        schema: &Schema,
        batches: impl Stream<Item = impl IntoBatch>,
        options: &WriteOptions,
    ) -> Result<Written> {
        self.change(mode, Some(schema), batches, options).await
    }

    /// Moves to the newest version, reading only the commits made since this one.
    pub async fn refresh(&mut self) -> Result<()> {
        let latest = within(&self.runtime, self.snapshot.refresh()).await?;
        self.move_to(latest);
        Ok(())
    }

    /// The same table as it was at `version`.
    pub async fn at_version(&self, version: Version) -> Result<Self> {
        self.at(Moment::Version(version)).await
    }

    /// The same table at the last version that was committed by `time`.
    pub async fn at_timestamp(&self, time: impl Into<SystemTime>) -> Result<Self> {
        self.at(Moment::Time(time.into())).await
    }

    /// The commits up to this version that are still in the log, newest first, or the first `limit`.
    pub async fn history(&self, limit: Option<usize>) -> Result<Vec<HistoryEntry>> {
        Ok(within(&self.runtime, self.snapshot.history(limit)).await?)
    }

    /// A summary of this version. It loads the list of files, and opens none.
    pub async fn detail(&self) -> Result<TableDetail> {
        within(&self.runtime, TableDetail::of(&self.snapshot)).await
    }

    /// A plan that reads every row, to build a query on. Filters and choices of columns that are
    /// added to it reach the scan.
    pub async fn query(&self) -> Result<Plan> {
        plan_over(self.source().await?)
    }

    /// [`query`](Self::query), for callers that have no async runtime.
    pub fn query_blocking(&self) -> Result<Plan> {
        block_on(self.query())
    }

    /// The scan behind [`query`](Self::query). The first call loads the list of files.
    #[doc(hidden)]
    pub async fn source(&self) -> Result<&ParquetSource> {
        let load = || async {
            match &self.earlier_source {
                Some(earlier) => earlier.with_snapshot(&self.snapshot).await,
                None => ParquetSource::from_snapshot(&self.snapshot, self.runtime.clone()).await,
            }
        };
        Ok(within(&self.runtime, self.source.get_or_try_init(load)).await?)
    }

    /// Each data file's path in the table's store, and its size in bytes, oldest first.
    ///
    /// The files lack the partition columns, whose values are in [`Snapshot::files`].
    #[doc(hidden)]
    pub async fn data_files(&self) -> Result<Vec<(Path, u64)>> {
        let files = within(&self.runtime, self.snapshot.files()).await?;
        (0..files.len()).map(|file| Ok((files.path(file)?, files.size(file)))).collect()
    }

    /// The number of the last commit that this table includes.
    pub fn version(&self) -> Version {
        self.snapshot.version()
    }

    /// The columns, in the types that queries return.
    pub fn schema(&self) -> &SchemaRef {
        self.snapshot.schema()
    }

    /// The log's view of this version: location, protocol, properties and files.
    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    pub(crate) fn new(snapshot: Snapshot, runtime: Handle) -> Self {
        Self { snapshot, runtime, source: Arc::default(), earlier_source: None }
    }

    pub(crate) fn runtime(&self) -> &Handle {
        &self.runtime
    }

    /// The same table at another snapshot, keeping the footers that it has read.
    pub(crate) fn at_snapshot(&self, snapshot: Snapshot) -> Self {
        let mut table = self.clone();
        table.move_to(snapshot);
        table
    }

    /// The version that a change starts from.
    pub(crate) async fn base_for(&self, options: &WriteOptions) -> Result<Self> {
        let mut base = self.clone();
        if !options.input_reads_table && !options.is_pinned {
            base.refresh().await?;
        }
        Ok(base)
    }

    /// A name is a column's if one has it. Otherwise its dots lead into structs.
    pub(crate) fn path_of(&self, name: &str) -> Vec<String> {
        match self.schema().fields().iter().any(|column| same_name(column.name(), name)) {
            true => vec![name.to_owned()],
            false => name.split('.').map(str::to_owned).collect(),
        }
    }

    async fn at(&self, moment: Moment) -> Result<Self> {
        Ok(self.at_snapshot(within(&self.runtime, moment.load(self.snapshot.log())).await?))
    }

    async fn change(
        &mut self,
        mode: WriteMode,
        schema: Option<&Schema>,
        batches: impl Stream<Item = impl IntoBatch>,
        options: &WriteOptions,
    ) -> Result<Written> {
        let base = self.base_for(options).await?;
        let write = write::write_to(&base, mode, schema, batches, options);
        let written = within(&self.runtime, write).await?;
        self.move_to(written.table().snapshot.clone());
        Ok(written)
    }

    fn move_to(&mut self, snapshot: Snapshot) {
        // A table that was deleted and made again has a new id, and may reuse its files' names.
        let same_table = snapshot.metadata().id == self.snapshot.metadata().id;
        if !same_table || snapshot.version() != self.version() {
            let source = std::mem::take(&mut self.source).get().cloned();
            self.earlier_source = source.or(self.earlier_source.take()).filter(|_| same_table);
            self.snapshot = snapshot;
        }
    }
}

/// The rows of `source`, as a query sees them.
pub fn plan_over(source: &ParquetSource) -> Result<Plan> {
    padding::scan(source, false)
}
