//! Arithmetic operators, as Spark has them.
//!
//! Where Spark's result needs no rounding, it is the common kernel that computes it.

use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::i256;
use photic_kernels::vector::Value::Float;
use photic_kernels::vector::{Bitmap, int_bounds};
use photic_kernels::{Error, Result};

use super::decimals::{self, digits_of_type, wide_power_of_ten};
use super::intervals;
use super::rounded_decimals::{self, places};
use crate::arithmetic::Arithmetic;
use crate::compute::arithmetic::wrapped;
use crate::function::{CallSite, Failure, Kernel, Syntax};
use crate::functions::arithmetic as common;
use crate::functions::family::Family;
use crate::op::Op;
use crate::registry::Param::Any;
use crate::registry::{Binder, Definition, DefinitionBuilder, Reading};
use crate::typed::TypedExpr;
use crate::types::{mismatch, plain, unsupported};

pub(in crate::functions) fn define(family: &mut Family<'_>) {
    let is_legacy = family.is_legacy();
    for operator in Arithmetic::ALL {
        let (twin, summary) = match operator {
            Arithmetic::Add => {
                ("try_add", "The sum, or a date or timestamp moved on by days or an interval.")
            }
            Arithmetic::Subtract => {
                ("try_subtract", "The difference. That of two times is an interval.")
            }
            Arithmetic::Multiply => ("try_multiply", "The product."),
            Arithmetic::Divide => {
                ("try_divide", "The quotient: a rounded decimal of decimals, and else a double.")
            }
            Arithmetic::Remainder => ("try_mod", "The remainder, with the sign of `a`."),
        };
        let own = common::binary(operator, summary);
        let own = if operator == Arithmetic::Remainder { own.aliases(["mod"]) } else { own };
        family.spark(finish(own, operator, is_legacy, false));
        let twin =
            || Definition::named(twin, format!("`a {operator} b`, or NULL where that fails."));
        let tried = finish(twin().takes([("a", Any), ("b", Any)]), operator, is_legacy, true);
        family.spark(twin().takes([("a", Any), ("b", Any)]).expands(move |binder, args| {
            let are_numbers = args.iter().all(|it| plain(it.data_type()).is_numeric());
            let call = tried.call(binder, args)?;
            // Unless both are numbers, Spark makes the failures of the operands NULL too.
            if are_numbers { Ok(call) } else { binder.apply(Op::Try, vec![call]) }
        }));
    }
    family.spark(
        Definition::named("div", "The whole part of the quotient, as a `BIGINT`.")
            .syntax(Syntax::Multiplicative)
            .takes([("a", Any), ("b", Any)])
            .reading(Reading::Backward)
            .typed(move |binder, args| {
                // Only ANSI mode reads a text as an integer, and only beside one.
                if args.iter().any(|it| plain(it.data_type()).is_string())
                    && (is_legacy || !args.iter().any(|it| plain(it.data_type()).is_integer()))
                {
                    return Err(mismatch("an integer or a decimal", &Utf8));
                }
                let numbers = intervals::in_like_units(binder, std::mem::take(args))?
                    .into_iter()
                    .map(|it| match it.data_type() {
                        text if plain(text).is_string() || text.is_null() => {
                            binder.cast(it, &Int64)
                        }
                        _ => Ok(it),
                    });
                *args = numbers.collect::<Result<_>>()?;
                let inexact = args.iter().find(|it| digits_of_type(it.data_type()).is_none());
                inexact.map_or(Ok(Int64), |it| {
                    Err(mismatch("an integer or a decimal", it.data_type()))
                })
            })
            .fails_to_null(is_legacy)
            .kernel(move |site| whole_quotient(site, is_legacy)),
    );
    family.spark(
        Definition::named("pmod", "The remainder, which is not negative unless `b` is.")
            .takes([("a", Any), ("b", Any)])
            .typed(move |binder, args| result_type(binder, Arithmetic::Remainder, args, is_legacy))
            .fails_to_null(is_legacy)
            .reading(Reading::Backward)
            .kernel(positive_remainder),
    );
    family.spark(
        Definition::named("negative", "`-x`.")
            .takes([("x", Any)])
            .expands(|binder, args| binder.call("-", args)),
    );
    family.spark(Definition::named("positive", "`+x`, which is `x`.").takes([("x", Any)]).expands(
        |binder, mut args| match plain(args[0].data_type()) {
            Duration(_) | Interval(_) => Ok(args.remove(0)),
            number if number.is_numeric() => Ok(args.remove(0)),
            text if text.is_string() || text.is_null() => binder.cast(args.remove(0), &Float64),
            other => Err(mismatch("a number", other)),
        },
    ));
}

fn finish(
    start: DefinitionBuilder,
    operator: Arithmetic,
    is_legacy: bool,
    is_try: bool,
) -> Definition {
    let of_times = intervals::Operator::new(operator, is_legacy);
    start
        .simplifies(move |binder, args| {
            let product =
                (operator == Arithmetic::Divide).then(|| as_product(binder, args, is_legacy));
            product.flatten().map_or_else(|| of_times.call(binder, args), |it| Ok(Some(it)))
        })
        .typed(move |binder, args| result_type(binder, operator, args, is_legacy))
        .reading(if operator.divides() { Reading::Backward } else { Reading::Usual })
        .range(move |site| common::range(operator, Some(site).filter(|it| !rounds(operator, it))?))
        .fails(move |site| failure(operator, site))
        .fails_to_null(is_legacy || is_try)
        .kernel(move |site| kernel(operator, site, is_legacy && !is_try))
}

fn as_product(binder: &dyn Binder, args: &[TypedExpr], is_legacy: bool) -> Option<TypedExpr> {
    let mut args =
        args.iter().all(|it| digits_of_type(it.data_type()).is_some()).then(|| args.to_vec())?;
    let result = result_type(binder, Arithmetic::Divide, &mut args, is_legacy).ok()?;
    rounded_decimals::as_product(binder, &args, &result)
}

/// Brings the two operands' digits to one scale.
fn aligned(site: &CallSite<'_>) -> Result<impl Fn(i128, i128) -> [i256; 2] + use<>> {
    let scales = [0, 1].map(|at| places(site.args[at].data_type));
    let factors = scales.map(|own| wide_power_of_ten(scales[0].max(scales[1]) - own));
    let [Some(left), Some(right)] = factors else {
        return Err(unsupported("quotients", site.result));
    };
    Ok(move |a, b| [i256::from_i128(a) * left, i256::from_i128(b) * right])
}

fn whole_quotient(site: &CallSite<'_>, wraps: bool) -> Result<Kernel> {
    let aligned = aligned(site)?;
    // The quotient of decimals wraps around even in ANSI mode.
    let wraps = wraps || site.args.iter().any(|arg| plain(arg.data_type).is_decimal());
    Kernel::by_row(site, move |a: i128, b: i128| {
        let [a, b] = aligned(a, b);
        let quotient = a.checked_div(b).ok_or(Error::DivisionByZero)?.as_i128();
        Result::Ok(if wraps { i128::from(quotient as i64) } else { quotient })
    })
}

fn positive_remainder(site: &CallSite<'_>) -> Result<Kernel> {
    if site.result.is_floating() {
        let rounded =
            if *site.result == Float32 { |x: f64| f64::from(x as f32) } else { |x: f64| x };
        return Kernel::by_row(site, move |a: f64, b: f64| match a % b {
            _ if b == 0.0 => Err(Error::DivisionByZero),
            rest if rest < 0.0 => Ok(rounded(rest + b) % b),
            rest => Ok(rest),
        });
    }
    let (aligned, bounds) =
        (aligned(site)?, int_bounds(site.result).filter(|_| matches!(site.result, Int32 | Int64)));
    Kernel::by_row(site, move |a: i128, b: i128| {
        let [a, b] = aligned(a, b);
        let rest = a.checked_rem(b).ok_or(Error::DivisionByZero)?;
        // Java's sum wraps around in an `int` or a `long`.
        let sum = bounds
            .as_ref()
            .map_or(rest + b, |bounds| i256::from_i128(wrapped((rest + b).as_i128(), bounds)));
        let rest = if rest.is_negative() { sum % b } else { rest };
        Result::Ok(rest.to_i128().unwrap_or(i128::MAX))
    })
}

fn result_type(
    binder: &dyn Binder,
    operator: Arithmetic,
    args: &mut Vec<TypedExpr>,
    is_legacy: bool,
) -> Result<DataType> {
    let types = [0, 1].map(|at| plain(args[at].data_type()).clone());
    let mut cast_each = |cast: &dyn Fn(TypedExpr) -> Result<TypedExpr>| -> Result<()> {
        args.iter_mut().try_for_each(|arg| cast(arg.clone()).map(|cast| *arg = cast))
    };
    let is_exact = |it: &DataType| digits_of_type(it).is_some() || it.is_null();
    let divides_null = operator == Arithmetic::Divide && types[0].is_null();
    if types.iter().any(DataType::is_decimal) && types.iter().all(is_exact) && !divides_null {
        cast_each(&decimals::with_fewest_digits)?;
        if types.iter().any(DataType::is_null) {
            *args = binder.unify(std::mem::take(args))?;
        }
        let [left, right] =
            [0, 1].map(|at| digits_of_type(args[at].data_type()).unwrap_or_default());
        return Ok(decimals::result_type(operator, left, right));
    }
    let texts = types.iter().filter(|it| it.is_string()).count();
    if texts > 0 && !is_legacy && types.iter().all(|it| it.is_string() || it.is_null()) {
        return Err(Error::InvalidPlan(
            "no operand says which number a string is; cast it to one".into(),
        ));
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

/// Whether a decimal result has fewer places than the exact one.
fn rounds(operator: Arithmetic, site: &CallSite<'_>) -> bool {
    let [left, right] = [0, 1].map(|at| places(site.args[at].data_type));
    let exact = if operator == Arithmetic::Multiply { left + right } else { left.max(right) };
    site.result.is_decimal() && (operator == Arithmetic::Divide || places(site.result) < exact)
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
    match site.result {
        _ if rounds(operator, site) => rounded_decimals::kernel(operator, site),
        Float32 | Float64 if operator.divides() => {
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
