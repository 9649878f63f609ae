//! Joins of every kind, all by hash.

use arrow::datatypes::DataType;
use photic_expr::TypedExpr;
use photic_kernels::Result;
use photic_plan::{Join, JoinKind, Side};

use super::builder::Builder;
use super::fragment::Fragment;
use crate::wire::steps::{self, JoinType, Root};

impl Builder {
    pub(super) fn join(&mut self, join: &steps::Join) -> Result<Fragment> {
        let kind = match join.kind {
            JoinType::Inner => JoinKind::Inner,
            JoinType::Left => JoinKind::Left,
            JoinType::Right => JoinKind::Right,
            JoinType::Full => JoinKind::Full,
            JoinType::Semi => JoinKind::Semi,
            JoinType::Anti => JoinKind::Anti,
            JoinType::NullAwareAnti => JoinKind::NullAwareAnti,
            JoinType::Existence => JoinKind::Mark,
        };
        let (right, left) = (self.pop(), self.pop());

        // Columns go on waiting only on a side that streams, and that is never padded with NULLs.
        let left_waits = !join.builds_left && !matches!(kind, JoinKind::Right | JoinKind::Full);
        let right_waits = join.builds_left && matches!(kind, JoinKind::Inner | JoinKind::Right);
        let needed = |waits: bool, keys: &[Root], column: usize, first: usize| {
            !waits
                || keys.iter().any(|key| key.reads.contains(&column))
                || join.condition.iter().any(|it| it.reads.contains(&(first + column)))
        };
        let left = self.computed(left, |column| needed(left_waits, &join.left_keys, column, 0))?;
        let first = left.columns.len();
        let right =
            self.computed(right, |column| needed(right_waits, &join.right_keys, column, first))?;

        let width = left.plan.width();
        let moved = right.columns.iter().map(|expr| expr.remap(|column| width + column));
        let mut columns: Vec<_> = left.columns.iter().cloned().chain(moved).collect();
        let residual = join.condition.as_ref().map(|it| self.expressions.bind(it, &columns));
        let left_keys = self.expressions.bind_all(&join.left_keys, &left.columns)?;
        let right_keys = self.expressions.bind_all(&join.right_keys, &right.columns)?;
        let keys = left_keys.into_iter().zip(right_keys).collect();
        let node = Join {
            residual: residual.transpose()?,
            build: if join.builds_left { Side::Left } else { Side::Right },
            ..Join::new(left.plan, right.plan, kind, keys)
        };
        if !kind.returns_pairs() {
            columns.truncate(first);
            columns.extend(
                (kind == JoinKind::Mark).then(|| TypedExpr::column(width, DataType::Boolean)),
            );
        }
        Ok(Fragment { columns, ..node.into_plan()?.into() })
    }
}
