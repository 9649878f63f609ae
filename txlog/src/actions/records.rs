//! The records of a log. Unknown actions and fields are ignored, as the protocol asks.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::deletion_vector::DeletionVector;
use crate::Version;

/// What a reader and a writer must implement to use the table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Protocol {
    /// Version 3 lists its features, and lower ones imply theirs.
    pub min_reader_version: u32,
    /// Version 7 lists its features, and lower ones imply theirs.
    pub min_writer_version: u32,
    /// The features that a reader needs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reader_features: Option<Vec<String>>,
    /// The features that a writer needs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writer_features: Option<Vec<String>>,
}

/// A table's identity, schema and properties.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Metadata {
    /// Unique to the table, and kept for its life.
    pub id: String,
    /// A name that a user gave.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// A description that a user gave.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub(crate) format: Format,
    /// The schema, in Delta's JSON. Early Spark left it out of a table's first commit.
    #[serde(default, deserialize_with = "null_as_default")]
    pub schema_string: String,
    /// The columns whose values are in the log, not in the data files.
    #[serde(default, deserialize_with = "null_as_default")]
    pub partition_columns: Vec<String>,
    /// The table's properties.
    #[serde(default, deserialize_with = "without_nulls")]
    pub configuration: BTreeMap<String, String>,
    /// Milliseconds since the Unix epoch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_time: Option<i64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Format {
    pub(crate) provider: String,
    #[serde(default, deserialize_with = "without_nulls")]
    pub(crate) options: BTreeMap<String, String>,
}

/// The last batch that an application has committed.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Txn {
    pub(crate) app_id: String,
    pub(crate) version: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) last_updated: Option<i64>,
}

/// The settings of one feature or application, which a table keeps apart from its properties.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct DomainMetadata {
    pub(crate) domain: String,
    #[serde(default, deserialize_with = "null_as_default")]
    pub(crate) configuration: String,
    #[serde(default, deserialize_with = "null_as_default")]
    pub(crate) removed: bool,
}

/// A file that holds some of a checkpoint's adds and removes.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Sidecar {
    pub(crate) path: String,
    pub(crate) size_in_bytes: u64,
    #[serde(default, deserialize_with = "null_as_default")]
    pub(crate) modification_time: i64,
}

/// A line of a commit or checkpoint, seen for everything but files.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TableAction {
    pub(crate) protocol: Option<Protocol>,
    pub(crate) meta_data: Option<Metadata>,
    pub(crate) txn: Option<Txn>,
    pub(crate) domain_metadata: Option<DomainMetadata>,
    pub(crate) sidecar: Option<Sidecar>,
}

/// A line of a commit, seen for files alone.
#[derive(Debug, Deserialize)]
pub(crate) struct FileAction {
    pub(crate) add: Option<Add>,
    pub(crate) remove: Option<Remove>,
}

/// A map of the log's, whose values may be null.
pub(crate) type TextMap = BTreeMap<String, Option<String>>;

/// Makes a data file part of the table, less the rows that its vector deletes.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Add {
    /// A URI, usually relative to the table.
    pub(crate) path: String,
    #[serde(default, deserialize_with = "null_as_default")]
    pub(crate) partition_values: TextMap,
    pub(crate) size: i64,
    #[serde(default, deserialize_with = "null_as_default")]
    pub(crate) modification_time: i64,
    #[serde(default = "assume_data_change")]
    pub(crate) data_change: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) stats: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tags: Option<TextMap>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) deletion_vector: Option<DeletionVector>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) base_row_id: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) default_row_commit_version: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) clustering_provider: Option<String>,
}

impl Add {
    /// How many rows the file holds, deleted or not, if its statistics say.
    pub(crate) fn stored_rows(&self) -> Option<u64> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Count {
            num_records: u64,
        }
        Some(serde_json::from_str::<Count>(self.stats.as_ref()?).ok()?.num_records)
    }
}

/// Takes a data file out of the table, and stays as a tombstone while old readers may need it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Remove {
    pub(crate) path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) deletion_timestamp: Option<i64>,
    #[serde(default = "assume_data_change")]
    pub(crate) data_change: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) extended_file_metadata: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) partition_values: Option<TextMap>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) size: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tags: Option<TextMap>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) deletion_vector: Option<DeletionVector>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) base_row_id: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) default_row_commit_version: Option<i64>,
}

impl Remove {
    /// The file as it was in the table, if the remove says enough to read it.
    pub(crate) fn to_add(&self) -> Option<Add> {
        Some(Add {
            path: self.path.clone(),
            partition_values: self.partition_values.clone()?,
            size: self.size?,
            deletion_vector: self.deletion_vector.clone(),
            ..Add::default()
        })
    }
}

fn assume_data_change() -> bool {
    true
}

fn null_as_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    json: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(json)?.unwrap_or_default())
}

fn without_nulls<'de, D: Deserializer<'de>>(json: D) -> Result<BTreeMap<String, String>, D::Error> {
    let entries: BTreeMap<String, Option<String>> = null_as_default(json)?;
    Ok(entries.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
}

/// A line of a commit, or a row of a checkpoint.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Action<'a> {
    CommitInfo(&'a Value),
    Protocol(&'a Protocol),
    MetaData(&'a Metadata),
    Txn(&'a Txn),
    DomainMetadata(&'a DomainMetadata),
    Remove(&'a Remove),
    Add(&'a Add),
    Sidecar(&'a Sidecar),
    CheckpointMetadata {
        version: Version,
    },
    #[serde(rename_all = "camelCase")]
    Cdc {
        path: &'a str,
        partition_values: &'a BTreeMap<String, Option<String>>,
        size: i64,
        data_change: bool,
    },
}
