//! A query block, from its bound clauses to its plan.
//!
//! Every clause starts as expressions over the rows of the `FROM`. Each step, in SQL's order,
//! computes some parts of them in a new node, and swaps those parts for the node's columns:
//!
//! ```text
//! aggregate -> HAVING -> windows -> QUALIFY -> unnest -> DISTINCT ON -> select -> DISTINCT -> sort
//! ```

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, NullHandling, Result, UnnestOptions};
use datafusion::logical_expr::utils::find_window_exprs;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, SortExpr, Window, lit};

use super::binder::Binder;
use super::expr::check_scalar;
use super::scope::{Binding, Relation};
use crate::embed::error::{invalid, refuse};
use crate::embed::rewrite::decorrelate::references::outer_references;
use crate::embed::rewrite::nodes;
use crate::embed::translate::PhoticCall;

#[derive(Default)]
pub(super) struct Block {
    pub(super) plan: LogicalPlan,
    items: Vec<Binding>,
    pub(super) grouping: Option<Vec<Expr>>,
    /// The keys that are listed before `GROUPING SETS`, if any are.
    pub(super) declared_keys: Vec<Expr>,
    pub(super) having: Option<Expr>,
    pub(super) qualify: Option<Expr>,
    pub(super) distinct_on: Vec<Expr>,
    pub(super) is_distinct: bool,
    pub(super) order: Vec<SortExpr>,
}

impl Block {
    pub(super) fn new(plan: LogicalPlan, items: Vec<Binding>) -> Self {
        Self { plan, items, ..Self::default() }
    }

    /// All that is still to be computed.
    pub(super) fn exprs(&mut self) -> impl Iterator<Item = &mut Expr> {
        let items = self.items.iter_mut().map(|item| &mut item.value);
        let conditions = self.having.iter_mut().chain(&mut self.qualify);
        let keys = self.grouping.iter_mut().flatten().chain(&mut self.distinct_on);
        items.chain(conditions).chain(keys).chain(self.order.iter_mut().map(|key| &mut key.expr))
    }

    /// Swaps each expression that has been `computed` for its column.
    pub(super) fn rebase(&mut self, computed: &[(Expr, Column)]) -> Result<()> {
        self.exprs().try_for_each(|expr| rebase(expr, computed))
    }

    /// Rebases on the last columns of `plan`, which are `computed`.
    fn advance(&mut self, plan: LogicalPlan, computed: Vec<Expr>) -> Result<()> {
        let columns = plan.schema().columns().into_iter().rev();
        self.plan = plan;
        self.rebase(&computed.into_iter().rev().zip(columns).collect::<Vec<_>>())
    }

    fn keep(&mut self, condition: Option<Expr>) -> Result<()> {
        self.plan = nodes::filter(std::mem::take(&mut self.plan), condition)?;
        Ok(())
    }
}

impl Binder<'_> {
    pub(super) fn finish(&mut self, mut block: Block) -> Result<Relation> {
        self.aggregate(&mut block)?;
        self.pin_volatile(&mut block)?;
        let having = block.having.take();
        having.iter().try_for_each(|it| check_scalar(it, "HAVING"))?;
        block.keep(having)?;
        self.windows(&mut block)?;
        self.pin_volatile(&mut block)?;
        let qualify = block.qualify.take();
        block.keep(qualify)?;
        self.unnest(&mut block, |block| block.exprs().map(|expr| expr.clone()).collect())?;
        if !block.distinct_on.is_empty() {
            let number =
                nodes::row_number(std::mem::take(&mut block.distinct_on), block.order.clone())?;
            let outputs = self.outputs([labelled(&number)]);
            block.plan = LogicalPlan::Window(Window::try_new(outputs, block.plan.into())?);
            let number = nodes::columns(&block.plan).pop();
            block.keep(number.map(|it| it.eq(lit(1_u64))))?;
        }
        self.output(block)
    }

    /// Adds a column for each of `exprs`.
    pub(super) fn compute(&mut self, block: &mut Block, exprs: Vec<Expr>) -> Result<()> {
        if exprs.is_empty() {
            return Ok(());
        }
        let outputs = self.outputs(exprs.iter().map(labelled));
        let plan = nodes::extend(std::mem::take(&mut block.plan), outputs)?;
        block.advance(plan, exprs)
    }

    /// Computes, once, each volatile item that another clause uses and that can be computed by now.
    fn pin_volatile(&mut self, block: &mut Block) -> Result<()> {
        let is_ready = |item: &Expr| item.is_volatile() && check_scalar(item, "").is_ok();
        let mut items: Vec<_> =
            block.items.iter().map(|it| &it.value).filter(|it| is_ready(it)).cloned().collect();
        let width = block.items.len();
        items.retain(|item| {
            block
                .exprs()
                .skip(width)
                .any(|other| matches!(other.exists(|it| Ok(it == item)), Ok(true)))
        });
        self.compute(block, items)
    }

    fn windows(&mut self, block: &mut Block) -> Result<()> {
        let mut calls = find_window_exprs(block.exprs().map(|expr| &*expr));
        let sorting = |call: &Expr| match call {
            Expr::WindowFunction(it) => {
                Some((it.params.partition_by.clone(), it.params.order_by.clone()))
            }
            _ => None,
        };
        while let Some(first) = calls.first().map(sorting) {
            let sharing: Vec<_> = calls.extract_if(.., |call| sorting(call) == first).collect();
            for call in &sharing {
                call.apply_children(|it| {
                    check_scalar(it, "a window function").map(|()| TreeNodeRecursion::Continue)
                })?;
            }
            let outputs = self.outputs(sharing.iter().map(labelled));
            let node = Window::try_new(outputs, std::mem::take(&mut block.plan).into())?;
            block.advance(LogicalPlan::Window(node), sharing)?;
        }
        Ok(())
    }

    /// Expands the lists that `scope` unnests, side by side, and the innermost first.
    pub(super) fn unnest(
        &mut self,
        block: &mut Block,
        scope: fn(&mut Block) -> Vec<Expr>,
    ) -> Result<()> {
        let has_unnest = |expr: &Expr| expr.exists(|node| Ok(matches!(node, Expr::Unnest(_))));
        loop {
            let (mut calls, mut lists, mut pads) = (Vec::new(), Vec::new(), Vec::new());
            for expr in scope(block) {
                expr.apply(|node| {
                    if let Expr::Unnest(it) = node
                        && !has_unnest(&it.expr)?
                        && !calls.contains(node)
                    {
                        calls.push(node.clone());
                        lists.push(it.expr.as_ref().clone());
                        pads.push(it.outer);
                    }
                    Ok(TreeNodeRecursion::Continue)
                })?;
            }
            let Some(&pad) = pads.first() else { return Ok(()) };
            refuse([(pads.contains(&!pad), "unnest beside unnest_outer")])?;
            // The node drops the qualifiers of its outputs, so their names must be unique alone.
            let lists =
                lists.into_iter().map(|list| list.alias(self.qualifier("unnested list").table()));
            let lists: Vec<_> = lists.collect();
            let columns =
                lists.iter().map(|list| Column::new_unqualified(list.qualified_name().1)).collect();
            let nulls = if pad { NullHandling::PreserveAndExpandEmpty } else { NullHandling::Drop };
            let input =
                LogicalPlanBuilder::from(nodes::extend(std::mem::take(&mut block.plan), lists)?);
            let options = UnnestOptions::new().with_null_handling(nulls);
            block.advance(input.unnest_columns_with_options(columns, options)?.build()?, calls)?;
        }
    }

    /// The select list, distinct and sorted. Keys that are not in it are carried through the sort.
    fn output(&mut self, block: Block) -> Result<Relation> {
        let Block { plan, mut items, is_distinct, mut order, .. } = block;
        let width = items.len();
        for key in order.iter().filter(|_| !is_distinct) {
            if items.iter().all(|item| item.value != key.expr) {
                let (name, value) = labelled(&key.expr);
                items.push(Binding::new(name, value));
            }
        }
        let values: Vec<_> =
            items.iter().filter(|_| !order.is_empty()).map(|it| it.value.clone()).collect();
        let Relation { mut plan, mut columns } = self.project(plan, items)?;
        let computed: Vec<_> = values.into_iter().zip(plan.schema().columns()).collect();
        for key in &mut order {
            rebase(&mut key.expr, &computed)?;
            let mut read =
                key.expr.column_refs().into_iter().cloned().chain(outer_references(&key.expr));
            if let Some(column) = read.find(|column| !plan.schema().has_column(column)) {
                let cause = format!("DISTINCT rows have no one `{}` to be sorted by", column.name);
                return Err(invalid(format!("{cause}; select it too")));
            }
        }
        if is_distinct {
            plan = LogicalPlanBuilder::from(plan).distinct()?.build()?;
        }
        columns.truncate(width);
        self.visible(Relation { plan: nodes::sort(plan, order), columns })
    }
}

/// `expr`, with a name for `EXPLAIN` to show.
pub(super) fn labelled(expr: &Expr) -> (String, Expr) {
    match expr {
        Expr::Column(column) => (column.name.clone(), expr.clone()),
        _ => {
            // The host would show each of these as a call of one function.
            let named = expr.clone().transform_down(|node| match &node {
                Expr::ScalarFunction(call) if call.func.inner().is::<PhoticCall>() => {
                    Ok(Transformed::yes(
                        Column::new_unqualified(node.schema_name().to_string()).into(),
                    ))
                }
                _ => Ok(Transformed::no(node)),
            });
            (named.as_ref().map_or(expr, |it| &it.data).human_display().to_string(), expr.clone())
        }
    }
}

fn rebase(expr: &mut Expr, computed: &[(Expr, Column)]) -> Result<()> {
    // A constant inside an expression stays, since some functions need theirs.
    let swaps_constants = matches!(expr, Expr::Literal(..));
    let rebased = std::mem::take(expr).transform_down(|node| {
        let may_swap = swaps_constants || !matches!(node, Expr::Literal(..));
        Ok(match computed.iter().find(|(value, _)| may_swap && *value == node) {
            Some((_, column)) => {
                Transformed::new(column.clone().into(), true, TreeNodeRecursion::Jump)
            }
            None => Transformed::no(node),
        })
    });
    *expr = rebased?.data;
    Ok(())
}
