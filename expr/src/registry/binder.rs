//! Building typed expressions by one dialect's rules.

use arrow::datatypes::DataType;
use photic_kernels::Result;

use super::flavor::Flavor;
use super::signature::Param;
use crate::op::Op;
use crate::typed::TypedExpr;

/// Builds typed expressions, with the casts that a [`Dialect`](crate::Dialect) adds by itself.
///
/// Each method fails with [`InvalidPlan`](crate::Error::InvalidPlan) if the call makes no sense,
/// and with [`Unsupported`](crate::Error::Unsupported) if it does but Photic cannot run it.
pub trait Binder {
    /// Calls the function or operator with this name, in any letter case.
    fn call(&self, name: &str, args: Vec<TypedExpr>) -> Result<TypedExpr>;

    /// Applies a special form.
    fn apply(&self, op: Op, args: Vec<TypedExpr>) -> Result<TypedExpr>;

    /// The values, cast to the type that they have in common.
    fn unify(&self, values: Vec<TypedExpr>) -> Result<Vec<TypedExpr>>;

    /// The type to which a value of type `from` is cast unasked for a parameter that does not take it.
    fn implicit_cast(&self, from: &DataType, param: Param) -> Option<DataType>;

    /// The type of an instant in the session's time zone.
    fn timestamp_type(&self) -> DataType;

    /// Whose rules it follows.
    fn flavor(&self) -> Flavor {
        Flavor::DataFusion
    }

    /// `value` as `to`, for a cast that the query does not write. A constant stays one.
    fn cast(&self, value: TypedExpr, to: &DataType) -> Result<TypedExpr> {
        let is_constant = !value.is_larger_than(2) && value.columns().is_empty();
        let cast = self.apply(Op::Cast(to.clone()), vec![value])?;
        Ok(if is_constant { cast.folded() } else { cast })
    }
}
