//! Finds the files that still hold what the table no longer shows: deleted rows and dropped columns.

use arrow::datatypes::{DataType, Fields};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStoreExt;
use photic_expr::source::MorselSource;
use photic_scan::ParquetSource;
use photic_txlog::{ColumnMapping, Files, same_name};

use crate::{Error, ErrorKind, Result, Table};

/// Footers that are read at once.
const CONCURRENT_READS: usize = 32;

/// The properties that name the columns in which row tracking stores its values.
const ROW_TRACKING: &str = "delta.rowTracking.materialized";

/// Those of `chosen` to rewrite.
pub(super) async fn files(table: &Table, files: &Files, chosen: Vec<usize>) -> Result<Vec<usize>> {
    // Without column mapping no column can have been dropped.
    let is_mapped = table.snapshot().column_mapping() != ColumnMapping::None;
    let check = |file| async move {
        let is_stale = files.has_deletion_vector(file)
            || is_mapped && has_dropped_column(table, files, file).await?;
        Ok::<_, Error>(is_stale.then_some(file))
    };
    let all = stream::iter(chosen).map(check).buffered(CONCURRENT_READS);
    Ok(all.try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
}

async fn has_dropped_column(table: &Table, files: &Files, file: usize) -> Result<bool> {
    let (snapshot, path) = (table.snapshot(), files.path(file)?);
    let found = snapshot.location().store().head(&path).await.map_err(|cause| {
        let cause = format!("cannot read {}: {cause}", snapshot.location().describe(&path));
        Error::new(ErrorKind::Storage, format!("{cause}; if it is gone, run FSCK REPAIR TABLE"))
    })?;
    let (alone, io) = (snapshot.location().at(path), table.runtime().clone());
    let stored =
        ParquetSource::from_files(&alone, vec![found], &Fields::empty(), io).await?.schema();
    let is_row_tracking = |name: &str| {
        let mut properties = snapshot.metadata().configuration.iter();
        properties.any(|(key, value)| key.starts_with(ROW_TRACKING) && value == name)
    };
    let own = stored.fields().iter().filter(|it| !is_row_tracking(it.name())).cloned().collect();
    let shown = snapshot.physical_schema().fields().clone();
    Ok(has_more(&DataType::Struct(own), &DataType::Struct(shown)))
}

/// Whether `stored` has a field, at any depth, that `shown` lacks.
fn has_more(stored: &DataType, shown: &DataType) -> bool {
    match (stored, shown) {
        (DataType::Struct(stored), DataType::Struct(shown)) => stored.iter().any(|own| {
            let same = shown.iter().find(|it| same_name(it.name(), own.name()));
            same.is_none_or(|it| has_more(own.data_type(), it.data_type()))
        }),
        (DataType::List(stored) | DataType::LargeList(stored), DataType::List(shown)) => {
            has_more(stored.data_type(), shown.data_type())
        }
        (DataType::Map(stored, _), DataType::Map(shown, _))
            if let (DataType::Struct(stored), DataType::Struct(shown)) =
                (stored.data_type(), shown.data_type()) =>
        {
            stored.iter().zip(shown).any(|(own, it)| has_more(own.data_type(), it.data_type()))
        }
        _ => false,
    }
}
