//! The functions that give another row's value: `lead`, `lag` and the nth value of a frame.
//!
//! Each first finds that row, its *target*. With `IGNORE NULLS` it counts in the rows that have
//! values, which rank and select make as quick as counting in all.

use std::ops::Range;

use photic_expr::source::morsel_ranges;
use photic_kernels::context::Context;
use photic_kernels::vector::{Bitmap, BitmapBuilder, Flat, Values};

use super::frames::Frames;
use super::marks::{Marks, Run};
use super::sorted::{SortedRows, concat};
use crate::Result;

/// Stands where a row has no target.
const NO_ROW: usize = usize::MAX;

/// Marks the rows in which `column` is not NULL.
pub(super) fn rows_with_values(cx: &Context, rows: &SortedRows, column: usize) -> Result<Marks> {
    let mut marks = BitmapBuilder::default();
    for stretch in morsel_ranges(rows.len()) {
        match rows.read(cx, column, stretch.clone())?.validity {
            Some(valid) => marks.extend(&valid),
            None => marks.push_repeated(true, stretch.len()),
        }
    }
    Ok(Marks::new(marks.finish()))
}

/// The row that is `steps` on from `from`, if that is `within` a range. It counts only the rows
/// that `values` marks, if any, so that no steps lead to the first of those from `from` on.
#[inline]
fn step(values: Option<&Marks>, from: usize, steps: i64, within: &Range<usize>) -> usize {
    let steps = steps.try_into().unwrap_or(if steps < 0 { isize::MIN } else { isize::MAX });
    let row = match values {
        None => from.checked_add_signed(steps),
        Some(values) => values.rank(from).checked_add_signed(steps).map(|n| values.select(n)),
    };
    row.filter(|row| within.contains(row)).unwrap_or(NO_ROW)
}

pub(super) fn lead(
    rows: &SortedRows,
    values: Option<&Marks>,
    offset: i64,
    piece: Range<usize>,
) -> Vec<usize> {
    let mut targets = Vec::with_capacity(piece.len());
    for Run { all, asked, .. } in rows.partitions.runs(piece) {
        targets.extend(asked.map(|row| match offset {
            0 => row,
            1.. => step(values, row + 1, offset - 1, &all),
            _ => step(values, row, offset, &all),
        }));
    }
    targets
}

pub(super) fn nth(values: Option<&Marks>, n: i64, frames: &Frames) -> Vec<usize> {
    let target = |frame: &Range<usize>| match n {
        1.. => step(values, frame.start, n - 1, frame),
        _ => step(values, frame.end, n, frame),
    };
    frames.each().iter().map(target).collect()
}

/// The column `value` in each target, and else the row's own `default`, or NULL.
pub(super) fn read(
    cx: &Context,
    rows: &SortedRows,
    (value, default): (usize, Option<usize>),
    mut targets: Vec<usize>,
    piece: Range<usize>,
) -> Result<Flat> {
    let has_target = Bitmap::mark(cx, &targets, |row| row != NO_ROW);
    // A row without one reads its neighbour's, which is at hand.
    let mut near = targets.iter().copied().find(|&row| row != NO_ROW).unwrap_or(piece.start);
    for row in &mut targets {
        near = if *row == NO_ROW { near } else { *row };
        *row = near;
    }
    let found = rows.gather(cx, value, &targets)?;
    let others = match (default, &found.values) {
        _ if has_target.all() => return Ok(found),
        (Some(default), _) => rows.read(cx, default, piece.clone())?,
        (None, Values::Opaque(array)) => Flat::nulls(array.data_type(), piece.len()),
        (None, _) => {
            let validity = Bitmap::intersect(cx, found.validity.as_ref(), Some(&has_target));
            return Ok(Flat { validity, ..found });
        }
    };
    let pick = |row: usize| (row + if has_target.get(row) { 0 } else { piece.len() }) as u32;
    concat([Ok(found), Ok(others)])?.gather(cx, &Vec::from_iter((0..piece.len()).map(pick)))
}
