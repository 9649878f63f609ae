//! The versions of tables that a statement's rows come from.
//!
//! Rows that were computed earlier, or read from a table that stays at its version, have not seen the
//! commits since. An overwrite with them starts from that version, so that it conflicts with those.

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::LogicalPlan;
use photic::Table;

use super::state::Execution;
use crate::sql::error::Error;

impl Execution<'_> {
    /// Notes the tables behind the providers that `plan` scans.
    pub(super) fn note_sources(&mut self, plan: &LogicalPlan) -> Result<(), Error> {
        plan.apply_with_subqueries(|node| {
            if let LogicalPlan::TableScan(scan) = node {
                let named = self.session.sources.lock().get(scan.table_name.table()).cloned();
                self.note_scan(scan, named.as_deref().unwrap_or_default());
                self.earlier_sources.extend(named.into_iter().flatten());
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(())
    }

    pub(super) fn sources(&self) -> Vec<Table> {
        self.versions.present().chain(&self.earlier_sources).cloned().collect()
    }

    /// The version of `table` that an overwrite starts from, and whether its rows are from that table.
    pub(crate) async fn overwritten(&self, table: Table) -> Result<(Table, bool), Error> {
        Ok(match table.version_behind(&self.sources()).await? {
            Some(read) => (read, true),
            None => (table, false),
        })
    }
}
