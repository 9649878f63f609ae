//! A text file on a disk or in an object store, and how its bytes are read.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use photic::Location;
use photic::object_store::{self, ObjectStoreExt};

use crate::csv::Records;
use crate::error::Fault;
use crate::format::TextFormat;
use crate::lines::Lines;
use crate::options::ReadOptions;

type Reader = Box<dyn Read + Send>;
type Watcher = dyn Fn(Pass, u64, Reader) -> Reader + Send + Sync;

/// Why a file is being read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// To infer its schema. CSV with numbers such as `1.234,5` takes two of these.
    Schema,
    /// For its rows.
    Rows,
}

/// A file to give to a [`SchemaInference`](crate::SchemaInference). It may be gzipped.
#[derive(Clone)]
pub struct TextFile {
    location: Location,
    pub(crate) name: String,
    pub(crate) format: TextFormat,
    pub(crate) options: ReadOptions,
    watcher: Arc<Watcher>,
}

impl TextFile {
    /// The file at `location`, whatever its extension. Nothing is read yet.
    pub fn new(location: Location, format: TextFormat, options: ReadOptions) -> Self {
        let name = location.to_string();
        Self { location, name, format, options, watcher: Arc::new(|_, _, bytes| bytes) }
    }

    /// The file at `location`, if [its extension](TextFormat::of_file_name) says that it is text.
    pub fn at(location: &Location, options: &ReadOptions) -> Option<Self> {
        let format = TextFormat::of_file_name(location.root().filename()?)?;
        let is_folder = location.disk_path(location.root()).is_some_and(|path| path.is_dir());
        (!is_folder).then(|| Self::new(location.clone(), format, options.clone()))
    }

    /// What errors and notes call it, instead of its location.
    pub fn with_name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Lets `watcher` wrap the reader of each pass, as for a progress bar. It is given the file's
    /// size in bytes.
    pub fn with_watcher(
        self,
        watcher: impl Fn(Pass, u64, Box<dyn Read + Send>) -> Box<dyn Read + Send>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        Self { watcher: Arc::new(watcher), ..self }
    }

    pub(crate) fn lines(&self, pass: Pass) -> Result<Lines, Fault> {
        let (store, path) = (self.location.store(), self.location.root());
        let (size, bytes): (_, Reader) = match self.location.disk_path(path) {
            Some(path) => (path.metadata()?.len(), Box::new(File::open(path)?)),
            None => {
                let found = wait(store.get(path))??;
                let size = found.meta.size;
                (size, Box::new(Download { chunks: found.into_stream(), chunk: Bytes::new() }))
            }
        };
        Lines::new((self.watcher)(pass, size, bytes), self.options.encoding)
    }

    pub(crate) fn records(&self, pass: Pass) -> Result<Records, Fault> {
        let separator = (self.format == TextFormat::Tsv).then_some('\t');
        Records::new(self.lines(pass)?, separator, &self.options)
    }
}

impl fmt::Debug for TextFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TextFile").field(&self.location).finish()
    }
}

/// A file of a remote store, for a thread that may block.
struct Download {
    chunks: BoxStream<'static, object_store::Result<Bytes>>,
    chunk: Bytes,
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() {
            let Some(next) = wait(self.chunks.next())? else { return Ok(0) };
            self.chunk = next?;
        }
        (&mut self.chunk).reader().read(buffer)
    }
}

fn wait<T>(request: impl Future<Output = T>) -> io::Result<T> {
    photic::block_on(request.map(Ok::<T, photic::Error>)).map_err(io::Error::other)
}
