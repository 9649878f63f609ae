//! Rounding to some places: a half to the even digit, and all of a fraction up or down.

use std::cmp::Ordering;

use arrow::datatypes::DataType;
use photic_kernels::vector::int_bounds;
use photic_kernels::{Error, Result};

use super::decimals::{as_decimal, digits_of_type, spark_decimal};
use crate::compute::arithmetic::wrapped;
use crate::function::{CallSite, Kernel};
use crate::functions::arithmetic::check_numeric;
use crate::functions::family::Family;
use crate::registry::Param::{Any, Integer, Number};
use crate::registry::{Definition, Only};
use crate::scalar::Scalar;
use crate::typed::{TypedExpr, call_site};
use crate::types::{plain, power_of_ten};

#[derive(Clone, Copy)]
pub(super) enum Rounding {
    HalfEven,
    HalfUp,
    Up,
    Down,
}

pub(in crate::functions) fn define(family: &mut Family<'_>) {
    let wraps = family.is_legacy();
    family.spark(
        Definition::named(
            "bround",
            "`x` to a constant number of `places`. A half goes to the even digit.",
        )
        .takes([("x", Number), ("places", Integer)])
        .last_defaults_to(0)
        .simplifies(|_, args| without_places(args))
        .typed(|_, args| rounded_type(args))
        .fails_to_null(wraps)
        .kernel(move |site| kernel(site, Rounding::HalfEven, wraps)),
    );
    let to_places = |name, way| {
        let start = Definition::named(
            name,
            format!("`x` rounded {way} to a constant number of `places`, as a decimal."),
        );
        start
            .takes([("x", Any), ("places", Integer)])
            .only(["places"], Only::INT.not_null())
            .fails_to_null(wraps)
            .typed(|binder, args| {
                as_decimal(binder, &mut args[0])?;
                rounded_type(args)
            })
    };
    family.spark(
        to_places("ceil", "up")
            .aliases(["ceiling"])
            .kernel(move |site| kernel(site, Rounding::Up, wraps)),
    );
    family
        .spark(to_places("floor", "down").kernel(move |site| kernel(site, Rounding::Down, wraps)));
}

/// The places asked for. No number has digits beyond these bounds.
pub(in crate::functions) fn places(site: &CallSite<'_>) -> Result<i32> {
    Ok(site.args[1].required_integer("the number of places")?.clamp(-400, 400) as i32)
}

pub(in crate::functions) fn rounded_type(args: &[TypedExpr]) -> Result<DataType> {
    let from = plain(args[0].data_type());
    check_numeric(from)?;
    let wanted = places(&call_site(args, from))?;
    Ok(match digits_of_type(from).filter(|_| from.is_decimal()) {
        Some((whole, _)) if wanted < 0 => spark_decimal(whole.max(-wanted) + 1, 0),
        Some((whole, places)) => spark_decimal(whole + 1, places.min(wanted)),
        None => from.clone(),
    })
}

/// The result of a call whose places are NULL. It has the type for no places.
pub(in crate::functions) fn without_places(args: &[TypedExpr]) -> Result<Option<TypedExpr>> {
    let result = || rounded_type(&[args[0].clone(), TypedExpr::literal(0.into())]);
    let null = || Ok(TypedExpr::literal(Scalar::null(result()?)));
    args[1].as_literal().is_some_and(Scalar::is_null).then(null).transpose()
}

impl Rounding {
    /// `number` without its last `digits`.
    pub(super) fn shortened(self, number: i128, digits: i32) -> i128 {
        let unit = power_of_ten(digits.max(0));
        let (kept, rest) = unit.map_or((0, number), |unit| (number / unit, number % unit));
        let beside_half = unit.map_or(Ordering::Less, |unit| rest.abs().cmp(&(unit - rest.abs())));
        let goes_away = match self {
            Self::HalfEven => beside_half.is_gt() || beside_half.is_eq() && kept % 2 != 0,
            Self::HalfUp => beside_half.is_ge(),
            Self::Up => rest > 0,
            Self::Down => rest < 0,
        };
        kept + if goes_away { rest.signum() } else { 0 }
    }
}

/// The digits that a finite double prints as, and how many of them follow the point.
pub(super) fn printed_digits(float: f64) -> Option<(i128, i32)> {
    let text = format!("{float:e}");
    let (digits, exponent) = text.split_once('e')?;
    let after_first = digits.split_once('.').map_or(0, |(_, rest)| rest.len() as i32);
    Some((digits.replace('.', "").parse().ok()?, after_first - exponent.parse::<i32>().ok()?))
}

fn kernel(site: &CallSite<'_>, rounding: Rounding, wraps: bool) -> Result<Kernel> {
    let wanted = places(site)?;
    let Some((_, places)) = digits_of_type(site.args[0].data_type) else {
        return Kernel::by_row(site, move |x: f64, _: i64| {
            let rounded = printed_digits(x).and_then(|(digits, places)| {
                format!("{}e{}", rounding.shortened(digits, places - wanted), -places.min(wanted))
                    .parse()
                    .ok()
            });
            rounded.unwrap_or(x)
        });
    };
    let (zeros, data_type) = (power_of_ten((-wanted).max(0)), site.result.clone());
    let bounds = int_bounds(site.result).filter(|_| wraps && site.result.is_integer());
    Kernel::by_row(site, move |unscaled: i128, _: i64| {
        let rounded = match rounding.shortened(unscaled, places - wanted) {
            0 => Some(0),
            units => zeros.and_then(|zeros| units.checked_mul(zeros)),
        };
        let rounded = rounded.map(|int| bounds.as_ref().map_or(int, |bounds| wrapped(int, bounds)));
        rounded
            .ok_or_else(|| Error::Overflow { operation: "rounding", data_type: data_type.clone() })
    })
}
