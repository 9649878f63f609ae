//! A join whose right side reads its left.

use datafusion::common::{JoinType, Result};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, Join, LogicalPlan, Projection, lit};

use super::attach::{guarded, localized};
use super::conditions::reads_outer_row;
use super::decorrelator::Decorrelator;
use super::pull_up::{Duplicates, substitute};
use super::references::{outer_references_of, refusal};
use crate::embed::rewrite::nodes;

pub(super) fn is_lateral(join: &Join) -> bool {
    outer_references_of(&join.right).iter().any(|column| join.left.schema().has_column(column))
}

impl Decorrelator {
    pub(super) fn lateral(&mut self, join: Join) -> Result<LogicalPlan> {
        let is_left = |column| join.left.schema().has_column(&column);
        if !outer_references_of(&join.right).into_iter().all(is_left) {
            return Err(refusal("that reads two of the queries around it"));
        }
        if !matches!(join.join_type, JoinType::Inner | JoinType::Left) {
            return Err(refusal("in a LATERAL join other than an inner or a left one"));
        }
        if join.filter.as_ref().is_some_and(reads_outer_row) {
            return Err(refusal("in the ON of a LATERAL join, or around it,"));
        }
        let (mut plan, left) = (LogicalPlan::clone(&join.left), nodes::columns(&join.left));
        let on = |right: &[Expr]| {
            let both = [&left, right].concat();
            join.filter.clone().map(|on| substitute(on, &join.schema, &both)).transpose()
        };
        let mut rows = self.pull(&join.right, Duplicates::Count)?;
        let (mut is_there, right) = if rows.having.is_some() {
            let (holds, right) = self.single(rows, &mut plan)?;
            (conjunction(holds.into_iter().chain(on(&right)?)), right)
        } else {
            rows.columns.push(lit(true));
            self.compute(&mut rows)?;
            let mut rows = self.requalify(rows)?;
            let is_there = rows.columns.pop().filter(|_| join.join_type == JoinType::Left);
            self.attach(&mut plan, join.join_type, &rows, on(&rows.columns)?, Vec::new())?;
            (is_there, rows.columns.into_iter().map(localized).collect::<Result<_>>()?)
        };
        if join.join_type == JoinType::Inner {
            plan = self.filter(plan, is_there.take().into_iter().collect())?;
        }

        let mut exprs = left.clone();
        for (value, column) in right.into_iter().zip(join.right.schema().columns()) {
            exprs.push(
                guarded(is_there.clone(), value)?.alias_qualified(column.relation, column.name),
            );
        }
        Ok(self.node(LogicalPlan::Projection(Projection::try_new(exprs, plan.into())?))?.data)
    }
}
