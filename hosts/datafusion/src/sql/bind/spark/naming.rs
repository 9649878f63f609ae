//! The name that a result's column has if it is given none.

use datafusion::sql::sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Value,
};
use photic_sql::field_name;

use super::aggregates::operands;
use crate::sql::syntax::inlining::Inlined;

/// As Spark names a column, a field, a constant, an operator or a plain call. Anything else is
/// named as it is written.
pub(in crate::sql::bind) fn name_of(syntax: &Expr) -> String {
    match syntax {
        Expr::Nested(inner) => name_of(inner),
        Expr::Cast { expr, .. }
            if matches!(**expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_)) =>
        {
            name_of(expr)
        }
        _ if let Some(name) = field_name(syntax) => name.value.clone(),
        Expr::Function(Function { name, args: FunctionArguments::List(list), .. })
            if let Some(call) = Inlined::of(name, &list.args) =>
        {
            let given = call.arguments.iter().map(|(_, it)| match it {
                Expr::Cast { expr, .. } => name_of(expr),
                other => name_of(other),
            });
            format!("{}({})", call.function, given.collect::<Vec<_>>().join(", "))
        }
        Expr::Value(constant) => match &constant.value {
            Value::SingleQuotedString(text) => text.clone(),
            other => other.to_string(),
        },
        Expr::BinaryOp { left, op, right } => {
            format!("({} {op} {})", name_of(left), name_of(right))
        }
        Expr::Function(call)
            if let (FunctionArguments::List(list), None, None) =
                (&call.args, &call.over, &call.filter) =>
        {
            let argument = |it: &FunctionArg| match it {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => name_of(value),
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) => "1".into(),
                other => other.to_string(),
            };
            let distinct = list.duplicate_treatment.map(|it| format!("{it} ")).unwrap_or_default();
            format!(
                "{}({distinct}{})",
                function_name(call),
                list.args.iter().map(argument).collect::<Vec<_>>().join(", ")
            )
        }
        other => other.to_string(),
    }
}

/// In lower case, and without quotes.
pub(in crate::sql::bind) fn function_name(call: &Function) -> String {
    let parts = call.name.0.iter().filter_map(|part| Some(part.as_ident()?.value.to_lowercase()));
    parts.collect::<Vec<_>>().join(".")
}

/// Gives each value that names a field of a struct in `syntax` an alias, so that the name outlives
/// the swap of a column for its stand-in.
pub(in crate::sql::bind) fn alias_fields(syntax: &mut Expr) {
    let values: Vec<_> = match syntax {
        Expr::Struct { values, .. } | Expr::Tuple(values) => values.iter_mut().collect(),
        Expr::Function(call) if function_name(call) == "arrays_zip" => {
            operands(call).into_iter().map(|it| it.0).collect()
        }
        _ => return,
    };
    for value in values {
        if let Some(name) = field_name(value).cloned() {
            *value = Expr::Named { expr: value.clone().into(), name };
        }
    }
}
