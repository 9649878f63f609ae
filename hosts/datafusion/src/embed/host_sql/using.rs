//! Refuses a query in which DataFusion may have taken the key of `USING` from the wrong side.
//!
//! It merges no columns. A bare `id` is the left side's, and the `id` of `*` is that of the table
//! whose name sorts first, though an outer join may have padded either with NULL. The plan does not
//! show whether the query had `id` or `a.id`, so it cannot be put right.

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, JoinConstraint, JoinType, Result};
use datafusion::logical_expr::utils::expand_wildcard;
use datafusion::logical_expr::{AsOfJoin, Expr, Join, LogicalPlan};

use crate::embed::error::cannot_run;

/// `plan` with `ON` for each `USING`, so that it passes again once a rule has rearranged it.
pub(super) fn check(plan: LogicalPlan) -> Result<LogicalPlan> {
    let checked = plan.transform_down_with_subqueries(|mut node| {
        for input in node.inputs() {
            for key in keys_in(input)? {
                key.check_use_in(&node, input)?;
            }
        }
        if let LogicalPlan::Join(Join { join_constraint, .. })
        | LogicalPlan::AsOfJoin(AsOfJoin { join_constraint, .. }) = &mut node
        {
            *join_constraint = JoinConstraint::On;
        }
        Ok(Transformed::no(node))
    });
    Ok(checked?.data)
}

/// A name in `USING`, and the columns of that name on each side.
struct Key {
    name: String,
    kind: JoinType,
    left: Vec<Column>,
    right: Vec<Column>,
}

/// The keys of the joins in the `FROM` whose rows `plan` hands on.
fn keys_in(plan: &LogicalPlan) -> Result<Vec<Key>> {
    use JoinConstraint::Using;
    let mut keys = Vec::new();
    plan.apply(|node| {
        let (on, kind) = match node {
            LogicalPlan::Join(it) if it.join_constraint == Using => (&it.on, it.join_type),
            LogicalPlan::AsOfJoin(it) if it.join_constraint == Using => (&it.on, JoinType::Left),
            LogicalPlan::Projection(_)
            | LogicalPlan::Aggregate(_)
            | LogicalPlan::SubqueryAlias(_) => {
                return Ok(TreeNodeRecursion::Jump);
            }
            _ => return Ok(TreeNodeRecursion::Continue),
        };
        for Column { name, .. } in on.iter().filter_map(|(key, _)| key.try_as_col()) {
            let [left, right] =
                [0, 1].map(|side| node.inputs()[side].schema().columns_with_unqualified_name(name));
            keys.push(Key { name: name.clone(), kind, left, right });
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(keys)
}

impl Key {
    fn check_use_in(&self, node: &LogicalPlan, input: &LogicalPlan) -> Result<()> {
        use JoinType::{Full, Left, Right};
        let exprs = node.expressions();
        let mut is_wrong =
            matches!(self.kind, Right | Full) && exprs.iter().any(|it| self.reads_left_alone(it));
        if matches!(self.kind, Left | Full) && !is_wrong {
            let star = expand_wildcard(input.schema(), input, None)?;
            let mut padded = self.right.iter().cloned().map(Expr::Column);
            is_wrong = padded.any(|column| star.contains(&column) && exprs.contains(&column));
        }
        // A name that both sides have is looked for in the query around this one.
        let is_outer =
            |it: &Expr| Ok(matches!(it, Expr::OuterReferenceColumn(_, it) if it.name == self.name));
        let cause = match exprs.iter().any(|it| matches!(it.exists(is_outer), Ok(true))) {
            true => "the outer query, in a subquery",
            false if is_wrong => "the wrong side of an outer join",
            false => return Ok(()),
        };
        Err(cannot_run(format!(
            "DataFusion may take `{}` from {cause} with USING or NATURAL; write the join with ON",
            self.name
        )))
    }

    /// Whether `expr` has the left key, other than in `coalesce(a.id, b.id)`.
    fn reads_left_alone(&self, expr: &Expr) -> bool {
        let is_of =
            |side: &[Column], it: &Expr| it.try_as_col().is_some_and(|it| side.contains(it));
        let search = expr.apply(|node| {
            Ok(match node {
                Expr::ScalarFunction(call)
                    if call.name() == "coalesce"
                        && call.args.iter().take(2).any(|it| is_of(&self.left, it))
                        && call.args.iter().take(2).any(|it| is_of(&self.right, it)) =>
                {
                    TreeNodeRecursion::Jump
                }
                _ if is_of(&self.left, node) => TreeNodeRecursion::Stop,
                _ => TreeNodeRecursion::Continue,
            })
        });
        matches!(search, Ok(TreeNodeRecursion::Stop))
    }
}
