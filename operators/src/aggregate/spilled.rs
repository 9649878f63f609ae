//! Merges partial groups that were spilled, a partition at a time.
//!
//! A key that holds half the rows is one group in each spill, so it makes no partition large. Only the
//! values that `array_agg` gathers for one group cannot be divided.

use std::sync::Arc;

use photic_expr::source::{Morsel, Morsels};
use photic_kernels::context::Context;
use photic_kernels::memory::Reservation;
use photic_kernels::vector::Batch;

use super::layout::TableLayout;
use super::output::Merged;
use super::partial::PartialTable;
use crate::Result;
use crate::runtime::morsels_of;
use crate::runtime::spill::Workspace;
use crate::runtime::spill::{Partition, Spiller};

/// One row a group, with its keys and then its results.
pub(super) fn groups(
    spiller: Spiller,
    layout: Arc<TableLayout>,
    mut parts: Vec<Partition>,
) -> Morsels {
    parts.retain(|part| !part.blocks.is_empty());
    let largest = parts.iter().map(Partition::footprint).max().unwrap_or(0);
    Workspace::morsels(spiller.query().clone(), largest, move |workspace| {
        morsels_of(parts.into_iter().map(move |part| MergeParts {
            layout: layout.clone(),
            workspace: workspace.clone(),
            excess: spiller.query().memory.reserve(0),
            spiller: spiller.clone(),
            parts: vec![part],
            merged: None,
        }))
    })
}

struct MergeParts {
    layout: Arc<TableLayout>,
    spiller: Spiller,
    workspace: Arc<Workspace>,
    /// What a part that could not be divided takes beyond the workspace.
    excess: Reservation,
    parts: Vec<Partition>,
    merged: Option<Merged>,
}

impl MergeParts {
    fn merge(&mut self, cx: &Context, part: &Partition) -> Result<Merged> {
        let (query, mut table) = (self.spiller.query(), PartialTable::new(&self.layout));
        for block in &part.blocks {
            query.check_cancelled()?;
            table.merge_columns(cx, &block.read(cx)?, block.rows, None)?;
            let excess = table.footprint().saturating_sub(self.workspace.bytes);
            if excess > 0 {
                query.memory.check_fits("one group of an aggregate", table.footprint())?;
            }
            self.excess.resize(excess);
        }
        Ok(Merged::new(table.take_table(cx)?))
    }
}

impl Morsel for MergeParts {
    fn next(&mut self, cx: &Context, output: &mut Batch) -> Result<bool> {
        if let Some(merged) = &mut self.merged
            && merged.next(cx, &self.layout, output)?
        {
            return Ok(true);
        }
        self.merged = None;
        let Some(part) = self.parts.pop() else { return Ok(false) };
        let room = self.workspace.bytes;
        if part.needs_split(room) {
            let parts = part.split(cx, self.spiller.clone(), &self.layout.key_columns(), room)?;
            self.parts.extend(parts.into_iter().filter(|part| !part.blocks.is_empty()));
        } else {
            self.merged = Some(self.merge(cx, &part)?);
        }
        output.reset(0);
        Ok(true)
    }
}
