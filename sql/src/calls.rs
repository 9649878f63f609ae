//! Calls of functions, and the lambdas among their arguments.

use arrow::datatypes::{DataType, Field};
use photic_expr::{Binder, Error, Lambda, Result, TypedExpr};
use sqlparser::ast::{self, Expr, LambdaFunction};

use crate::compile::{Compiler, Variables, text};
use crate::syntax::{arguments, field_name};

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
        for arg in &args {
            match arg {
                Expr::Lambda(written) => lambdas.push(Written { outer: self, written }),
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
        (self.review)(if name == "arrays_zip" { self.named_after(&args, call?)? } else { call? })
            .map(Some)
    }

    /// An array of structs, with each field named after the array that its values are from.
    fn named_after(self, arrays: &[&Expr], zipped: TypedExpr) -> Result<TypedExpr> {
        let DataType::List(item) = zipped.data_type() else { return Ok(zipped) };
        let DataType::Struct(fields) = item.data_type() else { return Ok(zipped) };
        let named = fields.iter().zip(arrays).map(|(field, array)| {
            Field::clone(field).with_name(field_name(array).map_or(field.name(), |it| &it.value))
        });
        self.dialect
            .cast(zipped.clone(), &DataType::new_list(DataType::Struct(named.collect()), true))
    }

    /// `struct(a, b + 1 AS c)`, or `(a, b)`. A field is named as the column of a query would be.
    pub(crate) fn row(self, fields: &[Expr]) -> Result<TypedExpr> {
        let mut args = Vec::new();
        for (place, field) in (1..).zip(fields) {
            let name =
                field_name(field).map_or_else(|| format!("col{place}"), |it| it.value.clone());
            args.extend([text(&name), self.expr(field)?]);
        }
        self.dialect.call("named_struct", args)
    }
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
