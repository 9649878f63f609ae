//! Reads the headers and bodies of a column chunk's pages, and checks them before any is decoded.

use std::ops::Range;
use std::sync::Arc;

use arrow::buffer::Buffer;
use photic_kernels::context::Context;

use super::codec::Codec;
use super::header::{Header, PageKind};
use crate::error::Fault;
use crate::footer::chunk_bytes;
use crate::schedule::Fetched;

/// The largest page, stored or decoded. Writers aim for a thousandth of it.
const MAX_PAGE_BYTES: usize = 1 << 30;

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
    /// The latest read, and where it starts.
    last_read: (u64, Buffer),
}

impl ChunkBytes {
    pub(super) fn new(fetched: &Arc<Fetched>, leaf: usize) -> Result<Self, Fault> {
        let range = chunk_bytes(fetched.file.footer.chunk(fetched.group, leaf))?;
        Ok(Self { fetched: fetched.clone(), range, last_read: (0, Buffer::default()) })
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
        check_limit(header)?;
        let mut bytes = self.held_from(start);
        if bytes.len() < len {
            bytes = self.read(cx, start, (len + HEADER_BYTES).max(MIN_READ_BYTES))?;
        }
        if bytes.len() < len {
            return Err(Fault::corrupt("a page runs past the end of its column"));
        }
        let body = bytes.slice_with_length(0, len);
        if header.checksum.is_some_and(|checksum| checksum != crc32fast::hash(&body)) {
            return Err(Fault::corrupt("a page does not match its checksum"));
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

/// Checks the pages of a chunk for the Arrow reader, which ignores checksums and allocates whatever
/// a header asks for. A header that is missing is left for it to report, should it need that page.
pub(super) fn check_pages(cx: &Context, fetched: &Arc<Fetched>, leaf: usize) -> Result<(), Fault> {
    let codec = Codec::of(fetched.file.footer.chunk(fetched.group, leaf).compression_codec());
    let mut bytes = ChunkBytes::new(fetched, leaf)?;
    let indexed = fetched.locations.get(&leaf).into_iter().flatten().map(|page| page.offset as u64);
    let mut checked_to = 0;
    // Between the pages of an index, only those that were fetched have a header.
    for start in [bytes.range.start].into_iter().chain(indexed) {
        let mut offset = start.max(checked_to);
        while let Ok(header) = bytes.header(cx, offset) {
            check_limit(&header)?;
            let ratio = codec.map_or(usize::MAX, Codec::max_ratio);
            let is_dictionary = header.kind == PageKind::Dictionary;
            if header.decoded_bytes > header.stored_bytes.saturating_mul(ratio)
                || is_dictionary && header.values / 8 > header.decoded_bytes
            {
                return Err(Fault::corrupt("a page is not the size that its header says"));
            }
            if header.checksum.is_some() {
                bytes.body(cx, &header, offset)?;
            }
            offset += (header.len + header.stored_bytes) as u64;
        }
        checked_to = offset;
    }
    Ok(())
}

fn check_limit(header: &Header) -> Result<(), Fault> {
    if header.stored_bytes.max(header.decoded_bytes) > MAX_PAGE_BYTES {
        return Err(Fault::PastLimit("a page of over 1 GiB"));
    }
    Ok(())
}
