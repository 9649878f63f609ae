//! A table at one version.
//!
//! Loading a snapshot settles the protocol, the schema and each application's last batch, which
//! is all that an append needs. The list of files, which can run to millions, waits for a reader.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use object_store::ObjectMeta;
use parking_lot::Mutex;
use photic_store::Location;
use tokio::sync::OnceCell;

use super::checksum::{self, Checksum, Totals};
use super::chunk::Chunk;
use super::definition::Definition;
use super::files::Files;
use super::replay::{self, Replay};
use super::segment::{Listing, Segment};
use crate::actions::{Add, CONCURRENT_READS, CommitFile, DomainMetadata, Txn};
use crate::checkpoint::Checkpoint;
use crate::schema::{TableSchema, clustering};
use crate::{ColumnMapping, Error, Log, Metadata, Protocol, Result, Version};

/// Commits that are applied to a loaded list of files before it is loaded afresh. Each leaves a
/// small chunk behind, and some dead files that still take memory.
const MAX_COMMITS_CARRIED: u64 = 100;

/// A table at one version. It never changes, and clones share what it has loaded.
#[derive(Clone)]
pub struct Snapshot(Arc<State>);

struct State {
    log: Log,
    version: Version,
    table: Definition,
    checkpoint: Option<Checkpoint>,
    /// Those after the checkpoint.
    commits: Vec<CommitFile>,
    tip: Tip,
    files: OnceCell<Arc<Files>>,
    /// The newest list of files that this snapshot or one before it has loaded.
    loaded: Mutex<Option<Loaded>>,
}

/// What we know of a version's own commit, to tell if the table has been deleted and made again.
#[derive(Clone, Default)]
struct Tip {
    listed: Option<ObjectMeta>,
    text: Option<Bytes>,
    /// The totals of the table's files, as the version's checksum has them.
    stated: Option<Totals>,
    /// The same, as they follow from those of an earlier version.
    derived: Option<Totals>,
    /// The rows in its deletion vectors, if the checksum has them.
    hidden_rows: Option<i64>,
}

#[derive(Clone)]
struct Loaded {
    files: Arc<Files>,
    /// The version at which the list was last loaded afresh.
    origin: Version,
    /// The commits that `files` has yet to take in.
    commits: Vec<CommitFile>,
}

impl Snapshot {
    pub(crate) async fn load(log: &Log, version: Option<Version>) -> Result<Self> {
        match Self::load_once(log, version).await {
            // Log cleanup may have run since the listing. A second one finds its checkpoint.
            Err(error) if has_vanished(&error) => Self::load_once(log, version).await,
            outcome => outcome,
        }
    }

    async fn load_once(log: &Log, version: Option<Version>) -> Result<Self> {
        let segment = Segment::find(log, version).await?;
        let commits = stream::iter(segment.spans()).map(|span| CommitFile::read_span(log, span));
        let commits = commits.buffered(CONCURRENT_READS).try_collect::<Vec<_>>();
        let Segment { checkpoint, version, checksum: summed, beyond, tip, .. } = segment;
        let checkpointed = async {
            let Some(checkpoint) = &checkpoint else { return Ok(&[][..]) };
            Ok(&checkpoint.open(log).await?.actions[..])
        };
        let checksum = async { Checksum::read(log, summed?).await }.map(Ok);
        let (old, commits, checksum) = futures::try_join!(checkpointed, commits, checksum)?;
        let new = commits.iter().flat_map(CommitFile::each_action);
        let table = Definition::new(log, version, None, old.iter().cloned().map(Ok).chain(new))?;
        if let Some(beyond) = beyond {
            Checksum::check_not_orphaned(log, beyond, &table).boxed().await?;
        }
        let text = commits.last().map(|commit| commit.text.clone());
        let tip = Tip { listed: tip, text, ..Tip::default() };
        let (log, files, loaded) = (log.clone(), OnceCell::new(), Mutex::default());
        let mut state = State { log, version, table, checkpoint, commits, tip, files, loaded };
        state.take_checksum(summed.zip(checksum))?;
        Ok(Self(Arc::new(state)))
    }

    /// The snapshot after `commits`, which follow `base` or begin a table. Touches no storage.
    pub(crate) fn after(log: &Log, base: Option<&Self>, commits: &[CommitFile]) -> Result<Self> {
        State::after(log, base.map(|base| base.0.as_ref()), commits).map(Arc::new).map(Self)
    }

    /// The newest version, for which only the commits since this one are read.
    ///
    /// If the table has been deleted and made again, this is the new table, with another
    /// [`Metadata::id`] and perhaps a lower version.
    pub async fn refresh(&self) -> Result<Self> {
        match self.catch_up().await {
            Ok(Some(latest)) => Ok(latest),
            Err(error) if !has_vanished(&error) => Err(error),
            _ => self.log().latest().await,
        }
    }

    /// `None` if the log no longer leads on from this version, or a checkpoint is the shorter way.
    async fn catch_up(&self) -> Result<Option<Self>> {
        let State { log, version, tip, .. } = self.0.as_ref();
        let listing = Listing::since(log, *version).await?;
        let (Some(latest), Some(own)) = (listing.latest, listing.commits.get(version)) else {
            return Ok(None);
        };
        let newest_checkpoint = listing.checkpoints().next_back();
        if newest_checkpoint.as_ref().is_some_and(|it| it.version > version + MAX_COMMITS_CARRIED) {
            return Ok(None);
        }
        let is_same_table = async {
            match &tip.text {
                _ if tip.listed.as_ref() == Some(own) => Ok(true),
                Some(text) => Ok(CommitFile::read(log, *version).await?.text == text),
                None => Ok(false),
            }
        };
        let commits = CommitFile::read_all(log, version + 1..=latest);
        let summed = (latest > *version).then_some(latest);
        let checksum = async { Checksum::read(log, summed?).await }.map(Ok);
        let (true, commits, checksum) = futures::try_join!(is_same_table, commits, checksum)?
        else {
            return Ok(None);
        };
        if commits.is_empty() {
            return Ok(Some(self.clone()));
        }
        let mut state = State::after(log, Some(&self.0), &commits)?;
        state.tip.listed = listing.commits.get(&latest).cloned();
        state.take_checksum(summed.zip(checksum))?;
        if let Some(checkpoint) = newest_checkpoint {
            state.commits.retain(|commit| commit.version > checkpoint.version);
            state.checkpoint = Some(checkpoint);
        }
        Ok(Some(Self(Arc::new(state))))
    }

    /// The log that this snapshot came from.
    pub fn log(&self) -> &Log {
        &self.0.log
    }

    /// Where the table is.
    pub fn location(&self) -> &Location {
        self.0.log.location()
    }

    /// The last commit that this snapshot includes.
    pub fn version(&self) -> Version {
        self.0.version
    }

    /// What readers and writers must implement.
    pub fn protocol(&self) -> &Protocol {
        &self.0.table.protocol
    }

    /// The table's identity and properties.
    pub fn metadata(&self) -> &Metadata {
        &self.0.table.metadata
    }

    /// Every column, partition columns included.
    ///
    /// Strings and binaries are views at the top level, and `Utf8` and `Binary` inside nested
    /// types. Decimals are `Decimal128`. Timestamps are microseconds, in `UTC` or with no zone.
    /// A variant is a struct of two binaries, `metadata` and `value`.
    pub fn schema(&self) -> &SchemaRef {
        &self.0.table.schema.arrow
    }

    /// The same columns in the same order, named at every depth as the data files and the log
    /// name them. Mapped columns have their ids as `PARQUET:field_id`.
    pub fn physical_schema(&self) -> &SchemaRef {
        &self.0.table.schema.physical
    }

    /// How the columns are found in the data files.
    pub fn column_mapping(&self) -> ColumnMapping {
        self.0.table.schema.mapping
    }

    /// The partition columns, spelt as in the schema.
    pub fn partition_columns(&self) -> &[String] {
        &self.0.table.schema.partition_columns
    }

    /// The paths of the columns that the table is clustered by, spelt as in the schema.
    pub fn clustering_columns(&self) -> Vec<Vec<String>> {
        clustering::columns(self.domain_metadata(clustering::DOMAIN), self.table_schema())
    }

    /// The id of the last batch that the application `app_id` committed.
    pub fn last_batch(&self, app_id: &str) -> Option<i64> {
        self.0.table.txns.get(app_id).map(|txn| txn.version)
    }

    /// Each application, with the id of its last batch.
    pub fn last_batches(&self) -> impl Iterator<Item = (&str, i64)> {
        self.txns().map(|txn| (txn.app_id.as_str(), txn.version))
    }

    /// The configuration that the table keeps for `domain`.
    pub fn domain_metadata(&self, domain: &str) -> Option<&str> {
        self.0.table.domains.get(domain).map(|domain| domain.configuration.as_str())
    }

    /// The data files. The first call loads them.
    pub async fn files(&self) -> Result<Arc<Files>> {
        let load = || async {
            let earlier = self.0.loaded.lock().clone();
            let (files, origin) = match earlier {
                Some(Loaded { files, origin, commits }) => {
                    (files.after(self.table_schema(), &commits).await?, origin)
                }
                None => (self.load_files().await?, self.version()),
            };
            if let Some(stated) = self.0.tip.stated {
                files.totals().verify(stated, self.log(), self.version())?;
            }
            if let Some(stated) = self.0.tip.hidden_rows {
                checksum::verify_deleted(files.hidden_rows(), stated, self.log(), self.version())?;
            }
            let files = Arc::new(files);
            *self.0.loaded.lock() = Some(Loaded { files: files.clone(), origin, commits: vec![] });
            Ok(files)
        };
        self.0.files.get_or_try_init(load).await.cloned()
    }

    /// Some of this version's files, as [`Files::to_json`] gave them. Touches no storage.
    pub fn files_from_json(&self, json: &str) -> Result<Files> {
        let adds = serde_json::from_str::<Vec<Add>>(json);
        self.files_of(&adds.map_err(|cause| Error::corrupt(self.location(), cause))?)
    }

    /// Just `adds`, as files of this version.
    pub(crate) fn files_of(&self, adds: &[Add]) -> Result<Files> {
        let chunk = Chunk::of_adds(adds).map_err(|cause| Error::corrupt(self.location(), cause))?;
        Ok(Files::new(self.log(), self.table_schema(), vec![chunk]))
    }

    async fn load_files(&self) -> Result<Files> {
        let replay = |state: Arc<State>| async move {
            replay::live_files(&state.log, state.checkpoint.as_ref(), &state.commits).await
        };
        let chunks = match replay(self.0.clone()).await {
            // The checkpoint has been cleaned up or written again. Another may serve.
            Err(error) if has_vanished(&error) => {
                let again = Self::load(self.log(), Some(self.version())).await?;
                if again.metadata() != self.metadata() {
                    return Err(error);
                }
                replay(again.0).await
            }
            outcome => outcome,
        };
        Ok(Files::new(self.log(), self.table_schema(), chunks?))
    }

    /// What it takes to go through every live file and every tombstone, in bounded memory.
    pub(crate) async fn replay(&self) -> Result<Replay> {
        Replay::of(self.log(), self.0.checkpoint.as_ref(), &self.0.commits).await
    }

    /// The count and the size of the files, if they are known without reading anything.
    pub(crate) fn totals(&self) -> Option<Totals> {
        self.0.totals()
    }

    /// This snapshot, whose files are known to have `totals`.
    pub(crate) fn with_totals(self, totals: Totals) -> Self {
        let mut state = self.0.duplicate();
        state.tip.derived = Some(totals);
        Self(Arc::new(state))
    }

    /// This snapshot, resting on `checkpoint` if that is later than its own.
    pub(crate) fn on_checkpoint(self, checkpoint: Checkpoint) -> Self {
        let commits = &self.0.commits;
        let Some(covered) = commits.iter().position(|it| it.version == checkpoint.version) else {
            return self;
        };
        let (checkpoint, commits) = (Some(checkpoint), commits[covered + 1..].to_vec());
        Self(Arc::new(State { checkpoint, commits, ..self.0.duplicate() }))
    }

    /// How many commits have come since the last checkpoint.
    pub fn commits_to_replay(&self) -> usize {
        (self.version() + 1 - self.checkpoint().map_or(0, |it| it.version + 1)) as usize
    }

    /// Whether this very version has a checkpoint.
    pub(crate) fn is_checkpointed(&self) -> bool {
        self.0.commits.is_empty()
    }

    /// The text of this version's commit, if it has been read.
    pub(crate) fn tip_text(&self) -> Option<&Bytes> {
        self.0.tip.text.as_ref()
    }

    /// This version's commit as it was listed, or else its checkpoint.
    pub(crate) fn tip_file(&self) -> Option<&ObjectMeta> {
        self.0.tip.listed.as_ref().or_else(|| self.0.checkpoint.as_ref()?.files.first())
    }

    /// The last batch of each application.
    pub(crate) fn txns(&self) -> impl Iterator<Item = &Txn> {
        self.0.table.txns.values()
    }

    pub(crate) fn domains(&self) -> impl Iterator<Item = &DomainMetadata> {
        self.0.table.domains.values()
    }

    /// The commit of `version`, which is read unless it is at hand.
    pub(crate) async fn commit(&self, version: Version) -> Result<CommitFile> {
        let State { log, commits, tip, .. } = self.0.as_ref();
        match (commits.binary_search_by_key(&version, |commit| commit.version), &tip.text) {
            (Ok(held), _) if !commits[held].is_compacted => Ok(commits[held].clone()),
            (_, Some(text)) if version == self.version() => {
                Ok(CommitFile::new(log, version, text.clone()))
            }
            _ => CommitFile::read(log, version).await,
        }
    }

    pub(crate) fn checkpoint(&self) -> Option<&Checkpoint> {
        self.0.checkpoint.as_ref()
    }

    pub(crate) fn definition(&self) -> &Definition {
        &self.0.table
    }

    pub(crate) fn table_schema(&self) -> &TableSchema {
        &self.0.table.schema
    }
}

impl State {
    fn totals(&self) -> Option<Totals> {
        self.files.get().map(|files| files.totals()).or(self.tip.stated).or(self.tip.derived)
    }

    /// Takes the checksum of some version. The table is checked only against this version's own.
    fn take_checksum(&mut self, found: Option<(Version, Checksum)>) -> Result<()> {
        let Some((version, checksum)) = found else { return Ok(()) };
        let at = self.commits.iter().position(|it| it.version == version && checksum.is_of(it));
        let Some(at) = at else { return Ok(()) };
        checksum.verify_length(&self.log, &self.commits[at])?;
        match &self.commits[at + 1..] {
            [] => {
                checksum.verify(&self.log, version, &self.table)?;
                self.tip.stated = Some(checksum.totals);
                self.tip.hidden_rows = checksum.num_deleted_records_opt;
            }
            later => self.tip.derived = checksum.totals.after(later),
        }
        Ok(())
    }

    fn duplicate(&self) -> Self {
        Self {
            log: self.log.clone(),
            version: self.version,
            table: self.table.clone(),
            checkpoint: self.checkpoint.clone(),
            commits: self.commits.clone(),
            tip: self.tip.clone(),
            files: self.files.clone(),
            loaded: Mutex::new(self.loaded.lock().clone()),
        }
    }

    fn after(log: &Log, base: Option<&Self>, new: &[CommitFile]) -> Result<Self> {
        let (version, tip) = match (new.last(), base) {
            (Some(last), _) => {
                let derived = base.map_or(Some(Totals::default()), Self::totals);
                let derived = derived.and_then(|totals| totals.after(new));
                (last.version, Tip { text: Some(last.text.clone()), derived, ..Tip::default() })
            }
            (None, Some(base)) => {
                (base.version, Tip { derived: base.totals(), ..base.tip.clone() })
            }
            (None, None) => Default::default(),
        };
        let actions = new.iter().flat_map(CommitFile::each_action);
        let table = Definition::new(log, version, base.map(|base| &base.table), actions)?;
        let loaded = base.and_then(|base| base.loaded.lock().clone());
        let mut loaded = loaded.filter(|loaded| version - loaded.origin <= MAX_COMMITS_CARRIED);
        if let Some(loaded) = &mut loaded {
            loaded.commits.extend_from_slice(new);
        }
        Ok(Self {
            log: log.clone(),
            version,
            table,
            checkpoint: base.and_then(|base| base.checkpoint.clone()),
            commits: [base.map_or(&[][..], |base| &base.commits), new].concat(),
            tip,
            files: OnceCell::new(),
            loaded: Mutex::new(loaded),
        })
    }
}

/// Whether a file of the log is no longer what a listing said.
fn has_vanished(error: &Error) -> bool {
    use object_store::Error::{NotFound, Precondition};
    match error {
        Error::MissingCommit { .. } => true,
        Error::Storage { cause, .. } => matches!(**cause, NotFound { .. } | Precondition { .. }),
        _ => false,
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Snapshot({} at version {})", self.location(), self.version())
    }
}

impl Log {
    /// The newest version.
    pub async fn latest(&self) -> Result<Snapshot> {
        Snapshot::load(self, None).await
    }

    /// The table as it was at `version`.
    pub async fn at_version(&self, version: Version) -> Result<Snapshot> {
        Snapshot::load(self, Some(version)).await
    }
}
