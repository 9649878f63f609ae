//! Shows a catalog-managed table's log as any other, so that nothing above needs to know.
//!
//! Each ratified commit appears under its usual name, and nothing of a later version appears at all.
//! To put a commit is to propose it to the catalog.

use std::fmt;
use std::future::ready;
use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use photic::object_store::path::Path;
use photic::object_store::{
    CopyOptions, Error as StoreError, GetOptions, GetResult, ListResult, MultipartUpload,
    ObjectMeta, ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use photic::{Error, ErrorKind, Location, Version};

use super::managed_log::{ManagedLog, Ratified};

#[derive(Clone)]
pub(super) struct ManagedStore(Arc<ManagedLog>);

type Items<T> = BoxStream<'static, Result<T>>;

impl ManagedStore {
    pub(super) fn over(log: ManagedLog) -> Location {
        log.files.clone().managed_through(Arc::new(Self(Arc::new(log))))
    }

    fn inner(&self) -> &Arc<dyn ObjectStore> {
        self.0.files.store()
    }

    /// The last version that a file of the log covers, and whether it is that version's commit.
    fn version_of(&self, path: &Path) -> Option<(Version, bool)> {
        let name = path.filename().filter(|name| *path == self.0.folder().join(*name))?;
        let numbers = name.split('.').take_while(|part| part.len() == 20);
        let version = numbers.map_while(|digits| digits.parse().ok()).last()?;
        Some((version, *path == self.0.published_path(version)))
    }

    /// A checkpoint or a compacted log may cover only published commits.
    async fn prepare_for(&self, path: &Path) -> Result<()> {
        match self.version_of(path) {
            Some((_, true)) => {
                Err(StoreError::NotSupported { source: "a commit is put whole".into() })
            }
            Some(_) if path.extension() != Some("crc") => self.0.publish().await.map_err(failed),
            _ => Ok(()),
        }
    }

    /// The files of a listing that began after the catalog said `ratified`, as the log's readers should see them.
    fn shown(
        &self,
        mut files: Vec<ObjectMeta>,
        ratified: &Ratified,
        after: Option<&Path>,
    ) -> Result<Vec<ObjectMeta>> {
        files.retain(|file| match self.version_of(&file.location) {
            Some((version, true)) if ratified.staged.contains_key(&version) => false,
            found => found.is_none_or(|(version, _)| Some(version) <= ratified.latest),
        });
        let is_listed = |path: &Path| after.is_none_or(|after| path > after);
        let staged = ratified.staged.iter().map(|(&version, file)| ObjectMeta {
            location: self.0.published_path(version),
            ..file.clone()
        });
        files.extend(staged.filter(|file| is_listed(&file.location)));
        files.sort_by(|a, b| a.location.cmp(&b.location));
        let last = ratified.latest.map(|version| self.0.published_path(version)).filter(is_listed);
        match last.filter(|last| !files.iter().any(|file| file.location == *last)) {
            Some(last) => {
                let cause =
                    format!("the catalog ratified {}, which is gone", self.0.files.describe(&last));
                Err(failed(Error::new(
                    ErrorKind::Storage,
                    format!("{cause}; put it back from _staged_commits"),
                )))
            }
            None => Ok(files),
        }
    }

    fn listing(&self, prefix: Option<&Path>, after: Option<&Path>) -> Items<ObjectMeta> {
        let (this, prefix, after) = (self.clone(), prefix.cloned(), after.cloned());
        let files = async move {
            let is_log = prefix.as_ref() == Some(&this.0.folder());
            let ratified = if is_log { Some(this.0.load().await.map_err(failed)?) } else { None };
            let files = match &after {
                Some(after) => this.inner().list_with_offset(prefix.as_ref(), after),
                None => this.inner().list(prefix.as_ref()),
            };
            let Some(ratified) = ratified else { return Ok(files) };
            let files = files
                .try_filter(|file| ready(!file.location.as_ref().contains("/_staged_commits/")));
            let files = this.shown(files.try_collect().await?, &ratified, after.as_ref())?;
            Ok(stream::iter(files).map(Ok).boxed())
        };
        files.try_flatten_stream().boxed()
    }
}

#[async_trait]
impl ObjectStore for ManagedStore {
    async fn put_opts(&self, at: &Path, bytes: PutPayload, how: PutOptions) -> Result<PutResult> {
        let Some((version, true)) = self.version_of(at) else {
            self.prepare_for(at).await?;
            return self.inner().put_opts(at, bytes, how).await;
        };
        let Err(error) = self.0.commit(version, bytes).await else {
            return Ok(PutResult { e_tag: None, version: None, extensions: Default::default() });
        };
        let path = at.to_string();
        Err(match error.kind() {
            ErrorKind::Conflict => StoreError::AlreadyExists { path, source: error.into() },
            ErrorKind::Storage | ErrorKind::OutcomeUnknown => failed(error),
            _ => StoreError::PermissionDenied { path, source: error.into() },
        })
    }

    async fn put_multipart_opts(
        &self,
        at: &Path,
        how: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.prepare_for(at).await?;
        self.inner().put_multipart_opts(at, how).await
    }

    async fn get_opts(&self, at: &Path, how: GetOptions) -> Result<GetResult> {
        let Some((version, is_commit)) = self.version_of(at) else {
            return self.inner().get_opts(at, how).await;
        };
        let mut ratified = self.0.known();
        if Some(version) > ratified.latest {
            ratified = self.0.load().await.map_err(failed)?;
        }
        if Some(version) > ratified.latest {
            return Err(StoreError::NotFound {
                path: at.to_string(),
                source: "it has not been ratified".into(),
            });
        }
        let staged = ratified.staged.get(&version).filter(|_| is_commit);
        let mut found =
            self.inner().get_opts(staged.map_or(at, |file| &file.location), how).await?;
        found.meta.location = at.clone();
        Ok(found)
    }

    fn delete_stream(&self, paths: Items<Path>) -> Items<Path> {
        self.inner().delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> Items<ObjectMeta> {
        self.listing(prefix, None)
    }

    fn list_with_offset(&self, prefix: Option<&Path>, offset: &Path) -> Items<ObjectMeta> {
        self.listing(prefix, Some(offset))
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        if prefix != Some(&self.0.folder()) {
            return self.inner().list_with_delimiter(prefix).await;
        }
        let ratified = self.0.load().await.map_err(failed)?;
        let mut listing = self.inner().list_with_delimiter(prefix).await?;
        listing.objects = self.shown(listing.objects, &ratified, None)?;
        Ok(listing)
    }

    async fn copy_opts(&self, from: &Path, to: &Path, how: CopyOptions) -> Result<()> {
        self.prepare_for(to).await?;
        self.inner().copy_opts(from, to, how).await
    }
}

fn failed(error: Error) -> StoreError {
    StoreError::Generic { store: "catalog", source: error.into() }
}

impl fmt::Display for ManagedStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the store of {}", self.0.name())
    }
}

impl fmt::Debug for ManagedStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
