//! Turns row tracking on for a table that has rows, by giving its files ids without rewriting them.

use object_store::path::Path;
use serde_json::json;

use super::transaction::Transaction;
use crate::actions::Add;
use crate::protocol::{features, properties};
use crate::{Metadata, Result, Snapshot};

impl Transaction {
    /// Whether the change turns row tracking on for rows that may have no ids.
    fn starts_row_tracking(&self) -> bool {
        let is_on = |metadata: &Metadata| properties::is_on(metadata, properties::ROW_TRACKING);
        let was_on = |base: &Snapshot| {
            is_on(base.metadata()) && features::assigns_row_ids(base.protocol(), base.metadata())
        };
        is_on(self.metadata()) && self.base.as_ref().is_some_and(|base| !was_on(base))
    }

    /// If it [does](Self::starts_row_tracking), gives ids to the rows that stay.
    pub(super) async fn number_old_rows(&mut self) -> Result<()> {
        let is_due = self.starts_row_tracking() && self.changes.restated == 0;
        let Some(base) = self.base.clone().filter(|_| is_due) else { return Ok(()) };
        self.read_all();
        let files = base.files().await?;
        let mut unnumbered = files.adds(&Vec::from_iter(0..files.len()))?;
        let keeps_ids = features::assigns_row_ids(base.protocol(), base.metadata());
        unnumbered.retain(|add| {
            let has_ids = keeps_ids && add.base_row_id.is_some();
            !has_ids && !self.changes.files.removes.contains_key(&add.path)
        });
        self.restate(unnumbered)
    }

    /// The files whose rows are to get ids, but have no count in their statistics. Before the commit,
    /// give theirs to [`set_row_counts`](Self::set_row_counts).
    pub async fn uncounted_files(&mut self) -> Result<Vec<Path>> {
        if !features::assigns_row_ids(self.protocol(), self.metadata()) {
            return Ok(Vec::new());
        }
        self.number_old_rows().await?;
        let uncounted = self.changes.files.adds.iter().filter(|add| add.stored_rows().is_none());
        uncounted.map(|add| self.log.data_path(&add.path)).collect()
    }

    /// Takes how many rows each of the [`uncounted_files`](Self::uncounted_files) stores, in their order.
    pub fn set_row_counts(&mut self, counts: impl IntoIterator<Item = u64>) {
        let uncounted =
            self.changes.files.adds.iter_mut().filter(|add| add.stored_rows().is_none());
        for (add, rows) in uncounted.zip(counts) {
            add.stats = Some(json!({"numRecords": rows}).to_string());
        }
    }

    /// Describes anew some files that the table has, and drops their row ids.
    pub(super) fn restate(&mut self, mut files: Vec<Add>) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        if self.changes.only_rearranges && !self.changes.files.is_empty() {
            let cause = "row tracking needs ids for the existing rows";
            return Err(self.invalid(format!("{cause}; turn it on in a change of its own")));
        }
        for file in &mut files {
            (file.base_row_id, file.default_row_commit_version) = (None, None);
        }
        self.changes.restated += files.len();
        self.changes.files.adds.splice(..0, files);
        Ok(())
    }
}
