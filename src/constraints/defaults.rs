//! A column's default, which is checked when it is declared.

use std::fmt::Display;

use arrow::datatypes::{DataType, Schema};
use photic_txlog::{Transaction, same_name};

use super::condition::evaluate;
use super::evaluator::RuleEvaluator;
use crate::{Error, Result};

/// Gives `column` the default `sql`, if that reads no column and its value fits.
pub(crate) fn set_default(
    transaction: &mut Transaction,
    column: &str,
    sql: &str,
    evaluator: &dyn RuleEvaluator,
) -> Result<()> {
    transaction.set_default(column, Some(sql))?;
    let mut columns = transaction.schema().fields().iter();
    let field = columns.find(|it| same_name(it.name(), column)).expect("it has the default");
    let misfit = |why: &dyn Display| {
        Error::invalid(format!("{sql} cannot be the default of `{column}`: {why}"))
    };
    let (to, no_columns) = (field.data_type(), Schema::empty().into());
    let written = evaluator
        .compile(sql, &no_columns)
        .map_err(|_| misfit(&"it is not a constant that Photic can compute; give one"))?;
    let from = written.bind(&no_columns)?.data_type().clone();
    // Spark refuses to insert into such a table.
    if (from == DataType::Boolean) != (*to == DataType::Boolean)
        && !from.is_null()
        && !to.is_string()
    {
        return Err(misfit(&"one is a BOOLEAN and the other is not; cast the value"));
    }
    let value = written.cast(to.clone()).bind(&no_columns).map_err(Error::from);
    value.and_then(|it| evaluate(&it, &[], 1)).map(drop).map_err(|why| misfit(&why))
}
