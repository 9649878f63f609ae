//! Commits: whoever first creates the next numbered file has written that version.
//!
//! A put can land and still report failure, and a retried put can collide with its own first
//! attempt. So every commit carries a fresh id, and after *any* error we read the version back:
//!
//! | We find | It means |
//! | --- | --- |
//! | our id | we won |
//! | another commit | we lost: check it for conflicts, and try the next free version |
//! | nothing | try the same version again |
//! | a failure, every time | nobody knows: say so, and keep the data files |

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use arrow::datatypes::{Schema, SchemaRef};
use bytes::Bytes;
use object_store::PutMode;
use serde_json::json;
use uuid::Uuid;

use crate::actions::{Format, TableAction, Txn};
use crate::commit_file::CommitFile;
use crate::schema::{self, TableSchema};
use crate::segment::Listing;
use crate::{Error, Log, Metadata, NewFile, Protocol, Result, Snapshot, Version, features};

/// Puts of one version before we give up on a failing store. Stores also retry by themselves.
const PUT_ATTEMPTS: u32 = 5;

/// The longest pause after a first setback: about one synced write to a local disk.
const FIRST_PAUSE: Duration = Duration::from_millis(2);

/// The longest pause doubles this many times, to about a second: several cloud round trips.
const PAUSE_DOUBLINGS: u32 = 9;

/// What became of a transaction.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Commit {
    /// The table with the transaction's rows in it.
    pub snapshot: Snapshot,
    /// Whether the batch was already there, so that nothing was written.
    pub is_duplicate: bool,
}

/// A change to a table, which readers see whole or not at all.
#[derive(Debug)]
pub struct Transaction {
    log: Log,
    id: Uuid,
    base: Base,
    schema: TableSchema,
    batch: Option<(String, i64)>,
    files: Vec<NewFile>,
}

#[derive(Debug)]
enum Base {
    NewTable(Protocol, Box<Metadata>),
    Snapshot(Snapshot),
}

impl Transaction {
    /// Starts a new table. Each column gets the Delta type that can hold its Arrow type.
    pub fn create(
        log: &Log,
        schema: &Schema,
        partition_columns: &[String],
        properties: &BTreeMap<String, String>,
    ) -> Result<Self> {
        let invalid = |reason| Error::InvalidSchema { reason };
        let mut metadata = Metadata {
            id: Uuid::new_v4().to_string(),
            name: None,
            description: None,
            format: Format { provider: "parquet".to_owned(), options: BTreeMap::new() },
            schema_string: schema::to_json(schema.fields()).map_err(invalid)?.to_string(),
            partition_columns: partition_columns.to_vec(),
            configuration: properties.clone(),
            created_time: Some(log.clock().now_millis()),
        };
        let schema = TableSchema::parse(&metadata).map_err(invalid)?;
        check_partitioning(&schema).map_err(invalid)?;
        metadata.partition_columns.clone_from(&schema.partition_columns);
        let protocol =
            features::protocol_for(&metadata, &schema).map_err(|needs| log.unsupported(needs))?;
        Ok(Self::new(log, Base::NewTable(protocol, Box::new(metadata)), schema))
    }

    /// Starts an append, or refuses a table whose rules for writers we cannot follow.
    pub fn append(snapshot: &Snapshot) -> Result<Self> {
        let (log, schema) = (snapshot.log(), snapshot.table_schema());
        features::check_append(snapshot.protocol(), snapshot.metadata(), schema)
            .map_err(|needs| log.unsupported(needs))?;
        Ok(Self::new(log, Base::Snapshot(snapshot.clone()), schema.clone()))
    }

    fn new(log: &Log, base: Base, schema: TableSchema) -> Self {
        Self { log: log.clone(), id: Uuid::new_v4(), base, schema, batch: None, files: Vec::new() }
    }

    /// Makes the write idempotent: it is dropped if `app_id` has committed this batch or a later.
    #[must_use]
    pub fn with_batch(self, app_id: impl Into<String>, batch_id: i64) -> Self {
        Self { batch: Some((app_id.into(), batch_id)), ..self }
    }

    /// The table's columns, as [`Snapshot::schema`] gives them.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema.arrow
    }

    /// The table's partition columns, spelt as in the schema.
    pub fn partition_columns(&self) -> &[String] {
        &self.schema.partition_columns
    }

    /// The outcome, if the snapshot already holds this batch and no files need be written.
    #[doc(hidden)]
    pub fn duplicate(&self) -> Option<Commit> {
        let (Base::Snapshot(snapshot), Some((app_id, batch_id))) = (&self.base, &self.batch) else {
            return None;
        };
        let is_duplicate = snapshot.last_batch(app_id)? >= *batch_id;
        is_duplicate.then(|| Commit { snapshot: snapshot.clone(), is_duplicate })
    }

    /// Adds a file. Readers get the files in the order of these calls.
    pub fn add(&mut self, mut file: NewFile) {
        file.modification_time = self.log.clock().now_millis();
        self.files.push(file);
    }

    /// Commits, after any other appends that get there first.
    ///
    /// After [`Error::OutcomeUnknown`] the table may hold the files, so they must be kept. After
    /// any other error it does not.
    pub async fn commit(self) -> Result<Commit> {
        if let Some(duplicate) = self.duplicate() {
            return Ok(duplicate);
        }
        let text = self.text();
        let base = match &self.base {
            Base::NewTable(..) => None,
            Base::Snapshot(snapshot) => Some(snapshot),
        };
        let mut next = base.map_or(0, |base| base.version() + 1);
        let mut commits = Vec::new();
        // Every lost race is another writer's progress, so there is no limit on them.
        let mut races_lost = 0;
        let is_duplicate = loop {
            let winners = self.winners(next).await?;
            let is_duplicate = self.check(&winners)?;
            next += winners.len() as u64;
            commits.extend(winners);
            if is_duplicate {
                break true;
            }
            if self.claim(next, &text).await? {
                commits.push(CommitFile::new(&self.log, next, text));
                break false;
            }
            tracing::debug!(version = next, "another writer committed first");
            self.pause(races_lost).await;
            races_lost += 1;
        };
        Ok(Commit { snapshot: Snapshot::after(&self.log, base, &commits)?, is_duplicate })
    }

    /// The commits that others have made from `first` on.
    ///
    /// Looking before every put also stops a stale writer from reusing a number that cleanup freed,
    /// and from writing past the end of a table that was deleted and perhaps begun again.
    async fn winners(&self, first: Version) -> Result<Vec<CommitFile>> {
        let (location, known) = (self.log.location().to_string(), first.saturating_sub(1));
        let latest = match (&self.base, Listing::from_version(&self.log, known).await?.latest) {
            (Base::NewTable(..), None) => return Ok(Vec::new()),
            (Base::NewTable(..), Some(_)) => return Err(Error::TableExists { location }),
            (Base::Snapshot(_), None) => {
                return Err(Error::Conflict { location, version: known, change: "was deleted" });
            }
            (Base::Snapshot(_), Some(latest)) => latest,
        };
        CommitFile::read_all(&self.log, first..=latest).await.map_err(|error| match error {
            Error::MissingCommit { location, version } => {
                Error::Conflict { location, version, change: "was cleaned from the log" }
            }
            error => error,
        })
    }

    /// Fails if a winner conflicts with us, and returns whether one wrote our batch.
    fn check(&self, winners: &[CommitFile]) -> Result<bool> {
        let mut conflict = None;
        for winner in winners {
            for TableAction { protocol, meta_data, txn, .. } in winner.actions()? {
                let change = match (txn, &self.batch) {
                    (Some(txn), Some((app_id, batch_id))) if txn.app_id == *app_id => {
                        if txn.version >= *batch_id {
                            return Ok(true);
                        }
                        "committed an earlier batch of the same application"
                    }
                    _ if protocol.is_some() => "changed the protocol",
                    _ if meta_data.is_some() => "changed the schema or properties",
                    _ => continue,
                };
                conflict.get_or_insert((winner.version, change));
            }
        }
        conflict.map_or(Ok(false), |(version, change)| {
            Err(Error::Conflict { location: self.log.location().to_string(), version, change })
        })
    }

    /// Tries to write `version`, and returns whether the commit there is ours.
    async fn claim(&self, version: Version, text: &Bytes) -> Result<bool> {
        use object_store::Error::{
            NotImplemented, NotSupported, PermissionDenied, Unauthenticated,
        };
        let (location, path) = (self.log.location(), self.log.commit_path(version));
        let mut attempts = 0;
        loop {
            let put = location.store().put_opts(&path, text.clone().into(), PutMode::Create.into());
            let Err(cause) = put.await else { return Ok(true) };
            if let Ok(found) = CommitFile::read(&self.log, version).await {
                // The text holds our id, so no other commit equals it.
                return Ok(found.text == text);
            }
            // A refusal settles the matter only if no earlier put can still be on its way.
            match cause {
                NotImplemented { .. } | NotSupported { .. } if attempts == 0 => {
                    return Err(location.storage_error("commit by put-if-absent to", &path, cause));
                }
                PermissionDenied { .. } | Unauthenticated { .. } if attempts == 0 => {
                    return Err(location.storage_error("write", &path, cause));
                }
                _ if attempts + 1 == PUT_ATTEMPTS => {
                    let (file, id) = (location.describe(&path), self.id.to_string());
                    return Err(Error::OutcomeUnknown { file, id, cause: cause.into() });
                }
                _ => self.pause(attempts).await,
            }
            attempts += 1;
        }
    }

    /// Waits a random while, longer after more setbacks, so that racing writers spread out.
    async fn pause(&self, setbacks: u32) {
        let mut jitter = DefaultHasher::new();
        (self.id, setbacks).hash(&mut jitter);
        let longest = FIRST_PAUSE * (1 << setbacks.min(PAUSE_DOUBLINGS));
        self.log.clock().sleep(longest.mul_f64(jitter.finish() as f64 / u64::MAX as f64)).await;
    }

    fn text(&self) -> Bytes {
        let now = self.log.clock().now_millis();
        let (operation, mode, definition) = match &self.base {
            Base::NewTable(protocol, metadata) => {
                let definition = vec![json!({"protocol": protocol}), json!({"metaData": metadata})];
                ("CREATE TABLE", "ErrorIfExists", definition)
            }
            Base::Snapshot(_) => ("WRITE", "Append", Vec::new()),
        };
        let info = json!({"commitInfo": {
            "timestamp": now,
            "operation": operation,
            "operationParameters": {
                "mode": mode,
                "partitionBy": json!(self.partition_columns()).to_string(),
            },
            "isBlindAppend": true,
            "engineInfo": concat!("Photic/", env!("CARGO_PKG_VERSION")),
            "txnId": self.id.to_string(),
        }});
        let txn = self.batch.clone().map(
            |(app_id, version)| json!({"txn": Txn { app_id, version, last_updated: Some(now) }}),
        );
        let adds = self.files.iter().map(|file| json!({"add": file}));
        let actions = [info].into_iter().chain(definition).chain(txn).chain(adds);
        actions.map(|action| format!("{action}\n")).collect::<String>().into()
    }
}

fn check_partitioning(schema: &TableSchema) -> Result<(), String> {
    let columns = &schema.partition_columns;
    if let Some(twice) = (0..columns.len()).find(|&at| columns[..at].contains(&columns[at])) {
        return Err(format!("the partition column `{}` is given twice", columns[twice]));
    }
    if columns.len() == schema.arrow.fields().len() {
        return Err("every column is a partition column; leave one for the data files".to_owned());
    }
    Ok(())
}
