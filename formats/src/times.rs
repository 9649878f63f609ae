//! Reads a date or a timestamp only if its type holds all that the text says.

use arrow::compute::kernels::cast_utils::{Parser, string_to_datetime};
use arrow::datatypes::Date32Type;
use chrono::{FixedOffset, Timelike, Utc};

use crate::swar::Digits8;

/// Days since 1970, from text with no time of day.
#[inline]
pub fn parse_date(text: &str) -> Option<i32> {
    iso_date(text).or_else(|| Date32Type::parse(text).filter(|_| text.len() <= "2026-01-31".len()))
}

/// The days before each month, in a year that starts with March so that a leap day is its last.
const MONTH_STARTS: [u32; 12] = [306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275];
const MONTH_DAYS: [u32; 12] = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];

/// From the first of March of the year 0 to 1970.
const EPOCH_DAYS: i32 = 719_468;

/// `2026-01-31`, in a fifth of the library's time. Leap days and the year 0 are left to that.
#[inline(always)]
pub(crate) fn iso_date(text: &str) -> Option<i32> {
    let &[a, b, c, d, b'-', e, f, b'-', g, h] = text.as_bytes() else { return None };
    let pairs = Digits8::of(u64::from_le_bytes([a, b, c, d, e, f, g, h]))?.pairs();
    let (month, day) = ((pairs[2] as usize).wrapping_sub(1), pairs[3].wrapping_sub(1));
    let year = (pairs[0] * 100 + pairs[1]).checked_sub(u32::from(month < 2))?;
    (day < *MONTH_DAYS.get(month)?).then(|| {
        let days = year * 365 + year / 4 - year / 100 + year / 400 + MONTH_STARTS[month] + day;
        days.cast_signed() - EPOCH_DAYS
    })
}

/// Whether it starts with a year and a dash. `20260131` is more likely a number.
#[inline]
pub(crate) fn is_dated(text: &str) -> bool {
    text.as_bytes().get(4) == Some(&b'-')
}

/// Microseconds since 1970. Text with no zone is in UTC, and text with one needs a zoned column.
pub fn parse_timestamp(text: &str, is_zoned: bool) -> Option<i64> {
    let time = string_to_datetime(&Utc, text).ok()?;
    let is_only_a_time = |rest: &str| rest.bytes().all(|it| matches!(it, b'.' | b'0'..=b':'));
    let has_zone = || match text.get("2026-01-31 ".len()..).is_some_and(is_only_a_time) {
        true => Some(false),
        false => Some(string_to_datetime(&FixedOffset::east_opt(60)?, text).ok()? == time),
    };
    (time.nanosecond() % 1000 == 0 && (is_zoned || !has_zone()?)).then(|| time.timestamp_micros())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_are_the_librarys() {
        for year in [0, 1, 1600, 1900, 1969, 1970, 2000, 2023, 2024, 9999] {
            for (month, day) in (0..14).flat_map(|month| (0..33).map(move |day| (month, day))) {
                let text = format!("{year:04}-{month:02}-{day:02}");
                assert_eq!(parse_date(&text), Date32Type::parse(&text), "{text}");
            }
        }
        assert_eq!(parse_date("2026-0:-01"), None);
    }
}
