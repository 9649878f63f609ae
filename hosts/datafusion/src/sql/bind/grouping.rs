//! `GROUP BY`, and the aggregate of a query block.

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result};
use datafusion::functions_aggregate::expr_fn::count;
use datafusion::logical_expr::utils::{find_aggregate_exprs, grouping_set_to_exprlist};
use datafusion::logical_expr::{Aggregate, Expr, GroupingSet, LogicalPlan, lit};
use datafusion::sql::sqlparser::ast::{self, GroupByExpr, GroupByWithModifier};

use super::binder::Binder;
use super::block::{Block, labelled};
use super::expr::check_scalar;
use super::scope::Scope;
use super::spark::aggregates::ALL_KEYS;
use crate::embed::error::{invalid, refuse, unsupported};
use crate::embed::rewrite::decorrelate::references::outer_references;

impl Binder<'_> {
    /// The keys and grouping sets of a `GROUP BY`, or None if there is no such clause, and the keys that
    /// it declares for those sets.
    pub(super) fn grouping(
        &mut self,
        clause: GroupByExpr,
        scope: Scope,
    ) -> Result<(Option<Vec<Expr>>, Vec<Expr>)> {
        let (mut grouping, modifiers) = match clause {
            GroupByExpr::Expressions(list, _) if list.is_empty() => return Ok((None, Vec::new())),
            GroupByExpr::Expressions(list, modifiers) => {
                (self.grouping_list(list, scope)?, modifiers)
            }
            GroupByExpr::All(modifiers) => {
                let needs_groups = |node: &Expr| {
                    Ok(matches!(node, Expr::AggregateFunction(_) | Expr::WindowFunction(_)))
                };
                let items = scope.outputs.iter().map(|item| item.value.clone());
                (
                    items.filter(|item| matches!(item.exists(needs_groups), Ok(false))).collect(),
                    modifiers,
                )
            }
        };
        let mut declared = Vec::new();
        for modifier in modifiers {
            let has_sets = grouping.iter().any(|key| matches!(key, Expr::GroupingSet(_)));
            refuse([(has_sets, "a modifier after grouping sets")])?;
            grouping = match modifier {
                GroupByWithModifier::Rollup => {
                    vec![Expr::GroupingSet(GroupingSet::Rollup(grouping))]
                }
                GroupByWithModifier::Cube => vec![Expr::GroupingSet(GroupingSet::Cube(grouping))],
                // In this spelling, the list only declares the keys of the sets.
                GroupByWithModifier::GroupingSets(sets) => {
                    declared = grouping;
                    self.grouping_list(vec![sets], scope)?
                }
                GroupByWithModifier::Totals => return Err(unsupported("WITH TOTALS")),
            };
        }
        Ok((Some(grouping), declared))
    }

    fn grouping_list(&mut self, list: Vec<ast::Expr>, scope: Scope) -> Result<Vec<Expr>> {
        let singly = |lists: Vec<Vec<ast::Expr>>| {
            let has_several = lists.iter().any(|list| list.len() != 1);
            refuse([(has_several, "a list inside ROLLUP or CUBE")]).map(|()| lists.concat())
        };
        let mut grouping = Vec::new();
        for element in list {
            grouping.push(Expr::GroupingSet(match element {
                ast::Expr::Rollup(keys) => {
                    GroupingSet::Rollup(self.grouping_list(singly(keys)?, scope)?)
                }
                ast::Expr::Cube(keys) => {
                    GroupingSet::Cube(self.grouping_list(singly(keys)?, scope)?)
                }
                ast::Expr::GroupingSets(sets) => {
                    let sets = sets.into_iter().map(|set| self.grouping_list(set, scope));
                    GroupingSet::GroupingSets(sets.collect::<Result<_>>()?)
                }
                ast::Expr::Tuple(keys) => {
                    grouping.extend(self.grouping_list(keys, scope)?);
                    continue;
                }
                key => {
                    grouping.push(self.key(key, scope)?);
                    continue;
                }
            }));
        }
        Ok(grouping)
    }

    /// Puts the block's aggregate in place, if it has one.
    pub(super) fn aggregate(&mut self, block: &mut Block) -> Result<()> {
        self.unnest(block, |block| keys(block.grouping.iter().flatten()))?;
        let mut keys = keys(block.grouping.iter().flatten());
        keys.iter().try_for_each(|key| check_scalar(key, "GROUP BY"))?;
        let has_sets = block.grouping.iter().flatten().any(|it| matches!(it, Expr::GroupingSet(_)));
        if self.spark.is_some() {
            let declared = std::mem::take(&mut block.declared_keys);
            let all = if declared.is_empty() { &keys } else { &declared };
            block.exprs().try_for_each(|expr| name_all_keys(expr, has_sets.then_some(all)))?;
        }
        if has_sets {
            // A key in a set can have no alias.
            keys.retain(|key| !matches!(key, Expr::Column(_) | Expr::Literal(..)));
            self.compute(block, std::mem::take(&mut keys))?;
        }
        let grouping = block.grouping.take();
        let mut calls = find_aggregate_exprs(block.exprs().map(|expr| &*expr));
        if grouping.is_none() && calls.is_empty() && block.having.is_none() {
            return Ok(());
        }
        calls.iter().try_for_each(check_call)?;
        if calls.is_empty() && keys.is_empty() {
            calls.push(count(lit(1_i64)));
        }

        let mut outputs = self.outputs(keys.iter().chain(&calls).map(labelled));
        let named_calls = outputs.split_off(keys.len());
        let grouping = grouping.filter(|_| has_sets).unwrap_or(outputs);
        let (input, rows) = (block.plan.schema().clone(), std::mem::take(&mut block.plan));
        let node = Aggregate::try_new(rows.into(), grouping, named_calls)?;
        if has_sets {
            keys = grouping_set_to_exprlist(&node.group_expr)?.into_iter().cloned().collect();
        }
        // Grouping sets have a column of their own between the keys and the calls.
        let mut columns = node.schema.columns();
        columns.drain(keys.len()..columns.len() - calls.len());
        block.rebase(&keys.into_iter().chain(calls).zip(columns).collect::<Vec<_>>())?;
        let groups = node.schema.clone();
        block.plan = LogicalPlan::Aggregate(node);
        block.exprs().try_for_each(|expr| check_grouped(expr, &input, &groups))
    }
}

/// Each key of a `GROUP BY`, once.
pub(super) fn keys<'a>(grouping: impl IntoIterator<Item = &'a Expr>) -> Vec<Expr> {
    let all = grouping.into_iter().flat_map(|element| match element {
        Expr::GroupingSet(set) => set.distinct_expr(),
        key => vec![key],
    });
    all.fold(Vec::new(), |mut keys, key| {
        if !keys.contains(key) {
            keys.push(key.clone());
        }
        keys
    })
}

/// Whether `expr` reads columns only inside aggregates and `keys`.
pub(super) fn is_grouped(expr: &Expr, keys: &[Expr]) -> bool {
    let outcome = expr.apply(|node| {
        Ok(match node {
            _ if keys.contains(node) => TreeNodeRecursion::Jump,
            Expr::AggregateFunction(_) => TreeNodeRecursion::Jump,
            Expr::Column(_) => TreeNodeRecursion::Stop,
            _ => TreeNodeRecursion::Continue,
        })
    });
    !matches!(outcome, Ok(TreeNodeRecursion::Stop))
}

/// Gives each `grouping_id()` in `expr` the `keys` of the grouping sets, if there are such.
fn name_all_keys(expr: &mut Expr, keys: Option<&Vec<Expr>>) -> Result<()> {
    let named = std::mem::take(expr).transform_down(|node| match node {
        Expr::AggregateFunction(mut call)
            if call.func.name() == "grouping"
                && let [Expr::Literal(only, _)] = &call.params.args[..]
                && only.try_as_str() == Some(Some(ALL_KEYS)) =>
        {
            let keys = keys.ok_or_else(|| {
                invalid("grouping_id() has no sets to tell apart; group by GROUPING SETS, CUBE or ROLLUP")
            })?;
            // DataFusion computes it in an INT.
            refuse([(keys.len() > 31, "grouping_id() of over 31 keys")])?;
            call.params.args.clone_from(keys);
            Ok(Transformed::yes(Expr::AggregateFunction(call)))
        }
        other => Ok(Transformed::no(other)),
    });
    named.map(|it| *expr = it.data)
}

fn check_call(call: &Expr) -> Result<()> {
    call.apply_children(|argument| {
        check_scalar(argument, "an aggregate").map(|()| TreeNodeRecursion::Continue)
    })?;
    // By the standard, such a call aggregates the rows of the outer query.
    let is_outer = call.contains_outer() && !call.any_column_refs();
    refuse([(is_outer, "an aggregate of an outer query's columns alone, inside a subquery,")])
}

/// Refuses a column of the `input` that the `groups` have no one value of.
fn check_grouped(expr: &Expr, input: &DFSchema, groups: &DFSchema) -> Result<()> {
    let mut read = expr.column_refs().into_iter().cloned().chain(outer_references(expr));
    match read.find(|column| input.has_column(column) && !groups.has_column(column)) {
        None => Ok(()),
        Some(column) => Err(invalid(format!(
            "column `{}` has no one value in a group; add it to GROUP BY, or put it in an aggregate",
            column.name
        ))),
    }
}
