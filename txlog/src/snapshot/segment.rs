//! Chooses the files that make up a version: a checkpoint, and the commits after it.
//!
//! ```text
//! 00000000000000000012.json                                      a commit
//! 00000000000000000010.checkpoint.parquet                        a checkpoint
//! 00000000000000000010.checkpoint.0000000001.0000000002.parquet  part 1 of 2 of another
//! 00000000000000000010.checkpoint.<uuid>.json                    a V2 one; or .parquet
//! 00000000000000000011.00000000000000000020.compacted.json       ten commits in one
//! 00000000000000000012.crc                                       a version's checksum
//! ```
//!
//! A listing says only which checkpoints are whole and which version is the newest. Commits are
//! then fetched by name, so a listing that raced with a writer and missed one does no harm.

use std::collections::{BTreeMap, BTreeSet};
use std::future::ready;
use std::ops::RangeInclusive;

use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt};
use object_store::{ObjectMeta, ObjectStoreExt};

use crate::checkpoint::Checkpoint;
use crate::paths::LocationExt;
use crate::{Error, Log, Result, Version};

/// Past this many new commits, to list a disk's folder is quicker than to try each name.
const MAX_NAMES_TRIED: Version = 32;

/// How many names must be free after the last commit, so that it is not just the last before a gap.
const FREE_NAMES: Version = 16;

/// The files to replay for one version.
pub(crate) struct Segment {
    pub(crate) checkpoint: Option<Checkpoint>,
    pub(crate) version: Version,
    /// The first and last version of each compacted log that was listed.
    compacted: BTreeSet<(Version, Version)>,
    /// The newest version after the checkpoint to have a checksum.
    pub(crate) checksum: Option<Version>,
    /// The newest version that has a checksum though it seems not to exist, if we want the newest.
    pub(crate) beyond: Option<Version>,
    /// The version's own commit, if it was listed.
    pub(crate) tip: Option<ObjectMeta>,
}

impl Segment {
    /// The versions after the checkpoint, as commits and compacted logs. The last is a commit.
    pub(crate) fn spans(&self) -> impl Iterator<Item = RangeInclusive<Version>> + Send + use<> {
        let (compacted, last) = (self.compacted.clone(), self.version);
        let span_from = move |start: Version| {
            let longest = || compacted.range((start, start)..(start, last)).next_back();
            (start <= last).then(|| start..=longest().map_or(start, |&(_, end)| end))
        };
        let first = span_from(self.checkpoint.as_ref().map_or(0, |it| it.version + 1));
        std::iter::successors(first, move |span| span_from(span.end() + 1))
    }

    /// Finds the files for `wanted`, or for the newest version.
    pub(crate) async fn find(log: &Log, wanted: Option<Version>) -> Result<Self> {
        let limit = wanted.unwrap_or(Version::MAX);
        if let Some(hint) = last_checkpoint(log).await.filter(|&hint| hint <= limit) {
            let listing = Listing::from_version(log, hint).await?;
            if listing.checkpoints().any(|checkpoint| checkpoint.version <= limit) {
                return listing.segment(log, wanted);
            }
        }
        let listing = Listing::from_version(log, 0).await;
        // A local disk fails to list under a plain file, where other stores find nothing.
        let location = log.location();
        if listing.is_err() && location.store().head(location.root()).await.is_ok() {
            return Err(Error::NotATable { location: location.to_string() });
        }
        listing?.segment(log, wanted)
    }
}

/// The version that `_last_checkpoint` names. It is a hint, so any failure means none.
async fn last_checkpoint(log: &Log) -> Option<Version> {
    let file = log.location().store().get(&log.folder().join("_last_checkpoint")).await.ok()?;
    let hint: serde_json::Value = serde_json::from_slice(&file.bytes().await.ok()?).ok()?;
    hint.get("version")?.as_u64()
}

/// What a log's folder holds from some version on.
#[derive(Default)]
pub(crate) struct Listing {
    /// The newest version that has a commit or checkpoint.
    pub(crate) latest: Option<Version>,
    pub(crate) commits: BTreeMap<Version, ObjectMeta>,
    /// The first and last version of each compacted log.
    compacted: BTreeSet<(Version, Version)>,
    checksums: BTreeSet<Version>,
    /// The parts found, by number, for each version and count of parts.
    parts: BTreeMap<(Version, u64), BTreeMap<u64, ObjectMeta>>,
}

/// The files in a log's folder from version `first` on, in any order.
pub(crate) fn files(log: &Log, first: Version) -> BoxStream<'_, Result<ObjectMeta>> {
    let (location, folder) = (log.location(), log.folder());
    let (offset, depth) = (folder.clone().join(format!("{first:020}")), folder.parts_count() + 1);
    let files = location.store().list_with_offset(Some(&folder), &offset);
    // Listings are recursive, and subfolders hold files named like commits.
    let files = files.try_filter(move |file| ready(file.location.parts_count() == depth));
    files.map_err(move |cause| location.storage_error("list", &folder, cause)).boxed()
}

impl Listing {
    pub(crate) async fn from_version(log: &Log, first: Version) -> Result<Self> {
        let (mut files, mut listing) = (files(log, first), Self::default());
        while let Some(file) = files.try_next().await? {
            listing.note(file);
        }
        Ok(listing)
    }

    /// The same for a `known` version, which is likely to be among the newest.
    ///
    /// A disk reads a whole folder to list its end, so there each commit would cost more than the
    /// last. Names are tried in turn instead, unless the log looks cleaned or damaged.
    pub(crate) async fn since(log: &Log, known: Version) -> Result<Self> {
        match Self::by_name(log, known).boxed().await {
            Some(listing) => Ok(listing),
            None => Self::from_version(log, known).await,
        }
    }

    async fn by_name(log: &Log, known: Version) -> Option<Self> {
        let (folder, store) = (log.location().disk_path(&log.folder())?, log.location().store());
        let exists =
            |version: Version| folder.join(format!("{version:020}.json")).try_exists().ok();
        let end = (known..known + MAX_NAMES_TRIED).find(|&it| exists(it) != Some(true))?;
        if end == known || (end..end + FREE_NAMES).any(|it| exists(it) != Some(false)) {
            return None;
        }
        // Cleanup removes only commits that a checkpoint follows.
        let hint = last_checkpoint(log).await.filter(|&hint| hint >= known);
        if hint.is_some_and(|hint| hint >= end) {
            return None;
        }
        let checkpoint = hint.map(|it| log.folder().join(format!("{it:020}.checkpoint.parquet")));
        let mut listing = Self::default();
        for path in (known..end).map(|version| log.commit_path(version)).chain(checkpoint) {
            listing.note(store.head(&path).await.ok()?);
        }
        Some(listing)
    }

    pub(crate) fn note(&mut self, file: ObjectMeta) {
        let Some((version, kind)) = file.location.filename().and_then(parse_name) else { return };
        let (part, parts) = match kind {
            Kind::Commit => {
                self.commits.insert(version, file);
                self.latest = self.latest.max(Some(version));
                return;
            }
            // A writer that died can leave an empty file.
            _ if file.size == 0 => return,
            Kind::Compacted { last } => return self.compacted.extend([(version, last)]),
            Kind::Checksum => return self.checksums.extend([version]),
            Kind::Checkpoint { part, parts } => (part, parts),
            Kind::V2Checkpoint => (1, 1),
        };
        // Checkpoints of one version say the same. The greatest name wins, whatever the order.
        let found = self.parts.entry((version, parts)).or_default();
        if found.get(&part).is_none_or(|other| other.location < file.location) {
            found.insert(part, file);
        }
        self.latest = self.latest.max(Some(version));
    }

    /// The checkpoints that have all their parts, oldest first.
    pub(crate) fn checkpoints(&self) -> impl DoubleEndedIterator<Item = Checkpoint> {
        let whole = self.parts.iter().filter(|((_, parts), found)| found.len() as u64 == *parts);
        whole.map(|(&(version, _), found)| Checkpoint::new(version, found.values().cloned()))
    }

    fn segment(&self, log: &Log, wanted: Option<Version>) -> Result<Segment> {
        let location = log.location().to_string();
        let Some(latest) = self.latest else { return Err(Error::NotATable { location }) };
        let beyond = self.checksums.last().copied().filter(|&it| wanted.is_none() && it > latest);
        let wanted = wanted.unwrap_or(latest);
        if wanted > latest {
            return Err(Error::NoSuchVersion { location, wanted, latest });
        }
        let checkpoint = self.checkpoints().rfind(|checkpoint| checkpoint.version <= wanted);
        if checkpoint.is_some() || self.commits.contains_key(&0) {
            let first = checkpoint.as_ref().map_or(0, |checkpoint| checkpoint.version + 1);
            let tip = self.commits.get(&wanted).cloned();
            let checksum = self.checksums.range(..=wanted).next_back().filter(|&&it| it >= first);
            let (compacted, checksum) = (self.compacted.clone(), checksum.copied());
            return Ok(Segment { checkpoint, version: wanted, compacted, checksum, beyond, tip });
        }
        Err(match self.checkpoints().next() {
            Some(oldest) => Error::Expired { location, wanted, oldest: oldest.version },
            None => Error::MissingCommit { location, version: 0 },
        })
    }
}

/// What a file of the log is.
pub(crate) enum Kind {
    Commit,
    Checkpoint { part: u64, parts: u64 },
    V2Checkpoint,
    Compacted { last: Version },
    Checksum,
}

pub(crate) fn parse_name(name: &str) -> Option<(Version, Kind)> {
    let pieces: Vec<&str> = name.split('.').collect();
    let kind = match pieces[1..] {
        ["json"] => Kind::Commit,
        ["crc"] => Kind::Checksum,
        [last, "compacted", "json"] => Kind::Compacted { last: number(last, 20)? },
        ["checkpoint", "parquet"] => Kind::Checkpoint { part: 1, parts: 1 },
        ["checkpoint", part, parts, "parquet"] => {
            let (part, parts) = (number(part, 10)?, number(parts, 10)?);
            (1..=parts).contains(&part).then_some(Kind::Checkpoint { part, parts })?
        }
        ["checkpoint", id, "json" | "parquet"] if uuid::Uuid::try_parse(id).is_ok() => {
            Kind::V2Checkpoint
        }
        _ => return None,
    };
    Some((number(pieces[0], 20)?, kind))
}

/// Reads exactly `digits` digits, as the signed 64-bit number that the protocol allows.
fn number(text: &str, digits: usize) -> Option<u64> {
    let padded = text.len() == digits && text.bytes().all(|byte| byte.is_ascii_digit());
    text.parse::<i64>().ok().filter(|_| padded).map(i64::cast_unsigned)
}
