//! The operations that an expression tree is made of.
//!
//! Most are calls of a [`Function`]. The others are the *special forms*: those that decide which of
//! their arguments to compute, and those that pruning and joins must understand.

use std::sync::Arc;

use arrow::datatypes::DataType;
use photic_kernels::{Comparison, Error, Result};

use crate::function::{Function, Nulls, Purity};
use crate::scalar::Scalar;

/// One node's operation.
#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// The input column at this index.
    Column(usize),
    /// A constant.
    Literal(Scalar),
    /// A constant that is computed before the expression runs: a scalar subquery's value.
    Parameter(usize),
    /// `[left, right]`.
    Compare(Comparison),
    /// `[left, right]`, where NULL equals NULL. Never NULL.
    NotDistinct,
    /// `[value]`, against constants of its type, which may include NULL.
    InList(Arc<[Scalar]>),
    /// `[value, low, high]`, as `value >= low AND value <= high` with `value` computed once.
    Between,
    /// Two or more arguments, in three-valued logic. A row that one makes FALSE fails in no other.
    And,
    /// Two or more arguments, in three-valued logic. A row that one makes TRUE fails in no other.
    Or,
    /// `[value]`.
    Not,
    /// `[value]`. Never NULL.
    IsNull,
    /// `[when, then, when, then, .., otherwise]`. A branch runs only on the rows that take it.
    Case,
    /// `[value, when, then, .., otherwise]`: a CASE on `value = when`, with `value` computed once.
    SimpleCase,
    /// `[value, other]`: NULL where the two are equal, and else `value`.
    NullIf,
    /// The first argument that is not NULL. Later ones run only on the rows that need them.
    Coalesce,
    /// `[value]`, as the given type, by Arrow's rules. A value that does not fit is an error.
    Cast(DataType),
    /// `[value]`, as the given type, by Arrow's rules. A value that does not fit is NULL.
    TryCast(DataType),
    /// `[value]`, or NULL in the rows for which any part of it fails.
    Try,
    /// `[value, handler]`: `value`, or `handler` for the rows of a batch in which `value` fails.
    ///
    /// The handler also gets rows that did not fail, so it must give what `value` gives for those. A
    /// host's own evaluator fits: it then raises its own errors, and computes what Photic refuses.
    Catch,
    /// `[condition]`. FALSE only where the condition is certain to be FALSE or NULL, and else TRUE.
    ///
    /// It never fails, so it can filter early for a condition that may. Where the condition fails
    /// it can be TRUE for other rows of the batch too, so the condition must still be tested later.
    MayHold,
    /// A function of all the arguments.
    Call(Function),
}

impl Op {
    /// Which NULL arguments are certain to make the result NULL.
    pub fn nulls(&self) -> Nulls {
        match self {
            Self::Call(function) => function.nulls(),
            Self::InList(list) if list.is_empty() => Nulls::Unknown,
            Self::Compare(_) | Self::InList(_) | Self::Not => Nulls::Any,
            Self::Cast(_) | Self::TryCast(_) | Self::Try => Nulls::Any,
            Self::Between | Self::NullIf => Nulls::First,
            Self::And | Self::Or | Self::Coalesce => Nulls::All,
            Self::Column(_) | Self::Literal(_) | Self::Parameter(_) => Nulls::Unknown,
            Self::NotDistinct | Self::IsNull | Self::MayHold => Nulls::Unknown,
            Self::Case | Self::SimpleCase | Self::Catch => Nulls::Unknown,
        }
    }

    pub(crate) fn check_arity(&self, count: usize) -> Result<()> {
        let fits = match self {
            Self::Column(_) | Self::Literal(_) | Self::Parameter(_) => count == 0,
            Self::InList(_) | Self::Not | Self::IsNull | Self::Try | Self::MayHold => count == 1,
            Self::Cast(_) | Self::TryCast(_) => count == 1,
            Self::Compare(_) | Self::NotDistinct | Self::NullIf | Self::Catch => count == 2,
            Self::Between => count == 3,
            Self::And | Self::Or | Self::Coalesce => count > 0,
            Self::Case => count > 1,
            Self::SimpleCase => count > 2,
            Self::Call(_) => true,
        };
        fits.then_some(()).ok_or_else(|| {
            Error::InvalidPlan(format!("{self:?} cannot take {count} arguments; check the call"))
        })
    }

    /// The function that this calls, unless it is a special form.
    pub fn function(&self) -> Option<&Function> {
        if let Self::Call(function) = self { Some(function) } else { None }
    }

    /// How freely this may be computed.
    pub fn purity(&self) -> Purity {
        self.function().map_or(Purity::Pure, Function::purity)
    }
}
