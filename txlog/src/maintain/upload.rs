//! Sends a file to the store as it is made, holding little of it. It appears whole or not at all.

use std::mem;

use object_store::path::Path;
use object_store::{ObjectStoreExt, Result, WriteMultipart};
use photic_store::runtime::{self, Handle};

use crate::Log;

/// Above S3's least of 5 MiB. Some stores want every part but the last to be of one size.
const PART_BYTES: usize = 8 << 20;

/// Parts that are on their way while the next is made.
const CONCURRENT_PARTS: usize = 3;

pub(super) struct Upload<'a> {
    log: &'a Log,
    path: &'a Path,
    /// The start of the file, until it outgrows one part.
    start: Vec<u8>,
    /// The rest, and the runtime that sends it.
    parts: Option<(WriteMultipart, Handle)>,
}

impl<'a> Upload<'a> {
    pub(super) fn new(log: &'a Log, path: &'a Path) -> Self {
        Self { log, path, start: Vec::new(), parts: None }
    }

    /// Takes the bytes out of `bytes`.
    pub(super) async fn append(&mut self, bytes: &mut Vec<u8>) -> Result<()> {
        let (parts, io) = match &mut self.parts {
            Some(parts) => parts,
            None if self.start.len() + bytes.len() <= PART_BYTES => {
                self.start.append(bytes);
                return Ok(());
            }
            none => {
                let io = runtime::current().map_err(|cause| object_store::Error::Generic {
                    store: "upload",
                    source: cause.into(),
                })?;
                let upload = self.log.location().store().put_multipart(self.path).await?;
                none.insert((WriteMultipart::new_with_chunk_size(upload, PART_BYTES), io))
            }
        };
        parts.wait_for_capacity(CONCURRENT_PARTS).await?;
        let _current = io.enter();
        parts.put(mem::take(&mut self.start).into());
        parts.put(mem::replace(bytes, Vec::with_capacity(bytes.capacity())).into());
        Ok(())
    }

    /// A file of one part does not replace another, which someone may be reading.
    pub(super) async fn finish(&mut self) -> Result<()> {
        match self.parts.take() {
            Some((parts, io)) => runtime::within(&io, parts.finish()).await.map(drop),
            None => self.log.put_if_absent(self.path, mem::take(&mut self.start).into()).await,
        }
    }

    /// Frees the parts sent so far, which a cloud would go on charging for.
    pub(super) async fn abandon(self) {
        if let Some((parts, _)) = self.parts {
            parts.abort().await.ok();
        }
    }
}
