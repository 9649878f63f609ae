//! Questions about the parser's tree.

use sqlparser::ast::{
    self, AccessExpr, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, JsonPath,
    JsonPathElem, Value,
};

/// The name that a value gives to a field of a struct: its alias, or that of a column or a field.
pub fn field_name(value: &Expr) -> Option<&Ident> {
    match value {
        Expr::Named { name, .. } | Expr::Identifier(name) => Some(name),
        Expr::CompoundIdentifier(names) => names.last(),
        Expr::CompoundFieldAccess { access_chain, .. }
            if let Some(AccessExpr::Dot(last)) = access_chain.last() =>
        {
            field_name(last)
        }
        _ => None,
    }
}

/// What follows the colon of `json:a.b[0]`, as a path such as `$.a.b[0]`. None if a step is not a name,
/// a number or `*`.
pub fn json_path(path: &JsonPath) -> Option<String> {
    let exactly = |name: &str| (!name.contains("']")).then(|| format!("['{name}']"));
    let step = |step: &JsonPathElem| match step {
        JsonPathElem::Dot { key, .. } if key.contains(['.', '[']) || key.starts_with(' ') => {
            exactly(key)
        }
        JsonPathElem::Dot { key, .. } => Some(format!(".{key}")),
        JsonPathElem::Bracket { key } | JsonPathElem::ColonBracket { key } => match key {
            Expr::Wildcard(_) => Some("[*]".into()),
            Expr::Value(it) if let Value::Number(digits, _) = &it.value => {
                Some(format!("[{digits}]"))
            }
            Expr::Value(it) if let Value::SingleQuotedString(name) = &it.value => exactly(name),
            _ => None,
        },
    };
    Some(format!("${}", path.path.iter().map(step).collect::<Option<String>>()?))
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
