//! The rows of a checkpoint: a struct column for each kind of action, and one action a row.

use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, RecordBatch, StructArray, new_null_array,
};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Int64Type, Schema, SchemaRef};
use arrow::error::ArrowError;
use photic_kernels::is_variant;

use super::json_arrays;
use crate::Snapshot;
use crate::actions::{ADD_SCHEMA, Action, REMOVE_SCHEMA, Sidecar};
use crate::error::Cause;
use crate::protocol::{features, properties};
use crate::schema::values;
use crate::snapshot::{FileBatch, partition_texts};

const PARSED_PARTITION_VALUES: &str = "partitionValues_parsed";
const PARSED_STATS: &str = "stats_parsed";

/// The form of one table's checkpoint.
pub(super) struct CheckpointRows {
    /// Of the checkpoint's own file.
    pub(super) schema: SchemaRef,
    /// Of a file with adds and removes, which is the same unless there are sidecars.
    pub(super) file_schema: SchemaRef,
    add: Fields,
    pub(super) tombstone_cutoff: Option<i64>,
    time_zone: Option<Tz>,
}

impl CheckpointRows {
    pub(super) fn new(snapshot: &Snapshot, has_sidecars: bool) -> Self {
        let add = add_fields(snapshot);
        let files =
            [structure("add", add.clone()), structure("remove", REMOVE_SCHEMA.fields().clone())];
        let schema = Arc::new(Schema::new([&table_fields(has_sidecars)[..], &files].concat()));
        let file_schema = if has_sidecars { Schema::new(files).into() } else { schema.clone() };
        let now = snapshot.log().clock().now_millis();
        let tombstone_cutoff = properties::tombstone_cutoff(snapshot.metadata(), now);
        Self { schema, file_schema, add, tombstone_cutoff, time_zone: snapshot.log().time_zone() }
    }

    /// Everything but the files. Only a V2 checkpoint has `sidecars`, and it has at least one.
    pub(super) fn of_table(
        &self,
        snapshot: &Snapshot,
        sidecars: &[Sidecar],
    ) -> Result<RecordBatch, Cause> {
        let (version, is_v2) = (snapshot.version(), !sidecars.is_empty());
        let actions =
            [Action::Protocol(snapshot.protocol()), Action::MetaData(snapshot.metadata())]
                .into_iter()
                .chain(snapshot.txns().map(Action::Txn))
                .chain(snapshot.domains().map(Action::DomainMetadata))
                .chain(sidecars.iter().map(Action::Sidecar))
                .chain(is_v2.then_some(Action::CheckpointMetadata { version }));
        let lines = actions.map(|action| serde_json::to_string(&action));
        let lines = lines.collect::<Result<Vec<_>, _>>()?;
        let lines: Vec<_> = lines.iter().map(|line| Some(line.as_str())).collect();
        let actions = json_arrays::parse(&lines, &DataType::Struct(table_fields(is_v2).into()))?;
        let actions = actions.as_struct();
        Ok(batch(&self.schema, actions.len(), |name| actions.column_by_name(name).cloned())?)
    }

    pub(super) fn of_files(&self, files: FileBatch) -> Result<RecordBatch, ArrowError> {
        let (action, fields, files) = match files {
            FileBatch::Adds(adds) => ("add", &self.add, adds),
            FileBatch::Removes(removes) => {
                ("remove", REMOVE_SCHEMA.fields(), self.unexpired(&removes)?)
            }
        };
        let members = fields.iter().map(|field| member(&files, field, self.time_zone));
        let members = members.collect::<Result<_, _>>()?;
        let column: ArrayRef = Arc::new(StructArray::try_new(fields.clone(), members, None)?);
        batch(&self.file_schema, column.len(), |name| (name == action).then(|| column.clone()))
    }

    fn unexpired(&self, removes: &RecordBatch) -> Result<RecordBatch, ArrowError> {
        let times = column(removes, "deletionTimestamp")?.as_primitive::<Int64Type>();
        let is_kept = |time: Option<i64>| self.tombstone_cutoff.is_none_or(|end| time > Some(end));
        filter_record_batch(removes, &times.iter().map(is_kept).collect::<BooleanArray>())
    }
}

fn batch(
    schema: &SchemaRef,
    rows: usize,
    column: impl Fn(&str) -> Option<ArrayRef>,
) -> Result<RecordBatch, ArrowError> {
    let or_nulls = |field: &FieldRef| {
        column(field.name()).unwrap_or_else(|| new_null_array(field.data_type(), rows))
    };
    RecordBatch::try_new(schema.clone(), schema.fields().iter().map(or_nulls).collect())
}

fn column<'a>(files: &'a RecordBatch, name: &str) -> Result<&'a ArrayRef, ArrowError> {
    Ok(files.column(files.schema_ref().index_of(name)?))
}

/// One member of each file's action, copied or else parsed from the text that it repeats.
fn member(files: &RecordBatch, field: &Field, zone: Option<Tz>) -> Result<ArrayRef, ArrowError> {
    match (field.name().as_str(), field.data_type()) {
        (PARSED_STATS, data_type) => {
            let texts: Vec<_> = column(files, "stats")?.as_string_view().iter().collect();
            json_arrays::parse(&texts, data_type)
        }
        (PARSED_PARTITION_VALUES, DataType::Struct(fields)) => {
            let map = column(files, "partitionValues")?.as_map();
            let parse = |field: &FieldRef| {
                values::parse_partitions(
                    &partition_texts(map, field.name()),
                    field.data_type(),
                    zone,
                )
            };
            Ok(Arc::new(StructArray::try_new(
                fields.clone(),
                fields.iter().map(parse).collect(),
                None,
            )?))
        }
        (name, _) => column(files, name).cloned(),
    }
}

/// The table's properties choose whether statistics are kept as JSON, as a struct, or both.
///
/// Spark writes the struct unless told not to. Beside the JSON it would only repeat that, at the
/// cost of parsing every file's statistics, so there we leave it out unless asked.
fn add_fields(snapshot: &Snapshot) -> Fields {
    let metadata = snapshot.metadata();
    let omits_json = properties::is(metadata, properties::STATS_AS_JSON, "false");
    let mut fields = ADD_SCHEMA.fields().to_vec();
    fields.retain(|field| !(omits_json && field.name() == "stats"));
    let struct_is = |value| properties::is(metadata, properties::STATS_AS_STRUCT, value);
    if struct_is("false") || !omits_json && !struct_is("true") {
        return fields.into();
    }
    let (mut partitions, mut data) = (Vec::new(), Vec::new());
    for (logical, physical) in
        snapshot.schema().fields().iter().zip(snapshot.physical_schema().fields())
    {
        let is_partition = snapshot.partition_columns().contains(logical.name());
        let group = if is_partition { &mut partitions } else { &mut data };
        group.push(optional(physical.name(), physical.data_type().clone()));
    }
    let has_vectors = features::has(snapshot.protocol(), "deletionVectors");
    let stats = [
        Some(optional("numRecords", DataType::Int64)),
        per_column("minValues", &data, bound_type),
        per_column("maxValues", &data, bound_type),
        per_column("nullCount", &data, |_| Some(DataType::Int64)),
        has_vectors.then(|| optional("tightBounds", DataType::Boolean)),
    ];
    fields.push(structure(PARSED_STATS, stats.into_iter().flatten().collect::<Fields>()));
    if !partitions.is_empty() {
        fields.push(structure(PARSED_PARTITION_VALUES, partitions));
    }
    fields.into()
}

/// A struct that mirrors `columns`, with those leaves that `leaf` gives a type. None if it is empty.
fn per_column(
    name: &str,
    columns: &[FieldRef],
    leaf: fn(&DataType) -> Option<DataType>,
) -> Option<FieldRef> {
    let mirror = |column: &FieldRef| match column.data_type() {
        DataType::Struct(inner) if !is_variant(column.data_type()) => {
            per_column(column.name(), inner, leaf)
        }
        data_type => Some(optional(column.name(), leaf(data_type)?)),
    };
    let fields: Fields = columns.iter().filter_map(mirror).collect();
    (!fields.is_empty()).then(|| structure(name, fields))
}

fn bound_type(data_type: &DataType) -> Option<DataType> {
    match data_type {
        DataType::Utf8 | DataType::Utf8View => Some(DataType::Utf8View),
        _ => data_type.is_primitive().then(|| data_type.clone()),
    }
}

fn table_fields(is_v2: bool) -> Vec<FieldRef> {
    let text = |name| optional(name, DataType::Utf8View);
    let long = |name| optional(name, DataType::Int64);
    let list = |name| optional(name, DataType::List(text("element")));
    let map = |name| {
        let key = Field::new("key", DataType::Utf8View, false);
        Arc::new(Field::new_map(name, "key_value", key, text("value"), false, true))
    };
    let protocol = [
        optional("minReaderVersion", DataType::Int32),
        optional("minWriterVersion", DataType::Int32),
        list("readerFeatures"),
        list("writerFeatures"),
    ];
    let metadata = [
        text("id"),
        text("name"),
        text("description"),
        structure("format", [text("provider"), map("options")]),
        text("schemaString"),
        list("partitionColumns"),
        map("configuration"),
        long("createdTime"),
    ];
    let domain = [text("domain"), text("configuration"), optional("removed", DataType::Boolean)];
    let sidecar = [text("path"), long("sizeInBytes"), long("modificationTime"), map("tags")];
    let v2 = [
        structure("sidecar", sidecar),
        structure("checkpointMetadata", [long("version"), map("tags")]),
    ];
    let common = [
        structure("protocol", protocol),
        structure("metaData", metadata),
        structure("txn", [text("appId"), long("version"), long("lastUpdated")]),
        structure("domainMetadata", domain),
    ];
    common.into_iter().chain(v2.into_iter().filter(|_| is_v2)).collect()
}

fn optional(name: &str, data_type: DataType) -> FieldRef {
    Arc::new(Field::new(name, data_type, true))
}

fn structure(name: &str, fields: impl Into<Fields>) -> FieldRef {
    optional(name, DataType::Struct(fields.into()))
}
