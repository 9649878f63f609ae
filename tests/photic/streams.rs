//! A stream gives its target each row once, and stops where it could not.

use std::time::Duration;

use photic::{Alter, Merge, Optimize, StreamMode, StreamOptions, TableStream, WriteMode};
use rand::prelude::*;

use super::*;

const FEED: &str = "delta.enableChangeDataFeed";

pub(super) fn options() -> WriteOptions {
    WriteOptions::new()
}

pub(super) fn append(table: &mut Table, values: impl IntoIterator<Item = i64>) {
    table.append_blocking([ids(values)], &options()).unwrap();
}

/// Copies the next micro-batch, and counts its rows.
pub(super) fn step(stream: &mut TableStream) -> Result<Option<u64>> {
    block_on(async {
        let Some(batch) = stream.next_batch().await? else { return Result::<_>::Ok(None) };
        let rows = batch.query();
        Ok(Some(batch.write(&rows, &options()).await?.rows()))
    })
}

/// In a new stream, as after a restart.
pub(super) fn drain(source: &Table, target: &Location, how: &StreamOptions) -> Result<Vec<u64>> {
    let mut stream = source.stream_to(target, how)?;
    std::iter::from_fn(|| step(&mut stream).transpose()).collect()
}

pub(super) fn rows_at(location: &Location) -> Vec<String> {
    sorted(read(&Table::open_blocking(location).unwrap()))
}

pub(super) fn app() -> StreamOptions {
    StreamOptions::new("app")
}

#[test]
fn the_snapshot_comes_first_and_then_commits_in_bounded_batches() {
    let (mut source, target) = (create(memory(), &ids([0]), &options()), memory());
    (1..5).for_each(|id| append(&mut source, [id]));
    assert_eq!(drain(&source, &target, &app().max_files(2)).unwrap(), [2, 2, 1]);

    let three_files = options().row_group_rows(1).target_file_size(1);
    source.append_blocking([ids(5..8)], &three_files).unwrap();
    block_on(source.optimize(&Optimize::new(), &options())).unwrap();
    append(&mut source, [8]);
    assert_eq!(drain(&source, &target, &app().max_bytes(1)).unwrap(), [1, 1, 1, 1]);
    assert!(drain(&source, &target, &app()).unwrap().is_empty());
    assert_eq!(rows_at(&target), sorted(read(&source)));

    let last = &block_on(Table::open_blocking(&target).unwrap().history(Some(1))).unwrap()[0];
    assert_eq!(last.tables_read()[0].version, source.version());
}

#[test]
fn racing_streams_that_restart_and_drop_batches_write_each_row_once() {
    for seed in 0..10 {
        let (mut random, folder) = (StdRng::seed_from_u64(seed), tempfile::tempdir().unwrap());
        let often = options().property("delta.checkpointInterval", "3");
        let mut source = create(folder.path(), &ids([0]), &often);
        let (origin, target) = (source.clone(), memory());
        let start = |files| origin.stream_to(&target, &app().max_files(files)).unwrap();
        let (mut first, mut second) = (start(1), start(3));
        for round in 1..40 {
            match random.random_range(0..7) {
                0..3 => {
                    let values = ids((0..random.random_range(1..4)).map(|at| round * 10 + at));
                    let small = options().row_group_rows(1).target_file_size(1);
                    source.append_blocking([values], &small).unwrap();
                }
                3 => drop(block_on(source.optimize(&Optimize::new(), &options())).unwrap()),
                4 => first = start(random.random_range(1..4)),
                5 => drop(block_on(second.next_batch()).unwrap()),
                _ => {
                    let Some(slow) = block_on(first.next_batch()).unwrap() else { continue };
                    let is_overtaken = random.random() && step(&mut second).unwrap().is_some();
                    let rows = slow.query();
                    let written = block_on(slow.write(&rows, &options())).unwrap();
                    assert_eq!(written.is_duplicate(), is_overtaken, "seed {seed}");
                }
            }
        }
        while step(&mut second).unwrap().is_some() {}
        assert_eq!(rows_at(&target), sorted(read(&source)), "seed {seed}");
    }
}

#[test]
fn a_delete_stops_the_stream_after_all_before_it_unless_it_is_skipped() {
    let (mut source, target) = (create(memory(), &ids([1, 2]), &options()), memory());
    drain(&source, &target, &app()).unwrap();
    append(&mut source, [3]);
    block_on(source.delete(col("id").eq(lit(1)), &options())).unwrap();
    append(&mut source, [4]);
    for mode in [StreamMode::Appends, StreamMode::ChangeFeed] {
        let outcome = drain(&source, &target, &app().mode(mode));
        assert_fails(outcome, ErrorKind::InvalidInput, &["version 2 updated or deleted", FEED]);
        assert_eq!(rows_at(&target), ["1", "2", "3"]);
    }
    block_on(source.delete(col("id").eq(lit(4)), &options())).unwrap();
    block_on(source.restore(3, &options())).unwrap();
    drain(&source, &target, &app().mode(StreamMode::SkipChanges)).unwrap();
    assert_eq!(rows_at(&target), ["1", "2", "3", "4"]);
}

#[test]
fn the_change_feed_keeps_a_copy_by_merging() {
    for vectors in ["true", "false"] {
        let feed =
            options().property(FEED, "true").property("delta.enableDeletionVectors", vectors);
        let mut source = create(memory(), &ids(1..5), &feed);
        let target = create(memory(), &ids([]), &options()).snapshot().location().clone();
        let how = app().mode(StreamMode::ChangeFeed).max_files(1);
        let mut stream = source.stream_to(&target, &how).unwrap();
        let mut catch_up = |source: &Table| {
            while let Some(batch) = block_on(stream.next_batch()).unwrap() {
                let is_old = col("_change_type").eq(lit("delete"));
                let is_old = is_old.or(col("_change_type").eq(lit("update_preimage")));
                let merge = Merge::new(batch.query(), col("target.id").eq(col("source.id")))
                    .when_matched_delete(is_old)
                    .when_not_matched_insert(None, [("id", col("id"))]);
                block_on(batch.merge(&merge, &options())).unwrap();
            }
            assert_eq!(rows_at(&target), sorted(read(source)));
        };
        catch_up(&source);
        block_on(source.update(col("id").eq(lit(1)), [("id", lit(9))], &options())).unwrap();
        block_on(source.delete(col("id").eq(lit(2)), &options())).unwrap();
        append(&mut source, [7]);
        catch_up(&source);
        source.overwrite_blocking([ids([20])], &options()).unwrap();
        catch_up(&source);
    }
}

#[test]
fn the_complete_mode_overwrites_once_for_each_change() {
    let (mut source, target) = (create(memory(), &ids([1, 2]), &options()), memory());
    let how = app().mode(StreamMode::Complete).max_files(1);
    append(&mut source, [3]);
    assert_eq!(drain(&source, &target, &how).unwrap(), [3]);
    assert!(drain(&source, &target, &how).unwrap().is_empty());
    block_on(source.delete(col("id").eq(lit(1)), &options())).unwrap();
    drain(&source, &target, &how).unwrap();
    assert_eq!(rows_at(&target), ["2", "3"]);
}

#[test]
fn new_columns_stop_the_stream_until_they_are_allowed() {
    let (mut source, target) = (create(memory(), &ids([1]), &options()), memory());
    drain(&source, &target, &app()).unwrap();
    block_on(source.alter(&Alter::new().set_property("owner", "ops"), &options())).unwrap();
    append(&mut source, [2]);
    let wider = batch([("id", longs([3])), ("more", longs([30]))]);
    source.append_blocking([wider], &options().merge_schema(true)).unwrap();
    for _restart in 0..2 {
        let outcome = drain(&source, &target, &app());
        assert_fails(outcome, ErrorKind::InvalidInput, &["version 3 changed the columns"]);
        assert_eq!(rows_at(&target), ["1", "2"]);
    }
    let lenient = app().allow_schema_changes(true);
    drain(&source, &target, &lenient).unwrap();
    assert_eq!(rows_at(&target), ["1|NULL", "2|NULL", "3|30"]);
}

#[test]
fn a_source_that_is_replaced_stops_the_stream_whatever_its_columns() {
    for new in [ids([7]), batch([("other", longs([1]))])] {
        let (mut source, target) = (create(memory(), &ids([1]), &options()), memory());
        drain(&source, &target, &app()).unwrap();
        let rows = futures::stream::iter(input(&new));
        block_on(source.write(WriteMode::Replace, &new.schema(), rows, &options())).unwrap();
        let lenient = app().allow_schema_changes(true).mode(StreamMode::SkipChanges);
        assert_fails(drain(&source, &target, &lenient), ErrorKind::InvalidInput, &["replaced"]);
    }
}

#[test]
fn a_source_that_is_made_anew_or_put_back_stops_the_stream() {
    let (folder, target) = (tempfile::tempdir().unwrap(), memory());
    let mut source = create(folder.path(), &ids([1]), &options());
    append(&mut source, [2]);
    let mut running = source.stream_to(&target, &app()).unwrap();
    step(&mut running).unwrap();

    for ending in ["json", "crc"] {
        std::fs::remove_file(folder.path().join(format!("_delta_log/{:020}.{ending}", 1))).unwrap();
    }
    assert_fails(step(&mut running), ErrorKind::InvalidInput, &["the log now ends at 0"]);
    let mut source = Table::open_blocking(folder.path()).unwrap();
    (3..5).for_each(|id| append(&mut source, [id]));
    assert_fails(step(&mut running), ErrorKind::InvalidInput, &["1 is not the one that was read"]);

    std::fs::remove_dir_all(folder.path()).unwrap();
    let mut source = create(folder.path(), &ids([7]), &options());
    (8..11).for_each(|id| append(&mut source, [id]));
    assert_fails(step(&mut running), ErrorKind::InvalidInput, &["replaced", "new target"]);
    assert_fails(drain(&source, &target, &app()), ErrorKind::InvalidInput, &["replaced"]);
    assert_eq!(rows_at(&target), ["1", "2"]);
}

#[test]
fn an_offset_that_has_expired_from_the_log_stops_the_stream() {
    let brief = options().property("delta.logRetentionDuration", "interval 1 millisecond");
    let (mut source, target) = (create(memory(), &ids([1]), &brief), memory());
    let mut running = source.stream_to(&target, &app()).unwrap();
    step(&mut running).unwrap();
    (2..4).for_each(|id| append(&mut source, [id]));
    let keeps_up = memory();
    drain(&source, &keeps_up, &app()).unwrap();
    append(&mut source, [4]);
    block_on(source.checkpoint()).unwrap();
    std::thread::sleep(Duration::from_millis(5));
    assert!(block_on(source.snapshot().log().remove_expired()).unwrap() > 0);

    let words = ["no longer leads on from version 0", "delta.logRetentionDuration"];
    assert_fails(step(&mut running), ErrorKind::InvalidInput, &words);
    assert_fails(drain(&source, &target, &app()), ErrorKind::InvalidInput, &words);
    assert_eq!(drain(&source, &keeps_up, &app()).unwrap(), [1]);
}

#[test]
fn targets_that_cannot_keep_an_offset_are_refused() {
    let source = create(memory(), &ids([1]), &options());
    let itself = drain(&source, source.snapshot().location(), &app());
    assert_fails(itself, ErrorKind::InvalidInput, &["into itself"]);

    let expiry = "delta.setTransactionRetentionDuration";
    let forgetful = create(memory(), &ids([]), &options().property(expiry, "1 day"));
    let outcome = drain(&source, forgetful.snapshot().location(), &app());
    assert_fails(outcome, ErrorKind::InvalidInput, &[expiry]);
}

/// Users' targets hold these names and numbers, so every later release must read them alike.
#[test]
fn the_place_is_stored_and_read_as_the_manual_spells_it() {
    let (folder, target) = (tempfile::tempdir().unwrap(), memory());
    let mut source = create(folder.path(), &ids([0]), &options());
    source.append_blocking([ids(1..4)], &options().row_group_rows(1).target_file_size(1)).unwrap();
    let last = folder.path().join("_delta_log/00000000000000000002.json");
    std::fs::write(last, "{\"commitInfo\":{}}\n").unwrap();
    block_on(source.refresh()).unwrap();
    let id = &source.snapshot().metadata().id;
    let part = |name| format!("app/{id}/{name}");
    let names = ["app".into(), part("version"), part("files"), part("snapshot"), part("checksum")];

    let mut copy = create(&target, &ids([]), &options());
    for (name, number) in names.iter().zip([7, 1, 2, 0, 0]) {
        copy.append_blocking([ids([])], &options().batch(name, number)).unwrap();
    }
    assert_eq!(drain(&source, &target, &app()).unwrap(), [1]);
    block_on(copy.refresh()).unwrap();
    let stored = names.map(|name| copy.snapshot().last_batch(&name).unwrap());
    assert_eq!(stored, [8, 3, 0, 0, 2_150_552_234]);
}
