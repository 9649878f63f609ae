//! The rows of the table. Its data files are empty, and the world remembers what each holds.
//! Statistics and deletion vectors are real.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::Int64Type;
use futures::future::BoxFuture;
use photic_txlog::{Files, Result, RowReader, RowVisitor};
use roaring::RoaringTreemap;

use super::oracle::Row;
use super::world::{Sabotage, World};

/// Each with its position in the file.
pub(super) async fn live_rows(
    world: &World,
    files: &Files,
    file: usize,
) -> Result<Vec<(u64, Row)>> {
    let mut deleted = RoaringTreemap::new();
    if let Some(read) = files.deleted_rows(file) {
        deleted = read.await?;
        world.note("vector read");
    }
    let rows = (0..).zip(world.rows_of(&files.path(file)?));
    Ok(rows.filter(|(position, _)| !deleted.contains(*position)).collect())
}

pub(super) fn keys_of(files: &Files, file: usize) -> RangeInclusive<u64> {
    let bound = |keys: &ArrayRef| {
        keys.as_primitive::<Int64Type>()
            .iter()
            .nth(file)
            .flatten()
            .expect("the statistics are lost") as u64
    };
    bound(&files.statistics(0).min)..=bound(&files.statistics(0).max)
}

/// Finds the rows of one key, or of all.
pub(super) struct Search(pub(super) Arc<World>, pub(super) Option<u64>);

impl RowReader for Search {
    fn read<'a>(
        &'a self,
        files: Files,
        positions: Vec<Option<RoaringTreemap>>,
        visit: &'a mut RowVisitor<'a>,
    ) -> BoxFuture<'a, Result<(), Box<dyn std::error::Error + Send + Sync>>> {
        let Self(world, key) = self;
        Box::pin(async move {
            world.note("rows compared");
            for (file, wanted) in positions.into_iter().enumerate() {
                let rows = match wanted {
                    Some(wanted) => {
                        let all = world.rows_of(&files.path(file)?);
                        wanted.iter().map(|at| (at, all[at as usize])).collect()
                    }
                    None if world.sabotage == Some(Sabotage::IgnoreWinnersRows) => Vec::new(),
                    None => live_rows(world, &files, file).await?,
                };
                for (position, row) in
                    rows.into_iter().filter(|(_, row)| key.is_none_or(|key| row.key == key))
                {
                    if visit(file, position, format!("{row:?}").as_bytes()).is_break() {
                        return Ok(());
                    }
                }
            }
            Ok(())
        })
    }
}
