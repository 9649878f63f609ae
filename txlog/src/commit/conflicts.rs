//! Decides whether a transaction may follow a commit that got in first, the winner.
//!
//! | The winner | We |
//! | --- | --- |
//! | changed the metadata or protocol | fail, unless it only numbered rows and we keep the metadata |
//! | removed a file that we read or remove | fail |
//! | added rows that one of our searches could match | fail, unless our `Isolation` allows it |
//! | wrote a batch of our application, or one of our domains | fail |
//! | restored or overwrote the table | fail if we store a stream's offset |
//!
//! A conflict over files may yet be settled by `row_level`.

use std::fmt;

use hashbrown::HashMap;
use photic_store::Location;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::changes::Changes;
use super::draft::Draft;
use crate::actions::{Add, CommitFile, DomainMetadata, Remove, Txn};
use crate::paths::identity;
use crate::{Error, Files, Metadata, Result, Rewrite, Snapshot};

const REDEFINED: &str = "changed the schema or properties";

type Search = Box<dyn Fn(&Files) -> bool + Send + Sync>;

/// What a transaction's outcome depends on.
#[derive(Default)]
pub(super) struct Reads {
    pub(super) everything: bool,
    pub(super) searches: Vec<Search>,
    /// The place of each in the snapshot's list, by the identity of its path.
    files: HashMap<Vec<u8>, usize>,
}

/// Which of the rows that others add can conflict with a search.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Isolation {
    /// All of them, so the order of the log is a serial order.
    Serializable,
    /// Not those of a blind append, which may as well have come after us.
    WriteSerializable,
    /// None, since we change no row.
    Snapshot,
}

impl Isolation {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Serializable => "Serializable",
            Self::WriteSerializable => "WriteSerializable",
            Self::Snapshot => "SnapshotIsolation",
        }
    }
}

/// A line of a winner. File actions are parsed as `A` and `R`, so that an append can skip them.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line<A, R> {
    commit_info: Option<Value>,
    protocol: Option<IgnoredAny>,
    meta_data: Option<Metadata>,
    txn: Option<Txn>,
    domain_metadata: Option<DomainMetadata>,
    add: Option<A>,
    remove: Option<R>,
}

/// Why a transaction cannot simply follow a winner.
pub(super) struct Clash {
    pub(super) error: Error,
    /// Whether only files are at stake, whose rows may not clash.
    pub(super) is_over_files: bool,
}

/// How `winner` conflicts with a transaction that began at `base`, if it does.
pub(super) fn find(
    base: &Snapshot,
    draft: &Draft,
    reads: &Reads,
    changes: &Changes,
    isolation: Isolation,
    winner: &CommitFile,
) -> Result<Option<Clash>> {
    let can_follow =
        |theirs: &Metadata| draft.metadata == *base.metadata() && draft.only_lags_behind(theirs);
    let mut is_over_files = false;
    let change = if !changes.marks.is_empty() && Rewrite::of(winner)?.is_some() {
        Some("restored or overwrote the table")
    } else if reads.is_empty() {
        table_conflict(&winner.actions::<Line<IgnoredAny, IgnoredAny>>()?, changes, can_follow)
    } else {
        let lines = winner.actions()?;
        let change = table_conflict(&lines, changes, can_follow);
        is_over_files = change.is_none();
        if is_over_files { reads.file_conflict(base, lines, isolation)? } else { change }
    };
    Ok(change.map(|change| {
        let is_numbered =
            || base.metadata().declared_columns().iter().any(|it| it.identity.is_some());
        let change = match change == REDEFINED && is_numbered() {
            true => "numbered rows of an identity column, or changed the schema or properties",
            false => change,
        };
        let location = base.location().to_string();
        Clash {
            error: Error::Conflict { location, version: winner.version, change },
            is_over_files,
        }
    }))
}

fn table_conflict<A, R>(
    lines: &[Line<A, R>],
    changes: &Changes,
    can_follow: impl Fn(&Metadata) -> bool,
) -> Option<&'static str> {
    let app_id = changes.batch.as_ref().map(|(app_id, _)| app_id);
    lines.iter().find_map(|line| match line {
        Line { protocol: Some(_), .. } => Some("changed the protocol"),
        Line { meta_data: Some(theirs), .. } if !can_follow(theirs) => Some(REDEFINED),
        Line { txn: Some(txn), .. } if Some(&txn.app_id) == app_id => {
            Some("committed an earlier batch of the same application")
        }
        Line { domain_metadata: Some(theirs), .. }
            if changes.domains.contains_key(&theirs.domain) =>
        {
            Some("wrote the same domain")
        }
        _ => None,
    })
}

impl Reads {
    pub(super) fn note_file(&mut self, location: &Location, files: &Files, file: usize) {
        match files.uri(file) {
            Ok(uri) => self.files.extend([(identity(location, uri).into_owned(), file)]),
            Err(_) => self.everything = true,
        }
    }

    pub(super) fn place_of(&self, identity: &[u8]) -> Option<usize> {
        self.files.get(identity).copied()
    }

    pub(super) fn is_empty(&self) -> bool {
        !self.everything && self.searches.is_empty() && self.files.is_empty()
    }

    fn file_conflict(
        &self,
        base: &Snapshot,
        lines: Vec<Line<Add, Remove>>,
        isolation: Isolation,
    ) -> Result<Option<&'static str>> {
        let was_read = |uri| self.files.contains_key(&*identity(base.location(), uri));
        let mut removes = lines.iter().filter_map(|line| line.remove.as_ref());
        if removes.any(|remove| self.everything || was_read(&remove.path)) {
            return Ok(Some("removed or rewrote a file that was read"));
        }
        // An add replaces any other of its path, perhaps with another deletion vector.
        if lines.iter().filter_map(|line| line.add.as_ref()).any(|add| was_read(&add.path)) {
            return Ok(Some("replaced a file that was read"));
        }
        let mut infos = lines.iter().filter_map(|line| line.commit_info.as_ref());
        let may_add_rows = match isolation {
            Isolation::Serializable => false,
            Isolation::WriteSerializable => infos.any(|info| info["isBlindAppend"] == true),
            Isolation::Snapshot => true,
        };
        // A file that only rearranges others holds no row that a search could newly find.
        let adds = lines.into_iter().filter_map(|line| line.add);
        let adds: Vec<Add> = adds.filter(|add| add.data_change).collect();
        if may_add_rows || adds.is_empty() {
            return Ok(None);
        }
        let could_match = self.everything || {
            let added = base.files_of(&adds)?;
            self.searches.iter().any(|could_match| could_match(&added))
        };
        Ok(could_match.then_some("added rows that should have been read"))
    }
}

impl fmt::Debug for Reads {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reads")
            .field("everything", &self.everything)
            .field("searches", &self.searches.len())
            .field("files", &self.files.len())
            .finish()
    }
}
