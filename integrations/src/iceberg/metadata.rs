//! `vN.metadata.json`: what is read back from one, and how the next is written.

use std::collections::BTreeMap;

use photic::{Snapshot, Version};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::schema::{Layout, PartitionSpec};

const NAME_MAPPING: &str = "schema.name-mapping.default";

/// The parts that the next conversion builds on. No list is empty, and each ends with its newest.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct TableMetadata {
    table_uuid: String,
    pub(super) location: String,
    pub(super) last_partition_id: usize,
    schemas: Vec<Value>,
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

/// The metadata of `table`, whose `current` snapshot follows its `ancestors` in `earlier`.
pub(super) fn to_json(
    table: &Snapshot,
    location: &str,
    layout: &Layout,
    earlier: Option<&TableMetadata>,
    ancestors: &[IcebergSnapshot],
    current: &IcebergSnapshot,
) -> Value {
    let is_used = |schema: &&Value| {
        let id = &schema["schema-id"];
        *id != layout.schema_id && ancestors.iter().any(|it| *id == it.schema_id)
    };
    let schemas = earlier.iter().flat_map(|it| &it.schemas).filter(is_used);
    let schemas: Vec<_> = schemas.chain([&layout.schema]).collect();
    let snapshots: Vec<_> = ancestors.iter().chain([current]).collect();
    let log = snapshots.iter();
    let log = log.map(|it| json!({"snapshot-id": it.snapshot_id, "timestamp-ms": it.timestamp_ms}));
    json!({
        "format-version": 2,
        "table-uuid": table.metadata().id,
        "location": location,
        "last-sequence-number": current.sequence_number,
        "last-updated-ms": current.timestamp_ms,
        "last-column-id": layout.last_column_id,
        "current-schema-id": layout.schema_id,
        "schemas": schemas,
        "default-spec-id": layout.spec.spec_id,
        // A new spec starts a new history, so no snapshot here has an older one.
        "partition-specs": [layout.spec],
        "last-partition-id": layout.last_partition_id,
        "default-sort-order-id": 0,
        "sort-orders": [{"order-id": 0, "fields": []}],
        "properties": {
            "delta-version": table.version().to_string(),
            // For files from before the table had field ids.
            (NAME_MAPPING): layout.name_mapping.to_string(),
            // Delta's bounds need not be values of the file, so MIN and MAX must not use them.
            "write.metadata.metrics.default": "counts",
        },
        "current-snapshot-id": current.snapshot_id,
        "refs": {"main": {"snapshot-id": current.snapshot_id, "type": "branch"}},
        "snapshot-log": Value::from_iter(log),
        "metadata-log": [],
        "snapshots": snapshots,
    })
}
