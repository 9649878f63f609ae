//! `min` and `max`, and `bool_and` and `bool_or`, which are those of booleans.

use std::cmp::Ordering;
use std::ops::Range;

use arrow::datatypes::{DataType, Field};
use photic_kernels::context::Context;
use photic_kernels::vector::{
    Bitmap, Flat, Int, Layout, StringsBuilder, Values, Width, float_order, int_bounds,
};
use photic_kernels::{Result, match_ints, slice};

use super::accumulator::{Accumulator, GroupIds};
use super::fold::{Fold, Nullable};
use super::frames::fold_frames;
use super::function::AggregateFunction;
use super::implementation::{AggregateState, Implementation, Rollup};
use crate::registry::Flavor;
use crate::types::plain;

pub(super) fn entries(flavor: Flavor) -> Vec<AggregateFunction> {
    use Ordering::{Greater, Less};
    let ordered = |input: &DataType| Layout::of(input) != Layout::Opaque;
    let boolean = |input: &DataType| *input == DataType::Boolean;
    let (every, any): (&[_], &[_]) =
        if flavor.is_spark() { (&["every"], &["any", "some"]) } else { (&[], &[]) };
    vec![
        extreme("min", "value", "The least value.", Less, ordered),
        extreme("max", "value", "The greatest value. NaN is above every number.", Greater, ordered),
        extreme("bool_and", "boolean", "Whether every value is true.", Less, boolean)
            .aliases(every),
        extreme("bool_or", "boolean", "Whether any value is true.", Greater, boolean).aliases(any),
    ]
}

fn extreme(
    name: &str,
    parameter: &str,
    summary: &str,
    wanted: Ordering,
    takes: fn(&DataType) -> bool,
) -> AggregateFunction {
    let function = AggregateFunction::new(name, parameter, summary, move |arguments| {
        let [argument] = arguments else { return Ok(None) };
        let input = plain(argument.data_type()).clone();
        let field = Field::new(if wanted.is_lt() { "min" } else { "max" }, input.clone(), true);
        Ok(takes(&input).then(|| {
            let state = AggregateState::shared([field], move || accumulator(&input, wanted));
            let state = state.sliding(if wanted.is_lt() { slide::<true> } else { slide::<false> });
            Implementation::of_state(state).with_rollup(Rollup::Itself)
        }))
    });
    function.skips_nulls().ignores_duplicates().ignores_order()
}

/// Keeps each group's value that compares `wanted` with all its others.
fn accumulator(input: &DataType, wanted: Ordering) -> Box<dyn Accumulator> {
    let is_min = wanted == Ordering::Less;
    match Layout::of(input) {
        Layout::Bool => Box::new(Nullable::new(Bools { is_min, best: Vec::new() })),
        Layout::Int => match int_bounds(input).map(|bounds| Width::of(*bounds.end())) {
            Some(Width::W32) => Ints::boxed(is_min, i32::MIN, i32::MAX),
            Some(Width::W64) => Ints::boxed(is_min, i64::MIN, i64::MAX),
            _ => Ints::boxed(is_min, i128::MIN, i128::MAX),
        },
        Layout::Float => Box::new(Nullable::new(Floats { is_min, best: Vec::new() })),
        Layout::Bytes => Box::new(Nullable::new(Bytes::new(wanted))),
        Layout::Opaque => unreachable!("plans take no extreme of an opaque type"),
    }
}

fn slide<const IS_MIN: bool>(
    cx: &Context,
    state: &[Flat],
    frames: &[Range<u32>],
) -> Option<Vec<Flat>> {
    fn of_ints<T: Int>(
        cx: &Context,
        ints: &[T],
        valid: Option<&Bitmap>,
        frames: &[Range<u32>],
        is_min: bool,
    ) -> Flat {
        let best = |a: T, b: T| if is_min { a.min(b) } else { a.max(b) };
        let (ints, validity) = fold_frames(cx, ints, valid, frames, best);
        Flat { values: T::into_values(ints), validity }
    }
    let valid = state[0].validity.as_ref();
    Some(vec![match_ints!(&state[0].values, ints => of_ints(cx, ints, valid, frames, IS_MIN),
        Values::F64(floats) => {
            let best = |a: f64, b: f64| if (float_order(a) < float_order(b)) == IS_MIN { a } else { b };
            let (floats, validity) = fold_frames(cx, floats, valid, frames, best);
            Flat { values: Values::F64(floats), validity }
        },
        _ => return None,
    )])
}

/// Replaces a group's best with each of its values that is beyond it, by `rank`.
#[inline]
fn keep_best<T: Copy, R: Ord>(
    is_min: bool,
    best: &mut [T],
    ids: &[u32],
    values: &[T],
    rank: impl Fn(T) -> R,
) {
    for (&id, &value) in ids.iter().zip(values) {
        let best = &mut best[id as usize];
        let wins = if is_min { rank(value) <= rank(*best) } else { rank(value) >= rank(*best) };
        *best = std::hint::select_unpredictable(wins, value, *best);
    }
}

struct Bools {
    is_min: bool,
    best: Vec<bool>,
}

impl Fold for Bools {
    fn add(&mut self, _: &Context, groups: &GroupIds, values: &Flat) -> Result<()> {
        let Values::Bool(bits) = &values.values else { unreachable!("the input is a boolean") };
        self.best.resize(groups.count(), self.is_min);
        for (row, &id) in groups.ids().iter().enumerate() {
            if bits.get(row) != self.is_min {
                self.best[id as usize] = !self.is_min;
            }
        }
        Ok(())
    }

    fn finish(mut self, cx: &Context, groups: usize) -> Result<Flat> {
        self.best.resize(groups, false);
        Ok(Values::Bool(Bitmap::mark(cx, &self.best, |best| best)).into())
    }
}

/// Integers of a type that always fits `T`.
struct Ints<T> {
    is_min: bool,
    /// What every value beats or equals.
    worst: T,
    best: Vec<T>,
}

impl<T: Int> Ints<T> {
    fn boxed(is_min: bool, least: T, greatest: T) -> Box<dyn Accumulator> {
        let worst = if is_min { greatest } else { least };
        Box::new(Nullable::new(Self { is_min, worst, best: Vec::new() }))
    }
}

impl<T: Int> Fold for Ints<T> {
    fn add(&mut self, cx: &Context, groups: &GroupIds, values: &Flat) -> Result<()> {
        self.best.resize(groups.count(), self.worst);
        let ends = match &values.values {
            Values::I32(ints) if groups.count() == 1 => {
                slice::min_max(cx.simd(), ints).map(|(low, high)| [low.wide(), high.wide()])
            }
            Values::I64(ints) if groups.count() == 1 => {
                slice::min_max(cx.simd(), ints).map(|(low, high)| [low.wide(), high.wide()])
            }
            _ => None,
        };
        match ends {
            Some(ends) => {
                keep_best(self.is_min, &mut self.best, &[0, 0], &ends.map(T::truncate), T::wide)
            }
            None => {
                let ints = values.values.to_ints::<T>(cx);
                keep_best(self.is_min, &mut self.best, groups.ids(), &ints, |int| int);
            }
        }
        Ok(())
    }

    fn finish(mut self, cx: &Context, groups: usize) -> Result<Flat> {
        self.best.resize(groups, self.worst);
        Ok(T::into_values(self.best.into()).narrowed(cx).into())
    }
}

struct Floats {
    is_min: bool,
    best: Vec<f64>,
}

impl Fold for Floats {
    fn add(&mut self, cx: &Context, groups: &GroupIds, values: &Flat) -> Result<()> {
        let Values::F64(floats) = &values.values else { unreachable!("the input is a float") };
        self.best.resize(groups.count(), if self.is_min { f64::NAN } else { f64::NEG_INFINITY });
        match (groups.count() == 1).then(|| slice::min_max(cx.simd(), floats)).flatten() {
            Some(ends) => {
                keep_best(self.is_min, &mut self.best, &[0, 0], &[ends.0, ends.1], float_order);
            }
            None => keep_best(self.is_min, &mut self.best, groups.ids(), floats, float_order),
        }
        Ok(())
    }

    fn finish(mut self, _: &Context, groups: usize) -> Result<Flat> {
        self.best.resize(groups, 0.0);
        Ok(Values::F64(self.best.into()).into())
    }
}

/// Every value that has ever led its group lies in one column, so no group allocates.
struct Bytes {
    wanted: Ordering,
    /// Row zero is a placeholder, for groups without a value.
    leaders: StringsBuilder,
    best: Vec<u32>,
}

impl Bytes {
    /// Former leaders that are tolerated besides one a group, before the column is rebuilt.
    const SPARE_LEADERS: usize = 1024;

    fn new(wanted: Ordering) -> Self {
        let mut leaders = StringsBuilder::default();
        leaders.push(b"");
        Self { wanted, leaders, best: Vec::new() }
    }

    fn drop_former_leaders(&mut self) {
        let mut current = Self::new(self.wanted).leaders;
        for best in self.best.iter_mut().filter(|best| **best != 0) {
            current.push(self.leaders.get(*best as usize));
            *best = current.views().len() as u32 - 1;
        }
        self.leaders = current;
    }
}

impl Fold for Bytes {
    fn add(&mut self, _: &Context, groups: &GroupIds, values: &Flat) -> Result<()> {
        let Values::Bytes(strings) = &values.values else { unreachable!("the input is a string") };
        self.best.resize(groups.count(), 0);
        // The first four bytes, which a view holds, mostly decide.
        let prefix = |view: u128| ((view >> 32) as u32).swap_bytes();
        for (row, (&id, &view)) in groups.ids().iter().zip(&strings.views).enumerate() {
            let best = &mut self.best[id as usize];
            let by_bytes = || strings.get(row).cmp(self.leaders.get(*best as usize));
            let order = || {
                prefix(view).cmp(&prefix(self.leaders.views()[*best as usize])).then_with(by_bytes)
            };
            if *best == 0 || order() == self.wanted {
                *best = self.leaders.views().len() as u32;
                self.leaders.push(strings.get(row));
            }
        }
        if self.leaders.views().len() > 2 * groups.count() + Self::SPARE_LEADERS {
            self.drop_former_leaders();
        }
        Ok(())
    }

    fn finish(mut self, cx: &Context, groups: usize) -> Result<Flat> {
        self.best.resize(groups, 0);
        Flat::from(Values::Bytes(self.leaders.finish())).gather(cx, &self.best)
    }

    fn heap_bytes(&self) -> usize {
        // Dropping the former leaders copies the others.
        2 * (size_of_val(self.leaders.views()) + self.leaders.block_bytes())
    }
}
