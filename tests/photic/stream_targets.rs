//! A stream whose target is restored or overwritten puts back what it lost, or stops and says why.

use std::time::Duration;

use photic::{StreamMode, WriteMode};
use rand::prelude::*;

use super::feed::respell;
use super::streams::{app, append, drain, options, rows_at, step};
use super::*;

/// A source of 1, 2 and 3, and a target that has taken 1 as its version 0 and 2 as its version 1.
fn one_behind(target: &Location) -> (Table, Table) {
    let mut source = create(memory(), &ids([1]), &options());
    for id in [2, 3] {
        drain(&source, target, &app()).unwrap();
        append(&mut source, [id]);
    }
    (source, Table::open_blocking(target).unwrap())
}

fn restore(table: &mut Table, version: u64) {
    block_on(table.restore(version, &options())).unwrap();
}

#[test]
fn a_batch_that_a_restore_undid_is_not_called_a_duplicate() {
    let at = memory();
    let mut table = create(&at, &ids([1]), &options().batch("job", 1));
    let mut stale = table.clone();
    let write =
        |table: &mut Table, id| table.append_blocking([ids([id])], &options().batch("job", id));
    write(&mut table, 2).unwrap();
    restore(&mut table, 0);
    assert_fails(write(&mut table, 2), ErrorKind::InvalidInput, &["batch 2", "version 2 undid"]);
    assert!(write(&mut table, 1).unwrap().is_duplicate());
    // This one learns of the batch only as it commits.
    let late = stale.append_blocking([ids([2])], &options().batch("job", 2).pinned());
    assert_fails(late, ErrorKind::InvalidInput, &["version 2 undid"]);

    restore(&mut table, 1);
    assert!(write(&mut table, 2).unwrap().is_duplicate());
    restore(&mut table, 2);
    assert_fails(write(&mut table, 2), ErrorKind::InvalidInput, &["version 2 undid"]);
    write(&mut table, 3).unwrap();
    assert_eq!(rows_at(&at), ["1", "3"]);
}

#[test]
fn a_restore_of_the_target_takes_the_stream_back() {
    let at = memory();
    let (source, mut target) = one_behind(&at);
    restore(&mut target, 0);
    assert_eq!(drain(&source, &at, &app()).unwrap(), [2]);
    assert_eq!(rows_at(&at), ["1", "2", "3"]);
    assert!(drain(&source, &at, &app()).unwrap().is_empty());
}

#[test]
fn a_target_has_each_row_once_after_any_restores_among_other_writers() {
    for seed in 0..20 {
        let (mut random, at) = (StdRng::seed_from_u64(seed), memory());
        let mut source = create(memory(), &ids([1]), &options());
        let mut target = create(&at, &ids([]), &options());
        let (origin, how) = (source.clone(), app().max_files(1));
        let mut stream = origin.stream_to(&at, &how).unwrap();
        for round in 2..30 {
            block_on(target.refresh()).unwrap();
            let earlier = random.random_range(0..=target.version());
            match random.random_range(0..8) {
                0..2 => append(&mut source, [round]),
                2 => append(&mut target, [-1]),
                3 => restore(&mut target, earlier),
                4 => stream = origin.stream_to(&at, &how).unwrap(),
                5 => {
                    let Some(slow) = block_on(stream.next_batch()).unwrap() else { continue };
                    restore(&mut target, earlier);
                    let rows = slow.query();
                    if let Err(error) = block_on(slow.write(&rows, &options())) {
                        assert_eq!(error.kind(), ErrorKind::Conflict, "seed {seed}: {error}");
                    }
                }
                _ => drop(step(&mut stream).unwrap()),
            }
        }
        while step(&mut stream).unwrap().is_some() {}
        let mut streamed = rows_at(&at);
        streamed.retain(|row| row != "-1");
        assert_eq!(streamed, sorted(read(&source)), "seed {seed}");
    }
}

#[test]
fn a_restore_never_lets_a_racing_micro_batch_stay() {
    let at = memory();
    create(&at, &ids([]), &options().property("delta.isolationLevel", "WriteSerializable"));
    let (source, mut stale) = one_behind(&at);
    drain(&source, &at, &app()).unwrap();
    assert_fails(block_on(stale.restore(1, &options().pinned())), ErrorKind::Conflict, &[]);
}

#[test]
fn a_target_that_is_overwritten_replaced_or_emptied_stops_the_stream() {
    for mode in [Some(WriteMode::Overwrite), Some(WriteMode::Replace), None] {
        let at = memory();
        let (source, mut target) = one_behind(&at);
        let (schema, rows) = (ids([]).schema(), futures::stream::iter([ids([])]));
        match mode {
            Some(mode) => block_on(target.write(mode, &schema, rows, &options())).unwrap(),
            None => block_on(target.delete(lit(true), &options())).unwrap(),
        };
        append(&mut target, [9]);
        let words = ["version 2 overwrote", "RESTORE it to version 1", "new app id"];
        assert_fails(drain(&source, &at, &app()), ErrorKind::InvalidInput, &words);

        drain(&source, &at, &app().allow_target_overwrites(true)).unwrap();
        assert_eq!(rows_at(&at), ["3", "9"]);
        assert!(drain(&source, &at, &app()).unwrap().is_empty());

        restore(&mut target, 1);
        drain(&source, &at, &app()).unwrap();
        assert_eq!(rows_at(&at), ["1", "2", "3"]);
    }
}

#[test]
fn changes_to_some_of_the_targets_rows_stay() {
    let at = memory();
    let (source, mut target) = one_behind(&at);
    block_on(target.delete(col("id").eq(lit(1)), &options())).unwrap();
    let of_two = options().replace_where(col("id").eq(lit(2)));
    target.overwrite_blocking([ids([2, 2])], &of_two).unwrap();
    drain(&source, &at, &app()).unwrap();
    assert_eq!(rows_at(&at), ["2", "2", "3"]);
}

#[test]
fn a_restore_whose_version_is_unknown_stops_the_stream() {
    let folder = tempfile::tempdir().unwrap();
    let at = Location::local(folder.path()).unwrap();
    let (source, mut target) = one_behind(&at);
    restore(&mut target, 0);
    respell(folder.path(), 2, r#""version":"0""#, r#""version":null,"timestamp":"2026-01-01""#);
    assert_fails(drain(&source, &at, &app()), ErrorKind::InvalidInput, &["restored it to a time"]);
}

#[test]
fn a_restore_that_has_expired_from_the_log_stops_the_stream() {
    let at = memory();
    create(&at, &ids([]), &options().property("delta.logRetentionDuration", "1 millisecond"));
    let (source, mut target) = one_behind(&at);
    restore(&mut target, 1);
    append(&mut target, [9]);
    block_on(target.checkpoint()).unwrap();
    std::thread::sleep(Duration::from_millis(5));
    block_on(target.snapshot().log().remove_expired()).unwrap();
    assert_fails(drain(&source, &at, &app()), ErrorKind::InvalidInput, &["version 3 has expired"]);
}

#[test]
fn the_complete_mode_computes_a_restored_or_overwritten_target_again() {
    let (mut source, at) = (create(memory(), &ids([1]), &options()), memory());
    let how = app().mode(StreamMode::Complete);
    drain(&source, &at, &how).unwrap();
    append(&mut source, [2]);
    drain(&source, &at, &how).unwrap();
    let mut target = Table::open_blocking(&at).unwrap();
    restore(&mut target, 0);
    assert_eq!(drain(&source, &at, &how).unwrap(), [2]);
    target.overwrite_blocking([ids([9])], &options()).unwrap();
    assert_eq!(drain(&source, &at, &how).unwrap(), [2]);
    assert_eq!(rows_at(&at), ["1", "2"]);
}
