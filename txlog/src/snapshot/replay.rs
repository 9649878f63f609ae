//! Works out which files are live: those whose last mention is an `add`.
//!
//! Commits are few, and what they mention goes in a map. The checkpoint may be huge, so it stays in
//! Arrow and is only filtered by that map.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::datatypes::Int64Type;
use futures::future::try_join_all;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};

use super::checksum::Totals;
use super::chunk::{self, Chunk};
use super::recent::{Action, Recent};
use crate::actions::{BATCH_ROWS, Columns, CommitFile, REMOVE_SCHEMA, SMALL_ADD_MEMBERS};
use crate::checkpoint::{Checkpoint, Group};
use crate::{Log, Result};

/// Rows of a checkpoint in one task. Each task finds its place and decodes the dictionaries anew,
/// so it is worth several batches; a million files still make 16 tasks.
const CHUNK_ROWS: usize = 8 * BATCH_ROWS;

/// Row groups fetched at once. Each takes a few requests, which may be megabytes long.
const CONCURRENT_GROUPS: usize = 32;

/// The live files: the checkpoint's in its own order, and then the commits' in theirs.
pub(crate) async fn live_files(
    log: &Log,
    checkpoint: Option<&Checkpoint>,
    commits: &[CommitFile],
) -> Result<Vec<Chunk>> {
    let Replay { groups, recent } = Replay::of(log, checkpoint, commits).await?;
    let reads: Vec<_> = groups.iter().map(|group| survivors(log, group, &recent).boxed()).collect();
    let old: Vec<_> = stream::iter(reads).buffered(CONCURRENT_GROUPS).try_collect().await?;
    Ok(old.into_iter().flatten().chain(recent.adds.iter().cloned()).collect())
}

/// What `commits` make of the live files `old`, and which of each old chunk's they keep.
pub(crate) async fn advance(
    log: &Log,
    old: &[Chunk],
    commits: &[CommitFile],
) -> Result<(Vec<Chunk>, Vec<BooleanArray>)> {
    let recent = Recent::of(log, commits.to_vec()).await?;
    let sift = |chunk: &Chunk| {
        let (chunk, recent) = (chunk.clone(), recent.clone());
        log.workers().run(chunk.len(), move || {
            // A table that is refreshed once will be again, so its paths are worth keeping.
            if !recent.is_empty() {
                chunk.paths()?;
            }
            recent.spared_in(&chunk).map(|kept| (chunk.filter(&kept), kept))
        })
    };
    let sifting: Vec<_> = old.iter().map(sift).collect();
    let (mut chunks, kept): (Vec<_>, _) = try_join_all(sifting).await?.into_iter().unzip();
    chunks.extend(recent.adds.iter().cloned());
    Ok((chunks, kept))
}

/// Live files or tombstones, with every member that a checkpoint keeps.
#[derive(Debug)]
pub(crate) enum FileBatch {
    /// In [`ADD_SCHEMA`](crate::actions::ADD_SCHEMA).
    Adds(RecordBatch),
    /// In [`REMOVE_SCHEMA`].
    Removes(RecordBatch),
}

impl FileBatch {
    pub(crate) fn totals(&self) -> Totals {
        let Self::Adds(adds) = self else { return Totals::default() };
        let bytes = arrow::compute::sum(adds["size"].as_primitive::<Int64Type>()).unwrap_or(0);
        Totals { files: adds.num_rows() as i64, bytes }
    }
}

/// The row groups of a checkpoint, and what the commits after it did.
pub(crate) struct Replay {
    pub(crate) groups: Vec<Group>,
    recent: Arc<Recent>,
}

impl Replay {
    pub(crate) async fn of(
        log: &Log,
        checkpoint: Option<&Checkpoint>,
        commits: &[CommitFile],
    ) -> Result<Self> {
        let Some(checkpoint) = checkpoint else {
            return Ok(Self { groups: vec![], recent: Recent::of(log, commits.to_vec()).await? });
        };
        let texts = checkpoint.open(log).await?.text.iter().chain(commits).cloned().collect();
        let (groups, recent) = futures::try_join!(checkpoint.groups(log), Recent::of(log, texts))?;
        Ok(Self { groups, recent })
    }

    /// Every live file and tombstone, oldest first, holding one row group at a time.
    pub(crate) fn into_actions(self) -> BoxStream<'static, Result<FileBatch>> {
        let Self { groups, recent } = self;
        let adds = recent.adds.clone().into_iter().flat_map(Chunk::into_batches);
        let removes = recent.removes.clone().into_iter().map(tombstones);
        let newest = adds.map(|adds| adds.map(FileBatch::Adds)).chain(removes.map(Ok));
        let old = stream::iter(groups).then(move |group| group_actions(group, recent.clone()));
        old.try_flatten().chain(stream::iter(newest)).boxed()
    }

    /// How many actions the commits leave standing.
    pub(crate) fn new_actions(&self) -> usize {
        let adds = self.recent.adds.iter().map(Chunk::len);
        adds.chain(self.recent.removes.iter().map(Columns::len)).sum()
    }

    /// The totals of a row group's adds, if it has only files, none of which a commit has overruled,
    /// and no tombstone as old as `cutoff`.
    pub(crate) async fn if_intact(
        &self,
        log: &Log,
        group: &Group,
        cutoff: Option<i64>,
    ) -> Result<Option<Totals>> {
        let paths = group.fetch(&group.leaves(&["add", "path"])).await?;
        let members = chunk::member_leaves(group, "add", &SMALL_ADD_MEMBERS);
        let (mut totals, mut rows) = (Totals::default(), 0);
        if !members.is_empty() {
            let members = group.fetch(&members).await?;
            for chunk in decode_all(log, &members, &paths, &self.recent).await? {
                (totals, rows) = (totals + Totals::of(&chunk.adds), rows + chunk.len());
            }
        }
        for removes in standing_removes(group, self.recent.clone()).await? {
            let removes = removes?;
            let times = removes.numbers("deletionTimestamp").into_iter().flatten();
            rows += times.filter(|&time| time > cutoff).count();
        }
        Ok((rows == group.rows()).then_some(totals))
    }
}

/// The adds in a row group of the checkpoint that no commit has overruled.
async fn survivors(log: &Log, group: &Group, recent: &Arc<Recent>) -> Result<Vec<Chunk>> {
    let Some((members, stats)) = fetch_adds(group).await? else { return Ok(Vec::new()) };
    decode_all(log, &members, &stats, recent).await
}

async fn decode_all(
    log: &Log,
    members: &Group,
    stats: &Group,
    recent: &Arc<Recent>,
) -> Result<Vec<Chunk>> {
    let decode = |rows: Range<usize>| {
        let (members, stats, recent) = (members.clone(), stats.clone(), recent.clone());
        log.workers().run(rows.len(), move || decode_survivors(&members, stats, rows, &recent))
    };
    let tasks: Vec<_> = ranges(members).map(decode).collect();
    try_join_all(tasks).await
}

fn decode_survivors(
    members: &Group,
    stats: Group,
    rows: Range<usize>,
    recent: &Recent,
) -> Result<Chunk> {
    let chunk = Chunk::decode(members, stats, rows)?;
    Ok(chunk.filter(&recent.spared_in(&chunk)?))
}

async fn group_actions(
    group: Group,
    recent: Arc<Recent>,
) -> Result<BoxStream<'static, Result<FileBatch>>> {
    let (adds, removes) =
        futures::try_join!(fetch_adds(&group), standing_removes(&group, recent.clone()))?;
    let removes = removes.map(|removes| removes.map(tombstones));
    let chunks = ranges(&group).filter_map(move |rows| {
        let (members, stats) = adds.as_ref()?;
        Some(decode_survivors(members, stats.clone(), rows, &recent))
    });
    let adds = stream::iter(chunks).map_ok(|chunk| stream::iter(chunk.into_batches()));
    Ok(adds.try_flatten().map_ok(FileBatch::Adds).chain(stream::iter(removes)).boxed())
}

async fn standing_removes(
    group: &Group,
    recent: Arc<Recent>,
) -> Result<impl Iterator<Item = Result<Columns>> + use<>> {
    let leaves = chunk::member_leaves(group, "remove", &REMOVE_SCHEMA);
    let rows = group.select((!leaves.is_empty()).then(|| 0..group.rows()));
    let group = group.fetch(&leaves).await?;
    Ok(group.read(&leaves, rows, BATCH_ROWS)?.map(move |batch| {
        let present = chunk::present(&batch?, &REMOVE_SCHEMA);
        let (removes, _) = present.map_err(|cause| group.corrupt(cause))?;
        Ok(removes.filter(&recent.spared(removes.paths(), &removes, Action::Remove)))
    }))
}

/// The small members of a row group's adds, and apart from them the others, which are kept longer.
async fn fetch_adds(group: &Group) -> Result<Option<(Group, Group)>> {
    let members = chunk::member_leaves(group, "add", &SMALL_ADD_MEMBERS);
    let paths = group.leaves(&["add", "path"]);
    if members.is_empty() {
        let has_paths = !group.leaves_in_use(&["add", "path"]).is_empty();
        return if has_paths { Err(group.corrupt("a file has no size")) } else { Ok(None) };
    }
    let others = [paths, chunk::statistics_leaves(group, None)].concat();
    Ok(Some(futures::try_join!(group.fetch(&members), group.fetch(&others))?))
}

fn ranges(group: &Group) -> impl Iterator<Item = Range<usize>> + use<> {
    let rows = group.rows();
    (0..rows).step_by(CHUNK_ROWS).map(move |start| start..rows.min(start + CHUNK_ROWS))
}

fn tombstones(removes: Columns) -> FileBatch {
    let batch = removes.to_batch(&REMOVE_SCHEMA, &[]);
    FileBatch::Removes(batch.expect("the columns are members of a remove"))
}
