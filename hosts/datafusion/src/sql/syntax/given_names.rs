//! The names that a statement in Spark's SQL gives to columns, besides the aliases of a select list.

use std::collections::HashMap;
use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    Expr, Ident, JsonPathElem, Query, Select, SelectItem, TableAlias, TableFactor, VisitorMut,
};
use photic_sql::field_name;

use super::walk::CONTINUE;

/// As they are typed, by their lower case.
#[derive(Default)]
pub(crate) struct GivenNames(pub(crate) HashMap<String, String>);

impl GivenNames {
    fn add<'a>(&mut self, names: impl IntoIterator<Item = &'a Ident>) {
        self.0.extend(names.into_iter().map(|it| (it.value.to_lowercase(), it.value.clone())));
    }

    fn add_columns(&mut self, alias: &TableAlias) {
        self.add(alias.columns.iter().map(|it| &it.name));
    }
}

impl VisitorMut for GivenNames {
    type Break = Infallible;

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Infallible> {
        query.with.iter().flat_map(|it| &it.cte_tables).for_each(|it| self.add_columns(&it.alias));
        CONTINUE
    }

    fn post_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Infallible> {
        use TableFactor::{Derived, Function, Table, Unpivot};
        match factor {
            Table { alias, .. } | Derived { alias, .. } | Function { alias, .. } => {
                alias.iter().for_each(|it| self.add_columns(it))
            }
            Unpivot { name, value, .. } => self.add(field_name(value).into_iter().chain([&*name])),
            _ => {}
        }
        CONTINUE
    }

    /// A path keeps its letter case, so it gets its last name as an alias, which is respelt as any other.
    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<Infallible> {
        self.add(select.lateral_views.iter().flat_map(|it| &it.lateral_col_alias));
        for item in &mut select.projection {
            match item {
                SelectItem::ExprWithAliases { aliases, .. } => self.add(&*aliases),
                SelectItem::UnnamedExpr(expr) if let Some(alias) = path_end(expr) => {
                    self.add([&alias]);
                    *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias };
                }
                _ => {}
            }
        }
        CONTINUE
    }
}

fn path_end(expr: &Expr) -> Option<Ident> {
    match expr {
        Expr::Nested(inner) | Expr::Cast { expr: inner, .. } => path_end(inner),
        Expr::JsonAccess { path, .. }
            if let Some(JsonPathElem::Dot { key, .. }) = path.path.last() =>
        {
            Some(Ident::with_quote('"', key))
        }
        Expr::Identifier(_) => None,
        path => field_name(path).cloned(),
    }
}
