//! A store can have several URL schemes, and a table is the same under each.

/// The one that OpenLineage names the store by.
pub(crate) fn canonical(scheme: &str) -> &str {
    match scheme {
        "s3a" => "s3",
        "az" | "azure" | "abfs" | "adl" => "abfss",
        other => other,
    }
}
