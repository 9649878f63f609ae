//! What a caller says about a write, and hears back.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::datatypes::Schema;
use futures::Stream;
use parquet::basic::{Compression as Codec, ZstdLevel};
use photic_kernels::Expr;
use photic_operators::Executor;
use photic_txlog::{Log, Snapshot, Version};
use rayon::ThreadPool;

use crate::runtime::{self, within};
use crate::{IntoBatch, IntoLocation, Result, Table};

/// Large enough that opening a file costs little beside reading it, and small enough to skip.
const DEFAULT_FILE_BYTES: usize = 128 << 20;

/// Close to DuckDB's 122,880: a row group is one worker's morsel, so a table needs many.
const DEFAULT_ROW_GROUP_ROWS: usize = 128 << 10;

/// Room for full row groups of some ten partitions of a table like TPC-H's `lineitem`.
const DEFAULT_BUFFER_BYTES: usize = 256 << 20;

/// What to do when the table exists. A missing one is always created.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum WriteMode {
    /// Fail.
    ErrorIfExists,
    /// Add the rows to it.
    Append,
    /// Put the rows in place of all its own, or of those that
    /// [`replace_where`](WriteOptions::replace_where) names.
    Overwrite,
    /// Overwrite it, and give it the columns, partitioning and properties that a new table would
    /// get. Its earlier versions stay readable.
    Replace,
}

/// The codec of new data files.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// The faster to read, and Delta's usual choice.
    #[default]
    Snappy,
    /// The smaller.
    Zstd,
}

impl Compression {
    pub(super) fn codec(self) -> Codec {
        match self {
            Self::Snappy => Codec::SNAPPY,
            Self::Zstd => Codec::ZSTD(ZstdLevel::default()),
        }
    }
}

/// How to write rows.
#[derive(Debug, Clone)]
#[must_use]
pub struct WriteOptions {
    pub(super) partition_by: Vec<String>,
    pub(super) properties: BTreeMap<String, String>,
    pub(super) predicate: Option<Expr>,
    pub(super) merge_schema: bool,
    pub(crate) input_reads_table: bool,
    pub(super) file_bytes: usize,
    pub(super) row_group_rows: usize,
    pub(super) compression: Compression,
    pub(super) buffer_bytes: usize,
    pub(super) spill_folder: Option<PathBuf>,
    pub(super) batch: Option<(String, i64)>,
    pub(super) pool: Option<Arc<ThreadPool>>,
}

impl Default for WriteOptions {
    fn default() -> Self {
        Self {
            partition_by: Vec::new(),
            properties: BTreeMap::new(),
            predicate: None,
            merge_schema: false,
            input_reads_table: false,
            file_bytes: DEFAULT_FILE_BYTES,
            row_group_rows: DEFAULT_ROW_GROUP_ROWS,
            compression: Compression::default(),
            buffer_bytes: DEFAULT_BUFFER_BYTES,
            spill_folder: None,
            batch: None,
            pool: None,
        }
    }
}

impl WriteOptions {
    /// Snappy files of about 128 MiB, encoded on rayon's global pool.
    pub fn new() -> Self {
        Self::default()
    }

    /// Partitions a new or replaced table by `columns`. Any other must be partitioned the same way.
    ///
    /// Delta stores an empty string in a partition column as NULL.
    pub fn partition_by(self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { partition_by: columns.into_iter().map(Into::into).collect(), ..self }
    }

    /// Gives a new or replaced table a property. Any other must have it already.
    pub fn property(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.properties.insert(key.into(), value.into());
        self
    }

    /// Makes an overwrite replace only the rows for which `predicate` is true. It must be true of
    /// every row written.
    pub fn replace_where(self, predicate: Expr) -> Self {
        Self { predicate: Some(predicate), ..self }
    }

    /// Adds to the table the columns and struct fields that only the input has. They are NULL in
    /// its older rows. No column's type changes.
    pub fn merge_schema(self, merge: bool) -> Self {
        Self { merge_schema: merge, ..self }
    }

    /// Says that the rows were computed from the [`Table`] that they are written to. The write then
    /// starts from that `Table`'s version, and fails if another writer has changed rows since.
    pub fn input_reads_table(self, reads: bool) -> Self {
        Self { input_reads_table: reads, ..self }
    }

    /// Ends a file with the row group that brings it to `bytes`.
    pub fn target_file_size(self, bytes: usize) -> Self {
        Self { file_bytes: bytes.max(1), ..self }
    }

    /// Puts at most `rows` in a row group. The default is 131,072.
    pub fn row_group_rows(self, rows: usize) -> Self {
        Self { row_group_rows: rows.max(1), ..self }
    }

    /// Sets the codec.
    pub fn compression(self, compression: Compression) -> Self {
        Self { compression, ..self }
    }

    /// Lets about `bytes` of rows wait in memory for their row groups, over all partitions. The
    /// default is 256 MiB. Past it, partitions with few rows wait in the [`spill_dir`](Self::spill_dir).
    pub fn buffer_size(self, bytes: usize) -> Self {
        Self { buffer_bytes: bytes, ..self }
    }

    /// Spills to a file in `folder`, not in the system's temporary folder.
    pub fn spill_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { spill_folder: Some(folder.into()), ..self }
    }

    /// Makes the write safe to retry: it does nothing if `app_id` has already committed this
    /// batch or a later one.
    pub fn batch(self, app_id: impl Into<String>, batch_id: i64) -> Self {
        Self { batch: Some((app_id.into(), batch_id)), ..self }
    }

    /// Does the write's computing on `pool`.
    pub fn pool(self, pool: Arc<ThreadPool>) -> Self {
        Self { pool: Some(pool), ..self }
    }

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
        let log = Log::new(location.into_location()?);
        let log = self.pool.iter().cloned().fold(log, Log::with_pool);
        within(&runtime::current()?, super::write(&log, mode, schema, batches, self)).await
    }

    /// Whether `snapshot` holds this write's batch already.
    pub(super) fn is_replay_on(&self, snapshot: &Snapshot) -> bool {
        let batch = self.batch.as_ref();
        batch.is_some_and(|(app_id, batch_id)| snapshot.last_batch(app_id) >= Some(*batch_id))
    }

    pub(super) fn executor(&self) -> Executor {
        self.pool.iter().cloned().fold(Executor::new(), Executor::with_pool)
    }
}

/// What a write did.
#[derive(Debug, Clone)]
pub struct Written {
    pub(super) table: Table,
    pub(super) rows: u64,
    pub(super) files: usize,
    pub(super) files_removed: usize,
    pub(super) is_duplicate: bool,
}

impl Written {
    pub(super) fn duplicate(table: Table) -> Self {
        Self { table, rows: 0, files: 0, files_removed: 0, is_duplicate: true }
    }

    /// A version that holds the rows.
    pub fn version(&self) -> Version {
        self.table.version()
    }

    /// How many rows the input had.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// How many data files were added.
    pub fn files(&self) -> usize {
        self.files
    }

    /// How many data files an overwrite removed. They stay in the store, for earlier versions.
    pub fn files_removed(&self) -> usize {
        self.files_removed
    }

    /// Whether the [batch](WriteOptions::batch) was in the table already, so nothing was added.
    pub fn is_duplicate(&self) -> bool {
        self.is_duplicate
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
