//! History and time travel, on disk, where a file's time can be set.

use std::fs::{self, File};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tempfile::TempDir;

use super::*;

fn at(millis: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(millis)
}

/// A table with a commit for each file time and list of actions.
fn table(commits: &[(u64, &[Value])]) -> (TempDir, Log) {
    let disk = TempDir::new().unwrap();
    fs::create_dir(disk.path().join("_delta_log")).unwrap();
    for (version, (millis, actions)) in commits.iter().enumerate() {
        let path = disk.path().join(format!("_delta_log/{version:020}.json"));
        fs::write(&path, actions.iter().map(|it| format!("{it}\n")).collect::<String>()).unwrap();
        File::options().write(true).open(path).unwrap().set_modified(at(*millis)).unwrap();
    }
    let log = Log::new(Location::local(disk.path()).unwrap());
    (disk, log)
}

async fn assert_times(log: &Log, times: &[u64]) {
    let history = log.latest().await.unwrap().history(None).await.unwrap();
    let found: Vec<_> = history.iter().rev().map(|entry| entry.timestamp()).collect();
    assert_eq!(found, times.iter().copied().map(at).collect::<Vec<_>>());
    let version_at = async |time| log.at_timestamp(time).await.map(|found| found.version());
    for (version, &millis) in (0..).zip(times) {
        assert_eq!(version_at(at(millis)).await.unwrap(), version);
        match version_at(at(millis) - Duration::from_micros(1)).await {
            too_early if version == 0 => {
                assert_fails(too_early, &["as of 1970-01-01T00:00:01.000Z"])
            }
            before => assert_eq!(before.unwrap(), version - 1),
        }
    }
    assert_eq!(version_at(SystemTime::now()).await.unwrap(), times.len() as u64 - 1);
}

#[tokio::test]
async fn a_version_has_the_time_of_its_file_made_to_increase() {
    let (definition, append) = ([protocol(), metadata(&[column("a", "long")], &[])], [add("f")]);
    let (_disk, log) =
        table(&[(1000, &definition), (3000, &append), (2000, &append), (4000, &append)]);
    assert_times(&log, &[1000, 3000, 3001, 4000]).await;
    assert_eq!(log.at_version(2).await.unwrap().timestamp().await.unwrap(), at(3001));
}

#[tokio::test]
async fn the_earliest_time_that_an_error_names_can_be_opened() {
    let (definition, append) = ([protocol(), metadata(&[column("a", "long")], &[])], [add("f")]);
    let (disk, log) = table(&[(1000, &definition), (2000, &append), (3000, &append)]);
    log.checkpoint().await.unwrap();
    fs::remove_file(disk.path().join(format!("_delta_log/{:020}.json", 0))).unwrap();
    assert_fails(log.at_timestamp(at(2500)).await, &["as of 1970-01-01T00:00:03.000Z"]);
    assert_eq!(log.at_timestamp(at(3000)).await.unwrap().version(), 2);
}

#[tokio::test]
async fn in_commit_timestamps_count_from_the_version_that_enables_them() {
    let stamp = |millis: u64| json!({"commitInfo": {"inCommitTimestamp": millis}});
    let mut definition = metadata(&[column("a", "long")], &[]);
    let plain = [protocol(), definition.clone(), stamp(77)];
    let listing = json!({"protocol": {
        "minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["inCommitTimestamp"],
    }});
    definition["metaData"]["configuration"]["delta.enableInCommitTimestamps"] = "true".into();
    let (_disk, log) =
        table(&[(9, &[stamp(1000), listing.clone(), definition.clone()]), (8, &[stamp(2000)])]);
    assert_times(&log, &[1000, 2000]).await;

    definition["metaData"]["configuration"]["delta.inCommitTimestampEnablementVersion"] =
        "1".into();
    let enabling = [stamp(2000), listing, definition];
    let commits: [(u64, &[Value]); 5] = [
        (1000, &plain),
        (9000, &enabling),
        (5, &[stamp(3000)]),
        (5, &[stamp(4000)]),
        (5, &[add("f")]),
    ];
    let (_disk, log) = table(&commits[..4]);
    assert_times(&log, &[1000, 2000, 3000, 4000]).await;
    let (_disk, log) = table(&commits);
    assert_fails(log.at_timestamp(at(5000)).await, &["4.json", "lacks its in-commit timestamp"]);
}

#[tokio::test]
async fn an_endless_line_is_refused() {
    let log = log_with(&[]).await;
    put(&log, &format!("{:020}.json", 1), vec![b'['; (256 << 20) + 1]).await;
    assert_fails(log.latest().await, &["1.json", "past the limit of 256 MiB"]);
}

#[tokio::test]
async fn history_is_what_writers_said_newest_first() {
    let info = json!({"commitInfo": {
        "operation": "DELETE", "userName": "ada", "clientVersion": "other 1.0",
        "operationParameters": {"predicate": "a > 1", "columns": ["a"], "none": null},
        "operationMetrics": {"rows": 3},
    }});
    let log = log_with(&[]).await;
    put_commit(&log, 1, &[add("f"), info]).await;
    put_commit(&log, 2, &[add("g")]).await;
    let history = log.at_version(1).await.unwrap().history(None).await.unwrap();
    let [last, first] = &history[..] else { panic!("{history:?}") };
    assert_eq!((last.version(), last.operation()), (1, Some("DELETE")));
    assert_eq!((last.user(), last.engine()), (Some("ada"), Some("other 1.0")));
    assert_eq!(json!(last.parameters()), json!({"predicate": "a > 1", "columns": "[\"a\"]"}));
    assert_eq!(json!(last.metrics()), json!({"rows": "3"}));
    assert_eq!((first.version(), first.operation(), first.json()), (0, None, "null"));

    let latest = log.latest().await.unwrap();
    let versions = async |limit| {
        latest.history(limit).await.unwrap().iter().map(|it| it.version()).collect::<Vec<_>>()
    };
    assert_eq!(versions(Some(1)).await, [2]);
    delete_commit(&log, 0).await;
    assert_eq!(versions(None).await, [2, 1]);
}
