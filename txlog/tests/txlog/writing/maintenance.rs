//! The checkpoints that we write, and the cleanup of the log.

use std::time::{Duration, SystemTime};

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::util::display::array_value_to_string;
use futures::TryStreamExt;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use photic_txlog::{NewFile, Transaction};

use super::*;

const DAY: Duration = Duration::from_hours(24);

/// A time after every file so far and before every later one, to the millisecond.
fn moment() -> SystemTime {
    std::thread::sleep(Duration::from_millis(2));
    let now = SystemTime::now();
    std::thread::sleep(Duration::from_millis(2));
    now
}

/// The log's files in order, without their padding, and but for checksums.
async fn names(log: &Log) -> Vec<String> {
    let files: Vec<_> = log.location().store().list(None).try_collect().await.unwrap();
    let name = |path: &Path| path.filename().unwrap().trim_start_matches('0').to_owned();
    files.iter().map(|file| name(&file.location)).filter(|name| !name.ends_with(".crc")).collect()
}

async fn checkpoints(log: &Log) -> Vec<u64> {
    let names = names(log).await;
    names.iter().filter_map(|name| name.strip_suffix(".checkpoint.parquet")?.parse().ok()).collect()
}

/// One member of each `action` in a checkpoint, as text.
async fn members(log: &Log, version: u64, action: &str, member: &str) -> Vec<String> {
    let file = get(log, &format!("{version:020}.checkpoint.parquet")).await;
    let batches = ParquetRecordBatchReaderBuilder::try_new(file).unwrap().build().unwrap();
    let texts = |batch: RecordBatch| {
        let actions = batch.column_by_name(action).unwrap().as_struct();
        let Some(column) = actions.column_by_name(member) else { return Vec::new() };
        let rows = (0..actions.len()).filter(|&row| actions.is_valid(row));
        rows.map(|row| array_value_to_string(column, row).unwrap()).collect()
    };
    batches.map(Result::unwrap).flat_map(texts).collect()
}

#[tokio::test]
async fn a_checkpoint_follows_every_tenth_commit_or_as_the_table_says() {
    let log = table_with(json!({}), &[]).await;
    let table = append_until(&log, 21).await;
    assert_eq!(checkpoints(&log).await, [10, 20]);
    let hint: Value = serde_json::from_slice(&get(&log, "_last_checkpoint").await).unwrap();
    assert_eq!(json!([hint["version"], hint["size"], hint["numOfAddFiles"]]), json!([20, 22, 20]));
    for version in 0..20 {
        delete_commit(&log, version).await;
    }
    let expected: Vec<_> = (1..=21).map(|version| format!("t/{version:02}")).collect();
    assert_eq!(paths(&table).await, expected);
    assert_eq!(paths(&log.latest().await.unwrap()).await, expected);

    let log = table_with(json!({"delta.checkpointInterval": "3"}), &[]).await;
    append_until(&log, 7).await;
    for _ in 0..2 {
        assert_eq!(log.checkpoint().await.unwrap().version(), 7);
    }
    assert_eq!(checkpoints(&log).await, [3, 6, 7]);
}

#[tokio::test]
async fn a_checkpoint_keeps_all_but_expired_tombstones_and_removed_domains() {
    let features = ["deletionVectors", "v2Checkpoint"];
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap();
    let tombstone =
        |path, age| json!({"remove": {"path": path, "deletionTimestamp": (now - age).as_millis()}});
    let domain = |name, removed| json!({"domainMetadata": {"domain": name, "configuration": "c", "removed": removed}});
    let actions = [
        json!({"protocol": {
            "minReaderVersion": 3, "minWriterVersion": 7,
            "readerFeatures": features, "writerFeatures": features,
        }}),
        json!({"add": {
            "path": "a%20b", "partitionValues": {}, "size": 9, "modificationTime": 5,
            "stats": "{\"numRecords\":8}", "tags": {"k": "v", "none": null},
            "baseRowId": 4, "defaultRowCommitVersion": 2, "clusteringProvider": "liquid",
            "deletionVector": {
                "storageType": "u", "pathOrInlineDv": "ab^-aqEH.-t@S}K{vb[*k^",
                "offset": 1, "sizeInBytes": 40, "cardinality": 6,
            },
        }}),
        json!({"txn": {"appId": "app \"1\"", "version": 3, "lastUpdated": 17}}),
        tombstone("recent", 6 * DAY),
        tombstone("expired", 8 * DAY),
        domain("live", false),
        domain("removed", true),
    ];
    let log = table_with(json!({"owner": "é\n"}), &actions).await;
    let before = append_until(&log, 1).await;
    // The second checkpoint is made from the first.
    log.checkpoint().await.unwrap();
    put_commit(&log, 2, &[json!({"commitInfo": {}})]).await;
    log.checkpoint().await.unwrap();

    let after = log.latest().await.unwrap();
    let files = async |table: &Snapshot| {
        let batches = table.files().await.unwrap().batches().collect::<Result<Vec<_>>>().unwrap();
        arrow::compute::concat_batches(batches[0].schema_ref(), &batches).unwrap()
    };
    assert_eq!(files(&after).await, files(&before).await);
    assert_eq!((after.protocol(), after.metadata()), (before.protocol(), before.metadata()));
    assert_eq!(after.last_batch("app \"1\""), Some(3));
    assert_eq!(members(&log, 2, "txn", "lastUpdated").await, ["17"]);
    assert_eq!(members(&log, 2, "remove", "path").await, ["recent"]);
    assert_eq!(members(&log, 2, "domainMetadata", "domain").await, ["live"]);
}

#[tokio::test]
async fn statistics_are_checkpointed_as_a_struct_if_not_as_json() {
    let mut nested = column("s", "");
    nested["type"] = json!({"type": "struct", "fields": [column("text", "string")]});
    let mut definition =
        metadata(&[column("d", "decimal(30,2)"), nested, column("p", "date")], &["p"]);
    definition["metaData"]["configuration"] = json!({
        "delta.checkpoint.writeStatsAsJson": "false",
    });
    let mut file = add("f");
    file["add"]["partitionValues"]["p"] = "2026-01-31".into();
    file["add"]["stats"] = r#"{"numRecords": 2, "nullCount": {"d": 0, "s": {"text": 1}},
        "minValues": {"d": 12345678901234567890.12, "s": {"text": "a"}}, "maxValues": {"d": "?"}}"#
        .into();
    let log = log_with(&[definition, file]).await;
    let before = log.latest().await.unwrap().files().await.unwrap();
    log.checkpoint().await.unwrap();

    assert!(members(&log, 0, "add", "stats").await.is_empty());
    assert_eq!(members(&log, 0, "add", "partitionValues_parsed").await, ["{p: 2026-01-31}"]);
    let parsed = "{numRecords: 2, minValues: {d: 12345678901234567890.12, s: {text: a}}, \
                  maxValues: {d: , s: }, nullCount: {d: 0, s: {text: 1}}}";
    assert_eq!(members(&log, 0, "add", "stats_parsed").await, [parsed]);
    let after = log.latest().await.unwrap().files().await.unwrap();
    assert_eq!(&after.statistics(0).min, &before.statistics(0).min);
}

#[tokio::test]
async fn a_struct_of_statistics_is_written_or_left_out_as_the_table_asks() {
    for (as_json, as_struct, expected) in [("true", "true", [1, 1]), ("false", "false", [0, 0])] {
        let properties = json!({
            "delta.checkpoint.writeStatsAsJson": as_json,
            "delta.checkpoint.writeStatsAsStruct": as_struct,
        });
        let log = table_with(properties, &[add("f")]).await;
        log.checkpoint().await.unwrap();
        for (member, expected) in ["stats", "stats_parsed"].into_iter().zip(expected) {
            assert_eq!(members(&log, 0, "add", member).await.len(), expected, "{member}");
        }
    }
}

#[tokio::test]
async fn a_large_checkpoint_is_sent_in_parts() {
    use rand::prelude::*;
    let log = table_with(json!({}), &[]).await;
    let mut append = Transaction::append(&log.latest().await.unwrap()).unwrap();
    let mut random = SmallRng::seed_from_u64(1);
    // More than one batch, row group and part, in text that does not compress.
    let noise: String =
        (0..1 << 20).map(|_| random.sample(rand::distr::Alphanumeric) as char).collect();
    for file in 0..8300 {
        let start = file * 2200 % (noise.len() - 2200);
        append.add(NewFile::new(&file.to_string(), 1).with_statistics(&noise[start..start + 2200]));
    }
    append.commit().await.unwrap();
    log.checkpoint().await.unwrap();
    assert!(get(&log, &format!("{:020}.checkpoint.parquet", 1)).await.len() > 16 << 20);
    assert_eq!(log.latest().await.unwrap().files().await.unwrap().len(), 8300);
}

#[tokio::test]
async fn cleanup_keeps_the_newest_checkpoint_before_the_cutoff() {
    let log = table_with(json!({"delta.checkpointInterval": "3"}), &[]).await;
    let strangers = ["00000000000000000001.notes", "_sidecars/00000000000000000001.json"];
    let expiring =
        ["00000000000000000001.crc", "00000000000000000001.00000000000000000004.compacted.json"];
    for name in strangers.into_iter().chain(expiring) {
        put(&log, name, "{}").await;
    }
    append_until(&log, 4).await;
    let cutoff = moment();
    append_until(&log, 6).await;

    assert_eq!(at_time(&log, cutoff + 29 * DAY).remove_expired().await.unwrap(), 0);
    assert_eq!(at_time(&log, cutoff + 30 * DAY).remove_expired().await.unwrap(), 5);
    let left = "1.notes 3.checkpoint.parquet 3.json 4.json 5.json 6.checkpoint.parquet 6.json \
                _last_checkpoint 1.json";
    assert_eq!(names(&log).await.join(" "), left);
    assert_eq!(paths(&log.at_version(3).await.unwrap()).await.len(), 3);
    assert_fails(log.at_version(2).await, &["expired", "3 or later"]);

    // A commit that writes a checkpoint also cleans up.
    append_until(&at_time(&log, cutoff + 31 * DAY), 9).await;
    assert_eq!(checkpoints(&log).await, [9]);
    assert_eq!(paths(&log.latest().await.unwrap()).await.len(), 9);
}

#[tokio::test]
async fn cleanup_deletes_nothing_that_may_be_needed() {
    let later = SystemTime::now() + 1000 * DAY;
    let features = ["checkpointProtection"];
    let protected =
        json!({"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": features});
    for (properties, actions) in [
        (json!({"delta.checkpointInterval": "100"}), vec![]),
        (json!({"delta.enableExpiredLogCleanup": "false"}), vec![]),
        (json!({"delta.logRetentionDuration": "interval 200 weeks"}), vec![]),
        (json!({"delta.logRetentionDuration": "for ever"}), vec![]),
        (json!({}), vec![json!({"protocol": protected})]),
    ] {
        let log = at_time(&table_with(properties.clone(), &actions).await, later);
        append_until(&log, 11).await;
        assert_eq!(log.remove_expired().await.unwrap(), 0, "{properties}");
        assert_eq!(log.at_version(0).await.unwrap().version(), 0);
    }

    let log = table_with(json!({"delta.checkpointInterval": "100"}), &[]).await;
    append_until(&log, 2).await;
    let cutoff = moment();
    append_until(&log, 3).await;
    log.checkpoint().await.unwrap();
    let aged = at_time(&log, cutoff + 30 * DAY);
    put(&log, "00000000000000000002.checkpoint.0000000001.0000000002.parquet", "half").await;
    assert_eq!(aged.remove_expired().await.unwrap(), 0);
    put(&log, "00000000000000000002.checkpoint.parquet", "torn").await;
    assert_fails(aged.remove_expired().await, &["damaged", "2.checkpoint.parquet"]);
    assert_eq!(log.at_version(1).await.unwrap().version(), 1);
}

#[tokio::test]
async fn cleanup_reaches_the_cutoff_of_a_long_log() {
    let log = log_with(&[]).await;
    let mut cutoff = SystemTime::now();
    for version in 1..700 {
        put_commit(&log, version, &[json!({"commitInfo": {}})]).await;
        if version == 600 {
            log.checkpoint().await.unwrap();
            cutoff = moment();
        }
    }
    assert_eq!(at_time(&log, cutoff + 30 * DAY).remove_expired().await.unwrap(), 600);
    assert_eq!(log.at_version(600).await.unwrap().version(), 600);
}

#[tokio::test]
async fn a_new_hint_leaves_no_stale_checksum_for_spark() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str| folder.path().join("_delta_log").join(name);
    let (first, checksum) = (format!("{:020}.json", 0), file("._last_checkpoint.crc"));
    std::fs::create_dir(file("")).unwrap();
    std::fs::write(file(&first), get(&log_with(&[]).await, &first).await).unwrap();
    std::fs::write(&checksum, "crc").unwrap();
    Log::new(Location::local(folder.path()).unwrap()).checkpoint().await.unwrap();
    assert!(file("_last_checkpoint").exists() && !checksum.exists());
}

#[tokio::test]
async fn a_vacuum_takes_a_file_with_no_extension_only_if_it_is_parquet() {
    let log = crate::log_with(&[]).await;
    for (path, text) in
        [("t/README", "About this table"), ("t/READY", ""), ("t/000000_0", "PAR1 and so on")]
    {
        log.location().store().put(&path.into(), text.into()).await.unwrap();
    }
    let options = photic_txlog::VacuumOptions::new().retain(std::time::Duration::ZERO).force(true);
    let deleted = log.vacuum(&options).await.unwrap();
    assert_eq!(Vec::from_iter(deleted.iter().map(|it| it.path.as_ref())), ["t/000000_0"]);
}
