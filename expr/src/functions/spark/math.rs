//! Functions of numbers. Outside its domain a logarithm is NULL, and any other function NaN.

use std::f64::consts::{E, LN_2, PI};

use arrow::datatypes::DataType::*;
use photic_kernels::vector::{Bitmap, Values};
use photic_kernels::{Error, Result};

use super::intervals::{from_units, in_like_units, in_units};
use crate::function::{Kernel, Row, Syntax, TextWriter};
use crate::functions::family::Family;
use crate::interval_fields::IntervalFields;
use crate::registry::Param::{self, Any, Double, Integer, Long, Text};
use crate::registry::{Binder, Definition, DefinitionBuilder};
use crate::typed::TypedExpr;
use crate::types::{mismatch, plain};

/// A name, a summary and a body.
type OfDouble = (&'static str, &'static str, fn(f64) -> f64);

/// Java's `StrictMath` and `libm` are both fdlibm, so they agree to the last bit. The system's
/// library does not.
const OF_DOUBLES: [OfDouble; 23] =
    [
        ("acos", "The arc cosine, in radians.", libm::acos),
        ("acosh", "The inverse hyperbolic cosine.", |x| {
            if x < 1.0 { f64::NAN } else { libm::acosh(x) }
        }),
        ("asin", "The arc sine, in radians.", libm::asin),
        ("asinh", "The inverse hyperbolic sine.", libm::asinh),
        ("atan", "The arc tangent, in radians.", libm::atan),
        ("atanh", "The inverse hyperbolic tangent.", |x| 0.5 * (libm::log1p(x) - libm::log1p(-x))),
        ("cbrt", "The cube root.", libm::cbrt),
        ("cos", "The cosine of `x` radians.", libm::cos),
        ("cosh", "The hyperbolic cosine.", libm::cosh),
        ("cot", "The cotangent of `x` radians.", |x| 1.0 / libm::tan(x)),
        ("csc", "The cosecant of `x` radians.", |x| 1.0 / libm::sin(x)),
        ("degrees", "`x` radians, in degrees.", f64::to_degrees),
        ("exp", "e to the power of `x`.", libm::exp),
        ("expm1", "`exp(x) - 1`, with all the digits of a small result.", libm::expm1),
        ("radians", "`x` degrees, in radians.", f64::to_radians),
        ("rint", "The nearest whole number. A half goes to the even one.", f64::round_ties_even),
        ("sec", "The secant of `x` radians.", |x| 1.0 / libm::cos(x)),
        ("sin", "The sine of `x` radians.", libm::sin),
        ("sinh", "The hyperbolic sine.", libm::sinh),
        ("sqrt", "The square root.", f64::sqrt),
        ("tan", "The tangent of `x` radians.", libm::tan),
        ("tanh", "The hyperbolic tangent.", libm::tanh),
        ("trunc", "`x` without its fraction.", f64::trunc),
    ];

/// Each with the number above which it is defined.
const LOGARITHMS: [(OfDouble, f64); 5] = [
    (("ln", "The natural logarithm.", libm::log), 0.0),
    (("log", "The natural logarithm.", libm::log), 0.0),
    (("log10", "The logarithm to base 10.", libm::log10), 0.0),
    (("log2", "The logarithm to base 2.", |x| libm::log(x) / LN_2), 0.0),
    (("log1p", "`ln(1 + x)`, with all the digits of a small result.", libm::log1p), -1.0),
];

pub(in crate::functions) fn define(family: &mut Family<'_>) {
    for (name, summary, function) in OF_DOUBLES {
        family.spark(of_double(name, summary).by_row(move |x: f64| function(x)));
    }
    for ((name, summary, function), limit) in LOGARITHMS {
        family.spark(
            of_double(name, summary)
                .by_row(move |x: f64| if x <= limit { None } else { Some(function(x)) }),
        );
    }
    let of_two = |name, summary, [a, b]: [_; 2]| {
        Definition::named(name, summary).takes([(a, Double), (b, Double)])
    };
    family.spark(of_two("log", "The logarithm to a `base`.", ["base", "x"]).by_row(
        |base: f64, x: f64| {
            if base <= 0.0 || x <= 0.0 { None } else { Some(libm::log(x) / libm::log(base)) }
        },
    ));
    family.spark(
        of_two("atan2", "The angle of the point (`x`, `y`), in radians.", ["y", "x"])
            .by_row(|y: f64, x: f64| libm::atan2(y + 0.0, x + 0.0)),
    );
    family.spark(
        of_two("hypot", "`sqrt(x * x + y * y)`.", ["x", "y"])
            .by_row(|x: f64, y: f64| libm::hypot(x, y)),
    );
    // C makes 1 of these, and Java NaN.
    let power =
        |x: f64, y: f64| if x.abs() == 1.0 && !y.is_finite() { f64::NAN } else { libm::pow(x, y) };
    family.spark(
        of_two("pow", "`x` to the power of `y`.", ["x", "y"]).aliases(["power"]).by_row(power),
    );
    for (name, summary, value) in [("e", "Euler's number.", E), ("pi", "The number π.", PI)] {
        family.spark(
            Definition::named(name, summary)
                .expands(move |_, _| Ok(TypedExpr::literal(value.into()))),
        );
    }
    family.spark(
        of_double("isnan", "Whether `x` is NaN. Never NULL.")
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
    family.spark(
        Definition::named("signum", "1, 0 or -1, by the sign of a number or an interval.")
            .aliases(["sign"])
            .takes([("x", Any)])
            .typed(|binder, args| as_doubles(binder, args).map(|()| Float64))
            .by_row(|x: f64| if x == 0.0 { x } else { x.signum() }),
    );
    for (name, summary, syntax) in [
        ("-", "An interval the other way.", Syntax::Prefix),
        ("abs", "An interval without its sign.", Syntax::Call),
    ] {
        let start =
            Definition::named(name, summary).syntax(syntax).takes([("interval", Param::Interval)]);
        family.spark(start.only_if(|args| args[0].data_type().is_temporal()).expands(
            move |binder, mut args| {
                let (data_type, fields) = (args[0].data_type().clone(), args[0].fields());
                if fields == Some(IntervalFields::CALENDAR) {
                    return match syntax {
                        Syntax::Prefix => {
                            binder.call("*", vec![args.remove(0), TypedExpr::literal((-1).into())])
                        }
                        _ => Err(mismatch(
                            "an interval of months, or one of days and time",
                            &data_type,
                        )),
                    };
                }
                let units = binder.call(name, vec![in_units(binder, args.remove(0))?])?;
                from_units(binder, units, &data_type).map(|it| it.with_fields(fields))
            },
        ));
    }
    family.spark(
        Definition::named("factorial", "The product of 1 to `n`, or NULL unless `n` is 0 to 20.")
            .takes([("n", Integer)])
            .by_row(|n: i64| (0..=20).contains(&n).then(|| (1..=n).product::<i64>())),
    );
    family.spark(
        Definition::named("width_bucket", "Which of `count` equal parts of a range holds `x`, from 1. Below it is 0, and beyond it `count + 1`.")
            .takes([("x", Any), ("start", Any), ("end", Any), ("count", Long)])
            .typed(|binder, args| as_doubles(binder, &mut args[..3]).map(|()| Int64))
            .of_rows(bucket),
    );
    family.spark(
        Definition::named("bin", "The binary digits of `n`, in two's complement.")
            .takes([("n", Long)])
            .returns(Utf8)
            .by_row(|out: &mut TextWriter, n: i64| write!(out, "{n:b}")),
    );
    let wraps = family.is_legacy();
    family.spark(
        Definition::named("conv", "`digits` in the base `from`, written in the base `to`. They are unsigned, unless `to` is negative.")
            .takes([("digits", Text), ("from", Integer), ("to", Integer)])
            .by_row(move |out: &mut TextWriter, digits: &str, from: i64, to: i64| convert_base(out, digits, from, to, wraps)),
    );
}

/// An interval becomes its count of units.
fn as_doubles(binder: &dyn Binder, args: &mut [TypedExpr]) -> Result<()> {
    for (number, arg) in in_like_units(binder, args.to_vec())?.into_iter().zip(args) {
        *arg = match plain(number.data_type()) {
            it if it.is_numeric() || it.is_string() || it.is_null() => {
                binder.cast(number, &Float64)?
            }
            other => return Err(mismatch("a number", other)),
        };
    }
    Ok(())
}

fn bucket(row: Row<'_>) -> Option<i64> {
    let ([x, start, end], count) = ([0, 1, 2].map(|at| row.float(at)), row.long(3));
    if count <= 0
        || count == i64::MAX
        || x.is_nan()
        || start == end
        || !start.is_finite()
        || !end.is_finite()
    {
        return None;
    }
    let [x, start, end] = if start < end { [x, start, end] } else { [-x, -start, -end] };
    let within = ((count as f64 * (x - start) / (end - start)) as i64).wrapping_add(1);
    Some(if x < start {
        0
    } else if x >= end {
        count + 1
    } else {
        within
    })
}

fn convert_base(
    out: &mut TextWriter,
    text: &str,
    from: i64,
    to: i64,
    wraps: bool,
) -> Result<Option<()>> {
    let text = text.trim_matches(' ');
    if text.is_empty() || !(2..=36).contains(&from) || !(2..=36).contains(&to.unsigned_abs()) {
        return Ok(None);
    }
    let (mut is_negative, base) = (text.starts_with('-'), to.unsigned_abs());
    let mut digits =
        text[usize::from(is_negative)..].chars().map_while(|it| it.to_digit(from as u32));
    let number = digits
        .try_fold(0_u64, |all, digit| all.checked_mul(from as u64)?.checked_add(digit.into()));
    let overflow = Error::Overflow { operation: "conv", data_type: UInt64 };
    let mut number = number.or(wraps.then_some(u64::MAX)).ok_or(overflow)?;
    let has_top_bit = number.cast_signed() < 0;
    if is_negative && to > 0 {
        number = if has_top_bit { u64::MAX } else { number.wrapping_neg() };
    } else if has_top_bit && to < 0 {
        (number, is_negative) = (number.wrapping_neg(), true);
    }
    let places = std::iter::successors(Some(number), |rest| Some(rest / base).filter(|it| *it > 0));
    let digits: Vec<_> = places.filter_map(|it| char::from_digit((it % base) as u32, 36)).collect();
    out.push(if is_negative && to < 0 { "-" } else { "" });
    out.push_chars(digits.into_iter().rev().map(|it| it.to_ascii_uppercase()));
    Ok(Some(()))
}

pub(in crate::functions) fn of_double(name: &str, summary: &str) -> DefinitionBuilder {
    Definition::named(name, summary).takes([("x", Param::Double)])
}
