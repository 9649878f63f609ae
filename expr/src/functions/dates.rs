//! Functions of dates and timestamps. A timestamp is read in the time zone that its type names.

use arrow::datatypes::DataType::{self, Date32, Float64, Int32, Utf8};
use arrow::datatypes::TimeUnit;
use chrono::format::StrftimeItems;
use chrono::{DateTime, NaiveDate, NaiveDateTime, TimeDelta};
use photic_kernels::vector::{Flat, Values};
use photic_kernels::{Error, Result};

use super::family::Family;
use crate::compute::dates::{DatePart, extract, fixed_span};
use crate::compute::truncation::Period;
use crate::compute::zone::{DAY, Zone, out_of_range};
use crate::function::{CallSite, Kernel, TextWriter};
use crate::registry::{Definition, DefinitionBuilder, Param};
use crate::scalar::Scalar;
use crate::typed::TypedExpr;
use crate::types::{plain, units_per_day, unsupported};

const TRUNCATION: &str =
    "The start of the constant `unit`, from `year` to `microsecond`, that holds `time`.";

pub(super) fn define(family: &mut Family<'_>) {
    use DatePart::*;
    for (part, summary, distinct_values) in [
        (Year, "The year.", 12),
        (Quarter, "The quarter, 1 to 4.", 4),
        (Month, "The month, 1 to 12.", 12),
        (Week, "The ISO 8601 week of the year, 1 to 53.", 53),
        (DayOfYear, "The day of the year, 1 to 366.", 366),
        (Hour, "The hour, 0 to 23.", 24),
        (Minute, "The minute, 0 to 59.", 60),
        (Second, "The whole second, 0 to 59.", 60),
    ] {
        family.all(
            field(part, summary, distinct_values).kernel(move |site| field_kernel(part, site, 0)),
        );
    }
    family.all(
        field(Day, "The day of the month, 1 to 31.", 31)
            .aliases(["dayofmonth"])
            .kernel(|site| field_kernel(Day, site, 0)),
    );
    let sunday = i32::from(family.flavor.is_spark());
    family.all(
        field(DayOfWeek, &format!("The day of the week, from {sunday} for Sunday."), 7)
            .kernel(move |site| field_kernel(DayOfWeek, site, sunday)),
    );
    family.datafusion(
        Definition::named(
            "date_part",
            "The field that a constant names, from `year` to `second`, or `dow`, `doy` or `epoch`.",
        )
        .takes([("field", Param::Text), ("time", Param::Clock)])
        .expands(|binder, args| {
            let name = args[0].as_literal().and_then(Scalar::as_text).unwrap_or_default();
            if name.eq_ignore_ascii_case("epoch") {
                return binder.call("epoch", vec![args[1].clone()]);
            }
            let unknown =
                || Error::Unsupported(format!("there is no date part '{name}'; give another"));
            binder
                .call(named_part(name).ok_or_else(unknown)?.function_name(), vec![args[1].clone()])
        }),
    );

    family.datafusion(
        Definition::named("epoch", "The seconds since 1970, with their fraction.")
            .takes([("time", Param::Clock)])
            .returns(Float64)
            .cannot_fail()
            .cost(2)
            .kernel(seconds_since_1970),
    );
    family.datafusion(
        Definition::named("date_trunc", TRUNCATION)
            .takes([("unit", Param::Text), ("time", Param::Clock)])
            .typed(|_, args| of_timestamp(args))
            .kernel(truncation),
    );
    family.datafusion(
        Definition::named("date_bin", "The start of the bin that holds `time`. Bins have a constant `length`, and one starts at `origin`, or in 1970.")
            .takes([("length", Param::Any), ("time", Param::Clock), ("origin", Param::Clock)])
            .optional(1)
            .typed(|_, args| of_timestamp(args))
            .kernel(bins),
    );
    family.datafusion(
        Definition::named(
            "to_char",
            "`time` in a constant `format` of strftime's, such as `%Y-%m`.",
        )
        .takes([("time", Param::Clock), ("format", Param::Text)])
        .returns(Utf8)
        .cost(300)
        .kernel(formatted),
    );
    family.all(
        Definition::named("make_date", "The date with these fields.")
            .fails_to_null(family.is_legacy())
            .takes([("year", Param::Integer), ("month", Param::Integer), ("day", Param::Integer)])
            .returns(Date32)
            .by_row(|year: i64, month: i64, day: i64| {
                let date = || {
                    NaiveDate::from_ymd_opt(
                        year.try_into().ok()?,
                        month.try_into().ok()?,
                        day.try_into().ok()?,
                    )
                };
                let wrong = || {
                    Error::InvalidValue(format!(
                        "there is no date {year}-{month}-{day}; guard it with CASE"
                    ))
                };
                date().map(|date| date.to_epoch_days()).ok_or_else(wrong)
            }),
    );
    family.spark(
        Definition::named("date_trunc", TRUNCATION)
            .takes([("unit", Param::Text), ("time", Param::Instant)])
            .typed(|binder, _| Ok(binder.timestamp_type()))
            // Spark gives NULL for a unit that it does not know.
            .simplifies(|binder, args| {
                let unit = args[0].as_literal().map(|it| it.as_text().and_then(Period::named));
                Ok(matches!(unit, Some(None))
                    .then(|| TypedExpr::literal(Scalar::null(binder.timestamp_type()))))
            })
            .kernel(truncation),
    );
}

fn field(part: DatePart, summary: &str, distinct_values: u32) -> DefinitionBuilder {
    let is_of_clock = matches!(part, DatePart::Hour | DatePart::Minute | DatePart::Second);
    Definition::named(part.function_name(), summary)
        .takes([("time", if is_of_clock { Param::Clock } else { Param::Day })])
        .returns(Int32)
        .cannot_fail()
        .cost(20)
        .distinct_values(distinct_values)
}

/// The kernel for a field, with `offset` added to it.
fn field_kernel(part: DatePart, site: &CallSite<'_>, offset: i32) -> Result<Kernel> {
    let data_type = plain(site.args[0].data_type).clone();
    Zone::of(&data_type)?;
    Ok(Kernel::new(move |call| {
        let fields = extract(call.cx, part, &data_type, call.args[0].flat)?;
        if offset == 0 {
            return Ok(fields);
        }
        let moved =
            call.cx.map(&fields.values.to_ints::<i32>(call.cx), |it| it.wrapping_add(offset));
        Ok(Flat { values: Values::I32(moved.freeze()), ..fields })
    }))
}

fn named_part(name: &str) -> Option<DatePart> {
    Some(match name.trim_matches(['\'', '"']).to_ascii_lowercase().as_str() {
        "year" | "years" => DatePart::Year,
        "quarter" => DatePart::Quarter,
        "month" | "months" => DatePart::Month,
        "week" | "weeks" => DatePart::Week,
        "day" | "days" => DatePart::Day,
        "dow" => DatePart::DayOfWeek,
        "doy" => DatePart::DayOfYear,
        "hour" | "hours" => DatePart::Hour,
        "minute" | "minutes" => DatePart::Minute,
        "second" | "seconds" => DatePart::Second,
        _ => return None,
    })
}

fn truncation(site: &CallSite<'_>) -> Result<Kernel> {
    let unit = site.args[0].required_text("a unit")?;
    let unknown = || {
        Error::Unsupported(format!("there is no unit '{unit}'; give one from year to microsecond"))
    };
    Period::named(unit).ok_or_else(unknown)?.kernel(1, site.result, Zone::of(site.result)?)
}

/// The type of the second argument, which is a timestamp.
fn of_timestamp(args: &[TypedExpr]) -> Result<DataType> {
    match plain(args[1].data_type()) {
        timestamp @ DataType::Timestamp(..) => Ok(timestamp.clone()),
        other => Err(unsupported("periods", other)),
    }
}

fn bins(site: &CallSite<'_>) -> Result<Kernel> {
    const NANOSECONDS: DataType = DataType::Timestamp(TimeUnit::Nanosecond, None);
    let refusal = || {
        Error::Unsupported(
            "a bin's length or origin is computed, or has months; give constants".into(),
        )
    };
    let length = site.args[0].constant.and_then(|stride| fixed_span(&NANOSECONDS, stride));
    let origin = site.args.get(2).map_or(Some(0), |origin| {
        Some(
            origin.integer()?
                * i128::from(units_per_day(&NANOSECONDS)? / units_per_day(origin.data_type)?),
        )
    });
    let (length, origin) = length.zip(origin).ok_or_else(refusal)?;
    Period::Fixed { length, origin }.kernel(1, site.result, Zone::default())
}

fn seconds_since_1970(site: &CallSite<'_>) -> Result<Kernel> {
    let per_day = units_per_day(site.args[0].data_type).unwrap_or(1) as f64;
    let (factor, divisor) =
        if per_day == 1.0 { (86_400.0, 1.0) } else { (1.0, per_day / 86_400.0) };
    Kernel::by_row(site, move |time: i64| time as f64 * factor / divisor)
}

fn formatted(site: &CallSite<'_>) -> Result<Kernel> {
    let text = site.args[1].required_text("a format")?;
    let refusal = || {
        Error::Unsupported(format!("the format '{text}' is wrong or shows a zone; leave that out"))
    };
    let items = StrftimeItems::new(text).parse_to_owned().map_err(|_| refusal())?;
    let write = move |out: &mut String, time: NaiveDateTime| {
        time.format_with_items(items.iter()).write_to(out)
    };
    if text.contains("%s") || write(&mut String::new(), NaiveDateTime::default()).is_err() {
        return Err(refusal());
    }
    let data_type = plain(site.args[0].data_type).clone();
    let (zone, per_day) = (Zone::of(&data_type)?, units_per_day(&data_type).unwrap_or(1));
    Ok(Kernel::new(move |call| {
        let clocks =
            zone.clocks(call.cx, &data_type, call.args[0].flat).ok_or_else(out_of_range)?;
        let (clocks, mut text) = (clocks.to_ints::<i64>(call.cx), String::new());
        TextWriter::each_row(call, |out, row| {
            let (days, nanoseconds) = (
                clocks[row].div_euclid(per_day),
                clocks[row].rem_euclid(per_day) * (DAY * 1000 / per_day),
            );
            let midnight =
                days.checked_mul(86_400).and_then(|second| DateTime::from_timestamp(second, 0));
            let time = midnight.ok_or_else(out_of_range)?.naive_utc()
                + TimeDelta::nanoseconds(nanoseconds);
            text.clear();
            write(&mut text, time).map(|()| out.push(&text)).map_err(|_| out_of_range())
        })
    }))
}
