//! What a call has besides its arguments: `DISTINCT`, `FILTER`, `OVER` and the like.

use datafusion::common::Result;
use datafusion::sql::sqlparser::ast::{
    Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, NamedWindowDefinition,
    NamedWindowExpr, WindowSpec, WindowType,
};

use super::binder::Binder;
use super::scope::{Precedence, Scope};
use super::spark::aggregates::recipe;
use crate::embed::error::{invalid, refuse};

impl Binder<'_> {
    /// The name in `call`, if that is a column which the parser took for a function, as it does
    /// `user`.
    pub(super) fn as_column(&self, call: &Function) -> Option<Ident> {
        let ([name], FunctionArguments::None) = (&call.name.0[..], &call.args) else { return None };
        let name = name.as_ident()?;
        let function = self.host.context_provider().get_function_meta(&self.name(name.clone()));
        function.is_none().then(|| name.clone())
    }

    /// Checks the clauses of `call`, and writes out its window. Gives the precedence inside it.
    pub(super) fn enter_call(&self, call: &mut Function, scope: &Scope) -> Result<Precedence> {
        self.count_rows_of_table(call, scope)?;
        let Function { name, uses_odbc_syntax: _, parameters, args, .. } = &*call;
        refuse([
            (*parameters != FunctionArguments::None, "a second list of arguments"),
            (matches!(args, FunctionArguments::Subquery(_)), "a query without its own parentheses"),
            (
                matches!(args, FunctionArguments::List(list) if list.args.iter().any(is_star_of_table)),
                "a table's name before `*`, in a call,",
            ),
        ])?;
        let (functions, name) = (self.host.context_provider(), name.to_string().to_lowercase());
        let name = name.trim_matches(['"', '`']);
        let is_aggregate = functions.get_aggregate_meta(name).is_some()
            || self.spark.is_some() && recipe(name).is_some();
        let is_sparks = self.spark.as_ref().is_some_and(|it| it.has_function(name));
        if is_sparks || functions.get_function_meta(name).is_some() || name.starts_with("unnest") {
            return match has_aggregate_clauses(call) {
                false => Ok(scope.precedence),
                true => Err(invalid(format!(
                    "{name} is not an aggregate or a window function; \
                     call it with no DISTINCT, ORDER BY, FILTER, IGNORE NULLS or OVER"
                ))),
            };
        }
        let Some(over) = call.over.take() else {
            return Ok(if is_aggregate { Precedence::Input } else { scope.precedence });
        };
        call.over = Some(WindowType::WindowSpec(match over {
            WindowType::NamedWindow(name) => self.named_window(&name, scope.windows)?,
            WindowType::WindowSpec(window) => self.window(window, scope.windows)?,
        }));
        Ok(if scope.keys.is_empty() { Precedence::Input } else { Precedence::Key })
    }

    /// Whether DataFusion has a function that can stand for the one of this name in Spark's SQL.
    pub(super) fn is_the_hosts(&self, name: &str) -> bool {
        let functions = self.host.context_provider();
        recipe(name).is_some()
            || name.starts_with("unnest")
            || functions.get_function_meta(name).is_some()
            || functions.get_aggregate_meta(name).is_some()
            || functions.get_window_meta(name).is_some()
    }

    pub(super) fn is_scalar_of_host(&self, name: &str) -> bool {
        self.host.context_provider().get_function_meta(name).is_some()
    }

    /// Makes `count(t.*)` into `count(*)`, which it is unless an outer join adds rows that `t` lacks.
    fn count_rows_of_table(&self, call: &mut Function, scope: &Scope) -> Result<()> {
        if call.name.to_string().eq_ignore_ascii_case("count")
            && let FunctionArguments::List(list) = &mut call.args
            && list.duplicate_treatment.is_none()
            && let [FunctionArg::Unnamed(argument)] = &mut list.args[..]
            && let FunctionArgExpr::QualifiedWildcard(name) = argument
        {
            let table = self.host.object_name_to_table_reference(name.clone())?;
            let fault = match scope.columns.iter().find(|column| column.is_of(&table)) {
                None => "names no table; choose one in FROM",
                Some(column) if column.is_padded => {
                    "may be padded with NULLs by an outer join; count its key, or write count(*)"
                }
                Some(_) => {
                    *argument = FunctionArgExpr::Wildcard;
                    return Ok(());
                }
            };
            return Err(invalid(format!("`{table}.*` {fault}")));
        }
        Ok(())
    }

    fn named_window(&self, name: &Ident, all: &[NamedWindowDefinition]) -> Result<WindowSpec> {
        let is_it = |at: &usize| self.name(all[*at].0.clone()) == self.name(name.clone());
        let at = match (0..all.len()).filter(is_it).collect::<Vec<_>>()[..] {
            [at] => at,
            _ => {
                return Err(invalid(format!(
                    "no one window is `{name}`; define it once in WINDOW"
                )));
            }
        };
        match &all[at].1 {
            NamedWindowExpr::NamedWindow(other) => self.named_window(other, &all[..at]),
            NamedWindowExpr::WindowSpec(window) => self.window(window.clone(), &all[..at]),
        }
    }

    /// `window`, with what it takes from the one that it names.
    fn window(&self, mut window: WindowSpec, all: &[NamedWindowDefinition]) -> Result<WindowSpec> {
        let Some(name) = window.window_name.take() else { return Ok(window) };
        let base = self.named_window(&name, all)?;
        let orders_twice = !window.order_by.is_empty() && !base.order_by.is_empty();
        if orders_twice || !window.partition_by.is_empty() || base.window_frame.is_some() {
            let cause =
                format!("a window can add to `{name}` only an ORDER BY and a frame that it lacks");
            return Err(invalid(format!("{cause}; write the window out in full")));
        }
        window.order_by.extend(base.order_by);
        Ok(WindowSpec { partition_by: base.partition_by, ..window })
    }
}

fn is_star_of_table(argument: &FunctionArg) -> bool {
    matches!(argument, FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(_)))
}

fn has_aggregate_clauses(call: &Function) -> bool {
    let Function { within_group, filter, null_treatment, over, args, .. } = call;
    let has_inner_clauses = matches!(args, FunctionArguments::List(list)
        if list.duplicate_treatment.is_some() || !list.clauses.is_empty());
    has_inner_clauses
        || !within_group.is_empty()
        || filter.is_some()
        || null_treatment.is_some()
        || over.is_some()
}
