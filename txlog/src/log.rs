//! The entry point: a table's log, and the settings for using it.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::timezone::Tz;
use object_store::path::Path;
use object_store::{PutMode, PutPayload};
use photic_store::{ComputePool, Location};
use rayon::ThreadPool;
use tokio::sync::OnceCell;

use crate::paths::LocationExt;
use crate::workers::Workers;
use crate::{Clock, Error, Result, SystemClock, Version};

/// The log of the table at a location. Making one touches no storage.
#[derive(Debug, Clone)]
pub struct Log {
    location: Location,
    clock: Arc<dyn Clock>,
    workers: Workers,
    external_files: bool,
    /// Other folders of the store in which the log may name files.
    trusted_folders: Vec<Path>,
    time_zone: Option<Tz>,
    store_checked: Arc<OnceCell<()>>,
}

impl Log {
    /// The log of the table at `location`, which need not exist yet.
    pub fn new(location: Location) -> Self {
        let (clock, workers) = (Arc::new(SystemClock), Workers::default());
        Self {
            location,
            clock,
            workers,
            external_files: false,
            trusted_folders: Vec::new(),
            time_zone: None,
            store_checked: Arc::default(),
        }
    }

    /// Replaces the system's clock, as a simulation does.
    #[must_use]
    pub fn with_clock(self, clock: Arc<dyn Clock>) -> Self {
        Self { clock, ..self }
    }

    /// Decodes large checkpoints on `pool`, in place of rayon's global one.
    #[must_use]
    pub fn with_pool(self, pool: Arc<ThreadPool>) -> Self {
        Self { workers: Workers(ComputePool::new(Some(pool))), ..self }
    }

    /// Lets the log name files outside the table's folder, as a shallow clone's does.
    ///
    /// Off by default: whoever can write the log could otherwise read any file that you can.
    #[must_use]
    pub fn with_external_files(self, allowed: bool) -> Self {
        Self { external_files: allowed, ..self }
    }

    /// Lets the log name files in `folder` too, if that is in the table's store.
    #[must_use]
    pub fn with_files_under(mut self, folder: &Location) -> Self {
        if self.location.serves(folder.url()) {
            self.trusted_folders.push(folder.root().clone());
        }
        self
    }

    /// Lets the log name any file that the log of `source` may, as a shallow clone of it does.
    #[must_use]
    pub fn with_files_of(mut self, source: &Self) -> Self {
        self.external_files |= source.external_files;
        source.data_folders().fold(self, |log, it| log.with_files_under(&it))
    }

    /// The folders in which the log may name files: the table's own, and those that it trusts.
    pub fn data_folders(&self) -> impl Iterator<Item = Location> {
        let trusted = self.trusted_folders.iter().map(|it| self.location.at(it.clone()));
        trusted.chain([self.location.clone()])
    }

    /// Reads a `timestamp` partition value that has no offset in `zone`, and not in UTC.
    ///
    /// Spark may write such a value in its session's zone, which the log does not record.
    #[must_use]
    pub fn with_time_zone(self, zone: Tz) -> Self {
        Self { time_zone: Some(zone), ..self }
    }

    /// Where the table is.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// Refuses `what`, such as `VACUUM`, if the table's maintenance is left to its catalog.
    pub fn check_maintainable(&self, what: &str) -> Result<()> {
        if !self.location.is_catalog_managed() {
            return Ok(());
        }
        let reason = format!("the catalog maintains a table that it manages; leave out {what}");
        Err(Error::InvalidChange { location: self.location.to_string(), reason })
    }

    pub(crate) fn time_zone(&self) -> Option<Tz> {
        self.time_zone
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

    pub(crate) fn compacted_path(&self, versions: &RangeInclusive<Version>) -> Path {
        let (first, last) = (versions.start(), versions.end());
        self.folder().join(format!("{first:020}.{last:020}.compacted.json"))
    }

    pub(crate) fn sidecar_folder(&self) -> Path {
        self.folder().join("_sidecars")
    }

    /// The store's path for the data file that the log calls `uri`.
    pub(crate) fn data_path(&self, uri: &str) -> Result<Path> {
        let path = self.location.resolve(uri)?;
        let mut folders = [self.location.root()].into_iter().chain(&self.trusted_folders);
        if self.external_files || folders.any(|folder| path.prefix_matches(folder)) {
            return Ok(path);
        }
        Err(Error::ExternalFile { location: self.location.to_string(), file: uri.to_owned() })
    }

    pub(crate) async fn put_if_absent(
        &self,
        path: &Path,
        data: PutPayload,
    ) -> object_store::Result<()> {
        self.location.store().put_opts(path, data, PutMode::Create.into()).await.map(drop)
    }

    pub(crate) fn unsupported(&self, needs: impl Into<String>) -> Error {
        Error::Unsupported { location: self.location.to_string(), needs: needs.into() }
    }
}
