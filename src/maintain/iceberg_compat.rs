//! Iceberg compatibility: whether its readers would read a table's existing files as Delta's do.
//!
//! They go by a column's field id if it has one, and otherwise by its exact name. Delta's readers
//! ignore ids that another program wrote, the case of names, and columns that have been dropped.

use arrow::datatypes::{DataType, Field, Fields};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use photic_txlog::Transaction;

use crate::{Error, Result, Table};

/// Refuses a `change` that opens the table to Iceberg, if a file has a column that it would misread.
pub(crate) async fn check(table: &Table, change: &Transaction) -> Result<()> {
    let (before, after) = (table.snapshot().metadata(), change.metadata());
    if before.wants_iceberg_metadata() || !after.wants_iceberg_metadata() {
        return Ok(());
    }
    let source = table.source().await?;
    source.read_footers().await?;
    let tracking = after.row_tracking_columns().unwrap_or_default();
    for (file, stored) in source.layouts()? {
        let own = stored.iter().filter(|column| !tracking.contains(&column.name().as_str()));
        if let Some(column) = misread(&own.cloned().collect(), change.physical_schema().fields()) {
            let file = table.snapshot().location().describe(&file);
            let cause = format!("Iceberg's readers would misread the column `{column}` of {file}");
            let remedy = "first rewrite the files, by INSERT OVERWRITE t SELECT * FROM t";
            return Err(Error::invalid(format!("{cause}; {remedy}")));
        }
    }
    Ok(())
}

fn misread(stored: &Fields, wanted: &Fields) -> Option<String> {
    stored.iter().find_map(|stored| match wanted.find(stored.name()) {
        Some((_, wanted)) => misread_within(stored, wanted),
        None => Some(stored.name().clone()),
    })
}

fn misread_within(stored: &Field, wanted: &Field) -> Option<String> {
    use DataType::*;
    let [id, wanted_id] = [stored, wanted].map(|it| it.metadata().get(PARQUET_FIELD_ID_META_KEY));
    match (stored.data_type(), wanted.data_type()) {
        _ if id.is_some() && id != wanted_id => Some(stored.name().clone()),
        (Struct(stored), Struct(wanted)) => misread(stored, wanted),
        (List(stored) | LargeList(stored) | FixedSizeList(stored, _), List(wanted))
        | (Map(stored, _), Map(wanted, _)) => misread_within(stored, wanted),
        _ => None,
    }
}
