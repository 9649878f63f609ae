//! Takes rows out of a table, by their addresses.
//!
//! A file that keeps some of its rows is handled in one of two ways:
//!
//! - **merge-on-read**, if the table asks for deletion vectors: the file stays, and gets one;
//! - **copy-on-write**: it is removed, and those rows are copied to a file of their own, so the
//!   table keeps its layout.

use std::collections::BTreeMap;

use arrow::array::Array;
use futures::TryStreamExt;
use photic_operators::{Executor, Expr, col, count_all};
use photic_scan::PositionFilter;
use photic_txlog::{Files, Transaction};
use roaring::RoaringTreemap;

use super::pipeline::{Pipeline, RowAction};
use super::row_reader::SearchedRows;
use super::written::Counts;
use crate::Result;
use crate::constraints::Condition;
use crate::read::{AddressedRows, FILE, POSITION, Positions, numbers};

/// The rows that a change takes out. None is in two of these.
pub(crate) struct Removal {
    pub(crate) table: AddressedRows,
    /// Files of which every row is deleted, if the log alone has chosen them and no row was searched.
    whole: Option<Vec<usize>>,
    pub(crate) deleted: Positions,
    /// Rows whose new forms are written.
    pub(crate) updated: Positions,
}

impl Removal {
    pub(crate) fn new(table: AddressedRows) -> Self {
        let (whole, deleted, updated) = Default::default();
        Self { table, whole, deleted, updated }
    }

    pub(crate) fn of_all(table: AddressedRows, transaction: &mut Transaction) -> Self {
        transaction.read_all();
        Self { whole: Some((0..table.files.len()).collect()), ..Self::new(table) }
    }

    pub(crate) async fn of_matching(
        table: AddressedRows,
        condition: &Condition,
        transaction: &mut Transaction,
        executor: &Executor,
    ) -> Result<Self> {
        if let Some(whole) = condition.matching_partitions(&table.files)? {
            let condition = condition.clone();
            transaction.read_where(move |new| {
                !condition.matching_partitions(new).is_ok_and(|it| it == Some(Vec::new()))
            });
            return Ok(Self { whole: Some(whole), ..Self::new(table) });
        }
        let search =
            table.searched(Positions::default())?.filter(Expr::from(condition.expr.clone()))?;
        let mut found = executor.run(&search.project([col(FILE), col(POSITION)])?)?;
        let mut removal = Self::new(table);
        while let Some(batch) = found.try_next().await? {
            for (&file, &position) in numbers(&batch, 0).iter().zip(numbers(&batch, 1)) {
                removal.deleted.insert(file, position);
            }
        }
        removal.table.record_searches(transaction)?;
        Ok(removal)
    }

    /// Whether a file that loses rows may keep others. The change feed cannot be told from adds
    /// and removes then.
    pub(crate) fn splits_files(&self) -> bool {
        let files = &self.table.files;
        let is_split = |(&file, rows): (&usize, &RoaringTreemap)| {
            live_rows(files, file).is_none_or(|live| rows.len() < live)
        };
        !self.updated.0.is_empty() || self.deleted.0.iter().any(is_split)
    }

    /// Records the removal in `transaction`, and writes what follows from it.
    pub(crate) async fn apply(
        self,
        transaction: &mut Transaction,
        pipeline: &mut Pipeline<'_>,
        executor: &Executor,
    ) -> Result<Counts> {
        let needs_feed = self.splits_files() && transaction.has_change_feed();
        let deleted_whole = self.rows_in_whole(executor).await?;
        let Self { table, whole, deleted, updated } = self;
        let (files, was_searched, whole) =
            (&table.files, whole.is_none(), whole.unwrap_or_default());
        let mut counts = Counts {
            deleted: deleted_whole + deleted.len(),
            updated: updated.len(),
            ..Counts::default()
        };

        let mut copied = deleted.0.clone();
        updated.0.iter().for_each(|(&file, rows)| *copied.entry(file).or_default() |= rows);
        let gets_vector = |&file: &usize, rows: &mut RoaringTreemap| {
            transaction.writes_vectors() && live_rows(files, file) > Some(rows.len())
        };
        let hidden: BTreeMap<_, _> = copied.extract_if(.., gets_vector).collect();
        (counts.files_removed, counts.vectors) = (whole.len() + copied.len(), hidden.len());
        whole.iter().chain(copied.keys()).try_for_each(|&file| transaction.remove(files, file))?;
        transaction.delete_rows(files, hidden).await?;

        // New rows may come from anywhere, and would widen the bounds of a file that they joined.
        if copied.len() > 1 {
            pipeline.end_files().await?;
        }
        let kept = copied.into_iter().map(|(file, rows)| (file, PositionFilter::Except(rows)));
        let kept = executor.run(&table.picked_with(kept, col(FILE))?)?;
        counts.copied = pipeline.copy(kept.err_into(), |file| file as usize).await?;

        if was_searched && counts.copied == 0 {
            let (table, search, executor) = (table.table.clone(), table.search(), executor.clone());
            transaction.resolve_by_row(SearchedRows { table, search, executor });
        }
        if needs_feed || pipeline.has_fed() {
            let whole = whole.into_iter().map(|file| (file, PositionFilter::All));
            let deleted = table.picked(whole.chain(deleted.into_picks()))?;
            let updated = table.picked(updated.into_picks())?;
            for (action, rows) in [(RowAction::Deleted, deleted), (RowAction::Replaced, updated)] {
                let rows = executor.run(&table.untracked(rows)?)?;
                pipeline.write(rows.err_into().map_ok(|batch| (action, batch))).await?;
            }
        }
        Ok(counts)
    }

    /// From the log where it says, and else from the footers.
    async fn rows_in_whole(&self, executor: &Executor) -> Result<u64> {
        let files = &self.table.files;
        let known: u64 =
            self.whole.iter().flatten().filter_map(|&file| live_rows(files, file)).sum();
        let unknown = self.whole.iter().flatten().filter(|&&file| live_rows(files, file).is_none());
        let unknown: Vec<_> = unknown.map(|&file| (file, PositionFilter::All)).collect();
        if unknown.is_empty() {
            return Ok(known);
        }
        let count = self.table.picked(unknown)?.aggregate([], [count_all()])?;
        let count: Vec<_> = executor.run(&count)?.try_collect().await?;
        Ok(known + count.iter().flat_map(|batch| numbers(batch, 0)).sum::<i64>().cast_unsigned())
    }
}

pub(crate) fn live_rows(files: &Files, file: usize) -> Option<u64> {
    let counts = files.row_counts();
    counts.is_valid(file).then(|| counts.value(file).cast_unsigned())
}
