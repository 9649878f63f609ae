//! The two ways to run expressions: for their values, and as a filter.

use arrow::datatypes::DataType;

use super::compile::{Compiler, NodeId};
use super::run::Program;
use crate::typed::TypedExpr;
use crate::types::plain;
use crate::{Error, Result};
use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, Bitmap, FlatBuilder, Vector};

/// Values that were computed in slices may, together, take one part in this many of the memory
/// limit. Whoever reads them copies them, and other workers have their own.
const LIMIT_PER_BATCH_BYTE: usize = 4;

/// Computes a list of expressions on one worker's batches.
#[derive(Debug)]
pub struct Evaluator {
    program: Program,
    roots: Vec<NodeId>,
    /// The most rows to compute at once, and the memory limit that a function last cited for that.
    most_rows: usize,
    limit: usize,
}

impl Evaluator {
    /// Prepares `exprs`, whose parameters have been replaced by their values.
    pub fn new(exprs: &[TypedExpr]) -> Result<Self> {
        Self::unfolded(&exprs.iter().map(TypedExpr::folded).collect::<Vec<_>>())
    }

    pub(super) fn unfolded(exprs: &[TypedExpr]) -> Result<Self> {
        let mut compiler = Compiler::default();
        let roots = exprs.iter().map(|expr| compiler.root(expr)).collect::<Result<_>>()?;
        let program = Program::new(compiler.finish());
        Ok(Self { program, roots, most_rows: usize::MAX, limit: usize::MAX })
    }

    /// Appends one vector an expression to `out`. The batch has no selection.
    pub fn evaluate(&mut self, cx: &Context, batch: &Batch, out: &mut Vec<Vector>) -> Result<()> {
        let first = out.len();
        let mut done = self.evaluate_from(cx, batch, 0, out)?;
        if done == batch.len {
            return Ok(());
        }
        let mut columns = Vec::new();
        loop {
            for (at, piece) in out.drain(first..).enumerate() {
                let piece = piece.flatten(cx)?;
                columns.resize_with(columns.len().max(at + 1), || FlatBuilder::like(&piece));
                columns[at].extend(&piece);
            }
            let needed =
                LIMIT_PER_BATCH_BYTE * columns.iter().map(FlatBuilder::footprint).sum::<usize>();
            if needed > self.limit {
                let needed = (needed / done).saturating_mul(batch.len);
                return Err(Error::out_of_memory("a batch of computed values", needed, self.limit));
            }
            if done == batch.len {
                break;
            }
            done += self.evaluate_from(cx, batch, done, out)?;
        }
        columns.into_iter().try_for_each(|column| column.finish().map(|flat| out.push(flat.into())))
    }

    /// The same for the rows from `start`, or as many of them as fit in memory. Gives their number.
    pub fn evaluate_from(
        &mut self,
        cx: &Context,
        batch: &Batch,
        start: usize,
        out: &mut Vec<Vector>,
    ) -> Result<usize> {
        debug_assert!(batch.selection.is_none(), "the batch was compacted");
        if start == 0 {
            self.most_rows = self.most_rows.saturating_mul(2);
        }
        let first = out.len();
        loop {
            let len = self.most_rows.min(batch.len - start);
            let slice = (len < batch.len).then(|| {
                let columns = batch.columns.iter().map(|column| column.slice(cx, start, len));
                Batch { columns: columns.collect(), len, selection: None }
            });
            let outcome = self.program.run(cx, slice.as_ref().unwrap_or(batch), |run, rows| {
                self.roots.iter().try_for_each(|&root| run.value(root, rows).map(|v| out.push(v)))
            });
            match outcome {
                Err(Error::OutOfMemory { limit, .. }) if len > 1 => {
                    (self.most_rows, self.limit) = (len / 2, limit);
                    out.truncate(first);
                }
                _ => return outcome.map(|()| len),
            }
        }
    }
}

/// Finds the rows of one worker's batches for which an expression is TRUE.
#[derive(Debug)]
pub struct Predicate {
    program: Program,
    root: NodeId,
}

impl Predicate {
    /// Prepares a boolean expression, whose parameters have been replaced by their values.
    pub fn new(expr: &TypedExpr) -> Result<Self> {
        let data_type = plain(expr.data_type());
        if !matches!(data_type, DataType::Boolean | DataType::Null) {
            return Err(Error::InvalidPlan(format!(
                "a filter is {data_type}, not boolean; compare it with something"
            )));
        }
        let mut compiler = Compiler::default();
        let root = compiler.root(&expr.clone().cast(&DataType::Boolean)?.folded())?;
        Ok(Self { program: Program::new(compiler.finish()), root })
    }

    /// Marks the rows that are selected in `batch` and for which the expression is TRUE.
    pub fn select(&mut self, cx: &Context, batch: &Batch) -> Result<Bitmap> {
        let live = batch.selection.clone().unwrap_or_else(|| Bitmap::filled(cx, batch.len, true));
        self.select_among(cx, batch, &live)
    }

    fn select_among(&mut self, cx: &Context, batch: &Batch, live: &Bitmap) -> Result<Bitmap> {
        match self.program.run(cx, batch, |run, rows| run.select(self.root, rows, live)) {
            Err(Error::OutOfMemory { .. }) if live.count() > 1 => {
                let middle = live.ones().nth(live.count() / 2).unwrap_or_default();
                let early = Bitmap::from_fn(cx, batch.len, |row| row < middle);
                let passed = self.select_among(cx, batch, &live.and(cx, &early))?;
                Ok(passed.or(cx, &self.select_among(cx, batch, &live.and_not(cx, &early))?))
            }
            outcome => outcome,
        }
    }
}
