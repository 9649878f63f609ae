//! Walks a statement's syntax tree.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::sql::parser::{CopyToSource, Statement};
use datafusion::sql::sqlparser::ast::{
    self, Expr, Ident, ObjectName, Query, Select, TableFactor, VisitMut, VisitorMut,
};

pub(crate) const CONTINUE: ControlFlow<Infallible> = ControlFlow::Continue(());

/// Any visitor as one type, since the walk over SQL's grammar takes long to compile for each.
struct AnyVisitor<'a>(&'a mut dyn VisitorMut<Break = Infallible>);

macro_rules! forward {
    ($($hook:ident($node:ty)),*) => {$(
        fn $hook(&mut self, node: &mut $node) -> ControlFlow<Infallible> {
            self.0.$hook(node)
        }
    )*};
}

impl VisitorMut for AnyVisitor<'_> {
    type Break = Infallible;

    forward! {
        pre_visit_query(Query), post_visit_query(Query), post_visit_select(Select),
        pre_visit_table_factor(TableFactor), post_visit_table_factor(TableFactor),
        pre_visit_relation(ObjectName), post_visit_relation(ObjectName),
        pre_visit_expr(Expr), post_visit_expr(Expr), pre_visit_ident(Ident)
    }
}

pub(crate) fn walk_expr(expr: &mut Expr, visitor: &mut dyn VisitorMut<Break = Infallible>) {
    let ControlFlow::Continue(()) = expr.visit(&mut AnyVisitor(visitor));
}

/// Calls those of `visitor`'s hooks that are listed above.
pub(crate) fn walk(statement: &mut Statement, visitor: &mut dyn VisitorMut<Break = Infallible>) {
    let ControlFlow::Continue(()) = match statement {
        Statement::Statement(inner) if matches!(**inner, ast::Statement::Set(_)) => return,
        Statement::Statement(inner) => inner.visit(&mut AnyVisitor(visitor)),
        Statement::Explain(explain) => return walk(&mut explain.statement, visitor),
        Statement::CopyTo(copy) => match &mut copy.source {
            CopyToSource::Query(query) => query.visit(&mut AnyVisitor(visitor)),
            CopyToSource::Relation(_) => return,
        },
        _ => return,
    };
}

pub(crate) fn walk_query(query: &mut Query, visitor: &mut dyn VisitorMut<Break = Infallible>) {
    let ControlFlow::Continue(()) = query.visit(&mut AnyVisitor(visitor));
}
