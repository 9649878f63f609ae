//! Comparisons, for every layout that has an order.

use std::cmp::Ordering;

use super::text;
use crate::function::Arg;
use crate::{Comparison, Op, TypedExpr, Value};
use photic_kernels::context::Context;
use photic_kernels::slice::{self, Number};
use photic_kernels::vector::{Bitmap, Int, Values, Width};

/// The numbers from `low` to `high`, both included. It is empty if `low` is the greater.
#[derive(Debug)]
pub(crate) struct Range {
    low: Value,
    high: Value,
}

impl Range {
    /// If `test` compares a number with a constant: that number, and the range that passes.
    pub(crate) fn of(test: &TypedExpr) -> Option<(&TypedExpr, Self)> {
        let (Op::Compare(comparison), [left, right]) = (test.op(), test.args()) else {
            return None;
        };
        let (value, comparison, bound) = match right.as_literal() {
            Some(bound) => (left, *comparison, bound.value()),
            None => (right, comparison.mirrored(), left.as_literal()?.value()),
        };
        let [least, before, after, greatest] = match *bound {
            Value::Int(int) => {
                [i128::MIN, int.checked_sub(1)?, int.checked_add(1)?, i128::MAX].map(Value::Int)
            }
            Value::Float(float) if float.is_finite() => {
                [f64::NEG_INFINITY, float.next_down(), float.next_up(), f64::NAN].map(Value::Float)
            }
            _ => return None,
        };
        let (low, high) = match comparison {
            Comparison::Eq => (bound.clone(), bound.clone()),
            Comparison::Lt => (least, before),
            Comparison::LtEq => (least, bound.clone()),
            Comparison::Gt => (after, greatest),
            Comparison::GtEq => (bound.clone(), greatest),
            Comparison::NotEq => return None,
        };
        Some((value, Self { low, high }))
    }

    pub(crate) fn intersect(&mut self, other: Self) {
        if other.low.compare(&self.low) == Some(Ordering::Greater) {
            self.low = other.low;
        }
        if other.high.compare(&self.high) == Some(Ordering::Less) {
            self.high = other.high;
        }
    }

    /// Marks the slots that are in the range.
    pub(crate) fn test(&self, cx: &Context, values: &Values) -> Bitmap {
        match (values, &self.low, &self.high) {
            (Values::F64(floats), &Value::Float(low), &Value::Float(high)) => {
                Bitmap::build(cx, floats.len(), |out| {
                    slice::between(cx.simd(), floats, low, high, out)
                })
            }
            (Values::I32(ints), &Value::Int(low), &Value::Int(high)) => {
                between(cx, ints, low, high)
            }
            (Values::I64(ints), &Value::Int(low), &Value::Int(high)) => {
                between(cx, ints, low, high)
            }
            (Values::I128(ints), &Value::Int(low), &Value::Int(high)) => {
                Bitmap::mark(cx, ints, |int| (low <= int) & (int <= high))
            }
            _ => unreachable!("the bounds have the type of the values"),
        }
    }
}

fn between<T: Int + Number>(cx: &Context, ints: &[T], low: i128, high: i128) -> Bitmap {
    let least = T::LEAST.wide();
    let (low, high) = (low.max(least), high.min(!least));
    if low > high {
        return Bitmap::filled(cx, ints.len(), false);
    }
    let (low, high) = (T::truncate(low), T::truncate(high));
    Bitmap::build(cx, ints.len(), |out| slice::between(cx.simd(), ints, low, high, out))
}

/// Marks the slots where `left` compares so with `right`.
pub(crate) fn compare(
    cx: &Context,
    left: Arg<'_>,
    comparison: Comparison,
    right: Arg<'_>,
) -> Bitmap {
    if left.is_constant {
        return compare(cx, right, comparison.mirrored(), left);
    }
    let (a, b, len) = (&left.flat.values, &right.flat.values, left.flat.len());
    fn numbers<T: Number>(
        cx: &Context,
        a: &[T],
        how: Comparison,
        right: Arg<'_>,
        b: &[T],
    ) -> Bitmap {
        Bitmap::build(cx, a.len(), |out| slice::compare(cx.simd(), a, how, right.operand(b), out))
    }
    match (a, a.width().max(b.width())) {
        (_, Some(Width::W32)) => {
            numbers::<i32>(cx, &a.to_ints(cx), comparison, right, &b.to_ints(cx))
        }
        (_, Some(Width::W64)) => {
            numbers::<i64>(cx, &a.to_ints(cx), comparison, right, &b.to_ints(cx))
        }
        (_, Some(Width::W128)) => {
            let (a, b) = (a.to_ints::<i128>(cx), b.to_ints::<i128>(cx));
            Bitmap::from_fn(cx, len, |row| comparison.accepts(a[row].cmp(&b[right.slot(row)])))
        }
        (Values::F64(floats), _) => numbers(cx, floats, comparison, right, right.floats()),
        (Values::Bytes(strings), _) => text::compare(cx, strings, comparison, right),
        _ => {
            let when = |order| if comparison.accepts(order) { !0 } else { 0 };
            let [less, equal, greater] =
                [Ordering::Less, Ordering::Equal, Ordering::Greater].map(when);
            let constant = right.is_constant.then(|| Bitmap::filled(cx, len, right.bits().get(0)));
            left.bits().combine(cx, constant.as_ref().unwrap_or(right.bits()), |a, b| {
                (less & !a & b) | (equal & !(a ^ b)) | (greater & a & !b)
            })
        }
    }
}
