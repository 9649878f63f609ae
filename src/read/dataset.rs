//! Tells a Delta table from bare Parquet.
//!
//! A table's folder also holds files that were removed or never committed. So a folder with a
//! `_delta_log` is never read as bare Parquet, even when that log is empty or unreadable.

use arrow::datatypes::SchemaRef;
use object_store::ObjectStoreExt;
use photic_expr::source::MorselSource;
use photic_operators::Plan;
use photic_scan::ParquetSource;
use photic_store::Location;
use photic_store::runtime::within;
use tokio::runtime::Handle;

use super::creation_marker;
use super::open::{OpenOptions, TimeTravel};
use super::query::plan_over;
use crate::{Error, ErrorKind, IntoLocation, Result, Table, block_on};

/// Whatever a location holds that can be queried: a Delta table, or Parquet with no log.
#[derive(Debug, Clone)]
pub struct Dataset(Kind);

#[derive(Debug, Clone)]
enum Kind {
    Delta(Table),
    Parquet(Location, ParquetSource),
}

impl Dataset {
    /// Opens a Delta table, a Parquet file or a folder of them, whichever is there.
    pub async fn open(location: impl IntoLocation) -> Result<Self> {
        OpenOptions::new().open_dataset(location).await
    }

    /// [`open`](Self::open), for callers that have no async runtime.
    pub fn open_blocking(location: impl IntoLocation) -> Result<Self> {
        block_on(Self::open(location))
    }

    /// The Delta table, unless this is bare Parquet.
    pub fn as_table(&self) -> Option<&Table> {
        match &self.0 {
            Kind::Delta(table) => Some(table),
            Kind::Parquet(..) => None,
        }
    }

    /// Where the table, folder or file is.
    pub fn location(&self) -> &Location {
        match &self.0 {
            Kind::Delta(table) => table.snapshot().location(),
            Kind::Parquet(location, _) => location,
        }
    }

    /// The columns, in the types that queries return.
    pub fn schema(&self) -> SchemaRef {
        match &self.0 {
            Kind::Delta(table) => table.schema().clone(),
            Kind::Parquet(_, source) => source.schema(),
        }
    }

    /// A plan that reads every row, to build a query on.
    pub async fn query(&self) -> Result<Plan> {
        plan_over(self.source().await?)
    }

    /// [`query`](Self::query), for callers that have no async runtime.
    pub fn query_blocking(&self) -> Result<Plan> {
        block_on(self.query())
    }

    /// The scan behind [`query`](Self::query).
    pub async fn source(&self) -> Result<&ParquetSource> {
        match &self.0 {
            Kind::Delta(table) => {
                table.note_query();
                table.source().await
            }
            Kind::Parquet(_, source) => Ok(source),
        }
    }

    pub(crate) async fn detect(
        location: Location,
        options: &OpenOptions,
        runtime: &Handle,
    ) -> Result<Self> {
        // Both at once, so that a table costs no round trip more than it does when asked for.
        let (file, table) = futures::join!(
            location.store().head(location.root()),
            options.open_if_table(&location)
        );
        if file.is_err()
            && let Some(table) = table?
        {
            return Ok(table.into());
        }
        let source = ParquetSource::from_location(&location, runtime.clone());
        let source = match source.await {
            Err(photic_scan::Error::NoFiles { .. }) => {
                let cause = "it has neither a _delta_log nor Parquet files; check the path";
                let message = format!("{location} is not a Delta table: {cause}");
                return Err(Error::new(ErrorKind::NotFound, message));
            }
            source => source?,
        };
        if options.moment != TimeTravel::Latest {
            let message = format!("{location} is bare Parquet, which has no versions; omit it");
            return Err(Error::invalid(message));
        }
        Ok(Self(Kind::Parquet(location, source)))
    }
}

impl From<Table> for Dataset {
    fn from(table: Table) -> Self {
        Self(Kind::Delta(table))
    }
}

fn is_no_table(error: &Error) -> bool {
    matches!(error.downcast_ref(), Some(photic_txlog::Error::NotATable { .. }))
}

/// Whether it has a log, or the uncommitted files of a write that is to create one.
async fn is_table_folder(location: &Location) -> Result<bool> {
    let listing = location.store().list_with_delimiter(Some(location.root())).await;
    let failed = |cause| Error::new(ErrorKind::Storage, format!("cannot list {location}: {cause}"));
    let listing = listing.map_err(failed)?;
    Ok(listing.common_prefixes.iter().any(|folder| folder.filename() == Some("_delta_log"))
        || listing.objects.iter().any(creation_marker::is_marker))
}

impl OpenOptions {
    /// Opens a Delta table, or gives None if the files at `location` are no table's.
    pub async fn open_if_table(&self, location: &Location) -> Result<Option<Table>> {
        match self.open(location).await {
            Err(error) if is_no_table(&error) && !is_table_folder(location).await? => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// Opens a Delta table, a Parquet file or a folder of them, whichever is there.
    pub async fn open_dataset(&self, location: impl IntoLocation) -> Result<Dataset> {
        let runtime = self.chosen_runtime()?;
        within(&runtime, Dataset::detect(location.into_location()?, self, &runtime)).await
    }
}
