//! Keeps a subquery from the outer rows that a `CASE`, `OR`, `AND` or `coalesce` around it rules out.
//!
//! As a join, a subquery would run for every outer row. That only matters if it computes something from
//! the row that can fail, as `CASE WHEN t.n <> 0 THEN (SELECT sum(v / t.n) FROM a) END` does. Its
//! [domain](super::domain) is then drawn from the rows that pass the *guard*, here `t.n <> 0`.

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{BinaryExpr, Case, Expr, LogicalPlan, Operator, lit};

use super::decorrelator::Decorrelator;
use super::references::{home, is_joined, is_subquery, query_of};
use crate::embed::rewrite::nodes;
use crate::embed::translate::Translator;

/// With less stack left than the first, in bytes, a long chain of conditions goes on in a new one.
const LEAST_STACK: usize = 1 << 20;
const NEW_STACK: usize = 8 << 20;

impl Decorrelator {
    /// `expr` over columns in place of its subqueries, each of which is joined to one of `inputs`.
    pub(super) fn expr(&mut self, expr: Expr, inputs: &mut [LogicalPlan]) -> Result<Expr> {
        self.guarded(expr, &[], inputs)
    }

    /// The same, for an `expr` that is needed only where all of `guard` is true.
    fn guarded(&mut self, expr: Expr, guard: &[Expr], inputs: &mut [LogicalPlan]) -> Result<Expr> {
        if !expr.exists(|node| Ok(can_fail_on_outer_row(node)))? {
            return Ok(expr.transform_up(|node| self.joined(node, &[], inputs))?.data);
        }
        let mut guard = guard.to_vec();
        let mut next = |expr, guard: &[Expr]| {
            stacker::maybe_grow(LEAST_STACK, NEW_STACK, || self.guarded(expr, guard, inputs))
        };
        Ok(match expr {
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: op @ (Operator::And | Operator::Or),
                right,
            }) => {
                let left = next(*left, &guard)?;
                guard.push(if op == Operator::And {
                    left.clone().is_not_false()
                } else {
                    left.clone().is_not_true()
                });
                Expr::BinaryExpr(BinaryExpr::new(left.into(), op, next(*right, &guard)?.into()))
            }
            Expr::Case(case) => {
                let subject = case.expr.map(|it| next(*it, &guard)).transpose()?;
                let (mut tests, mut earlier) = (Vec::new(), guard.clone());
                let (written, values): (Vec<_>, Vec<_>) = case.when_then_expr.into_iter().unzip();
                for test in written {
                    let test = next(*test, &earlier)?;
                    earlier.extend(subject.is_none().then(|| test.clone().is_not_true()));
                    tests.push(Box::new(test));
                }
                // A subject is compared in a type that all of the tests decide, so all of them stay.
                let subject = subject.map(Box::new);
                let mut branch = |taken: usize, value: Box<Expr>| {
                    let marks = tests
                        .iter()
                        .enumerate()
                        .map(|(at, test)| (test.clone(), lit(at == taken).into()));
                    let is_taken = Case::new(
                        subject.clone(),
                        marks.collect(),
                        Some(lit(taken == tests.len()).into()),
                    );
                    next(*value, &[&guard[..], &[Expr::Case(is_taken)]].concat()).map(Box::new)
                };
                let values = values.into_iter().enumerate().map(|(at, value)| branch(at, value));
                let values = values.collect::<Result<Vec<_>>>()?;
                let otherwise =
                    case.else_expr.map(|value| branch(tests.len(), value)).transpose()?;
                Expr::Case(Case::new(subject, tests.into_iter().zip(values).collect(), otherwise))
            }
            Expr::ScalarFunction(mut call) if ["coalesce", "nvl"].contains(&call.name()) => {
                for arg in &mut call.args {
                    *arg = next(std::mem::take(arg), &guard)?;
                    guard.push(arg.clone().is_null());
                }
                Expr::ScalarFunction(call)
            }
            other => {
                let node =
                    other.map_children(|child| next(child, &guard).map(Transformed::yes))?.data;
                let guard = if can_fail_on_outer_row(&node) { &guard[..] } else { &[] };
                self.joined(node, guard, inputs)?.data
            }
        })
    }

    /// What takes the place of `node`, if it is a subquery of one of `inputs`.
    fn joined(
        &mut self,
        node: Expr,
        guard: &[Expr],
        inputs: &mut [LogicalPlan],
    ) -> Result<Transformed<Expr>> {
        let home = if is_joined(&node) { home(&node, inputs)? } else { None };
        let Some(at) = home else { return Ok(Transformed::no(node)) };
        // A test is computed a second time, for all of that input. Without it, the guard only passes more.
        let is_usable = |test: &&Expr| {
            let is_plain = matches!(test.exists(|it| Ok(is_subquery(it))), Ok(false));
            is_plain
                && !test.is_volatile()
                && !test.contains_outer()
                && Translator::cannot_fail(test, inputs[at].schema())
        };
        // A domain reads its input a second time, and a recursive term may read its last round only once.
        let guard = conjunction(guard.iter().filter(is_usable).cloned())
            .filter(|_| !nodes::reads_work_table(&inputs[at]));
        let value = self.value(node, guard, &mut inputs[at])?;
        // The subquery's select list may have had subqueries that read the outer row.
        self.expr(value, inputs).map(Transformed::yes)
    }
}

/// Whether `node` is a subquery that does arithmetic on an outer value, casts it or calls a function of it.
fn can_fail_on_outer_row(node: &Expr) -> bool {
    let can_fail = |expr: &Expr| match expr {
        Expr::BinaryExpr(it) => it.op.is_numerical_operators() && expr.contains_outer(),
        Expr::Cast(_) | Expr::Negative(_) | Expr::ScalarFunction(_) => expr.contains_outer(),
        _ => can_fail_on_outer_row(expr),
    };
    let has_one = |plan: &LogicalPlan| {
        Ok(plan.expressions().iter().any(|it| matches!(it.exists(|it| Ok(can_fail(it))), Ok(true))))
    };
    query_of(node).is_some_and(|query| matches!(query.exists(has_one), Ok(true)))
}
