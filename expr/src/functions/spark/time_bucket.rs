//! `time_bucket`: the start of the one of equal spans of time that holds a timestamp.

use arrow::datatypes::DataType::{self, *};
use chrono::Datelike;
use photic_kernels::vector::Value;
use photic_kernels::{Error, Result};

use super::calendar::Step;
use super::intervals::in_units;
use crate::compute::zone::{DAY, Zone, out_of_range};
use crate::function::Kernel;
use crate::functions::family::Family;
use crate::interval_fields::IntervalFields;
use crate::registry::Param::Any;
use crate::registry::{Binder, Definition, Param};
use crate::type_names::{CLOCK, SECONDS};
use crate::typed::TypedExpr;
use crate::types::{mismatch, plain};

pub(in crate::functions) fn define(family: &mut Family<'_>) {
    family.spark(
        Definition::named("time_bucket", "The start of the bucket that holds `time`. Buckets have a constant `width`, and one starts at `origin`: by default, when the clock shows 1970.")
            .takes([("width", Any), ("time", Any), ("origin", Any)])
            .optional(1)
            .typed(bind)
            .cost(100)
            .kernel(|site| {
                let zone = Zone::of(site.result)?;
                Ok(Kernel::of_rows(site, move |row| {
                    let start = if row.bit(3) { of_months } else { of_duration };
                    start(zone, row.long(0), row.long(1), row.long(2))
                }))
            }),
    );
}

/// Makes the width a count of units, and adds an argument that says whether those are months.
fn bind(binder: &dyn Binder, args: &mut Vec<TypedExpr>) -> Result<DataType> {
    let result = match args[1..].iter().map(|it| plain(it.data_type())).find(|it| !it.is_null()) {
        Some(Timestamp(_, None)) => CLOCK,
        _ => binder.timestamp_type(),
    };
    for time in &mut args[1..] {
        match (plain(time.data_type()), &result) {
            (Null, _) => {}
            (Timestamp(_, own), Timestamp(_, zone)) if own.is_some() == zone.is_some() => {}
            (other, _) => return Err(mismatch("timestamps of one type", other)),
        }
        *time = binder.cast(time.clone(), &result)?;
    }
    if args.len() == 2 {
        args.push(binder.cast(TypedExpr::literal("1970-01-01".into()), &result)?);
    }
    let width = match args[0].data_type() {
        Null => binder.cast(args[0].clone(), &SECONDS)?,
        interval
            if Param::Interval.takes(interval)
                && args[0].fields() != Some(IntervalFields::CALENDAR) =>
        {
            args[0].clone()
        }
        other => return Err(mismatch("an interval", other)),
    };
    args.push(TypedExpr::literal(matches!(plain(width.data_type()), Interval(_)).into()));
    args[0] = in_units(binder, width)?.folded();
    match args[0].as_literal().map(|it| it.value()) {
        Some(Value::Null | Value::Int(1..)) => Ok(result),
        _ => Err(Error::InvalidPlan("the width of time_bucket is computed, mixed or not positive; give a constant such as INTERVAL 15 MINUTES".into())),
    }
}

fn of_duration(zone: Zone, width: i64, time: i64, origin: i64) -> Result<i64> {
    let count = time.checked_sub(origin).ok_or_else(out_of_range)?.div_euclid(width);
    let start = |count: i64| {
        let length = count.checked_mul(width).ok_or_else(out_of_range)?;
        // Buckets of less than a day ignore the changes of the clock.
        if width < DAY {
            origin.checked_add(length).ok_or_else(out_of_range)
        } else {
            Step::of_duration(length).after(zone, origin, 1)
        }
    };
    last_until(time, count, start)
}

fn of_months(zone: Zone, width: i64, time: i64, origin: i64) -> Result<i64> {
    let month = |it| zone.clock(it).map(|it| 12 * i64::from(it.year()) + i64::from(it.month()));
    let count = (month(time)? - month(origin)?).div_euclid(width);
    last_until(time, count, |count| Step::months(width).after(zone, origin, count))
}

/// The last `start` that is not after `time`, given a count that is at most one out.
fn last_until(time: i64, count: i64, start: impl Fn(i64) -> Result<i64>) -> Result<i64> {
    match start(count)? {
        late if late > time => start(count - 1),
        own => Ok(start(count.saturating_add(1)).ok().filter(|next| *next <= time).unwrap_or(own)),
    }
}
