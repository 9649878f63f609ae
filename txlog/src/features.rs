//! Which table features we implement. Each check returns what the table needs and we lack.
//!
//! Many features do nothing until a property or a column turns them on, and old protocol versions
//! imply them without naming them. Those are judged by use, whatever the protocol lists.

use crate::schema::TableSchema;
use crate::{Metadata, Protocol};

const MAX_READER_VERSION: u32 = 3;
const MAX_WRITER_VERSION: u32 = 7;

/// `columnMapping` is judged by use, and `vacuumProtocolCheck` asks nothing of readers.
const READER_FEATURES: &[&str] = &["timestampNtz", "columnMapping", "vacuumProtocolCheck"];

/// Writer features that an append honours by doing nothing.
const HARMLESS_TO_APPENDS: &[&str] = &["appendOnly", "changeDataFeed", "domainMetadata"];

/// Writer features that a column turns on, by a key in its metadata that starts like this.
const COLUMN_RULES: &[(&str, &str)] = &[
    ("invariants", "delta.invariants"),
    ("generatedColumns", "delta.generationExpression"),
    ("identityColumns", "delta.identity."),
    ("char and varchar lengths", "__CHAR_VARCHAR_TYPE_STRING"),
];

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

pub(crate) fn check_append(
    protocol: &Protocol,
    metadata: &Metadata,
    schema: &TableSchema,
) -> Result<(), String> {
    let known = |feature: &str| {
        READER_FEATURES.contains(&feature)
            || HARMLESS_TO_APPENDS.contains(&feature)
            || feature == "checkConstraints"
            || COLUMN_RULES.iter().any(|(name, _)| *name == feature)
    };
    let unknown = protocol.writer_features.iter().flatten().filter(|feature| !known(feature));
    refuse("writer", protocol.min_writer_version, MAX_WRITER_VERSION, unknown)?;

    if let Some(key) = metadata.configuration.keys().find(|key| is_constraint(key)) {
        return Err(format!("writer feature `checkConstraints` for `{key}`"));
    }
    for (column, key) in &schema.column_metadata_keys {
        if let Some((feature, _)) = COLUMN_RULES.iter().find(|(_, start)| key.starts_with(start)) {
            return Err(format!("writer feature `{feature}` for column `{column}`"));
        }
    }
    Ok(())
}

/// The lowest protocol for a new table, so that the most engines can use it.
pub(crate) fn protocol_for(metadata: &Metadata, schema: &TableSchema) -> Result<Protocol, String> {
    let mut properties = metadata.configuration.iter();
    if let Some((key, value)) = properties.find(|(key, value)| !is_safe_property(key, value)) {
        return Err(format!("the table property `{key}` = `{value}`"));
    }
    let names = |names: &[&str]| Some(names.iter().map(|&name| name.to_owned()).collect());
    Ok(if schema.has_timestamp_ntz {
        Protocol {
            min_reader_version: MAX_READER_VERSION,
            min_writer_version: MAX_WRITER_VERSION,
            reader_features: names(&["timestampNtz"]),
            // The first two are what writer version 2 implies.
            writer_features: names(&["appendOnly", "invariants", "timestampNtz"]),
        }
    } else {
        Protocol {
            min_reader_version: 1,
            min_writer_version: 2,
            reader_features: None,
            writer_features: None,
        }
    })
}

/// A `delta.` property binds every engine: one that we do not know may promise a feature that the
/// protocol lacks, and a malformed value makes Spark refuse the table.
fn is_safe_property(key: &str, value: &str) -> bool {
    let is_count = |text: &str| text.parse::<i32>().is_ok_and(|count| count > 0);
    match key {
        "delta.appendOnly" => value.parse::<bool>().is_ok(),
        "delta.checkpointInterval" => is_count(value),
        "delta.deletedFileRetentionDuration" | "delta.logRetentionDuration" => {
            let span = value.strip_prefix("interval ").and_then(|span| span.split_once(' '));
            span.is_some_and(|(count, unit)| {
                let unit = unit.strip_suffix('s').unwrap_or(unit);
                is_count(count) && ["second", "minute", "hour", "day", "week"].contains(&unit)
            })
        }
        _ => !key.to_ascii_lowercase().starts_with("delta."),
    }
}

fn is_constraint(property: &str) -> bool {
    property.to_ascii_lowercase().starts_with("delta.constraints.")
}

fn refuse<'a>(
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
