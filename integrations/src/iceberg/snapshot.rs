//! One version of a Delta table as an Iceberg snapshot.
//!
//! It is made from the version's files and the last snapshot's manifests, and from no commit. The
//! difference between the two says which files are added, existing and deleted.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{SystemTime, UNIX_EPOCH};

use futures::{StreamExt, TryStreamExt, stream};
use photic::Snapshot;
use serde_json::Value;
use uuid::Uuid;

use super::folder::{Folder, LIST};
use super::list::Listed;
use super::manifest::{self, Manifests, Stamp, Tally};
use super::metadata::{IcebergSnapshot, TableMetadata};
use super::new_metadata;
use super::schema::Layout;
use crate::fault::Fault;

/// Manifests that are read or put at once.
const CONCURRENT_MANIFESTS: usize = 8;

/// The snapshots in one metadata file. Each makes every later file larger, by about 500 bytes.
const MAX_SNAPSHOTS: usize = 50;

/// In the name of a manifest of deleted files, in place of a fingerprint.
const DELETED: &str = "deleted";

/// Writes the manifests of `table` and their list, and returns its metadata.
pub(super) async fn convert(
    folder: &Folder<'_>,
    table: &Snapshot,
    earlier: Option<&TableMetadata>,
) -> Result<Value, Fault> {
    let folder = &folder.clone().spelt_like(earlier.map_or("", |it| &it.location));
    let location = folder.url_of(table.location().root());
    let (layout, files) = (Layout::of(table, earlier)?, table.files().await?);
    let stamp = Stamp {
        snapshot_id: (Uuid::new_v4().as_u64_pair().1 >> 1).cast_signed(),
        sequence_number: table.version().cast_signed() + 1,
    };
    let manifests = Manifests::new(folder, table, &files, &layout)?;
    let writer = Writer { folder, manifests, spec_id: layout.spec.spec_id, stamp };

    // Paths are absolute, so a table that has been copied or moved has none of its old files.
    let base = earlier
        .filter(|it| it.location == location && it.partition_spec().spec_id == writer.spec_id);
    let mut changed = None;
    if let Some(base) = base
        && let Some(before) = Listed::read_all(folder, &base.snapshot().manifest_list).await?
    {
        changed = writer.write(&before).await?.map(|listed| (base, listed));
    }
    let (base, listed) = match changed {
        Some((base, listed)) => (Some(base), listed),
        None => (None, writer.write(&[]).await?.unwrap_or_default()),
    };

    // An incremental read must fail where it cannot tell what each version did.
    let parent = base.filter(|it| it.version() + 1 == table.version() && layout.keeps_ids);
    let ancestors = parent.map_or(&[][..], |it| &it.snapshots);
    let ancestors = &ancestors[ancestors.len().saturating_sub(MAX_SNAPSHOTS - 1)..];
    let parent_snapshot_id = ancestors.last().map(|it| it.snapshot_id);
    let list = format!("{LIST}{}.avro", Uuid::new_v4());
    folder.put(&list, Listed::encode_all(&listed, stamp, parent_snapshot_id)?).await?;

    let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis() as u64;
    let replaces_all = earlier.is_some() && base.is_none();
    let snapshot = IcebergSnapshot {
        snapshot_id: stamp.snapshot_id,
        parent_snapshot_id,
        sequence_number: stamp.sequence_number,
        // Readers refuse a history that goes back in time, as another machine's clock could.
        timestamp_ms: ancestors.last().map_or(now, |it| now.max(it.timestamp_ms.saturating_add(1))),
        manifest_list: folder.describe(&list),
        schema_id: layout.schema_id,
        summary: summary(table, &listed, stamp, replaces_all, parent.is_some()).await?,
    };
    Ok(new_metadata::to_json(table, &location, &layout, earlier, ancestors, &snapshot))
}

async fn summary(
    table: &Snapshot,
    listed: &[Listed],
    stamp: Stamp,
    replaces_all: bool,
    is_one_commit: bool,
) -> Result<BTreeMap<String, String>, Fault> {
    let new = || listed.iter().filter(|it| it.stamp() == stamp);
    let (added, deleted): (Tally, Tally) =
        (new().map(Listed::added).sum(), new().map(Listed::deleted).sum());
    let operation = match (added.files, deleted.files) {
        _ if replaces_all => "overwrite",
        (_, 0) => "append",
        (0, _) => "delete",
        _ if is_one_commit && added.rows == deleted.rows && is_compaction(table).await? => {
            "replace"
        }
        _ => "overwrite",
    };
    let mut summary = BTreeMap::from([("operation".to_owned(), operation.to_owned())]);
    let total = listed.iter().map(Listed::live).sum();
    for (name, Tally { files, rows }) in [("added", added), ("deleted", deleted), ("total", total)]
    {
        summary.insert(format!("{name}-data-files"), files.to_string());
        summary.insert(format!("{name}-records"), rows.to_string());
    }
    Ok(summary)
}

async fn is_compaction(table: &Snapshot) -> Result<bool, Fault> {
    Ok(table.history(Some(1)).await?.iter().any(|commit| commit.operation() == Some("OPTIMIZE")))
}

struct Writer<'a> {
    folder: &'a Folder<'a>,
    manifests: Manifests<'a>,
    spec_id: i32,
    stamp: Stamp,
}

/// The snapshot that added each of these files, which are known by their places in the table.
type Stamps = Vec<(usize, Stamp)>;

impl Writer<'_> {
    /// The list that follows `before`. None if a manifest in that is missing or damaged.
    async fn write(&self, before: &[Listed]) -> Result<Option<Vec<Listed>>, Fault> {
        let mut groups = self.manifests.groups();
        let fingerprints: HashSet<_> = groups.iter().map(|it| it.fingerprint.clone()).collect();
        let live = before.iter().filter(|it| it.live().files > 0).cloned();
        let (mut listed, outdated): (Vec<_>, Vec<_>) =
            live.partition(|it| fingerprints.contains(it.fingerprint()));
        let kept: HashSet<_> = listed.iter().map(Listed::fingerprint).collect();
        groups.retain(|group| !kept.contains(&*group.fingerprint));

        let files = groups.iter().flat_map(|group| &group.files);
        let places: HashMap<_, _> = files.map(|&file| (self.manifests.path(file), file)).collect();
        let reads: Vec<_> = outdated.iter().map(|it| self.retire(it, &places)).collect();
        let (mut reads, mut stamps) =
            (stream::iter(reads).buffered(CONCURRENT_MANIFESTS), HashMap::new());
        while let Some(retired) = reads.try_next().await? {
            let Some((staying, deleted)) = retired else { return Ok(None) };
            stamps.extend(staying);
            listed.extend(deleted);
        }
        let puts: Vec<_> = groups.iter().map(|group| self.put(group, &stamps)).collect();
        let new: Vec<_> = stream::iter(puts).buffered(CONCURRENT_MANIFESTS).try_collect().await?;
        Ok(Some([listed, new].concat()))
    }

    /// Reads a manifest that is not kept, and lists those of its files that have no place now.
    async fn retire(
        &self,
        old: &Listed,
        places: &HashMap<&str, usize>,
    ) -> Result<Option<(Stamps, Option<Listed>)>, Fault> {
        let bytes = self.folder.get(old.file_name()).await?;
        let Some((header, entries)) = bytes.and_then(|it| manifest::decode(&it, old.stamp()))
        else {
            return Ok(None);
        };
        let (mut staying, mut gone) = (Vec::new(), Vec::new());
        for entry in entries {
            match places.get(&*entry.path) {
                Some(&file) => staying.push((file, entry.added_by)),
                None => gone.push(entry),
            }
        }
        if gone.is_empty() {
            return Ok(Some((staying, None)));
        }
        let deleted = manifest::encode_deleted(header, gone, self.stamp)?;
        let listed = Listed::put(self.folder, DELETED, deleted, self.spec_id, self.stamp).await?;
        Ok(Some((staying, Some(listed))))
    }

    async fn put(
        &self,
        group: &manifest::Group,
        stamps: &HashMap<usize, Stamp>,
    ) -> Result<Listed, Fault> {
        let manifest = self.manifests.encode(&group.files, stamps)?;
        Listed::put(self.folder, &group.fingerprint, manifest, self.spec_id, self.stamp).await
    }
}
