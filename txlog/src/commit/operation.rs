//! What a commit says of itself in the table's history.

use std::collections::BTreeMap;

use serde::Serialize;

/// The name, parameters and metrics of a change. They are for people, and alter no rows.
#[derive(Debug, Clone, Serialize)]
pub struct Operation {
    #[serde(rename = "operation")]
    name: String,
    #[serde(rename = "operationParameters")]
    parameters: BTreeMap<String, String>,
    /// As text, which is how Spark reads them.
    #[serde(rename = "operationMetrics", skip_serializing_if = "BTreeMap::is_empty")]
    metrics: BTreeMap<String, String>,
}

impl Operation {
    /// An operation such as `WRITE` or `DELETE`. Other tools know Spark's names best.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), parameters: BTreeMap::new(), metrics: BTreeMap::new() }
    }

    /// Records what was asked for, such as a `mode` or a `predicate`.
    #[must_use]
    pub fn with_parameter(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.parameters.insert(name.into(), value.into());
        self
    }

    /// Records what was done, such as `numOutputRows`.
    #[must_use]
    pub fn with_metric(mut self, name: impl Into<String>, value: u64) -> Self {
        self.metrics.insert(name.into(), value.to_string());
        self
    }
}
