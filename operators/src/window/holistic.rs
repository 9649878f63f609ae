//! Aggregates over frames, where a state would hold all of a frame's values.
//!
//! A count of distinct values, and any aggregate with a way of its own, takes in and lets go one row
//! at a time. For the others each frame is a group of its own rows, as long as the list that it makes.

use std::ops::Range;

use photic_expr::aggregates::GroupIds;
use photic_expr::source::MORSEL_ROWS;
use photic_kernels::context::{Context, FastPath};
use photic_kernels::vector::{Bitmap, Flat, Values, Vector};
use photic_plan::AggregateCall;

use super::aggregates::arguments;
use super::sorted::{SortedRows, concat};
use crate::Result;
use crate::groups::Grouper;
use crate::runtime::Query;

/// About what a row of a frame takes here: its value, and its place in an order or a table.
const BYTES_A_ROW: usize = 32;

/// The result of `call` for each of `frames`, whose starts and ends never go down.
pub(super) fn of_frames(
    query: &Query,
    cx: &Context,
    rows: &SortedRows,
    call: &AggregateCall,
    frames: &[Range<usize>],
) -> Result<Flat> {
    let (first, end) = (frames[0].start, frames[frames.len() - 1].end);
    if first == end {
        let empty = Vector::Constant {
            value: call.function.empty_result()?.to_flat().into(),
            len: frames.len(),
        };
        return empty.flatten(cx);
    }
    query.memory.check_fits("a window's frame", (end - first) * BYTES_A_ROW)?;
    let _memory = query.memory.reserve((end - first) * BYTES_A_ROW);
    let frames: Vec<_> =
        frames.iter().map(|it| (it.start - first) as u32..(it.end - first) as u32).collect();
    let (values, mut counted) = arguments(cx, rows, call, first..end)?;
    let properties = call.function.function().properties();
    for validity in
        values.iter().filter(|_| properties.skips_nulls).filter_map(|it| it.validity(cx))
    {
        counted = Bitmap::intersect(cx, counted.as_ref(), Some(&validity));
    }

    let slides = cx.allows(FastPath::SlidingFrames);
    let mut numbers = None;
    if call.needs_deduplication() {
        let (numbers, count) = numbers.insert(numbered(cx, call, &values)?);
        if slides && properties.counts_rows {
            return Ok(count_distinct(cx, numbers, *count, counted.as_ref(), &frames));
        }
    } else if let Some(first) = values.first().filter(|_| slides) {
        let first = Flat { validity: counted.clone(), ..first.flatten(cx)? };
        if let Some(results) = call.function.of_frames(cx, &first, &frames) {
            return results;
        }
    }

    // The frame that each distinct value was last taken for.
    let mut taken_for = vec![usize::MAX; numbers.as_ref().map_or(0, |(_, count)| *count)];
    let (mut results, mut groups, mut picked, mut done) = (Vec::new(), Vec::new(), Vec::new(), 0);
    let (mut result_bytes, mut reservations) = (0, Vec::new());
    for (at, frame) in frames.iter().enumerate() {
        let counts = |&row: &u32| counted.as_ref().is_none_or(|counted| counted.get(row as usize));
        picked.extend(frame.clone().filter(counts).filter(|&row| {
            let Some((numbers, _)) = &numbers else { return true };
            std::mem::replace(&mut taken_for[numbers[row as usize] as usize], at) != at
        }));
        groups.resize(picked.len(), (at - done) as u32);
        if picked.len() >= MORSEL_ROWS || at + 1 == frames.len() {
            query.check_cancelled()?;
            let groups = GroupIds::among(std::mem::take(&mut groups).into(), at + 1 - done);
            let result = of_groups(cx, call, &groups, &values, &std::mem::take(&mut picked))?;
            // Lists of whole frames can far outgrow the rows, and are copied once more at the end.
            let bytes = 2 * result.allocated_bytes();
            result_bytes += bytes;
            query.memory.check_fits("a window's results", result_bytes)?;
            reservations.push(query.memory.reserve(bytes));
            results.push(result);
            done = at + 1;
        }
    }
    concat(results.into_iter().map(Ok))
}

fn of_groups(
    cx: &Context,
    call: &AggregateCall,
    groups: &GroupIds,
    values: &[Vector],
    rows: &[u32],
) -> Result<Flat> {
    let values = values.iter().map(|it| it.gather(cx, rows)).collect::<Result<Vec<_>>>()?;
    let mut columns = Vec::new();
    for state in call.function.states() {
        let mut accumulator = state.accumulator();
        accumulator.update(cx, groups, &values)?;
        accumulator.into_state(cx, groups.count(), &mut columns)?;
    }
    call.function.finish(cx, &columns)
}

/// A number for each row, the same where its `values` are, and how many numbers there are.
fn numbered(cx: &Context, call: &AggregateCall, values: &[Vector]) -> Result<(Vec<u32>, usize)> {
    let mut grouper = Grouper::new(call.function.argument_types());
    Ok((grouper.assign_all(cx, values)?, grouper.len()))
}

fn count_distinct(
    cx: &Context,
    numbers: &[u32],
    count: usize,
    counted: Option<&Bitmap>,
    frames: &[Range<u32>],
) -> Flat {
    let numbers_in = |rows: Range<u32>| {
        let rows = rows.map(|row| row as usize).filter(|&row| counted.is_none_or(|it| it.get(row)));
        rows.map(|row| numbers[row] as usize)
    };
    let (mut copies, mut distinct, mut last) = (vec![0_u32; count], 0, 0..0);
    let mut counts = cx.draft(frames.len());
    for (frame, result) in frames.iter().zip(counts.iter_mut()) {
        for number in numbers_in(last.end..frame.end) {
            distinct += i64::from(copies[number] == 0);
            copies[number] += 1;
        }
        for number in numbers_in(last.start..frame.start) {
            copies[number] -= 1;
            distinct -= i64::from(copies[number] == 0);
        }
        (*result, last) = (distinct, frame.clone());
    }
    Values::I64(counts.freeze()).into()
}
