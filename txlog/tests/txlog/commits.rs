use std::collections::BTreeMap;
use std::sync::Arc;

use photic_txlog::{NewFile, Transaction};

use super::*;
use crate::faulty_store::Fault::{self, *};
use crate::faulty_store::FaultyStore;

const RIVAL: &str = r#"{"add":{"path":"rival","size":1}}"#;

fn append(snapshot: &Snapshot, path: &str) -> Transaction {
    let mut transaction = Transaction::append(snapshot).unwrap();
    transaction.add(NewFile::new(path, 1));
    transaction
}

/// An empty table whose next puts meet `faults`.
async fn table_with(faults: &[Fault]) -> Snapshot {
    let store = FaultyStore::new(log_with(&[]).await.location().store().clone(), faults);
    Log::new(Location::in_store(Arc::new(store), "memory:///t").unwrap()).latest().await.unwrap()
}

#[tokio::test]
async fn a_commit_lands_exactly_once_whatever_happens_to_its_puts() {
    let cases: [(&[Fault], &[&str]); 6] = [
        (&[], &["t/a%b c"]),
        (&[Dropped, Dropped], &["t/a%b c"]),
        (&[Unacknowledged], &["t/a%b c"]),
        (&[Late], &["t/a%b c"]),
        (&[Beaten(RIVAL), Unacknowledged], &["t/rival", "t/a%b c"]),
        (&[Dropped, Beaten(RIVAL), Late], &["t/rival", "t/a%b c"]),
    ];
    for (faults, expected) in cases {
        let base = table_with(faults).await;
        let commit = append(&base, "a%b c").commit().await.unwrap();
        for snapshot in [commit.snapshot, base.log().latest().await.unwrap()] {
            assert_eq!(snapshot.version(), expected.len() as u64, "{faults:?}");
            assert_eq!(paths(&snapshot).await, expected, "{faults:?}");
        }
    }
}

#[tokio::test]
async fn a_store_that_cannot_confirm_a_commit_is_reported() {
    let failing = append(&table_with(&[Dropped; 9]).await, "a").commit().await;
    assert_fails(failing, &["did not confirm", "00001.json", "timed out"]);
    let unconditional = append(&table_with(&[Unconditional]).await, "a").commit().await;
    assert_fails(unconditional, &["put-if-absent"]);
}

#[tokio::test]
async fn a_winner_that_redefines_the_table_is_a_conflict() {
    let redefinitions =
        [(protocol(), "protocol"), (metadata(&[column("b", "date")], &[]), "schema")];
    for (action, word) in redefinitions {
        let base = table_with(&[]).await;
        put_commit(base.log(), 1, &[add("rival")]).await;
        put_commit(base.log(), 2, &[action]).await;
        assert_fails(append(&base, "a").commit().await, &["version 2", word]);
        assert_eq!(base.log().latest().await.unwrap().version(), 2);
    }
}

#[tokio::test]
async fn a_number_that_cleanup_freed_is_not_reused() {
    let stale = table_with(&[]).await;
    put_commit(stale.log(), 5, &[add("rival")]).await;
    assert_fails(append(&stale, "a").commit().await, &["version 1", "cleaned"]);

    delete_commit(stale.log(), 0).await;
    let create = Transaction::create(stale.log(), stale.schema(), &[], &BTreeMap::new());
    assert_fails(create.unwrap().commit().await, &["already exists"]);
}

#[tokio::test]
async fn a_batch_is_written_once() {
    let base = table_with(&[]).await;
    let commit =
        |base, app_id, batch_id| append(base, app_id).with_batch(app_id, batch_id).commit();
    let first = commit(&base, "app", 5).await.unwrap();
    assert!(!first.is_duplicate);
    // A writer that has seen the batch, and one that raced with it.
    for (base, batch_id) in [(&first.snapshot, 5), (&first.snapshot, 4), (&base, 5)] {
        let again = commit(base, "app", batch_id).await.unwrap();
        assert!(again.is_duplicate);
        assert_eq!(again.snapshot.version(), 1);
    }
    assert_fails(commit(&base, "app", 6).await, &["earlier batch"]);
    let other = commit(&base, "other", 5).await.unwrap().snapshot;
    let next = commit(&other, "app", 6).await.unwrap().snapshot;
    for snapshot in [next, base.log().latest().await.unwrap()] {
        let batches = ["app", "other", "unknown"].map(|app_id| snapshot.last_batch(app_id));
        assert_eq!((snapshot.version(), batches), (3, [Some(6), Some(5), None]));
    }
}

#[tokio::test]
async fn every_call_can_move_between_threads() {
    let log = log_with(&[]).await;
    let task = tokio::spawn(async move {
        let commit = append(&log.latest().await?, "a").commit().await?;
        Ok::<_, photic_txlog::Error>(commit.snapshot.files().await?.len())
    });
    assert_eq!(task.await.unwrap().unwrap(), 1);
}

#[tokio::test]
async fn a_table_that_was_deleted_takes_no_commit() {
    let stale = append(&table_with(&[]).await, "a").commit().await.unwrap().snapshot;
    // The shorter log that is left stands for a table begun again.
    for version in [1, 0] {
        delete_commit(stale.log(), version).await;
        assert_fails(append(&stale, "b").commit().await, &["version 1", "was deleted"]);
    }
    assert_fails(stale.log().latest().await, &["not a Delta table"]);
}
