//! `sum` and `try_sum`.

use arrow::datatypes::{DataType, Field};
use photic_kernels::context::Context;
use photic_kernels::vector::{Bitmap, Flat, Values};
use photic_kernels::{Result, slice};

use super::accumulator::{GroupIds, add_by_group};
use super::exact_sum::{self, carries};
use super::fold::{Fold, Nullable};
use super::frames::fold_frames;
use super::function::AggregateFunction;
use super::implementation::{AggregateState, Implementation, Rollup};
use super::intervals::Units;
use super::overflow::Overflow;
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
    let parameter = if flavor.is_spark() { "number or interval" } else { "number" };
    let entry = |name, summary, is_try| {
        let function = AggregateFunction::new(name, parameter, summary, move |arguments| {
            let [argument] = arguments else { return Ok(None) };
            Ok(implement(argument, flavor, is_try))
        });
        function.skips_nulls().ignores_order()
    };
    let try_sum = || entry("try_sum", "The sum, or NULL if it overflows.", true);
    [entry("sum", summary, false)].into_iter().chain(flavor.is_spark().then(try_sum)).collect()
}

fn implement(argument: &TypedExpr, flavor: Flavor, is_try: bool) -> Option<Implementation> {
    use DataType::*;
    let input = plain(argument.data_type());
    if let Some(units) = Units::of(input).filter(|_| flavor.is_spark()) {
        return Some(Implementation::new(units.own_type(), [units.sum()], move |cx, state| {
            units.intervals(cx, &units.checked(cx, &state[0], "sum", is_try)?)
        }));
    }
    let state = state(input)?;
    let result = match input {
        Float32 | Float64 => {
            return Some(Implementation::of_state(state).with_rollup(Rollup::Itself));
        }
        Decimal32(p, s) | Decimal64(p, s) | Decimal128(p, s) => Decimal128((p + 10).min(38), *s),
        _ if input.is_unsigned_integer() => UInt64,
        _ => Int64,
    };
    let gives_null = is_try || flavor == Flavor::SparkLegacy && result.is_decimal();
    let (overflow, data_type) = (Overflow::new("sum", &result, gives_null), result.clone());
    let sum = if flavor == Flavor::SparkLegacy && !gives_null {
        Implementation::new(result, [state], move |cx, state| {
            Ok(wrapped(cx, &state[0], &data_type))
        })
    } else {
        Implementation::new(result, [state], move |cx, state| {
            let carried = carries(cx, state).map(|all| Bitmap::mark(cx, &all, |carry| carry == 0));
            overflow.check(cx, state[0].clone(), carried)
        })
    };
    // A sum of sums has more digits, and the cast back from that could not give NULL.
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
