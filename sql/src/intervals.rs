//! The constants of intervals. Each function gives None for what Spark would not read.

use arrow::compute::kernels::cast_utils::parse_decimal;
use arrow::datatypes::{DataType, Decimal128Type, TimeUnit};
use photic_expr::{IntervalFields, Scalar, TypedExpr, Value, interval_type};

/// The fields of `YEAR TO MONTH` and of `DAY TO SECOND`, each with the mark before it and its limit.
const FIELDS: [(&str, char, f64); 6] = [
    ("year", '\0', 0.0),
    ("month", '-', 12.0),
    ("day", '\0', 0.0),
    ("hour", ' ', 24.0),
    ("minute", ':', 60.0),
    ("second", ':', 60.0),
];

/// An amount such as `'1 02:03' DAY TO MINUTE`, as `1 day 02 hour 03 minute`.
pub(crate) fn in_words(amount: &str, is_negative: bool, first: &str, last: &str) -> Option<String> {
    let amount = amount.trim();
    let sign = if is_negative == amount.starts_with('-') { "" } else { "-" };
    let mut rest = amount.strip_prefix(['-', '+']).unwrap_or(amount);
    let place = |name: &str| FIELDS.iter().position(|field| name.eq_ignore_ascii_case(field.0));
    let later = if first == last { &[] } else { FIELDS.get(place(first)? + 1..=place(last)?)? };
    let mut words = Vec::new();
    for &(unit, mark, limit) in later.iter().rev() {
        let count;
        (rest, count) = rest.rsplit_once(mark)?;
        count.parse::<f64>().ok().filter(|count| (0.0..limit).contains(count))?;
        words.push(format!("{sign}{count} {unit}"));
    }
    words.push(format!("{sign}{rest} {first}"));
    Some(words.join(" "))
}

/// The interval of a text such as `1 day 2 hours`. Its fields are those from its greatest unit to its least.
pub(crate) fn constant(text: &str) -> Option<TypedExpr> {
    let text = text.to_lowercase();
    let words: Vec<_> = text.split_whitespace().collect();
    let (pairs @ [_, ..], []) = words.strip_prefix(&["interval"]).unwrap_or(&words).as_chunks()
    else {
        return None;
    };
    let (mut total, mut least) = (0i128, None);
    for [count, unit] in pairs {
        let own = interval_type(unit)?;
        least = Some(match (least, own) {
            (Some(DataType::Duration(before)), DataType::Duration(own)) => {
                DataType::Duration(before.max(own))
            }
            // Spark has intervals of months and intervals of days and time, but no constant of both.
            (before, own) => before.is_none_or(|it| it == own).then_some(own)?,
        });
        total = total.checked_add(in_least_units(count, unit.trim_end_matches('s'))?)?;
    }
    let fields = IntervalFields::of_units(pairs.iter().map(|[_, unit]| *unit));
    let literal = |value| Some(TypedExpr::literal(value).with_fields(fields));
    let micros = i128::from(i64::try_from(total).ok()?);
    let length = match least.as_ref()? {
        DataType::Duration(TimeUnit::Second) => micros / 1_000_000,
        DataType::Duration(TimeUnit::Millisecond) => micros / 1000,
        DataType::Duration(_) => micros,
        _ => return literal(Scalar::interval(total.try_into().ok()?, 0, 0)),
    };
    literal(Scalar::new(least?, Value::Int(length)))
}

/// In months or in microseconds.
fn in_least_units(count: &str, unit: &str) -> Option<i128> {
    let each: i128 = match unit {
        "second" => {
            let (whole, fraction) = count.split_once('.').unwrap_or((count, ""));
            let micros = format!("{whole}.{}", fraction.get(..6).unwrap_or(fraction));
            let is_plain = fraction.len() <= 9 && !count.contains('e');
            return parse_decimal::<Decimal128Type>(&micros, 38, 6).ok().filter(|_| is_plain);
        }
        "year" => 12,
        "week" => 7 * 86_400_000_000,
        "day" => 86_400_000_000,
        "hour" => 3_600_000_000,
        "minute" => 60_000_000,
        "millisecond" => 1000,
        _ => 1,
    };
    Some(i128::from(count.parse::<i64>().ok()?) * each)
}
