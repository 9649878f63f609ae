//! The columns whose values each row group keeps a Bloom filter of, marked as Databricks marks them.

use serde_json::Value;

use super::SchemaJson;
use crate::Metadata;

pub(crate) const PREFIX: &str = "delta.bloomFilter.";
pub(crate) const ENABLED: &str = "delta.bloomFilter.enabled";
pub(crate) const FALSE_POSITIVES: &str = "delta.bloomFilter.fpp";

/// About ten bits a value.
const DEFAULT_FALSE_POSITIVES: f64 = 0.01;

impl Metadata {
    /// The columns that have Bloom filters, each with its chance of a false positive.
    pub fn bloom_filters(&self) -> Vec<(String, f64)> {
        let columns = Some(&self.schema_string).filter(|it| it.contains(ENABLED));
        let columns = columns.and_then(|it| SchemaJson::parse(it).ok());
        let filter = |(path, field): (Vec<&str>, &Value)| {
            let chance =
                field["metadata"][FALSE_POSITIVES].as_f64().filter(|&it| 0.0 < it && it < 1.0);
            (path.len() == 1 && field["metadata"][ENABLED] == true)
                .then(|| (path[0].to_owned(), chance.unwrap_or(DEFAULT_FALSE_POSITIVES)))
        };
        columns.iter().flat_map(SchemaJson::all).filter_map(filter).collect()
    }
}
