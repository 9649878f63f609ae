//! Types the operations that compare one value with others.
//!
//! BETWEEN, NULLIF and a simple CASE use their value more than once. A small value is written out
//! into plain comparisons, which pruning and the fused kernels know. Any other keeps an operation
//! that computes it once.

use arrow::datatypes::DataType::{self, Boolean, Null, Timestamp};
use arrow::datatypes::TimeUnit::{Microsecond, Nanosecond};
use photic_kernels::vector::Layout;
use photic_kernels::{Comparison, Result};

use super::coerce::common_of;
use crate::op::Op;
use crate::scalar::Scalar;
use crate::typed::TypedExpr;
use crate::types::{is_unshifted, plain, unsupported};

/// Two arguments of one type, dictionary encoding aside.
pub(super) fn comparable(mut args: Vec<TypedExpr>) -> Result<Vec<TypedExpr>> {
    for (constant, other) in [(1, 0), (0, 1)] {
        let bare = bare(&args[other]).clone();
        let to = plain(bare.data_type());
        let converted = args[constant].as_literal().and_then(|value| value.exactly_as(to));
        if let Some(value) = converted.filter(|_| check_ordered(to).is_ok()) {
            (args[constant], args[other]) = (TypedExpr::literal(value), bare);
            return Ok(args);
        }
    }
    if args[0].as_literal().is_some() {
        args[0] = beside(&args[0], &args[1]);
    }
    in_one_type(&args)
}

pub(super) fn in_list(value: &TypedExpr, list: &[Scalar]) -> Result<TypedExpr> {
    let list_as = |to| list.iter().map(|item| item.exactly_as(to)).collect::<Option<Vec<_>>>();
    let bare = bare(value);
    let (value, list) = match list_as(plain(bare.data_type())) {
        Some(list) => (bare.clone(), list),
        None => {
            let parsed = |item: &Scalar| as_timestamp(item, value.data_type());
            let list: Vec<_> = list.iter().map(|it| parsed(it).unwrap_or(it.clone())).collect();
            let common = common_of(list.iter().map(Scalar::data_type).chain([value.data_type()]))?;
            let cast = |item: &Scalar| match item.exactly_as(&common) {
                Some(item) => Ok(item),
                None => TypedExpr::literal(item.clone()).cast(&common)?.evaluate_constant(),
            };
            (as_plain(value.clone(), &common)?, list.iter().map(cast).collect::<Result<_>>()?)
        }
    };
    check_ordered(value.data_type())?;
    Ok(TypedExpr::new(Op::InList(list.into()), vec![value], Boolean))
}

pub(super) fn between(args: Vec<TypedExpr>) -> Result<TypedExpr> {
    if !args[0].is_repeatable() {
        return Ok(TypedExpr::new(Op::Between, in_one_type(&args)?, Boolean));
    }
    let low = compare(&args[0], Comparison::GtEq, &args[1])?;
    TypedExpr::call(Op::And, vec![low, compare(&args[0], Comparison::LtEq, &args[2])?])
}

/// The result has the type in which the two are compared.
pub(super) fn null_if(args: Vec<TypedExpr>) -> Result<TypedExpr> {
    let args = in_one_type(&args)?;
    let data_type = plain(args[0].data_type()).clone();
    if !args[0].is_repeatable() {
        return Ok(TypedExpr::new(Op::NullIf, args, data_type));
    }
    let equal = compare(&args[0], Comparison::Eq, &args[1])?;
    let null = TypedExpr::literal(Scalar::null(data_type));
    TypedExpr::call(Op::Case, vec![equal, null, args[0].clone()])
}

/// The branches of a CASE, with each `when` passed through `test`.
pub(super) fn case(
    mut args: Vec<TypedExpr>,
    test: fn(TypedExpr) -> Result<TypedExpr>,
) -> Result<(Vec<TypedExpr>, DataType)> {
    if args.len().is_multiple_of(2) {
        args.push(TypedExpr::literal(Scalar::null(Null)));
    }
    let last = args.len() - 1;
    let is_result = |at: usize| at % 2 == 1 || at == last;
    let common = common_of((0..=last).filter(|&at| is_result(at)).map(|at| args[at].data_type()))?;
    let args = args.into_iter().enumerate();
    let args = args.map(|(at, arg)| if is_result(at) { arg.cast(&common) } else { test(arg) });
    Ok((args.collect::<Result<_>>()?, common))
}

pub(super) fn simple_case(mut args: Vec<TypedExpr>) -> Result<TypedExpr> {
    let value = args.remove(0);
    let (mut args, data_type) = case(args, Ok)?;
    let (branches, _) = args.as_chunks_mut();
    if value.is_repeatable() {
        for [when, _] in branches {
            *when = compare(&value, Comparison::Eq, when)?;
        }
        return TypedExpr::call(Op::Case, args);
    }
    let whens = branches.iter().map(|[when, _]| when.clone());
    let mut compared = in_one_type(&[value].into_iter().chain(whens).collect::<Vec<_>>())?;
    let value = compared.remove(0);
    branches.iter_mut().zip(compared).for_each(|([when, _], typed)| *when = typed);
    args.insert(0, value);
    Ok(TypedExpr::new(Op::SimpleCase, args, data_type))
}

fn compare(left: &TypedExpr, how: Comparison, right: &TypedExpr) -> Result<TypedExpr> {
    TypedExpr::call(Op::Compare(how), vec![left.clone(), right.clone()])
}

/// A value and all that it is compared with, in one type.
fn in_one_type(args: &[TypedExpr]) -> Result<Vec<TypedExpr>> {
    let args: Vec<_> = args.iter().map(|arg| beside(arg, &args[0])).collect();
    let common = common_of(args.iter().map(TypedExpr::data_type))?;
    let common = if common == Null { Boolean } else { common };
    check_ordered(&common)?;
    args.into_iter().map(|arg| as_plain(arg, &common)).collect()
}

/// `arg` in the type of `value`, or close to it, if it is a constant that loses nothing that way.
fn beside(arg: &TypedExpr, value: &TypedExpr) -> TypedExpr {
    let to = plain(value.data_type());
    let converted =
        arg.as_literal().and_then(|it| it.exactly_as(to).or_else(|| as_timestamp(it, to)));
    converted.map_or_else(|| arg.clone(), TypedExpr::literal)
}

/// Text as a timestamp in the zone of `like`, in a finer unit if it needs one.
fn as_timestamp(text: &Scalar, like: &DataType) -> Option<Scalar> {
    let Timestamp(unit, zone) = plain(like) else { return None };
    let mut units = [*unit, Microsecond, Nanosecond].into_iter();
    units.find_map(|unit| text.exactly_as(&Timestamp(unit, zone.clone())))
}

/// `value` without its free casts, unless they change the zone in which a constant is read.
fn bare(value: &TypedExpr) -> &TypedExpr {
    let bare = value.without_free_casts();
    if is_unshifted(value.data_type()) && is_unshifted(bare.data_type()) { bare } else { value }
}

/// `arg` as `to`, unless it already is a dictionary of `to`.
fn as_plain(arg: TypedExpr, to: &DataType) -> Result<TypedExpr> {
    if plain(arg.data_type()) == to { Ok(arg) } else { arg.cast(to) }
}

fn check_ordered(data_type: &DataType) -> Result<()> {
    match Layout::of(data_type) {
        Layout::Opaque => Err(unsupported("comparisons", data_type)),
        _ => Ok(()),
    }
}
