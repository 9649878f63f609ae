//! CLONE: a new table with the rows of another, which nothing done to it can change.
//!
//! A shallow clone names its source's data files, and a deep one copies them. Either way the clone
//! writes and deletes only in its own folder.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use futures::{StreamExt, TryStreamExt, stream};
use object_store::buffered::BufWriter;
use object_store::path::Path;
use object_store::{ObjectStoreExt, PutPayload};
use photic_store::Location;
use photic_txlog::{Error as LogError, Files, Operation, Transaction};
use tokio::io::AsyncWrite;
use uuid::Uuid;

use super::{iceberg_compat, row_counts};
use crate::read::creation_marker;
use crate::write::{Counts, Definition, empty_location, live_rows};
use crate::{Error, ErrorKind, Result, Table, WriteMode, WriteOptions, Written};

/// Files that are copied at once. Each holds a few parts of its upload in memory.
const CONCURRENT_COPIES: usize = 4;
const CONCURRENT_PARTS: usize = 2;

const FORMATS: &str = "delta.universalFormat.enabledFormats";

/// How much of its source a clone has for itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CloneDepth {
    /// Only the log. It is made at once, and can be read until its source is vacuumed or dropped.
    Shallow,
    /// The data files too.
    Deep,
}

pub(super) async fn run(
    source: &Table,
    location: Location,
    depth: CloneDepth,
    mode: WriteMode,
    options: &WriteOptions,
) -> Result<Written> {
    let properties = options.definition.properties.clone();
    if options.definition != (Definition { properties, ..Definition::default() })
        || options.predicate.is_some()
        || !matches!(mode, WriteMode::ErrorIfExists | WriteMode::Replace)
    {
        let cause =
            "a clone is a new or replaced table, with its source's columns, layout and rules";
        return Err(Error::invalid(format!("{cause}; give it only properties")));
    }
    let (from, mut log) = (source.snapshot(), options.log_at(location.clone()));
    if depth == CloneDepth::Shallow {
        log = log.with_files_of(from.log());
    }
    let existing = match log.latest().await {
        Err(LogError::NotATable { .. }) => None,
        Ok(_) if mode == WriteMode::ErrorIfExists => {
            return Err(LogError::TableExists { location: location.to_string() }.into());
        }
        found => Some(found?),
    };
    let mut transaction = Transaction::clone_of(from, &log, existing.as_ref())?;
    let wants_hudi = from.metadata().wants_hudi_timeline();
    if wants_hudi && depth == CloneDepth::Shallow {
        // Hudi's readers look only in the table's own folder.
        match from.metadata().wants_iceberg_metadata() {
            true => transaction.set_property(FORMATS, "iceberg")?,
            false => transaction.unset_property(FORMATS)?,
        }
    }
    options
        .definition
        .properties
        .iter()
        .try_for_each(|(key, it)| transaction.set_property(key, it))?;
    options.check_converter(&[transaction.metadata()])?;
    iceberg_compat::check(source, &transaction).await?;
    if existing.is_none() {
        empty_location::check(&location).await?;
    }

    let (files, id) = (from.files().await?, Uuid::new_v4());
    let tail = match transaction.hudi_instant().filter(|_| wants_hudi) {
        Some(instant) => format!("{id}{}", instant.ending().await?),
        None => id.to_string(),
    };
    let name = |file| Ok(copy_name(from.location(), &files.path(file)?, file, &tail));
    let copied = if depth == CloneDepth::Deep { files.len() } else { 0 };
    let names = (0..copied).map(name).collect::<Result<Vec<_>>>()?;
    let paths = names.iter().map(|name| Path::parse(format!("{}/{name}", location.root())));
    let mut paths = paths.collect::<Result<Vec<_>, _>>().map_err(Error::wrap)?;
    let marker = existing.is_none().then(|| creation_marker::path(location.root(), id));
    let counts = Counts {
        inserted: (0..files.len()).filter_map(|file| live_rows(&files, file)).sum(),
        files_added: files.len(),
        ..Counts::default()
    };
    let outcome = async {
        if let Some(marker) = marker.as_ref().filter(|_| copied > 0) {
            let put = location.store().put(marker, PutPayload::new()).await;
            put.map_err(|cause| failed(&location, marker, cause))?;
        }
        copy_files(from.location(), &files, &location, &paths).await?;
        transaction.clone_files(from, (depth == CloneDepth::Deep).then_some(&names)).await?;
        row_counts::fill_in(&mut transaction, &location).await?;
        transaction.set_operation(operation(source, &files, depth));
        Ok(options.clone().input(source).signing(transaction).commit().await?)
    };
    let outcome: Result<_> = Box::pin(outcome).await;
    let may_be_in_the_log = match &outcome {
        Ok(commit) => !commit.is_duplicate,
        Err(error) => error.kind() == ErrorKind::OutcomeUnknown,
    };
    if !may_be_in_the_log {
        paths.extend(marker);
        location.store().delete_stream(stream::iter(paths).map(Ok).boxed()).count().await;
    } else if outcome.is_ok() && existing.is_none() {
        creation_marker::remove_all(&location).await;
    }
    let commit = outcome?;
    let clone = Table::new(commit.snapshot, source.runtime().clone());
    Written::committed(clone, commit.is_duplicate, counts, options).await
}

/// A new name, so that no version of a replaced table loses a file, in the same partition's folder.
fn copy_name(source: &Location, path: &Path, number: usize, tail: &str) -> String {
    let parts = path.prefix_match(source.root()).into_iter().flatten();
    let mut folders: Vec<_> = parts.map(|part| format!("{}/", part.as_ref())).collect();
    folders.pop();
    folders.retain(|folder| folder.contains('='));
    format!("{}part-{number:05}-{tail}.parquet", folders.concat())
}

/// Every copy has ended on return, so that none lands after a failure has been cleaned up.
async fn copy_files(from: &Location, files: &Files, to: &Location, paths: &[Path]) -> Result<()> {
    let has_failed = AtomicBool::new(false);
    let copies = stream::iter(0..paths.len()).map(|file| {
        let has_failed = &has_failed;
        async move {
            if has_failed.load(Relaxed) {
                return Ok(());
            }
            let copied = async { copy(from, &files.path(file)?, to, &paths[file]).await }.await;
            copied.inspect_err(|_| has_failed.store(true, Relaxed))
        }
    });
    copies.buffer_unordered(CONCURRENT_COPIES).fold(Ok(()), |all, one| async { all.and(one) }).await
}

async fn copy(from: &Location, source: &Path, to: &Location, target: &Path) -> Result<()> {
    let found = from.store().get(source).await.map_err(|cause| failed(from, source, cause))?;
    let mut upload =
        BufWriter::new(to.store().clone(), target.clone()).with_max_concurrency(CONCURRENT_PARTS);
    let mut pieces = found.into_stream();
    let sent = async {
        while let Some(piece) = pieces.try_next().await.map_err(|it| failed(from, source, it))? {
            upload.put(piece).await.map_err(|cause| failed(to, target, cause))?;
        }
        Ok(())
    };
    if let Err(error) = sent.await {
        upload.abort().await.ok();
        return Err(error);
    }
    poll_fn(|cx| Pin::new(&mut upload).poll_shutdown(cx)).await.map_err(|it| failed(to, target, it))
}

fn operation(source: &Table, files: &Files, depth: CloneDepth) -> Operation {
    let (count, bytes) = (files.len() as u64, (0..files.len()).map(|it| files.size(it)).sum());
    let copied = u64::from(depth == CloneDepth::Deep);
    Operation::new("CLONE")
        .with_parameter("source", source.snapshot().location().to_string())
        .with_parameter("sourceVersion", source.version().to_string())
        .with_parameter("isShallow", (depth == CloneDepth::Shallow).to_string())
        .with_metric("sourceNumOfFiles", count)
        .with_metric("sourceTableSize", bytes)
        .with_metric("numCopiedFiles", copied * count)
        .with_metric("copiedFilesSize", copied * bytes)
}

fn failed(location: &Location, path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Storage, format!("cannot clone {}: {cause}", location.describe(path)))
}
