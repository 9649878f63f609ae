//! `approx_distinct`, by HyperLogLog with Ertl's estimator.
//!
//! A group keeps its values' hashes while they are few, and is then exact. Its state is a list of
//! 64-bit words: those hashes, or else its registers, which are more words than the hashes ever are.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Builder, ListBuilder};
use arrow::datatypes::{DataType, Field};
use foldhash::quality::FixedState;
use photic_kernels::context::Context;
use photic_kernels::vector::{Flat, Int, Layout, Values, Vector, float_order};
use photic_kernels::{Result, match_ints};

use super::accumulator::{Accumulator, GroupIds};
use super::function::AggregateFunction;
use super::implementation::{AggregateState, Implementation};
use super::lists::{items, lists};
use crate::registry::Flavor;

/// The bits of a hash that choose a register. The standard error is then 0.8%.
const INDEX_BITS: u32 = 14;
const REGISTERS: usize = 1 << INDEX_BITS;

/// The most hashes that are kept: half the size of the registers.
const MOST_HASHES: usize = REGISTERS / 16;

pub(super) fn entries(flavor: Flavor) -> Vec<AggregateFunction> {
    let summary = "The number of distinct values: exact up to 1,024, and mostly within 1% beyond.";
    let function = AggregateFunction::new("approx_distinct", "value", summary, |arguments| {
        let takes = matches!(arguments, [value] if Layout::of(value.data_type()) != Layout::Opaque);
        let field = Field::new_list("sketch", Field::new_list_field(DataType::Int64, true), true);
        let state = AggregateState::shared([field], || Box::<Sketches>::default());
        Ok(takes.then(|| {
            Implementation::new(DataType::UInt64, [state], |cx, state| {
                let (words, groups) = items(cx, lists(&state[0]))?;
                let words = words.values.to_ints::<i64>(cx);
                Ok(Values::I64(groups.into_iter().map(|group| estimate(&words[group])).collect())
                    .into())
            })
        }))
    });
    let function = function
        .aliases(&["approx_count_distinct"])
        .skips_nulls()
        .ignores_duplicates()
        .ignores_order();
    Vec::from_iter((!flavor.is_spark()).then_some(function))
}

fn estimate(words: &[i64]) -> i64 {
    if words.len() <= MOST_HASHES {
        return words.len() as i64;
    }
    let (registers, count): (&[u8], _) = (bytemuck::cast_slice(words), REGISTERS as f64);
    let mut sum: f64 =
        registers.iter().filter(|&&rank| rank > 0).map(|&rank| (-f64::from(rank)).exp2()).sum();
    // The empty registers count for a series that has converged long before 64 terms.
    let mut empty = registers.iter().filter(|&&rank| rank == 0).count() as f64 / count;
    sum += count * empty;
    for term in 0..64 {
        empty *= empty;
        sum += count * empty * f64::from(term).exp2();
    }
    (count * count / (2.0 * std::f64::consts::LN_2 * sum)).round() as i64
}

#[derive(Clone, Default)]
struct Sketch {
    /// Some maybe twice. Empty once there are registers.
    hashes: Vec<i64>,
    registers: Vec<u8>,
}

impl Sketch {
    #[inline]
    fn add(&mut self, hash: i64) {
        if let Some(register) = self.registers.get_mut((hash as u64 >> (64 - INDEX_BITS)) as usize)
        {
            *register = (*register).max((hash << INDEX_BITS).leading_zeros() as u8 + 1);
            return;
        }
        if self.hashes.len() == self.hashes.capacity() {
            self.settle();
            self.hashes.reserve(self.hashes.len());
            if !self.registers.is_empty() {
                return self.add(hash);
            }
        }
        self.hashes.push(hash);
    }

    /// Drops repeated hashes, and turns to registers if too many are left.
    fn settle(&mut self) {
        self.hashes.sort_unstable();
        self.hashes.dedup();
        if self.hashes.len() > MOST_HASHES {
            self.use_registers();
        }
    }

    fn use_registers(&mut self) {
        self.registers.resize(REGISTERS, 0);
        std::mem::take(&mut self.hashes).into_iter().for_each(|hash| self.add(hash));
    }

    fn bytes(&self) -> usize {
        self.hashes.capacity() * size_of::<i64>() + self.registers.len()
    }
}

#[derive(Default)]
struct Sketches {
    groups: Vec<Sketch>,
    bytes: usize,
}

impl Sketches {
    #[inline]
    fn change(&mut self, group: u32, change: impl FnOnce(&mut Sketch)) {
        let sketch = &mut self.groups[group as usize];
        self.bytes -= sketch.bytes();
        change(sketch);
        self.bytes += sketch.bytes();
    }
}

impl Accumulator for Sketches {
    fn update(&mut self, cx: &Context, groups: &GroupIds, arguments: &[Vector]) -> Result<()> {
        let (groups, values) = groups.without_nulls(cx, arguments[0].flatten(cx)?)?;
        let hasher = FixedState::default();
        let of_int = |int: i128| hasher.hash_one(int) as i64;
        let hashes: Vec<_> = match_ints!(&values.values, ints => ints.iter().map(|int| of_int(int.wide())).collect(),
            Values::F64(floats) => floats.iter().map(|&float| of_int(float_order(float).into())).collect(),
            Values::Bool(bits) => (0..bits.len()).map(|row| of_int(bits.get(row).into())).collect(),
            Values::Bytes(strings) => strings.iter().map(|bytes| hasher.hash_one(bytes) as i64).collect(),
            Values::Opaque(_) => unreachable!("such values are refused"),
        );
        self.groups.resize(groups.count(), Sketch::default());
        groups
            .ids()
            .iter()
            .zip(hashes)
            .for_each(|(&id, hash)| self.change(id, |sketch| sketch.add(hash)));
        Ok(())
    }

    fn merge(&mut self, cx: &Context, groups: &GroupIds, state: &[Flat]) -> Result<()> {
        let (groups, state) = groups.without_nulls(cx, state[0].clone())?;
        let (words, ranges) = items(cx, lists(&state))?;
        let words = words.values.to_ints::<i64>(cx);
        self.groups.resize(groups.count(), Sketch::default());
        for (&id, words) in groups.ids().iter().zip(ranges.into_iter().map(|range| &words[range])) {
            self.change(id, |sketch| {
                if words.len() <= MOST_HASHES {
                    return words.iter().for_each(|&hash| sketch.add(hash));
                }
                sketch.use_registers();
                let ranks: &[u8] = bytemuck::cast_slice(words);
                sketch
                    .registers
                    .iter_mut()
                    .zip(ranks)
                    .for_each(|(own, &rank)| *own = rank.max(*own));
            });
        }
        Ok(())
    }

    fn into_state(
        mut self: Box<Self>,
        cx: &Context,
        groups: usize,
        out: &mut Vec<Flat>,
    ) -> Result<()> {
        self.groups.resize(groups, Sketch::default());
        let mut lists = ListBuilder::new(Int64Builder::new());
        for mut sketch in self.groups {
            sketch.settle();
            lists.values().append_slice(&sketch.hashes);
            lists.values().extend(
                sketch.registers.as_chunks().0.iter().map(|word| Some(i64::from_ne_bytes(*word))),
            );
            lists.append(true);
        }
        Flat::import(cx, &(Arc::new(lists.finish()) as ArrayRef)).map(|column| out.push(column))
    }

    fn heap_bytes(&self) -> usize {
        2 * (self.bytes + size_of_val(&self.groups[..]))
    }
}
