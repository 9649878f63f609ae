//! Builds nodes whose types have been checked.

use std::sync::Arc;

use arrow::datatypes::DataType::{Boolean, Null};
use photic_kernels::{Error, Result};

use super::comparisons::{between, case, comparable, in_list, null_if, simple_case};
use crate::function::ScalarFunction;
use crate::op::Op;
use crate::typed::{TypedExpr, check_arguments};
use crate::types::{mismatch, plain};

impl TypedExpr {
    /// Applies the special form `op` to `args`, casting them as DataFusion does. A
    /// [`Dialect`](crate::Dialect) calls functions, and applies special forms by other rules.
    ///
    /// Fails with [`Error::InvalidPlan`] if the call makes no sense, and with
    /// [`Error::Unsupported`] if it does but Photic cannot run it.
    pub fn call(op: Op, args: Vec<Self>) -> Result<Self> {
        op.check_arity(args.len())?;
        check_arguments(&args)?;
        let booleans = |args: Vec<Self>| args.into_iter().map(boolean).collect::<Result<Vec<_>>>();
        let with_first_type = |args: Vec<Self>| {
            let data_type = plain(args[0].data_type()).clone();
            (args, data_type)
        };
        let (args, data_type) = match &op {
            Op::Column(_) | Op::Parameter(_) | Op::Call(_) => {
                return Err(Error::Internal(format!("{op:?} was built without its type")));
            }
            Op::Literal(value) => return Ok(Self::literal(value.clone())),
            Op::Cast(to) | Op::TryCast(to) => return args[0].clone().convert(op.clone(), to),
            Op::InList(list) => return in_list(&args[0], list),
            Op::Between => return between(args),
            Op::NullIf => return null_if(args),
            Op::SimpleCase => return simple_case(args),
            Op::Compare(_) | Op::NotDistinct => (comparable(args)?, Boolean),
            Op::And | Op::Or => {
                let terms = booleans(args)?;
                let joined = if op == Op::And { Self::all(terms) } else { Self::any(terms) };
                return Ok(joined.expect("the arity was checked"));
            }
            Op::Not | Op::MayHold => (booleans(args)?, Boolean),
            Op::IsNull => (args, Boolean),
            Op::Case => case(args, boolean)?,
            Op::Coalesce | Op::Catch => with_first_type(Self::unify(args)?),
            Op::Try if !args[0].can_fail() => return Ok(args[0].clone()),
            Op::Try => (args.clone(), args[0].data_type().clone()),
        };
        Ok(Self::new(op, args, data_type))
    }

    /// A call of a user-defined function.
    pub fn udf(function: Arc<dyn ScalarFunction>, args: Vec<Self>) -> Result<Self> {
        check_arguments(&args)?;
        let types: Vec<_> = args.iter().map(|arg| arg.data_type().clone()).collect();
        let data_type = function.return_type(&types)?;
        Ok(Self::new(Op::Call(function.into()), args, data_type))
    }
}

fn boolean(arg: TypedExpr) -> Result<TypedExpr> {
    match plain(arg.data_type()) {
        Null | Boolean => arg.cast(&Boolean),
        found => Err(mismatch("a boolean", found)),
    }
}
