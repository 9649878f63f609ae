//! The index of a range join, which has inequalities and no keys.
//!
//! The build rows are sorted by the first inequality. For each inequality, a running maximum from
//! the front or a running minimum from the back then tells a probe row where its candidates begin
//! or end. For `x BETWEEN low AND high`, whichever side is built, those are its matches and no more,
//! unless one interval lies within another. The residual filter tests every candidate.

use std::ops::Range;

use photic_expr::Evaluator;
use photic_kernels::context::Context;
use photic_kernels::keys::order_prefixes;
use photic_kernels::pool::Draft;
use photic_kernels::vector::{Batch, Bitmap, Vector};

use super::candidates::Pairs;
use super::inequality::Inequality;
use crate::Result;

/// The candidates that a row is first given if one match settles it. Each round doubles them.
const FIRST_QUOTA: u32 = 2;

pub(super) struct RangeIndex {
    /// The build rows that can match.
    order: Vec<u32>,
    /// For each inequality, whether it bounds the end, and its running extremes, which ascend.
    bounds: Vec<(bool, Vec<i64>)>,
}

/// One side's value in each inequality, and the rows in which none is NULL.
fn prefixes(cx: &Context, values: &[Vector]) -> Result<(Vec<Draft<i64>>, Option<Bitmap>)> {
    let (mut prefixes, mut validity) = (Vec::new(), None);
    for column in values {
        let column = column.flatten(cx)?;
        validity = Bitmap::intersect(cx, validity.as_ref(), column.validity.as_ref());
        prefixes.push(order_prefixes(cx, &column));
    }
    Ok((prefixes, validity))
}

impl RangeIndex {
    /// `rows` has the residual filter's columns for the whole build side.
    pub(super) fn new(cx: &Context, inequalities: &[Inequality], rows: &Batch) -> Result<Self> {
        let exprs: Vec<_> = inequalities.iter().map(|it| it.build.clone()).collect();
        let mut values = Vec::new();
        Evaluator::new(&exprs)?.evaluate(cx, rows, &mut values)?;
        let (prefixes, validity) = prefixes(cx, &values)?;
        let valid =
            (0..rows.len).filter(|&row| validity.as_ref().is_none_or(|valid| valid.get(row)));
        let mut sorted: Vec<_> = valid.map(|row| (prefixes[0][row], row as u32)).collect();
        sorted.sort_unstable();
        let order: Vec<_> = sorted.into_iter().map(|(_, row)| row).collect();

        let bounds = inequalities.iter().zip(&prefixes).map(|(inequality, prefixes)| {
            let mut extremes: Vec<_> = order.iter().map(|&row| prefixes[row as usize]).collect();
            if inequality.is_at_most {
                (1..order.len())
                    .rev()
                    .for_each(|at| extremes[at - 1] = extremes[at - 1].min(extremes[at]));
            } else {
                (1..order.len()).for_each(|at| extremes[at] = extremes[at].max(extremes[at - 1]));
            }
            (inequality.is_at_most, extremes)
        });
        Ok(Self { bounds: bounds.collect(), order })
    }

    pub(super) fn bytes(&self) -> usize {
        self.order.len() * (size_of::<u32>() + self.bounds.len() * size_of::<i64>())
    }

    /// The candidates of `len` probe rows, whose `values` are those of the inequalities.
    pub(super) fn look_up(
        &self,
        cx: &Context,
        values: &[Vector],
        len: usize,
        needs_all: bool,
    ) -> Result<Spans> {
        let (prefixes, validity) = prefixes(cx, values)?;
        let (mut starts, mut ends) = (cx.filled(len, 0), cx.filled(len, self.order.len() as u32));
        for ((is_end, extremes), prefixes) in self.bounds.iter().zip(&prefixes) {
            for (row, &prefix) in prefixes.iter().enumerate() {
                match is_end {
                    true => {
                        ends[row] =
                            ends[row].min(extremes.partition_point(|&it| it <= prefix) as u32)
                    }
                    false => {
                        starts[row] =
                            starts[row].max(extremes.partition_point(|&it| it < prefix) as u32)
                    }
                }
            }
        }
        let has_some = |&row: &usize| {
            starts[row] < ends[row] && validity.as_ref().is_none_or(|valid| valid.get(row))
        };
        let left =
            (0..len).filter(has_some).map(|row| (row as u32, starts[row]..ends[row])).collect();
        Ok(Spans { left, next: 0, quota: if needs_all { u32::MAX } else { FIRST_QUOTA } })
    }
}

/// The probe rows that have candidates left, which they take in rounds.
pub(super) struct Spans {
    /// Each with places in the index's order.
    left: Vec<(u32, Range<u32>)>,
    /// Whose turn it is in this round.
    next: usize,
    /// The most that a row takes in one turn.
    quota: u32,
}

impl Spans {
    /// The next pairs, and the candidates that remain after them.
    pub(super) fn take(
        mut self,
        cx: &Context,
        index: &RangeIndex,
        is_settled: impl Fn(usize) -> bool,
    ) -> (Pairs, Option<Self>) {
        if self.next == self.left.len() {
            self.left.retain(|(row, span)| !span.is_empty() && !is_settled(*row as usize));
            (self.next, self.quota) = (0, self.quota.saturating_mul(2));
        }
        let room = cx.options().batch_rows;
        let (mut probe, mut build, mut len) = (cx.draft(room), cx.draft(room), 0);
        while let Some((row, span)) = self.left.get_mut(self.next).filter(|_| len < room) {
            let count = span.len().min(self.quota as usize).min(room - len);
            for (at, &candidate) in (len..).zip(&index.order[span.start as usize..][..count]) {
                (probe[at], build[at]) = (*row, candidate);
            }
            (span.start, len, self.next) = (span.start + count as u32, len + count, self.next + 1);
        }
        let has_more =
            self.next < self.left.len() || self.left.iter().any(|(_, span)| !span.is_empty());
        (
            Pairs { probe: probe.truncated(len), build: build.truncated(len) },
            has_more.then_some(self),
        )
    }
}
