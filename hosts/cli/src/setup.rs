//! What the options that every command takes come to.

use std::sync::Arc;

use photic::operators::Executor;
use photic::{Location, OpenOptions, StorageOptions, WriteOptions};
use photic_datafusion::integrations::lineage::LineageFile;
#[cfg(feature = "unity")]
use photic_datafusion::integrations::unity::Catalog;
use photic_datafusion::{Session, SqlDialect};
use photic_formats::ReadOptions;

use crate::arguments::Engine;
use crate::baseline::Baseline;
use crate::error::Result;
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
    pub(crate) text: ReadOptions,
    pub(crate) progress: Progress,
}

impl Setup {
    pub(crate) fn locate(&self, location: &str) -> Result<Location> {
        #[cfg(feature = "unity")]
        if self.catalog.is_some() && is_like_a_name(location) {
            let cause = format!("`{location}` is a name in the catalog, which only SQL takes");
            return Err(crate::error::Error::Usage(format!(
                "{cause}; give a URL, or a path such as ./{location}"
            )));
        }
        Ok(Location::parse_with(location, &self.storage).map_err(photic::Error::from)?)
    }

    /// A session for the user's own statements.
    pub(crate) fn session(&self, engine: Engine) -> Session {
        let session = self.inner_session(engine);
        #[cfg(feature = "unity")]
        let session = self.catalog.iter().cloned().fold(session, Session::with_catalog);
        self.lineage.iter().cloned().fold(session, Session::with_lineage)
    }

    /// One for the statements that a command makes up, which are no part of the lineage.
    pub(crate) fn inner_session(&self, engine: Engine) -> Session {
        let session = match engine {
            Engine::Photic => Session::with_executor(self.executor.clone()),
            Engine::Datafusion => Session::with_reader(self.executor.clone(), Arc::new(Baseline)),
        };
        let session = session.with_dialect(self.dialect).with_storage_options(self.storage.clone());
        session.with_open_options(self.open.clone()).with_write_options(self.write.clone())
    }
}

pub(crate) fn dialect(name: Option<String>) -> Result<SqlDialect> {
    let name = name.or_else(|| std::env::var("PHOTIC_DIALECT").ok().filter(|it| !it.is_empty()));
    Ok(name.map_or(Ok(SqlDialect::default()), |name| name.parse())?)
}

/// The token is never an argument, which other users of the machine could see.
#[cfg(feature = "unity")]
pub(crate) fn catalog(url: Option<String>, storage: &StorageOptions) -> Result<Option<Catalog>> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let Some(url) = url.or_else(|| variable("PHOTIC_CATALOG")) else { return Ok(None) };
    let catalog = Catalog::new(&url, variable("PHOTIC_CATALOG_TOKEN").as_deref())?;
    Ok(Some(catalog.with_storage_options(storage.clone())))
}

/// `catalog.schema.table`, where there is no such file.
#[cfg(feature = "unity")]
fn is_like_a_name(location: &str) -> bool {
    let has_parts = location.split('.').filter(|part| !part.is_empty()).count() == 3;
    has_parts && !location.contains(['/', '\\']) && !std::path::Path::new(location).exists()
}
