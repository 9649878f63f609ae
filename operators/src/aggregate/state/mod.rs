//! What aggregates remember about each group.
//!
//! A state is an array with one entry a group. It leaves a table as ordinary columns, and is merged
//! into another from them.

mod collect;
mod extreme;
mod moments;
mod sum;

use std::cell::OnceCell;
use std::cmp::Ordering;

use arrow::buffer::ScalarBuffer;
use arrow::datatypes::DataType;
use photic_kernels::context::Context;
use photic_kernels::slice;
use photic_kernels::vector::{Bitmap, Flat, Layout, Vector};

pub(super) use self::sum::can_wrap;
use crate::Result;

/// A kind of state, with the type of its input where that matters.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum StateKind {
    Count,
    Sum(DataType),
    Min(DataType),
    Max(DataType),
    /// The count, the mean and the sum of squared deviations.
    Moments,
    Collect(DataType),
}

impl StateKind {
    /// The number of columns that the state leaves a table as.
    pub(super) fn width(&self) -> usize {
        match self {
            Self::Moments => 3,
            Self::Sum(input) if can_wrap(input) => 2,
            _ => 1,
        }
    }

    pub(super) fn accumulator(&self) -> Box<dyn Accumulator> {
        match self {
            Self::Count => Box::new(sum::Count::default()),
            Self::Sum(input) if Layout::of(input) == Layout::Float => {
                Box::new(Nullable::new(sum::FloatSum::default()))
            }
            Self::Sum(input) if can_wrap(input) => Box::new(sum::WrappingSum::default()),
            Self::Sum(_) => Box::new(Nullable::new(sum::ExactSum::default())),
            Self::Min(input) => extreme::accumulator(input, Ordering::Less),
            Self::Max(input) => extreme::accumulator(input, Ordering::Greater),
            Self::Moments => Box::new(moments::Moments::default()),
            Self::Collect(input) => Box::new(collect::Collect::new(input)),
        }
    }
}

/// One state, for all the groups of a table.
pub(super) trait Accumulator: Send {
    /// Adds one value a row. Only `count(*)` has none.
    fn update(&mut self, cx: &Context, groups: &Groups, values: Option<&Vector>) -> Result<()>;

    /// Adds one state a row, from the columns that [`Self::finish`] gave.
    fn merge(&mut self, cx: &Context, groups: &Groups, state: &[Flat]) -> Result<()>;

    /// Appends the state's columns for `groups` groups, some of which it may never have seen.
    fn finish(self: Box<Self>, cx: &Context, groups: usize, out: &mut Vec<Flat>) -> Result<()>;

    /// The memory that the state takes beyond a slot a group, in bytes.
    fn pooled_bytes(&self) -> usize {
        0
    }
}

/// The group of each row of a batch.
#[derive(Clone)]
pub(super) struct Groups {
    ids: ScalarBuffer<u32>,
    /// The groups in the table. Every id is below this.
    count: usize,
    /// Whether each group that this batch made still has a row here.
    complete: bool,
    /// The rows of each group, once a count has needed them. Only for a few groups.
    sizes: OnceCell<ScalarBuffer<i64>>,
}

impl Groups {
    pub(super) fn new(ids: ScalarBuffer<u32>, count: usize) -> Self {
        Self { ids, count, complete: true, sizes: OnceCell::new() }
    }

    /// `rows` rows of the group that an aggregation without keys has from the start.
    pub(super) fn single(cx: &Context, rows: usize) -> Self {
        Self { complete: rows > 0, ..Self::new(cx.filled(rows, 0).freeze(), 1) }
    }

    /// The rows that `mask` marks.
    pub(super) fn only(&self, cx: &Context, mask: &Bitmap) -> Self {
        let mut ids = cx.draft(self.ids.len());
        let kept = slice::compact(cx.simd(), &self.ids, mask.words(), &mut ids);
        let complete = self.complete && kept == self.ids.len();
        Self { complete, ..Self::new(ids.truncated(kept).freeze(), self.count) }
    }

    /// The rows where `values` is not NULL, and those values.
    fn without_nulls(&self, cx: &Context, values: Flat) -> Result<(Self, Flat)> {
        match &values.validity {
            None => Ok((self.clone(), values)),
            Some(validity) => Ok((self.only(cx, validity), values.compact(cx, validity)?)),
        }
    }
}

fn argument(cx: &Context, values: Option<&Vector>) -> Result<Flat> {
    values.expect("only count has no argument").flatten(cx)
}

/// A state that folds values into one of their own kind, and so merges as it updates.
trait Fold: Send {
    /// Adds one value a row. None is NULL.
    fn add(&mut self, cx: &Context, groups: &Groups, values: &Flat) -> Result<()>;

    /// The result for each of `groups` groups, arbitrary for those without values.
    fn finish(self, cx: &Context, groups: usize) -> Result<Flat>;

    /// As [`Accumulator::pooled_bytes`].
    fn pooled_bytes(&self) -> usize {
        0
    }
}

/// Makes a fold skip NULLs, and give NULL for a group without values.
#[derive(Default)]
struct Nullable<F> {
    fold: F,
    /// The groups that updates have reached.
    reached: usize,
    /// Which of them have a value. None while all do, which costs no work a row.
    seen: Option<Vec<u8>>,
}

impl<F: Fold> Nullable<F> {
    fn new(fold: F) -> Self {
        Self { fold, reached: 0, seen: None }
    }

    fn add(&mut self, cx: &Context, groups: &Groups, values: Flat) -> Result<()> {
        let (groups, values) = groups.without_nulls(cx, values)?;
        if self.seen.is_none() && !groups.complete && groups.count > self.reached {
            self.seen = Some(vec![1; self.reached]);
        }
        if let Some(seen) = &mut self.seen {
            seen.resize(groups.count, 0);
            let telling =
                if groups.count == 1 { groups.ids.len().min(1) } else { groups.ids.len() };
            groups.ids[..telling].iter().for_each(|&id| seen[id as usize] = 1);
        }
        self.reached = groups.count;
        self.fold.add(cx, &groups, &values)
    }
}

impl<F: Fold> Accumulator for Nullable<F> {
    fn update(&mut self, cx: &Context, groups: &Groups, values: Option<&Vector>) -> Result<()> {
        self.add(cx, groups, argument(cx, values)?)
    }

    fn merge(&mut self, cx: &Context, groups: &Groups, state: &[Flat]) -> Result<()> {
        self.add(cx, groups, state[0].clone())
    }

    fn finish(self: Box<Self>, cx: &Context, groups: usize, out: &mut Vec<Flat>) -> Result<()> {
        let seen = self.seen.or_else(|| (self.reached < groups).then(|| vec![1; self.reached]));
        let validity = seen.map(|mut seen| {
            seen.resize(groups, 0);
            Bitmap::mark(cx, &seen, |seen| seen != 0)
        });
        out.push(Flat { validity, ..self.fold.finish(cx, groups)? });
        Ok(())
    }

    fn pooled_bytes(&self) -> usize {
        self.fold.pooled_bytes()
    }
}
