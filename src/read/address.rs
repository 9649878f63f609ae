//! A table's rows, each with its address: its file, and its position there.
//!
//! A change finds its rows once, by any query that carries their addresses along. All that follows
//! (deletion vectors, copies of the other rows, the change feed) goes by address alone.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{AsArray, Int64Array, RecordBatch};
use arrow::datatypes::DataType::{Int64, Utf8View};
use arrow::datatypes::Int64Type;
use photic_expr::source::MorselSource;
use photic_operators::{Expr, Plan, col};
use photic_scan::{ParquetSource, PositionFilter, ReadPredicates, VirtualColumn};
use photic_txlog::{Files, Transaction};
use roaring::RoaringTreemap;

use super::manifest::{DeltaManifest, source_of};
use super::padding;
use super::private_columns::local_time_name;
use crate::{Result, Table};

/// The file's place in the snapshot's list.
pub(crate) const FILE: &str = "__photic_file";
pub(crate) const POSITION: &str = "__photic_position";

const BASE_ROW_ID: &str = "__photic_base_row_id";
const DEFAULT_VERSION: &str = "__photic_default_version";

/// One version of a table, as the subject of a change.
pub(crate) struct AddressedRows {
    pub(crate) table: Table,
    pub(crate) files: Arc<Files>,
    source: ParquetSource,
    /// The table's columns, then [`FILE`] and [`POSITION`], then the id and the last version of
    /// each row if they are tracked, and then the `local_times`.
    columns: Vec<Expr>,
    /// The text of each partition column that has times with no offset.
    local_times: Vec<Expr>,
    searches: ReadPredicates,
}

impl AddressedRows {
    pub(crate) async fn new(table: &Table) -> Result<Self> {
        Self::over(table, table.snapshot().files().await?, table.source().await?)
    }

    /// The rows of any `files`, read as `table` is.
    pub(crate) fn of_files(table: &Table, files: Files) -> Result<Self> {
        let files = Arc::new(files);
        Self::over(table, files.clone(), &source_of(table.snapshot(), files, table.runtime()))
    }

    fn over(table: &Table, files: Arc<Files>, source: &ParquetSource) -> Result<Self> {
        let places = Arc::new(Int64Array::from_iter_values(0..files.len() as i64));
        let mut source = source.with_column(FILE, Int64, VirtualColumn::PerFile(places));
        source = source.with_column(POSITION, Int64, VirtualColumn::Position);
        let mut columns = columns_of(&as_stored(source.clone())?);
        if let Some([id, version]) = table.snapshot().metadata().row_tracking_columns() {
            let from_log = |member| VirtualColumn::PerFile(files.numbers(member));
            source = source
                .with_column(BASE_ROW_ID, Int64, from_log("baseRowId"))
                .with_column(DEFAULT_VERSION, Int64, from_log("defaultRowCommitVersion"))
                .with_column(id, Int64, VirtualColumn::Stored)
                .with_column(version, Int64, VirtualColumn::Stored);
            columns.push(col(id).coalesce(col(BASE_ROW_ID) + col(POSITION)).alias(id));
            columns.push(col(version).coalesce(col(DEFAULT_VERSION)).alias(version));
        }
        let mut local_times = Vec::new();
        for (at, column) in table.schema().fields().iter().enumerate() {
            if let Some(texts) = files.local_partition_times(at) {
                let name = local_time_name(column.name());
                source = source.with_column(&name, Utf8View, VirtualColumn::PerFile(texts));
                local_times.push(col(name));
            }
        }
        columns.extend(local_times.clone());
        Ok(Self {
            table: table.clone(),
            files,
            source,
            columns,
            local_times,
            searches: ReadPredicates::default(),
        })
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
        for file in self.searches.may_match(&DeltaManifest(&*self.files))? {
            transaction.read_file(&self.files, file);
        }
        let searches = self.searches.clone();
        transaction.read_where(move |new| {
            !searches.may_match(&DeltaManifest(new)).is_ok_and(|it| it.is_empty())
        });
        Ok(())
    }

    /// A condition that is true of every row that those queries have looked for.
    pub(crate) fn search(&self) -> Expr {
        self.searches.by_row()
    }

    /// [`picked`](Self::picked) rows with their addresses first, and then all that tells them apart.
    pub(crate) fn identified(&self, picked: Plan) -> Result<Plan> {
        let mut columns = columns_of(&picked);
        columns.truncate(columns.len() - self.local_times.len());
        columns[..self.files.width() + 2].rotate_right(2);
        Ok(picked.project(columns)?)
    }

    /// Some rows of some files, as they are stored and in the order given.
    pub(crate) fn picked(
        &self,
        rows: impl IntoIterator<Item = (usize, PositionFilter)>,
    ) -> Result<Plan> {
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
        rows: impl IntoIterator<Item = (usize, PositionFilter)>,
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

/// The positions of some rows, by file.
#[derive(Default)]
pub(crate) struct Positions(pub(crate) BTreeMap<usize, RoaringTreemap>);

impl Positions {
    /// Returns false if the row was there already.
    pub(crate) fn insert(&mut self, file: i64, position: i64) -> bool {
        self.0.entry(file as usize).or_default().insert(position.cast_unsigned())
    }

    pub(crate) fn len(&self) -> u64 {
        self.0.values().map(RoaringTreemap::len).sum()
    }

    pub(crate) fn into_picks(self) -> impl Iterator<Item = (usize, PositionFilter)> {
        self.0.into_iter().map(|(file, rows)| (file, PositionFilter::Only(rows)))
    }

    pub(crate) fn into_exceptions(self) -> impl Iterator<Item = (usize, PositionFilter)> {
        self.0.into_iter().map(|(file, rows)| (file, PositionFilter::Except(rows)))
    }
}

/// A column of addresses, or of other numbers that a change has added.
pub(crate) fn numbers(batch: &RecordBatch, column: usize) -> &[i64] {
    batch.column(column).as_primitive::<Int64Type>().values()
}
