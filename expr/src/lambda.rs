//! Lambdas, which a function computes for the items of a whole batch at once.
//!
//! While a lambda is bound, its parameters are [`Op::Parameter`]s. It is then *closed*: whatever else
//! it reads becomes a further argument of the call, and its body an expression over the columns of a
//! batch of its own.
//!
//! ```text
//! transform(list, x -> x + n)    =>    transform(list, n) with the body #0 + #1
//! ```

use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{ArrayRef, new_empty_array};
use arrow::datatypes::DataType;
use photic_kernels::Result;
use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, Flat, Vector};

use crate::eval::Evaluator;
use crate::function::{CallSite, Failure, Invocation, Kernel, Properties, Purity};
use crate::op::Op;
use crate::typed::{TypedExpr, check_arguments};
use crate::types::plain;

/// A lambda that has yet to learn the types of its parameters.
pub trait Lambda {
    /// How many parameters it has.
    fn arity(&self) -> usize;

    /// Its parameters, which have these types, and its body over them. Each parameter is a
    /// [`TypedExpr::parameter`] whose number nothing else in the body has.
    fn bind(&mut self, types: &[DataType]) -> Result<(Vec<TypedExpr>, TypedExpr)>;
}

/// A call that has lambdas, while it is put together.
pub(crate) struct HigherOrder {
    properties: Properties,
    args: Vec<TypedExpr>,
    lambdas: Vec<TypedExpr>,
    /// For each lambda, the arguments that follow its parameters.
    captures: Vec<std::ops::Range<usize>>,
}

impl HigherOrder {
    pub(crate) fn new(name: &str, args: Vec<TypedExpr>) -> Self {
        let properties = Properties { is_strict: false, cost: 200, ..Properties::named(name) };
        Self { properties, args, lambdas: Vec::new(), captures: Vec::new() }
    }

    /// Adds a lambda, and gives the type of its result.
    pub(crate) fn add(&mut self, parameters: &[TypedExpr], body: &TypedExpr) -> DataType {
        let (mut inputs, first) = (parameters.to_vec(), self.args.len());
        let body = body.folded().replace(&mut |node| {
            matches!(node.op(), Op::Column(_) | Op::Parameter(_)).then(|| {
                let at = inputs.iter().position(|input| input == node).unwrap_or(inputs.len());
                inputs.extend((at == inputs.len()).then(|| node.clone()));
                TypedExpr::column(at, node.data_type().clone())
            })
        });
        self.args.extend_from_slice(&inputs[parameters.len()..]);
        self.captures.push(first..self.args.len());
        self.lambdas.push(body.clone());
        plain(body.data_type()).clone()
    }

    /// The call. Its `work` is on the rows in which none of the first `strict` arguments is NULL.
    pub(crate) fn finish(
        self,
        result: DataType,
        strict: usize,
        can_fail: bool,
        work: impl Fn(&mut Invocation<'_>, &[Body], &DataType) -> Result<Flat> + Send + Sync + 'static,
    ) -> Result<TypedExpr> {
        let Self { mut properties, args, lambdas, captures } = self;
        check_arguments(&args)?;
        properties.lambdas = Some(Arc::new((lambdas.clone(), captures.clone())));
        let work = Arc::new(work);
        if !can_fail && !lambdas.iter().any(TypedExpr::can_fail) {
            properties.failure = Arc::new(|_| Failure::Never);
        }
        if lambdas.iter().any(TypedExpr::is_volatile) {
            properties.purity = Purity::Volatile;
        } else if lambdas.iter().any(|it| it.contains(&mut |it| it.op().purity() != Purity::Pure)) {
            properties.purity = Purity::Foreign;
        }
        let function = properties.with_kernel(move |site: &CallSite<'_>| {
            let bodies = lambdas.iter().zip(&captures).map(|(body, captures)| {
                let evaluator = Evaluator::new(std::slice::from_ref(body))?.into();
                Ok(Body {
                    evaluator,
                    result: plain(body.data_type()).clone(),
                    captures: captures.clone(),
                })
            });
            let (bodies, work) = (bodies.collect::<Result<Vec<_>>>()?, work.clone());
            let result = site.result.clone();
            Ok(Kernel::new(move |call| work(call, &bodies, &result)).strict_in(strict))
        });
        Ok(TypedExpr::new(Op::Call(function), args, result))
    }
}

/// A lambda, ready to run.
pub(crate) struct Body {
    /// The lock is only because a kernel is `Sync`. Each worker has a kernel of its own.
    evaluator: Mutex<Evaluator>,
    result: DataType,
    captures: std::ops::Range<usize>,
}

impl Body {
    /// Its value for each item. An item has a slot in each of `parameters`, and is of one of `rows`.
    pub(crate) fn evaluate(
        &self,
        call: &Invocation<'_>,
        parameters: &[ArrayRef],
        rows: &[u32],
    ) -> Result<ArrayRef> {
        if rows.is_empty() {
            return Ok(new_empty_array(&self.result));
        }
        let cx: &Context = call.cx;
        let parameters = parameters.iter().map(|values| Vector::import(cx, values));
        let captured =
            self.captures.clone().map(|at| Ok(call.column(at)?.gather(cx, rows)?.into()));
        let columns = parameters.chain(captured).collect::<Result<_>>()?;
        let (batch, mut out) = (Batch { columns, len: rows.len(), selection: None }, Vec::new());
        let mut evaluator = self.evaluator.lock().unwrap_or_else(PoisonError::into_inner);
        evaluator.evaluate(cx, &batch, &mut out)?;
        out[0].flatten(cx)?.export(cx, &self.result)
    }
}
