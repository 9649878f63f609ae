//! A snapshot's data files, by column.
//!
//! The log holds partition values and statistics as text. A query filters on few columns, so each
//! column is parsed into a typed array when it is first asked for, and then kept.

use std::sync::OnceLock;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch, StringViewArray};
use arrow::datatypes::Int64Type;
use object_store::path::Path;

use crate::replay::{PARTITION_VALUES, PATH, SIZE, STATS};
use crate::schema::{TableSchema, same_name};
use crate::{ColumnStatistics, Error, Log, Result, statistics, values};

/// Rows in each of [`Files::batches`]; the usual Arrow batch size.
const BATCH_ROWS: usize = 8192;

/// The live files of a snapshot, in the order in which they were added.
///
/// A file is known by its index, and every array here has one row a file. A column is known by
/// its index in the snapshot's schema. An index out of range panics.
#[derive(Debug)]
pub struct Files {
    log: Log,
    schema: TableSchema,
    files: RecordBatch,
    row_counts: OnceLock<Int64Array>,
    partition_values: Vec<OnceLock<ArrayRef>>,
    statistics: Vec<OnceLock<ColumnStatistics>>,
}

impl Files {
    pub(crate) fn new(log: Log, schema: TableSchema, files: RecordBatch) -> Self {
        let columns = schema.arrow.fields().len();
        Self {
            log,
            schema,
            files,
            row_counts: OnceLock::new(),
            partition_values: vec![OnceLock::new(); columns],
            statistics: vec![OnceLock::new(); columns],
        }
    }

    /// How many files there are.
    pub fn len(&self) -> usize {
        self.files.num_rows()
    }

    /// Whether the table has no files.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The files as the log has them: `path`, `size`, `modificationTime`, `partitionValues` and
    /// `stats`. Find columns by name, since more may be added.
    pub fn batches(&self) -> impl Iterator<Item = RecordBatch> {
        let batch = |start| self.files.slice(start, BATCH_ROWS.min(self.len() - start));
        (0..self.len()).step_by(BATCH_ROWS).map(batch)
    }

    /// The file's path in the table's store. One outside the table is refused unless allowed.
    pub fn path(&self, file: usize) -> Result<Path> {
        self.log.data_path(self.uri(file))
    }

    /// The file's size in bytes.
    pub fn size(&self, file: usize) -> u64 {
        self.files.column(SIZE).as_primitive::<Int64Type>().value(file).cast_unsigned()
    }

    /// Each file's count of rows, or null where the log does not say.
    pub fn row_counts(&self) -> &Int64Array {
        self.row_counts.get_or_init(|| statistics::row_counts(self.stats()))
    }

    /// Each file's value of `column`, in the column's type; `None` if it is no partition column.
    pub fn partition_values(&self, column: usize) -> Result<Option<&ArrayRef>> {
        let field = self.schema.arrow.field(column);
        if !self.schema.partition_columns.contains(field.name()) {
            return Ok(None);
        }
        if let Some(parsed) = self.partition_values[column].get() {
            return Ok(Some(parsed));
        }
        let texts = self.partition_texts(field.name());
        let parsed = values::parse(&texts, field.data_type());
        // These values are data, so unlike a statistic an unreadable one cannot be dropped.
        for (file, text) in texts.iter().enumerate().filter(|(file, _)| parsed.is_null(*file)) {
            let problem = match text {
                Some(text) => format!("`{text}` is no {}", field.data_type()),
                None if field.is_nullable() => continue,
                None => "the value is null".to_owned(),
            };
            let place = format!("{} in {}", self.uri(file), self.log.location());
            let cause = format!("in partition column `{}`, {problem}", field.name());
            return Err(Error::corrupt(place, cause));
        }
        Ok(Some(self.partition_values[column].get_or_init(|| parsed)))
    }

    /// Each file's bounds and count of nulls in `column`. Partition columns have none.
    pub fn statistics(&self, column: usize) -> &ColumnStatistics {
        let field = self.schema.arrow.field(column);
        self.statistics[column].get_or_init(|| ColumnStatistics::parse(self.stats(), field))
    }

    fn uri(&self, file: usize) -> &str {
        self.files.column(PATH).as_string_view().value(file)
    }

    fn stats(&self) -> &StringViewArray {
        self.files.column(STATS).as_string_view()
    }

    /// Each file's text for `column`. Absent, null and empty all mean NULL.
    fn partition_texts(&self, column: &str) -> Vec<Option<&str>> {
        let map = self.files.column(PARTITION_VALUES).as_map();
        let (keys, values) = (map.keys().as_string_view(), map.values().as_string_view());
        let text = |ends: &[i32]| {
            let mut entries = ends[0] as usize..ends[1] as usize;
            let entry = entries.find(|&entry| same_name(keys.value(entry), column))?;
            values.is_valid(entry).then(|| values.value(entry)).filter(|text| !text.is_empty())
        };
        map.value_offsets().windows(2).map(text).collect()
    }
}
