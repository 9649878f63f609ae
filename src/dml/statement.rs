//! What a DELETE, UPDATE or MERGE consists of.

use std::ops::Range;

use photic_txlog::Operation;

use super::clause::{Action, When};
use crate::write::Counts;

/// Which statement a change is, with what the history says of it.
#[derive(Debug, Clone)]
pub enum Statement {
    /// With the text of its predicate.
    Delete(String),
    /// With the text of its predicate.
    Update(String),
    /// With the text of its join condition, and the table's columns that this reads.
    Merge(String, Vec<usize>),
}

impl Statement {
    /// The commit's entry in the history, in Spark's words.
    pub(super) fn operation(&self, counts: &Counts) -> Operation {
        let Counts { inserted, updated, deleted, copied, .. } = *counts;
        let [added, removed, vectors, change_files] =
            [counts.files_added, counts.files_removed, counts.vectors, counts.change_files]
                .map(|it| it as u64);
        let files = [
            ("numAddedFiles", added),
            ("numRemovedFiles", removed),
            ("numCopiedRows", copied),
            ("numDeletionVectorsAdded", vectors),
            ("numAddedChangeFiles", change_files),
        ];
        let (name, predicate, metrics) = match self {
            Self::Delete(text) => {
                ("DELETE", text, [&files[..], &[("numDeletedRows", deleted)]].concat())
            }
            Self::Update(text) => {
                ("UPDATE", text, [&files[..], &[("numUpdatedRows", updated)]].concat())
            }
            Self::Merge(text, _) => (
                "MERGE",
                text,
                vec![
                    ("numTargetRowsInserted", inserted),
                    ("numTargetRowsUpdated", updated),
                    ("numTargetRowsDeleted", deleted),
                    ("numTargetRowsCopied", copied),
                    ("numOutputRows", inserted + updated + copied),
                    ("numTargetFilesAdded", added),
                    ("numTargetFilesRemoved", removed),
                    ("numTargetDeletionVectorsAdded", vectors),
                    ("numTargetChangeFilesAdded", change_files),
                ],
            ),
        };
        let operation = Operation::new(name).with_parameter("predicate", predicate);
        metrics.into_iter().fold(operation, |all, (name, value)| all.with_metric(name, value))
    }
}

/// A clause, by the places of its columns in a row action.
pub(super) struct Step {
    pub(super) when: When,
    pub(super) action: Action,
    /// What an update keeps of the old row, by the names that the writer knows.
    pub(super) old: Vec<(String, usize)>,
    pub(super) paths: Vec<Vec<String>>,
    /// The same, and the generated columns that follow from them.
    pub(super) changed: Vec<Vec<String>>,
    pub(super) values: Range<usize>,
}
