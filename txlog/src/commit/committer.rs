//! Commits: whoever first creates the next numbered file has written that version.
//!
//! 1. Read the commits that others have made, and check each for `conflicts`, by file and then by row.
//! 2. `put` ours as the next version.
//! 3. Check that the `anchor` still holds, since only then does the put's answer mean anything.
//! 4. If another commit was there, pause and go to 1. Every lost race is another writer's progress,
//!    so there is no limit on them.

use chrono::{DateTime, Utc};
use futures::FutureExt;
use futures::future::OptionFuture;

use super::changes::{Attempt, Changes};
use super::conflicts::{self, Clash, Isolation, Reads};
use super::draft::Draft;
use super::put;
use super::row_level::Resolver;
use crate::actions::CommitFile;
use crate::maintain::maintain;
use crate::protocol::{features, properties};
use crate::snapshot::checksum::Checksum;
use crate::snapshot::{Listing, anchor};
use crate::{Error, Log, Result, Snapshot, Version};

const CLEANED: &str = "was cleaned from the log";

/// What became of a transaction.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Commit {
    /// The table with the transaction's rows in it.
    pub snapshot: Snapshot,
    /// Whether the batch was already there, so that nothing was written.
    pub is_duplicate: bool,
}

impl Commit {
    /// The outcome, if `snapshot` already holds the batch of `changes`.
    pub(super) fn duplicate(snapshot: &Snapshot, changes: &Changes) -> Option<Self> {
        let (app_id, batch_id) = changes.batch.as_ref()?;
        let is_duplicate = snapshot.last_batch(app_id)? >= *batch_id;
        is_duplicate.then(|| Self { snapshot: snapshot.clone(), is_duplicate })
    }
}

/// A transaction that has been checked and only has to win its version.
pub(super) struct Committer<'a> {
    pub(super) log: &'a Log,
    pub(super) draft: &'a Draft,
    pub(super) reads: &'a Reads,
    pub(super) changes: &'a mut Changes,
    pub(super) resolver: Option<Resolver>,
}

impl Committer<'_> {
    pub(super) async fn commit(self, base: Option<Snapshot>) -> Result<Commit> {
        put::check_store(self.log).await?;
        // Rare paths are boxed, here and below, to keep every caller's future small.
        match base {
            None => self.begin_log().boxed().await,
            Some(base) => self.extend_log(base).boxed().await,
        }
    }

    async fn begin_log(mut self) -> Result<Commit> {
        let exists = Error::TableExists { location: self.log.location().to_string() };
        if Listing::from_version(self.log, 0).await?.latest.is_some() {
            return Err(exists);
        }
        let snapshot = self.try_next(None, None).await?.ok_or(exists)?;
        Ok(Commit { snapshot, is_duplicate: false })
    }

    async fn extend_log(mut self, base: Snapshot) -> Result<Commit> {
        let mut previous = base.clone();
        let (mut races_lost, mut clash) = (0, None);
        loop {
            let (winners, caught_up) = self.catch_up(previous).await?;
            // The batch is there, whatever else has happened.
            if let Ok(snapshot) = &caught_up
                && let Some(duplicate) = Commit::duplicate(snapshot, self.changes)
            {
                return Ok(duplicate);
            }
            self.follow(&base, &winners, &mut clash).await?;
            previous = caught_up?;
            if let Some(snapshot) = self.try_next(Some(&base), Some(&previous)).await? {
                let snapshot = maintain(snapshot).boxed().await;
                return Ok(Commit { snapshot, is_duplicate: false });
            }
            tracing::debug!(version = previous.version() + 1, "another writer committed first");
            put::pause(self.log, races_lost).await;
            races_lost += 1;
        }
    }

    /// Fails unless the transaction can follow `winners`. `clash` keeps the first conflict over files:
    /// from then on, any winner may have touched the files that our rows have moved to.
    async fn follow(
        &mut self,
        base: &Snapshot,
        winners: &[CommitFile],
        clash: &mut Option<Error>,
    ) -> Result<()> {
        let isolation = self.isolation(base);
        for winner in winners {
            match conflicts::find(base, self.draft, self.reads, self.changes, isolation, winner)? {
                Some(Clash { error, is_over_files: true }) if self.resolver.is_some() => {
                    clash.get_or_insert(error);
                }
                Some(Clash { error, .. }) => return Err(error),
                None => {}
            }
        }
        let Some(resolver) = self.resolver.as_mut().filter(|_| clash.is_some()) else {
            return Ok(());
        };
        let follows = resolver.follow(base, winners, (self.reads, isolation), self.changes);
        let follows = follows.boxed().await?;
        clash.take_if(|_| !follows).map_or(Ok(()), Err)
    }

    /// The commits that follow `known`, and the table after them, which may be one we cannot read.
    async fn catch_up(&self, mut known: Snapshot) -> Result<(Vec<CommitFile>, Result<Snapshot>)> {
        let (log, version) = (self.log, known.version());
        let (listing, holds) =
            futures::try_join!(Listing::since(log, version), anchor::holds(&known))?;
        let latest = listing.latest.ok_or_else(|| self.conflict(version, "was deleted"))?;
        if !holds {
            known = self.reload(&known).boxed().await?;
        }
        let winners = match CommitFile::read_all(log, version + 1..=latest).await {
            Err(Error::MissingCommit { version, .. }) => {
                return Err(self.conflict(version, CLEANED));
            }
            winners => winners?,
        };
        // Otherwise one of them could be what a stale writer left under a freed name.
        if !winners.is_empty() && !anchor::holds(&known).await? {
            return Err(self.conflict(version, CLEANED));
        }
        // Cleanup may take the older checkpoint, and the commits that we hold would only grow.
        let newest = listing.checkpoints().next_back();
        let caught_up = Snapshot::after(log, Some(&known), &winners);
        Ok((
            winners,
            caught_up.map(|table| newest.into_iter().fold(table, Snapshot::on_checkpoint)),
        ))
    }

    /// Finds why an anchor is gone. A checkpointed version may only have been touched or copied.
    async fn reload(&self, known: &Snapshot) -> Result<Snapshot> {
        let version = known.version();
        let change = match self.log.at_version(version).await {
            Ok(found) if found.metadata().id != known.metadata().id => "gave way to another table",
            Ok(found) if known.tip_text().is_none() && found.tip_text().is_none() => {
                return Ok(found);
            }
            Ok(_) => "was rewritten",
            Err(Error::NotATable { .. } | Error::NoSuchVersion { .. }) => "was deleted",
            Err(Error::Expired { .. } | Error::MissingCommit { .. }) => CLEANED,
            Err(error) => return Err(error),
        };
        Err(self.conflict(version, change))
    }

    /// Tries for the version after `previous`, and returns the new snapshot if we won it.
    async fn try_next(
        &mut self,
        base: Option<&Snapshot>,
        previous: Option<&Snapshot>,
    ) -> Result<Option<Snapshot>> {
        let attempt = Attempt {
            previous,
            read_version: base.map(Snapshot::version),
            time: self.time_after(previous).await?,
            isolation_level: base
                .map_or(Isolation::Serializable, |base| self.isolation(base))
                .name(),
            is_blind_append: self.reads.is_empty(),
        };
        let invalid =
            |reason| Error::InvalidChange { location: self.log.location().to_string(), reason };
        let draft = match base.zip(previous) {
            // The winners have numbered rows, and their high-water marks must stand.
            Some((base, previous)) if previous.metadata() != base.metadata() => {
                let protocol = self.draft.protocol.clone();
                &Draft { protocol, ..Draft::of(previous).map_err(invalid)? }
            }
            _ => self.draft,
        };
        let text = self.changes.text(draft, &attempt).map_err(invalid)?;
        let ours = CommitFile::new(self.log, attempt.version(), text);
        // Made first, so that we write nothing unreadable, and nothing can fail once we have won.
        let snapshot = Snapshot::after(self.log, previous, std::slice::from_ref(&ours))?;
        let won = put::claim(self.log, &ours, self.changes.id).await?;

        let checksum = snapshot
            .totals()
            .filter(|_| won)
            .map(|it| Checksum::write(self.log, &ours, snapshot.definition(), it));
        let confirmed = self.confirm(&ours, previous, won);
        let (confirmed, _) = futures::join!(confirmed, OptionFuture::from(checksum.map(Box::pin)));
        confirmed.map(|()| won.then_some(snapshot))
    }

    /// Fails unless the put of `ours` has truly `won` its version, or truly lost it.
    async fn confirm(
        &self,
        ours: &CommitFile,
        previous: Option<&Snapshot>,
        won: bool,
    ) -> Result<()> {
        let mut attempts = 0;
        let cause = loop {
            attempts += 1;
            match self.answer_stands(previous, won).await {
                Ok(true) => return Ok(()),
                Ok(false) => break "the log was cleaned or replaced meanwhile".to_owned(),
                Err(error) if attempts == put::ATTEMPTS => break error.to_string(),
                Err(_) => put::pause(self.log, attempts - 1).await,
            }
        };
        Err(put::unknown(self.log, ours, self.changes.id, cause))
    }

    /// Whether the file that the put met, ours or not, is truly that version of the table.
    async fn answer_stands(&self, previous: Option<&Snapshot>, won: bool) -> Result<bool> {
        if let Some(previous) = previous {
            return anchor::holds(previous).await;
        }
        // The first version has no anchor. But cleanup leaves a checkpoint, which names the table.
        if Listing::from_version(self.log, 0).await?.checkpoints().next().is_none() {
            return Ok(true);
        }
        Ok(won == (self.log.latest().boxed().await?.metadata().id == self.draft.metadata.id))
    }

    /// The time of our commit. In-commit timestamps rise even when the writers' clocks disagree.
    async fn time_after(&self, previous: Option<&Snapshot>) -> Result<i64> {
        let Draft { protocol, metadata, .. } = self.draft;
        let now = self.log.clock().now_millis();
        let Some(previous) =
            previous.filter(|_| features::has_commit_timestamps(protocol, metadata))
        else {
            return Ok(now);
        };
        let before = match previous.in_commit_timestamp().await {
            Ok(Some(stamp)) => stamp,
            Ok(None) => DateTime::<Utc>::from(previous.timestamp().await?).timestamp_millis(),
            Err(Error::MissingCommit { version, .. }) => {
                return Err(self.conflict(version, CLEANED));
            }
            Err(error) => return Err(error),
        };
        Ok(now.max(before.saturating_add(1)))
    }

    fn isolation(&self, base: &Snapshot) -> Isolation {
        if self.draft.metadata != *base.metadata() {
            // Rows appended under the old definition could not have come after us.
            Isolation::Serializable
        } else if self.changes.restores.is_some() {
            // A stream goes back to the restored version, and would repeat a batch that stayed.
            Isolation::Serializable
        } else if self.changes.only_rearranges {
            Isolation::Snapshot
        } else if properties::is_write_serializable(base.metadata()) {
            Isolation::WriteSerializable
        } else {
            Isolation::Serializable
        }
    }

    fn conflict(&self, version: Version, change: &'static str) -> Error {
        Error::Conflict { location: self.log.location().to_string(), version, change }
    }
}
