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

mod binder;
mod block;
mod calls;
mod expr;
mod from;
mod generate;
mod grouping;
mod items;
mod join;
mod pipe;
mod pivot;
mod query;
mod routines;
mod scope;
mod select;
mod set_operation;
mod spark;
mod stars;
mod subquery;
mod template;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::sql::parser::{CopyToSource, Statement};
use datafusion::sql::sqlparser::ast::{self, Ident, Query, SetExpr, TableFactor};

use self::binder::Binder;
pub(super) use self::spark::COMPOSED;
pub(super) use self::spark::aggregates::REFUSED;
use super::dialect::{self, SqlDialect};
use super::error::Error;
use super::syntax::build::{select_of, template};

/// The alias by which [`Queries`] knows a query that is ours to bind.
const MARK: &str = "photic query";

/// The plan of `statement`. DataFusion plans whatever is around its query, such as `CREATE VIEW`.
pub(super) async fn plan(
    mut statement: Statement,
    state: &SessionState,
) -> Result<LogicalPlan, Error> {
    let dialect = SqlDialect::of(state.config_options());
    query_in(&mut statement, dialect).map(mark).transpose()?;
    Ok(match state.statement_to_plan(statement).await? {
        // This is the `SELECT *` of the mark.
        LogicalPlan::Projection(all) => Arc::unwrap_or_clone(all.input),
        other => other,
    })
}

fn query_in(statement: &mut Statement, dialect: SqlDialect) -> Option<&mut Query> {
    fn in_standard(statement: &mut ast::Statement, dialect: SqlDialect) -> Option<&mut Query> {
        use ast::Statement::{CreateTable, CreateView, Explain, Insert, Prepare, Query};
        // DataFusion reads the `VALUES` that fill one of its tables in the types of that table.
        let is_ours = |query: &&mut ast::Query| {
            dialect == SqlDialect::Spark || !matches!(*query.body, SetExpr::Values(_))
        };
        match statement {
            Query(query) => Some(query),
            CreateView(view) => Some(&mut view.query),
            CreateTable(table) => table.query.as_deref_mut().filter(is_ours),
            Insert(insert) => insert.source.as_deref_mut().filter(is_ours),
            Explain { statement, .. } | Prepare { statement, .. } => {
                in_standard(statement, dialect)
            }
            _ => None,
        }
    }
    match statement {
        Statement::Statement(inner) => in_standard(inner, dialect),
        Statement::Explain(explain) => query_in(&mut explain.statement, dialect),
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
                let (qualifiers, ctes) = Default::default();
                let spark = dialect::spark(host.context_provider().options())?;
                let mut binder = Binder { host, spark, qualifiers, ctes };
                let rows = binder.query(*subquery, None)?;
                let plan = binder.visible(rows)?.plan;
                RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, None)))
            }
            other => RelationPlanning::Original(Box::new(other)),
        })
    }
}
