//! Spark's `PIVOT`, which is an aggregate with a filter for each value, and its `UNPIVOT`.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::functions_aggregate::expr_fn::count;
use datafusion::logical_expr::utils::{conjunction, find_aggregate_exprs};
use datafusion::logical_expr::{Expr, ExprSchemable, lit, when};
use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator, ExprWithAlias, FunctionArg, Ident, NullInclusion,
};

use super::binder::Binder;
use super::block::Block;
use super::scope::{Binding, Outer, Relation};
use super::spark::generators::Generator;
use super::spark::naming::name_of;
use crate::embed::error::{invalid, refuse};
use crate::embed::rewrite::nodes;
use crate::sql::syntax::build::{call, text};

impl Binder<'_> {
    /// A row for each group of the columns that are not read, with each aggregate for each of `values`.
    pub(super) fn pivot(
        &mut self,
        rows: Relation,
        aggregates: Vec<ExprWithAlias>,
        mut by: Vec<ast::Expr>,
        values: Vec<ExprWithAlias>,
        outer: Outer,
    ) -> Result<Relation> {
        let scope = rows.scope(outer);
        let by = if by.len() == 1 { by.remove(0) } else { ast::Expr::Tuple(by) };
        let aggregates = aggregates
            .into_iter()
            .map(|it| Ok(Binding::new(label(&it), self.expr(it.expr, scope)?)));
        let aggregates = aggregates.collect::<Result<Vec<_>>>()?;
        if aggregates.iter().any(|it| find_aggregate_exprs([&it.value]).is_empty()) {
            return Err(invalid(
                "PIVOT has a value with no aggregate; put it in one, such as first",
            ));
        }
        let read = aggregates.iter().map(|it| it.value.clone()).chain([self.scalar(
            by.clone(),
            scope,
            "PIVOT",
        )?]);
        let mut items = unread(&rows, &Vec::from_iter(read));
        let keys = items.iter().map(|it| it.value.clone()).collect();

        // If all results are of these types, Spark gives NULL for no rows, even as their count.
        let is_plain = |it: &Binding| {
            it.value
                .get_type(scope.schema)
                .is_ok_and(|it| it.is_numeric() || it == DataType::Boolean)
        };
        let needs_rows = aggregates.iter().all(is_plain);
        for value in values {
            let name = label(&value);
            let test = ast::Expr::BinaryOp {
                left: by.clone().into(),
                op: BinaryOperator::Spaceship,
                right: value.expr.into(),
            };
            let test = self.scalar(test, scope, "PIVOT")?;
            for aggregate in &aggregates {
                let mut cell = aggregate.value.clone();
                if needs_rows {
                    cell = when(count(lit(1_i64)).gt(lit(0_i64)), cell).end()?;
                }
                let name = if aggregates.len() == 1 {
                    name.clone()
                } else {
                    format!("{name}_{}", aggregate.name)
                };
                items.push(Binding::new(name, filtered(cell, &test)?));
            }
        }
        let mut block = Block::new(rows.plan, items);
        block.grouping = Some(keys);
        self.finish(block)
    }

    /// A row for each row and each of `columns`, with that column's `name` and `value` in their place.
    pub(super) fn unpivot(
        &mut self,
        rows: Relation,
        (name, value): (Ident, ast::Expr),
        columns: Vec<ExprWithAlias>,
        nulls: Option<NullInclusion>,
        outer: Outer,
    ) -> Result<Relation> {
        refuse([(!matches!(value, ast::Expr::Identifier(_)), "UNPIVOT into several columns")])?;
        let scope = rows.scope(outer);
        let read = columns.iter().map(|it| self.scalar(it.expr.clone(), scope, "UNPIVOT"));
        let kept = unread(&rows, &read.collect::<Result<Vec<_>>>()?);
        let pair = |it: ExprWithAlias| {
            call(
                "named_struct",
                [text(&name.value), text(&label(&it)), text(&name_of(&value)), it.expr],
            )
        };
        let pairs = [FunctionArg::Unnamed(call("array", columns.into_iter().map(pair)).into())];
        let added = self.generated((Generator::INLINE, &pairs), &[], scope)?;
        let Relation { plan, columns } =
            self.finish(Block::new(rows.plan, [kept, added].concat()))?;
        let has_value = columns.last().filter(|_| nulls != Some(NullInclusion::IncludeNulls));
        Ok(Relation {
            plan: nodes::filter(plan, has_value.map(|it| it.value.clone().is_not_null()))?,
            columns,
        })
    }
}

fn label(item: &ExprWithAlias) -> String {
    item.alias.as_ref().map_or_else(|| name_of(&item.expr), |alias| alias.value.clone())
}

/// The columns of `rows` that none of `readers` reads.
fn unread(rows: &Relation, readers: &[Expr]) -> Vec<Binding> {
    let is_read = |column: &Binding| {
        readers.iter().any(|it| matches!(it.exists(|part| Ok(*part == column.value)), Ok(true)))
    };
    rows.columns.iter().filter(|it| !it.is_merged && !is_read(it)).cloned().collect()
}

/// `expr`, with each of its aggregates over only the rows that pass `test`.
fn filtered(expr: Expr, test: &Expr) -> Result<Expr> {
    let filtered = expr.transform_up(|mut node| {
        if let Expr::AggregateFunction(call) = &mut node {
            let own = call.params.filter.take().map(|it| *it);
            call.params.filter = conjunction(own.into_iter().chain([test.clone()])).map(Box::new);
        }
        Ok(Transformed::yes(node))
    });
    Ok(filtered?.data)
}
