//! `histogram_numeric`: the streaming histogram of Ben-Haim and Tom-Tov.
//!
//! Each value starts a bin of its own. While there are too many, the two nearest become one at their
//! centre of mass. So the bins depend on the order of the rows, unless the distinct values all fit.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, StructArray};
use arrow::datatypes::DataType::{self, Float64};
use arrow::datatypes::{Field, Fields, Float64Type};
use photic_kernels::context::Context;
use photic_kernels::vector::{Flat, Int, Layout, Values, float_order, int_bounds};
use photic_kernels::{Result, match_ints};

use super::arrow_aggregate::{ArrowAggregate, implement};
use super::constants::integer;
use super::function::AggregateFunction;
use super::lists::lists_of;
use crate::compute::collections::list_of;
use crate::types::plain;

const NAME: &str = "histogram_numeric";

pub(super) fn entries() -> Vec<AggregateFunction> {
    let summary = "Up to a constant number of `bins` of numbers or times, each a struct of its centre `x` and its height `y`. They depend on the order of the rows.";
    let function = AggregateFunction::new(NAME, "value, bins", summary, |arguments| {
        let [value, bins] = arguments else { return Ok(None) };
        let limit = integer(NAME, "number of bins", bins, 2..=i32::MAX)?;
        let input = plain(value.data_type()).clone();
        let takes = matches!(Layout::of(&input), Layout::Int | Layout::Float);
        takes.then(|| implement(Arc::new(Histograms { limit, input }), arguments)).transpose()
    });
    vec![function.skips_nulls()]
}

#[derive(Clone, Copy)]
struct Bin {
    centre: f64,
    height: f64,
}

#[derive(Default)]
struct Histogram {
    /// By their centres.
    bins: Vec<Bin>,
    ties: TieBreaker,
}

impl Histogram {
    fn insert(&mut self, bin: Bin) {
        match self.bins.binary_search_by_key(&float_order(bin.centre), |it| float_order(it.centre))
        {
            Ok(at) => self.bins[at].height += bin.height,
            Err(at) => self.bins.insert(at, bin),
        }
    }

    fn trim(&mut self, limit: usize) {
        while self.bins.len() > limit {
            let (mut nearest, mut least, mut tied) =
                (0, self.bins[1].centre - self.bins[0].centre, 1.0);
            for (at, pair) in self.bins.windows(2).enumerate().skip(1) {
                let gap = pair[1].centre - pair[0].centre;
                if gap < least {
                    (nearest, least, tied) = (at, gap, 1.0);
                } else if gap == least {
                    tied += 1.0;
                    nearest = if self.ties.fraction() <= 1.0 / tied { at } else { nearest };
                }
            }
            let (high, low) = (self.bins.remove(nearest + 1), &mut self.bins[nearest]);
            let height = low.height + high.height;
            let centre = low.centre * (low.height / height) + high.centre / height * high.height;
            *low = Bin { centre, height };
        }
    }
}

/// Java's `Random` with Spark's seed, so that rows in the same order give the same bins.
struct TieBreaker(u64);

impl TieBreaker {
    const SEED: u64 = 31_183;
    const MULTIPLIER: u64 = 0x5_DEEC_E66D;

    fn bits(&mut self, count: u32) -> u64 {
        self.0 = self.0.wrapping_mul(Self::MULTIPLIER).wrapping_add(11) % (1 << 48);
        self.0 >> (48 - count)
    }

    fn fraction(&mut self) -> f64 {
        (self.bits(26) << 27 | self.bits(27)) as f64 / (1_u64 << 53) as f64
    }
}

impl Default for TieBreaker {
    fn default() -> Self {
        Self(Self::SEED ^ Self::MULTIPLIER)
    }
}

struct Histograms {
    limit: usize,
    input: DataType,
}

impl Histograms {
    /// What the integer of a decimal is divided by.
    fn unit(&self) -> f64 {
        use DataType::{Decimal32, Decimal64, Decimal128};
        match self.input {
            Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) => {
                10_f64.powi(scale.into())
            }
            _ => 1.0,
        }
    }

    /// `centres` in the type of the values. A decimal is rounded, and any other integer is cut off.
    fn in_type(&self, centres: &[f64]) -> Result<ArrayRef> {
        let values = match int_bounds(&self.input) {
            None => Values::F64(centres.to_vec().into()),
            Some(bounds) => {
                let whole = if self.input.is_decimal() { f64::round } else { f64::trunc };
                let ints = centres.iter().map(|centre| whole(centre * self.unit()) as i128);
                Values::I128(ints.map(|int| int.clamp(*bounds.start(), *bounds.end())).collect())
            }
        };
        Flat::from(values).export(&Context::default(), &self.input)
    }
}

fn bin_fields(centre: &DataType) -> Fields {
    [Field::new("x", centre.clone(), true), Field::new("y", Float64, true)].to_vec().into()
}

/// Lists of these `lengths` of bins.
fn bins(centres: ArrayRef, heights: ArrayRef, lengths: &[usize]) -> Result<ArrayRef> {
    let bins = StructArray::try_new(bin_fields(centres.data_type()), vec![centres, heights], None)?;
    lists_of(Arc::new(bins), lengths)
}

/// Each bin of a state's column, with its row.
fn stored(column: &ArrayRef) -> impl Iterator<Item = (usize, Bin)> {
    let lists = column.as_list::<i32>();
    let [centres, heights] =
        [0, 1].map(|at| lists.values().as_struct().column(at).as_primitive::<Float64Type>());
    (0..lists.len()).filter(|&row| lists.is_valid(row)).flat_map(move |row| {
        let places = lists.offsets()[row] as usize..lists.offsets()[row + 1] as usize;
        places.map(move |at| (row, Bin { centre: centres.value(at), height: heights.value(at) }))
    })
}

impl ArrowAggregate for Histograms {
    type State = Histogram;

    fn name(&self) -> &str {
        NAME
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(list_of(&DataType::Struct(bin_fields(&self.input))))
    }

    fn state_fields(&self, _: &[DataType]) -> Vec<Field> {
        vec![Field::new("bins", list_of(&DataType::Struct(bin_fields(&Float64))), true)]
    }

    fn update(
        &self,
        states: &mut [Histogram],
        groups: &[usize],
        arguments: &[ArrayRef],
    ) -> Result<()> {
        let (values, unit) = (Flat::import(&Context::default(), &arguments[0])?, self.unit());
        for (row, &group) in groups.iter().enumerate().filter(|(row, _)| values.is_valid(*row)) {
            let centre = match_ints!(&values.values, ints => ints[row].wide() as f64 / unit,
                Values::F64(floats) => floats[row],
                _ => unreachable!("the input is a number"),
            );
            states[group].insert(Bin { centre, height: 1.0 });
            states[group].trim(self.limit);
        }
        Ok(())
    }

    fn merge(
        &self,
        states: &mut [Histogram],
        groups: &[usize],
        columns: &[ArrayRef],
    ) -> Result<()> {
        let mut bins = stored(&columns[0]).peekable();
        while let Some((row, bin)) = bins.next() {
            states[groups[row]].insert(bin);
            if bins.peek().is_none_or(|(next, _)| *next != row) {
                states[groups[row]].trim(self.limit);
            }
        }
        Ok(())
    }

    fn to_columns(&self, states: Vec<Histogram>, _: &[Field]) -> Result<Vec<ArrayRef>> {
        let column = |part: fn(&Bin) -> f64| {
            Arc::new(Float64Array::from_iter_values(
                states.iter().flat_map(|it| &it.bins).map(part),
            ))
        };
        let lengths = Vec::from_iter(states.iter().map(|it| it.bins.len()));
        Ok(vec![bins(column(|it| it.centre), column(|it| it.height), &lengths)?])
    }

    fn finish(&self, columns: &[ArrayRef]) -> Result<ArrayRef> {
        let (mut centres, mut heights, mut lengths) =
            (Vec::new(), Vec::new(), vec![0; columns[0].len()]);
        for (row, bin) in stored(&columns[0]) {
            centres.push(bin.centre);
            heights.push(bin.height);
            lengths[row] += 1;
        }
        bins(self.in_type(&centres)?, Arc::new(Float64Array::from(heights)), &lengths)
    }

    fn heap_bytes(&self, state: &Histogram) -> usize {
        state.bins.capacity() * size_of::<Bin>()
    }
}
