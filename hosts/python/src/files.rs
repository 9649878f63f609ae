//! A table's data files, as rows.

use std::sync::Arc;

use photic::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};

use crate::error::Result;

/// Each file's `uri`, `size_bytes`, `modification_time` and `num_records`, and a `partition.NAME` for
/// each partition column.
pub(crate) async fn listing(table: &photic::Table) -> Result<RecordBatch> {
    let (paths, snapshot) = (table.data_files().await?, table.snapshot());
    let files = snapshot.files().await.map_err(photic::Error::from)?;
    let uris = paths.iter().map(|(path, _)| snapshot.location().describe(path));
    let sizes = paths.iter().map(|(_, size)| i64::try_from(*size).ok());
    let mut columns: Vec<(String, ArrayRef)> = vec![
        ("uri".into(), Arc::new(StringArray::from_iter_values(uris))),
        ("size_bytes".into(), Arc::new(Int64Array::from_iter(sizes))),
        ("modification_time".into(), files.numbers("modificationTime")),
        ("num_records".into(), Arc::new(files.row_counts().clone())),
    ];
    for (at, field) in table.schema().fields().iter().enumerate() {
        let values = files.partition_values(at).map_err(photic::Error::from)?;
        columns.extend(values.map(|it| (format!("partition.{}", field.name()), it.clone())));
    }
    Ok(RecordBatch::try_from_iter(columns)?)
}
