//! From final states to the values that aggregates return.

use arrow::datatypes::DataType;
use photic_kernels::context::Context;
use photic_kernels::match_ints;
use photic_kernels::vector::{Bitmap, Flat, Int, Values, int_bounds};
use photic_plan::{AggregateCall, AggregateFunction};

use super::state::can_wrap;
use crate::{Error, Result};

/// One aggregate's result column.
#[derive(Debug)]
pub(super) struct Output {
    call: AggregateCall,
    /// The states that it is computed from.
    states: Vec<usize>,
}

impl Output {
    pub(super) fn new(call: &AggregateCall, states: Vec<usize>) -> Self {
        Self { call: call.clone(), states }
    }

    /// The results for some groups. `column(state, part)` gives those groups' state columns.
    pub(super) fn compute(
        &self,
        cx: &Context,
        column: impl Fn(usize, usize) -> Flat,
    ) -> Result<Flat> {
        use AggregateFunction::*;
        let first = column(self.states[0], 0);
        let has_wrapped = || {
            self.call.argument.as_ref().is_some_and(|argument| can_wrap(argument.data_type()))
                && column(self.states[0], 1).values.to_ints::<i64>(cx).iter().any(|&n| n != 0)
        };
        match self.call.function {
            Sum | Avg if has_wrapped() => Err(self.overflow("sum")),
            Count | Min | Max | Collect => Ok(first),
            Sum => self.check_range("sum", first),
            Avg => self.average(cx, first, &column(self.states[1], 0).values.to_ints(cx)),
            Variance { sample } | StdDev { sample } => {
                let (Values::F64(counts), Values::F64(squares)) =
                    (first.values, column(self.states[0], 2).values)
                else {
                    unreachable!("moments are floats")
                };
                let lost = f64::from(u8::from(sample));
                let is_root = matches!(self.call.function, StdDev { .. });
                let mut results = cx.draft(counts.len());
                for ((result, count), squares) in results.iter_mut().zip(&counts).zip(&squares) {
                    let variance = squares / (count - lost);
                    *result = if is_root { variance.sqrt() } else { variance };
                }
                let validity = Some(Bitmap::mark(cx, &counts, |count| count > lost));
                Ok(Flat { values: Values::F64(results.freeze()), validity })
            }
        }
    }

    /// States hold zero for a group without values, so NULL slots need no care here.
    fn check_range(&self, operation: &'static str, totals: Flat) -> Result<Flat> {
        let Some(bounds) = int_bounds(&self.call.data_type) else { return Ok(totals) };
        let fits = match_ints!(&totals.values, ints => all_within(ints, &bounds), _ => true);
        if fits { Ok(totals) } else { Err(self.overflow(operation)) }
    }

    fn average(&self, cx: &Context, sums: Flat, counts: &[i64]) -> Result<Flat> {
        let values = match (&sums.values, &self.call.data_type) {
            (ints, DataType::Decimal128(_, scale)) => {
                let unit = 10i128.pow((scale - self.argument_scale()) as u32);
                let mut means = cx.draft(counts.len());
                let groups = ints.to_ints::<i128>(cx);
                for ((mean, &sum), &count) in means.iter_mut().zip(&groups).zip(counts) {
                    let scaled = scaled_quotient(sum, unit, count.max(1));
                    *mean = scaled.ok_or_else(|| self.overflow("avg"))?;
                }
                Values::I128(means.freeze()).narrowed(cx)
            }
            (values, _) => {
                let mut means = match_ints!(values, ints => cx.map(ints, |sum| sum as f64),
                    Values::F64(sums) => cx.map(sums, |sum| sum),
                    _ => unreachable!("sums are numbers"),
                );
                means.iter_mut().zip(counts).for_each(|(mean, &count)| *mean /= count as f64);
                Values::F64(means.freeze())
            }
        };
        self.check_range("avg", Flat { values, validity: sums.validity })
    }

    fn argument_scale(&self) -> i8 {
        fn scale(data_type: &DataType) -> i8 {
            match data_type {
                DataType::Decimal32(_, s)
                | DataType::Decimal64(_, s)
                | DataType::Decimal128(_, s) => *s,
                DataType::Dictionary(_, values) => scale(values),
                _ => 0,
            }
        }
        self.call.argument.as_ref().map_or(0, |argument| scale(argument.data_type()))
    }

    fn overflow(&self, operation: &'static str) -> Error {
        Error::Overflow { operation, data_type: self.call.data_type.clone() }
    }
}

fn all_within<T: Int>(ints: &[T], bounds: &std::ops::RangeInclusive<i128>) -> bool {
    let half = 1u128 << (size_of::<T>() * 8 - 1);
    let holds_every_t = bounds.start().unsigned_abs() >= half && *bounds.end() as u128 >= half - 1;
    holds_every_t || ints.iter().all(|int| bounds.contains(&int.wide()))
}

/// `sum * unit / count`, cut toward zero, without overflowing on the way to a result that fits.
fn scaled_quotient(sum: i128, unit: i128, count: i64) -> Option<i128> {
    if let Some(scaled) = sum.checked_mul(unit).and_then(|scaled| i64::try_from(scaled).ok()) {
        return Some((scaled / count).into());
    }
    let count = i128::from(count);
    (sum / count).checked_mul(unit)?.checked_add(sum % count * unit / count)
}
