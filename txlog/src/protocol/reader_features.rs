//! Which table features we can read. Each check returns what the table needs and we lack.

use crate::{Metadata, Protocol};

pub(crate) const MAX_READER_VERSION: u32 = 3;

/// The features that bind readers, and writers too.
pub(crate) const READER_FEATURES: &[&str] = &[
    "catalogManaged",
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "typeWidening-preview",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantShredding",
    "variantShredding-preview",
    "variantType",
    "variantType-preview",
];

pub(crate) fn check_reader(protocol: &Protocol) -> Result<(), String> {
    let listed = protocol.reader_features.iter().flatten();
    let unknown = listed.filter(|feature| !READER_FEATURES.contains(&feature.as_str()));
    refuse("reader", protocol.min_reader_version, MAX_READER_VERSION, unknown)
}

pub(crate) fn check_format(metadata: &Metadata) -> Result<(), String> {
    match metadata.format.provider.as_str() {
        provider if provider.eq_ignore_ascii_case("parquet") => Ok(()),
        provider => Err(format!("the file format `{provider}`")),
    }
}

/// Whether the property that maps columns is to be honoured.
pub(crate) fn allows_column_mapping(protocol: &Protocol) -> bool {
    // Spark 3.5 leaves it out of the reader's list when it raises a table from reader version 2.
    let lists = [&protocol.reader_features, &protocol.writer_features];
    let mut listed = lists.into_iter().flatten().flatten();
    protocol.min_reader_version == 2 || listed.any(|feature| feature == "columnMapping")
}

pub(crate) fn refuse<'a>(
    role: &str,
    version: u32,
    max_version: u32,
    unknown: impl Iterator<Item = &'a String>,
) -> Result<(), String> {
    let version = (version > max_version).then(|| format!("{role} version {version}"));
    let features = unknown.map(|feature| format!("{role} feature `{feature}`"));
    let needs: Vec<String> = version.into_iter().chain(features).collect();
    if needs.is_empty() { Ok(()) } else { Err(needs.join(" and ")) }
}
