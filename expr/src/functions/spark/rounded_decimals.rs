//! Spark's arithmetic on decimals whose result has fewer places than the exact one, as a quotient does.

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, i256};
use photic_kernels::vector::Value;
use photic_kernels::{Error, Result};

use super::decimals::{digits_of_type, rounded_quotient, wide_power_of_ten};
use crate::arithmetic::Arithmetic;
use crate::function::{CallSite, Kernel};
use crate::functions::arithmetic::operand_shifts;
use crate::registry::Binder;
use crate::scalar::Scalar;
use crate::typed::TypedExpr;
use crate::types::{power_of_ten, unsupported};

pub(super) fn places(data_type: &DataType) -> i32 {
    digits_of_type(data_type).map_or(0, |(_, places)| places)
}

/// A quotient of the type `result` as a product, if the divisor is a constant such as 2 or 1000 that
/// leaves nothing to round. A product runs in vectors, and its range is known.
pub(super) fn as_product(
    binder: &dyn Binder,
    args: &[TypedExpr],
    result: &DataType,
) -> Option<TypedExpr> {
    let (dividend, divisor) = (&args[0], args[1].folded());
    let (Value::Int(unscaled), DataType::Decimal128(..)) = (divisor.as_literal()?.value(), result)
    else {
        return None;
    };
    let ((whole, own), (room, wanted)) =
        (digits_of_type(dividend.data_type())?, digits_of_type(result)?);
    let (shift, its_places) = (wanted - own, places(divisor.data_type()));
    let one = power_of_ten(shift + its_places)?;
    let reciprocal = one.checked_div(*unscaled).filter(|it| shift >= 0 && it * unscaled == one)?;
    let digits = (reciprocal.unsigned_abs().ilog10() as i32 + 1).max(shift);
    // Neither the product nor the quotient may have lost digits to the limit of 38.
    if whole + own + digits >= i32::from(DECIMAL128_MAX_PRECISION) || whole + its_places > room {
        return None;
    }
    let reciprocal =
        TypedExpr::literal(Scalar::decimal(reciprocal, digits as u8, shift as i8).ok()?);
    binder.call("*", vec![dividend.clone(), reciprocal]).ok()?.cast(result).ok()
}

/// Computes the exact result, in 256 bits if it must, and rounds it once.
pub(super) fn kernel(operator: Arithmetic, site: &CallSite<'_>) -> Result<Kernel> {
    let ([left, right], wanted) =
        ([0, 1].map(|at| places(site.args[at].data_type)), places(site.result));
    let exact = match operator {
        Arithmetic::Divide => wanted,
        Arithmetic::Multiply => left + right,
        _ => left.max(right),
    };
    let power =
        |exponent| wide_power_of_ten(exponent).ok_or_else(|| unsupported("quotients", site.result));
    let [for_left, for_right] = operand_shifts(operator, left, right, exact).map(power);
    let factors = [for_left?, for_right?, power(exact - wanted)?];
    let narrow_factors = factors.map(i256::to_i128);
    let data_type = site.result.clone();
    Kernel::by_row(site, move |a: i128, b: i128| {
        if b == 0 && operator.divides() {
            return Err(Error::DivisionByZero);
        }
        let result =
            narrow(operator, a, b, narrow_factors).or_else(|| wide(operator, a, b, factors));
        result.ok_or_else(|| Error::Overflow {
            operation: operator.operation(),
            data_type: data_type.clone(),
        })
    })
}

/// None unless it is a product or a quotient that takes at most 128 bits, as most do.
#[inline]
fn narrow(
    operator: Arithmetic,
    a: i128,
    b: i128,
    [for_a, for_b, dropped]: [Option<i128>; 3],
) -> Option<i128> {
    let (dividend, divisor) = match operator {
        Arithmetic::Divide => (a.checked_mul(for_a?)?, b.checked_mul(for_b?)?),
        Arithmetic::Multiply => (a.checked_mul(b)?, dropped?),
        _ => return None,
    };
    let (size, by) = (dividend.unsigned_abs(), divisor.unsigned_abs());
    let rounded = i128::try_from((size + by / 2) / by).ok()?;
    Some(if (dividend < 0) == (divisor < 0) { rounded } else { -rounded })
}

fn wide(
    operator: Arithmetic,
    a: i128,
    b: i128,
    [for_a, for_b, dropped]: [i256; 3],
) -> Option<i128> {
    let (a, b) = (i256::from_i128(a).checked_mul(for_a)?, i256::from_i128(b).checked_mul(for_b)?);
    match operator {
        Arithmetic::Add => rounded_quotient(a.checked_add(b)?, dropped),
        Arithmetic::Subtract => rounded_quotient(a.checked_sub(b)?, dropped),
        Arithmetic::Multiply => rounded_quotient(a.checked_mul(b)?, dropped),
        Arithmetic::Remainder => rounded_quotient(a.checked_rem(b)?, dropped),
        Arithmetic::Divide => rounded_quotient(a, b),
    }
}
