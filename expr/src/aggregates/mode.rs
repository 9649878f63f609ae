//! `mode`, from each group's distinct values in ascending order, and the count of each.

use std::ops::Range;

use arrow::datatypes::DataType;
use photic_kernels::context::Context;
use photic_kernels::vector::{Flat, Int, Values, Vector};
use photic_kernels::{Result, match_ints};

use super::compacting::{Compaction, Entries, picked, state};
use super::constants::flag;
use super::function::AggregateFunction;
use super::implementation::Implementation;
use crate::compute::collections::is_ordered;
use crate::functions::murmur3;
use crate::types::plain;

pub(super) fn entries() -> Vec<AggregateFunction> {
    let summary = "One of the most frequent values. If `deterministic` it is the least of them, or the greatest if also `descending`. SQL also has `mode() WITHIN GROUP (ORDER BY ...)`.";
    let parameters = "value[, deterministic[, descending]]";
    let mode = AggregateFunction::new("mode", parameters, summary, |arguments| {
        let ([value] | [value, _] | [value, _, _]) = arguments else { return Ok(None) };
        let descends = flag("mode", "descending", arguments.get(2))?;
        let tie = match flag("mode", "deterministic", arguments.get(1))? {
            false => Tie::FirstSlot,
            true if descends => Tie::Greatest,
            true => Tie::Least,
        };
        let input = plain(value.data_type()).clone();
        let counts = state([input.clone(), DataType::Int64], Counts);
        Ok(is_ordered(&input).then(|| {
            Implementation::new(input.clone(), [counts], move |cx, state| {
                modes(&cx.unpooled(), state, &input, tie)
            })
        }))
    });
    vec![mode.skips_nulls().ignores_order()]
}

/// Which of the values that are equally frequent wins.
#[derive(Clone, Copy)]
enum Tie {
    Least,
    Greatest,
    /// Spark promises none, and takes the first in its hash table. The same choice keeps most results
    /// as they were. It can differ where two values want one slot, and for types with no [`slot`].
    FirstSlot,
}

fn modes(cx: &Context, state: &[Flat], input: &DataType, tie: Tie) -> Result<Flat> {
    let Entries { keys, payloads, groups } = Entries::of(cx, state)?;
    let counts = payloads.values.to_ints::<i64>(cx);
    let winner = |group: &Range<usize>| {
        let most = *counts[group.clone()].iter().max()?;
        let mut tied = group.clone().filter(|&at| counts[at] == most);
        match tie {
            Tie::Least => tied.next(),
            Tie::Greatest => tied.next_back(),
            Tie::FirstSlot => tied.min_by_key(|&at| slot(&keys, at, input, group.len())),
        }
    };
    let mut results = picked(cx, &keys, input, groups.iter().map(winner))?;
    if let Values::F64(floats) = &results.values {
        // The two zeros are counted as one value.
        results.values = Values::F64(cx.map(floats, |float| float + 0.0).freeze());
    }
    Ok(results)
}

/// Where a value goes in Spark's table of `distinct` values, which has 64 slots at first and doubles
/// when it is 70% full. The slot comes from Murmur3 of Java's hash code.
fn slot(keys: &Flat, at: usize, input: &DataType, distinct: usize) -> Option<usize> {
    let of_long = |bits: i64| (bits ^ bits >> 32) as u32;
    let code = match_ints!(&keys.values, ints => match input.primitive_width()? {
            _ if input.is_decimal() => return None,
            8 => of_long(ints[at].wide() as i64),
            _ => ints[at].wide() as u32,
        },
        Values::F64(floats) if *input == DataType::Float32 => (floats[at] as f32).to_bits(),
        Values::F64(floats) => of_long(floats[at].to_bits() as i64),
        Values::Bytes(texts) if input.is_string() => murmur3(texts.get(at), 42),
        _ => return None,
    );
    let slots = (distinct * 10).div_ceil(7).next_power_of_two().max(64);
    Some(murmur3(&code.to_le_bytes(), 0) as usize % slots)
}

struct Counts;

impl Compaction for Counts {
    fn entries(&self, cx: &Context, arguments: &[Vector]) -> [Vector; 2] {
        let ones = Values::I32(cx.filled(arguments[0].len(), 1).freeze());
        [arguments[0].clone(), Flat::from(ones).into()]
    }

    fn compact(&self, cx: &Context, entries: &Entries) -> Result<([Flat; 2], Vec<usize>)> {
        let (order, counts) = (entries.order(cx)?, entries.payloads.values.to_ints::<i64>(cx));
        let mut sorted = Vec::from_iter(0..counts.len() as u32);
        let (mut kept, mut totals, mut lengths) = (Vec::new(), Vec::<i64>::new(), Vec::new());
        for group in &entries.groups {
            let (sorted, start) = (&mut sorted[group.clone()], kept.len());
            // The stable sort is the one that finds the run that the last compaction left.
            sorted.sort_by(|&a, &b| order(a, b));
            for equal in sorted.chunk_by(|&a, &b| order(a, b).is_eq()) {
                kept.push(equal[0]);
                totals.push(equal.iter().map(|&at| counts[at as usize]).sum());
            }
            lengths.push(kept.len() - start);
        }
        Ok(([entries.keys.gather(cx, &kept)?, Values::I64(totals.into()).into()], lengths))
    }
}
