//! What the options that every command takes come to.

use photic::operators::Executor;
use photic::{Location, OpenOptions, StorageOptions};
use photic_datafusion::Session;

use crate::Result;
use crate::arguments::Engine;
use crate::progress::Progress;
use crate::text::TextOptions;

pub(crate) struct Setup {
    pub(crate) executor: Executor,
    pub(crate) storage: StorageOptions,
    pub(crate) open: OpenOptions,
    pub(crate) text: TextOptions,
    pub(crate) progress: Progress,
}

impl Setup {
    pub(crate) fn locate(&self, location: &str) -> Result<Location> {
        Ok(Location::parse_with(location, &self.storage).map_err(photic::Error::from)?)
    }

    pub(crate) fn session(&self, engine: Engine) -> Session {
        let session = match engine {
            Engine::Photic => Session::with_executor(self.executor.clone()),
            Engine::Datafusion => Session::without_photic_like(&self.executor),
        };
        session.with_storage_options(self.storage.clone()).with_open_options(self.open.clone())
    }
}
