//! Splits rows by their partition values, and spells those values for the log and for folders.
//!
//! Spark may spell a timestamp with no offset, and mean its session's zone. We read that in the
//! reader's zone, but to write it back so could move it. So such a *local time* goes with its rows as text, in a
//! private column, and their new files have the same text.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch, UInt32Array, new_null_array};
use arrow::compute::take_record_batch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimestampMicrosecondType};
use arrow::row::{RowConverter, Rows, SortField};
use arrow::util::display::array_value_to_string;
use hashbrown::HashMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::row_group::bytes_used;
use crate::read::local_time_name;
use crate::{Error, ErrorKind, Result};

/// Hive's folder name for NULL.
pub(crate) const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";

/// The longest folder name, below the 255 bytes that file systems allow. Readers take values from
/// the log, so a name that is cut short, even one that then serves two partitions, loses nothing.
const MAX_FOLDER_BYTES: usize = 200;

const ESCAPED_IN_FOLDER: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// One partition: each partition column with its value as text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Partition(pub(super) Vec<(String, Option<String>)>);

impl Partition {
    /// The partition's folder, such as `day=2024-01-31/city=a%2Fb/`, or nothing.
    pub(super) fn folder(&self) -> String {
        let mut path = String::new();
        for (column, value) in &self.0 {
            let escape = |text| utf8_percent_encode(text, ESCAPED_IN_FOLDER);
            let (column, value) = (escape(column), escape(value.as_deref().unwrap_or(NULL_FOLDER)));
            let start = path.len();
            // Each piece is a run of plain text or one whole escape.
            for piece in column.chain(["="]).chain(value) {
                let room = MAX_FOLDER_BYTES - (path.len() - start);
                if piece.starts_with('%') && piece.len() > room {
                    break;
                }
                path.push_str(&piece[..piece.len().min(room)]);
            }
            path.push('/');
        }
        path
    }
}

/// Knows which columns of a table go to the log, and which to the files.
pub(super) struct Partitioner {
    key_columns: Vec<usize>,
    /// What the log calls each key column.
    key_names: Arc<[String]>,
    data_columns: Vec<usize>,
    file_schema: SchemaRef,
    keys: RowConverter,
}

/// A batch with the rows of each partition side by side, and otherwise in their order.
pub(super) struct Partitioned {
    /// The columns that go to the files.
    pub(super) data: RecordBatch,
    pub(super) bytes: usize,
    /// In the order in which the partitions first appear.
    pub(super) runs: Vec<Run>,
    key_columns: RecordBatch,
    key_names: Arc<[String]>,
    local_times: RecordBatch,
    keys: Option<Rows>,
}

/// The rows of one partition.
pub(super) struct Run {
    pub(super) rows: Range<usize>,
    /// Where the first of them was in the input.
    origin: usize,
}

impl Partitioner {
    /// `physical` is `schema` with the names that files and the log use. The files hold
    /// `stored_keys` too.
    pub(super) fn new(
        schema: &Schema,
        physical: &Schema,
        key_columns: &[String],
        stored_keys: &[String],
    ) -> Result<Self> {
        let places = |names: &[String]| -> Result<Vec<_>, _> {
            names.iter().map(|name| schema.index_of(name)).collect()
        };
        let key_columns = places(key_columns)?;
        // A `void` column is NULL in every row, and has no place in a file.
        let in_files = |at: &usize| {
            !key_columns.contains(at) && schema.field(*at).data_type() != &DataType::Null
        };
        let mut data_columns: Vec<usize> = (0..schema.fields().len()).filter(in_files).collect();
        if data_columns.is_empty() {
            let problem = "the table has no column that a data file could hold; add one";
            return Err(Error::new(ErrorKind::Unsupported, problem));
        }
        data_columns.extend(places(stored_keys)?);
        let types = key_columns.iter().map(|&at| schema.field(at).data_type().clone());
        let texts = types.clone().filter(is_instant).map(|_| DataType::Utf8View);
        Ok(Self {
            keys: RowConverter::new(types.chain(texts).map(SortField::new).collect())?,
            key_names: key_columns.iter().map(|&at| physical.field(at).name().clone()).collect(),
            file_schema: physical.project(&data_columns)?.into(),
            key_columns,
            data_columns,
        })
    }

    /// The columns of the files.
    pub(super) fn file_schema(&self) -> &SchemaRef {
        &self.file_schema
    }

    /// `local_times` is for the same rows, from [`take_local_times`].
    pub(super) fn split(
        &self,
        batch: &RecordBatch,
        local_times: &RecordBatch,
    ) -> Result<Partitioned> {
        let mut data = batch.project(&self.data_columns)?;
        let key_columns = batch.project(&self.key_columns)?;
        let (mut runs, mut keys) = (vec![Run { rows: 0..data.num_rows(), origin: 0 }], None);
        if !self.key_columns.is_empty() {
            let fields = key_columns.schema_ref().fields().iter();
            let texts = fields.filter(|field| is_instant(field.data_type())).map(|field| {
                let texts = local_times.column_by_name(&local_time_name(field.name())).cloned();
                texts.unwrap_or_else(|| new_null_array(&DataType::Utf8View, batch.num_rows()))
            });
            let columns: Vec<_> = key_columns.columns().iter().cloned().chain(texts).collect();
            let order;
            (runs, order) = sort(keys.insert(self.keys.convert_columns(&columns)?));
            if !order.is_sorted() {
                data = take_record_batch(&data, &UInt32Array::from(order))?;
            }
        }
        let bytes = data.columns().iter().map(|column| bytes_used(column)).sum();
        let (key_names, local_times) = (self.key_names.clone(), local_times.clone());
        Ok(Partitioned { data, bytes, runs, key_columns, key_names, local_times, keys })
    }
}

fn is_instant(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Timestamp(_, Some(_)))
}

/// `batch` without its columns of local times, and those.
pub(super) fn take_local_times(batch: &RecordBatch) -> Result<(RecordBatch, RecordBatch)> {
    let (fields, prefix) = (batch.schema_ref().fields(), local_time_name(""));
    let is_local = |&at: &usize| {
        fields[at].name().starts_with(&prefix) && *fields[at].data_type() == DataType::Utf8View
    };
    let (local, own): (Vec<_>, Vec<_>) = (0..fields.len()).partition(is_local);
    Ok((batch.project(&own)?, batch.project(&local)?))
}

/// A counting sort: the order of the rows that brings equal keys together, and the runs in it.
fn sort(keys: &Rows) -> (Vec<Run>, Vec<u32>) {
    let (mut runs, mut known) = (Vec::new(), HashMap::new());
    let count = |(origin, key)| {
        let run = *known.entry(key).or_insert_with(|| {
            runs.push(Run { rows: 0..0, origin });
            runs.len() - 1
        });
        runs[run].rows.end += 1;
        run
    };
    let run_of_row: Vec<usize> = keys.iter().enumerate().map(count).collect();
    let mut start = 0;
    for run in &mut runs {
        start += std::mem::replace(&mut run.rows, start..start).len();
    }
    let mut order = vec![0; run_of_row.len()];
    for (row, run) in run_of_row.into_iter().enumerate() {
        order[runs[run].rows.end] = row as u32;
        runs[run].rows.end += 1;
    }
    (runs, order)
}

impl Partitioned {
    /// Bytes that stand for the run's partition in every batch of a write.
    pub(super) fn key(&self, run: &Run) -> &[u8] {
        self.keys.as_ref().map_or(&[], |keys| keys.row(run.origin).data())
    }

    pub(super) fn partition(&self, run: &Run) -> Result<Partition> {
        let value = |(at, name): (usize, &String)| {
            let field = self.key_columns.schema_ref().field(at);
            let local = self.local_times.column_by_name(&local_time_name(field.name()));
            let values = local.filter(|texts| texts.is_valid(run.origin));
            let values = values.unwrap_or(self.key_columns.column(at));
            Ok((name.clone(), partition_text(field, values, run.origin)?))
        };
        self.key_names.iter().enumerate().map(value).collect::<Result<_>>().map(Partition)
    }
}

/// A value in the protocol's spelling.
pub(crate) fn partition_text(
    field: &Field,
    column: &dyn Array,
    row: usize,
) -> Result<Option<String>> {
    if column.is_null(row) || column.data_type() == &DataType::Null {
        return Ok(None);
    }
    let unspellable = |what| {
        let column = field.name();
        Error::invalid(format!("partition column `{column}` holds {what}; partition by another"))
    };
    let out_of_range = || unspellable("a time beyond the calendar");
    let text = match column.data_type() {
        DataType::BinaryView => str::from_utf8(column.as_binary_view().value(row))
            .map_err(|_| unspellable("bytes that are not UTF-8"))?
            .to_owned(),
        DataType::Timestamp(_, zone) => {
            let time = column.as_primitive::<TimestampMicrosecondType>().value_as_datetime(row);
            let format = if zone.is_some() { "%FT%T%.6fZ" } else { "%F %T%.6f" };
            time.ok_or_else(out_of_range)?.format(format).to_string()
        }
        DataType::Date32 => {
            let dates = column.as_primitive::<arrow::datatypes::Date32Type>();
            dates.value_as_date(row).ok_or_else(out_of_range)?.to_string()
        }
        DataType::Float32 | DataType::Float64 => {
            array_value_to_string(column, row)?.replace("inf", "Infinity")
        }
        _ => array_value_to_string(column, row)?,
    };
    if text.is_empty() {
        // The protocol has no other spelling for it, so every reader would give NULL.
        let name = field.name();
        return Err(Error::invalid(format!(
            "partition column `{name}` holds an empty value, which Delta can only store as NULL; \
             write NULLIF({name}, '') if NULL will do, or else another value"
        )));
    }
    Ok(Some(text))
}
