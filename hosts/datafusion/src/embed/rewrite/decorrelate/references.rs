//! Finds subqueries, and their outer references.

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, DataFusionError, Result};
use datafusion::logical_expr::expr::{Exists, InSubquery, SetComparison};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, LogicalPlan};

use crate::embed::error::cannot_run;

/// Which of `inputs` has all of theirs that the subquery `node` reads. None if it reads only queries
/// further out, one of which will take care of it.
pub(crate) fn home(node: &Expr, inputs: &[LogicalPlan]) -> Result<Option<usize>> {
    let outer = outer_references(node);
    let has = |input: &LogicalPlan, column: &Column| input.schema().has_column(column);
    let is_here = |column: &Column| inputs.iter().any(|input| has(input, column));
    if !outer.is_empty() && !outer.iter().any(is_here) {
        return Ok(None);
    }
    let read = || outer.iter().filter(|column| is_here(column)).chain(node.column_refs());
    let home = inputs.iter().position(|input| read().all(|column| has(input, column)));
    home.map(Some).ok_or_else(|| refusal("that reads both sides of a full or semi join"))
}

/// `expr` beside the rows of `outer`, whose columns it can then read like any other.
pub(crate) fn localized(expr: Expr, outer: &DFSchema) -> Result<Expr> {
    let local = expr.transform_up(|node| match node {
        Expr::OuterReferenceColumn(_, column) if outer.has_column(&column) => {
            Ok(Transformed::yes(column.into()))
        }
        other => Ok(Transformed::no(other)),
    });
    Ok(local?.data)
}

/// `plan`, in which each outer reference to one of `from` is to the column of `to` at its position.
pub(super) fn redirected(plan: LogicalPlan, from: &[Column], to: &[Column]) -> Result<LogicalPlan> {
    let redirect = |node| match node {
        Expr::OuterReferenceColumn(field, column)
            if let Some(at) = from.iter().position(|it| *it == column) =>
        {
            Ok(Transformed::yes(Expr::OuterReferenceColumn(field, to[at].clone())))
        }
        other => Ok(Transformed::no(other)),
    };
    let plan = plan.transform_up_with_subqueries(|node| {
        let names = NamePreserver::new(&node);
        node.map_expressions(|expr| match expr {
            Expr::GroupingSet(_) => expr.transform_up(redirect),
            _ => {
                let name = names.save(&expr);
                Ok(expr.transform_up(redirect)?.update_data(|expr| name.restore(expr)))
            }
        })
    });
    Ok(plan?.data)
}

pub(crate) fn query_of(expr: &Expr) -> Option<&LogicalPlan> {
    match expr {
        Expr::ScalarSubquery(subquery)
        | Expr::Exists(Exists { subquery, .. })
        | Expr::InSubquery(InSubquery { subquery, .. })
        | Expr::SetComparison(SetComparison { subquery, .. }) => Some(&subquery.subquery),
        _ => None,
    }
}

pub(crate) fn is_subquery(expr: &Expr) -> bool {
    query_of(expr).is_some()
}

/// Whether this node is a subquery that must become a join.
pub(crate) fn is_joined(node: &Expr) -> bool {
    query_of(node)
        .is_some_and(|query| !matches!(node, Expr::ScalarSubquery(_)) || is_correlated(query))
}

pub(crate) fn needs_join(expr: &Expr) -> bool {
    matches!(expr.exists(|node| Ok(is_joined(node))), Ok(true))
}

pub(crate) fn is_correlated(plan: &LogicalPlan) -> bool {
    !outer_references_of(plan).is_empty()
}

/// The outer references in `expr`, and in its subqueries at any depth.
pub(crate) fn outer_references(expr: &Expr) -> Vec<Column> {
    let mut found = Vec::new();
    let _ = expr.apply(|node| {
        match node {
            Expr::OuterReferenceColumn(_, column) => found.push(column.clone()),
            _ => found.extend(query_of(node).into_iter().flat_map(outer_references_of)),
        }
        Ok(TreeNodeRecursion::Continue)
    });
    found
}

pub(crate) fn outer_references_of(plan: &LogicalPlan) -> Vec<Column> {
    let mut found = Vec::new();
    let _ = plan.apply(|node| {
        node.apply_expressions(|expr| {
            found.extend(outer_references(expr));
            Ok(TreeNodeRecursion::Continue)
        })
    });
    found
}

/// `shape` completes "a correlated subquery ...".
pub(crate) fn refusal(shape: &str) -> DataFusionError {
    let cause = format!("a correlated subquery {shape} is not supported");
    cannot_run(format!("{cause}; write it as a join"))
}
