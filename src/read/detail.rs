//! A summary of a table, as `DESCRIBE DETAIL` gives it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use photic_store::runtime::within;
use photic_txlog::{Snapshot, Version};

use crate::{Result, Table};

/// What a table is and holds at one version.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct TableDetail {
    /// Unique to the table, and kept for its life.
    pub id: String,
    /// A name that a user gave.
    pub name: Option<String>,
    /// A description that a user gave.
    pub description: Option<String>,
    /// The table's path or URL.
    pub location: String,
    /// The version described.
    pub version: Version,
    /// When the table was created, if the log says.
    pub created_at: Option<SystemTime>,
    /// When this version was committed.
    pub last_modified: SystemTime,
    /// The partition columns, spelt as in the schema.
    pub partition_columns: Vec<String>,
    /// The clustering columns, with a dot before each field of a struct.
    pub clustering_columns: Vec<String>,
    /// How many data files there are.
    pub files: u64,
    /// Their total size.
    pub bytes: u64,
    /// How many rows there are, if the log has a count for every file.
    pub rows: Option<u64>,
    /// The table's properties.
    pub properties: BTreeMap<String, String>,
    /// The protocol version that a reader needs.
    pub min_reader_version: u32,
    /// The protocol version that a writer needs.
    pub min_writer_version: u32,
    /// The features that the protocol lists by name, in order.
    pub features: Vec<String>,
}

impl TableDetail {
    pub(crate) async fn of(snapshot: &Snapshot) -> Result<Self> {
        let (files, last_modified) = futures::try_join!(snapshot.files(), snapshot.timestamp())?;
        let (metadata, protocol) = (snapshot.metadata(), snapshot.protocol());
        let since_epoch = |millis: i64| {
            SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(millis.try_into().ok()?))
        };
        let add_rows = |sum: u64, rows: Option<i64>| sum.checked_add(rows?.try_into().ok()?);
        let features = protocol.reader_features.iter().chain(&protocol.writer_features).flatten();
        Ok(Self {
            id: metadata.id.clone(),
            name: metadata.name.clone(),
            description: metadata.description.clone(),
            location: snapshot.location().to_string(),
            version: snapshot.version(),
            created_at: metadata.created_time.and_then(since_epoch),
            last_modified,
            partition_columns: snapshot.partition_columns().to_vec(),
            clustering_columns: snapshot
                .clustering_columns()
                .iter()
                .map(|it| it.join("."))
                .collect(),
            files: files.len() as u64,
            bytes: (0..files.len()).map(|file| files.size(file)).fold(0, u64::saturating_add),
            rows: files.row_counts().iter().try_fold(0, add_rows),
            properties: metadata.configuration.clone(),
            min_reader_version: protocol.min_reader_version,
            min_writer_version: protocol.min_writer_version,
            features: features.collect::<BTreeSet<_>>().into_iter().cloned().collect(),
        })
    }
}

impl Table {
    /// A summary of this version. It loads the list of files, and opens none.
    pub async fn detail(&self) -> Result<TableDetail> {
        within(self.runtime(), TableDetail::of(self.snapshot())).await
    }
}
