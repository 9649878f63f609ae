//! Gives the scan a snapshot's files.

use std::fmt::Debug;
use std::ops::Deref;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use arrow::datatypes::DataType;
use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use object_store::path::Path;
use photic_scan::{Error, FileStatistics, Manifest, ParquetSource, Result, TableLayout};
use photic_txlog::{ColumnMapping, ColumnStatistics, Files, Snapshot};
use roaring::RoaringTreemap;
use tokio::runtime::Handle;

/// The log's list of files, borrowed or shared, as a [`Manifest`].
#[derive(Debug)]
pub(crate) struct DeltaManifest<F>(pub(crate) F);

/// Any `files` of a table, read as the table is at `snapshot`. Scans do their waiting on `io`.
pub(crate) fn source_of(snapshot: &Snapshot, files: Arc<Files>, io: &Handle) -> ParquetSource {
    let table = TableLayout {
        location: snapshot.location().clone(),
        schema: snapshot.schema().clone(),
        physical_schema: snapshot.physical_schema().clone(),
        matches_by_id: snapshot.column_mapping() == ColumnMapping::Id,
    };
    ParquetSource::from_manifest(table, Arc::new(DeltaManifest(files)), io.clone())
}

impl<F: Deref<Target = Files> + Debug + Send + Sync> Manifest for DeltaManifest<F> {
    fn file_count(&self) -> usize {
        self.0.len()
    }

    fn column_count(&self) -> usize {
        self.0.width()
    }

    fn path(&self, file: usize) -> Result<Path> {
        self.0.path(file).map_err(failed)
    }

    fn size(&self, file: usize) -> u64 {
        self.0.size(file)
    }

    fn partition_values(&self, column: usize) -> Result<Option<&ArrayRef>> {
        self.0.partition_values(column).map_err(failed)
    }

    fn row_counts(&self) -> &Int64Array {
        self.0.row_counts()
    }

    fn statistics(&self, column: usize) -> FileStatistics {
        for_scan(self.0.statistics(column).clone())
    }

    fn field_statistics(&self, path: &[String], data_type: &DataType) -> Option<FileStatistics> {
        Some(for_scan(self.0.field_statistics(path, data_type)))
    }

    fn load_statistics(&self, columns: &[usize]) {
        self.0.parse_statistics(columns);
    }

    fn deleted_rows(&self, file: usize) -> Option<BoxFuture<'static, Result<RoaringTreemap>>> {
        Some(self.0.deleted_rows(file)?.map_err(failed).boxed())
    }

    fn subset(&self, files: &[usize]) -> Arc<dyn Manifest> {
        Arc::new(DeltaManifest(Arc::new(self.0.subset(files))))
    }

    fn select(&self, files: &[usize], test: &(dyn Fn(usize) -> bool + Sync)) -> Vec<usize> {
        self.0.select(files, test)
    }

    fn sort_oldest_first(&self, files: &mut [usize]) {
        self.0.sort_oldest_first(files);
    }
}

fn for_scan(ColumnStatistics { min, max, null_counts, .. }: ColumnStatistics) -> FileStatistics {
    FileStatistics { min, max, null_counts }
}

fn failed(error: photic_txlog::Error) -> Error {
    Error::Manifest(error.into())
}
