//! Deletes the files that no recent version needs.
//!
//! | A file that the log | Goes |
//! | --- | --- |
//! | has live, or as a live file's deletion vector | never |
//! | has removed, or as a removed file's vector | when the newest such remove is older than the retention |
//! | does not name, such as a change file or what a killed writer left | when it was last modified before that |
//! | does not name, and no writer of a table could have left, such as `may.csv` or `README` | never |

use std::path::PathBuf;
use std::time::Duration;

use arrow::array::{AsArray, Int64Array};
use chrono::{DateTime, Utc};
use futures::{StreamExt, TryStreamExt, stream};
use hashbrown::{HashMap, HashSet};
use object_store::ObjectStoreExt;
use object_store::path::Path;
use photic_store::Location;
use walkdir::{DirEntry, WalkDir};

use crate::actions::{CONCURRENT_READS, CommitFile, DeletionVector, FileAction, Json};
use crate::hudi::HudiInstant;
use crate::paths::LocationExt;
use crate::protocol::{features, properties};
use crate::snapshot::checksum::Totals;
use crate::snapshot::{FileBatch, Listing};
use crate::{Error, Log, Result, Snapshot};

/// A file counts as expired a little early, to allow for the time that a commit takes and for clocks
/// that differ: by this much, or by one part in this many of a short retention.
const MAX_MARGIN: Duration = Duration::from_hours(1);
const RETENTION_PER_MARGIN: u32 = 10;

/// How to vacuum a table.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct VacuumOptions {
    retention: Option<Duration>,
    is_forced: bool,
    is_dry_run: bool,
}

impl VacuumOptions {
    /// Keeps what `delta.deletedFileRetentionDuration` asks for: a week, unless the table sets it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps the files of every version that was current within `retention`.
    pub fn retain(self, retention: Duration) -> Self {
        Self { retention: Some(retention), ..self }
    }

    /// Accepts a retention under the table's. A write that is under way can then lose its files.
    pub fn force(self, is_forced: bool) -> Self {
        Self { is_forced, ..self }
    }

    /// Only lists the files.
    pub fn dry_run(self, is_dry_run: bool) -> Self {
        Self { is_dry_run, ..self }
    }
}

/// A file that a vacuum has deleted, or would.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct VacuumedFile {
    /// Its path in the table's store.
    pub path: Path,
    /// Its size.
    pub bytes: u64,
}

struct Found {
    file: VacuumedFile,
    modified_millis: i64,
    /// A store cannot name the half-written files that it leaves on disk.
    on_disk: Option<PathBuf>,
}

async fn run(log: &Log, options: &VacuumOptions) -> Result<Vec<VacuumedFile>> {
    let (now, location) = (log.clock().now_millis(), log.location());
    let table = log.latest().await?;
    retention(&table, options)?;
    let mut found = list(location).await?;
    // After the listing, so that whatever was committed meanwhile counts as live.
    let table = table.refresh().await?;
    let retention = retention(&table, options)?;
    let cutoff = now.saturating_sub(retention.as_millis().try_into().unwrap_or(i64::MAX));

    let mut uses = Uses::of(&table).await?;
    if found.iter().any(|it| it.modified_millis <= cutoff && uses.last(&it.file.path).is_none()) {
        uses.note_removes_since(log, cutoff).await?;
    }
    uses.note_links(&found, cutoff).await?;
    found.retain(|it| match uses.last(&it.file.path) {
        Some(until) => until <= cutoff,
        None => it.modified_millis <= cutoff && it.file.path.filename().is_some_and(may_be_orphan),
    });
    let is_doubtful =
        |it: &mut Found| it.file.path.extension().is_none() && uses.last(&it.file.path).is_none();
    let doubtful: Vec<_> = found.extract_if(.., is_doubtful).collect();
    let checks = stream::iter(doubtful).map(|it| if_parquet(location, it));
    let orphans: Vec<_> = checks.buffered(CONCURRENT_READS).try_collect().await?;
    found.extend(orphans.into_iter().flatten());
    found.sort_unstable_by(|a, b| a.file.path.cmp(&b.file.path));
    if !options.is_dry_run {
        // Hudi's readers would not miss a file of an older version, and would give the other rows.
        if table.metadata().wants_hudi_timeline()
            && !found.is_empty()
            && HudiInstant::converted_version(log).await? < Some(table.version())
        {
            HudiInstant::withdraw(log).await?;
        }
        delete(location, &found).await?;
    }
    Ok(found.into_iter().map(|found| found.file).collect())
}

/// One of `files` that a vacuum of `table` may delete, now or before a commit can make it live.
pub(crate) async fn any_expired<'a>(
    table: &Snapshot,
    files: &'a HashSet<Path>,
) -> Result<Option<&'a Path>> {
    // With no retention that it can read, a vacuum refuses to run.
    let retention = properties::tombstone_retention(table.metadata());
    let Some(retention) = retention.filter(|_| !files.is_empty()) else { return Ok(None) };
    let sure = retention - (retention / RETENTION_PER_MARGIN).min(MAX_MARGIN);
    let (now, uses) = (table.log().clock().now_millis(), Uses::of(table).await?);
    let cutoff = now.saturating_sub(sure.as_millis().try_into().unwrap_or(i64::MAX));
    Ok(files.iter().filter(|path| uses.last(path).is_none_or(|until| until <= cutoff)).min())
}

fn retention(table: &Snapshot, options: &VacuumOptions) -> Result<Duration> {
    features::check_writer(table.protocol()).map_err(|needs| table.log().unsupported(needs))?;
    table.log().check_maintainable("VACUUM")?;
    let own = properties::tombstone_retention(table.metadata());
    let hours = |span: Duration| span.as_secs_f64() / 3600.0;
    let reason = match (options.retention.or(own), own) {
        (Some(retention), _) if options.is_forced => return Ok(retention),
        (Some(retention), Some(least)) if retention >= least => return Ok(retention),
        (Some(retention), Some(least)) => format!(
            "a retention of {} hours is under the table's {}, so running readers and writers could \
             lose files; retain more, or FORCE it if there are none",
            hours(retention),
            hours(least)
        ),
        _ => format!("{} cannot be read; set it again", properties::TOMBSTONE_RETENTION),
    };
    Err(Error::InvalidChange { location: table.location().to_string(), reason })
}

/// Until when the log needed each file that it names.
struct Uses<'a> {
    location: &'a Location,
    until: HashMap<Path, i64>,
    /// The names of files that seem to be elsewhere. That may be this folder, by a link or a mount.
    strays: HashSet<String>,
}

impl<'a> Uses<'a> {
    async fn of(table: &'a Snapshot) -> Result<Self> {
        let location = table.location();
        let mut uses = Self { location, until: HashMap::new(), strays: HashSet::new() };
        let (mut actions, mut totals) = (table.replay().await?.into_actions(), Totals::default());
        while let Some(batch) = actions.try_next().await? {
            totals = totals + batch.totals();
            uses.note_batch(batch)?;
        }
        // The files that a damaged commit has lost would pass for orphans.
        table
            .totals()
            .map_or(Ok(()), |stated| totals.verify(stated, table.log(), table.version()))?;
        Ok(uses)
    }

    fn last(&self, path: &Path) -> Option<i64> {
        let is_stray = path.filename().is_some_and(|name| self.strays.contains(name));
        if is_stray { Some(i64::MAX) } else { self.until.get(path).copied() }
    }

    fn note_batch(&mut self, batch: FileBatch) -> Result<()> {
        let (FileBatch::Adds(files) | FileBatch::Removes(files)) = &batch;
        let times = match &batch {
            FileBatch::Adds(_) => Int64Array::from_value(i64::MAX, files.num_rows()),
            FileBatch::Removes(_) => files["deletionTimestamp"].as_primitive().clone(),
        };
        for (row, (uri, until)) in files["path"].as_string_view().iter().zip(&times).enumerate() {
            let vector = Json(&files["deletionVector"], row).parse();
            let vector = vector.map_err(|cause| Error::corrupt(self.location, cause))?;
            self.note(uri.unwrap_or_default(), vector, until)?;
        }
        Ok(())
    }

    /// A checkpoint forgets removes that are older than the retention which the table had then.
    async fn note_removes_since(&mut self, log: &Log, cutoff: i64) -> Result<()> {
        let commits = Listing::from_version(log, 0).await?.commits;
        let recent = commits.iter().filter(|(_, it)| it.last_modified.timestamp_millis() >= cutoff);
        let versions: Vec<_> = recent.map(|(&version, _)| version).collect();
        let reads = stream::iter(versions).map(|version| CommitFile::read(log, version));
        let mut reads = reads.buffered(CONCURRENT_READS);
        while let Some(commit) = reads.try_next().await? {
            for remove in commit.actions::<FileAction>()?.into_iter().filter_map(|it| it.remove) {
                self.note(&remove.path, remove.deletion_vector, remove.deletion_timestamp)?;
            }
        }
        Ok(())
    }

    /// A file that is needed, and was not found, may be a link to one that was.
    async fn note_links(&mut self, found: &[Found], cutoff: i64) -> Result<()> {
        let found: HashSet<_> = found.iter().map(|it| &it.file.path).collect();
        let missing =
            self.until.iter().filter(|&(path, &until)| until > cutoff && !found.contains(path));
        let missing: Vec<_> =
            missing.filter_map(|(path, _)| self.location.disk_path(path)).collect();
        let real_name =
            |path: &PathBuf| Some(path.canonicalize().ok()?.file_name()?.to_str()?.to_owned());
        let names =
            blocking(move || Ok(missing.iter().filter_map(real_name).collect::<Vec<_>>())).await;
        let root = self.location.root();
        self.strays
            .extend(names.map_err(|it| self.location.storage_error("list", root, failed(it)))?);
        Ok(())
    }

    /// A remove with no time leaves its files to be judged by their own.
    fn note(
        &mut self,
        uri: &str,
        vector: Option<DeletionVector>,
        until: Option<i64>,
    ) -> Result<()> {
        let Some(until) = until else { return Ok(()) };
        let vector = vector.map_or(Ok(None), |vector| vector.uri());
        let vector = vector.map_err(|cause| Error::corrupt(self.location, cause))?;
        for uri in [uri].into_iter().chain(vector.as_deref()) {
            match self.location.resolve(uri) {
                Ok(path) if path.prefix_matches(self.location.root()) => {
                    let known = self.until.entry(path).or_insert(until);
                    *known = until.max(*known);
                }
                _ => {
                    let name = uri.rsplit('/').next().unwrap_or(uri);
                    let name = percent_encoding::percent_decode_str(name).decode_utf8_lossy();
                    self.strays.insert(name.into_owned());
                }
            }
        }
        Ok(())
    }
}

/// The files that are the table's to delete: none that is hidden, linked, or another table's.
async fn list(location: &Location) -> Result<Vec<Found>> {
    let root = location.root();
    let mut found: Vec<Found> = match location.disk_path(root) {
        Some(folder) => {
            let root = root.clone();
            let walk = blocking(move || walk(&folder, &root)).await;
            walk.map_err(|cause| location.storage_error("list", location.root(), failed(cause)))?
        }
        None => {
            let found = location.store().list(Some(root)).map_ok(|it| Found {
                modified_millis: it.last_modified.timestamp_millis(),
                file: VacuumedFile { path: it.location, bytes: it.size },
                on_disk: None,
            });
            found.try_collect().await.map_err(|it| location.storage_error("list", root, it))?
        }
    };
    let inner_table = |found: &Found| {
        let (folder, _) = found.file.path.as_ref().rsplit_once("/_delta_log/")?;
        Path::parse(folder).ok().filter(|folder| folder != root)
    };
    let inner_tables: HashSet<_> = found.iter().filter_map(inner_table).collect();
    found.retain(|Found { file: VacuumedFile { path, .. }, .. }| {
        let names: Vec<_> = path.prefix_match(root).into_iter().flatten().collect();
        let Some((_, folders)) = names.split_last() else { return false };
        // Iceberg's view of the table is under `metadata`.
        !is_hidden(path, root)
            && folders.first().is_none_or(|first| first.as_ref() != "metadata")
            && !inner_tables.iter().any(|table| path.prefix_matches(table))
    });
    Ok(found)
}

/// Whether a name below `root` keeps a vacuum from the file. `_day=1` is a partition like any other.
pub fn is_hidden(path: &Path, root: &Path) -> bool {
    let names: Vec<_> = path.prefix_match(root).into_iter().flatten().collect();
    let Some((name, folders)) = names.split_last() else { return false };
    let is_marked = |name: &str| name.starts_with(['_', '.']);
    let is_data = |name: &str| !is_marked(name) || name == "_change_data" || name.contains('=');
    is_marked(name.as_ref()) || !folders.iter().all(|folder| is_data(folder.as_ref()))
}

/// Whether some engine could have given this name to a table's file. Trino's have no extension.
fn may_be_orphan(name: &str) -> bool {
    let Some((_, extension)) = name.rsplit_once('.') else { return !name.contains('#') };
    // A half-written file on disk ends like `.parquet#1`.
    match extension.split('#').next().unwrap_or_default().to_ascii_lowercase().as_str() {
        "parquet" | "parq" | "pq" => true,
        "bin" => name.contains("deletion_vector"),
        _ => false,
    }
}

/// With no extension, only its first bytes tell a data file from a `README`.
async fn if_parquet(location: &Location, found: Found) -> Result<Option<Found>> {
    const MAGIC: &[u8] = b"PAR1";
    let (VacuumedFile { path, bytes }, len) = (&found.file, MAGIC.len() as u64);
    if *bytes < len {
        return Ok(None);
    }
    match location.store().get_range(path, 0..len).await {
        Ok(start) => Ok((start == MAGIC).then_some(found)),
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        Err(cause) => Err(location.storage_error("read", path, cause)),
    }
}

/// The store's own listing follows links.
fn walk(folder: &std::path::Path, root: &Path) -> std::io::Result<Vec<Found>> {
    let describe = |entry: DirEntry| {
        let (details, relative) = (entry.metadata()?, entry.path().strip_prefix(folder).ok());
        let names = relative.and_then(|it| it.iter().map(|name| name.to_str()).collect());
        let path =
            names.and_then(|it: Vec<_>| Path::parse(format!("{root}/{}", it.join("/"))).ok());
        let modified_millis = DateTime::<Utc>::from(details.modified()?).timestamp_millis();
        Ok(path.filter(|_| details.is_file()).map(|path| Found {
            file: VacuumedFile { path, bytes: details.len() },
            modified_millis,
            on_disk: Some(entry.into_path()),
        }))
    };
    let found = WalkDir::new(folder).into_iter().map(|entry| describe(entry?));
    found.filter_map(|found| unless_gone(found).transpose()).collect()
}

async fn delete(location: &Location, found: &[Found]) -> Result<()> {
    let fail = |cause| location.storage_error("vacuum", location.root(), cause);
    if let Some(files) = found.iter().map(|it| it.on_disk.clone()).collect::<Option<Vec<_>>>() {
        let remove = |file| unless_gone(std::fs::remove_file(file).map(Some)).map(drop);
        let removal = blocking(move || files.into_iter().try_for_each(remove));
        return removal.await.map_err(|cause| fail(failed(cause)));
    }
    let paths: Vec<_> = found.iter().map(|found| Ok(found.file.path.clone())).collect();
    let mut outcomes = location.store().delete_stream(stream::iter(paths).boxed());
    while let Some(outcome) = outcomes.next().await {
        match outcome {
            Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
            Err(cause) => return Err(fail(cause)),
        }
    }
    Ok(())
}

/// Writers rename their files, and another vacuum may be at work.
fn unless_gone<T>(outcome: std::io::Result<Option<T>>) -> std::io::Result<Option<T>> {
    match outcome {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(None),
        outcome => outcome,
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> std::io::Result<T> + Send + 'static,
) -> std::io::Result<T> {
    match tokio::runtime::Handle::try_current() {
        Ok(runtime) => runtime.spawn_blocking(work).await?,
        Err(_) => work(),
    }
}

fn failed(cause: std::io::Error) -> object_store::Error {
    object_store::Error::Generic { store: "disk", source: cause.into() }
}

impl Log {
    /// Deletes the data files and deletion vectors that no recent version needs, and lists them.
    pub async fn vacuum(&self, options: &VacuumOptions) -> Result<Vec<VacuumedFile>> {
        run(self, options).await
    }
}
