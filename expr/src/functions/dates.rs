//! Functions of dates and timestamps. A timestamp is read in the time zone that its type names.

use arrow::datatypes::DataType::{Date32, Int32, Utf8};
use chrono::{Datelike, Days, NaiveDateTime, NaiveTime, Timelike};
use photic_kernels::vector::{Flat, Value, Values};
use photic_kernels::{Error, Result};

use super::family::Family;
use super::spark::java::DatePattern;
use crate::compute::dates::{DatePart, extract};
use crate::compute::zone::{Zone, out_of_range};
use crate::function::{CallSite, Kernel, TextWriter};
use crate::registry::{Definition, DefinitionBuilder, Param};
use crate::scalar::Scalar;
use crate::typed::TypedExpr;
use crate::types::plain;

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
            "The field that a constant names, from `year` to `second`, or `dow` or `doy`.",
        )
        .takes([("field", Param::Text), ("time", Param::Clock)])
        .expands(|binder, args| {
            let name = args[0].as_literal().and_then(Scalar::as_text).unwrap_or_default();
            let unknown =
                || Error::Unsupported(format!("there is no date part '{name}'; give another"));
            binder
                .call(named_part(name).ok_or_else(unknown)?.function_name(), vec![args[1].clone()])
        }),
    );

    family.spark(
        Definition::named("to_date", "`value`, cast to a date.")
            .aliases(["date"])
            .takes([("value", Param::Any)])
            .expands(|binder, mut args| binder.cast(args.remove(0), &Date32)),
    );
    family.spark(
        Definition::named(
            "date_trunc",
            "The start of the constant `unit`, from `year` to `second`, that holds `time`.",
        )
        .takes([("unit", Param::Text), ("time", Param::Instant)])
        .typed(|binder, _| Ok(binder.timestamp_type()))
        .kernel(truncation),
    );
    family.spark(
        Definition::named("date_format", "`time` in a constant Java `pattern` of numeric fields, such as `yyyy-MM`.")
            .takes([("time", Param::Instant), ("pattern", Param::Text)])
            .returns(Utf8)
            .cost(200)
            .kernel(|site| {
                let text = site.args[1].required_text("a pattern")?;
                let unknown = || Error::Unsupported(format!("the pattern '{text}' has other fields than y, M, d, H, m, s and S; leave those out"));
                let (pattern, zone) = (DatePattern::new(text).ok_or_else(unknown)?, Zone::of(site.args[0].data_type)?);
                Kernel::by_row(site, move |out: &mut TextWriter, time: i64, _: &[u8]| {
                    zone.clock(time).map(|clock| pattern.write(out, &clock))
                })
            }),
    );
    family.spark(
        Definition::named("now", "The time at which the expression was bound.")
            .aliases(["current_timestamp"])
            .expands(|binder, _| {
                let now = Value::Int(chrono::Utc::now().timestamp_micros().into());
                Ok(TypedExpr::literal(Scalar::new(binder.timestamp_type(), now)))
            }),
    );
    family.spark(
        Definition::named("current_date", "The day of `now()`.").expands(|binder, _| {
            Ok(binder.cast(binder.call("now", Vec::new())?, &Date32)?.folded())
        }),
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
    type Start = fn(NaiveDateTime) -> Option<NaiveDateTime>;
    fn month(time: NaiveDateTime, month: u32) -> Option<NaiveDateTime> {
        Some(time.date().with_day(1)?.with_month(month)?.and_time(NaiveTime::MIN))
    }
    let unit = site.args[0].required_text("a unit")?;
    // Within a day, a time that occurs twice keeps its offset.
    let (start, keeps_offset): (Start, bool) = match unit.to_ascii_lowercase().as_str() {
        "year" | "yyyy" | "yy" => (|time| month(time, 1), false),
        "quarter" => (|time| month(time, time.month0() / 3 * 3 + 1), false),
        "month" | "mm" | "mon" => (|time| month(time, time.month()), false),
        "week" => (
            |time| {
                let since_monday = Days::new(time.weekday().num_days_from_monday().into());
                Some(time.date().checked_sub_days(since_monday)?.and_time(NaiveTime::MIN))
            },
            false,
        ),
        "day" | "dd" => (|time| Some(time.date().and_time(NaiveTime::MIN)), true),
        "hour" => (|time| time.date().and_hms_opt(time.hour(), 0, 0), true),
        "minute" => (|time| time.date().and_hms_opt(time.hour(), time.minute(), 0), true),
        "second" => (|time| time.with_nanosecond(0), true),
        _ => {
            return Err(Error::Unsupported(format!(
                "there is no unit '{unit}'; give one from year to second"
            )));
        }
    };
    let zone = Zone::of(site.result)?;
    Kernel::by_row(site, move |_: &[u8], time: i64| {
        let start = start(zone.clock(time)?).ok_or_else(out_of_range)?;
        if keeps_offset { zone.instant_near(start, time) } else { zone.instant(start) }
    })
}
