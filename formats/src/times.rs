//! Reads a date or a timestamp only if its type holds all that the text says.

use arrow::compute::kernels::cast_utils::{Parser, string_to_datetime};
use arrow::datatypes::Date32Type;
use chrono::{FixedOffset, Timelike, Utc};

/// Days since 1970, from text with no time of day.
pub fn parse_date(text: &str) -> Option<i32> {
    Date32Type::parse(text).filter(|_| text.len() <= "2026-01-31".len())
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
