//! The transactions that writers make, on a table whose first column is a key.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use photic_txlog::{Commit, Files, NewFile, Operation, Result, Snapshot, Transaction};
use roaring::RoaringTreemap;
use serde_json::json;

use super::oracle::{Change, KEYS, Row};
use super::rows::{Search, keys_of, live_rows};
use super::world::{STALL, Sabotage, World};

pub(super) const APP_ID: &str = "loader";
/// An identity column, in the tables that have one.
pub(super) const NUMBER: &str = "number";

/// `recent` is a version that was current a moment ago, so that no vacuum may take its files.
pub(super) fn choose(world: &World, snapshot: &Snapshot, recent: u64) -> Change {
    let (key, other) = (world.pick(0..KEYS), world.pick(0..KEYS));
    match world.pick(0..25) {
        0..5 => Change::Append { key },
        // The next batch, which others race for too, or a retry of the last.
        5..9 => {
            let batch = snapshot.last_batch(APP_ID).unwrap_or(0) + i64::from(world.chance(80));
            Change::Load { key, batch }
        }
        9..13 => Change::Derive { from: other, key },
        13..18 => Change::Merge { key },
        18 => Change::Delete { key },
        19..21 => Change::Compact { key },
        21 => Change::Overwrite { key },
        22 => Change::Alter,
        _ => Change::Restore { version: recent.min(snapshot.version()) },
    }
}

pub(super) async fn transact(
    world: &Arc<World>,
    snapshot: &Snapshot,
    id: usize,
    change: Change,
    amount: u64,
) -> Result<Commit> {
    let mut transaction = Transaction::begin(snapshot)?;
    // The only rule is an identity, which `insert` keeps to.
    transaction.admit_rows(|_| true)?;
    transaction.set_operation(Operation::new("WRITE").with_parameter("id", id.to_string()));
    if let Change::Load { batch, .. } = change {
        transaction = transaction.with_batch(APP_ID, batch);
    }
    let mut writer = Writer { world, snapshot, transaction, id, is_by_row: false };
    writer.make(change, amount).await?;
    if world.chance(8) {
        tokio::time::sleep(STALL).await;
    }
    let (is_by_row, commit) = (writer.is_by_row, writer.transaction.commit().await?);
    if is_by_row && commit.snapshot.version() > snapshot.version() + 1 {
        world.note("commit by row after a winner");
    }
    let is_unnumbered = matches!(change, Change::Delete { .. } | Change::Compact { .. });
    if is_unnumbered && commit.snapshot.metadata() != snapshot.metadata() {
        world.note("commit after a winner's numbers");
    }
    Ok(commit)
}

struct Writer<'a> {
    world: &'a Arc<World>,
    snapshot: &'a Snapshot,
    transaction: Transaction,
    id: usize,
    is_by_row: bool,
}

/// What becomes of the rows that a search finds.
#[derive(Clone, Copy, PartialEq)]
enum Take {
    Nothing,
    /// With every other row of their files.
    Files,
    /// Each by this chance in a hundred. With no deletion vectors, the rest of its file is copied.
    Rows(u64),
}

/// The rows that a search found, those that it took out, and those that must be written again.
#[derive(Default)]
struct Found {
    sum: u64,
    taken: Vec<Row>,
    copied: Vec<Row>,
}

impl Found {
    fn taken_sum(&self) -> u64 {
        self.taken.iter().map(|row| row.amount).sum()
    }
}

impl Writer<'_> {
    async fn make(&mut self, change: Change, amount: u64) -> Result<()> {
        match change {
            Change::Append { key } | Change::Load { key, .. } => {
                self.insert(&[(key, amount), ((key + 1) % KEYS, amount)]).await?;
            }
            Change::Derive { from, key } => {
                let found = self.search(Some(from), Take::Nothing).await?;
                self.insert(&[(key, found.sum + amount)]).await?;
            }
            Change::Merge { key } => {
                let found = self.search(Some(key), Take::Rows(30)).await?;
                self.insert(&[(key, found.taken_sum() + found.sum + amount)]).await?;
                self.write(found.copied).await;
            }
            Change::Delete { key } => {
                let found = self.search(Some(key), Take::Rows(100)).await?;
                self.write(found.copied).await;
            }
            Change::Compact { key } => {
                self.transaction.rearrange_only();
                let found = self.search(Some(key), Take::Files).await?;
                self.resolve_by_row(None);
                self.write(found.taken).await;
            }
            Change::Overwrite { key } => {
                let found = self.search(None, Take::Files).await?;
                self.insert(&[(key, found.taken_sum() + amount)]).await?;
            }
            Change::Alter => {
                let column = Field::new(format!("c{}", self.id), DataType::Int64, true);
                self.transaction.add_column(&[], &column)?;
                if self.snapshot.metadata().configuration["delta.columnMapping.mode"] == "name" {
                    let key = self.snapshot.schema().field(0).name().clone();
                    self.transaction.rename_column(&[key], &format!("key{}", self.id))?;
                }
            }
            Change::Restore { version } => {
                let earlier = self.snapshot.log().at_version(version).await?;
                if self.transaction.restore(&earlier).await? != Default::default() {
                    self.world.note("restore");
                }
            }
        }
        Ok(())
    }

    /// Shares each key's total among some new rows.
    async fn insert(&mut self, totals: &[(u64, u64)]) -> Result<()> {
        let columns = self.transaction.metadata().declared_columns();
        let identity = columns.iter().find(|column| column.identity.is_some());
        let mut last = identity.map(|column| column.high_water_mark.unwrap_or(0));
        let mut rows = Vec::new();
        for &(key, total) in totals {
            for part in 0..4 {
                last = last.map(|last| last + 1);
                rows.push(Row { key, amount: (total + part) / 4, number: last });
            }
        }
        if let Some(last) = last.filter(|_| self.world.sabotage != Some(Sabotage::ForgetNumbers)) {
            self.transaction.set_high_water_mark(NUMBER, last)?;
            self.world.note("rows numbered");
        }
        self.write(rows).await;
        Ok(())
    }

    /// In two files, so that half a commit would show.
    async fn write(&mut self, mut rows: Vec<Row>) {
        rows.sort_by_cached_key(|_| self.world.pick(0..1000));
        for rows in rows.chunks(rows.len().div_ceil(2).max(1)) {
            let keys = rows.iter().map(|row| row.key);
            let bound = |key| json!({self.transaction.physical_schema().field(0).name(): key});
            let stats = json!({"numRecords": rows.len(), "minValues": bound(keys.clone().min()), "maxValues": bound(keys.max())});
            let name = self.world.store_rows(self.snapshot.location().root(), rows).await;
            self.transaction.add(NewFile::new(&name, 1).with_statistics(stats.to_string()));
        }
    }

    fn resolve_by_row(&mut self, key: Option<u64>) {
        self.is_by_row = self.transaction.writes_vectors();
        self.transaction.resolve_by_row(Search(self.world.clone(), key));
    }

    /// Finds the rows of one key, or of all.
    async fn search(&mut self, key: Option<u64>, take: Take) -> Result<Found> {
        let world = self.world;
        let matching = move |files: &Files| -> Vec<usize> {
            let matches = |&file: &usize| key.is_none_or(|key| keys_of(files, file).contains(&key));
            (0..files.len()).filter(matches).collect()
        };
        if take != Take::Files && world.chance(80) {
            self.resolve_by_row(key);
        }
        let (transaction, is_blind) =
            (&mut self.transaction, world.sabotage == Some(Sabotage::IgnoreAddedRows));
        match key {
            Some(_) => transaction.read_where(move |new| !is_blind && !matching(new).is_empty()),
            None => transaction.read_all(),
        }
        let files = self.snapshot.files().await?;
        let (mut found, mut marked) = (Found::default(), BTreeMap::new());
        for file in matching(&files) {
            let rows = live_rows(world, &files, file).await?;
            let is_found = |row: &Row| key.is_none_or(|key| row.key == key);
            found.sum += rows
                .iter()
                .filter(|(_, row)| is_found(row))
                .map(|(_, row)| row.amount)
                .sum::<u64>();
            if take != Take::Nothing || world.sabotage != Some(Sabotage::IgnoreRemovedFiles) {
                transaction.read_file(&files, file);
            }
            let (taken, left): (Vec<_>, Vec<_>) =
                rows.into_iter().partition(|(_, row)| match take {
                    Take::Rows(percent) => is_found(row) && world.chance(percent),
                    _ => take == Take::Files,
                });
            if taken.is_empty() {
                continue;
            } else if take != Take::Files && transaction.writes_vectors() {
                marked.insert(
                    file,
                    RoaringTreemap::from_iter(taken.iter().map(|(position, _)| position)),
                );
            } else {
                transaction.remove(&files, file)?;
                found.copied.extend(left.iter().map(|(_, row)| row));
            }
            found.taken.extend(taken.iter().map(|(_, row)| row));
        }
        transaction.delete_rows(&files, marked).await?;
        Ok(found)
    }
}
