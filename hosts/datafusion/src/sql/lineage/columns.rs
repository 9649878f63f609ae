//! Which columns of which tables each column of a plan is computed from.

use std::collections::{BTreeSet, HashMap};

use crate::embed::rewrite::nodes::is_work_table;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchemaRef};
use datafusion::logical_expr::utils::grouping_set_to_exprlist;
use datafusion::logical_expr::{
    Distinct, Expr, LogicalPlan, MaterializedCteId, MaterializedCtePlan, TableScan,
};
use photic_integrations::lineage::{Dataset, Derivation};

/// Columns, each as its table's place in [`Tracer::tables`] and its name, and how each is used.
pub(super) type Origins = BTreeSet<(usize, String, Derivation)>;

pub(super) struct Tracer<'a> {
    tables: &'a mut Vec<Dataset>,
    identify: &'a dyn Fn(&TableScan) -> Dataset,
    /// The input of the expression in hand, after those of the queries around it.
    scopes: Vec<(DFSchemaRef, Vec<Origins>)>,
    materialized: HashMap<MaterializedCteId, Vec<Origins>>,
    /// What is known so far of each recursive query that the walk is inside.
    recursive: HashMap<String, Vec<Origins>>,
}

impl<'a> Tracer<'a> {
    pub(super) fn new(
        tables: &'a mut Vec<Dataset>,
        identify: &'a dyn Fn(&TableScan) -> Dataset,
    ) -> Self {
        let (scopes, materialized, recursive) = Default::default();
        Self { tables, identify, scopes, materialized, recursive }
    }

    /// Notes every table that `plan` scans, even those that only choose its rows.
    pub(super) fn note_tables(&mut self, plan: &LogicalPlan) {
        let _ = plan.apply_with_subqueries(|node| {
            if let LogicalPlan::TableScan(scan) = node
                && !is_work_table(scan)
            {
                self.place_of(scan);
            }
            Ok(TreeNodeRecursion::Continue)
        });
    }

    pub(super) fn columns(&mut self, plan: &LogicalPlan) -> Vec<Origins> {
        use LogicalPlan::*;
        match plan {
            TableScan(scan) if is_work_table(scan) => {
                self.recursive.get(scan.table_name.table()).cloned().unwrap_or_default()
            }
            TableScan(scan) => {
                let (table, fields) = (self.place_of(scan), scan.projected_schema.fields().iter());
                fields.map(|it| [(table, it.name().clone(), Derivation::Identity)].into()).collect()
            }
            Projection(node) => self.values(&node.input, &node.expr),
            Distinct(self::Distinct::On(node)) => self.values(&node.input, &node.select_expr),
            Aggregate(node) => {
                let keys = grouping_set_to_exprlist(&node.group_expr).unwrap_or_default();
                let count = keys.len();
                let mut columns = self.values(&node.input, keys.into_iter().chain(&node.aggr_expr));
                let aggregates = columns.split_off(count);
                // Grouping sets have a column more, which says whose row it is.
                columns.resize(width(plan) - aggregates.len(), Origins::new());
                [columns, aggregates].concat()
            }
            Window(node) => {
                let passed = node.input.schema().columns().into_iter().map(Expr::Column);
                let passed: Vec<_> = passed.collect();
                self.values(&node.input, passed.iter().chain(&node.window_expr))
            }
            MaterializedCte(MaterializedCtePlan::Cte(node)) => {
                let columns = self.columns(&node.cte);
                self.materialized.insert(node.id, columns);
                self.columns(&node.continuation)
            }
            MaterializedCte(MaterializedCtePlan::Scan(scan)) => {
                self.materialized.get(&scan.id).cloned().unwrap_or_default()
            }
            RecursiveQuery(node) => {
                let mut columns = self.columns(&node.static_term);
                // Each round can carry a value into one more column.
                while self.recursive.insert(node.name.clone(), columns.clone()).as_ref()
                    != Some(&columns)
                {
                    merge(&mut columns, self.columns(&node.recursive_term));
                }
                self.recursive.remove(&node.name);
                columns
            }
            Union(_) | SubqueryAlias(_) | Unnest(_)
                if plan.inputs().iter().all(|it| width(it) == width(plan)) =>
            {
                let mut columns = vec![Origins::new(); width(plan)];
                plan.inputs().into_iter().for_each(|it| merge(&mut columns, self.columns(it)));
                columns
            }
            Values(node) => {
                let mut columns = vec![Origins::new(); width(plan)];
                for row in &node.values {
                    merge(&mut columns, row.iter().map(|it| self.value(it)).collect());
                }
                columns
            }
            Subquery(node) => self.columns(&node.subquery),
            _ => self.by_name(plan),
        }
    }

    /// The origins of expressions over `input`.
    pub(super) fn values<'e>(
        &mut self,
        input: &LogicalPlan,
        values: impl IntoIterator<Item = &'e Expr>,
    ) -> Vec<Origins> {
        let columns = self.columns(input);
        self.scopes.push((input.schema().clone(), columns));
        let origins = values.into_iter().map(|value| self.value(value)).collect();
        self.scopes.pop();
        origins
    }

    fn value(&mut self, value: &Expr) -> Origins {
        let (mut origins, mut pending) = (Origins::new(), vec![(value, Derivation::Identity)]);
        while let Some((node, how)) = pending.pop() {
            let (found, own) = match node {
                Expr::Column(column) => (self.look_up(column, 0), Derivation::Identity),
                Expr::OuterReferenceColumn(_, column) => {
                    (self.look_up(column, 1), Derivation::Identity)
                }
                Expr::ScalarSubquery(query) => (self.all_of(&query.subquery), Derivation::Identity),
                Expr::InSubquery(test) => {
                    (self.all_of(&test.subquery.subquery), Derivation::Transformation)
                }
                Expr::SetComparison(test) => {
                    (self.all_of(&test.subquery.subquery), Derivation::Transformation)
                }
                _ => (Origins::new(), Derivation::Identity),
            };
            origins.extend(used(found, through(how, own)));
            pending.extend(operands(node).into_iter().map(|(it, own)| (it, through(how, own))));
        }
        origins
    }

    /// In the nearest scope that has `column`, once the innermost `skipped` are left out.
    fn look_up(&self, column: &Column, skipped: usize) -> Origins {
        let mut scopes = self.scopes.iter().rev().skip(skipped);
        let found = scopes.find_map(|(names, all)| all.get(names.maybe_index_of_column(column)?));
        found.cloned().unwrap_or_default()
    }

    fn all_of(&mut self, query: &LogicalPlan) -> Origins {
        self.columns(query).into_iter().flatten().collect()
    }

    /// For any other node. It passes its inputs' columns on, or the fields of one that it unnests.
    /// A column of its own, such as a join's mark, depends on all of its expressions.
    fn by_name(&mut self, plan: &LogicalPlan) -> Vec<Origins> {
        let outside = self.scopes.len();
        // The right side of a lateral join sees the left.
        for input in plan.inputs() {
            let columns = self.columns(input);
            self.scopes.push((input.schema().clone(), columns));
        }
        let inputs = self.scopes[outside..].iter();
        let known: Vec<_> =
            inputs.flat_map(|(names, all)| names.columns().into_iter().zip(all.clone())).collect();
        let origins = |column: Column| {
            let found = known.iter().find(|(own, _)| *own == column).or_else(|| {
                known.iter().find(|(own, _)| column.name.starts_with(&format!("{}.", own.name)))
            });
            found.map(|(_, origins)| origins.clone()).unwrap_or_else(|| {
                let all = plan.expressions().iter().flat_map(|it| self.value(it)).collect();
                used(all, Derivation::Transformation).collect()
            })
        };
        let columns = plan.schema().columns().into_iter().map(origins).collect();
        self.scopes.truncate(outside);
        columns
    }

    fn place_of(&mut self, scan: &TableScan) -> usize {
        let table = (self.identify)(scan);
        self.tables.iter().position(|known| *known == table).unwrap_or_else(|| {
            self.tables.push(table);
            self.tables.len() - 1
        })
    }
}

/// Each child of `node`, with what `node` does with it.
fn operands(node: &Expr) -> Vec<(&Expr, Derivation)> {
    use Derivation::*;
    let mut all = Vec::new();
    match node {
        Expr::Alias(alias) => all.push((&*alias.expr, Identity)),
        Expr::Case(case) => {
            all.extend(case.expr.iter().map(|it| (&**it, Conditional)));
            for (when, then) in &case.when_then_expr {
                all.extend([(&**when, Conditional), (&**then, Transformation)]);
            }
            all.extend(case.else_expr.iter().map(|it| (&**it, Transformation)));
        }
        Expr::ScalarFunction(call) => {
            let how = |at| match (call.name(), at) {
                ("if" | "nvl2", 0) | ("nullif", 1) => Conditional,
                _ => Transformation,
            };
            all.extend(call.args.iter().enumerate().map(|(at, it)| (it, how(at))));
        }
        Expr::AggregateFunction(call) => {
            all.extend(call.params.args.iter().map(|it| (it, Aggregation)));
            all.extend(call.params.filter.iter().map(|it| (&**it, Filter)));
            all.extend(call.params.order_by.iter().map(|it| (&it.expr, Sort)));
        }
        Expr::WindowFunction(call) => {
            all.extend(call.params.args.iter().map(|it| (it, Aggregation)));
            all.extend(call.params.filter.iter().map(|it| (&**it, Filter)));
            all.extend(call.params.partition_by.iter().map(|it| (it, Window)));
            all.extend(call.params.order_by.iter().map(|it| (&it.expr, Window)));
        }
        _ => {
            let _ = node.apply_children(|child| {
                all.push((child, Transformation));
                Ok(TreeNodeRecursion::Continue)
            });
        }
    }
    all
}

/// How a column is used by `outer`, which uses what `inner` made of it.
fn through(outer: Derivation, inner: Derivation) -> Derivation {
    if outer.is_direct() { outer.max(inner) } else { outer }
}

fn used(origins: Origins, how: Derivation) -> impl Iterator<Item = (usize, String, Derivation)> {
    origins.into_iter().map(move |(table, column, own)| (table, column, through(how, own)))
}

fn merge(all: &mut [Origins], more: Vec<Origins>) {
    all.iter_mut().zip(more).for_each(|(all, more)| all.extend(more));
}

fn width(plan: &LogicalPlan) -> usize {
    plan.schema().fields().len()
}
