//! Reads checkpoints: the whole state of a table at one version.
//!
//! A classic checkpoint is one Parquet file or several. A V2 one is a single file, Parquet or JSON,
//! that may leave its adds and removes to *sidecars*; it may also go by a classic name.
//!
//! Opening one reads only the few actions that define the table. Its files wait for a reader.

use std::sync::Arc;

use arrow::array::{Array, StructArray};
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use object_store::path::{Path, PathPart};
use object_store::{ObjectMeta, ObjectStoreExt};
use percent_encoding::percent_decode_str;
use tokio::sync::OnceCell;

use super::part::{Group, Part};
use crate::actions::{BATCH_ROWS, CONCURRENT_READS, CommitFile, Json, Sidecar, TableAction};
use crate::paths::LocationExt;
use crate::{Error, Log, Result, Version};

/// Each action that is not about a file, with a member that it always has.
const TABLE_ACTIONS: [[&str; 2]; 5] = [
    ["protocol", "minReaderVersion"],
    ["metaData", "id"],
    ["txn", "appId"],
    ["domainMetadata", "domain"],
    ["sidecar", "path"],
];

/// A checkpoint that a listing found whole. Clones share what has been read of it.
#[derive(Debug, Clone)]
pub(crate) struct Checkpoint {
    pub(crate) version: Version,
    pub(crate) files: Arc<[ObjectMeta]>,
    opened: Arc<OnceCell<Opened>>,
}

/// What a checkpoint's own files hold.
#[derive(Debug)]
pub(crate) struct Opened {
    pub(crate) actions: Vec<TableAction>,
    /// The file, if it is JSON.
    pub(crate) text: Option<CommitFile>,
    groups: Vec<Group>,
}

impl Checkpoint {
    pub(crate) fn new(version: Version, files: impl IntoIterator<Item = ObjectMeta>) -> Self {
        Self { version, files: files.into_iter().collect(), opened: Arc::default() }
    }

    pub(crate) async fn open(&self, log: &Log) -> Result<&Opened> {
        self.opened.get_or_try_init(|| self.read(log)).await
    }

    /// Every row group that may hold adds or removes, with no bytes at hand.
    pub(crate) async fn groups(&self, log: &Log) -> Result<Vec<Group>> {
        let Opened { actions, groups, .. } = self.open(log).await?;
        let sidecars = sidecars(log, actions)?;
        let open = |(path, size)| async move { Part::open(log.location(), &path, size).await };
        let sidecars = all(sidecars.into_iter().map(|it| open(it).boxed()).collect())
            .await?
            .into_iter()
            .flat_map(Part::groups);
        Ok(groups.iter().cloned().chain(sidecars).collect())
    }

    /// The files that it leaves its adds and removes to.
    pub(crate) async fn sidecars(&self, log: &Log) -> Result<Vec<Path>> {
        let all = sidecars(log, &self.open(log).await?.actions)?;
        Ok(all.into_iter().map(|(path, _)| path).collect())
    }

    async fn read(&self, log: &Log) -> Result<Opened> {
        let location = log.location();
        if let [ObjectMeta { location: path, .. }] = &self.files[..]
            && path.extension() == Some("json")
        {
            let text = async { location.store().get(path).await?.bytes().await }.await;
            let text = text.map_err(|cause| location.storage_error("read", path, cause))?;
            let text = CommitFile::at(log, path, self.version, text);
            return Ok(Opened { actions: text.actions()?, text: Some(text), groups: Vec::new() });
        }
        let parts = self.files.iter().map(|file| Part::open(location, &file.location, file.size));
        let parts = all(parts.map(FutureExt::boxed).collect()).await?;
        let groups: Vec<_> = parts.into_iter().flat_map(Part::groups).collect();
        let actions = all(groups.iter().map(|group| table_actions(log, group).boxed()).collect());
        Ok(Opened { actions: actions.await?.into_iter().flatten().collect(), text: None, groups })
    }
}

/// The outcomes of `reads`, in order, with many of them under way at once.
async fn all<T>(reads: Vec<BoxFuture<'_, Result<T>>>) -> Result<Vec<T>> {
    stream::iter(reads).buffered(CONCURRENT_READS).try_collect().await
}

/// Each one's path and size. It is always in the table's own `_sidecars`, however that is spelt.
fn sidecars(log: &Log, actions: &[TableAction]) -> Result<Vec<(Path, u64)>> {
    let locate = |sidecar: &Sidecar| {
        let name = percent_decode_str(&sidecar.path).decode_utf8_lossy();
        let name = PathPart::parse(name.rsplit('/').next().unwrap_or_default());
        let place = || format!("the sidecar `{}` of {}", sidecar.path, log.location());
        let name = name.map_err(|cause| Error::corrupt(place(), cause))?;
        Ok((log.sidecar_folder().join(name), sidecar.size_in_bytes))
    };
    actions.iter().filter_map(|action| action.sidecar.as_ref()).map(locate).collect()
}

async fn table_actions(log: &Log, group: &Group) -> Result<Vec<TableAction>> {
    let leaves = TABLE_ACTIONS.iter().flat_map(|&[action, _]| group.leaves_in_use(&[action]));
    let group = group.fetch(&leaves.collect::<Vec<_>>()).await?;
    let decode = |group: Group| {
        let kinds = TABLE_ACTIONS.iter().map(|kind| actions_of_kind(&group, kind));
        Ok(kinds.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    };
    log.workers().run(group.rows(), move || decode(group)).await
}

/// These are a few rows among perhaps a million, so one column finds them before all are decoded.
fn actions_of_kind(group: &Group, kind: &[&str; 2]) -> Result<Vec<TableAction>> {
    let leaves = group.leaves_in_use(&kind[..1]);
    let Some(&first) = leaves.first() else { return Ok(Vec::new()) };
    let marker = group.leaves(kind).first().copied().unwrap_or(first);
    let (mut rows, mut start) = (Vec::new(), 0);
    for batch in group.read(&[marker], group.select(Some(0..group.rows())), BATCH_ROWS)? {
        let batch = batch?;
        let found = batch.columns().first().ok_or_else(|| group.corrupt("an action is empty"))?;
        match found.nulls() {
            Some(nulls) => rows.extend(nulls.valid_indices().map(|row| start + row)),
            None => rows.extend(start..start + found.len()),
        }
        start += found.len();
    }
    let mut actions = Vec::new();
    let rows = group.select(rows.into_iter().map(|row| row..row + 1));
    for batch in group.read(&leaves, rows, BATCH_ROWS)? {
        let lines = StructArray::from(batch?);
        for row in 0..lines.len() {
            actions.push(Json(&lines, row).parse().map_err(|cause| group.corrupt(cause))?);
        }
    }
    Ok(actions)
}
