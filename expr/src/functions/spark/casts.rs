//! Spark's casts. Where Arrow's gives the same, it is the plain [`Op::Cast`], which pruning knows.

use std::sync::LazyLock;

use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::TimeUnit::{Microsecond, Millisecond, Nanosecond, Second};
use arrow::datatypes::i256;
use chrono::NaiveTime;
use photic_kernels::vector::{Flat, int_bounds};
use photic_kernels::{Error, Result, is_variant, sql_type};

use super::decimals::{parse_scaled, wide_power_of_ten};
use super::interval_casts::{to_interval, to_number};
use super::java::write_big_decimal;
use super::nested_casts::{nested_cast, no_cast, printed};
use super::parsing::{self, trimmed};
use super::printing::{self, Style};
use super::variant;
use crate::compute::arithmetic::wrapped;
use crate::compute::cast::convert;
use crate::compute::zone::{DAY, SECOND, Zone, micros, out_of_range};
use crate::function::{CallSite, Failure, Function, Kernel, Properties, Syntax, TextWriter};
use crate::interval_fields::IntervalFields;
use crate::op::Op;
use crate::registry::Binder;
use crate::scalar::Scalar;
use crate::type_names::{MONTHS, SECONDS};
use crate::typed::TypedExpr;
use crate::types::{cast_factor, digits, is_free_cast, plain, power_of_ten};

/// `CAST(value AS to)`, or with `is_try` `TRY_CAST`, which is ANSI's cast with NULL for its errors.
pub(crate) fn spark_cast(
    binder: &dyn Binder,
    value: TypedExpr,
    to: &DataType,
    is_legacy: bool,
    is_try: bool,
) -> Result<TypedExpr> {
    static ANSI: LazyLock<Function> = LazyLock::new(|| function("CAST", false, false));
    static TRY: LazyLock<Function> = LazyLock::new(|| function("TRY_CAST", false, true));
    static LEGACY: LazyLock<Function> = LazyLock::new(|| function("CAST", true, true));

    let from = plain(value.data_type()).clone();
    let wraps = is_legacy && !is_try;
    let again = |value, to: &DataType| spark_cast(binder, value, to, is_legacy, is_try);
    match (&from, to) {
        _ if from == *to => {}
        (Null, _) => return Ok(null_beside(value, to)),
        _ if is_variant(&from) => return variant::cast_from(binder, value, to, is_try),
        _ if is_variant(to) => return variant::cast_to(binder, value),
        _ if from.is_nested() => return nested_cast(binder, value, to, is_try),
        (Timestamp(..), Timestamp(..)) if cast_factor(&from, to).is_some() => {}
        _ if let Some(usual) = usual_type(&from) => return again(value.cast(&usual)?, to),
        _ if let Some(usual) = usual_type(to) => return again(value, &usual)?.cast(to),
        (Duration(_) | Interval(_), _) if to.is_string() => {
            return printed(binder, value, is_try)?.cast(to);
        }
        (Duration(_) | Interval(_), _) if digits(to).is_some() => {
            return to_number(value, to, is_try);
        }
        (_, Duration(Second))
            if from.is_integer() || matches!(from, Duration(Millisecond | Microsecond)) =>
        {
            return to_interval(binder, value, IntervalFields::DAY, is_try);
        }
        // With ANSI mode off, these have a cast that gives nothing.
        (Date32, _) if wraps && (to.is_numeric() || *to == Boolean) => {
            return Ok(null_beside(value, to));
        }
        _ => {}
    }
    if is_as_in_arrow(&from, to, wraps) {
        let cast = TypedExpr::call(Op::Cast(to.clone()), vec![value.clone()])?;
        let must_give_null = (is_try || is_legacy) && cast.root_failure() != Failure::Never;
        return if must_give_null {
            TypedExpr::call(Op::TryCast(to.clone()), vec![value])
        } else {
            Ok(cast)
        };
    }
    // Spark makes a text of any bytes and of any year, so our errors there are never made NULLs.
    let function = if from.is_binary() || from.is_temporal() && to.is_string() {
        &ANSI
    } else if is_try {
        &TRY
    } else if is_legacy {
        &LEGACY
    } else {
        &ANSI
    };
    let cast = TypedExpr::new(Op::Call(Function::clone(function)), vec![value], to.clone());
    function.prepare(&cast.call_site())?;
    // A comparison prunes only if it has a constant, and most dates are written as text.
    Ok(if cast.args()[0].as_literal().is_some() { cast.folded() } else { cast })
}

/// NULL, unless computing `value` fails, as `raise_error` does.
fn null_beside(value: TypedExpr, to: &DataType) -> TypedExpr {
    let null = TypedExpr::literal(Scalar::null(to.clone()));
    if !value.can_fail() {
        return null.computed_from(&value);
    }
    let is_null = TypedExpr::new(Op::IsNull, vec![value], Boolean);
    TypedExpr::new(Op::Case, vec![is_null, null.clone(), null], to.clone())
}

/// Spark's type for one of Arrow's that it lacks.
fn usual_type(data_type: &DataType) -> Option<DataType> {
    Some(match data_type {
        Timestamp(unit, zone) if *unit != Microsecond => Timestamp(Microsecond, zone.clone()),
        Date64 => Date32,
        Float16 => Float32,
        FixedSizeBinary(_) => Binary,
        Duration(Nanosecond) => SECONDS,
        Interval(_) if *data_type != MONTHS => MONTHS,
        _ => return None,
    })
}

fn function(name: &str, is_legacy: bool, fails_to_null: bool) -> Function {
    let properties = Properties { syntax: Syntax::Cast, fails_to_null, ..Properties::named(name) };
    properties.with_kernel(move |site| kernel(site, is_legacy))
}

fn is_as_in_arrow(from: &DataType, to: &DataType, wraps: bool) -> bool {
    match (from, to) {
        (Null, _) => true,
        _ if from == to || is_free_cast(from, to) => true,
        (Date32 | Timestamp(..), Timestamp(..)) => cast_factor(from, to).is_some(),
        (Timestamp(..), Date32) | (Duration(_), Duration(_)) => true,
        (Boolean, _) => to.is_integer() || to.is_floating() || to.is_string(),
        (Float32 | Float64, _) => to.is_floating() || *to == Boolean,
        _ if from.is_integer() && (to.is_floating() || to.is_string() || *to == Boolean) => true,
        _ if from.is_decimal() && to.is_string() => !wraps,
        _ => digits(from).is_some() && (to.is_decimal() || to.is_integer() && !wraps),
    }
}

fn kernel(site: &CallSite<'_>, is_legacy: bool) -> Result<Kernel> {
    let (from, to) = (plain(site.args[0].data_type), site.result);
    let places = |data_type| digits(data_type).map_or(0, |(_, places)| places);
    let (from_places, to_places) = (places(from), places(to));
    let bounds = int_bounds(to).unwrap_or(0..=0);
    let narrow = move |int: i128| if is_legacy { wrapped(int, &bounds) } else { int };
    let (from_zone, to_zone) = (Zone::of(from)?, Zone::of(to)?);
    let data_type = to.clone();
    let overflow = move || Error::Overflow { operation: "a cast", data_type: data_type.clone() };
    match (from, to) {
        _ if from.is_string() => from_text(site, is_legacy),
        _ if from.is_binary() && to.is_string() => {
            Kernel::by_row(site, |out: &mut TextWriter, bytes: &[u8]| {
                super::spelling::as_text(bytes).map(|text| out.push(text))
            })
        }
        _ if to.is_string() => to_text(site),
        (_, Binary | LargeBinary | BinaryView) if is_legacy && from.is_signed_integer() => {
            let spare = 8 - from.primitive_width().unwrap_or(8);
            Kernel::by_row(site, move |out: &mut TextWriter, int: i64| {
                out.push(&int.to_be_bytes()[spare..])
            })
        }
        (Boolean, Timestamp(Microsecond, Some(_))) if is_legacy => {
            Kernel::by_row(site, |bit: bool| i64::from(bit))
        }
        (Timestamp(Microsecond, Some(_)), Boolean) if is_legacy => {
            Kernel::by_row(site, |time: i64| time != 0)
        }
        (Boolean, _) if to.is_decimal() => {
            let one = power_of_ten(to_places).unwrap_or(0);
            Kernel::by_row(site, move |bit: bool| if bit { one } else { 0 })
        }
        (Float32 | Float64, _) if to.is_decimal() => Kernel::by_row(site, move |float: f64| {
            // It is the digits that a double prints as that are rounded. NaN and infinity are NULL.
            parse_scaled(&format!("{float:e}"), to_places).map(|it| it.ok_or_else(&overflow))
        }),
        (Float32 | Float64, Int8 | Int16 | Int32 | Int64) => {
            let is_64 = *to == Int64;
            Kernel::by_row(site, move |float: f64| match is_legacy {
                // Java saturates to an `int` or a `long`, and then drops bits.
                true => {
                    Ok(narrow(if is_64 { (float as i64).into() } else { (float as i32).into() }))
                }
                false if float.abs() <= i64::MAX as f64 => Ok(i128::from(float as i64)),
                false => Err(overflow()),
            })
        }
        _ if digits(from).is_some() && to.is_integer() => {
            let unit = power_of_ten(from_places).unwrap_or(1);
            Kernel::by_row(site, move |unscaled: i128| narrow(unscaled / unit))
        }
        (_, Boolean) if from.is_decimal() => Kernel::by_row(site, |unscaled: i128| unscaled != 0),
        (_, Float32 | Float64) if from.is_decimal() => {
            let (from, is_32) = (from.clone(), *to == Float32);
            let by_digits = Kernel::by_row(site, move |unscaled: i128| {
                parsing::float(&format!("{unscaled}e{}", -from_places), is_32)
            })?;
            Ok(Kernel::new(move |call| {
                let short = || convert(call.cx, &call.args[0].flat.values, &from, &Float64);
                let floats = if is_32 { None } else { short() };
                floats.map_or_else(|| by_digits.apply(call), |floats| Ok(Flat::from(floats)))
            }))
        }
        (Date32, Timestamp(Microsecond, _)) => Kernel::by_row(site, move |days: i64| {
            Zone::default()
                .at_same_time_in(to_zone, days.checked_mul(DAY).ok_or_else(out_of_range)?)
        }),
        (Timestamp(Microsecond, _), Timestamp(Microsecond, _)) => {
            Kernel::by_row(site, move |time: i64| from_zone.at_same_time_in(to_zone, time))
        }
        // A number stands for seconds since 1970.
        (Timestamp(Microsecond, Some(_)), Float32 | Float64) => {
            Kernel::by_row(site, |time: i64| time as f64 / SECOND as f64)
        }
        (Timestamp(Microsecond, Some(_)), _) if to.is_decimal() => {
            Kernel::by_row(site, move |time: i64| {
                let seconds = time as f64 / SECOND as f64;
                parse_scaled(&format!("{seconds:e}"), to_places).flatten().ok_or_else(&overflow)
            })
        }
        (Float32 | Float64, Timestamp(Microsecond, Some(_))) => {
            Kernel::by_row(site, move |seconds: f64| {
                let time = seconds * SECOND as f64;
                let fits = seconds.is_finite() && (is_legacy || time.abs() <= i64::MAX as f64);
                if fits { Ok(time as i64) } else { Err(overflow()) }
            })
        }
        (_, Timestamp(Microsecond, Some(_))) if from.is_decimal() => {
            let unit = wide_power_of_ten(from_places).unwrap_or(i256::ONE);
            Kernel::by_row(site, move |seconds: i128| {
                (i256::from_i128(seconds) * i256::from(SECOND) / unit).as_i128() as i64
            })
        }
        (Timestamp(Microsecond, Some(_)), _) if to.is_integer() => {
            Kernel::by_row(site, |time: i64| time.div_euclid(SECOND))
        }
        (_, Timestamp(Microsecond, Some(_))) if from.is_integer() => {
            Kernel::by_row(site, |seconds: i64| seconds.saturating_mul(SECOND))
        }
        _ => Err(no_cast(from, to)),
    }
}

fn from_text(site: &CallSite<'_>, is_legacy: bool) -> Result<Kernel> {
    let (to, data_type) = (site.result, site.result.clone());
    let invalid = move |text: &str| {
        let cause = format!("cannot cast '{text}' to {}", sql_type(&data_type));
        Error::InvalidValue(format!("{cause}; use TRY_CAST to get NULL for such values"))
    };
    macro_rules! parsed {
        ($parse:expr) => {
            Kernel::by_row(site, move |text: &str| {
                $parse(trimmed(text)).ok_or_else(|| invalid(text))
            })
        };
    }
    match to {
        Boolean => parsed!(parsing::boolean),
        Float32 => parsed!(|text| parsing::float(text, true)),
        Float64 => parsed!(|text| parsing::float(text, false)),
        Date32 => {
            parsed!(|text| Some(micros(parsing::date(text)?.0.and_time(NaiveTime::MIN)) / DAY))
        }
        // A timestamp without a zone ignores the one that its text names.
        Timestamp(Microsecond, None) => parsed!(|text| Some(micros(parsing::timestamp(text)?.0))),
        Timestamp(Microsecond, Some(_)) => {
            let session = Zone::of(to)?;
            parsed!(|text| {
                let (time, zone) = parsing::timestamp(text)?;
                zone.unwrap_or(session).instant(time).ok()
            })
        }
        Time64(Microsecond) => parsed!(parsing::time_of_day),
        _ if to.is_integer() => parsed!(|text| parsing::integer(text, is_legacy)),
        _ if let Some((_, places)) = digits(to) => parsed!(|text| parse_scaled(text, places)?),
        _ => Err(no_cast(&Utf8, to)),
    }
}

fn to_text(site: &CallSite<'_>) -> Result<Kernel> {
    let from = plain(site.args[0].data_type);
    if let Some((_, places @ 0..)) = digits(from) {
        return Kernel::by_row(site, move |out: &mut TextWriter, unscaled: i128| {
            write_big_decimal(out, unscaled, places as usize);
        });
    }
    printing::kernel(from, Style { zone: Zone::of(from)?, ..Style::default() }, Vec::new())
        .ok_or_else(|| no_cast(from, site.result))
}
