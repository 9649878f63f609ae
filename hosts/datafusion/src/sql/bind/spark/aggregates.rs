//! Spark's aggregates and window functions, as calls of DataFusion's with Spark's types around them.

use std::sync::Arc;

use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::{Expr, ExprSchemable, WindowFunctionDefinition};
use datafusion::sql::sqlparser::ast::{
    self, DuplicateTreatment, Function, FunctionArg, FunctionArgExpr, FunctionArgumentClause,
    FunctionArguments, Ident, NullTreatment, Value, WindowType,
};
use photic_expr::plain;

use crate::embed::error::unsupported;
use crate::embed::registry_aggregate::RegistryAggregate;
use crate::sql::syntax::build::text;

/// How a call is made. In each formula, `x` is the value as it was.
#[derive(Clone, Copy)]
pub(in crate::sql::bind) struct Recipe {
    /// DataFusion's name, where that is another.
    host: Option<&'static str>,
    pub argument: &'static str,
    pub result: &'static str,
}

const AS_IT_IS: Recipe = Recipe { host: None, argument: "x", result: "x" };

/// Functions that both have, but with other meanings.
const UNLIKE_THE_HOSTS: [&str; 4] = ["current_time", "make_time", "to_time", "version"];

/// None if `name` is not one of Spark's aggregates or window functions.
pub(in crate::sql::bind) fn recipe(name: &str) -> Option<Recipe> {
    let by = |host| Recipe { host: Some(host), ..AS_IT_IS };
    let giving = |result, recipe| Recipe { result, ..recipe };
    let of = |argument, recipe| Recipe { argument, ..recipe };
    Some(match name {
        "sum" | "avg" => of("+x", AS_IT_IS),
        "mean" => of("+x", by("avg")),
        "count_if" => of("nullif(x and true, false)", by("count")),
        "any" | "some" | "bool_or" => by("bool_or"),
        "every" | "bool_and" => by("bool_and"),
        "first" | "any_value" => by("first_value"),
        "last" => by("last_value"),
        "array_agg" | "collect_list" | "collect_set" => {
            giving("coalesce(x, array())", by("array_agg"))
        }
        "listagg" | "string_agg" => of("string(x)", by("string_agg")),
        "percentile" => of("double(x)", by("percentile_cont")),
        "std" => of("double(x)", by("stddev")),
        "median" | "percentile_cont" | "corr" | "covar_pop" | "covar_samp" | "stddev"
        | "stddev_pop" | "stddev_samp" | "var_pop" | "var_samp" => of("double(x)", AS_IT_IS),
        "approx_count_distinct" | "regr_count" => giving("bigint(x)", AS_IT_IS),
        "grouping" => giving("tinyint(x)", AS_IT_IS),
        "grouping_id" => giving("bigint(x)", by("grouping")),
        "dense_rank" | "ntile" | "rank" | "row_number" => giving("int(x)", AS_IT_IS),
        _ => return None,
    })
}

/// Gives `call` the name and the clauses that DataFusion knows it by.
pub(in crate::sql::bind) fn respell(call: &mut Function, name: &str) -> Result<Recipe> {
    if UNLIKE_THE_HOSTS.contains(&name) {
        return Err(unsupported(format!("Spark's function `{name}`")));
    }
    let recipe = recipe(name).unwrap_or(AS_IT_IS);
    call.name = Ident::new(recipe.host.unwrap_or(name)).into();
    let FunctionArguments::List(list) = &mut call.args else { return Ok(recipe) };
    match (recipe.host.unwrap_or(name), &list.args[..]) {
        (
            "first_value" | "last_value",
            [_, FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::Value(flag)))],
        ) if let Value::Boolean(ignores_nulls) = flag.value => {
            call.null_treatment = ignores_nulls.then_some(NullTreatment::IgnoreNulls);
            list.args.pop();
        }
        ("array_agg", _) => {
            call.null_treatment = Some(NullTreatment::IgnoreNulls);
            list.duplicate_treatment = list
                .duplicate_treatment
                .or((name == "collect_set").then_some(DuplicateTreatment::Distinct));
        }
        ("string_agg", given) => {
            let separator = text("");
            list.args.extend((given.len() == 1).then(|| FunctionArg::Unnamed(separator.into())));
            let order = std::mem::take(&mut call.within_group);
            list.clauses
                .extend((!order.is_empty()).then_some(FunctionArgumentClause::OrderBy(order)));
        }
        _ => {}
    }
    Ok(recipe)
}

/// Each expression in `call`, and whether it is one of the values that are aggregated.
pub(in crate::sql::bind) fn operands(call: &mut Function) -> Vec<(&mut ast::Expr, bool)> {
    let mut operands = Vec::new();
    if let FunctionArguments::List(list) = &mut call.args {
        for argument in &mut list.args {
            if let FunctionArg::Unnamed(FunctionArgExpr::Expr(value))
            | FunctionArg::Named { arg: FunctionArgExpr::Expr(value), .. } = argument
            {
                operands.push((value, true));
            }
        }
        for clause in &mut list.clauses {
            if let FunctionArgumentClause::OrderBy(keys) = clause {
                operands.extend(keys.iter_mut().map(|key| (&mut key.expr, false)));
            }
        }
    }
    operands.extend(call.within_group.iter_mut().map(|key| (&mut key.expr, true)));
    operands.extend(call.filter.as_deref_mut().map(|condition| (condition, false)));
    if let Some(WindowType::WindowSpec(window)) = &mut call.over {
        let order = window.order_by.iter_mut().map(|key| &mut key.expr);
        operands.extend(window.partition_by.iter_mut().chain(order).map(|key| (key, false)));
    }
    operands
}

/// Makes a mean of decimals round, where DataFusion's would cut it off.
pub(in crate::sql::bind) fn round_mean(call: &mut Expr, schema: &DFSchema) -> Result<()> {
    let (function, arguments) = match call {
        Expr::AggregateFunction(it) => (&mut it.func, &it.params.args),
        Expr::WindowFunction(it) => match &mut **it {
            WindowFunction { fun: WindowFunctionDefinition::AggregateUDF(function), params } => {
                (function, &params.args)
            }
            _ => return Ok(()),
        },
        _ => return Ok(()),
    };
    if let ("avg", [number]) = (function.name(), &arguments[..])
        && plain(&number.get_type(schema)?).is_decimal()
    {
        *function = Arc::new(RegistryAggregate::of_spark("avg"));
    }
    Ok(())
}
