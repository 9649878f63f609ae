//! Which version of a table to open, and with what.

use std::sync::Arc;
use std::time::SystemTime;

use photic_store::runtime::{self, within};
use photic_txlog::{Log, Snapshot, Version};
use rayon::ThreadPool;
use tokio::runtime::Handle;

use crate::{Error, IntoLocation, Location, Result, Table, block_on};

/// A point in a table's history.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum TimeTravel {
    #[default]
    Latest,
    Version(Version),
    Time(SystemTime),
}

impl TimeTravel {
    pub(crate) async fn load(self, log: &Log) -> Result<Snapshot> {
        Ok(match self {
            Self::Latest => log.latest().await?,
            Self::Version(version) => log.at_version(version).await?,
            Self::Time(time) => log.at_timestamp(time).await?,
        })
    }
}

/// How to open a table.
///
/// ```no_run
/// # async fn example() -> photic::Result<()> {
/// let table = photic::OpenOptions::new().version(3).open("sales").await?;
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct OpenOptions {
    pub(crate) moment: TimeTravel,
    external_files: bool,
    trusted_folders: Vec<Location>,
    time_zone: Option<String>,
    runtime: Option<Handle>,
    pool: Option<Arc<ThreadPool>>,
}

impl OpenOptions {
    /// The newest version, and no files from outside the table.
    pub fn new() -> Self {
        Self::default()
    }

    /// Opens the table as it was at `version`.
    pub fn version(self, version: Version) -> Self {
        Self { moment: TimeTravel::Version(version), ..self }
    }

    /// Opens the last version that was committed by `time`, in place of any [`version`](Self::version).
    pub fn timestamp(self, time: impl Into<SystemTime>) -> Self {
        Self { moment: TimeTravel::Time(time.into()), ..self }
    }

    /// Lets the log name files outside the table's folder. See [`Log::with_external_files`].
    pub fn allow_external_files(self, allowed: bool) -> Self {
        Self { external_files: allowed, ..self }
    }

    /// Lets the log name files in `folder`, such as that of a shallow clone's source.
    pub fn allow_files_under(mut self, folder: Location) -> Self {
        self.trusted_folders.push(folder);
        self
    }

    /// Names the zone, such as `America/Los_Angeles` or `-08:00`, of the `timestamp` partition values
    /// that were written with no offset. The default is UTC. See [`Log::with_time_zone`].
    pub fn time_zone(self, zone: impl Into<String>) -> Self {
        Self { time_zone: Some(zone.into()), ..self }
    }

    /// Does the table's I/O on `runtime`, which must have timers and outlive the table's queries.
    ///
    /// The default is the runtime that opens the table or, outside any, one thread of Photic's.
    pub fn runtime(self, runtime: Handle) -> Self {
        Self { runtime: Some(runtime), ..self }
    }

    /// Decodes large checkpoints on `pool`, not on rayon's global one.
    pub fn pool(self, pool: Arc<ThreadPool>) -> Self {
        Self { pool: Some(pool), ..self }
    }

    /// Opens a Delta table.
    pub async fn open(&self, location: impl IntoLocation) -> Result<Table> {
        let log = Log::new(location.into_location()?).with_external_files(self.external_files);
        let log = self.trusted_folders.iter().fold(log, Log::with_files_under);
        let mut log = self.pool.iter().cloned().fold(log, Log::with_pool);
        if let Some(name) = &self.time_zone {
            let remedy = "give a name such as Europe/Oslo, or an offset such as +01:00";
            let unknown = |_| Error::invalid(format!("there is no time zone `{name}`; {remedy}"));
            log = log.with_time_zone(name.parse().map_err(unknown)?);
        }
        let runtime = self.chosen_runtime()?;
        let snapshot = within(&runtime, self.moment.load(&log)).await?;
        Ok(Table::new(snapshot, runtime))
    }

    pub(super) fn chosen_runtime(&self) -> Result<Handle> {
        Ok(self.runtime.clone().map_or_else(runtime::current, Ok)?)
    }
}

impl Table {
    /// Opens the newest version. [`OpenOptions`] has the other ways.
    pub async fn open(location: impl IntoLocation) -> Result<Self> {
        OpenOptions::new().open(location).await
    }

    /// [`open`](Self::open), for callers that have no async runtime.
    pub fn open_blocking(location: impl IntoLocation) -> Result<Self> {
        block_on(Self::open(location))
    }

    /// The same table as it was at `version`.
    pub async fn at_version(&self, version: Version) -> Result<Self> {
        self.at(TimeTravel::Version(version)).await
    }

    /// The same table at the last version that was committed by `time`.
    pub async fn at_timestamp(&self, time: impl Into<SystemTime>) -> Result<Self> {
        self.at(TimeTravel::Time(time.into())).await
    }

    async fn at(&self, moment: TimeTravel) -> Result<Self> {
        Ok(self.at_snapshot(within(self.runtime(), moment.load(self.snapshot().log())).await?))
    }
}
