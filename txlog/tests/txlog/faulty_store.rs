//! A store whose puts fail as a script says.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex};

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::*;

/// What happens to one put.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Fault {
    /// Nothing.
    Spared,
    /// It fails and writes nothing.
    Dropped,
    /// It writes, and then reports failure.
    Unacknowledged,
    /// It reports failure, and writes just before the next put.
    Late,
    /// It reports a denial, which was the answer to its own retry, and writes just before the next put.
    DeniedRetry,
    /// Another writer commits this text just before it.
    Beaten(&'static str),
    /// The store has no put-if-absent.
    Unconditional,
    /// The store takes put-if-absent for a plain put.
    Overwriting,
    /// Every file of the store is deleted just before it.
    Emptied,
}

#[derive(Debug)]
pub(crate) struct FaultyStore {
    inner: Arc<dyn ObjectStore>,
    faults: Mutex<VecDeque<Fault>>,
    in_flight: Mutex<Option<(Path, PutPayload)>>,
}

impl FaultyStore {
    pub(crate) fn new(inner: Arc<dyn ObjectStore>, faults: &[Fault]) -> Self {
        Self { inner, faults: Mutex::new(faults.to_vec().into()), in_flight: Mutex::default() }
    }
}

impl fmt::Display for FaultyStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("FaultyStore")
    }
}

#[async_trait::async_trait]
impl ObjectStore for FaultyStore {
    async fn put_opts(&self, at: &Path, data: PutPayload, how: PutOptions) -> Result<PutResult> {
        let in_flight = self.in_flight.lock().unwrap().take();
        if let Some((at, data)) = in_flight {
            self.inner.put_opts(&at, data, how.clone()).await?;
        }
        let fault = self.faults.lock().unwrap().pop_front();
        match fault {
            None | Some(Fault::Spared) => return self.inner.put_opts(at, data, how).await,
            Some(Fault::Beaten(text)) => {
                self.inner.put(at, text.into()).await?;
                return self.inner.put_opts(at, data, how).await;
            }
            Some(Fault::Unconditional) => return Err(Error::NotSupported { source: "no".into() }),
            Some(Fault::Overwriting) => return self.inner.put(at, data).await,
            Some(Fault::Emptied) => {
                let all = self.inner.list(None).map_ok(|file| file.location).boxed();
                self.inner.delete_stream(all).try_collect::<Vec<_>>().await?;
                return self.inner.put_opts(at, data, how).await;
            }
            Some(Fault::Unacknowledged) => drop(self.inner.put_opts(at, data, how).await?),
            Some(Fault::Late) => *self.in_flight.lock().unwrap() = Some((at.clone(), data)),
            Some(Fault::DeniedRetry) => {
                *self.in_flight.lock().unwrap() = Some((at.clone(), data));
                return Err(Error::PermissionDenied { path: at.to_string(), source: "403".into() });
            }
            Some(Fault::Dropped) => {}
        }
        Err(Error::Generic { store: "faulty", source: "timed out".into() })
    }

    async fn put_multipart_opts(
        &self,
        at: &Path,
        how: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.inner.put_multipart_opts(at, how).await
    }

    async fn get_opts(&self, at: &Path, how: GetOptions) -> Result<GetResult> {
        self.inner.get_opts(at, how).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.inner.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.inner.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.inner.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, how: CopyOptions) -> Result<()> {
        self.inner.copy_opts(from, to, how).await
    }
}
