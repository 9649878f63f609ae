//! The commits of a catalog-managed table.
//!
//! A commit is first *staged* under a name of its own, and exists once the catalog has *ratified* it
//! as that version. Then any writer *publishes* it, in order, under the version's usual name, and tells
//! the catalog, which forgets it. A staged file is never deleted, since a reader may be on its way.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use chrono::{DateTime, Utc};
use http::Method;
use photic::object_store::path::Path;
use photic::object_store::{Error as StoreError, ObjectMeta, ObjectStoreExt, PutMode, PutPayload};
use photic::txlog::Log;
use photic::{Error, ErrorKind, Location, Result, Version};
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::api::{Api, Call};
use super::definition::Definition;

pub(super) struct ManagedLog {
    api: Arc<Api>,
    /// Its catalog, its schema and its own.
    name: [String; 3],
    table_id: String,
    pub(super) files: Location,
    /// Whether it began as the place of a table that is yet to be created.
    is_staged: bool,
    known: Mutex<Arc<Ratified>>,
}

/// What the catalog said at one moment.
#[derive(Default)]
pub(super) struct Ratified {
    /// None if the table has no name yet.
    pub(super) latest: Option<Version>,
    /// The commits that may not have been published, by their staged files.
    pub(super) staged: BTreeMap<Version, ObjectMeta>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Loaded {
    #[serde(default)]
    commits: Option<Vec<Commit>>,
    latest_table_version: Version,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Commit {
    version: Version,
    file_name: String,
    file_size: u64,
    file_modification_timestamp: i64,
}

impl ManagedLog {
    pub(super) fn new(api: Arc<Api>, name: [&str; 3], table_id: String, files: Location) -> Self {
        Self {
            api,
            name: name.map(str::to_owned),
            table_id,
            files,
            is_staged: false,
            known: Mutex::default(),
        }
    }

    /// The same for a table that the catalog will have once its first commit is made.
    pub(super) fn staged(self) -> Self {
        Self { is_staged: true, ..self }
    }

    pub(super) fn name(&self) -> String {
        self.name.join(".")
    }

    pub(super) fn folder(&self) -> Path {
        self.files.root().clone().join("_delta_log")
    }

    pub(super) fn published_path(&self, version: Version) -> Path {
        self.folder().join(format!("{version:020}.json"))
    }

    /// The most that the catalog has said so far.
    pub(super) fn known(&self) -> Arc<Ratified> {
        self.known.lock().expect("no holder panics").clone()
    }

    /// Asks the catalog.
    pub(super) async fn load(&self) -> Result<Arc<Ratified>> {
        match self.call(Method::GET, true, Value::Null, "read the commits of").await {
            Ok(reply) if reply["metadata"]["table-uuid"] == self.table_id => self.learn(&reply),
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ if self.is_staged && self.known().latest.is_none() => Ok(self.known()),
            Err(error) if self.known().latest.is_none() => Err(error),
            _ => Err(Error::new(
                ErrorKind::NotFound,
                format!("{} has been dropped or renamed; open it again", self.name()),
            )),
        }
    }

    /// Has `text` ratified as `version`. It is a conflict if another commit has been.
    pub(super) async fn commit(&self, version: Version, text: PutPayload) -> Result<()> {
        let bytes: Vec<u8> = text.iter().flatten().copied().collect();
        let definition =
            Definition::of(&bytes).map_err(|cause| Error::new(ErrorKind::Other, cause))?;
        if version == 0 {
            self.put_published(0, text).await?;
            let request = definition.creation(&self.name[2], self.files.url().as_str());
            return self.learn(&self.call(Method::POST, false, request, "create").await?).map(drop);
        }
        // The catalog holds only so many commits, and whoever made these may have died.
        self.publish().await?;
        let old_keys = match definition.has_metadata() {
            true => Box::pin(self.property_keys(version - 1)).await?,
            false => Vec::new(),
        };
        let name = format!("{version:020}.{}.json", Uuid::new_v4());
        self.files.store().put(&self.staged_path(&name), text).await.map_err(storage)?;
        let commit = json!({
            "version": version,
            "timestamp": definition.timestamp,
            "file-name": name,
            "file-size": bytes.len(),
            "file-modification-timestamp": Utc::now().timestamp_millis(),
        });
        let mut updates = vec![json!({"action": "add-commit", "commit": commit})];
        updates.extend(definition.updates(&old_keys));
        self.update(updates, "commit to").await?;
        // The commit stands either way, and the next writer tries again.
        self.publish().await.ok();
        Ok(())
    }

    /// Those of a `version` that has been published.
    async fn property_keys(&self, version: Version) -> Result<Vec<String>> {
        let published = self.files.clone().managed_through(self.files.store().clone());
        let table = Log::new(published).at_version(version).await?;
        Ok(table.metadata().configuration.keys().cloned().collect())
    }

    /// Publishes the commits that are known to be ratified.
    pub(super) async fn publish(&self) -> Result<()> {
        let known = self.known();
        let Some(&last) = known.staged.keys().next_back() else { return Ok(()) };
        for (&version, staged) in &known.staged {
            let text = async { self.files.store().get(&staged.location).await?.bytes().await };
            self.put_published(version, text.await.map_err(storage)?.into()).await?;
        }
        let told =
            json!({"action": "set-latest-backfilled-version", "latest-published-version": last});
        self.update(vec![told], "publish the commits of").await
    }

    /// A file that is there may be that of a writer who went round the catalog, so it has to be ours.
    async fn put_published(&self, version: Version, text: PutPayload) -> Result<()> {
        let (store, path) = (self.files.store(), self.published_path(version));
        match store.put_opts(&path, text.clone(), PutMode::Create.into()).await {
            Err(StoreError::AlreadyExists { .. }) => {}
            outcome => return outcome.map(drop).map_err(storage),
        }
        let found = async { store.get(&path).await?.bytes().await }.await.map_err(storage)?;
        if found.iter().eq(text.iter().flatten()) {
            return Ok(());
        }
        let cause =
            format!("{} is not the commit that the catalog ratified", self.files.describe(&path));
        Err(Error::new(
            ErrorKind::InvalidInput,
            format!("{cause}; delete it, and write only through the catalog"),
        ))
    }

    async fn update(&self, updates: Vec<Value>, verb: &str) -> Result<()> {
        let request = json!({"requirements": [{"type": "assert-table-uuid", "uuid": self.table_id}], "updates": updates});
        self.learn(&self.call(Method::POST, true, request, verb).await?).map(drop)
    }

    async fn call(
        &self,
        method: Method,
        is_of_table: bool,
        body: Value,
        verb: &str,
    ) -> Result<Value> {
        let [catalog, schema, own] = self.name.each_ref().map(String::as_str);
        let path = ["delta", "v1", "catalogs", catalog, "schemas", schema, "tables", own];
        let (path, purpose) =
            (&path[..path.len() - usize::from(!is_of_table)], format!("{verb} {}", self.name()));
        self.api.call(&Call { body, ..Call::new(method, path, &purpose) }).await
    }

    fn learn(&self, reply: &Value) -> Result<Arc<Ratified>> {
        let Loaded { commits, latest_table_version } =
            Loaded::deserialize(reply).map_err(|cause| {
                let cause =
                    format!("the catalog's account of {} makes no sense: {cause}", self.name());
                Error::new(ErrorKind::Storage, format!("{cause}; check the server"))
            })?;
        let staged = |commit: Commit| {
            let last_modified = DateTime::from_timestamp_millis(commit.file_modification_timestamp)
                .unwrap_or_default();
            let (location, size) = (self.staged_path(&commit.file_name), commit.file_size);
            (
                commit.version,
                ObjectMeta { location, last_modified, size, e_tag: None, version: None },
            )
        };
        let new = Ratified {
            latest: Some(latest_table_version),
            staged: commits.into_iter().flatten().map(staged).collect(),
        };
        // Replies may overtake each other.
        let mut known = self.known.lock().expect("no holder panics");
        if new.latest >= known.latest {
            *known = Arc::new(new);
        }
        Ok(known.clone())
    }

    fn staged_path(&self, name: &str) -> Path {
        self.folder().join("_staged_commits").join(name)
    }
}

fn storage(cause: StoreError) -> Error {
    Error::new(ErrorKind::Storage, cause)
}
