//! A table at one version.
//!
//! Loading a snapshot settles the protocol, the schema and each application's last batch, which
//! is all that an append needs. The list of files, which can run to millions, waits for a reader.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use hashbrown::HashMap;
use object_store::ObjectMeta;
use tokio::sync::OnceCell;

use crate::actions::{TableAction, Txn};
use crate::commit_file::CommitFile;
use crate::schema::TableSchema;
use crate::segment::Segment;
use crate::{Error, Files, Location, Log, Metadata, Protocol, Result, Version};
use crate::{checkpoint, reader_features, replay};

/// A table at one version. It never changes, and clones share what it has loaded.
#[derive(Clone)]
pub struct Snapshot(Arc<State>);

struct State {
    log: Log,
    version: Version,
    protocol: Protocol,
    metadata: Metadata,
    schema: TableSchema,
    last_batches: HashMap<String, i64>,
    checkpoint: Vec<ObjectMeta>,
    commits: Vec<CommitFile>,
    files: OnceCell<Arc<Files>>,
}

impl State {
    /// Actions that define this state afresh, files aside.
    fn table_actions(&self) -> impl Iterator<Item = TableAction> {
        let (protocol, meta_data) = (Some(self.protocol.clone()), Some(self.metadata.clone()));
        let batches = self.last_batches.iter().map(|(app_id, &version)| {
            let txn = Some(Txn { app_id: app_id.clone(), version, last_updated: None });
            TableAction { protocol: None, meta_data: None, txn }
        });
        batches.chain([TableAction { protocol, meta_data, txn: None }])
    }
}

impl Snapshot {
    pub(crate) async fn load(log: &Log, version: Option<Version>) -> Result<Self> {
        match Self::load_once(log, version).await {
            // Log cleanup may have run since the listing. A second one finds its checkpoint.
            Err(Error::MissingCommit { .. }) => Self::load_once(log, version).await,
            outcome => outcome,
        }
    }

    async fn load_once(log: &Log, version: Option<Version>) -> Result<Self> {
        let Segment { checkpoint, commits } = Segment::find(log, version).await?;
        let version = *commits.end();
        let (mut actions, commits) = futures::try_join!(
            checkpoint::table_actions(log.location(), &checkpoint),
            CommitFile::read_all(log, commits),
        )?;
        for commit in &commits {
            actions.extend(commit.actions()?);
        }
        Self::new(log, version, actions, checkpoint, commits)
    }

    /// The snapshot after `commits`, which follow `base` or begin a table. Touches no storage.
    pub(crate) fn after(log: &Log, base: Option<&Self>, commits: &[CommitFile]) -> Result<Self> {
        let (mut actions, mut checkpoint, mut all) = (Vec::new(), Vec::new(), Vec::new());
        if let Some(Self(base)) = base {
            actions.extend(base.table_actions());
            checkpoint.clone_from(&base.checkpoint);
            all.clone_from(&base.commits);
        }
        for commit in commits {
            actions.extend(commit.actions()?);
            all.push(commit.clone());
        }
        let version = commits.last().map(|commit| commit.version).or(base.map(Self::version));
        Self::new(log, version.unwrap_or_default(), actions, checkpoint, all)
    }

    /// Checks that `actions`, oldest first, define a table that we can read.
    fn new(
        log: &Log,
        version: Version,
        actions: Vec<TableAction>,
        checkpoint: Vec<ObjectMeta>,
        commits: Vec<CommitFile>,
    ) -> Result<Self> {
        let (mut protocol, mut metadata, mut last_batches) = (None, None, HashMap::new());
        for TableAction { protocol: new_protocol, meta_data, txn } in actions {
            protocol = new_protocol.or(protocol);
            metadata = meta_data.or(metadata);
            last_batches.extend(txn.map(|txn| (txn.app_id, txn.version)));
        }
        let place = || format!("version {version} of {}", log.location());
        let lacks = |action| Error::corrupt(place(), format!("it has no {action} action"));
        let protocol = protocol.ok_or_else(|| lacks("protocol"))?;
        reader_features::check_reader(&protocol).map_err(|needs| log.unsupported(needs))?;
        let metadata = metadata.ok_or_else(|| lacks("metaData"))?;
        reader_features::check_layout(&metadata).map_err(|needs| log.unsupported(needs))?;
        let schema =
            TableSchema::parse(&metadata).map_err(|cause| Error::corrupt(place(), cause))?;

        Ok(Self(Arc::new(State {
            log: log.clone(),
            version,
            protocol,
            metadata,
            schema,
            last_batches,
            checkpoint,
            commits,
            files: OnceCell::new(),
        })))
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
        &self.0.protocol
    }

    /// The table's identity and properties.
    pub fn metadata(&self) -> &Metadata {
        &self.0.metadata
    }

    /// Every column, partition columns included.
    ///
    /// Strings and binaries are views at the top level, and `Utf8` and `Binary` inside nested
    /// types. Decimals are `Decimal128`. Timestamps are microseconds, in `UTC` or with no zone.
    pub fn schema(&self) -> &SchemaRef {
        &self.0.schema.arrow
    }

    /// The partition columns, spelt as in the schema.
    pub fn partition_columns(&self) -> &[String] {
        &self.0.schema.partition_columns
    }

    /// The id of the last batch that the application `app_id` committed.
    pub fn last_batch(&self, app_id: &str) -> Option<i64> {
        self.0.last_batches.get(app_id).copied()
    }

    /// The data files. The first call loads them.
    pub async fn files(&self) -> Result<Arc<Files>> {
        let State { log, schema, checkpoint, commits, files, .. } = self.0.as_ref();
        let load = || async {
            let live = replay::live_files(log, checkpoint, commits).await?;
            Ok(Arc::new(Files::new(log.clone(), schema.clone(), live)))
        };
        files.get_or_try_init(load).await.cloned()
    }

    pub(crate) fn table_schema(&self) -> &TableSchema {
        &self.0.schema
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Snapshot({} at version {})", self.location(), self.version())
    }
}
