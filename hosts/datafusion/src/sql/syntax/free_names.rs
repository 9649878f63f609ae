//! The tables and functions that a query takes from its session, and not from a `WITH` of its own.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{Expr, Function, Query, TableFactor, VisitorMut, With};

use super::mentions::lower_parts;
use super::walk::{CONTINUE, walk_query};

pub(crate) enum Free<'a> {
    /// A table, a view or a table function.
    Table(&'a mut TableFactor),
    Call(&'a mut Function),
}

/// Shows each to `found` after its parts, so what is put in its place is not walked.
pub(crate) struct FreeNames<'a> {
    found: &'a mut dyn FnMut(Free<'_>),
    ctes: Vec<String>,
    /// For each query around the node: its `WITH`, which has been walked, and how many CTEs are outside it.
    queries: Vec<(Option<With>, usize)>,
}

impl<'a> FreeNames<'a> {
    pub(crate) fn new(found: &'a mut dyn FnMut(Free<'_>)) -> Self {
        Self { found, ctes: Vec::new(), queries: Vec::new() }
    }
}

impl VisitorMut for FreeNames<'_> {
    type Break = Infallible;

    /// In `WITH t AS (FROM t)` the inner `t` is free, unless the `WITH` is recursive.
    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Infallible> {
        let (mut with, outside) = (query.with.take(), self.ctes.len());
        let is_recursive = with.as_ref().is_some_and(|it| it.recursive);
        for cte in with.iter_mut().flat_map(|it| &mut it.cte_tables) {
            let name = cte.alias.name.value.to_lowercase();
            self.ctes.extend(is_recursive.then(|| name.clone()));
            walk_query(&mut cte.query, self);
            self.ctes.push(name);
        }
        self.queries.push((with, outside));
        CONTINUE
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Infallible> {
        let (with, outside) = self.queries.pop().unwrap_or_default();
        query.with = with;
        self.ctes.truncate(outside);
        CONTINUE
    }

    fn post_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Infallible> {
        match factor {
            TableFactor::Table { name, args: None, .. } if matches!(&lower_parts(name)[..], [own] if self.ctes.contains(own)) =>
                {}
            TableFactor::Table { .. } | TableFactor::Function { .. } => {
                (self.found)(Free::Table(factor))
            }
            _ => {}
        }
        CONTINUE
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        if let Expr::Function(call) = expr {
            (self.found)(Free::Call(call));
        }
        CONTINUE
    }
}
