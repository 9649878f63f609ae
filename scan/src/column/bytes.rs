//! Reads the headers and bodies of a column chunk's pages, and checks them before any is decoded.

use std::ops::Range;
use std::sync::Arc;

use arrow::buffer::Buffer;
use parquet::basic::CompressionCodec;
use photic_kernels::context::Context;
use photic_parquet::check::Header;

use crate::error::Fault;
use crate::footer::chunk_bytes;
use crate::row_group::Fetched;

/// Bytes read beyond what is needed, to have the next header without another call. Headers with
/// statistics can be longer, and are then read again.
const HEADER_BYTES: usize = 256;

/// The least read for a page's body, in bytes, so that tiny pages share a call.
const MIN_READ_BYTES: usize = 4 << 10;

/// The bytes of a chunk, read as they are needed.
#[derive(Clone)]
pub(super) struct ChunkBytes {
    pub(super) fetched: Arc<Fetched>,
    pub(super) range: Range<u64>,
    codec: CompressionCodec,
    /// The latest read, and where it starts.
    last_read: (u64, Buffer),
}

impl ChunkBytes {
    pub(super) fn new(fetched: &Arc<Fetched>, leaf: usize) -> Result<Self, Fault> {
        let chunk = fetched.file.footer.chunk(fetched.group, leaf);
        let (range, codec) = (chunk_bytes(chunk)?, chunk.compression_codec());
        Ok(Self { fetched: fetched.clone(), range, codec, last_read: (0, Buffer::default()) })
    }

    pub(super) fn header(&mut self, cx: &Context, offset: u64) -> Result<Header, Fault> {
        if offset >= self.range.end {
            return Err(Fault::corrupt("there are fewer rows than the footer says"));
        }
        let mut bytes = self.held_from(offset);
        loop {
            if let Some(header) = Header::parse(&bytes) {
                return Ok(header);
            }
            let more = self.read(cx, offset, (bytes.len() * 8).max(HEADER_BYTES))?;
            if more.len() <= bytes.len() {
                return Err(Fault::corrupt("a page header is malformed"));
            }
            bytes = more;
        }
    }

    /// The stored bytes of the page at `offset`.
    pub(super) fn body(
        &mut self,
        cx: &Context,
        header: &Header,
        offset: u64,
    ) -> Result<Buffer, Fault> {
        let (start, len) = (offset + header.len as u64, header.stored_bytes);
        header.check_sizes(self.codec)?;
        let mut bytes = self.held_from(start);
        if bytes.len() < len {
            bytes = self.read(cx, start, (len + HEADER_BYTES).max(MIN_READ_BYTES))?;
        }
        if bytes.len() < len {
            return Err(Fault::corrupt("a page runs past the end of its column"));
        }
        let body = bytes.slice_with_length(0, len);
        header.verify(&body)?;
        if len >= MIN_READ_BYTES {
            // Only the next header is kept, or each column would hold its page twice.
            let next = cx.map(&bytes[len..], |byte| byte).freeze().into_inner();
            self.last_read = (start + len as u64, next);
        }
        Ok(body)
    }

    fn held_from(&self, offset: u64) -> Buffer {
        let (start, bytes) = &self.last_read;
        let skipped = offset.checked_sub(*start).unwrap_or(u64::MAX);
        bytes.slice(skipped.min(bytes.len() as u64) as usize)
    }

    fn read(&mut self, cx: &Context, offset: u64, len: usize) -> Result<Buffer, Fault> {
        let len = (len as u64).min(self.range.end.saturating_sub(offset)) as usize;
        // Let go first, so that the pool can hand back the same buffer.
        self.last_read.1 = Buffer::default();
        self.last_read = (offset, self.fetched.bytes.read(cx, offset, len)?);
        Ok(self.last_read.1.clone())
    }
}
