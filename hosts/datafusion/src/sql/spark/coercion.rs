//! The types to which Spark brings operands that differ, in the ANSI mode that is its default.

use datafusion::arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::functions::string::{btrim, split_part};
use datafusion::logical_expr::{Expr, ExprSchemable, cast, lit};

/// The digits of the widest decimal.
pub(super) const MOST_DIGITS: i8 = DECIMAL128_MAX_PRECISION.cast_signed();

/// Arrow makes a double of a decimal by one division, which rounds just once up to this many digits.
const EXACT_DIGITS: u8 = 15;

/// Brings `operands` to the type that they have in common, where DataFusion would choose another.
pub(super) fn unify(operands: Vec<&mut Expr>, schema: &DFSchema) -> Result<()> {
    let types = operands.iter().map(|it| it.get_type(schema)).collect::<Result<Vec<_>>>()?;
    let Some(common) = common_type(&types) else { return Ok(()) };
    operands.into_iter().try_for_each(|operand| convert(operand, &common, schema))
}

pub(super) fn common_type(types: &[DataType]) -> Option<DataType> {
    let has_text = types.iter().any(DataType::is_string);
    let others: Vec<_> = types.iter().filter(|it| !it.is_null() && !it.is_string()).collect();
    let all = |test: fn(&DataType) -> bool| others.iter().all(|it| test(it));
    let first = *others.first()?;
    if !all(DataType::is_numeric) {
        return (has_text && all(|it| *it == DataType::Date32)).then_some(DataType::Date32);
    }
    if all(DataType::is_integer) {
        return has_text.then_some(DataType::Int64);
    }
    if !has_text && others.iter().all(|it| *it == first) {
        return None;
    }
    if has_text || others.iter().any(|it| it.is_floating()) {
        return Some(DataType::Float64);
    }
    let digits: Vec<_> = others.into_iter().map(digits_of_type).collect::<Option<_>>()?;
    let whole = digits.iter().map(|it| it.0).max()?;
    Some(decimal(whole, digits.iter().map(|it| it.1).max()?.min(MOST_DIGITS - whole)))
}

pub(super) fn convert(value: &mut Expr, to: &DataType, schema: &DFSchema) -> Result<()> {
    let from = value.get_type(schema)?;
    if from != *to {
        *value = cast(before_cast(std::mem::take(value), &from, to), to.clone());
    }
    Ok(())
}

/// `value` in a form of which Arrow's cast makes what Spark's would.
pub(super) fn before_cast(value: Expr, from: &DataType, to: &DataType) -> Expr {
    let before = |text, end| split_part().call(vec![text, lit(end), lit(1)]);
    match (from, to) {
        // Spark ignores all that follows the day, even a zone.
        (_, DataType::Date32) if from.is_string() => {
            before(before(btrim().call(vec![value]), " "), "T")
        }
        _ if from.is_string() && to.is_numeric() => btrim().call(vec![value]),
        (&DataType::Decimal128(digits, _), DataType::Float64) if digits <= EXACT_DIGITS => value,
        _ if from.is_decimal() && to.is_floating() => cast(value, DataType::Utf8),
        _ => value,
    }
}

/// A decimal with these digits before its point and after it, less any whole ones that do not fit.
pub(super) fn decimal(whole: i8, places: i8) -> DataType {
    DataType::Decimal128(whole.saturating_add(places).clamp(1, MOST_DIGITS).cast_unsigned(), places)
}

/// How many digits Spark gives an operand of arithmetic before its point, and after it.
pub(super) fn digits(value: &Expr, data_type: &DataType) -> Option<(i8, i8)> {
    let count = |digits: i128| digits.unsigned_abs().checked_ilog10().unwrap_or(0) as i8 + 1;
    Some(match value.as_literal() {
        Some(&ScalarValue::Int32(Some(value))) => (count(value.into()), 0),
        Some(&ScalarValue::Int64(Some(value))) => (count(value.into()), 0),
        Some(&ScalarValue::Decimal128(Some(value), _, places @ 0..)) => {
            ((count(value) - places).max(0), places)
        }
        _ => digits_of_type(data_type)?,
    })
}

pub(super) fn digits_of_type(data_type: &DataType) -> Option<(i8, i8)> {
    Some(match *data_type {
        DataType::Decimal128(all, places @ 0..) => (all.cast_signed() - places, places),
        DataType::Int8 => (3, 0),
        DataType::Int16 => (5, 0),
        DataType::Int32 => (10, 0),
        DataType::Int64 => (20, 0),
        _ => return None,
    })
}
