//! Version checksums: what the writer of a version says that the table then holds.
//!
//! A commit has no end marker, so one that is cut at the end of a line still parses. Its checksum,
//! `00000000000000000012.crc`, gives that away, as it does a last commit that is gone. The file is
//! optional, and one that cannot be read counts as absent.
//!
//! A blind append never lists the table's files. So a snapshot carries their [`Totals`] from one of
//! our commits to the next.

use std::fmt;
use std::ops::Add;

use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use serde::{Deserialize, Serialize};

use super::definition::Definition;
use crate::actions::commit_info;
use crate::actions::{Columns, CommitFile};
use crate::{Error, Log, Metadata, Protocol, Result, Version};

/// How the `engineInfo` of our commits starts.
pub(crate) const ENGINE: &str = "Photic/";

/// Marks a `commitInfo` whose adds without `dataChange` describe anew some files that the table has.
pub(crate) const RESTATES_FILES: &str = "restatesFiles";

/// The count and the size of some files.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Totals {
    #[serde(rename = "numFiles")]
    pub(crate) files: i64,
    #[serde(rename = "tableSizeBytes")]
    pub(crate) bytes: i64,
}

impl Totals {
    pub(crate) fn of(adds: &Columns) -> Self {
        let bytes = adds.numbers("size").and_then(arrow::compute::sum).unwrap_or(0);
        Self { files: adds.len() as i64, bytes }
    }

    /// These after `commits`. Another engine may add a file twice, so after one of its, they are unknown.
    pub(crate) fn after(self, commits: &[CommitFile]) -> Option<Self> {
        #[derive(Deserialize)]
        struct Line {
            add: Option<File>,
            remove: Option<File>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct File {
            data_change: bool,
            size: i64,
        }
        commits.iter().try_fold(self, |sum, commit| {
            let info = commit_info(commit).ok()?;
            info["engineInfo"].as_str().filter(|engine| engine.starts_with(ENGINE))?;
            commit.each_action::<Line>().try_fold(sum, |sum, line| {
                Some(match line.ok()? {
                    Line { add: Some(file), .. }
                        if !file.data_change && info[RESTATES_FILES] == true =>
                    {
                        sum
                    }
                    Line { add: Some(file), .. } => sum + Self { files: 1, bytes: file.size },
                    Line { remove: Some(file), .. } => {
                        sum + Self { files: -1, bytes: file.size.wrapping_neg() }
                    }
                    _ => sum,
                })
            })
        })
    }

    /// Fails unless they are those that were `stated` for `version`.
    pub(crate) fn verify(self, stated: Self, log: &Log, version: Version) -> Result<()> {
        agree(log, version, self.to_string(), stated.to_string())
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} files of {} bytes", self.files, self.bytes)
    }
}

impl Add for Totals {
    type Output = Self;

    fn add(self, more: Self) -> Self {
        Self {
            files: self.files.wrapping_add(more.files),
            bytes: self.bytes.wrapping_add(more.bytes),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Checksum {
    #[serde(skip_serializing_if = "Option::is_none")]
    txn_id: Option<String>,
    #[serde(flatten)]
    pub(crate) totals: Totals,
    /// Spark's count of the rows in all deletion vectors.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) num_deleted_records_opt: Option<i64>,
    /// Our own addition, since a line that changes a vector or names a change file moves no total.
    #[serde(skip_serializing_if = "Option::is_none")]
    num_commit_lines: Option<usize>,
    num_metadata: u64,
    num_protocol: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    in_commit_timestamp_opt: Option<i64>,
    metadata: Option<Metadata>,
    protocol: Option<Protocol>,
}

impl Checksum {
    pub(crate) async fn read(log: &Log, version: Version) -> Option<Self> {
        let file = log.location().store().get(&path(log, version)).await.ok()?;
        serde_json::from_slice(&file.bytes().await.ok()?).ok()
    }

    /// Fails if `version` has a checksum of this `table`'s, but no commit.
    pub(crate) async fn check_not_orphaned(
        log: &Log,
        version: Version,
        table: &Definition,
    ) -> Result<()> {
        // A listing that races with a writer may have the checksum and miss the commit.
        let commit = log.location().store().head(&log.commit_path(version)).await;
        if !matches!(commit, Err(object_store::Error::NotFound { .. })) {
            return Ok(());
        }
        match Self::read(log, version).await {
            Some(Self { metadata: Some(its), totals, .. }) if its.id == table.metadata.id => {
                agree(log, version, "no commit".into(), totals.to_string())
            }
            _ => Ok(()),
        }
    }

    /// Whether it is not left over from another commit that once had this version.
    pub(crate) fn is_of(&self, commit: &CommitFile) -> bool {
        let has_id = |id: &String| commit_info(commit).is_ok_and(|info| info["txnId"] == **id);
        !commit.is_compacted && self.txn_id.as_ref().is_none_or(has_id)
    }

    /// Fails if its `commit` is shorter than it was written.
    pub(crate) fn verify_length(&self, log: &Log, commit: &CommitFile) -> Result<()> {
        let Some(stated) = self.num_commit_lines else { return Ok(()) };
        let [found, stated] = [commit.lines().min(stated), stated].map(|it| format!("{it} lines"));
        agree(log, commit.version, found, stated)
    }

    /// Fails unless it has the protocol, the columns and the properties of `table`.
    pub(crate) fn verify(&self, log: &Log, version: Version, table: &Definition) -> Result<()> {
        let features = |protocol: &Protocol| {
            let mut names = protocol.writer_features.clone().unwrap_or_default();
            names.sort();
            format!("writer version {} with {names:?}", protocol.min_writer_version)
        };
        if let Some(stated) = &self.protocol {
            agree(log, version, features(&table.protocol), features(stated))?;
        }
        let definition = |it: &Metadata| {
            (
                serde_json::from_str::<serde_json::Value>(&it.schema_string).ok(),
                it.configuration.clone(),
            )
        };
        if self.metadata.as_ref().is_some_and(|it| definition(it) != definition(&table.metadata)) {
            return agree(log, version, "some columns and properties".into(), "others".into());
        }
        Ok(())
    }

    /// Records the `totals` of the version that `commit` made. That stands whatever becomes of this.
    pub(crate) async fn write(log: &Log, commit: &CommitFile, table: &Definition, totals: Totals) {
        let (version, Ok(info)) = (commit.version, commit_info(commit)) else { return };
        let checksum = Self {
            txn_id: info["txnId"].as_str().map(str::to_owned),
            totals,
            num_deleted_records_opt: None,
            num_commit_lines: Some(commit.lines()),
            num_metadata: 1,
            num_protocol: 1,
            in_commit_timestamp_opt: info["inCommitTimestamp"].as_i64(),
            metadata: Some(table.metadata.clone()),
            protocol: Some(table.protocol.clone()),
        };
        let text = serde_json::to_string(&checksum).expect("its keys are strings") + "\n";
        let (path, unsynced) = (path(log, version), LocalFileSystem::new());
        // A sync would double the time of a small commit, for a file that a crash may take.
        let is_disk = log.location().disk_path(&path).is_some();
        let store: &dyn ObjectStore = if is_disk { &unsynced } else { log.location().store() };
        // One that is there already is left from a commit that someone has deleted.
        if let Err(error) = store.put(&path, text.into()).await {
            tracing::debug!(version, %error, "no checksum was written");
        }
    }
}

/// Fails unless the rows that deletion vectors hide in `version` are as many as were `stated`.
pub(crate) fn verify_deleted(found: i64, stated: i64, log: &Log, version: Version) -> Result<()> {
    let [found, stated] = [found, stated].map(|it| format!("{it} deleted rows"));
    agree(log, version, found, stated)
}

fn path(log: &Log, version: Version) -> Path {
    log.folder().join(format!("{version:020}.crc"))
}

fn agree(log: &Log, version: Version, found: String, stated: String) -> Result<()> {
    if found == stated {
        return Ok(());
    }
    Err(Error::ChecksumMismatch { location: log.location().to_string(), version, found, stated })
}
