//! A table of Parquet files, as operators see it.

use arrow::datatypes::SchemaRef;
use photic_kernels::source::{MorselSource, Morsels, ScanRequest, Statistics};
use photic_txlog::{Location, Snapshot};
use tokio::runtime::Handle;

use crate::{Error, Result};

/// The Parquet files of a Delta snapshot or of a folder. Clones share the footers that scans read,
/// so keep one between statements.
#[derive(Clone, Debug)]
pub struct ParquetSource {
    name: String,
    schema: SchemaRef,
}

impl ParquetSource {
    /// The files of `snapshot`. Scans do their waiting on `io`.
    pub async fn from_snapshot(snapshot: &Snapshot, _io: Handle) -> Result<Self> {
        Ok(Self { name: snapshot.location().to_string(), schema: snapshot.schema().clone() })
    }

    /// The Parquet file at `location`, or every one under it. Scans do their waiting on `io`.
    pub async fn from_location(location: &Location, _io: Handle) -> Result<Self> {
        Err(Error::NoFiles { location: location.to_string() })
    }

    /// The files of another `snapshot` of this table, keeping the footers of those that remain.
    pub async fn with_snapshot(&self, snapshot: &Snapshot) -> Result<Self> {
        Ok(Self { name: self.name.clone(), schema: snapshot.schema().clone() })
    }

    /// This source under the name that `EXPLAIN` shows, which is otherwise its location.
    #[must_use]
    pub fn with_name(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }
}

impl MorselSource for ParquetSource {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn statistics(&self, columns: &[usize]) -> Statistics {
        Statistics { columns: vec![Default::default(); columns.len()], ..Statistics::default() }
    }

    fn scan(&self, _request: ScanRequest) -> photic_kernels::Result<Morsels> {
        Err(photic_kernels::Error::Unsupported("Parquet files cannot be decoded yet".into()))
    }
}
