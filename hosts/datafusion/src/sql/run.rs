//! A session's entry points: SQL text in, rows out.

use datafusion::arrow::datatypes::SchemaRef;
use futures::future::BoxFuture;

use super::error::Error;
use super::execution::Execution;
use super::rows::Rows;
use super::session::Session;
use super::statement::Statement;
use super::syntax::parser::parse_all;

impl Session {
    /// Runs one statement. A query runs as its rows are read, and a change is committed before
    /// this returns. See [`split_script`](crate::split_script) for several.
    pub async fn sql(&self, sql: &str) -> Result<Rows, Error> {
        self.run(sql).await
    }

    /// Reads a condition on the columns of `schema`, for [`photic::WriteOptions::replace_where`].
    pub async fn predicate(&self, schema: &SchemaRef, sql: &str) -> Result<photic::Expr, Error> {
        let mut execution = Execution::new(self);
        let condition = parse_all(sql, execution.state(), |host| Ok(host.parser.parse_expr()?))?;
        execution.predicate("target", schema, condition).await
    }

    /// A future is compiled by each crate that polls it. Behind a box it is compiled once, here.
    fn run<'a>(&'a self, sql: &'a str) -> BoxFuture<'a, Result<Rows, Error>> {
        Box::pin(async move {
            let mut execution = Execution::new(self);
            execution.start_lineage(None, sql)?;
            let outcome = async {
                #[cfg(feature = "unity")]
                if let Some(rows) = super::statement::unity::prepare(sql, &mut execution).await? {
                    return Ok(rows);
                }
                Statement::parse(sql, execution.state())?.run(&mut execution).await
            };
            let outcome = outcome.await;
            execution.finish(outcome)
        })
    }
}
