//! The word `DEFAULT` as the value of a column.

use datafusion::arrow::datatypes::Fields;
use datafusion::sql::sqlparser::ast::{Expr, Query, SelectItem, SetExpr};
use photic::Table;
use photic::txlog::same_name;

use crate::sql::error::Error;
use crate::sql::execution::Execution;
use crate::sql::syntax::build::null;
use crate::sql::syntax::parser::parse_all;

pub(super) fn is_default(value: &Expr) -> bool {
    matches!(value, Expr::Identifier(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case("DEFAULT"))
}

/// If `value` is that word, makes it the default of `column`, or NULL if that has none.
pub(super) fn fill(
    value: &mut Expr,
    column: &str,
    table: &Table,
    execution: &Execution<'_>,
) -> Result<(), Error> {
    let is_a_column = table.schema().fields().iter().any(|it| same_name(it.name(), "default"));
    // The log's expressions are in Spark's SQL.
    if !is_default(value) || is_a_column || execution.spark().is_none() {
        return Ok(());
    }
    let mut columns = table.snapshot().metadata().declared_columns().into_iter();
    *value = match columns.find(|it| same_name(&it.name, column)).and_then(|it| it.default) {
        Some(sql) => parse_all(&sql, execution.state(), |host| Ok(host.parser.parse_expr()?))?,
        None => null(),
    };
    Ok(())
}

/// Does so for each value that `query` lists for `columns`.
pub(super) fn fill_rows(
    query: &mut Query,
    columns: &Fields,
    table: &Table,
    execution: &Execution<'_>,
) -> Result<(), Error> {
    let rows: Vec<Vec<&mut Expr>> = match &mut *query.body {
        SetExpr::Values(values) => {
            values.rows.iter_mut().map(|row| row.content.iter_mut().collect()).collect()
        }
        // The items after a `*` are for columns that are not known yet.
        SetExpr::Select(select) => vec![select.projection.iter_mut().map_while(value_of).collect()],
        _ => Vec::new(),
    };
    let mut cells = rows.into_iter().flat_map(|row| row.into_iter().zip(columns));
    cells.try_for_each(|(cell, column)| fill(cell, column.name(), table, execution))
}

fn value_of(item: &mut SelectItem) -> Option<&mut Expr> {
    match item {
        SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => Some(expr),
        _ => None,
    }
}
