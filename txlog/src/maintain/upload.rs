//! Sends a file to the store as it is made, holding little of it. It appears whole or not at all.

use bytes::BytesMut;
use object_store::path::Path;
use object_store::{MultipartUpload, ObjectStoreExt, Result};

use crate::Log;

/// Above S3's least of 5 MiB. Some stores want every part but the last to be of one size.
const PART_BYTES: usize = 8 << 20;

pub(super) struct Upload<'a> {
    log: &'a Log,
    path: &'a Path,
    unsent: BytesMut,
    parts: Option<Box<dyn MultipartUpload>>,
}

impl<'a> Upload<'a> {
    pub(super) fn new(log: &'a Log, path: &'a Path) -> Self {
        Self { log, path, unsent: BytesMut::new(), parts: None }
    }

    /// Takes the bytes out of `bytes`.
    pub(super) async fn append(&mut self, bytes: &mut Vec<u8>) -> Result<()> {
        self.unsent.extend_from_slice(bytes);
        bytes.clear();
        while self.unsent.len() > PART_BYTES {
            let parts = match &mut self.parts {
                Some(parts) => parts,
                none => none.insert(self.log.location().store().put_multipart(self.path).await?),
            };
            parts.put_part(self.unsent.split_to(PART_BYTES).freeze().into()).await?;
        }
        Ok(())
    }

    /// A file of one part does not replace another, which someone may be reading.
    pub(super) async fn finish(&mut self) -> Result<()> {
        let last = self.unsent.split().freeze().into();
        let Some(parts) = &mut self.parts else {
            return self.log.put_if_absent(self.path, last).await;
        };
        parts.put_part(last).await?;
        parts.complete().await.map(drop)
    }

    /// Frees the parts sent so far, which a cloud would go on charging for.
    pub(super) async fn abandon(self) {
        if let Some(mut parts) = self.parts {
            parts.abort().await.ok();
        }
    }
}
