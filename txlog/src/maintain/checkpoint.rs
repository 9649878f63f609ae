//! Writes checkpoints, so that opening a table need not read every commit.
//!
//! The list of files streams from the old checkpoint to the new, a row group at a time, apart from
//! what is kept as it is (`reuse`). A classic checkpoint is one Parquet file. A V2 one has the same
//! name, so that of racing writers one wins, and leaves its files to sidecars of one row group each.

use std::sync::Arc;
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{FutureExt, TryStreamExt};
use object_store::ObjectStoreExt;
use object_store::path::Path;
use serde_json::json;
use uuid::Uuid;

use super::checkpoint_file::{self, Encoder};
use super::checkpoint_rows::CheckpointRows;
use super::reuse::{self, Kept};
use super::upload::Upload;
use super::{cleanup, compaction};
use crate::actions::Sidecar;
use crate::checkpoint::Checkpoint;
use crate::error::Cause;
use crate::paths::{LocationExt, uri_of};
use crate::protocol::{features, properties};
use crate::snapshot::checksum::{Checksum, Totals};
use crate::snapshot::{FileBatch, anchor};
use crate::{Error, Log, Result, Snapshot};

/// How long a commit's caller waits for deletions. A backlog shrinks with each checkpoint.
const CLEANUP_PATIENCE: Duration = Duration::from_secs(2);

/// To find the sidecars that nothing names, every checkpoint is read. So only one in this many does.
const CHECKPOINTS_A_SWEEP: u64 = 100;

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
    let interval = properties::checkpoint_interval(snapshot.metadata());
    if !version.is_multiple_of(interval) {
        if let Err(error) = compaction::write_if_due(&snapshot).await {
            tracing::warn!(version, %error, "no compacted log was written");
        }
        return snapshot;
    }
    let snapshot = match write(&snapshot).await {
        Ok(checkpointed) => checkpointed,
        Err(error) => {
            tracing::warn!(version, %error, "no checkpoint was written");
            return snapshot;
        }
    };
    let sweeps = (version / interval).is_multiple_of(CHECKPOINTS_A_SWEEP);
    if let Err(error) = cleanup::remove_expired(&snapshot, CLEANUP_PATIENCE, sweeps).await {
        tracing::warn!(version, %error, "the log was not cleaned");
    }
    snapshot
}

/// Returns the same version, now resting on its checkpoint.
async fn write(snapshot: &Snapshot) -> Result<Snapshot> {
    let (log, location, version) = (snapshot.log(), snapshot.location(), snapshot.version());
    let path = log.folder().join(format!("{version:020}.checkpoint.parquet"));
    let mut upload = Upload::new(log, &path);
    let counts = match encode(snapshot, &path, &mut upload).boxed().await {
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
        "numOfAddFiles": counts.totals.files,
    });
    write_hint(log, hint.to_string()).await?;
    if snapshot.totals().is_none()
        && let Ok(commit) = snapshot.commit(version).await
    {
        Checksum::write(log, &commit, snapshot.definition(), counts.totals).await;
    }
    let checkpointed = snapshot.clone().on_checkpoint(Checkpoint::new(version, [file]));
    Ok(checkpointed.with_totals(counts.totals))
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

#[derive(Default)]
struct Counts {
    actions: usize,
    totals: Totals,
}

async fn encode(snapshot: &Snapshot, path: &Path, upload: &mut Upload<'_>) -> Result<Counts> {
    let has_sidecars = features::has(snapshot.protocol(), "v2Checkpoint")
        && properties::is(snapshot.metadata(), properties::CHECKPOINT_POLICY, "v2");
    let form = Arc::new(CheckpointRows::new(snapshot, has_sidecars));
    let mut replay = snapshot.replay().await?;
    let kept = reuse::take_intact(snapshot, &mut replay, &form, has_sidecars).await?;
    let counts = Counts {
        actions: kept.iter().map(Kept::rows).sum(),
        totals: kept.iter().fold(Totals::default(), |sum, part| sum + part.totals),
    };
    let mut writer = Writer { snapshot, form, actions: replay.into_actions(), counts };
    let sidecars = if has_sidecars { writer.sidecars(&kept).await? } else { Vec::new() };
    let copied = if has_sidecars { &[] } else { &kept[..] };
    let unsent = |cause| snapshot.location().storage_error("write", path, cause);
    let damaged = |cause| damaged(snapshot, cause);

    // All but the files have a row group of their own, so that opening the table reads little.
    let table = writer.form.of_table(snapshot, &sidecars).map_err(damaged)?;
    let mut encoder = Encoder::new(&writer.form.schema).map_err(damaged)?;
    encoder.push(&table).map_err(damaged)?;
    writer.counts.actions += table.num_rows();
    while encoder.rows() > 0 {
        upload.append(encoder.end_group().map_err(damaged)?).await.map_err(unsent)?;
        encoder = writer.fill(encoder).await?;
    }
    let mut file = encoder.into_file().map_err(damaged)?;
    for group in copied.iter().flat_map(|part| &part.groups) {
        group.fetch(&group.leaves(&[])).await?.copy_to(&mut file).map_err(damaged)?;
        upload.append(file.inner_mut()).await.map_err(unsent)?;
    }
    upload.append(&mut checkpoint_file::finish(file).map_err(damaged)?).await.map_err(unsent)?;

    // A checkpoint would make the loss of a commit's last lines permanent.
    snapshot.totals().map_or(Ok(()), |stated| {
        writer.counts.totals.verify(stated, snapshot.log(), snapshot.version())
    })?;
    // This took a while, and the checkpoint of a dropped table would corrupt its successor.
    if !anchor::holds(snapshot).await? {
        let (location, version) = (snapshot.location().to_string(), snapshot.version());
        return Err(Error::Conflict { location, version, change: "was deleted" });
    }
    match upload.finish().await {
        // Another writer's serves as well, and a retried put meets its own.
        Ok(()) | Err(object_store::Error::AlreadyExists { .. }) => Ok(writer.counts),
        Err(cause) => Err(unsent(cause)),
    }
}

/// Encodes the adds and removes that are not kept as they are.
struct Writer<'a> {
    snapshot: &'a Snapshot,
    form: Arc<CheckpointRows>,
    actions: BoxStream<'static, Result<FileBatch>>,
    counts: Counts,
}

impl Writer<'_> {
    /// Gives `encoder` the next row group's worth, which is none at the end.
    async fn fill(&mut self, mut encoder: Encoder) -> Result<Encoder> {
        while !encoder.is_full()
            && let Some(batch) = self.actions.try_next().await?
        {
            self.counts.totals = self.counts.totals + batch.totals();
            let (form, so_far) = (self.form.clone(), self.counts.actions + encoder.rows());
            let push = move || encoder.push(&form.of_files(batch)?).map(|()| encoder);
            let pushed = self.snapshot.log().workers().run(so_far, push).await;
            encoder = pushed.map_err(|cause| damaged(self.snapshot, cause))?;
        }
        self.counts.actions += encoder.rows();
        Ok(encoder)
    }

    /// Those that are `kept`, and new ones for the rest. An empty table has one too, as Spark's does.
    async fn sidecars(&mut self, kept: &[Kept]) -> Result<Vec<Sidecar>> {
        let (snapshot, log) = (self.snapshot, self.snapshot.log());
        let damaged = |cause| damaged(snapshot, cause);
        let old = kept.iter().map(|part| part.groups[0].file()).map(|file| Sidecar {
            path: uri_of(file.location.filename().unwrap_or_default()),
            size_in_bytes: file.size,
            modification_time: file.last_modified.timestamp_millis(),
        });
        let mut sidecars: Vec<_> = old.collect();
        loop {
            let encoder = self.fill(Encoder::new(&self.form.file_schema).map_err(damaged)?).await?;
            if encoder.rows() == 0 && !sidecars.is_empty() {
                return Ok(sidecars);
            }
            let bytes = encoder.into_file().and_then(checkpoint_file::finish).map_err(damaged)?;
            let name = format!("{:020}.{}.parquet", snapshot.version(), Uuid::new_v4());
            let (path, size_in_bytes) = (log.sidecar_folder().join(&*name), bytes.len() as u64);
            let put = log.location().store().put(&path, bytes.into()).await;
            put.map_err(|cause| log.location().storage_error("write", &path, cause))?;
            let modification_time = log.clock().now_millis();
            sidecars.push(Sidecar { path: name, size_in_bytes, modification_time });
        }
    }
}

fn damaged(snapshot: &Snapshot, cause: Cause) -> Error {
    Error::corrupt(format!("a checkpoint of {}", snapshot.location()), cause)
}
