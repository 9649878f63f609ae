//! Covariance, correlation and linear regression, from running means and co-moments as in `variance`.

use arrow::datatypes::{DataType, Field};
use photic_kernels::context::Context;
use photic_kernels::vector::{Bitmap, Flat, Values, Vector};
use photic_kernels::{Result, match_ints};

use super::accumulator::{Accumulator, GroupIds};
use super::function::AggregateFunction;
use super::implementation::{AggregateState, Implementation};
use crate::registry::Flavor;
use crate::types::plain;

pub(super) fn entries(_: Flavor) -> Vec<AggregateFunction> {
    vec![
        statistic("covar_samp", "The covariance of a sample.", |it| {
            (it.count > 1.0).then(|| it.xy / (it.count - 1.0))
        })
        .aliases(&["covar"]),
        statistic("covar_pop", "The covariance of a population.", |it| {
            (it.count > 0.0).then(|| it.xy / it.count)
        }),
        statistic("corr", "Pearson's correlation, or NULL if either value never changes.", |it| {
            (it.xx != 0.0 && it.yy != 0.0)
                .then(|| (it.xy / it.xx.sqrt() / it.yy.sqrt()).clamp(-1.0, 1.0))
        }),
        statistic("regr_slope", "The slope of the least-squares line of `y` on `x`.", slope),
        statistic("regr_intercept", "That line's `y` where `x` is zero.", |it| {
            Some(it.y - slope(it)? * it.x)
        }),
    ]
}

fn slope(moments: Moments) -> Option<f64> {
    (moments.xx != 0.0).then(|| moments.xy / moments.xx)
}

fn statistic(
    name: &str,
    summary: &str,
    of_moments: fn(Moments) -> Option<f64>,
) -> AggregateFunction {
    let finish = move |cx: &Context, state: &[Flat]| {
        let results: Vec<_> = Moments::each(state).map(of_moments).collect();
        let values = Values::F64(cx.map(&results, Option::unwrap_or_default).freeze());
        Ok(Flat { values, validity: Some(Bitmap::mark(cx, &results, |it| it.is_some())) })
    };
    let function = AggregateFunction::new(name, "y, x", summary, move |arguments| {
        let is_number = |input: &DataType| {
            input.is_integer() || matches!(input, DataType::Float32 | DataType::Float64)
        };
        let takes =
            arguments.len() == 2 && arguments.iter().all(|it| is_number(plain(it.data_type())));
        let fields = ["pairs", "y", "x", "yy", "xx", "xy"]
            .map(|name| Field::new(name, DataType::Float64, false));
        let state = AggregateState::shared(fields, || Box::<CoMoments>::default());
        Ok(takes.then(|| Implementation::new(DataType::Float64, [state], finish)))
    });
    function.skips_nulls().ignores_order()
}

/// The two means, and the sums of the products of deviations from them.
#[derive(Clone, Copy, Default)]
struct Moments {
    count: f64,
    y: f64,
    x: f64,
    yy: f64,
    xx: f64,
    xy: f64,
}

impl Moments {
    fn each(state: &[Flat]) -> impl Iterator<Item = Self> {
        let columns: [_; 6] = std::array::from_fn(|at| match &state[at].values {
            Values::F64(floats) => &floats[..],
            _ => unreachable!("moments are floats"),
        });
        (0..state[0].len()).map(move |row| {
            let [count, y, x, yy, xx, xy] = columns.map(|column| column[row]);
            Self { count, y, x, yy, xx, xy }
        })
    }

    #[inline]
    fn merge(&mut self, other: Self) {
        if self.count == 0.0 {
            *self = other;
        } else if other.count > 0.0 {
            let (dy, dx, share) =
                (other.y - self.y, other.x - self.x, other.count / (self.count + other.count));
            let weight = self.count * share;
            self.yy += other.yy + dy * dy * weight;
            self.xx += other.xx + dx * dx * weight;
            self.xy += other.xy + dx * dy * weight;
            (self.count, self.y, self.x) =
                (self.count + other.count, self.y + dy * share, self.x + dx * share);
        }
    }
}

#[derive(Default)]
struct CoMoments(Vec<Moments>);

impl Accumulator for CoMoments {
    fn update(&mut self, cx: &Context, groups: &GroupIds, arguments: &[Vector]) -> Result<()> {
        let valid = Bitmap::intersect(
            cx,
            arguments[0].validity(cx).as_ref(),
            arguments[1].validity(cx).as_ref(),
        );
        let floats = |values: &Vector| -> Result<_> {
            let values = valid
                .as_ref()
                .map_or_else(|| Ok(values.clone()), |valid| values.compact(cx, valid))?;
            Ok(
                match_ints!(values.flatten(cx)?.values, ints => cx.map(&ints, |int| int as f64).freeze(),
                    Values::F64(floats) => floats,
                    _ => unreachable!("the input is a number"),
                ),
            )
        };
        let (ys, xs) = (floats(&arguments[0])?, floats(&arguments[1])?);
        let groups = valid.as_ref().map_or_else(|| groups.clone(), |valid| groups.only(cx, valid));
        self.0.resize(groups.count(), Moments::default());
        for ((&id, &y), &x) in groups.ids().iter().zip(&ys).zip(&xs) {
            // These are zero, unless a value is not finite.
            let (yy, xx) = (y * 0.0, x * 0.0);
            self.0[id as usize].merge(Moments { count: 1.0, y, x, yy, xx, xy: yy + xx });
        }
        Ok(())
    }

    fn merge(&mut self, _: &Context, groups: &GroupIds, state: &[Flat]) -> Result<()> {
        self.0.resize(groups.count(), Moments::default());
        groups
            .ids()
            .iter()
            .zip(Moments::each(state))
            .for_each(|(&id, other)| self.0[id as usize].merge(other));
        Ok(())
    }

    fn into_state(
        mut self: Box<Self>,
        _: &Context,
        groups: usize,
        out: &mut Vec<Flat>,
    ) -> Result<()> {
        self.0.resize(groups, Moments::default());
        let parts: [fn(&Moments) -> f64; 6] =
            [|m| m.count, |m| m.y, |m| m.x, |m| m.yy, |m| m.xx, |m| m.xy];
        out.extend(parts.map(|part| Flat::from(Values::F64(self.0.iter().map(part).collect()))));
        Ok(())
    }
}
