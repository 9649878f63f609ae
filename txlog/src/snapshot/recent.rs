//! What the commits after a checkpoint did to a table's files.
//!
//! A file is known by its path and its deletion vector together, so a commit changes a vector by
//! removing the old pair and adding the new. Commits are replayed from the newest to the oldest:
//! the first word on a file is then the last, and what stands can be put into columns at once.

use std::sync::Arc;

use arrow::array::{BooleanArray, StringViewArray};
use arrow::buffer::BooleanBuffer;
use hashbrown::HashMap;
use photic_store::Location;

use super::chunk::Chunk;
use crate::actions::{Add, BATCH_ROWS, Columns, CommitFile, DeletionVector, FileAction, Remove};
use crate::error::Cause;
use crate::paths::identity;
use crate::{Error, Log, Result};

/// About the length of an add with statistics, to judge the work in a commit by.
const ACTION_BYTES: usize = 512;

/// Pieces of commits that are parsed side by side. Their actions take several times their text.
const PIECES_AT_ONCE: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Action {
    Add,
    Remove,
}

/// The outcome of some commits.
pub(crate) struct Recent {
    location: Location,
    /// By the identity of a path.
    mentions: HashMap<Vec<u8>, Mention>,
    /// The adds that stand, oldest first.
    pub(crate) adds: Vec<Chunk>,
    /// The removes that stand.
    pub(crate) removes: Vec<Columns>,
}

/// What later actions have said of one path.
#[derive(Default)]
pub(crate) struct Mention {
    /// A path is live at most once, so an add overrules every earlier one, whatever its vector.
    was_added: bool,
    was_without_vector: bool,
    /// The id of each vector that the path was added or removed with.
    vectors: Vec<String>,
}

impl Mention {
    /// Notes an action, and returns whether every later one has left it standing.
    pub(crate) fn note(&mut self, action: Action, vector: &Option<DeletionVector>) -> bool {
        let vector = vector.as_ref().map(DeletionVector::id);
        let stands = !self.overrules(action, vector.as_ref());
        self.was_added |= action == Action::Add;
        self.was_without_vector |= vector.is_none();
        self.vectors.extend(vector);
        stands
    }

    fn overrules(&self, earlier: Action, vector: Option<&String>) -> bool {
        earlier == Action::Add && self.was_added
            || vector.map_or(self.was_without_vector, |vector| self.vectors.contains(vector))
    }
}

impl Recent {
    pub(crate) async fn of(log: &Log, commits: Vec<CommitFile>) -> Result<Arc<Self>> {
        let (workers, log) = (log.workers(), log.clone());
        workers.run(actions_in(&commits), move || Self::replay(&log, &commits).map(Arc::new)).await
    }

    /// Whether the commits mention no file.
    pub(crate) fn is_empty(&self) -> bool {
        self.mentions.is_empty()
    }

    /// Marks those of the `earlier` actions, on `paths`, that these commits leave standing.
    pub(crate) fn spared(
        &self,
        paths: &StringViewArray,
        earlier: &Columns,
        action: Action,
    ) -> BooleanArray {
        let is_spared = |row| {
            let mention = self.mentions.get(&*identity(&self.location, paths.value(row)));
            let vector = || earlier.vector(row).map(|vector| vector.id());
            !mention.is_some_and(|mention| mention.overrules(action, vector().as_ref()))
        };
        BooleanBuffer::collect_bool(earlier.len(), is_spared).into()
    }

    fn replay(log: &Log, commits: &[CommitFile]) -> Result<Self> {
        let location = log.location().clone();
        let mut recent = Self { location, mentions: HashMap::new(), adds: vec![], removes: vec![] };
        let corrupt = |cause| Error::corrupt(log.location(), cause);
        let pieces = commits.iter().flat_map(|commit| commit.pieces().enumerate());
        let (places, pieces): (Vec<_>, Vec<_>) = pieces.unzip();
        let parse = |pieces| log.workers().map(actions_in(pieces), pieces, |it| it.actions());
        let parsed = pieces.rchunks(PIECES_AT_ONCE).flat_map(|some| parse(some).into_iter().rev());

        let (mut adds, mut removes, mut held) = (Vec::new(), Vec::new(), Vec::new());
        for (actions, &place) in parsed.zip(places.iter().rev()) {
            for FileAction { add, remove } in actions?.into_iter().rev() {
                adds.extend(
                    add.filter(|it| recent.stands(Action::Add, &it.path, &it.deletion_vector)),
                );
                held.extend(remove);
            }
            // A commit's lines have no order, so all its adds are taken to follow its removes.
            if place == 0 {
                held.retain(|it| recent.stands(Action::Remove, &it.path, &it.deletion_vector));
                removes.append(&mut held);
            }
            if adds.len() + removes.len() >= BATCH_ROWS {
                recent.keep(&mut adds, &mut removes).map_err(corrupt)?;
            }
        }
        recent.keep(&mut adds, &mut removes).map_err(corrupt)?;
        recent.adds.reverse();
        Ok(recent)
    }

    /// Marks the files of `chunk` that these commits leave standing.
    pub(crate) fn spared_in(&self, chunk: &Chunk) -> Result<BooleanArray> {
        if self.is_empty() {
            return Ok(BooleanBuffer::new_set(chunk.len()).into());
        }
        Ok(self.spared(&chunk.peek_at_paths()?, &chunk.adds, Action::Add))
    }

    fn stands(&mut self, action: Action, uri: &str, vector: &Option<DeletionVector>) -> bool {
        let mention = self.mentions.entry(identity(&self.location, uri).into_owned()).or_default();
        mention.note(action, vector)
    }

    /// Moves actions that stand, newest first, into columns.
    fn keep(&mut self, adds: &mut Vec<Add>, removes: &mut Vec<Remove>) -> Result<(), Cause> {
        if !adds.is_empty() {
            adds.reverse();
            self.adds.push(Chunk::of_adds(adds)?);
            adds.clear();
        }
        for removes in std::mem::take(removes).chunks(BATCH_ROWS) {
            self.removes.push(Columns::of_removes(removes)?);
        }
        Ok(())
    }
}

fn actions_in(commits: &[CommitFile]) -> usize {
    commits.iter().map(|commit| commit.text.len()).sum::<usize>() / ACTION_BYTES
}
