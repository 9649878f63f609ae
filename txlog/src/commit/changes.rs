//! The actions that a transaction writes, and their text.
//!
//! Row ids and in-commit timestamps follow from the commit before, so the text is made afresh for
//! each version that is tried.

use std::collections::BTreeMap;

use bytes::Bytes;
use object_store::path::Path;
use serde_json::{Value, json};
use uuid::Uuid;

use super::draft::Draft;
use super::operation::Operation;
use crate::actions::{Action, Add, DomainMetadata, Remove, TextMap, Txn};
use crate::paths::uri_of;
use crate::protocol::{features, properties};
use crate::snapshot::TABLES_READ;
use crate::snapshot::checksum::{ENGINE, RESTATES_FILES};
use crate::{Log, Metadata, Snapshot, TableRead, Version};

pub(super) const ROW_TRACKING_DOMAIN: &str = "delta.rowTracking";
const HIGHEST_ROW_ID: &str = "rowIdHighWaterMark";

/// A data file, already durable, for a [`Transaction`](crate::Transaction) to add.
#[derive(Debug, Clone)]
pub struct NewFile {
    uri: String,
    size: u64,
    partition_values: BTreeMap<String, Option<String>>,
    statistics: Option<String>,
    clustering: Option<(String, TextMap)>,
}

impl NewFile {
    /// A file of `size` bytes. `path` is its name in the store, relative to the table.
    pub fn new(path: &str, size: u64) -> Self {
        let uri = uri_of(path);
        Self { uri, size, partition_values: BTreeMap::new(), statistics: None, clustering: None }
    }

    /// Sets a partition column's value, by its physical name and in the protocol's text form.
    /// `None` is NULL.
    #[must_use]
    pub fn with_partition_value(mut self, column: &str, value: Option<&str>) -> Self {
        self.partition_values.insert(column.to_owned(), value.map(str::to_owned));
        self
    }

    /// Sets the statistics, in the protocol's JSON. Row tracking needs their `numRecords`.
    #[must_use]
    pub fn with_statistics(mut self, json: impl Into<String>) -> Self {
        self.statistics = Some(json.into());
        self
    }

    /// Says what has clustered the file, and gives it tags.
    #[must_use]
    pub fn clustered(self, provider: &str, tags: BTreeMap<String, Option<String>>) -> Self {
        Self { clustering: Some((provider.to_owned(), tags)), ..self }
    }

    /// A file that is not clustered, for [`from_json`](Self::from_json) in another process.
    pub fn to_json(&self) -> String {
        json!([self.uri, self.size, self.partition_values, self.statistics]).to_string()
    }

    /// Reads what [`to_json`](Self::to_json) gave.
    pub fn from_json(json: &str) -> serde_json::Result<Self> {
        let (uri, size, partition_values, statistics) = serde_json::from_str(json)?;
        Ok(Self { uri, size, partition_values, statistics, clustering: None })
    }

    /// Where it is in the store of `log`.
    pub fn path(&self, log: &Log) -> crate::Result<Path> {
        log.data_path(&self.uri)
    }

    pub(super) fn into_add(self, now: i64) -> Add {
        let (clustering_provider, tags) = self.clustering.unzip();
        Add {
            path: self.uri,
            partition_values: self.partition_values,
            size: self.size.cast_signed(),
            modification_time: now,
            data_change: true,
            stats: self.statistics,
            tags,
            clustering_provider,
            ..Add::default()
        }
    }
}

#[derive(Debug)]
pub(super) struct Changes {
    /// Makes the text unlike that of any other commit.
    pub(super) id: Uuid,
    pub(super) operation: Operation,
    pub(super) user: Option<String>,
    pub(super) tables_read: Vec<TableRead>,
    pub(super) batch: Option<(String, i64)>,
    /// More names and numbers to store as the batch is stored.
    pub(super) marks: Vec<(String, i64)>,
    pub(super) domains: BTreeMap<String, DomainMetadata>,
    pub(super) files: FileActions,
    /// How many of the first adds are of files that the table has, and only describe them anew.
    pub(super) restated: usize,
    /// The files of deletion vectors that have been written for this commit.
    pub(super) vector_files: Vec<Path>,
    /// A row id that is known to have been given, even if the table has no record of it.
    pub(super) used_row_id: Option<i64>,
    pub(super) has_new_files: bool,
    pub(super) keeps_row_ids: bool,
    pub(super) change_files: Vec<Add>,
    pub(super) only_rearranges: bool,
    pub(super) restores: Option<Version>,
}

/// The data files that come and go.
#[derive(Debug, Clone, Default)]
pub(super) struct FileActions {
    /// By path, since a commit may not remove one twice.
    pub(super) removes: BTreeMap<String, Remove>,
    /// Those that are to be given row ids.
    pub(super) adds: Vec<Add>,
    /// Files that have been in the table before, and keep the ids of their rows.
    pub(super) numbered: Vec<Add>,
}

impl FileActions {
    pub(super) fn is_empty(&self) -> bool {
        self.adds.len() + self.numbered.len() + self.removes.len() == 0
    }

    /// Adds a file that the table has had before.
    pub(super) fn add_again(&mut self, add: Add) {
        if add.base_row_id.is_some() { &mut self.numbered } else { &mut self.adds }.push(add);
    }

    /// Takes back whatever is done to the file at `uri`.
    pub(super) fn leave_alone(&mut self, uri: &str) {
        self.removes.remove(uri);
        self.adds.retain(|add| add.path != uri);
        self.numbered.retain(|add| add.path != uri);
    }

    /// A file is known by its path and deletion vector, so a remove repeats both exactly.
    pub(super) fn remove(&mut self, add: Add) {
        let remove = Remove {
            path: add.path.clone(),
            deletion_timestamp: None,
            data_change: true,
            extended_file_metadata: Some(true),
            partition_values: Some(add.partition_values),
            size: Some(add.size),
            tags: add.tags,
            deletion_vector: add.deletion_vector,
            base_row_id: add.base_row_id,
            default_row_commit_version: add.default_row_commit_version,
        };
        self.removes.insert(add.path, remove);
    }
}

/// What is particular to one try at a commit.
pub(super) struct Attempt<'a> {
    /// The table just before the commit. `None` for a new one.
    pub(super) previous: Option<&'a Snapshot>,
    pub(super) read_version: Option<Version>,
    pub(super) time: i64,
    pub(super) isolation_level: &'static str,
    pub(super) is_blind_append: bool,
}

impl Attempt<'_> {
    pub(super) fn version(&self) -> Version {
        self.previous.map_or(0, |previous| previous.version() + 1)
    }
}

impl Changes {
    pub(super) fn new(operation: Operation) -> Self {
        Self {
            id: Uuid::new_v4(),
            operation,
            user: None,
            tables_read: Vec::new(),
            batch: None,
            marks: Vec::new(),
            domains: BTreeMap::new(),
            files: FileActions::default(),
            restated: 0,
            vector_files: Vec::new(),
            used_row_id: None,
            has_new_files: false,
            keeps_row_ids: false,
            change_files: Vec::new(),
            only_rearranges: false,
            restores: None,
        }
    }

    pub(super) fn add(&mut self, add: Add) {
        self.has_new_files = true;
        self.files.adds.push(add);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.files.is_empty() && self.batch.is_none() && self.domains.is_empty()
    }

    pub(super) fn text(&mut self, table: &Draft, attempt: &Attempt) -> Result<Bytes, String> {
        let data_change = !self.only_rearranges;
        let FileActions { removes, adds, numbered } = &mut self.files;
        adds.iter_mut().chain(numbered).for_each(|add| add.data_change = data_change);
        adds.iter_mut().take(self.restated).for_each(|add| add.data_change = false);
        for remove in removes.values_mut() {
            (remove.data_change, remove.deletion_timestamp) = (data_change, Some(attempt.time));
        }
        let tracks_rows = features::assigns_row_ids(&table.protocol, &table.metadata);
        let row_ids = if tracks_rows { self.assign_row_ids(attempt)? } else { None };
        let (info, metadata) = (self.commit_info(table, attempt), metadata_at(table, attempt));
        let txn = |(app_id, version)| Txn { app_id, version, last_updated: Some(attempt.time) };
        let txns: Vec<_> = self.batch.iter().chain(&self.marks).cloned().map(txn).collect();

        let mut actions = vec![Action::CommitInfo(&info)];
        if attempt.previous.map(Snapshot::protocol) != Some(&table.protocol) {
            actions.push(Action::Protocol(&table.protocol));
        }
        if attempt.previous.map(Snapshot::metadata) != Some(&metadata) {
            actions.push(Action::MetaData(&metadata));
        }
        actions.extend(txns.iter().map(Action::Txn));
        actions.extend(self.domains.values().chain(&row_ids).map(Action::DomainMetadata));
        actions.extend(self.files.removes.values().map(Action::Remove));
        actions.extend(self.files.numbered.iter().chain(&self.files.adds).map(Action::Add));
        actions.extend(self.change_files.iter().map(|file| Action::Cdc {
            path: &file.path,
            partition_values: &file.partition_values,
            size: file.size,
            data_change: false,
        }));
        let mut text = Vec::new();
        for action in actions {
            serde_json::to_writer(&mut text, &action).map_err(|cause| cause.to_string())?;
            text.push(b'\n');
        }
        Ok(text.into())
    }

    fn commit_info(&self, table: &Draft, attempt: &Attempt) -> Value {
        let mut info = json!(self.operation);
        if let Some(version) = self.restores {
            // Streams and replayed batches tell a restore by these, whatever the caller named it.
            info["operation"] = json!("RESTORE");
            info["operationParameters"]["version"] = json!(version.to_string());
        }
        info["timestamp"] = attempt.time.into();
        info["isolationLevel"] = attempt.isolation_level.into();
        info["isBlindAppend"] = attempt.is_blind_append.into();
        info["engineInfo"] = [ENGINE, env!("CARGO_PKG_VERSION")].concat().into();
        info["txnId"] = self.id.to_string().into();
        if self.restated > 0 {
            info[RESTATES_FILES] = true.into();
        }
        if let Some(user) = &self.user {
            info["userName"] = user.as_str().into();
        }
        if !self.tables_read.is_empty() {
            info[TABLES_READ] = json!(self.tables_read);
        }
        if let Some(version) = attempt.read_version {
            info["readVersion"] = version.into();
        }
        if features::has_commit_timestamps(&table.protocol, &table.metadata) {
            info["inCommitTimestamp"] = attempt.time.into();
        }
        if properties::is_on(&table.metadata, properties::ROW_TRACKING) {
            // A row that is copied to a new file gets a new id, unless the file stores its old one.
            let keeps_ids =
                self.keeps_row_ids || !self.has_new_files || self.files.removes.is_empty();
            info["tags"] = json!({"delta.rowTracking.preserved": keeps_ids.to_string()});
        }
        info
    }

    /// Numbers the new rows on from the table's highest id, and returns the record of the new one.
    fn assign_row_ids(&mut self, attempt: &Attempt) -> Result<Option<DomainMetadata>, String> {
        let before = attempt.previous.map_or(Some(-1), highest_row_id);
        let before = before.ok_or("`rowTracking` has lost its highest id; repair the log")?;
        let mut highest = self.used_row_id.map_or(before, |used| used.max(before));
        for add in &mut self.files.adds {
            let rows =
                add.stored_rows().and_then(|rows| i64::try_from(rows).ok()).ok_or_else(|| {
                    format!(
                        "`rowTracking` needs the count of rows in {}; give its statistics",
                        add.path
                    )
                })?;
            add.base_row_id = highest.checked_add(1);
            add.default_row_commit_version = Some(attempt.version().cast_signed());
            highest = highest.checked_add(rows).ok_or("`rowTracking` has run out of ids")?;
        }
        Ok((highest > before).then(|| DomainMetadata {
            domain: ROW_TRACKING_DOMAIN.to_owned(),
            configuration: json!({HIGHEST_ROW_ID: highest}).to_string(),
            removed: false,
        }))
    }
}

/// It is -1 if the table has given none, and None if its record cannot be read.
pub(super) fn highest_row_id(table: &Snapshot) -> Option<i64> {
    let Some(json) = table.domain_metadata(ROW_TRACKING_DOMAIN) else { return Some(-1) };
    serde_json::from_str::<Value>(json).ok()?[HIGHEST_ROW_ID].as_i64()
}

/// The commit that turns in-commit timestamps on records its own version and time, so that readers
/// know to use file times before it.
fn metadata_at(table: &Draft, attempt: &Attempt) -> Metadata {
    let mut metadata = table.metadata.clone();
    let lacks_them = |previous: &Snapshot| {
        !features::has_commit_timestamps(previous.protocol(), previous.metadata())
    };
    if features::has_commit_timestamps(&table.protocol, &metadata)
        && attempt.previous.is_some_and(lacks_them)
    {
        metadata.configuration.extend([
            (properties::TIMESTAMPS_SINCE_VERSION.to_owned(), attempt.version().to_string()),
            (properties::TIMESTAMPS_SINCE_TIME.to_owned(), attempt.time.to_string()),
        ]);
    }
    metadata
}
