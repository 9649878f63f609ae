//! Each row of the table of conflicts, and the near miss beside it.

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use photic_txlog::{Error, Files, NewFile, Transaction};

use super::*;

/// A file whose column `a` has the one value `a`.
fn file_of(path: &str, a: i64) -> Value {
    let mut file = add(path);
    let bound = json!({"a": a});
    file["add"]["stats"] = json!({"minValues": bound, "maxValues": bound}).to_string().into();
    file
}

fn remove(path: &str) -> Value {
    json!({"remove": {"path": path, "dataChange": true}})
}

fn rearranged(mut file: Value) -> Value {
    file["add"]["dataChange"] = false.into();
    file
}

fn blind() -> Value {
    json!({"commitInfo": {"isBlindAppend": true}})
}

fn may_hold_one(files: &Files) -> bool {
    let lowest = files.statistics(0).min.as_primitive::<Int64Type>();
    lowest.iter().any(|a| a.is_none_or(|a| a == 1))
}

type Plan = fn(&mut Transaction, &Files);

const APPEND: Plan = |_, _| {};
const READ_ALL: Plan = |ours, _| ours.read_all();
const READ_FILE: Plan = |ours, files| ours.read_file(files, 0);
const SEARCH: Plan = |ours, _| ours.read_where(may_hold_one);
const REMOVE: Plan = |ours, files| ours.remove(files, 0).unwrap();
const COMPACT: Plan = |ours, files| {
    ours.rearrange_only();
    ours.read_where(may_hold_one);
    ours.remove(files, 0).unwrap();
};

/// Why `plan` cannot follow `winner` in a table of the files `one=` and `two`, if it cannot.
async fn conflict(isolation: &str, plan: Plan, winner: &[Value]) -> Option<&'static str> {
    let mut definition = metadata(&[column("a", "long")], &[]);
    definition["metaData"]["configuration"]["delta.isolationLevel"] = isolation.into();
    let log = empty_log();
    put_commit(&log, 0, &[protocol(), definition, file_of("one=", 1), file_of("two", 2)]).await;
    let base = log.latest().await.unwrap();
    let mut ours = Transaction::append(&base).unwrap();
    plan(&mut ours, &base.files().await.unwrap());
    ours.add(NewFile::new("ours", 1));

    put_commit(&log, 1, &[blind()]).await;
    put_commit(&log, 2, winner).await;
    let outcome = ours.commit().await;
    let is_there = paths(&log.latest().await.unwrap()).await.contains(&"t/ours".to_owned());
    assert_eq!(is_there, outcome.is_ok());
    match outcome {
        Ok(_) => None,
        Err(Error::Conflict { version: 2, change, .. }) => Some(change),
        Err(error) => panic!("{error}"),
    }
}

async fn check(isolation: &str, cases: &[(Plan, &[Value], Option<&str>)]) {
    for (case, &(plan, winner, expected)) in cases.iter().enumerate() {
        let found = conflict(isolation, plan, winner).await;
        let first_word = found.and_then(|change| change.split(' ').next());
        assert_eq!(first_word, expected, "case {case}: {winner:?}");
    }
}

#[tokio::test]
async fn new_rows_conflict_only_with_a_search_that_could_match_them() {
    check(
        "Serializable",
        &[
            (APPEND, &[file_of("new", 1)], None),
            (READ_FILE, &[file_of("new", 1)], None),
            (SEARCH, &[file_of("new", 1)], Some("added")),
            (SEARCH, &[blind(), file_of("new", 1)], Some("added")),
            (SEARCH, &[file_of("other", 2), add("without statistics")], Some("added")),
            (SEARCH, &[file_of("new", 2)], None),
            (SEARCH, &[rearranged(add("new"))], None),
            (READ_ALL, &[file_of("new", 2)], Some("added")),
            (READ_ALL, &[json!({"commitInfo": 7}), json!({"unknown": {}})], None),
            (COMPACT, &[file_of("new", 1)], None),
        ],
    )
    .await;
}

#[tokio::test]
async fn a_file_that_was_read_or_removed_must_still_be_there() {
    check(
        "Serializable",
        &[
            (APPEND, &[remove("one=")], None),
            (READ_FILE, &[remove("one=")], Some("removed")),
            (READ_FILE, &[remove("two")], None),
            (REMOVE, &[remove("one=")], Some("removed")),
            (REMOVE, &[remove("one%3D")], Some("removed")),
            (REMOVE, &[rearranged(add("one="))], Some("replaced")),
            (REMOVE, &[remove("two")], None),
            (READ_ALL, &[remove("two")], Some("removed")),
            (COMPACT, &[remove("one="), add("one=")], Some("removed")),
        ],
    )
    .await;
}

#[tokio::test]
async fn write_serializable_lets_only_a_blind_append_pass() {
    let redefine: Plan = |ours, _| {
        ours.read_all();
        ours.set_property("owner", "me").unwrap();
    };
    check(
        "WriteSerializable",
        &[
            (SEARCH, &[blind(), file_of("new", 1)], None),
            (READ_ALL, &[file_of("new", 1), blind()], None),
            (SEARCH, &[file_of("new", 1)], Some("added")),
            (REMOVE, &[blind(), remove("one=")], Some("removed")),
            (redefine, &[blind(), file_of("new", 1)], Some("added")),
        ],
    )
    .await;
}

#[tokio::test]
async fn a_domain_has_one_writer_at_a_time() {
    let write: Plan = |ours, _| ours.set_domain("ours", "{}").unwrap();
    let domain =
        |name| json!({"domainMetadata": {"domain": name, "configuration": "", "removed": true}});
    check(
        "Serializable",
        &[
            (write, &[domain("ours")], Some("wrote")),
            (write, &[domain("theirs")], None),
            (APPEND, &[domain("ours")], None),
        ],
    )
    .await;
}

#[tokio::test]
async fn a_winners_identity_numbers_stop_only_a_change_of_the_metadata() {
    const NUMBER: Plan = |ours, _| ours.set_high_water_mark("a", 6).unwrap();
    const ALTER: Plan = |ours, _| ours.set_property("owner", "me").unwrap();
    const REWIND: Plan = |ours, _| ours.set_high_water_mark("a", 2).unwrap();
    const BOTH: Plan = |ours, files| [NUMBER, ALTER].iter().for_each(|plan| plan(ours, files));
    let mut numbered = column("a", "long");
    numbered["metadata"] = json!({
        "delta.identity.start": 1, "delta.identity.step": 1, "delta.identity.highWaterMark": 5,
    });
    let protocol = json!({"protocol": {"minReaderVersion": 1, "minWriterVersion": 6}});
    let table = [protocol, metadata(&[numbered], &[]), add("old")];
    let cases = [
        (REMOVE, NUMBER, true),
        (APPEND, NUMBER, true),
        (NUMBER, NUMBER, false),
        (ALTER, NUMBER, false),
        (REMOVE, REWIND, false),
        (REMOVE, BOTH, false),
    ];
    for (case, (plan, winner, follows)) in cases.into_iter().enumerate() {
        let log = log_with(&table).await;
        let base = log.latest().await.unwrap();
        let commit = async |plan: Plan, file| {
            let mut change = Transaction::begin(&base).unwrap();
            change.admit_rows(|_| true).unwrap();
            plan(&mut change, &base.files().await.unwrap());
            change.add(NewFile::new(file, 1));
            change.commit().await
        };
        let won = commit(winner, "theirs").await.unwrap().snapshot;
        match commit(plan, "ours").await {
            Err(Error::Conflict { .. }) => assert!(!follows, "case {case}"),
            outcome => assert!(follows && outcome.unwrap().snapshot.version() == 2, "case {case}"),
        }
        assert_eq!(log.latest().await.unwrap().metadata(), won.metadata(), "case {case}");
    }
}
