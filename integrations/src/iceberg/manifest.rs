//! Manifests, and the list of them.
//!
//! The files are cut into groups wherever a path's hash says so. A commit then changes only the
//! groups that it touches, and a group whose fingerprint is known keeps its manifest.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use apache_avro::Reader;
use apache_avro::types::Value as Avro;
use photic::Snapshot;
use photic::arrow::array::{Array, ArrayRef, AsArray};
use photic::arrow::datatypes::Int64Type;
use photic::txlog::{ColumnStatistics, Files};
use serde::Deserialize;
use serde_json::Value;
use uuid::Uuid;

use super::avro::{
    self, by_column, by_column_type, maybe, optional, record, record_type, required,
};
use super::folder::{MANIFEST, file_name};
use super::schema::Layout;
use super::{Fault, values};

/// The files in a manifest, on average. An append writes the last one again.
const FILES_IN_A_GROUP: u64 = 256;

/// An entry's status. Its snapshot and sequence numbers are then those of its manifest.
const ADDED: i32 = 1;

/// What makes the manifests of one version.
pub(super) struct Manifests<'a> {
    table: &'a Snapshot,
    files: &'a Files,
    layout: &'a Layout,
    schema: &'a Value,
    /// Each file's, as Iceberg names it.
    paths: Vec<String>,
    /// Of all but the files that an entry depends on.
    fingerprint: u64,
}

impl<'a> Manifests<'a> {
    pub(super) fn new(
        table: &'a Snapshot,
        files: &'a Files,
        layout: &'a Layout,
        schema: &'a Value,
    ) -> Result<Self, Fault> {
        if files.has_deletion_vectors() {
            return Err("it has deletion vectors, which OPTIMIZE would apply".into());
        }
        let paths = (0..files.len()).map(|file| Ok(table.location().describe(&files.path(file)?)));
        let paths = paths.collect::<Result<_, Fault>>()?;
        let fingerprint = hash((table.physical_schema().fields(), &layout.partition_columns));
        Ok(Self { table, files, layout, schema, paths, fingerprint })
    }

    /// Each has its files in ascending order.
    pub(super) fn groups(&self) -> Vec<Vec<usize>> {
        let times = self.files.numbers("modificationTime");
        let times = times.as_primitive::<Int64Type>();
        let mut order = Vec::from_iter(0..self.files.len());
        order.sort_by_key(|&file| (times.value(file), &self.paths[file]));
        let ends_group = |&file: &usize| hash(&self.paths[file]).is_multiple_of(FILES_IN_A_GROUP);
        let mut groups: Vec<_> = order.split_inclusive(ends_group).map(<[_]>::to_vec).collect();
        groups.iter_mut().for_each(|group| group.sort_unstable());
        groups
    }

    pub(super) fn fingerprint(&self, group: &[usize]) -> String {
        let mut files: Vec<_> =
            group.iter().map(|&it| (&self.paths[it], self.files.size(it))).collect();
        files.sort_unstable();
        format!("{:016x}", hash((self.fingerprint, files)))
    }

    /// The manifest of `group`, and how many rows its files have.
    pub(super) fn encode(&self, group: &[usize]) -> Result<(Vec<u8>, i64), Fault> {
        let files = self.files.subset(group);
        let is_flat = |&at: &usize| !self.table.schema().field(at).data_type().is_nested();
        let flat: Vec<_> = (0..files.width()).filter(is_flat).collect();
        files.parse_statistics(&flat);
        let statistics: Vec<_> =
            flat.iter().map(|&at| (self.layout.ids[at], files.statistics(at))).collect();
        let mut partitions = Vec::new();
        for (column, id) in self.layout.partition_fields() {
            partitions.extend(files.partition_values(column)?.map(|it| (partition_name(id), it)));
        }
        let rows = files.row_counts();
        let entries = group.iter().enumerate().map(|(at, &file)| {
            let path = &self.paths[file];
            if rows.is_null(at) {
                return Err(format!("the log does not count the rows of {path}").into());
            }
            Ok(entry(path, files.size(at), rows.value(at), &partitions, &statistics, at))
        });
        let metadata = [
            ("schema", self.schema.to_string()),
            ("schema-id", self.schema["schema-id"].to_string()),
            ("partition-spec", self.layout.partition_spec().to_string()),
            ("partition-spec-id", "0".into()),
            ("content", "data".into()),
        ];
        Ok((avro::encode(&self.entry_type(), &metadata, entries)?, rows.iter().flatten().sum()))
    }

    fn entry_type(&self) -> Value {
        let partition = self.layout.partition_fields().map(|(column, id)| {
            let (name, of) = (partition_name(id), self.table.schema().field(column).data_type());
            optional(id, &name, values::avro_type(of, &format!("{name}_type")))
        });
        let file = [
            required(134, "content", "int"),
            required(100, "file_path", "string"),
            required(101, "file_format", "string"),
            required(102, "partition", record_type("r102", partition)),
            required(103, "record_count", "long"),
            required(104, "file_size_in_bytes", "long"),
            optional(109, "value_counts", by_column_type(119, "long")),
            optional(110, "null_value_counts", by_column_type(121, "long")),
            optional(125, "lower_bounds", by_column_type(126, "bytes")),
            optional(128, "upper_bounds", by_column_type(129, "bytes")),
        ];
        let entry = [
            required(0, "status", "int"),
            optional(1, "snapshot_id", "long"),
            optional(3, "sequence_number", "long"),
            optional(4, "file_sequence_number", "long"),
            required(2, "data_file", record_type("r2", file)),
        ];
        record_type("manifest_entry", entry)
    }
}

/// The file that is row `at` of `partitions` and `statistics`.
fn entry(
    path: &str,
    bytes: u64,
    rows: i64,
    partitions: &[(String, &ArrayRef)],
    statistics: &[(i32, &ColumnStatistics)],
    at: usize,
) -> Avro {
    let each = |of: &dyn Fn(&ColumnStatistics) -> Option<Avro>| {
        by_column(statistics.iter().filter_map(|(id, column)| Some((*id, of(column)?))))
    };
    let partition = partitions.iter().map(|(name, of)| (name, maybe(values::value(of, at))));
    let file = record([
        ("content", Avro::Int(0)),
        ("file_path", path.into()),
        ("file_format", "PARQUET".into()),
        ("partition", record(partition)),
        ("record_count", rows.into()),
        ("file_size_in_bytes", bytes.cast_signed().into()),
        ("value_counts", each(&|it| it.null_counts.is_valid(at).then_some(rows.into()))),
        ("null_value_counts", each(&|it| values::value(&it.null_counts, at))),
        ("lower_bounds", each(&|it| values::bound(&it.min, at, false))),
        ("upper_bounds", each(&|it| values::bound(&it.max, at, true))),
    ]);
    record([
        ("status", ADDED.into()),
        ("snapshot_id", maybe(None)),
        ("sequence_number", maybe(None)),
        ("file_sequence_number", maybe(None)),
        ("data_file", file),
    ])
}

/// Readers go by ids, and a column's own name may be one that Avro does not allow.
fn partition_name(id: usize) -> String {
    format!("p{id}")
}

/// If a release of Rust changes it, each manifest is written once more.
fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// A manifest's entry in the list.
#[derive(Clone, Deserialize)]
pub(super) struct Listed {
    manifest_path: String,
    manifest_length: i64,
    sequence_number: i64,
    added_snapshot_id: i64,
    added_files_count: i32,
    added_rows_count: i64,
}

impl Listed {
    /// For a new manifest.
    pub(super) fn name(fingerprint: &str) -> String {
        format!("{MANIFEST}{fingerprint}-{}.avro", Uuid::new_v4())
    }

    pub(super) fn new(
        path: String,
        bytes: usize,
        files: usize,
        rows: i64,
        snapshot: i64,
        sequence: i64,
    ) -> Self {
        Self {
            manifest_path: path,
            manifest_length: bytes as i64,
            sequence_number: sequence,
            added_snapshot_id: snapshot,
            added_files_count: files as i32,
            added_rows_count: rows,
        }
    }

    pub(super) fn file_name(&self) -> &str {
        file_name(&self.manifest_path)
    }

    pub(super) fn fingerprint(&self) -> Option<String> {
        Some(self.file_name().strip_prefix(MANIFEST)?.split_once('-')?.0.to_owned())
    }

    pub(super) fn rows(&self) -> i64 {
        self.added_rows_count
    }

    pub(super) fn decode_all(list: &[u8]) -> Result<Vec<Self>, Fault> {
        Reader::new(list)?.map(|row| Ok(apache_avro::from_value(&row?)?)).collect()
    }

    pub(super) fn encode_all(all: &[Self], snapshot: i64, sequence: i64) -> Result<Vec<u8>, Fault> {
        let types = LIST_FIELDS.iter().map(|(id, name, of, _)| required(*id, name, *of));
        let row = |listed| Ok(record(LIST_FIELDS.map(|(_, name, _, value)| (name, value(listed)))));
        let metadata =
            [("snapshot-id", snapshot.to_string()), ("sequence-number", sequence.to_string())];
        avro::encode(&record_type("manifest_file", types), &metadata, all.iter().map(row))
    }
}

/// The id, name, type and value of a field of the list.
type ListField = (usize, &'static str, &'static str, fn(&Listed) -> Avro);

const LIST_FIELDS: [ListField; 13] = [
    (500, "manifest_path", "string", |it| it.manifest_path.as_str().into()),
    (501, "manifest_length", "long", |it| it.manifest_length.into()),
    (502, "partition_spec_id", "int", |_| Avro::Int(0)),
    (517, "content", "int", |_| Avro::Int(0)),
    (515, "sequence_number", "long", |it| it.sequence_number.into()),
    (516, "min_sequence_number", "long", |it| it.sequence_number.into()),
    (503, "added_snapshot_id", "long", |it| it.added_snapshot_id.into()),
    (504, "added_files_count", "int", |it| it.added_files_count.into()),
    (505, "existing_files_count", "int", |_| Avro::Int(0)),
    (506, "deleted_files_count", "int", |_| Avro::Int(0)),
    (512, "added_rows_count", "long", |it| it.added_rows_count.into()),
    (513, "existing_rows_count", "long", |_| Avro::Long(0)),
    (514, "deleted_rows_count", "long", |_| Avro::Long(0)),
];
