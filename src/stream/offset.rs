//! A stream's offset in its source, as its target stores it.
//!
//! Every Delta engine keeps `txn` actions, each a name and a number, with no table feature. A
//! micro-batch commits five of them with its rows:
//!
//! | Name | Number |
//! | --- | --- |
//! | `APP` | the micro-batch's, from 0, which lets only one process commit it |
//! | `APP/SOURCE_ID/version` | the source's first version that is not wholly read |
//! | `APP/SOURCE_ID/files` | how many of its files are read |
//! | `APP/SOURCE_ID/snapshot` | 1 if those are of its snapshot, and 0 if of its commit |
//! | `APP/SOURCE_ID/checksum` | the CRC-32 of the last commit read, or 0 |

use photic_txlog::{Offset, Snapshot};

use crate::{Error, Result};

const PARTS: [&str; 4] = ["version", "files", "snapshot", "checksum"];

/// Lets other engines drop old `txn` actions.
const EXPIRY: &str = "delta.setTransactionRetentionDuration";

/// The names and numbers that store `offset`.
pub(super) fn marks(app_id: &str, source: &Snapshot, offset: Offset) -> Vec<(String, i64)> {
    let Offset { version, files, in_snapshot, checksum } = offset;
    let numbers = [version.cast_signed(), files as i64, in_snapshot.into(), checksum.into()];
    names(app_id, source).into_iter().zip(numbers).collect()
}

/// Refuses a target that may forget an offset.
pub(super) fn check_kept(target: &Snapshot) -> Result<()> {
    if target.metadata().configuration.contains_key(EXPIRY) {
        let to = target.location();
        let cause = format!("{to} has {EXPIRY}, so a stream's offset could expire and rows repeat");
        return Err(Error::invalid(format!("{cause}; unset that property")));
    }
    Ok(())
}

/// Where the last micro-batch in `target` ended.
pub(super) fn stored(app_id: &str, source: &Snapshot, target: &Snapshot) -> Result<Option<Offset>> {
    let (from, to) = (source.location(), target.location());
    if target.last_batch(app_id).is_none() {
        return Ok(None);
    }
    let numbers = names(app_id, source).map(|name| u64::try_from(target.last_batch(&name)?).ok());
    let [Some(version), Some(files), Some(in_snapshot), Some(checksum)] = numbers else {
        let cause = format!("`{app_id}` has written to {to}, but not from the table now at {from}");
        let remedy = "stream into a new target, or choose a new app id to add all its rows";
        return Err(Error::invalid(format!("{cause}; if that was replaced, {remedy}")));
    };
    let (files, in_snapshot, checksum) = (files as usize, in_snapshot > 0, checksum as u32);
    Ok(Some(Offset { version, files, in_snapshot, checksum }))
}

fn names(app_id: &str, source: &Snapshot) -> [String; 4] {
    PARTS.map(|part| format!("{app_id}/{}/{part}", source.metadata().id))
}
