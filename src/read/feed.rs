//! A table's change data feed, as a plan. [`photic_txlog`] knows which files hold the changes.

use std::sync::Arc;
use std::time::SystemTime;

use arrow::array::{ArrayRef, Int64Array, StringViewArray, TimestampMicrosecondArray};
use arrow::datatypes::DataType;
use photic_operators::{Plan, col};
use photic_scan::{PositionFilter, VirtualColumn};
use photic_store::runtime::within;
use photic_txlog::{Feed, Snapshot, Version, same_name};
use tokio::runtime::Handle;

use super::address::columns_of;
use super::manifest::source_of;
use super::query::plan_over;
use crate::{Error, Result, Table};

pub(crate) const CHANGE_TYPE: &str = "_change_type";
const COMMIT_VERSION: &str = "_commit_version";
const COMMIT_TIMESTAMP: &str = "_commit_timestamp";

/// The columns that a feed has after the table's own.
pub const FEED_COLUMNS: [&str; 3] = [CHANGE_TYPE, COMMIT_VERSION, COMMIT_TIMESTAMP];

/// The type of change of every row of a data file. A change file has a column for it.
const FILES_TYPE: &str = "__photic_change_type";

/// Not the feed's own names, under which a renamed column may be stored.
const FILES_VERSION: &str = "__photic_commit_version";
const FILES_TIMESTAMP: &str = "__photic_commit_timestamp";

async fn since(table: &Table, first: Version) -> Result<Plan> {
    let (snapshot, last) = (table.snapshot(), table.version());
    if first > last {
        let cause = format!("the changes cannot start at version {first} and end at {last}");
        return Err(Error::invalid(format!("{cause}; start no later than the end")));
    }
    plan(snapshot, snapshot.feed_since(first).await?, table.runtime())
}

pub(crate) fn plan(snapshot: &Snapshot, Feed { files, parts }: Feed, io: &Handle) -> Result<Plan> {
    let mut names = snapshot.schema().fields().iter().map(|field| field.name());
    if let Some(name) = names.find(|name| FEED_COLUMNS.iter().any(|it| same_name(name, it))) {
        let cause = format!("the change feed of {} needs the name `{name}`", snapshot.location());
        return Err(Error::invalid(format!("{cause}; rename that column")));
    }
    let has_change_files = parts.iter().any(|part| part.change_type.is_none());
    let types: StringViewArray = parts.iter().map(|part| part.change_type).collect();
    let versions = Int64Array::from_iter_values(parts.iter().map(|it| it.version.cast_signed()));
    let times = parts.iter().map(|part| part.millis.saturating_mul(1000));
    let times = TimestampMicrosecondArray::from_iter_values(times).with_timezone("UTC");
    let per_file: [(_, ArrayRef); 3] = [
        (FILES_TYPE, Arc::new(types)),
        (FILES_VERSION, Arc::new(versions)),
        (FILES_TIMESTAMP, Arc::new(times)),
    ];

    let mut source = source_of(snapshot, files, io);
    let own = columns_of(&plan_over(&source)?);
    for (name, values) in per_file {
        source =
            source.with_column(name, values.data_type().clone(), VirtualColumn::PerFile(values));
    }
    let wanted =
        parts.into_iter().map(|part| part.among.map_or(PositionFilter::All, PositionFilter::Only));
    let mut change_type = col(FILES_TYPE);
    if has_change_files {
        source = source.with_column(CHANGE_TYPE, DataType::Utf8View, VirtualColumn::Stored);
        change_type = change_type.coalesce(col(CHANGE_TYPE));
    }
    let added = [change_type, col(FILES_VERSION), col(FILES_TIMESTAMP)].into_iter();
    let columns = own.into_iter().chain(added.zip(FEED_COLUMNS).map(|(it, name)| it.alias(name)));
    Ok(plan_over(&source.picking(wanted.enumerate()))?.project(columns)?)
}

impl Table {
    /// The rows that the versions from `first` to this one changed, oldest first. After the table's
    /// columns come `_change_type`, `_commit_version` and `_commit_timestamp`.
    ///
    /// `delta.enableChangeDataFeed` must have been on at each of those versions.
    pub async fn changes_since(&self, first: Version) -> Result<Plan> {
        within(self.runtime(), since(self, first)).await
    }

    /// The first version that was committed at or after `time`, or else the one after this.
    pub async fn first_version_since(&self, time: impl Into<SystemTime>) -> Result<Version> {
        Ok(within(self.runtime(), self.snapshot().first_version_since(time.into())).await?)
    }
}
