//! Checks that a replayed batch is still in the table.
//!
//! A `RESTORE` takes the rows back and leaves the `txn` actions, so they alone would call a batch a
//! duplicate whose rows are gone. Only the user knows whether those were meant to go.

use super::Rewrite;
use crate::{Error, Result, Snapshot};

impl Snapshot {
    /// Fails if a restore may have undone this batch of `app_id`, which the table has recorded.
    pub async fn check_replay(&self, app_id: &str, batch_id: i64) -> Result<()> {
        let is_restore =
            |(_, it): &(_, Rewrite)| matches!(it, Rewrite::Restore(_) | Rewrite::RestoreToTime);
        let mut rows_of = self.refresh().await?;
        loop {
            let rewrites = rows_of.rewrites_since(app_id, batch_id, 0).await?;
            let Some((version, restore)) = rewrites.into_iter().find(is_restore) else {
                return Ok(());
            };
            let restored = match restore {
                Rewrite::Restore(earlier) => match self.log().at_version(earlier).await {
                    Err(Error::Expired { .. }) => None,
                    restored => Some(restored?),
                },
                _ => None,
            };
            let undid = match restored {
                // That version may itself have followed a restore.
                Some(restored) if restored.last_batch(app_id) >= Some(batch_id) => {
                    rows_of = restored;
                    continue;
                }
                Some(_) => "undid",
                None => "may have undone",
            };
            let reason = format!(
                "batch {batch_id} of `{app_id}` was committed, but the RESTORE in version \
                 {version} {undid} it; skip the batch, or write it again under a new app id"
            );
            return Err(Error::InvalidChange { location: self.location().to_string(), reason });
        }
    }
}
