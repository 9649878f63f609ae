//! The entry point: a table's log, and the settings for using it.

use std::sync::Arc;
use std::time::SystemTime;

use object_store::path::Path;
use rayon::ThreadPool;
use tokio::sync::OnceCell;

use crate::workers::Workers;
use crate::writing::{VacuumOptions, VacuumedFile, vacuum};
use crate::{Clock, Error, Location, Result, Snapshot, SystemClock, Version, history};

/// The log of the table at a location. Making one touches no storage.
#[derive(Debug, Clone)]
pub struct Log {
    location: Location,
    clock: Arc<dyn Clock>,
    workers: Workers,
    external_files: bool,
    store_checked: Arc<OnceCell<()>>,
}

impl Log {
    /// The log of the table at `location`, which need not exist yet.
    pub fn new(location: Location) -> Self {
        let (clock, workers) = (Arc::new(SystemClock), Workers::default());
        Self { location, clock, workers, external_files: false, store_checked: Arc::default() }
    }

    /// Replaces the system's clock.
    #[doc(hidden)]
    #[must_use]
    pub fn with_clock(self, clock: Arc<dyn Clock>) -> Self {
        Self { clock, ..self }
    }

    /// Decodes large checkpoints on `pool`, in place of rayon's global one.
    #[must_use]
    pub fn with_pool(self, pool: Arc<ThreadPool>) -> Self {
        Self { workers: Workers::of(pool), ..self }
    }

    /// Lets the log name files outside the table's folder, as a shallow clone's does.
    ///
    /// Off by default: whoever can write the log could otherwise read any file that you can.
    #[must_use]
    pub fn with_external_files(self, allowed: bool) -> Self {
        Self { external_files: allowed, ..self }
    }

    /// Where the table is.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// The newest version.
    pub async fn latest(&self) -> Result<Snapshot> {
        Snapshot::load(self, None).await
    }

    /// The table as it was at `version`.
    pub async fn at_version(&self, version: Version) -> Result<Snapshot> {
        Snapshot::load(self, Some(version)).await
    }

    /// The table as it was at `time`: the last version that was committed by then.
    ///
    /// [`Snapshot::history`] gives each version's time.
    pub async fn at_timestamp(&self, time: SystemTime) -> Result<Snapshot> {
        let latest = self.latest().await?;
        match history::version_at(&latest, time).await? {
            version if version == latest.version() => Ok(latest),
            version => self.at_version(version).await,
        }
    }

    /// Deletes the data files and deletion vectors that no recent version needs, and lists them.
    pub async fn vacuum(&self, options: &VacuumOptions) -> Result<Vec<VacuumedFile>> {
        vacuum::run(self, options).await
    }

    pub(crate) fn workers(&self) -> &Workers {
        &self.workers
    }

    pub(crate) fn clock(&self) -> &dyn Clock {
        self.clock.as_ref()
    }

    /// Set once the store is known to be safe for commits.
    pub(crate) fn store_checked(&self) -> &OnceCell<()> {
        &self.store_checked
    }

    pub(crate) fn folder(&self) -> Path {
        self.location.root().clone().join("_delta_log")
    }

    pub(crate) fn commit_path(&self, version: Version) -> Path {
        self.folder().join(format!("{version:020}.json"))
    }

    /// The store's path for the data file that the log calls `uri`.
    pub(crate) fn data_path(&self, uri: &str) -> Result<Path> {
        let path = self.location.resolve(uri)?;
        if self.external_files || path.prefix_matches(self.location.root()) {
            return Ok(path);
        }
        Err(Error::ExternalFile { location: self.location.to_string(), file: uri.to_owned() })
    }

    pub(crate) fn unsupported(&self, needs: impl Into<String>) -> Error {
        Error::Unsupported { location: self.location.to_string(), needs: needs.into() }
    }
}
