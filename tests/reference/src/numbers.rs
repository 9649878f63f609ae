//! Arithmetic and casts, with Arrow's scales and rounding and with every overflow an error.

use arrow::compute::kernels::numeric;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, i256};
use photic_expr::Arithmetic;
use photic_kernels::{Error, Result};

use crate::Value;
use crate::arrays::{array_of, value_of};
use crate::ranges::{POWERS_OF_TEN, range};

/// The digits after the point of an integer or a decimal. None for any other type.
pub(crate) fn scale(data_type: &DataType) -> Option<i32> {
    use DataType::*;
    match data_type {
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) => Some((*scale).into()),
        other => other.is_integer().then_some(0),
    }
}

/// `result` as a value of `data_type`, or an error if it is None or does not fit.
#[inline]
pub(crate) fn fit(
    result: Option<i128>,
    data_type: &DataType,
    operation: &'static str,
) -> Result<Value> {
    match result {
        Some(int) if range(data_type).is_some_and(|range| range.contains(&int)) => {
            Ok(Value::Int(int))
        }
        _ => Err(Error::Overflow { operation, data_type: data_type.clone() }),
    }
}

/// `value` times ten to the `digits`.
pub(crate) fn shifted(value: i256, digits: i32) -> Option<i256> {
    value.checked_mul(i256::from_i128(10).checked_pow(digits.try_into().ok()?)?)
}

/// `left op right`, where neither is NULL.
pub(crate) fn arithmetic(
    op: Arithmetic,
    (left, left_type): (&Value, &DataType),
    (right, right_type): (&Value, &DataType),
    result_type: &DataType,
) -> Result<Value> {
    if let (Value::Float(a), Value::Float(b)) = (left, right) {
        return Ok(rounded(on_floats(op, *a, *b), result_type));
    }
    // A date is a count of days, to add to or to subtract.
    let scale = |data_type| scale(data_type).or((data_type == &DataType::Date32).then_some(0));
    if let (Some(left_scale), Some(right_scale), Some(result_scale)) =
        (scale(left_type), scale(right_type), scale(result_type))
    {
        let (a, b) = (left.int(), right.int());
        if b == 0 && matches!(op, Arithmetic::Divide | Arithmetic::Remainder) {
            return Err(Error::DivisionByZero);
        }
        let shifts = match op {
            Arithmetic::Multiply => (0, 0),
            Arithmetic::Divide => {
                let digits = result_scale - left_scale + right_scale;
                (digits.max(0), (-digits).max(0))
            }
            _ => (result_scale - left_scale, result_scale - right_scale),
        };
        return fit(on_integers(op, a, b, shifts), result_type, "arithmetic");
    }
    let (a, b) = (array_of(left, left_type)?, array_of(right, right_type)?);
    let result = match op {
        Arithmetic::Add => numeric::add(&a, &b),
        Arithmetic::Subtract => numeric::sub(&a, &b),
        Arithmetic::Multiply => numeric::mul(&a, &b),
        Arithmetic::Divide => numeric::div(&a, &b),
        Arithmetic::Remainder => numeric::rem(&a, &b),
    }?;
    Ok(value_of(&result))
}

fn on_floats(op: Arithmetic, a: f64, b: f64) -> f64 {
    match op {
        Arithmetic::Add => a + b,
        Arithmetic::Subtract => a - b,
        Arithmetic::Multiply => a * b,
        Arithmetic::Divide => a / b,
        Arithmetic::Remainder => a % b,
    }
}

/// The exact result once each operand is shifted left by some decimal digits, if it fits 128 bits.
fn on_integers(op: Arithmetic, a: i128, b: i128, shifts: (i32, i32)) -> Option<i128> {
    macro_rules! checked {
        ($a:expr, $b:expr) => {
            match op {
                Arithmetic::Add => $a.checked_add($b),
                Arithmetic::Subtract => $a.checked_sub($b),
                Arithmetic::Multiply => $a.checked_mul($b),
                Arithmetic::Divide => $a.checked_div($b),
                Arithmetic::Remainder => $a.checked_rem($b),
            }
        };
    }
    let narrow = |int: i128, digits: i32| int.checked_mul(*POWERS_OF_TEN.get(digits as usize)?);
    let wide = |int: i128, digits: i32| shifted(i256::from_i128(int), digits);
    match (narrow(a, shifts.0), narrow(b, shifts.1)) {
        (Some(a), Some(b)) => checked!(a, b),
        _ => checked!(wide(a, shifts.0)?, wide(b, shifts.1)?)?.to_i128(),
    }
}

fn rounded(float: f64, data_type: &DataType) -> Value {
    Value::Float(if data_type == &DataType::Float32 { (float as f32).into() } else { float })
}

/// A value that is not NULL as another type, or an error if it does not fit.
pub(crate) fn cast(value: &Value, from: &DataType, to: &DataType) -> Result<Value> {
    let whole = |float: f64| (float.abs() < 1e38).then_some(float as i128);
    match (value, scale(from), scale(to)) {
        _ if from == to => Ok(value.clone()),
        (Value::Int(int), Some(old), Some(new)) => {
            let int = i256::from_i128(*int);
            let rescaled = shifted(int, new - old).or_else(|| {
                // A decimal rounds a half away from zero, and an integer drops its fraction.
                let unit = shifted(i256::ONE, old - new)?;
                let half = if to.is_decimal() { unit / i256::from_i128(2) } else { i256::ZERO };
                Some(if int.is_negative() { int - half } else { int + half } / unit)
            });
            fit(rescaled.and_then(i256::to_i128), to, "a cast")
        }
        (Value::Float(float), _, Some(0)) if to.is_integer() => fit(whole(*float), to, "a cast"),
        (Value::Bool(bool), _, Some(0)) if to.is_integer() => Ok(Value::Int((*bool).into())),
        (Value::Float(float), ..) if to.is_floating() => Ok(rounded(*float, to)),
        (Value::Int(int), Some(0), _) if to == &DataType::Float64 => Ok(Value::Float(*int as f64)),
        (Value::Int(int), ..) if from.is_integer() && to == &DataType::Float32 => {
            Ok(Value::Float((*int as f32).into()))
        }
        (Value::Int(int), Some(_), _) if to == &DataType::Boolean => Ok(Value::Bool(*int != 0)),
        _ => {
            let strict = CastOptions { safe: false, ..CastOptions::default() };
            Ok(value_of(&cast_with_options(&array_of(value, from)?, to, &strict)?))
        }
    }
}
