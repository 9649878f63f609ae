//! The name that a result's column has if it is given none.

use datafusion::sql::sqlparser::ast::{
    AccessExpr, BinaryOperator, CastKind, Expr, Function, FunctionArg, FunctionArgExpr,
    FunctionArguments, Subscript, UnaryOperator, Value,
};
use photic_expr::{Binder, Dialect, parse_type, sql_type};
use photic_sql::field_name;

use super::aggregates::operands;
use crate::sql::syntax::inlining::Inlined;

/// As Spark names it, but for the arguments and frames that Spark fills in. A window, a lambda and
/// the rarer syntax are named as they are written.
pub(in crate::sql::bind) fn name_of(syntax: &Expr) -> String {
    match syntax {
        Expr::Nested(inner) => name_of(inner),
        Expr::Cast { expr, .. }
            if matches!(**expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_)) =>
        {
            name_of(expr)
        }
        _ => text_of(syntax),
    }
}

/// The same, within a larger expression.
fn text_of(syntax: &Expr) -> String {
    let negated = |is_so: bool, text: String| if is_so { format!("(NOT {text})") } else { text };
    match syntax {
        Expr::Nested(inner) => text_of(inner),
        _ if let Some(name) = field_name(syntax) => name.value.clone(),
        Expr::Value(constant) => match &constant.value {
            Value::SingleQuotedString(text) => text.clone(),
            Value::Number(digits, _) => digits.trim_end_matches(char::is_alphabetic).into(),
            other => other.to_string(),
        },
        Expr::TypedString(it) => {
            format!("{} {}", it.data_type.to_string().to_uppercase(), it.value)
        }
        Expr::Cast { kind, expr, data_type, .. } => {
            let function = if *kind == CastKind::TryCast { "TRY_CAST" } else { "CAST" };
            let written = data_type.to_string();
            let data_type = parse_type(&written, &Dialect::spark().timestamp_type())
                .map_or(written, |it| sql_type(&it));
            format!("{function}({} AS {data_type})", text_of(expr))
        }
        Expr::UnaryOp { op: UnaryOperator::Not | UnaryOperator::BangNot, expr } => {
            negated(true, text_of(expr))
        }
        Expr::UnaryOp { op: op @ (UnaryOperator::Minus | UnaryOperator::Plus), expr }
            if !matches!(**expr, Expr::Value(_)) =>
        {
            format!("({op} {})", text_of(expr))
        }
        Expr::BinaryOp { left, op, right } => match (op, text_of(left), text_of(right)) {
            (BinaryOperator::StringConcat, left, right) => format!("concat({left}, {right})"),
            (BinaryOperator::NotEq, left, right) => negated(true, format!("({left} = {right})")),
            (_, left, right) => format!("({left} {op} {right})"),
        },
        Expr::IsNull(value) => format!("({} IS NULL)", text_of(value)),
        Expr::IsNotNull(value) => format!("({} IS NOT NULL)", text_of(value)),
        Expr::InList { expr, list, negated: is_so } => {
            negated(*is_so, format!("({} IN ({}))", text_of(expr), listed(list)))
        }
        Expr::Between { expr, negated: is_so, low, high } => {
            negated(*is_so, format!("between({})", listed([&**expr, low, high])))
        }
        Expr::Like { negated: is_so, any: false, expr, pattern, escape_char: None } => {
            negated(*is_so, format!("{} LIKE {}", text_of(expr), text_of(pattern)))
        }
        Expr::Case { operand: None, conditions, else_result, .. } => {
            let branches = conditions
                .iter()
                .map(|it| format!(" WHEN {} THEN {}", text_of(&it.condition), text_of(&it.result)));
            let otherwise = else_result.iter().map(|it| format!(" ELSE {}", text_of(it)));
            format!("CASE{} END", branches.chain(otherwise).collect::<String>())
        }
        Expr::CompoundFieldAccess { root, access_chain } => {
            access_chain.iter().fold(text_of(root), |all, step| match step {
                AccessExpr::Dot(name) => format!("{all}.{}", text_of(name)),
                AccessExpr::Subscript(Subscript::Index { index }) => {
                    format!("{all}[{}]", text_of(index))
                }
                other => format!("{all}{other}"),
            })
        }
        Expr::Subquery(_) => "scalarsubquery()".into(),
        Expr::Struct { values, .. } => format!("struct({})", listed(values)),
        Expr::Function(call) if call.over.is_none() => call_text(call),
        other => other.to_string(),
    }
}

fn listed<'a>(values: impl IntoIterator<Item = &'a Expr>) -> String {
    values.into_iter().map(text_of).collect::<Vec<_>>().join(", ")
}

fn call_text(call: &Function) -> String {
    let FunctionArguments::List(list) = &call.args else {
        return format!("{}()", function_name(call));
    };
    if let Some(call) = Inlined::of(&call.name, &list.args) {
        let given = call
            .arguments
            .iter()
            .map(|(_, it)| if let Expr::Cast { expr, .. } = it { expr } else { it });
        return format!("{}({})", call.function, listed(given));
    }
    let argument = |it: &FunctionArg| match it {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => text_of(value),
        FunctionArg::Unnamed(FunctionArgExpr::Wildcard) => "1".into(),
        other => other.to_string(),
    };
    let arguments = list.args.iter().map(argument).collect::<Vec<_>>().join(", ");
    let distinct = list.duplicate_treatment.map(|it| format!("{it} ")).unwrap_or_default();
    let filter = call
        .filter
        .as_ref()
        .map(|it| format!(" FILTER (WHERE {})", text_of(it)))
        .unwrap_or_default();
    format!("{}({distinct}{arguments}){filter}", function_name(call))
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
