//! Deletes the part of the log that no retained version needs.
//!
//! ```text
//! commits      0 .. 9  10 .. 19  20 .. 24 | 25 ..     the cut-off falls after 24
//! checkpoints          10        20       |    30
//! deleted      ^^^^^^^^^^^^^^^^                       checkpoint 20 and commit 20 stay
//! ```
//!
//! Files go one at a time, oldest first. So a cleanup that dies leaves no gap, and a writer that
//! finds version `n` in place knows that `n + 1` was never deleted (see `anchor`).

use std::collections::BTreeSet;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStoreExt};

use crate::actions::CONCURRENT_READS;
use crate::checkpoint::Checkpoint;
use crate::paths::LocationExt;
use crate::protocol::{features, properties};
use crate::snapshot::{Kind, Listing, parse_name, segment};
use crate::{Error, HudiInstant, Log, Result, Snapshot, Version};

/// A listing whose first files, this many, come in order does not do so by chance. Then the rest,
/// which for a busy table is thousands of pages, can be left unread. A page has 1,000.
const SORTED_BY_DESIGN: usize = 500;

/// A younger sidecar may belong to a checkpoint that is being written, and a younger version to a
/// transaction that is under way. The protocol asks for a day.
const GRACE: Duration = Duration::from_hours(24);

impl Log {
    /// Deletes the commits and checkpoints that `delta.logRetentionDuration` lets go, and returns
    /// how many files that was. Commits do this by themselves after each checkpoint.
    pub async fn remove_expired(&self) -> Result<usize> {
        let snapshot = self.latest().await?;
        features::check_writer(snapshot.protocol()).map_err(|needs| self.unsupported(needs))?;
        remove_expired(&snapshot, Duration::MAX, true).await
    }

    /// The same with a retention of a day, whatever the table's.
    pub async fn truncate_history(&self) -> Result<usize> {
        let snapshot = self.latest().await?;
        features::check_writer(snapshot.protocol()).map_err(|needs| self.unsupported(needs))?;
        let cutoff = day_before(self);
        Ok(remove_before(&snapshot, cutoff, Duration::MAX).await?
            + sweep_sidecars(self, cutoff).await?)
    }
}

/// Stops deleting after `patience`, and leaves the rest for another time.
pub(super) async fn remove_expired(
    snapshot: &Snapshot,
    patience: Duration,
    sweeps_sidecars: bool,
) -> Result<usize> {
    let log = snapshot.log();
    let Some(cutoff) = properties::log_cutoff(snapshot.metadata(), log.clock().now_millis()) else {
        return Ok(0);
    };
    let removed = remove_before(snapshot, cutoff, patience).await?;
    let sweeps = sweeps_sidecars && !log.location().is_catalog_managed();
    Ok(removed + if sweeps { sweep_sidecars(log, cutoff.min(day_before(log))).await? } else { 0 })
}

fn day_before(log: &Log) -> i64 {
    log.clock().now_millis() - GRACE.as_millis() as i64
}

async fn remove_before(snapshot: &Snapshot, cutoff: i64, patience: Duration) -> Result<usize> {
    let log = snapshot.log();
    if log.location().is_catalog_managed() {
        return Ok(0);
    }
    let is_old = |file: &ObjectMeta| file.last_modified.timestamp_millis() <= cutoff;
    let (mut files, mut listing) = (list(log, is_old).await?, Listing::default());
    files.iter().for_each(|(_, file)| listing.note(file.clone()));
    // A commit is no older than the one before it, whatever its file's time.
    let old = listing.commits.iter().take_while(|(_, file)| is_old(file));
    let last_old = old.last().map(|(&version, _)| version);
    // A later commit may have lengthened the retention.
    let mut limit = last_old.min(Some(snapshot.version()));
    if limit.is_some() && snapshot.metadata().wants_hudi_timeline() {
        // Its timeline goes on from the last version that it has.
        limit = limit.min(HudiInstant::converted_version(log).await?);
    }
    let Some(kept) = listing.checkpoints().rfind(|found| Some(found.version) <= limit) else {
        return Ok(0);
    };
    // The checkpoints before this version hide a dropped feature from engines that lack it. They go
    // all together, and after their commits.
    let protected = features::protected_before(snapshot.protocol(), snapshot.metadata());
    if kept.version < protected {
        return Ok(0);
    }
    files.retain(|(version, _)| *version < kept.version);
    let is_checkpoint =
        |file: &ObjectMeta| file.location.filename().is_some_and(|it| it.contains(".checkpoint."));
    files.sort_by_key(|(version, file)| {
        (*version >= protected, *version < protected && is_checkpoint(file))
    });
    if !files.is_empty() {
        check_sound(log, &kept).await?;
    }
    let start = log.clock().now_millis();
    for (removed, (version, file)) in files.iter().enumerate() {
        let spent = Duration::from_millis(log.clock().now_millis().abs_diff(start));
        if spent > patience && *version >= protected {
            return Ok(removed);
        }
        delete(log, &file.location).await?;
    }
    Ok(files.len())
}

/// Deletes the sidecars from before `cutoff` that no checkpoint names.
async fn sweep_sidecars(log: &Log, cutoff: i64) -> Result<usize> {
    let (location, folder) = (log.location(), log.sidecar_folder());
    let listed = location.store().list(Some(&folder)).try_collect::<Vec<_>>().await;
    let listed = listed.map_err(|cause| location.storage_error("list", &folder, cause))?;
    let sidecars = listed.into_iter().filter(|file| file.location.extension() == Some("parquet"));
    let old = sidecars.filter(|file| file.last_modified.timestamp_millis() <= cutoff);
    let mut unnamed: BTreeSet<_> = old.map(|file| file.location).collect();
    if unnamed.is_empty() {
        return Ok(0);
    }
    // A version may have several, of which a `Listing` would keep one.
    let checkpoints = segment::files(log, 0).try_filter_map(|file| async move {
        Ok(match file.location.filename().and_then(parse_name).filter(|_| file.size > 0) {
            Some((version, Kind::V2Checkpoint | Kind::Checkpoint { parts: 1, .. })) => {
                Some(Checkpoint::new(version, [file]))
            }
            _ => None,
        })
    });
    let named = checkpoints.map_ok(|checkpoint| async move { checkpoint.sidecars(log).await });
    let mut named = named.try_buffer_unordered(CONCURRENT_READS).boxed();
    while let Some(paths) = named.try_next().await? {
        for path in &paths {
            unnamed.remove(path);
        }
    }
    for path in &unnamed {
        delete(log, path).await?;
    }
    Ok(unnamed.len())
}

async fn delete(log: &Log, path: &Path) -> Result<()> {
    match log.location().store().delete(path).await {
        Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
        Err(cause) => Err(log.location().storage_error("delete", path, cause)),
    }
}

/// The log's numbered files in order, at least up to its first commit that is not old. A version's
/// checkpoint comes before its commit.
async fn list(
    log: &Log,
    is_old: impl Fn(&ObjectMeta) -> bool,
) -> Result<Vec<(Version, ObjectMeta)>> {
    let (mut listed, mut files) = (segment::files(log, 0), Vec::<(Version, ObjectMeta)>::new());
    let (mut is_sorted, mut is_past_cutoff) = (true, false);
    while let Some(file) = listed.try_next().await? {
        let Some((version, kind)) = file.location.filename().and_then(parse_name) else {
            continue;
        };
        is_sorted &= files.last().is_none_or(|(_, last)| last.location < file.location);
        is_past_cutoff |= matches!(kind, Kind::Commit) && !is_old(&file);
        files.push((version, file));
        if is_past_cutoff && is_sorted && files.len() >= SORTED_BY_DESIGN {
            break;
        }
    }
    files.sort_unstable_by(|(_, a), (_, b)| a.location.cmp(&b.location));
    Ok(files)
}

/// The checkpoint is about to become the only record of all that came before it.
async fn check_sound(log: &Log, checkpoint: &Checkpoint) -> Result<()> {
    let actions = &checkpoint.open(log).await?.actions;
    if !actions.iter().any(|action| action.protocol.is_some())
        || !actions.iter().any(|action| action.meta_data.is_some())
    {
        let place = format!("checkpoint {} of {}", checkpoint.version, log.location());
        return Err(Error::corrupt(place, "it has no protocol or no metadata"));
    }
    checkpoint.groups(log).await.map(drop)
}
