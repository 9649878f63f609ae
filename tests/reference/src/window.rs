//! Window functions, by their definitions: each row's frame is found by testing every row.

use std::collections::BTreeMap;

use photic_kernels::Result;
use photic_plan::{Frame, FrameBound, FrameUnit, Plan, SortColumn, Window, WindowCall};

use crate::scope::{Emit, Scope};
use crate::sort::order;
use crate::{Row, Value, aggregate};

pub(crate) fn run(scope: &impl Scope, input: &Plan, window: &Window, emit: Emit) -> Result<()> {
    let mut partitions = BTreeMap::<Row, Vec<Row>>::new();
    for row in scope.collect(input)? {
        partitions
            .entry(window.partition.iter().map(|&key| row[key].clone()).collect())
            .or_default()
            .push(row);
    }
    for mut rows in partitions.into_values() {
        rows.sort_by(|a, b| order(&window.order, a, b));
        let peers = rows.chunk_by(|a, b| order(&window.order, a, b).is_eq()).enumerate();
        let groups = peers.flat_map(|(group, peers)| peers.iter().map(move |_| group)).collect();
        let partition = Partition { rows: &rows, groups, order: &window.order };
        for (at, row) in rows.iter().enumerate() {
            let results = window.calls.iter().map(|call| partition.result(scope, call, at));
            emit(&row.iter().cloned().map(Ok).chain(results).collect::<Result<Row>>()?)?;
        }
    }
    Ok(())
}

struct Partition<'a> {
    rows: &'a [Row],
    /// For each row, how many sets of peers come before its own.
    groups: Vec<usize>,
    order: &'a [SortColumn],
}

impl Partition<'_> {
    fn result(&self, scope: &impl Scope, call: &WindowCall, at: usize) -> Result<Value> {
        let (len, count) = (self.rows.len(), |count: usize| Value::Int(count as i128));
        let before = self.groups.partition_point(|&group| group < self.groups[at]);
        let through = self.groups.partition_point(|&group| group <= self.groups[at]);
        let nth = |rows: Vec<&Row>, value: usize, n: u64, ignores_nulls: bool| {
            let values = rows.into_iter().map(|row| &row[value]);
            values.filter(|it| !(ignores_nulls && it.is_null())).nth(n as usize - 1).cloned()
        };
        Ok(match *call {
            WindowCall::RowNumber => count(at + 1),
            WindowCall::Rank => count(before + 1),
            WindowCall::DenseRank => count(self.groups[at] + 1),
            WindowCall::PercentRank => {
                Value::Float(if len == 1 { 0.0 } else { before as f64 / (len - 1) as f64 })
            }
            WindowCall::CumeDist => Value::Float(through as f64 / len as f64),
            WindowCall::Ntile(buckets) => {
                // Dealing the rows out in turn gives each bucket its size.
                let mut dealt: Vec<_> = (0..len).map(|row| row % buckets + 1).collect();
                dealt.sort_unstable();
                count(dealt[at])
            }
            WindowCall::Lead { value, offset: 0, .. } => self.rows[at][value].clone(),
            WindowCall::Lead { value, offset, default, ignores_nulls } => {
                let onward = if offset > 0 {
                    self.rows[at + 1..].iter().collect()
                } else {
                    self.rows[..at].iter().rev().collect()
                };
                let found = nth(onward, value, offset.unsigned_abs(), ignores_nulls);
                found
                    .or(default.map(|default| self.rows[at][default].clone()))
                    .unwrap_or(Value::Null)
            }
            WindowCall::NthValue { value, n, ignores_nulls, ref frame } => {
                let mut rows = self.frame(frame, at);
                if n < 0 {
                    rows.reverse();
                }
                nth(rows, value, n.unsigned_abs(), ignores_nulls).unwrap_or(Value::Null)
            }
            WindowCall::Aggregate(ref call, ref frame) => {
                aggregate::of_rows(scope, call, &self.frame(frame, at))?
            }
        })
    }

    fn frame(&self, frame: &Frame, at: usize) -> Vec<&Row> {
        // How the row `other` lies to a bound.
        let side = |bound, other: usize| match (frame.unit, bound) {
            (_, FrameBound::Unbounded) => std::cmp::Ordering::Equal,
            (FrameUnit::Rows, FrameBound::Offset(offset)) => {
                (other as i128 - at as i128).cmp(&offset)
            }
            (FrameUnit::Groups, FrameBound::Offset(offset))
            | (_, FrameBound::Offset(offset @ 0)) => {
                (self.groups[other] as i128 - self.groups[at] as i128).cmp(&offset)
            }
            _ => {
                let (key, mut limit) = (self.order[0], self.rows[at].clone());
                limit[key.column] = match (bound, &limit[key.column]) {
                    (FrameBound::Reaches(column), _) => limit[column].clone(),
                    (FrameBound::Offset(offset), Value::Int(own)) => {
                        Value::Int(own.saturating_add(if key.descending {
                            -offset
                        } else {
                            offset
                        }))
                    }
                    _ => Value::Null,
                };
                order(self.order, &self.rows[other], &limit)
            }
        };
        let within = (0..self.rows.len())
            .filter(|&other| side(frame.start, other).is_ge() && side(frame.end, other).is_le());
        within.map(|other| &self.rows[other]).collect()
    }
}
