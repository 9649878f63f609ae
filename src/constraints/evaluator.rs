//! What gives meaning to the SQL of a table's rules.

use std::fmt::Debug;

use arrow::datatypes::SchemaRef;
use photic_expr::{Dialect, Expr};

use super::spark_sql;

/// Gives meaning to the SQL of a table's CHECK constraints, generated columns and defaults.
///
/// Writes use [`Dialect::spark`] unless their options name another: a dialect with ANSI mode off, a
/// time zone or more functions, or a compiler of your own.
pub trait RuleEvaluator: Debug + Send + Sync {
    /// Turns an expression in Spark's SQL into one over `columns`, or says why it cannot. It must
    /// refuse what it would compute unlike Spark, since every writer has to agree.
    fn compile(
        &self,
        sql: &str,
        columns: &SchemaRef,
    ) -> Result<Expr, Box<dyn std::error::Error + Send + Sync>>;
}

impl RuleEvaluator for Dialect {
    fn compile(
        &self,
        sql: &str,
        columns: &SchemaRef,
    ) -> Result<Expr, Box<dyn std::error::Error + Send + Sync>> {
        if !self.flavor().is_spark() {
            return Err("a table's rules are in Spark's SQL; give a Spark dialect".into());
        }
        Ok(spark_sql::compile(self, sql, columns)?.into())
    }
}
