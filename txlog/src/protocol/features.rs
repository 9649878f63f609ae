//! The protocol that a table's definition calls for.
//!
//! Many features do nothing until a property or a column turns them on, and old protocol versions
//! imply them without naming them. Those are judged by use, whatever the protocol lists.

use super::known_features::{IMPLIED, is_known};
use super::properties::{self, is_on};
use super::reader_features::{READER_FEATURES, refuse};
use crate::schema::{SchemaJson, rules};
use crate::{Metadata, Protocol, RowRule};

/// From these versions on, a protocol lists its features.
const LISTING_READER: u32 = 3;
const LISTING_WRITER: u32 = 7;

/// Returns what the table needs of writers and we lack.
pub(crate) fn check_writer(protocol: &Protocol) -> Result<(), String> {
    let unknown = protocol.writer_features.iter().flatten().filter(|feature| !is_known(feature));
    refuse("writer", protocol.min_writer_version, LISTING_WRITER, unknown)
}

/// Whether writers must know `feature`, under its own name or its preview's.
pub(crate) fn has(protocol: &Protocol, feature: &str) -> bool {
    writer_features(protocol)
        .any(|name| name == feature || name.strip_suffix("-preview") == Some(feature))
}

pub(crate) fn writer_features(protocol: &Protocol) -> impl Iterator<Item = &str> {
    let is_implied = |(name, since): &&(&str, u32)| {
        (*since..LISTING_WRITER).contains(&protocol.min_writer_version)
            && (!READER_FEATURES.contains(name) || protocol.min_reader_version > 1)
    };
    let listed = protocol.writer_features.iter().flatten();
    IMPLIED.iter().filter(is_implied).map(|(name, _)| *name).chain(listed.map(String::as_str))
}

/// The protocol of a new table that uses no feature, which the most engines can read and write.
pub(crate) fn plainest() -> Protocol {
    Protocol {
        min_reader_version: 1,
        min_writer_version: 2,
        reader_features: None,
        writer_features: None,
    }
}

/// Adds `feature` if it is missing, naming every feature that the old versions implied.
pub(crate) fn require(protocol: &mut Protocol, feature: &str) {
    if has(protocol, feature) {
        return;
    }
    match feature {
        "appendOnly" | "invariants" if protocol.min_writer_version < 2 => {
            protocol.min_writer_version = 2;
            return;
        }
        "icebergCompatV2" => require(protocol, "columnMapping"),
        "clustering" | "rowTracking" => require(protocol, "domainMetadata"),
        "variantShredding" => require(protocol, "variantType"),
        _ => {}
    }
    let features: Vec<_> = writer_features(protocol).chain([feature]).map(str::to_owned).collect();
    if READER_FEATURES.contains(&feature) {
        let listed = protocol.reader_features.get_or_insert_default();
        for name in features.iter().filter(|name| READER_FEATURES.contains(&name.as_str())) {
            if !listed.contains(name) {
                listed.push(name.clone());
            }
        }
        protocol.min_reader_version = LISTING_READER;
    }
    (protocol.min_writer_version, protocol.writer_features) = (LISTING_WRITER, Some(features));
}

/// The features that a table's properties and columns turn on.
pub(crate) fn in_use(metadata: &Metadata, columns: &SchemaJson) -> Vec<&'static str> {
    let options = [
        ("appendOnly", is_on(metadata, properties::APPEND_ONLY)),
        ("changeDataFeed", is_on(metadata, properties::CHANGE_FEED)),
        ("columnMapping", properties::column_mapping(metadata).is_some()),
        ("deletionVectors", is_on(metadata, properties::DELETION_VECTORS)),
        ("icebergCompatV2", is_on(metadata, properties::ICEBERG_COMPATIBLE)),
        ("inCommitTimestamp", is_on(metadata, properties::IN_COMMIT_TIMESTAMPS)),
        // To Spark, NOT NULL is an invariant.
        ("invariants", columns.all().iter().any(|(_, field)| field["nullable"] == false)),
        ("rowTracking", is_on(metadata, properties::ROW_TRACKING)),
        ("timestampNtz", columns.of_type("timestamp_ntz").is_some()),
        ("typeWidening", is_on(metadata, properties::TYPE_WIDENING)),
        ("v2Checkpoint", properties::is(metadata, properties::CHECKPOINT_POLICY, "v2")),
        ("variantType", columns.of_type("variant").is_some()),
    ];
    let switched_on = options.into_iter().filter(|(_, is_on)| *is_on).map(|(feature, _)| feature);
    let rules = rules::of(metadata, columns);
    switched_on.chain(rules.iter().filter_map(RowRule::feature)).collect()
}

/// Whether each new file needs row ids, which is so even before readers may rely on them.
pub(crate) fn assigns_row_ids(protocol: &Protocol, metadata: &Metadata) -> bool {
    has(protocol, "rowTracking") && !is_on(metadata, properties::ROW_TRACKING_SUSPENDED)
}

pub(crate) fn has_commit_timestamps(protocol: &Protocol, metadata: &Metadata) -> bool {
    has(protocol, "inCommitTimestamp") && is_on(metadata, properties::IN_COMMIT_TIMESTAMPS)
}
