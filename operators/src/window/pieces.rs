//! Computes a window's calls for sorted rows, a *piece* of a few batches at a time.

use std::cell::LazyCell;
use std::ops::Range;
use std::sync::Arc;

use photic_expr::source::Morsel;
use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, Flat};
use photic_plan::{Frame, FrameBound, FrameUnit, Window, WindowCall};

use super::aggregates::{self, Summaries};
use super::frames::{Frames, frames};
use super::marks::Marks;
use super::sorted::SortedRows;
use super::{holistic, navigation, ranking};
use crate::Result;
use crate::runtime::Query;

/// The batches in a piece. At the default size, its frames and states fit an L2 cache.
const BATCHES_A_PIECE: usize = 2;

/// The pieces in a morsel, to make its fixed costs small.
const PIECES_A_MORSEL: usize = 8;

/// A piece reads all that its frames cover, for a holistic aggregate. So its pieces are at least one
/// part in this many of the widest frame, and no row is read much more often than that.
const PIECES_A_FRAME: usize = 4;

/// Whether some call must know which rows are peers.
pub(super) fn needs_peers(window: &Window) -> bool {
    use WindowCall::{CumeDist, DenseRank, PercentRank, Rank};
    window.calls.iter().any(|call| {
        matches!(call, Rank | DenseRank | PercentRank | CumeDist)
            || call.frame().is_some_and(|frame| frame.unit != FrameUnit::Rows)
    })
}

/// Sorted rows, and what the calls must know of all of them.
pub(super) struct Computer {
    query: Arc<Query>,
    window: Arc<Window>,
    rows: SortedRows,
    /// One for each call.
    indexes: Vec<Index>,
    piece_rows: usize,
}

#[derive(Default)]
struct Index {
    /// The rows that have a value, for a call that ignores NULLs.
    values: Option<Marks>,
    summaries: Option<Summaries>,
}

impl Computer {
    pub(super) fn new(
        query: &Arc<Query>,
        cx: &Context,
        window: &Arc<Window>,
        rows: SortedRows,
    ) -> Result<Arc<Self>> {
        let usual = cx.options().batch_rows.saturating_mul(BATCHES_A_PIECE).max(rows.len().isqrt());
        let longest = LazyCell::new(|| {
            rows.partitions.runs(0..rows.len()).map(|run| run.all.len()).max().unwrap_or(0)
        });
        let (mut indexes, mut piece_rows) = (Vec::new(), usual);
        for call in &window.calls {
            let mut index = Index::default();
            match call {
                WindowCall::Lead { value, ignores_nulls: true, .. }
                | WindowCall::NthValue { value, ignores_nulls: true, .. } => {
                    index.values = Some(navigation::rows_with_values(cx, &rows, *value)?);
                }
                WindowCall::Aggregate(call, frame) => match most_rows(frame).min(*longest) {
                    widest if call.is_holistic() => {
                        piece_rows = piece_rows.max(widest / PIECES_A_FRAME)
                    }
                    widest if widest > usual => {
                        index.summaries = Some(Summaries::new(query, &rows, call)?)
                    }
                    _ => {}
                },
                _ => {}
            }
            indexes.push(index);
        }
        Ok(Arc::new(Self {
            query: query.clone(),
            window: window.clone(),
            rows,
            indexes,
            piece_rows,
        }))
    }

    /// All the rows, as one morsel.
    pub(super) fn all(self: Arc<Self>) -> Pieces {
        Pieces::new(self.clone(), 0..self.rows.len())
    }

    /// All the rows, in order of morsel.
    pub(super) fn morsels(self: Arc<Self>) -> impl Iterator<Item = Pieces> {
        let (len, step) = (self.rows.len(), self.piece_rows.saturating_mul(PIECES_A_MORSEL));
        (0..len)
            .step_by(step)
            .map(move |start| Pieces::new(self.clone(), start..len.min(start.saturating_add(step))))
    }

    fn results(&self, cx: &Context, piece: Range<usize>) -> Result<Vec<Flat>> {
        let (rows, mut results) = (&self.rows, Vec::new());
        // Calls with the same frame are mostly written side by side.
        let mut last: Option<(Frame, Frames)> = None;
        for (call, index) in self.window.calls.iter().zip(&self.indexes) {
            if let Some(frame) =
                call.frame().filter(|frame| last.as_ref().is_none_or(|(known, _)| known != *frame))
            {
                last = Some((*frame, frames(cx, rows, &self.window.order, frame, piece.clone())?));
            }
            let (values, frames) = (index.values.as_ref(), last.as_ref().map(|(_, frames)| frames));
            results.push(match (call, frames) {
                (WindowCall::Lead { value, offset, default, .. }, _) => {
                    let targets = navigation::lead(rows, values, *offset, piece.clone());
                    navigation::read(cx, rows, (*value, *default), targets, piece.clone())?
                }
                (WindowCall::NthValue { value, n, .. }, Some(frames)) => {
                    let targets = navigation::nth(values, *n, frames);
                    navigation::read(cx, rows, (*value, None), targets, piece.clone())?
                }
                (WindowCall::Aggregate(call, _), Some(frames)) => {
                    frames.compute(cx, |frames| match call.is_holistic() {
                        true => holistic::of_frames(&self.query, cx, rows, call, frames),
                        false => {
                            aggregates::of_frames(cx, rows, call, index.summaries.as_ref(), frames)
                        }
                    })?
                }
                _ => ranking::ranks(cx, rows, call, piece.clone()),
            });
        }
        Ok(results)
    }
}

/// The most rows that the frames of neighbouring rows can reach over.
fn most_rows(frame: &Frame) -> usize {
    match (frame.unit, frame.start, frame.end) {
        (FrameUnit::Rows, FrameBound::Offset(start), FrameBound::Offset(end)) => {
            end.abs_diff(start).try_into().unwrap_or(usize::MAX)
        }
        _ => usize::MAX,
    }
}

/// A range of the rows, with their results.
pub(super) struct Pieces {
    computer: Arc<Computer>,
    left: Range<usize>,
    /// The latest piece, and each call's column for it.
    piece: Range<usize>,
    results: Vec<Flat>,
}

impl Pieces {
    fn new(computer: Arc<Computer>, rows: Range<usize>) -> Self {
        Self { computer, piece: rows.start..rows.start, left: rows, results: Vec::new() }
    }
}

impl Morsel for Pieces {
    fn next(&mut self, cx: &Context, output: &mut Batch) -> Result<bool> {
        let Range { start, end } = self.left;
        if start == end {
            return Ok(false);
        }
        if start == self.piece.end {
            self.piece = start..end.min(start.saturating_add(self.computer.piece_rows));
            self.results.clear();
            self.results = self.computer.results(cx, self.piece.clone())?;
        }
        self.computer.rows.fill(cx, start..self.piece.end, output)?;
        let (first, len) = (start - self.piece.start, output.len);
        output
            .columns
            .extend(self.results.iter().map(|column| column.slice(cx, first, len).into()));
        self.left.start += len;
        Ok(true)
    }
}
