//! Spark's percentiles. All are exact, which also meets the promise of `percentile_approx`.
//!
//! They differ in what they make of a fraction that falls between two values, and in their types:
//!
//! | Function | Between two values | Gives |
//! | --- | --- | --- |
//! | `percentile`, `percentile_cont`, `median` | Interpolates | A double or an interval |
//! | `percentile_disc` | Takes the later | A double or an interval |
//! | `percentile_approx` | Takes the later | The type of the values |

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, Float64Type};
use photic_kernels::context::Context;
use photic_kernels::vector::{Bitmap, Flat, Int, Layout, Value, Values};
use photic_kernels::{Error, Result, match_ints};

use super::constants::{flag, integer, refusal};
use super::function::AggregateFunction;
use super::implementation::{AggregateState, Implementation};
use super::intervals::Units;
use super::lists::{check_length, into_lists, items, lists, state};
use super::ranks::{Nth, Number, RowSets};
use crate::compute::collections::list_of;
use crate::scalar::Scalar;
use crate::typed::TypedExpr;
use crate::types::plain;

pub(super) fn entries() -> Vec<AggregateFunction> {
    let summary = "The middle value, or halfway between two, as a double or an interval.";
    let median = AggregateFunction::new("median", "number or interval", summary, |arguments| {
        let [value] = arguments else { return Ok(None) };
        let half = Fractions { each: vec![0.5], is_array: false };
        Ok(Percentiles::new(Kind::Continuous, value, half, false).map(Percentiles::implement))
    });

    let summary = "`percentile_cont`, with each value counted `frequency` times.";
    let parameters = "number or interval, fraction[, frequency]";
    let percentile = AggregateFunction::new("percentile", parameters, summary, |arguments| {
        let ([value, fraction] | [value, fraction, _]) = arguments else { return Ok(None) };
        let fractions = Fractions::of("percentile", fraction)?;
        let percentiles = Percentiles::new(Kind::Continuous, value, fractions, false);
        Ok(match arguments.get(2).map(|frequency| plain(frequency.data_type())) {
            None => percentiles.map(Percentiles::implement),
            Some(frequency) if frequency.is_integer() => {
                percentiles.map(|it| it.weighted(frequency))
            }
            Some(_) => None,
        })
    });

    let ordered = |name: &'static str, summary, kind| {
        let parameters = "number or interval, fraction[, descending]";
        AggregateFunction::new(name, parameters, summary, move |arguments| {
            let ([value, fraction] | [value, fraction, _]) = arguments else { return Ok(None) };
            let fractions = Fractions::of(name, fraction)?;
            let descends = flag(name, "descending", arguments.get(2))?;
            Ok(Percentiles::new(kind, value, fractions, descends).map(Percentiles::implement))
        })
    };
    let summary = "The point that is a constant `fraction` of the way through the sorted values, as a double or an interval. An array of fractions gives an array. SQL names the values in `WITHIN GROUP (ORDER BY ...)`.";
    let continuous = ordered("percentile_cont", summary, Kind::Continuous);
    let summary =
        "As `percentile_cont`, but the first value by which that share of the values is reached.";
    let discrete = ordered("percentile_disc", summary, Kind::Discrete);

    let (name, parameters) = ("percentile_approx", "value, fraction[, accuracy]");
    let summary = "`percentile_disc` of numbers, times or intervals, in their own type. It is exact at any `accuracy`, and keeps all the values.";
    let approximate = AggregateFunction::new(name, parameters, summary, move |arguments| {
        let ([value, fraction] | [value, fraction, _]) = arguments else { return Ok(None) };
        arguments.get(2).map(|it| integer(name, "accuracy", it, 1..=i32::MAX)).transpose()?;
        let fractions = Fractions::of(name, fraction)?;
        Ok(Percentiles::new(Kind::Member, value, fractions, false).map(Percentiles::implement))
    });

    let entries =
        [median, percentile, continuous, discrete, approximate.aliases(&["approx_percentile"])];
    entries.map(|entry| entry.skips_nulls().ignores_order()).into()
}

struct Fractions {
    each: Vec<f64>,
    is_array: bool,
}

impl Fractions {
    fn of(function: &str, argument: &TypedExpr) -> Result<Self> {
        let given = match argument.as_literal().map(Scalar::value) {
            Some(&Value::Float(only)) => Some(Self { each: vec![only], is_array: false }),
            Some(Value::Opaque(array)) => array.as_list_opt::<i32>().and_then(|list| {
                let each = list.value(0).as_primitive_opt::<Float64Type>()?.clone();
                (each.null_count() == 0)
                    .then(|| Self { each: each.values().to_vec(), is_array: true })
            }),
            _ => None,
        };
        given.filter(|it| it.each.iter().all(|it| (0.0..=1.0).contains(it))).ok_or_else(|| {
            refusal(function, "fraction", "a constant double from 0 to 1, or an array of them")
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Continuous,
    Discrete,
    /// Discrete, and in the type of the values.
    Member,
}

struct Percentiles {
    kind: Kind,
    fractions: Fractions,
    descends: bool,
    /// The type of the values in the state.
    stored: DataType,
    /// Those of the values, if they are intervals.
    units: Option<Units>,
    /// The type of one percentile.
    result: DataType,
}

/// Two neighbouring values, and the place between them, counted from the first of all values.
type Between<T> = (T, T, f64);

impl Percentiles {
    fn new(kind: Kind, value: &TypedExpr, fractions: Fractions, descends: bool) -> Option<Self> {
        let input = plain(value.data_type());
        let units = Units::of(input);
        let result = match (kind, units, Layout::of(input)) {
            (Kind::Member, Some(units), _) => units.own_type(),
            (Kind::Member, None, Layout::Int | Layout::Float) => input.clone(),
            (_, Some(units), _) => units.finest().0.own_type(),
            (_, None, layout) if layout == Layout::Float || input.is_integer() => DataType::Float64,
            _ => return None,
        };
        let stored = if units.is_some() { DataType::Int64 } else { input.clone() };
        Some(Self { kind, fractions, descends, stored, units, result })
    }

    fn result_type(&self) -> DataType {
        if self.fractions.is_array { list_of(&self.result) } else { self.result.clone() }
    }

    fn values(&self) -> AggregateState {
        let values = state(0, &self.stored, true);
        match self.units {
            Some(units) => units.counted_by(values),
            None => values,
        }
    }

    fn implement(self) -> Implementation {
        let own = Arc::new(self);
        let shared = own.clone();
        let of_groups = Implementation::new(own.result_type(), [own.values()], move |cx, state| {
            let (values, groups) = items(&cx.unpooled(), lists(&state[0]))?;
            shared.of(cx, &values.values, Sets::Plain(RowSets::Groups(&groups)))
        });
        // A window has these as intervals, and not as counts.
        if own.units == Some(Units::Months) {
            return of_groups;
        }
        of_groups.with_frames(move |cx, Flat { values, validity }, frames| {
            own.of(cx, values, Sets::Plain(RowSets::Frames(frames, validity.as_ref())))
        })
    }

    fn weighted(self, frequency: &DataType) -> Implementation {
        let states = [self.values(), state(2, frequency, true)];
        Implementation::new(self.result_type(), states, move |cx, state| {
            let (values, groups) = items(&cx.unpooled(), lists(&state[0]))?;
            let frequencies = items(&cx.unpooled(), lists(&state[1]))?.0;
            self.of(cx, &values.values, Sets::Weighted(&groups, &frequencies))
        })
    }

    fn of(&self, cx: &Context, values: &Values, sets: Sets<'_>) -> Result<Flat> {
        let cx = &cx.unpooled();
        let (results, is_valid) = match_ints!(values, ints => {
                self.of_numbers(cx, ints, sets, |picked| Int::into_values(picked.into()))?
            },
            Values::F64(floats) => self.of_numbers(cx, floats, sets, |it| Values::F64(it.into()))?,
            _ => unreachable!("the input is a number"),
        );
        let in_type = |results: Flat| match Units::of(&self.result) {
            Some(units) => units.intervals(cx, &results),
            None => Ok(results),
        };
        if self.fractions.is_array {
            let lengths = is_valid.iter().map(|&it| usize::from(it) * self.fractions.each.len());
            return into_lists(
                cx,
                &in_type(results.into())?,
                &self.result,
                &Vec::from_iter(lengths),
            );
        }
        in_type(Flat { values: results, validity: Some(Bitmap::mark(cx, &is_valid, |it| it)) })
    }

    /// The results, and which sets have values. One that has none takes a slot unless they are arrays.
    fn of_numbers<T: Number + Default>(
        &self,
        cx: &Context,
        values: &[T],
        sets: Sets<'_>,
        as_they_are: impl FnOnce(Vec<T>) -> Values,
    ) -> Result<(Values, Vec<bool>)> {
        let (mut found, mut is_valid) = (Vec::new(), Vec::new());
        let visit = |count: usize, nth: Nth<'_, T>| {
            is_valid.push(count > 0);
            if count > 0 {
                found.extend(self.fractions.each.iter().map(|&it| self.around(it, count, nth)));
            } else if !self.fractions.is_array {
                found.push(Between::<T>::default());
            }
        };
        match sets {
            Sets::Plain(sets) => sets.each(values, visit),
            Sets::Weighted(groups, frequencies) => {
                each_weighted(cx, values, groups, frequencies, visit)?
            }
        }
        check_length(found.len())?;
        let results = match (self.kind, self.units) {
            (Kind::Member, _) => as_they_are(found.iter().map(|it| it.0).collect()),
            (_, None) => Values::F64(found.iter().map(|&it| interpolated(it, 1.0)).collect()),
            (_, Some(units)) => {
                let factor = units.finest().1.into();
                Values::I64(found.iter().map(|&it| interpolated(it, factor) as i64).collect())
            }
        };
        Ok((results, is_valid))
    }

    fn around<T: Number>(&self, fraction: f64, count: usize, nth: Nth<'_, T>) -> Between<T> {
        let last = count - 1;
        let place = match self.kind {
            Kind::Continuous => fraction * last as f64,
            _ => ((fraction * count as f64).ceil() - 1.0).max(0.0),
        };
        let [low, high] = [place.floor(), place.ceil()].map(|n| (n as usize).min(last));
        let [low, high] = [low, high].map(|n| nth(if self.descends { last - n } else { n }));
        (low, high, place)
    }
}

/// In the order of operations that gives Spark's last digit.
fn interpolated<T: Number>((low, high, place): Between<T>, factor: f64) -> f64 {
    let (from, to) = (low.float() * factor, high.float() * factor);
    if low.rank() == high.rank() {
        from
    } else {
        (place.ceil() - place) * from + place.fract() * to
    }
}

#[derive(Clone, Copy)]
enum Sets<'a> {
    Plain(RowSets<'a>),
    /// Groups, and how many times each row counts.
    Weighted(&'a [Range<usize>], &'a Flat),
}

/// As [`RowSets::each`], by a search among the running totals of the frequencies.
fn each_weighted<T: Number>(
    cx: &Context,
    values: &[T],
    groups: &[Range<usize>],
    frequencies: &Flat,
    mut visit: impl FnMut(usize, Nth<'_, T>),
) -> Result<()> {
    let (times, mut totals) = (frequencies.values.to_ints::<i128>(cx), Vec::new());
    for group in groups {
        totals.clear();
        let rows = group.clone().filter(|&row| frequencies.is_valid(row));
        totals.extend(rows.map(|row| (values[row], times[row])));
        totals.sort_unstable_by_key(|(value, _)| value.rank());
        let mut total = 0;
        for (_, times) in &mut totals {
            if *times < 0 {
                let cause = format!("percentile has the frequency {times}");
                return Err(Error::InvalidValue(format!("{cause}; give none below zero")));
            }
            total += *times;
            *times = total;
        }
        let overflow = |_| {
            Error::InvalidValue(
                "the frequencies of percentile add up to more than a BIGINT holds; scale them down"
                    .into(),
            )
        };
        visit(i64::try_from(total).map_err(overflow)? as usize, &mut |n| {
            totals[totals.partition_point(|&(_, total)| total <= n as i128)].0
        });
    }
    Ok(())
}
