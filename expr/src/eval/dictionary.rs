//! Computes a subtree over one dictionary column on the entries, and remembers the result.
//!
//! Nobody knows how many more rows will use a dictionary. So rows are computed one by one until
//! there have been as many as there are entries, which is never worse than twice the best choice.
//! A constant column is a dictionary of one entry.

use std::sync::Arc;

use super::compile::{NodeId, Step};
use super::remembered::{Outcome, Remembered};
use super::run::{Input, Rows, Run};
use crate::Result;
use photic_kernels::context::FastPath;
use photic_kernels::vector::{Flat, Vector};

impl Run<'_> {
    /// The one column that the node reads and its entries, if the node may run on those.
    pub(super) fn coded_input<'r>(
        &self,
        id: NodeId,
        rows: Rows<'r>,
    ) -> Option<(&'r Vector, &'r Arc<Flat>)> {
        let node = &self.nodes[id];
        let (Input::Batch(columns), &[index]) = (rows.input, &node.columns[..]) else {
            return None;
        };
        let (Vector::Dictionary { entries, .. } | Vector::Constant { value: entries, .. }) =
            &columns[index]
        else {
            return None;
        };
        let is_work = !matches!(node.step, Step::Column { .. });
        (is_work && node.is_pure && self.cx.allows(FastPath::DictionaryEvaluation))
            .then_some((&columns[index], entries))
    }

    /// Whether the node's value on `rows` is a matter of looking up codes.
    pub(super) fn is_remembered(&self, id: NodeId, rows: Rows<'_>) -> bool {
        let known = self.coded_input(id, rows).zip(self.states[id].dictionary.as_ref());
        known.is_some_and(|((_, entries), known)| {
            Arc::ptr_eq(entries, &known.entries) && matches!(known.outcome, Outcome::Ready(_))
        })
    }

    /// The node's value on `rows`, if it can be had from a dictionary and that pays.
    pub(super) fn through_dictionary(
        &mut self,
        id: NodeId,
        rows: Rows<'_>,
    ) -> Result<Option<Vector>> {
        let Some((column, entries)) = self.coded_input(id, rows) else { return Ok(None) };
        let known = self.states[id].dictionary.take().filter(|k| Arc::ptr_eq(&k.entries, entries));
        let mut known = known.unwrap_or_else(|| Remembered {
            entries: entries.clone(),
            outcome: Outcome::Waiting { rows_seen: 0 },
        });
        if let Outcome::Waiting { rows_seen } = &mut known.outcome {
            *rows_seen += rows.len;
            if *rows_seen >= entries.len() {
                known.outcome =
                    self.on_entries(id, entries).map_or(Outcome::Failed, Outcome::Ready);
            }
        }
        let Outcome::Ready(results) = &self.states[id].dictionary.insert(known).outcome else {
            return Ok(None);
        };
        Ok(Some(match rows.pick(self.cx, column)? {
            Vector::Dictionary { codes, .. } => {
                Vector::Dictionary { codes, entries: results.clone() }
            }
            _ => Vector::Constant { value: results.clone(), len: rows.len },
        }))
    }

    fn on_entries(&mut self, id: NodeId, entries: &Flat) -> Result<Arc<Flat>> {
        let (input, serial) = (Input::Entries(entries), self.next_serial());
        // An entry that fails is not a row that does, so it is no business of the notes.
        let notes = self.notes.take();
        let results = self.value(id, Rows { input, picked: None, len: entries.len(), serial });
        self.notes = notes;
        Ok(Arc::new(results?.flatten(self.cx)?))
    }
}
