//! Reads commits: one JSON action a line.

use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStoreExt;
use serde::Deserialize;

use crate::{Error, Log, Result, Version};

/// Commits fetched at once: more than the ten that writers usually leave between checkpoints.
const CONCURRENT_READS: usize = 32;

/// The text of one commit.
#[derive(Debug, Clone)]
pub(crate) struct CommitFile {
    pub(crate) version: Version,
    name: Arc<str>,
    pub(crate) text: Bytes,
}

impl CommitFile {
    pub(crate) fn new(log: &Log, version: Version, text: Bytes) -> Self {
        Self { version, name: log.location().describe(&log.commit_path(version)).into(), text }
    }

    pub(crate) async fn read(log: &Log, version: Version) -> Result<Self> {
        let (location, path) = (log.location(), log.commit_path(version));
        match async { location.store().get(&path).await?.bytes().await }.await {
            Ok(text) => Ok(Self::new(log, version, text)),
            Err(object_store::Error::NotFound { .. }) => {
                Err(Error::MissingCommit { location: location.to_string(), version })
            }
            Err(cause) => Err(location.storage_error("read", &path, cause)),
        }
    }

    /// Reads `versions`, oldest first.
    pub(crate) async fn read_all(
        log: &Log,
        versions: RangeInclusive<Version>,
    ) -> Result<Vec<Self>> {
        let reads = stream::iter(versions).map(|version| Self::read(log, version));
        reads.buffered(CONCURRENT_READS).try_collect().await
    }

    /// Parses each action as a `T`, which names the actions that the caller wants.
    pub(crate) fn actions<'a, T: Deserialize<'a>>(&'a self) -> Result<Vec<T>> {
        let actions = serde_json::Deserializer::from_slice(&self.text).into_iter();
        // The cause gives the line and column.
        let actions: Vec<T> =
            actions.collect::<Result<_, _>>().map_err(|cause| Error::corrupt(&self.name, cause))?;
        if actions.is_empty() {
            // What a crash leaves of a file that was never synced. Going on would hide its loss.
            return Err(Error::corrupt(&self.name, "the commit is empty"));
        }
        Ok(actions)
    }
}
