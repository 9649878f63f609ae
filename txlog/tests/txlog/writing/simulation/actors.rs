//! Those who write, read and vacuum the table.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::{DataType, Field, Schema};
use object_store::ObjectStoreExt;
use photic_txlog::{Error, Result, Snapshot, Transaction, VacuumOptions};

use super::changes::{self, APP_ID, key_of, live_rows};
use super::oracle::{Change, Contents, Loss, Outcome, Sighting};
use super::world::{FILE_RETENTION_MILLIS, RETENTION, Sabotage, World};

pub(super) async fn create_table(world: &Arc<World>) {
    let properties = [
        ("delta.checkpointInterval", world.pick(3..7).to_string()),
        ("delta.logRetentionDuration", RETENTION.to_owned()),
        ("delta.enableInCommitTimestamps", world.chance(50).to_string()),
        ("delta.enableRowTracking", world.chance(50).to_string()),
        ("delta.enableDeletionVectors", world.chance(70).to_string()),
        ("delta.columnMapping.mode", if world.chance(50) { "name" } else { "none" }.to_owned()),
        ("delta.deletedFileRetentionDuration", format!("{FILE_RETENTION_MILLIS} milliseconds")),
    ];
    let properties = BTreeMap::from(properties.map(|(key, value)| (key.to_owned(), value)));
    let schema = Schema::new(vec![Field::new("key", DataType::Int64, true)]);
    Transaction::create(&world.log(), &schema, &[], &properties).unwrap().commit().await.unwrap();
}

pub(super) async fn write(world: &Arc<World>) {
    let (log, mut known) = (world.log(), None::<Snapshot>);
    for _ in 0..world.pick(3..7) {
        let recent = world.record().newest_landed();
        let most_millis = if world.chance(60) { 30 } else { 2500 };
        world.wait(most_millis).await;
        let snapshot = match known.take() {
            Some(snapshot) if world.chance(50) => Ok(snapshot),
            Some(snapshot) => snapshot.refresh().await,
            None => log.latest().await,
        };
        let Some(snapshot) = expect_only_outages(world, snapshot) else { continue };

        let (change, amount) = (changes::choose(world, &snapshot, recent), world.pick(1..1 << 20));
        let id = world.record().began(change, amount);
        let committed = changes::transact(world, &snapshot, id, change, amount).await;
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
            Err(Error::Expired { .. } | Error::MissingCommit { .. })
                if matches!(change, Change::Restore { .. }) =>
            {
                ("version expired", Outcome::Failed)
            }
            Err(Error::InvalidChange { reason, .. }) if reason.contains("has run out") => {
                ("version expired", Outcome::Failed)
            }
            Err(Error::InvalidChange { reason, .. }) if reason.contains("but the RESTORE") => {
                ("duplicate batch", Outcome::Duplicate)
            }
            Err(Error::Conflict { .. }) => ("conflict", Outcome::Failed),
            Err(error) if is_loss(error) => {
                note_loss(world, &snapshot);
                ("file lost", Outcome::Failed)
            }
            Err(Error::Storage { .. }) => ("storage error", Outcome::Failed),
            Err(error) => panic!("{change:?} failed: {error}"),
        };
        world.note(event);
        world.record().ended(id, outcome);
        known = committed.ok().map(|commit| commit.snapshot);
    }
}

pub(super) async fn vacuum(world: &Arc<World>) {
    world.wait(3000).await;
    let mut options = VacuumOptions::new();
    if world.sabotage == Some(Sabotage::VacuumAtOnce) {
        options = options.retain(Duration::ZERO).force(true);
    }
    for _ in expect_only_outages(world, world.log().vacuum(&options).await).unwrap_or_default() {
        world.note("file vacuumed");
    }
}

pub(super) async fn read(world: &Arc<World>) {
    let (log, mut known) = (world.log(), None::<Snapshot>);
    for _ in 0..2 {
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
    let added_columns = snapshot.schema().fields().len() - 1;
    let mut contents =
        Contents { sums: BTreeMap::new(), added_columns, batch: snapshot.last_batch(APP_ID) };
    for file in 0..files.len() {
        let is_there = world.files.head(&files.path(file)?).await.is_ok();
        let rows = live_rows(world, &files, file).await;
        if !is_there || rows.as_ref().is_err_and(is_loss) {
            note_loss(world, snapshot);
            return Ok(());
        }
        let sum: u64 = rows?.into_iter().map(|row| row.amount).sum();
        if sum > 0 {
            *contents.sums.entry(key_of(&files, file)).or_default() += sum;
        }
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

fn is_loss(error: &Error) -> bool {
    match error {
        Error::Storage { file, cause, .. } => {
            !file.contains("_delta_log") && matches!(**cause, object_store::Error::NotFound { .. })
        }
        error => error.to_string().contains("as after VACUUM"),
    }
}

fn note_loss(world: &World, snapshot: &Snapshot) {
    world.record().losses.push(Loss { version: snapshot.version(), millis: world.now_millis() });
}
