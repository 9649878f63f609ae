//! The computations that need all their arguments: what each is prepared as, and what it costs.

use std::sync::Arc;

use arrow::buffer::ScalarBuffer;
use arrow::datatypes::DataType;
use bumpalo::collections::Vec as ArenaVec;

use super::arithmetic::{self, Exact};
use super::case_change::{Case, change_case};
use super::compare::{self, Range};
use super::in_list::InList;
use super::like::{self, Like};
use super::{cast, dates, text};
use crate::coerce::{cast_factor, plain};
use crate::{Arithmetic, Comparison, Op, ScalarFunction, TypedExpr, Value};
use crate::{Error, Result};
use photic_kernels::context::Context;
use photic_kernels::slice::Operand;
use photic_kernels::vector::{Bitmap, Flat, Layout, Strings, Values, Vector};

/// One argument of a kernel. A constant has one slot, and is neither NULL nor the only argument.
#[derive(Clone, Copy)]
pub(super) struct Arg<'a> {
    pub flat: &'a Flat,
    pub is_constant: bool,
}

impl<'a> Arg<'a> {
    /// Calls `kernel` with `values` as its arguments.
    pub(super) fn with_all(
        cx: &Context,
        values: &mut [Vector],
        kernel: impl FnOnce(&[Arg<'_>]) -> Result<Flat>,
    ) -> Result<Vector> {
        let mut has_column = values.iter().any(|value| !matches!(value, Vector::Constant { .. }));
        for value in values.iter_mut() {
            match value {
                Vector::Flat(_) => {}
                Vector::Constant { value, .. } if has_column && value.is_valid(0) => {}
                _ => (*value, has_column) = (value.flatten(cx)?.into(), true),
            }
        }
        let args = values.iter().map(|value| match value {
            Vector::Flat(flat) => Arg { flat, is_constant: false },
            Vector::Constant { value, .. } => Arg { flat: value, is_constant: true },
            Vector::Dictionary { .. } => unreachable!("it was just decoded"),
        });
        Ok(kernel(&ArenaVec::from_iter_in(args, cx.arena()))?.into())
    }

    /// The slot that holds `row`.
    #[inline(always)]
    pub(super) fn slot(self, row: usize) -> usize {
        if self.is_constant { 0 } else { row }
    }

    /// `slots`, which are this argument's in some width, for the slice kernels.
    pub(super) fn operand<T: Copy>(self, slots: &[T]) -> Operand<'_, T> {
        if self.is_constant { Operand::Constant(slots[0]) } else { Operand::Column(slots) }
    }

    pub(super) fn validity(self) -> Option<&'a Bitmap> {
        self.flat.validity.as_ref().filter(|_| !self.is_constant)
    }

    pub(super) fn strings(self) -> &'a Strings {
        let Values::Bytes(strings) = &self.flat.values else {
            unreachable!("the type is a string")
        };
        strings
    }

    pub(super) fn floats(self) -> &'a ScalarBuffer<f64> {
        let Values::F64(floats) = &self.flat.values else { unreachable!("the type is a float") };
        floats
    }

    pub(super) fn bits(self) -> &'a Bitmap {
        let Values::Bool(bits) = &self.flat.values else { unreachable!("the type is boolean") };
        bits
    }
}

/// An operation, with whatever can be worked out before the first row.
#[derive(Debug)]
pub(super) enum Kernel {
    /// A number against constant bounds.
    Range(Range),
    InList(InList),
    /// LIKE with a constant pattern.
    Like(Box<Like>),
    /// Arithmetic on integers, decimals, dates and times, and casts among them.
    Exact(Exact),
    Function(Arc<dyn ScalarFunction>),
    /// The expression's operation says it all.
    Plain,
}

impl Kernel {
    pub(super) fn new(expr: &TypedExpr) -> Self {
        let is_exact = Layout::of(expr.data_type()) == Layout::Int;
        let prepared = match (expr.op(), expr.args()) {
            (Op::Compare(_), [left, _]) => {
                Range::of(expr).filter(|(value, _)| *value == left).map(|(_, r)| Self::Range(r))
            }
            (Op::InList(list), _) => Some(Self::InList(InList::new(list))),
            (Op::Like { ignore_case }, [_, pattern]) => {
                match pattern.as_literal().map(|p| p.value()) {
                    Some(Value::Bytes(text)) => {
                        Some(Self::Like(Box::new(Like::new(text, *ignore_case))))
                    }
                    _ => None,
                }
            }
            (Op::Arithmetic(operator), [_, right]) if is_exact && !is_interval(right) => {
                Some(Self::Exact(Exact::new(expr, *operator, expr.operand_factors(*operator))))
            }
            (Op::Arithmetic(operator), [_, span]) if is_exact => {
                dates::fixed_span(expr.data_type(), span)
                    .map(|units| Self::Exact(Exact::new(expr, *operator, [1, 1]).with_right(units)))
            }
            (Op::Negate, _) if is_exact => Some(Self::scaling(expr, -1)),
            (Op::Abs, _) if is_exact => Some(Self::scaling(expr, 1)),
            (Op::Cast(to), [arg]) => {
                cast_factor(plain(arg.data_type()), plain(to)).map(|by| Self::scaling(expr, by))
            }
            (Op::Function(function), _) => Some(Self::Function(function.clone())),
            _ => None,
        };
        prepared.unwrap_or(Self::Plain)
    }

    fn scaling(expr: &TypedExpr, factor: i128) -> Self {
        Self::Exact(Exact::new(expr, Arithmetic::Multiply, [1, 1]).with_right(factor))
    }

    /// An estimate of the time for one row, where 1 is a SIMD pass over a column of numbers.
    /// It orders the terms of an AND or OR, and decides when to compact.
    pub(super) fn cost(&self, expr: &TypedExpr) -> usize {
        let on_strings = expr.args().iter().any(|arg| Layout::of(arg.data_type()) == Layout::Bytes);
        match expr.op() {
            _ if matches!(self, Self::Range(_)) => 1,
            Op::Not => 0,
            Op::Function(_) => 1000,
            Op::Like { .. } | Op::Upper | Op::Lower => 100,
            Op::Arithmetic(Arithmetic::Divide | Arithmetic::Remainder) | Op::DatePart(_) => 20,
            Op::Cast(_) | Op::TryCast(_) if matches!(self, Self::Plain) => 20,
            Op::Length | Op::Substring => 30,
            Op::InList(list) => list.len().clamp(1, 10) * if on_strings { 3 } else { 1 },
            _ if on_strings => 5,
            _ => 2,
        }
    }

    pub(super) fn apply(
        &self,
        cx: &Context,
        expr: &TypedExpr,
        args: &[Arg<'_>],
        len: usize,
    ) -> Result<Flat> {
        let (first, data_type) = (args[0], plain(expr.data_type()));
        let validity = args.iter().fold(None, |all: Option<Bitmap>, arg| {
            Bitmap::intersect(cx, all.as_ref(), arg.validity())
        });
        let valid = validity.as_ref();
        let values = match (self, expr.op()) {
            (Self::Range(range), _) => Values::Bool(range.test(cx, &first.flat.values)),
            (Self::InList(list), _) => return Ok(list.test(cx, first.flat)),
            (Self::Like(like), _) => Values::Bool(like.test(cx, first.strings())),
            (Self::Exact(exact), Op::Abs) => exact.abs(cx, first, valid)?,
            (Self::Exact(exact), _) => exact.apply(cx, args, valid, len)?,
            (_, Op::Compare(how)) => Values::Bool(compare::compare(cx, first, *how, args[1])),
            (_, Op::NotDistinct) => return Ok(not_distinct(cx, first, args[1], valid)),
            (_, Op::Not) => Values::Bool(first.bits().not(cx)),
            (_, Op::Arithmetic(operator)) if data_type.is_floating() => {
                arithmetic::floats(cx, *operator, args, *data_type == DataType::Float32, len)
            }
            (_, Op::Arithmetic(operator)) => return dates::shift(cx, expr, *operator, args),
            (_, Op::Negate) => Values::F64(cx.map(first.floats(), |float| -float).freeze()),
            (_, Op::Abs) => Values::F64(cx.map(first.floats(), f64::abs).freeze()),
            (_, Op::Cast(_) | Op::TryCast(_)) => return cast::cast(cx, expr, first.flat),
            (_, Op::Like { ignore_case }) => {
                Values::Bool(like::row_by_row(cx, first, args[1], *ignore_case, len))
            }
            (_, Op::Upper) => Values::Bytes(change_case(cx, first.strings(), Case::Upper)),
            (_, Op::Lower) => Values::Bytes(change_case(cx, first.strings(), Case::Lower)),
            (_, Op::Length) => text::lengths(cx, first.strings()),
            (_, Op::ByteLength) => text::byte_lengths(cx, first.strings()),
            (_, Op::Substring) => Values::Bytes(text::substring(cx, args, valid, len)?),
            (_, Op::DatePart(part)) => {
                return dates::extract(cx, *part, plain(expr.args()[0].data_type()), first.flat);
            }
            (_, other) => unreachable!("{other:?} is not a kernel"),
        };
        Ok(Flat { values, validity })
    }
}

fn is_interval(expr: &TypedExpr) -> bool {
    matches!(plain(expr.data_type()), DataType::Interval(_))
}

fn not_distinct(cx: &Context, left: Arg<'_>, right: Arg<'_>, both_valid: Option<&Bitmap>) -> Flat {
    let equal = compare::compare(cx, left, Comparison::Eq, right);
    let equal = both_valid.map(|valid| equal.and(cx, valid)).unwrap_or(equal);
    Flat::from(Values::Bool(match (left.validity(), right.validity()) {
        (Some(left), Some(right)) => equal.or(cx, &left.combine(cx, right, |a, b| !(a | b))),
        _ => equal,
    }))
}

/// Calls the embedder's function, and checks that it kept its word.
pub(super) fn call_function(
    cx: &Context,
    function: &dyn ScalarFunction,
    expr: &TypedExpr,
    values: &[Vector],
    len: usize,
) -> Result<Vector> {
    let export =
        |(value, arg): (&Vector, &TypedExpr)| value.flatten(cx)?.export(cx, arg.data_type());
    let arguments = values.iter().zip(expr.args()).map(export).collect::<Result<Vec<_>>>()?;
    let result = function.invoke(&arguments, len)?;
    if result.len() != len || result.data_type() != expr.data_type() {
        return Err(Error::InvalidValue(format!(
            "function `{}` returned {} values of {} where {len} of {} were due; correct the function",
            function.name(),
            result.len(),
            result.data_type(),
            expr.data_type(),
        )));
    }
    Vector::import(cx, &result)
}
