//! DROP FEATURE: rewrites the files that need a feature, and then takes it out of the protocol.

use photic_txlog::{NeedingFeature, Operation, Transaction};

use super::optimize::{self, Optimize};
use crate::write::Counts;
use crate::{Error, Result, Table, WriteOptions, Written};

pub(super) async fn run(
    table: &Table,
    feature: &str,
    truncates_history: bool,
    options: &WriteOptions,
) -> Result<Written> {
    options.check_no_definition()?;
    if truncates_history && !feature.eq_ignore_ascii_case("checkpointProtection") {
        let cause = format!("`{feature}` is dropped with the history intact");
        return Err(Error::invalid(format!("{cause}; leave out TRUNCATE HISTORY")));
    }
    let operation = Operation::new("DROP FEATURE")
        .with_parameter("featureName", feature)
        .with_parameter("truncateHistory", truncates_history.to_string());
    let (mut transaction, first) =
        (Transaction::begin(table.snapshot())?, options.for_maintenance());
    let cleaned = match transaction.stop_using(feature)? {
        NeedingFeature::None => {
            Written::commit(table, transaction, operation.clone(), Counts::default(), &first)
                .await?
        }
        files => {
            let how = Optimize::purge().full(files == NeedingFeature::All);
            optimize::rewrite(table, transaction, &how, &first).await?
        }
    };
    let table = cleaned.table();
    table.checkpoint().await?;
    if truncates_history {
        table.snapshot().log().truncate_history().await?;
    }
    let mut transaction = Transaction::begin(table.snapshot())?;
    transaction.drop_feature(feature).await?;
    let mut dropped =
        Written::commit(table, transaction, operation, Counts::default(), options).await?;
    if let Err(error) = dropped.table().checkpoint().await {
        dropped.warn(format!("no checkpoint was written: {error}"));
    }
    Ok(dropped)
}
