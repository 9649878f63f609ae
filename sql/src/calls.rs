//! Calls of functions, and the lambdas among their arguments.

use arrow::datatypes::DataType;
use photic_expr::{Binder, Error, Lambda, Result, TypedExpr};
use sqlparser::ast::{self, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, LambdaFunction};

use crate::compile::{Compiler, Variables, text};

/// With three arguments, the first of these functions is a unit without quotes.
const WITH_UNIT: [&str; 7] =
    ["date_add", "date_diff", "dateadd", "datediff", "timediff", "timestampadd", "timestampdiff"];

/// Beside a decimal, these take `7` to have one digit and `3 + 4` ten, so their arguments stay as written.
const ARITHMETIC: [&str; 9] = [
    "equal_null",
    "mod",
    "nullif",
    "pmod",
    "try_add",
    "try_divide",
    "try_mod",
    "try_multiply",
    "try_subtract",
];

impl Compiler<'_> {
    /// None if the call has more than arguments, as that of an aggregate may.
    pub(crate) fn function(self, call: &ast::Function) -> Result<Option<TypedExpr>> {
        let (Some(args), [name]) = (arguments(call), &call.name.0[..]) else { return Ok(None) };
        let name = name.as_ident().map_or_else(String::new, |it| it.value.to_lowercase());
        let (mut values, mut lambdas) = (Vec::new(), Vec::new());
        for (at, arg) in args.iter().enumerate() {
            match arg {
                Expr::Lambda(written) => lambdas.push(Written { outer: self, written }),
                Expr::Identifier(unit)
                    if (at, args.len()) == (0, 3) && WITH_UNIT.contains(&&*name) =>
                {
                    values.push(text(&unit.value))
                }
                _ if !lambdas.is_empty() => return Ok(None),
                _ if ARITHMETIC.contains(&&*name) => values.push(self.expr(arg)?),
                // A pattern or a schema must be a constant, but may be a computed one.
                _ => values.push(self.expr(arg)?.folded()),
            }
        }
        let mut lambdas: Vec<_> = lambdas.iter_mut().map(|it| it as &mut dyn Lambda).collect();
        let call = match &mut lambdas[..] {
            [] => self.dialect.call(&name, values),
            lambdas => self.dialect.call_with_lambdas(&name, values, lambdas),
        };
        (self.review)(call?).map(Some)
    }

    /// `struct(a, b + 1 AS c)`, or `(a, b)`. A field is named as the column of a query would be.
    pub(crate) fn row(self, fields: &[Expr]) -> Result<TypedExpr> {
        let mut args = Vec::new();
        for (place, field) in (1..).zip(fields) {
            let (name, value) = match field {
                Expr::Named { expr, name } => (name.value.clone(), &**expr),
                Expr::Identifier(name) => (name.value.clone(), field),
                Expr::CompoundIdentifier(names) if let Some(name) = names.last() => {
                    (name.value.clone(), field)
                }
                _ => (format!("col{place}"), field),
            };
            args.extend([text(&name), self.expr(value)?]);
        }
        self.dialect.call("named_struct", args)
    }
}

/// The arguments of a call that has nothing else.
pub(crate) fn arguments(call: &ast::Function) -> Option<Vec<&Expr>> {
    let args = match &call.args {
        FunctionArguments::None => &[][..],
        FunctionArguments::List(list)
            if list.clauses.is_empty() && list.duplicate_treatment.is_none() =>
        {
            &list.args
        }
        _ => return None,
    };
    let args = args.iter().map(|arg| match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some(value),
        _ => None,
    });
    let is_plain = call.over.is_none() && call.filter.is_none() && call.within_group.is_empty();
    args.collect::<Option<_>>().filter(|_| is_plain && call.null_treatment.is_none())
}

struct Written<'a> {
    outer: Compiler<'a>,
    written: &'a LambdaFunction,
}

impl Lambda for Written<'_> {
    fn arity(&self) -> usize {
        self.written.params.len()
    }

    fn bind(&mut self, types: &[DataType]) -> Result<(Vec<TypedExpr>, TypedExpr)> {
        let mut variables = self.outer.variables.to_vec();
        let first = variables.len();
        for (parameter, data_type) in self.written.params.iter().zip(types) {
            let name = parameter.name.value.to_lowercase();
            if parameter.data_type.is_some() || variables[first..].iter().any(|it| it.0 == name) {
                let cause = format!(
                    "the parameter `{parameter}` of a lambda has a type, or is there twice"
                );
                return Err(Error::InvalidPlan(format!(
                    "{cause}; give each just a name of its own"
                )));
            }
            variables.push((name, TypedExpr::parameter(variables.len(), data_type.clone())));
        }
        let variables: &Variables = &variables;
        let body = Compiler { variables, ..self.outer }.expr(&self.written.body)?;
        Ok((variables[first..].iter().map(|it| it.1.clone()).collect(), body))
    }
}
