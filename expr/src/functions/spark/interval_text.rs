//! Intervals as text: `INTERVAL '1 02:03' DAY TO MINUTE`, or `1 years 2 days` from `make_interval`.

use arrow::datatypes::IntervalMonthDayNano;

use crate::compute::zone::SECOND;
use crate::function::TextWriter;
use crate::interval_fields::{Field, IntervalFields};

/// What stands before a field that is not the first.
fn mark(field: Field) -> char {
    match field {
        Field::Month => '-',
        Field::Hour => ' ',
        _ => ':',
    }
}

/// Microseconds as the fraction of a second, which is empty for none.
fn fraction(microseconds: u128) -> String {
    format!(".{microseconds:06}").trim_end_matches('0').trim_end_matches('.').into()
}

/// `units` are months or microseconds.
pub(super) fn write(out: &mut TextWriter, units: i128, fields: IntervalFields) {
    out.push(if units < 0 { "INTERVAL '-" } else { "INTERVAL '" });
    let mut rest = units.unsigned_abs();
    for field in fields.each() {
        let (length, width) = (field.length() as u128, if field > Field::Day { 2 } else { 1 });
        out.push_chars((field != fields.first).then(|| mark(field)));
        write!(out, "{:0width$}", rest / length);
        rest %= length;
    }
    write!(out, "{}' {fields}", fraction(if fields.last == Field::Second { rest } else { 0 }));
}

pub(super) fn write_calendar(out: &mut TextWriter, interval: IntervalMonthDayNano) {
    let (months, time) = (i64::from(interval.months), interval.nanoseconds / 1000);
    let (hour, minute) = (Field::Hour.length(), Field::Minute.length());
    let counts = [
        (months / 12, "years"),
        (months % 12, "months"),
        (interval.days.into(), "days"),
        (time / hour, "hours"),
        (time % hour / minute, "minutes"),
    ];
    let mut parts: Vec<_> = counts
        .iter()
        .filter(|it| it.0 != 0)
        .map(|(count, unit)| format!("{count} {unit}"))
        .collect();
    if time % minute != 0 || parts.is_empty() {
        let (sign, size) = (if time < 0 { "-" } else { "" }, (time % minute).abs());
        parts.push(format!("{sign}{}{} seconds", size / SECOND, fraction((size % SECOND) as u128)));
    }
    out.push(parts.join(" "));
}

/// The months or microseconds of what [`write`] writes, or of just the part within its quotes.
pub(super) fn read(text: &str, fields: IntervalFields) -> Option<i128> {
    let [before, amount, after] = text.split('\'').collect::<Vec<_>>()[..] else {
        return read_amount(text, fields);
    };
    let sign = match before.to_ascii_lowercase().strip_prefix("interval ")?.trim() {
        "" | "+" => 1,
        "-" => -1,
        _ => return None,
    };
    let named = IntervalFields::in_type_name(&format!("interval {after}"));
    read_amount(amount, fields).filter(|_| named == [fields]).map(|units| sign * units)
}

fn read_amount(text: &str, fields: IntervalFields) -> Option<i128> {
    let whole = |digits: &str| {
        digits.parse::<u64>().ok().filter(|_| !digits.starts_with('+')).map(i128::from)
    };
    let (mut rest, mut units) = (text.strip_prefix(['+', '-']).unwrap_or(text), 0);
    if let Some((before, places)) = rest.split_once('.').filter(|_| fields.last == Field::Second) {
        whole(places).filter(|_| places.len() <= 9)?;
        (rest, units) = (before, whole(&format!("{places:0<6.6}"))?);
    }
    let all: Vec<_> = fields.each().collect();
    for pair in all.windows(2).rev() {
        let digits;
        (rest, digits) = rest.rsplit_once(mark(pair[1]))?;
        let part = whole(digits)? * i128::from(pair[1].length());
        units += (part < pair[0].length().into()).then_some(part)?;
    }
    units += whole(rest)? * i128::from(fields.first.length());
    Some(if text.starts_with('-') { -units } else { units })
}
