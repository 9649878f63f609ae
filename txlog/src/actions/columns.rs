//! Adds and removes by column, in one shape whichever commit or checkpoint they came from.

use std::sync::{Arc, LazyLock};

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int32Array, Int64Array, MapArray, MapBuilder,
    RecordBatch, StringViewArray, StringViewBuilder, StructArray, new_empty_array, new_null_array,
};
use arrow::compute::{CastOptions, cast_with_options, concat, filter};
use arrow::datatypes::DataType::{self, Boolean, Int32, Int64, Utf8View};
use arrow::datatypes::{Field, FieldRef, Int64Type, Schema, SchemaRef};

use super::deletion_vector::DeletionVector;
use super::json::Json;
use super::records::{Add, Remove, TextMap};
use crate::error::Cause;

/// Rows decoded or handed on at a time; the usual Arrow batch size.
pub(crate) const BATCH_ROWS: usize = 8192;

/// The members of an add.
pub(crate) static ADD_SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
    Arc::new(Schema::new(vec![
        Field::new("path", Utf8View, false),
        Field::new("partitionValues", text_map_type(), false),
        Field::new("size", Int64, false),
        Field::new("modificationTime", Int64, false),
        Field::new("dataChange", Boolean, false),
        Field::new("stats", Utf8View, true),
        Field::new("tags", text_map_type(), true),
        Field::new("deletionVector", vector_type(), true),
        Field::new("baseRowId", Int64, true),
        Field::new("defaultRowCommitVersion", Int64, true),
        Field::new("clusteringProvider", Utf8View, true),
    ]))
});

/// The same without the path and the statistics, which are most of the bytes and are kept apart.
pub(crate) static SMALL_ADD_MEMBERS: LazyLock<Schema> = LazyLock::new(|| {
    let all = ADD_SCHEMA.fields().iter().cloned();
    Schema::new(all.filter(|it| !["path", "stats"].contains(&&**it.name())).collect::<Vec<_>>())
});

/// The members of a tombstone.
pub(crate) static REMOVE_SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
    Arc::new(Schema::new(vec![
        Field::new("path", Utf8View, false),
        Field::new("deletionTimestamp", Int64, true),
        Field::new("dataChange", Boolean, false),
        Field::new("extendedFileMetadata", Boolean, true),
        Field::new("partitionValues", text_map_type(), true),
        Field::new("size", Int64, true),
        Field::new("deletionVector", vector_type(), true),
        Field::new("baseRowId", Int64, true),
        Field::new("defaultRowCommitVersion", Int64, true),
    ]))
});

fn text_map_type() -> DataType {
    let pair = vec![Field::new("key", Utf8View, false), Field::new("value", Utf8View, true)];
    DataType::Map(Arc::new(Field::new_struct("key_value", pair, false)), false)
}

fn vector_type() -> DataType {
    let members = vec![
        Field::new("storageType", Utf8View, false),
        Field::new("pathOrInlineDv", Utf8View, false),
        Field::new("offset", Int32, true),
        Field::new("sizeInBytes", Int32, false),
        Field::new("cardinality", Int64, false),
    ];
    DataType::Struct(members.into())
}

/// Some adds, or some removes.
///
/// Invariant: the columns are members of the action's schema, in its types. A remove's path is one, and so
/// is an add's size. The others may be left out when no row has them, which is the common case and
/// spares a million files most of their memory.
#[derive(Debug, Clone)]
pub(crate) struct Columns(StructArray);

impl Columns {
    /// The members of `actions` that `schema` knows.
    pub(crate) fn new(actions: &StructArray, schema: &Schema) -> Result<Self, Cause> {
        let mut members = Vec::new();
        for field in schema.fields() {
            let name = field.name().as_str();
            let found = actions.column_by_name(name);
            let nulls = found.map_or(actions.len(), |found| found.logical_null_count());
            let is_needed = ["path", "size"].contains(&name) && !field.is_nullable();
            match found {
                _ if is_needed && nulls > 0 => return Err(format!("a file has no {name}").into()),
                Some(found) if nulls < actions.len() => {
                    members.push((name, conform(found, field.data_type())?));
                }
                _ if is_needed => members.push((name, new_empty_array(field.data_type()))),
                _ => {}
            }
        }
        let columns = Self(StructArray::try_from(members)?);
        if columns.numbers("size").is_some_and(|sizes| sizes.iter().flatten().any(|size| size < 0))
        {
            return Err("a file has a negative size".into());
        }
        Ok(columns)
    }

    /// The [small members](SMALL_ADD_MEMBERS) of `adds`.
    pub(crate) fn of_adds(adds: &[Add]) -> Result<Self, Cause> {
        let each = || adds.iter();
        let members = vec![
            ("partitionValues", text_maps(each().map(|add| Some(&add.partition_values)))?),
            ("size", numbers(each().map(|add| Some(add.size)))),
            ("modificationTime", numbers(each().map(|add| Some(add.modification_time)))),
            ("tags", text_maps(each().map(|add| add.tags.as_ref()))?),
            ("deletionVector", vectors(each().map(|add| add.deletion_vector.as_ref()))?),
            ("baseRowId", numbers(each().map(|add| add.base_row_id))),
            ("defaultRowCommitVersion", numbers(each().map(|add| add.default_row_commit_version))),
            ("clusteringProvider", texts(each().map(|add| add.clustering_provider.as_ref()))),
        ];
        Self::new(&StructArray::try_from(members)?, &SMALL_ADD_MEMBERS)
    }

    pub(crate) fn of_removes(removes: &[Remove]) -> Result<Self, Cause> {
        let each = || removes.iter();
        let is_extended = BooleanArray::from_iter(each().map(|file| file.extended_file_metadata));
        let members = vec![
            ("path", texts(each().map(|file| Some(&file.path)))),
            ("deletionTimestamp", numbers(each().map(|file| file.deletion_timestamp))),
            ("extendedFileMetadata", Arc::new(is_extended)),
            ("partitionValues", text_maps(each().map(|file| file.partition_values.as_ref()))?),
            ("size", numbers(each().map(|file| file.size))),
            ("deletionVector", vectors(each().map(|file| file.deletion_vector.as_ref()))?),
            ("baseRowId", numbers(each().map(|file| file.base_row_id))),
            (
                "defaultRowCommitVersion",
                numbers(each().map(|file| file.default_row_commit_version)),
            ),
        ];
        Self::new(&StructArray::try_from(members)?, &REMOVE_SCHEMA)
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// Of removes.
    pub(crate) fn paths(&self) -> &StringViewArray {
        self.0.column(0).as_string_view()
    }

    pub(crate) fn numbers(&self, member: &str) -> Option<&Int64Array> {
        self.0.column_by_name(member).map(AsArray::as_primitive::<Int64Type>)
    }

    pub(crate) fn partition_values(&self) -> Option<&MapArray> {
        self.0.column_by_name("partitionValues").map(AsArray::as_map)
    }

    pub(crate) fn vectors(&self) -> Option<&StructArray> {
        self.0.column_by_name("deletionVector").map(AsArray::as_struct)
    }

    pub(crate) fn vector(&self, row: usize) -> Option<DeletionVector> {
        Json(self.vectors()?, row).parse().expect("a vector has the members of its type")
    }

    pub(crate) fn add(&self, row: usize, path: &str) -> Add {
        let add = serde_json::to_value(Json(&self.0, row)).and_then(|mut members| {
            members["path"] = path.into();
            serde_json::from_value(members)
        });
        add.expect("an add has a path and a size")
    }

    pub(crate) fn filter(&self, kept: &BooleanArray) -> Self {
        Self(filter(&self.0, kept).expect("the mask has a bit a row").as_struct().clone())
    }

    pub(crate) fn slice(&self, start: usize, len: usize) -> Self {
        Self(self.0.slice(start, len))
    }

    /// Every member of `schema`, as a checkpoint would hold it, given those that are kept `apart`.
    pub(crate) fn to_batch(
        &self,
        schema: &SchemaRef,
        apart: &[(&str, StringViewArray)],
    ) -> Result<RecordBatch, Cause> {
        let member = |field: &FieldRef| {
            if let Some((_, texts)) = apart.iter().find(|(name, _)| name == field.name()) {
                return Ok(Arc::new(texts.clone()) as ArrayRef);
            }
            let found = self.0.column_by_name(field.name()).cloned();
            let column = found.unwrap_or_else(|| new_null_array(field.data_type(), self.len()));
            if field.is_nullable() || column.null_count() == 0 {
                return Ok(column);
            }
            // Under a null lies zero, false or an empty map, which is each member's default.
            Ok(arrow::array::make_array(column.into_data().into_builder().nulls(None).build()?))
        };
        let members = schema.fields().iter().map(member).collect::<Result<_, Cause>>()?;
        Ok(RecordBatch::try_new(schema.clone(), members)?)
    }
}

/// `pieces`, which are all of `data_type`, end to end.
pub(crate) fn join<'a>(
    data_type: &DataType,
    pieces: impl Iterator<Item = &'a dyn Array>,
) -> ArrayRef {
    match pieces.collect::<Vec<_>>()[..] {
        [] => new_empty_array(data_type),
        ref pieces => concat(pieces).expect("the pieces have one type"),
    }
}

/// Gives `column` the type and inner names that `wanted` has. Writers differ in both.
pub(crate) fn conform(column: &ArrayRef, wanted: &DataType) -> Result<ArrayRef, Cause> {
    Ok(match (column.data_type(), wanted) {
        (found, _) if found == wanted => column.clone(),
        (DataType::Struct(_), DataType::Struct(fields)) => {
            let member = |field: &FieldRef| match column.as_struct().column_by_name(field.name()) {
                Some(member) => conform(member, field.data_type()),
                None => Ok(new_null_array(field.data_type(), column.len())),
            };
            let members = fields.iter().map(member).collect::<Result<_, _>>()?;
            Arc::new(StructArray::try_new(fields.clone(), members, column.nulls().cloned())?)
        }
        (DataType::Map(..), DataType::Map(entry, _))
            if let DataType::Struct(fields) = entry.data_type() =>
        {
            let map = column.as_map();
            let pair = vec![conform(map.keys(), &Utf8View)?, conform(map.values(), &Utf8View)?];
            let entries = StructArray::try_new(fields.clone(), pair, None)?;
            let (offsets, nulls) = (map.offsets().clone(), map.nulls().cloned());
            Arc::new(MapArray::try_new(entry.clone(), offsets, entries, nulls, false)?)
        }
        _ => cast_with_options(column, wanted, &CastOptions { safe: false, ..Default::default() })?,
    })
}

fn texts<'a>(values: impl Iterator<Item = Option<&'a String>>) -> ArrayRef {
    Arc::new(StringViewArray::from_iter(values))
}

fn numbers(values: impl Iterator<Item = Option<i64>>) -> ArrayRef {
    Arc::new(Int64Array::from_iter(values))
}

fn text_maps<'a>(maps: impl Iterator<Item = Option<&'a TextMap>>) -> Result<ArrayRef, Cause> {
    let mut built = MapBuilder::new(None, StringViewBuilder::new(), StringViewBuilder::new());
    for map in maps {
        for (key, value) in map.into_iter().flatten() {
            built.keys().append_value(key);
            built.values().append_option(value.as_deref());
        }
        built.append(map.is_some())?;
    }
    Ok(Arc::new(built.finish()))
}

fn vectors<'a>(
    vectors: impl Iterator<Item = Option<&'a DeletionVector>> + Clone,
) -> Result<ArrayRef, Cause> {
    let each = || vectors.clone();
    let members = vec![
        ("storageType", texts(each().map(|vector| Some(&vector?.storage_type)))),
        ("pathOrInlineDv", texts(each().map(|vector| Some(&vector?.path_or_inline_dv)))),
        ("offset", Arc::new(Int32Array::from_iter(each().map(|vector| vector?.offset)))),
        ("sizeInBytes", numbers(each().map(|vector| Some(vector?.size_in_bytes.into())))),
        ("cardinality", numbers(each().map(|vector| Some(vector?.cardinality)))),
    ];
    let (fields, members, _) = StructArray::try_from(members)?.into_parts();
    let present = each().map(|vector| vector.is_some()).collect();
    Ok(Arc::new(StructArray::try_new(fields, members, Some(present))?))
}
