//! The arguments of an aggregate that must be constants.

use std::ops::RangeInclusive;

use photic_kernels::vector::Value;
use photic_kernels::{Error, Result};

use crate::scalar::Scalar;
use crate::typed::TypedExpr;
use crate::types::plain;

/// The error for a `parameter` of `function` that is not what is `wanted`.
pub(super) fn refusal(function: &str, parameter: &str, wanted: &str) -> Error {
    Error::InvalidPlan(format!("the {parameter} of {function} will not do; give {wanted}"))
}

pub(super) fn integer(
    function: &str,
    parameter: &str,
    argument: &TypedExpr,
    bounds: RangeInclusive<i32>,
) -> Result<usize> {
    let (least, most) = bounds.into_inner();
    match argument.as_literal().map(Scalar::value) {
        Some(&Value::Int(int))
            if plain(argument.data_type()).is_integer()
                && (least.into()..=most.into()).contains(&int) =>
        {
            Ok(int as usize)
        }
        _ => {
            Err(refusal(function, parameter, &format!("a constant integer from {least} to {most}")))
        }
    }
}

/// False if it is left out.
pub(super) fn flag(function: &str, parameter: &str, argument: Option<&TypedExpr>) -> Result<bool> {
    match argument.map(|it| it.as_literal().map(Scalar::value)) {
        None => Ok(false),
        Some(Some(&Value::Bool(flag))) => Ok(flag),
        _ => Err(refusal(function, &format!("`{parameter}` argument"), "TRUE or FALSE")),
    }
}
