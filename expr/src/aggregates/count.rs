//! `count`.

use arrow::datatypes::{DataType, Field};
use photic_kernels::Result;
use photic_kernels::context::Context;
use photic_kernels::vector::{Bitmap, Flat, Values, Vector};

use super::accumulator::{Accumulator, GroupIds, add_by_group};
use super::frames::fold_frames;
use super::function::AggregateFunction;
use super::implementation::{AggregateState, Implementation, Rollup};
use crate::registry::Flavor;

pub(super) fn entries(_: Flavor) -> Vec<AggregateFunction> {
    let summary = "The number of rows in which no value is NULL. `count(*)` counts every row.";
    let count = AggregateFunction::new("count", "value, ...", summary, |_| {
        Ok(Some(Implementation::of_state(state()).with_rollup(Rollup::Sum)))
    });
    vec![count.counts_rows().skips_nulls().ignores_order()]
}

pub(super) fn state() -> AggregateState {
    AggregateState::shared([Field::new("count", DataType::Int64, false)], || {
        Box::<Count>::default()
    })
    .sliding(|cx, state, frames| {
        let counts = state[0].values.to_ints::<i64>(cx);
        let (counts, _) = fold_frames(cx, &counts, None, frames, |a: i64, b| a + b);
        Some(vec![Values::I64(counts).into()])
    })
}

#[derive(Default)]
struct Count(Vec<i64>);

impl Accumulator for Count {
    fn update(&mut self, cx: &Context, groups: &GroupIds, arguments: &[Vector]) -> Result<()> {
        self.0.resize(groups.count(), 0);
        let validities = arguments.iter().filter_map(|values| values.validity(cx));
        let validity = validities.reduce(|all: Bitmap, valid| all.and(cx, &valid));
        if let [only] = &mut self.0[..] {
            *only += validity.map_or(groups.ids().len(), |validity| validity.count()) as i64;
        } else if let Some(validity) = validity {
            let valid = groups.only(cx, &validity);
            add_by_group(&mut self.0, valid.ids(), valid.ids(), |_| 1i64);
        } else if let Some(sizes) = groups.sizes(cx) {
            // Every average counts its rows too, and they are all the same rows.
            self.0.iter_mut().zip(sizes).for_each(|(count, size)| *count += size);
        } else {
            add_by_group(&mut self.0, groups.ids(), groups.ids(), |_| 1i64);
        }
        Ok(())
    }

    fn merge(&mut self, cx: &Context, groups: &GroupIds, state: &[Flat]) -> Result<()> {
        self.0.resize(groups.count(), 0);
        add_by_group(&mut self.0, groups.ids(), &state[0].values.to_ints::<i64>(cx), |count| count);
        Ok(())
    }

    fn into_state(
        mut self: Box<Self>,
        _: &Context,
        groups: usize,
        out: &mut Vec<Flat>,
    ) -> Result<()> {
        self.0.resize(groups, 0);
        out.push(Values::I64(self.0.into()).into());
        Ok(())
    }
}
