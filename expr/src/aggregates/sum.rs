//! `sum`.

use std::ops::RangeInclusive;

use arrow::datatypes::{DataType, Field};
use photic_kernels::context::Context;
use photic_kernels::vector::{Bitmap, Flat, Int, Values, int_bounds};
use photic_kernels::{Error, Result, match_ints, slice};

use super::accumulator::{GroupIds, add_by_group};
use super::exact_sum::{self, carries};
use super::fold::{Fold, Nullable};
use super::frames::fold_frames;
use super::function::AggregateFunction;
use super::implementation::{AggregateState, Implementation, Rollup};
use crate::registry::Flavor;
use crate::typed::TypedExpr;
use crate::types::plain;

pub(super) fn entries(flavor: Flavor) -> Vec<AggregateFunction> {
    let summary = match flavor {
        Flavor::SparkLegacy => {
            "The sum. One of integers wraps around, and one of decimals is NULL if it overflows."
        }
        _ => {
            "The sum, in 64 bits for integers and with ten more digits for decimals. Overflow is an error."
        }
    };
    let sum = AggregateFunction::new("sum", "number", summary, move |arguments| {
        let [argument] = arguments else { return Ok(None) };
        Ok(implement(argument, flavor))
    });
    vec![sum.skips_nulls().ignores_order()]
}

fn implement(argument: &TypedExpr, flavor: Flavor) -> Option<Implementation> {
    use DataType::*;
    let input = plain(argument.data_type());
    let state = state(input)?;
    let result = match input {
        Float32 | Float64 => {
            return Some(Implementation::of_state(state).with_rollup(Rollup::Itself));
        }
        Decimal32(p, s) | Decimal64(p, s) | Decimal128(p, s) => Decimal128((p + 10).min(38), *s),
        _ if input.is_unsigned_integer() => UInt64,
        _ => Int64,
    };
    let (overflow, data_type) = (Overflow::of(flavor, "sum", &result), result.clone());
    // A sum of sums has more digits, and the cast back from that could not give NULL.
    let gives_null = flavor == Flavor::SparkLegacy && result.is_decimal();
    let sum = if flavor == Flavor::SparkLegacy && result.is_integer() {
        Implementation::new(result, [state], move |cx, state| {
            Ok(wrapped(cx, &state[0], &data_type))
        })
    } else {
        Implementation::new(result, [state], move |cx, state| {
            let carried = carries(cx, state).map(|all| Bitmap::mark(cx, &all, |carry| carry == 0));
            overflow.check(cx, state[0].clone(), carried)
        })
    };
    Some(sum.with_rollup((has_room(argument) && !gives_null).then_some(Rollup::Itself)))
}

/// The state of a sum of `input`, if that is a number.
pub(super) fn state(input: &DataType) -> Option<AggregateState> {
    use DataType::*;
    Some(match input {
        Float32 | Float64 => AggregateState::shared([Field::new("sum", Float64, true)], || {
            Box::<Nullable<FloatSum>>::default()
        })
        .sliding(|cx, state, frames| {
            let Flat { values: Values::F64(sums), validity } = &state[0] else { return None };
            let (sums, validity) =
                fold_frames(cx, sums, validity.as_ref(), frames, |a: f64, b| a + b);
            Some(vec![Flat { values: Values::F64(sums), validity }])
        }),
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) => {
            exact_sum::state(input, *scale)
        }
        _ if input.is_integer() => exact_sum::state(input, 0),
        _ => return None,
    })
}

/// Whether the sum's type holds billions of the greatest values, so that no partial sum overflows.
fn has_room(argument: &TypedExpr) -> bool {
    match argument.without_free_casts().data_type() {
        DataType::Decimal128(precision, _) => *precision <= 28,
        other => other.primitive_width().is_some_and(|bytes| bytes <= 4),
    }
}

/// The low 64 bits of each total.
fn wrapped(cx: &Context, totals: &Flat, data_type: &DataType) -> Flat {
    let values = match (&totals.values, data_type) {
        (Values::I128(totals), DataType::UInt64) => {
            Values::I128(cx.map(totals, |total| (total as u64).into()).freeze())
        }
        (Values::I128(_), _) => Values::I64(totals.values.to_ints(cx)),
        (narrow, _) => narrow.clone(),
    };
    Flat { values, validity: totals.validity.clone() }
}

/// What becomes of exact results that their type cannot hold.
pub(super) struct Overflow {
    operation: &'static str,
    data_type: DataType,
    gives_null: bool,
}

impl Overflow {
    pub(super) fn of(flavor: Flavor, operation: &'static str, data_type: &DataType) -> Self {
        Self { operation, data_type: data_type.clone(), gives_null: flavor == Flavor::SparkLegacy }
    }

    /// Checks `results`, of which any that `exact` does not mark have overflowed already. A group
    /// without values must hold zero.
    pub(super) fn check(&self, cx: &Context, results: Flat, exact: Option<Bitmap>) -> Result<Flat> {
        let bounds = int_bounds(&self.data_type).expect("the result is exact");
        let within = match_ints!(&results.values, ints => within(cx, ints, &bounds), _ => None);
        match Bitmap::intersect(cx, within.as_ref(), exact.as_ref()).filter(|fits| !fits.all()) {
            None => Ok(results),
            Some(fits) if self.gives_null => {
                let validity = Bitmap::intersect(cx, results.validity.as_ref(), Some(&fits));
                Ok(Flat { validity, ..results })
            }
            Some(_) => Err(Error::Overflow {
                operation: self.operation,
                data_type: self.data_type.clone(),
            }),
        }
    }
}

/// Marks the integers that are in `bounds`, unless all are.
fn within<T: Int>(cx: &Context, ints: &[T], bounds: &RangeInclusive<i128>) -> Option<Bitmap> {
    let half = 1u128 << (size_of::<T>() * 8 - 1);
    let holds_every_t = bounds.start().unsigned_abs() >= half && *bounds.end() as u128 >= half - 1;
    let fits = |int: T| bounds.contains(&int.wide());
    (!holds_every_t && !ints.iter().copied().all(fits)).then(|| Bitmap::mark(cx, ints, fits))
}

#[derive(Default)]
struct FloatSum(Vec<f64>);

impl Fold for FloatSum {
    fn add(&mut self, cx: &Context, groups: &GroupIds, values: &Flat) -> Result<()> {
        let Values::F64(floats) = &values.values else { unreachable!("the input is a float") };
        self.0.resize(groups.count(), 0.0);
        match &mut self.0[..] {
            [only] => *only += slice::sum_f64(cx.simd(), floats),
            totals => add_by_group(totals, groups.ids(), floats, |float| float),
        }
        Ok(())
    }

    fn finish(mut self, _: &Context, groups: usize) -> Result<Flat> {
        self.0.resize(groups, 0.0);
        Ok(Values::F64(self.0.into()).into())
    }
}
