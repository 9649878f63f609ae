//! The clauses of a `SELECT`, and the names that each can see.

use datafusion::common::Result;
use datafusion::logical_expr::utils::find_aggregate_exprs;
use datafusion::logical_expr::{Expr, SortExpr};
use datafusion::sql::planner::NullOrdering;
use datafusion::sql::sqlparser::ast::{
    self, Distinct, OrderBy, OrderByExpr, OrderByKind, OrderByOptions, OrderBySort, Select,
    SelectFlavor, SelectItem,
};

use super::binder::Binder;
use super::block::Block;
use super::expr::check_scalar;
use super::grouping;
use super::scope::{Binding, Outer, Precedence, Relation, Scope};
use crate::embed::error::{invalid, refuse, unsupported};
use crate::embed::rewrite::nodes;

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
            (!lateral_views.is_empty() && self.spark.is_none(), "LATERAL VIEW"),
            (prewhere.is_some(), "PREWHERE"),
            (!connect_by.is_empty(), "CONNECT BY"),
            (!cluster_by.is_empty() && self.spark.is_none(), "CLUSTER BY"),
            (!distribute_by.is_empty() && self.spark.is_none(), "DISTRIBUTE BY"),
            (!sort_by.is_empty() && self.spark.is_none(), "SORT BY"),
            (value_table_mode.is_some(), "SELECT AS"),
        ])?;
        if flavor == SelectFlavor::FromFirstNoSelect {
            projection.push(SelectItem::Wildcard(Default::default()));
        }

        let mut input = self.from(from, outer)?;
        for view in lateral_views {
            input = self.lateral_view(input, view, outer)?;
        }
        if let Some(condition) = selection {
            input = self.filter(input, condition, outer)?;
        }
        let of_rows = Scope { windows: &named_window, ..input.scope(outer) };
        let items = self.items(projection, of_rows)?;
        let with_aliases = Scope { outputs: &items, ..of_rows };
        let (grouping, declared_keys) = self.grouping(group_by, with_aliases)?;
        let keys = grouping::keys(grouping.iter().flatten());
        let is_grouped = grouping.is_some()
            || having.is_some()
            || !find_aggregate_exprs(items.iter().map(|item| &item.value)).is_empty();
        let precedence = if is_grouped { Precedence::Key } else { Precedence::Input };
        let of_groups = Scope { keys: &keys, precedence, ..with_aliases };
        let of_outputs = Scope { precedence: Precedence::Output, ..of_groups };

        let mut block = Block::new(input.plan.clone(), items.clone());
        block.having = having.map(|it| self.of_groups(it, of_groups)).transpose()?;
        block.qualify = qualify.map(|it| self.of_groups(it, of_groups)).transpose()?;
        // A query here is one of Spark's partitions, so all its rows are together and sorted as one.
        distribute_by.into_iter().try_for_each(|key| self.key(key, of_outputs).map(drop))?;
        let keys = cluster_by.into_iter().map(|expr| OrderByExpr {
            expr,
            options: Default::default(),
            with_fill: None,
        });
        let keys = Some(keys.chain(sort_by).collect::<Vec<_>>()).filter(|keys| !keys.is_empty());
        let order_by = order_by
            .or(keys.map(|it| OrderBy { kind: OrderByKind::Expressions(it), interpolate: None }));
        block.order = order_by.map_or(Ok(Vec::new()), |it| self.order_by(it, of_outputs))?;
        (block.grouping, block.declared_keys) = (grouping, declared_keys);
        match distinct {
            None | Some(Distinct::All) => {}
            Some(Distinct::Distinct) => block.is_distinct = true,
            Some(Distinct::On(keys)) => {
                for key in keys {
                    let is_name = matches!(key, ast::Expr::Identifier(_));
                    block
                        .distinct_on
                        .push(self.key(key, if is_name { of_outputs } else { of_groups })?);
                }
            }
        }
        self.finish(block)
    }

    /// An expression of a clause after `GROUP BY`. In `SELECT -x AS x ... GROUP BY -x HAVING -x > 0`
    /// it repeats the key, so if its names make sense as the input's, then that is what they are.
    fn of_groups(&mut self, syntax: ast::Expr, scope: Scope) -> Result<Expr> {
        let hides_input = |output: &Binding| {
            scope.columns.iter().any(|it| it.name == output.name && it.value != output.value)
        };
        if !scope.keys.is_empty()
            && scope.outputs.iter().any(hides_input)
            && let Ok(expr) =
                self.expr(syntax.clone(), Scope { precedence: Precedence::Input, ..scope })
            && grouping::is_grouped(&expr, scope.keys)
        {
            return Ok(expr);
        }
        self.expr(syntax, scope)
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
            let is_name = matches!(key, ast::Expr::Identifier(_));
            return if is_name { self.expr(key, scope) } else { self.of_groups(key, scope) };
        };
        let at = digits.parse::<usize>().ok().and_then(|position| position.checked_sub(1));
        at.and_then(|at| Some(scope.outputs.get(at)?.value.clone())).ok_or_else(|| {
            let last = scope.outputs.len();
            invalid(format!("there is no column number {digits}; give one from 1 to {last}"))
        })
    }
}
