//! The clauses of a `SELECT`, and the names that each can see.

use datafusion::common::Result;
use datafusion::logical_expr::{Expr, SortExpr};
use datafusion::sql::planner::NullOrdering;
use datafusion::sql::sqlparser::ast::{
    self, Distinct, OrderBy, OrderByExpr, OrderByKind, OrderByOptions, OrderBySort, Select,
    SelectFlavor, SelectItem,
};

use super::block::Block;
use super::expr::check_scalar;
use super::scope::{Outer, Precedence, Relation, Scope};
use super::{Binder, invalid, refuse, unsupported};
use crate::session::nodes;

impl Binder<'_> {
    pub(super) fn select(
        &mut self,
        select: Select,
        order_by: Option<OrderBy>,
        outer: Outer,
    ) -> Result<Relation> {
        let Select {
            select_token: _,
            optimizer_hints: _,
            distinct,
            select_modifiers,
            top,
            top_before_distinct: _,
            mut projection,
            exclude,
            into,
            from,
            lateral_views,
            prewhere,
            selection,
            connect_by,
            group_by,
            cluster_by,
            distribute_by,
            sort_by,
            having,
            named_window,
            qualify,
            window_before_qualify: _,
            value_table_mode,
            flavor,
        } = select;
        refuse([
            (select_modifiers.is_some(), "a modifier after SELECT"),
            (top.is_some(), "TOP"),
            (exclude.is_some(), "EXCLUDE after a select list"),
            (into.is_some(), "INTO in a part of a query"),
            (!lateral_views.is_empty(), "LATERAL VIEW"),
            (prewhere.is_some(), "PREWHERE"),
            (!connect_by.is_empty(), "CONNECT BY"),
            (!cluster_by.is_empty(), "CLUSTER BY"),
            (!distribute_by.is_empty(), "DISTRIBUTE BY"),
            (!sort_by.is_empty(), "SORT BY"),
            (value_table_mode.is_some(), "SELECT AS"),
        ])?;
        if flavor == SelectFlavor::FromFirstNoSelect {
            projection.push(SelectItem::Wildcard(Default::default()));
        }

        let mut input = self.from(from, outer)?;
        if let Some(condition) = selection {
            input = self.filter(input, condition, outer)?;
        }
        let scope = Scope { windows: &named_window, ..input.scope(outer) };
        let items = self.items(projection, scope)?;
        let scope = Scope { outputs: &items, ..scope };
        let grouping = self.grouping(group_by, scope)?;
        let keys = super::grouping::keys(grouping.iter().flatten());
        let after_grouping = Scope { keys: &keys, precedence: Precedence::Key, ..scope };
        let scope = Scope { precedence: Precedence::Output, ..after_grouping };

        let mut block = Block::new(input.plan.clone(), items.clone());
        block.having = having.map(|it| self.expr(it, after_grouping)).transpose()?;
        block.qualify = qualify.map(|it| self.expr(it, scope)).transpose()?;
        block.order = order_by.map_or(Ok(Vec::new()), |it| self.order_by(it, scope))?;
        block.grouping = grouping;
        match distinct {
            None | Some(Distinct::All) => {}
            Some(Distinct::Distinct) => block.is_distinct = true,
            Some(Distinct::On(keys)) => {
                let keys = keys.into_iter().map(|key| self.key(key, scope));
                block.distinct_on = keys.collect::<Result<_>>()?;
            }
        }
        self.finish(block)
    }

    pub(super) fn filter(
        &mut self,
        rows: Relation,
        condition: ast::Expr,
        outer: Outer,
    ) -> Result<Relation> {
        let condition = self.scalar(condition, rows.scope(outer), "WHERE")?;
        Ok(Relation { plan: nodes::filter(rows.plan, [condition])?, columns: rows.columns })
    }

    /// An `ORDER BY` that sees only the columns of `rows`, as one after a `UNION` does.
    pub(super) fn sort(
        &mut self,
        rows: Relation,
        order_by: OrderBy,
        outer: Outer,
    ) -> Result<Relation> {
        let outputs: Vec<_> = rows.columns.iter().filter(|it| !it.is_merged).cloned().collect();
        let order = self.order_by(order_by, Scope { outputs: &outputs, ..rows.scope(outer) })?;
        order.iter().try_for_each(|key| check_scalar(&key.expr, "this ORDER BY"))?;
        Ok(Relation { plan: nodes::sort(rows.plan, order), columns: rows.columns })
    }

    fn order_by(
        &mut self,
        OrderBy { kind, interpolate }: OrderBy,
        scope: Scope,
    ) -> Result<Vec<SortExpr>> {
        refuse([(interpolate.is_some(), "INTERPOLATE")])?;
        match kind {
            OrderByKind::All(options) => scope
                .outputs
                .iter()
                .map(|item| self.direction(item.value.clone(), &options))
                .collect(),
            OrderByKind::Expressions(keys) => keys
                .into_iter()
                .map(|OrderByExpr { expr, options, with_fill }| {
                    refuse([(with_fill.is_some(), "WITH FILL")])?;
                    let key = self.key(expr, scope)?;
                    self.direction(key, &options)
                })
                .collect(),
        }
    }

    pub(super) fn direction(&self, key: Expr, options: &OrderByOptions) -> Result<SortExpr> {
        let OrderByOptions { sort, nulls_first } = options;
        let ascends = match sort {
            None | Some(OrderBySort::Asc) => true,
            Some(OrderBySort::Desc) => false,
            Some(OrderBySort::Using(_)) => return Err(unsupported("USING in ORDER BY")),
        };
        let usual = &self.host.context_provider().options().sql_parser.default_null_ordering;
        Ok(SortExpr::new(
            key,
            ascends,
            nulls_first.unwrap_or(usual.parse::<NullOrdering>()?.nulls_first(ascends)),
        ))
    }

    /// Something to sort or group by: an expression, or the position of one in the select list.
    pub(super) fn key(&mut self, key: ast::Expr, scope: Scope) -> Result<Expr> {
        let ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }) =
            &key
        else {
            return self.expr(key, scope);
        };
        let at = digits.parse::<usize>().ok().and_then(|position| position.checked_sub(1));
        at.and_then(|at| Some(scope.outputs.get(at)?.value.clone())).ok_or_else(|| {
            let last = scope.outputs.len();
            invalid(format!("there is no column number {digits}; give one from 1 to {last}"))
        })
    }
}
