//! Takes a subquery apart, into a plan that knows nothing of the outer row and all that does.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, DataFusionError, JoinType, Result};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{
    Aggregate, Distinct, Expr, ExprSchemable, FetchType, Join, Limit, LogicalPlan, SkipType,
    SortExpr, SubqueryAlias, Window, lit, when,
};

use super::conditions::{inner_side, reads_outer_row};
use super::decorrelator::Decorrelator;
use super::order::{is_sorted, missing_order};
use super::references::{is_correlated, refusal};
use crate::embed::rewrite::nodes;

/// For one outer row, a subquery's rows are `columns`, of each row of `plan` that meets `conditions`.
/// All but the plan may have outer references.
pub(super) struct PulledUp {
    pub(super) plan: LogicalPlan,
    pub(super) conditions: Vec<Expr>,
    pub(super) columns: Vec<Expr>,
    /// Set above an aggregate with no `GROUP BY`, which has a row even if its input has none. At most
    /// one row of `plan` then meets `conditions`, and a row of NULLs stands in if none does. That
    /// row counts if it meets these.
    pub(super) having: Option<Vec<Expr>>,
}

/// Whether it matters how many times a subquery gives a row.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Duplicates {
    Count,
    Ignored,
}

/// Why conditions were not pulled up.
pub(super) enum Stuck {
    /// Some node of the subquery does not let them pass.
    Shape,
    Error(DataFusionError),
}

type Pulled<T> = Result<T, Stuck>;

impl From<DataFusionError> for Stuck {
    fn from(error: DataFusionError) -> Self {
        Self::Error(error)
    }
}

impl From<Stuck> for DataFusionError {
    fn from(stuck: Stuck) -> Self {
        if let Stuck::Error(error) = stuck { error } else { refusal("of this form") }
    }
}

impl Decorrelator {
    pub(super) fn pull(&mut self, plan: &LogicalPlan, duplicates: Duplicates) -> Pulled<PulledUp> {
        if !is_correlated(plan) {
            let columns = nodes::columns(plan);
            return Ok(PulledUp {
                plan: plan.clone(),
                conditions: Vec::new(),
                columns,
                having: None,
            });
        }
        let over = |rows: &PulledUp, exprs: &[Expr]| rows.inlined(exprs, plan.inputs()[0].schema());
        match plan {
            LogicalPlan::Subquery(node) => self.pull(&node.subquery, duplicates),
            LogicalPlan::Sort(node) if node.fetch.is_none() => self.pull(&node.input, duplicates),
            LogicalPlan::SubqueryAlias(node) => {
                let mut rows = self.pull(&node.input, duplicates)?;
                // The query above may use a column many times.
                Ok(self.compute(&mut rows).map(|()| rows)?)
            }
            LogicalPlan::Projection(node) => {
                let rows = self.pull(&node.input, duplicates)?;
                Ok(PulledUp { columns: over(&rows, &node.expr)?, ..rows })
            }
            LogicalPlan::Filter(node) => {
                let mut rows = self.pull(&node.input, duplicates)?;
                let predicate = over(&rows, std::slice::from_ref(&node.predicate))?;
                Ok(rows.filter(&predicate[0]).map(|()| rows)?)
            }
            LogicalPlan::Distinct(Distinct::All(input)) => {
                let mut rows = self.pull(input, Duplicates::Ignored)?;
                if duplicates == Duplicates::Count && rows.having.is_none() {
                    let keys = rows.columns.clone();
                    rows = self.group(rows, keys, Vec::new())?;
                }
                Ok(rows)
            }
            LogicalPlan::Aggregate(node) => {
                let needs_order = |call: &Expr| missing_order(&mut call.clone()).is_some();
                if is_sorted(&node.input) && node.aggr_expr.iter().any(needs_order) {
                    return Err(Stuck::Shape);
                }
                let is_idle = node.aggr_expr.is_empty() && duplicates == Duplicates::Ignored;
                let rows =
                    self.pull(&node.input, if is_idle { duplicates } else { Duplicates::Count })?;
                let (keys, calls) = (over(&rows, &node.group_expr)?, over(&rows, &node.aggr_expr)?);
                if keys.iter().any(|key| matches!(key, Expr::GroupingSet(_))) {
                    return Err(Stuck::Shape);
                }
                if is_idle {
                    Ok(PulledUp { columns: keys, ..rows })
                } else {
                    self.group(rows, keys, calls)
                }
            }
            LogicalPlan::Window(node) => {
                let rows = self.pull(&node.input, Duplicates::Count)?;
                let calls = over(&rows, &node.window_expr)?;
                self.window(rows, calls)
            }
            LogicalPlan::Limit(node) => self.limit(node),
            LogicalPlan::Join(node) => self.pull_join(node),
            _ => Err(Stuck::Shape),
        }
    }

    /// Aggregates the rows of each outer row. The columns are the `keys`, and then the `calls`.
    pub(super) fn group(
        &mut self,
        mut rows: PulledUp,
        keys: Vec<Expr>,
        calls: Vec<Expr>,
    ) -> Pulled<PulledUp> {
        let correlation_keys = rows.correlation_keys(keys.iter().chain(&calls))?;
        let (key_count, is_scalar) = (correlation_keys.len(), keys.is_empty());
        let mut outputs = self.named(correlation_keys.into_iter().chain(keys).chain(calls.clone()));
        let named_calls = outputs.split_off(outputs.len() - calls.len());
        let input = std::mem::take(&mut rows.plan).into();
        rows.plan = LogicalPlan::Aggregate(Aggregate::try_new(input, outputs, named_calls)?);
        let mut columns = nodes::columns(&rows.plan);
        rows.columns = columns.split_off(key_count);
        rows.conditions
            .iter_mut()
            .filter_map(inner_side)
            .zip(columns)
            .for_each(|(side, key)| *side = key);
        if !is_scalar {
            return Ok(rows);
        }
        // Where no group matches, a count is 0 and not NULL.
        for (column, call) in rows.columns.iter_mut().zip(&calls) {
            let Expr::AggregateFunction(call) = call else { return Err(Stuck::Shape) };
            let of_no_rows = call.func.default_value(&column.get_type(rows.plan.schema())?)?;
            if !of_no_rows.is_null() {
                *column =
                    when(column.clone().is_null(), lit(of_no_rows)).otherwise(column.clone())?;
            }
        }
        Ok(PulledUp { having: Some(Vec::new()), ..rows })
    }

    /// Adds the window `calls` as columns, each over the rows of one outer row.
    fn window(&mut self, mut rows: PulledUp, mut calls: Vec<Expr>) -> Pulled<PulledUp> {
        let (correlation_keys, width) =
            (rows.correlation_keys(&calls)?, rows.plan.schema().fields().len());
        for call in &mut calls {
            let Expr::WindowFunction(call) = call else { return Err(Stuck::Shape) };
            call.params.partition_by.splice(..0, correlation_keys.clone());
        }
        rows.plan = LogicalPlan::Window(Window::try_new(self.named(calls), rows.plan.into())?);
        rows.columns.extend(nodes::columns(&rows.plan).split_off(width));
        Ok(rows)
    }

    /// Numbers the rows of each outer row, and keeps those in range.
    fn limit(&mut self, node: &Limit) -> Pulled<PulledUp> {
        let (SkipType::Literal(skip), FetchType::Literal(fetch)) =
            (node.get_skip_type()?, node.get_fetch_type()?)
        else {
            return Err(Stuck::Shape);
        };
        let (mut rows, order) = self.pull_sorted(&node.input)?;
        if let Some(having) = &mut rows.having {
            having.push(lit(skip == 0 && fetch != Some(0)));
            return Ok(rows);
        }
        let keys = rows.correlation_keys(order.iter().map(|key| &key.expr))?;
        Ok(PulledUp { plan: self.numbered_within(rows.plan, keys, order, skip, fetch)?, ..rows })
    }

    /// A range of the rows that have the same `keys`, in `order`. The plan may gain a column.
    pub(super) fn numbered_within(
        &mut self,
        plan: LogicalPlan,
        keys: Vec<Expr>,
        order: Vec<SortExpr>,
        skip: usize,
        fetch: Option<usize>,
    ) -> Result<LogicalPlan> {
        if skip == 0 && fetch.is_none() {
            return Ok(plan);
        }
        let plan = LogicalPlan::Window(Window::try_new(
            self.named([nodes::row_number(keys, order)?]),
            plan.into(),
        )?);
        let number = nodes::columns(&plan).pop().expect("the window added it");
        let last = fetch.map(|fetch| number.clone().lt_eq(lit(skip.saturating_add(fetch) as u64)));
        nodes::filter(self.node(plan)?.data, last.into_iter().chain([number.gt(lit(skip as u64))]))
    }

    /// The rows of `plan`, and the order in which it gives them.
    fn pull_sorted(&mut self, plan: &LogicalPlan) -> Pulled<(PulledUp, Vec<SortExpr>)> {
        Ok(match plan {
            LogicalPlan::Sort(node) if node.fetch.is_none() => {
                let rows = self.pull(&node.input, Duplicates::Count)?;
                let keys: Vec<_> = node.expr.iter().map(|key| key.expr.clone()).collect();
                let keys = rows.inlined(&keys, plan.schema())?.into_iter().zip(&node.expr);
                (rows, keys.map(|(expr, key)| key.with_expr(expr)).collect())
            }
            LogicalPlan::Projection(node) => {
                let (rows, order) = self.pull_sorted(&node.input)?;
                (
                    PulledUp { columns: rows.inlined(&node.expr, node.input.schema())?, ..rows },
                    order,
                )
            }
            LogicalPlan::SubqueryAlias(node) => self.pull_sorted(&node.input)?,
            _ if is_sorted(plan) => return Err(Stuck::Shape),
            _ => (self.pull(plan, Duplicates::Count)?, Vec::new()),
        })
    }

    /// A condition can rise through a join from a side whose every row keeps to itself: one that
    /// is not padded with NULLs, and does not decide what becomes of the other side's rows.
    fn pull_join(&mut self, node: &Join) -> Pulled<PulledUp> {
        use JoinType::*;
        let [left, right] = [&node.left, &node.right].map(|side| {
            let rows = self.pull(side, Duplicates::Count)?;
            Pulled::Ok(self.requalify(rows)?)
        });
        let (left, right) = (left?, right?);
        if left.having.is_some() || right.having.is_some() {
            return Err(Stuck::Shape);
        }
        let (kind, schema) = (node.join_type, node.left.schema().join(node.right.schema())?);
        let both = [&left.columns[..], &right.columns].concat();
        let mut on = node.on.clone();
        for key in on.iter_mut().flat_map(|(left, right)| [left, right]) {
            *key = substitute(std::mem::take(key), &schema, &both)?;
        }
        let filter = node.filter.clone().map(|it| substitute(it, &schema, &both)).transpose()?;
        let terms = filter.iter().flat_map(split_conjunction).cloned().partition(reads_outer_row);
        let (correlated, plain): (Vec<_>, Vec<_>) = terms;
        let may_rise = (kind == Inner || correlated.is_empty())
            && !on.iter().any(|(left, right)| reads_outer_row(left) || reads_outer_row(right))
            && (matches!(kind, Inner | Left | LeftSemi | LeftAnti | LeftMark)
                || !is_correlated(&node.left))
            && (matches!(kind, Inner | Right | RightSemi | RightAnti | RightMark)
                || !is_correlated(&node.right));
        if !may_rise {
            return Err(Stuck::Shape);
        }

        let Join { left: left_plan, right: right_plan, filter, schema, .. } =
            nodes::join(left.plan, right.plan, kind, plain)?;
        let mark = schema.columns().pop().map(Expr::Column);
        let columns = match kind {
            Inner | Left | Right | Full => both,
            LeftSemi | LeftAnti => left.columns,
            RightSemi | RightAnti => right.columns,
            LeftMark => left.columns.into_iter().chain(mark).collect(),
            RightMark => right.columns.into_iter().chain(mark).collect(),
        };
        let plan = LogicalPlan::Join(Join {
            left: left_plan,
            right: right_plan,
            on,
            filter,
            schema,
            ..node.clone()
        });
        Ok(PulledUp {
            plan,
            conditions: [left.conditions, right.conditions, correlated].concat(),
            columns,
            having: None,
        })
    }

    /// Has the plan compute those of the columns that it can.
    pub(super) fn compute(&mut self, rows: &mut PulledUp) -> Result<()> {
        let can =
            |column: &&mut Expr| !matches!(column, Expr::Column(_)) && !reads_outer_row(column);
        let mut columns: Vec<_> = rows.columns.iter_mut().filter(can).collect();
        if columns.is_empty() || rows.having.is_some() {
            return Ok(());
        }
        let outputs = self.named(columns.iter().map(|column| Expr::clone(column)));
        rows.plan = nodes::extend(std::mem::take(&mut rows.plan), outputs)?;
        let computed = nodes::columns(&rows.plan).into_iter().rev();
        columns.iter_mut().rev().zip(computed).for_each(|(column, new)| **column = new);
        Ok(())
    }

    /// Gives the plan a qualifier of its own, so that it can be joined to any other.
    pub(super) fn requalify(&mut self, mut rows: PulledUp) -> Result<PulledUp> {
        let schema = rows.plan.schema().clone();
        rows.plan =
            LogicalPlan::SubqueryAlias(SubqueryAlias::try_new(rows.plan.into(), self.qualifier())?);
        let requalified = nodes::columns(&rows.plan);
        for expr in rows
            .conditions
            .iter_mut()
            .chain(&mut rows.columns)
            .chain(rows.having.iter_mut().flatten())
        {
            *expr = substitute(std::mem::take(expr), &schema, &requalified)?;
        }
        Ok(rows)
    }

    /// `exprs` as the outputs of a node, under names that no other column has.
    pub(super) fn named(&mut self, exprs: impl IntoIterator<Item = Expr>) -> Vec<Expr> {
        let named = |expr: Expr| {
            let name = expr
                .try_as_col()
                .map_or_else(|| expr.human_display().to_string(), |it| it.name.clone());
            // The host refuses `q.k` beside a bare `k`, such as a set operation returns.
            nodes::named(expr, self.qualifier(), name + "'")
        };
        exprs.into_iter().map(named).collect()
    }
}

impl PulledUp {
    /// `exprs`, which are over the subquery's columns as `schema` has them, over those of the plan.
    fn inlined(&self, exprs: &[Expr], schema: &DFSchema) -> Result<Vec<Expr>> {
        exprs.iter().map(|expr| substitute(expr.clone().unalias(), schema, &self.columns)).collect()
    }

    fn filter(&mut self, predicate: &Expr) -> Result<()> {
        if let Some(having) = &mut self.having {
            having.push(predicate.clone());
            return Ok(());
        }
        let (correlated, plain): (Vec<_>, Vec<_>) =
            split_conjunction(predicate).into_iter().cloned().partition(reads_outer_row);
        self.conditions.extend(correlated);
        self.plan = nodes::filter(std::mem::take(&mut self.plan), plain)?;
        Ok(())
    }

    /// Whether the rows of each outer row are those with certain keys.
    pub(super) fn is_equi_correlated(&self) -> bool {
        self.conditions
            .iter()
            .all(|it| !it.any_column_refs() || inner_side(&mut it.clone()).is_some())
    }

    /// Those keys, for a node that computes `exprs` on the rows of each.
    fn correlation_keys<'a>(&self, exprs: impl IntoIterator<Item = &'a Expr>) -> Pulled<Vec<Expr>> {
        if self.having.is_some()
            || exprs.into_iter().any(reads_outer_row)
            || !self.is_equi_correlated()
        {
            return Err(Stuck::Shape);
        }
        Ok(self.conditions.iter().filter_map(|it| inner_side(&mut it.clone()).cloned()).collect())
    }
}

/// `expr` with each column of `schema` replaced by the one of `values` at its position.
pub(super) fn substitute(expr: Expr, schema: &DFSchema, values: &[Expr]) -> Result<Expr> {
    let replaced = expr.transform_up(|node| match node {
        Expr::Column(it) => Ok(Transformed::yes(values[schema.index_of_column(&it)?].clone())),
        other => Ok(Transformed::no(other)),
    });
    Ok(replaced?.data)
}
