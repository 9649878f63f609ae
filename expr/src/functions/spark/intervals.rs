//! Intervals, and the arithmetic of dates and timestamps.
//!
//! An interval of days and time is a duration. One of months is Arrow's interval, and is computed
//! with as its count of months.

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, IntervalMonthDayNanoArray};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::TimeUnit::Microsecond;
use arrow::datatypes::{IntervalMonthDayNano, i256};
use photic_kernels::vector::Flat;
use photic_kernels::{Error, Result, sql_type};

use super::calendar::Step;
use super::decimals::{digits_of_type, rounded_quotient, wide_power_of_ten};
use crate::arithmetic::Arithmetic::{self, *};
use crate::compute::zone::{DAY, SECOND, Zone};
use crate::function::{CallSite, Kernel, Row};
use crate::functions::arithmetic as common;
use crate::functions::family::Family;
use crate::registry::Param::{self, Any, Integer};
use crate::registry::{Binder, Definition, Flavor, Only};

use crate::interval_fields::IntervalFields;
use crate::type_names::{CLOCK, DAYS, MONTHS, SECONDS};
use crate::typed::TypedExpr;
use crate::types::{is_unshifted, plain};

pub(in crate::functions) fn define(family: &mut Family<'_>) {
    let summary = "The interval of so many of each.";
    family.spark(
        Definition::named("make_ym_interval", summary)
            .takes([("years", Integer), ("months", Integer)])
            .optional(2)
            .returns(MONTHS)
            .with_fields(IntervalFields::YEAR_TO_MONTH)
            .kernel(|_| Ok(interval_kernel(|row| of_months(sum(row, 0, &[12, 1]))))),
    );
    family.spark(
        Definition::named("make_dt_interval", summary)
            .takes([("days", Integer), ("hours", Integer), ("minutes", Integer), ("seconds", Any)])
            .optional(4)
            .with_fields(IntervalFields::DAY_TO_SECOND)
            .typed(|binder, args| with_exact_seconds(binder, args, 3, 18).map(|()| SECONDS))
            .of_rows(|row| sum(row, 0, &[DAY, 3600 * SECOND, 60 * SECOND, 1])),
    );
    family.spark_and_try("make_interval", summary, true, |start| {
        let units = ["years", "months", "weeks", "days", "hours", "minutes", "seconds"];
        start
            .takes(units.map(|unit| (unit, if unit == "seconds" { Any } else { Integer })))
            .optional(7)
            .with_fields(IntervalFields::CALENDAR)
            .typed(|binder, args| with_exact_seconds(binder, args, 6, 18).map(|()| MONTHS))
            .kernel(|_| {
                Ok(interval_kernel(|row| {
                    interval(
                        sum(row, 0, &[12, 1]),
                        sum(row, 2, &[7, 1]),
                        1000 * sum(row, 4, &[3600 * SECOND, 60 * SECOND, 1]),
                    )
                }))
            })
    });
}

/// The arguments from `first` on, each times its weight. One that is left out is zero.
fn sum(row: Row<'_>, first: usize, weights: &[i64]) -> i128 {
    (first..)
        .zip(weights)
        .map(|(at, &weight)| i128::from(row.long_or(at, 0)) * i128::from(weight))
        .sum()
}

/// Makes a count of seconds a decimal whose digits are microseconds.
pub(super) fn with_exact_seconds(
    binder: &dyn Binder,
    args: &mut [TypedExpr],
    at: usize,
    digits: u8,
) -> Result<()> {
    if let Some(seconds) = args.get_mut(at) {
        Only::new("a number", |it| it.is_numeric() || it.is_string()).check(seconds.data_type())?;
        *seconds = binder.cast(seconds.clone(), &Decimal128(digits, 6))?;
    }
    Ok(())
}

fn interval(months: i128, days: i128, nanoseconds: i128) -> Result<IntervalMonthDayNano> {
    // Spark counts microseconds. Where it has an answer, ours must not become a NULL.
    if i64::try_from(nanoseconds).is_err() && i64::try_from(nanoseconds / 1000).is_ok() {
        let cause = "the hours, minutes and seconds of an interval come to over 292 years";
        return Err(Error::Unsupported(format!("{cause}; give them as days")));
    }
    let fitted = || {
        Some(IntervalMonthDayNano::new(
            months.try_into().ok()?,
            days.try_into().ok()?,
            nanoseconds.try_into().ok()?,
        ))
    };
    fitted().ok_or(Error::Overflow { operation: "a calculation", data_type: MONTHS })
}

fn of_months(months: i128) -> Result<IntervalMonthDayNano> {
    interval(months, 0, 0)
}

fn interval_kernel(
    each: impl Fn(Row<'_>) -> Result<IntervalMonthDayNano> + Send + Sync + 'static,
) -> Kernel {
    Kernel::new(move |call| {
        let mut intervals = vec![IntervalMonthDayNano::ZERO; call.len];
        for row in call.valid_rows() {
            match each(call.row(row)) {
                Ok(interval) => intervals[row] = interval,
                Err(error) => call.fail(row, error)?,
            }
        }
        Flat::import(call.cx, &(Arc::new(IntervalMonthDayNanoArray::from(intervals)) as ArrayRef))
    })
}

pub(super) fn months_of(interval: IntervalMonthDayNano) -> Result<i64> {
    let mixed = || {
        let cause = "an interval that has both months and days or time has no one length";
        Error::InvalidValue(format!("{cause}; compute with each part by itself"))
    };
    (interval.days == 0 && interval.nanoseconds == 0)
        .then_some(interval.months.into())
        .ok_or_else(mixed)
}

/// An interval as a `BIGINT` of months or of microseconds.
pub(crate) fn in_units(binder: &dyn Binder, interval: TypedExpr) -> Result<TypedExpr> {
    static MONTHS_OF: LazyLock<Definition> = LazyLock::new(|| {
        Definition::named("months_of", "")
            .takes([("interval", Any)])
            .returns(Int64)
            .of_rows(|row| months_of(row.interval(0)))
    });
    match plain(interval.data_type()) {
        Duration(_) => interval.cast(&SECONDS)?.cast(&Int64),
        _ => MONTHS_OF.call(binder, vec![binder.cast(interval, &MONTHS)?]),
    }
}

/// A time or an interval as the integer in which Spark holds it, for the functions that see that.
pub(super) fn as_held(binder: &dyn Binder, value: TypedExpr) -> Result<TypedExpr> {
    match plain(value.data_type()) {
        Date32 => value.cast(&Int32),
        Timestamp(Microsecond, _) => value.cast(&Int64),
        Duration(_) => in_units(binder, value),
        Interval(_) if value.fields().is_some_and(IntervalFields::is_year_month) => {
            in_units(binder, value)?.cast(&Int32)
        }
        _ => Ok(value),
    }
}

/// Intervals of one kind as counts of its unit. Without an interval, the values stay as they are.
pub(super) fn in_like_units(binder: &dyn Binder, values: Vec<TypedExpr>) -> Result<Vec<TypedExpr>> {
    if !values.iter().any(|it| Param::Interval.takes(it.data_type())) {
        return Ok(values);
    }
    binder.unify(values)?.into_iter().map(|it| in_units(binder, it)).collect()
}

/// The interval of type `to` that has so many of those units.
pub(super) fn from_units(
    binder: &dyn Binder,
    units: TypedExpr,
    to: &DataType,
) -> Result<TypedExpr> {
    match plain(to) {
        Duration(_) => units.cast(&Int64)?.cast(&SECONDS)?.cast(plain(to)),
        _ => {
            binder.call("make_ym_interval", vec![TypedExpr::literal(0.into()), units.cast(&Int64)?])
        }
    }
}

/// One operator, where an operand is a date, a timestamp or an interval.
pub(super) struct Operator {
    operator: Arithmetic,
    /// Of two counts of one unit.
    exact: Definition,
    /// Of a date and a count of days.
    by_days: Definition,
    /// Of a time and an interval.
    on_the_calendar: Definition,
    between_dates: Definition,
    of_intervals: Definition,
    scaled: Definition,
    /// Of what `make_interval` gives.
    scaled_calendar: Definition,
}

impl Operator {
    /// Unlike that of integers, an overflow here is an error with ANSI mode off too. Only a date
    /// that is moved by days wraps around, and does so in either mode.
    pub(super) fn new(operator: Arithmetic, is_legacy: bool) -> Self {
        let start = || common::binary(operator, "");
        let sign: i64 = if operator == Subtract { -1 } else { 1 };
        Self {
            operator,
            exact: start()
                .typed(|_, args| match plain(args[1].data_type()) {
                    Timestamp(unit, _) => Ok(Duration(*unit)),
                    _ => Ok(plain(args[0].data_type()).clone()),
                })
                .fails(move |site| common::failure(operator, site))
                .kernel(move |site| Ok(common::kernel(operator, site, false))),
            by_days: start()
                .cannot_fail()
                .kernel(move |site| Ok(common::kernel(operator, site, true))),
            on_the_calendar: start().cost(100).kernel(move |site| on_the_calendar(site, sign)),
            between_dates: start()
                .returns(DAYS)
                .with_fields(IntervalFields::DAY)
                .by_row(|a: i64, b: i64| (a - b) * (DAY / SECOND)),
            of_intervals: start().kernel(move |_| {
                Ok(interval_kernel(move |row| {
                    let (a, b) = (row.interval(0), row.interval(1));
                    let part = |a: i128, b: i128| a + i128::from(sign) * b;
                    interval(
                        part(a.months.into(), b.months.into()),
                        part(a.days.into(), b.days.into()),
                        part(a.nanoseconds.into(), b.nanoseconds.into()),
                    )
                }))
            }),
            scaled: start().kernel(move |site| Ok(scaled(site, operator))),
            scaled_calendar: start().fails_to_null(is_legacy).kernel(move |_| {
                Ok(interval_kernel(move |row| scaled_calendar(row, operator, is_legacy)))
            }),
        }
    }

    /// None if neither operand is of such a type.
    pub(super) fn call(
        &self,
        binder: &dyn Binder,
        args: &[TypedExpr],
    ) -> Result<Option<TypedExpr>> {
        let ([a, b], operator) = ([0, 1].map(|at| args[at].clone()), self.operator);
        let (left, right) = (plain(args[0].data_type()), plain(args[1].data_type()));
        let is_span = |it: &DataType| matches!(it, Duration(_) | Interval(_));
        let is_time = |it: &DataType| matches!(it, Date32 | Date64 | Timestamp(..));
        let usual_span = |it: &DataType| if matches!(it, Duration(_)) { SECONDS } else { MONTHS };
        let (again, instant) = (|a, b| self.call(binder, &[a, b]), binder.timestamp_type());
        let is_legacy = binder.flavor() == Flavor::SparkLegacy;
        let call = match (left, operator, right) {
            _ if !left.is_temporal() && !right.is_temporal() => return Ok(None),
            (_, Add, _)
                if !is_time(left) && is_time(right) || is_span(left) && right.is_string() =>
            {
                return again(b, a);
            }
            (_, Multiply, _) if !is_span(left) && is_span(right) => return again(b, a),
            (_, Multiply | Divide, _) if is_span(left) && !right.is_temporal() => {
                if !right.is_string() {
                    Only::NUMBER.check(right)?;
                }
                let (fields, a) = (a.fields(), binder.cast(a, &usual_span(left))?);
                if fields == Some(IntervalFields::CALENDAR) {
                    return self
                        .scaled_calendar
                        .call(binder, vec![a, binder.cast(b, &Float64)?])
                        .map(Some);
                }
                let widest = match left {
                    Duration(_) => Some(IntervalFields::DAY_TO_SECOND),
                    _ => fields.map(|_| IntervalFields::YEAR_TO_MONTH),
                };
                let by = if right.is_numeric() { b } else { binder.cast(b, &Float64)? };
                self.scaled.call(binder, vec![a, by]).map(|it| it.with_fields(widest))
            }
            (_, Multiply | Divide | Remainder, _) => Err(no_such(left, operator, right)),

            // Beside a time, Spark takes it for an interval of hours.
            (_, Add, Null) if is_time(left) => return again(a, binder.cast(b, &SECONDS)?),
            (Null, _, _) => return again(binder.cast(a, right)?, b),
            (_, _, Null) => return again(a, binder.cast(b, left)?),
            _ if left.is_string()
                && is_span(right)
                && !b.fields().is_some_and(IntervalFields::is_year_month) =>
            {
                return again(binder.cast(a, &instant)?, b)?
                    .map(|moved| binder.cast(moved, left))
                    .transpose();
            }
            (_, Subtract, _)
                if left.is_string() && is_time(right) && (!is_legacy || *right == Date32) =>
            {
                return again(binder.cast(a, right)?, b);
            }
            (_, Subtract, _) if is_time(left) && right.is_string() && !is_legacy => {
                return again(a, binder.cast(b, left)?);
            }

            (Date32, _, _) if right.is_integer() => {
                Only::UP_TO_INT.check(right).and_then(|()| self.by_days.call(binder, vec![a, b]))
            }
            (Date32, _, _) if *right == DAYS => {
                self.by_days.call(binder, vec![a, binder.cast(b, &Int64)?])
            }
            (Date32, _, Duration(_)) => return again(binder.cast(a, &instant)?, b),
            (Date32, Subtract, Date32) => self.between_dates.call(binder, vec![a, b]),
            (_, Subtract, _) if is_time(left) && is_time(right) => {
                // Spark subtracts the times on the clock, so a day is 24 hours all year round.
                let has_clock = [left, right].iter().any(|it| matches!(it, Timestamp(_, None)));
                let times = if has_clock { vec![a, b] } else { binder.unify(vec![a, b])? };
                let clocks =
                    times.into_iter().map(|it| binder.cast(it, &CLOCK)).collect::<Result<_>>()?;
                self.exact
                    .call(binder, clocks)
                    .map(|it| it.with_fields(Some(IntervalFields::DAY_TO_SECOND)))
            }
            (Timestamp(unit, _), _, Duration(_)) if is_unshifted(left) && *unit >= Microsecond => {
                self.exact.call(binder, vec![a, b.cast(&Duration(*unit))?])
            }
            _ if is_time(left) && is_span(right) => {
                let time = if let Timestamp(_, zone) = left {
                    Timestamp(Microsecond, zone.clone())
                } else {
                    Date32
                };
                self.on_the_calendar.call(binder, vec![a.cast(&time)?, b.cast(&usual_span(right))?])
            }
            (Duration(_), _, Duration(_)) => self.exact.call(binder, binder.unify(vec![a, b])?),
            (Interval(_), _, Interval(_)) => self
                .of_intervals
                .call(binder, binder.unify(vec![a.cast(&MONTHS)?, b.cast(&MONTHS)?])?),
            _ => Err(no_such(left, operator, right)),
        };
        call.map(Some)
    }
}

fn no_such(left: &DataType, operator: Arithmetic, right: &DataType) -> Error {
    let cause = format!("there is no {} {operator} {}", sql_type(left), sql_type(right));
    Error::InvalidPlan(format!("{cause}; move a time by an interval, such as INTERVAL 1 DAY"))
}

fn on_the_calendar(site: &CallSite<'_>, sign: i64) -> Result<Kernel> {
    let (zone, is_date) = (Zone::of(site.result)?, *site.result == Date32);
    let is_duration = *plain(site.args[1].data_type) == SECONDS;
    Ok(Kernel::of_rows(site, move |row| {
        let step = Step::in_row(row, 1, is_duration);
        if is_date {
            step.after_date(row.long(0), sign)
        } else {
            step.after(zone, row.long(0), sign)
        }
    }))
}

/// An interval times or over a number, with a half of its unit rounded away from zero.
fn scaled(site: &CallSite<'_>, operator: Arithmetic) -> Kernel {
    let one =
        digits_of_type(site.args[1].data_type).and_then(|(_, places)| wide_power_of_ten(places));
    let result = site.result.clone();
    let units = move |units: i64, row: Row<'_>| {
        let scaled = match one {
            Some(one) => {
                let (units, by) = (i256::from(units), i256::from_i128(row.int(1)));
                let [times, over] = if operator == Divide { [one, by] } else { [by, one] };
                (over != i256::ZERO).then(|| rounded_quotient(units * times, over))
            }
            None => {
                let (units, by) = (units as f64, row.float(1));
                let scaled = if operator == Divide { units / by } else { units * by };
                (operator != Divide || by != 0.0)
                    .then(|| scaled.is_finite().then_some(scaled.round() as i128))
            }
        };
        let overflow =
            || Error::Overflow { operation: operator.operation(), data_type: result.clone() };
        scaled.ok_or(Error::DivisionByZero)?.ok_or_else(overflow)
    };
    match site.result {
        Duration(_) => Kernel::of_rows(site, move |row| units(row.long(0), row)),
        _ => interval_kernel(move |row| of_months(units(months_of(row.interval(0))?, row)?)),
    }
}

/// Each part is scaled by itself. The fraction of a month is dropped, and that of a day becomes time.
fn scaled_calendar(
    row: Row<'_>,
    operator: Arithmetic,
    saturates: bool,
) -> Result<IntervalMonthDayNano> {
    let (span, by) = (row.interval(0), row.float(1));
    if operator == Divide && by == 0.0 {
        return Err(Error::DivisionByZero);
    }
    let parts = [span.months.into(), span.days.into(), (span.nanoseconds / 1000) as f64];
    let [months, days, time] =
        parts.map(|it: f64| if operator == Divide { it / by } else { it * by });
    let whole = |count: f64| if saturates { (count as i32).into() } else { count as i128 };
    let microseconds = (time + DAY as f64 * (days - whole(days) as f64) + 0.5).floor() as i64;
    interval(whole(months), whole(days), 1000 * i128::from(microseconds))
}
