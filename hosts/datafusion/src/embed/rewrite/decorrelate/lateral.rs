//! A join whose right side reads its left.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinType, Result};
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{Expr, Join, LogicalPlan, Projection, lit};

use super::attach::guarded;
use super::decorrelator::Decorrelator;
use super::domain::is_of_one_row;
use super::pull_up::{Duplicates, substitute};
use super::references::{localized, outer_references_of, refusal};
use crate::embed::rewrite::nodes;

pub(super) fn is_lateral(join: &Join) -> bool {
    outer_references_of(&join.right).iter().any(|column| join.left.schema().has_column(column))
}

impl Decorrelator {
    pub(super) fn lateral(&mut self, join: Join) -> Result<LogicalPlan> {
        if !matches!(join.join_type, JoinType::Inner | JoinType::Left) {
            return Err(refusal("in a LATERAL join other than an inner or a left one"));
        }
        if join.join_type == JoinType::Inner && is_of_one_row(&join.right) {
            let rows = self.expand(&join.right, LogicalPlan::clone(&join.left))?;
            let rows = self.filter(rows, join.filter.into_iter().collect())?;
            let columns = join.schema.columns().into_iter().map(Expr::Column).collect();
            return Projection::try_new(columns, rows.into()).map(LogicalPlan::Projection);
        }
        let (mut plan, left) = (LogicalPlan::clone(&join.left), nodes::columns(&join.left));
        let on = |right: &[Expr]| {
            let both = [&left, right].concat();
            join.filter.clone().map(|on| substitute(on, &join.schema, &both)).transpose()
        };
        let mut rows = self.rows_of(&join.right, Duplicates::Count, &mut plan)?;
        let (mut is_there, right) = if rows.having.is_some() {
            let (holds, right) = self.single(rows, &mut plan)?;
            (conjunction(holds.into_iter().chain(on(&right)?)), right)
        } else {
            rows.columns.push(lit(true));
            self.compute(&mut rows)?;
            let mut rows = self.requalify(rows)?;
            let is_there = rows.columns.pop().filter(|_| join.join_type == JoinType::Left);
            self.attach(&mut plan, join.join_type, &rows, on(&rows.columns)?, Vec::new())?;
            (
                is_there,
                rows.columns
                    .into_iter()
                    .map(|it| localized(it, plan.schema()))
                    .collect::<Result<_>>()?,
            )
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

    /// A left or right `join` whose condition has a subquery that reads both sides. For each row of
    /// the side that is kept, the other side is a query with that condition.
    pub(super) fn as_lateral(&mut self, join: Join) -> Result<LogicalPlan> {
        let (kept, other) = if join.join_type == JoinType::Left {
            (join.left, join.right)
        } else {
            (join.right, join.left)
        };
        let outer = |node| match node {
            Expr::Column(column)
                if let Ok((_, field)) = kept.schema().qualified_field_from_column(&column) =>
            {
                Ok(Transformed::yes(Expr::OuterReferenceColumn(field.clone(), column)))
            }
            other => Ok(Transformed::no(other)),
        };
        let terms = join
            .on
            .into_iter()
            .map(|(a, b)| a.eq(b))
            .chain(join.filter.into_iter().flat_map(split_conjunction_owned));
        let terms = terms.map(|term| Ok(term.transform_up(outer)?.data)).collect::<Result<_>>()?;
        let matches = nodes::keep(self.filter(LogicalPlan::clone(&other), terms)?, other.schema())?;
        let rows =
            self.lateral(nodes::join(LogicalPlan::clone(&kept), matches, JoinType::Left, [])?)?;
        let columns = join.schema.columns().into_iter().map(Expr::Column).collect();
        Projection::try_new(columns, rows.into()).map(LogicalPlan::Projection)
    }
}
