//! The state of variance and standard deviation.
//!
//! It tracks the mean and the squared deviations from it (Welford; Chan, Golub and LeVeque for
//! merging). A sum of squares would lose the variance of large, close values to cancellation.

use photic_kernels::context::Context;
use photic_kernels::match_ints;
use photic_kernels::vector::{Flat, Values, Vector};

use super::{Accumulator, Groups, argument};
use crate::Result;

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
pub(super) struct Moments(Vec<Moment>);

impl Accumulator for Moments {
    fn update(&mut self, cx: &Context, groups: &Groups, values: Option<&Vector>) -> Result<()> {
        let (groups, values) = groups.without_nulls(cx, argument(cx, values)?)?;
        let floats = match_ints!(values.values, ints => cx.map(&ints, |int| int as f64).freeze(),
            Values::F64(floats) => floats,
            _ => unreachable!("the input is a number"),
        );
        self.0.resize(groups.count, Moment::default());
        groups.ids.iter().zip(&floats).for_each(|(&id, &value)| self.0[id as usize].add(value));
        Ok(())
    }

    fn merge(&mut self, _: &Context, groups: &Groups, state: &[Flat]) -> Result<()> {
        let [Values::F64(count), Values::F64(mean), Values::F64(squares)] =
            [0, 1, 2].map(|part| &state[part].values)
        else {
            unreachable!("moments are floats")
        };
        self.0.resize(groups.count, Moment::default());
        for (row, &id) in groups.ids.iter().enumerate() {
            let other = Moment { count: count[row], mean: mean[row], squares: squares[row] };
            self.0[id as usize].merge(other);
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, _: &Context, groups: usize, out: &mut Vec<Flat>) -> Result<()> {
        self.0.resize(groups, Moment::default());
        let parts: [fn(&Moment) -> f64; 3] = [|m| m.count, |m| m.mean, |m| m.squares];
        out.extend(parts.map(|part| Flat::from(Values::F64(self.0.iter().map(part).collect()))));
        Ok(())
    }
}
