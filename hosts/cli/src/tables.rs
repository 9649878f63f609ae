//! Turns a location on the command line into a table of the session.

use std::path::Path;
use std::sync::Arc;

use photic::{Location, OpenOptions, StorageOptions};
use photic_datafusion::Session;
use photic_datafusion::datafusion::common::TableReference;
use photic_datafusion::datafusion::datasource::file_format::FileFormat;
use photic_datafusion::datafusion::datasource::file_format::csv::CsvFormat;
use photic_datafusion::datafusion::datasource::file_format::json::JsonFormat;
use photic_datafusion::datafusion::datasource::listing::{ListingOptions, ListingTableUrl};

use crate::{Error, Result};

/// How the command was told to reach its tables.
pub(crate) struct Access {
    pub(crate) storage: StorageOptions,
    pub(crate) open: OpenOptions,
}

impl Access {
    pub(crate) fn locate(&self, location: &str) -> Result<Location> {
        Ok(Location::parse_with(location, &self.storage).map_err(photic::Error::from)?)
    }
}

/// Photic reads Delta and Parquet. Text files, known by their extensions, are DataFusion's to read.
pub(crate) async fn register(
    session: &Session,
    name: &str,
    location: &str,
    access: &Access,
) -> Result<()> {
    let file = access.locate(location)?;
    let path = Path::new(location);
    let extension = path.extension().filter(|_| !path.is_dir()).map(|end| end.to_ascii_lowercase());
    // Types are inferred from every row: a sample would refuse a late `1.5` in a column of `1`s.
    let format: Arc<dyn FileFormat> = match extension.as_ref().and_then(|end| end.to_str()) {
        Some("csv") => Arc::new(
            CsvFormat::default()
                .with_has_header(true)
                .with_newlines_in_values(true)
                .with_schema_infer_max_rec(usize::MAX),
        ),
        Some("json" | "jsonl" | "ndjson") => {
            Arc::new(JsonFormat::default().with_schema_infer_max_rec(usize::MAX))
        }
        _ => {
            return Ok(session
                .register_dataset(name, &access.open.open_dataset(file).await?)
                .await?);
        }
    };
    session.context().register_object_store(file.url(), file.store().clone());
    let registered = async {
        // As a URL, so that `*` and `[` in the path are not a pattern.
        let url = ListingTableUrl::try_new(file.url().clone(), None)?;
        let options = ListingOptions::new(format).with_file_extension("");
        let name = TableReference::bare(name.to_lowercase());
        session.context().register_listing_table(name, url, options, None, None).await
    };
    let unreadable = |cause| Error::Input { name: location.to_owned(), cause };
    if let Ok(path) = file.url().to_file_path() {
        path.metadata().map_err(|cause| unreadable(cause.into()))?;
    }
    registered.await.map_err(|cause| unreadable(cause.message().into_owned().into()))
}
