//! Those who write, read, clone and vacuum the table.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::{DataType, Field, Schema};
use object_store::ObjectStoreExt;
use photic_txlog::{Commit, Error, Identity, Log, Result, Snapshot, Transaction, VacuumOptions};

use super::changes::{self, APP_ID, NUMBER};
use super::oracle::{Change, Contents, Loss, Outcome, Sighting};
use super::rows::live_rows;
use super::world::{FILE_RETENTION_MILLIS, RETENTION, Sabotage, World};

pub(super) async fn create_table(world: &Arc<World>) {
    let properties = [
        ("delta.checkpointInterval", world.pick(3..7).to_string()),
        ("delta.checkpointPolicy", if world.chance(30) { "v2" } else { "classic" }.to_owned()),
        ("delta.logRetentionDuration", RETENTION.to_owned()),
        ("delta.enableInCommitTimestamps", world.chance(50).to_string()),
        ("delta.enableRowTracking", world.chance(50).to_string()),
        ("delta.enableDeletionVectors", world.chance(70).to_string()),
        ("delta.columnMapping.mode", if world.chance(50) { "name" } else { "none" }.to_owned()),
        ("delta.deletedFileRetentionDuration", format!("{FILE_RETENTION_MILLIS} milliseconds")),
    ];
    let properties = BTreeMap::from(properties.map(|(key, value)| (key.to_owned(), value)));
    let schema =
        Schema::new(Vec::from(["key", NUMBER].map(|name| Field::new(name, DataType::Int64, true))));
    let mut create = Transaction::create(&world.log(), &schema, &[], &properties).unwrap();
    // Few, since each insert into such a table conflicts with every other.
    if world.chance(20) {
        create.set_identity(NUMBER, Identity::default()).unwrap();
    }
    create.commit().await.unwrap();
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
        let Some(mut snapshot) = expect_only_outages(world, snapshot) else { continue };

        let (change, amount) = (changes::choose(world, &snapshot, recent), world.pick(1..1 << 20));
        let id = world.record().began(change, amount);
        let committed = until_it_lands(world, &mut snapshot, id, change, amount).await;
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

/// Runs a change that has lost again, on the version that it lost to.
async fn until_it_lands(
    world: &Arc<World>,
    snapshot: &mut Snapshot,
    id: usize,
    change: Change,
    amount: u64,
) -> Result<Commit> {
    loop {
        let outcome = changes::transact(world, snapshot, id, change, amount).await;
        let has_lost = match &outcome {
            Err(Error::OutcomeUnknown { .. }) => world.sabotage == Some(Sabotage::RerunUnknown),
            other => matches!(other, Err(Error::Conflict { .. })),
        };
        if !has_lost || matches!(change, Change::Restore { .. }) || world.chance(40) {
            return outcome;
        }
        let Some(newer) = expect_only_outages(world, snapshot.refresh().await) else {
            return outcome;
        };
        world.note("rerun");
        *snapshot = newer;
    }
}

/// Makes a shallow clone, which must have its source's rows. Then empties it and vacuums it by force.
pub(super) async fn clone(world: &Arc<World>) {
    world.wait(3000).await;
    let log = world.log();
    let Some(source) = expect_only_outages(world, log.latest().await) else { return };
    let place = log.location().at(format!("clone{}", world.now_millis()).into());
    let own = Log::new(place).with_clock(world.clock()).with_files_of(&log);
    let work = async {
        let mut clone = Transaction::clone_of(&source, &own, None)?;
        clone.clone_files(&source, None).await?;
        let mut clone = clone.commit().await?.snapshot;
        look(world, &clone, &source, source.version()).await?;
        let borrowed = clone.files().await?;
        for change in
            [Change::Delete { key: 0 }, Change::Compact { key: 1 }, Change::Overwrite { key: 2 }]
        {
            clone = changes::transact(world, &clone, 0, change, 1).await?.snapshot;
        }
        world.wait(1000).await;
        own.vacuum(&VacuumOptions::new().retain(Duration::ZERO).force(true)).await?;
        for file in
            (0..borrowed.len()).filter(|_| world.sabotage == Some(Sabotage::CleanUpForSource))
        {
            world.files.delete(&borrowed.path(file)?).await.unwrap();
        }
        world.note("clone vacuumed");
        Ok(())
    };
    match work.await {
        Err(Error::OutcomeUnknown { .. }) => {}
        Err(Error::Conflict { change, .. }) if change.contains("cleaned") => {}
        Err(error) if is_loss(&error) => note_loss(world, &source),
        outcome => drop(expect_only_outages(world, outcome)),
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
            expect_only_outages(world, look(world, snapshot, snapshot, at_least).await);
        }
    }
}

/// Once all is quiet, the table must open, and at the last version that landed.
pub(super) async fn read_last(world: &Arc<World>) {
    let last = world.record().newest_landed();
    let table = world.log().latest().await.unwrap();
    look(world, &table, &table, last).await.unwrap();
}

/// Records the rows of `snapshot`, which are to be those of the table's version `original`.
async fn look(
    world: &World,
    snapshot: &Snapshot,
    original: &Snapshot,
    at_least: u64,
) -> Result<()> {
    let files = snapshot.files().await?;
    let added_columns = snapshot.schema().fields().len() - 2;
    let mut contents =
        Contents { sums: BTreeMap::new(), added_columns, batch: original.last_batch(APP_ID) };
    let mut numbers = Vec::new();
    for file in 0..files.len() {
        let is_there = world.files.head(&files.path(file)?).await.is_ok();
        let rows = live_rows(world, &files, file).await;
        if !is_there || rows.as_ref().is_err_and(is_loss) {
            note_loss(world, original);
            return Ok(());
        }
        for (_, row) in rows? {
            numbers.extend(row.number);
            if row.amount > 0 {
                *contents.sums.entry(row.key).or_default() += row.amount;
            }
        }
    }
    world.note("read");
    world.record().sightings.push(Sighting {
        version: original.version(),
        at_least,
        contents,
        numbers,
    });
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
