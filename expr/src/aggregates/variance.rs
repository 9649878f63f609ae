//! Variance and standard deviation.
//!
//! The state tracks the mean and the squared deviations from it (Welford; Chan, Golub and LeVeque
//! for merging). A sum of squares would lose the variance of large, close values to cancellation.

use arrow::datatypes::{DataType, Field};
use photic_kernels::Result;
use photic_kernels::context::Context;
use photic_kernels::vector::{Bitmap, Flat, Values, Vector};

use super::accumulator::{Accumulator, GroupIds};
use super::function::AggregateFunction;
use super::implementation::{AggregateState, Implementation};
use crate::registry::Flavor;
use crate::types::plain;

/// The degrees of freedom that are lost by estimating the mean.
const SAMPLE: f64 = 1.0;
const POPULATION: f64 = 0.0;

pub(super) fn entries(_: Flavor) -> Vec<AggregateFunction> {
    let (variance, deviation) = (std::convert::identity, f64::sqrt);
    vec![
        spread(
            "var_samp",
            "The variance of a sample, which is NULL for one value.",
            SAMPLE,
            variance,
        )
        .aliases(&["var", "variance"]),
        spread("var_pop", "The variance of a population.", POPULATION, variance),
        spread("stddev_samp", "The square root of `var_samp`.", SAMPLE, deviation)
            .aliases(&["std", "stddev"]),
        spread("stddev_pop", "The square root of `var_pop`.", POPULATION, deviation),
    ]
}

/// The aggregate that is `of_variance` of the variance.
fn spread(name: &str, summary: &str, lost: f64, of_variance: fn(f64) -> f64) -> AggregateFunction {
    let finish = move |cx: &Context, state: &[Flat]| {
        let [counts, _, squares] = moments(state);
        let mut results = cx.draft(counts.len());
        for ((result, count), squares) in results.iter_mut().zip(counts).zip(squares) {
            *result = of_variance(squares / (count - lost));
        }
        let validity = Some(Bitmap::mark(cx, counts, |count| count > lost));
        Ok(Flat { values: Values::F64(results.freeze()), validity })
    };
    let function = AggregateFunction::new(name, "integer or float", summary, move |arguments| {
        let [argument] = arguments else { return Ok(None) };
        let input = plain(argument.data_type());
        let fields = ["count", "mean", "m2"].map(|name| Field::new(name, DataType::Float64, false));
        let state = AggregateState::shared(fields, || Box::<Moments>::default());
        let takes = input.is_integer() || matches!(input, DataType::Float32 | DataType::Float64);
        Ok(takes.then(|| Implementation::new(DataType::Float64, [state], finish)))
    });
    function.skips_nulls().ignores_order()
}

/// The counts, the means and the sums of squared deviations.
fn moments(state: &[Flat]) -> [&[f64]; 3] {
    [0, 1, 2].map(|part| match &state[part].values {
        Values::F64(floats) => &floats[..],
        _ => unreachable!("moments are floats"),
    })
}

#[derive(Clone, Copy, Default)]
struct Moment {
    count: f64,
    mean: f64,
    squares: f64,
}

impl Moment {
    #[inline]
    fn add(&mut self, value: f64) {
        let before = value - self.mean;
        self.count += 1.0;
        self.mean += before / self.count;
        self.squares += before * (value - self.mean);
    }

    fn merge(&mut self, other: Self) {
        if self.count == 0.0 {
            *self = other;
        } else if other.count > 0.0 {
            let (count, gap) = (self.count + other.count, other.mean - self.mean);
            self.squares += other.squares + gap * gap * (self.count * other.count / count);
            self.mean += gap * (other.count / count);
            self.count = count;
        }
    }
}

#[derive(Default)]
struct Moments(Vec<Moment>);

impl Accumulator for Moments {
    fn update(&mut self, cx: &Context, groups: &GroupIds, arguments: &[Vector]) -> Result<()> {
        let (groups, floats) = groups.with_floats(cx, &arguments[0])?;
        self.0.resize(groups.count(), Moment::default());
        groups.ids().iter().zip(&floats).for_each(|(&id, &value)| self.0[id as usize].add(value));
        Ok(())
    }

    fn merge(&mut self, _: &Context, groups: &GroupIds, state: &[Flat]) -> Result<()> {
        let [count, mean, squares] = moments(state);
        self.0.resize(groups.count(), Moment::default());
        for (row, &id) in groups.ids().iter().enumerate() {
            let other = Moment { count: count[row], mean: mean[row], squares: squares[row] };
            self.0[id as usize].merge(other);
        }
        Ok(())
    }

    fn into_state(
        mut self: Box<Self>,
        _: &Context,
        groups: usize,
        out: &mut Vec<Flat>,
    ) -> Result<()> {
        self.0.resize(groups, Moment::default());
        let parts: [fn(&Moment) -> f64; 3] = [|m| m.count, |m| m.mean, |m| m.squares];
        out.extend(parts.map(|part| Flat::from(Values::F64(self.0.iter().map(part).collect()))));
        Ok(())
    }
}
