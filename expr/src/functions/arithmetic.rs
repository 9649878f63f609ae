//! Arithmetic operators, with the result types that DataFusion gives them.

use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{
    DECIMAL32_MAX_PRECISION, DECIMAL64_MAX_PRECISION, DECIMAL128_MAX_PRECISION,
};
use photic_kernels::vector::Values;
use photic_kernels::{Error, Result};

use super::family::Family;
use crate::arithmetic::{Arithmetic, IntRange, magnitude, scaled};
use crate::compute::arithmetic::{Exact, floats};
use crate::compute::dates::{fixed_span, shift};
use crate::function::{CallSite, Failure, Kernel, Syntax};
use crate::registry::{Definition, DefinitionBuilder, Param};
use crate::typed::TypedExpr;
use crate::types::{digits, mismatch, plain, power_of_ten, units_per_day, unsupported};

/// The digits that a decimal quotient has after the point, beyond its dividend's. Arrow's choice.
const QUOTIENT_DIGITS: i32 = 4;

pub(super) fn define(family: &mut Family<'_>) {
    for operator in Arithmetic::ALL {
        let summary = match operator {
            Arithmetic::Add => "The sum, or a date or timestamp moved on by days or an interval.",
            Arithmetic::Subtract => "The difference. That of two dates is a count of days.",
            Arithmetic::Multiply => "The product.",
            Arithmetic::Divide => {
                "The quotient, truncated. That of decimals has four more places than `a`."
            }
            Arithmetic::Remainder => "The remainder, with the sign of `a`.",
        };
        family.datafusion(
            binary(operator, summary)
                .typed(move |_, args| result_type(operator, args))
                .range(move |site| range(operator, site))
                .fails(move |site| failure(operator, site))
                .kernel(move |site| Ok(kernel(operator, site, false))),
        );
    }

    let wraps = family.is_legacy();
    let negated = |site: &CallSite<'_>| scaled(site.args[0].range.clone()?, -1);
    family.all(
        unary("-", "The number with its sign changed.", negated, wraps)
            .syntax(Syntax::Prefix)
            .kernel(move |site| {
                let exact =
                    Exact::scaling("negation", -1, site.result, site.result_holds(negated(site)));
                Ok(if site.result.is_floating() {
                    on_floats(|x| -x)
                } else {
                    exact.wrapping(wraps).kernel()
                })
            }),
    );

    let unsigned = |site: &CallSite<'_>| Some(0..=magnitude(site.args[0].range.as_ref()?)?);
    family.all(unary("abs", "The number without its sign.", unsigned, wraps).kernel(move |site| {
        let exact = Exact::scaling("abs", 1, site.result, site.result_holds(unsigned(site)));
        Ok(if site.result.is_floating() {
            on_floats(f64::abs)
        } else {
            exact.wrapping(wraps).by_sign()
        })
    }));
}

pub(super) fn binary(operator: Arithmetic, summary: &str) -> DefinitionBuilder {
    let is_additive = matches!(operator, Arithmetic::Add | Arithmetic::Subtract);
    Definition::named(operator.symbol(), summary)
        .syntax(if is_additive { Syntax::Additive } else { Syntax::Multiplicative })
        .takes([("a", Param::Any), ("b", Param::Any)])
        .cost(if operator.divides() { 20 } else { 2 })
}

fn unary(
    name: &str,
    summary: &str,
    range: fn(&CallSite<'_>) -> Option<IntRange>,
    wraps: bool,
) -> DefinitionBuilder {
    Definition::named(name, summary)
        .takes([("x", Param::Number)])
        .typed(|_, args| {
            let data_type = plain(args[0].data_type());
            check_numeric(data_type).map(|()| data_type.clone())
        })
        .range(range)
        .fails(move |site| {
            match wraps || site.result.is_floating() || site.result_holds(range(site)) {
                true => Failure::Never,
                false => Failure::Overflow,
            }
        })
        .cost(2)
}

fn on_floats(each: impl Fn(f64) -> f64 + Copy + Send + Sync + 'static) -> Kernel {
    Kernel::dense(move |cx, args| Values::F64(cx.map(args[0].floats(), each).freeze()))
}

/// The kernel for a result that needs no rounding. With `wraps`, an integer never overflows.
pub(super) fn kernel(operator: Arithmetic, site: &CallSite<'_>, wraps: bool) -> Kernel {
    if site.result.is_floating() {
        let is_32 = *site.result == Float32;
        return Kernel::new(move |call| {
            Ok(floats(call.cx, operator, call.args, is_32, call.len).into())
        });
    }
    if !matches!(plain(site.args[1].data_type), Interval(_)) {
        let always_fits = site.result_holds(range(operator, site));
        let exact = Exact::new(operator, factors(operator, site), site.result, always_fits);
        return exact.wrapping(wraps).kernel();
    }
    match site.args[1].constant.and_then(|span| fixed_span(site.result, span)) {
        Some(units) => Exact::new(operator, [1, 1], site.result, false).with_right(units).kernel(),
        None => {
            let types = [0, 1].map(|at| site.args[at].data_type.clone());
            Kernel::new(move |call| shift(call.cx, &types, operator, call.args))
        }
    }
}

pub(super) fn range(operator: Arithmetic, site: &CallSite<'_>) -> Option<IntRange> {
    let factors = factors(operator, site);
    let [left, right] = [0, 1].map(|at| scaled(site.args[at].range.clone()?, factors[at]));
    operator.range(left?, right?)
}

pub(super) fn failure(operator: Arithmetic, site: &CallSite<'_>) -> Failure {
    match site.result.is_floating() || site.result_holds(range(operator, site)) {
        true => Failure::Never,
        false if operator.divides() => Failure::BadValue,
        false => Failure::Overflow,
    }
}

/// What the operands of exact arithmetic are multiplied by first, to line up their scales.
fn factors(operator: Arithmetic, site: &CallSite<'_>) -> [i128; 2] {
    if !site.result.is_decimal() {
        return [1, 1];
    }
    let scale = |data_type| digits(data_type).map_or(0, |(_, scale)| scale);
    let [left, right] = [0, 1].map(|at| scale(site.args[at].data_type));
    operand_shifts(operator, left, right, scale(site.result))
        .map(|shift| power_of_ten(shift).expect("type checking bounds the shifts"))
}

pub(super) fn check_numeric(data_type: &DataType) -> Result<()> {
    match data_type {
        Float32 | Float64 => Ok(()),
        _ if digits(data_type).is_some() => Ok(()),
        _ if data_type.is_numeric() || data_type.is_temporal() || data_type.is_null() => {
            Err(unsupported("such calculations", data_type))
        }
        _ => Err(mismatch("a number", data_type)),
    }
}

/// The type of the result, once `args` have been cast for it.
pub(super) fn result_type(operator: Arithmetic, args: &mut Vec<TypedExpr>) -> Result<DataType> {
    use Arithmetic::{Add, Subtract};
    if operator == Add && units_per_day(args[1].data_type()).is_some() {
        args.swap(0, 1);
    }
    let [left, right] = [0, 1].map(|at| plain(args[at].data_type()).clone());
    match (&left, operator, &right) {
        (Date32, Subtract, Date32) => return Ok(Int64),
        (Date32, Add | Subtract, days) if days.is_integer() => return Ok(Date32),
        (Date32 | Date64 | Timestamp(..), Add | Subtract, Interval(_)) => return Ok(left),
        (Timestamp(unit, _), Subtract, Timestamp(..)) if left == right => {
            return Ok(Duration(*unit));
        }
        (Timestamp(a, _), Add | Subtract, Duration(b)) if a == b => return Ok(left),
        (Null, _, other) | (other, _, Null) => check_numeric(other)?,
        // Text is the clearer mistake to report, as in a date plus a string.
        _ if right.is_string() => check_numeric(&right)?,
        _ => check_numeric(&left).and(check_numeric(&right))?,
    }
    match digits(&left).zip(digits(&right)) {
        Some((a, b)) if left.is_decimal() || right.is_decimal() => {
            for (arg, (precision, _)) in args.iter_mut().zip([a, b]) {
                if plain(arg.data_type()).is_integer() {
                    *arg = arg.clone().cast(&Decimal128(precision as u8, 0))?;
                }
            }
            decimal_result(operator, [&left, &right], a, b)
        }
        _ => {
            *args = TypedExpr::unify(std::mem::take(args))?;
            match args[0].data_type() {
                common if common.is_decimal() => result_type(operator, args),
                common => Ok(plain(common).clone()),
            }
        }
    }
}

/// Hive's rules, as Arrow applies them.
fn decimal_result(
    operator: Arithmetic,
    types: [&DataType; 2],
    (p1, s1): (i32, i32),
    (p2, s2): (i32, i32),
) -> Result<DataType> {
    let (decimal, most): (fn(u8, i8) -> DataType, _) = match types {
        [Decimal32(..), Decimal32(..)] => (Decimal32, DECIMAL32_MAX_PRECISION),
        [Decimal64(..), Decimal64(..)] => (Decimal64, DECIMAL64_MAX_PRECISION),
        _ => (Decimal128, DECIMAL128_MAX_PRECISION),
    };
    let (most, finer) = (i32::from(most), s1.max(s2));
    let (precision, scale) = match operator {
        Arithmetic::Add | Arithmetic::Subtract => (finer + (p1 - s1).max(p2 - s2) + 1, finer),
        Arithmetic::Multiply => (p1 + p2 + 1, s1 + s2),
        Arithmetic::Remainder => (finer + (p1 - s1).min(p2 - s2), finer),
        Arithmetic::Divide => {
            let scale = (s1 + QUOTIENT_DIGITS).min(most);
            ((p1 - s1 + s2 + scale).max(scale), scale)
        }
    };
    let shifts = operand_shifts(operator, s1, s2, scale);
    if scale.abs() > most || shifts.into_iter().any(|shift| power_of_ten(shift).is_none()) {
        return Err(Error::Unsupported(format!(
            "{} {operator} {} needs over {most} digits of scale; cast to a smaller scale first",
            types[0], types[1]
        )));
    }
    Ok(decimal(precision.clamp(1, most) as u8, scale as i8))
}

/// The powers of ten by which operands of scales `s1` and `s2` are multiplied, so that integer
/// arithmetic on them gives a result of scale `scale`.
pub(super) fn operand_shifts(operator: Arithmetic, s1: i32, s2: i32, scale: i32) -> [i32; 2] {
    match operator {
        Arithmetic::Multiply => [0, 0],
        Arithmetic::Divide => [(scale - s1 + s2).max(0), (s1 - s2 - scale).max(0)],
        _ => [scale - s1, scale - s2],
    }
}
