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

use std::time::Duration;

use futures::TryStreamExt;
use object_store::{ObjectMeta, ObjectStoreExt};

use crate::checkpoint::Checkpoint;
use crate::paths::LocationExt;
use crate::protocol::{features, properties};
use crate::snapshot::{Kind, Listing, parse_name, segment};
use crate::{Error, Log, Result, Snapshot, Version};

/// A listing whose first files, this many, come in order does not do so by chance. Then the rest,
/// which for a busy table is thousands of pages, can be left unread. A page has 1,000.
const SORTED_BY_DESIGN: usize = 500;

impl Log {
    /// Deletes the commits and checkpoints that `delta.logRetentionDuration` lets go, and returns
    /// how many files that was. Commits do this by themselves after each checkpoint.
    pub async fn remove_expired(&self) -> Result<usize> {
        let snapshot = self.latest().await?;
        features::check_writer(snapshot.protocol()).map_err(|needs| self.unsupported(needs))?;
        remove_expired(&snapshot, Duration::MAX).await
    }
}

/// Stops deleting after `patience`, and leaves the rest for another time.
pub(super) async fn remove_expired(snapshot: &Snapshot, patience: Duration) -> Result<usize> {
    let (log, location) = (snapshot.log(), snapshot.location());
    let cutoff = properties::log_cutoff(snapshot.metadata(), log.clock().now_millis());
    // That feature guards old checkpoints, which hide features that the table has dropped.
    let is_protected = features::has(snapshot.protocol(), "checkpointProtection");
    let Some(cutoff) = cutoff.filter(|_| !is_protected) else { return Ok(0) };

    let is_old = |file: &ObjectMeta| file.last_modified.timestamp_millis() <= cutoff;
    let (files, mut listing) = (list(log, is_old).await?, Listing::default());
    files.iter().for_each(|(_, file)| listing.note(file.clone()));
    // A commit is no older than the one before it, whatever its file's time.
    let old = listing.commits.iter().take_while(|(_, file)| is_old(file));
    let last_old = old.last().map(|(&version, _)| version);
    // A later commit may have lengthened the retention.
    let limit = last_old.min(Some(snapshot.version()));
    let Some(kept) = listing.checkpoints().rfind(|found| Some(found.version) <= limit) else {
        return Ok(0);
    };
    let expired = &files[..files.partition_point(|(version, _)| *version < kept.version)];
    if !expired.is_empty() {
        check_sound(log, &kept).await?;
    }
    let start = log.clock().now_millis();
    for (removed, (_, file)) in expired.iter().enumerate() {
        if Duration::from_millis(log.clock().now_millis().abs_diff(start)) > patience {
            return Ok(removed);
        }
        match location.store().delete(&file.location).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => {}
            Err(cause) => return Err(location.storage_error("delete", &file.location, cause)),
        }
    }
    Ok(expired.len())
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
        let Some((version, is_commit)) = file.location.filename().and_then(numbering) else {
            continue;
        };
        is_sorted &= files.last().is_none_or(|(_, last)| last.location < file.location);
        is_past_cutoff |= is_commit && !is_old(&file);
        files.push((version, file));
        if is_past_cutoff && is_sorted && files.len() >= SORTED_BY_DESIGN {
            break;
        }
    }
    files.sort_unstable_by(|(_, a), (_, b)| a.location.cmp(&b.location));
    Ok(files)
}

/// The first version of a commit, checkpoint, checksum or compacted log, and whether it is a commit.
fn numbering(name: &str) -> Option<(Version, bool)> {
    match name.split_once('.')? {
        (first, rest) if rest == "crc" || rest.ends_with(".compacted.json") => {
            Some((parse_name(&format!("{first}.json"))?.0, false))
        }
        _ => parse_name(name).map(|(version, kind)| (version, matches!(kind, Kind::Commit))),
    }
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
