//! A Delta table: a snapshot of its log, tied to the scan that reads it and the writer that grows it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use arrow::datatypes::SchemaRef;
use object_store::path::Path;
use photic_scan::ParquetSource;
use photic_store::runtime::within;
use photic_txlog::{HistoryEntry, Snapshot, Version, same_name};
use tokio::runtime::Handle;
use tokio::sync::OnceCell;

use crate::Result;

/// A Delta table at one version. Clones are cheap, and share the footers that queries have read.
///
/// Other writers never change what it returns. It moves on only by its own writes and by
/// [`refresh`](Self::refresh).
#[derive(Debug, Clone)]
pub struct Table {
    snapshot: Snapshot,
    runtime: Handle,
    is_queried: Arc<AtomicBool>,
    pub(crate) source: Arc<OnceCell<ParquetSource>>,
    /// The source of an earlier version, whose footers the next query can keep.
    pub(crate) earlier_source: Option<ParquetSource>,
}

impl Table {
    /// Moves to the newest version, reading only the commits made since this one.
    pub async fn refresh(&mut self) -> Result<()> {
        let latest = within(&self.runtime, self.snapshot.refresh()).await?;
        self.move_to(latest);
        Ok(())
    }

    /// The commits up to this version that are still in the log, newest first, or the first `limit`.
    pub async fn history(&self, limit: Option<usize>) -> Result<Vec<HistoryEntry>> {
        Ok(within(&self.runtime, self.snapshot.history(limit)).await?)
    }

    /// Each data file's path in the table's store, and its size in bytes.
    ///
    /// The files lack the partition columns, whose values are in [`Snapshot::files`].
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

    /// Whether a query has been made of this version. An overwrite then conflicts with later changes of rows.
    pub fn has_been_queried(&self) -> bool {
        self.is_queried.load(Relaxed)
    }

    pub(crate) fn note_query(&self) {
        self.is_queried.store(true, Relaxed);
    }

    pub(crate) fn new(snapshot: Snapshot, runtime: Handle) -> Self {
        Self {
            snapshot,
            runtime,
            is_queried: Arc::default(),
            source: Arc::default(),
            earlier_source: None,
        }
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

    /// A name is a column's if one has it. Otherwise its dots lead into structs.
    pub(crate) fn path_of(&self, name: &str) -> Vec<String> {
        match self.schema().fields().iter().any(|column| same_name(column.name(), name)) {
            true => vec![name.to_owned()],
            false => name.split('.').map(str::to_owned).collect(),
        }
    }

    pub(crate) fn move_to(&mut self, snapshot: Snapshot) {
        // A table that was deleted and made again has a new id, and may reuse its files' names.
        let same_table = snapshot.metadata().id == self.snapshot.metadata().id;
        if !same_table || snapshot.version() != self.version() {
            let source = std::mem::take(&mut self.source).get().cloned();
            self.earlier_source = source.or(self.earlier_source.take()).filter(|_| same_table);
            (self.snapshot, self.is_queried) = (snapshot, Arc::default());
        }
    }
}
