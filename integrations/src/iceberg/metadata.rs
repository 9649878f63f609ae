//! `vN.metadata.json`: what is read back from one.

use std::collections::BTreeMap;

use photic::{Snapshot, Version};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::partition_spec::PartitionSpec;

pub(super) const NAME_MAPPING: &str = "schema.name-mapping.default";

/// The parts that the next conversion builds on. No list is empty, and each ends with its newest.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct TableMetadata {
    table_uuid: String,
    pub(super) location: String,
    pub(super) last_partition_id: usize,
    pub(super) schemas: Vec<Value>,
    partition_specs: [PartitionSpec; 1],
    properties: BTreeMap<String, String>,
    pub(super) snapshots: Vec<IcebergSnapshot>,
}

/// One version of the Delta table.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct IcebergSnapshot {
    pub(super) snapshot_id: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) parent_snapshot_id: Option<i64>,
    /// One more than the version, since Iceberg keeps 0 for tables of format 1.
    pub(super) sequence_number: i64,
    pub(super) timestamp_ms: u64,
    pub(super) manifest_list: String,
    pub(super) schema_id: u64,
    pub(super) summary: BTreeMap<String, String>,
}

impl IcebergSnapshot {
    pub(super) fn version(&self) -> Version {
        (self.sequence_number - 1).cast_unsigned()
    }
}

impl TableMetadata {
    /// None if it is damaged, or not a conversion of `table`.
    pub(super) fn parse(text: &[u8], table: &Snapshot) -> Option<Self> {
        let metadata: Self = serde_json::from_slice(text).ok()?;
        let version: i64 = metadata.properties.get("delta-version")?.parse().ok()?;
        let is_whole = !metadata.schemas.is_empty()
            && metadata.snapshots.iter().all(|it| it.sequence_number > 0)
            && metadata.snapshots.last()?.sequence_number - 1 == version;
        (is_whole && metadata.table_uuid == table.metadata().id).then_some(metadata)
    }

    pub(super) fn snapshot(&self) -> &IcebergSnapshot {
        &self.snapshots[self.snapshots.len() - 1]
    }

    pub(super) fn version(&self) -> Version {
        self.snapshot().version()
    }

    pub(super) fn schema(&self) -> &Value {
        &self.schemas[self.schemas.len() - 1]
    }

    pub(super) fn partition_spec(&self) -> &PartitionSpec {
        &self.partition_specs[0]
    }

    pub(super) fn name_mapping(&self) -> Value {
        let text = self.properties.get(NAME_MAPPING);
        text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }
}
