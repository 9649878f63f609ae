//! FSCK REPAIR TABLE: drops from the log the data files that are gone from the store.

use futures::future::OptionFuture;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStoreExt;
use photic_txlog::{Files, Operation, Transaction};

use crate::write::{Counts, live_rows};
use crate::{Error, ErrorKind, Result, Table, WriteOptions, Written};

/// Files that are looked for at once.
const CONCURRENT_CHECKS: usize = 64;

/// Those of `files` that the store says it does not have. Any other answer is an error.
pub(super) async fn missing(table: &Table, files: &Files) -> Result<Vec<usize>> {
    let location = table.snapshot().location();
    let check = |file| async move {
        let path = files.path(file)?;
        match location.store().head(&path).await {
            // Without its vector, to keep the file would bring deleted rows back, and to drop it lose others.
            Ok(_) => match OptionFuture::from(files.deleted_rows(file)).await {
                None | Some(Ok(_)) => Ok(None),
                Some(Err(cause)) => {
                    let cause = format!("FSCK cannot mend a deletion vector ({cause})");
                    Err(Error::new(
                        ErrorKind::Corrupt,
                        format!("{cause}; RESTORE an earlier version"),
                    ))
                }
            },
            Err(object_store::Error::NotFound { .. }) => Ok(Some(file)),
            Err(cause) => {
                let cause = format!("cannot tell if {} exists: {cause}", location.describe(&path));
                Err(Error::new(ErrorKind::Storage, format!("{cause}; check your access")))
            }
        }
    };
    let all = stream::iter(0..files.len()).map(check).buffered(CONCURRENT_CHECKS);
    Ok(all.try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
}

pub(super) async fn run(table: &Table, options: &WriteOptions) -> Result<Written> {
    options.check_no_definition()?;
    let (mut transaction, files) =
        (Transaction::begin(table.snapshot())?, table.snapshot().files().await?);
    let gone = missing(table, &files).await?;
    gone.iter().try_for_each(|&file| transaction.remove(&files, file))?;
    let counts = Counts {
        deleted: gone.iter().filter_map(|&file| live_rows(&files, file)).sum(),
        files_removed: gone.len(),
        ..Counts::default()
    };
    let operation = Operation::new("FSCK").with_metric("numRemovedFiles", gone.len() as u64);
    Written::commit(table, transaction, operation, counts, options).await
}
