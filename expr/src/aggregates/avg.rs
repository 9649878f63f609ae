//! `avg` and `try_avg`, from the states of `sum` and `count`.

use arrow::datatypes::{DataType, i256};
use photic_kernels::context::Context;
use photic_kernels::match_ints;
use photic_kernels::vector::{Bitmap, Flat, Values};

use super::exact_sum::{carries, total};
use super::function::AggregateFunction;
use super::implementation::Implementation;
use super::intervals::Units;
use super::overflow::Overflow;
use super::{count, sum};
use crate::registry::Flavor;
use crate::types::plain;

pub(super) fn entries(flavor: Flavor) -> Vec<AggregateFunction> {
    let summary = match flavor {
        Flavor::DataFusion => {
            "The mean, as a double. That of decimals is cut off at four more digits."
        }
        _ => {
            "The mean: an interval of intervals, and else a double. That of decimals is rounded half up at four more digits."
        }
    };
    let parameter = if flavor.is_spark() { "number or interval" } else { "number" };
    let entry = |name, summary, is_try| {
        let function = AggregateFunction::new(name, parameter, summary, move |arguments| {
            let [argument] = arguments else { return Ok(None) };
            Ok(implement(plain(argument.data_type()), flavor, is_try))
        });
        function.skips_nulls().ignores_order()
    };
    let avg = entry("avg", summary, false).aliases(&["mean"]);
    let try_avg = || entry("try_avg", "The mean, or NULL if it or the sum overflows.", true);
    [avg].into_iter().chain(flavor.is_spark().then(try_avg)).collect()
}

fn implement(input: &DataType, flavor: Flavor, is_try: bool) -> Option<Implementation> {
    use DataType::*;
    if let Some(units) = Units::of(input).filter(|_| flavor.is_spark()) {
        return Some(of_intervals(units, is_try));
    }
    let states = [count::state(), sum::state(input)?];
    let (Decimal32(p, s) | Decimal64(p, s) | Decimal128(p, s)) = input else {
        return Some(Implementation::new(Float64, states, |cx, state| Ok(float_means(cx, state))));
    };
    let scale = (s + 4).min(38);
    let result = Decimal128((p + 4).min(38), scale);
    let unit = 10i128.pow((scale - s) as u32);
    let overflow = Overflow::new("avg", &result, is_try || flavor == Flavor::SparkLegacy);
    let rounds = flavor.is_spark();
    Some(Implementation::new(result, states, move |cx, state| {
        let (counts, sums) = (state[0].values.to_ints::<i64>(cx), state[1].values.to_ints(cx));
        let carries = carries(cx, &state[1..]);
        let mut means = cx.draft(counts.len());
        for (group, (mean, &count)) in means.iter_mut().zip(&counts).enumerate() {
            let carry = carries.as_ref().map_or(0, |carries| carries[group]);
            // No decimal holds the greatest integer.
            *mean =
                decimal_mean(sums[group], carry, count.max(1), unit, rounds).unwrap_or(i128::MAX);
        }
        let means = Flat {
            values: Values::I128(means.freeze()).narrowed(cx),
            validity: state[1].validity.clone(),
        };
        // Spark keeps the sum in 38 digits.
        let exact = carries.filter(|_| flavor.is_spark());
        overflow.check(cx, means, exact.map(|all| Bitmap::mark(cx, &all, |carry| carry == 0)))
    }))
}

fn of_intervals(units: Units, is_try: bool) -> Implementation {
    let (finest, factor) = units.finest();
    Implementation::new(finest.own_type(), [count::state(), units.sum()], move |cx, state| {
        let (counts, sums) = (state[0].values.to_ints::<i64>(cx), &state[1]);
        let Flat { values: sums, validity } = units.checked(cx, sums, "avg", is_try)?;
        let sums = sums.to_ints::<i128>(cx);
        let means = sums.iter().zip(&counts).map(|(&sum, &count)| {
            decimal_mean(sum, 0, count.max(1), factor.into(), true).unwrap_or_default() as i64
        });
        finest.intervals(cx, &Flat { values: Values::I64(means.collect()), validity })
    })
}

fn float_means(cx: &Context, state: &[Flat]) -> Flat {
    let mut means = match_ints!(&state[1].values, ints => cx.map(ints, |sum| sum as f64),
        Values::F64(sums) => cx.map(sums, |sum| sum),
        _ => unreachable!("sums are numbers"),
    );
    let counts = state[0].values.to_ints::<i64>(cx);
    means.iter_mut().zip(&counts).for_each(|(mean, &count)| *mean /= count as f64);
    Flat { values: Values::F64(means.freeze()), validity: state[1].validity.clone() }
}

/// The total times `unit`, over `count`, in the narrowest integers that hold the product. It is cut
/// toward zero unless it `rounds`, which takes a half away from zero.
fn decimal_mean(sum: i128, carry: i64, count: i64, unit: i128, rounds: bool) -> Option<i128> {
    let scaled = sum.checked_mul(unit).filter(|_| carry == 0);
    let (quotient, remainder) = match scaled.map(|scaled| (scaled, i64::try_from(scaled))) {
        Some((_, Ok(narrow))) => ((narrow / count).into(), (narrow % count).into()),
        Some((scaled, _)) => (scaled / i128::from(count), scaled % i128::from(count)),
        None => {
            let (scaled, count) = (total(sum, carry) * i256::from_i128(unit), i256::from(count));
            ((scaled / count).to_i128()?, (scaled % count).as_i128())
        }
    };
    let is_nearer_next = rounds && 2 * remainder.abs() >= count.into();
    quotient.checked_add(if is_nearer_next { remainder.signum() } else { 0 })
}
