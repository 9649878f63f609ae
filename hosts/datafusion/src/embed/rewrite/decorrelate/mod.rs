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
//! Where they cannot rise that far, the outer row's values go down instead ([`domain`]), which suits
//! any shape and costs one more join. The innermost subqueries go first. A scalar subquery with no
//! outer reference stays as it is, and runs once, as a parameter of the plan.

mod attach;
mod conditions;
mod decorrelator;
mod domain;
mod guard;
mod lateral;
mod order;
mod pull_up;
mod quantified;
pub(crate) mod references;

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinType, Result};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::{split_conjunction, split_conjunction_owned};
use datafusion::logical_expr::{Expr, Join, LogicalPlan};

use self::decorrelator::Decorrelator;
use self::references::{home, is_joined, needs_join, refusal};
use super::nodes;
use crate::embed::translate::Translator;

/// `plan` with no correlated subquery, and no `EXISTS`, `IN`, `ANY` or `ALL` of any.
pub(crate) fn decorrelate(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut decorrelator = Decorrelator::default();
    let plan = plan.transform_up_with_subqueries(|node| decorrelator.node(node))?.data;
    plan.apply_with_subqueries(|node| {
        node.apply_expressions(|expr| match needs_join(expr) || expr.contains_outer() {
            true => Err(refusal("in this clause")),
            false => Ok(TreeNodeRecursion::Continue),
        })
    })?;
    Ok(plan)
}

impl Decorrelator {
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

    /// Keeps the order of those `terms` that can fail, since one may guard the next. The others go
    /// first, so that no subquery is run for the rows that they reject. The plan may gain columns.
    fn filter(&mut self, mut plan: LogicalPlan, terms: Vec<Expr>) -> Result<LogicalPlan> {
        let cannot_fail =
            |term: &Expr| !needs_join(term) && Translator::cannot_fail(term, plan.schema());
        let (mut waiting, terms): (Vec<_>, Vec<_>) = terms.into_iter().partition(cannot_fail);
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
    fn join(&mut self, mut join: Join) -> Result<LogicalPlan> {
        let terms = join.filter.iter().flat_map(split_conjunction).cloned();
        let (late, plain): (Vec<_>, Vec<_>) = terms.partition(needs_join);
        if late.is_empty() && !join.on.iter().any(|(key, _)| needs_join(key)) {
            return Ok(LogicalPlan::Join(join));
        }
        let mut sides = [&join.left, &join.right].map(|side| LogicalPlan::clone(side));
        let reads_both = |term: &Expr| {
            matches!(term.exists(|it| Ok(is_joined(it) && home(it, &sides).is_err())), Ok(true))
        };
        let (now, late) = match join.join_type {
            JoinType::Inner => (plain, late),
            JoinType::Left | JoinType::Right if late.iter().any(reads_both) => {
                return self.as_lateral(join);
            }
            _ => {
                let late = late.into_iter().map(|term| self.expr(term, &mut sides));
                (plain.into_iter().map(Ok).chain(late).collect::<Result<_>>()?, Vec::new())
            }
        };
        // What an `IN` seeks is a key, and may be a subquery that waited for a query further out.
        for (key, _) in &mut join.on {
            *key = self.expr(std::mem::take(key), &mut sides[..1])?;
        }
        let [left, right] = sides;
        let Join { left, right, filter, schema, .. } =
            nodes::join(left, right, join.join_type, now)?;
        let wanted = join.schema.clone();
        let joined = LogicalPlan::Join(Join { left, right, filter, schema, ..join });
        nodes::keep(self.filter(joined, late)?, &wanted)
    }
}
