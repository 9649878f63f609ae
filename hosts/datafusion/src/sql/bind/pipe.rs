//! Pipe syntax: `FROM t |> WHERE x > 1 |> SELECT x`.

use datafusion::common::{Result, TableReference};
use datafusion::sql::sqlparser::ast::{
    ExprWithAliasAndOrderBy, OrderBy, OrderByKind, PipeOperator, Query, SelectItem, SetOperator,
    SetQuantifier,
};

use super::binder::Binder;
use super::block::Block;
use super::from::Surroundings;
use super::scope::{Outer, Relation};
use crate::embed::error::unsupported;

impl Binder<'_> {
    pub(super) fn pipe(
        &mut self,
        rows: Relation,
        operator: PipeOperator,
        outer: Outer,
    ) -> Result<Relation> {
        use PipeOperator::*;
        match operator {
            Where { expr } => self.filter(rows, expr, outer),
            Limit { expr, offset } => self.limit(rows, offset, Some(expr)),
            OrderBy { exprs } => {
                let kind = OrderByKind::Expressions(exprs);
                self.sort(rows, self::OrderBy { kind, interpolate: None }, outer)
            }
            Select { exprs } => {
                let items = self.items(exprs, rows.scope(outer))?;
                self.finish(Block::new(rows.plan, items))
            }
            Extend { mut exprs } => {
                exprs.insert(0, SelectItem::Wildcard(Default::default()));
                self.pipe(rows, Select { exprs }, outer)
            }
            As { alias } => self.aliased(rows, Some(TableReference::bare(self.name(alias))), None),
            Join(join) => self.join(rows, join, Surroundings { outer, lateral: outer }),
            Aggregate { full_table_exprs, group_by_expr } => {
                self.pipe_aggregate(rows, group_by_expr, full_table_exprs, outer)
            }
            Union { set_quantifier, queries } => {
                self.pipe_set(rows, (SetOperator::Union, set_quantifier), queries, outer)
            }
            Intersect { set_quantifier, queries } => {
                self.pipe_set(rows, (SetOperator::Intersect, set_quantifier), queries, outer)
            }
            Except { set_quantifier, queries } => {
                self.pipe_set(rows, (SetOperator::Except, set_quantifier), queries, outer)
            }
            other => Err(unsupported(format!("`|> {other}`"))),
        }
    }

    fn pipe_aggregate(
        &mut self,
        rows: Relation,
        keys: Vec<ExprWithAliasAndOrderBy>,
        calls: Vec<ExprWithAliasAndOrderBy>,
        outer: Outer,
    ) -> Result<Relation> {
        let (key_count, mut items, mut order) = (keys.len(), Vec::new(), Vec::new());
        for ExprWithAliasAndOrderBy { expr, order_by } in keys.into_iter().chain(calls) {
            let mut item = self.named_expr(expr.expr, rows.scope(outer))?;
            item.name = expr.alias.map_or(item.name, |alias| self.name(alias));
            if order_by != Default::default() {
                order.push(self.direction(item.value.clone(), &order_by)?);
            }
            items.push(item);
        }
        let grouping = items[..key_count].iter().map(|key| key.value.clone()).collect();
        let mut block = Block::new(rows.plan, items);
        (block.grouping, block.order) = (Some(grouping), order);
        self.finish(block)
    }

    fn pipe_set(
        &mut self,
        rows: Relation,
        (op, quantifier): (SetOperator, SetQuantifier),
        queries: Vec<Query>,
        outer: Outer,
    ) -> Result<Relation> {
        queries.into_iter().try_fold(rows, |left, query| {
            let right = self.query(query, outer)?;
            self.set_operation(op, quantifier, vec![left, right])
        })
    }
}
