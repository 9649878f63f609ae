//! A snapshot's list of manifests.

use apache_avro::Reader;
use apache_avro::types::Value as Avro;
use serde::Deserialize;
use uuid::Uuid;

use super::avro::{self, record, record_type, required};
use super::folder::{Folder, MANIFEST, file_name};
use super::manifest::{Encoded, Stamp, Tally};
use crate::fault::Fault;

/// A manifest's entry in the list.
#[derive(Clone, Deserialize)]
pub(super) struct Listed {
    manifest_path: String,
    manifest_length: i64,
    partition_spec_id: i32,
    sequence_number: i64,
    min_sequence_number: i64,
    added_snapshot_id: i64,
    added_files_count: i32,
    existing_files_count: i32,
    deleted_files_count: i32,
    added_rows_count: i64,
    existing_rows_count: i64,
    deleted_rows_count: i64,
}

impl Listed {
    /// Stores a new manifest of the snapshot `stamp`.
    pub(super) async fn put(
        folder: &Folder<'_>,
        fingerprint: &str,
        manifest: Encoded,
        partition_spec_id: i32,
        stamp: Stamp,
    ) -> Result<Self, Fault> {
        let Encoded { bytes, added, existing, deleted, oldest } = manifest;
        let name = format!("{MANIFEST}{fingerprint}-{}.avro", Uuid::new_v4());
        let listed = Self {
            manifest_path: folder.describe(&name),
            manifest_length: bytes.len() as i64,
            partition_spec_id,
            sequence_number: stamp.sequence_number,
            min_sequence_number: oldest.unwrap_or(stamp.sequence_number),
            added_snapshot_id: stamp.snapshot_id,
            added_files_count: added.files,
            existing_files_count: existing.files,
            deleted_files_count: deleted.files,
            added_rows_count: added.rows,
            existing_rows_count: existing.rows,
            deleted_rows_count: deleted.rows,
        };
        folder.put(&name, bytes).await.map(|()| listed)
    }

    pub(super) fn file_name(&self) -> &str {
        file_name(&self.manifest_path)
    }

    pub(super) fn fingerprint(&self) -> &str {
        self.file_name().split('-').nth(1).unwrap_or_default()
    }

    /// Of the snapshot that wrote the manifest.
    pub(super) fn stamp(&self) -> Stamp {
        Stamp { snapshot_id: self.added_snapshot_id, sequence_number: self.sequence_number }
    }

    pub(super) fn added(&self) -> Tally {
        Tally { files: self.added_files_count, rows: self.added_rows_count }
    }

    pub(super) fn deleted(&self) -> Tally {
        Tally { files: self.deleted_files_count, rows: self.deleted_rows_count }
    }

    /// The files that are in the table.
    pub(super) fn live(&self) -> Tally {
        self.added() + Tally { files: self.existing_files_count, rows: self.existing_rows_count }
    }

    /// None if the list at `url` is missing or damaged.
    pub(super) async fn read_all(
        folder: &Folder<'_>,
        url: &str,
    ) -> Result<Option<Vec<Self>>, Fault> {
        Ok(folder.get(file_name(url)).await?.and_then(|bytes| {
            let rows = Reader::new(&bytes[..]).ok()?;
            rows.map(|row| apache_avro::from_value(&row.ok()?).ok()).collect()
        }))
    }

    pub(super) fn encode_all(
        all: &[Self],
        stamp: Stamp,
        parent: Option<i64>,
    ) -> Result<Vec<u8>, Fault> {
        let types = FIELDS.iter().map(|(id, name, of, _)| required(*id, name, *of));
        let row = |listed| Ok(record(FIELDS.map(|(_, name, _, value)| (name, value(listed)))));
        let metadata = [
            ("snapshot-id", stamp.snapshot_id.to_string()),
            ("parent-snapshot-id", parent.map_or("null".into(), |id| id.to_string())),
            ("sequence-number", stamp.sequence_number.to_string()),
        ];
        let header = avro::header(&record_type("manifest_file", types), metadata);
        avro::encode(header, all.iter().map(row))
    }
}

/// The id, name, type and value of a field of the list.
type Field = (usize, &'static str, &'static str, fn(&Listed) -> Avro);

const FIELDS: [Field; 13] = [
    (500, "manifest_path", "string", |it| it.manifest_path.as_str().into()),
    (501, "manifest_length", "long", |it| it.manifest_length.into()),
    (502, "partition_spec_id", "int", |it| it.partition_spec_id.into()),
    (517, "content", "int", |_| Avro::Int(0)),
    (515, "sequence_number", "long", |it| it.sequence_number.into()),
    (516, "min_sequence_number", "long", |it| it.min_sequence_number.into()),
    (503, "added_snapshot_id", "long", |it| it.added_snapshot_id.into()),
    (504, "added_files_count", "int", |it| it.added_files_count.into()),
    (505, "existing_files_count", "int", |it| it.existing_files_count.into()),
    (506, "deleted_files_count", "int", |it| it.deleted_files_count.into()),
    (512, "added_rows_count", "long", |it| it.added_rows_count.into()),
    (513, "existing_rows_count", "long", |it| it.existing_rows_count.into()),
    (514, "deleted_rows_count", "long", |it| it.deleted_rows_count.into()),
];
