//! Spark's decimals: at most 38 digits, whole ones before places, and halves rounded away from zero.

use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{DECIMAL128_MAX_PRECISION, i256};
use photic_kernels::Result;
use photic_kernels::vector::Value;

use crate::arithmetic::Arithmetic;
use crate::registry::Binder;
use crate::typed::TypedExpr;
use crate::types::{digits, mismatch, plain, power_of_ten};

const MOST_DIGITS: i32 = DECIMAL128_MAX_PRECISION as i32;

/// The places that a result keeps at the least, when it gives some up for whole digits.
const LEAST_PLACES: i32 = 6;

/// How many digits a type has before its point, and after it.
pub(crate) fn digits_of_type(data_type: &DataType) -> Option<(i32, i32)> {
    digits(data_type).map(|(precision, places)| (precision - places, places))
}

/// The decimal with these digits, less any whole ones that do not fit.
pub(crate) fn spark_decimal(whole: i32, places: i32) -> DataType {
    Decimal128((whole + places).clamp(1, MOST_DIGITS) as u8, places as i8)
}

/// An integer operand that meets a decimal, as a decimal. A constant has only the digits it needs.
pub(crate) fn with_fewest_digits(operand: TypedExpr) -> Result<TypedExpr> {
    let whole = match (operand.as_literal().map(|it| it.value()), plain(operand.data_type())) {
        (Some(Value::Int(int)), Int16 | Int32 | Int64) => {
            int.unsigned_abs().checked_ilog10().unwrap_or(0) as i32 + 1
        }
        (_, integer) if integer.is_integer() => digits_of_type(integer).map_or(0, |it| it.0),
        _ => return Ok(operand),
    };
    operand.cast(&spark_decimal(whole, 0))
}

/// The type of `left operator right`, given the whole digits and the places of each.
pub(super) fn result_type(operator: Arithmetic, left: (i32, i32), right: (i32, i32)) -> DataType {
    let ((whole, places), (its_whole, its_places)) = (left, right);
    let (whole, wanted) = match operator {
        Arithmetic::Add | Arithmetic::Subtract => {
            (whole.max(its_whole) + 1, places.max(its_places))
        }
        Arithmetic::Multiply => (whole + its_whole + 1, places + its_places),
        Arithmetic::Remainder => (whole.min(its_whole), places.max(its_places)),
        Arithmetic::Divide => {
            (whole + its_places, LEAST_PLACES.max(places + its_whole + its_places + 1))
        }
    };
    spark_decimal(whole, wanted.min(LEAST_PLACES.max(MOST_DIGITS - whole)))
}

/// `dividend / divisor`, with a half rounded away from zero. None if the divisor is zero.
pub(in crate::functions) fn rounded_quotient(dividend: i256, divisor: i256) -> Option<i128> {
    let (quotient, rest) = (dividend.checked_div(divisor)?, dividend.checked_rem(divisor)?);
    let (rest, size) = (rest.wrapping_abs(), divisor.wrapping_abs());
    let away = if dividend.is_negative() == divisor.is_negative() { 1 } else { -1 };
    quotient.to_i128()?.checked_add(if rest >= size - rest { away } else { 0 })
}

/// `10^exponent`, for up to 76 digits.
pub(in crate::functions) fn wide_power_of_ten(exponent: i32) -> Option<i256> {
    i256::from_i128(10).checked_pow(exponent.try_into().ok()?)
}

/// The number that `text` spells, as in `-1.5e3`, in units of `10^-places` and rounded half up.
/// The outer None is for text that is no number, and the inner one for a number of over 38 digits.
pub(in crate::functions) fn parse_scaled(text: &str, places: i32) -> Option<Option<i128>> {
    let (number, exponent) = match text.split_once(['e', 'E']) {
        Some((number, exponent)) => (number, exponent.parse::<i32>().ok()?),
        None => (text, 0),
    };
    let unsigned = number.strip_prefix(['+', '-']).unwrap_or(number);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = || whole.bytes().chain(fraction.bytes());
    if digits().next().is_none() || !digits().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let kept = whole.len() as i64 + i64::from(exponent) + i64::from(places);
    let Ok(kept) = usize::try_from(kept) else { return Some(Some(0)) };
    let size = || {
        let grow = |all: i128, digit: u8| all.checked_mul(10)?.checked_add((digit - b'0').into());
        let leading = digits().take(kept).try_fold(0, grow)?;
        match kept.checked_sub(whole.len() + fraction.len()) {
            Some(_) if leading == 0 => Some(0),
            Some(zeros) => leading.checked_mul(power_of_ten(zeros.try_into().ok()?)?),
            None => leading.checked_add((digits().nth(kept)? >= b'5').into()),
        }
    };
    Some(size().map(|size| if number.starts_with('-') { -size } else { size }))
}

/// Casts a number or a text to the decimal that Spark takes it as, where a function needs one.
pub(super) fn as_decimal(binder: &dyn Binder, value: &mut TypedExpr) -> Result<()> {
    let (whole, places) = match plain(value.data_type()) {
        Float32 => (7, 7),
        Float64 => (15, 15),
        text if text.is_string() || text.is_null() => (20, 18),
        other => digits_of_type(other).ok_or_else(|| mismatch("a number", other))?,
    };
    binder.cast(value.clone(), &spark_decimal(whole, places)).map(|decimal| *value = decimal)
}
