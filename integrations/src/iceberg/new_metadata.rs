//! Writes the next `vN.metadata.json`.

use photic::Snapshot;
use serde_json::{Value, json};

use super::metadata::{IcebergSnapshot, NAME_MAPPING, TableMetadata};
use super::schema::Layout;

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
