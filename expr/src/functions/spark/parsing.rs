//! The text that Spark's casts read. Each gives None for any other.

use chrono::{NaiveDate, NaiveDateTime, NaiveTime};

use crate::compute::zone::Zone;

/// Without the spaces and control characters around it.
pub(super) fn trimmed(text: &str) -> &str {
    text.trim_matches(|it: char| it == ' ' || it.is_ascii_control())
}

/// With `drops_fraction`, `1.9` is 1.
pub(super) fn integer(text: &str, drops_fraction: bool) -> Option<i128> {
    match text.split_once('.').filter(|_| drops_fraction) {
        Some((_, fraction)) if !fraction.bytes().all(|it| it.is_ascii_digit()) => None,
        Some(("" | "+" | "-", _)) => Some(0),
        Some((whole, _)) => whole.parse().ok(),
        None => text.parse().ok(),
    }
}

/// Java lets a number end in the letter of its type.
pub(super) fn float(text: &str, is_32: bool) -> Option<f64> {
    let bare = text.strip_suffix(['d', 'D', 'f', 'F']);
    let text = bare
        .filter(|it| it.ends_with(|last: char| last.is_ascii_digit() || last == '.'))
        .unwrap_or(text);
    if is_32 { text.parse::<f32>().ok().map(f64::from) } else { text.parse().ok() }
}

pub(super) fn boolean(text: &str) -> Option<bool> {
    let is_among = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    let is_true = is_among(["t", "true", "y", "yes", "1"]);
    (is_true || is_among(["f", "false", "n", "no", "0"])).then_some(is_true)
}

/// `yyyy[-m[-d]]`. After a day, a space or a `T` may bring anything, which is given back.
pub(super) fn date(text: &str) -> Option<(NaiveDate, Option<&str>)> {
    let (date, rest) = text.split_once([' ', 'T']).map_or((text, None), |(a, b)| (a, Some(b)));
    let mut fields = date.strip_prefix(['+', '-']).unwrap_or(date).split('-');
    let year =
        field(fields.next()?, 4..=7)?.cast_signed() * if date.starts_with('-') { -1 } else { 1 };
    let (month, day) = (fields.next(), fields.next());
    if fields.next().is_some() || rest.is_some() && day.is_none() {
        return None;
    }
    let [month, day] = [month, day].map(|it| it.map_or(Some(1), |it| field(it, 1..=2)));
    Some((NaiveDate::from_ymd_opt(year, month?, day?)?, rest))
}

/// A date, and then perhaps `h[:m[:s[.fraction][zone]]]`.
pub(super) fn timestamp(text: &str) -> Option<(NaiveDateTime, Option<Zone>)> {
    let (day, Some(rest)) = date(text)? else {
        return Some((date(text)?.0.and_time(NaiveTime::MIN), None));
    };
    let end = rest.find(|it: char| !it.is_ascii_digit() && it != ':' && it != '.');
    let (time, zone_name) = rest.split_at(end.unwrap_or(rest.len()));
    let (time, fraction) = time.split_once('.').map_or((time, None), |(a, b)| (a, Some(b)));
    let fields: Vec<_> = time.split(':').map(|it| field(it, 1..=2)).collect::<Option<_>>()?;
    let [hour, minute, second] = match fields[..] {
        [hour, minute, second] => [hour, minute, second],
        _ if fraction.is_some() || !zone_name.is_empty() => return None,
        [hour, minute] => [hour, minute, 0],
        [hour] => [hour, 0, 0],
        _ => return None,
    };
    let fraction =
        Some(fraction.unwrap_or("")).filter(|it| it.bytes().all(|it| it.is_ascii_digit()))?;
    let micro = format!("{fraction:0<6.6}").parse().ok()?;
    let zone = if zone_name.is_empty() { None } else { Some(zone(zone_name.trim())?) };
    Some((day.and_hms_micro_opt(hour, minute, second, micro)?, zone))
}

/// A region, `Z`, or an offset such as `+8`, `-0800` or `GMT+08:00`.
pub(super) fn zone(name: &str) -> Option<Zone> {
    // The commonest of Java's short names that are no region's own.
    let name = match name {
        "PST" => "America/Los_Angeles",
        "CST" => "America/Chicago",
        "IST" => "Asia/Kolkata",
        "JST" => "Asia/Tokyo",
        "" => return None,
        other => other,
    };
    let offset =
        ["UTC", "GMT", "UT", "Z"].iter().find_map(|it| name.strip_prefix(it)).unwrap_or(name);
    let Some(size) = offset.strip_prefix(['+', '-']) else {
        return if offset.is_empty() { Some(Zone::default()) } else { Zone::named(name).ok() };
    };
    let (hours, minutes) = size
        .split_once(':')
        .or_else(|| size.split_at_checked(2).filter(|_| size.len() == 4))
        .unwrap_or((size, "0"));
    let (hours, minutes) =
        (field(hours, 1..=2).filter(|it| *it <= 18)?, field(minutes, 1..=2).filter(|it| *it < 60)?);
    Zone::named(&format!("{}{hours:02}:{minutes:02}", &offset[..1])).ok()
}

fn field(digits: &str, lengths: std::ops::RangeInclusive<usize>) -> Option<u32> {
    let is_field = lengths.contains(&digits.len()) && digits.bytes().all(|it| it.is_ascii_digit());
    digits.parse().ok().filter(|_| is_field)
}

/// `h:m[:s[.fraction]]`, in microseconds from midnight.
pub(super) fn time_of_day(text: &str) -> Option<i64> {
    let (time, zone) = timestamp(&format!("1970-01-01 {text}"))?;
    (zone.is_none() && text.contains(':')).then(|| time.and_utc().timestamp_micros())
}
