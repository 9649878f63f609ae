//! What a session of Spark's SQL has defined, or knows of itself: views, functions, variables and its user.

use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{Expr, lit};
use datafusion::sql::sqlparser::ast;

use super::binder::Binder;
use super::expr::check_scalar;
use super::from::one_row;
use super::scope::{Binding, Outer, Relation, Scope};
use crate::embed::error::{cannot_run, invalid};
use crate::sql::dialect::spark_with;
use crate::sql::settings::{Meanings, SparkSettings};
use crate::sql::syntax::inlining::Inlined;

impl Binder<'_> {
    /// The value of a call of a function that is written in SQL.
    pub(super) fn inlined_value(&mut self, call: Inlined, scope: Scope) -> Result<Expr> {
        let parameters = self.parameters(&call, scope)?;
        let scope = Scope::new(&parameters, scope.schema, None);
        // The body was seen to have no aggregate when it was defined, with constants for arguments.
        self.with_meanings(&call.meanings, |binder| {
            match parameters.iter().all(|it| check_scalar(&it.value, "").is_ok()) {
                true => binder.scalar(call.body, scope, "a function's body"),
                false => binder.expr(call.body, scope),
            }
        })
    }

    pub(super) fn inlined_table(&mut self, call: Inlined, outer: Outer) -> Result<Relation> {
        let row = one_row()?;
        let parameters = self.parameters(&call, row.scope(outer))?;
        let scope = Scope::new(&parameters, row.plan.schema(), None);
        let ast::Expr::Subquery(query) = call.body else {
            return Err(invalid(format!(
                "function `{}` gives no table; call it in an expression",
                call.function
            )));
        };
        self.with_meanings(&call.meanings, |binder| binder.query(*query, Some(&scope)))
    }

    fn with_meanings<T>(
        &mut self,
        meanings: &Meanings,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let callers = self.spark.replace(spark_with(meanings)?);
        // A view may still read a temporary one that has been dropped, and no `WITH` stands in for that.
        let ctes = std::mem::take(&mut self.ctes);
        let bound = bind(self);
        (self.spark, self.ctes) = (callers, ctes);
        bound
    }

    fn parameters(&mut self, call: &Inlined, scope: Scope) -> Result<Vec<Binding>> {
        let parameter = |(name, argument): (ast::Ident, ast::Expr)| {
            let value = self.expr(argument, scope)?;
            if value.is_volatile() {
                // The body would compute it afresh at each use.
                let cause = format!("an argument of `{}` is random", call.function);
                return Err(cannot_run(format!("{cause}; compute it in a subquery")));
            }
            Ok(Binding {
                table: Some(call.function.as_str().into()),
                ..Binding::new(self.name(name), value)
            })
        };
        call.arguments.iter().cloned().map(parameter).collect()
    }

    /// The variable that `path` starts with, and how many parts name it.
    pub(super) fn variable(&self, path: &[String]) -> Option<(Expr, usize)> {
        let settings = SparkSettings::of(self.host.context_provider().options())?;
        let path: Vec<_> = path.iter().map(|part| part.to_lowercase()).collect();
        let at = match &path[..] {
            [system, session, _, ..] if system == "system" && session == "session" => 2,
            [session, _, ..] if session == "session" => 1,
            _ => 0,
        };
        settings.variables.get(&path[at]).map(|it| (lit(it.value.clone()), at + 1))
    }

    /// The value of a function that describes the session.
    pub(super) fn of_session(&self, function: &str) -> Option<Expr> {
        let options = self.host.context_provider().options();
        let user = &SparkSettings::of(options)?.user;
        Some(lit(ScalarValue::Utf8(match &*function.to_lowercase() {
            "current_catalog" => Some(options.catalog.default_catalog.clone()),
            "current_database" | "current_schema" => Some(options.catalog.default_schema.clone()),
            "current_user" | "session_user" | "user" => user.clone(),
            _ => return None,
        })))
    }
}
