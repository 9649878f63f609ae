//! Spark's aggregates that DataFusion lacks or computes otherwise, as calls of Photic's own.
//!
//! DataFusion plans `DISTINCT`, `FILTER` and `OVER` only for a function that it has. So a call is
//! planned as one of [`CARRIER`], and then gets its own function and the casts of its arguments.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, Result};
use datafusion::functions_aggregate::string_agg::string_agg_udaf;
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::{AggregateUDF, Expr, ExprSchemable, WindowFunctionDefinition};
use datafusion::sql::sqlparser::ast::{
    self, Function, FunctionArg, FunctionArgExpr, FunctionArguments, OrderBySort, Value,
};
use photic_expr::{Dialect, plain};

use super::formula::formula;
use crate::embed::error::invalid;
use crate::embed::registry_aggregate::RegistryAggregate;

/// It takes any arguments, as they are.
pub(super) const CARRIER: &str = "count";

/// What an argument is made into.
#[derive(Clone, Copy)]
enum Parameter {
    Any,
    /// A number or an interval.
    Quantity,
    /// The same, with a double for a decimal.
    Measure,
    /// A number, a time or an interval.
    Ordered,
    Fractions,
    Integer,
    Bytes,
}

impl Parameter {
    fn conversion(self, given: &DataType) -> &'static str {
        match self {
            Self::Measure if given.is_decimal() => "double(x)",
            Self::Quantity | Self::Measure | Self::Ordered
                if given.is_string() || given.is_null() =>
            {
                "+x"
            }
            Self::Fractions if given.is_list() => "cast(x as array<double>)",
            Self::Fractions if given.is_numeric() || given.is_string() => "double(x)",
            Self::Integer if given.is_numeric() || given.is_string() || given.is_null() => {
                "bigint(x)"
            }
            Self::Bytes if given.is_string() || given.is_null() => "binary(x)",
            _ => "x",
        }
    }
}

/// The first parameters of the aggregate, or None if `name` is not one of these.
fn parameters(name: &str) -> Option<&'static [Parameter]> {
    use Parameter::*;
    Some(match name {
        "try_sum" | "try_avg" => &[Quantity],
        "median" | "skewness" | "kurtosis" => &[Measure],
        "percentile" | "percentile_cont" | "percentile_disc" => &[Measure, Fractions],
        "percentile_approx" | "approx_percentile" => &[Ordered, Fractions],
        "histogram_numeric" => &[Ordered],
        "bitmap_construct_agg" => &[Integer],
        "bitmap_and_agg" | "bitmap_or_agg" => &[Bytes],
        "mode" | "max_by" | "min_by" | "vector_sum" | "vector_avg" => &[Any],
        _ => return None,
    })
}

pub(super) fn is_native(name: &str) -> bool {
    parameters(name).is_some()
}

pub(super) fn is_listagg(name: &str) -> bool {
    matches!(name, "listagg" | "string_agg")
}

/// Checks the clauses of `call`, and makes its `WITHIN GROUP` into arguments.
pub(super) fn respell(call: &mut Function, name: &str) -> Result<()> {
    let refusal = |fault: &str, remedy: &str| Err(invalid(format!("{name} {fault}; {remedy}")));
    let FunctionArguments::List(list) = &mut call.args else {
        return refusal("has no arguments", "give them in parentheses");
    };
    if !list.clauses.is_empty() || call.null_treatment.is_some() {
        return refusal("takes no ORDER BY or IGNORE NULLS", "leave that out");
    }
    let argument = |value: ast::Expr| FunctionArg::Unnamed(value.into());
    let flag = |is_set| argument(ast::Expr::value(Value::Boolean(is_set)));
    match (name, &std::mem::take(&mut call.within_group)[..], list.args.len()) {
        (_, [], _) => {}
        ("mode", [key], 0) | ("percentile_cont" | "percentile_disc", [key], 1) => {
            list.args.insert(0, argument(key.expr.clone()));
            list.args.extend((name == "mode").then(|| flag(true)));
            list.args.push(flag(key.options.sort == Some(OrderBySort::Desc)));
        }
        ("mode", ..) => {
            return refusal("takes one value", "write mode() WITHIN GROUP (ORDER BY value)");
        }
        ("percentile_cont" | "percentile_disc", ..) => {
            let remedy = format!("write {name}(fraction) WITHIN GROUP (ORDER BY value)");
            return refusal("takes one fraction and one value", &remedy);
        }
        _ => return refusal("takes no WITHIN GROUP", "leave that out"),
    }
    let is_plain = |it: &FunctionArg| matches!(it, FunctionArg::Unnamed(FunctionArgExpr::Expr(_)));
    if list.args.is_empty() || !list.args.iter().all(is_plain) {
        return refusal(
            "needs values as its arguments",
            "give them in order, with no names and no `*`",
        );
    }
    Ok(())
}

/// `call`, with its own function in place of the carrier if `name` is one of these aggregates.
pub(in crate::sql::bind) fn adopt(
    mut call: Expr,
    name: &str,
    dialect: &Dialect,
    schema: &DFSchema,
) -> Result<Expr> {
    if is_listagg(name) {
        return listagg(call, dialect, schema);
    }
    if let (Some(parameters), Some((function, arguments))) = (parameters(name), parts(&mut call)) {
        for (argument, parameter) in arguments.iter_mut().zip(parameters) {
            let conversion = parameter.conversion(plain(&argument.get_type(schema)?));
            *argument = formula(dialect, conversion, std::slice::from_ref(argument), schema)?;
        }
        *function = Arc::new(RegistryAggregate::of_spark(name, arguments, schema)?);
    }
    Ok(call)
}

/// DataFusion's `string_agg`. Binary values go through it as hexadecimal text.
fn listagg(mut call: Expr, dialect: &Dialect, schema: &DFSchema) -> Result<Expr> {
    let usage = || invalid("listagg takes a value and a separator; call it as listagg(value, ',')");
    let (function, arguments) = parts(&mut call).ok_or_else(usage)?;
    let [value, separator] = &mut arguments[..] else { return Err(usage()) };
    let (text, result) = match plain(&value.get_type(schema)?).is_binary() {
        true => ("hex(binary(x))", "unhex(x)"),
        false => ("string(x)", "x"),
    };
    *value = formula(dialect, text, std::slice::from_ref(value), schema)?;
    let or_none = format!("coalesce({text}, '')");
    *separator = formula(dialect, &or_none, std::slice::from_ref(separator), schema)?;
    *function = string_agg_udaf();
    formula(dialect, result, &[call], schema)
}

/// Takes over the totals that DataFusion has otherwise: it cuts off a mean of decimals where Spark
/// rounds, and lets intervals wrap around.
pub(in crate::sql::bind) fn adopt_total(call: &mut Expr, schema: &DFSchema) -> Result<()> {
    if let Some((function, arguments)) = parts(call)
        && let (name @ ("sum" | "avg"), [value]) = (function.name(), &arguments[..])
    {
        let given = value.get_type(schema)?;
        let is_interval = matches!(plain(&given), DataType::Duration(_) | DataType::Interval(_));
        if is_interval || name == "avg" && plain(&given).is_decimal() {
            *function = Arc::new(RegistryAggregate::of_spark(name, arguments, schema)?);
        }
    }
    Ok(())
}

/// The function and the arguments of a call of an aggregate, over a window or not.
fn parts(call: &mut Expr) -> Option<(&mut Arc<AggregateUDF>, &mut Vec<Expr>)> {
    match call {
        Expr::AggregateFunction(it) => Some((&mut it.func, &mut it.params.args)),
        Expr::WindowFunction(it) => match &mut **it {
            WindowFunction { fun: WindowFunctionDefinition::AggregateUDF(function), params } => {
                Some((function, &mut params.args))
            }
            _ => None,
        },
        _ => None,
    }
}
