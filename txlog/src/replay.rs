//! Works out which files are live: those whose last mention is an `add`.
//!
//! A file is known by its path and its deletion vector together, so a commit changes a vector by
//! removing the old pair and adding the new. Commits are few, and what they mention goes in a map.
//! The checkpoint may be huge, so it stays in Arrow and is only filtered by that map.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use futures::future::try_join_all;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use hashbrown::HashMap;
use percent_encoding::percent_decode_str;

use crate::actions::{Add, FileAction, Remove};
use crate::checkpoint::Checkpoint;
use crate::checkpoint_part::Group;
use crate::chunk::{self, Chunk};
use crate::columns::{ADD_SCHEMA, BATCH_ROWS, Columns, REMOVE_SCHEMA};
use crate::commit_file::CommitFile;
use crate::deletion_vector::DeletionVector;
use crate::{Error, Location, Log, Result};

/// Rows of a checkpoint in one task. Each task finds its place and decodes the dictionaries anew,
/// so it is worth several batches; a million files still make 16 tasks.
const CHUNK_ROWS: usize = 8 * BATCH_ROWS;

/// Row groups fetched at once. Each takes a few requests, which may be megabytes long.
const CONCURRENT_GROUPS: usize = 32;

/// About the length of an add with statistics, to judge the work in a commit by.
const ACTION_BYTES: usize = 512;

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
        log.workers().run(rows.len(), move || recent.survivors(&members, stats, rows))
    };
    let tasks: Vec<_> = stretches(group).map(decode).collect();
    try_join_all(tasks).await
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
    let chunks = stretches(&group).filter_map(move |rows| {
        let (members, stats) = adds.as_ref()?;
        Some(recent.survivors(members, stats.clone(), rows))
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

fn stretches(group: &Group) -> impl Iterator<Item = Range<usize>> + use<> {
    let rows = group.rows();
    (0..rows).step_by(CHUNK_ROWS).map(move |start| start..rows.min(start + CHUNK_ROWS))
}

fn tombstones(removes: Columns) -> FileBatch {
    let batch = removes.to_batch(&REMOVE_SCHEMA, None);
    FileBatch::Removes(batch.expect("the columns are members of a remove"))
}

/// What is equal for all spellings of one path. Writers escape different characters, and may name
/// a file of the table by its whole URL.
pub(crate) fn identity<'a>(location: &Location, uri: &'a str) -> Cow<'a, [u8]> {
    let has_scheme = || {
        let end = uri.bytes().find(|byte| !byte.is_ascii_alphanumeric() && !b"+-.".contains(byte));
        end == Some(b':')
    };
    let is_plain = || memchr::memchr(b':', uri.as_bytes()).is_none() || !has_scheme();
    if (uri.starts_with(['/', '.']) || !is_plain())
        && let Ok(path) = location.resolve(uri)
    {
        let relative = path.as_ref().strip_prefix(location.root().as_ref());
        let relative = relative.and_then(|relative| relative.strip_prefix('/'));
        return Cow::Owned(relative.map_or_else(|| format!("/{path}"), str::to_owned).into_bytes());
    }
    match memchr::memchr(b'%', uri.as_bytes()) {
        Some(_) => percent_decode_str(uri).into(),
        None => uri.as_bytes().into(),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Add,
    Remove,
}

/// What some commits did.
struct Recent {
    location: Location,
    /// By the identity of a path.
    mentions: HashMap<Vec<u8>, Mention>,
    adds: Vec<Chunk>,
    removes: Vec<Columns>,
}

#[derive(Default)]
struct Mention {
    /// A path is live at most once, so an add overrules every earlier one, whatever its vector.
    was_added: bool,
    /// The id of each vector that the path was added or removed with.
    vectors: Vec<Option<String>>,
}

impl Mention {
    fn overrules(&self, earlier: Action, vector: impl FnOnce() -> Option<String>) -> bool {
        earlier == Action::Add && self.was_added || self.vectors.contains(&vector())
    }
}

impl Recent {
    async fn of(log: &Log, commits: Vec<CommitFile>) -> Result<Arc<Self>> {
        let files = commits.iter().map(|commit| commit.text.len()).sum::<usize>() / ACTION_BYTES;
        let (workers, log) = (log.workers(), log.clone());
        workers.run(files, move || Self::new(&log, &commits, files).map(Arc::new)).await
    }

    /// Goes from the newest commit to the oldest, so the first word on a file is the last.
    fn new(log: &Log, commits: &[CommitFile], files: usize) -> Result<Self> {
        let location = log.location();
        let mut mentions = HashMap::<_, Mention>::new();
        let mut stands = |action, uri: &str, vector: Option<&DeletionVector>| {
            let mention = mentions.entry(identity(location, uri).into_owned()).or_default();
            let vector = vector.map(DeletionVector::id);
            let stands = !mention.overrules(action, || vector.clone());
            mention.was_added |= action == Action::Add;
            if !mention.vectors.contains(&vector) {
                mention.vectors.push(vector);
            }
            stands
        };
        let (mut adds, mut removes): (Vec<Add>, Vec<Remove>) = Default::default();
        let parsed = log.workers().map(files, commits, |commit| commit.actions::<FileAction>());
        for commit in parsed.into_iter().rev() {
            // A commit's lines have no order, so its adds are taken to follow its removes.
            let mut removed = Vec::new();
            for FileAction { add, remove } in commit?.into_iter().rev() {
                let add =
                    add.filter(|it| stands(Action::Add, &it.path, it.deletion_vector.as_ref()));
                adds.extend(add);
                removed.extend(remove);
            }
            removed.retain(|it| stands(Action::Remove, &it.path, it.deletion_vector.as_ref()));
            removes.append(&mut removed);
        }
        adds.reverse();
        removes.reverse();
        let corrupt = |cause| Error::corrupt(location, cause);
        let adds = adds.chunks(CHUNK_ROWS).map(Chunk::of_adds);
        let removes = removes.chunks(BATCH_ROWS).map(Columns::of_removes);
        Ok(Self {
            location: location.clone(),
            mentions,
            adds: adds.collect::<Result<_, _>>().map_err(corrupt)?,
            removes: removes.collect::<Result<_, _>>().map_err(corrupt)?,
        })
    }

    /// Marks those of the `earlier` actions that these commits leave standing.
    fn spared(&self, earlier: &Columns, action: Action) -> BooleanArray {
        if self.mentions.is_empty() {
            return BooleanBuffer::new_set(earlier.len()).into();
        }
        let paths = earlier.paths();
        let is_spared = |row| {
            let mention = self.mentions.get(&*identity(&self.location, paths.value(row)));
            let vector = || earlier.vector(row).map(|vector| vector.id());
            !mention.is_some_and(|mention| mention.overrules(action, vector))
        };
        BooleanBuffer::collect_bool(earlier.len(), is_spared).into()
    }

    fn survivors(&self, members: &Group, stats: Group, rows: Range<usize>) -> Result<Chunk> {
        let chunk = Chunk::decode(members, stats, rows)?;
        Ok(chunk.filter(&self.spared(&chunk.adds, Action::Add)))
    }
}
