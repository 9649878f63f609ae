//! Views, and functions that are written in SQL. As in Spark, each use takes in the definition that
//! there is by then:
//!
//! ```text
//! twice(n)   =>   `inlined function`('twice', true, 'UTC', CAST(n AS INT), x -> x * 2)
//! ```
//!
//! The body's tables are then opened as the statement's own are, and the binder gives the
//! parameters their values.

use datafusion::common::config::ConfigOptions;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, LambdaFunction,
    LambdaFunctionParameter, LambdaSyntax, ObjectName, OneOrManyWithParens, TableAlias,
    TableFactor, TableFunctionArgs, Value,
};

use super::build::{cast, text};
use super::free_names::{Free, FreeNames};
use super::mentions::lower_parts;
use super::walk::{walk, walk_expr};
use crate::sql::error::Error;
use crate::sql::settings::{Meanings, Parameter, SparkSettings, SqlFunction};

const INLINED: &str = "inlined function";

/// The most uses in one statement, with those in the bodies.
const MAX_USES: usize = 10_000;
/// Spark's limit for views of views.
const MAX_DEPTH: usize = 100;

/// A use, taken apart again.
pub(in crate::sql) struct Inlined {
    pub(in crate::sql) function: String,
    pub(in crate::sql) meanings: Meanings,
    pub(in crate::sql) arguments: Vec<(Ident, Expr)>,
    pub(in crate::sql) body: Expr,
}

impl Inlined {
    pub(in crate::sql) fn of(name: &ObjectName, arguments: &[FunctionArg]) -> Option<Self> {
        use Expr::{Lambda, Value as Constant};
        let values = (lower_parts(name) == [INLINED]).then_some(arguments)?.iter();
        let values: Vec<_> = values.filter_map(value_of).collect();
        let [Constant(function), Constant(is_ansi), Constant(zone), given @ .., Lambda(lambda)] =
            &values[..]
        else {
            return None;
        };
        let names = lambda.params.iter().map(|it| it.name.clone());
        Some(Self {
            function: function.clone().into_string()?,
            meanings: Meanings {
                is_ansi: is_ansi.value == Value::Boolean(true),
                time_zone: zone.clone().into_string()?,
            },
            arguments: names.zip(given.iter().copied().cloned()).collect(),
            body: (*lambda.body).clone(),
        })
    }
}

/// `is_passing` tells a table of the session's own that has a name in its warehouse's catalog.
pub(in crate::sql) fn inline_all(
    statement: &mut Statement,
    options: &ConfigOptions,
    is_passing: &dyn Fn(&ObjectName) -> bool,
) -> Result<(), Error> {
    let Some(settings) =
        SparkSettings::of(options).filter(|it| it.functions.len() + it.views.len() > 0)
    else {
        return Ok(());
    };
    let mut inliner =
        Inliner { options, settings, is_passing, uses: 0, path: Vec::new(), outcome: Ok(()) };
    walk(statement, &mut FreeNames::new(&mut |free| inliner.visit(free)));
    inliner.outcome
}

struct Inliner<'a> {
    options: &'a ConfigOptions,
    settings: &'a SparkSettings,
    is_passing: &'a dyn Fn(&ObjectName) -> bool,
    uses: usize,
    /// Those whose bodies are around the node.
    path: Vec<&'a SqlFunction>,
    outcome: Result<(), Error>,
}

impl<'a> Inliner<'a> {
    fn visit(&mut self, free: Free<'_>) {
        if self.outcome.is_ok()
            && let Err(error) = self.inline(free)
        {
            self.outcome = Err(error);
        }
    }

    fn inline(&mut self, free: Free<'_>) -> Result<(), Error> {
        let settings = self.settings;
        let function = |name: &ObjectName| settings.functions.get(&lower_parts(name).join("."));
        match free {
            Free::Call(Function {
                name,
                args: FunctionArguments::List(list),
                over: None,
                filter: None,
                ..
            }) if list.duplicate_treatment.is_none()
                && let Some(function) = function(name) =>
            {
                self.call(function, name, &mut list.args, None)
            }
            Free::Table(TableFactor::Table { name, alias, args: args @ None, .. })
                if let Some(key) = SparkSettings::view_key(self.options, &lower_parts(name)) =>
            {
                let none = args.insert(TableFunctionArgs { args: Vec::new(), settings: None });
                self.call(&settings.views[&key], name, &mut none.args, Some(alias))
            }
            Free::Table(
                TableFactor::Table {
                    name, alias, args: Some(TableFunctionArgs { args, .. }), ..
                }
                | TableFactor::Function { name, alias, args, .. },
            ) if let Some(function) = function(name) => {
                self.call(function, name, args, Some(alias))
            }
            Free::Table(TableFactor::Table { name, .. })
                if let Some(view) = self.kept_view()
                    && (self.is_passing)(name) =>
            {
                let own = lower_parts(name).pop().unwrap_or_default();
                let cause = format!("the view `{view}` reads the warehouse's `{own}`");
                Err(Error::invalid(format!("{cause}, which this session's hides; rename yours")))
            }
            _ => Ok(()),
        }
    }

    /// The view in a schema whose own body has the node.
    fn kept_view(&self) -> Option<&'a String> {
        let innermost = *self.path.last()?;
        let (key, _) =
            self.settings.views.iter().find(|(_, it)| std::ptr::eq(&***it, innermost))?;
        Some(key).filter(|it| it.split_once('.').is_some_and(|(schema, _)| schema != "global_temp"))
    }

    /// A use as a table has a place for an `alias`.
    fn call(
        &mut self,
        function: &'a SqlFunction,
        name: &mut ObjectName,
        given: &mut Vec<FunctionArg>,
        alias: Option<&mut Option<TableAlias>>,
    ) -> Result<(), Error> {
        let own = lower_parts(name).join(".");
        let fault = |cause: &str| Err(Error::invalid(format!("`{own}` {cause}")));
        self.uses += 1;
        match (function.gives_table, alias.is_some()) {
            _ if self.path.iter().any(|it| std::ptr::eq(*it, function)) => {
                return fault("uses itself; define it without that");
            }
            _ if self.uses > MAX_USES || self.path.len() == MAX_DEPTH => {
                return fault(
                    "is one of too many views and functions in a statement; store a step in a table",
                );
            }
            (true, false) => return fault("gives a table; call it in FROM"),
            (false, true) => return fault("gives a value; call it in an expression"),
            _ => {}
        }
        let Some(arguments) = function.arguments(given) else {
            let names: Vec<_> = function.parameters.iter().map(|it| &*it.name.value).collect();
            return fault(&format!(
                "is given other arguments than its own; call it as {own}({})",
                names.join(", ")
            ));
        };
        let mut body = function.body.clone();
        self.path.push(function);
        walk_expr(&mut body, &mut FreeNames::new(&mut |free| self.visit(free)));
        self.path.pop();

        let parameter =
            |it: &Parameter| LambdaFunctionParameter { name: it.name.clone(), data_type: None };
        let params = OneOrManyWithParens::Many(function.parameters.iter().map(parameter).collect());
        let body =
            Expr::Lambda(LambdaFunction { params, body: body.into(), syntax: LambdaSyntax::Arrow });
        let Meanings { is_ansi, time_zone } = &function.meanings;
        let all = [text(&own), Expr::value(Value::Boolean(*is_ansi)), text(time_zone)]
            .into_iter()
            .chain(arguments)
            .chain([body]);
        *given = all.map(|it| FunctionArg::Unnamed(it.into())).collect();
        let Some(last) = name.0.last().and_then(|part| part.as_ident()).cloned() else {
            return Ok(());
        };
        *name = Ident::with_span(last.span, INLINED).into();
        alias.map(|it| {
            it.get_or_insert(TableAlias {
                explicit: true,
                name: last,
                columns: Vec::new(),
                at: None,
            })
        });
        Ok(())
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
