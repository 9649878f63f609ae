//! Which table features we can read. Each check returns what the table needs and we lack.

use crate::{Metadata, Protocol};

pub(crate) const MAX_READER_VERSION: u32 = 3;

/// `columnMapping` is judged by use, and `vacuumProtocolCheck` asks nothing of readers.
const READER_FEATURES: &[&str] = &["timestampNtz", "columnMapping", "vacuumProtocolCheck"];

pub(crate) fn check_reader(protocol: &Protocol) -> Result<(), String> {
    let listed = protocol.reader_features.iter().flatten();
    let unknown = listed.filter(|feature| !READER_FEATURES.contains(&feature.as_str()));
    refuse("reader", protocol.min_reader_version, MAX_READER_VERSION, unknown)
}

/// Checks that the data files are Parquet with the schema's own column names.
pub(crate) fn check_layout(metadata: &Metadata) -> Result<(), String> {
    if !metadata.format.provider.eq_ignore_ascii_case("parquet") {
        return Err(format!("the file format `{}`", metadata.format.provider));
    }
    match metadata.configuration.get("delta.columnMapping.mode") {
        Some(mode) if !mode.eq_ignore_ascii_case("none") => {
            Err("reader feature `columnMapping`".to_owned())
        }
        _ => Ok(()),
    }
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
