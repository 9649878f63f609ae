//! A table's change data feed, as a plan. [`photic_txlog`] knows which files hold the changes.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringViewArray, TimestampMicrosecondArray};
use arrow::datatypes::DataType;
use photic_operators::{Plan, col};
use photic_scan::{Extra, ParquetSource, Wanted};
use photic_txlog::{Feed, Snapshot, Version};
use tokio::runtime::Handle;

use crate::address::columns_of;
use crate::table::plan_over;
use crate::write::CHANGE_TYPE;
use crate::{Error, Result, Table};

const COMMIT_VERSION: &str = "_commit_version";
const COMMIT_TIMESTAMP: &str = "_commit_timestamp";

/// The columns that a feed has after the table's own.
pub const FEED_COLUMNS: [&str; 3] = [CHANGE_TYPE, COMMIT_VERSION, COMMIT_TIMESTAMP];

/// The type of change of every row of a data file. A change file has a column for it.
const FILES_TYPE: &str = "__photic_change_type";

pub(crate) async fn since(table: &Table, first: Version) -> Result<Plan> {
    let (snapshot, last) = (table.snapshot(), table.version());
    if first > last {
        let cause = format!("the changes cannot start at version {first} and end at {last}");
        return Err(Error::invalid(format!("{cause}; start no later than the end")));
    }
    plan(snapshot, snapshot.feed_since(first).await?, table.runtime())
}

pub(crate) fn plan(snapshot: &Snapshot, Feed { files, parts }: Feed, io: &Handle) -> Result<Plan> {
    let types: StringViewArray = parts.iter().map(|part| part.change_type).collect();
    let versions = Int64Array::from_iter_values(parts.iter().map(|it| it.version.cast_signed()));
    let times = parts.iter().map(|part| part.millis.saturating_mul(1000));
    let times = TimestampMicrosecondArray::from_iter_values(times).with_timezone("UTC");
    let per_file: [(_, ArrayRef); 3] = [
        (FILES_TYPE, Arc::new(types)),
        (COMMIT_VERSION, Arc::new(versions)),
        (COMMIT_TIMESTAMP, Arc::new(times)),
    ];

    let mut source = ParquetSource::from_files(snapshot, files, io.clone());
    let own = columns_of(&plan_over(&source)?);
    for (name, values) in per_file {
        source = source.with_column(name, values.data_type().clone(), Extra::PerFile(values));
    }
    let wanted = parts.into_iter().map(|part| part.among.map_or(Wanted::All, Wanted::Only));
    source = source.with_column(CHANGE_TYPE, DataType::Utf8View, Extra::Stored);
    let change_type = col(FILES_TYPE).coalesce(col(CHANGE_TYPE)).alias(CHANGE_TYPE);
    let columns = own.into_iter().chain([change_type, col(COMMIT_VERSION), col(COMMIT_TIMESTAMP)]);
    Ok(plan_over(&source.picking(wanted.enumerate()))?.project(columns)?)
}
