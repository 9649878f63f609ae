//! Counts the rows of files that have no statistics, so that row tracking can give them ids.

use arrow::datatypes::Schema;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStoreExt;
use photic_scan::ParquetSource;
use photic_store::{Location, runtime};
use photic_txlog::Transaction;

use crate::{Error, ErrorKind, Result};

/// Files that are looked for at once.
const CONCURRENT_REQUESTS: usize = 64;

/// Reads the counts that `change`, to the table at `location`, lacks from the files' footers.
pub(super) async fn fill_in(change: &mut Transaction, location: &Location) -> Result<()> {
    let paths = change.uncounted_files().await?;
    if paths.is_empty() {
        return Ok(());
    }
    let files = stream::iter(paths).map(|path| async move {
        location.store().head(&path).await.map_err(|cause| {
            let file = location.describe(&path);
            Error::new(ErrorKind::Storage, format!("cannot count the rows of {file}: {cause}"))
        })
    });
    let files = files.buffered(CONCURRENT_REQUESTS).try_collect().await?;
    let source = ParquetSource::unpartitioned(location, files, runtime::current()?).await?;
    change.set_row_counts(source.summarize(&Schema::empty())?.iter().map(|file| file.rows));
    Ok(())
}
