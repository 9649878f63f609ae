//! Works out which files are live: those whose last mention is an `add`.
//!
//! Commits are few, and what they mention goes in a map. The checkpoint may be huge, so it stays in
//! Arrow and is only filtered by that map.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use futures::future::try_join_all;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};

use super::chunk::{self, Chunk};
use super::recent::{Action, Recent};
use crate::actions::{ADD_SCHEMA, BATCH_ROWS, Columns, CommitFile, REMOVE_SCHEMA};
use crate::checkpoint::{Checkpoint, Group};
use crate::{Error, Log, Result};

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
    let (groups, recent) = prepare(log, checkpoint, commits).await?;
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
            let kept = recent.spared(&chunk.adds, Action::Add);
            (chunk.filter(&kept), kept)
        })
    };
    let sifting: Vec<_> = old.iter().map(sift).collect();
    let (mut chunks, kept): (Vec<_>, _) =
        futures::future::join_all(sifting).await.into_iter().unzip();
    chunks.extend(recent.adds.iter().cloned());
    Ok((chunks, kept))
}

/// Live files or tombstones, with every member that a checkpoint keeps.
#[derive(Debug)]
pub(crate) enum FileBatch {
    /// In [`ADD_SCHEMA`].
    Adds(RecordBatch),
    /// In [`REMOVE_SCHEMA`].
    Removes(RecordBatch),
}

/// Every live file and tombstone, oldest first, holding one row group of the checkpoint at a time.
pub(crate) fn file_actions<'a>(
    log: &'a Log,
    checkpoint: Option<&'a Checkpoint>,
    commits: &'a [CommitFile],
) -> BoxStream<'a, Result<FileBatch>> {
    let replay = async move {
        let (groups, recent) = prepare(log, checkpoint, commits).await?;
        let adds = recent.adds.clone().into_iter().flat_map(Chunk::into_batches);
        let removes = recent.removes.clone().into_iter().map(tombstones);
        let newest = adds.map(|adds| adds.map(FileBatch::Adds)).chain(removes.map(Ok));
        let old = stream::iter(groups).then(move |group| group_actions(group, recent.clone()));
        Ok::<_, Error>(old.try_flatten().chain(stream::iter(newest)))
    };
    stream::once(replay).try_flatten().boxed()
}

async fn prepare(
    log: &Log,
    checkpoint: Option<&Checkpoint>,
    commits: &[CommitFile],
) -> Result<(Vec<Group>, Arc<Recent>)> {
    let Some(checkpoint) = checkpoint else {
        return Ok((Vec::new(), Recent::of(log, commits.to_vec()).await?));
    };
    let texts = checkpoint.open(log).await?.text.iter().chain(commits).cloned().collect();
    futures::try_join!(checkpoint.groups(log), Recent::of(log, texts))
}

/// The adds in a row group of the checkpoint that no commit has overruled.
async fn survivors(log: &Log, group: &Group, recent: &Arc<Recent>) -> Result<Vec<Chunk>> {
    let Some((members, stats)) = fetch_adds(group).await? else { return Ok(Vec::new()) };
    let decode = |rows: Range<usize>| {
        let (members, stats, recent) = (members.clone(), stats.clone(), recent.clone());
        log.workers().run(rows.len(), move || decode_survivors(&members, stats, rows, &recent))
    };
    let tasks: Vec<_> = ranges(group).map(decode).collect();
    try_join_all(tasks).await
}

fn decode_survivors(
    members: &Group,
    stats: Group,
    rows: Range<usize>,
    recent: &Recent,
) -> Result<Chunk> {
    let chunk = Chunk::decode(members, stats, rows)?;
    Ok(chunk.filter(&recent.spared(&chunk.adds, Action::Add)))
}

async fn group_actions(
    group: Group,
    recent: Arc<Recent>,
) -> Result<BoxStream<'static, Result<FileBatch>>> {
    let leaves = chunk::member_leaves(&group, "remove", &REMOVE_SCHEMA);
    let (adds, removes) = futures::try_join!(fetch_adds(&group), group.fetch(&leaves))?;

    let rows = group.select((!leaves.is_empty()).then(|| 0..group.rows()));
    let newer = recent.clone();
    let removes = removes.read(&leaves, rows, BATCH_ROWS)?.map(move |batch| {
        let present = chunk::present(&batch?, &REMOVE_SCHEMA);
        let (removes, _) = present.map_err(|cause| removes.corrupt(cause))?;
        Ok(tombstones(removes.filter(&newer.spared(&removes, Action::Remove))))
    });
    let chunks = ranges(&group).filter_map(move |rows| {
        let (members, stats) = adds.as_ref()?;
        Some(decode_survivors(members, stats.clone(), rows, &recent))
    });
    let adds = stream::iter(chunks).map_ok(|chunk| stream::iter(chunk.into_batches()));
    Ok(adds.try_flatten().map_ok(FileBatch::Adds).chain(stream::iter(removes)).boxed())
}

/// The members of a row group's adds, and apart from them their statistics, which are kept longer.
async fn fetch_adds(group: &Group) -> Result<Option<(Group, Group)>> {
    let members = chunk::member_leaves(group, "add", &ADD_SCHEMA);
    if members.is_empty() {
        return Ok(None);
    }
    let stats = chunk::statistics_leaves(group, None);
    Ok(Some(futures::try_join!(group.fetch(&members), group.fetch(&stats))?))
}

fn ranges(group: &Group) -> impl Iterator<Item = Range<usize>> + use<> {
    let rows = group.rows();
    (0..rows).step_by(CHUNK_ROWS).map(move |start| start..rows.min(start + CHUNK_ROWS))
}

fn tombstones(removes: Columns) -> FileBatch {
    let batch = removes.to_batch(&REMOVE_SCHEMA, None);
    FileBatch::Removes(batch.expect("the columns are members of a remove"))
}
