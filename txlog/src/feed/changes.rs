//! Which files hold the changes of some commits.
//!
//! | A commit with | Changed |
//! | --- | --- |
//! | any change file | the rows of its change files, and no others |
//! | a MERGE that reports no changed row | nothing, though Spark may have rewritten files |
//! | a file added, or removed | that file's live rows: inserts, or deletes |
//! | a file removed and added again | the rows that only one of its two deletion vectors has |

use std::sync::Arc;

use arrow::datatypes::{DataType, Fields};
use futures::{StreamExt, TryStreamExt, stream};
use hashbrown::HashMap;
use roaring::RoaringTreemap;
use serde::Deserialize;
use serde_json::Value;

use crate::actions::{Add, CONCURRENT_READS, CommitFile, Remove};
use crate::paths::identity;
use crate::protocol::{check_change_files, has_change_feed};
use crate::schema::widening;
use crate::snapshot::{Definition, history};
use crate::{ColumnMapping, Error, Files, Result, Snapshot, Version};

/// The files that hold a range of changes, oldest first. A path may come more than once.
#[derive(Debug)]
pub struct Feed {
    /// As files of the last version of the range.
    pub files: Arc<Files>,
    /// One for each of `files`.
    pub parts: Vec<FeedPart>,
}

/// What one file's rows mean.
#[derive(Debug)]
pub struct FeedPart {
    /// The commit that changed them.
    pub version: Version,
    /// Its time, in milliseconds since the epoch.
    pub millis: i64,
    /// `insert` or `delete`. None for a change file, whose rows say so themselves.
    pub change_type: Option<&'static str>,
    /// If set, only the live rows at these positions changed.
    pub among: Option<RoaringTreemap>,
}

#[derive(Deserialize)]
struct Line {
    add: Option<Add>,
    remove: Option<Remove>,
    cdc: Option<Add>,
}

pub(crate) const INSERT: &str = "insert";
const DELETE: &str = "delete";

/// The changes of the versions from `first` to that of `last`.
async fn read(last: &Snapshot, first: Version) -> Result<Feed> {
    let log = last.log();
    let (start, times) = futures::try_join!(log.at_version(first), history::Times::of(last))?;
    let (mut adds, mut parts, mut table) = (Vec::new(), Vec::new(), None::<Definition>);
    let commits = stream::iter(first..=last.version()).map(|version| last.commit(version));
    let mut commits = commits.buffered(CONCURRENT_READS);
    while let Some(commit) = commits.try_next().await? {
        let version = commit.version;
        let now = match &table {
            None => start.definition().clone(),
            Some(before) => Definition::new(log, version, Some(before), commit.each_action())?,
        };
        let refuse = |reason: &str| {
            let (location, reason) = (log.location().to_string(), reason.to_owned());
            Err(Error::NoChanges { location, version, reason })
        };
        if !has_change_feed(&now.metadata) {
            return refuse("the feed was off; set delta.enableChangeDataFeed, and start from then");
        }
        let changes = FileChanges::of(&commit)?;
        if let Err(reason) = changes.check_names(&now) {
            return refuse(&reason);
        }
        let has_old_rows = changes.removes_rows() && changes.change_files.is_empty();
        if table.is_none() && has_old_rows && commit.redefines_table()? {
            table = Some(log.at_version(version.saturating_sub(1)).await?.definition().clone());
        }
        if table.is_some_and(|before| !carries_over(&before, &now, has_old_rows)) {
            return refuse("it replaced the table's columns; read up to it, or from the next");
        }
        for (add, part) in changes.into_parts(last, version, times.of_commit(&commit)?).await? {
            adds.push(add);
            parts.push(part);
        }
        table = Some(now);
    }
    Ok(Feed { files: Arc::new(last.files_of(&adds)?), parts })
}

/// The file actions of one commit, but for those that only rearrange rows.
#[derive(Default)]
pub(crate) struct FileChanges {
    pub(crate) adds: Vec<Add>,
    removes: Vec<Remove>,
    change_files: Vec<Add>,
}

impl FileChanges {
    pub(crate) fn of(commit: &CommitFile) -> Result<Self> {
        let mut changes = Self::default();
        for Line { add, remove, cdc } in commit.actions()? {
            changes.adds.extend(add.filter(|add| add.data_change));
            changes.removes.extend(remove.filter(|remove| remove.data_change));
            changes.change_files.extend(cdc);
        }
        let has_copies = changes.removes_rows() && !changes.adds.is_empty();
        if has_copies && changes.change_files.is_empty() && is_idle_merge(commit)? {
            return Ok(Self::default());
        }
        Ok(changes)
    }

    /// Refuses change files in which one of the columns of `table` has the feed's own name.
    pub(crate) fn check_names(&self, table: &Definition) -> Result<(), String> {
        match self.change_files.is_empty() {
            true => Ok(()),
            false => check_change_files(&table.schema.arrow, &table.schema.physical),
        }
    }

    pub(crate) fn removes_rows(&self) -> bool {
        !self.removes.is_empty()
    }

    /// The files that hold the changed rows, each with what its rows mean.
    pub(crate) async fn into_parts(
        self,
        table: &Snapshot,
        version: Version,
        millis: i64,
    ) -> Result<Vec<(Add, FeedPart)>> {
        let part = |change_type, among| FeedPart { version, millis, change_type, among };
        if !self.change_files.is_empty() {
            return Ok(self
                .change_files
                .into_iter()
                .map(|file| (file, part(None, None)))
                .collect());
        }
        let removed = as_they_were_added(table, version, self.removes).await?;
        let key = |file: &Add| identity(table.location(), &file.path).into_owned();
        let mut parts = Vec::new();
        for (files, kind, others) in
            [(&removed, DELETE, &self.adds), (&self.adds, INSERT, &removed)]
        {
            let vectors: HashMap<_, _> =
                others.iter().map(|other| (key(other), &other.deletion_vector)).collect();
            for file in files {
                let among = match vectors.get(&key(file)) {
                    None => None,
                    Some(None) => continue,
                    Some(Some(vector)) => Some(vector.read(table.log(), &file.path).await?),
                };
                parts.push((file.clone(), part(Some(kind), among)));
            }
        }
        Ok(parts)
    }
}

/// Spark rewrites each file that has a matching row, even if no clause then applies to any.
fn is_idle_merge(commit: &CommitFile) -> Result<bool> {
    let info = crate::actions::commit_info(commit)?;
    let counts = ["numTargetRowsInserted", "numTargetRowsUpdated", "numTargetRowsDeleted"];
    let is_zero = |count: &Value| *count == "0" || *count == 0;
    Ok(info["operation"] == "MERGE"
        && counts.iter().all(|it| is_zero(&info["operationMetrics"][it])))
}

/// Old writers leave a file's size and partition out of its remove. The version before has them.
async fn as_they_were_added(
    table: &Snapshot,
    version: Version,
    removes: Vec<Remove>,
) -> Result<Vec<Add>> {
    if let Some(adds) = removes.iter().map(Remove::to_add).collect() {
        return Ok(adds);
    }
    let before = table.log().at_version(version.saturating_sub(1)).await?.files().await?;
    let key = |uri| identity(table.location(), uri);
    let live: HashMap<_, _> =
        (0..before.len()).map(|file| Ok((key(before.uri(file)?), file))).collect::<Result<_>>()?;
    removes.iter().filter_map(|it| Some(before.add(*live.get(&key(&it.path))?))).collect()
}

/// Whether earlier files can be read as the table is `after` a commit. A column that is dropped is
/// simply not shown, unless the same commit deletes rows: then the table was replaced.
pub(crate) fn carries_over(before: &Definition, after: &Definition, deletes_rows: bool) -> bool {
    let (old, new) = (&before.schema, &after.schema);
    // Without column mapping, every column is stored under a new name.
    let is_unmapped = old.mapping != ColumnMapping::None && new.mapping == ColumnMapping::None;
    old.partitioning() == new.partitioning()
        && all_fit(old.physical.fields(), new.physical.fields(), !deletes_rows && !is_unmapped)
}

fn all_fit(old: &Fields, new: &Fields, may_drop: bool) -> bool {
    old.iter().all(|old| {
        let new = new.find(old.name());
        new.map_or(may_drop, |(_, new)| fits(old.data_type(), new.data_type(), may_drop))
    })
}

fn fits(old: &DataType, new: &DataType, may_drop: bool) -> bool {
    match (old, new) {
        (DataType::Struct(old), DataType::Struct(new)) => all_fit(old, new, may_drop),
        (DataType::List(old), DataType::List(new))
        | (DataType::Map(old, _), DataType::Map(new, _)) => {
            fits(old.data_type(), new.data_type(), may_drop)
        }
        _ => widening::is_widening(old, new),
    }
}

impl Snapshot {
    /// The files that hold the changes of the versions from `first` to this one.
    pub async fn feed_since(&self, first: Version) -> Result<Feed> {
        read(self, first).await
    }
}
