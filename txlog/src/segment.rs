//! Chooses the files that make up a version: a checkpoint, and the commits after it.
//!
//! ```text
//! 00000000000000000012.json                                      a commit
//! 00000000000000000010.checkpoint.parquet                        a checkpoint
//! 00000000000000000010.checkpoint.0000000001.0000000002.parquet  part 1 of 2 of another
//! ```
//!
//! A listing says only which checkpoints are whole and which version is the newest. Commits are
//! then fetched by name, so a listing that raced with a writer and missed one does no harm.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use futures::TryStreamExt;
use object_store::{ObjectMeta, ObjectStoreExt};

use crate::{Error, Log, Result, Version};

/// The files to replay for one version.
pub(crate) struct Segment {
    /// Every part of one checkpoint, in order, or nothing.
    pub(crate) checkpoint: Vec<ObjectMeta>,
    /// The commits after it. The end is the version, even when the range is empty.
    pub(crate) commits: RangeInclusive<Version>,
}

impl Segment {
    /// Finds the files for `wanted`, or for the newest version.
    pub(crate) async fn find(log: &Log, wanted: Option<Version>) -> Result<Self> {
        let limit = wanted.unwrap_or(Version::MAX);
        if let Some(hint) = last_checkpoint(log).await.filter(|&hint| hint <= limit) {
            let listing = Listing::from_version(log, hint).await?;
            if listing.whole_checkpoints().any(|(version, _)| version <= limit) {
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
    has_first_commit: bool,
    has_v2_checkpoint: bool,
    /// The parts found, by number, for each version and count of parts.
    checkpoints: BTreeMap<(Version, u64), BTreeMap<u64, ObjectMeta>>,
}

impl Listing {
    pub(crate) async fn from_version(log: &Log, first: Version) -> Result<Self> {
        let (location, folder) = (log.location(), log.folder());
        let offset = folder.clone().join(format!("{first:020}"));
        let mut files = location.store().list_with_offset(Some(&folder), &offset);
        let mut listing = Self::default();
        let failed = |cause| location.storage_error("list", &folder, cause);
        while let Some(file) = files.try_next().await.map_err(failed)? {
            // Listings are recursive, and subfolders hold files named like commits.
            if file.location.parts_count() == folder.parts_count() + 1 {
                listing.note(file);
            }
        }
        Ok(listing)
    }

    fn note(&mut self, file: ObjectMeta) {
        let Some((version, kind)) = file.location.filename().and_then(parse_name) else { return };
        match kind {
            Kind::Commit => self.has_first_commit |= version == 0,
            Kind::V2Checkpoint => self.has_v2_checkpoint = true,
            // A writer that died can leave an empty file.
            Kind::Checkpoint { .. } if file.size == 0 => return,
            Kind::Checkpoint { part, parts } => {
                self.checkpoints.entry((version, parts)).or_default().insert(part, file);
            }
        }
        self.latest = self.latest.max(Some(version));
    }

    /// The checkpoints that have all their parts, oldest first.
    fn whole_checkpoints(&self) -> impl Iterator<Item = (Version, &BTreeMap<u64, ObjectMeta>)> {
        self.checkpoints.iter().filter_map(|(&(version, parts), found)| {
            (found.len() as u64 == parts).then_some((version, found))
        })
    }

    fn segment(&self, log: &Log, wanted: Option<Version>) -> Result<Segment> {
        let location = log.location().to_string();
        let Some(latest) = self.latest else { return Err(Error::NotATable { location }) };
        let wanted = wanted.unwrap_or(latest);
        if wanted > latest {
            return Err(Error::NoSuchVersion { location, wanted, latest });
        }
        if let Some((at, parts)) = self.whole_checkpoints().filter(|(at, _)| *at <= wanted).last() {
            let checkpoint = parts.values().cloned().collect();
            return Ok(Segment { checkpoint, commits: at + 1..=wanted });
        }
        if self.has_first_commit {
            return Ok(Segment { checkpoint: Vec::new(), commits: 0..=wanted });
        }
        if self.has_v2_checkpoint {
            return Err(log.unsupported("reader feature `v2Checkpoint`"));
        }
        Err(match self.whole_checkpoints().next() {
            Some((oldest, _)) => Error::Expired { location, wanted, oldest },
            None => Error::MissingCommit { location, version: 0 },
        })
    }
}

enum Kind {
    Commit,
    Checkpoint { part: u64, parts: u64 },
    V2Checkpoint,
}

fn parse_name(name: &str) -> Option<(Version, Kind)> {
    let pieces: Vec<&str> = name.split('.').collect();
    let kind = match pieces[1..] {
        ["json"] => Kind::Commit,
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
