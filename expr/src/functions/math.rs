//! Rounding, powers and other functions of numbers.

use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::i256;
use photic_kernels::vector::{Bitmap, Values, int_bounds};
use photic_kernels::{Error, Result};

use super::arithmetic::check_numeric;
use super::family::Family;
use super::spark::decimals::{
    digits_of_type, parse_scaled, rounded_quotient, spark_decimal, wide_power_of_ten,
};
use crate::compute::arithmetic::wrapped;
use crate::function::{CallSite, Kernel};
use crate::registry::{Definition, DefinitionBuilder, Param};
use crate::typed::{TypedExpr, call_site};
use crate::types::{plain, power_of_ten};

pub(super) fn define(family: &mut Family<'_>) {
    family.spark(
        to_whole("ceil", "The least whole number that is not below `x`.")
            .aliases(["ceiling"])
            .kernel(|site| whole_kernel(site, f64::ceil, |x, unit| -(-x).div_euclid(unit))),
    );
    family.spark(
        to_whole("floor", "The greatest whole number that is not above `x`.")
            .kernel(|site| whole_kernel(site, f64::floor, i128::div_euclid)),
    );

    let wraps = family.is_legacy();
    family.spark(
        Definition::named(
            "round",
            "`x` to a constant number of `places`. Halves go away from zero.",
        )
        .takes([("x", Param::Number), ("places", Param::Integer)])
        .last_defaults_to(0)
        .typed(|_, args| rounded_type(args))
        .fails_to_null(wraps)
        .kernel(move |site| round(site, wraps)),
    );

    // Java's `StrictMath` and `libm` are both fdlibm, so they agree to the last bit. The system's
    // library does not.
    family.spark(
        Definition::named("exp", "e to the power of `x`.")
            .takes([("x", Param::Double)])
            .by_row(|x: f64| libm::exp(x)),
    );
    family.spark(
        Definition::named("pow", "`x` to the power of `y`.")
            .aliases(["power"])
            .takes([("x", Param::Double), ("y", Param::Double)])
            // C makes 1 of these, and Java NaN.
            .by_row(
                |x: f64, y: f64| {
                    if x.abs() == 1.0 && !y.is_finite() { f64::NAN } else { libm::pow(x, y) }
                },
            ),
    );
    family.spark(
        Definition::named("isnan", "Whether `x` is NaN. Never NULL.")
            .takes([("x", Param::Double)])
            .returns(Boolean)
            .handles_nulls()
            .cannot_fail()
            .cost(1)
            .kernel(|_| {
                Ok(Kernel::dense(|cx, args| {
                    let nans = Bitmap::mark(cx, args[0].floats(), f64::is_nan);
                    Values::Bool(
                        args[0].validity().map(|valid| nans.and(cx, valid)).unwrap_or(nans),
                    )
                }))
            }),
    );
}

fn to_whole(name: &str, summary: &str) -> DefinitionBuilder {
    Definition::named(name, summary).takes([("x", Param::Number)]).cannot_fail().typed(|_, args| {
        let from = plain(args[0].data_type());
        check_numeric(from)?;
        Ok(match digits_of_type(from).filter(|_| from.is_decimal()) {
            Some((whole, places)) => spark_decimal(whole + i32::from(places != 0), 0),
            None => Int64,
        })
    })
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
        None => Kernel::by_row(site, move |x: f64| of_float(x) as i64),
    }
}

fn negative_scale() -> Error {
    Error::Unsupported("a decimal has a negative scale; cast it to one of scale 0".into())
}

/// The places asked for. No number has digits beyond these bounds.
fn places(site: &CallSite<'_>) -> Result<i32> {
    Ok(site.args[1].required_integer("the number of places")?.clamp(-400, 400) as i32)
}

fn rounded_type(args: &[TypedExpr]) -> Result<DataType> {
    let from = plain(args[0].data_type());
    check_numeric(from)?;
    let wanted = places(&call_site(args, from))?;
    Ok(match digits_of_type(from).filter(|_| from.is_decimal()) {
        Some((whole, _)) if wanted < 0 => spark_decimal(whole.max(-wanted) + 1, 0),
        Some((whole, places)) => spark_decimal(whole + 1, places.min(wanted)),
        None => from.clone(),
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
