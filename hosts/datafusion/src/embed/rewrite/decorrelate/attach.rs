//! Joins a subquery to its outer rows, and gives the expression that takes its place.

use datafusion::common::tree_node::TreeNode;
use datafusion::common::{JoinType, Result};
use datafusion::functions_aggregate::expr_fn::{count, first_value, min};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{
    Expr, ExprSchemable, FetchType, Join, LogicalPlan, LogicalPlanBuilder, SkipType, lit, when,
};

use super::decorrelator::Decorrelator;
use super::pull_up::{Duplicates, PulledUp, Stuck, substitute};
use super::quantified::Quantified;
use super::references::{home, is_correlated, is_joined, localized, needs_join, refusal};
use crate::embed::registry_function::{RegistryFunction, SINGLE_ROW};
use crate::embed::rewrite::nodes;

impl Decorrelator {
    /// What the subquery `node` is for each row of `outer`, which gains the columns to tell. It is
    /// run only for the rows that pass `guard`.
    pub(super) fn value(
        &mut self,
        node: Expr,
        guard: Option<Expr>,
        outer: &mut LogicalPlan,
    ) -> Result<Expr> {
        if let Expr::ScalarSubquery(it) = &node {
            return self.scalar(&it.subquery, guard, outer);
        }
        let test = Quantified::of(&node).ok_or_else(|| refusal("of this form"))?;
        let rows = match guard {
            Some(_) => self.unnest(test.query, guard, outer)?,
            None => self.pull_tested(&test, outer)?,
        };
        let holds = self.any(&test, rows, outer)?;
        Ok(if test.is_negated { !holds } else { holds })
    }

    /// Keeps the rows of `outer` for which `term` holds, if a semi or anti join can tell.
    pub(super) fn semi_join(&mut self, term: &Expr, outer: &mut LogicalPlan) -> Result<bool> {
        let Some(test) = Quantified::of(term) else { return Ok(false) };
        if test.values.iter().any(needs_join) || home(term, std::slice::from_ref(outer))?.is_none()
        {
            return Ok(false);
        }
        let rows = self.pull_tested(&test, outer)?;
        self.keep_matches(&test, rows, outer)
    }

    /// The rows of `query`: with its conditions pulled up if that will do, and else unnested.
    pub(super) fn rows_of(
        &mut self,
        query: &LogicalPlan,
        duplicates: Duplicates,
        outer: &mut LogicalPlan,
    ) -> Result<PulledUp> {
        match self.pull(query, duplicates) {
            Err(Stuck::Shape) => self.unnest(query, None, outer),
            // As the condition of a join, such a test would read both of its sides.
            Ok(rows) if rows.conditions.iter().any(tests_own_column) => {
                self.unnest(query, None, outer)
            }
            pulled => Ok(pulled?),
        }
    }

    fn pull_tested(&mut self, test: &Quantified, outer: &mut LogicalPlan) -> Result<PulledUp> {
        let mut query = test.query;
        if !test.values.is_empty() {
            let rows = self.rows_of(query, Duplicates::Ignored, outer)?;
            // The columns are compared in the join's condition too.
            return match rows.columns.iter().any(tests_own_column) {
                true => self.unnest(query, None, outer),
                false => Ok(rows),
            };
        }
        // To EXISTS, one row is as good as any.
        if let LogicalPlan::Limit(limit) = query
            && let (SkipType::Literal(0), FetchType::Literal(Some(1..))) =
                (limit.get_skip_type()?, limit.get_fetch_type()?)
        {
            query = &limit.input;
        }
        if is_correlated(query) {
            return self.rows_of(query, Duplicates::Ignored, outer);
        }
        let one = LogicalPlanBuilder::from(query.clone()).limit(0, Some(1))?.build()?;
        self.rows_of(&one, Duplicates::Ignored, outer)
    }

    fn scalar(
        &mut self,
        query: &LogicalPlan,
        guard: Option<Expr>,
        outer: &mut LogicalPlan,
    ) -> Result<Expr> {
        let mut rows = match guard {
            Some(_) => self.unnest(query, guard, outer)?,
            None => self.rows_of(query, Duplicates::Count, outer)?,
        };
        if rows.having.is_none() {
            if !rows.is_equi_correlated() {
                rows = self.unnest(query, None, outer)?;
            }
            rows = self.only_row(rows)?;
        }
        let (holds, columns) = self.single(rows, outer)?;
        guarded(holds, columns[0].clone())
    }

    /// Makes the rows of each outer row into one, and it an error to use that if they were several.
    fn only_row(&mut self, rows: PulledUp) -> Result<PulledUp> {
        let (value, schema) = (rows.columns[0].clone(), rows.plan.schema().clone());
        let mut values = nodes::columns(&rows.plan);
        let mut read: Vec<_> = value
            .column_refs()
            .into_iter()
            .map(|it| schema.index_of_column(it))
            .collect::<Result<_>>()?;
        read.sort_unstable();
        let mut calls = vec![count(lit(1_i64))];
        for column in read.iter().map(|&at| values[at].clone()) {
            let is_nested = column.get_type(&schema)?.is_nested();
            calls.push(if is_nested { first_value(column, Vec::new()) } else { min(column) });
        }
        let mut rows = self.group(rows, Vec::new(), calls)?;
        let count = rows.columns.remove(0);
        read.into_iter().zip(rows.columns).for_each(|(at, column)| values[at] = column);
        let (columns, having) = (
            vec![substitute(value, &schema, &values)?],
            Some(vec![RegistryFunction::udf(SINGLE_ROW).call(vec![count])]),
        );
        Ok(PulledUp { columns, having, ..rows })
    }

    /// Joins `rows`, which have a `having`. Gives the test of whether there is a row, and its
    /// columns.
    pub(super) fn single(
        &mut self,
        rows: PulledUp,
        outer: &mut LogicalPlan,
    ) -> Result<(Option<Expr>, Vec<Expr>)> {
        let rows = self.requalify(rows)?;
        self.attach(outer, JoinType::Left, &rows, None, Vec::new())?;
        let localized = |expr| localized(expr, outer.schema());
        let holds = conjunction(rows.having.into_iter().flatten()).map(localized).transpose()?;
        Ok((holds, rows.columns.into_iter().map(localized).collect::<Result<_>>()?))
    }

    /// Joins the requalified `rows` to `outer`, on their conditions and on `test`. With `compared`
    /// keys, the join is null-aware: it takes a NULL among those as `IN` does.
    pub(super) fn attach(
        &mut self,
        outer: &mut LogicalPlan,
        kind: JoinType,
        rows: &PulledUp,
        test: Option<Expr>,
        compared: Vec<(Expr, Expr)>,
    ) -> Result<()> {
        let terms =
            rows.conditions.iter().cloned().chain(test).map(|term| localized(term, outer.schema()));
        let terms = terms.collect::<Result<Vec<_>>>()?;
        let join = nodes::join(std::mem::take(outer), rows.plan.clone(), kind, terms)?;
        let (null_aware, null_aware_value_keys) = (!compared.is_empty(), compared.len());
        *outer = self.join(Join { on: compared, null_aware, null_aware_value_keys, ..join })?;
        Ok(())
    }
}

/// Whether `condition` seeks a column in a subquery that has yet to be joined.
fn tests_own_column(condition: &Expr) -> bool {
    matches!(condition.exists(|it| Ok(is_joined(it) && it.any_column_refs())), Ok(true))
}

/// `value` where `holds`, and else NULL.
pub(super) fn guarded(holds: Option<Expr>, value: Expr) -> Result<Expr> {
    match holds {
        Some(holds) => when(holds, value).end(),
        None => Ok(value),
    }
}
