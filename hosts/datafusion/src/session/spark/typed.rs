//! Where what Spark computes depends on the types of the operands.

use datafusion::arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType};
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result};
use datafusion::functions::core::nullif;
use datafusion::functions::string::{btrim, split_part};
use datafusion::logical_expr::{BinaryExpr, Cast, Expr, ExprSchemable, Operator, TryCast, lit};
use datafusion::scalar::ScalarValue;

use super::respell::{CAST, TRY_CAST, unknown};

/// The places that Spark gives a quotient of decimals at the least.
const LEAST_PLACES: i8 = 6;

/// Rewrites one node, whose operands have been, or refuses it.
pub(super) fn as_spark(expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    let refuse = |what: &str| Err(unknown(what).into_inner());
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Divide, right }) => {
            match divide(*left, *right, schema)? {
                Some(quotient) => Ok(Transformed::yes(quotient)),
                None => refuse("this quotient of decimals"),
            }
        }
        Expr::ScalarFunction(mut call) if [CAST, TRY_CAST].contains(&call.name()) => {
            let from = call.args[0].get_type(schema)?;
            let to = Expr::ScalarFunction(call.clone()).get_type(schema)?;
            let is_parsed = from.is_string() && call.args[0].as_literal().is_none();
            if from.is_temporal() != to.is_temporal()
                && ![&from, &to].iter().any(|it| it.is_string() || it.is_null())
                || from.is_floating() && to.is_decimal()
                || is_parsed && call.name() == TRY_CAST
            {
                return refuse(&format!("a cast from {from} to {to}"));
            }
            if is_parsed && to == DataType::Date32 {
                // Spark ignores all that follows the day, even a zone.
                let before = |text, end| split_part().call(vec![text, lit(end), lit(1)]);
                call.args[0] = before(before(btrim().call(vec![call.args[0].clone()]), " "), "T");
            }
            Ok(Transformed::yes(Expr::ScalarFunction(call)))
        }
        // Spark rounds the digits that a float prints as.
        Expr::ScalarFunction(call)
            if call.name() == "round"
                && call.args.len() > 1
                && !call.args[0].get_type(schema)?.is_decimal() =>
        {
            refuse("`round` to some places, except of a decimal")
        }
        other => Ok(Transformed::no(other)),
    }
}

/// Whether this is a cast, which the host may have added, to text that Spark spells another way.
pub(super) fn spells_unlike_spark(expr: &Expr, schema: &DFSchema) -> Result<bool> {
    let (Expr::Cast(Cast { expr: value, .. }) | Expr::TryCast(TryCast { expr: value, .. })) = expr
    else {
        return Ok(false);
    };
    let from = value.get_type(schema)?;
    Ok(expr.get_type(schema)?.is_string()
        && (from.is_floating() || matches!(from, DataType::Timestamp(..))))
}

/// Integers divide as doubles, and a zero divisor gives NULL, never infinity.
fn divide(left: Expr, right: Expr, schema: &DFSchema) -> Result<Option<Expr>> {
    let types = [left.get_type(schema)?, right.get_type(schema)?];
    if types.iter().any(DataType::is_decimal) && !types.iter().any(DataType::is_floating) {
        return Ok(divide_decimals(left, right, &types));
    }
    let double = |side: Expr| side.cast_to(&DataType::Float64, schema);
    Ok(Some(double(left)? / nullif().call(vec![double(right)?, lit(0.0)])))
}

/// Spark chooses the places from both types and rounds half up. Arrow adds four to the dividend's
/// and truncates, which a cast then rounds just the same.
fn divide_decimals(left: Expr, right: Expr, types: &[DataType; 2]) -> Option<Expr> {
    // The two may disagree on the precision of anything that is computed.
    let is_plain = |side: &Expr| matches!(side, Expr::Column(_) | Expr::Literal(..));
    let ((whole, places), (its_whole, its_places)) =
        (digits(&left, &types[0])?, digits(&right, &types[1])?);
    let most = DECIMAL128_MAX_PRECISION.cast_signed();
    let result_whole = whole + its_places;
    let wanted = LEAST_PLACES.max(places.saturating_add(its_whole + its_places + 1));
    let result_places = wanted.min(LEAST_PLACES.max(most - result_whole));
    if !is_plain(&right) || result_places < wanted && !is_plain(&left) || result_places < places {
        return None;
    }
    let decimal = |value: Expr, whole: i8, places: i8| {
        let to = DataType::Decimal128((whole + places).min(most).cast_unsigned(), places);
        Expr::Cast(Cast::new(value.into(), to))
    };
    let quotient = decimal(left, whole, result_places) / decimal(right, its_whole, its_places);
    Some(decimal(quotient, result_whole, result_places))
}

/// How many digits Spark gives a number before its point, and after it.
fn digits(value: &Expr, data_type: &DataType) -> Option<(i8, i8)> {
    let count = |digits: i128| digits.unsigned_abs().checked_ilog10().unwrap_or(0) as i8 + 1;
    Some(match (value.as_literal(), data_type) {
        (Some(&ScalarValue::Int64(Some(value))), _) => (count(value.into()), 0),
        (Some(&ScalarValue::Decimal128(Some(value), _, places @ 0..)), _) => {
            ((count(value) - places).max(0), places)
        }
        (_, &DataType::Decimal128(all, places @ 0..)) => (all.cast_signed() - places, places),
        (_, DataType::Int8) => (3, 0),
        (_, DataType::Int16) => (5, 0),
        (_, DataType::Int32) => (10, 0),
        (_, DataType::Int64) => (20, 0),
        _ => return None,
    })
}
