use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use futures::{StreamExt, TryStreamExt};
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

async fn create(log: &Log) -> Snapshot {
    let schema = Schema::new(vec![Field::new("a", DataType::Int64, true)]);
    let create = Transaction::create(log, &schema, &[], &BTreeMap::new());
    create.unwrap().commit().await.unwrap().snapshot
}

/// An empty table whose next puts meet `faults`.
async fn table_with(faults: &[Fault]) -> Snapshot {
    table_at("memory:///t", faults).await
}

async fn table_at(url: &str, faults: &[Fault]) -> Snapshot {
    let store = FaultyStore::new(log_with(&[]).await.location().store().clone(), faults);
    Log::new(Location::in_store(Arc::new(store), url).unwrap()).latest().await.unwrap()
}

#[tokio::test]
async fn a_commit_lands_exactly_once_whatever_happens_to_its_puts() {
    let cases: [(&[Fault], &[&str]); 7] = [
        (&[], &["t/a%b c"]),
        (&[Dropped, Dropped], &["t/a%b c"]),
        (&[Unacknowledged], &["t/a%b c"]),
        (&[Late], &["t/a%b c"]),
        (&[DeniedRetry], &["t/a%b c"]),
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
    let failing = append(&table_with(&[Dropped; 10]).await, "a").commit().await;
    assert_fails(failing, &["did not confirm", "00001.json", "timed out"]);
    let emptied = append(&table_with(&[Emptied]).await, "a").commit().await;
    assert_fails(emptied, &["did not confirm", "cleaned or replaced"]);
}

#[tokio::test]
async fn a_store_without_put_if_absent_is_refused() {
    let cases: [(_, &[Fault]); 3] = [
        ("memory:///t", &[Unconditional]),
        ("s3://bucket/t", &[Unconditional]),
        ("s3://bucket/t", &[Overwriting; 3]),
    ];
    for (url, faults) in cases {
        let base = table_at(url, faults).await;
        assert_fails(append(&base, "a").commit().await, &["put-if-absent"]);
        assert_eq!(base.location().store().list(None).count().await, 1);
    }
    // A sound store is asked once, so the fourth put is the second commit's.
    let base = table_at("s3://bucket/t", &[Spared, Spared, Spared, Beaten(RIVAL)]).await;
    let first = append(&base, "a").commit().await.unwrap().snapshot;
    let second = append(&first, "b").commit().await.unwrap().snapshot;
    assert_eq!(paths(&second).await, ["t/a", "t/rival", "t/b"]);
}

#[tokio::test]
async fn a_commit_stands_though_its_checkpoint_fails() {
    let base = table_with(&[Spared, Dropped]).await;
    let mut change = append(&base, "a");
    change.set_property("delta.checkpointInterval", "1").unwrap();
    assert_eq!(paths(&change.commit().await.unwrap().snapshot).await, ["t/a"]);
    assert_eq!(base.location().store().list(None).count().await, 2);
}

#[tokio::test]
async fn a_disk_that_refuses_a_commit_leaves_no_doubt() {
    let folder = tempfile::tempdir().unwrap();
    let base = create(&Log::new(Location::local(folder.path()).unwrap())).await;
    std::fs::create_dir(folder.path().join("_delta_log/00000000000000000001.json")).unwrap();
    assert_fails(append(&base, "a").commit().await, &["cannot write", "00001.json"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_appends_on_disk_all_land_and_a_raced_batch_lands_once() {
    let folder = tempfile::tempdir().unwrap();
    let open = || Log::new(Location::local(folder.path()).unwrap());
    create(&open()).await;
    let writers = (0..16).map(|writer| {
        let log = open();
        tokio::spawn(async move {
            let mut table = log.latest().await.unwrap();
            for round in 0..3 {
                let own = append(&table, &format!("{writer}-{round}"));
                let shared = append(&table, &format!("batch-{writer}")).with_batch("app", 1);
                shared.commit().await.unwrap();
                table = own.commit().await.unwrap().snapshot;
            }
        })
    });
    futures::future::try_join_all(writers).await.unwrap();
    let table = open().latest().await.unwrap();
    let paths: BTreeSet<_> = paths(&table).await.into_iter().collect();
    assert_eq!((table.version(), paths.len()), (49, 49));
    assert_eq!(paths.iter().filter(|path| path.contains("/batch-")).count(), 1);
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
async fn a_batch_that_a_restore_undid_is_no_duplicate() {
    let commit = |base, batch_id| append(base, "file").with_batch("app", batch_id).commit();
    let empty = table_with(&[]).await;
    let first = commit(&empty, 1).await.unwrap().snapshot;
    let second = append(&first, "next").with_batch("app", 2).commit().await.unwrap().snapshot;
    let mut restore = Transaction::begin(&second).unwrap();
    restore.restore(&first).await.unwrap();
    let restored = restore.commit().await.unwrap().snapshot;
    let later = append(&restored, "last").with_batch("app", 3).commit().await.unwrap().snapshot;
    for base in [&first, &second, &restored, &later] {
        assert_fails(commit(base, 2).await, &["batch 2", "version 3 undid"]);
    }
    for kept in [1, 3] {
        assert!(commit(&later, kept).await.unwrap().is_duplicate);
    }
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

#[tokio::test]
async fn a_table_that_was_made_again_takes_no_commit_meant_for_the_old_one() {
    let grow = async |log: &Log, last| {
        let mut table = create(log).await;
        while table.version() < last {
            table = append(&table, "f").commit().await.unwrap().snapshot;
        }
        table
    };
    // At version 10 a reopened snapshot has read only a checkpoint.
    for (old, new) in [(0, 0), (2, 2), (2, 5), (10, 10), (10, 12)] {
        let log = empty_log();
        let stale = [grow(&log, old).await, log.latest().await.unwrap()];
        let store = log.location().store();
        let all = store.list(None).map_ok(|file| file.location).boxed();
        store.delete_stream(all).try_collect::<Vec<_>>().await.unwrap();
        grow(&log, new).await;
        for stale in stale {
            assert_fails(append(&stale, "late").commit().await, &["another table"]);
        }
        assert_eq!(log.latest().await.unwrap().version(), new);
    }
}

#[tokio::test]
async fn a_checkpointed_version_takes_a_commit_though_its_own_was_touched_or_lost() {
    for is_lost in [false, true] {
        let log = log_with(&[]).await;
        log.checkpoint().await.unwrap();
        let base = log.latest().await.unwrap();
        let name = format!("{:020}.json", 0);
        if is_lost {
            delete_commit(&log, 0).await;
        } else {
            put(&log, &name, get(&log, &name).await).await;
        }
        assert_eq!(append(&base, "a").commit().await.unwrap().snapshot.version(), 1);
    }
}
