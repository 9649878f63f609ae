//! Runs a statement again after a failure that committed nothing, and that another attempt can avoid.
//!
//! An `UPDATE`, `DELETE`, `MERGE` or `OPTIMIZE` that loses to another writer starts afresh from the newer
//! version, as if it had been sent later. That is only so if all its input is read afresh too.

use std::time::{Duration, Instant};

use datafusion::catalog::MemTable;
use datafusion::datasource::cte_worktable::CteWorkTable;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::TableScan;
use photic::txlog::{Clock, SystemClock};
use photic::{ErrorKind, Table};

use super::state::Execution;
use crate::sql::error::Error;
use crate::sql::lineage::Lineage;
use crate::sql::syntax::build::PRIVATE;
use crate::sql::tables::{DeltaTable, Refresh};

/// The longest pause doubles this many times, which spreads out a hundred writers or so.
const PAUSE_DOUBLINGS: u32 = 6;

/// The races that a statement has lost.
#[derive(Default)]
pub(in crate::sql) struct Losses {
    count: u32,
    first: Option<Instant>,
}

impl Execution<'_> {
    /// Says that the statement changes `table`, and may be run again if it loses.
    pub(crate) fn allow_rerun(&mut self, table: &Table, named: Option<DeltaTable>) {
        self.rerun.target = Some((table.clone(), named));
    }

    pub(super) fn note_scan(&mut self, scan: &TableScan, computed_from: &[Table]) {
        self.rerun.computed_from.extend_from_slice(computed_from);
        let (name, source) = (&scan.table_name, source_as_provider(&scan.source).ok());
        let is_in_memory = |it: &DeltaTable| it.location().url().scheme() == "memory";
        match source.as_ref().and_then(|it| it.downcast_ref::<DeltaTable>()) {
            // It may be a copy of the target's older rows, and nothing says.
            Some(table) if is_in_memory(table) => self.rerun.reads_unknown = true,
            Some(table) if table.refresh() == Refresh::EachStatement => {}
            _ if name.catalog() == Some(PRIVATE) || name.table().ends_with("()") => {}
            Some(table) => self.rerun.held.push(table.clone()),
            None if self.session.files.lock().contains_key(name.table()) => {}
            None if source.as_ref().is_some_and(|it| it.is::<CteWorkTable>()) => {}
            // A caller's frame, which may have come from any table that the caller has queried.
            None if self.spark().is_some()
                && source.as_ref().is_some_and(|it| it.is::<MemTable>()) =>
            {
                self.rerun.computed_from.extend_from_slice(&self.earlier_sources)
            }
            None => self.rerun.reads_unknown = true,
        }
    }

    /// The next attempt at a statement that has taken `spent` to fail, if there should be one.
    pub(in crate::sql) async fn again(
        &mut self,
        error: &Error,
        spent: Duration,
        losses: &mut Losses,
    ) -> Option<Self> {
        let guess = self.guess.clone().filter(|it| !it.may_be_wrong());
        if guess.is_some() == self.guess.is_some() {
            let since = losses.first.get_or_insert_with(Instant::now).elapsed();
            let left = self.session.rerun_deadline.saturating_sub(since);
            if error.kind() != ErrorKind::Conflict || left.is_zero() || !self.rerun.is_right() {
                return None;
            }
            SystemClock
                .pause((spent * (1 << losses.count.min(PAUSE_DOUBLINGS))).min(left / 4))
                .await;
            losses.count += 1;
        }
        let lineage = self.lineage.take().map(Lineage::restarted);
        Some(Self { guess, lineage, started: self.started, ..Self::new(self.session) })
    }
}
