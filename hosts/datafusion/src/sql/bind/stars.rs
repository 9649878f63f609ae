//! A `*` among the arguments of a call in Spark's SQL, as in `struct(*)` or `hash(t.*)`.

use datafusion::common::Result;
use datafusion::sql::sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, SelectItem,
    SelectItemQualifiedWildcardKind,
};

use super::binder::Binder;
use super::scope::{Binding, Scope};
use super::spark::naming::function_name;

impl Binder<'_> {
    /// Puts in place of each star in `node` what `stand_in` makes of each of its columns.
    pub(super) fn expand_stars(
        &mut self,
        node: &mut Expr,
        scope: Scope,
        mut stand_in: impl FnMut(Binding) -> Result<Expr>,
    ) -> Result<()> {
        let is_scalar = |name: String| self.spark.as_ref().is_some_and(|it| it.has_function(&name));
        let is_expanded = matches!(node, Expr::Function(call) if is_scalar(function_name(call)));
        let mut columns = |table| -> Result<Vec<Expr>> {
            let options = Default::default();
            let star = match table {
                Some(name) => SelectItem::QualifiedWildcard(
                    SelectItemQualifiedWildcardKind::ObjectName(name),
                    options,
                ),
                None => SelectItem::Wildcard(options),
            };
            self.items(vec![star], scope)?.into_iter().map(&mut stand_in).collect()
        };
        match node {
            Expr::Struct { values, .. } => {
                for value in std::mem::take(values) {
                    values.extend(match value {
                        Expr::Wildcard(_) => columns(None)?,
                        Expr::QualifiedWildcard(name, _) => columns(Some(name))?,
                        other => vec![other],
                    });
                }
            }
            Expr::Function(Function { args: FunctionArguments::List(list), .. }) if is_expanded => {
                for argument in std::mem::take(&mut list.args) {
                    let table = match argument {
                        FunctionArg::Unnamed(FunctionArgExpr::Wildcard) => None,
                        FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(name)) => {
                            Some(name)
                        }
                        other => {
                            list.args.push(other);
                            continue;
                        }
                    };
                    list.args.extend(
                        columns(table)?.into_iter().map(|it| FunctionArg::Unnamed(it.into())),
                    );
                }
            }
            _ => {}
        }
        Ok(())
    }
}
