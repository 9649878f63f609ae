//! The table features that we can write.

use super::reader_features::READER_FEATURES;

/// The features that an older protocol implies, each from this writer version on.
pub(super) const IMPLIED: [(&str, u32); 7] = [
    ("appendOnly", 2),
    ("invariants", 2),
    ("checkConstraints", 3),
    ("changeDataFeed", 4),
    ("generatedColumns", 4),
    ("columnMapping", 5),
    ("identityColumns", 6),
];

/// The other features that bind writers alone.
const FOR_WRITERS: [&str; 7] = [
    "allowColumnDefaults",
    "checkpointProtection",
    "clustering",
    "domainMetadata",
    "icebergCompatV2",
    "inCommitTimestamp",
    "rowTracking",
];

/// Features that mean nothing without a record of their own.
const NEED_A_RECORD: [&str; 2] = ["checkpointProtection", "clustering"];

/// The name of a feature that we know, given in any case.
pub(crate) fn spelling(feature: &str) -> Option<&'static str> {
    let all =
        IMPLIED.iter().map(|it| it.0).chain(FOR_WRITERS).chain(READER_FEATURES.iter().copied());
    all.into_iter().find(|name| name.eq_ignore_ascii_case(feature))
}

pub(super) fn is_known(feature: &str) -> bool {
    spelling(feature) == Some(feature)
}

pub(crate) fn can_require(feature: &str) -> bool {
    is_known(feature) && !NEED_A_RECORD.contains(&feature) && !feature.ends_with("-preview")
}
