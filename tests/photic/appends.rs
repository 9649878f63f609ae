//! Races, retries and failures: each write is in the table once, or not at all.

use futures::{StreamExt, stream};
use photic::{WriteMode, Written, block_on};

use super::*;

const WRITERS: i64 = 8;

/// Starts all the writers on a missing table, and holds each until all have read its log.
async fn race(folder: &Path, mode: WriteMode, options: &WriteOptions) -> Vec<Result<Written>> {
    let start = Arc::new(tokio::sync::Barrier::new(WRITERS as usize));
    let writers = (0..WRITERS).map(|writer| {
        let (folder, options, start) = (folder.to_owned(), options.clone(), start.clone());
        tokio::spawn(async move {
            let rows = stream::once(async move {
                start.wait().await;
                ids([writer])
            });
            options.write(folder, mode, &ids([]).schema(), rows).await
        })
    });
    futures::future::try_join_all(writers).await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_appends_all_land_even_when_they_race_to_create_the_table() {
    let folder = tempfile::tempdir().unwrap();
    let mut versions = Vec::new();
    for _ in 0..2 {
        let outcomes = race(folder.path(), WriteMode::Append, &WriteOptions::new()).await;
        versions.extend(outcomes.into_iter().map(|written| written.unwrap().version() as i64));
    }
    versions.sort_unstable();
    assert_eq!(versions, (0..2 * WRITERS).collect::<Vec<_>>());
    let table = Table::open(folder.path()).await.unwrap();
    assert_eq!(sorted(read(&table)), text(&[ids((0..2 * WRITERS).map(|id| id / 2))]));
}

#[tokio::test(flavor = "multi_thread")]
async fn one_of_racing_creates_wins() {
    let folder = tempfile::tempdir().unwrap();
    let outcomes = race(folder.path(), WriteMode::ErrorIfExists, &WriteOptions::new()).await;
    let losses: Vec<_> = outcomes.iter().filter_map(|o| Some(o.as_ref().err()?.kind())).collect();
    assert_eq!(losses, [ErrorKind::AlreadyExists; WRITERS as usize - 1]);
    assert_eq!(files_on_disk(folder.path()).len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_copies_of_a_batch_land_once() {
    let folder = tempfile::tempdir().unwrap();
    for batch_id in [1, 2] {
        let options = WriteOptions::new().batch("app", batch_id);
        let outcomes = race(folder.path(), WriteMode::Append, &options).await;
        let written: Vec<_> = outcomes.into_iter().map(Result::unwrap).collect();
        assert_eq!(written.iter().filter(|written| !written.is_duplicate()).count(), 1);
        assert_eq!(written.iter().map(Written::rows).sum::<u64>(), 1);
    }
    assert_eq!(read(&Table::open(folder.path()).await.unwrap()).len(), 2);
    assert_eq!(files_on_disk(folder.path()).len(), 2);
}

#[test]
fn a_replayed_batch_reads_none_of_its_input() {
    let (location, options) = (memory(), WriteOptions::new().batch("app", 7));
    create(&location, &ids([1]), &options);
    for mode in [WriteMode::Append, WriteMode::ErrorIfExists] {
        let unread = stream::iter([Err("the input was read")]);
        let written = block_on(options.write(&location, mode, &ids([]).schema(), unread)).unwrap();
        assert!(written.is_duplicate() && written.version() == 0);
    }
}

#[test]
fn a_failed_input_leaves_no_commit_and_no_files() {
    let folder = tempfile::tempdir().unwrap();
    let options = WriteOptions::new().target_file_size(1);
    let failing = || (0..50).map(|id| Ok(ids([id]))).chain([Err(std::io::Error::other("cut off"))]);
    let outcome = Table::create_blocking(folder.path(), &ids([]).schema(), failing(), &options);
    assert_fails(outcome, ErrorKind::Other, &["cut off"]);
    assert_fails(Table::open_blocking(folder.path()), ErrorKind::NotFound, &[]);

    let mut table = create(folder.path(), &ids([1]), &options);
    let error = table.append_blocking(failing(), &options).unwrap_err();
    assert!(error.downcast_ref::<std::io::Error>().is_some());
    assert_eq!(read(&Table::open_blocking(folder.path()).unwrap()), ["1"]);
    assert_eq!(files_on_disk(folder.path()).len(), 1);
}

#[tokio::test]
async fn losing_the_race_to_another_schema_is_a_conflict() {
    let (folder, options) = (tempfile::tempdir().unwrap(), WriteOptions::new());
    let rival = batch([("other", longs([2]))]);
    let rows = stream::iter(input(&ids([1]))).then(async |rows| {
        Table::create(folder.path(), &rival.schema(), stream::iter(input(&rival)), &options)
            .await
            .map(|_| rows)
    });
    let outcome = options.write(folder.path(), WriteMode::Append, &ids([]).schema(), rows).await;
    assert_fails(outcome, ErrorKind::Conflict, &["other columns"]);
    assert_eq!(files_on_disk(folder.path()).len(), 1);
}

#[test]
fn an_append_cannot_redefine_the_table() {
    let rows = batch([("a", longs([1])), ("b", longs([2]))]);
    let options = WriteOptions::new().partition_by(["a"]).property("owner", "me");
    let options = options.property("delta.appendonly", "TRUE");
    let mut table = create(memory(), &rows, &options);
    let mut append = |options: &WriteOptions| table.append_blocking(input(&rows), options);
    append(&options).unwrap();
    let repartitioned = append(&WriteOptions::new().partition_by(["b"]));
    assert_fails(repartitioned, ErrorKind::InvalidInput, &[r#"partitioned by ["a"], not ["b"]"#]);
    let changed = append(&WriteOptions::new().property("owner", "you"));
    assert_fails(changed, ErrorKind::InvalidInput, &["owner=you"]);
}

#[tokio::test]
async fn a_table_can_be_used_from_a_spawned_task_on_one_thread() {
    let task = tokio::spawn(async {
        let (options, rows) = (WriteOptions::new(), || stream::iter(input(&ids([1]))));
        let location = memory();
        let mut table = Table::create(&location, &ids([]).schema(), rows(), &options).await?;
        table.append(rows(), &options).await?;
        let plan = Dataset::open(&location).await?.query().await?;
        Ok::<_, photic::Error>(Executor::new().run(&plan)?.collect::<Vec<_>>().await)
    });
    let batches: Vec<_> = task.await.unwrap().unwrap().into_iter().map(Result::unwrap).collect();
    assert_eq!(text(&batches), ["1", "1"]);
}
