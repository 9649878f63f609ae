//! The records of a log. Unknown actions and fields are ignored, as the protocol asks.

use std::borrow::Cow;
use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};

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

/// A line of a commit, seen for everything but files.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TableAction {
    pub(crate) protocol: Option<Protocol>,
    pub(crate) meta_data: Option<Metadata>,
    pub(crate) txn: Option<Txn>,
}

/// A line of a commit, seen for files alone.
#[derive(Deserialize)]
pub(crate) struct FileAction<'a> {
    #[serde(borrow)]
    pub(crate) add: Option<Add<'a>>,
    #[serde(borrow)]
    pub(crate) remove: Option<Remove<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Add<'a> {
    #[serde(borrow)]
    pub(crate) path: Cow<'a, str>,
    #[serde(default, deserialize_with = "null_as_default")]
    pub(crate) partition_values: BTreeMap<String, Option<String>>,
    pub(crate) size: i64,
    pub(crate) modification_time: Option<i64>,
    pub(crate) stats: Option<String>,
    pub(crate) deletion_vector: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub(crate) struct Remove<'a> {
    #[serde(borrow)]
    pub(crate) path: Cow<'a, str>,
}

/// A data file, already durable, for a [`Transaction`](crate::Transaction) to add.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NewFile {
    path: String,
    partition_values: BTreeMap<String, Option<String>>,
    size: u64,
    pub(crate) modification_time: i64,
    data_change: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stats: Option<String>,
}

/// The bytes that a path escapes to become a URI.
const ESCAPED_IN_URI: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'=').remove(b'-').remove(b'_').remove(b'.');

impl NewFile {
    /// A file of `size` bytes. `path` is its name in the store, relative to the table.
    pub fn new(path: &str, size: u64) -> Self {
        Self {
            path: utf8_percent_encode(path, ESCAPED_IN_URI).to_string(),
            partition_values: BTreeMap::new(),
            size,
            modification_time: 0,
            data_change: true,
            stats: None,
        }
    }

    /// Sets a partition column's value, in the protocol's text form. `None` is NULL.
    #[must_use]
    pub fn with_partition_value(mut self, column: &str, value: Option<&str>) -> Self {
        self.partition_values.insert(column.to_owned(), value.map(str::to_owned));
        self
    }

    /// Sets the statistics, in the protocol's JSON.
    #[must_use]
    pub fn with_statistics(mut self, json: impl Into<String>) -> Self {
        self.stats = Some(json.into());
        self
    }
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
