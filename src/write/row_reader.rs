//! Reads the rows that other writers have changed, so that a commit can settle its conflicts by row.

use arrow::row::{RowConverter, SortField};
use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt, TryStreamExt};
use photic_operators::{Executor, Expr};
use photic_scan::PositionFilter;
use photic_txlog::{Files, RowReader, RowVisitor};
use roaring::RoaringTreemap;

use crate::read::{AddressedRows, numbers};
use crate::{Result, Table};

/// The rows of a table's files for which `search` is true.
pub(crate) struct SearchedRows {
    pub(crate) table: Table,
    pub(crate) search: Expr,
    pub(crate) executor: Executor,
}

impl SearchedRows {
    async fn visit(
        &self,
        files: Files,
        positions: Vec<Option<RoaringTreemap>>,
        visit: &mut RowVisitor<'_>,
    ) -> Result<()> {
        let rows = AddressedRows::of_files(&self.table, files)?;
        let picks =
            positions.into_iter().map(|it| it.map_or(PositionFilter::All, PositionFilter::Only));
        let found =
            rows.identified(rows.picked(picks.enumerate())?.filter(self.search.clone())?)?;
        let types = found.schema().fields()[2..].iter().map(|it| it.data_type().clone());
        let converter = RowConverter::new(types.map(SortField::new).collect())?;
        let mut batches = self.executor.run(&found)?;
        while let Some(batch) = batches.try_next().await? {
            let values = converter.convert_columns(&batch.columns()[2..])?;
            for ((&file, &position), row) in
                numbers(&batch, 0).iter().zip(numbers(&batch, 1)).zip(&values)
            {
                if visit(file as usize, position.cast_unsigned(), row.data()).is_break() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}

impl RowReader for SearchedRows {
    fn read<'a>(
        &'a self,
        files: Files,
        positions: Vec<Option<RoaringTreemap>>,
        visit: &'a mut RowVisitor<'a>,
    ) -> BoxFuture<'a, Result<(), Box<dyn std::error::Error + Send + Sync>>> {
        self.visit(files, positions, visit).err_into().boxed()
    }
}
