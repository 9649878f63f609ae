//! Writers and readers race over a store that fails, stalls and loses acknowledgements, while
//! checkpoints, cleanup, vacuums and clones run. Time is virtual and all chance comes from one seed.
//!
//! `PHOTIC_SCHEDULES=10000` runs that many, and `PHOTIC_SEED=n` starts at the seed `n`.

mod actors;
mod changes;
mod oracle;
mod rows;
mod store;
mod world;

use std::collections::BTreeMap;
use std::panic::catch_unwind;
use std::sync::Arc;

use futures::future::join_all;

use self::world::{Sabotage, World};

const QUICK_SCHEDULES: u64 = 100;

/// Runs one schedule, and returns how often each thing of note happened, or the promise broken.
fn run(seed: u64, sabotage: Option<Sabotage>) -> Result<BTreeMap<&'static str, u64>, String> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().start_paused(true).build().unwrap().block_on(async {
        let world = Arc::new(World::new(seed, sabotage));
        actors::create_table(&world).await;
        world.set_faults(true);
        // What the first round removes comes of age around the second.
        for most_millis in [1, 2 * world::FILE_RETENTION_MILLIS] {
            world.wait(most_millis).await;
            let writers = (0..world.pick(2..6)).map(|_| actors::write(&world));
            let readers = (0..2).map(|_| actors::read(&world));
            futures::join!(
                join_all(writers),
                join_all(readers),
                actors::vacuum(&world),
                actors::clone(&world)
            );
        }
        world.set_faults(false);
        tokio::time::sleep(world::STALL * 2).await;
        actors::read_last(&world).await;
        let record = world.record();
        oracle::check(&record).map(|()| record.events.clone())
    })
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

#[test]
fn every_schedule_equals_a_serial_order() {
    let (first, count) = (setting("PHOTIC_SEED", 0), setting("PHOTIC_SCHEDULES", QUICK_SCHEDULES));
    let mut events = BTreeMap::new();
    for seed in first..first + count {
        let seen = catch_unwind(|| run(seed, None)).unwrap_or(Err("an actor panicked".into()));
        let seen = seen.unwrap_or_else(|broken| panic!("PHOTIC_SEED={seed}: {broken}"));
        seen.into_iter().for_each(|(event, times)| *events.entry(event).or_insert(0) += times);
    }
    println!("{count} schedules: {events:#?}");
    // Passing means little unless the hard cases arose.
    let hard_cases = [
        "checkpoint",
        "clone vacuumed",
        "commit after a winner's numbers",
        "commit by row after a winner",
        "commit under a freed name",
        "conflict",
        "credentials expired",
        "duplicate batch",
        "file cleaned",
        "file vacuumed",
        "late put",
        "lost acknowledgement",
        "outcome unknown",
        "rerun",
        "restore",
        "retried put",
        "rows compared",
        "rows numbered",
        "vector read",
        "writer too stale",
    ];
    for case in hard_cases.into_iter().filter(|_| count >= QUICK_SCHEDULES) {
        assert!(events.contains_key(case), "no schedule had a {case}");
    }
}

#[test]
fn a_seed_replays_its_schedule() {
    assert_eq!(run(7, None), run(7, None));
}

#[test]
fn checks_that_are_broken_on_purpose_are_caught() {
    for (sabotage, symptom) in [
        (Sabotage::IgnoreAddedRows, "the serial order"),
        (Sabotage::IgnoreRemovedFiles, "the serial order"),
        (Sabotage::OverwriteCommits, "was acknowledged"),
        (Sabotage::VacuumAtOnce, "lacks a file"),
        (Sabotage::IgnoreWinnersRows, "the serial order"),
        (Sabotage::RerunUnknown, " is ["),
        (Sabotage::ForgetNumbers, "share a number"),
        (Sabotage::CleanUpForSource, "lacks a file"),
    ] {
        let broken = (0..1000).find_map(|seed| run(seed, Some(sabotage)).err());
        let broken = broken.unwrap_or_else(|| panic!("{sabotage:?} went unnoticed"));
        assert!(broken.contains(symptom), "{sabotage:?}: {broken}");
    }
}
