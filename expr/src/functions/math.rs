//! Rounding, powers and other functions of numbers.

use arrow::datatypes::DataType::*;
use arrow::datatypes::i256;
use photic_kernels::vector::int_bounds;
use photic_kernels::{Error, Result};

use super::arithmetic::check_numeric;
use super::family::Family;
use super::spark::decimals::{
    digits_of_type, parse_scaled, rounded_quotient, spark_decimal, wide_power_of_ten,
};
use super::spark::math::of_double;
use super::spark::rounding::{places, rounded_type, without_places};
use crate::compute::arithmetic::wrapped;
use crate::function::{CallSite, Failure, Kernel};
use crate::registry::{Definition, DefinitionBuilder, Param};
use crate::types::{plain, power_of_ten, unsupported};

/// A name, a summary and a body.
type OfDouble = (&'static str, &'static str, fn(f64) -> f64);

const OF_DOUBLES: [OfDouble; 15] = [
    ("acos", "The arc cosine, in radians.", f64::acos),
    ("asin", "The arc sine, in radians.", f64::asin),
    ("atan", "The arc tangent, in radians.", f64::atan),
    ("cbrt", "The cube root.", f64::cbrt),
    ("cos", "The cosine of `x` radians.", f64::cos),
    ("degrees", "`x` radians, in degrees.", f64::to_degrees),
    ("exp", "e to the power of `x`.", f64::exp),
    ("ln", "The natural logarithm.", f64::ln),
    ("log10", "The logarithm to base 10.", f64::log10),
    ("log2", "The logarithm to base 2.", f64::log2),
    ("radians", "`x` degrees, in radians.", f64::to_radians),
    ("signum", "1, 0 or -1, by the sign of `x`.", |x| if x == 0.0 { 0.0 } else { x.signum() }),
    ("sin", "The sine of `x` radians.", f64::sin),
    ("tan", "The tangent of `x` radians.", f64::tan),
    ("trunc", "`x` without its fraction.", f64::trunc),
];

pub(super) fn define(family: &mut Family<'_>) {
    // In Spark, the whole number that a float becomes is an integer.
    let keeps_floats = !family.flavor.is_spark();
    family.all(
        to_whole("ceil", "The least whole number that is not below `x`.", keeps_floats)
            .aliases(["ceiling"])
            .kernel(|site| whole_kernel(site, f64::ceil, |x, unit| -(-x).div_euclid(unit))),
    );
    family.all(
        to_whole("floor", "The greatest whole number that is not above `x`.", keeps_floats)
            .kernel(|site| whole_kernel(site, f64::floor, i128::div_euclid)),
    );
    let wraps = family.is_legacy();
    family.all(
        Definition::named(
            "round",
            "`x` to a constant number of `places`. Halves go away from zero.",
        )
        .takes([("x", Param::Number), ("places", Param::Integer)])
        .last_defaults_to(0)
        .simplifies(move |_, args| if keeps_floats { Ok(None) } else { without_places(args) })
        .typed(|_, args| rounded_type(args))
        .fails(|site| if site.result.is_floating() { Failure::Never } else { Failure::Overflow })
        .fails_to_null(wraps)
        .kernel(move |site| match site.result {
            Float32 | Float64 if keeps_floats => round_by_scaling(site),
            _ => round(site, wraps),
        }),
    );
    for (name, summary, function) in OF_DOUBLES {
        family.datafusion(of_double(name, summary).by_row(move |x: f64| function(x)));
    }
    family.datafusion(
        of_double("sqrt", "The square root. That of a negative number is an error.").by_row(
            |x: f64| {
                let negative = || {
                    Error::InvalidValue(
                        "a square root is taken of a negative number; guard it with CASE".into(),
                    )
                };
                if x < 0.0 { Err(negative()) } else { Ok(x.sqrt()) }
            },
        ),
    );
    family.datafusion(
        Definition::named("power", "`x` to the power of `y`, of floats.")
            .aliases(["pow"])
            .takes([("x", Param::Number), ("y", Param::Number)])
            .typed(|_, args| match args.iter().find(|arg| *plain(arg.data_type()) != Float64) {
                Some(other) => Err(unsupported("powers", other.data_type())),
                None => Ok(Float64),
            })
            .by_row(
                |x: f64, y: f64| {
                    if x == 0.0 && y < 0.0 { Err(Error::DivisionByZero) } else { Ok(x.powf(y)) }
                },
            ),
    );
    family.datafusion(
        of_double("isnan", "Whether `x` is NaN.")
            .returns(Boolean)
            .cannot_fail()
            .by_row(|x: f64| x.is_nan()),
    );
}

fn to_whole(name: &str, summary: &str, keeps_floats: bool) -> DefinitionBuilder {
    Definition::named(name, summary).takes([("x", Param::Number)]).cannot_fail().typed(
        move |_, args| {
            let from = plain(args[0].data_type());
            check_numeric(from)?;
            Ok(match digits_of_type(from).filter(|_| from.is_decimal()) {
                Some((whole, places)) => spark_decimal(whole + i32::from(places != 0), 0),
                None if keeps_floats => from.clone(),
                None => Int64,
            })
        },
    )
}

fn whole_kernel(
    site: &CallSite<'_>,
    of_float: impl Fn(f64) -> f64 + Send + Sync + 'static,
    of_exact: impl Fn(i128, i128) -> i128 + Send + Sync + 'static,
) -> Result<Kernel> {
    match digits_of_type(site.args[0].data_type) {
        Some((_, places)) => {
            let unit = power_of_ten(places).ok_or_else(negative_scale)?;
            Kernel::by_row(site, move |unscaled: i128| of_exact(unscaled, unit))
        }
        None if site.result.is_floating() => Kernel::by_row(site, move |x: f64| of_float(x)),
        None => Kernel::by_row(site, move |x: f64| of_float(x) as i64),
    }
}

fn negative_scale() -> Error {
    Error::Unsupported("a decimal has a negative scale; cast it to one of scale 0".into())
}

/// As DataFusion rounds a float, unless that would overflow.
fn round_by_scaling(site: &CallSite<'_>) -> Result<Kernel> {
    let (factor, is_single) = (10_f64.powi(places(site)?), *site.result == Float32);
    Kernel::by_row(site, move |x: f64, _: i64| {
        let rounded = match is_single {
            true => ((x as f32 * factor as f32).round() / factor as f32).into(),
            false => (x * factor).round() / factor,
        };
        if rounded.is_finite() { rounded } else { x * f64::from(factor >= 1.0 || !x.is_finite()) }
    })
}

fn round(site: &CallSite<'_>, wraps: bool) -> Result<Kernel> {
    let wanted = places(site)?;
    let Some((_, places)) = digits_of_type(site.args[0].data_type) else {
        // It is the digits that a double prints as that are rounded.
        return Kernel::by_row(site, move |x: f64, _: i64| {
            let rounded = parse_scaled(&format!("{x:e}"), wanted).flatten();
            rounded.and_then(|units| format!("{units}e{}", -wanted).parse().ok()).unwrap_or(x)
        });
    };
    let Some(dropped) = wide_power_of_ten((places - wanted).max(0)) else {
        return Kernel::by_row(site, |_: i128, _: i64| 0);
    };
    let (zeros, data_type) = (power_of_ten((-wanted).max(0)), site.result.clone());
    let bounds = int_bounds(site.result).filter(|_| wraps && site.result.is_integer());
    Kernel::by_row(site, move |unscaled: i128, _: i64| {
        let rounded = match rounded_quotient(i256::from_i128(unscaled), dropped) {
            Some(0) => Some(0),
            units => units.zip(zeros).and_then(|(units, zeros)| units.checked_mul(zeros)),
        };
        let rounded = rounded.map(|int| bounds.as_ref().map_or(int, |bounds| wrapped(int, bounds)));
        rounded.ok_or_else(|| Error::Overflow { operation: "round", data_type: data_type.clone() })
    })
}
