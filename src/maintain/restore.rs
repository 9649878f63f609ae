//! RESTORE: returns a table to an earlier version.

use photic_txlog::{Operation, Transaction, Version};

use super::row_counts;
use crate::write::{Counts, live_rows};
use crate::{Result, Table, WriteOptions, Written};

pub(super) async fn run(
    table: &Table,
    version: Version,
    is_forced: bool,
    options: &WriteOptions,
) -> Result<Written> {
    options.check_no_definition()?;
    let earlier = table.at_version(version).await?;
    let mut transaction = Transaction::begin(table.snapshot())?;
    let (back, gone) = match is_forced {
        true => transaction.force_restore(earlier.snapshot()).await?,
        false => transaction.restore(earlier.snapshot()).await?,
    };
    row_counts::fill_in(&mut transaction, table.snapshot().location()).await?;
    let (then, now) = futures::try_join!(earlier.snapshot().files(), table.snapshot().files())?;
    let counts = Counts {
        inserted: back.iter().filter_map(|&file| live_rows(&then, file)).sum(),
        deleted: gone.iter().filter_map(|&file| live_rows(&now, file)).sum(),
        files_added: back.len(),
        files_removed: gone.len(),
        ..Counts::default()
    };
    let operation = Operation::new("RESTORE")
        .with_parameter("version", version.to_string())
        .with_metric("numRestoredFiles", back.len() as u64)
        .with_metric("numRemovedFiles", gone.len() as u64);
    Written::commit(table, transaction, operation, counts, options).await
}
