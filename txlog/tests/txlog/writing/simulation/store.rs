//! A store whose every request is slow, and may fail before or after it takes effect.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use object_store::path::Path;
use object_store::*;

use super::world::{STALL, Sabotage, World};

const LATENCY_MILLIS: u64 = 15;

/// One machine's client.
#[derive(Debug, Clone)]
pub(super) struct UnreliableStore {
    world: Arc<World>,
    /// How many more of its puts and gets are denied.
    denials: Arc<AtomicU64>,
}

impl UnreliableStore {
    pub(super) fn new(world: Arc<World>) -> Self {
        Self { world, denials: Arc::default() }
    }

    fn authorize(&self, path: &Path) -> Result<()> {
        if self.denials.load(Relaxed) == 0 {
            return Ok(());
        }
        self.denials.fetch_sub(1, Relaxed);
        Err(Error::PermissionDenied { path: path.to_string(), source: "expired".into() })
    }

    async fn put_once(&self, path: &Path, data: PutPayload, how: PutOptions) -> Result<PutResult> {
        let world = &self.world;
        self.authorize(path)?;
        if world.fault(1) {
            world.note("late put");
            let (store, path) = (self.clone(), path.clone());
            tokio::spawn(async move {
                store.world.wait(10 * LATENCY_MILLIS).await;
                store.write(&path, data, how).await
            });
            return Err(timeout());
        }
        let reply = self.request(self.write(path, data, how)).await?;
        if world.fault(3) {
            world.note("lost acknowledgement");
            return Err(timeout());
        }
        Ok(reply)
    }

    /// One way of a round trip.
    async fn travel(&self) -> Result<()> {
        self.world.wait(LATENCY_MILLIS).await;
        if self.world.fault(1) && self.world.chance(50) { Err(timeout()) } else { Ok(()) }
    }

    async fn request<T>(&self, serve: impl Future<Output = Result<T>>) -> Result<T> {
        self.travel().await?;
        let reply = serve.await;
        self.travel().await?;
        reply
    }

    async fn write(&self, path: &Path, data: PutPayload, mut how: PutOptions) -> Result<PutResult> {
        let world = &self.world;
        if world.sabotage == Some(Sabotage::OverwriteCommits) {
            how.mode = PutMode::Overwrite;
        }
        let reply = world.files.put_opts(path, data.clone(), how).await?;
        world.written.lock().unwrap().insert(path.clone(), world.now_millis());
        if let Some(version) = commit_version(path) {
            if !world.record().landed(version, world.now_millis(), &bytes::Bytes::from(data)) {
                world.note("commit under a freed name");
            }
        } else if path.extension() == Some("parquet") {
            world.note("checkpoint");
        }
        Ok(reply)
    }

    fn in_virtual_time(&self, mut file: ObjectMeta) -> ObjectMeta {
        let millis = self.world.written.lock().unwrap()[&file.location];
        file.last_modified = chrono::DateTime::from_timestamp_millis(millis).unwrap();
        file
    }

    /// In no order, and without some of the files that come or go while it runs.
    async fn listing(&self, prefix: Option<Path>) -> Result<Vec<ObjectMeta>> {
        let list = || self.world.files.list(prefix.as_ref()).try_collect::<Vec<_>>();
        let before = list().await?;
        self.world.wait(LATENCY_MILLIS).await;
        let mut files = list().await?;
        // The names of vector files are random, and must not steer the schedule.
        files.sort_by_cached_key(|file| self.in_virtual_time(file.clone()).last_modified);
        files.retain(|file| before.contains(file) || self.world.chance(50));
        files.sort_by_cached_key(|_| self.world.pick(0..1000));
        Ok(files.into_iter().map(|file| self.in_virtual_time(file)).collect())
    }
}

/// Of the table, and not of a clone.
fn commit_version(path: &Path) -> Option<u64> {
    path.as_ref().strip_prefix("t/_delta_log/")?.strip_suffix(".json")?.parse().ok()
}

fn timeout() -> Error {
    Error::Generic { store: "unreliable", source: "timed out".into() }
}

impl fmt::Display for UnreliableStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("UnreliableStore")
    }
}

#[async_trait::async_trait]
impl ObjectStore for UnreliableStore {
    async fn put_opts(&self, path: &Path, data: PutPayload, how: PutOptions) -> Result<PutResult> {
        let world = &self.world;
        if commit_version(path).is_some() && world.fault(4) {
            // The writer's machine sleeps between its look at the log and its put.
            tokio::time::sleep(STALL).await;
        }
        // A cloud's client retries by itself, and reports only the last answer.
        loop {
            match self.put_once(path, data.clone(), how.clone()).await {
                Err(Error::Generic { .. }) if world.chance(60) => {
                    world.note("retried put");
                    if world.chance(30) {
                        world.note("credentials expired");
                        self.denials.store(world.pick(1..30), Relaxed);
                    }
                }
                answer => return answer,
            }
        }
    }

    async fn get_opts(&self, path: &Path, how: GetOptions) -> Result<GetResult> {
        self.authorize(path)?;
        self.request(async {
            let mut found = self.world.files.get_opts(path, how).await?;
            found.meta = self.in_virtual_time(found.meta);
            Ok(found)
        })
        .await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let store = self.clone();
        let delete = move |path: Path| {
            let store = store.clone();
            async move {
                if path.as_ref().contains("_delta_log") {
                    store.request(store.world.files.delete(&path)).await?;
                    store.world.note("file cleaned");
                } else {
                    // With no delay or fault, since these come in the order of their names.
                    store.world.files.delete(&path).await?;
                }
                Ok(path)
            }
        };
        paths.and_then(delete).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let (store, prefix) = (self.clone(), prefix.cloned());
        let files = async move { store.request(store.listing(prefix)).await };
        files.map_ok(|files| stream::iter(files).map(Ok)).try_flatten_stream().boxed()
    }

    async fn put_multipart_opts(
        &self,
        _: &Path,
        _: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        unreachable!("these checkpoints are small")
    }

    async fn list_with_delimiter(&self, _: Option<&Path>) -> Result<ListResult> {
        unreachable!("the log lists no folders")
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        unreachable!("the log copies nothing")
    }
}
