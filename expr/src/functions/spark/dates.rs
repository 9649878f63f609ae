//! Spark's functions of dates, and its fields of times and intervals.

use arrow::datatypes::DataType::{self, *};
use chrono::{Datelike, NaiveDate};
use photic_kernels::{Error, Result, sql_type};

use super::calendar::Step;
use super::date_pattern::{MONTHS, WEEKDAYS};
use crate::compute::zone::{DAY, SECOND, Zone, date_of};
use crate::function::{CallSite, Kernel, TextWriter};
use crate::functions::family::Family;
use crate::interval_fields::{Field, IntervalFields};
use crate::op::Op;
use crate::registry::Param::{Any, Bool, Date, Instant, Integer, Text};
use crate::registry::{Binder, Definition, Flavor, Only};
use crate::scalar::Scalar;
use crate::type_names::{CLOCK, SECONDS};
use crate::typed::{TypedExpr, call_site};
use crate::types::plain;

/// A second and its fraction.
const EXACT_SECOND: DataType = Decimal128(8, 6);

const COUNT_OF_DAYS: Only =
    Only::new("an INT", |it| it.is_string() || matches!(it, Int8 | Int16 | Int32 | UInt8 | UInt16));

pub(in crate::functions) fn define(family: &mut Family<'_>) {
    let of_date = |name, summary| Definition::named(name, summary).takes([("date", Date)]);
    let by_count = |name, summary| {
        Definition::named(name, summary).takes([("date", Date), ("count", Integer)])
    };
    family.spark(
        by_count("date_add", "`date`, `count` days later.")
            .aliases(["dateadd"])
            .takes([("date", Date), ("count", Any)])
            .only(["count"], COUNT_OF_DAYS)
            .expands(|binder, args| moved(binder, "+", args)),
    );
    family.spark(
        by_count("date_sub", "`date`, `count` days earlier.")
            .takes([("date", Date), ("count", Any)])
            .only(["count"], COUNT_OF_DAYS)
            .expands(|binder, args| moved(binder, "-", args)),
    );
    family.spark(
        by_count(
            "add_months",
            "`date`, `count` months later, or the last day of a month that is too short.",
        )
        .by_row(|days: i64, count: i64| Step::MONTH.after_date(days, count)),
    );
    family.spark(
        Definition::named("datediff", "The days from `start` to `end`.")
            .aliases(["date_diff"])
            .takes([("end", Date), ("start", Date)])
            .returns(Int32)
            .cost(5)
            .by_row(|end: i64, start: i64| (end - start) as i32),
    );
    family.spark(of_date("last_day", "The last day of the month.").by_row(|days: i64| {
        date_of(days).map(|date| days + i64::from(date.num_days_in_month()) - i64::from(date.day()))
    }));
    family.spark(
        of_date("weekday", "The day of the week, from 0 for Monday.")
            .returns(Int32)
            .by_row(|days: i64| weekday(days) as i32),
    );
    family.spark(
        of_date("dayname", "The day of the week, as `Mon`.")
            .returns(Utf8)
            .by_row(|out: &mut TextWriter, days: i64| out.push(&WEEKDAYS[weekday(days)][..3])),
    );
    family.spark(of_date("monthname", "The month, as `Jan`.").returns(Utf8).by_row(
        |out: &mut TextWriter, days: i64| {
            date_of(days).map(|date| out.push(&MONTHS[date.month0() as usize][..3]))
        },
    ));
    family.spark(
        of_date("unix_date", "The days since 1970.")
            .only(["date"], Only::DATE)
            .returns(Int32)
            .by_row(|days: i64| days as i32),
    );
    family.spark(
        Definition::named("date_from_unix_date", "The date that is `days` after 1970 began.")
            .takes([("days", Integer)])
            .returns(Date32)
            .by_row(|days: i64| days),
    );
    family.spark(
        Definition::named(
            "next_day",
            "The first day after `date` that is a `weekday`, such as `TU`, `Tue` or `Tuesday`.",
        )
        .takes([("date", Date), ("weekday", Text)])
        .fails_to_null(family.is_legacy())
        .by_row(|days: i64, name: &str| {
            let wanted = WEEKDAYS.iter().position(|it| {
                [&it[..2], &it[..3], it].iter().any(|it| it.eq_ignore_ascii_case(name))
            });
            let unknown = || {
                Error::InvalidValue(format!("there is no weekday '{name}'; give one such as Mon"))
            };
            wanted
                .map(|wanted| days + 1 + (wanted as i64 - weekday(days + 1) as i64).rem_euclid(7))
                .ok_or_else(unknown)
        }),
    );
    family.spark(
        Definition::named(
            "trunc",
            "The first day of the `unit` year, quarter, month or week. Any other gives NULL.",
        )
        .takes([("date", Date), ("unit", Text)])
        // Spark looks at a constant unit before it computes the date.
        .simplifies(|_, args| {
            let is_unknown = args[1]
                .as_literal()
                .and_then(Scalar::as_text)
                .is_some_and(|unit| matches!(first_day(0, unit), Ok(None)));
            Ok(is_unknown.then(|| TypedExpr::literal(Scalar::null(Date32))))
        })
        .by_row(first_day),
    );
    family.spark(
        Definition::named("months_between", "The months from `start` to `end`. A part of one is counted in 31sts, and `rounds` to 8 places.")
            .takes([("end", Instant), ("start", Instant), ("rounds", Bool)])
            .last_defaults_to(true)
            .returns(Float64)
            .kernel(months_between),
    );
    let iso_year = of_date("yearofweek", "")
        .returns(Int32)
        .by_row(|days: i64| date_of(days).map(|date| date.iso_week().year()));
    let second = Definition::named("second", "")
        .takes([("time", Any)])
        .returns(EXACT_SECOND)
        .by_row(|clock: i64| clock.rem_euclid(60 * SECOND));
    family.spark(
        Definition::named("date_part", "The field of a time or an interval that a constant names. It is also written `extract(field FROM value)`.")
            .aliases(["datepart", "extract"])
            .takes([("field", Text), ("value", Any)])
            .only(["field"], Only::STRING)
            .expands(move |binder, mut args| {
                if args[0].as_literal().is_some_and(Scalar::is_null) {
                    return Ok(TypedExpr::literal(Scalar::null(Float64)));
                }
                let name = call_site(&args, &Null).args[0].required_text("a field")?.to_ascii_lowercase();
                let (value, field) = (args.remove(1), usual_name(&name));
                let missing = no_field(&name, value.data_type());
                match field {
                    _ if matches!(plain(value.data_type()), Duration(_) | Interval(_)) => field_of_interval(binder, field, value)?.ok_or(missing),
                    "yearofweek" => iso_year.call(binder, vec![value]),
                    "second" => second.call(binder, vec![binder.cast(value, &CLOCK)?]),
                    "dayofweek_iso" => binder.call("+", vec![binder.call("weekday", vec![value])?, TypedExpr::literal(1.into())]),
                    "" => Err(missing),
                    _ => binder.call(field, vec![value]),
                }
            }),
    );
}

fn moved(binder: &dyn Binder, operator: &str, mut args: Vec<TypedExpr>) -> Result<TypedExpr> {
    let count = binder.apply(Op::TryCast(Int32), vec![args[1].clone()])?.folded();
    let is_legacy = binder.flavor() == Flavor::SparkLegacy;
    // With ANSI mode off, Spark reads a constant text at once. It must be an integer, and NULL is 0.
    if is_legacy
        && args[1].data_type().is_string()
        && args[1].as_literal().is_some_and(Scalar::is_null)
    {
        args[1] = TypedExpr::literal(0.into());
    }
    if let Some(text) = args[1].as_literal().and_then(Scalar::as_text)
        && count.as_literal().is_some_and(Scalar::is_null)
        && is_legacy
    {
        return Err(Error::InvalidPlan(format!("'{text}' is no count of days; give an integer")));
    }
    args[1] = binder.cast(args[1].clone(), &Int32)?;
    binder.call(operator, args)
}

fn no_field(name: &str, data_type: &DataType) -> Error {
    Error::InvalidPlan(format!(
        "{} has no field {name}; name one such as YEAR, DAY or SECOND",
        sql_type(data_type)
    ))
}

fn usual_name(field: &str) -> &'static str {
    match field {
        "year" | "y" | "years" | "yr" | "yrs" => "year",
        "yearofweek" => "yearofweek",
        "quarter" | "qtr" => "quarter",
        "month" | "mon" | "mons" | "months" => "month",
        "week" | "w" | "weeks" => "weekofyear",
        "day" | "d" | "days" => "day",
        "dayofweek" | "dow" => "dayofweek",
        "dayofweek_iso" | "dow_iso" => "dayofweek_iso",
        "doy" => "dayofyear",
        "hour" | "h" | "hours" | "hr" | "hrs" => "hour",
        "minute" | "m" | "min" | "mins" | "minutes" => "minute",
        "second" | "s" | "sec" | "seconds" | "secs" => "second",
        _ => "",
    }
}

fn field_of_interval(
    binder: &dyn Binder,
    field: &str,
    interval: TypedExpr,
) -> Result<Option<TypedExpr>> {
    let (is_duration, fields) =
        (matches!(plain(interval.data_type()), Duration(_)), interval.fields());
    let Some(wanted) = Field::of_unit(field)
        .filter(|wanted| fields.is_none_or(|own| own.each().any(|it| it == *wanted)))
    else {
        return Ok(None);
    };
    let is_of_time = wanted >= Field::Day;
    if is_of_time != is_duration && fields != Some(IntervalFields::CALENDAR) {
        return Ok(None);
    }
    // The field's unit, in months or microseconds, and how many of it make the next.
    let (result, unit, count) = match wanted {
        Field::Year => (Int32, 12, i64::MAX),
        Field::Month => (Int8, 1, 12),
        Field::Day => (Int32, DAY, i64::MAX),
        Field::Hour => (Int8, 3600 * SECOND, 24),
        Field::Minute => (Int8, 60 * SECOND, 60),
        Field::Second => (EXACT_SECOND, 1, 60 * SECOND),
    };
    let interval = if is_duration { interval.cast(&SECONDS)? } else { interval };
    let function = Definition::named(field, "")
        .takes([("interval", Any)])
        .returns(result)
        .cannot_fail()
        .of_rows(move |row| {
            let units = match (!is_duration).then(|| row.interval(0)) {
                None => row.int(0),
                Some(span) if wanted == Field::Day => {
                    i128::from(span.days) * i128::from(DAY)
                        + i128::from(span.nanoseconds / 1000 / DAY * DAY)
                }
                Some(span) if is_of_time => (span.nanoseconds / 1000).into(),
                Some(span) => span.months.into(),
            };
            units / i128::from(unit) % i128::from(count)
        });
    function.call(binder, vec![interval]).map(Some)
}

/// From 0 for Monday. 1970 began on a Thursday.
fn weekday(days: i64) -> usize {
    (days + 3).rem_euclid(7) as usize
}

fn first_day(days: i64, unit: &str) -> Result<Option<i64>> {
    let (date, is) =
        (date_of(days)?, |names: &[&str]| names.iter().any(|it| it.eq_ignore_ascii_case(unit)));
    let months =
        [(&["year", "yyyy", "yy"][..], 12), (&["quarter"], 3), (&["month", "mon", "mm"], 1)]
            .into_iter()
            .find(|it| is(it.0));
    let first = months.and_then(|(_, months)| {
        NaiveDate::from_ymd_opt(date.year(), date.month0() / months * months + 1, 1)
    });
    Ok(first
        .map(|it| it.to_epoch_days().into())
        .or(is(&["week"]).then(|| days - weekday(days) as i64)))
}

fn months_between(site: &CallSite<'_>) -> Result<Kernel> {
    const SECONDS_A_DAY: i64 = DAY / SECOND;
    let zone = Zone::of(site.args[0].data_type)?;
    Kernel::by_row(site, move |end: i64, start: i64, rounds: bool| -> Result<f64> {
        // The time of day is what has passed since midnight, which a change of the clock alters.
        let in_month = |instant: i64| -> Result<_> {
            let clock = zone.clock(instant)?;
            let passed = (instant - zone.instant(clock.date().into())?) / SECOND;
            Ok((clock, i64::from(clock.day()) * SECONDS_A_DAY + passed))
        };
        let (end, start) = (in_month(end)?, in_month(start)?);
        let months = f64::from(
            12 * (end.0.year() - start.0.year()) + end.0.month() as i32 - start.0.month() as i32,
        );
        if end.0.day() == start.0.day()
            || [end.0, start.0].iter().all(|it| it.day() == u32::from(it.num_days_in_month()))
        {
            return Ok(months);
        }
        let exact = months + (end.1 - start.1) as f64 / (31 * SECONDS_A_DAY) as f64;
        Ok(if rounds { (exact * 1e8 + 0.5).floor() / 1e8 } else { exact })
    })
}
