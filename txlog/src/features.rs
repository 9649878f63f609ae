//! Which table features we can write. Each check returns what the table needs and we lack.
//!
//! Many features do nothing until a property or a column turns them on, and old protocol versions
//! imply them without naming them. Those are judged by use, whatever the protocol lists.

use crate::reader_features::{MAX_READER_VERSION, refuse};
use crate::schema::TableSchema;
use crate::{Metadata, Protocol};

const MAX_WRITER_VERSION: u32 = 7;

/// Writer features that an append honours by doing nothing.
const HARMLESS_TO_APPENDS: &[&str] =
    &["appendOnly", "changeDataFeed", "domainMetadata", "timestampNtz", "vacuumProtocolCheck"];

/// Writer features that a column turns on, by a key in its metadata that starts like this.
const COLUMN_RULES: &[(&str, &str)] = &[
    ("invariants", "delta.invariants"),
    ("generatedColumns", "delta.generationExpression"),
    ("identityColumns", "delta.identity."),
    ("char and varchar lengths", "__CHAR_VARCHAR_TYPE_STRING"),
];

pub(crate) fn check_append(
    protocol: &Protocol,
    metadata: &Metadata,
    schema: &TableSchema,
) -> Result<(), String> {
    let known = |feature: &str| {
        feature == "columnMapping"
            || HARMLESS_TO_APPENDS.contains(&feature)
            || feature == "checkConstraints"
            || COLUMN_RULES.iter().any(|(name, _)| *name == feature)
    };
    let unknown = protocol.writer_features.iter().flatten().filter(|feature| !known(feature));
    refuse("writer", protocol.min_writer_version, MAX_WRITER_VERSION, unknown)?;

    let mapping = metadata.configuration.get("delta.columnMapping.mode");
    if mapping.is_some_and(|mode| !mode.eq_ignore_ascii_case("none")) {
        return Err("writer feature `columnMapping`".to_owned());
    }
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
