//! A Delta table: a snapshot of its log, tied to the scan that reads it and the writer that grows it.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use futures::{Stream, stream};
use object_store::path::Path;
use photic_operators::Plan;
use photic_scan::ParquetSource;
use photic_txlog::{Log, Snapshot, Version};
use tokio::runtime::Handle;
use tokio::sync::OnceCell;

use crate::runtime::{self, block_on, within};
use crate::{Dataset, IntoBatch, IntoLocation, Result, WriteMode, WriteOptions, Written, write};

/// A Delta table at one version. Clones are cheap, and share the footers that queries have read.
///
/// Other writers never change what it returns. It moves on only by [`append`](Self::append) and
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
        let append = async {
            let latest = self.snapshot.log().latest().await?;
            write::append(&latest, batches, options).await
        };
        let written = within(&self.runtime, append).await?;
        self.move_to(written.table().snapshot.clone());
        Ok(written)
    }

    /// [`append`](Self::append), for callers that have no async runtime.
    pub fn append_blocking(
        &mut self,
        batches: impl IntoIterator<Item = impl IntoBatch>,
        options: &WriteOptions,
    ) -> Result<Written> {
        block_on(self.append(stream::iter(batches), options))
    }

    /// Moves to the newest version.
    pub async fn refresh(&mut self) -> Result<()> {
        let latest = within(&self.runtime, self.snapshot.log().latest()).await?;
        self.move_to(latest);
        Ok(())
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

pub(crate) fn plan_over(source: &ParquetSource) -> Result<Plan> {
    Ok(Plan::scan_morsels(Arc::new(source.clone()))?)
}

/// How to open a table.
///
/// ```no_run
/// # async fn example() -> photic::Result<()> {
/// let table = photic::OpenOptions::new().version(3).open("sales").await?;
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct OpenOptions {
    pub(crate) version: Option<Version>,
    external_files: bool,
    runtime: Option<Handle>,
}

impl OpenOptions {
    /// The newest version, and no files from outside the table.
    pub fn new() -> Self {
        Self::default()
    }

    /// Opens the table as it was at `version`.
    pub fn version(self, version: Version) -> Self {
        Self { version: Some(version), ..self }
    }

    /// Lets the log name files outside the table's folder. See [`Log::with_external_files`].
    pub fn allow_external_files(self, allowed: bool) -> Self {
        Self { external_files: allowed, ..self }
    }

    /// Does the table's I/O on `runtime`, which must have timers and outlive the table's queries.
    ///
    /// The default is the runtime that opens the table or, outside any, one thread of Photic's.
    pub fn runtime(self, runtime: Handle) -> Self {
        Self { runtime: Some(runtime), ..self }
    }

    /// Opens a Delta table.
    pub async fn open(&self, location: impl IntoLocation) -> Result<Table> {
        let log = Log::new(location.into_location()?).with_external_files(self.external_files);
        let runtime = self.chosen_runtime()?;
        let snapshot = match self.version {
            Some(version) => within(&runtime, log.at_version(version)).await?,
            None => within(&runtime, log.latest()).await?,
        };
        Ok(Table::new(snapshot, runtime))
    }

    /// Opens a Delta table, a Parquet file or a folder of them, whichever is there.
    pub async fn open_dataset(&self, location: impl IntoLocation) -> Result<Dataset> {
        let runtime = self.chosen_runtime()?;
        within(&runtime, Dataset::detect(location.into_location()?, self, &runtime)).await
    }

    fn chosen_runtime(&self) -> Result<Handle> {
        self.runtime.clone().map_or_else(runtime::current, Ok)
    }
}
