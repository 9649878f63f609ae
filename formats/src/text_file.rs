//! A text file on a disk or in an object store, as a stream of chunks.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use futures::channel::mpsc;
use futures::stream::BoxStream;
use futures::{SinkExt, Stream, StreamExt, stream};
use photic::Location;
use photic::object_store::{self, ObjectStoreExt};
use photic_store::runtime::{Handle, block_on, within};

use crate::chunks::{self, Chunk, Chunks};
use crate::csv::Dialect;
use crate::error::{Fault, invalid};
use crate::format::FileFormat;
use crate::json::Framing;
use crate::options::ReadOptions;
use crate::progress::{Counted, Reading};

/// How many files are opened before their turn, which hides a store's latency.
pub(crate) const FILES_AHEAD: usize = 8;

#[derive(Clone)]
pub(crate) struct TextFile {
    pub(crate) location: Location,
    /// What errors and notes call it.
    pub(crate) name: String,
    pub(crate) format: FileFormat,
    pub(crate) options: Arc<ReadOptions>,
    pub(crate) runtime: Handle,
}

/// What the start of a file says about the rest.
pub(crate) enum Layout {
    Csv(Dialect),
    Json(Framing),
}

pub(crate) type Piece = (Arc<Layout>, Chunk);

impl TextFile {
    /// Starts to read it, on a thread that stays a little ahead. There is at least one item.
    pub(crate) fn pieces(
        &self,
        reading: Arc<Reading>,
    ) -> impl Stream<Item = Result<Piece, Fault>> + use<> {
        let (file, (mut sender, receiver)) = (self.clone(), mpsc::channel(1));
        let thread = std::thread::Builder::new().name("photic-read".into()).spawn(move || {
            let mut send = |item| futures::executor::block_on(sender.send(item)).is_ok();
            if let Err(fault) = file.read(reading, |piece| send(Ok(piece))) {
                send(Err(fault));
            }
        });
        // A thread that stops short must not pass for the end of the file.
        let fault =
            thread.map_or_else(Fault::from, |_| Fault("its reader stopped; try again".into()));
        let all = receiver.chain(stream::iter([Err(fault)]));
        all.scan(false, |has_ended, item: Result<Piece, Fault>| {
            let is_last = !matches!(&item, Ok((_, chunk)) if !chunk.is_last);
            std::future::ready((!std::mem::replace(has_ended, is_last)).then_some(item))
        })
    }

    pub(crate) fn fails(&self, fault: Fault) -> photic::Error {
        invalid(format!("cannot read {}: {}", self.name, self.options.respelt(&fault.0)))
    }

    /// Reads until the end, or until `take` gives false.
    fn read(
        &self,
        reading: Arc<Reading>,
        mut take: impl FnMut(Piece) -> bool,
    ) -> Result<(), Fault> {
        let mut chunks =
            Chunks::new(Box::new(Counted(self.open()?, reading)), self.options.encoding)?;
        let layout = Arc::new(match self.format {
            FileFormat::Json => Layout::Json(Framing::of(&mut chunks)?),
            format => Layout::Csv(Dialect::of(&mut chunks, format, &self.options)?),
        });
        loop {
            let chunk = chunks.next(|bytes| match &*layout {
                Layout::Csv(dialect) => dialect.last_record_end(bytes),
                Layout::Json(framing) => framing.last_record_end(bytes),
            })?;
            let is_last = chunk.is_last;
            if !take((layout.clone(), chunk)) || is_last {
                return Ok(());
            }
        }
    }

    fn open(&self) -> Result<chunks::Bytes, Fault> {
        let (store, path) = (self.location.store(), self.location.root());
        if let Some(path) = self.location.disk_path(path) {
            return Ok(Box::new(File::open(path)?));
        }
        let (runtime, found) = (self.runtime.clone(), wait(&self.runtime, store.get(path))??);
        Ok(Box::new(Download { runtime, parts: found.into_stream(), part: Bytes::new() }))
    }
}

/// A file of a remote store, for a thread that may block.
struct Download {
    runtime: Handle,
    parts: BoxStream<'static, object_store::Result<Bytes>>,
    part: Bytes,
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.part.is_empty() {
            let Some(next) = wait(&self.runtime, self.parts.next())? else { return Ok(0) };
            self.part = next?;
        }
        (&mut self.part).reader().read(buffer)
    }
}

fn wait<T>(runtime: &Handle, request: impl Future<Output = T>) -> io::Result<T> {
    block_on(within(runtime, request)).map_err(io::Error::other)
}
