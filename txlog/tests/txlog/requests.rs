//! What opening and refreshing ask of a store.
//!
//! Each request takes one second of a paused clock, so the seconds that pass count the requests
//! that had to wait for one another.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult,
};
use tokio::time::{Instant, sleep};

use super::checkpoints::{checkpoint_of, minimums, numbered, parquet_of, remove};
use super::*;

type Outcome<T> = object_store::Result<T>;

const ROUND_TRIP: Duration = Duration::from_secs(1);

/// A view of a store that notes the name and length of everything read.
#[derive(Debug)]
struct Distant {
    inner: Arc<dyn ObjectStore>,
    reads: Mutex<Vec<(String, u64)>>,
}

#[derive(Debug)]
struct Cost {
    round_trips: u64,
    names: Vec<String>,
    bytes: u64,
}

impl Distant {
    fn view(log: &Log) -> (Arc<Self>, Log) {
        let store =
            Arc::new(Self { inner: log.location().store().clone(), reads: Mutex::default() });
        (store.clone(), Log::new(Location::in_store(store, "memory:///t").unwrap()))
    }

    async fn measure<T>(&self, work: impl Future<Output = Result<T>>) -> (T, Cost) {
        let start = Instant::now();
        let outcome = work.await.unwrap();
        let (mut names, bytes): (Vec<_>, Vec<_>) = self.reads.lock().unwrap().drain(..).unzip();
        names.sort();
        (outcome, Cost { round_trips: start.elapsed().as_secs(), names, bytes: bytes.iter().sum() })
    }
}

impl fmt::Display for Distant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Distant")
    }
}

#[async_trait::async_trait]
impl ObjectStore for Distant {
    async fn get_opts(&self, at: &Path, how: GetOptions) -> Outcome<GetResult> {
        sleep(ROUND_TRIP).await;
        let found = self.inner.get_opts(at, how).await?;
        let name = at.filename().unwrap().trim_start_matches('0').to_owned();
        self.reads.lock().unwrap().push((name, found.range.end - found.range.start));
        Ok(found)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Outcome<ObjectMeta>> {
        let listing = self.inner.list(prefix);
        sleep(ROUND_TRIP).map(|()| listing).flatten_stream().boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Outcome<ListResult> {
        sleep(ROUND_TRIP).await;
        self.inner.list_with_delimiter(prefix).await
    }

    async fn put_opts(&self, at: &Path, data: PutPayload, how: PutOptions) -> Outcome<PutResult> {
        self.inner.put_opts(at, data, how).await
    }

    async fn put_multipart_opts(
        &self,
        at: &Path,
        how: PutMultipartOptions,
    ) -> Outcome<Box<dyn MultipartUpload>> {
        self.inner.put_multipart_opts(at, how).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Outcome<Path>>,
    ) -> BoxStream<'static, Outcome<Path>> {
        self.inner.delete_stream(paths)
    }

    async fn copy_opts(&self, from: &Path, to: &Path, how: CopyOptions) -> Outcome<()> {
        self.inner.copy_opts(from, to, how).await
    }
}

async fn put_checkpoint(log: &Log, version: u64, bytes: Vec<u8>) {
    put(log, &format!("{version:020}.checkpoint.parquet"), bytes).await;
    put(log, "_last_checkpoint", json!({"version": version}).to_string()).await;
}

#[tokio::test(start_paused = true)]
async fn opening_takes_a_few_round_trips_and_leaves_the_files_unread() {
    for (files, to_open, to_list) in [(100, 3, 0), (8000, 3, 1)] {
        let (log, checkpoint) = (empty_log(), checkpoint_of(files));
        let size = checkpoint.len() as u64;
        put_checkpoint(&log, 10, checkpoint).await;
        for version in 11..100 {
            put_commit(&log, version, &[add(&version.to_string())]).await;
        }
        let (store, distant) = Distant::view(&log);
        let (snapshot, opening) = store.measure(distant.latest()).await;
        assert_eq!(opening.round_trips, to_open, "{opening:?}");
        assert!(to_list == 0 || opening.bytes < size / 2, "{} of {size}", opening.bytes);
        let (found, listing) = store.measure(snapshot.files()).await;
        assert_eq!((found.len() as i64, listing.round_trips), (files + 89, to_list), "{listing:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_column_is_fetched_in_several_requests_at_once() {
    let (log, name) = (empty_log(), |number: usize| format!("{number:02000}"));
    let definition = [protocol(), metadata(&[column("a", "long")], &[])];
    let actions: Vec<_> = (0..5000).map(|number| add(&name(number))).chain(definition).collect();
    put_checkpoint(&log, 1, parquet_of(&actions, usize::MAX)).await;
    let (store, distant) = Distant::view(&log);
    let (snapshot, _) = store.measure(distant.latest()).await;
    let (_, listing) = store.measure(snapshot.files()).await;
    // One is for the checksum.
    assert_eq!((listing.names.len(), listing.round_trips), (4, 1));
    assert!(paths(&snapshot).await.into_iter().eq((0..5000).map(|it| format!("t/{}", name(it)))));
}

#[tokio::test(start_paused = true)]
async fn sidecars_are_read_together_and_only_for_their_files() {
    let (log, mut actions) = (empty_log(), vec![protocol(), metadata(&[column("a", "long")], &[])]);
    for number in 0..40 {
        let (name, sidecar) = (format!("s{number}"), parquet_of(&[numbered(number)], 1));
        actions.push(json!({"sidecar": {"path": name, "sizeInBytes": sidecar.len()}}));
        put(&log, &format!("_sidecars/{name}"), sidecar).await;
    }
    put_checkpoint(&log, 1, parquet_of(&actions, 99)).await;
    let (store, distant) = Distant::view(&log);
    let (snapshot, opening) = store.measure(distant.latest()).await;
    assert_eq!(opening.names, ["1.checkpoint.parquet", "_last_checkpoint"]);
    let (files, listing) = store.measure(snapshot.files()).await;
    assert_eq!((files.len(), listing.round_trips), (40, 1));
}

#[tokio::test(start_paused = true)]
async fn a_refresh_reads_only_the_new_commits() {
    let log = empty_log();
    put_commit(&log, 1, &[numbered(2)]).await;
    put_checkpoint(&log, 1, checkpoint_of(3)).await;
    let (store, distant) = Distant::view(&log);
    let (first, _) = store.measure(distant.latest()).await;
    assert_eq!(minimums(&first.files().await.unwrap()), [0, 1, 2].map(Some));
    let (same, idle) = store.measure(first.refresh()).await;
    assert_eq!((same.version(), idle.round_trips, idle.names.len()), (1, 1, 0));

    put_commit(&log, 2, &[numbered(3)]).await;
    put_checkpoint(&log, 2, checkpoint_of(4)).await;
    put_commit(&log, 3, &[remove("f1"), json!({"txn": {"appId": "app", "version": 1}})]).await;
    let (files, cost) = store.measure(async { first.refresh().await?.files().await }).await;
    assert_eq!((cost.round_trips, cost.names), (2, vec!["2.json".into(), "3.json".into()]));
    assert_eq!(minimums(&files), [0, 2, 3].map(Some));
    assert_eq!(first.refresh().await.unwrap().last_batch("app"), Some(1));
    assert_eq!(first.files().await.unwrap().len(), 3, "a snapshot never changes");
}

#[tokio::test]
async fn a_refresh_follows_a_change_of_schema_and_outlives_cleanup() {
    let log = log_with(&[numbered(0)]).await;
    let first = log.latest().await.unwrap();
    assert_eq!(minimums(&first.files().await.unwrap()), [Some(0)]);
    put_commit(&log, 1, &[metadata(&[column("new", "long"), column("a", "long")], &[])]).await;
    assert_eq!(minimums(&first.refresh().await.unwrap().files().await.unwrap()), [None]);

    put_checkpoint(&log, 2, checkpoint_of(2)).await;
    for version in [1, 0] {
        delete_commit(&log, version).await;
        assert_eq!(paths(&first.refresh().await.unwrap()).await, ["t/f0", "t/f1"]);
    }
}

#[tokio::test]
async fn a_refresh_notices_a_table_that_was_made_again() {
    for commits in 0..4 {
        let log = log_with(&[add("old")]).await;
        put_commit(&log, 1, &[add("older")]).await;
        let old = log.latest().await.unwrap();
        old.files().await.unwrap();
        delete_commit(&log, 0).await;
        delete_commit(&log, 1).await;
        let mut definition = metadata(&[column("b", "long")], &[]);
        definition["metaData"]["id"] = "new".into();
        for version in 0..commits {
            let first = [protocol(), definition.clone()].into_iter().filter(|_| version == 0);
            put_commit(&log, version, &first.chain([numbered(version as i64)]).collect::<Vec<_>>())
                .await;
        }
        match old.refresh().await {
            gone if commits == 0 => assert_fails(gone, &["not a Delta table"]),
            new => {
                let new = new.unwrap();
                assert_eq!((new.metadata().id.as_str(), new.version()), ("new", commits - 1));
                assert_eq!(paths(&new).await.len() as u64, commits);
            }
        }
    }
}
