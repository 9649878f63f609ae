//! Reads the log that Spark's streaming file sink keeps beside its Parquet files.
//!
//! Failed and running tasks leave files there too, so only those in the log count. It has a file
//! for each batch, and now and then one that repeats all before it:
//!
//! ```text
//! _spark_metadata/9.compact    v1
//! _spark_metadata/10           {"path":"s3a://bucket/out/day=1/part-0.parquet","action":"add",..}
//! ```

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use hashbrown::{HashMap, HashSet};
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStoreExt};
use percent_encoding::percent_decode_str;
use photic_store::Location;
use serde_json::Value;

use crate::error::Fault;
use crate::listing::FOOTERS_AHEAD;
use crate::{Error, Result};

/// The folder that holds the log.
pub const SINK_LOG: &str = "_spark_metadata";

const REMEDY: &str = "restore it, or move _spark_metadata away to read every file that is there";

/// One file of a log.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Batch {
    number: u64,
    is_compact: bool,
    path: Path,
}

/// `files`, less those that are in a sink's folder and not in its log.
pub(super) async fn without_uncommitted(
    location: &Location,
    mut files: Vec<ObjectMeta>,
) -> Result<Vec<ObjectMeta>> {
    let mut sinks = BTreeMap::<Path, Vec<Batch>>::new();
    for path in files.iter().map(|file| &file.location) {
        let log = path.parent().filter(|log| log.filename() == Some(SINK_LOG));
        let Some(sink) = log.and_then(|log| log.parent()) else { continue };
        if sink.prefix_matches(location.root()) && !is_hidden(&sink, location.root()) {
            sinks.entry(sink).or_default().extend(Batch::at(path));
        }
    }
    for (sink, batches) in sinks {
        let committed = committed(location, &sink, batches, &files).await?;
        files.retain(|it| !it.location.prefix_matches(&sink) || committed.contains(&it.location));
    }
    Ok(files)
}

/// Those of `files` that the log of `sink` has.
async fn committed(
    location: &Location,
    sink: &Path,
    mut batches: Vec<Batch>,
    files: &[ObjectMeta],
) -> Result<HashSet<Path>> {
    batches.sort_unstable();
    let compact = batches.iter().rposition(|batch| batch.is_compact);
    let first = compact.map_or(0, |at| batches[at].number);
    batches.drain(..compact.unwrap_or(0));
    if let Some((gap, _)) = (first..=u64::MAX).zip(&batches).find(|(next, it)| it.number != *next) {
        let file = location.describe(&sink.clone().join(SINK_LOG).join(gap.to_string()));
        return Err(Error::UnfitFile { file, cause: "is missing".into(), remedy: REMEDY });
    }
    let reads = stream::iter(batches).map(|batch| batch.read(location)).buffered(FOOTERS_AHEAD);
    let logged: Vec<String> = reads.try_concat().await?;

    let mut listed = HashMap::new();
    for path in files.iter().map(|file| &file.location) {
        listed.extend(path.prefix_match(sink).map(|parts| (Path::from_iter(parts), path)));
    }
    let listed: HashMap<_, _> =
        listed.iter().map(|(below, &path)| (below.as_ref(), path)).collect();
    // The log has whole URIs, which are stale if the folder was copied. So their ends are matched.
    let find = |uri: &String| {
        let found = uri.match_indices('/').find_map(|(at, _)| listed.get(&uri[at + 1..]));
        found.map(|&path| path.clone()).ok_or_else(|| Error::UnfitFile {
            file: uri.clone(),
            cause: format!("was committed by a stream, but is not in {}", location.describe(sink)),
            remedy: REMEDY,
        })
    };
    logged.iter().map(find).collect()
}

impl Batch {
    fn at(path: &Path) -> Option<Self> {
        let name = path.filename()?;
        let compact = name.strip_suffix(".compact");
        let number = compact.unwrap_or(name).parse().ok()?;
        Some(Self { number, is_compact: compact.is_some(), path: path.clone() })
    }

    /// The URIs of the files that it adds, decoded.
    async fn read(self, location: &Location) -> Result<Vec<String>> {
        let file = location.describe(&self.path);
        let bytes = async { location.store().get(&self.path).await?.bytes().await };
        let bytes = bytes.await.map_err(|cause| Fault::from(cause).in_file(&file))?;
        let cause = "is not a batch of a stream's log that Photic knows";
        parse(&bytes).ok_or_else(|| Error::UnfitFile { file, cause: cause.into(), remedy: REMEDY })
    }
}

fn parse(batch: &[u8]) -> Option<Vec<String>> {
    let mut lines = str::from_utf8(batch).ok()?.lines();
    lines.next().filter(|&version| version == "v1")?;
    let added = |line| {
        let entry = serde_json::from_str::<Value>(line).ok().filter(|it| it["action"] == "add")?;
        Some(percent_decode_str(entry["path"].as_str()?).decode_utf8().ok()?.into_owned())
    };
    lines.map(added).collect()
}

/// Whether a file below `root` is no part of its data. As in Spark, `_day=1` is a partition like any other.
pub fn is_hidden(path: &Path, root: &Path) -> bool {
    path.prefix_match(root).into_iter().flatten().any(|part| {
        let name = part.as_ref();
        name.starts_with('.') || name.starts_with('_') && !name.contains('=')
    })
}
