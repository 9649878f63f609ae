use super::checkpoints::{parquet_of, remove};
use super::*;

/// A part of a checkpoint that holds only adds, each with its modification time.
fn checkpoint_of(adds: &[(&str, i64)]) -> Vec<u8> {
    let add =
        |(path, time): &_| json!({"add": {"path": path, "size": 1, "modificationTime": time}});
    parquet_of(&adds.iter().map(add).collect::<Vec<_>>(), usize::MAX)
}

/// Versions 0 to 2, where version 1 has a checkpoint in two parts and version 2 the definition.
async fn checkpointed_log() -> Log {
    let log = log_with(&[add("only-in-commits")]).await;
    put_commit(&log, 1, &[add("also-only-in-commits")]).await;
    let part = |number| format!("{:020}.checkpoint.{number:010}.{:010}.parquet", 1, 2);
    put(&log, &part(1), checkpoint_of(&[("c", 3), ("gone%20", 2)])).await;
    put(&log, &part(2), checkpoint_of(&[("z", 1), ("b", 3)])).await;
    let definition = [protocol(), metadata(&[column("a", "long")], &[])];
    put_commit(&log, 2, &[definition, [remove("gone "), add("a")]].concat()).await;
    log
}

#[tokio::test]
async fn each_version_has_its_live_files_in_the_order_added() {
    let log = log_with(&[add("z"), add("y"), add("x")]).await;
    put_commit(&log, 1, &[remove("y"), add("w"), json!({"futureAction": {"a": 1}})]).await;
    put_commit(&log, 2, &[add("y"), add("z")]).await;

    assert_eq!(paths(&log.at_version(0).await.unwrap()).await, ["t/z", "t/y", "t/x"]);
    assert_eq!(paths(&log.at_version(1).await.unwrap()).await, ["t/z", "t/x", "t/w"]);
    let latest = log.latest().await.unwrap();
    assert_eq!(latest.version(), 2);
    assert_eq!(paths(&latest).await, ["t/x", "t/w", "t/y", "t/z"]);
    let batches = latest.files().await.unwrap();
    assert_eq!(batches.batches().map(|batch| batch.unwrap().num_rows()).collect::<Vec<_>>(), [4]);
    assert_fails(log.at_version(3).await, &["no version 3", "version 2 or earlier"]);
}

#[tokio::test]
async fn a_commit_too_long_to_parse_in_one_piece_is_still_one_commit() {
    let name = |number: usize| format!("{number:0100}");
    let adds = (0..20_000).map(|number| add(&name(number)));
    let actions = [remove(&name(19_999))].into_iter().chain(adds).chain([remove(&name(0))]);
    let log = log_with(&actions.collect::<Vec<_>>()).await;
    put_commit(&log, 1, &[remove(&name(9000))]).await;
    let expected = (0..20_000).filter(|&number| number != 9000).map(|it| format!("t/{}", name(it)));
    assert!(paths(&log.latest().await.unwrap()).await.into_iter().eq(expected));
}

#[tokio::test]
async fn the_checkpoint_is_found_whatever_its_hint_says() {
    let log = checkpointed_log().await;
    let expected = ["t/c", "t/z", "t/b", "t/a"];
    assert_eq!(paths(&log.latest().await.unwrap()).await, expected);
    for hint in
        ["", "{", r#"{"version":0}"#, r#"{"version":1}"#, r#"{"version":2}"#, r#"{"version":9}"#]
    {
        put(&log, "_last_checkpoint", hint).await;
        assert_eq!(paths(&log.latest().await.unwrap()).await, expected, "{hint}");
        assert_eq!(paths(&log.at_version(0).await.unwrap()).await, ["t/only-in-commits"]);
    }
}

#[tokio::test]
async fn a_checkpoints_files_sort_by_time_and_come_before_those_of_commits() {
    let files = checkpointed_log().await.latest().await.unwrap().files().await.unwrap();
    let mut order = [0, 1, 2, 3];
    files.sort_oldest_first(&mut order);
    assert_eq!(
        order.map(|file| files.path(file).unwrap().to_string()),
        ["t/z", "t/c", "t/b", "t/a"]
    );
}

#[tokio::test]
async fn partial_checkpoints_and_stray_files_are_ignored() {
    let log = log_with(&[add("a")]).await;
    let half = format!("{:020}.checkpoint.{:010}.{:010}.parquet", 0, 1, 2);
    put(&log, &half, checkpoint_of(&[("wrong", 1)])).await;
    put(&log, &format!("{:020}.checkpoint.parquet", 0), "").await;
    for stray in [format!("_staged/{:020}.json", 1), "1.json".into(), format!("{:020}.json.tmp", 1)]
    {
        put(&log, &stray, add("wrong").to_string()).await;
    }
    assert_eq!(paths(&log.latest().await.unwrap()).await, ["t/a"]);
}

#[tokio::test]
async fn missing_history_is_an_error() {
    assert_fails(empty_log().latest().await, &["memory:///t is not a Delta table"]);

    let log = log_with(&[]).await;
    put_commit(&log, 2, &[add("a")]).await;
    assert_fails(log.latest().await, &["commit 1 is missing"]);
    assert_eq!(log.at_version(0).await.unwrap().version(), 0);

    let log = checkpointed_log().await;
    delete_commit(&log, 0).await;
    assert_eq!(log.latest().await.unwrap().version(), 2);
    assert_fails(log.at_version(0).await, &["version 0", "expired", "read 1 or later"]);
}

#[tokio::test]
async fn damage_is_reported_with_its_file() {
    let log = log_with(&[]).await;
    let name = format!("{:020}.json", 1);
    put(&log, &name, format!("{}\n{{\"add\":{{\"pa", add("a"))).await;
    assert_fails(log.latest().await, &[&name, "line 2"]);
    put(&log, &name, "").await;
    assert_fails(log.latest().await, &[&name, "empty"]);
    put_commit(&log, 1, &[json!({"add": {"size": 1}})]).await;
    assert_fails(log.latest().await.unwrap().files().await, &[&name, "missing field `path`"]);

    let name = format!("{:020}.checkpoint.parquet", 1);
    let whole = checkpoint_of(&[("a", 1)]);
    for length in [3, whole.len() / 2] {
        put(&log, &name, &whole[..length]).await;
        assert_fails(log.latest().await, &[&name, "damaged"]);
    }
}

#[tokio::test]
async fn an_unreadable_partition_value_is_an_error_and_an_empty_one_is_null() {
    let columns = [column("a", "long"), column("P", "integer")];
    let mut file = add("f");
    file["add"]["partitionValues"] = json!({"p": ""});
    let log = log_with(&[metadata(&columns, &["p"]), file.clone()]).await;
    let files = log.latest().await.unwrap().files().await.unwrap();
    assert!(files.partition_values(0).unwrap().is_none());
    assert_eq!(files.partition_values(1).unwrap().unwrap().null_count(), 1);

    file["add"]["partitionValues"] = json!({"p": "1.5"});
    put_commit(&log, 1, &[file]).await;
    let files = log.latest().await.unwrap().files().await.unwrap();
    assert_fails(files.partition_values(1), &["f in memory:///t", "`P`", "`1.5` is no Int32"]);
}

#[tokio::test]
async fn a_checkpoint_with_a_changed_byte_never_panics() {
    let log = checkpointed_log().await;
    let name = format!("{:020}.checkpoint.{:010}.{:010}.parquet", 1, 1, 2);
    let (whole, mut refused) = (checkpoint_of(&[("a", 1), ("b", 2), ("c", 2)]), 0);
    for at in 0..whole.len() {
        let mut damaged = whole.clone();
        damaged[at] ^= 1;
        put(&log, &name, damaged).await;
        if let Err(error) = async { log.latest().await?.files().await }.await {
            assert!(error.to_string().contains(&name), "byte {at}: {error}");
            refused += 1;
        }
    }
    assert!(refused > 0);
}
