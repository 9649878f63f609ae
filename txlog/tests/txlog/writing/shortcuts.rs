//! What spares a reader or a writer the whole log: checksums, compacted logs and sidecars.

use futures::TryStreamExt;

use super::*;

async fn sidecars(log: &Log) -> Vec<Path> {
    let folder = Path::from("t/_delta_log/_sidecars");
    log.location()
        .store()
        .list(Some(&folder))
        .map_ok(|file| file.location)
        .try_collect()
        .await
        .unwrap()
}

async fn append_many(table: &Snapshot, prefix: &str, count: usize) -> Snapshot {
    let mut append = Transaction::append(table).unwrap();
    (0..count).for_each(|file| append.add(NewFile::new(&format!("{prefix}{file}"), 1)));
    append.commit().await.unwrap().snapshot
}

#[tokio::test]
async fn a_last_commit_that_is_cut_at_any_lines_end_is_an_error() {
    let log = table_with(json!({}), &[]).await;
    let table = append_many(&log.latest().await.unwrap(), "old", 2).await;
    let mut change = Transaction::begin(&table).unwrap();
    change.remove(&table.files().await.unwrap(), 0).unwrap();
    change.set_property("owner", "sales").unwrap();
    ["a", "b"].into_iter().for_each(|name| change.add(NewFile::new(name, 1)));
    change.commit().await.unwrap();

    let name = format!("{:020}.json", 2);
    let text = get(&log, &name).await;
    let lines: Vec<_> = text.split_inclusive(|&byte| byte == b'\n').collect();
    for kept in 1..lines.len() {
        put(&log, &name, lines[..kept].concat()).await;
        let files = async { log.latest().await?.files().await.map(|files| files.len()) };
        assert_fails(files.await, &["version 2", "checksum"]);
        assert_eq!(paths(&log.at_version(1).await.unwrap()).await.len(), 2);
    }
    put(&log, &name, text).await;
    assert_eq!(paths(&log.latest().await.unwrap()).await.len(), 3);
}

#[tokio::test]
async fn a_cut_that_only_undoes_a_deletion_vector_is_an_error() {
    let mut file = add("a");
    file["add"]["stats"] = json!({"numRecords": 10}).to_string().into();
    let log = table_with(json!({}), &[file]).await;
    let mut upgrade = Transaction::begin(&log.latest().await.unwrap()).unwrap();
    upgrade.set_property("delta.enableDeletionVectors", "true").unwrap();
    let table = upgrade.commit().await.unwrap().snapshot;
    let mut delete = Transaction::begin(&table).unwrap();
    let rows = [(0, (0..4).collect())].into();
    delete.delete_rows(&table.files().await.unwrap(), rows).await.unwrap();
    delete.commit().await.unwrap();

    let [commit, checksum] = ["json", "crc"].map(|ending| format!("{:020}.{ending}", 2));
    let mut sparks: Value = serde_json::from_slice(&get(&log, &checksum).await).unwrap();
    (sparks["numCommitLines"], sparks["numDeletedRecordsOpt"]) = (Value::Null, 4.into());
    let text = get(&log, &commit).await;
    put(&log, &commit, text.split(|&byte| byte == b'\n').next().unwrap().to_vec()).await;
    assert_fails(log.latest().await, &["version 2", "1 lines", "checksum says 3"]);

    put(&log, &checksum, sparks.to_string()).await;
    assert_fails(
        log.latest().await.unwrap().files().await.map(drop),
        &["0 deleted rows", "says 4"],
    );
    put(&log, &commit, text).await;
    assert_eq!(paths(&log.latest().await.unwrap()).await.len(), 1);
}

#[tokio::test]
async fn a_last_commit_that_is_gone_is_an_error() {
    let log = table_with(json!({}), &[]).await;
    let table = append_many(&log.latest().await.unwrap(), "old", 2).await;
    // Only a writer that has counted the files writes a checksum.
    table.files().await.unwrap();
    let table = append_many(&table, "new", 1).await;
    let name = |ending| format!("{:020}.{ending}", table.version());
    let path = Path::from(format!("t/_delta_log/{}", name("json")));
    log.location().store().delete(&path).await.unwrap();
    assert_fails(log.latest().await, &["version 2", "no commit", "checksum"]);
    assert_fails(table.refresh().await, &["version 2", "no commit"]);
    assert_eq!(paths(&log.at_version(1).await.unwrap()).await.len(), 2);

    // A slow writer can leave one behind in a table that was dropped and made again.
    let mut checksum: Value = serde_json::from_slice(&get(&log, &name("crc")).await).unwrap();
    checksum["metadata"]["id"] = "another".into();
    put(&log, &name("crc"), checksum.to_string()).await;
    assert_eq!(log.latest().await.unwrap().version(), 1);
}

#[tokio::test]
async fn a_checksum_that_cannot_be_read_is_passed_over() {
    let log = table_with(json!({}), &[]).await;
    append_until(&log, 2).await;
    put(&log, &format!("{:020}.crc", 2), "{\"tableSize").await;
    assert_eq!(paths(&append_until(&log, 3).await).await.len(), 3);
}

#[tokio::test]
async fn a_compacted_log_stands_for_its_commits() {
    let log = table_with(json!({"delta.checkpointInterval": "100"}), &[]).await;
    let table = append_until(&log, 5).await;
    let mut delete = Transaction::begin(&table).unwrap().with_batch("loader", 7);
    delete.remove(&table.files().await.unwrap(), 1).unwrap();
    delete.commit().await.unwrap();
    let expected = paths(&append_until(&log, 23).await).await;
    assert_eq!(paths(&log.at_version(4).await.unwrap()).await.len(), 4);

    // A reader that opened these would fail.
    for version in [3, 6, 15] {
        put(&log, &format!("{version:020}.json"), "nonsense").await;
    }
    let table = log.latest().await.unwrap();
    assert_eq!((paths(&table).await, table.last_batch("loader")), (expected, Some(7)));
}

#[tokio::test]
async fn a_v2_checkpoint_keeps_the_sidecars_whose_files_are_all_still_there() {
    let log = table_with(json!({}), &[]).await;
    let mut upgrade = Transaction::begin(&log.latest().await.unwrap()).unwrap();
    upgrade.set_property("delta.checkpointPolicy", "v2").unwrap();
    append_many(&upgrade.commit().await.unwrap().snapshot, "old", 70_000).await;
    log.checkpoint().await.unwrap();
    let first = sidecars(&log).await;
    let sizes = async |files: &[Path]| {
        let heads = files.iter().map(|file| log.location().store().head(file));
        futures::future::try_join_all(heads).await.unwrap().iter().map(|it| it.size).sum::<u64>()
    };

    let table = append_many(&log.latest().await.unwrap(), "new", 3).await;
    log.checkpoint().await.unwrap();
    let mut added = sidecars(&log).await;
    added.retain(|file| !first.contains(file));
    assert!(sizes(&added).await * 2 < sizes(&first).await);

    let (mut delete, mut expected) = (Transaction::begin(&table).unwrap(), paths(&table).await);
    delete.remove(&table.files().await.unwrap(), 10).unwrap();
    expected.remove(10);
    let last = delete.commit().await.unwrap().snapshot.version();
    log.checkpoint().await.unwrap();
    let later = at_time(&log, SystemTime::now() + Duration::from_hours(40 * 24));
    later.remove_expired().await.unwrap();
    assert_fails(log.at_version(last - 1).await, &["expired"]);
    let mut found = paths(&log.latest().await.unwrap()).await;
    found.sort();
    expected.sort();
    assert!(found == expected);
    let left = sidecars(&log).await;
    assert!(first.iter().any(|file| !left.contains(file)), "no sidecar was swept");
}

#[tokio::test]
async fn a_truncated_history_takes_its_sidecars_with_it() {
    let log = table_with(json!({}), &[]).await;
    let mut upgrade = Transaction::begin(&log.latest().await.unwrap()).unwrap();
    upgrade.set_property("delta.checkpointPolicy", "v2").unwrap();
    let table = append_many(&upgrade.commit().await.unwrap().snapshot, "old", 2).await;
    log.checkpoint().await.unwrap();
    let [first] = &sidecars(&log).await[..] else { panic!("one sidecar holds two files") };
    let mut delete = Transaction::begin(&table).unwrap();
    delete.remove(&table.files().await.unwrap(), 0).unwrap();
    delete.commit().await.unwrap();
    log.checkpoint().await.unwrap();

    at_time(&log, SystemTime::now() + Duration::from_hours(25)).truncate_history().await.unwrap();
    assert!(!sidecars(&log).await.contains(first));
    assert_eq!(paths(&log.latest().await.unwrap()).await, ["t/old1"]);
}
