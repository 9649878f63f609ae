//! The transactions that writers make, on a table whose first column is a key.
//!
//! Data files are empty. Each has one key, told by its statistics, and its rows share the size that
//! the log gives it as their amounts. Deletion vectors are real.

use std::collections::BTreeMap;

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Field, Int64Type};
use photic_txlog::{Commit, Files, NewFile, Operation, Result, Snapshot, Transaction};
use roaring::RoaringTreemap;
use serde_json::json;

use super::oracle::Change;
use super::world::{STALL, Sabotage, World};

pub(super) const APP_ID: &str = "loader";

/// In each file.
pub(super) const ROWS: u64 = 5;

const KEYS: u64 = 3;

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
    world: &World,
    snapshot: &Snapshot,
    id: usize,
    change: Change,
    amount: u64,
) -> Result<Commit> {
    let mut transaction = Transaction::append(snapshot)?;
    transaction.set_operation(Operation::new("WRITE").with_parameter("id", id.to_string()));
    if let Change::Load { batch, .. } = change {
        transaction = transaction.with_batch(APP_ID, batch);
    }
    let mut writer = Writer { world, snapshot, transaction, id };
    writer.make(change, amount).await?;
    if world.chance(8) {
        tokio::time::sleep(STALL).await;
    }
    writer.transaction.commit().await
}

struct Writer<'a> {
    world: &'a World,
    snapshot: &'a Snapshot,
    transaction: Transaction,
    id: usize,
}

/// What becomes of the rows that a search finds.
#[derive(Clone, Copy, PartialEq)]
enum Take {
    Nothing,
    Files,
    /// Each by this chance in a hundred, with deletion vectors. All, in a table that has none.
    Rows(u64),
}

/// The amounts of the rows that a search found, and of those that it took out.
#[derive(Default)]
struct Sums {
    found: u64,
    taken: u64,
}

impl Writer<'_> {
    async fn make(&mut self, change: Change, amount: u64) -> Result<()> {
        match change {
            Change::Append { key } | Change::Load { key, .. } => self.add(key, amount).await,
            Change::Derive { from, key } => {
                let sums = self.search(Some(from), Take::Nothing).await?;
                self.add(key, sums.found + amount).await;
            }
            Change::Merge { key } => {
                let sums = self.search(Some(key), Take::Rows(30)).await?;
                self.add(key, sums.taken + sums.found + amount).await;
            }
            Change::Delete { key } => _ = self.search(Some(key), Take::Rows(100)).await?,
            Change::Compact { key } => {
                self.transaction.rearrange_only();
                let sums = self.search(Some(key), Take::Files).await?;
                self.add(key, sums.taken).await;
            }
            Change::Overwrite { key } => {
                let sums = self.search(None, Take::Files).await?;
                self.add(key, sums.taken + amount).await;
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

    /// Two files, so that half a commit would show.
    async fn add(&mut self, key: u64, total: u64) {
        let bound = json!({self.transaction.physical_schema().field(0).name(): key});
        let stats = json!({"numRecords": ROWS, "minValues": bound, "maxValues": bound});
        for (part, size) in [total / 2, total - total / 2].into_iter().enumerate() {
            let name = format!("{}-{part}", self.id);
            self.world.touch(self.snapshot.location().root().clone().join(name.as_str())).await;
            self.transaction.add(NewFile::new(&name, size).with_statistics(stats.to_string()));
        }
    }

    /// Finds the rows of one key, or of all.
    async fn search(&mut self, key: Option<u64>, take: Take) -> Result<Sums> {
        let Self { world, transaction, .. } = self;
        let matching = move |files: &Files| -> Vec<usize> {
            let matches = |&file: &usize| key.is_none_or(|key| key_of(files, file) == key);
            (0..files.len()).filter(matches).collect()
        };
        let is_blind = world.sabotage == Some(Sabotage::IgnoreAddedRows);
        match key {
            Some(_) => transaction.read_where(move |new| !is_blind && !matching(new).is_empty()),
            None => transaction.read_all(),
        }
        let files = self.snapshot.files().await?;
        let (mut sums, mut marked) = (Sums::default(), BTreeMap::new());
        for file in matching(&files) {
            let mut rows = live_rows(world, &files, file).await?;
            sums.found += rows.iter().map(|row| row.amount).sum::<u64>();
            if take != Take::Nothing || world.sabotage != Some(Sabotage::IgnoreRemovedFiles) {
                transaction.read_file(&files, file);
            }
            match take {
                Take::Nothing => rows.clear(),
                Take::Rows(percent) if transaction.writes_vectors() => {
                    rows.retain(|_| world.chance(percent));
                    let positions: RoaringTreemap = rows.iter().map(|row| row.position).collect();
                    marked.extend((!rows.is_empty()).then_some((file, positions)));
                }
                Take::Files | Take::Rows(_) => transaction.remove(&files, file)?,
            }
            sums.taken += rows.iter().map(|row| row.amount).sum::<u64>();
        }
        transaction.delete_rows(&files, marked).await?;
        Ok(sums)
    }
}

pub(super) struct Row {
    position: u64,
    pub(super) amount: u64,
}

pub(super) async fn live_rows(world: &World, files: &Files, file: usize) -> Result<Vec<Row>> {
    let mut deleted = RoaringTreemap::new();
    if let Some(read) = files.deleted_rows(file) {
        deleted = read.await?;
        world.note("vector read");
    }
    let row = |position| Row { position, amount: (files.size(file) + position) / ROWS };
    Ok((0..ROWS).filter(|&position| !deleted.contains(position)).map(row).collect())
}

pub(super) fn key_of(files: &Files, file: usize) -> u64 {
    let keys = files.statistics(0).min.as_primitive::<Int64Type>();
    keys.iter().nth(file).flatten().expect("the statistics are lost") as u64
}
