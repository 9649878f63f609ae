//! Takes out of a table the rows that an overwrite replaces.
//!
//! Files are removed whole. One that also holds rows outside the predicate has those copied to the
//! new files, and one that holds no row inside it is left alone, whatever its statistics allowed.

use futures::{Stream, StreamExt, TryStreamExt, stream};
use photic_kernels::{Expr, lit};
use photic_operators::Executor;
use photic_scan::{ParquetSource, may_match};
use photic_txlog::{Files, Transaction};

use super::condition::Condition;
use crate::arrow::array::RecordBatch;
use crate::table::plan_over;
use crate::{Error, ErrorKind, Result, Table};

/// Files searched at once: enough to hide an object store's latency.
const CONCURRENT_SEARCHES: usize = 16;

/// What has been removed in a transaction.
#[derive(Default)]
pub(super) struct Removal {
    pub(super) files: usize,
    /// The removed files that hold rows to keep, and which rows those are.
    kept: Option<(ParquetSource, Expr)>,
}

/// How many of a file's rows meet a condition.
#[derive(Clone, Copy, PartialEq)]
enum Share {
    None,
    Some,
    All,
}

impl Removal {
    pub(super) async fn of_all(table: &Table, transaction: &mut Transaction) -> Result<Self> {
        transaction.check_removal()?;
        transaction.read_all();
        let files = table.snapshot().files().await?;
        (0..files.len()).try_for_each(|file| transaction.remove(&files, file))?;
        Ok(Self { files: files.len(), kept: None })
    }

    pub(super) async fn of_matching(
        table: &Table,
        condition: &Condition,
        transaction: &mut Transaction,
        executor: &Executor,
    ) -> Result<Self> {
        transaction.check_removal()?;
        let expr = condition.expr.clone();
        transaction
            .read_where(move |added| may_match(added, &expr).map_or(true, |m| !m.is_empty()));

        let (files, source) = (table.snapshot().files().await?, table.source().await?);
        let shares = match shares_by_partition(&files, condition)? {
            Some(shares) => shares,
            None => {
                let search = |file| async move {
                    Ok::<_, Error>((
                        file,
                        search(&source.only(&[file]), condition, executor).await?,
                    ))
                };
                let searches = stream::iter(may_match(&files, &condition.expr)?).map(search);
                searches.buffered(CONCURRENT_SEARCHES).try_collect().await?
            }
        };
        let (mut removed, mut mixed) = (0, Vec::new());
        for (file, share) in shares {
            transaction.read_file(&files, file);
            if share != Share::None {
                transaction.remove(&files, file)?;
                removed += 1;
            }
            mixed.extend((share == Share::Some).then_some(file));
        }
        if mixed.is_empty() {
            return Ok(Self { files: removed, kept: None });
        }
        if transaction.has_change_feed() {
            // Without change files, the feed would show each copied row as deleted and inserted.
            let cause = format!(
                "{} has writer feature `changeDataFeed`, and `{}` holds for only part of a file",
                table.snapshot().location(),
                condition.text
            );
            let message = format!("{cause}; replace whole partitions");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        Ok(Self { files: removed, kept: Some((source.only(&mixed), outside(condition))) })
    }

    /// The rows of the removed files that must be written again.
    pub(super) fn kept_rows(
        &self,
        executor: &Executor,
    ) -> Result<impl Stream<Item = Result<RecordBatch>> + use<>> {
        let read = |(source, filter): &(ParquetSource, Expr)| {
            Ok::<_, Error>(executor.run(&plan_over(source)?.filter(filter.clone())?)?)
        };
        Ok(stream::iter(self.kept.as_ref().map(read).transpose()?).flatten().err_into())
    }
}

/// FALSE or NULL.
fn outside(condition: &Condition) -> Expr {
    !Expr::from(condition.expr.clone()).coalesce(lit(false))
}

/// The files that match, if the condition reads only partition columns. No file is opened.
fn shares_by_partition(
    files: &Files,
    condition: &Condition,
) -> Result<Option<Vec<(usize, Share)>>> {
    let values = condition.columns.iter().map(|&at| Ok(files.partition_values(at)?.cloned()));
    let Some(values) = values.collect::<Result<Option<Vec<_>>>>()? else { return Ok(None) };
    let matching = condition.holds(&values, files.len())?;
    Ok(Some(matching.set_indices().map(|file| (file, Share::All)).collect()))
}

async fn search(file: &ParquetSource, condition: &Condition, executor: &Executor) -> Result<Share> {
    Ok(if !has_row(file, condition.expr.clone().into(), executor).await? {
        Share::None
    } else if has_row(file, outside(condition), executor).await? {
        Share::Some
    } else {
        Share::All
    })
}

async fn has_row(file: &ParquetSource, filter: Expr, executor: &Executor) -> Result<bool> {
    let first = plan_over(file)?.filter(filter)?.project([lit(true)])?.limit(1)?;
    let batches: Vec<_> = executor.run(&first)?.try_collect().await?;
    Ok(batches.iter().any(|batch| batch.num_rows() > 0))
}
