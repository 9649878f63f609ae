//! DataFusion's `median` and `percentile_cont`, which are exact.

use arrow::datatypes::{DataType, i256};
use photic_kernels::context::Context;
use photic_kernels::vector::{Bitmap, Flat, Value, Values};
use photic_kernels::{Error, match_ints};

use super::function::AggregateFunction;
use super::implementation::Implementation;
use super::lists::{items, lists, state};
use super::ranks::{Number, RowSets};
use crate::registry::Flavor;
use crate::typed::TypedExpr;
use crate::types::plain;

pub(super) fn entries(flavor: Flavor) -> Vec<AggregateFunction> {
    if flavor.is_spark() {
        return Vec::new();
    }
    let summary =
        "The middle value, or halfway between two. That of decimals is cut off at their scale.";
    let median = AggregateFunction::new("median", "number", summary, |arguments| {
        let [value] = arguments else { return Ok(None) };
        Ok(implement(value, 0.5))
    });
    let summary = "The value that is a constant `fraction` of the way from the least to the greatest, in their order.";
    let percentile =
        AggregateFunction::new("percentile_cont", "number, fraction", summary, |arguments| {
            let [value, fraction] = arguments else { return Ok(None) };
            match fraction.as_literal().map(|it| it.value()) {
                Some(&Value::Float(fraction @ 0.0..=1.0)) => Ok(implement(value, fraction)),
                _ => Err(Error::InvalidPlan(
                    "a percentile's fraction will not do; give a constant double from 0 to 1"
                        .into(),
                )),
            }
        });
    let entries = [
        median.aliases(&["approx_median"]),
        percentile.aliases(&["quantile_cont", "approx_percentile_cont"]),
    ];
    entries.map(|entry| entry.skips_nulls().ignores_order()).into()
}

fn implement(value: &TypedExpr, fraction: f64) -> Option<Implementation> {
    use DataType::*;
    let input = plain(value.data_type());
    let result = match input {
        Float32 | Float64 | Decimal32(..) | Decimal64(..) | Decimal128(..) => input.clone(),
        _ if input.is_integer() => Float64,
        _ => return None,
    };
    let percentile =
        Percentile { fraction, is_decimal: result.is_decimal(), is_single: result == Float32 };
    let of_groups = Implementation::new(result, [state(0, input, true)], move |cx, state| {
        let (values, groups) = items(&cx.unpooled(), lists(&state[0]))?;
        Ok(percentile.of(cx, &values.values, RowSets::Groups(&groups)))
    });
    Some(of_groups.with_frames(move |cx, Flat { values, validity }, frames| {
        Ok(percentile.of(cx, values, RowSets::Frames(frames, validity.as_ref())))
    }))
}

#[derive(Clone, Copy)]
struct Percentile {
    fraction: f64,
    is_decimal: bool,
    is_single: bool,
}

/// Two neighbouring values, and how far from the first to the second the result is.
type Between<T> = (T, T, f64);

impl Percentile {
    /// How many of `count` values come before the first neighbour, and how far past it the result is.
    fn place(self, count: usize) -> Option<(usize, f64)> {
        let place = self.fraction * count.checked_sub(1)? as f64;
        Some((place as usize, place.fract()))
    }

    fn of(self, cx: &Context, values: &Values, sets: RowSets<'_>) -> Flat {
        match_ints!(values, ints => self.of_numbers(cx, ints, sets),
            Values::F64(floats) => self.of_numbers(cx, floats, sets),
            _ => unreachable!("the input is a number"),
        )
    }

    fn of_numbers<T: Number>(self, cx: &Context, values: &[T], sets: RowSets<'_>) -> Flat {
        let mut neighbours = Vec::new();
        sets.each(values, |count, nth| {
            neighbours.push(self.place(count).map(|(before, weight)| {
                (nth(before), nth(before + usize::from(weight > 0.0)), weight)
            }));
        });
        self.interpolated(cx, &neighbours)
    }

    fn interpolated<T: Number>(self, cx: &Context, neighbours: &[Option<Between<T>>]) -> Flat {
        let decimal = |(low, high, weight): Between<T>| {
            // A weight such as 0.3 is a little less as a float, which must not cost a digit.
            const PARTS: i64 = 1_000_000_000;
            let gap = i256::from_i128(high.unscaled()) - i256::from_i128(low.unscaled());
            let share =
                gap * i256::from((weight * PARTS as f64).round() as i64) / i256::from(PARTS);
            (i256::from_i128(low.unscaled()) + share).as_i128()
        };
        let float = |(low, high, weight): Between<T>| {
            let (low, high) = (low.float(), high.float());
            let result = match high - low {
                _ if weight == 0.0 || low == high => low,
                gap if gap.is_finite() => low + gap * weight,
                _ => low * (1.0 - weight) + high * weight,
            };
            if self.is_single { (result as f32).into() } else { result }
        };
        let values = match self.is_decimal {
            true => {
                Values::I128(cx.map(neighbours, |it| it.map_or(0, decimal)).freeze()).narrowed(cx)
            }
            false => Values::F64(cx.map(neighbours, |it| it.map_or(0.0, float)).freeze()),
        };
        Flat { values, validity: Some(Bitmap::mark(cx, neighbours, |it| it.is_some())) }
    }
}
