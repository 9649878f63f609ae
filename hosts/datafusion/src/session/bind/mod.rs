//! The binder: from a query's syntax tree to a logical plan.
//!
//! DataFusion knows a column by its name alone, and mixes up two that have the same: the `id`s of
//! two tables, or `max(id)` and `max(cast(id as text))`. So we resolve names and lay out each query
//! block ourselves, and ask DataFusion only for tables, and for expressions whose leaves we have
//! already resolved. What a query calls a column is a [`Binding`](scope::Binding). In the plan:
//!
//! - No two relations of a statement share a qualifier, so an outer reference has one meaning.
//! - Each expression has its final type.
//!
//! Syntax is taken apart field by field, with no `..`, so each clause is either honoured or refused.

mod block;
mod calls;
mod expr;
mod from;
mod grouping;
mod items;
mod join;
mod pipe;
mod query;
mod scope;
mod select;
mod set_operation;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion::common::{Column, DataFusionError, Result, TableReference};
use datafusion::execution::SessionState;
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::{Expr, LogicalPlan, Projection};
use datafusion::sql::parser::{CopyToSource, Statement};
use datafusion::sql::sqlparser::ast::{self, Ident, Query, SetExpr, TableFactor};

use self::scope::{Binding, Relation};
use super::execution::{select_of, template};
use super::{Error, nodes};

/// The alias by which [`Queries`] knows a query that is ours to bind.
const MARK: &str = "photic query";

/// The plan of `statement`. DataFusion plans whatever is around its query, such as `CREATE VIEW`.
pub(super) async fn plan(
    mut statement: Statement,
    state: &SessionState,
) -> Result<LogicalPlan, Error> {
    query_in(&mut statement).map(mark).transpose()?;
    Ok(match state.statement_to_plan(statement).await? {
        // This is the `SELECT *` of the mark.
        LogicalPlan::Projection(all) => Arc::unwrap_or_clone(all.input),
        other => other,
    })
}

fn query_in(statement: &mut Statement) -> Option<&mut Query> {
    fn in_standard(statement: &mut ast::Statement) -> Option<&mut Query> {
        use ast::Statement::{CreateTable, CreateView, Explain, Insert, Prepare, Query};
        // DataFusion reads the `VALUES` that fill one of its tables in the types of that table.
        let is_not_values = |query: &&mut ast::Query| !matches!(*query.body, SetExpr::Values(_));
        match statement {
            Query(query) => Some(query),
            CreateView(view) => Some(&mut view.query),
            CreateTable(table) => table.query.as_deref_mut().filter(is_not_values),
            Insert(insert) => insert.source.as_deref_mut().filter(is_not_values),
            Explain { statement, .. } | Prepare { statement, .. } => in_standard(statement),
            _ => None,
        }
    }
    match statement {
        Statement::Statement(inner) => in_standard(inner),
        Statement::Explain(explain) => query_in(&mut explain.statement),
        Statement::CopyTo(copy) => match &mut copy.source {
            CopyToSource::Query(query) => Some(query),
            CopyToSource::Relation(_) => None,
        },
        _ => None,
    }
}

/// Makes `query` into `SELECT * FROM (query) AS MARK`, since DataFusion's one hook is on relations.
fn mark(query: &mut Query) -> Result<(), Error> {
    let mut inner = std::mem::replace(query, *template("SELECT * FROM (SELECT 1) AS t")?);
    let outer = select_of(query);
    if let SetExpr::Select(select) = &mut *inner.body {
        outer.into = select.into.take();
    }
    if let TableFactor::Derived { subquery, alias: Some(alias), .. } = &mut outer.from[0].relation {
        (**subquery, alias.name) = (inner, Ident::with_quote('"', MARK));
    }
    Ok(())
}

/// Binds the queries that [`plan`] has marked.
#[derive(Debug)]
pub(super) struct Queries;

impl RelationPlanner for Queries {
    fn plan_relation(
        &self,
        relation: TableFactor,
        host: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        Ok(match relation {
            TableFactor::Derived { subquery, alias: Some(alias), .. }
                if alias.name.value == MARK =>
            {
                let (qualifiers, common_tables) = Default::default();
                let mut binder = Binder { host, qualifiers, common_tables };
                let rows = binder.query(*subquery, None)?;
                let plan = binder.visible(rows)?.plan;
                RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, None)))
            }
            other => RelationPlanning::Original(Box::new(other)),
        })
    }
}

struct Binder<'a> {
    host: &'a mut dyn RelationPlannerContext,
    /// Each qualifier that is taken, and how often it has been asked for.
    qualifiers: HashMap<String, usize>,
    /// Those in scope, with the innermost last.
    common_tables: Vec<(String, Relation)>,
}

impl Binder<'_> {
    fn name(&self, ident: Ident) -> String {
        self.host.normalize_ident(ident)
    }

    /// A qualifier that no other relation has: `wanted` if that is free.
    fn qualifier(&mut self, wanted: &str) -> TableReference {
        let uses = self.qualifiers.entry(wanted.to_owned()).or_default();
        *uses += 1;
        match *uses {
            1 => TableReference::bare(wanted),
            nth => self.qualifier(&format!("{wanted}#{nth}")),
        }
    }

    /// `values` as a node's outputs. Two may have one name, and then differ in their qualifiers.
    fn outputs(&mut self, values: impl IntoIterator<Item = (String, Expr)>) -> Vec<Expr> {
        let (mut taken, mut qualifier) = (HashSet::new(), self.qualifier("query"));
        let output = |(name, value): (String, Expr)| {
            if let Expr::Column(column) = &value
                && column.name == name
                && column.relation.is_some()
                && taken.insert(column.clone())
            {
                return value;
            }
            while !taken.insert(Column::new(Some(qualifier.clone()), &name)) {
                qualifier = self.qualifier("query");
            }
            nodes::named(value.unalias(), qualifier.clone(), name)
        };
        values.into_iter().map(output).collect()
    }

    fn project(&mut self, input: LogicalPlan, items: Vec<Binding>) -> Result<Relation> {
        let exprs = self.outputs(items.into_iter().map(|item| (item.name, item.value)));
        Ok(Relation::of(LogicalPlan::Projection(Projection::try_new(exprs, input.into())?)))
    }

    /// `rows` with a plan that has just the columns of `SELECT *`, under their names.
    fn visible(&mut self, rows: Relation) -> Result<Relation> {
        let items: Vec<_> = rows.columns.into_iter().filter(|it| !it.is_merged).collect();
        let is_same = |(item, column): (&Binding, Column)| {
            item.name == column.name && item.value == Expr::Column(column)
        };
        let columns = rows.plan.schema().columns();
        if items.len() == columns.len() && items.iter().zip(columns).all(is_same) {
            return Ok(Relation::of(rows.plan));
        }
        self.project(rows.plan, items)
    }
}

/// A mistake in the query, as "cause; remedy".
fn invalid(message: impl Into<String>) -> DataFusionError {
    Error::invalid(message).into_inner()
}

/// The refusal of something that parses, but that we do not run.
fn unsupported(what: impl std::fmt::Display) -> DataFusionError {
    Error::unsupported(format!("{what} is not supported; write the query without it")).into_inner()
}

/// Refuses the first of `clauses` that the query has.
fn refuse<const N: usize>(clauses: [(bool, &str); N]) -> Result<()> {
    match clauses.into_iter().find(|(is_there, _)| *is_there) {
        Some((_, clause)) => Err(unsupported(clause)),
        None => Ok(()),
    }
}
