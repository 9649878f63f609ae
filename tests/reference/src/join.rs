//! Hash join: a map from key to the build side's rows, probed once for each row of the other side.

use hashbrown::HashMap;
use photic_kernels::Result;
use photic_plan::{Join, JoinKind, Side};

use crate::expr::{Expr, evaluate_all};
use crate::scope::{Emit, Scope};
use crate::{Row, Value};

pub(crate) fn run(scope: &impl Scope, join: &Join, emit: Emit) -> Result<()> {
    let (left_keys, right_keys): (Vec<_>, Vec<_>) =
        join.keys.iter().map(|(left, right)| (scope.expr(left), scope.expr(right))).unzip();
    let mut output = Output::new(join, emit);
    if join.kind == JoinKind::NullAwareAnti {
        return not_in(scope, join, (&left_keys[0], &right_keys[0]), &mut output);
    }
    let (build, build_keys, probe, probe_keys, probe_side) = match join.build {
        Side::Left => (&join.left, left_keys, &join.right, right_keys, Side::Right),
        Side::Right => (&join.right, right_keys, &join.left, left_keys, Side::Left),
    };

    // Rows with one key form a chain, from the last of them back to the first.
    let rows = scope.collect(build)?;
    let mut last = HashMap::<Row, usize>::with_capacity(rows.len());
    let mut previous = vec![None; rows.len()];
    let mut key = Row::new();
    for (index, row) in rows.iter().enumerate() {
        evaluate_all(&build_keys, row, &mut key)?;
        if join.nulls_equal || !key.iter().any(Value::is_null) {
            previous[index] = last.insert(key.clone(), index);
        }
    }

    let residual = join.residual.as_ref().map(|residual| scope.expr(residual));
    let (mut matched, mut pair) = (vec![false; rows.len()], Row::new());
    scope.run(probe, &mut |row| {
        evaluate_all(&probe_keys, row, &mut key)?;
        let mut has_match = false;
        for index in std::iter::successors(last.get(&key).copied(), |&index| previous[index]) {
            let (left, right) = match probe_side {
                Side::Left => (row, &rows[index][..]),
                Side::Right => (&rows[index][..], row),
            };
            if let Some(residual) = &residual {
                pair.clear();
                pair.extend(left.iter().chain(right).cloned());
                if !residual.holds(&pair)? {
                    continue;
                }
            }
            (has_match, matched[index]) = (true, true);
            if join.kind.returns_pairs() {
                output.emit(left, right)?;
            }
        }
        output.finish_row(probe_side, row, has_match)
    })?;
    rows.iter().zip(matched).try_for_each(|(row, found)| output.finish_row(join.build, row, found))
}

fn not_in(
    scope: &impl Scope,
    join: &Join,
    keys: (&Expr, &Expr),
    output: &mut Output,
) -> Result<()> {
    let mut list = hashbrown::HashSet::new();
    scope.run(&join.right, &mut |row| {
        list.insert(keys.1.evaluate(row)?.into_owned());
        Ok(())
    })?;
    let has_null = list.contains(&Value::Null);
    scope.run(&join.left, &mut |row| {
        let key = keys.0.evaluate(row)?;
        let is_kept = list.is_empty() || !(key.is_null() || has_null || list.contains(&*key));
        if is_kept { output.emit(row, &[]) } else { Ok(()) }
    })
}

/// Makes the rows that a join returns.
struct Output<'a> {
    join: &'a Join,
    left_width: usize,
    row: Row,
    emit: Emit<'a>,
}

impl<'a> Output<'a> {
    fn new(join: &'a Join, emit: Emit<'a>) -> Self {
        Self { join, left_width: join.left.width(), row: Row::new(), emit }
    }

    /// Returns a pair of rows. An empty row stands for NULLs.
    fn emit(&mut self, left: &[Value], right: &[Value]) -> Result<()> {
        let value = |&column: &usize| match column.checked_sub(self.left_width) {
            None => left.get(column).cloned().unwrap_or(Value::Null),
            Some(column) => right.get(column).cloned().unwrap_or(Value::Null),
        };
        self.row.clear();
        self.row.extend(self.join.output.iter().map(value));
        (self.emit)(&self.row)
    }

    /// Returns what is due for a row of either side once all its matches are known.
    fn finish_row(&mut self, side: Side, row: &[Value], has_match: bool) -> Result<()> {
        use JoinKind::*;
        match (self.join.kind, side, has_match) {
            (Left | Full | Anti, Side::Left, false) | (Semi, Side::Left, true) => {
                self.emit(row, &[])
            }
            (Right | Full, Side::Right, false) => self.emit(&[], row),
            (Mark, Side::Left, _) => self.emit(row, &[Value::Bool(has_match)]),
            _ => Ok(()),
        }
    }
}
