//! Computes the constant parts of an expression once, before any row arrives.

use super::evaluator::Evaluator;
use crate::Result;
use crate::function::Purity;
use crate::{Op, Scalar, TypedExpr, Value};
use photic_kernels::context::{Context, ExecutionOptions};
use photic_kernels::vector::Batch;

/// The memory for computing a constant. One that needs more is computed under the query's own limit.
const FOLDING_BYTES: usize = 64 << 10;

impl TypedExpr {
    /// The same expression with its constant subtrees computed, and constants taken out of AND
    /// and OR. A constant that fails stays as it is, and raises its error only if a row needs it.
    #[must_use]
    pub fn folded(&self) -> Self {
        if self.args().is_empty() {
            return self.clone();
        }
        let args: Vec<_> = self.args().iter().map(Self::folded).collect();
        let is_constant = args.iter().all(|arg| arg.as_literal().is_some());
        let node =
            Self::new(self.op().clone(), args, self.data_type().clone()).with_labels(self.labels());
        match node.op() {
            op if op.purity() != Purity::Pure => node,
            _ if is_constant => match node.evaluate_constant() {
                Ok(value) => Self::literal(value).computed_from(&node),
                Err(_) => node,
            },
            Op::And => without_constants(node.conjuncts(), true, Self::all),
            Op::Or => without_constants(node.disjuncts(), false, Self::any),
            // A side that has just become constant may now take the other's type.
            Op::Compare(_) => Self::call(node.op().clone(), node.args().to_vec()).unwrap_or(node),
            _ => node,
        }
    }

    /// The value of an expression that reads no column.
    pub(crate) fn evaluate_constant(&self) -> Result<Scalar> {
        let (cx, mut out) =
            (Context::new(ExecutionOptions::default().within(FOLDING_BYTES)), Vec::new());
        let one_row = Batch { len: 1, ..Batch::default() };
        Evaluator::unfolded(std::slice::from_ref(self))?.evaluate(&cx, &one_row, &mut out)?;
        Ok(Scalar::new(self.data_type().clone(), out[0].flatten(&cx)?.value(0)))
    }
}

/// Joins the terms of an AND or OR, for which `neutral` changes nothing and its opposite decides.
fn without_constants(
    mut terms: Vec<TypedExpr>,
    neutral: bool,
    join: fn(Vec<TypedExpr>) -> Option<TypedExpr>,
) -> TypedExpr {
    let is =
        |term: &TypedExpr, bit| term.as_literal().is_some_and(|c| *c.value() == Value::Bool(bit));
    if terms.iter().any(|term| is(term, !neutral)) {
        return TypedExpr::literal((!neutral).into());
    }
    terms.retain(|term| !is(term, neutral));
    join(terms).unwrap_or_else(|| TypedExpr::literal(neutral.into()))
}
