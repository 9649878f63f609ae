//! Finds the version of a target whose offset agrees with the rows that the target has now.
//!
//! A `RESTORE` takes the rows back and leaves the `txn` actions, whichever engine runs it. So the
//! offset is read from the restored version. After an overwrite no offset agrees with the rows, and
//! only the user knows whether the stream's own were meant to go.

use photic_txlog::{Error as LogError, Rewrite, Snapshot, StreamMode, Version};

use super::options::StreamOptions;
use crate::{Error, Result};

/// Where a stream's offset is to be read.
#[derive(Debug, Clone)]
pub(super) enum Rewind {
    /// In the target as it is.
    No,
    /// In the version that was restored.
    To(Snapshot),
    /// Nowhere: the stream starts over.
    ToStart,
}

/// The commits of `target` before `first` are known to call for no rewind.
pub(super) async fn find(
    options: &StreamOptions,
    target: &Snapshot,
    mut first: Version,
) -> Result<Rewind> {
    let is_complete = options.tail.mode == StreamMode::Complete;
    let matters = |(_, rewrite): &(Version, Rewrite)| match rewrite {
        Rewrite::Restore(_) => true,
        // Two such streams would otherwise overwrite each other without end.
        Rewrite::Overwrite { is_batch: true } if is_complete => false,
        _ => is_complete || !options.allows_target_overwrites,
    };
    let mut restored = None;
    loop {
        let table = restored.as_ref().unwrap_or(target);
        let rewrites = table.rewrites_since_batch(&options.app_id, first).await?;
        let Some((version, rewrite)) = rewrites.into_iter().find(matters) else {
            return Ok(restored.map_or(Rewind::No, Rewind::To));
        };
        if is_complete {
            return Ok(Rewind::ToStart);
        }
        let Rewrite::Restore(earlier) = rewrite else {
            return Err(stopped(target, version, rewrite));
        };
        // That version may itself have followed a restore.
        first = 0;
        restored = match target.log().at_version(earlier).await {
            Err(LogError::Expired { .. }) if options.allows_target_overwrites => {
                return Ok(Rewind::No);
            }
            Err(LogError::Expired { .. }) => {
                return Err(stopped(target, earlier, Rewrite::Expired));
            }
            earlier => Some(earlier?),
        };
    }
}

fn stopped(target: &Snapshot, version: Version, rewrite: Rewrite) -> Error {
    let undo = format!("RESTORE it to version {} or earlier, ", version.saturating_sub(1));
    let (event, undo) = match rewrite {
        Rewrite::Expired => ("has expired from the log, and may have overwritten it", ""),
        Rewrite::Overwrite { .. } => ("overwrote or emptied it", undo.as_str()),
        Rewrite::Restore(_) | Rewrite::RestoreToTime => ("restored it to a time", undo.as_str()),
    };
    Error::invalid(format!(
        "{} may have lost the stream's rows: version {version} {event}; {undo}choose a new app id \
         to add all the source's rows, or allow target overwrites to add only new ones",
        target.location()
    ))
}
