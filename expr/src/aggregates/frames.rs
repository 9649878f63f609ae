//! The states of sliding frames, from the states of the segments that they are made of.
//!
//! Frames only move forward, so they can be cut at *pivots* such that each frame is a suffix of the
//! segments before a pivot and a prefix of those after it:
//!
//! ```text
//! segments   a b c | d e f | g        frame b..e = (b c) + (d e)
//! ```
//!
//! All suffixes and prefixes take one pass each. That is the two-stacks algorithm: a frame costs a
//! constant number of merges however wide it is, and nothing is ever subtracted, so a NaN or a huge
//! float leaves no trace once it has left the frame.

use std::ops::Range;

use arrow::buffer::ScalarBuffer;
use arrow::datatypes::ArrowNativeType;
use bytemuck::Pod;
use photic_kernels::Result;
use photic_kernels::context::{Context, FastPath};
use photic_kernels::vector::{Bitmap, Flat};

use super::accumulator::GroupIds;
use super::implementation::AggregateState;

/// Stands for no row of a column of states.
const NONE: u32 = u32::MAX;

impl AggregateState {
    /// This state for each of `frames`, which are ranges of the rows of `segments`. Neither their
    /// starts nor their ends may go down.
    pub fn of_frames(
        &self,
        cx: &Context,
        segments: &[Flat],
        frames: &[Range<u32>],
    ) -> Result<Vec<Flat>> {
        let slide = self.slide.filter(|_| cx.allows(FastPath::SlidingFrames));
        if let Some(states) = slide.and_then(|slide| slide(cx, segments, frames)) {
            return Ok(states);
        }
        let len = segments[0].len();
        let mut is_pivot = vec![false; len + 1];
        let (mut pivot, mut reached, mut suffixes, mut prefixes) = (0, 0, Vec::new(), Vec::new());
        for frame in frames {
            if frame.start > pivot {
                pivot = if frame.start >= reached { frame.start } else { frame.end };
                is_pivot[pivot as usize] = true;
            }
            reached = frame.end;
            suffixes.push(if frame.start < pivot { len as u32 - 1 - frame.start } else { NONE });
            prefixes.push(if frame.end > pivot { frame.end - 1 } else { NONE });
        }

        let forward = self.scan(cx, segments, &is_pivot[..len], false)?;
        let mut backward = Vec::new();
        if suffixes.iter().any(|&row| row != NONE) {
            let reversed = gather(cx, segments, &Vec::from_iter((0..len as u32).rev()))?;
            is_pivot.reverse();
            backward = self.scan(cx, &reversed, &is_pivot[..len], true)?;
        }
        self.combine(cx, [(&backward, &suffixes), (&forward, &prefixes)])
    }

    /// Each state merged with those before it, back to one that `starts` marks. Accumulators take
    /// whole columns, so this is the parallel prefix of Brent and Kung: scan the pairs, then fill in.
    fn scan(
        &self,
        cx: &Context,
        states: &[Flat],
        starts: &[bool],
        is_reversed: bool,
    ) -> Result<Vec<Flat>> {
        let len = starts.len() as u32;
        if starts.iter().skip(1).all(|&starts| starts) {
            return Ok(states.to_vec());
        }
        let combine = |earlier: (&[Flat], &[u32]), later: (&[Flat], &[u32])| {
            self.combine(cx, if is_reversed { [later, earlier] } else { [earlier, later] })
        };
        let unless_start = |row: u32, picked: u32| if starts[row as usize] { NONE } else { picked };

        let odd: Vec<_> = (1..len).step_by(2).collect();
        let even: Vec<_> = odd.iter().map(|&row| unless_start(row, row - 1)).collect();
        let pairs = combine((states, &even[..]), (states, &odd[..]))?;
        let pair_starts: Vec<_> = starts.chunks_exact(2).map(|pair| pair[0] || pair[1]).collect();
        let pairs = self.scan(cx, &pairs, &pair_starts, is_reversed)?;

        let parts = |row: u32| match row {
            0 => (NONE, 0),
            _ if row % 2 == 1 => (row / 2, NONE),
            _ => (unless_start(row, row / 2 - 1), row),
        };
        let (before, own): (Vec<_>, Vec<_>) = (0..len).map(parts).unzip();
        combine((&pairs, &before), (states, &own))
    }

    /// One state for each place in the two lists of rows, merged from those rows in turn.
    fn combine(&self, cx: &Context, sides: [(&[Flat], &[u32]); 2]) -> Result<Vec<Flat>> {
        let (mut accumulator, len) = (self.accumulator(), sides[0].1.len());
        for (states, rows) in sides {
            let present = Bitmap::mark(cx, rows, |row| row != NONE).indices(cx).freeze();
            if !present.is_empty() {
                let states = gather(cx, states, &cx.map(&present, |at| rows[at as usize]))?;
                accumulator.merge(cx, &GroupIds::among(present, len), &states)?;
            }
        }
        let mut merged = Vec::new();
        accumulator.into_state(cx, len, &mut merged).map(|()| merged)
    }
}

fn gather(cx: &Context, columns: &[Flat], rows: &[u32]) -> Result<Vec<Flat>> {
    columns.iter().map(|column| column.gather(cx, rows)).collect()
}

/// The same algorithm for a state of one number: `fold` of each frame's values that are not NULL.
/// Gives the results, with zero for a frame that has none, and marks those that have one.
#[inline]
pub(super) fn fold_frames<V: Copy, T: ArrowNativeType + Pod + From<V>>(
    cx: &Context,
    values: &[V],
    validity: Option<&Bitmap>,
    frames: &[Range<u32>],
    fold: impl Fn(T, T) -> T,
) -> (ScalarBuffer<T>, Option<Bitmap>) {
    let value = |at: usize| validity.is_none_or(|valid| valid.get(at)).then(|| T::from(values[at]));
    let both = |a: Option<T>, b: Option<T>| a.zip(b).map(|(a, b)| fold(a, b)).or(a).or(b);
    let (mut results, mut is_valid) = (cx.draft(frames.len()), cx.draft::<u8>(frames.len()));
    // The suffixes that end at the pivot, shortest first, and the prefix from there to `reached`.
    let (mut suffixes, mut pivot, mut prefix, mut reached) = (vec![None], 0, None, 0);
    for (at, frame) in frames.iter().enumerate() {
        let (start, end) = (frame.start as usize, frame.end as usize);
        if start > pivot {
            (pivot, prefix, reached) = (end, None, end);
            suffixes.truncate(1);
            let mut suffix = None;
            suffixes.extend((start..end).rev().map(|at| {
                suffix = both(value(at), suffix);
                suffix
            }));
        }
        prefix = (reached..end).fold(prefix, |prefix, at| both(prefix, value(at)));
        reached = end;
        let result = both(suffixes[pivot - start], prefix);
        (results[at], is_valid[at]) = (result.unwrap_or_default(), result.is_some().into());
    }
    (results.freeze(), Some(Bitmap::mark(cx, &is_valid, |it| it != 0)).filter(|valid| !valid.all()))
}
