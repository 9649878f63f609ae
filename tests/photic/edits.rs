//! What DELETE, UPDATE and MERGE do to files, and to writers that race them. `model` has their rows.

use std::thread;

use photic::arrow::array::{AsArray, StringArray};
use photic::arrow::datatypes::{DataType, Int64Type};
use photic::txlog::Transaction;
use photic::{Merge, Optimize, Written};
use serde_json::Value;

use super::*;

const VECTORS: &str = "delta.enableDeletionVectors";

fn pairs(keys: impl IntoIterator<Item = i64>, value: i64) -> RecordBatch {
    let keys = longs(keys);
    batch([("k", keys.clone()), ("v", longs(vec![value; keys.len()]))])
}

/// Five files of ten keys each.
fn in_files(at: impl photic::IntoLocation, options: &WriteOptions) -> Table {
    let mut table = create(at, &pairs(0..10, 0), options);
    for file in 1..5 {
        table.append_blocking([pairs(10 * file..10 * file + 10, 0)], &WriteOptions::new()).unwrap();
    }
    table
}

fn upsert(rows: &RecordBatch) -> Merge {
    let merge = Merge::new(plan_of(rows), col("target.k").eq(col("source.k")));
    merge.when_matched_update_all(None).when_not_matched_insert_all(None)
}

fn counts(written: &Written) -> [u64; 4] {
    let [removed, vectors] = [written.files_removed(), written.deletion_vectors()];
    [written.rows_copied(), written.files() as u64, removed as u64, vectors as u64]
}

fn last_commit(folder: &Path, table: &Table) -> Vec<Value> {
    let text =
        std::fs::read_to_string(folder.join(format!("_delta_log/{:020}.json", table.version())));
    text.unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn only_the_files_that_could_hold_a_key_are_opened() {
    for (vectors, expected) in [("false", [18, 3, 2, 0]), ("true", [0, 1, 0, 2])] {
        let folder = tempfile::tempdir().unwrap();
        let mut table = in_files(folder.path(), &WriteOptions::new().property(VECTORS, vectors));
        for (path, _) in &block_on(table.data_files()).unwrap()[1..4] {
            std::fs::remove_file(format!("/{path}")).unwrap();
        }
        let written = block_on(table.merge(&upsert(&pairs([3, 47, 99], 1)), &WriteOptions::new()));
        let written = written.unwrap();
        assert_eq!((written.rows(), written.rows_updated(), counts(&written)), (1, 2, expected));
    }
}

#[test]
fn whole_partitions_are_deleted_unopened() {
    let folder = tempfile::tempdir().unwrap();
    let options =
        WriteOptions::new().partition_by(["v"]).property("delta.enableChangeDataFeed", "true");
    let mut table = in_files(folder.path(), &options);
    std::fs::remove_dir_all(folder.path().join("v=0")).unwrap();
    let written = block_on(table.delete(col("v").lt(lit(1)), &WriteOptions::new())).unwrap();
    assert_eq!((written.rows_deleted(), counts(&written)), (50, [0, 0, 5, 0]));
}

#[test]
fn a_change_that_fails_or_finds_nothing_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let options = WriteOptions::new().property("delta.enableChangeDataFeed", "true");
    let (mut table, options) =
        (in_files(folder.path(), &options), WriteOptions::new().row_group_rows(1));
    let ambiguous = block_on(table.merge(&upsert(&pairs([60, 61, 7, 8, 7], 1)), &options));
    assert_fails(ambiguous, ErrorKind::InvalidInput, &["k = 7", "ambiguous"]);
    let lossy = block_on(table.update(lit(true), [("v", lit(1.9))], &options));
    assert_fails(lossy, ErrorKind::InvalidInput, &["`v`", "Float64"]);
    let unknown = block_on(table.update(lit(false), [("w", lit(1))], &options));
    assert_fails(unknown, ErrorKind::InvalidInput, &["`w`", "k, v"]);
    assert!(!block_on(table.delete(col("v").eq(lit(9)), &options)).unwrap().is_committed());
    assert_eq!((table.version(), files_on_disk(folder.path()).len()), (4, 5));
}

#[test]
fn a_bare_delete_may_match_twice() {
    let mut table = in_files(memory(), &WriteOptions::new());
    let merge = Merge::new(plan_of(&pairs([7, 7], 0)), col("target.k").eq(col("source.k")));
    let written = block_on(table.merge(&merge.when_matched_delete(None), &WriteOptions::new()));
    assert_eq!(written.unwrap().rows_deleted(), 1);
}

#[test]
fn a_merge_adds_columns_only_on_request_and_a_batch_lands_once() {
    let mut table = create(memory(), &pairs([1, 2], 0), &WriteOptions::new());
    let note = Arc::new(StringArray::from(vec!["a", "b"]));
    let wider = upsert(&batch([("K", longs([2, 3])), ("note", note)]));
    assert_fails(
        block_on(table.merge(&wider, &WriteOptions::new())),
        ErrorKind::InvalidInput,
        &["`v`"],
    );
    let options = WriteOptions::new().merge_schema(true).batch("loader", 1);
    assert!(block_on(table.merge(&wider, &options)).unwrap().is_committed());
    assert!(block_on(table.merge(&wider, &options)).unwrap().is_duplicate());
    assert_eq!(sorted(read(&table)), ["1|0|NULL", "2|0|a", "3|NULL|b"]);
}

#[test]
fn a_change_conflicts_with_just_the_rows_that_it_looked_for() {
    type Rival = fn(&mut Table) -> Result<Written>;
    let rivals: [(Rival, bool); 6] = [
        (|table| table.append_blocking([pairs([70], 0)], &WriteOptions::new()), true),
        (|table| block_on(table.delete(col("k").eq(lit(15)), &WriteOptions::new())), true),
        (|table| table.append_blocking([pairs([99], 0)], &WriteOptions::new()), false),
        (|table| block_on(table.delete(col("k").eq(lit(4)), &WriteOptions::new())), false),
        (|table| block_on(table.optimize(&Optimize::new(), &WriteOptions::new())), false),
        (|table| block_on(table.restore(1, &WriteOptions::new())), false),
    ];
    for vectors in ["false", "true"] {
        for (at, (rival, is_harmless)) in rivals.into_iter().enumerate() {
            let folder = tempfile::tempdir().unwrap();
            let mut table =
                in_files(folder.path(), &WriteOptions::new().property(VECTORS, vectors));
            rival(&mut table.clone()).unwrap();
            let before = files_on_disk(folder.path()).len();
            let merge = upsert(&pairs([3, 45, 99], 1));
            let outcome = block_on(table.merge(&merge, &WriteOptions::new().pinned()));
            // With deletion vectors, to share a file is no conflict.
            let is_harmless = is_harmless || vectors == "true" && [3, 4].contains(&at);
            assert_eq!(outcome.is_ok(), is_harmless, "rival {at}: {outcome:?}");
            if !is_harmless {
                assert_fails(outcome, ErrorKind::Conflict, &["rerun"]);
                assert_eq!(files_on_disk(folder.path()).len(), before);
            }
        }
    }
}

#[test]
fn racing_increments_and_compactions_lose_no_update() {
    for vectors in ["false", "true"] {
        let table = in_files(memory(), &WriteOptions::new().property(VECTORS, vectors));
        let racer = |number| {
            let (mut table, options) = (table.clone(), WriteOptions::new());
            let mut turn = move || match number {
                0 => block_on(table.optimize(&Optimize::new(), &options)).map(|_| 0),
                _ => block_on(table.update(
                    col("k").lt(lit(15)),
                    [("v", col("v") + lit(1))],
                    &options,
                ))
                .map(|_| 1),
            };
            let acknowledged = |outcome: Result<i64>| {
                outcome
                    .unwrap_or_else(|error| i64::from(error.kind() != ErrorKind::Conflict) * 1000)
            };
            thread::spawn(move || (0..8).map(|_| acknowledged(turn())).sum::<i64>())
        };
        let racers: Vec<_> = (0..4).map(racer).collect();
        let acknowledged: i64 = racers.into_iter().map(|racer| racer.join().unwrap()).sum();
        let rows = read(&Table::open_blocking(table.snapshot().location()).unwrap());
        let expected = (0..50).map(|k| format!("{k}|{}", if k < 15 { acknowledged } else { 0 }));
        assert_eq!(sorted(rows), sorted(expected.collect()));
    }
}

/// Each row's key, id and last version, as the protocol says to work them out.
fn tracked(table: &Table) -> Vec<[i64; 3]> {
    let edit = block_on(photic::host::Edit::begin(table, &WriteOptions::new())).unwrap();
    let mut rows = Vec::new();
    for batch in collect(edit.target()).unwrap() {
        let value =
            |column: usize, row| batch.column(column).as_primitive::<Int64Type>().value(row);
        rows.extend((0..batch.num_rows()).map(|row| [0, 4, 5].map(|column| value(column, row))));
    }
    rows.sort_unstable();
    rows
}

#[test]
fn rows_keep_their_ids_through_every_change() {
    for vectors in ["false", "true"] {
        let folder = tempfile::tempdir().unwrap();
        let options = WriteOptions::new().property("delta.enableRowTracking", "true");
        let mut table = in_files(folder.path(), &options.property(VECTORS, vectors));
        let (first, options) = (tracked(&table), WriteOptions::new());
        assert_eq!(first, Vec::from_iter((0..50).map(|k| [k, k, k / 10])));

        block_on(table.merge(&upsert(&pairs([3, 25], 1)), &options)).unwrap();
        block_on(table.delete(col("k").eq(lit(49)), &options)).unwrap();
        block_on(table.optimize(&Optimize::new().z_order(["v", "k"]), &options)).unwrap();
        let tags = &last_commit(folder.path(), &table)[0]["commitInfo"]["tags"];
        assert_eq!(tags["delta.rowTracking.preserved"], "true");
        let mut expected = first[..49].to_vec();
        (expected[3][2], expected[25][2]) = (5, 5);
        assert_eq!(tracked(&table), expected);
        block_on(table.restore(4, &WriteOptions::new())).unwrap();
        assert_eq!(tracked(&table), first);
    }
}

#[test]
fn a_vector_keeps_the_statistics_exact_but_marks_them_wide() {
    let folder = tempfile::tempdir().unwrap();
    let digits = "12345678901234567890.12345";
    let prices = photic::arrow::compute::cast(
        &StringArray::from(vec![digits; 2]),
        &DataType::Decimal128(30, 5),
    );
    let rows = batch([("k", longs([1, 2])), ("price", prices.unwrap())]);
    let mut table = create(folder.path(), &rows, &WriteOptions::new().property(VECTORS, "true"));
    block_on(table.delete(col("k").eq(lit(1)), &WriteOptions::new())).unwrap();
    let add = &last_commit(folder.path(), &table)[2]["add"];
    let stats = add["stats"].as_str().unwrap();
    assert!(
        [digits, r#""numRecords":2"#, r#""tightBounds":false"#].iter().all(|it| stats.contains(it)),
        "{stats}"
    );
    assert_eq!(
        (&add["deletionVector"]["offset"], &add["deletionVector"]["cardinality"]),
        (&1.into(), &1.into())
    );
}

#[test]
fn the_feed_is_read_by_time_and_refused_where_it_was_off() {
    let options = WriteOptions::new().property("delta.enableInCommitTimestamps", "true");
    let mut table = in_files(memory(), &options);
    let mut switch = Transaction::begin(table.snapshot()).unwrap();
    switch.set_property("delta.enableChangeDataFeed", "true").unwrap();
    block_on(switch.commit()).unwrap();
    block_on(table.update(col("k").eq(lit(1)), [("v", lit(5))], &WriteOptions::new())).unwrap();
    assert_fails(block_on(table.changes_since(4)), ErrorKind::InvalidInput, &["version 4", "off"]);

    let time = block_on(table.history(Some(1))).unwrap()[0].timestamp();
    let since = |time| block_on(table.first_version_since(time)).unwrap();
    assert_eq!(
        [time, time + std::time::Duration::from_nanos(1), std::time::UNIX_EPOCH].map(since),
        [6, 7, 0]
    );
    let feed = block_on(table.changes_since(5)).unwrap();
    let feed = collect(&feed.project(["v", "_change_type", "_commit_version"].map(col)).unwrap());
    assert_eq!(sorted(text(&feed.unwrap())), ["0|update_preimage|6", "5|update_postimage|6"]);
}
