//! Functions that are written in SQL. Each call takes in its function's body:
//!
//! ```text
//! twice(n)   =>   `inlined function`('twice', CAST(n AS INT), x -> x * 2)
//! ```
//!
//! The body's tables are then opened as the statement's own are, and the binder gives the
//! parameters their values.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, LambdaFunction,
    LambdaFunctionParameter, LambdaSyntax, ObjectName, OneOrManyWithParens, TableAlias,
    TableFactor, TableFunctionArgs, VisitorMut,
};

use super::build::{cast, text};
use super::mentions::lower_parts;
use super::walk::{CONTINUE, walk};
use crate::sql::error::Error;
use crate::sql::settings::{Parameter, SqlFunction, SqlFunctions};

const INLINED: &str = "inlined function";

/// The most calls in one statement, with those in the bodies, and the deepest.
const MAX_CALLS: usize = 10_000;
const MAX_DEPTH: usize = 16;

/// A call, taken apart again.
pub(crate) struct Inlined {
    pub(crate) function: String,
    pub(crate) arguments: Vec<(Ident, Expr)>,
    pub(crate) body: Expr,
}

impl Inlined {
    pub(crate) fn of(name: &ObjectName, arguments: &[FunctionArg]) -> Option<Self> {
        let values = (lower_parts(name) == [INLINED]).then_some(arguments)?.iter();
        let values: Vec<_> = values.filter_map(value_of).collect();
        let [Expr::Value(function), given @ .., Expr::Lambda(lambda)] = &values[..] else {
            return None;
        };
        let names = lambda.params.iter().map(|it| it.name.clone());
        Some(Self {
            function: function.clone().into_string()?,
            arguments: names.zip(given.iter().copied().cloned()).collect(),
            body: (*lambda.body).clone(),
        })
    }
}

pub(in crate::sql) fn inline_calls(
    statement: &mut Statement,
    functions: &SqlFunctions,
) -> Result<(), Error> {
    let mut calls = Calls { functions, count: 0, depth: 0, outcome: Ok(()) };
    if !functions.is_empty() {
        walk(statement, &mut calls);
    }
    calls.outcome
}

struct Calls<'a> {
    functions: &'a SqlFunctions,
    count: usize,
    depth: usize,
    outcome: Result<(), Error>,
}

impl Calls<'_> {
    /// Returns whether the call was of one of the functions.
    fn inline(
        &mut self,
        name: &mut ObjectName,
        given: &mut Vec<FunctionArg>,
        as_table: bool,
    ) -> bool {
        let own = lower_parts(name).join(".");
        let Some(function) = self.functions.get(&own).filter(|_| self.outcome.is_ok()) else {
            return false;
        };
        let fault = |cause: &str| Error::invalid(format!("function `{own}` {cause}"));
        self.count += 1;
        let arguments = match (function.gives_table, as_table) {
            _ if self.count > MAX_CALLS || self.depth >= MAX_DEPTH => {
                Err(fault("calls itself, or is one of too many calls; simplify the functions"))
            }
            (true, false) => Err(fault("gives a table; call it in FROM")),
            (false, true) => Err(fault("gives a value; call it in an expression")),
            _ => function.arguments(given).ok_or_else(|| {
                let names: Vec<_> = function.parameters.iter().map(|it| &*it.name.value).collect();
                fault(&format!(
                    "is given other arguments than its own; call it as {own}({})",
                    names.join(", ")
                ))
            }),
        };
        let Ok(arguments) = arguments.map_err(|error| self.outcome = Err(error)) else {
            return false;
        };
        let parameter =
            |it: &Parameter| LambdaFunctionParameter { name: it.name.clone(), data_type: None };
        let params = OneOrManyWithParens::Many(function.parameters.iter().map(parameter).collect());
        let body = LambdaFunction {
            params,
            body: function.body.clone().into(),
            syntax: LambdaSyntax::Arrow,
        };
        let all = [text(&own)].into_iter().chain(arguments).chain([Expr::Lambda(body)]);
        *given = all.map(|it| FunctionArg::Unnamed(it.into())).collect();
        let span = name.0[0].as_ident().map(|it| it.span);
        *name = span.map_or(Ident::new(INLINED), |span| Ident::with_span(span, INLINED)).into();
        self.depth += 1;
        true
    }

    fn leave(&mut self, name: &ObjectName) {
        self.depth = self.depth.saturating_sub(usize::from(lower_parts(name) == [INLINED]));
    }
}

impl VisitorMut for Calls<'_> {
    type Break = Infallible;

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        if let Expr::Function(call) = expr
            && let (FunctionArguments::List(list), None, None) =
                (&mut call.args, &call.over, &call.filter)
            && list.duplicate_treatment.is_none()
        {
            self.inline(&mut call.name, &mut list.args, false);
        }
        CONTINUE
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        if let Expr::Function(call) = expr {
            self.leave(&call.name);
        }
        CONTINUE
    }

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Infallible> {
        if let TableFactor::Table {
            name, alias, args: Some(TableFunctionArgs { args, .. }), ..
        }
        | TableFactor::Function { name, alias, args, .. } = factor
            && let Some(own) = name.0.last().and_then(|part| part.as_ident()).cloned()
            && self.inline(name, args, true)
        {
            alias.get_or_insert(TableAlias {
                explicit: true,
                name: own,
                columns: Vec::new(),
                at: None,
            });
        }
        CONTINUE
    }

    fn post_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Infallible> {
        if let TableFactor::Table { name, .. } | TableFactor::Function { name, .. } = factor {
            self.leave(name);
        }
        CONTINUE
    }
}

impl SqlFunction {
    /// A value for each parameter, in its type. None unless each has just one.
    fn arguments(&self, given: &[FunctionArg]) -> Option<Vec<Expr>> {
        let mut values = vec![None; self.parameters.len()];
        for (at, argument) in given.iter().enumerate() {
            let at = match argument {
                FunctionArg::Named { name, .. } => self
                    .parameters
                    .iter()
                    .position(|it| it.name.value.eq_ignore_ascii_case(&name.value))?,
                _ => at,
            };
            if values.get_mut(at)?.replace(value_of(argument)?).is_some() {
                return None;
            }
        }
        let typed = |(value, to): (Option<&Expr>, &Parameter)| {
            Some(cast(value.or(to.default.as_ref())?.clone(), to.data_type.clone()))
        };
        values.into_iter().zip(&self.parameters).map(typed).collect()
    }
}

fn value_of(argument: &FunctionArg) -> Option<&Expr> {
    match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value))
        | FunctionArg::Named { arg: FunctionArgExpr::Expr(value), .. } => Some(value),
        _ => None,
    }
}
