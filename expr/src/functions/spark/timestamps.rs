//! Spark's functions that make, print, read and move timestamps.

use arrow::datatypes::DataType::{self, *};
use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};
use photic_kernels::vector::Value;
use photic_kernels::{Error, Result};

use super::calendar::Step;
use super::date_pattern::DatePattern;
use super::decimals::digits_of_type;
use super::intervals::with_exact_seconds;
use super::parsing;
use super::printing::session_zone;
use crate::compute::zone::{SECOND, Zone, date_of, micros};
use crate::function::{CallSite, Compiled, Kernel, Row};
use crate::functions::family::Family;
use crate::op::Op;
use crate::registry::Param::{self, Any, Date, Instant, Integer, Long, Number, Text};
use crate::registry::{Binder, Definition, DefinitionBuilder, Only, Reading};
use crate::scalar::Scalar;
use crate::type_names::{CLOCK, TIME};
use crate::typed::TypedExpr;
use crate::types::{mismatch, plain, power_of_ten};

const USUAL_PATTERN: &str = "yyyy-MM-dd HH:mm:ss";

const TEXT_OR_TIME: Only =
    Only::new("a string, a date or a timestamp", |it| it.is_string() || Param::Clock.takes(it));

/// The type of a result, which may depend on the session.
type Target = fn(&dyn Binder) -> DataType;
const INSTANT: Target = |binder| binder.timestamp_type();

pub(in crate::functions) fn define(family: &mut Family<'_>) {
    define_now(family);
    define_texts(family);
    for (name, unit) in [("seconds", SECOND), ("millis", 1000), ("micros", 1)] {
        family.spark(
            Definition::named(&format!("unix_{name}"), format!("The whole {name} since 1970."))
                .takes([("time", Instant)])
                .only(["time"], Only::INSTANT)
                .returns(Int64)
                .by_row(move |time: i64| time.div_euclid(unit)),
        );
        family.spark(
            Definition::named(
                &format!("timestamp_{name}"),
                format!("The instant that is `count` {name} after 1970 began."),
            )
            .takes([("count", if unit == SECOND { Number } else { Long })])
            .only(["count"], if unit == SECOND { Only::NUMBER } else { Only::INTEGER })
            .typed(|binder, _| Ok(binder.timestamp_type()))
            .kernel(move |site| of_count(site, unit)),
        );
    }
    for (name, target) in [
        ("make_timestamp", INSTANT),
        ("make_timestamp_ltz", INSTANT),
        ("make_timestamp_ntz", |_| CLOCK),
    ] {
        let [year, month, day, hour, minute] =
            ["year", "month", "day", "hour", "minute"].map(|it| (it, Integer));
        family.spark_and_try(
            name,
            "The timestamp with these fields, on the clock of `zone`.",
            true,
            |start| {
                let start = start
                    .takes([year, month, day, hour, minute, ("second", Any), ("zone", Text)])
                    .optional(1);
                start
                    .typed(move |binder, args| {
                        with_exact_seconds(binder, args, 5, 16).map(|()| target(binder))
                    })
                    .kernel(|site| made(site, 6, of_fields))
            },
        );
        family.spark_and_try(name, "The timestamp at a `time` of day.", true, |start| {
            let start = start
                .takes([("date", Date), ("time", Any), ("zone", Text)])
                .only(["date"], Only::DATE)
                .only(["time"], Only::TIME)
                .only(["zone"], Only::STRING)
                .reading(Reading::Written)
                .optional(2)
                .typed(move |binder, args| {
                    args.get_mut(1)
                        .map(|time| binder.cast(time.clone(), &TIME).map(|cast| *time = cast))
                        .transpose()?;
                    Ok(target(binder))
                });
            start.kernel(|site| {
                made(site, 2, |row| {
                    Ok(date_of(row.long(0))?.and_time(NaiveTime::MIN)
                        + TimeDelta::microseconds(row.long_or(1, 0)))
                })
            })
        });
    }
    let with_zone = |name, summary, shift: fn(Zone, i64) -> Result<i64>| {
        Definition::named(name, summary).takes([("time", Instant), ("zone", Text)]).kernel(
            move |site| {
                let zone = Compiled::new(site, 1, "", zone)?;
                Ok(Kernel::of_rows(site, move |row| {
                    zone.with(row, |zone| shift(*zone, row.long(0)))
                }))
            },
        )
    };
    family.spark(with_zone(
        "from_utc_timestamp",
        "`time`, moved on by the offset of `zone`.",
        to_clock,
    ));
    family.spark(with_zone(
        "to_utc_timestamp",
        "`time`, moved back by the offset of `zone`.",
        from_clock,
    ));
    let summary = "What the clock of the zone `to` shows when that of `from` shows `time`.";
    family.spark(
        Definition::named("convert_timezone", summary)
            .takes([("from", Text), ("to", Text), ("time", Any)])
            .only(["time"], TEXT_OR_TIME)
            .typed(|binder, args| {
                binder.cast(args[2].clone(), &CLOCK).map(|clock| args[2] = clock).map(|()| CLOCK)
            })
            .kernel(|site| {
                let (from, to) =
                    (Compiled::new(site, 0, "", zone)?, Compiled::new(site, 1, "", zone)?);
                Ok(Kernel::of_rows(site, move |row| {
                    to.with(row, |to| {
                        to_clock(*to, from.with(row, |from| from_clock(*from, row.long(2)))?)
                    })
                }))
            }),
    );
    family.spark(
        Definition::named("convert_timezone", "The same from the session's zone.")
            .takes([("to", Text), ("time", Any)])
            .expands(|binder, args| {
                binder.call("convert_timezone", [vec![session_zone(binder)], args].concat())
            }),
    );
    family.spark(
        Definition::named("timestampadd", "`time`, `count` of a `unit` later. The unit, from `YEAR` to `MICROSECOND`, is written without quotes.")
            .aliases(["dateadd", "date_add"])
            .takes([("unit", Text), ("count", Long), ("time", Param::Clock)])
            .typed(|binder, args| as_timestamps(binder, &mut args[2..]))
            .kernel(|site| {
                let (step, zone) = (Step::named(site.args[0].required_text("a unit")?)?, Zone::of(site.result)?);
                Ok(Kernel::of_rows(site, move |row| step.after(zone, row.long(2), row.long(1))))
            }),
    );
    family.spark(
        Definition::named(
            "timestampdiff",
            "How many of a `unit` pass on the clock from `start` to `end`.",
        )
        .aliases(["datediff", "date_diff", "timediff"])
        .takes([("unit", Text), ("start", Param::Clock), ("end", Param::Clock)])
        .typed(|binder, args| as_timestamps(binder, &mut args[1..]).map(|_| Int64))
        .kernel(|site| {
            let (step, zone) = (
                Step::named(site.args[0].required_text("a unit")?)?,
                Zone::of(site.args[1].data_type)?,
            );
            Ok(Kernel::of_rows(site, move |row| {
                Result::Ok(step.between(zone.clock(row.long(1))?, zone.clock(row.long(2))?))
            }))
        }),
    );
}

fn define_now(family: &mut Family<'_>) {
    family.spark(Definition::named("now", "The time at which the statement began.").expands(
        |binder, _| {
            let now = Value::Int(chrono::Utc::now().timestamp_micros().into());
            Ok(TypedExpr::literal(Scalar::new(binder.timestamp_type(), now)))
        },
    ));
    let of_now = |start: DefinitionBuilder, target: Target| {
        start.expands(move |binder, _| {
            Ok(binder.cast(binder.call("now", Vec::new())?, &target(binder))?.folded())
        })
    };
    family.spark(of_now(Definition::named("current_timestamp", "`now()`."), INSTANT));
    family.spark(of_now(
        Definition::named("current_date", "The day of `now()`.").aliases(["curdate"]),
        |_| Date32,
    ));
    family.spark(of_now(
        Definition::named("localtimestamp", "What the clock shows at `now()`."),
        |_| CLOCK,
    ));
    family.spark(of_now(
        Definition::named("unix_timestamp", "The seconds from 1970 to `now()`."),
        |_| Int64,
    ));
    family.spark(
        Definition::named("current_timezone", "The session's time zone.")
            .expands(|binder, _| Ok(session_zone(binder))),
    );
}

fn define_texts(family: &mut Family<'_>) {
    let printed = |start: DefinitionBuilder| {
        start.takes([("time", Instant), ("pattern", Text)]).returns(Utf8).cost(200).kernel(|site| {
            let (pattern, zone) =
                (Compiled::new(site, 1, "", DatePattern::new)?, Zone::of(site.args[0].data_type)?);
            Ok(Kernel::text_of_rows(move |out, row| {
                pattern.with(row, |pattern| pattern.write(out, row.long(0), zone))
            }))
        })
    };
    family.spark(printed(Definition::named(
        "date_format",
        "`time` in a Java `pattern`, such as `yyyy-MM-dd HH:mm`.",
    )));
    family.spark(printed(
        Definition::named("to_char", "`date_format`.")
            .aliases(["to_varchar"])
            .only_if(|args| args[0].data_type().is_temporal()),
    ));
    // Unlike `timestamp_seconds`, this wraps around in either mode.
    let of_seconds = Definition::named("from_unixtime", "")
        .takes([("seconds", Long)])
        .typed(|binder, _| Ok(binder.timestamp_type()))
        .by_row(|seconds: i64| seconds.wrapping_mul(SECOND));
    family.spark(
        Definition::named(
            "from_unixtime",
            "The instant that is `seconds` after 1970 began, in a `pattern`.",
        )
        .takes([("seconds", Long), ("pattern", Text)])
        .last_defaults_to(USUAL_PATTERN)
        .expands(move |binder, args| {
            binder.call(
                "date_format",
                vec![of_seconds.call(binder, args[..1].to_vec())?, args[1].clone()],
            )
        }),
    );
    let targets: [(_, _, Target); 4] = [
        ("to_date", "a date", |_| Date32),
        ("to_timestamp", "an instant", INSTANT),
        ("to_timestamp_ltz", "an instant", INSTANT),
        ("to_timestamp_ntz", "a time on the clock", |_| CLOCK),
    ];
    let is_legacy = family.is_legacy();
    for (name, what, target) in targets {
        let own = (
            name.to_owned(),
            format!("`value` as {what}. Text is read in a `pattern` if there is one."),
            false,
        );
        let twin = (format!("try_{name}"), format!("`{name}`, or NULL where that fails."), true);
        for (name, summary, is_try) in
            [own, twin].into_iter().take(if name.ends_with("tz") { 1 } else { 2 })
        {
            let in_zone = if name.ends_with("ntz") { target } else { INSTANT };
            let parse = parser(&name, is_try || is_legacy, in_zone);
            family.spark(
                Definition::named(&name, summary)
                    .takes([("value", Any), ("pattern", Text)])
                    .optional(1)
                    .expands(move |binder, mut args| {
                        // A number is a count of seconds only on its way to an instant. Elsewhere it is text.
                        let from = plain(args[0].data_type());
                        let is_count =
                            from.is_numeric() && matches!(target(binder), Timestamp(_, Some(_)));
                        if is_count && args.len() == 2 {
                            return Err(mismatch("a string for the pattern", from));
                        }
                        if !is_count
                            && !from.is_nested()
                            && !Param::Clock.takes(from)
                            && !from.is_string()
                        {
                            args[0] = binder.cast(args[0].clone(), &Utf8)?;
                        }
                        if args.len() == 2 && Param::Clock.takes(args[0].data_type()) {
                            args[0] = relabelled(binder, args[0].clone(), &in_zone(binder))?;
                        }
                        match args.len() == 2 && plain(args[0].data_type()).is_string() {
                            true => binder.cast(parse.call(binder, args)?, &target(binder)),
                            false => binder.apply(
                                (if is_try { Op::TryCast } else { Op::Cast })(target(binder)),
                                vec![args.remove(0)],
                            ),
                        }
                    }),
            );
        }
    }
    family.spark(
        Definition::named(
            "unix_timestamp",
            "The seconds from 1970 to `time`. Text is read in a `pattern`.",
        )
        .aliases(["to_unix_timestamp"])
        .only(["time"], TEXT_OR_TIME)
        .only(["pattern"], Only::STRING)
        .takes([("time", Any), ("pattern", Text)])
        .last_defaults_to(USUAL_PATTERN)
        .expands(|binder, args| {
            let instant = binder.call("unix_micros", vec![binder.call("to_timestamp", args)?])?;
            binder.call("div", vec![instant, TypedExpr::literal(SECOND.into())])
        }),
    );
}

/// Given a pattern and no text, Spark keeps the microseconds of a time, whatever its type.
fn relabelled(binder: &dyn Binder, time: TypedExpr, to: &DataType) -> Result<TypedExpr> {
    let own = if matches!(plain(time.data_type()), Timestamp(_, None)) {
        CLOCK
    } else {
        binder.timestamp_type()
    };
    let time = binder.cast(time, &own)?;
    if own == *to { Ok(time) } else { time.cast(&Int64)?.cast(to) }
}

fn parser(name: &str, fails_to_null: bool, target: Target) -> Definition {
    let start = Definition::named(name, "")
        .takes([("text", Text), ("pattern", Text)])
        .fails_to_null(fails_to_null);
    start.typed(move |binder, _| Ok(target(binder))).cost(300).kernel(|site| {
        let (pattern, session) =
            (Compiled::new(site, 1, "", DatePattern::for_reading)?, Zone::of(site.result)?);
        let is_instant = *site.result != CLOCK;
        Ok(Kernel::of_rows(site, move |row| {
            let (clock, zone) = pattern.with(row, |pattern| pattern.parse(row.text(0)?))?;
            zone.filter(|_| is_instant).unwrap_or(session).instant(clock)
        }))
    })
}

fn zone(name: &str) -> Result<Zone> {
    parsing::zone(name).map_or_else(|| Zone::named(name), Ok)
}

fn to_clock(zone: Zone, instant: i64) -> Result<i64> {
    zone.clock(instant).map(micros)
}

fn from_clock(zone: Zone, clock: i64) -> Result<i64> {
    zone.instant(Zone::default().clock(clock)?)
}

fn of_count(site: &CallSite<'_>, unit: i64) -> Result<Kernel> {
    let Some((_, places)) = digits_of_type(site.args[0].data_type) else {
        return Kernel::by_row(site, move |count: f64| {
            count.is_finite().then_some((count * unit as f64) as i64)
        });
    };
    let one = power_of_ten(places).unwrap_or(1);
    Kernel::by_row(site, move |count: i128| {
        let inexact = || {
            Error::InvalidValue(
                "a count of seconds is too large, or has over six places; round it".into(),
            )
        };
        count
            .checked_mul(unit.into())
            .filter(|it| it % one == 0)
            .map(|it| it / one)
            .ok_or_else(inexact)
    })
}

/// The kernel for the instant at which `clock` is shown in the zone that is argument number `at`.
fn made(
    site: &CallSite<'_>,
    at: usize,
    clock: fn(Row<'_>) -> Result<NaiveDateTime>,
) -> Result<Kernel> {
    let session = if let Timestamp(_, Some(zone)) = site.result { zone } else { "UTC" };
    let zone =
        Compiled::new(site, if *site.result == CLOCK { usize::MAX } else { at }, session, zone)?;
    Ok(Kernel::of_rows(site, move |row| zone.with(row, |zone| zone.instant(clock(row)?))))
}

/// Second 60 is the start of the next minute.
fn of_fields(row: Row<'_>) -> Result<NaiveDateTime> {
    let field = |at| u32::try_from(row.long(at)).ok();
    let minute =
        || {
            NaiveDate::from_ymd_opt(row.long(0).try_into().ok()?, field(1)?, field(2)?)?
                .and_hms_opt(field(3)?, field(4)?, 0)
        };
    let time = minute()
        .filter(|_| (0..=60 * SECOND).contains(&row.long(5)))
        .and_then(|it| it.checked_add_signed(TimeDelta::microseconds(row.long(5))));
    time.ok_or_else(|| Error::InvalidValue("a timestamp's field is out of range; use try_make_timestamp to get NULL for such values".into()))
}

/// Casts `times` to instants, unless all are times on the clock. Gives their type.
fn as_timestamps(binder: &dyn Binder, times: &mut [TypedExpr]) -> Result<DataType> {
    let to = if times.iter().all(|it| matches!(plain(it.data_type()), Timestamp(_, None))) {
        CLOCK
    } else {
        binder.timestamp_type()
    };
    times
        .iter_mut()
        .try_for_each(|time| binder.cast(time.clone(), &to).map(|cast| *time = cast))
        .map(|()| to)
}
