//! `avg`, from the states of `sum` and `count`.

use arrow::datatypes::{DataType, i256};
use photic_kernels::context::Context;
use photic_kernels::match_ints;
use photic_kernels::vector::{Bitmap, Flat, Values};

use super::exact_sum::{carries, total};
use super::function::AggregateFunction;
use super::implementation::Implementation;
use super::sum::Overflow;
use super::{count, sum};
use crate::registry::Flavor;
use crate::types::plain;

pub(super) fn entries(flavor: Flavor) -> Vec<AggregateFunction> {
    let summary = match flavor {
        Flavor::DataFusion => {
            "The mean, as a double. That of decimals is cut off at four more digits."
        }
        _ => "The mean, as a double. That of decimals is rounded half up at four more digits.",
    };
    let avg = AggregateFunction::new("avg", "number", summary, move |arguments| {
        let [argument] = arguments else { return Ok(None) };
        Ok(implement(plain(argument.data_type()), flavor))
    });
    vec![avg.aliases(&["mean"]).skips_nulls().ignores_order()]
}

fn implement(input: &DataType, flavor: Flavor) -> Option<Implementation> {
    use DataType::*;
    let states = [count::state(), sum::state(input)?];
    let (Decimal32(p, s) | Decimal64(p, s) | Decimal128(p, s)) = input else {
        return Some(Implementation::new(Float64, states, |cx, state| Ok(float_means(cx, state))));
    };
    let scale = (s + 4).min(38);
    let result = Decimal128((p + 4).min(38), scale);
    let (unit, overflow) = (10i128.pow((scale - s) as u32), Overflow::of(flavor, "avg", &result));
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
