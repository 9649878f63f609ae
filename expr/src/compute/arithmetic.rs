//! Arithmetic in the fewest bits that the data allows.
//!
//! Exact arithmetic first runs on every slot, NULL or not, in the width that its operands came in.
//! If that overflows it widens to 64 bits. Only if that fails too, or a result is outside its type,
//! does it go over the valid rows one by one, and only then can it raise an error.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow::datatypes::{DataType, i256};

use crate::Value;
use crate::arithmetic::Arithmetic;
use crate::function::{Arg, Invocation, Kernel};
use crate::types::{covers, plain};
use crate::{Error, Result};
use photic_kernels::context::Context;
use photic_kernels::match_ints;
use photic_kernels::pool::Draft;
use photic_kernels::slice::zip_with;
use photic_kernels::slice::{self, Integer, Operand};
use photic_kernels::vector::{Flat, Int, Values, Width, int_bounds};

/// `left * factors[0]` and `right * factors[1]`, combined by an operator, as integers.
#[derive(Debug)]
pub(crate) struct Exact {
    operator: Arithmetic,
    factors: [i128; 2],
    /// Stands in for the second argument.
    right: Option<Flat>,
    data_type: DataType,
    /// What a result must lie in, unless the operands' types already see to that.
    bounds: Option<RangeInclusive<i128>>,
    /// Whether a result outside the bounds keeps its low bits, rather than fails.
    wraps: bool,
    /// What an overflow is reported as.
    operation: &'static str,
    /// Whether 32 bits have proved too few. Later batches then skip the attempt.
    needs_64: AtomicBool,
}

/// An operand on the fast path.
enum Ints {
    Column(Values),
    Constant(i128),
}

impl Ints {
    fn width(&self) -> Width {
        match self {
            Self::Column(values) => values.width().expect("the operands are integers"),
            Self::Constant(int) => Width::of(*int),
        }
    }

    /// Calls `work` with both operands as `T`, which holds them.
    fn with_both<T: Int, R>(
        cx: &Context,
        operands: [&Self; 2],
        work: impl FnOnce(Operand<'_, T>, Operand<'_, T>) -> R,
    ) -> R {
        let slots = operands.map(|operand| match operand {
            Self::Column(values) => Ok(values.to_ints::<T>(cx)),
            Self::Constant(int) => Err(T::truncate(*int)),
        });
        let [left, right] = slots.each_ref().map(|slots| match slots {
            Ok(column) => Operand::Column(column),
            Err(constant) => Operand::Constant(*constant),
        });
        work(left, right)
    }
}

impl Exact {
    /// `always_fits` says that the operands' ranges rule out an overflow.
    pub(crate) fn new(
        operator: Arithmetic,
        factors: [i128; 2],
        result: &DataType,
        always_fits: bool,
    ) -> Self {
        Self {
            operator,
            factors,
            right: None,
            bounds: int_bounds(result).filter(|_| !always_fits),
            data_type: plain(result).clone(),
            wraps: false,
            operation: operator.operation(),
            needs_64: AtomicBool::new(false),
        }
    }

    /// Multiplication of one argument by a constant, which an overflow names as `operation`.
    pub(crate) fn scaling(
        operation: &'static str,
        factor: i128,
        result: &DataType,
        always_fits: bool,
    ) -> Self {
        let product = Self::new(Arithmetic::Multiply, [1, 1], result, always_fits);
        Self { operation, ..product }.with_right(factor)
    }

    pub(crate) fn with_right(self, constant: i128) -> Self {
        Self { right: Some(Flat::from_value(&self.data_type, &Value::Int(constant))), ..self }
    }

    /// Makes an integer or a date wrap around, if `wraps`.
    pub(crate) fn wrapping(self, wraps: bool) -> Self {
        Self {
            wraps: wraps && (self.data_type.is_integer() || self.data_type == DataType::Date32),
            ..self
        }
    }

    pub(crate) fn kernel(self) -> Kernel {
        Kernel::new(move |call| {
            let constant = self.right.as_ref().map(|flat| Arg { flat, is_constant: true });
            self.binary(call, [call.args[0], constant.unwrap_or_else(|| call.args[1])])
        })
    }

    /// The kernel of a multiplication that takes each value's sign as its right operand.
    pub(crate) fn by_sign(self) -> Kernel {
        Kernel::new(move |call| {
            let (cx, arg) = (call.cx, call.args[0]);
            let signs = match_ints!(&arg.flat.values, ints => cx.map(ints, |int| int.signum() as _),
                _ => unreachable!("the operand is an integer"),
            );
            let signs = Arg { flat: &Values::I32(signs.freeze()).into(), is_constant: false };
            self.binary(call, [arg, signs])
        })
    }

    fn binary(&self, call: &mut Invocation<'_>, args: [Arg<'_>; 2]) -> Result<Flat> {
        let (cx, len) = (call.cx, call.len);
        let fast = || {
            let [left, right] = [0, 1].map(|side| scaled(cx, args[side], self.factors[side], len));
            combine(cx, self.operator, [&left?, &right?], &self.needs_64, len)
        };
        match fast().filter(|values| self.holds(cx, values)) {
            Some(values) => Ok(values.into()),
            None => self.row_by_row(call, args).map(Flat::from),
        }
    }

    /// Whether every slot is a value of the result's type.
    fn holds(&self, cx: &Context, values: &Values) -> bool {
        fn all_within<T: Int + Integer>(
            cx: &Context,
            ints: &[T],
            bounds: &RangeInclusive<i128>,
        ) -> bool {
            let within = |(low, high): (i128, i128)| covers(bounds, &(low..=high));
            within((T::LEAST.wide(), !T::LEAST.wide()))
                || slice::min_max(cx.simd(), ints).is_none_or(|(a, b)| within((a.wide(), b.wide())))
        }
        match (&self.bounds, values) {
            (None, _) => true,
            (Some(bounds), Values::I32(ints)) => all_within(cx, ints, bounds),
            (Some(bounds), Values::I64(ints)) => all_within(cx, ints, bounds),
            _ => false,
        }
    }

    fn row_by_row(&self, call: &mut Invocation<'_>, args: [Arg<'_>; 2]) -> Result<Values> {
        let [left, right] = args.map(|arg| arg.flat.values.to_ints::<i128>(call.cx));
        let mut out = call.cx.filled(call.len, 0);
        for row in call.valid_rows() {
            let (a, b) = (left[args[0].slot(row)], right[args[1].slot(row)]);
            if b == 0 && self.operator.divides() {
                call.fail(row, Error::DivisionByZero)?;
                continue;
            }
            match (self.in_128_bits(a, b).or_else(|| self.in_256_bits(a, b)), &self.bounds) {
                (Some(int), None) => out[row] = int,
                (Some(int), Some(bounds)) if bounds.contains(&int) => out[row] = int,
                (Some(int), Some(bounds)) if self.wraps => out[row] = wrapped(int, bounds),
                _ => {
                    let (operation, data_type) = (self.operation, self.data_type.clone());
                    call.fail(row, Error::Overflow { operation, data_type })?;
                }
            }
        }
        Ok(Values::I128(out.freeze()).narrowed(call.cx))
    }

    #[inline]
    fn in_128_bits(&self, a: i128, b: i128) -> Option<i128> {
        let (a, b) = (product(a, self.factors[0])?, product(b, self.factors[1])?);
        match self.operator {
            Arithmetic::Add => a.checked_add(b),
            Arithmetic::Subtract => a.checked_sub(b),
            Arithmetic::Multiply => product(a, b),
            Arithmetic::Divide => a.checked_div(b),
            Arithmetic::Remainder => a.checked_rem(b),
        }
    }

    /// A scaled operand may exceed 128 bits although the result does not.
    #[cold]
    fn in_256_bits(&self, a: i128, b: i128) -> Option<i128> {
        let scaled = |int, factor| i256::from_i128(int).checked_mul(i256::from_i128(factor));
        let (a, b) = (scaled(a, self.factors[0])?, scaled(b, self.factors[1])?);
        let result = match self.operator {
            Arithmetic::Add => a.checked_add(b),
            Arithmetic::Subtract => a.checked_sub(b),
            Arithmetic::Multiply => a.checked_mul(b),
            Arithmetic::Divide => a.checked_div(b),
            Arithmetic::Remainder => a.checked_rem(b),
        };
        result?.to_i128()
    }
}

/// The low bits of `int`, as the integer type with these `bounds` reads them.
pub(crate) fn wrapped(int: i128, bounds: &RangeInclusive<i128>) -> i128 {
    (int.wrapping_sub(*bounds.start()) & (bounds.end() - bounds.start())) + bounds.start()
}

/// `checked_mul`, in one instruction when both sides fit 64 bits.
#[inline(always)]
fn product(a: i128, b: i128) -> Option<i128> {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) => Some(i128::from(a) * i128::from(b)),
        _ => a.checked_mul(b),
    }
}

/// `arg * factor`, if that takes at most 64 bits in every slot.
fn scaled(cx: &Context, arg: Arg<'_>, factor: i128, len: usize) -> Option<Ints> {
    let ints = match &arg.flat.values {
        _ if arg.is_constant => {
            let Value::Int(int) = arg.flat.value(0) else { unreachable!("the type is exact") };
            return int.checked_mul(factor).map(Ints::Constant);
        }
        wide @ Values::I128(_) => Ints::Column(wide.narrowed(cx)),
        narrow => Ints::Column(narrow.clone()),
    };
    if factor == 1 {
        return Some(ints);
    }
    let operands = [&ints, &Ints::Constant(factor)];
    combine(cx, Arithmetic::Multiply, operands, &AtomicBool::new(false), len).map(Ints::Column)
}

/// The result in every slot, unless some slot needs over 64 bits or divides by zero.
fn combine(
    cx: &Context,
    operator: Arithmetic,
    operands: [&Ints; 2],
    needs_64: &AtomicBool,
    len: usize,
) -> Option<Values> {
    if let (Arithmetic::Multiply, [Ints::Column(values), Ints::Constant(1)]) = (operator, operands)
    {
        return Some(values.clone());
    }
    let width = operands[0].width().max(operands[1].width());
    if width == Width::W32 && !needs_64.load(Relaxed) {
        match checked::<i32>(cx, operator, operands, len) {
            None => needs_64.store(true, Relaxed),
            exact => return exact,
        }
    }
    match (width, operator) {
        (Width::W128, _) => None,
        (Width::W32, Arithmetic::Multiply) => {
            let mut out = cx.draft(len);
            Ints::with_both(cx, operands, |a, b| slice::widening_mul(cx.simd(), a, b, &mut out));
            Some(Values::I64(out.freeze()))
        }
        _ => checked::<i64>(cx, operator, operands, len),
    }
}

fn checked<T: Int + Integer + arrow::array::ArrowNativeTypeOp>(
    cx: &Context,
    operator: Arithmetic,
    operands: [&Ints; 2],
    len: usize,
) -> Option<Values> {
    if let (
        Arithmetic::Divide | Arithmetic::Remainder,
        [Ints::Column(values), &Ints::Constant(divisor @ 1..)],
    ) = (operator, operands)
    {
        let results = by_constant(cx, &values.to_ints::<T>(cx), operator, divisor);
        return Some(T::into_values(results.freeze()));
    }
    let (level, mut out) = (cx.simd(), cx.draft::<T>(len));
    let is_exact = Ints::with_both(cx, operands, |a, b| match operator {
        Arithmetic::Add => slice::checked_add(level, a, b, &mut out),
        Arithmetic::Subtract => slice::checked_sub(level, a, b, &mut out),
        Arithmetic::Multiply => slice::checked_mul(level, a, b, &mut out),
        Arithmetic::Divide => divide(cx, a, b, &mut out, T::div_wrapping),
        Arithmetic::Remainder => divide(cx, a, b, &mut out, T::mod_wrapping),
    });
    is_exact.then(|| T::into_values(out.freeze()))
}

/// Divides by multiplying with a reciprocal that is rounded up, and has just enough bits for the
/// error never to reach the quotient (Granlund and Montgomery, 1994). `divisor` is a positive `T`.
fn by_constant<T: Int>(cx: &Context, ints: &[T], operator: Arithmetic, divisor: i128) -> Draft<T> {
    let (bits, divisor) = (8 * size_of::<T>() as u32, divisor as u64);
    let shift = divisor.next_power_of_two().ilog2();
    let reciprocal = (1u128 << (bits - 1 + shift)).div_ceil(divisor.into()) as u64;
    let quotient = move |int: i64| {
        let scaled = match T::WIDTH {
            Width::W32 => {
                (u64::from(int.unsigned_abs() as u32) * u64::from(reciprocal as u32)) >> 31
            }
            _ => ((u128::from(int.unsigned_abs()) * u128::from(reciprocal)) >> 63) as u64,
        };
        let (magnitude, sign) = ((scaled >> shift) as i64, int >> 63);
        (magnitude ^ sign).wrapping_sub(sign)
    };
    let mut results = if T::WIDTH == Width::W32 {
        cx.map(ints, move |int| T::truncate(quotient(int.wide() as i64).into()))
    } else {
        // No vector unit has the high half of a 64-bit product, and moving lanes out to get it is
        // slower than staying scalar.
        let mut results = cx.draft(ints.len());
        for (result, int) in results.iter_mut().zip(ints) {
            *result = T::truncate(quotient(int.wide() as i64).into());
        }
        results
    };
    if operator == Arithmetic::Remainder {
        for (result, int) in results.iter_mut().zip(ints) {
            let whole = result.wide() as i64 * divisor as i64;
            *result = T::truncate((int.wide() as i64 - whole).into());
        }
    }
    results
}

/// Writes `op` of each pair, and returns whether the divisor allowed that in every slot.
fn divide<T: Int + Integer>(
    cx: &Context,
    left: Operand<'_, T>,
    right: Operand<'_, T>,
    out: &mut [T],
    op: impl Fn(T, T) -> T,
) -> bool {
    let mut is_exact = true;
    zip_with(cx.simd(), left, right, out, |a, b| {
        if b.wide() == 0 || b.wide() == -1 && a == T::LEAST {
            is_exact = false;
            return a;
        }
        op(a, b)
    });
    is_exact
}

/// IEEE arithmetic. Rounding a result of 64 bits to 32 gives what 32-bit arithmetic would.
pub(crate) fn floats(
    cx: &Context,
    operator: Arithmetic,
    args: &[Arg<'_>],
    is_32: bool,
    len: usize,
) -> Values {
    let [left, right] = [args[0], args[1]].map(|arg| arg.operand(arg.floats()));
    let (level, mut out) = (cx.simd(), cx.draft(len));
    match operator {
        Arithmetic::Add => zip_with(level, left, right, &mut out, |a, b| a + b),
        Arithmetic::Subtract => zip_with(level, left, right, &mut out, |a, b| a - b),
        Arithmetic::Multiply => zip_with(level, left, right, &mut out, |a, b| a * b),
        Arithmetic::Divide => zip_with(level, left, right, &mut out, |a, b| a / b),
        Arithmetic::Remainder => zip_with(level, left, right, &mut out, |a, b| a % b),
    }
    Values::F64(if is_32 { cx.map(&out, |float| f64::from(float as f32)) } else { out }.freeze())
}
