//! Decides from types alone whether an expression can raise an error.
//!
//! One that cannot may run on rows that the query has ruled out: it can be reordered, pushed below
//! a join, or applied to a whole dictionary. So it pays to be precise, and exact numbers are
//! followed through the tree as ranges.

use std::ops::RangeInclusive;

use arrow::datatypes::DataType;

use crate::coerce::{cast_factor, covers, digits, is_free_cast, plain, power_of_ten};
use crate::typing::operand_shifts;
use crate::{Arithmetic, Op, TypedExpr, Value};
use photic_kernels::vector::{Layout, int_bounds};

type Range = RangeInclusive<i128>;

impl TypedExpr {
    /// Whether some row could make this expression raise an error.
    pub fn can_fail(&self) -> bool {
        self.contains(&mut Self::root_can_fail)
    }

    /// Whether the root operation can fail, once its arguments have not.
    pub(crate) fn root_can_fail(&self) -> bool {
        let (args, to) = (self.args(), plain(self.data_type()));
        let may_overflow = || {
            let fits = int_bounds(to).zip(self.exact_range());
            !fits.is_some_and(|(bounds, range)| covers(&bounds, &range))
        };
        match self.op() {
            Op::Function(_) => true,
            Op::Arithmetic(_) | Op::Negate | Op::Abs => !to.is_floating() && may_overflow(),
            Op::Cast(_) => !always_casts(plain(args[0].data_type()), to) && may_overflow(),
            Op::TryCast(_) => Layout::of(to) == Layout::Opaque,
            Op::Substring => {
                args.get(2).is_some_and(|count| count.range().is_none_or(|r| *r.start() < 0))
            }
            _ => false,
        }
    }

    /// The integers that can hold this expression's values.
    fn range(&self) -> Option<Range> {
        let bounds = int_bounds(self.data_type())?;
        Some(self.exact_range().filter(|range| covers(&bounds, range)).unwrap_or(bounds))
    }

    /// The root's results if no type limited them. None if unknown, or if it may divide by zero.
    fn exact_range(&self) -> Option<Range> {
        let arg = |at: usize| self.args()[at].range();
        match self.op() {
            Op::Literal(constant) => match constant.value() {
                Value::Int(int) => Some(*int..=*int),
                _ => None,
            },
            Op::Cast(to) => scaled(arg(0)?, cast_factor(self.args()[0].data_type(), to)?),
            Op::Negate => scaled(arg(0)?, -1),
            Op::Abs => Some(0..=magnitude(&arg(0)?)?),
            Op::Length | Op::ByteLength => Some(0..=i32::MAX.into()),
            Op::Arithmetic(operator) => {
                let [left, right] = self.operand_factors(*operator);
                combine(*operator, scaled(arg(0)?, left)?, scaled(arg(1)?, right)?)
            }
            _ => None,
        }
    }

    /// What the operands of exact arithmetic are multiplied by first, to line up their scales.
    pub(crate) fn operand_factors(&self, operator: Arithmetic) -> [i128; 2] {
        if !self.data_type().is_decimal() {
            return [1, 1];
        }
        let scale = |expr: &Self| digits(expr.data_type()).map_or(0, |(_, scale)| scale);
        operand_shifts(operator, scale(&self.args()[0]), scale(&self.args()[1]), scale(self))
            .map(|shift| power_of_ten(shift).expect("type checking bounds the shifts"))
    }
}

fn always_casts(from: &DataType, to: &DataType) -> bool {
    let is_number = |data_type: &DataType| data_type.is_floating() || digits(data_type).is_some();
    is_free_cast(from, to)
        || from.is_null()
        || is_number(from) && (to.is_floating() || to.is_string() || *to == DataType::Boolean)
        || *from == DataType::Boolean && (to.is_integer() || to.is_floating() || to.is_string())
}

fn scaled(range: Range, factor: i128) -> Option<Range> {
    combine(Arithmetic::Multiply, range, factor..=factor)
}

fn magnitude(range: &Range) -> Option<i128> {
    Some(range.start().checked_abs()?.max(range.end().checked_abs()?))
}

/// The range of `operator`'s results. None if it may divide by zero or exceed 128 bits.
pub(crate) fn combine(operator: Arithmetic, left: Range, right: Range) -> Option<Range> {
    let apply = match operator {
        Arithmetic::Add => i128::checked_add,
        Arithmetic::Subtract => i128::checked_sub,
        Arithmetic::Multiply => i128::checked_mul,
        _ if right.contains(&0) => return None,
        Arithmetic::Divide => i128::checked_div,
        Arithmetic::Remainder => {
            let largest = magnitude(&right)? - 1;
            return Some((*left.start()).clamp(-largest, 0)..=(*left.end()).clamp(0, largest));
        }
    };
    let ((a, b), (c, d)) = (left.into_inner(), right.into_inner());
    let corners = [apply(a, c)?, apply(a, d)?, apply(b, c)?, apply(b, d)?];
    Some(corners.into_iter().min()?..=corners.into_iter().max()?)
}
