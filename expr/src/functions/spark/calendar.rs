//! Moves times by months, days and hours, as Java does.

use std::cmp::Ordering;

use chrono::{Datelike, Days, Months, NaiveDateTime};
use photic_kernels::{Error, Result};

use crate::compute::zone::{DAY, SECOND, Zone, micros, out_of_range};
use crate::function::Row;

/// A length of time that a timestamp is moved on by, again and again.
#[derive(Clone, Copy, Default)]
pub(super) struct Step {
    months: i64,
    days: i64,
    microseconds: i64,
}

impl Step {
    pub(super) const MONTH: Self = Self { months: 1, days: 0, microseconds: 0 };

    pub(super) fn months(months: i64) -> Self {
        Self { months, ..Self::default() }
    }

    /// Its whole days move the clock.
    pub(super) fn of_duration(microseconds: i64) -> Self {
        Self { months: 0, days: microseconds / DAY, microseconds: microseconds % DAY }
    }

    pub(super) fn days(days: i64) -> Self {
        Self { days, ..Self::default() }
    }

    /// One of a unit.
    pub(super) fn named(unit: &str) -> Result<Self> {
        let none = Self::default();
        Ok(match unit.to_ascii_lowercase().as_str() {
            "year" => Self { months: 12, ..none },
            "quarter" => Self { months: 3, ..none },
            "month" => Self { months: 1, ..none },
            "week" => Self { days: 7, ..none },
            "day" | "dayofyear" => Self { days: 1, ..none },
            "hour" => Self { microseconds: 3600 * SECOND, ..none },
            "minute" => Self { microseconds: 60 * SECOND, ..none },
            "second" => Self { microseconds: SECOND, ..none },
            "millisecond" => Self { microseconds: 1000, ..none },
            "microsecond" => Self { microseconds: 1, ..none },
            _ => {
                return Err(Error::InvalidPlan(format!(
                    "there is no unit {unit}; give one from YEAR to MICROSECOND"
                )));
            }
        })
    }

    /// Argument number `at`, which is a duration in microseconds, or else an interval.
    pub(super) fn in_row(row: Row<'_>, at: usize, is_duration: bool) -> Self {
        match (!is_duration).then(|| row.interval(at)) {
            Some(span) => Self {
                months: span.months.into(),
                days: span.days.into(),
                microseconds: span.nanoseconds / 1000,
            },
            None => Self::of_duration(row.long(at)),
        }
    }

    /// About how many microseconds it is.
    pub(super) fn length(self) -> i128 {
        i128::from(28 * self.months + self.days) * i128::from(DAY) + i128::from(self.microseconds)
    }

    /// The instant `count` steps after `start`. Months and days move the clock, and the rest is time that passes.
    pub(super) fn after(self, zone: Zone, start: i64, count: i64) -> Result<i64> {
        let times = |each: i64| each.checked_mul(count).ok_or_else(out_of_range);
        let clock = moved(zone.clock(start)?, times(self.months)?, times(self.days)?)?;
        zone.instant_near(clock, start)?
            .checked_add(times(self.microseconds)?)
            .ok_or_else(out_of_range)
    }

    /// The same for a date.
    pub(super) fn after_date(self, days: i64, count: i64) -> Result<i64> {
        if self.microseconds != 0 {
            let cause = "a date is moved by an interval that has hours, minutes or seconds";
            return Err(Error::InvalidValue(format!("{cause}; cast it to TIMESTAMP")));
        }
        Ok(self.after(Zone::default(), days.checked_mul(DAY).ok_or_else(out_of_range)?, count)?
            / DAY)
    }

    /// How many whole steps of one unit there are from `start` to `end`.
    pub(super) fn between(self, start: NaiveDateTime, end: NaiveDateTime) -> i64 {
        if self.months == 0 {
            return ((i128::from(micros(end)) - i128::from(micros(start))) / self.length()) as i64;
        }
        // The last day counts only if it is whole.
        let end_day = match end.date().cmp(&start.date()) {
            Ordering::Greater if end.time() < start.time() => end.date().pred_opt(),
            Ordering::Less if end.time() > start.time() => end.date().succ_opt(),
            _ => None,
        };
        let end_day = end_day.unwrap_or(end.date());
        let months = i64::from(
            12 * (end_day.year() - start.year()) + end_day.month() as i32 - start.month() as i32,
        );
        (32 * months + i64::from(end_day.day()) - i64::from(start.day())) / 32 / self.months
    }
}

/// A month later than the 31st is the last day of a shorter month.
fn moved(clock: NaiveDateTime, months: i64, days: i64) -> Result<NaiveDateTime> {
    let by_months = Months::new(months.unsigned_abs().try_into().map_err(|_| out_of_range())?);
    let by_days = Days::new(days.unsigned_abs());
    let clock = if months < 0 {
        clock.checked_sub_months(by_months)
    } else {
        clock.checked_add_months(by_months)
    };
    let clock = clock.and_then(|it| {
        if days < 0 { it.checked_sub_days(by_days) } else { it.checked_add_days(by_days) }
    });
    clock.ok_or_else(out_of_range)
}
