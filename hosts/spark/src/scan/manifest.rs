//! A task's splits as a list of files. Spark has pruned by the log already, so it has no statistics.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, new_null_array};
use arrow::datatypes::SchemaRef;
use futures::FutureExt;
use futures::future::{self, BoxFuture};
use object_store::path::Path;
use photic_kernels::Error;
use photic_scan::{FileStatistics, Manifest, Result};
use roaring::RoaringTreemap;

use crate::task::Task;
use crate::wire::buffer::HEADER_BYTES;
use crate::wire::steps::Split;

#[derive(Clone, Debug)]
pub(super) struct Entry {
    path: Path,
    size: u64,
    deleted: Option<RoaringTreemap>,
}

impl Entry {
    /// Loads the split's deletion vector, which Delta's code on the executor reads and checks.
    pub(super) fn new(split: &Split, path: Path, task: &Task) -> photic_kernels::Result<Self> {
        let deleted = split.deleted.map(|input| task.read(input)).transpose()?.flatten();
        let deleted = deleted.map(|it| RoaringTreemap::deserialize_from(&it[HEADER_BYTES..]));
        Ok(Self { path, size: split.size, deleted: deleted.transpose().map_err(Error::external)? })
    }
}

#[derive(Debug)]
pub(super) struct Splits {
    entries: Vec<Entry>,
    schema: SchemaRef,
    unknown_counts: Int64Array,
}

impl Splits {
    pub(super) fn new(entries: Vec<Entry>, schema: SchemaRef) -> Self {
        Self { unknown_counts: Int64Array::new_null(entries.len()), entries, schema }
    }
}

impl Manifest for Splits {
    fn file_count(&self) -> usize {
        self.entries.len()
    }

    fn column_count(&self) -> usize {
        self.schema.fields().len()
    }

    fn path(&self, file: usize) -> Result<Path> {
        Ok(self.entries[file].path.clone())
    }

    fn size(&self, file: usize) -> u64 {
        self.entries[file].size
    }

    fn partition_values(&self, _: usize) -> Result<Option<&ArrayRef>> {
        Ok(None)
    }

    fn row_counts(&self) -> &Int64Array {
        &self.unknown_counts
    }

    fn statistics(&self, column: usize) -> FileStatistics {
        let unknown = new_null_array(self.schema.field(column).data_type(), self.entries.len());
        FileStatistics {
            min: unknown.clone(),
            max: unknown,
            null_counts: self.unknown_counts.clone(),
        }
    }

    fn load_statistics(&self, _: &[usize]) {}

    fn deleted_rows(&self, file: usize) -> Option<BoxFuture<'static, Result<RoaringTreemap>>> {
        Some(future::ok(self.entries[file].deleted.clone()?).boxed())
    }

    fn subset(&self, files: &[usize]) -> Arc<dyn Manifest> {
        let entries = files.iter().map(|&file| self.entries[file].clone()).collect();
        Arc::new(Self::new(entries, self.schema.clone()))
    }

    fn select(&self, files: &[usize], test: &(dyn Fn(usize) -> bool + Sync)) -> Vec<usize> {
        files.iter().copied().filter(|&file| test(file)).collect()
    }

    /// They stay in Spark's order.
    fn sort_oldest_first(&self, _: &mut [usize]) {}
}
