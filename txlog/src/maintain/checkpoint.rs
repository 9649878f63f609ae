//! Writes checkpoints, so that opening a table need not read every commit.
//!
//! The list of files streams from the old checkpoint to the new, a row group at a time. The result
//! is one classic Parquet file, which the protocol allows in every table, even one that has
//! `v2Checkpoint`.

use std::time::Duration;

use futures::TryStreamExt;
use object_store::ObjectStoreExt;
use object_store::path::Path;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use photic_parquet::declare_type_order;
use serde_json::json;

use super::checkpoint_rows::CheckpointRows;
use super::cleanup;
use super::upload::Upload;
use crate::checkpoint::Checkpoint;
use crate::error::Cause;
use crate::paths::LocationExt;
use crate::protocol::{features, properties};
use crate::snapshot::{FileBatch, anchor};
use crate::{Error, Log, Result, Snapshot};

/// A row group ends at either limit. It is what a writer holds, and what a reader fetches at once.
const ROW_GROUP_ROWS: usize = 64 * 1024;
const ROW_GROUP_BYTES: usize = 16 << 20;

/// How long a commit's caller waits for deletions. A backlog shrinks with each checkpoint.
const CLEANUP_PATIENCE: Duration = Duration::from_secs(2);

impl Log {
    /// Writes a checkpoint of the newest version, if it has none, and returns that version.
    ///
    /// Commits do this by themselves at every `delta.checkpointInterval`.
    pub async fn checkpoint(&self) -> Result<Snapshot> {
        let snapshot = self.latest().await?;
        features::check_writer(snapshot.protocol()).map_err(|needs| self.unsupported(needs))?;
        if snapshot.is_checkpointed() { Ok(snapshot) } else { write(&snapshot).await }
    }
}

/// Follows a commit with a checkpoint and cleanup, if they are due. The commit stands whatever
/// becomes of them, and the next checkpoint makes up for one that failed.
pub(crate) async fn maintain(snapshot: Snapshot) -> Snapshot {
    let version = snapshot.version();
    if !version.is_multiple_of(properties::checkpoint_interval(snapshot.metadata())) {
        return snapshot;
    }
    let snapshot = match write(&snapshot).await {
        Ok(checkpointed) => checkpointed,
        Err(error) => {
            tracing::warn!(version, %error, "no checkpoint was written");
            return snapshot;
        }
    };
    if let Err(error) = cleanup::remove_expired(&snapshot, CLEANUP_PATIENCE).await {
        tracing::warn!(version, %error, "the log was not cleaned");
    }
    snapshot
}

/// Returns the same version, now resting on its checkpoint.
async fn write(snapshot: &Snapshot) -> Result<Snapshot> {
    let (log, location, version) = (snapshot.log(), snapshot.location(), snapshot.version());
    let path = log.folder().join(format!("{version:020}.checkpoint.parquet"));
    let mut upload = Upload::new(log, &path);
    let counts = match encode(snapshot, &path, &mut upload).await {
        Ok(counts) => counts,
        Err(error) => {
            upload.abandon().await;
            return Err(error);
        }
    };
    let file = location.store().head(&path).await;
    let file = file.map_err(|cause| location.storage_error("read", &path, cause))?;
    if file.size == 0 {
        return Err(Error::corrupt(location.describe(&path), "the checkpoint is empty"));
    }
    let hint = json!({
        "version": version,
        "size": counts.actions,
        "sizeInBytes": file.size,
        "numOfAddFiles": counts.adds,
    });
    write_hint(log, hint.to_string()).await?;
    Ok(snapshot.clone().on_checkpoint(Checkpoint::new(version, [file])))
}

async fn write_hint(log: &Log, hint: String) -> Result<()> {
    let (location, path) = (log.location(), log.folder().join("_last_checkpoint"));
    if location.disk_path(&path).is_some() {
        // Spark keeps a checksum beside each local file, and would take the new hint for damage.
        location.store().delete(&log.folder().join("._last_checkpoint.crc")).await.ok();
    }
    let put = location.store().put(&path, hint.into()).await;
    put.map(drop).map_err(|cause| location.storage_error("write", &path, cause))
}

struct Counts {
    actions: usize,
    adds: usize,
}

async fn encode(snapshot: &Snapshot, path: &Path, upload: &mut Upload<'_>) -> Result<Counts> {
    let location = snapshot.location();
    let unsent = |cause| location.storage_error("write", path, cause);
    let damaged = |cause: Cause| Error::corrupt(format!("a checkpoint of {location}"), cause);

    let mut encoder = Encoder::new(snapshot).map_err(damaged)?;
    let mut files = snapshot.file_actions();
    while let Some(batch) = files.try_next().await? {
        let so_far = encoder.counts.actions;
        let push = move || encoder.push(batch).map(|()| encoder);
        encoder = snapshot.log().workers().run(so_far, push).await.map_err(damaged)?;
        upload.append(encoder.parquet.inner_mut()).await.map_err(unsent)?;
    }
    let Encoder { mut parquet, counts, .. } = encoder;
    let footer = parquet.finish().map_err(|cause| damaged(cause.into()))?;
    let (rest, leaves) = (parquet.inner_mut(), footer.file_metadata().schema_descr().num_columns());
    declare_type_order(rest, leaves).map_err(|cause| damaged(cause.into()))?;
    upload.append(rest).await.map_err(unsent)?;

    // This took a while, and the checkpoint of a dropped table would corrupt its successor.
    if !anchor::holds(snapshot).await? {
        let (location, version) = (location.to_string(), snapshot.version());
        return Err(Error::Conflict { location, version, change: "was deleted" });
    }
    match upload.finish().await {
        // Another writer's serves as well, and a retried put meets its own.
        Ok(()) | Err(object_store::Error::AlreadyExists { .. }) => Ok(counts),
        Err(cause) => Err(unsent(cause)),
    }
}

struct Encoder {
    rows: CheckpointRows,
    parquet: ArrowWriter<Vec<u8>>,
    counts: Counts,
}

impl Encoder {
    /// Starts with a row group that has all but the files, so that opening the table reads little.
    fn new(snapshot: &Snapshot) -> Result<Self, Cause> {
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            // Paths and statistics, which are most of the bytes, never repeat.
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_max_row_group_row_count(Some(ROW_GROUP_ROWS))
            .set_max_row_group_bytes(Some(ROW_GROUP_BYTES));
        let options = ArrowWriterOptions::new()
            .with_properties(properties.build())
            .with_skip_arrow_metadata(true);
        let rows = CheckpointRows::new(snapshot);
        let mut parquet =
            ArrowWriter::try_new_with_options(Vec::new(), rows.schema.clone(), options)?;
        let table = rows.of_table(snapshot)?;
        parquet.write(&table)?;
        parquet.flush()?;
        Ok(Self { rows, parquet, counts: Counts { actions: table.num_rows(), adds: 0 } })
    }

    fn push(&mut self, files: FileBatch) -> Result<(), Cause> {
        if let FileBatch::Adds(adds) = &files {
            self.counts.adds += adds.num_rows();
        }
        let batch = self.rows.of_files(files)?;
        self.counts.actions += batch.num_rows();
        Ok(self.parquet.write(&batch)?)
    }
}
