//! Intervals as counts of a unit, so that the states for integers serve for them too.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, IntervalMonthDayNanoArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, IntervalMonthDayNano, IntervalMonthDayNanoType, TimeUnit};
use photic_kernels::context::Context;
use photic_kernels::vector::{Bitmap, Flat, Values, Vector};
use photic_kernels::{Error, Result};

use super::accumulator::{Accumulator, GroupIds};
use super::exact_sum;
use super::implementation::AggregateState;
use super::overflow::Overflow;
use crate::type_names::MONTHS;

/// What the intervals of a type are counted in.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Units {
    Months,
    Time(TimeUnit),
}

impl Units {
    /// None if the type is no interval.
    pub(super) fn of(data_type: &DataType) -> Option<Self> {
        match data_type {
            DataType::Duration(unit) => Some(Self::Time(*unit)),
            DataType::Interval(_) => Some(Self::Months),
            _ => None,
        }
    }

    pub(super) fn own_type(self) -> DataType {
        if let Self::Time(unit) = self { DataType::Duration(unit) } else { MONTHS }
    }

    /// The units of a result that may lie between two values, and how many make one of these.
    pub(super) fn finest(self) -> (Self, i32) {
        match self {
            Self::Time(TimeUnit::Second) => (Self::Time(TimeUnit::Microsecond), 1_000_000),
            Self::Time(TimeUnit::Millisecond) => (Self::Time(TimeUnit::Microsecond), 1_000),
            _ => (self, 1),
        }
    }

    /// `state`, which is for `BIGINT`s, made to take intervals as its first argument.
    pub(super) fn counted_by(self, state: AggregateState) -> AggregateState {
        match self {
            Self::Time(_) => state,
            Self::Months => AggregateState::new(state.fields().to_vec(), move || {
                Box::new(OfMonths(state.accumulator()))
            }),
        }
    }

    pub(super) fn sum(self) -> AggregateState {
        self.counted_by(exact_sum::state(&DataType::Int64, 0))
    }

    /// `sums`, if each is an interval that Spark can hold.
    pub(super) fn checked(
        self,
        cx: &Context,
        sums: &Flat,
        operation: &'static str,
        gives_null: bool,
    ) -> Result<Flat> {
        let (least, most) = match self {
            Self::Months => (i32::MIN.into(), i32::MAX.into()),
            Self::Time(_) => (i64::MIN, i64::MAX),
        };
        let factor = i64::from(self.finest().1);
        let bounds = i128::from(least / factor)..=i128::from(most / factor);
        let fits = Bitmap::mark(cx, &sums.values.to_ints(cx), |sum| bounds.contains(&sum));
        Overflow::new(operation, &self.own_type(), gives_null).unless(cx, sums.clone(), Some(fits))
    }

    /// The intervals that have so many of these units.
    pub(super) fn intervals(self, cx: &Context, counts: &Flat) -> Result<Flat> {
        if self != Self::Months {
            let values = Values::I64(counts.values.to_ints(cx));
            return Ok(Flat { values, validity: counts.validity.clone() });
        }
        let months = counts.values.to_ints::<i32>(cx);
        let interval =
            |row| counts.is_valid(row).then(|| IntervalMonthDayNano::new(months[row], 0, 0));
        let intervals: IntervalMonthDayNanoArray = (0..months.len()).map(interval).collect();
        Flat::import(cx, &(Arc::new(intervals) as ArrayRef))
    }
}

/// Gives an accumulator the months of each interval.
struct OfMonths(Box<dyn Accumulator>);

impl Accumulator for OfMonths {
    fn update(&mut self, cx: &Context, groups: &GroupIds, arguments: &[Vector]) -> Result<()> {
        let Flat { values: Values::Opaque(intervals), validity } = arguments[0].flatten(cx)? else {
            unreachable!("an interval of months is opaque")
        };
        let intervals = cast(&intervals, &MONTHS)?;
        let intervals = intervals.as_primitive::<IntervalMonthDayNanoType>();
        if intervals.iter().flatten().any(|it| it.days != 0 || it.nanoseconds != 0) {
            let cause = "an interval that may have both months and days has no one length";
            let remedy = "aggregate an INTERVAL YEAR TO MONTH or an INTERVAL DAY TO SECOND";
            return Err(Error::InvalidValue(format!("{cause}; {remedy}")));
        }
        let values = Values::I32(cx.map(intervals.values(), |it| it.months).freeze());
        let mut arguments = arguments.to_vec();
        arguments[0] = Flat { values, validity }.into();
        self.0.update(cx, groups, &arguments)
    }

    fn merge(&mut self, cx: &Context, groups: &GroupIds, state: &[Flat]) -> Result<()> {
        self.0.merge(cx, groups, state)
    }

    fn into_state(self: Box<Self>, cx: &Context, groups: usize, out: &mut Vec<Flat>) -> Result<()> {
        self.0.into_state(cx, groups, out)
    }

    fn heap_bytes(&self) -> usize {
        self.0.heap_bytes()
    }
}
