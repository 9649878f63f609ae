//! Puts one commit's file, and finds out whether it is there.
//!
//! A put can land and still report failure, and a retried put can collide with its own first
//! attempt. So every commit carries a fresh id, and after *any* error we read the version back:
//!
//! | We find | It means |
//! | --- | --- |
//! | our text | we won |
//! | another commit | we lost |
//! | nothing | try the same version again |
//! | a failure, every time | nobody knows: say so, and keep the data files |
//!
//! A store retries by itself and reports only its last answer. So even a first put that is denied
//! may have landed, or be about to.

use std::time::Duration;

use object_store::Error::{AlreadyExists, Generic, NotImplemented, NotSupported, PermissionDenied};
use object_store::{ObjectStoreExt, PutPayload};
use uuid::Uuid;

use crate::actions::CommitFile;
use crate::error::Cause;
use crate::paths::LocationExt;
use crate::{Error, Log, Result};

/// Tries of one request, over about half a second. Stores also retry by themselves.
pub(super) const ATTEMPTS: u32 = 10;

/// The longest pause after a first setback: about one synced write to a local disk.
const FIRST_PAUSE: Duration = Duration::from_millis(2);

/// The longest pause doubles this many times, to about a second: several cloud round trips.
const PAUSE_DOUBLINGS: u32 = 9;

/// Waits a random while, longer after more setbacks, so that racing writers spread out.
pub(super) async fn pause(log: &Log, setbacks: u32) {
    log.clock().pause(FIRST_PAUSE * (1 << setbacks.min(PAUSE_DOUBLINGS))).await;
}

/// Tries to write `commit`, and returns whether the file of that version is ours.
pub(super) async fn claim(log: &Log, commit: &CommitFile, id: Uuid) -> Result<bool> {
    let (location, path) = (log.location(), log.commit_path(commit.version));
    let is_disk = location.disk_path(&path).is_some();
    let mut attempts = 0;
    loop {
        let Err(cause) = log.put_if_absent(&path, commit.text.clone().into()).await else {
            return Ok(true);
        };
        let found = CommitFile::read(log, commit.version).await;
        let is_first = attempts == 0;
        attempts += 1;
        return Err(match (found, cause) {
            (Ok(found), _) if found.text != commit.text => return Ok(false),
            // The file was linked but its folder was not synced, so a crash may undo it.
            (Ok(_), cause) if is_disk => unknown(log, commit, id, cause),
            (Ok(_), _) => return Ok(true),
            // A store says so before it sends anything.
            (_, NotImplemented { .. } | NotSupported { .. }) if is_first => unconditional(log),
            // So does a catalog, whose client does not retry by itself.
            (Err(Error::MissingCommit { .. }), PermissionDenied { source, .. })
                if is_first && location.is_catalog_managed() =>
            {
                location.storage_error("write", &path, Generic { store: "catalog", source })
            }
            // A disk, full or not, does nothing after it has answered.
            (Err(Error::MissingCommit { .. }), cause) if is_disk => {
                location.storage_error("write", &path, cause)
            }
            (_, cause) if attempts == ATTEMPTS => unknown(log, commit, id, cause),
            _ => {
                pause(log, attempts - 1).await;
                continue;
            }
        });
    }
}

pub(super) fn unknown(log: &Log, commit: &CommitFile, id: Uuid, cause: impl Into<Cause>) -> Error {
    let file = log.location().describe(&log.commit_path(commit.version));
    Error::OutcomeUnknown { file, id: id.to_string(), cause: cause.into() }
}

/// Refuses a store that overwrites when asked to put if absent, as some that imitate S3 do.
/// Racing writers would each be told that they had won.
pub(super) async fn check_store(log: &Log) -> Result<()> {
    let location = log.location();
    if !matches!(location.url().scheme(), "s3" | "s3a") || location.is_catalog_managed() {
        return Ok(());
    }
    let probe = async || {
        // Listings of the log start at a digit, which sorts after the dot.
        let path = log.folder().join(format!(".probe-{}", Uuid::new_v4()));
        let twice = async {
            log.put_if_absent(&path, PutPayload::new()).await?;
            log.put_if_absent(&path, PutPayload::new()).await
        };
        let outcome = twice.await;
        // A writer need not be allowed to delete, and the empty file harms nobody.
        location.store().delete(&path).await.ok();
        match outcome {
            Err(AlreadyExists { .. }) => Ok(()),
            Ok(()) | Err(NotImplemented { .. } | NotSupported { .. }) => Err(unconditional(log)),
            Err(cause) => Err(location.storage_error("write to", &log.folder(), cause)),
        }
    };
    log.store_checked().get_or_try_init(probe).await.copied()
}

fn unconditional(log: &Log) -> Error {
    Error::UnsafeStore { location: log.location().to_string() }
}
