//! Works out which files are live: those whose last mention is an `add`.
//!
//! Commits are few, so their paths go in a map. The checkpoint may be huge, so it stays in Arrow
//! and is only filtered by that map.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int64Array, MapArray, MapBuilder, RecordBatch,
    StringViewArray, StringViewBuilder, StructArray, UInt64Array, new_null_array,
};
use arrow::compute::{cast, concat_batches, filter, take_record_batch};
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Int64Type, Schema, SchemaRef};
use hashbrown::HashMap;
use object_store::ObjectMeta;
use percent_encoding::percent_decode_str;

use crate::actions::{Add, FileAction};
use crate::commit_file::CommitFile;
use crate::error::Cause;
use crate::{Error, Log, Result, checkpoint};

pub(crate) const PATH: usize = 0;
pub(crate) const SIZE: usize = 1;
const MODIFICATION_TIME: usize = 2;
pub(crate) const PARTITION_VALUES: usize = 3;
pub(crate) const STATS: usize = 4;

static FILES_SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
    Arc::new(Schema::new(vec![
        Field::new("path", DataType::Utf8View, false),
        Field::new("size", DataType::Int64, false),
        Field::new("modificationTime", DataType::Int64, true),
        Field::new("partitionValues", DataType::Map(entries_field(), false), true),
        Field::new("stats", DataType::Utf8View, true),
    ]))
});

const CHECKPOINT_COLUMNS: [&str; 7] = [
    "add.path",
    "add.size",
    "add.modificationTime",
    "add.partitionValues",
    "add.stats",
    "add.deletionVector.storageType",
    "sidecar.path",
];

const UNDECLARED_VECTOR: &str = "a file has a deletion vector, but the protocol does not list \
                                 the feature `deletionVectors`";

const UNDECLARED_SIDECAR: &str = "it keeps files in sidecars, but the protocol does not list \
                                  the feature `v2Checkpoint`";

/// One row for each live file, oldest first.
pub(crate) async fn live_files(
    log: &Log,
    checkpoint: &[ObjectMeta],
    commits: &[CommitFile],
) -> Result<RecordBatch> {
    let corrupt = |cause: Cause| Error::corrupt(log.location(), cause);
    let mut recent = RecentFiles::default();
    for commit in commits {
        recent.apply(commit.actions()?);
    }
    let survivors = |batch| surviving_adds(&batch, &recent);
    let old = checkpoint::read(log.location(), checkpoint, &CHECKPOINT_COLUMNS, survivors).await?;
    let join = || Ok(concat_batches(&FILES_SCHEMA, [&oldest_first(&old)?, &recent.to_batch()?])?);
    join().map_err(corrupt)
}

/// What the commits after the checkpoint did.
#[derive(Default)]
struct RecentFiles<'a> {
    /// In log order. `None` has since been removed, or added again.
    adds: Vec<Option<Add<'a>>>,
    /// Every path mentioned, with its place in `adds` if it is live.
    mentioned: HashMap<Vec<u8>, Option<usize>>,
}

impl<'a> RecentFiles<'a> {
    /// A commit's lines have no order. It removes and adds one path when it changes that file's
    /// deletion vector, and then the file lives on.
    fn apply(&mut self, commit: Vec<FileAction<'a>>) {
        for remove in commit.iter().filter_map(|action| action.remove.as_ref()) {
            self.mention(&remove.path, None);
        }
        for add in commit.into_iter().filter_map(|action| action.add) {
            self.mention(&add.path, Some(self.adds.len()));
            self.adds.push(Some(add));
        }
    }

    fn mention(&mut self, uri: &str, place: Option<usize>) {
        if let Some(Some(earlier)) = self.mentioned.insert(identity(uri).into_owned(), place) {
            self.adds[earlier] = None;
        }
    }

    fn to_batch(&self) -> Result<RecordBatch, Cause> {
        let live = || self.adds.iter().flatten();
        if live().any(|add| add.deletion_vector.is_some()) {
            return Err(UNDECLARED_VECTOR.into());
        }
        let mut partitions =
            MapBuilder::new(None, StringViewBuilder::new(), StringViewBuilder::new());
        for add in live() {
            for (column, value) in &add.partition_values {
                partitions.keys().append_value(column);
                partitions.values().append_option(value.as_deref());
            }
            partitions.append(true)?;
        }
        to_files_batch(vec![
            Arc::new(StringViewArray::from_iter_values(live().map(|add| &add.path))),
            Arc::new(Int64Array::from_iter_values(live().map(|add| add.size))),
            Arc::new(Int64Array::from_iter(live().map(|add| add.modification_time))),
            Arc::new(partitions.finish()),
            Arc::new(StringViewArray::from_iter(live().map(|add| add.stats.as_deref()))),
        ])
    }
}

/// Writers escape different characters, so two spellings can name one file.
fn identity(uri: &str) -> Cow<'_, [u8]> {
    percent_decode_str(uri).into()
}

/// The adds in a batch of the checkpoint that no later commit mentions.
fn surviving_adds(batch: &RecordBatch, recent: &RecentFiles) -> Result<RecordBatch, Cause> {
    if has_values(batch.column_by_name("sidecar")) {
        return Err(UNDECLARED_SIDECAR.into());
    }
    let Some(adds) = batch.column_by_name("add") else {
        return Ok(RecordBatch::new_empty(FILES_SCHEMA.clone()));
    };
    let adds = adds.as_struct_opt().ok_or("`add` is not a struct")?;
    let paths = adds.column_by_name("path").and_then(|paths| paths.as_string_opt::<i32>());
    let paths = paths.ok_or("`add.path` is not a column of strings")?;
    let survives =
        |row| adds.is_valid(row) && !recent.mentioned.contains_key(&*identity(paths.value(row)));
    let adds = filter(adds, &(0..adds.len()).map(survives).collect::<BooleanArray>())?;
    let adds = adds.as_struct();
    if has_values(adds.column_by_name("deletionVector")) {
        return Err(UNDECLARED_VECTOR.into());
    }
    let column = |field: &FieldRef| {
        let found = adds.column_by_name(field.name()).cloned();
        found.unwrap_or_else(|| new_null_array(field.data_type(), adds.len()))
    };
    to_files_batch(FILES_SCHEMA.fields().iter().map(column).collect())
}

fn has_values(column: Option<&ArrayRef>) -> bool {
    column.is_some_and(|column| column.null_count() < column.len())
}

/// Gives `columns` the types and inner names of the one schema that all batches share.
fn to_files_batch(mut columns: Vec<ArrayRef>) -> Result<RecordBatch, Cause> {
    for (column, field) in columns.iter_mut().zip(FILES_SCHEMA.fields()) {
        *column = match column.as_map_opt() {
            Some(map) => {
                let pair = [map.keys(), map.values()].map(|text| cast(text, &DataType::Utf8View));
                let pair = pair.into_iter().collect::<Result<_, _>>()?;
                let entries = StructArray::try_new(entry_fields(), pair, None)?;
                let (offsets, nulls) = (map.offsets().clone(), map.nulls().cloned());
                Arc::new(MapArray::try_new(entries_field(), offsets, entries, nulls, false)?)
            }
            None => cast(column, field.data_type())?,
        };
    }
    let files = RecordBatch::try_new(FILES_SCHEMA.clone(), columns)?;
    if files.column(SIZE).as_primitive::<Int64Type>().values().iter().any(|&size| size < 0) {
        return Err("a file has a negative size".into());
    }
    Ok(files)
}

fn entry_fields() -> Fields {
    let text = DataType::Utf8View;
    vec![Field::new("key", text.clone(), false), Field::new("value", text, true)].into()
}

fn entries_field() -> FieldRef {
    Arc::new(Field::new_struct("key_value", entry_fields(), false))
}

/// A checkpoint keeps no order. Time and then name come closest to the order of writing.
fn oldest_first(batches: &[RecordBatch]) -> Result<RecordBatch, Cause> {
    let files = concat_batches(&FILES_SCHEMA, batches)?;
    let times = files.column(MODIFICATION_TIME).as_primitive::<Int64Type>();
    let paths = files.column(PATH).as_string_view();
    let mut order: Vec<u64> = (0..files.num_rows() as u64).collect();
    order.sort_unstable_by_key(|&row| (times.value(row as usize), paths.value(row as usize)));
    Ok(take_record_batch(&files, &UInt64Array::from(order))?)
}
