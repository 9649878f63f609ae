//! The table functions that read a log or run a statement, which DataFusion's planner cannot wait for.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, Ident, TableAlias, TableFactor, VisitorMut,
};
use photic::Plan;

use super::change_feed;
use super::state::Execution;
use crate::sql::error::Error;
use crate::sql::syntax::build::private_name;
use crate::sql::syntax::mentions::lower_parts;
use crate::sql::syntax::shorthand::ROWS_OF;
use crate::sql::syntax::walk::{CONTINUE, walk};

/// Makes each call in `statement` the name of a table that only this statement's catalog has.
pub(super) async fn resolve(
    statement: &mut Statement,
    execution: &mut Execution<'_>,
) -> Result<(), Error> {
    let mut calls = Calls::default();
    walk(statement, &mut calls);
    for (number, (function, arguments)) in calls.0.into_iter().enumerate() {
        let name = stand_in(function, number);
        let rows = if function == ROWS_OF {
            rows_of(&arguments, execution).await?
        } else {
            let (table, changes) = change_feed::changes(arguments, execution).await?;
            execution.note_feed(&name, table);
            changes
        };
        execution.add_private(&name, execution.session().engine.of_plan(rows))?;
    }
    Ok(())
}

async fn rows_of(arguments: &[FunctionArg], execution: &Execution<'_>) -> Result<Plan, Error> {
    let describes =
        |text: &String| ["DESC", "SHOW"].iter().any(|it| text.to_uppercase().starts_with(it));
    let text = match arguments {
        [FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Value(text)))] => {
            text.clone().into_string()
        }
        _ => None,
    };
    let text = text
        .filter(describes)
        .ok_or_else(|| Error::invalid("this is no subquery; give a SELECT, DESCRIBE or SHOW"))?;
    let mut rows = execution.session().sql(&text).await?;
    let batches = rows.collect_batches().await?;
    Ok(Plan::from_batches(rows.schema().clone(), batches)?)
}

fn stand_in(function: &str, number: usize) -> String {
    format!("{function} {number}")
}

#[derive(Default)]
struct Calls(Vec<(&'static str, Vec<FunctionArg>)>);

impl VisitorMut for Calls {
    type Break = Infallible;

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Infallible> {
        if let TableFactor::Table { name, alias, args, .. } = factor
            && let Some(function) =
                [change_feed::FUNCTION, ROWS_OF].into_iter().find(|it| lower_parts(name) == [*it])
            && let Some(arguments) = args.take()
        {
            *name = private_name(&stand_in(function, self.0.len()));
            self.0.push((function, arguments.args));
            let (name, columns) = (Ident::new(function), Vec::new());
            alias.get_or_insert(TableAlias { explicit: true, name, columns, at: None });
        }
        CONTINUE
    }
}
