//! Row-level concurrency: lets a transaction follow winners that have changed the files it read.
//!
//! Since the transaction began, some rows have *gone* from their addresses and others have *come*.
//! Its work depends only on the rows that its search finds. So if the search finds the same values
//! among the gone as among the come, it would do now just what it did then, and may commit:
//!
//! | The winners | Found among the gone and the come | We |
//! | --- | --- | --- |
//! | deleted or updated other rows | nothing | add our rows to their deletion vector |
//! | compacted or rewrote the file | the same rows | delete our rows where they are now |
//! | changed a row that we found, or made one that we would | different rows | fail |
//!
//! Equal rows are interchangeable, so this needs no row ids, and trusts no winner's `dataChange`.
//!
//! A compaction that loses goes the other way. It finds the rows that have gone from its old files in
//! its new ones, and deletes them there.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::ControlFlow;

use futures::future::{BoxFuture, OptionFuture};
use futures::{StreamExt, TryStreamExt, stream};
use hashbrown::HashMap;
use roaring::RoaringTreemap;

use super::changes::{Changes, FileActions};
use super::conflicts::{Isolation, Reads};
use super::vectors::{CONCURRENT_READS, VectorWriter, with_deleted_rows};
use crate::actions::commit_info;
use crate::actions::{Add, CommitFile, FileAction};
use crate::error::Cause;
use crate::paths::identity;
use crate::{Files, Result, Snapshot};

/// The most that the gone rows may take in memory. Past it, to run the change again is cheaper.
const MAX_GONE_BYTES: usize = 64 << 20;

/// Each try reads more than the last, so a writer that keeps losing had better start afresh.
const MAX_TRIES: u32 = 8;

/// Takes a row's file, its position there, and bytes that are equal only for equal rows.
pub type RowVisitor<'a> = dyn FnMut(usize, u64, &[u8]) -> ControlFlow<()> + Send + 'a;

/// Reads data files for [`Transaction::resolve_by_row`](crate::Transaction::resolve_by_row).
pub trait RowReader: Send + Sync {
    /// Shows `visit` each row that the transaction's search would find in `files`, until it breaks.
    /// Each file has the `positions` to look at, or None for all its live rows.
    fn read<'a>(
        &'a self,
        files: Files,
        positions: Vec<Option<RoaringTreemap>>,
        visit: &'a mut RowVisitor<'a>,
    ) -> BoxFuture<'a, Result<(), Cause>>;
}

pub(super) struct Reader(pub(super) Box<dyn RowReader>);

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("RowReader")
    }
}

pub(super) struct Resolver {
    reader: Reader,
    /// What the transaction did to the version that it began at.
    planned: FileActions,
    /// The rows that it deletes from each file that keeps others, by path.
    hidden_rows: BTreeMap<String, RoaringTreemap>,
    /// What the winners have left of each file that they touched, by the identity of its path.
    touched: BTreeMap<Vec<u8>, Option<Add>>,
    tries: u32,
}

/// Some rows of a file, and those of them that we delete.
struct Part {
    file: Add,
    /// None for all its live rows.
    rows: Option<RoaringTreemap>,
    ours: RoaringTreemap,
}

impl Part {
    fn new(file: Add, rows: Option<RoaringTreemap>) -> Self {
        Self { file, rows, ours: RoaringTreemap::new() }
    }
}

/// How the table differs from the version that the transaction began at.
#[derive(Default)]
struct Difference {
    gone: Vec<Part>,
    come: Vec<Part>,
    /// The files that we remove and that are still there, as they are now.
    staying: Vec<Part>,
    /// Whether a deleted row is back in a file that we read, as after a restore.
    has_undeleted: bool,
}

/// How many of the gone rows have some value, and how many of those we delete.
#[derive(Default)]
struct Tally {
    rows: u64,
    ours: u64,
}

impl Resolver {
    pub(super) fn new(
        reader: Reader,
        changes: &Changes,
        hidden_rows: BTreeMap<String, RoaringTreemap>,
    ) -> Self {
        let planned = changes.files.clone();
        Self { reader, planned, hidden_rows, touched: BTreeMap::new(), tries: 0 }
    }

    /// Makes `changes` fit the table after `winners` and those of earlier calls. False if they cannot.
    pub(super) async fn follow(
        &mut self,
        base: &Snapshot,
        winners: &[CommitFile],
        (reads, isolation): (&Reads, Isolation),
        changes: &mut Changes,
    ) -> Result<bool> {
        self.tries += 1;
        for winner in winners {
            if self.tries > MAX_TRIES || !self.note(base, winner, reads, isolation)? {
                return Ok(false);
            }
        }
        let mut actions = self.planned.clone();
        let Some(mut difference) = self.difference(base, reads, &mut actions).await? else {
            return Ok(false);
        };
        let mut writer = VectorWriter::new(base.log(), &mut changes.vector_files);
        let hidden = if changes.only_rearranges {
            let new = std::mem::take(&mut actions.adds).into_iter();
            let mut new: Vec<_> = new.map(|file| Part::new(file, None)).collect();
            if difference.has_undeleted
                || !self.relocate(base, &difference.gone, &mut new, true).await
            {
                return Ok(false);
            }
            difference.staying.into_iter().for_each(|part| actions.remove(part.file));
            new
        } else {
            if !self.relocate(base, &difference.gone, &mut difference.come, false).await {
                return Ok(false);
            }
            let ours = merged(difference.staying.into_iter().chain(difference.come));
            if ours.iter().any(|part| part.file.stored_rows().is_none()) {
                return Ok(false);
            }
            ours.iter().for_each(|part| actions.remove(part.file.clone()));
            ours
        };
        for Part { file, ours, .. } in hidden {
            let (file, deleted) = with_deleted_rows(base.log(), file).await?;
            match deleted | ours {
                none if none.is_empty() => actions.add_again(file),
                all if Some(all.len()) == file.stored_rows() => {}
                some => actions.add_again(writer.hide(file, some).await?),
            }
        }
        writer.finish().await?;
        changes.files = actions;
        Ok(true)
    }

    /// Takes in what `winner` did to files. False if it is not worth following.
    fn note(
        &mut self,
        base: &Snapshot,
        winner: &CommitFile,
        reads: &Reads,
        isolation: Isolation,
    ) -> Result<bool> {
        if isolation == Isolation::WriteSerializable
            && commit_info(winner)?["isBlindAppend"] == true
        {
            return Ok(true);
        }
        let key = |uri: &str| identity(base.location(), uri).into_owned();
        let actions = winner.actions::<FileAction>()?;
        for remove in actions.iter().filter_map(|action| action.remove.as_ref()) {
            let key = key(&remove.path);
            // Another compaction has done our work.
            if isolation == Isolation::Snapshot
                && !remove.data_change
                && reads.place_of(&key).is_some()
            {
                return Ok(false);
            }
            self.touched.insert(key, None);
        }
        let adds = actions.into_iter().filter_map(|action| action.add);
        self.touched.extend(adds.map(|add| (key(&add.path), Some(add))));
        Ok(true)
    }

    /// Also takes out of `actions` those on touched files. None if a file has no count of its rows.
    async fn difference(
        &self,
        base: &Snapshot,
        reads: &Reads,
        actions: &mut FileActions,
    ) -> Result<Option<Difference>> {
        let (mut difference, mut read) = (Difference::default(), BTreeMap::new());
        for (key, now) in &self.touched {
            match reads.place_of(key) {
                Some(place) => read.extend([(place, now.clone())]),
                None => difference.come.extend(now.clone().map(|file| Part::new(file, None))),
            }
        }
        let (log, places) = (base.log(), read.keys().copied().collect::<Vec<_>>());
        let pairs = base.files().await?.adds(&places)?.into_iter().zip(read.into_values());
        let with_vectors = |(then, now): (Add, Option<Add>)| async move {
            let now = async {
                OptionFuture::from(now.map(|it| with_deleted_rows(log, it))).await.transpose()
            };
            futures::try_join!(with_deleted_rows(log, then), now)
        };
        let mut pairs = stream::iter(pairs).map(with_vectors).buffered(CONCURRENT_READS);
        while let Some(((then, was_deleted), now)) = pairs.try_next().await? {
            let Some(stored) = then.stored_rows() else { return Ok(None) };
            let mut was_live = RoaringTreemap::new();
            was_live.insert_range(0..stored);
            was_live -= &was_deleted;
            let ours = match self.hidden_rows.get(&then.path) {
                Some(rows) => rows.clone(),
                None if actions.removes.contains_key(&then.path) => was_live.clone(),
                None => RoaringTreemap::new(),
            };
            let gone = now.as_ref().map_or(was_live, |(_, deleted)| deleted - &was_deleted);
            if let Some((now, deleted)) = now {
                if actions.removes.contains_key(&then.path) {
                    difference
                        .staying
                        .push(Part { ours: &ours - &gone, ..Part::new(now.clone(), None) });
                }
                let back = was_deleted - deleted;
                if !back.is_empty() {
                    difference.has_undeleted = true;
                    difference.come.push(Part::new(now, Some(back)));
                }
            }
            actions.leave_alone(&then.path);
            if !gone.is_empty() {
                difference.gone.push(Part { file: then, ours: ours & &gone, rows: Some(gone) });
            }
        }
        Ok(Some(difference))
    }

    /// Marks in `places` a row for each of ours that has `gone`. False unless the search finds the
    /// same rows in both, or if `may_hold_more`, at least those in `places`.
    async fn relocate(
        &self,
        base: &Snapshot,
        gone: &[Part],
        places: &mut [Part],
        may_hold_more: bool,
    ) -> bool {
        let (mut tallies, mut bytes) = (HashMap::<Vec<u8>, Tally>::new(), 0);
        let (mut unmatched, mut ours) = (0, 0);
        let mut count = |file: usize, position, row: &[u8]| {
            let (tally, is_ours) =
                (tallies.entry_ref(row).or_default(), gone[file].ours.contains(position));
            (tally.rows, tally.ours) = (tally.rows + 1, tally.ours + u64::from(is_ours));
            (unmatched, ours) = (unmatched + 1_u64, ours + u64::from(is_ours));
            bytes += row.len() + size_of::<(Vec<u8>, Tally)>();
            if bytes > MAX_GONE_BYTES { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let is_read = self.read(base, gone, &mut count).await;
        if !is_read
            || bytes > MAX_GONE_BYTES
            || ours != gone.iter().map(|it| it.ours.len()).sum::<u64>()
        {
            return false;
        }
        if may_hold_more && unmatched == 0 {
            return true;
        }
        let (mut marks, mut has_other) = (vec![RoaringTreemap::new(); places.len()], false);
        let mut pair = |file: usize, position, row: &[u8]| {
            match tallies.get_mut(row).filter(|tally| tally.rows > 0) {
                Some(tally) => {
                    (tally.rows, unmatched) = (tally.rows - 1, unmatched - 1);
                    if tally.ours > 0 {
                        tally.ours -= 1;
                        marks[file].insert(position);
                    }
                }
                None => has_other = true,
            }
            let is_settled = if may_hold_more { unmatched == 0 } else { has_other };
            if is_settled { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let is_read = self.read(base, places, &mut pair).await;
        places.iter_mut().zip(marks).for_each(|(place, marks)| place.ours = marks);
        is_read && unmatched == 0 && (may_hold_more || !has_other)
    }

    /// A failure is no more than a conflict. If it lasts, the change will meet it when it is run again.
    async fn read<'a>(
        &'a self,
        base: &Snapshot,
        parts: &[Part],
        visit: &'a mut RowVisitor<'a>,
    ) -> bool {
        if parts.is_empty() {
            return true;
        }
        let adds: Vec<_> = parts.iter().map(|part| part.file.clone()).collect();
        let Ok(files) = base.files_of(&adds) else { return false };
        let read =
            self.reader.0.read(files, parts.iter().map(|it| it.rows.clone()).collect(), visit);
        read.await.inspect_err(|error| tracing::debug!(error, "rows were not compared")).is_ok()
    }
}

/// One part for each file that we delete rows from.
fn merged(parts: impl Iterator<Item = Part>) -> Vec<Part> {
    let mut by_path = BTreeMap::<String, Part>::new();
    for Part { file, ours, .. } in parts.filter(|part| !part.ours.is_empty()) {
        by_path.entry(file.path.clone()).or_insert_with(|| Part::new(file, None)).ours |= ours;
    }
    by_path.into_values().collect()
}
