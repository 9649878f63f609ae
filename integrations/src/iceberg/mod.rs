//! UniForm: Iceberg metadata, of format 2, over a Delta table's own Parquet files.
//!
//! ```text
//! metadata/version-hint.text     the newest N
//! metadata/vN.metadata.json      Delta's version N, as one snapshot
//! metadata/list-*.avro           its manifests
//! metadata/files-*.avro          each with some of its data files
//! ```
//!
//! A conversion reads a version's files, and no commit. So it makes up for any that were missed.

mod avro;
mod folder;
mod manifest;
mod schema;
mod values;

use std::collections::HashMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures::{StreamExt, TryStreamExt, stream};
use photic::{CommitHook, HookFuture, Snapshot, Table, Version};
use serde_json::{Value, json};
use uuid::Uuid;

use self::folder::Folder;
use self::manifest::{Listed, Manifests};
use self::schema::Layout;

/// Manifests that are put at once.
const CONCURRENT_PUTS: usize = 8;

/// How often a conversion goes on to a version that was committed meanwhile. After that the
/// version's own writer is left to it.
const ROUNDS: usize = 3;

/// Unused metadata is looked for at every so many versions.
const SWEEP_INTERVAL: Version = 100;

/// It is deleted at this age: VACUUM's default, after which its data files may be gone too.
const UNUSED_LIFE: Duration = Duration::from_hours(7 * 24);

const NAME_MAPPING: &str = "schema.name-mapping.default";

type Fault = Box<dyn std::error::Error + Send + Sync>;

/// Converts each commit to a table whose `delta.universalFormat.enabledFormats` is `iceberg`.
///
/// ```
/// # use std::sync::Arc;
/// # use photic_integrations::{iceberg::UniForm, photic::WriteOptions};
/// let options = WriteOptions::new().after_commit(Arc::new(UniForm::new()));
/// ```
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct UniForm {}

impl UniForm {
    /// A hook for [`photic::WriteOptions::after_commit`].
    pub fn new() -> Self {
        Self {}
    }
}

impl CommitHook for UniForm {
    fn committed<'a>(&'a self, table: &'a Table) -> HookFuture<'a> {
        Box::pin(async move {
            let (table, version) = (table.snapshot(), table.version());
            let (cause, remedy) = match table.metadata().wants_iceberg_metadata() {
                true => match convert(table.clone()).await {
                    Ok(()) => return Ok(()),
                    Err(cause) => (cause, "the next commit tries again"),
                },
                false if withdraw(table).await? => {
                    ("UniForm is off".into(), "set delta.universalFormat.enabledFormats to have it")
                }
                false => return Ok(()),
            };
            let what = format!("version {version} of {} has no Iceberg metadata", table.location());
            Err(format!("{what}: {cause}; {remedy}").into())
        })
    }
}

/// Takes away the hint of a table that had UniForm, so that readers fail instead of falling behind.
/// Returns whether there was one.
async fn withdraw(table: &Snapshot) -> Result<bool, Fault> {
    let mut features = table.protocol().writer_features.iter().flatten();
    let may_have_had_it = features.any(|feature| feature == "icebergCompatV2");
    Ok(may_have_had_it && Folder::of(table.location()).remove_hint().await?)
}

async fn convert(mut table: Snapshot) -> Result<(), Fault> {
    for _ in 0..ROUNDS {
        if !table.metadata().wants_iceberg_metadata() {
            break;
        }
        convert_version(&table).await?;
        // The writer of a later version may have put its hint before ours.
        let newest = table.refresh().await?;
        if newest.version() == table.version() {
            break;
        }
        table = newest;
    }
    Ok(())
}

async fn convert_version(table: &Snapshot) -> Result<(), Fault> {
    let (folder, version) = (Folder::of(table.location()), table.version());
    let before = Earlier::read(&folder, table).await?;
    if before.version >= Some(version) {
        return Ok(());
    }
    let (layout, files) = (Layout::of(table)?, table.files().await?);
    let (id, sequence) =
        ((Uuid::new_v4().as_u64_pair().1 >> 1).cast_signed(), version.cast_signed() + 1);
    let schema = before.numbered(layout.schema.clone());
    let manifests = Manifests::new(table, &files, &layout, &schema)?;

    let (folder, manifests, before) = (&folder, &manifests, &before);
    let list = async |group: Vec<usize>| {
        let fingerprint = manifests.fingerprint(&group);
        if let Some(kept) = before.manifests.get(&fingerprint) {
            return Ok::<_, Fault>(kept.clone());
        }
        let (name, (bytes, rows)) = (Listed::name(&fingerprint), manifests.encode(&group)?);
        let listed =
            Listed::new(folder.describe(&name), bytes.len(), group.len(), rows, id, sequence);
        folder.put(&name, bytes).await.map(|()| listed)
    };
    let puts: Vec<_> = manifests.groups().into_iter().map(list).collect();
    let listed: Vec<_> = stream::iter(puts).buffered(CONCURRENT_PUTS).try_collect().await?;
    let list_name = format!("{}{}.avro", folder::LIST, Uuid::new_v4());
    folder.put(&list_name, Listed::encode_all(&listed, id, sequence)?).await?;

    let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis() as u64;
    let snapshot = json!({
        "snapshot-id": id,
        "sequence-number": sequence,
        "timestamp-ms": now,
        "manifest-list": folder.describe(&list_name),
        "schema-id": schema["schema-id"],
        "summary": {
            "operation": "overwrite",
            "total-data-files": files.len().to_string(),
            "total-records": listed.iter().map(Listed::rows).sum::<i64>().to_string(),
        },
    });
    folder.publish(version, &metadata(table, &layout, before, schema, snapshot)).await?;
    if before.version.is_some_and(|it| it / SWEEP_INTERVAL != version / SWEEP_INTERVAL) {
        let in_use = listed.iter().chain(before.manifests.values()).map(Listed::file_name);
        folder.sweep(SystemTime::now() - UNUSED_LIFE, in_use.collect()).await?;
    }
    Ok(())
}

fn metadata(
    table: &Snapshot,
    layout: &Layout,
    before: &Earlier,
    schema: Value,
    snapshot: Value,
) -> Value {
    let (id, time) = (&snapshot["snapshot-id"], &snapshot["timestamp-ms"]);
    json!({
        "format-version": 2,
        "table-uuid": table.metadata().id,
        "location": table.location().to_string(),
        "last-sequence-number": snapshot["sequence-number"],
        "last-updated-ms": time,
        "last-column-id": layout.last_column_id,
        "current-schema-id": schema["schema-id"],
        "schemas": [schema],
        "default-spec-id": 0,
        "partition-specs": [{"spec-id": 0, "fields": layout.partition_spec()}],
        "last-partition-id": layout.last_partition_id(),
        "default-sort-order-id": 0,
        "sort-orders": [{"order-id": 0, "fields": []}],
        "properties": {
            "delta-version": table.version().to_string(),
            // For files from before the table had field ids.
            (NAME_MAPPING): layout.name_mapping(&before.name_mapping).to_string(),
            // Delta's bounds need not be values of the file, so MIN and MAX must not use them.
            "write.metadata.metrics.default": "counts",
        },
        "current-snapshot-id": id,
        "refs": {"main": {"snapshot-id": id, "type": "branch"}},
        "snapshot-log": [{"snapshot-id": id, "timestamp-ms": time}],
        "metadata-log": [],
        "snapshots": [snapshot],
    })
}

/// What can be kept of the last conversion. Nothing can if it is damaged, or of another table.
#[derive(Default)]
struct Earlier {
    version: Option<Version>,
    schema: Value,
    name_mapping: Value,
    /// By fingerprint.
    manifests: HashMap<String, Listed>,
}

impl Earlier {
    async fn read(folder: &Folder<'_>, table: &Snapshot) -> Result<Self, Fault> {
        let Some((version, mut metadata)) = folder.newest().await? else {
            return Ok(Self::default());
        };
        if metadata["table-uuid"] != *table.metadata().id {
            return Ok(Self::default());
        }
        let name_mapping = metadata["properties"][NAME_MAPPING].as_str().unwrap_or_default();
        let name_mapping = serde_json::from_str(name_mapping).unwrap_or_default();
        // Paths are absolute, so those of a table that has been copied or moved are of no use.
        if metadata["location"] != table.location().to_string() {
            return Ok(Self { name_mapping, ..Self::default() });
        }
        let list = metadata["snapshots"][0]["manifest-list"].as_str().unwrap_or_default();
        let list = folder.get(folder::file_name(list)).await?;
        let listed = list.and_then(|bytes| Listed::decode_all(&bytes).ok()).unwrap_or_default();
        let manifests = listed.into_iter().filter_map(|it| Some((it.fingerprint()?, it))).collect();
        let schema = metadata.pointer_mut("/schemas/0").map(Value::take).unwrap_or_default();
        Ok(Self { version: Some(version), schema, name_mapping, manifests })
    }

    /// `schema` with an id, which is new if its columns are.
    fn numbered(&self, mut schema: Value) -> Value {
        let is_new = self.schema["fields"] != schema["fields"];
        let id = self.schema["schema-id"].as_u64().map_or(0, |id| id + u64::from(is_new));
        schema["schema-id"] = id.into();
        schema
    }
}
