//! A column's default, which is checked when it is declared.

use arrow::datatypes::Schema;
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
    let misfit =
        |why: String| Error::invalid(format!("{sql} cannot be the default of `{column}`: {why}"));
    let no_columns = Schema::empty().into();
    let value = evaluator.compile(sql, &no_columns).map_err(|why| misfit(why.to_string()))?;
    let value = value.cast(field.data_type().clone()).bind(&no_columns).map_err(Error::from);
    value.and_then(|it| evaluate(&it, &[], 1)).map(drop).map_err(|why| misfit(why.to_string()))
}
