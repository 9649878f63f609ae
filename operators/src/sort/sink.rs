//! One worker's rows to sort: in memory, and in the sorted runs that it has spilled.

use std::sync::Arc;

use photic_expr::source::RuntimeFilter;
use photic_kernels::context::{Context, FastPath};
use photic_kernels::vector::{Batch, Bitmap};
use photic_plan::{Plan, SortColumn};

use super::external::Run;
use super::order::{ORDER_BYTES_A_ROW, sorted_rows};
use super::top_k::Cutoff;
use crate::Result;
use crate::runtime::spill::SpillableSink;
use crate::runtime::spill::Spiller;
use crate::runtime::{RowBuffer, Sink};

/// The fewest rows beyond `k` that are worth a sort.
const SLACK_ROWS: usize = 64;

pub(super) struct SortSink {
    keys: Vec<SortColumn>,
    /// For a top-k, `k` and the cutoff that the workers share.
    top: Option<(usize, Arc<Cutoff>)>,
    spiller: Spiller,
    pub(super) rows: RowBuffer,
    pub(super) runs: Vec<Run>,
}

impl SortSink {
    pub(super) fn new(
        plan: &Plan,
        keys: &[SortColumn],
        top: Option<(usize, Arc<Cutoff>)>,
        spiller: Spiller,
    ) -> Self {
        let rows = RowBuffer::new(plan.data_types());
        Self { keys: keys.to_vec(), top, spiller, rows, runs: Vec::new() }
    }

    fn keep_best(&mut self, cx: &Context, k: usize, cutoff: &Cutoff) -> Result<()> {
        let rows = self.rows.take(cx)?;
        let best = sorted_rows(self.spiller.query(), &rows, &self.keys, Some(k))?;
        cutoff.tighten(rows.columns[self.keys[0].column].value(best[k - 1] as usize));
        let columns: Vec<_> = rows.columns.iter().map(|column| column.rows(cx, &best)).collect();
        self.rows.extend(cx, &columns, k)
    }
}

impl Sink for SortSink {
    fn absorb(&mut self, cx: &Context, input: &mut Batch) -> Result<()> {
        let Some((k, cutoff)) = self.top.clone() else { return self.rows.absorb(cx, input) };
        if cx.allows(FastPath::TopKBound) {
            let within = cutoff.matches(cx, &input.columns[self.keys[0].column].flatten(cx)?);
            input.selection = Bitmap::intersect(cx, input.selection.as_ref(), Some(&within));
        }
        if input.selected() > 0 {
            self.rows.absorb(cx, input)?;
        }
        let slack = k.max(SLACK_ROWS.min(cx.options().batch_rows));
        if self.rows.len() >= k.saturating_add(slack) {
            self.keep_best(cx, k, &cutoff)?;
        }
        Ok(())
    }
}

impl SpillableSink for SortSink {
    fn footprint(&self) -> usize {
        let rows = self.rows.footprint();
        // A top-k copies its better half while it holds the whole.
        let copy = if self.top.is_some() { rows / 2 } else { 0 };
        rows + copy + self.rows.len() * ORDER_BYTES_A_ROW
    }

    fn spill(&mut self, cx: &Context) -> Result<()> {
        let (rows, limit) = (self.rows.take(cx)?, self.top.as_ref().map(|(k, _)| *k));
        if rows.len > 0 {
            let order = sorted_rows(self.spiller.query(), &rows, &self.keys, limit)?;
            let mut run = Run::new(self.spiller.query());
            run.append(cx, &mut self.spiller, &rows, &order, &self.keys)?;
            self.runs.push(run);
        }
        Ok(())
    }

    fn has_spilled(&self) -> bool {
        !self.runs.is_empty()
    }
}
