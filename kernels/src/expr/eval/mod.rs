//! Runs expressions on batches.

use std::sync::Arc;

use super::{Op, TypedExpr};
use crate::context::Context;
use crate::vector::{Batch, Bitmap, Values, Vector};
use crate::{Error, Result};

/// Computes a list of expressions on one worker's batches.
#[derive(Debug)]
pub struct Evaluator(Vec<TypedExpr>);

impl Evaluator {
    /// Prepares `exprs`.
    pub fn new(exprs: &[TypedExpr]) -> Result<Self> {
        Self::unfolded(exprs)
    }

    pub(super) fn unfolded(exprs: &[TypedExpr]) -> Result<Self> {
        Ok(Self(exprs.to_vec()))
    }

    /// Appends one vector an expression to `out`. The batch has no selection.
    pub fn evaluate(&mut self, _: &Context, batch: &Batch, out: &mut Vec<Vector>) -> Result<()> {
        for expr in &self.0 {
            out.push(match expr.without_free_casts().op() {
                Op::Column(index) => batch.columns[*index].clone(),
                Op::Literal(c) => Vector::Constant { value: Arc::new(c.to_flat()), len: batch.len },
                op => return Err(Error::Unsupported(format!("{op:?} cannot be evaluated"))),
            });
        }
        Ok(())
    }
}

/// Finds the rows of one worker's batches for which an expression is TRUE.
#[derive(Debug)]
pub struct Predicate(Evaluator);

impl Predicate {
    /// Prepares a boolean expression.
    pub fn new(expr: &TypedExpr) -> Result<Self> {
        Evaluator::new(std::slice::from_ref(expr)).map(Self)
    }

    /// Marks the rows that are selected in `batch` and for which the expression is TRUE.
    pub fn select(&mut self, cx: &Context, batch: &Batch) -> Result<Bitmap> {
        let mut out = Vec::new();
        self.0.evaluate(cx, batch, &mut out)?;
        let flat = out[0].flatten(cx)?;
        let Values::Bool(bits) = flat.values else { unreachable!("predicates are boolean") };
        let masks = flat.validity.iter().chain(&batch.selection);
        Ok(masks.fold(bits, |bits, mask| bits.and(cx, mask)))
    }
}
