//! Aggregates over frames, where a state has a fixed size.
//!
//! The starts and ends of a piece's frames cut the rows into *segments*. Each segment is aggregated
//! like a group, and the frames' states are merged from the segments':
//!
//! ```text
//! rows       . . . . . . . . . . . . . . . . . .
//! segments  |.|.|.|. . . . . . . . . . .|.|.|.|.|     four frames, each 14 rows wide
//! ```
//!
//! A long segment is mostly whole blocks of rows, whose states are computed once as [`Summaries`].

use std::ops::Range;

use photic_expr::TypedExpr;
use photic_expr::aggregates::{Accumulator, GroupIds};
use photic_kernels::context::Context;
use photic_kernels::vector::{Bitmap, Flat, Values, Vector};
use photic_plan::AggregateCall;

use super::sorted::{SortedRows, concat};
use crate::runtime::Query;
use crate::{Result, parallel};

/// The blocks that one task summarizes.
const BLOCKS_A_TASK: usize = 16;

/// A call's states for each whole block of the rows.
pub(super) struct Summaries {
    block_rows: usize,
    /// The columns of each state.
    states: Vec<Vec<Flat>>,
}

impl Summaries {
    pub(super) fn new(query: &Query, rows: &SortedRows, call: &AggregateCall) -> Result<Self> {
        // A piece merges up to every block and reads parts of two, so neither may grow with the rows.
        let block_rows = (query.options.batch_rows / 4).max(rows.len().isqrt());
        let cuts: Vec<_> = (0..=rows.len()).step_by(block_rows).collect();
        let tasks = (0..cuts.len() - 1).step_by(BLOCKS_A_TASK);
        let parts: Result<Vec<_>> = parallel::map(tasks, |first| {
            query.check_cancelled()?;
            let cuts = &cuts[first..cuts.len().min(first + BLOCKS_A_TASK + 1)];
            segment_states(&query.context(), rows, call, None, cuts)
        });
        let parts = parts?;
        let column =
            |state: usize, at: usize| concat(parts.iter().map(|part| Ok(part[state][at].clone())));
        let state = |(state, columns): (usize, &Vec<Flat>)| {
            (0..columns.len()).map(|at| column(state, at)).collect()
        };
        Ok(Self {
            block_rows,
            states: parts[0].iter().enumerate().map(state).collect::<Result<_>>()?,
        })
    }
}

/// The result of `call` for each of `frames`, whose starts and ends never go down.
pub(super) fn of_frames(
    cx: &Context,
    rows: &SortedRows,
    call: &AggregateCall,
    summaries: Option<&Summaries>,
    frames: &[Range<usize>],
) -> Result<Flat> {
    let (cuts, frames) = cut(frames);
    let segments = segment_states(cx, rows, call, summaries, &cuts)?;
    let mut columns = Vec::new();
    for (state, segments) in call.function.states().iter().zip(&segments) {
        columns.extend(state.of_frames(cx, segments, &frames)?);
    }
    call.function.finish(cx, &columns)
}

/// Every row at which a frame starts or ends, in order, and the frames as ranges of those.
fn cut(frames: &[Range<usize>]) -> (Vec<usize>, Vec<Range<u32>>) {
    let (mut cuts, mut numbered) = (Vec::with_capacity(2 * frames.len()), vec![0..0; frames.len()]);
    let mut number_of = |row: usize| {
        if cuts.last() != Some(&row) {
            cuts.push(row);
        }
        cuts.len() as u32 - 1
    };
    let mut started = 0;
    for (at, frame) in frames.iter().enumerate() {
        while let Some(next) = frames.get(started).filter(|next| next.start <= frame.end) {
            numbered[started].start = number_of(next.start);
            started += 1;
        }
        numbered[at].end = number_of(frame.end);
    }
    (cuts, numbered)
}

/// The columns of each state, with a row for the rows between each of `cuts` and the next.
fn segment_states(
    cx: &Context,
    rows: &SortedRows,
    call: &AggregateCall,
    summaries: Option<&Summaries>,
    cuts: &[usize],
) -> Result<Vec<Vec<Flat>>> {
    let mut accumulators: Vec<_> =
        call.function.states().iter().map(|state| state.accumulator()).collect();
    let (count, mut done) = (cuts.len() - 1, cuts[0]);
    if let Some(Summaries { block_rows, states }) = summaries {
        for (segment, ends) in
            cuts.windows(2).enumerate().filter(|(_, ends)| ends[1] - ends[0] > *block_rows)
        {
            let blocks = ends[0].div_ceil(*block_rows)..ends[1] / block_rows;
            if blocks.is_empty() {
                continue;
            }
            update(cx, rows, call, &mut accumulators, cuts, done..blocks.start * block_rows)?;
            let groups =
                GroupIds::new(cx.filled(blocks.len(), segment as u32).freeze(), segment + 1);
            for (accumulator, columns) in accumulators.iter_mut().zip(states) {
                let slice = |column: &Flat| column.slice(cx, blocks.start, blocks.len());
                accumulator.merge(cx, &groups, &Vec::from_iter(columns.iter().map(slice)))?;
            }
            done = blocks.end * block_rows;
        }
    }
    update(cx, rows, call, &mut accumulators, cuts, done..cuts[count])?;
    let columns = |accumulator: Box<dyn Accumulator>| {
        let mut columns = Vec::new();
        accumulator.into_state(cx, count, &mut columns).map(|()| columns)
    };
    accumulators.into_iter().map(columns).collect()
}

/// Adds each of the `wanted` rows to its segment.
fn update(
    cx: &Context,
    rows: &SortedRows,
    call: &AggregateCall,
    accumulators: &mut [Box<dyn Accumulator>],
    cuts: &[usize],
    wanted: Range<usize>,
) -> Result<()> {
    let mut segment = cuts.partition_point(|&cut| cut <= wanted.start) - 1;
    for start in wanted.clone().step_by(cx.options().batch_rows) {
        let batch = start..wanted.end.min(start.saturating_add(cx.options().batch_rows));
        let mut ids = cx.draft(batch.len());
        for (id, row) in ids.iter_mut().zip(batch.clone()) {
            segment += usize::from(row == cuts[segment + 1]);
            *id = segment as u32;
        }
        let mut groups = GroupIds::new(ids.freeze(), segment + 1);
        let (mut arguments, passing) = arguments(cx, rows, call, batch)?;
        if let Some(passing) = passing {
            groups = groups.only(cx, &passing);
            arguments =
                arguments.iter().map(|it| it.compact(cx, &passing)).collect::<Result<_>>()?;
        }
        accumulators.iter_mut().try_for_each(|it| it.update(cx, &groups, &arguments))?;
    }
    Ok(())
}

/// The arguments of `call` in one or more rows, and the rows that pass its filter, if it has one.
pub(super) fn arguments(
    cx: &Context,
    rows: &SortedRows,
    call: &AggregateCall,
    wanted: Range<usize>,
) -> Result<(Vec<Vector>, Option<Bitmap>)> {
    let read = |expr: &TypedExpr| match (expr.as_column(), expr.as_literal()) {
        (Some(column), _) => rows.read(cx, column, wanted.clone()).map(Vector::from),
        (_, Some(constant)) => {
            Ok(Vector::Constant { value: constant.to_flat().into(), len: wanted.len() })
        }
        _ => unreachable!("a window's arguments are bare"),
    };
    let passing = match call.filter.as_ref().map(|filter| read(filter)?.flatten(cx)).transpose()? {
        Some(Flat { values: Values::Bool(bits), validity }) => {
            Bitmap::intersect(cx, Some(&bits), validity.as_ref())
        }
        _ => None,
    };
    Ok((call.arguments.iter().map(read).collect::<Result<_>>()?, passing))
}
