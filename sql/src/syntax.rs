//! Questions about the parser's tree.

use sqlparser::ast::{
    self, AccessExpr, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident,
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
