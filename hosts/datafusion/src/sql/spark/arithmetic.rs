//! Spark's arithmetic. A result of None is one that we cannot be sure of.

use datafusion::arrow::datatypes::{DECIMAL256_MAX_PRECISION, DataType, TimeUnit};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::functions::core::nullif;
use datafusion::logical_expr::{Expr, ExprSchemable, Operator, binary_expr, cast, lit};

use super::coercion::{MOST_DIGITS, convert, decimal, digits, unify};

/// The places that Spark leaves a decimal at the least, when it gives some up for whole digits.
const LEAST_PLACES: i8 = 6;

pub(super) fn compute(
    mut left: Expr,
    op: Operator,
    mut right: Expr,
    schema: &DFSchema,
) -> Result<Option<Expr>> {
    let types = [left.get_type(schema)?, right.get_type(schema)?];
    let is_exact = |it: &DataType| it.is_decimal() || it.is_integer();
    if types.iter().any(DataType::is_decimal) && types.iter().all(is_exact) {
        let Some(digits) = digits(&left, &types[0]).zip(digits(&right, &types[1])) else {
            return Ok(None);
        };
        return Ok(match op {
            Operator::Divide => divide_decimals(left, right, digits.into()),
            _ => Some(combine_decimals(left, op, right, digits.into())),
        });
    }
    if op == Operator::Divide {
        convert(&mut left, &DataType::Float64, schema)?;
        convert(&mut right, &DataType::Float64, schema)?;
    } else if types.contains(&DataType::Date32) && (has_hours(&left)? || has_hours(&right)?) {
        let date = if types[0] == DataType::Date32 { &mut left } else { &mut right };
        convert(date, &instant(), schema)?;
    } else {
        unify(vec![&mut left, &mut right], schema)?;
    }
    let divisor = right.get_type(schema)?;
    if matches!(op, Operator::Divide | Operator::Modulo) && divisor.is_floating() {
        // A zero divisor gives NULL, never infinity or NaN.
        right = nullif().call(vec![right, lit(ScalarValue::new_zero(&divisor)?)]);
    }
    Ok(Some(binary_expr(left, op, right)))
}

pub(super) fn instant() -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
}

/// Whether it has an interval in units below a day, which makes a timestamp of a date.
fn has_hours(value: &Expr) -> Result<bool> {
    value.exists(|node| match node.as_literal() {
        Some(ScalarValue::IntervalMonthDayNano(Some(it))) => Ok(it.nanoseconds != 0),
        _ => Ok(false),
    })
}

/// The places that are left of those `wanted`, beside this many `whole` digits.
fn places_left(whole: i8, wanted: i8) -> i8 {
    wanted.min(LEAST_PLACES.max(MOST_DIGITS - whole))
}

/// Spark computes the exact result, and rounds it half up if it has too many digits.
fn combine_decimals(left: Expr, op: Operator, right: Expr, digits: [(i8, i8); 2]) -> Expr {
    let [(whole, places), (its_whole, its_places)] = digits;
    let (result_whole, exact_places) = match op {
        Operator::Multiply => (whole + its_whole + 1, places + its_places),
        Operator::Modulo => (whole.min(its_whole), places.max(its_places)),
        _ => (whole.max(its_whole) + 1, places.max(its_places)),
    };
    let result_places = places_left(result_whole, exact_places);
    let operand = |value, whole, places| match result_places < exact_places {
        true => cast(value, DataType::Decimal256(DECIMAL256_MAX_PRECISION, places)),
        false => cast(value, decimal(whole, places)),
    };
    let exact =
        binary_expr(operand(left, whole, places), op, operand(right, its_whole, its_places));
    cast(exact, decimal(result_whole, result_places))
}

/// Spark chooses the places from both types and rounds half up. Arrow adds four to the dividend's
/// and truncates, which a cast then rounds just the same.
fn divide_decimals(left: Expr, right: Expr, digits: [(i8, i8); 2]) -> Option<Expr> {
    // The two may disagree on the precision of anything that is computed.
    let is_plain = |side: &Expr| matches!(side, Expr::Column(_) | Expr::Literal(..));
    let [(whole, places), (its_whole, its_places)] = digits;
    let result_whole = whole + its_places;
    let wanted = LEAST_PLACES.max(places.saturating_add(its_whole + its_places + 1));
    let result_places = places_left(result_whole, wanted);
    if !is_plain(&right) || result_places < wanted && !is_plain(&left) || result_places < places {
        return None;
    }
    let quotient =
        cast(left, decimal(whole, result_places)) / cast(right, decimal(its_whole, its_places));
    Some(cast(quotient, decimal(result_whole, result_places)))
}
