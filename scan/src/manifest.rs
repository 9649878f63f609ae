//! What a table format's log knows of its files, so that a scan need not open them to skip them.

use std::fmt::Debug;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use arrow::datatypes::{DataType, SchemaRef};
use futures::future::BoxFuture;
use object_store::path::Path;
use photic_store::Location;
use roaring::RoaringTreemap;

use crate::Result;

/// A list of data files, with their partition values, statistics and deleted rows.
///
/// A file is known by its index, and every array has one row a file. A column is known by its index
/// in the table's schema.
pub trait Manifest: Debug + Send + Sync {
    /// How many files there are.
    fn file_count(&self) -> usize;

    /// How many columns the table has.
    fn column_count(&self) -> usize;

    /// The file's path in the table's store.
    fn path(&self, file: usize) -> Result<Path>;

    /// The file's size in bytes.
    fn size(&self, file: usize) -> u64;

    /// Each file's value of `column`, if that is a partition column.
    fn partition_values(&self, column: usize) -> Result<Option<&ArrayRef>>;

    /// Each file's count of rows that are not deleted, or null where it is unknown.
    fn row_counts(&self) -> &Int64Array;

    /// Each file's zone map for `column`.
    fn statistics(&self, column: usize) -> FileStatistics;

    /// The same for the field of structs that has this physical `path`, and values of `data_type`.
    fn field_statistics(&self, _path: &[String], _data_type: &DataType) -> Option<FileStatistics> {
        None
    }

    /// Says that the row counts and the statistics of the distinct `columns` will be asked for, in
    /// case one pass can load them all.
    fn load_statistics(&self, columns: &[usize]);

    /// A read of the positions of the file's deleted rows, if it has any.
    fn deleted_rows(&self, file: usize) -> Option<BoxFuture<'static, Result<RoaringTreemap>>>;

    /// Just `files`, which ascend.
    fn subset(&self, files: &[usize]) -> Arc<dyn Manifest>;

    /// Those of `files` that pass `test`, which may be run in parallel.
    fn select(&self, files: &[usize], test: &(dyn Fn(usize) -> bool + Sync)) -> Vec<usize>;

    /// Puts ascending `files` in the order in which they were written.
    fn sort_oldest_first(&self, files: &mut [usize]);
}

/// One column's statistics, with a row for each file. Null means unknown.
#[derive(Debug, Clone)]
pub struct FileStatistics {
    /// Lower bounds of all values but NaN, in the column's type.
    pub min: ArrayRef,
    /// Upper bounds, likewise.
    pub max: ArrayRef,
    /// Exact counts of nulls among the rows that are not deleted.
    pub null_counts: Int64Array,
}

/// Where a table's files are, and how its columns are found in them.
#[derive(Debug, Clone)]
pub struct TableLayout {
    /// The table's store and folder.
    pub location: Location,
    /// The columns, as queries see them.
    pub schema: SchemaRef,
    /// The same columns, as the files name them.
    pub physical_schema: SchemaRef,
    /// Whether columns are found by their Parquet field ids, in files that have those.
    pub matches_by_id: bool,
}
