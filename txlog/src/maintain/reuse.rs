//! Chooses the parts of the last checkpoint that the next can keep as they are.
//!
//! A classic checkpoint copies such a row group without decoding it, and a V2 one just names the same
//! sidecar. Small parts are rewritten with the new actions, like the tiers of an LSM tree, so that a
//! table which grows by trickles does not end up with thousands.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use parquet::arrow::ArrowSchemaConverter;

use super::checkpoint_file::{ROW_GROUP_BYTES, ROW_GROUP_ROWS};
use super::checkpoint_rows::CheckpointRows;
use crate::checkpoint::Group;
use crate::protocol::properties;
use crate::snapshot::Replay;
use crate::snapshot::checksum::Totals;
use crate::{Result, Snapshot};

/// Fewer rows than this take a millisecond or two to rewrite.
const LEAST_ROWS: usize = 1024;

/// Parts that are examined at once.
const CONCURRENT_PARTS: usize = 8;

/// Longer than any checkpoint takes to write.
const LONGEST_WRITE: Duration = Duration::from_hours(1);

/// A row group, or all those of a sidecar.
pub(super) struct Kept {
    pub(super) groups: Vec<Group>,
    pub(super) totals: Totals,
}

impl Kept {
    pub(super) fn rows(&self) -> usize {
        self.groups.iter().map(Group::rows).sum()
    }

    fn is_large(&self) -> bool {
        let bytes: usize = self.groups.iter().map(Group::stored_bytes).sum();
        self.rows() >= ROW_GROUP_ROWS / 2 || bytes >= ROW_GROUP_BYTES / 2
    }
}

/// Takes out of `replay` the parts to keep, and leaves those to rewrite.
pub(super) async fn take_intact(
    snapshot: &Snapshot,
    replay: &mut Replay,
    form: &CheckpointRows,
    has_sidecars: bool,
) -> Result<Vec<Kept>> {
    let (log, schema) = (snapshot.log(), ArrowSchemaConverter::new().convert(&form.file_schema));
    let may_share = !has_sidecars || has_lasting_sidecars(snapshot);
    let Some(schema) = schema.ok().filter(|_| may_share) else { return Ok(Vec::new()) };
    let groups = std::mem::take(&mut replay.groups);
    let parts = groups.chunk_by(|a, b| has_sidecars && a.file().location == b.file().location);
    let parts = parts.map(|groups| Kept { groups: groups.to_vec(), totals: Totals::default() });

    let (old, schema) = (&*replay, &schema);
    let examine = |mut part: Kept| async move {
        let first = &part.groups[0];
        let is_in_place = first.file().location.prefix_matches(&log.sidecar_folder());
        if part.rows() < LEAST_ROWS
            || is_in_place != has_sidecars
            || first.schema().root_schema() != schema.root_schema()
        {
            return Ok((part, false));
        }
        for at in 0..part.groups.len() {
            match old.if_intact(log, &part.groups[at], form.tombstone_cutoff).await? {
                Some(totals) => part.totals = part.totals + totals,
                None => return Ok((part, false)),
            }
        }
        Result::<_>::Ok((part, true))
    };
    let checks = stream::iter(parts.collect::<Vec<_>>()).map(examine).buffered(CONCURRENT_PARTS);
    let mut parts: Vec<_> = checks.try_collect().await?;

    let changed = parts.iter().filter(|(_, is_kept)| !is_kept).map(|(part, _)| part.rows());
    let mut rewritten = changed.sum::<usize>() + replay.new_actions();
    let mut small: Vec<_> =
        parts.iter_mut().filter(|(part, is_kept)| *is_kept && !part.is_large()).collect();
    small.sort_by_key(|(part, _)| part.rows());
    for (part, is_kept) in small {
        *is_kept = part.rows() > 2 * rewritten;
        rewritten += if *is_kept { 0 } else { part.rows() };
    }
    let (kept, others): (Vec<_>, Vec<_>) = parts.into_iter().partition(|(_, is_kept)| *is_kept);
    replay.groups = others.into_iter().flat_map(|(part, _)| part.groups).collect();
    Ok(kept.into_iter().map(|(part, _)| part).collect())
}

/// Whether the last checkpoint will keep its sidecars from cleanup until the next one names them.
fn has_lasting_sidecars(snapshot: &Snapshot) -> bool {
    let soon = snapshot.log().clock().now_millis() + LONGEST_WRITE.as_millis() as i64;
    let written = snapshot.checkpoint().and_then(|it| it.files.first());
    written.map(|file| file.last_modified.timestamp_millis())
        > properties::log_cutoff(snapshot.metadata(), soon)
}
