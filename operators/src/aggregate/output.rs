//! From merged groups to the operator's rows.

use std::ops::Range;

use photic_kernels::context::Context;
use photic_kernels::vector::{Batch, Flat};

use super::chunk::Chunk;
use super::layout::{Output, TableLayout};
use crate::Result;

/// Finished groups, on their way out.
pub(super) struct Merged {
    groups: Chunk,
    done: usize,
}

impl Merged {
    pub(super) fn new(groups: Chunk) -> Self {
        Self { groups, done: 0 }
    }

    /// Fills `output` with the next batch, and returns whether there was one.
    pub(super) fn next(
        &mut self,
        cx: &Context,
        layout: &TableLayout,
        output: &mut Batch,
    ) -> Result<bool> {
        let rows = self.done..self.groups.len().min(self.done + cx.options().batch_rows);
        self.done = rows.end;
        if rows.is_empty() {
            return Ok(false);
        }
        emit(cx, layout, &self.groups.columns, rows, output).map(|()| true)
    }
}

/// Fills `output` with the keys and results of some of a chunk's groups.
pub(super) fn emit(
    cx: &Context,
    layout: &TableLayout,
    columns: &[Flat],
    groups: Range<usize>,
    output: &mut Batch,
) -> Result<()> {
    output.reset(groups.len());
    let slice = |column: &Flat| column.slice(cx, groups.start, groups.len());
    let (keys, states) = columns.split_at(layout.key_types.len());
    output.columns.extend(keys.iter().map(|key| slice(key).into()));
    let mut state = Vec::new();
    for column in &layout.outputs {
        let column = match column {
            Output::State(at) => slice(&states[*at]),
            Output::Result(function, columns) => {
                state.clear();
                state.extend(columns.iter().map(|&at| slice(&states[at])));
                function.finish(cx, &state)?
            }
        };
        output.columns.push(column.into());
    }
    Ok(())
}
