//! Fields of dates and timestamps, and arithmetic with intervals.
//!
//! Arithmetic that needs a time zone's rules or the lengths of months goes to Arrow.

use arrow::array::{AsArray, Datum, Scalar as ArrowScalar};
use arrow::buffer::ScalarBuffer;
use arrow::compute::kernels::{numeric, temporal};
use arrow::datatypes::{DataType, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit};

use super::zone::Zone;
use crate::arithmetic::Arithmetic;
use crate::function::Arg;
use crate::scalar::Scalar;
use crate::types::{is_unshifted, plain, units_per_day};
use crate::{Error, Result};
use photic_kernels::context::Context;
use photic_kernels::vector::{Flat, Values};

const NANOSECONDS_PER_DAY: i128 = 86_400_000_000_000;

/// The calendar repeats every 400 years.
const DAYS_PER_ERA: i32 = 146_097;

/// Days from 0000-03-01 to 1970-01-01.
const EPOCH: i32 = 719_468;

/// A field of a date or timestamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DatePart {
    /// The year.
    Year,
    /// The quarter, 1 to 4.
    Quarter,
    /// The month, 1 to 12.
    Month,
    /// The ISO 8601 week of the year, 1 to 53.
    Week,
    /// The day of the month, 1 to 31.
    Day,
    /// The day of the week, from 0 for Sunday. Spark's dialect counts from 1.
    DayOfWeek,
    /// The day of the year, 1 to 366.
    DayOfYear,
    /// The hour, 0 to 23.
    Hour,
    /// The minute, 0 to 59.
    Minute,
    /// The whole second, 0 to 59.
    Second,
}

impl DatePart {
    /// The name of the function that gives this field.
    pub fn function_name(self) -> &'static str {
        match self {
            Self::Year => "year",
            Self::Quarter => "quarter",
            Self::Month => "month",
            Self::Week => "weekofyear",
            Self::Day => "day",
            Self::DayOfWeek => "dayofweek",
            Self::DayOfYear => "dayofyear",
            Self::Hour => "hour",
            Self::Minute => "minute",
            Self::Second => "second",
        }
    }
}

/// A day in a calendar whose years start on 1 March, so that a leap day comes last.
#[derive(Clone, Copy)]
struct MarchDate {
    year: i32,
    /// From 0 for 1 March.
    day: u32,
}

impl MarchDate {
    /// 1 January.
    const NEW_YEAR: u32 = 306;

    /// All in 32 bits and without branches, so that loops over it are vectorized.
    #[inline(always)]
    fn new(days: i32) -> Self {
        let shifted = (days.rem_euclid(DAYS_PER_ERA) + EPOCH) as u32;
        // A century is a quarter of an era and a year a quarter of 1,461 days, leap days last.
        let (century, rest) = ((4 * shifted + 3) / 146_097, (4 * shifted + 3) % 146_097);
        let (year, rest) = ((rest | 3) / 1461, (rest | 3) % 1461);
        let year = days.div_euclid(DAYS_PER_ERA) * 400 + (century * 100 + year) as i32;
        Self { year, day: rest / 4 }
    }

    #[inline(always)]
    fn year(self) -> i32 {
        self.year + i32::from(self.day >= Self::NEW_YEAR)
    }

    /// From 0 for January. From March on, every five months take 153 days.
    #[inline(always)]
    fn month(self) -> i32 {
        (((5 * self.day + 2) / 153 + 2) % 12) as i32
    }

    #[inline(always)]
    fn day_of_month(self) -> i32 {
        ((5 * self.day + 2) % 153 / 5 + 1) as i32
    }

    #[inline(always)]
    fn day_of_year(self) -> i32 {
        let is_leap = self.year % if self.year % 100 == 0 { 400 } else { 4 } == 0;
        let since_new_year = self.day.checked_sub(Self::NEW_YEAR);
        since_new_year.unwrap_or(self.day + 59 + u32::from(is_leap)) as i32 + 1
    }
}

/// The first day of the month that `day` is in.
#[inline(always)]
pub(crate) fn start_of_month(day: i32) -> i32 {
    day.wrapping_sub(MarchDate::new(day).day_of_month() - 1)
}

/// The first day of the quarter that `day` is in.
#[inline(always)]
pub(crate) fn start_of_quarter(day: i32) -> i32 {
    let earlier_months = MarchDate::new(day).month() % 3;
    start_of_month(start_of_month(day).wrapping_sub(28 * earlier_months))
}

/// The first day of the year that `day` is in.
#[inline(always)]
pub(crate) fn start_of_year(day: i32) -> i32 {
    day.wrapping_sub(MarchDate::new(day).day_of_year() - 1)
}

/// Maps each instant through `f(instant, units in a second)`, with a divisor the compiler knows.
#[inline(always)]
fn map_instants(
    cx: &Context,
    per_day: i64,
    values: &Values,
    mut f: impl FnMut(i64, i64) -> i32,
) -> ScalarBuffer<i32> {
    let instants = values.to_ints::<i64>(cx);
    let results = match per_day / 86_400 {
        1 => cx.map(
            &instants,
            #[inline(always)]
            |instant| f(instant, 1),
        ),
        1_000 => cx.map(
            &instants,
            #[inline(always)]
            |instant| f(instant, 1_000),
        ),
        1_000_000 => cx.map(
            &instants,
            #[inline(always)]
            |instant| f(instant, 1_000_000),
        ),
        _ => cx.map(
            &instants,
            #[inline(always)]
            |instant| f(instant, 1_000_000_000),
        ),
    };
    results.freeze()
}

/// Each slot's day since 1970, unless one is beyond 32 bits.
pub(crate) fn days(
    cx: &Context,
    data_type: &DataType,
    values: &Values,
) -> Option<ScalarBuffer<i32>> {
    let per_day = units_per_day(data_type)?;
    if per_day == 1 {
        return Some(values.to_ints(cx));
    }
    let mut all_fit = true;
    let days = map_instants(
        cx,
        per_day,
        values,
        #[inline(always)]
        |instant, per_second| {
            let day = instant.div_euclid(86_400 * per_second);
            all_fit &= i32::try_from(day).is_ok();
            day as i32
        },
    );
    all_fit.then_some(days)
}

pub(crate) fn extract(
    cx: &Context,
    part: DatePart,
    data_type: &DataType,
    flat: &Flat,
) -> Result<Flat> {
    let clock = Zone::of(data_type)?.clocks(cx, data_type, flat);
    if let Some(fields) = clock.and_then(|clock| fields(cx, part, data_type, &clock)) {
        return Ok(Flat { values: Values::I32(fields), validity: flat.validity.clone() });
    }
    let part = match part {
        DatePart::Year => temporal::DatePart::Year,
        DatePart::Quarter => temporal::DatePart::Quarter,
        DatePart::Month => temporal::DatePart::Month,
        DatePart::Week => temporal::DatePart::Week,
        DatePart::Day => temporal::DatePart::Day,
        DatePart::DayOfWeek => temporal::DatePart::DayOfWeekSunday0,
        DatePart::DayOfYear => temporal::DatePart::DayOfYear,
        DatePart::Hour => temporal::DatePart::Hour,
        DatePart::Minute => temporal::DatePart::Minute,
        DatePart::Second => temporal::DatePart::Second,
    };
    Flat::import(cx, &temporal::date_part(&flat.export(cx, data_type)?, part)?)
}

fn fields(
    cx: &Context,
    part: DatePart,
    data_type: &DataType,
    values: &Values,
) -> Option<ScalarBuffer<i32>> {
    let per_day = units_per_day(data_type)?;
    macro_rules! clock {
        ($seconds:literal, $wraps_at:literal) => {
            map_instants(
                cx,
                per_day,
                values,
                #[inline(always)]
                |instant, per_second| {
                    instant.div_euclid($seconds * per_second).rem_euclid($wraps_at) as i32
                },
            )
        };
    }
    macro_rules! calendar {
        ($field:expr) => {
            cx.map(
                &days(cx, data_type, values)?,
                #[inline(always)]
                |day| $field(MarchDate::new(day)),
            )
            .freeze()
        };
    }
    Some(match part {
        DatePart::Year => calendar!(MarchDate::year),
        DatePart::Quarter => calendar!(|date| MarchDate::month(date) / 3 + 1),
        DatePart::Month => calendar!(|date| MarchDate::month(date) + 1),
        DatePart::Day => calendar!(MarchDate::day_of_month),
        DatePart::DayOfYear => calendar!(MarchDate::day_of_year),
        // 1970 began on a Thursday.
        DatePart::DayOfWeek => {
            cx.map(&days(cx, data_type, values)?, |day| (day % 7 + 11) % 7).freeze()
        }
        DatePart::Week => return None,
        _ if per_day == 1 => cx.filled(values.len(), 0).freeze(),
        DatePart::Hour => clock!(3600, 24),
        DatePart::Minute => clock!(60, 60),
        DatePart::Second => clock!(1, 60),
    })
}

/// The months, days and time of a constant interval, unless it is NULL.
pub(crate) fn span_of(interval: &Scalar) -> Option<IntervalMonthDayNano> {
    let interval = Some(interval).filter(|interval| !interval.is_null())?.to_array().ok()?;
    let interval =
        arrow::compute::cast(&interval, &DataType::Interval(IntervalUnit::MonthDayNano)).ok()?;
    Some(interval.as_primitive::<IntervalMonthDayNanoType>().value(0))
}

/// A constant interval in the units of `data_type`, if it is the same number of them from any day.
pub fn fixed_span(data_type: &DataType, interval: &Scalar) -> Option<i128> {
    let span = span_of(interval)?;
    let nanoseconds = i128::from(span.days) * NANOSECONDS_PER_DAY + i128::from(span.nanoseconds);
    let unit = NANOSECONDS_PER_DAY / i128::from(units_per_day(data_type)?);
    (span.months == 0 && is_unshifted(data_type) && nanoseconds % unit == 0)
        .then(|| nanoseconds / unit)
}

/// A date or timestamp plus or minus any interval.
pub(crate) fn shift(
    cx: &Context,
    types: &[DataType; 2],
    operator: Arithmetic,
    args: &[Arg<'_>],
) -> Result<Flat> {
    let datum = |side: usize| -> Result<Box<dyn Datum>> {
        let array = args[side].flat.export(cx, &types[side])?;
        let array = arrow::compute::cast(&array, plain(array.data_type()))?;
        Ok(if args[side].is_constant { Box::new(ArrowScalar::new(array)) } else { Box::new(array) })
    };
    let apply = if operator == Arithmetic::Add { numeric::add } else { numeric::sub };
    let shifted = apply(&*datum(0)?, &*datum(1)?)
        .map_err(|cause| Error::InvalidValue(format!("{cause}; use a shorter interval")))?;
    Flat::import(cx, &shifted)
}
