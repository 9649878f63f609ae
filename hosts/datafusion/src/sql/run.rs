//! A session's entry points: SQL text in, rows out.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::common::{ScalarValue, TableReference};
use datafusion::datasource::ViewTable;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::ast::Ident;
use futures::future::BoxFuture;

use super::bind::COMPOSED;
use super::error::Error;
use super::execution::{Execution, Losses};
use super::rows::Rows;
use super::session::Session;
use super::statement::Statement;
use super::syntax::build::{as_statement, select_all};
use super::syntax::markers;
use super::syntax::parser::parse_all;
use super::tables::is_view;

/// The values of a statement's markers.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Parameters(BTreeMap<String, ScalarValue>);

impl Parameters {
    /// None yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives `:name` a value.
    pub fn named(mut self, name: &str, value: impl Into<ScalarValue>) -> Self {
        self.0.insert(name.to_lowercase(), value.into());
        self
    }

    /// Gives the `nth` `?` a value, counting from 1. `$1` is another way to write the first.
    pub fn nth(self, nth: usize, value: impl Into<ScalarValue>) -> Self {
        self.named(&nth.to_string(), value)
    }
}

impl Session {
    /// Runs one statement. A query runs as its rows are read, and a change is committed before
    /// this returns. See [`split_script`](crate::split_script) for several.
    pub async fn sql(&self, sql: &str) -> Result<Rows, Error> {
        self.sql_with(sql, &Parameters::new()).await
    }

    /// The same, with values for its markers. They are bound as values, and never become SQL.
    pub async fn sql_with(&self, sql: &str, parameters: &Parameters) -> Result<Rows, Error> {
        self.run(sql, parameters).await
    }

    /// The names of the markers in `sql`, in order. A `?` has its number.
    pub fn markers(&self, sql: &str) -> Result<Vec<String>, Error> {
        parse_all(sql, &self.context.state(), |host| Ok(markers::of(&mut host.parser)))
    }

    /// Whether `name` is a view's, which would hide a table that was [registered](Self::register) as it.
    pub async fn has_view(&self, name: &str) -> Result<bool, Error> {
        self.follow_warehouse().await?;
        Ok(is_view(&vec![Ident::new(name)].into(), &self.context.state()))
    }

    /// Whether a call of `name`, in lower case, would never reach a scalar UDF of that name.
    pub fn reserves_function(&self, name: &str) -> bool {
        let (spark, state) = (photic_expr::Dialect::spark(), self.context.state());
        spark.has_function(name)
            || spark.aggregate(name).is_ok()
            || COMPOSED.contains(&name)
            || state.aggregate_functions().contains_key(name)
            || state.window_functions().contains_key(name)
    }

    /// The table or the view of this name, for a plan to give to [`run_plan`](Self::run_plan).
    pub async fn table(&self, name: &TableReference) -> Result<Arc<dyn TableProvider>, Error> {
        self.follow_warehouse().await?;
        let name: Vec<_> =
            name.to_vec().into_iter().map(|part| Ident::with_quote('"', part)).collect();
        let (plan, _) = Execution::new(self).plan(as_statement(select_all(name.into())?)).await?;
        Ok(Arc::new(ViewTable::new(plan, None)))
    }

    /// Runs one of DataFusion's logical plans, whose functions mean what they do in DataFusion.
    pub async fn run_plan(&self, plan: LogicalPlan) -> Result<Rows, Error> {
        let mut execution = Execution::new(self);
        let outcome = execution.run_plan(plan).await;
        execution.finish(outcome)
    }

    /// Reads a condition on the columns of `schema`, for [`photic::WriteOptions::replace_where`].
    pub async fn predicate(&self, schema: &SchemaRef, sql: &str) -> Result<photic::Expr, Error> {
        let mut execution = Execution::new(self);
        let condition = parse_all(sql, execution.state(), |host| Ok(host.parser.parse_expr()?))?;
        execution.predicate("target", schema, condition).await
    }

    /// A future is compiled by each crate that polls it. Behind a box it is compiled once, here.
    fn run<'a>(
        &'a self,
        sql: &'a str,
        parameters: &'a Parameters,
    ) -> BoxFuture<'a, Result<Rows, Error>> {
        Box::pin(async move {
            self.follow_warehouse().await?;
            let mut execution = Execution::new(self);
            execution.start_lineage(None, sql)?;
            let mut losses = Losses::default();
            loop {
                let started = Instant::now();
                let outcome = attempt(sql, parameters, &mut execution).await;
                if let Err(error) = &outcome
                    && let Some(again) =
                        execution.again(error, started.elapsed(), &mut losses).await
                {
                    execution = again;
                } else {
                    return execution.finish(outcome);
                }
            }
        })
    }
}

async fn attempt(
    sql: &str,
    parameters: &Parameters,
    execution: &mut Execution<'_>,
) -> Result<Rows, Error> {
    execution.change_settings(|it| it.parameters = parameters.0.clone());
    execution.watch_quotes(sql);
    #[cfg(feature = "unity")]
    if let Some(rows) = super::statement::unity::prepare(sql, execution).await? {
        return Ok(rows);
    }
    execution.open_targets(sql).await?;
    Statement::parse(sql, execution.state())?.run(execution).await
}
