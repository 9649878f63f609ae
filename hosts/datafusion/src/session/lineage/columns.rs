//! Which columns of which tables each column of a plan is computed from.

use std::collections::BTreeMap;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::utils::grouping_set_to_exprlist;
use datafusion::logical_expr::{Distinct, Expr, LogicalPlan, TableScan};
use photic_integrations::lineage::{Dataset, Derivation};

/// Columns, each as its table's place in [`Tracer::tables`] and its name.
pub(super) type Origins = BTreeMap<(usize, String), Derivation>;

pub(super) struct Tracer<'a> {
    pub(super) tables: &'a mut Vec<Dataset>,
    pub(super) identify: &'a dyn Fn(&TableScan) -> Dataset,
}

impl Tracer<'_> {
    /// Notes every table that `plan` scans, even those that only choose its rows.
    pub(super) fn note_tables(&mut self, plan: &LogicalPlan) {
        let _ = plan.apply_with_subqueries(|node| {
            if let LogicalPlan::TableScan(scan) = node {
                self.place_of(scan);
            }
            Ok(TreeNodeRecursion::Continue)
        });
    }

    pub(super) fn columns(&mut self, plan: &LogicalPlan) -> Vec<Origins> {
        use LogicalPlan::*;
        match plan {
            TableScan(scan) => {
                let (table, fields) = (self.place_of(scan), scan.projected_schema.fields().iter());
                fields
                    .map(|it| [((table, it.name().clone()), Derivation::Identity)].into())
                    .collect()
            }
            Projection(node) => self.values(&node.input, &node.expr),
            Distinct(self::Distinct::On(node)) => self.values(&node.input, &node.select_expr),
            Aggregate(node) => {
                let keys = grouping_set_to_exprlist(&node.group_expr).unwrap_or_default();
                let mut columns = self.values(&node.input, keys);
                // Grouping sets have a column more, which says whose row it is.
                columns.resize(width(plan) - node.aggr_expr.len(), Origins::new());
                [columns, self.values(&node.input, &node.aggr_expr)].concat()
            }
            Window(node) => {
                [self.columns(&node.input), self.values(&node.input, &node.window_expr)].concat()
            }
            Union(_) | RecursiveQuery(_) | SubqueryAlias(_) | Unnest(_)
                if plan.inputs().iter().all(|it| width(it) == width(plan)) =>
            {
                self.by_position(plan)
            }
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
        let trace = |value: &Expr| {
            let (mut origins, mut how) = (Origins::new(), Derivation::Identity);
            let _ = value.apply(|node| {
                match node {
                    Expr::Alias(_) => {}
                    Expr::Column(column) => {
                        let at = input.schema().maybe_index_of_column(column);
                        at.and_then(|at| columns.get(at)).inspect(|it| add(&mut origins, it));
                    }
                    Expr::ScalarSubquery(query) => {
                        self.columns(&query.subquery).iter().for_each(|it| add(&mut origins, it));
                    }
                    Expr::AggregateFunction(_) | Expr::WindowFunction(_) => {
                        how = Derivation::Aggregation;
                    }
                    _ => how = how.max(Derivation::Transformation),
                }
                Ok(TreeNodeRecursion::Continue)
            });
            origins.into_iter().map(|(column, own)| (column, own.max(how))).collect()
        };
        values.into_iter().map(trace).collect()
    }

    fn by_position(&mut self, plan: &LogicalPlan) -> Vec<Origins> {
        let mut all = vec![Origins::new(); width(plan)];
        for input in plan.inputs() {
            all.iter_mut().zip(self.columns(input)).for_each(|(all, own)| add(all, &own));
        }
        all
    }

    /// For a node that passes its inputs' columns on, or the members of one that it unnests.
    fn by_name(&mut self, plan: &LogicalPlan) -> Vec<Origins> {
        let mut known = Vec::new();
        for input in plan.inputs() {
            known.extend(input.schema().columns().into_iter().zip(self.columns(input)));
        }
        let origins = |column| {
            let found = known.iter().find(|(own, _)| *own == column).or_else(|| {
                known.iter().find(|(own, _)| column.name.starts_with(&format!("{}.", own.name)))
            });
            found.map(|(_, origins)| origins.clone()).unwrap_or_default()
        };
        plan.schema().columns().into_iter().map(origins).collect()
    }

    fn place_of(&mut self, scan: &TableScan) -> usize {
        let table = (self.identify)(scan);
        self.tables.iter().position(|known| *known == table).unwrap_or_else(|| {
            self.tables.push(table);
            self.tables.len() - 1
        })
    }
}

fn width(plan: &LogicalPlan) -> usize {
    plan.schema().fields().len()
}

fn add(all: &mut Origins, more: &Origins) {
    for (column, &how) in more {
        all.entry(column.clone()).and_modify(|own| *own = how.max(*own)).or_insert(how);
    }
}
