//! The state of one query's binding, and the names that it gives to nodes' outputs.

use std::collections::{HashMap, HashSet};

use datafusion::common::{Column, DataFusionError, Result, TableReference};
use datafusion::logical_expr::planner::RelationPlannerContext;
use datafusion::logical_expr::{Expr, LogicalPlan, Projection};
use datafusion::sql::sqlparser::ast::{Ident, ObjectName};
use datafusion::sql::sqlparser::tokenizer::Span;
use photic_expr::Dialect;

use super::scope::{Binding, Relation};
use crate::embed::rewrite::nodes;
use crate::sql::error::located;

pub(super) struct Binder<'a> {
    pub(super) host: &'a mut dyn RelationPlannerContext,
    /// The meaning of expressions, if the query is in Spark's SQL.
    pub(super) spark: Option<Dialect>,
    /// Each qualifier that is taken, and how often it has been asked for.
    pub(super) qualifiers: HashMap<String, usize>,
    /// Those in scope, with the innermost last.
    pub(super) ctes: Vec<(String, Relation)>,
}

impl Binder<'_> {
    pub(super) fn name(&self, ident: Ident) -> String {
        self.host.normalize_ident(ident)
    }

    /// `error`, with its place in a query in Spark's SQL.
    pub(super) fn located(&self, error: DataFusionError, span: Span) -> DataFusionError {
        if self.spark.is_some() { located(error, span) } else { error }
    }

    /// A qualifier that no other relation has: `wanted` if that is free.
    pub(super) fn qualifier(&mut self, wanted: &str) -> TableReference {
        let uses = self.qualifiers.entry(wanted.to_owned()).or_default();
        *uses += 1;
        match *uses {
            1 => TableReference::bare(wanted),
            nth => self.qualifier(&format!("{wanted}#{nth}")),
        }
    }

    /// `values` as a node's outputs. Two may have one name, and then differ in their qualifiers.
    pub(super) fn outputs(
        &mut self,
        values: impl IntoIterator<Item = (String, Expr)>,
    ) -> Vec<Expr> {
        let (mut taken, mut qualifier) = (HashSet::new(), self.qualifier("query"));
        let output = |(name, value): (String, Expr)| {
            if let Expr::Column(column) = &value
                && column.name == name
                && column.relation.is_some()
                && taken.insert(column.clone())
            {
                return value;
            }
            while !taken.insert(Column::new(Some(qualifier.clone()), &name)) {
                qualifier = self.qualifier("query");
            }
            nodes::named(value.unalias(), qualifier.clone(), name)
        };
        values.into_iter().map(output).collect()
    }

    pub(super) fn project(&mut self, input: LogicalPlan, items: Vec<Binding>) -> Result<Relation> {
        let exprs = self.outputs(items.into_iter().map(|item| (item.name, item.value)));
        Ok(Relation::of(LogicalPlan::Projection(Projection::try_new(exprs, input.into())?)))
    }

    /// `rows` with a plan that has just the columns of `SELECT *`, under their names.
    pub(super) fn visible(&mut self, rows: Relation) -> Result<Relation> {
        let items: Vec<_> = rows.columns.into_iter().filter(|it| !it.is_merged).collect();
        let is_same = |(item, column): (&Binding, Column)| {
            item.name == column.name && item.value == Expr::Column(column)
        };
        let columns = rows.plan.schema().columns();
        if items.len() == columns.len() && items.iter().zip(columns).all(is_same) {
            return Ok(Relation::of(rows.plan));
        }
        self.project(rows.plan, items)
    }
}

pub(super) fn span_of(name: &ObjectName) -> Span {
    name.0.first().and_then(|part| part.as_ident()).map_or(Span::empty(), |it| it.span)
}
