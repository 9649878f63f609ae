//! The start of the year, the day or the like that a timestamp is in.

use arrow::datatypes::DataType;
use chrono::DateTime;
use photic_kernels::vector::{Flat, Values};
use photic_kernels::{Error, Result};

use super::dates::{start_of_month, start_of_quarter, start_of_year};
use super::zone::{Offsets, SECOND, Zone, out_of_range};
use crate::function::{Invocation, Kernel};
use crate::types::units_per_day;

/// A span of time that starts at set times on the clock.
#[derive(Clone, Copy)]
pub(crate) enum Period {
    /// Of this many nanoseconds, from a time on the clock that is `origin` nanoseconds after 1970.
    Fixed { length: i128, origin: i128 },
    /// Whose first day this gives, for any of its days.
    Calendar(fn(i32) -> i32),
}

impl Period {
    const DAY: i128 = 86_400_000_000_000;

    pub(crate) fn named(unit: &str) -> Option<Self> {
        let fixed = |length| Self::Fixed { length, origin: 0 };
        Some(match unit.to_ascii_lowercase().as_str() {
            "year" | "yyyy" | "yy" => Self::Calendar(start_of_year),
            "quarter" => Self::Calendar(start_of_quarter),
            "month" | "mm" | "mon" => Self::Calendar(start_of_month),
            // 1970 began on a Thursday.
            "week" => Self::Fixed { length: 7 * Self::DAY, origin: 4 * Self::DAY },
            "day" | "dd" => fixed(Self::DAY),
            "hour" => fixed(3_600_000_000_000),
            "minute" => fixed(60_000_000_000),
            "second" => fixed(1_000_000_000),
            "millisecond" => fixed(1_000_000),
            "microsecond" => fixed(1_000),
            _ => return None,
        })
    }

    /// The kernel for timestamps of `data_type`, which are argument number `at`, in `zone`.
    pub(crate) fn kernel(self, at: usize, data_type: &DataType, zone: Zone) -> Result<Kernel> {
        let refusal = || {
            Error::Unsupported(format!(
                "{data_type} cannot be cut into such periods; give longer ones"
            ))
        };
        let per_day = units_per_day(data_type).filter(|&units| units > 1).ok_or_else(refusal)?;
        let in_units = |nanoseconds: i128| {
            let unit = Self::DAY / i128::from(per_day);
            i64::try_from(nanoseconds / unit)
                .ok()
                .filter(|_| nanoseconds % unit == 0)
                .ok_or_else(refusal)
        };
        // Within a day, a time that occurs twice keeps its offset.
        let keeps_offset = matches!(self, Self::Fixed { length: ..=Self::DAY, .. });
        let clock = Clock { zone, per_second: per_day / 86_400, keeps_offset };
        Ok(match self {
            Self::Fixed { length: ..=0, .. } => return Err(refusal()),
            Self::Fixed { length, origin } => {
                let (length, origin) = (in_units(length)?, in_units(origin.rem_euclid(length))?);
                let start =
                    move |time: i64| time.checked_sub(time.checked_sub(origin)?.rem_euclid(length));
                Kernel::new(move |call| clock.starts(call, at, start))
            }
            Self::Calendar(first_day) => {
                let start = move |time: i64| {
                    i64::from(first_day(time.div_euclid(per_day).try_into().ok()?))
                        .checked_mul(per_day)
                };
                Kernel::new(move |call| clock.starts(call, at, start))
            }
        })
    }
}

#[derive(Clone, Copy)]
struct Clock {
    zone: Zone,
    per_second: i64,
    keeps_offset: bool,
}

impl Clock {
    /// For each instant, when the clock showed `start` of what it shows then.
    #[inline]
    fn starts(
        self,
        call: &mut Invocation<'_>,
        at: usize,
        start: impl Fn(i64) -> Option<i64>,
    ) -> Result<Flat> {
        let instants = call.column(at)?.values.to_ints::<i64>(call.cx);
        let (mut starts, mut offsets) = (call.cx.filled(call.len, 0), Offsets::of(self.zone));
        for row in call.valid_rows() {
            let found = match &mut offsets {
                None => start(instants[row]),
                Some(offsets) => self.in_zone(offsets, instants[row], &start),
            };
            match found {
                Some(found) => starts[row] = found,
                None => call.fail(row, out_of_range())?,
            }
        }
        Ok(Values::I64(starts.freeze()).into())
    }

    fn in_zone(
        self,
        offsets: &mut Offsets,
        instant: i64,
        start: impl Fn(i64) -> Option<i64>,
    ) -> Option<i64> {
        let second = instant.div_euclid(self.per_second);
        let start = start(instant.checked_add(offsets.at(second)? * self.per_second)?)?;
        let clock_second = start.div_euclid(self.per_second);
        let offset = offsets.steady(clock_second).or_else(|| {
            let time = DateTime::from_timestamp(clock_second, 0)?.naive_utc();
            let instant = match self.keeps_offset {
                true => self.zone.instant_near(time, second * SECOND),
                false => self.zone.instant(time),
            };
            Some(clock_second - instant.ok()? / SECOND)
        });
        start.checked_sub(offset? * self.per_second)
    }
}
