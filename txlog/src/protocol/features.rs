//! The protocol that a table's definition calls for.
//!
//! Many features do nothing until a property or a column turns them on, and old protocol versions
//! imply them without naming them. Those are judged by use, whatever the protocol lists.

use super::known_features::{IMPLIED, is_known};
use super::properties::{self, is_on};
use super::reader_features::{READER_FEATURES, refuse};
use crate::schema::{SchemaJson, rules};
use crate::{Metadata, Protocol, RowRule, Version};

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
    if matches!(feature, "appendOnly" | "invariants") && protocol.min_writer_version < 2 {
        protocol.min_writer_version = 2;
        return;
    }
    if let Some(needed) = prerequisite(feature) {
        require(protocol, needed);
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

/// The feature that `feature` is of no use without.
pub(crate) fn prerequisite(feature: &str) -> Option<&'static str> {
    match feature.trim_end_matches("-preview") {
        "catalogManaged" => Some("inCommitTimestamp"),
        "clustering" | "rowTracking" => Some("domainMetadata"),
        "icebergCompatV2" => Some("columnMapping"),
        "variantShredding" => Some("variantType"),
        _ => None,
    }
}

/// The lowest protocol that has every feature of `protocol` but `feature` and its preview.
pub(crate) fn without(protocol: &Protocol, feature: &str) -> Protocol {
    let mut kept: Vec<_> = writer_features(protocol).map(str::to_owned).collect();
    kept.retain(|name| name.trim_end_matches("-preview") != feature);
    let for_readers: Vec<_> =
        kept.iter().filter(|name| READER_FEATURES.contains(&name.as_str())).cloned().collect();
    let min_reader_version = match &for_readers[..] {
        [] => 1,
        [only] if only == "columnMapping" => 2,
        _ => LISTING_READER,
    };
    let is_implied_by = |&version: &u32| {
        let implied = || IMPLIED.iter().filter(move |(_, since)| *since <= version);
        implied().count() == kept.len()
            && implied().all(|(name, _)| kept.iter().any(|it| it == name))
    };
    let legacy = (1..LISTING_WRITER).find(is_implied_by);
    Protocol {
        min_reader_version,
        min_writer_version: legacy.unwrap_or(LISTING_WRITER),
        reader_features: (min_reader_version == LISTING_READER).then_some(for_readers),
        writer_features: legacy.is_none().then_some(kept),
    }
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
        ("variantShredding", is_on(metadata, properties::VARIANT_SHREDDING)),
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

/// The version before which `checkpointProtection` lets the log be cleaned only all at once.
pub(crate) fn protected_before(protocol: &Protocol, metadata: &Metadata) -> Version {
    let stated =
        metadata.configuration.get(properties::PROTECTED_BEFORE).and_then(|text| text.parse().ok());
    if has(protocol, "checkpointProtection") { stated.unwrap_or(Version::MAX) } else { 0 }
}
