//! Follows a log: the files of one snapshot, and then those of each later commit, in log ranges.
//!
//! An [`Offset`] alone decides the next log range. What a [`Tail`] keeps only saves it reads, so a
//! range may be dropped, or taken by another process, at any time.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use futures::{StreamExt, TryStreamExt, stream};

use super::changes::{Feed, FeedPart, FileChanges, INSERT, carries_over};
use crate::actions::commit_info;
use crate::actions::{Add, CONCURRENT_READS, CommitFile, TableAction};
use crate::protocol::has_change_feed;
use crate::snapshot::{Times, anchor, millis};
use crate::{Error, Files, Result, Snapshot, Version};

const START_OVER: &str = "stream into a new target";

/// What a stream reads of a table.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum StreamMode {
    /// Its rows, and then those that are added. An update or a delete is an error.
    #[default]
    Appends,
    /// The same, but a commit that updates or deletes rows is left out whole.
    SkipChanges,
    /// Its rows as inserts, and then its change feed.
    ChangeFeed,
    /// All its rows, again after each change.
    Complete,
}

/// The first thing that a stream has not read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Offset {
    /// The version that it is reading.
    pub version: Version,
    /// How many files of that it has read.
    pub files: usize,
    /// Whether those are of the version's whole snapshot, or only of its commit.
    pub in_snapshot: bool,
    /// The CRC-32 of the last commit read, which tells if the log has been cut back and has grown
    /// again. It is 0 if the log lacked that commit.
    pub checksum: u32,
}

impl Offset {
    fn after(version: Version) -> Self {
        Self { version: version + 1, files: 0, in_snapshot: false, checksum: 0 }
    }

    /// The last version of which anything has been read.
    pub fn last_read(self) -> Version {
        if self.files > 0 { self.version } else { self.version.saturating_sub(1) }
    }
}

/// How to follow a log.
#[derive(Debug, Clone)]
#[expect(missing_docs, reason = "`photic::StreamOptions` explains them")]
pub struct TailOptions {
    pub mode: StreamMode,
    pub max_files: usize,
    pub max_bytes: u64,
    pub allows_schema_changes: bool,
}

/// The files between two offsets.
#[derive(Debug)]
pub struct LogRange {
    /// A version that has their columns.
    pub table: Snapshot,
    /// The files, and what their rows mean. Only a change feed's have times.
    pub feed: Feed,
    /// Where the next log range starts.
    pub end: Offset,
}

/// A reader at the end of a log.
#[derive(Debug)]
pub struct Tail {
    options: TailOptions,
    /// The version that was last read, and one that is defined alike.
    defined: Option<(Version, Snapshot)>,
    /// The files of that snapshot in their order, while it is being read.
    ordered: Vec<usize>,
}

impl Tail {
    /// It has read nothing.
    pub fn new(options: TailOptions) -> Self {
        Self { options, defined: None, ordered: Vec::new() }
    }

    /// The log range that starts at `from`, or the first of all, unless `newest` has no more.
    pub async fn read(
        &mut self,
        newest: &Snapshot,
        from: Option<Offset>,
    ) -> Result<Option<LogRange>> {
        if let Some(from) = from.filter(|from| from.last_read() > newest.version()) {
            let (read, has) = (from.last_read(), newest.version());
            let cause = format!("version {read} was read, but the log now ends at {has}");
            return Err(stopped(newest, format!("{cause}; restore the log, or {START_OVER}")));
        }
        if from.is_some_and(|from| from.version > newest.version()) {
            return Ok(None);
        }
        if let Some(from) = from.filter(|from| from.checksum != 0)
            && ![0, from.checksum].contains(&checksum(newest, from.last_read()).await?)
        {
            let cause = format!("version {} is not the one that was read", from.last_read());
            return Err(stopped(newest, format!("{cause}; restore the log, or {START_OVER}")));
        }
        let mut range = match from {
            Some(from) if self.options.mode != StreamMode::Complete => {
                self.resume(newest, from).await.map_err(|error| expired(newest, from, error))?
            }
            _ => {
                self.ordered.clear();
                self.of_snapshot(newest.clone(), 0).await?
            }
        };
        range.end.checksum = checksum(newest, range.end.last_read()).await?;
        // Otherwise what was read by name could be of another table.
        if !anchor::holds(newest).await? {
            let (location, version) = (newest.location().to_string(), newest.version());
            return Err(Error::Conflict { location, version, change: "was deleted" });
        }
        self.defined = Some((range.end.last_read(), range.table.clone()));
        Ok(Some(range))
    }

    async fn resume(&mut self, newest: &Snapshot, from: Offset) -> Result<LogRange> {
        let table = match self.defined.take() {
            Some((version, table)) if version == from.last_read() => table,
            _ => {
                self.ordered.clear();
                defined_at(newest, from).await?
            }
        };
        match from.in_snapshot {
            true => self.of_snapshot(table, from.files).await,
            false => self.of_commits(newest, table, from).await,
        }
    }

    async fn of_snapshot(&mut self, table: Snapshot, done: usize) -> Result<LogRange> {
        let (files, version) = (table.files().await?, table.version());
        if self.ordered.is_empty() {
            self.ordered = lasting_order(&files)?;
        }
        let (rest, mut room) = (self.ordered.get(done..).unwrap_or_default(), self.room());
        let mut taken = match self.options.mode {
            StreamMode::Complete => rest.to_vec(),
            _ => rest.iter().copied().take_while(|&file| room.take(files.size(file))).collect(),
        };
        let mut end = Offset { version, files: done + taken.len(), in_snapshot: true, checksum: 0 };
        if taken.len() == rest.len() {
            (end, self.ordered) = (Offset::after(version), Vec::new());
        }
        let millis = if self.is_feed() { millis(table.timestamp().await?) } else { 0 };
        let part = |_| FeedPart { version, millis, change_type: Some(INSERT), among: None };
        taken.sort_unstable();
        let feed =
            Feed { files: Arc::new(files.subset(&taken)), parts: taken.iter().map(part).collect() };
        Ok(LogRange { table, feed, end })
    }

    /// Whatever stops a stream does so only at the start of a log range, so all before it is read.
    async fn of_commits(
        &self,
        newest: &Snapshot,
        mut table: Snapshot,
        from: Offset,
    ) -> Result<LogRange> {
        let times = if self.is_feed() { Some(Times::of(newest).await?) } else { None };
        let versions = (from.version..=newest.version()).take(self.options.max_files);
        let commits = stream::iter(versions).map(|version| newest.commit(version));
        let mut commits = commits.buffered(CONCURRENT_READS);
        let (mut adds, mut parts, mut room, mut end) = (Vec::new(), Vec::new(), self.room(), from);
        while let Some(commit) = commits.try_next().await? {
            let (version, is_first) = (commit.version, end == from);
            let changes = FileChanges::of(&commit)?;
            let info = commit_info(&commit)?;
            let operation = info["operation"].as_str().unwrap_or_default();
            let replaces = operation.contains("REPLACE TABLE");
            if end.files == 0 && (replaces || redefines(&commit)?) {
                if !is_first {
                    break;
                }
                table = self.redefined(&table, version, replaces, changes.removes_rows()).await?;
            }
            let millis = times.as_ref().map_or(Ok(0), |times| times.of_commit(&commit))?;

            if self.options.mode == StreamMode::SkipChanges && operation == "RESTORE" {
                // It may only add rows, but those would be the ones whose delete was skipped.
            } else if !changes.removes_rows() {
                // The same files in every mode, so that the mode can change within a commit.
                for add in changes.adds.into_iter().skip(end.files) {
                    if !room.take(size(&add)) {
                        return finish(table, &adds, parts, end);
                    }
                    parts.push(FeedPart {
                        version,
                        millis,
                        change_type: Some(INSERT),
                        among: None,
                    });
                    adds.push(add);
                    end.files += 1;
                }
            } else if self.is_feed() && has_change_feed(table.metadata()) {
                if let Err(reason) = changes.check_names(table.definition()) {
                    if is_first {
                        return Err(stopped(&table, reason));
                    }
                    break;
                }
                // Never in pieces, since a row's old and new forms must come together.
                let files = changes.into_parts(&table, version, millis).await?;
                let sizes = files.iter().map(|(add, _)| room.take(size(add)));
                if sizes.filter(|fits| !fits).count() > 0 && !is_first {
                    break;
                }
                for (add, part) in files {
                    adds.push(add);
                    parts.push(part);
                }
            } else if self.options.mode != StreamMode::SkipChanges {
                if is_first {
                    return Err(self.unseen_changes(&table, version));
                }
                break;
            }
            end = Offset::after(version);
        }
        finish(table, &adds, parts, end)
    }

    /// The table at `version`, if the stream may go on to it from the version `before`.
    async fn redefined(
        &self,
        before: &Snapshot,
        version: Version,
        replaces: bool,
        removes_rows: bool,
    ) -> Result<Snapshot> {
        let after = before.log().at_version(version).await?;
        let keeps_files = carries_over(before.definition(), after.definition(), true);
        let refusal = if replaces || removes_rows && !keeps_files {
            format!("version {version} replaced the table; {START_OVER}")
        } else if before.schema() != after.schema() && !self.options.allows_schema_changes {
            let remedy = "check that the query still suits them, and allow schema changes";
            format!("version {version} changed the columns; {remedy}")
        } else {
            return Ok(after);
        };
        Err(stopped(before, refusal))
    }

    fn unseen_changes(&self, table: &Snapshot, version: Version) -> Error {
        let remedy = match has_change_feed(table.metadata()) {
            true => "stream its change feed, or skip such commits",
            false => {
                "skip such commits, or set delta.enableChangeDataFeed and stream its change feed \
                 into a new target"
            }
        };
        stopped(table, format!("version {version} updated or deleted rows; {remedy}"))
    }

    fn is_feed(&self) -> bool {
        self.options.mode == StreamMode::ChangeFeed
    }

    fn room(&self) -> Room {
        Room { files: self.options.max_files, bytes: self.options.max_bytes, is_empty: true }
    }
}

/// What a log range can still take. Its first file always fits.
struct Room {
    files: usize,
    bytes: u64,
    is_empty: bool,
}

impl Room {
    fn take(&mut self, bytes: u64) -> bool {
        let fits = std::mem::take(&mut self.is_empty) || self.files > 0 && bytes <= self.bytes;
        (self.files, self.bytes) = (self.files.saturating_sub(1), self.bytes.saturating_sub(bytes));
        fits
    }
}

fn finish(table: Snapshot, adds: &[Add], parts: Vec<FeedPart>, end: Offset) -> Result<LogRange> {
    let files = Arc::new(table.files_of(adds)?);
    Ok(LogRange { table, feed: Feed { files, parts }, end })
}

/// Oldest first, in an order that is the same whichever checkpoint the files came from. Stored
/// offsets count in it, so it must never change.
fn lasting_order(files: &Files) -> Result<Vec<usize>> {
    let times = files.numbers("modificationTime");
    let times: Vec<_> =
        times.as_primitive::<Int64Type>().iter().map(|it| it.unwrap_or(0)).collect();
    let mut order = Vec::from_iter(0..files.len());
    let uris = (0..files.len()).map(|file| files.uri(file)).collect::<Result<Vec<_>>>()?;
    order.sort_by_cached_key(|&file| (times[file], uris[file]));
    Ok(order)
}

/// A version that is defined as the last one read was. Cleanup may have left only the next.
async fn defined_at(newest: &Snapshot, offset: Offset) -> Result<Snapshot> {
    match newest.log().at_version(offset.last_read()).await {
        Err(Error::Expired { oldest, .. })
            if oldest == offset.version && !redefines(&newest.commit(oldest).await?)? =>
        {
            newest.log().at_version(oldest).await
        }
        outcome => outcome,
    }
}

async fn checksum(table: &Snapshot, version: Version) -> Result<u32> {
    match table.commit(version).await {
        Err(Error::MissingCommit { .. }) => Ok(0),
        commit => Ok(crc32fast::hash(&commit?.text)),
    }
}

fn redefines(commit: &CommitFile) -> Result<bool> {
    let actions = commit.actions::<TableAction>()?;
    Ok(actions.iter().any(|action| action.meta_data.is_some() || action.protocol.is_some()))
}

fn size(add: &Add) -> u64 {
    add.size.cast_unsigned()
}

fn expired(table: &Snapshot, from: Offset, error: Error) -> Error {
    if !matches!(error, Error::Expired { .. } | Error::MissingCommit { .. }) {
        return error;
    }
    let cause = format!("the log no longer leads on from version {}", from.last_read());
    stopped(table, format!("{cause}; {START_OVER}, and raise delta.logRetentionDuration"))
}

fn stopped(table: &Snapshot, reason: String) -> Error {
    Error::StreamStopped { location: table.location().to_string(), reason }
}
