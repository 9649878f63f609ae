//! What the options that every command takes come to.

use std::path::Path;
use std::sync::Arc;

use photic::operators::Executor;
use photic::{Location, OpenOptions, StorageOptions, WriteOptions};
use photic_datafusion::integrations::lineage::LineageFile;
#[cfg(feature = "unity")]
use photic_datafusion::integrations::unity::{Access, Catalog};
use photic_datafusion::integrations::warehouse::{DEFAULT_SCHEMA, Name, Warehouse};
use photic_datafusion::{Session, SqlDialect};
use photic_formats::{FileReader, ReadOptions};

use crate::arguments::Engine;
use crate::baseline::Baseline;
use crate::error::{Error, Result};
use crate::progress::Progress;

pub(crate) struct Setup {
    pub(crate) executor: Executor,
    pub(crate) dialect: SqlDialect,
    pub(crate) storage: StorageOptions,
    pub(crate) open: OpenOptions,
    pub(crate) write: WriteOptions,
    #[cfg(feature = "unity")]
    pub(crate) catalog: Option<Catalog>,
    pub(crate) lineage: Option<LineageFile>,
    pub(crate) warehouse: Option<Warehouse>,
    pub(crate) text: ReadOptions,
    pub(crate) progress: Progress,
}

impl Setup {
    pub(crate) fn locate(&self, location: &str) -> Result<Location> {
        #[cfg(feature = "unity")]
        if self.catalog.is_some() && Catalog::is_table_name(location) {
            let cause = format!("`{location}` is a name in the catalog, where a path is needed");
            return Err(Error::Usage(format!(
                "{cause}; give a URL, or a path such as ./{location}"
            )));
        }
        Ok(Location::parse_with(location, &self.storage).map_err(photic::Error::from)?)
    }

    /// The warehouse and a name in it, if there is one and `table` is not written as a path.
    pub(crate) fn kept_name(&self, table: &str) -> Option<(&Warehouse, Name)> {
        let (schema, own) = table.split_once('.').unwrap_or((DEFAULT_SCHEMA, table));
        let is_name = !table.contains(['/', '\\'])
            && !schema.is_empty()
            && !own.is_empty()
            && !own.contains('.');
        Some((self.warehouse.as_ref().filter(|_| is_name)?, Name::new(schema, own)))
    }

    /// Where a table to write to is, by its path or its name. None for a name that the warehouse lacks.
    pub(crate) async fn find_target(&self, table: &str) -> Result<Option<Location>> {
        #[cfg(feature = "unity")]
        if let Some(catalog) = self.catalog.as_ref().filter(|_| Catalog::is_table_name(table)) {
            return Ok(Some(catalog.locate(table, Access::Write).await?));
        }
        self.find_table(table).await
    }

    /// The same, for a table to read.
    async fn find_table(&self, table: &str) -> Result<Option<Location>> {
        #[cfg(feature = "unity")]
        if let Some(catalog) = self.catalog.as_ref().filter(|_| Catalog::is_table_name(table)) {
            return Ok(Some(catalog.locate(table, Access::Read).await?));
        }
        let Some((warehouse, name)) = self.kept_name(table) else {
            return self.locate(table).map(Some);
        };
        let names = warehouse.names().await?;
        let Some(entry) = names.entries().get(&name) else { return Ok(None) };
        let location = warehouse.locate(entry, &self.storage)?;
        location.map(Some).ok_or_else(|| Error::Usage(format!("`{name}` is a view; name a table")))
    }

    /// The same, for a table that must exist.
    pub(crate) async fn locate_table(&self, table: &str) -> Result<Location> {
        let missing = || {
            format!("the warehouse has no table `{table}`; create it, or write a path as ./{table}")
        };
        Ok(self
            .find_table(table)
            .await?
            .ok_or_else(|| photic::Error::new(photic::ErrorKind::NotFound, missing()))?)
    }

    /// The same for an input, which is a path unless the warehouse has it and the disk does not.
    pub(crate) async fn locate_input(&self, input: &str) -> Result<Location> {
        let named = if Path::new(input).exists() { None } else { self.find_table(input).await? };
        named.map_or_else(|| self.locate(input), Ok)
    }

    pub(crate) fn file_reader(&self) -> FileReader {
        let reader =
            FileReader::new().with_options(self.text.clone()).with_open_options(self.open.clone());
        self.progress.watching_files(reader.with_executor(&self.executor))
    }

    /// A session for the user's own statements.
    pub(crate) fn session(&self, engine: Engine) -> Session {
        let session = self.inner_session(engine);
        #[cfg(feature = "unity")]
        let session = self.catalog.iter().cloned().fold(session, Session::with_catalog);
        let session = self.warehouse.iter().cloned().fold(session, Session::with_warehouse);
        self.lineage.iter().cloned().fold(session, Session::with_lineage)
    }

    /// One for the statements that a command makes up, which are no part of the lineage.
    pub(crate) fn inner_session(&self, engine: Engine) -> Session {
        let session = match engine {
            Engine::Photic => Session::with_executor(self.executor.clone()),
            Engine::Datafusion => Session::with_reader(self.executor.clone(), Arc::new(Baseline)),
        };
        let session = session.with_dialect(self.dialect).with_storage_options(self.storage.clone());
        let session = session.with_file_reader(self.file_reader());
        session.with_open_options(self.open.clone()).with_write_options(self.write.clone())
    }
}

pub(crate) fn dialect(name: Option<String>) -> Result<SqlDialect> {
    let name = name.or_else(|| variable("PHOTIC_DIALECT"));
    Ok(name.map_or(Ok(SqlDialect::default()), |name| name.parse())?)
}

pub(crate) fn warehouse(
    folder: Option<String>,
    storage: &StorageOptions,
    user: Option<&str>,
) -> Result<Option<Warehouse>> {
    let Some(folder) = folder.or_else(|| variable("PHOTIC_WAREHOUSE")) else { return Ok(None) };
    let location = Location::parse_with(&folder, storage).map_err(photic::Error::from)?;
    Ok(Some(user.into_iter().fold(Warehouse::new(location), Warehouse::with_user)))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The token is never an argument, which other users of the machine could see.
#[cfg(feature = "unity")]
pub(crate) fn catalog(url: Option<String>, storage: &StorageOptions) -> Result<Option<Catalog>> {
    let Some(url) = url.or_else(|| variable("PHOTIC_CATALOG")) else { return Ok(None) };
    let catalog = Catalog::new(&url, variable("PHOTIC_CATALOG_TOKEN").as_deref())?;
    Ok(Some(catalog.with_storage_options(storage.clone())))
}
