//! What the options that every command takes come to.

use std::sync::Arc;

use photic::operators::Executor;
use photic::{Location, OpenOptions, StorageOptions, WriteOptions};
use photic_datafusion::Session;
use rayon::ThreadPool;

use crate::Result;
use crate::arguments::Engine;

/// The most rows that a write buffers, in bytes, and the part of the memory limit that they may be.
/// It holds as much again while it encodes them, beside the query that gives them.
const WRITE_BUFFER_BYTES: usize = 256 << 20;
const LIMIT_PER_BUFFERED_BYTE: usize = 8;

pub(crate) struct Setup {
    pub(crate) executor: Executor,
    pub(crate) pool: Arc<ThreadPool>,
    pub(crate) storage: StorageOptions,
    pub(crate) open: OpenOptions,
}

impl Setup {
    pub(crate) fn locate(&self, location: &str) -> Result<Location> {
        Ok(Location::parse_with(location, &self.storage).map_err(photic::Error::from)?)
    }

    pub(crate) fn write_options(&self) -> WriteOptions {
        let buffer =
            WRITE_BUFFER_BYTES.min(self.executor.memory().limit() / LIMIT_PER_BUFFERED_BYTE);
        let options = WriteOptions::new().pool(self.pool.clone()).buffer_size(buffer);
        self.executor.spill_dir().into_iter().fold(options, WriteOptions::spill_dir)
    }

    pub(crate) fn session(&self, engine: Engine) -> Session {
        let session = match engine {
            Engine::Photic => Session::with_executor(self.executor.clone()),
            Engine::Datafusion => Session::without_photic_like(&self.executor),
        };
        session
            .with_storage_options(self.storage.clone())
            .with_open_options(self.open.clone())
            .with_write_options(self.write_options())
    }
}
