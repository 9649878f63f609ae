//! When each version was committed, and by what.
//!
//! A version's time is that of its file in the store, raised where needed to be after the version
//! before. Copying a table changes those times, so a table may have each commit state its own
//! instead, from some version on: *in-commit timestamps*.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use chrono::{DateTime, SecondsFormat};
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::segment::Listing;
use super::state::Snapshot;
use crate::actions::{CONCURRENT_READS, CommitFile, commit_info};
use crate::{Error, Log, Result, Version};

/// Where a `commitInfo` lists its [`TableRead`]s.
pub(crate) const TABLES_READ: &str = "tablesRead";

/// A version of a table that a commit's rows were computed from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TableRead {
    /// Its path or URL.
    pub location: String,
    /// Its [`Metadata::id`](crate::Metadata::id), which tells it from others that were there.
    pub id: String,
    /// The newest version that was read.
    pub version: Version,
}

impl From<&Snapshot> for TableRead {
    fn from(table: &Snapshot) -> Self {
        let (location, id) = (table.location().to_string(), table.metadata().id.clone());
        Self { location, id, version: table.version() }
    }
}

/// One version of a table, as its writer described it. Writers need not say anything.
#[derive(Debug, Clone, PartialEq)]
pub struct HistoryEntry {
    version: Version,
    millis: i64,
    info: Value,
    json: String,
}

impl HistoryEntry {
    /// The number of the commit.
    pub fn version(&self) -> Version {
        self.version
    }

    /// When it was committed. [`Log::at_timestamp`](crate::Log::at_timestamp) goes by this time.
    pub fn timestamp(&self) -> SystemTime {
        let span = Duration::from_millis(self.millis.unsigned_abs());
        let time = if self.millis < 0 {
            UNIX_EPOCH.checked_sub(span)
        } else {
            UNIX_EPOCH.checked_add(span)
        };
        time.unwrap_or(UNIX_EPOCH)
    }

    /// What was done, such as `WRITE` or `MERGE`.
    pub fn operation(&self) -> Option<&str> {
        self.info["operation"].as_str()
    }

    /// How it was done, such as the `mode` or `predicate`.
    pub fn parameters(&self) -> BTreeMap<String, String> {
        texts(&self.info["operationParameters"])
    }

    /// How much was done, such as `numOutputRows`.
    pub fn metrics(&self) -> BTreeMap<String, String> {
        texts(&self.info["operationMetrics"])
    }

    /// Who did it.
    pub fn user(&self) -> Option<&str> {
        self.info["userName"].as_str().or_else(|| self.info["userId"].as_str())
    }

    /// The tables that its rows were computed from. Only Photic records them.
    pub fn tables_read(&self) -> Vec<TableRead> {
        Vec::deserialize(&self.info[TABLES_READ]).unwrap_or_default()
    }

    /// The program that did it.
    pub fn engine(&self) -> Option<&str> {
        self.info["engineInfo"].as_str().or_else(|| self.info["clientVersion"].as_str())
    }

    /// The whole `commitInfo` action, or `null` if there is none.
    pub fn json(&self) -> &str {
        &self.json
    }
}

/// Writers give these values as text or as any JSON.
fn texts(object: &Value) -> BTreeMap<String, String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let members = object.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    members.map(|(key, value)| (key.clone(), text(value))).collect()
}

/// The last `limit` versions up to that of `snapshot`, newest first.
async fn read(snapshot: &Snapshot, limit: usize) -> Result<Vec<HistoryEntry>> {
    let times = &Times::of(snapshot).await?;
    let entry = |version: Version| async move {
        let commit = snapshot.commit(version).await?;
        let millis = times.of_commit(&commit)?;
        let info = commit_info(&commit)?;
        Ok(HistoryEntry { version, millis, json: info.to_string(), info })
    };
    let versions = times.modified.keys().copied().rev().take(limit).collect::<Vec<_>>();
    let (mut reads, mut entries) =
        (stream::iter(versions).map(entry).buffered(CONCURRENT_READS), Vec::new());
    while let Some(entry) = reads.next().await {
        match entry {
            // Cleanup has got this far since the listing.
            Err(Error::MissingCommit { .. }) => break,
            entry => entries.push(entry?),
        }
    }
    Ok(entries)
}

/// The last version up to `latest` that was committed by `time`.
async fn version_at(latest: &Snapshot, time: SystemTime) -> Result<Version> {
    let wanted = millis(time);
    let listing = Listing::from_version(latest.log(), 0).await?;
    let mut times = times_in(&listing, latest.version());
    if !listing.commits.contains_key(&0) {
        // Commits before the oldest checkpoint can be listed, but not opened.
        let oldest = listing.checkpoints().next().map_or(0, |checkpoint| checkpoint.version);
        times.retain(|&(version, _)| version >= oldest);
    }
    let first_stamped = first_stamped_version(latest).unwrap_or(Version::MAX);
    let (plain, stamped) = times.split_at(times.partition_point(|&(at, _)| at < first_stamped));

    // Stamps ascend, and each costs a read.
    let (mut low, mut high, mut earliest) = (0, stamped.len(), None);
    while low < high {
        let middle = low.midpoint(high);
        match stamp_of(&latest.commit(stamped[middle].0).await?)? {
            stamp if stamp <= wanted => low = middle + 1,
            stamp => (high, earliest) = (middle, Some(stamp)),
        }
    }
    let by_file_time = || plain.iter().rfind(|&&(_, modified)| modified <= wanted);
    if let Some(&(version, _)) = stamped[..low].last().or_else(by_file_time) {
        return Ok(version);
    }
    let location = latest.location().to_string();
    Err(match plain.first().map(|&(_, modified)| modified).into_iter().chain(earliest).min() {
        Some(earliest) => {
            Error::TooEarly { location, wanted: show(wanted), earliest: show(earliest) }
        }
        None => Error::MissingCommit { location, version: latest.version() },
    })
}

async fn first_version_since(latest: &Snapshot, time: SystemTime) -> Result<Version> {
    let just_before = time.checked_sub(Duration::from_nanos(1)).unwrap_or(time);
    match version_at(latest, just_before).await {
        Ok(version) => Ok(version + 1),
        // If the log has been cleaned, the version that is wanted may be gone.
        Err(Error::TooEarly { .. }) if latest.commit(0).await.is_ok() => Ok(0),
        Err(error) => Err(error),
    }
}

/// When each of a snapshot's commits was made.
pub(crate) struct Times {
    modified: BTreeMap<Version, i64>,
    first_stamped: Option<Version>,
}

impl Times {
    pub(crate) async fn of(snapshot: &Snapshot) -> Result<Self> {
        let listing = Listing::from_version(snapshot.log(), 0).await?;
        let modified = times_in(&listing, snapshot.version()).into_iter().collect();
        Ok(Self { modified, first_stamped: first_stamped_version(snapshot) })
    }

    pub(crate) fn of_commit(&self, commit: &CommitFile) -> Result<i64> {
        if self.first_stamped.is_some_and(|first| commit.version >= first) {
            return stamp_of(commit);
        }
        self.modified
            .get(&commit.version)
            .copied()
            .ok_or_else(|| commit.corrupt("it is not listed"))
    }
}

/// The version from which commits state their own times, if they do.
pub(crate) fn first_stamped_version(snapshot: &Snapshot) -> Option<Version> {
    let property = |key| snapshot.metadata().configuration.get(key);
    let mut features = snapshot.protocol().writer_features.iter().flatten();
    let is_on = property("delta.enableInCommitTimestamps")?.eq_ignore_ascii_case("true")
        && features.any(|feature| feature == "inCommitTimestamp");
    let first = property("delta.inCommitTimestampEnablementVersion");
    is_on.then(|| first.and_then(|first| first.parse().ok()).unwrap_or(0))
}

/// The in-commit timestamp of a commit that must have one.
pub(crate) fn stamp_of(commit: &CommitFile) -> Result<i64> {
    let stamp = commit_info(commit)?["inCommitTimestamp"].as_i64();
    stamp.ok_or_else(|| commit.corrupt("it lacks its in-commit timestamp"))
}

/// The commits that the log has up to `newest`, oldest first, with ascending times.
fn times_in(listing: &Listing, newest: Version) -> Vec<(Version, i64)> {
    let mut last = i64::MIN;
    let times = listing.commits.range(..=newest).map(|(&version, file)| {
        last = file.last_modified.timestamp_millis().max(last + 1);
        (version, last)
    });
    times.collect()
}

/// Milliseconds since the epoch, rounded down.
pub(crate) fn millis(time: SystemTime) -> i64 {
    let clamp = |millis: u128| i64::try_from(millis).unwrap_or(i64::MAX);
    match time.duration_since(UNIX_EPOCH) {
        Ok(since) => clamp(since.as_millis()),
        Err(before) => -clamp(before.duration().as_nanos().div_ceil(1_000_000)),
    }
}

fn show(millis: i64) -> String {
    let time = DateTime::from_timestamp_millis(millis);
    time.map_or_else(
        || format!("{millis} ms"),
        |it| it.to_rfc3339_opts(SecondsFormat::Millis, true),
    )
}

impl Log {
    /// The table as it was at `time`: the last version that was committed by then.
    ///
    /// [`Snapshot::history`] gives each version's time.
    pub async fn at_timestamp(&self, time: SystemTime) -> Result<Snapshot> {
        let latest = self.latest().await?;
        match version_at(&latest, time).await? {
            version if version == latest.version() => Ok(latest),
            version => self.at_version(version).await,
        }
    }
}

impl Snapshot {
    /// This version and those before it that the log still has, newest first, up to `limit`.
    pub async fn history(&self, limit: Option<usize>) -> Result<Vec<HistoryEntry>> {
        read(self, limit.unwrap_or(usize::MAX)).await
    }

    /// When this version was committed.
    pub async fn timestamp(&self) -> Result<SystemTime> {
        let committed = self.history(Some(1)).await?.first().map(HistoryEntry::timestamp);
        // A log may keep a version's checkpoint and not its commit.
        let checkpointed = || Some(self.checkpoint()?.files.first()?.last_modified.into());
        committed.or_else(checkpointed).ok_or_else(|| Error::MissingCommit {
            location: self.location().to_string(),
            version: self.version(),
        })
    }

    /// The first version that was committed at or after `time`. It may be the next to come.
    pub async fn first_version_since(&self, time: SystemTime) -> Result<Version> {
        first_version_since(self, time).await
    }

    /// The time that this version's commit gives itself, if the table has in-commit timestamps.
    pub(crate) async fn in_commit_timestamp(&self) -> Result<Option<i64>> {
        if first_stamped_version(self).is_none() {
            return Ok(None);
        }
        stamp_of(&self.commit(self.version()).await?).map(Some)
    }
}
