//! Spark's constants, and its names of types. Each gives None for what Spark would not read.

use arrow::compute::kernels::cast_utils::{parse_decimal, parse_interval_month_day_nano};
use arrow::datatypes::{DataType, Decimal128Type, TimeUnit};
use photic_expr::Scalar;
use sqlparser::ast::{self, ExactNumberInfo, TimezoneInfo, Value};

/// The digits of a `DECIMAL` that names none.
const DEFAULT_PRECISION: u64 = 10;

pub(super) fn constant(value: &Value, is_negative: bool) -> Option<Scalar> {
    Some(match value {
        Value::Number(digits, is_long) => {
            let [sign, suffix] =
                [(is_negative, "-"), (*is_long, "L")].map(|(has, it)| if has { it } else { "" });
            number(&format!("{sign}{digits}{suffix}"))?
        }
        Value::SingleQuotedString(text) => unescaped(text, '\'')?.into(),
        Value::DoubleQuotedString(text) => unescaped(text, '"')?.into(),
        Value::Boolean(bit) => (*bit).into(),
        Value::Null => Scalar::null(DataType::Null),
        _ => return None,
    })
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

fn unescaped(raw: &str, quote: char) -> Option<String> {
    let (mut text, mut rest) = (String::new(), raw.chars());
    while let Some(next) = rest.next() {
        if next != '\\' {
            // A quote inside a string is one of a pair.
            text.push(if next == quote { rest.next()? } else { next });
            continue;
        }
        let after = rest.as_str();
        let code = |skip: usize, digits: usize, radix| {
            let digits = after
                .get(skip..skip + digits)
                .filter(|it| it.chars().all(|it| it.is_digit(radix)))?;
            Some((u32::from_str_radix(digits, radix).ok()?, skip + digits.len()))
        };
        let escaped = rest.next()?;
        let numbered = match escaped {
            'u' => code(1, 4, 16),
            'U' => code(1, 8, 16),
            '0' | '1' => code(0, 3, 8),
            _ => None,
        };
        match (numbered, escaped) {
            (Some((code, len)), _) => {
                text.push(char::from_u32(code)?);
                rest = after[len..].chars();
            }
            // These two keep their backslash, for LIKE.
            (_, '%' | '_') => text.extend(['\\', escaped]),
            _ => {
                let controls = [
                    ('0', '\0'),
                    ('b', '\x08'),
                    ('n', '\n'),
                    ('r', '\r'),
                    ('t', '\t'),
                    ('Z', '\x1a'),
                ];
                text.push(controls.iter().find(|it| it.0 == escaped).map_or(escaped, |it| it.1));
            }
        }
    }
    Some(text)
}

/// `INTERVAL 2 DAYS`, `INTERVAL '2' DAY` or `INTERVAL '1 day 2 hours'`.
pub(super) fn interval(interval: &ast::Interval) -> Option<Scalar> {
    let amount = interval.value.to_string();
    let unit = interval.leading_field.as_ref().map(ToString::to_string).unwrap_or_default();
    let text = format!("{} {unit}", amount.trim_matches('\'')).to_lowercase();
    let is_plain =
        interval.last_field.is_none() && (!text.contains('.') || unit.starts_with("SECOND"));
    let span = parse_interval_month_day_nano(text.trim()).ok().filter(|_| is_plain)?;
    // Spark has intervals of months and intervals of days and time, but none of both.
    let is_of_one_kind = span.months == 0 || (span.days, span.nanoseconds) == (0, 0);
    let has_unit = text.trim_end().ends_with(char::is_alphabetic);
    (is_of_one_kind && has_unit).then(|| Scalar::interval(span.months, span.days, span.nanoseconds))
}

/// A type that is not nested. A timestamp is `instant`.
pub(super) fn data_type(declared: &ast::DataType, instant: DataType) -> Option<DataType> {
    use ast::DataType::*;
    Some(match declared {
        Boolean => DataType::Boolean,
        TinyInt(None) => DataType::Int8,
        SmallInt(None) => DataType::Int16,
        Int(None) | Integer(None) => DataType::Int32,
        BigInt(None) => DataType::Int64,
        Float(ExactNumberInfo::None) | Real => DataType::Float32,
        Double(ExactNumberInfo::None) => DataType::Float64,
        Decimal(digits) | Dec(digits) | Numeric(digits) => {
            let (precision, scale) = match *digits {
                ExactNumberInfo::None => (DEFAULT_PRECISION, 0),
                ExactNumberInfo::Precision(precision) => (precision, 0),
                ExactNumberInfo::PrecisionAndScale(precision, scale) => (precision, scale),
            };
            let fits = (1..=38).contains(&precision) && (0..=precision as i64).contains(&scale);
            fits.then_some(DataType::Decimal128(precision as u8, scale as i8))?
        }
        String(None) | Varchar(Some(_)) | Char(Some(_)) => DataType::Utf8,
        Binary(None) => DataType::Binary,
        Date => DataType::Date32,
        Timestamp(None, TimezoneInfo::None) => instant,
        TimestampNtz(None) => DataType::Timestamp(TimeUnit::Microsecond, None),
        Custom(name, modifiers) if modifiers.is_empty() => {
            match name.to_string().to_ascii_lowercase().as_str() {
                "byte" => DataType::Int8,
                "short" => DataType::Int16,
                "timestamp_ltz" => instant,
                _ => return None,
            }
        }
        _ => return None,
    })
}
