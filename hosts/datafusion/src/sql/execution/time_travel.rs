//! Time travel: opens the versions that a statement asks for.

use std::sync::Arc;
use std::time::SystemTime;

use chrono::DateTime;
use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::{
    DataType, Field, TimeUnit, TimestampMicrosecondType, UInt64Type,
};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::Expr;
use photic::{Table, Version};

use super::state::Execution;
use crate::sql::error::Error;
use crate::sql::syntax::as_of::{BY_TIME, BY_VERSION, TimeTravelClause, take_clauses};
use crate::sql::tables::{DeltaTable, Refresh};

/// Opens each version that `statement` asks for, and makes it read that.
pub(crate) async fn resolve(
    statement: &mut Statement,
    execution: &mut Execution<'_>,
) -> Result<(), Error> {
    for TimeTravelClause { table, clause, value, stand_in } in take_clauses(statement) {
        let named = DeltaTable::named(&table, execution.state())?;
        let newest = execution.version_of(&named).await?;
        let earlier = as_of(&newest, clause, value, execution).await?;
        let name = format!("{}@v{}", named.name(), earlier.version());
        let earlier =
            DeltaTable::new(&name, earlier, execution.session().engine.clone(), Refresh::Never);
        execution.add_private(&stand_in, Arc::new(earlier))?;
    }
    Ok(())
}

/// `table` as of `value`, which is a version or a time as `clause` says.
pub(crate) async fn as_of(
    table: &Table,
    clause: &str,
    value: Expr,
    execution: &mut Execution<'_>,
) -> Result<Table, Error> {
    Ok(match clause {
        BY_VERSION => table.at_version(version_of(value, execution).await?).await?,
        _ => table.at_timestamp(time_of(value, execution).await?).await?,
    })
}

pub(crate) async fn version_of(
    value: Expr,
    execution: &mut Execution<'_>,
) -> Result<Version, Error> {
    let version = execution.constant(value, Field::new(BY_VERSION, DataType::UInt64, false)).await;
    let version = version.map_err(|cause| misfit(BY_VERSION, "a count from 0", cause))?;
    Ok(version.as_primitive::<UInt64Type>().value(0))
}

pub(crate) async fn time_of(
    value: Expr,
    execution: &mut Execution<'_>,
) -> Result<SystemTime, Error> {
    let in_utc = DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()));
    let time = execution.constant(value, Field::new(BY_TIME, in_utc, false)).await;
    let example = "a time such as '2026-01-31 12:00:00'";
    let time = time.map_err(|cause| misfit(BY_TIME, example, cause))?;
    let time =
        DateTime::from_timestamp_micros(time.as_primitive::<TimestampMicrosecondType>().value(0));
    time.map(SystemTime::from).ok_or_else(|| Error::invalid(format!("{BY_TIME} needs {example}")))
}

/// Rewords an error of ours about a value, which speaks of a column. The host's own are clear.
fn misfit(clause: &str, wanted: &str, cause: Error) -> Error {
    match cause.to_string().contains(clause) {
        true => Error::invalid(format!("{clause} needs {wanted}; DESCRIBE HISTORY lists them")),
        false => cause,
    }
}
