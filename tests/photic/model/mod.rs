//! Random changes of every kind, to a real table and to a model in memory.
//!
//! After each, the table must equal the model. At the end every version that VACUUM has kept must
//! too, and replaying the change feed must rebuild each of them. `PHOTIC_SCHEDULES=1000` runs that
//! many sequences, and `PHOTIC_SEED=n` starts at the seed `n`.

mod changes;
mod state;

use std::collections::BTreeSet;
use std::panic::catch_unwind;

use photic::arrow::array::AsArray;
use photic::arrow::datatypes::Int64Type;
use photic::kernels::context::ExecutionOptions;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use self::state::State;
use crate::*;

const QUICK_SEQUENCES: u64 = 24;
const CHANGES_A_SEQUENCE: usize = 14;

struct World {
    random: SmallRng,
    table: Table,
    options: WriteOptions,
    /// By version.
    history: Vec<State>,
    /// No version before this is sure to have its files.
    vacuumed_at: u64,
    next_key: i64,
}

fn run(seed: u64) -> BTreeSet<&'static str> {
    let mut random = SmallRng::seed_from_u64(seed);
    let mut execution = ExecutionOptions::default();
    execution.batch_rows = [3, 4096][random.random_range(0..2)];
    execution.spill_above = random.random_bool(0.2).then_some(0);
    let options = WriteOptions::new()
        .executor(Executor::new().with_options(execution))
        .row_group_rows(random.random_range(2..20))
        .target_file_size([2000, 1 << 20][random.random_range(0..2)]);
    let mut definition = match random.random_range(0..3) {
        0 => options.clone().partition_by(["p"]),
        1 => options.clone().cluster_by(["k", "v"]),
        _ => options.clone(),
    };
    for property in ["enableDeletionVectors", "enableRowTracking", "enableInCommitTimestamps"] {
        definition =
            definition.property(format!("delta.{property}"), random.random_bool(0.5).to_string());
    }
    definition = definition
        .property("delta.enableChangeDataFeed", "true")
        .property("delta.checkpointInterval", "4")
        .property("delta.checkpoint.writeStatsAsStruct", "true")
        .property("delta.checkpoint.writeStatsAsJson", random.random_bool(0.5).to_string());

    let (folder, empty) = (tempfile::tempdir().unwrap(), State::default());
    let table = create(folder.path(), &empty.batch(&[]), &definition);
    let mut world =
        World { random, table, options, history: vec![empty], vacuumed_at: 0, next_key: 0 };
    let mut done = BTreeSet::new();
    for _ in 0..CHANGES_A_SEQUENCE {
        let mut state = world.history.last().unwrap().clone();
        let (name, written) = world.change(&mut state);
        if written.is_some_and(|written| written.is_committed()) {
            done.insert(name);
            world.history.push(state.clone());
        }
        assert_eq!(world.table.version() + 1, world.history.len() as u64, "{name}");
        assert_eq!(world.history.last(), Some(&state), "{name} made no commit");
        state.assert_is(&world.table, name);
    }
    let latest = Table::open_blocking(folder.path()).unwrap();
    for version in world.vacuumed_at..=latest.version() {
        let table = block_on(latest.at_version(version)).unwrap();
        world.history[version as usize].assert_is(&table, "an old version");
        if version > world.vacuumed_at && !world.history[version as usize].breaks_feed {
            replay(&table, &world.history);
        }
    }
    done
}

/// Applies the changes of as many versions as the feed spans, a version at a time.
fn replay(table: &Table, history: &[State]) {
    let last = table.version() as usize;
    let first = (1..=last).rev().take_while(|&at| !history[at].breaks_feed).last().unwrap();
    let shown = |version: usize| history[version].as_of(&history[last]).lines();
    let feed = collect(&block_on(table.changes_since(first as u64)).unwrap()).unwrap();
    let (mut rows, mut changes) = (shown(first - 1), Vec::new());
    for batch in &feed {
        let own = text(&[batch.project(&Vec::from_iter(0..batch.num_columns() - 3)).unwrap()]);
        let versions = batch["_commit_version"].as_primitive::<Int64Type>().values();
        let kinds = batch["_change_type"].as_string_view().iter().flatten();
        changes.extend(versions.iter().zip(kinds).zip(own));
    }
    assert!(changes.is_sorted_by_key(|((version, _), _)| **version));
    for version in first..=last {
        let own = changes.iter().filter(|((at, _), _)| **at == version as i64);
        let (new, old): (Vec<_>, Vec<_>) =
            own.partition(|((_, kind), _)| ["insert", "update_postimage"].contains(kind));
        for (_, row) in old {
            rows.remove(
                rows.iter().position(|it| it == row).expect("the feed deletes a row that is there"),
            );
        }
        rows.extend(new.into_iter().map(|(_, row)| row.clone()));
        assert_eq!(
            sorted(rows.clone()),
            shown(version),
            "the feed from {first} to {last}, at {version}"
        );
    }
}

#[test]
fn random_changes_do_what_the_model_does() {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let (first, count) = (setting("PHOTIC_SEED", 0), setting("PHOTIC_SCHEDULES", QUICK_SEQUENCES));
    let mut done = BTreeSet::new();
    for seed in first..first + count {
        done.extend(catch_unwind(|| run(seed)).unwrap_or_else(|_| panic!("PHOTIC_SEED={seed}")));
    }
    // Passing means little unless each kind of change was made.
    assert!(count < QUICK_SEQUENCES || done.len() == changes::KINDS, "only {done:?} were made");
}
