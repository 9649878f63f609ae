//! `median` and `percentile_cont`, which are exact.

use std::ops::Range;

use arrow::datatypes::{DataType, i256};
use photic_kernels::context::Context;
use photic_kernels::vector::{Bitmap, Flat, Int, Value, Values, float_order};
use photic_kernels::{Error, match_ints};

use super::function::AggregateFunction;
use super::implementation::Implementation;
use super::lists::{items, lists, state};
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
        Ok(match_ints!(&values.values, ints => percentile.of_groups(cx, ints, &groups),
            Values::F64(floats) => percentile.of_groups(cx, floats, &groups),
            _ => unreachable!("the input is a number"),
        ))
    });
    Some(of_groups.with_frames(move |cx, Flat { values, validity }, frames| {
        Ok(match_ints!(values, ints => percentile.of_frames(cx, ints, validity.as_ref(), frames),
            Values::F64(floats) => percentile.of_frames(cx, floats, validity.as_ref(), frames),
            _ => unreachable!("the input is a number"),
        ))
    }))
}

/// A slot of a number.
trait Number: Copy {
    type Rank: Ord;
    fn rank(self) -> Self::Rank;
    fn float(self) -> f64;
    /// The digits of a decimal.
    fn unscaled(self) -> i128;
}

impl Number for f64 {
    type Rank = i64;

    fn rank(self) -> i64 {
        float_order(self)
    }

    fn float(self) -> f64 {
        self
    }

    fn unscaled(self) -> i128 {
        unreachable!("a decimal is held as an integer")
    }
}

macro_rules! integers {
    ($($int:ty),*) => {$(
        impl Number for $int {
            type Rank = Self;

            fn rank(self) -> Self {
                self
            }

            fn float(self) -> f64 {
                self as f64
            }

            fn unscaled(self) -> i128 {
                self.wide()
            }
        }
    )*};
}

integers!(i32, i64, i128);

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

    fn of_groups<T: Number>(self, cx: &Context, values: &[T], groups: &[Range<usize>]) -> Flat {
        let mut scratch = Vec::new();
        let neighbours = groups.iter().map(|group| {
            let (before, weight) = self.place(group.len())?;
            scratch.clear();
            scratch.extend_from_slice(&values[group.clone()]);
            let (_, &mut low, later) = scratch.select_nth_unstable_by_key(before, |it| it.rank());
            let high =
                (weight > 0.0).then(|| later.iter().copied().min_by_key(|it| it.rank())).flatten();
            Some((low, high.unwrap_or(low), weight))
        });
        self.interpolated(cx, &Vec::from_iter(neighbours))
    }

    /// Sorts the values once, and keeps a count of those in the frame under each place in that order.
    fn of_frames<T: Number>(
        self,
        cx: &Context,
        values: &[T],
        valid: Option<&Bitmap>,
        frames: &[Range<u32>],
    ) -> Flat {
        let is_valid = |row: &u32| valid.is_none_or(|valid| valid.get(*row as usize));
        let mut order: Vec<_> = (0..values.len() as u32).filter(is_valid).collect();
        order.sort_unstable_by_key(|&row| values[row as usize].rank());
        let mut places = vec![0; values.len()];
        order.iter().zip(0..).for_each(|(&row, place)| places[row as usize] = place);

        let (mut present, mut last) =
            (FenwickTree { sums: vec![0; order.len() + 1], total: 0 }, 0..0);
        let neighbours = frames.iter().map(|frame| {
            (last.end..frame.end)
                .filter(is_valid)
                .for_each(|row| present.add(places[row as usize], 1));
            (last.start..frame.start)
                .filter(is_valid)
                .for_each(|row| present.add(places[row as usize], -1));
            last = frame.clone();
            let (before, weight) = self.place(present.total as usize)?;
            let nth = |n: usize| values[order[present.select(n as u32)] as usize];
            Some((nth(before), nth(before + usize::from(weight > 0.0)), weight))
        });
        self.interpolated(cx, &Vec::from_iter(neighbours))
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

/// Counts at places, with sums over powers of two of them.
struct FenwickTree {
    sums: Vec<u32>,
    total: u32,
}

impl FenwickTree {
    fn add(&mut self, place: u32, change: i32) {
        let mut at = place as usize + 1;
        while let Some(sum) = self.sums.get_mut(at) {
            *sum = sum.wrapping_add_signed(change);
            at += 1 << at.trailing_zeros();
        }
        self.total = self.total.wrapping_add_signed(change);
    }

    /// The place of the one that has `before` before it.
    fn select(&self, mut before: u32) -> usize {
        (0..=self.sums.len().ilog2()).rev().fold(0, |place, bit| {
            match self.sums.get(place + (1 << bit)) {
                Some(&sum) if sum <= before => {
                    before -= sum;
                    place + (1 << bit)
                }
                _ => place,
            }
        })
    }
}
