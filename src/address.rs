//! A table's rows, each with its address: its file, and its position there.
//!
//! A change finds its rows once, by any query that carries their addresses along. All that follows
//! (deletion vectors, copies of the other rows, the change feed) goes by address alone.

use std::sync::Arc;

use arrow::array::Int64Array;
use arrow::datatypes::DataType::{Int64, Utf8View};
use photic_expr::source::MorselSource;
use photic_operators::{Expr, Plan, col};
use photic_scan::{Extra, ParquetSource, Searches, Wanted};
use photic_txlog::{Files, Transaction};

use crate::write::{Positions, local_time_name};
use crate::{Result, Table, padding};

/// How the names of the columns that a change adds for itself begin.
pub const PRIVATE_PREFIX: &str = "__photic_";

/// The file's place in the snapshot's list.
pub(crate) const FILE: &str = "__photic_file";
pub(crate) const POSITION: &str = "__photic_position";

const BASE_ROW_ID: &str = "__photic_base_row_id";
const DEFAULT_VERSION: &str = "__photic_default_version";

/// One version of a table, as the subject of a change.
pub(crate) struct Addressed {
    pub(crate) files: Arc<Files>,
    source: ParquetSource,
    /// The table's columns, then [`FILE`] and [`POSITION`], then the id and the last version of
    /// each row if they are tracked, and then the `local_times`.
    columns: Vec<Expr>,
    /// The text of each partition column that has times with no offset.
    local_times: Vec<Expr>,
    searches: Searches,
}

impl Addressed {
    pub(crate) async fn new(table: &Table) -> Result<Self> {
        let (files, source) = (table.snapshot().files().await?, table.source().await?);
        let places = Arc::new(Int64Array::from_iter_values(0..files.len() as i64));
        let mut source = source.with_column(FILE, Int64, Extra::PerFile(places));
        source = source.with_column(POSITION, Int64, Extra::Position);
        let mut columns = columns_of(&as_stored(source.clone())?);
        if let Some([id, version]) = table.snapshot().metadata().row_tracking_columns() {
            let from_log = |member| Extra::PerFile(files.numbers(member));
            source = source
                .with_column(BASE_ROW_ID, Int64, from_log("baseRowId"))
                .with_column(DEFAULT_VERSION, Int64, from_log("defaultRowCommitVersion"))
                .with_column(id, Int64, Extra::Stored)
                .with_column(version, Int64, Extra::Stored);
            columns.push(col(id).coalesce(col(BASE_ROW_ID) + col(POSITION)).alias(id));
            columns.push(col(version).coalesce(col(DEFAULT_VERSION)).alias(version));
        }
        let mut local_times = Vec::new();
        for (at, column) in table.schema().fields().iter().enumerate() {
            if let Some(texts) = files.local_partition_times(at) {
                let name = local_time_name(column.name());
                source = source.with_column(&name, Utf8View, Extra::PerFile(texts));
                local_times.push(col(name));
            }
        }
        columns.extend(local_times.clone());
        Ok(Self { files, source, columns, local_times, searches: Searches::default() })
    }

    /// Every row but the `excluded`, as a query sees it, and then the stored form of each padded
    /// column. [`record_searches`](Self::record_searches) must follow.
    pub(crate) fn searched(&self, excluded: Positions) -> Result<Plan> {
        let source = self.source.narrowed(excluded.into_exceptions()).watched(&self.searches);
        let plan = padding::scan(&source, true)?;
        let unpadded = columns_of(&plan).into_iter().skip(source.schema().fields().len());
        Ok(plan.project(self.columns.iter().cloned().chain(unpadded))?)
    }

    /// Makes `transaction` depend on the rows that the queries over [`searched`](Self::searched)
    /// have looked for, whether or not they found any.
    pub(crate) fn record_searches(&self, transaction: &mut Transaction) -> Result<()> {
        for file in self.searches.may_match(&self.files)? {
            transaction.read_file(&self.files, file);
        }
        let searches = self.searches.clone();
        transaction.read_where(move |new| !searches.may_match(new).is_ok_and(|it| it.is_empty()));
        Ok(())
    }

    /// Some rows of some files, as they are stored and in the order given.
    pub(crate) fn picked(&self, rows: impl IntoIterator<Item = (usize, Wanted)>) -> Result<Plan> {
        Ok(as_stored(self.source.picking(rows))?.project(self.columns.clone())?)
    }

    /// [`picked`](Self::picked) rows without their addresses and ids.
    pub(crate) fn untracked(&self, picked: Plan) -> Result<Plan> {
        let own = self.columns[..self.files.width()].iter();
        Ok(picked.project(own.chain(&self.local_times).cloned())?)
    }

    /// [`picked`](Self::picked) rows without their addresses, and then `last`, which may read those.
    pub(crate) fn picked_with(
        &self,
        rows: impl IntoIterator<Item = (usize, Wanted)>,
        last: Expr,
    ) -> Result<Plan> {
        let plan = self.picked(rows)?;
        let mut columns = columns_of(&plan);
        columns.drain(self.files.width()..self.files.width() + 2);
        Ok(plan.project(columns.into_iter().chain([last.alias(FILE)]))?)
    }
}

fn as_stored(source: ParquetSource) -> Result<Plan> {
    Ok(Plan::scan_morsels(Arc::new(source))?)
}

/// Each column of `plan`, by position, under its own name.
pub(crate) fn columns_of(plan: &Plan) -> Vec<Expr> {
    let names = plan.schema().fields().iter().map(|field| field.name());
    names.enumerate().map(|(at, name)| Expr::from(plan.column(at)).alias(name)).collect()
}
