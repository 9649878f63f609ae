//! A table's `metadata` folder.

use std::collections::{BTreeSet, HashSet};
use std::future::ready;
use std::time::SystemTime;

use futures::{StreamExt, TryStreamExt, stream};
use photic::object_store::path::Path;
use photic::object_store::{Error, ObjectMeta, ObjectStoreExt, PutMode};
use photic::{Location, Version};

use crate::fault::Fault;
use crate::schemes;

/// How the names of manifest lists and of manifests start.
pub(super) const LIST: &str = "list-";
pub(super) const MANIFEST: &str = "files-";

pub(super) const WITHDRAWN: &str = "withdrawn.json";
const HINT: &str = "version-hint.text";
const METADATA: &str = ".metadata.json";

#[derive(Clone)]
pub(super) struct Folder<'a> {
    table: &'a Location,
    path: Path,
    /// For the URLs in the metadata.
    scheme: &'a str,
}

impl<'a> Folder<'a> {
    pub(super) fn of(table: &'a Location) -> Self {
        Self { table, path: table.root().clone().join("metadata"), scheme: table.url().scheme() }
    }

    /// Takes the scheme of `url` if it is this store's, since Iceberg knows a file by its URL.
    pub(super) fn spelt_like(self, url: &'a str) -> Self {
        let scheme = url.split_once("://").map(|(scheme, _)| scheme);
        let alias = scheme.filter(|it| schemes::canonical(it) == schemes::canonical(self.scheme));
        Self { scheme: alias.unwrap_or(self.scheme), ..self }
    }

    /// How Iceberg names any file of the table's store.
    pub(super) fn url_of(&self, path: &Path) -> String {
        let url = self.table.describe(path);
        url.split_once("://").map(|(_, rest)| format!("{}://{rest}", self.scheme)).unwrap_or(url)
    }

    /// How Iceberg names a file of this folder.
    pub(super) fn describe(&self, name: &str) -> String {
        self.url_of(&self.path_of(name))
    }

    pub(super) async fn get(&self, name: &str) -> Result<Option<Vec<u8>>, Fault> {
        let path = self.path_of(name);
        match async { self.table.store().get(&path).await?.bytes().await }.await {
            Err(Error::NotFound { .. }) => Ok(None),
            bytes => Ok(Some(bytes?.into())),
        }
    }

    pub(super) async fn put(&self, name: &str, bytes: Vec<u8>) -> Result<(), Fault> {
        self.table.store().put(&self.path_of(name), bytes.into()).await?;
        Ok(())
    }

    /// Returns what the file holds afterwards.
    pub(super) async fn put_if_absent(
        &self,
        name: &str,
        bytes: Vec<u8>,
    ) -> Result<Option<Vec<u8>>, Fault> {
        let (store, path) = (self.table.store(), self.path_of(name));
        match store.put_opts(&path, bytes.clone().into(), PutMode::Create.into()).await {
            Ok(_) => Ok(Some(bytes)),
            Err(Error::AlreadyExists { .. }) => self.get(name).await,
            Err(error) => Err(error.into()),
        }
    }

    /// The number and text of the metadata that Iceberg's Java reader would find.
    pub(super) async fn newest(&self) -> Result<Option<(Version, Vec<u8>)>, Fault> {
        if let Some(hint) = self.hint().await?
            && let Some(newest) = self.last_from(hint).await?
        {
            return Ok(Some(newest));
        }
        match self.numbers().await?.pop_last() {
            Some(last) => self.last_from(last).await,
            None => Ok(None),
        }
    }

    /// Makes the hint name `number`, or a later one whose writer's hint this may have overwritten.
    pub(super) async fn point_at(&self, mut number: Version) -> Result<(), Fault> {
        while self.hint().await? != Some(number) {
            self.put(HINT, number.to_string().into()).await?;
            let Some((later, _)) = self.last_from(number + 1).await? else { break };
            number = later;
        }
        Ok(())
    }

    /// Deletes the metadata with numbers below `end`, and a hint to it. Returns whether any was.
    pub(super) async fn remove_before(&self, end: Version) -> Result<bool, Fault> {
        // Oldest first, so that no reader counts up to one of them and stops there.
        let mut names: Vec<_> =
            self.numbers().await?.range(..end).copied().map(metadata_name).collect();
        if self.hint().await?.is_some_and(|hint| hint < end) {
            names.push(HINT.to_owned());
        }
        self.remove(names.iter().map(|name| self.path_of(name)).collect()).await?;
        Ok(!names.is_empty())
    }

    /// Deletes the metadata from which a reader could not count up to `number`.
    pub(super) async fn remove_stranded(&self, number: Version) -> Result<(), Fault> {
        let numbers = self.numbers().await?;
        match (0..number).rev().find(|it| !numbers.contains(it)) {
            Some(gap) if numbers.first() < Some(&gap) => self.remove_before(gap).await.map(drop),
            _ => Ok(()),
        }
    }

    /// Deletes our own files from before `cutoff`, but for those `in_use`.
    pub(super) async fn sweep(
        &self,
        cutoff: SystemTime,
        in_use: &HashSet<String>,
    ) -> Result<(), Fault> {
        let is_unused = |file: &ObjectMeta| {
            let name = file.location.filename().unwrap_or_default();
            let is_ours =
                name.starts_with(LIST) || name.starts_with(MANIFEST) || number_of(name).is_some();
            is_ours && !in_use.contains(name) && SystemTime::from(file.last_modified) < cutoff
        };
        let all = self.table.store().list(Some(&self.path));
        let unused = all.try_filter(|file| ready(is_unused(file))).map_ok(|file| file.location);
        let mut paths: Vec<Path> = unused.try_collect().await?;
        // Oldest first, so that a sweep that is cut short leaves no gap.
        paths.sort_by_key(|path| path.filename().and_then(number_of));
        self.remove(paths).await
    }

    fn path_of(&self, name: &str) -> Path {
        self.path.clone().join(name)
    }

    async fn hint(&self) -> Result<Option<Version>, Fault> {
        Ok(self.get(HINT).await?.and_then(|text| serde_json::from_slice(&text).ok()))
    }

    /// The last of the unbroken run of metadata files that starts at `first`.
    async fn last_from(&self, first: Version) -> Result<Option<(Version, Vec<u8>)>, Fault> {
        let mut last = None;
        for number in first..Version::MAX {
            let Some(text) = self.get(&metadata_name(number)).await? else { break };
            last = Some((number, text));
        }
        Ok(last)
    }

    async fn numbers(&self) -> Result<BTreeSet<Version>, Fault> {
        // Manifests and their lists sort before this.
        let files = self.table.store().list_with_offset(Some(&self.path), &self.path_of("v"));
        let number = |file: ObjectMeta| ready(Ok(file.location.filename().and_then(number_of)));
        Ok(files.try_filter_map(number).try_collect().await?)
    }

    async fn remove(&self, paths: Vec<Path>) -> Result<(), Fault> {
        let mut outcomes = self.table.store().delete_stream(stream::iter(paths).map(Ok).boxed());
        while let Some(outcome) = outcomes.next().await {
            match outcome {
                // Another writer may be deleting them too.
                Ok(_) | Err(Error::NotFound { .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}

pub(super) fn metadata_name(number: Version) -> String {
    format!("v{number}{METADATA}")
}

fn number_of(name: &str) -> Option<Version> {
    name.strip_prefix('v')?.strip_suffix(METADATA)?.parse().ok()
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}
