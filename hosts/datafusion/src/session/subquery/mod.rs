//! Decorrelation: subqueries become joins.
//!
//! The conditions that tie a subquery to its outer row are pulled up out of it ([`pull_up`]), and
//! become those of a join with the outer rows:
//!
//! ```text
//! t WHERE EXISTS (a WHERE a.id = t.x)         t SEMI JOIN a ON a.id = t.x
//! t, (SELECT max(v) FROM a WHERE a.id = t.x)  t LEFT JOIN (a GROUP BY id) ON a.id = t.x
//! ```
//!
//! The innermost subqueries go first. A shape that this cannot express is refused. A scalar subquery
//! with no outer reference stays as it is, and runs once, as a parameter of the plan.

mod attach;
mod conditions;
mod lateral;
mod pull_up;
mod quantified;
mod single_row;

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DataFusionError, JoinType, Result, TableReference};
use datafusion::logical_expr::expr::{Exists, InSubquery, SetComparison};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::{split_conjunction, split_conjunction_owned};
use datafusion::logical_expr::{Expr, Join, LogicalPlan};

use super::{Error, nodes};

/// `plan` with no correlated subquery, and no `EXISTS`, `IN`, `ANY` or `ALL` of any.
pub(super) fn decorrelate(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut decorrelator = Decorrelator { aliases: 0 };
    let plan = plan.transform_up_with_subqueries(|node| decorrelator.node(node))?.data;
    plan.apply_with_subqueries(|node| {
        node.apply_expressions(|expr| match needs_join(expr) || expr.contains_outer() {
            true => Err(refusal("in this clause")),
            false => Ok(TreeNodeRecursion::Continue),
        })
    })?;
    Ok(plan)
}

struct Decorrelator {
    aliases: usize,
}

impl Decorrelator {
    fn qualifier(&mut self) -> TableReference {
        self.aliases += 1;
        TableReference::bare(format!("subquery #{}", self.aliases))
    }

    /// One node, whose inputs and subqueries have had their turn.
    fn node(&mut self, node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
        use LogicalPlan::{Aggregate, Filter, Join, Projection, Sort, Window};
        let mut has_work = false;
        node.apply_expressions(|expr| {
            has_work |= needs_join(expr);
            Ok(TreeNodeRecursion::Continue)
        })?;
        let schema = node.schema().clone();
        let plan = match node {
            Join(join) if lateral::is_lateral(&join) => self.lateral(join)?,
            _ if !has_work => return Ok(Transformed::no(node)),
            Join(join) => self.join(join)?,
            Filter(it) => {
                self.filter(Arc::unwrap_or_clone(it.input), split_conjunction_owned(it.predicate))?
            }
            Projection(_) | Aggregate(_) | Window(_) | Sort(_) => {
                let (mut inputs, names) = ([node.inputs()[0].clone()], NamePreserver::new(&node));
                let exprs = node.expressions().into_iter().map(|expr| {
                    let name = names.save(&expr);
                    Ok(name.restore(self.expr(expr, &mut inputs)?))
                });
                node.with_new_exprs(exprs.collect::<Result<_>>()?, inputs.into())?
            }
            other => return Ok(Transformed::no(other)),
        };
        nodes::keep(plan, &schema).map(Transformed::yes)
    }

    /// Keeps the order of the `terms`, since one may guard the next. The plan may gain columns.
    fn filter(&mut self, mut plan: LogicalPlan, terms: Vec<Expr>) -> Result<LogicalPlan> {
        let mut waiting = Vec::new();
        for term in terms {
            if !needs_join(&term) {
                waiting.push(term);
                continue;
            }
            let mut inputs = [nodes::filter(plan, std::mem::take(&mut waiting))?];
            if !self.semi_join(&term, &mut inputs[0])? {
                waiting.push(self.expr(term, &mut inputs)?);
            }
            [plan] = inputs;
        }
        nodes::filter(plan, waiting)
    }

    /// A join with subqueries in its condition. Unless it is an inner join, which is only a filter,
    /// each is joined to the side that it reads.
    fn join(&mut self, join: Join) -> Result<LogicalPlan> {
        let terms = join.filter.iter().flat_map(split_conjunction).cloned();
        let (late, plain): (Vec<_>, Vec<_>) = terms.partition(needs_join);
        if late.is_empty() {
            return Ok(LogicalPlan::Join(join));
        }
        let mut sides = [&join.left, &join.right].map(|side| LogicalPlan::clone(side));
        let (now, late) = match join.join_type {
            JoinType::Inner => (plain, late),
            _ => {
                let late = late.into_iter().map(|term| self.expr(term, &mut sides));
                (plain.into_iter().map(Ok).chain(late).collect::<Result<_>>()?, Vec::new())
            }
        };
        let [left, right] = sides;
        let Join { left, right, filter, schema, .. } =
            nodes::join(left, right, join.join_type, now)?;
        let wanted = join.schema.clone();
        let joined = LogicalPlan::Join(Join { left, right, filter, schema, ..join });
        nodes::keep(self.filter(joined, late)?, &wanted)
    }

    /// `expr` over columns in place of its subqueries, each of which is joined to one of `inputs`.
    fn expr(&mut self, expr: Expr, inputs: &mut [LogicalPlan]) -> Result<Expr> {
        let replaced = expr.transform_up(|node| {
            if !is_joined(&node) {
                return Ok(Transformed::no(node));
            }
            let Some(at) = home(&node, inputs)? else { return Ok(Transformed::no(node)) };
            let value = self.value(node, &mut inputs[at])?;
            // The subquery's select list may have had subqueries that read the outer row.
            self.expr(value, inputs).map(Transformed::yes)
        });
        Ok(replaced?.data)
    }
}

/// Which of `inputs` has all the columns that the subquery `node` reads. None if it reads a query
/// further out, which will pull it up as a part of some condition.
fn home(node: &Expr, inputs: &[LogicalPlan]) -> Result<Option<usize>> {
    let outer = outer_references(node);
    let has = |input: &LogicalPlan, column: &Column| input.schema().has_column(column);
    let is_here = |column: &Column| inputs.iter().any(|input| has(input, column));
    if !outer.is_empty() && !outer.iter().any(is_here) {
        return Ok(None);
    }
    if !outer.iter().all(is_here) {
        return Err(refusal("that reads two of the queries around it"));
    }
    let read = || outer.iter().chain(node.column_refs());
    let home = inputs.iter().position(|input| read().all(|column| has(input, column)));
    home.map(Some).ok_or_else(|| refusal("that reads both sides of an outer or semi join"))
}

fn query_of(expr: &Expr) -> Option<&LogicalPlan> {
    match expr {
        Expr::ScalarSubquery(subquery)
        | Expr::Exists(Exists { subquery, .. })
        | Expr::InSubquery(InSubquery { subquery, .. })
        | Expr::SetComparison(SetComparison { subquery, .. }) => Some(&subquery.subquery),
        _ => None,
    }
}

pub(super) fn is_subquery(expr: &Expr) -> bool {
    query_of(expr).is_some()
}

/// Whether this node is a subquery that must become a join.
fn is_joined(node: &Expr) -> bool {
    query_of(node)
        .is_some_and(|query| !matches!(node, Expr::ScalarSubquery(_)) || is_correlated(query))
}

fn needs_join(expr: &Expr) -> bool {
    matches!(expr.exists(|node| Ok(is_joined(node))), Ok(true))
}

pub(super) fn is_correlated(plan: &LogicalPlan) -> bool {
    !outer_references_of(plan).is_empty()
}

/// The outer references in `expr`, and in its subqueries at any depth.
pub(super) fn outer_references(expr: &Expr) -> Vec<Column> {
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

fn outer_references_of(plan: &LogicalPlan) -> Vec<Column> {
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
fn refusal(shape: &str) -> DataFusionError {
    let cause = format!("a correlated subquery {shape} is not supported");
    Error::unsupported(format!("{cause}; write it as a join")).into_inner()
}
