//! A table of Parquet files, as operators see it.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use photic_kernels::source::{MorselSource, Morsels, ScanRequest, Statistics};
use photic_txlog::{Location, Snapshot};
use tokio::runtime::Handle;

use crate::Result;
use crate::estimate::Estimates;
use crate::listing::Listing;
use crate::schedule::Scan;

/// The Parquet files of a Delta snapshot or of a folder. Clones share the footers that scans read,
/// so keep one between statements.
#[derive(Clone)]
pub struct ParquetSource {
    name: String,
    listing: Arc<Listing>,
    estimates: Arc<Estimates>,
}

impl ParquetSource {
    /// The files of `snapshot`. Scans do their waiting on `io`.
    pub async fn from_snapshot(snapshot: &Snapshot, io: Handle) -> Result<Self> {
        Ok(Self::new(snapshot.location().to_string(), Listing::of_snapshot(snapshot, io).await?))
    }

    /// The Parquet file at `location`, or every one under it. Scans do their waiting on `io`.
    ///
    /// The table has each column that any file has. Names that start with `_` or `.` are passed
    /// over, and the names of folders add no columns.
    pub async fn from_location(location: &Location, io: Handle) -> Result<Self> {
        Ok(Self::new(location.to_string(), Listing::of_location(location, io).await?))
    }

    /// The files of another `snapshot` of this table, keeping the footers of those that remain.
    pub async fn with_snapshot(&self, snapshot: &Snapshot) -> Result<Self> {
        let listing = Listing::of_snapshot(snapshot, self.listing.io.clone()).await?;
        listing.inherit(&self.listing);
        Ok(Self::new(self.name.clone(), listing))
    }

    /// A source of just `files`, by their places in [`Snapshot::files`].
    #[must_use]
    pub fn only(&self, files: &[usize]) -> Self {
        let mut files = files.to_vec();
        files.sort_unstable();
        files.dedup();
        Self::new(self.name.clone(), self.listing.only(&files))
    }

    /// This source under the name that `EXPLAIN` shows, which is otherwise its location.
    #[must_use]
    pub fn with_name(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    fn new(name: String, listing: Listing) -> Self {
        Self { name, estimates: Arc::new(Estimates::new(&listing)), listing: Arc::new(listing) }
    }
}

impl MorselSource for ParquetSource {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn schema(&self) -> SchemaRef {
        self.listing.schema.clone()
    }

    fn statistics(&self, columns: &[usize]) -> Statistics {
        self.estimates.statistics(&self.listing, columns)
    }

    fn scan(&self, request: ScanRequest) -> photic_kernels::Result<Morsels> {
        Scan::start(self.listing.clone(), request)
    }
}

impl fmt::Debug for ParquetSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ParquetSource({}, {} files)", self.name, self.listing.len())
    }
}
