//! Manifests.
//!
//! The files are cut into groups wherever a path's hash says so. A commit then changes only the
//! groups that it touches, and a group whose fingerprint is known keeps its manifest.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::iter::Sum;
use std::ops::Add;

use apache_avro::Reader;
use apache_avro::types::Value as Avro;
use photic::Snapshot;
use photic::arrow::array::{Array, ArrayRef, AsArray};
use photic::arrow::datatypes::Int64Type;
use photic::txlog::{ColumnStatistics, Files};
use serde_json::{Value, json};

use super::avro::{
    self, Header, by_column, by_column_type, maybe, member, optional, record, record_type, required,
};
use super::folder::Folder;
use super::schema::Layout;
use super::values;
use crate::fault::Fault;

/// The files in a manifest, on average. An append writes the last one again.
const FILES_IN_A_GROUP: u64 = 256;

/// An entry's status, as of the snapshot that wrote its manifest.
const EXISTING: i32 = 0;
const ADDED: i32 = 1;
const DELETED: i32 = 2;

/// How an entry names a snapshot.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Stamp {
    pub(super) snapshot_id: i64,
    pub(super) sequence_number: i64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub(super) files: i32,
    pub(super) rows: i64,
}

impl Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { files: self.files + other.files, rows: self.rows + other.rows }
    }
}

impl Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Add::add)
    }
}

/// A manifest, with what its list says of it.
#[derive(Default)]
pub(super) struct Encoded {
    pub(super) bytes: Vec<u8>,
    pub(super) added: Tally,
    pub(super) existing: Tally,
    pub(super) deleted: Tally,
    /// The lowest sequence number of an existing file.
    pub(super) oldest: Option<i64>,
}

/// The files of one manifest.
pub(super) struct Group {
    /// In ascending order.
    pub(super) files: Vec<usize>,
    pub(super) fingerprint: String,
}

/// What makes the manifests of one version.
pub(super) struct Manifests<'a> {
    table: &'a Snapshot,
    files: &'a Files,
    layout: &'a Layout,
    /// Each file's, as Iceberg names it.
    paths: Vec<String>,
    /// Of all but the files that an entry depends on.
    fingerprint: u64,
}

impl<'a> Manifests<'a> {
    pub(super) fn new(
        folder: &Folder,
        table: &'a Snapshot,
        files: &'a Files,
        layout: &'a Layout,
    ) -> Result<Self, Fault> {
        if files.has_deletion_vectors() {
            return Err("it has deletion vectors, which OPTIMIZE would apply".into());
        }
        let paths = (0..files.len()).map(|file| Ok(folder.url_of(&files.path(file)?)));
        let paths = paths.collect::<Result<_, Fault>>()?;
        let fingerprint = hash((table.physical_schema().fields(), &layout.partition_columns));
        Ok(Self { table, files, layout, paths, fingerprint })
    }

    pub(super) fn path(&self, file: usize) -> &str {
        &self.paths[file]
    }

    pub(super) fn groups(&self) -> Vec<Group> {
        let times = self.files.numbers("modificationTime");
        let times = times.as_primitive::<Int64Type>();
        let mut order = Vec::from_iter(0..self.files.len());
        order.sort_by_key(|&file| (times.value(file), &self.paths[file]));
        let ends_group = |&file: &usize| hash(&self.paths[file]).is_multiple_of(FILES_IN_A_GROUP);
        let group = |files: &[usize]| {
            let mut files = files.to_vec();
            files.sort_unstable();
            Group { fingerprint: self.fingerprint(&files), files }
        };
        order.split_inclusive(ends_group).map(group).collect()
    }

    fn fingerprint(&self, group: &[usize]) -> String {
        let mut files: Vec<_> =
            group.iter().map(|&it| (&self.paths[it], self.files.size(it))).collect();
        files.sort_unstable();
        format!("{:016x}", hash((self.fingerprint, files)))
    }

    /// The manifest of `group`. A file that an earlier snapshot added has its stamp in `stamps`.
    pub(super) fn encode(
        &self,
        group: &[usize],
        stamps: &HashMap<usize, Stamp>,
    ) -> Result<Encoded, Fault> {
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
        let (rows, mut manifest) = (files.row_counts(), Encoded::default());
        let entries = group.iter().enumerate().map(|(at, &file)| {
            let (path, stamp) = (&self.paths[file], stamps.get(&file).copied());
            if rows.is_null(at) {
                return Err(format!("the log does not count the rows of {path}").into());
            }
            let (status, tally) = match stamp {
                Some(_) => (EXISTING, &mut manifest.existing),
                None => (ADDED, &mut manifest.added),
            };
            *tally = *tally + Tally { files: 1, rows: rows.value(at) };
            let file =
                data_file(path, files.size(at), rows.value(at), &partitions, &statistics, at);
            Ok(entry(status, stamp, file))
        });
        let metadata = [
            ("schema", self.layout.schema.to_string()),
            ("schema-id", self.layout.schema_id.to_string()),
            ("partition-spec", json!(self.layout.spec.fields).to_string()),
            ("partition-spec-id", self.layout.spec.spec_id.to_string()),
            ("content", "data".into()),
        ];
        let bytes = avro::encode(avro::header(&self.entry_type(), metadata), entries)?;
        let oldest = group.iter().filter_map(|it| Some(stamps.get(it)?.sequence_number)).min();
        Ok(Encoded { bytes, oldest, ..manifest })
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

/// A file in a stored manifest.
pub(super) struct Entry {
    pub(super) path: String,
    pub(super) added_by: Stamp,
    rows: i64,
    data_file: Avro,
}

/// The files of a manifest of live files, which the snapshot `own` wrote. None if it is damaged.
pub(super) fn decode(manifest: &[u8], own: Stamp) -> Option<(Header, Vec<Entry>)> {
    let long = |of: &Avro, name| match member(of, name) {
        Some(&Avro::Long(number)) => Some(number),
        _ => None,
    };
    let entries = Reader::new(manifest).ok()?.map(|entry| {
        let entry = entry.ok()?;
        let added_by = Stamp {
            snapshot_id: long(&entry, "snapshot_id").unwrap_or(own.snapshot_id),
            sequence_number: long(&entry, "sequence_number").unwrap_or(own.sequence_number),
        };
        let Avro::Record(members) = entry else { return None };
        let (_, data_file) = members.into_iter().find(|(name, _)| name == "data_file")?;
        let Avro::String(path) = member(&data_file, "file_path")? else { return None };
        let (path, rows) = (path.clone(), long(&data_file, "record_count")?);
        Some(Entry { path, added_by, rows, data_file })
    });
    Some((avro::read_header(manifest)?, entries.collect::<Option<_>>()?))
}

/// Says that the snapshot `by` deleted `files`. They keep the `header` of their old manifest,
/// whose types may be narrower than the table's.
pub(super) fn encode_deleted(
    header: Header,
    files: Vec<Entry>,
    by: Stamp,
) -> Result<Encoded, Fault> {
    let deleted = files.iter().map(|file| Tally { files: 1, rows: file.rows }).sum();
    let entries = files.into_iter().map(|file| {
        let stamp = Stamp { snapshot_id: by.snapshot_id, ..file.added_by };
        Ok(entry(DELETED, Some(stamp), file.data_file))
    });
    Ok(Encoded { bytes: avro::encode(header, entries)?, deleted, ..Encoded::default() })
}

/// With no `stamp`, it inherits that of its manifest.
fn entry(status: i32, stamp: Option<Stamp>, data_file: Avro) -> Avro {
    let sequence_number = maybe(stamp.map(|it| it.sequence_number.into()));
    record([
        ("status", status.into()),
        ("snapshot_id", maybe(stamp.map(|it| it.snapshot_id.into()))),
        ("sequence_number", sequence_number.clone()),
        ("file_sequence_number", sequence_number),
        ("data_file", data_file),
    ])
}

/// The file that is row `at` of `partitions` and `statistics`.
fn data_file(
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
    record([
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
