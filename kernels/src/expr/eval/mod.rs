//! Runs expressions on batches.
//!
//! [`compile`] turns trees into one graph in which equal subtrees are one node, and [`run`] walks
//! it on demand. Kernels are dense: they compute every row that they are given. So what a guard
//! (CASE, COALESCE, AND, OR, or the batch's selection) has ruled out is dealt with in one place,
//! [`guard`], which either lets harmless work run on all rows or compacts the input first.
//!
//! ```text
//! CASE WHEN b > 0 THEN a / b ELSE 0 END
//!
//!   b > 0    on all rows                 b     [ 2  0  5  0 ]
//!   a / b    can fail, so on rows 0, 2   a / b [ 4     1    ]
//!   0        on all rows, then overlaid        [ 4  0  1  0 ]
//! ```

mod arithmetic;
mod case_change;
mod cast;
mod compare;
mod compile;
mod dates;
mod dictionary;
mod guard;
mod in_list;
mod kernel;
mod like;
mod merge;
mod pattern;
mod run;
mod text;

use arrow::datatypes::DataType;

use self::compile::{Compiler, NodeId};
use self::run::Program;
use super::TypedExpr;
use super::coerce::plain;
use crate::context::Context;
use crate::vector::{Batch, Bitmap, Vector};
use crate::{Error, Result};

/// Computes a list of expressions on one worker's batches.
#[derive(Debug)]
pub struct Evaluator {
    program: Program,
    roots: Vec<NodeId>,
}

impl Evaluator {
    /// Prepares `exprs`, whose parameters have been replaced by their values.
    pub fn new(exprs: &[TypedExpr]) -> Result<Self> {
        Self::unfolded(&exprs.iter().map(TypedExpr::folded).collect::<Vec<_>>())
    }

    pub(super) fn unfolded(exprs: &[TypedExpr]) -> Result<Self> {
        let mut compiler = Compiler::default();
        let roots = exprs.iter().map(|expr| compiler.root(expr)).collect::<Result<_>>()?;
        Ok(Self { program: Program::new(compiler.finish()), roots })
    }

    /// Appends one vector an expression to `out`. The batch has no selection.
    pub fn evaluate(&mut self, cx: &Context, batch: &Batch, out: &mut Vec<Vector>) -> Result<()> {
        debug_assert!(batch.selection.is_none(), "the batch was compacted");
        self.program.run(cx, batch, |run, rows| {
            self.roots.iter().try_for_each(|&root| run.value(root, rows).map(|v| out.push(v)))
        })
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
        self.program.run(cx, batch, |run, rows| run.select(self.root, rows, &live))
    }
}
