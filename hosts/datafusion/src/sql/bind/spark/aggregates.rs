//! Spark's aggregates and window functions, as calls of DataFusion's with Spark's types around them.

use datafusion::common::Result;
use datafusion::sql::sqlparser::ast::{
    self, DuplicateTreatment, Function, FunctionArg, FunctionArgExpr, FunctionArgumentClause,
    FunctionArguments, Ident, NullTreatment, Value, WindowType,
};

use super::native::{self, CARRIER};
use crate::embed::error::unsupported;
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

/// The argument that `grouping_id()` has until the keys of its query are known.
pub(in crate::sql::bind) const ALL_KEYS: &str = "all keys";

/// Functions that both have, but with other meanings.
pub(in crate::sql) const REFUSED: [&str; 5] =
    ["current_time", "input_file_name", "make_time", "to_time", "version"];

/// None if `name` is not one of Spark's aggregates or window functions.
pub(in crate::sql::bind) fn recipe(name: &str) -> Option<Recipe> {
    let by = |host| Recipe { host: Some(host), ..AS_IT_IS };
    let giving = |result, recipe| Recipe { result, ..recipe };
    let of = |argument, recipe| Recipe { argument, ..recipe };
    Some(match name {
        _ if native::is_native(name) => by(CARRIER),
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
        "listagg" | "string_agg" => by(CARRIER),
        "variance" => of("double(x)", by("var_samp")),
        "std" => of("double(x)", by("stddev")),
        "corr" | "covar_pop" | "covar_samp" | "stddev" | "stddev_pop" | "stddev_samp"
        | "var_pop" | "var_samp" => of("double(x)", AS_IT_IS),
        "approx_count_distinct" | "regr_count" => giving("bigint(x)", AS_IT_IS),
        "grouping" => giving("tinyint(x)", AS_IT_IS),
        "grouping_id" => giving("bigint(x)", by("grouping")),
        "dense_rank" | "ntile" | "rank" | "row_number" => giving("int(x)", AS_IT_IS),
        _ => return None,
    })
}

/// Gives `call` the name and the clauses that DataFusion knows it by.
pub(in crate::sql::bind) fn respell(call: &mut Function, name: &str) -> Result<Recipe> {
    if REFUSED.contains(&name) {
        return Err(unsupported(format!("Spark's function `{name}`")));
    }
    let recipe = recipe(name).unwrap_or(AS_IT_IS);
    call.name = Ident::new(recipe.host.unwrap_or(name)).into();
    if native::is_native(name) {
        return native::respell(call, name).map(|()| recipe);
    }
    let FunctionArguments::List(list) = &mut call.args else { return Ok(recipe) };
    match (recipe.host.unwrap_or(name), &list.args[..]) {
        (
            "first_value" | "last_value",
            [_, FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::Value(flag)))],
        ) if let Value::Boolean(ignores_nulls) = flag.value => {
            call.null_treatment = ignores_nulls.then_some(NullTreatment::IgnoreNulls);
            list.args.pop();
        }
        // Spark ranks by the window's order, whatever is given here.
        ("rank" | "dense_rank" | "percent_rank", _) => list.args.clear(),
        ("grouping", []) if name == "grouping_id" => {
            list.args.push(FunctionArg::Unnamed(text(ALL_KEYS).into()));
        }
        ("array_agg", _) => {
            call.null_treatment = Some(NullTreatment::IgnoreNulls);
            list.duplicate_treatment = list
                .duplicate_treatment
                .or((name == "collect_set").then_some(DuplicateTreatment::Distinct));
        }
        (_, given) if native::is_listagg(name) => {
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
