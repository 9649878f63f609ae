//! A stream's place in its source, as its target stores it.
//!
//! Every Delta engine keeps `txn` actions, each a name and a number, with no table feature. A
//! micro-batch commits four of them with its rows:
//!
//! | Name | Number |
//! | --- | --- |
//! | `APP` | the micro-batch's, from 0, which lets only one process commit it |
//! | `APP/SOURCE_ID/version` | the source's first version that is not wholly read |
//! | `APP/SOURCE_ID/files` | how many of its files are read |
//! | `APP/SOURCE_ID/snapshot` | 1 if those are of its snapshot, and 0 if of its commit |

use photic_txlog::{Offset, Snapshot};

use crate::{Error, Result};

const PARTS: [&str; 3] = ["version", "files", "snapshot"];

/// Lets other engines drop old `txn` actions.
const EXPIRY: &str = "delta.setTransactionRetentionDuration";

/// The names and numbers that store `offset`.
pub(super) fn marks(app_id: &str, source: &Snapshot, offset: Offset) -> Vec<(String, i64)> {
    let numbers = [offset.version.cast_signed(), offset.files as i64, offset.in_snapshot.into()];
    names(app_id, source).into_iter().zip(numbers).collect()
}

/// The number of the last micro-batch in `target`, and where that ended.
pub(super) fn stored(
    app_id: &str,
    source: &Snapshot,
    target: &Snapshot,
) -> Result<Option<(i64, Offset)>> {
    let (from, to) = (source.location(), target.location());
    if target.metadata().configuration.contains_key(EXPIRY) {
        let cause = format!("{to} has {EXPIRY}, so a stream's place could expire and rows repeat");
        return Err(Error::invalid(format!("{cause}; unset that property")));
    }
    let Some(batch) = target.last_batch(app_id) else { return Ok(None) };
    let numbers = names(app_id, source).map(|name| u64::try_from(target.last_batch(&name)?).ok());
    let [Some(version), Some(files), Some(in_snapshot)] = numbers else {
        let cause = format!("`{app_id}` has written to {to}, but not from the table now at {from}");
        let remedy = "stream into a new target, or choose a new app id to add all its rows";
        return Err(Error::invalid(format!("{cause}; if that was replaced, {remedy}")));
    };
    Ok(Some((batch, Offset { version, files: files as usize, in_snapshot: in_snapshot > 0 })))
}

fn names(app_id: &str, source: &Snapshot) -> [String; 3] {
    PARTS.map(|part| format!("{app_id}/{}/{part}", source.metadata().id))
}
