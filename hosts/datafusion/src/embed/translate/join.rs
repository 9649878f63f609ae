//! Joins.

use datafusion::common::{JoinType, NullEquality};
use datafusion::logical_expr::type_coercion::binary::comparison_coercion;
use datafusion::logical_expr::{self, ExprSchemable};
use photic_plan::{Join, JoinKind, Plan};

use super::attempt::Attempt;
use super::join_keys::{guard_keys, needs_guard};
use super::null_aware::null_aware;
use super::scalar_ops::cast;
use super::translator::Translator;

impl Translator<'_> {
    pub(super) fn join(
        &mut self,
        node: &logical_expr::Join,
        left: Plan,
        right: Plan,
    ) -> Attempt<Plan> {
        // Our semi, anti and mark joins all return the left side, so the host's right ones flip.
        let (kind, flipped) = match node.join_type {
            JoinType::Inner => (JoinKind::Inner, false),
            JoinType::Left => (JoinKind::Left, false),
            JoinType::Right => (JoinKind::Right, false),
            JoinType::Full => (JoinKind::Full, false),
            JoinType::LeftSemi => (JoinKind::Semi, false),
            JoinType::RightSemi => (JoinKind::Semi, true),
            JoinType::LeftAnti => (JoinKind::Anti, false),
            JoinType::RightAnti => (JoinKind::Anti, true),
            JoinType::LeftMark => (JoinKind::Mark, false),
            JoinType::RightMark => (JoinKind::Mark, true),
        };
        let (left_schema, right_schema) = (node.left.schema(), node.right.schema());

        let mut keys = Vec::new();
        for (left_key, right_key) in &node.on {
            let types = (left_key.get_type(left_schema)?, right_key.get_type(right_schema)?);
            let common = comparison_coercion(&types.0, &types.1).unwrap_or(types.0);
            let left_key = cast(self.expr(left_key, left_schema)?, &common)?;
            let right_key = cast(self.expr(right_key, right_schema)?, &common)?;
            keys.push(if flipped { (right_key, left_key) } else { (left_key, right_key) });
        }
        let residual = match &node.filter {
            Some(filter) if flipped => {
                Some(self.predicate(filter, &right_schema.join(left_schema)?)?)
            }
            Some(filter) => Some(self.predicate(filter, &left_schema.join(right_schema)?)?),
            None => None,
        };

        let (left, right) = if flipped { (right, left) } else { (left, right) };
        let nulls_equal = node.null_equality == NullEquality::NullEqualsNull;
        let mut join = Join { nulls_equal, residual, ..Join::new(left, right, kind, keys) };
        if !node.null_aware {
            guard_keys(&mut join);
            self.relies_on_guards |= join.residual.iter().any(needs_guard);
        } else if kind == JoinKind::Anti && join.keys.len() == 1 && join.residual.is_none() {
            join.kind = JoinKind::NullAwareAnti;
        } else {
            self.next_id += 1;
            return null_aware(join, node.null_aware_value_keys.max(1), self.next_id - 1);
        }
        Ok(join.into_plan()?)
    }
}
