//! Evaluates a table's rules, which the log holds in Spark's SQL.
//!
//! Every writer of a table must agree on what they mean. So an expression is [`respell`]ed into
//! DataFusion's dialect only as far as the two compute the same, and anything else is refused.

mod arithmetic;
mod coercion;
mod patterns;
mod respell;
mod typed;

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{EmptyRelation, LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::SessionContext;
use datafusion::sql::sqlparser::ast::ExprWithAlias;
use datafusion::sql::sqlparser::dialect::{MySqlDialect, SparkSqlDialect};
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};
use photic::RuleEvaluator;

use super::coercion::coerce;
use super::error::Error;
use super::functions::now::state_for_a_statement;
use super::syntax::chains;
use crate::embed::rewrite::analyzer::analyze;
use crate::embed::rewrite::optimizer;
use crate::embed::translate::Translator;

pub(super) struct SparkRules(pub(super) SessionContext);

impl RuleEvaluator for SparkRules {
    fn compile(
        &self,
        sql: &str,
        columns: &SchemaRef,
    ) -> Result<photic::Expr, Box<dyn std::error::Error + Send + Sync>> {
        Ok(self.translate(sql, columns)?)
    }
}

impl SparkRules {
    fn translate(&self, sql: &str, columns: &SchemaRef) -> Result<photic::Expr, Error> {
        // MySQL's quotes and backslashes are Spark's, and the parser's own Spark dialect lacks those.
        let tokens = Tokenizer::new(&MySqlDialect {}, sql).tokenize_with_location();
        let tokens = tokens.map_err(ParserError::from)?;
        chains::check(&tokens)?;
        let mut parser = Parser::new(&SparkSqlDialect).with_tokens_with_locations(tokens);
        let expr = respell::for_host(parser.parse_expr()?, columns)?;
        parser.expect_token(&Token::EOF)?;

        let (state, schema) =
            (state_for_a_statement(&self.0), DFSchema::try_from(columns.clone())?);
        let expr = state
            .create_logical_expr_from_sql_expr(ExprWithAlias { expr, alias: None }, &schema)?;
        let expr = typed::as_spark(expr, &schema)?;
        let rows = EmptyRelation { produce_one_row: false, schema: Arc::new(schema.clone()) };
        let plan = LogicalPlanBuilder::from(LogicalPlan::EmptyRelation(rows))
            .project([expr.alias("rule")])?;
        let plan = analyze(plan.build()?, coerce)?;
        let plan = state.analyzer().execute_and_check(plan, state.config_options(), |_, _| {})?;
        let plan = optimizer::for_every_query().optimize(plan, &state, |_, _| {})?;

        let expr = plan.expressions().swap_remove(0);
        if expr.exists(|node| typed::spells_unlike_spark(node, &schema))? {
            return Err(respell::unknown("the text of a float or a time"));
        }
        let ours = Translator::new(state.execution_props()).lone_expr(&expr, &schema);
        ours.map(Into::into).ok_or_else(|| respell::unknown(sql))
    }
}

impl fmt::Debug for SparkRules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SparkRules")
    }
}
