//! The Delta table in which a warehouse keeps its names.
//!
//! A change reads all its rows and overwrites them. If another process commits in between, the log
//! refuses that as it would for any table, and the change is made again on the new rows.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::{TryStreamExt, stream};
use photic::{
    Error, ErrorKind, Executor, Location, Result, Table, VacuumOptions, WriteMode, WriteOptions,
};

use super::names::Names;

const FOLDER: &str = "_catalog";

const FORMAT_PROPERTY: &str = "photic.warehouse.format";
const FORMAT: &str = "1";

/// Someone wins each round, so only one of hundreds of racers could run out of these.
const MAX_ATTEMPTS: u32 = 200;
const MAX_PAUSE: Duration = Duration::from_millis(100);

/// The rows of earlier versions are vacuumed once in this many changes.
const VACUUM_INTERVAL: u64 = 100;

#[derive(Debug)]
pub(super) struct Catalog {
    warehouse: Location,
    location: Location,
    seen: Mutex<Option<Version>>,
}

type Version = (Table, Arc<Names>);

impl Catalog {
    pub(super) fn of(warehouse: &Location) -> Self {
        let location = warehouse.at(warehouse.root().clone().join(FOLDER));
        Self { warehouse: warehouse.clone(), location, seen: Mutex::default() }
    }

    /// None until the first change.
    pub(super) async fn newest(&self) -> Result<Option<Version>> {
        if self.warehouse.disk_path(self.warehouse.root()).is_some_and(|it| it.is_file()) {
            let cause = format!("{} is a file, and a warehouse is a folder", self.warehouse);
            return Err(Error::new(ErrorKind::InvalidInput, format!("{cause}; give another path")));
        }
        let seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let opened = match seen.clone() {
            Some((mut table, _)) => table.refresh().await.map(|()| table),
            None => Table::open(&self.location).await,
        };
        let table = match opened {
            Err(error) if error.kind() == ErrorKind::NotFound && seen.is_none() => return Ok(None),
            opened => opened?,
        };
        let id = |table: &Table| (table.version(), table.snapshot().metadata().id.clone());
        if let Some(seen) = seen.filter(|(earlier, _)| id(earlier) == id(&table)) {
            return Ok(Some(seen));
        }
        if table
            .snapshot()
            .metadata()
            .configuration
            .get(FORMAT_PROPERTY)
            .is_none_or(|it| it != FORMAT)
        {
            let cause = format!("{} is not in a format that this release knows", self.location);
            return Err(Error::new(ErrorKind::Unsupported, format!("{cause}; upgrade Photic")));
        }
        let rows = Executor::new().on_calling_thread().run(&table.query().await?)?;
        let names = Names::from_batches(&rows.try_collect::<Vec<_>>().await?)?;
        Ok(Some(self.remember(table, names)))
    }

    /// Commits what `change` does to the newest names. It may be called several times.
    pub(super) async fn change<T>(
        &self,
        options: &WriteOptions,
        change: impl Fn(&mut Names) -> Result<T>,
    ) -> Result<T> {
        for attempt in 1..=MAX_ATTEMPTS {
            let newest = self.newest().await?;
            let before = newest.as_ref().map(|(_, names)| names.clone()).unwrap_or_default();
            let mut names = Names::clone(&before);
            let outcome = change(&mut names)?;
            if names == *before {
                return Ok(outcome);
            }
            match self.commit(newest.map(|(table, _)| table), names, options).await {
                Err(lost)
                    if matches!(lost.kind(), ErrorKind::Conflict | ErrorKind::AlreadyExists) =>
                {
                    let chance = f64::from(uuid::Uuid::new_v4().as_bytes()[0]) / 256.0;
                    tokio::time::sleep(
                        (Duration::from_millis(5) * attempt).min(MAX_PAUSE).mul_f64(chance),
                    )
                    .await;
                }
                committed => return committed.map(|()| outcome),
            }
        }
        let cause = format!("other processes keep changing the names of {}", self.warehouse);
        Err(Error::new(ErrorKind::Conflict, format!("{cause}; try again")))
    }

    async fn commit(
        &self,
        table: Option<Table>,
        names: Names,
        options: &WriteOptions,
    ) -> Result<()> {
        let (rows, options) =
            (names.to_batch()?, options.clone().property(FORMAT_PROPERTY, FORMAT));
        let (schema, rows) = (rows.schema(), stream::iter([rows]));
        let written = match table {
            Some(mut table) => {
                table
                    .write(WriteMode::Overwrite, &schema, rows, &options.input_reads_table(true))
                    .await?
            }
            None if Table::open(&self.warehouse).await.is_ok() => {
                let cause = format!("{} is a table, and so cannot be a warehouse", self.warehouse);
                return Err(Error::new(
                    ErrorKind::InvalidInput,
                    format!("{cause}; give a folder for tables"),
                ));
            }
            None => options.write(&self.location, WriteMode::ErrorIfExists, &schema, rows).await?,
        };
        if written.version() % VACUUM_INTERVAL == VACUUM_INTERVAL - 1 {
            // The change stands, and a later one will try again.
            let _ = written.table().vacuum(&VacuumOptions::new()).await;
        }
        Ok(())
    }

    fn remember(&self, table: Table, names: Names) -> Version {
        let version = (table, Arc::new(names));
        *self.seen.lock().unwrap_or_else(PoisonError::into_inner) = Some(version.clone());
        version
    }
}
