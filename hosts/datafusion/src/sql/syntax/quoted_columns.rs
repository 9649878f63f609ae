//! A guard for changes. In Spark's SQL `"status"` is a string, so `DELETE FROM t WHERE "status" <> 'ok'`
//! would delete every row.

use datafusion::arrow::datatypes::Fields;
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, FunctionArg, FunctionArgExpr, FunctionArguments,
};
use photic::txlog::same_name;

use super::spark_text;
use crate::sql::error::Error;

/// Refuses a `condition` that tests the name of one of `columns`, as a string, against constants.
pub(crate) fn check(condition: &Expr, columns: &Fields) -> Result<(), Error> {
    let mut terms = vec![condition];
    while let Some(term) = terms.pop() {
        let operands: Vec<&Expr> = match term {
            Expr::BinaryOp { left, op: BinaryOperator::And | BinaryOperator::Or, right } => {
                terms.extend([&**left, right]);
                continue;
            }
            Expr::Nested(inner) | Expr::UnaryOp { expr: inner, .. } => {
                terms.push(inner);
                continue;
            }
            Expr::IsNull(value) | Expr::IsNotNull(value) => vec![value],
            Expr::BinaryOp { left, right, .. }
            | Expr::IsDistinctFrom(left, right)
            | Expr::IsNotDistinctFrom(left, right)
            | Expr::Like { expr: left, pattern: right, .. }
            | Expr::ILike { expr: left, pattern: right, .. } => vec![left, right],
            Expr::InList { expr, list, .. } => [&**expr].into_iter().chain(list).collect(),
            Expr::Between { expr, low, high, .. } => vec![expr, low, high],
            _ => continue,
        };
        let mut strings = Vec::new();
        if operands.into_iter().all(|it| is_constant(it, &mut strings))
            && let Some(name) =
                strings.iter().find(|it| columns.iter().any(|column| same_name(column.name(), it)))
        {
            let cause = format!(
                "a condition tests the string {}, so it is the same for every row",
                spark_text::string(name)
            );
            return Err(Error::invalid(format!(
                "{cause}; write the column as `{}`",
                name.replace('`', "``")
            )));
        }
    }
    Ok(())
}

/// Whether `expr` plainly reads no column. Adds its strings to `strings`.
fn is_constant(expr: &Expr, strings: &mut Vec<String>) -> bool {
    match expr {
        Expr::Value(value) => {
            strings.extend(value.clone().into_string());
            true
        }
        Expr::TypedString(_) | Expr::Interval(_) => true,
        Expr::Nested(inner) | Expr::UnaryOp { expr: inner, .. } | Expr::Cast { expr: inner, .. } => is_constant(inner, strings),
        Expr::Function(call) if let FunctionArguments::List(list) = &call.args => list.args.iter().all(|it| {
            matches!(it, FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) if is_constant(value, strings))
        }),
        _ => false,
    }
}
