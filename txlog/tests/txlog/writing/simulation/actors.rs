//! Writers and readers of a table with one column, `key`.
//!
//! No data file exists. Each has one key, told by its statistics, and its size is its amount.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Field, Int64Type, Schema};
use photic_txlog::{Commit, Error, Files, NewFile, Operation, Result, Snapshot, Transaction};
use serde_json::json;

use super::oracle::{Change, Contents, Outcome, Sighting};
use super::world::{RETENTION, STALL, Sabotage, World};

const KEYS: u64 = 3;
const APP_ID: &str = "loader";
const COUNTER: &str = "counter";

pub(super) async fn create_table(world: &Arc<World>) {
    let properties = [
        ("delta.checkpointInterval", world.pick(3..7).to_string()),
        ("delta.logRetentionDuration", RETENTION.to_owned()),
        ("delta.enableInCommitTimestamps", world.chance(50).to_string()),
        ("delta.enableRowTracking", world.chance(50).to_string()),
    ];
    let properties = BTreeMap::from(properties.map(|(key, value)| (key.to_owned(), value)));
    let schema = Schema::new(vec![Field::new("key", DataType::Int64, true)]);
    Transaction::create(&world.log(), &schema, &[], &properties).unwrap().commit().await.unwrap();
}

pub(super) async fn write(world: &Arc<World>) {
    let (log, mut known) = (world.log(), None::<Snapshot>);
    for _ in 0..world.pick(3..7) {
        let most_millis = if world.chance(60) { 30 } else { 2500 };
        world.wait(most_millis).await;
        let snapshot = match known.take() {
            Some(snapshot) if world.chance(50) => Ok(snapshot),
            Some(snapshot) => snapshot.refresh().await,
            None => log.latest().await,
        };
        let Some(snapshot) = expect_only_outages(world, snapshot) else { continue };

        let (change, amount) = (choose(world, &snapshot), world.pick(1..1 << 20));
        let id = world.record().began(change, amount);
        let committed = transact(world, &snapshot, id, change, amount).await;
        let (event, outcome) = match &committed {
            Ok(commit) if commit.is_duplicate => ("duplicate batch", Outcome::Duplicate),
            Ok(commit) => ("commit", Outcome::Committed(commit.snapshot.version())),
            Err(Error::OutcomeUnknown { .. }) => ("outcome unknown", Outcome::Unknown),
            Err(Error::Conflict { change, .. }) if change.contains("cleaned") => {
                ("writer too stale", Outcome::Failed)
            }
            // Its snapshot's log was cleaned up before it could load the files.
            Err(Error::Expired { wanted, .. }) if *wanted == snapshot.version() => {
                ("writer too stale", Outcome::Failed)
            }
            Err(Error::Conflict { .. }) => ("conflict", Outcome::Failed),
            Err(Error::Storage { .. }) => ("storage error", Outcome::Failed),
            Err(error) => panic!("{change:?} failed: {error}"),
        };
        world.note(event);
        world.record().ended(id, outcome);
        known = committed.ok().map(|commit| commit.snapshot);
    }
}

fn choose(world: &World, snapshot: &Snapshot) -> Change {
    let (key, other) = (world.pick(0..KEYS), world.pick(0..KEYS));
    match world.pick(0..20) {
        0..5 => Change::Append { key },
        // The next batch, which others race for too, or a retry of the last.
        5..9 => {
            let batch = snapshot.last_batch(APP_ID).unwrap_or(0) + i64::from(world.chance(80));
            Change::Load { key, batch }
        }
        9..13 => Change::Derive { from: other, key },
        13..16 => Change::Update { key },
        16..18 => Change::Compact { key },
        18 => Change::Overwrite { key },
        _ => Change::Count,
    }
}

async fn transact(
    world: &World,
    snapshot: &Snapshot,
    id: usize,
    change: Change,
    amount: u64,
) -> Result<Commit> {
    let mut transaction = Transaction::append(snapshot)?;
    transaction.set_operation(Operation::new("WRITE").with_parameter("id", id.to_string()));
    let written = match change {
        Change::Append { key } => Some((key, amount)),
        Change::Load { key, batch } => {
            transaction = transaction.with_batch(APP_ID, batch);
            Some((key, amount))
        }
        Change::Derive { from, key } => {
            let found = search(world, &mut transaction, snapshot, Some(from), false).await?;
            Some((key, found + amount))
        }
        Change::Update { key } => Some((
            key,
            2 * search(world, &mut transaction, snapshot, Some(key), true).await? + amount,
        )),
        Change::Compact { key } => {
            transaction.rearrange_only();
            Some((key, search(world, &mut transaction, snapshot, Some(key), true).await?))
        }
        Change::Overwrite { key } => {
            Some((key, search(world, &mut transaction, snapshot, None, true).await? + amount))
        }
        Change::Count => {
            transaction.set_property(COUNTER, &(counter(snapshot) + 1).to_string())?;
            None
        }
    };
    // Two files, so that half a commit would show.
    for (key, total) in written.into_iter().filter(|(_, total)| *total > 0) {
        for (part, size) in [total / 2, total - total / 2].into_iter().enumerate() {
            let bound = json!({"key": key});
            let stats = json!({"numRecords": 5, "minValues": bound, "maxValues": bound});
            let file = NewFile::new(&format!("{id}-{part}"), size);
            transaction.add(file.with_statistics(stats.to_string()));
        }
    }
    if world.chance(8) {
        tokio::time::sleep(STALL).await;
    }
    transaction.commit().await
}

/// Sums the files of one key or of all, and removes them if asked.
async fn search(
    world: &World,
    transaction: &mut Transaction,
    snapshot: &Snapshot,
    key: Option<u64>,
    removes: bool,
) -> Result<u64> {
    let matching = move |files: &Files| -> Vec<usize> {
        (0..files.len()).filter(|&file| key.is_none_or(|key| key_of(files, file) == key)).collect()
    };
    let is_blind = world.sabotage == Some(Sabotage::IgnoreAddedRows);
    match key {
        Some(_) => transaction.read_where(move |added| !is_blind && !matching(added).is_empty()),
        None => transaction.read_all(),
    }
    let files = snapshot.files().await?;
    let mut sum = 0;
    for file in matching(&files) {
        sum += files.size(file);
        if removes {
            transaction.remove(&files, file)?;
        } else if world.sabotage != Some(Sabotage::IgnoreRemovedFiles) {
            transaction.read_file(&files, file);
        }
    }
    Ok(sum)
}

pub(super) async fn read(world: &Arc<World>) {
    let (log, mut known) = (world.log(), None::<Snapshot>);
    for _ in 0..3 {
        world.wait(3000).await;
        let mut at_least = world.record().newest_acknowledged();
        let snapshot = match known.take() {
            Some(snapshot) if world.chance(50) => snapshot.refresh().await,
            _ if world.chance(60) => log.latest().await,
            _ => {
                at_least = world.pick(0..at_least + 1);
                log.at_version(at_least).await
            }
        };
        known = expect_only_outages(world, snapshot);
        if let Some(snapshot) = &known {
            expect_only_outages(world, look(world, snapshot, at_least).await);
        }
    }
}

/// Once all is quiet, the table must open, and at the last version that landed.
pub(super) async fn read_last(world: &Arc<World>) {
    let last = world.record().newest_landed();
    look(world, &world.log().latest().await.unwrap(), last).await.unwrap();
}

async fn look(world: &World, snapshot: &Snapshot, at_least: u64) -> Result<()> {
    let files = snapshot.files().await?;
    let (counter, batch) = (counter(snapshot), snapshot.last_batch(APP_ID));
    let mut contents = Contents { sums: BTreeMap::new(), counter, batch };
    for file in 0..files.len() {
        *contents.sums.entry(key_of(&files, file)).or_default() += files.size(file);
    }
    world.note("read");
    world.record().sightings.push(Sighting { version: snapshot.version(), at_least, contents });
    Ok(())
}

/// A read may meet a fault, or find that cleanup has taken what it was reading. Nothing else.
fn expect_only_outages<T>(world: &World, outcome: Result<T>) -> Option<T> {
    match outcome {
        Ok(value) => return Some(value),
        Err(Error::Storage { .. }) => world.note("storage error"),
        Err(Error::Expired { .. } | Error::MissingCommit { .. }) => world.note("version expired"),
        Err(error) => panic!("a read failed: {error}"),
    }
    None
}

fn key_of(files: &Files, file: usize) -> u64 {
    let keys = files.statistics(0).min.as_primitive::<Int64Type>();
    keys.iter().nth(file).flatten().expect("the statistics are lost") as u64
}

fn counter(snapshot: &Snapshot) -> u64 {
    snapshot.metadata().configuration.get(COUNTER).map_or(0, |count| count.parse().unwrap())
}
