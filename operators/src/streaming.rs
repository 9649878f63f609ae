//! The operators that keep no rows: filter, project and limit.

use std::mem::swap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use photic_expr::{Evaluator, Predicate, TypedExpr};
use photic_kernels::context::Context;
use photic_kernels::vector::Batch;

use crate::Result;
use crate::runtime::{Operator, Step};

/// Changes nothing, so that a node with no work of its own still has its rows counted.
pub(crate) struct Pass;

impl Operator for Pass {
    fn push(&mut self, _: &Context, input: &mut Batch, output: &mut Batch) -> Result<Step> {
        swap(input, output);
        Ok(Step::NeedInput)
    }
}

/// Narrows the selection vector, and copies nothing.
pub(crate) struct Filter(Predicate);

impl Filter {
    pub(crate) fn new(predicate: &TypedExpr) -> Result<Self> {
        Predicate::new(predicate).map(Self)
    }
}

impl Operator for Filter {
    fn push(&mut self, cx: &Context, input: &mut Batch, output: &mut Batch) -> Result<Step> {
        input.selection = Some(self.0.select(cx, input)?);
        Pass.push(cx, input, output)
    }
}

pub(crate) enum Project {
    /// Only picks columns, so the selection vector can stay as it is.
    Pick(Vec<usize>),
    /// With the rows of the present input that are done.
    Compute(Box<Evaluator>, usize),
}

impl Project {
    pub(crate) fn new(exprs: &[TypedExpr]) -> Result<Self> {
        match exprs.iter().map(TypedExpr::as_column).collect() {
            Some(columns) => Ok(Self::Pick(columns)),
            None => Ok(Self::Compute(Box::new(Evaluator::new(exprs)?), 0)),
        }
    }
}

impl Operator for Project {
    fn push(&mut self, cx: &Context, input: &mut Batch, output: &mut Batch) -> Result<Step> {
        match self {
            Self::Pick(columns) => {
                output.columns.extend(columns.iter().map(|&at| input.columns[at].clone()));
                (output.len, output.selection) = (input.len, input.selection.take());
            }
            Self::Compute(evaluator, done) => {
                input.compact(cx)?;
                output.len = evaluator.evaluate_from(cx, input, *done, &mut output.columns)?;
                *done += output.len;
                if *done < input.len {
                    return Ok(Step::MoreOutput);
                }
                *done = 0;
            }
        }
        Ok(Step::NeedInput)
    }
}

/// Numbers rows as workers bring them, and keeps a range of the numbers.
#[derive(Clone)]
pub(crate) struct Limit {
    keep: Range<usize>,
    seen: Arc<AtomicUsize>,
}

impl Limit {
    pub(crate) fn new(skip: usize, fetch: Option<usize>) -> Self {
        let end = fetch.map_or(usize::MAX, |fetch| skip.saturating_add(fetch));
        Self { keep: skip..end, seen: Arc::default() }
    }
}

impl Operator for Limit {
    fn push(&mut self, cx: &Context, input: &mut Batch, output: &mut Batch) -> Result<Step> {
        input.compact(cx)?;
        let first = self.seen.fetch_add(input.len, Relaxed);
        let within = |number: usize| number.saturating_sub(first).min(input.len);
        let (start, end) = (within(self.keep.start), within(self.keep.end));
        output.len = end - start;
        output.columns.extend(input.columns.iter().map(|c| c.slice(cx, start, end - start)));
        Ok(if first + input.len >= self.keep.end { Step::Done } else { Step::NeedInput })
    }
}
