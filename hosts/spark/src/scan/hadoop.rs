//! Reads files through the session's Hadoop file systems, and so with whatever credentials those have.

use std::fmt;

use async_trait::async_trait;
use futures::stream::{self, BoxStream, StreamExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetRange, GetResult, GetResultPayload, ListResult,
    MultipartUpload, ObjectMeta, ObjectStore, PutMultipartOptions, PutOptions, PutPayload,
    PutResult, Result,
};

use crate::task::Task;

/// A store that only reads ranges. A file's path is the number by which the task knows it.
#[derive(Debug)]
pub(super) struct HadoopStore(pub(super) Task);

impl fmt::Display for HadoopStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Hadoop")
    }
}

fn failed(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    Error::Generic { store: "Hadoop", source: cause.into() }
}

fn refused<T>() -> Result<T> {
    Err(Error::NotSupported { source: "a scan only reads ranges of files".into() })
}

#[async_trait]
impl ObjectStore for HadoopStore {
    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        let Some(GetRange::Bounded(range)) = options.range else { return refused() };
        let (task, file) = (self.0.clone(), location.as_ref().parse().map_err(failed)?);
        let (offset, len) =
            (range.start as i64, (range.end - range.start).try_into().map_err(failed)?);
        let read = tokio::task::spawn_blocking(move || task.read_file(file, offset, len));
        let bytes = read.await.map_err(failed)?.map_err(failed)?;
        Ok(GetResult {
            payload: GetResultPayload::Stream(stream::iter([Ok(bytes.into())]).boxed()),
            meta: ObjectMeta {
                location: location.clone(),
                last_modified: Default::default(),
                size: range.end,
                e_tag: None,
                version: None,
            },
            range,
            attributes: Default::default(),
            extensions: Default::default(),
        })
    }

    async fn put_opts(&self, _: &Path, _: PutPayload, _: PutOptions) -> Result<PutResult> {
        refused()
    }

    async fn put_multipart_opts(
        &self,
        _: &Path,
        _: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        refused()
    }

    fn delete_stream(
        &self,
        _: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        stream::iter([refused()]).boxed()
    }

    fn list(&self, _: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        stream::iter([refused()]).boxed()
    }

    async fn list_with_delimiter(&self, _: Option<&Path>) -> Result<ListResult> {
        refused()
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        refused()
    }
}
