//! What the options that every command takes come to.

use std::sync::Arc;

use photic::operators::Executor;
use photic::{Location, OpenOptions, StorageOptions, WriteOptions};
use photic_datafusion::Session;
use rayon::ThreadPool;

use crate::Result;
use crate::arguments::Engine;

pub(crate) struct Setup {
    pub(crate) pool: Arc<ThreadPool>,
    pub(crate) storage: StorageOptions,
    pub(crate) open: OpenOptions,
}

impl Setup {
    pub(crate) fn locate(&self, location: &str) -> Result<Location> {
        Ok(Location::parse_with(location, &self.storage).map_err(photic::Error::from)?)
    }

    pub(crate) fn write_options(&self) -> WriteOptions {
        WriteOptions::new().pool(self.pool.clone())
    }

    pub(crate) fn session(&self, engine: Engine) -> Session {
        let session = match engine {
            Engine::Photic => Session::with_executor(Executor::new().with_pool(self.pool.clone())),
            Engine::Datafusion => Session::without_photic(self.pool.current_num_threads()),
        };
        session
            .with_storage_options(self.storage.clone())
            .with_open_options(self.open.clone())
            .with_write_options(self.write_options())
    }
}
