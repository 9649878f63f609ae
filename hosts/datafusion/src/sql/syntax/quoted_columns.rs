//! A guard for changes. In Spark's SQL `"status"` is a string, so `DELETE FROM t WHERE "status" <> 'ok'`
//! would delete every row.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::arrow::datatypes::Fields;
use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr, Query, VisitorMut};
use photic::txlog::same_name;

use super::spark_text;
use super::walk::{CONTINUE, walk_expr};
use crate::sql::error::Error;

/// Refuses a `condition` with a term that names no column, but has the name of one of `columns` as a string.
pub(crate) fn check(condition: &Expr, columns: &Fields) -> Result<(), Error> {
    let mut terms = vec![condition];
    while let Some(term) = terms.pop() {
        let mut leaves = Leaves::default();
        match term {
            Expr::BinaryOp { left, op: BinaryOperator::And | BinaryOperator::Or, right } => {
                terms.extend([&**left, right])
            }
            Expr::Nested(inner) | Expr::UnaryOp { expr: inner, .. } => terms.push(inner),
            _ => walk_expr(&mut term.clone(), &mut leaves),
        }
        let is_column =
            |name: &&String| columns.iter().any(|column| same_name(column.name(), name));
        if let Some(name) = leaves.strings.iter().find(is_column).filter(|_| !leaves.has_name) {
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

/// Those outside any subquery.
#[derive(Default)]
struct Leaves {
    strings: Vec<String>,
    has_name: bool,
    depth: usize,
}

impl VisitorMut for Leaves {
    type Break = Infallible;

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<Infallible> {
        self.depth += 1;
        CONTINUE
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Infallible> {
        self.depth -= 1;
        CONTINUE
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        match expr {
            _ if self.depth > 0 => {}
            Expr::Value(value) => self.strings.extend(value.clone().into_string()),
            Expr::Identifier(_) | Expr::CompoundIdentifier(_) => self.has_name = true,
            _ => {}
        }
        CONTINUE
    }
}
