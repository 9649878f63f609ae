//! Splits rows by their partition values, and spells those values for the log and for folders.

use std::collections::HashMap;

use arrow::array::{Array, AsArray, RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use arrow::datatypes::{DataType, Field, SchemaRef, TimestampMicrosecondType};
use arrow::row::{RowConverter, SortField};
use arrow::util::display::array_value_to_string;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::conform::null_error;
use crate::{Error, Result};

/// Hive's folder name for NULL.
const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";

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
    data_columns: Vec<usize>,
    data_schema: SchemaRef,
    keys: RowConverter,
}

impl Partitioner {
    pub(super) fn new(schema: &SchemaRef, partition_columns: &[String]) -> Result<Self> {
        let key_columns = partition_columns.iter().map(|name| schema.index_of(name));
        let key_columns = key_columns.collect::<Result<Vec<_>, _>>()?;
        // A `void` column is NULL in every row, and has no place in a file.
        let in_files = |at: &usize| {
            !key_columns.contains(at) && schema.field(*at).data_type() != &DataType::Null
        };
        let data_columns: Vec<usize> = (0..schema.fields().len()).filter(in_files).collect();
        let key_field = |&at: &usize| SortField::new(schema.field(at).data_type().clone());
        Ok(Self {
            keys: RowConverter::new(key_columns.iter().map(key_field).collect())?,
            data_schema: schema.project(&data_columns)?.into(),
            key_columns,
            data_columns,
        })
    }

    /// The columns of the files.
    pub(super) fn data_schema(&self) -> &SchemaRef {
        &self.data_schema
    }

    /// Each partition in `batch` with its rows, both in the order of the input.
    pub(super) fn split(&self, batch: &RecordBatch) -> Result<Vec<(Partition, RecordBatch)>> {
        let data = batch.project(&self.data_columns)?;
        if self.key_columns.is_empty() {
            return Ok(vec![(Partition::default(), data)]);
        }
        let keys = self.keys.convert_columns(batch.project(&self.key_columns)?.columns())?;
        let mut groups: Vec<(Partition, Vec<u32>)> = Vec::new();
        // NULL and the empty string are two keys, but one partition.
        let (mut group_of_key, mut group_of_partition) = (HashMap::new(), HashMap::new());
        for (row, key) in keys.iter().enumerate() {
            let group = match group_of_key.get(&key) {
                Some(&group) => group,
                None => {
                    let partition = self.partition_of(batch, row)?;
                    let group = *group_of_partition.entry(partition.clone()).or_insert_with(|| {
                        groups.push((partition, Vec::new()));
                        groups.len() - 1
                    });
                    *group_of_key.entry(key).or_insert(group)
                }
            };
            groups[group].1.push(row as u32);
        }
        let rows_of = |(partition, rows): (Partition, Vec<u32>)| {
            if rows.len() == data.num_rows() {
                return Ok((partition, data.clone()));
            }
            Ok((partition, take_record_batch(&data, &UInt32Array::from(rows))?))
        };
        groups.into_iter().map(rows_of).collect()
    }

    fn partition_of(&self, batch: &RecordBatch, row: usize) -> Result<Partition> {
        let value = |&at: &usize| {
            let field = batch.schema_ref().field(at);
            let text = text(field, batch.column(at), row)?.filter(|text| !text.is_empty());
            if text.is_none() && !field.is_nullable() {
                return Err(null_error(field.name()));
            }
            Ok((field.name().clone(), text))
        };
        self.key_columns.iter().map(value).collect::<Result<_>>().map(Partition)
    }
}

/// A value in the protocol's spelling.
fn text(field: &Field, column: &dyn Array, row: usize) -> Result<Option<String>> {
    if column.is_null(row) || column.data_type() == &DataType::Null {
        return Ok(None);
    }
    let unspellable = |what| {
        let column = field.name();
        Error::invalid(format!("partition column `{column}` holds {what}; partition by another"))
    };
    let out_of_range = || unspellable("a time beyond the calendar");
    Ok(Some(match column.data_type() {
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
    }))
}
