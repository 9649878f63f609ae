//! Skewness and kurtosis.
//!
//! The state has the sums of the second, third and fourth powers of the deviations from the mean,
//! which are kept up as the mean moves (Meng for a value, Pébay for merging). Sums of the powers of
//! the values themselves would lose the shape of large, close values to cancellation.

use arrow::datatypes::{DataType, Field};
use photic_kernels::Result;
use photic_kernels::context::Context;
use photic_kernels::vector::{Bitmap, Flat, Layout, Values, Vector};

use super::accumulator::{Accumulator, GroupIds};
use super::function::AggregateFunction;
use super::implementation::{AggregateState, Implementation};
use crate::types::plain;

const COLUMNS: [&str; 5] = ["count", "mean", "m2", "m3", "m4"];

pub(super) fn entries() -> Vec<AggregateFunction> {
    let summary = "The skewness of a population, or NULL if the value never changes.";
    let skewness =
        entry("skewness", summary, |[n, _, m2, m3, _]| n.sqrt() * m3 / (m2 * m2 * m2).sqrt());
    let summary = "The excess kurtosis of a population, or NULL if the value never changes.";
    vec![skewness, entry("kurtosis", summary, |[n, _, m2, _, m4]| n * m4 / (m2 * m2) - 3.0)]
}

fn entry(name: &str, summary: &str, result: fn(Moments) -> f64) -> AggregateFunction {
    let finish = move |cx: &Context, state: &[Flat]| {
        let groups = Vec::from_iter(rows(state));
        let values = Values::F64(cx.map(&groups, result).freeze());
        Ok(Flat { values, validity: Some(Bitmap::mark(cx, &groups, |[_, _, m2, ..]| m2 != 0.0)) })
    };
    let function = AggregateFunction::new(name, "integer or float", summary, move |arguments| {
        let [argument] = arguments else { return Ok(None) };
        let input = plain(argument.data_type());
        let fields = COLUMNS.map(|name| Field::new(name, DataType::Float64, false));
        let state = AggregateState::shared(fields, || Box::<ByGroup>::default());
        let takes = input.is_integer() || Layout::of(input) == Layout::Float;
        Ok(takes.then(|| Implementation::new(DataType::Float64, [state], finish)))
    });
    function.skips_nulls().ignores_order()
}

/// One group's [`COLUMNS`].
type Moments = [f64; 5];

fn rows(state: &[Flat]) -> impl Iterator<Item = Moments> {
    let columns: [&[f64]; 5] = std::array::from_fn(|at| match &state[at].values {
        Values::F64(floats) => &floats[..],
        _ => unreachable!("moments are floats"),
    });
    (0..state[0].len()).map(move |row| columns.map(|column| column[row]))
}

#[inline]
fn with_value([n, mean, m2, m3, m4]: Moments, value: f64) -> Moments {
    let (n, gap) = (n + 1.0, value - mean);
    let step = gap / n;
    let (gap2, step2) = (gap * gap, step * step);
    let m2 = m2 + gap * (gap - step);
    let m3 = m3 - 3.0 * step * m2 + gap * (gap2 - step2);
    let m4 = m4 - 4.0 * step * m3 - 6.0 * step2 * m2 + gap * (gap * gap2 - step * step2);
    [n, mean + step, m2, m3, m4]
}

fn merged(first: Moments, second: Moments) -> Moments {
    let ([a, a_mean, a2, a3, a4], [b, b_mean, b2, b3, b4]) = (first, second);
    if a == 0.0 || b == 0.0 {
        return if a == 0.0 { second } else { first };
    }
    let gap = b_mean - a_mean;
    let step = gap / (a + b);
    let between = gap * step * a * b;
    let m3 = a3 + b3 + between * step * (a - b) + 3.0 * step * (a * b2 - b * a2);
    let m4 = (a4 + b4 + between * step * step * (a * a - a * b + b * b))
        + 6.0 * step * step * (a * a * b2 + b * b * a2)
        + 4.0 * step * (a * b3 - b * a3);
    [a + b, a_mean + step * b, a2 + b2 + between, m3, m4]
}

#[derive(Default)]
struct ByGroup(Vec<Moments>);

impl Accumulator for ByGroup {
    fn update(&mut self, cx: &Context, groups: &GroupIds, arguments: &[Vector]) -> Result<()> {
        let (groups, floats) = groups.with_floats(cx, &arguments[0])?;
        self.0.resize(groups.count(), Moments::default());
        for (&id, &value) in groups.ids().iter().zip(&floats) {
            self.0[id as usize] = with_value(self.0[id as usize], value);
        }
        Ok(())
    }

    fn merge(&mut self, _: &Context, groups: &GroupIds, state: &[Flat]) -> Result<()> {
        self.0.resize(groups.count(), Moments::default());
        for (&id, other) in groups.ids().iter().zip(rows(state)) {
            self.0[id as usize] = merged(self.0[id as usize], other);
        }
        Ok(())
    }

    fn into_state(
        mut self: Box<Self>,
        _: &Context,
        groups: usize,
        out: &mut Vec<Flat>,
    ) -> Result<()> {
        self.0.resize(groups, Moments::default());
        let column = |at: usize| Values::F64(self.0.iter().map(|group| group[at]).collect());
        out.extend((0..COLUMNS.len()).map(|at| Flat::from(column(at))));
        Ok(())
    }
}
