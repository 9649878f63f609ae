//! Spark's constants. Each function gives None for what Spark would not read.

use arrow::compute::kernels::cast_utils::parse_decimal;
use arrow::datatypes::{DataType, Decimal128Type};
use photic_expr::Scalar;
use sqlparser::ast::Value;

pub(crate) fn constant(value: &Value, is_negative: bool) -> Option<Scalar> {
    Some(match value {
        Value::Number(digits, is_long) => {
            let [sign, suffix] =
                [(is_negative, "-"), (*is_long, "L")].map(|(has, it)| if has { it } else { "" });
            number(&format!("{sign}{digits}{suffix}"))?
        }
        Value::SingleQuotedString(text) => text.as_str().into(),
        Value::HexStringLiteral(digits) => bytes(digits)?.as_slice().into(),
        Value::Boolean(bit) => (*bit).into(),
        Value::Null => Scalar::null(DataType::Null),
        _ => return None,
    })
}

/// An odd count of digits has a zero before it.
fn bytes(digits: &str) -> Option<Vec<u8>> {
    let halves: Vec<_> = digits.chars().map(|it| it.to_digit(16)).collect::<Option<_>>()?;
    Some(
        halves
            .rchunks(2)
            .rev()
            .map(|pair| pair.iter().fold(0, |all, it| all << 4 | it) as u8)
            .collect(),
    )
}

fn number(text: &str) -> Option<Scalar> {
    let digits = text.trim_end_matches(['Y', 'S', 'L', 'F', 'D', 'B']);
    let (has_exponent, is_whole) = (digits.contains(['e', 'E']), !digits.contains('.'));
    match &text[digits.len()..] {
        "Y" => digits.parse::<i8>().ok().map(Into::into),
        "S" => digits.parse::<i16>().ok().map(Into::into),
        "L" => digits.parse::<i64>().ok().map(Into::into),
        "F" => digits.parse::<f32>().ok().filter(|it| it.is_finite()).map(Into::into),
        "BD" => decimal(digits).filter(|_| !has_exponent),
        suffix if suffix == "D" || has_exponent => {
            digits.parse::<f64>().ok().filter(|it| it.is_finite()).map(Into::into)
        }
        _ if is_whole && let Ok(long) = digits.parse::<i64>() => {
            Some(i32::try_from(long).map_or(long.into(), Into::into))
        }
        _ => decimal(digits),
    }
}

/// In the type that has just its digits.
fn decimal(text: &str) -> Option<Scalar> {
    let places = text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    let significant = text.bytes().filter(u8::is_ascii_digit).skip_while(|&it| it == b'0').count();
    let (precision, places) =
        (significant.max(places).max(1).try_into().ok()?, places.try_into().ok()?);
    let unscaled =
        parse_decimal::<Decimal128Type>(text, Some(precision).filter(|it| *it <= 38)?, places);
    Scalar::decimal(unscaled.ok()?, precision, places).ok()
}
