//! Turns row tracking on for a table that has rows, by giving its files ids without rewriting them.

use std::collections::BTreeMap;

use serde_json::json;

use super::transaction::Transaction;
use crate::actions::Add;
use crate::protocol::{features, properties};
use crate::{Metadata, Result, Snapshot};

impl Transaction {
    /// Whether the change turns row tracking on for rows that may have no ids.
    pub fn starts_row_tracking(&self) -> bool {
        let is_on = |metadata: &Metadata| properties::is_on(metadata, properties::ROW_TRACKING);
        let was_on = |base: &Snapshot| {
            is_on(base.metadata()) && features::assigns_row_ids(base.protocol(), base.metadata())
        };
        is_on(self.metadata()) && self.base.as_ref().is_some_and(|base| !was_on(base))
    }

    /// If it [does](Self::starts_row_tracking), gives ids to the rows that stay. A commit does this by
    /// itself, but needs the count of `rows` in each file, by its place, where the log lacks that.
    pub async fn number_old_rows(&mut self, rows: &BTreeMap<usize, u64>) -> Result<()> {
        let is_due = self.starts_row_tracking() && self.changes.restated == 0;
        let Some(base) = self.base.clone().filter(|_| is_due) else { return Ok(()) };
        self.read_all();
        let files = base.files().await?;
        let mut unnumbered = Vec::new();
        for (file, mut add) in files.adds(&Vec::from_iter(0..files.len()))?.into_iter().enumerate()
        {
            let has_ids = add.base_row_id.is_some()
                && features::assigns_row_ids(base.protocol(), base.metadata());
            if !has_ids && !self.changes.files.removes.contains_key(&add.path) {
                if let Some(rows) = rows.get(&file).filter(|_| add.stored_rows().is_none()) {
                    let deleted = add.deletion_vector.as_ref().map_or(0, |it| it.cardinality);
                    add.stats =
                        Some(json!({"numRecords": rows.cast_signed() + deleted}).to_string());
                }
                unnumbered.push(add);
            }
        }
        self.restate(unnumbered)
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
