//! Reads commits: one JSON action a line.

use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStoreExt;
use object_store::path::Path;
use serde::Deserialize;

use super::records::TableAction;
use crate::error::Cause;
use crate::paths::LocationExt;
use crate::{Error, Log, Result, Version};

/// Files of the log fetched at once: the most commits that writers leave between checkpoints.
pub(crate) const CONCURRENT_READS: usize = 100;

/// A long commit is parsed in pieces of about this length: some two thousand adds.
const PIECE_BYTES: usize = 1 << 20;

/// The longest action. One with the schema or statistics of 5,000 columns is under 1 MiB.
const MAX_LINE_BYTES: usize = 256 << 20;

/// The text of one commit, or of a checkpoint or a compacted log that is written like one.
#[derive(Debug, Clone)]
pub(crate) struct CommitFile {
    pub(crate) version: Version,
    /// Whether it stands for earlier versions too.
    pub(crate) is_compacted: bool,
    name: Arc<str>,
    pub(crate) text: Bytes,
}

impl CommitFile {
    pub(crate) fn new(log: &Log, version: Version, text: Bytes) -> Self {
        Self::at(log, &log.commit_path(version), version, text)
    }

    pub(crate) fn at(log: &Log, path: &Path, version: Version, text: Bytes) -> Self {
        Self { version, is_compacted: false, name: log.location().describe(path).into(), text }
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

    /// Reads the commit of one version, or the compacted log of several.
    pub(crate) async fn read_span(log: &Log, versions: RangeInclusive<Version>) -> Result<Self> {
        let (path, last) = (log.compacted_path(&versions), *versions.end());
        if *versions.start() == last {
            return Self::read(log, last).await;
        }
        let text = async { log.location().store().get(&path).await?.bytes().await }.await;
        let text = text.map_err(|cause| log.location().storage_error("read", &path, cause))?;
        Ok(Self { is_compacted: true, ..Self::at(log, &path, last, text) })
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
        self.each_action().collect()
    }

    /// [`actions`](Self::actions), parsed only as far as they are asked for.
    pub(crate) fn each_action<'a, T: Deserialize<'a>>(&'a self) -> impl Iterator<Item = Result<T>> {
        // What a crash leaves of a file that was never synced. Going on would hide its loss.
        let emptiness = self.text.trim_ascii().is_empty().then(|| self.corrupt("it is empty"));
        let excess =
            self.has_long_line().then(|| self.corrupt("a line is past the limit of 256 MiB"));
        let actions = serde_json::Deserializer::from_slice(&self.text).into_iter();
        // The cause gives the line and column.
        let actions = actions.map(|action| action.map_err(|cause| self.corrupt(cause)));
        emptiness.or(excess).map(Err).into_iter().chain(actions)
    }

    pub(crate) fn redefines_table(&self) -> Result<bool> {
        Ok(self.actions::<TableAction>()?.iter().any(|action| action.meta_data.is_some()))
    }

    pub(crate) fn lines(&self) -> usize {
        memchr::memchr_iter(b'\n', self.text.trim_ascii()).count() + 1
    }

    fn has_long_line(&self) -> bool {
        let mut rest = &self.text[..];
        while let Some(range) = rest.get(..=MAX_LINE_BYTES) {
            let Some(end) = memchr::memrchr(b'\n', range) else { return true };
            rest = &rest[end + 1..];
        }
        false
    }

    /// The text, cut between actions so that threads can share it.
    pub(crate) fn pieces(&self) -> impl Iterator<Item = Self> {
        let end_after = |start: usize| {
            let rest = self.text.get(start + PIECE_BYTES..).unwrap_or_default();
            memchr::memmem::find(rest, b"}\n{").map(|found| start + PIECE_BYTES + found + 2)
        };
        std::iter::successors(Some(0), move |&start| end_after(start)).map(move |start| {
            let text = self.text.slice(start..end_after(start).unwrap_or(self.text.len()));
            let name = match start {
                0 => self.name.clone(),
                _ => format!("{}, counting lines from byte {start}", self.name).into(),
            };
            Self { name, text, ..*self }
        })
    }

    pub(crate) fn corrupt(&self, cause: impl Into<Cause>) -> Error {
        Error::corrupt(&self.name, cause)
    }
}

pub(crate) fn commit_info(commit: &CommitFile) -> Result<serde_json::Value> {
    #[derive(serde::Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Line {
        commit_info: Option<serde_json::Value>,
    }
    let mut lines = commit.each_action::<Line>();
    let info = lines.find_map(|line| line.map(|line| line.commit_info).transpose());
    info.unwrap_or(Ok(serde_json::Value::Null))
}
