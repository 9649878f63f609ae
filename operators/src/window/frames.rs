//! Finds the frame of each row of a piece, as a range of row numbers.

use std::ops::Range;

use photic_kernels::context::Context;
use photic_kernels::match_ints;
use photic_kernels::vector::{Flat, Int, Values, float_order};
use photic_plan::{Frame, FrameBound, FrameUnit, SortColumn};

use super::marks::Run;
use super::sorted::{SortedRows, concat};
use crate::Result;

/// The sort keys that a search reads at once, outside its piece.
const KEYS_A_READ: usize = 1024;

/// One frame a row.
pub(super) struct Frames(Vec<Range<usize>>);

impl Frames {
    pub(super) fn each(&self) -> &[Range<usize>] {
        &self.0
    }

    /// Each row's result. `of_frames` gets frames that differ, and whose starts and ends never go down.
    pub(super) fn compute(
        &self,
        cx: &Context,
        of_frames: impl Fn(&[Range<usize>]) -> Result<Flat>,
    ) -> Result<Flat> {
        let (mut different, mut picks) = (Vec::with_capacity(self.0.len()), cx.draft(self.0.len()));
        for (frame, pick) in self.0.iter().zip(picks.iter_mut()) {
            if different.last() != Some(frame) {
                different.push(frame.clone());
            }
            *pick = different.len() as u32 - 1;
        }
        // They can go back where a month has fewer days than the next.
        let onward = different.chunk_by(|a, b| a.start <= b.start && a.end <= b.end);
        let results = concat(onward.map(of_frames))?;
        if different.len() == picks.len() { Ok(results) } else { results.gather(cx, &picks) }
    }
}

pub(super) fn frames(
    cx: &Context,
    rows: &SortedRows,
    order: &[SortColumn],
    frame: &Frame,
    piece: Range<usize>,
) -> Result<Frames> {
    let edges = |bound, is_end: bool| -> Result<Vec<usize>> {
        let (past, piece) = (i128::from(is_end), piece.clone());
        let mut edges = Vec::with_capacity(piece.len());
        match (frame.unit, bound) {
            (_, FrameBound::Unbounded) => {
                edges.resize(piece.len(), if is_end { usize::MAX } else { 0 })
            }
            (FrameUnit::Rows, FrameBound::Offset(offset)) => {
                let offset =
                    offset.saturating_add(past).clamp(isize::MIN as i128, isize::MAX as i128)
                        as isize;
                edges.extend(piece.map(|row| row.saturating_add_signed(offset)));
            }
            (FrameUnit::Groups, FrameBound::Offset(offset))
            | (_, FrameBound::Offset(offset @ 0)) => {
                for Run { number, all, asked } in rows.peers.runs(piece) {
                    let edge = match offset.saturating_add(past) {
                        0 => all.start,
                        1 => all.end,
                        steps => {
                            let number =
                                steps.saturating_add(number as i128).clamp(0, rows.len() as i128);
                            rows.peers.select(number as usize)
                        }
                    };
                    edges.extend(asked.map(|_| edge));
                }
            }
            _ => return Keys::new(cx, rows, order[0], piece)?.edges(bound, is_end),
        }
        Ok(edges)
    };
    let (starts, ends) = (edges(frame.start, false)?, edges(frame.end, true)?);
    let mut frames = Vec::with_capacity(piece.len());
    for Run { all, asked, .. } in rows.partitions.runs(piece.clone()) {
        frames.extend(asked.map(|row| {
            let start = starts[row - piece.start].max(all.start).min(all.end);
            start..ends[row - piece.start].max(start).min(all.end)
        }));
    }
    Ok(Frames(frames))
}

/// The only sort key, as integers that ascend in each partition. NULL is the least or the greatest.
struct Keys<'a> {
    cx: &'a Context,
    rows: &'a SortedRows,
    key: SortColumn,
    piece: Range<usize>,
    own: Vec<i128>,
    /// The first row and the keys of the last read outside the piece.
    other: (usize, Vec<i128>),
}

impl<'a> Keys<'a> {
    fn new(
        cx: &'a Context,
        rows: &'a SortedRows,
        key: SortColumn,
        piece: Range<usize>,
    ) -> Result<Self> {
        let mut keys = Self { cx, rows, key, piece, own: Vec::new(), other: (0, Vec::new()) };
        keys.own = keys.read(key.column, keys.piece.clone())?;
        Ok(keys)
    }

    fn read(&self, column: usize, rows: Range<usize>) -> Result<Vec<i128>> {
        let Flat { values, validity } = self.rows.read(self.cx, column, rows)?;
        let sign = if self.key.descending { -1 } else { 1 };
        let mut keys: Vec<_> = match_ints!(&values, ints => ints.iter().map(|int| int.wide().saturating_mul(sign)).collect(),
            Values::F64(floats) => floats.iter().map(|&float| sign * i128::from(float_order(float))).collect(),
            _ => unreachable!("only numbers and times have offsets"),
        );
        let null = if self.key.nulls_first { i128::MIN } else { i128::MAX };
        validity
            .iter()
            .for_each(|valid| valid.not(self.cx).ones().for_each(|row| keys[row] = null));
        Ok(keys)
    }

    #[inline]
    fn at(&mut self, row: usize) -> Result<i128> {
        if let Some(key) = self.own.get(row.wrapping_sub(self.piece.start)) {
            return Ok(*key);
        }
        if row.wrapping_sub(self.other.0) >= self.other.1.len() {
            let first = row / KEYS_A_READ * KEYS_A_READ;
            self.other = (
                first,
                self.read(self.key.column, first..self.rows.len().min(first + KEYS_A_READ))?,
            );
        }
        Ok(self.other.1[row - self.other.0])
    }

    /// For each row of the piece, the first of its partition whose key reaches `bound`, or passes it
    /// for an end.
    fn edges(mut self, bound: FrameBound, is_end: bool) -> Result<Vec<usize>> {
        let limits = match bound {
            FrameBound::Reaches(column) => self.read(column, self.piece.clone())?,
            FrameBound::Offset(offset) => {
                let moved = |&key: &i128| match key {
                    i128::MIN | i128::MAX => key,
                    _ => key.saturating_add(offset).clamp(i128::MIN + 1, i128::MAX - 1),
                };
                self.own.iter().map(moved).collect()
            }
            FrameBound::Unbounded => unreachable!("that needs no search"),
        };
        let mut edges = Vec::with_capacity(limits.len());
        for Run { all, asked, .. } in self.rows.partitions.runs(self.piece.clone()) {
            let (mut edge, mut last) = (all.start, i128::MIN);
            for row in asked {
                let limit = limits[row - self.piece.start];
                let from = if limit < last { all.start } else { edge };
                edge = self.gallop(from..all.end, |key| key < limit || is_end && key == limit)?;
                last = limit;
                edges.push(edge);
            }
        }
        Ok(edges)
    }

    /// The first of `rows` whose key is not `is_before`, in time that grows with its distance.
    #[inline]
    fn gallop(&mut self, rows: Range<usize>, is_before: impl Fn(i128) -> bool) -> Result<usize> {
        let (mut low, mut high, mut step) = (rows.start, rows.start, 1);
        while high < rows.end && is_before(self.at(high)?) {
            (low, high, step) = (high + 1, rows.end.min(high + step), step * 2);
        }
        while low < high {
            let middle = low.midpoint(high);
            if is_before(self.at(middle)?) { low = middle + 1 } else { high = middle }
        }
        Ok(low)
    }
}
