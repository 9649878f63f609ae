//! Arithmetic operators, as Spark has them.
//!
//! Where Spark's result needs no rounding, it is the common kernel that computes it.

use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{TimeUnit, i256};
use chrono::{Days, Months, NaiveDateTime};
use photic_kernels::vector::Bitmap;
use photic_kernels::vector::Value::Float;
use photic_kernels::{Error, Result};

use super::decimals::{self, digits_of_type, rounded_quotient, wide_power_of_ten};
use crate::arithmetic::Arithmetic;
use crate::compute::dates::span_of;
use crate::compute::zone::{DAY, Zone, out_of_range};
use crate::function::{CallSite, Failure, Kernel};
use crate::functions::arithmetic as common;
use crate::functions::family::Family;
use crate::registry::Binder;
use crate::typed::TypedExpr;
use crate::types::{plain, unsupported};

pub(in crate::functions) fn define(family: &mut Family<'_>) {
    let is_legacy = family.is_legacy();
    for operator in Arithmetic::ALL {
        let summary = match operator {
            Arithmetic::Add => "The sum, or a date or timestamp moved on by days or an interval.",
            Arithmetic::Subtract => "The difference. That of two dates is a count of days.",
            Arithmetic::Multiply => "The product.",
            Arithmetic::Divide => "The quotient: a rounded decimal of decimals, and else a double.",
            Arithmetic::Remainder => "The remainder, with the sign of `a`.",
        };
        family.spark(
            common::binary(operator, summary)
                .typed(move |binder, args| result_type(binder, operator, args, is_legacy))
                .range(move |site| {
                    common::range(operator, Some(site).filter(|it| !rounds(operator, it))?)
                })
                .fails(move |site| failure(operator, site))
                .fails_to_null(is_legacy)
                .kernel(move |site| kernel(operator, site, is_legacy)),
        );
    }
}

fn result_type(
    binder: &dyn Binder,
    operator: Arithmetic,
    args: &mut Vec<TypedExpr>,
    is_legacy: bool,
) -> Result<DataType> {
    let types = [0, 1].map(|at| plain(args[at].data_type()).clone());
    if types.iter().any(DataType::is_temporal) {
        return time_result_type(binder, operator, args);
    }
    let mut cast_each = |cast: &dyn Fn(TypedExpr) -> Result<TypedExpr>| -> Result<()> {
        args.iter_mut().try_for_each(|arg| cast(arg.clone()).map(|cast| *arg = cast))
    };
    let is_exact = |it: &DataType| digits_of_type(it).is_some() || it.is_null();
    if types.iter().any(DataType::is_decimal) && types.iter().all(is_exact) {
        cast_each(&decimals::with_fewest_digits)?;
        if types.iter().any(DataType::is_null) {
            *args = binder.unify(std::mem::take(args))?;
        }
        let [left, right] =
            [0, 1].map(|at| digits_of_type(args[at].data_type()).unwrap_or_default());
        return Ok(decimals::result_type(operator, left, right));
    }
    let texts = types.iter().filter(|it| it.is_string()).count();
    if texts == 2 && !is_legacy {
        return Err(Error::InvalidPlan("both operands are strings; cast one to a number".into()));
    }
    types
        .iter()
        .filter(|it| !it.is_string() && !it.is_null())
        .try_for_each(common::check_numeric)?;
    // In ANSI mode a string takes its type from the other operand, even on the way to a double.
    if texts > 0 && !is_legacy {
        *args = binder.unify(std::mem::take(args))?;
    }
    if operator == Arithmetic::Divide
        || args.iter().all(|arg| !arg.data_type().is_numeric())
        || texts > 0 && is_legacy
    {
        *args = args.iter().map(|arg| binder.cast(arg.clone(), &Float64)).collect::<Result<_>>()?;
    }
    *args = binder.unify(std::mem::take(args))?;
    Ok(plain(args[0].data_type()).clone())
}

fn time_result_type(
    binder: &dyn Binder,
    operator: Arithmetic,
    args: &mut Vec<TypedExpr>,
) -> Result<DataType> {
    let is_interval = |arg: &TypedExpr| matches!(arg.data_type(), Interval(_));
    if operator == Arithmetic::Add && is_interval(&args[0]) {
        args.swap(0, 1);
    }
    let has_hours = args[1].as_literal().filter(|_| is_interval(&args[1])).and_then(span_of);
    let has_hours = has_hours.is_some_and(|span| span.nanoseconds != 0);
    match [0, 1].map(|at| plain(args[at].data_type())) {
        [Date32, Interval(_)] if has_hours => {
            args[0] = binder.cast(args[0].clone(), &binder.timestamp_type())?;
        }
        [Timestamp(..), Timestamp(..) | Date32] | [Date32, Timestamp(..)] => {
            *args = binder.unify(std::mem::take(args))?;
            // Spark subtracts the times on the clock, so a day is 24 hours all year round.
            let clock =
                |arg: &TypedExpr| binder.cast(arg.clone(), &Timestamp(TimeUnit::Microsecond, None));
            *args = args.iter().map(clock).collect::<Result<_>>()?;
        }
        _ => {}
    }
    common::result_type(operator, args)
}

/// Whether a decimal result has fewer places than the exact one.
fn rounds(operator: Arithmetic, site: &CallSite<'_>) -> bool {
    let [left, right] = [0, 1].map(|at| places(site.args[at].data_type));
    let exact = if operator == Arithmetic::Multiply { left + right } else { left.max(right) };
    site.result.is_decimal() && (operator == Arithmetic::Divide || places(site.result) < exact)
}

fn places(data_type: &DataType) -> i32 {
    digits_of_type(data_type).map_or(0, |(_, places)| places)
}

fn failure(operator: Arithmetic, site: &CallSite<'_>) -> Failure {
    let divisor = site.args[1].constant.map(|constant| constant.value());
    match (site.result.is_floating(), rounds(operator, site)) {
        (true, _) if matches!(divisor, Some(Float(divisor)) if *divisor != 0.0) => Failure::Never,
        (true, _) | (_, true) if operator.divides() => Failure::BadValue,
        (_, true) => Failure::Overflow,
        _ => common::failure(operator, site),
    }
}

fn kernel(operator: Arithmetic, site: &CallSite<'_>, wraps: bool) -> Result<Kernel> {
    match (site.result, plain(site.args[1].data_type)) {
        _ if rounds(operator, site) => rounding(operator, site),
        (Timestamp(TimeUnit::Microsecond, _), Interval(_)) => on_the_calendar(operator, site),
        (Float32 | Float64, _) if operator.divides() => {
            let ieee = common::kernel(operator, site, wraps);
            Ok(Kernel::new(move |call| {
                let (divisor, divisors) = (call.args[1], call.args[1].floats());
                let zeros = match divisor.is_constant {
                    true => Bitmap::filled(call.cx, call.len, divisors[0] == 0.0),
                    false => Bitmap::mark(call.cx, divisors, |divisor| divisor == 0.0),
                };
                let zeros = call.validity.map(|valid| zeros.and(call.cx, valid)).unwrap_or(zeros);
                zeros.ones().try_for_each(|row| call.fail(row, Error::DivisionByZero))?;
                ieee.apply(call)
            }))
        }
        _ => Ok(common::kernel(operator, site, wraps)),
    }
}

/// Decimal arithmetic that computes the exact result in 256 bits, and rounds it once.
fn rounding(operator: Arithmetic, site: &CallSite<'_>) -> Result<Kernel> {
    let ([left, right], wanted) =
        ([0, 1].map(|at| places(site.args[at].data_type)), places(site.result));
    let exact = match operator {
        Arithmetic::Divide => wanted,
        Arithmetic::Multiply => left + right,
        _ => left.max(right),
    };
    let power =
        |exponent| wide_power_of_ten(exponent).ok_or_else(|| unsupported("quotients", site.result));
    let [for_left, for_right] = common::operand_shifts(operator, left, right, exact).map(power);
    let (for_left, for_right, dropped) = (for_left?, for_right?, power(exact - wanted)?);
    let data_type = site.result.clone();
    Kernel::by_row(site, move |a: i128, b: i128| {
        if b == 0 && operator.divides() {
            return Err(Error::DivisionByZero);
        }
        let result = || {
            let a = i256::from_i128(a).checked_mul(for_left)?;
            let b = i256::from_i128(b).checked_mul(for_right)?;
            match operator {
                Arithmetic::Add => rounded_quotient(a.checked_add(b)?, dropped),
                Arithmetic::Subtract => rounded_quotient(a.checked_sub(b)?, dropped),
                Arithmetic::Multiply => rounded_quotient(a.checked_mul(b)?, dropped),
                Arithmetic::Remainder => rounded_quotient(a.checked_rem(b)?, dropped),
                Arithmetic::Divide => rounded_quotient(a, b),
            }
        };
        let operation = operator.operation();
        result().ok_or_else(|| Error::Overflow { operation, data_type: data_type.clone() })
    })
}

/// A timestamp and a constant interval. Months and whole days move the clock, and the rest of the
/// interval is time that passes.
fn on_the_calendar(operator: Arithmetic, site: &CallSite<'_>) -> Result<Kernel> {
    let span = site.args[1].constant.and_then(span_of);
    let span =
        span.ok_or_else(|| Error::Unsupported("an interval is computed; give a constant".into()))?;
    let sign = if operator == Arithmetic::Add { 1 } else { -1 };
    let (months, time) = (sign * i64::from(span.months), sign * (span.nanoseconds / 1000));
    let (days, time) = (sign * i64::from(span.days) + time / DAY, time % DAY);
    let moved = move |clock: NaiveDateTime| {
        let (by_months, by_days) =
            (Months::new(months.unsigned_abs() as u32), Days::new(days.unsigned_abs()));
        let clock = if months < 0 {
            clock.checked_sub_months(by_months)
        } else {
            clock.checked_add_months(by_months)
        }?;
        if days < 0 { clock.checked_sub_days(by_days) } else { clock.checked_add_days(by_days) }
    };
    let zone = Zone::of(site.result)?;
    let instant = CallSite { args: site.args[..1].to_vec(), result: site.result };
    Kernel::by_row(&instant, move |instant: i64| -> Result<i64> {
        let clock = moved(zone.clock(instant)?).ok_or_else(out_of_range)?;
        Ok(zone.instant_near(clock, instant)? + time)
    })
}
