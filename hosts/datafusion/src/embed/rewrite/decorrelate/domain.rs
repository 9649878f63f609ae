//! Unnests any subquery, by the method of Neumann and Kemper ("Unnesting Arbitrary Queries").
//!
//! The *domain* is the distinct values of the outer columns that the subquery reads. It is joined to
//! the subquery's tables, and each node above those then does its work for all the values at once:
//!
//! ```text
//! Aggregate by k                       Aggregate by k, t.x
//!   Filter a.y < outer t.x      =>       Filter a.y < t.x
//!     a                                    a CROSS JOIN (DISTINCT t.x)
//! ```
//!
//! What is left is tied to the outer row by equalities alone. Outer references, at any depth, first
//! take the names of the domain's columns, so that each need only become a plain column.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Column, DFSchema, JoinType, Result};
use datafusion::functions::core::expr_fn::coalesce;
use datafusion::functions_aggregate::expr_fn::count;
use datafusion::functions_aggregate::grouping::grouping_udaf;
use datafusion::logical_expr::builder::unnest_with_options;
use datafusion::logical_expr::utils::grouping_set_to_exprlist;
use datafusion::logical_expr::{
    Aggregate, Distinct, Expr, ExprSchemable, FetchType, GroupingSet, Join, LogicalPlan, Operator,
    Projection, SkipType, SortExpr, Union, Window, binary_expr, cast, lit,
};

use super::decorrelator::Decorrelator;
use super::order::{is_sorted, missing_order};
use super::pull_up::PulledUp;
use super::references::{localized, outer_references, outer_references_of, redirected, refusal};
use crate::embed::grouping_sets::each_set;
use crate::embed::rewrite::nodes;
use crate::embed::shared::SharedRows;

/// The rows that a subquery is run for.
struct Domain {
    rows: LogicalPlan,
}

/// A node's rows for all of the domain. Besides its own columns, it has the domain's and any that
/// its `order` reads.
struct Unnested {
    plan: LogicalPlan,
    order: Vec<SortExpr>,
}

impl From<LogicalPlan> for Unnested {
    fn from(plan: LogicalPlan) -> Self {
        Self { plan, order: Vec::new() }
    }
}

impl Domain {
    fn schema(&self) -> &DFSchema {
        self.rows.schema()
    }

    fn columns(&self) -> Vec<Expr> {
        nodes::columns(&self.rows)
    }

    fn is_read_by(&self, plan: &LogicalPlan) -> bool {
        outer_references_of(plan).iter().any(|column| self.schema().has_column(column))
    }

    fn localized(&self, expr: &Expr) -> Result<Expr> {
        localized(expr.clone(), self.schema())
    }

    /// `exprs` under the names of the last columns of `node`.
    fn outputs(&self, exprs: &[Expr], node: &LogicalPlan) -> Result<Vec<Expr>> {
        let exprs = exprs
            .iter()
            .map(|expr| self.localized(&expr.clone().unalias()))
            .collect::<Result<Vec<_>>>()?;
        Ok(renamed(
            exprs.clone(),
            &node.schema().columns()[node.schema().fields().len() - exprs.len()..],
        ))
    }

    /// Each of its columns against the one of `others` at its position.
    fn equals(&self, others: &[Expr]) -> Vec<Expr> {
        let pairs = self.columns().into_iter().zip(others.iter().cloned());
        pairs.map(|(own, other)| binary_expr(own, Operator::IsNotDistinctFrom, other)).collect()
    }
}

/// Whether `plan` makes rows of each outer row alone, with no table, as `UNNEST(t.list)` does.
pub(super) fn is_of_one_row(plan: &LogicalPlan) -> bool {
    use LogicalPlan::{EmptyRelation, Filter, Projection, SubqueryAlias, Unnest};
    match plan {
        LogicalPlan::Subquery(node) => is_of_one_row(&node.subquery),
        Projection(_) | Filter(_) | SubqueryAlias(_) | Unnest(_) => is_of_one_row(plan.inputs()[0]),
        EmptyRelation(node) => node.produce_one_row,
        _ => false,
    }
}

impl Decorrelator {
    /// The rows of `query` for every row of `outer` that passes `guard`. From now on, `outer` is computed
    /// only once.
    pub(super) fn unnest(
        &mut self,
        query: &LogicalPlan,
        guard: Option<Expr>,
        outer: &mut LogicalPlan,
    ) -> Result<PulledUp> {
        if nodes::reads_work_table(outer) {
            return Err(refusal("of this form, in a recursive term,"));
        }
        let read = outer_references_of(query);
        let (mut keys, mut references) = (Vec::new(), Vec::new());
        for (column, field) in outer.schema().columns().into_iter().zip(outer.schema().fields()) {
            if read.contains(&column) {
                references.push(Expr::OuterReferenceColumn(field.clone(), column.clone()));
                keys.push(column);
            }
        }
        let tested = guard.iter().flat_map(Expr::column_refs).cloned();
        let needed = Vec::from_iter(keys.iter().cloned().chain(tested));
        let rows = shared_with(outer, &needed).cloned().unwrap_or_else(|| {
            *outer = SharedRows::new(std::mem::take(outer)).into_plan();
            outer.clone()
        });
        // The two zeros of a float are one key, yet the subquery may tell them apart, as text does.
        let mut values: Vec<_> = keys.iter().cloned().map(Expr::Column).collect();
        for at in 0..keys.len() {
            if values[at].get_type(rows.schema())?.is_floating() {
                values.push(cast(values[at].clone(), DataType::Utf8));
                references.push(cast(references[at].clone(), DataType::Utf8));
            }
        }
        let values = project(nodes::filter(rows, guard)?, self.named(values))?;
        let query = &redirected(query.clone(), &keys, &values.schema().columns())?;
        let distinct = LogicalPlan::Distinct(Distinct::All(values.into()));
        let domain = Domain { rows: SharedRows::new(distinct).into_plan() };

        let plan = self.push(&domain, query)?.plan;
        let plan = project(plan, self.named([domain.columns(), nodes::columns(query)].concat()))?;
        let mut keys = nodes::columns(&plan);
        let columns = keys.split_off(references.len());
        let conditions = keys
            .into_iter()
            .zip(references)
            .map(|(a, b)| binary_expr(a, Operator::IsNotDistinctFrom, b));
        Ok(PulledUp { plan, conditions: conditions.collect(), columns, having: None })
    }

    /// Each row of `outer` beside the rows that `query`, which [`is_of_one_row`], makes of it.
    pub(super) fn expand(
        &mut self,
        query: &LogicalPlan,
        outer: LogicalPlan,
    ) -> Result<LogicalPlan> {
        Ok(self.push(&Domain { rows: outer }, query)?.plan)
    }

    fn push(&mut self, domain: &Domain, node: &LogicalPlan) -> Result<Unnested> {
        if !domain.is_read_by(node) && !is_sorted(node) {
            let join = nodes::join(domain.rows.clone(), node.clone(), JoinType::Inner, [])?;
            return Ok(LogicalPlan::Join(join).into());
        }
        let rows = match node {
            LogicalPlan::Subquery(it) => self.push(domain, &it.subquery)?,
            LogicalPlan::Filter(it) => {
                let rows = self.push(domain, &it.input)?;
                Unnested {
                    plan: nodes::filter(rows.plan, [domain.localized(&it.predicate)?])?,
                    ..rows
                }
            }
            LogicalPlan::Projection(it) => {
                self.push(domain, &it.input)?.project(domain, domain.outputs(&it.expr, node)?)?
            }
            LogicalPlan::SubqueryAlias(it) => self
                .push(domain, &it.input)?
                .project(domain, domain.outputs(&nodes::columns(&it.input), node)?)?,
            LogicalPlan::Sort(it) => {
                let rows = self.push(domain, &it.input)?.plan;
                let keys = it
                    .expr
                    .iter()
                    .map(|key| domain.localized(&key.expr))
                    .collect::<Result<Vec<_>>>()?;
                let width = rows.schema().fields().len();
                let plan = nodes::extend(rows, self.named(keys))?;
                let order = it.expr.iter().zip(nodes::columns(&plan).split_off(width));
                let order = order.map(|(key, column)| key.with_expr(column)).collect();
                let plan = self.node(plan)?.data;
                self.first_rows(domain, Unnested { plan, order }, 0, it.fetch)?
            }
            LogicalPlan::Limit(it) => {
                let (SkipType::Literal(skip), FetchType::Literal(fetch)) =
                    (it.get_skip_type()?, it.get_fetch_type()?)
                else {
                    return Err(refusal("with a LIMIT that is no plain number"));
                };
                let rows = self.push(domain, &it.input)?;
                self.first_rows(domain, rows, skip, fetch)?
            }
            LogicalPlan::Distinct(Distinct::All(input)) => {
                LogicalPlan::Distinct(Distinct::All(self.push_exactly(domain, input)?.into()))
                    .into()
            }
            LogicalPlan::Window(it) => {
                let mut calls =
                    it.window_expr.iter().cloned().map(Expr::unalias).collect::<Vec<_>>();
                for call in &mut calls {
                    let Expr::WindowFunction(call) = call else {
                        return Err(refusal("of this form"));
                    };
                    call.params.partition_by.extend(domain.columns());
                }
                let input = self.push(domain, &it.input)?.plan.into();
                LogicalPlan::Window(Window::try_new(domain.outputs(&calls, node)?, input)?).into()
            }
            LogicalPlan::Unnest(it) => unnest_with_options(
                self.push(domain, &it.input)?.plan,
                it.exec_columns.clone(),
                it.options.clone(),
            )?
            .into(),
            LogicalPlan::Aggregate(it) => self.push_into_aggregate(domain, it)?.into(),
            LogicalPlan::Join(it) => self.push_into_join(domain, it)?.into(),
            LogicalPlan::Union(it) => {
                let inputs = it.inputs.iter().map(|input| self.push_exactly(domain, input));
                union(inputs.collect::<Result<_>>()?, node, domain)?.into()
            }
            LogicalPlan::Values(it) => {
                let rows = it.values.iter().map(|row| {
                    let row = Unnested::from(domain.rows.clone())
                        .project(domain, domain.outputs(row, node)?)?;
                    Ok(self.node(row.plan)?.data)
                });
                union(rows.collect::<Result<_>>()?, node, domain)?.into()
            }
            _ if let Some(SharedRows { id, input }) = SharedRows::of(node) => {
                SharedRows { id: *id, input: self.push_exactly(domain, input)? }.into_plan().into()
            }
            _ => return Err(refusal("of this form")),
        };
        // Its own subqueries may have waited for the domain's columns.
        Ok(Unnested { plan: self.node(rows.plan)?.data, ..rows })
    }

    /// With just the columns of `node`, and then the domain's.
    fn push_exactly(&mut self, domain: &Domain, node: &LogicalPlan) -> Result<LogicalPlan> {
        project(self.push(domain, node)?.plan, [nodes::columns(node), domain.columns()].concat())
    }

    /// The same with other names for the domain's columns, so that it can be joined to the domain.
    /// Gives those and `more`, as columns.
    fn push_apart(
        &mut self,
        domain: &Domain,
        node: &LogicalPlan,
        more: Vec<Expr>,
    ) -> Result<(Unnested, Vec<Expr>)> {
        let (Unnested { plan, order }, width) =
            (self.push(domain, node)?, node.schema().fields().len());
        let keys = order.iter().map(|key| key.expr.clone()).collect();
        let plan = project(
            plan,
            [nodes::columns(node), keys, self.named([domain.columns(), more].concat())].concat(),
        )?;
        let added = nodes::columns(&plan).split_off(width + order.len());
        Ok((Unnested { plan, order }, added))
    }

    fn first_rows(
        &mut self,
        domain: &Domain,
        rows: Unnested,
        skip: usize,
        fetch: Option<usize>,
    ) -> Result<Unnested> {
        Ok(Unnested {
            plan: self.numbered_within(
                rows.plan,
                domain.columns(),
                rows.order.clone(),
                skip,
                fetch,
            )?,
            ..rows
        })
    }

    /// A grand total has a row for each value of the domain, with or without input. So a row that no
    /// call takes in stands for each value that has none.
    fn push_into_aggregate(&mut self, domain: &Domain, node: &Aggregate) -> Result<LogicalPlan> {
        let whole = LogicalPlan::Aggregate(node.clone());
        let (mut calls, columns) =
            (domain.outputs(&node.aggr_expr, &whole)?, node.schema.columns());
        let keys = grouping_set_to_exprlist(&node.group_expr)?
            .into_iter()
            .map(|key| domain.localized(key));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let sets = match &node.group_expr[..] {
            [Expr::GroupingSet(sets)] => {
                each_set(sets).ok_or_else(|| refusal("with so large a CUBE"))?
            }
            [] => vec![Vec::new()],
            _ => {
                let keys = [
                    domain.columns(),
                    renamed(keys.into_iter().map(Expr::unalias).collect(), &columns),
                ]
                .concat();
                let rows = self.push(domain, &node.input)?;
                rows.give_order(&mut calls);
                return Aggregate::try_new(rows.plan.into(), keys, calls)
                    .map(LogicalPlan::Aggregate);
            }
        };

        let (rows, mut copies) = self.push_apart(domain, &node.input, vec![lit(true)])?;
        let is_real = copies.pop().expect("it was just added");
        rows.give_order(&mut calls);
        let padded = LogicalPlan::Join(nodes::join(
            domain.rows.clone(),
            rows.plan,
            JoinType::Left,
            domain.equals(&copies),
        )?);
        for call in &mut calls {
            if let Expr::Alias(alias) = call
                && let Expr::AggregateFunction(call) = &mut *alias.expr
                && call.func != grouping_udaf()
            {
                let own = call.params.filter.take().map(|own| *own);
                call.params.filter = Some(own.into_iter().fold(is_real.clone(), Expr::and).into());
            }
        }
        if keys.is_empty() {
            return Aggregate::try_new(padded.into(), domain.columns(), calls)
                .map(LogicalPlan::Aggregate);
        }

        let with_domain = |set: Vec<&Expr>| {
            domain
                .columns()
                .into_iter()
                .map(Ok)
                .chain(set.into_iter().map(|key| domain.localized(key)))
                .collect()
        };
        let sets =
            GroupingSet::GroupingSets(sets.into_iter().map(with_domain).collect::<Result<_>>()?);
        let is_total = lit(((1_i64 << keys.len().min(31)) - 1) as i32);
        calls.extend(self.named([count(is_real), grouping_udaf().call(keys)]));
        let groups = LogicalPlan::Aggregate(Aggregate::try_new(
            padded.into(),
            vec![Expr::GroupingSet(sets)],
            calls,
        )?);
        let [.., rows, missing_keys] = &nodes::columns(&groups)[..] else {
            unreachable!("two were just added")
        };
        nodes::filter(
            self.node(groups)?.data,
            [rows.clone().gt(lit(0_i64)).or(missing_keys.clone().eq(is_total))],
        )
    }

    /// The domain goes to each side that reads it, and to each whose unmatched rows are returned.
    fn push_into_join(&mut self, domain: &Domain, node: &Join) -> Result<LogicalPlan> {
        use JoinType::*;
        let kind = node.join_type;
        let is_in_right_key = |(_, key): &(Expr, Expr)| {
            outer_references(key).iter().any(|it| domain.schema().has_column(it))
        };
        if node.on.iter().any(is_in_right_key) {
            return Err(refusal("of this form"));
        }
        let left = self.push(domain, &node.left)?.plan;
        let (right, copies) = match kind {
            Inner | Left | LeftSemi | LeftAnti | LeftMark if !domain.is_read_by(&node.right) => {
                (LogicalPlan::clone(&node.right), Vec::new())
            }
            _ => self
                .push_apart(domain, &node.right, Vec::new())
                .map(|(rows, copies)| (rows.plan, copies))?,
        };
        let own = node
            .filter
            .iter()
            .map(|filter| domain.localized(filter))
            .collect::<Result<Vec<_>>>()?;
        let on = node.on.iter().map(|(left, right)| Ok((domain.localized(left)?, right.clone())));
        let Join { left, right, filter, schema, .. } =
            nodes::join(left, right, kind, [domain.equals(&copies), own].concat())?;
        let mark = schema.columns().pop().filter(|_| matches!(kind, LeftMark | RightMark));
        let joined = self.node(LogicalPlan::Join(Join {
            left,
            right,
            on: on.collect::<Result<_>>()?,
            filter,
            schema,
            ..node.clone()
        }))?;

        let values = match kind {
            Inner | Left | LeftSemi | LeftAnti | LeftMark => domain.columns(),
            Right | RightSemi | RightAnti | RightMark => copies,
            Full => domain
                .columns()
                .into_iter()
                .zip(copies)
                .map(|(own, copy)| coalesce(vec![own, copy]))
                .collect(),
        };
        // A mark's qualifier depends on those of the other side's columns.
        let mut own = node.schema.columns();
        if let Some((last, mark)) = own.last_mut().zip(mark) {
            *last = mark;
        }
        let exprs = own.into_iter().map(Expr::Column).chain(values).collect();
        project(
            joined.data,
            renamed(exprs, &[node.schema.columns(), domain.schema().columns()].concat()),
        )
    }
}

impl Unnested {
    fn give_order(&self, calls: &mut [Expr]) {
        calls.iter_mut().filter_map(missing_order).for_each(|order| order.clone_from(&self.order));
    }

    fn project(self, domain: &Domain, outputs: Vec<Expr>) -> Result<Self> {
        let order = self.order.iter().map(|key| key.expr.clone()).collect();
        Ok(Self { plan: project(self.plan, [outputs, domain.columns(), order].concat())?, ..self })
    }
}

/// The rows of an earlier unnesting, if `outer` is just those with more columns, and they have `keys`.
fn shared_with<'a>(outer: &'a LogicalPlan, keys: &[Column]) -> Option<&'a LogicalPlan> {
    match outer {
        LogicalPlan::Join(join)
            if matches!(join.join_type, JoinType::Left | JoinType::LeftMark) =>
        {
            shared_with(&join.left, keys)
        }
        _ => SharedRows::of(outer)
            .filter(|_| keys.iter().all(|key| outer.schema().has_column(key)))
            .map(|_| outer),
    }
}

fn project(input: LogicalPlan, exprs: Vec<Expr>) -> Result<LogicalPlan> {
    Projection::try_new(exprs, input.into()).map(LogicalPlan::Projection)
}

/// Each of `exprs` under the name of the column at its position.
fn renamed(exprs: Vec<Expr>, columns: &[Column]) -> Vec<Expr> {
    let pairs = exprs.into_iter().zip(columns.iter().cloned());
    pairs
        .map(|(expr, column)| match column.relation {
            _ if expr.try_as_col() == Some(&column) => expr,
            Some(qualifier) => nodes::named(expr, qualifier, column.name),
            None => expr.alias(column.name),
        })
        .collect()
}

/// The rows of `inputs`, whose columns are those of `node` and then the domain's.
fn union(inputs: Vec<LogicalPlan>, node: &LogicalPlan, domain: &Domain) -> Result<LogicalPlan> {
    // A union drops qualifiers, so its columns go by position.
    let numbered = |input: LogicalPlan| {
        let exprs = nodes::columns(&input)
            .into_iter()
            .enumerate()
            .map(|(at, it)| it.alias(format!("column {at}")));
        project(input, exprs.collect()).map(Arc::new)
    };
    let mut inputs = inputs.into_iter().map(numbered).collect::<Result<Vec<_>>>()?;
    let all = match inputs.len() {
        1 => Arc::unwrap_or_clone(inputs.remove(0)),
        _ => LogicalPlan::Union(Union::try_new_with_loose_types(inputs)?),
    };
    let exprs = renamed(
        nodes::columns(&all),
        &[node.schema().columns(), domain.schema().columns()].concat(),
    );
    project(all, exprs)
}
