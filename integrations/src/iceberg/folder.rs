//! A table's `metadata` folder.

use std::collections::HashSet;
use std::future::ready;
use std::time::SystemTime;

use futures::{StreamExt, TryStreamExt};
use photic::object_store::path::Path;
use photic::object_store::{Error, ObjectMeta, ObjectStoreExt};
use photic::{Location, Version};
use serde_json::Value;

use super::Fault;

/// How the names of manifest lists and of manifests start.
pub(super) const LIST: &str = "list-";
pub(super) const MANIFEST: &str = "files-";

const HINT: &str = "version-hint.text";
const METADATA: &str = ".metadata.json";

pub(super) struct Folder<'a> {
    table: &'a Location,
    path: Path,
}

impl<'a> Folder<'a> {
    pub(super) fn of(table: &'a Location) -> Self {
        Self { table, path: table.root().clone().join("metadata") }
    }

    /// How Iceberg names the file.
    pub(super) fn describe(&self, name: &str) -> String {
        self.table.describe(&self.path.clone().join(name))
    }

    pub(super) async fn get(&self, name: &str) -> Result<Option<Vec<u8>>, Fault> {
        let path = self.path.clone().join(name);
        match async { self.table.store().get(&path).await?.bytes().await }.await {
            Err(Error::NotFound { .. }) => Ok(None),
            bytes => Ok(Some(bytes?.into())),
        }
    }

    pub(super) async fn put(&self, name: &str, bytes: Vec<u8>) -> Result<(), Fault> {
        self.table.store().put(&self.path.clone().join(name), bytes.into()).await?;
        Ok(())
    }

    /// The version that the hint names and its metadata, if both can be read.
    pub(super) async fn newest(&self) -> Result<Option<(Version, Value)>, Fault> {
        let hint = self.get(HINT).await?.and_then(|text| serde_json::from_slice(&text).ok());
        let Some(version) = hint else { return Ok(None) };
        let text = self.get(&format!("v{version}{METADATA}")).await?;
        Ok(text.and_then(|text| Some((version, serde_json::from_slice(&text).ok()?))))
    }

    /// Any two conversions of a version have the same rows, so either may win.
    pub(super) async fn publish(&self, version: Version, metadata: &Value) -> Result<(), Fault> {
        self.put(&format!("v{version}{METADATA}"), metadata.to_string().into()).await?;
        self.put(HINT, version.to_string().into()).await
    }

    /// Returns whether there was one.
    pub(super) async fn remove_hint(&self) -> Result<bool, Fault> {
        let exists = self.get(HINT).await?.is_some();
        if exists {
            self.table.store().delete(&self.path.clone().join(HINT)).await?;
        }
        Ok(exists)
    }

    /// Deletes our own files from before `cutoff`, but for those `in_use`.
    pub(super) async fn sweep(
        &self,
        cutoff: SystemTime,
        in_use: HashSet<&str>,
    ) -> Result<(), Fault> {
        let is_unused = |file: &ObjectMeta| {
            let name = file.location.filename().unwrap_or_default();
            let is_ours = name.starts_with(LIST)
                || name.starts_with(MANIFEST)
                || name.starts_with('v') && name.ends_with(METADATA);
            is_ours && !in_use.contains(name) && SystemTime::from(file.last_modified) < cutoff
        };
        let store = self.table.store();
        let unused = store.list(Some(&self.path)).try_filter(|file| ready(is_unused(file)));
        let paths: Vec<_> = unused.map_ok(|file| file.location).try_collect().await?;
        // Another writer may be deleting them too, and what stays is found again.
        store.delete_stream(futures::stream::iter(paths).map(Ok).boxed()).count().await;
        Ok(())
    }
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}
