//! A column of strings that grows at its end.
//!
//! It copies the bytes of long values, so that a few of them do not pin a whole page. But once it
//! has copied as much from some buffers as they hold, as happens with a dictionary, it keeps those
//! buffers instead, which at most doubles what it holds.

use std::ops::Deref;
use std::sync::Arc;

use arrow::buffer::Buffer;

use super::{MAX_INLINE, Strings, make_view, view_bytes, view_len};
use crate::slice::prefetch;

/// The first and the largest block that a builder allocates, in bytes. Blocks double in between,
/// so few values cost little and many are never copied again.
const BLOCK_BYTES: (usize, usize) = (4 << 10, 8 << 20);

/// How many rows ahead a value is requested, since gathered views point anywhere.
const PREFETCH_ROWS: usize = 8;

/// Bytes that views point into.
#[derive(Debug)]
pub enum Block {
    /// Copies.
    Own(Vec<u8>),
    /// Another vector's buffer.
    Shared(Buffer),
}

impl Deref for Block {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Own(bytes) => bytes,
            Self::Shared(bytes) => bytes,
        }
    }
}

/// The buffers that the latest values came from.
#[derive(Debug)]
struct Donor {
    buffers: Arc<[Buffer]>,
    /// How much more may be copied before the buffers are kept instead.
    bytes_left: usize,
    /// The number of their first block, once they are kept.
    first_block: Option<usize>,
}

/// A column of views that grows at its end.
#[derive(Debug, Default)]
pub struct StringsBuilder {
    views: Vec<u128>,
    blocks: Vec<Block>,
    block_bytes: usize,
    /// The block that copies go to, if it has room.
    open_block: usize,
    donor: Option<Donor>,
    never_copies: bool,
}

impl StringsBuilder {
    /// Makes [`Self::extend`] keep every buffer, for a caller that keeps them anyway.
    pub fn share(&mut self) {
        self.never_copies = true;
    }

    /// The views so far.
    #[inline]
    pub fn views(&self) -> &[u128] {
        &self.views
    }

    /// The buffers that the views point into.
    #[inline]
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// The value in `row`.
    #[inline(always)]
    pub fn get(&self, row: usize) -> &[u8] {
        view_bytes(&self.views[row], &self.blocks)
    }

    /// Appends a value of under 4 GiB.
    #[inline]
    pub fn push(&mut self, value: &[u8]) {
        let view = make_view(value, 0, 0, value.len());
        let view = if value.len() <= MAX_INLINE { view } else { self.store(view, value) };
        self.views.push(view);
    }

    /// Appends all of `strings`.
    pub fn extend(&mut self, strings: &Strings) {
        let known = self.donor.take().filter(|donor| Arc::ptr_eq(&donor.buffers, &strings.buffers));
        let mut donor = known.unwrap_or_else(|| Donor {
            buffers: strings.buffers.clone(),
            bytes_left: strings.buffers.iter().map(Buffer::len).sum(),
            first_block: None,
        });
        if donor.first_block.is_none() && (self.never_copies || donor.bytes_left == 0) {
            donor.first_block = Some(self.blocks.len());
            self.blocks.extend(donor.buffers.iter().cloned().map(Block::Shared));
            self.block_bytes += donor.buffers.iter().map(Buffer::capacity).sum::<usize>();
        }
        match donor.first_block {
            Some(first_block) => self.extend_renumbered(&strings.views, first_block),
            None => donor.bytes_left = donor.bytes_left.saturating_sub(self.copy(strings)),
        }
        self.donor = Some(donor);
    }

    /// Appends all of `other`, taking over its bytes instead of copying them.
    pub fn absorb(&mut self, other: Self) {
        self.extend_renumbered(&other.views, self.blocks.len());
        self.blocks.extend(other.blocks);
        self.block_bytes += other.block_bytes;
    }

    fn extend_renumbered(&mut self, views: &[u128], first_block: usize) {
        let step = (first_block as u128) << 64;
        let moved = |&view: &u128| view + if view_len(view) > MAX_INLINE { step } else { 0 };
        self.views.extend(views.iter().map(moved));
    }

    /// Appends copies of `strings`, and returns the bytes that took.
    fn copy(&mut self, strings: &Strings) -> usize {
        let (start, mut copied) = (self.views.len(), 0);
        self.views.extend_from_slice(&strings.views);
        for (row, view) in strings.views.iter().enumerate() {
            if view_len(*view) > MAX_INLINE {
                if let Some(ahead) = strings.views.get(row + PREFETCH_ROWS) {
                    prefetch(view_bytes(ahead, &strings.buffers), 0);
                }
                self.views[start + row] = self.store(*view, view_bytes(view, &strings.buffers));
                copied += view_len(*view);
            }
        }
        copied
    }

    /// Copies a long value, and points its view at the copy.
    #[inline]
    fn store(&mut self, view: u128, value: &[u8]) -> u128 {
        loop {
            let doubled = match self.blocks.get_mut(self.open_block) {
                Some(Block::Own(block)) if block.capacity() - block.len() >= value.len() => {
                    let place = (self.open_block as u128) << 64 | (block.len() as u128) << 96;
                    block.extend_from_slice(value);
                    return u128::from(view as u64) | place;
                }
                Some(Block::Own(block)) => block.capacity() * 2,
                _ => 0,
            };
            let bytes = doubled.clamp(BLOCK_BYTES.0, BLOCK_BYTES.1).max(value.len());
            self.open_block = self.blocks.len();
            self.blocks.push(Block::Own(Vec::with_capacity(bytes)));
            self.block_bytes += bytes;
        }
    }

    /// The memory that the blocks take, in bytes.
    pub fn block_bytes(&self) -> usize {
        self.block_bytes
    }

    /// The finished column.
    pub fn finish(self) -> Strings {
        let buffers = self.blocks.into_iter().map(|block| match block {
            Block::Own(bytes) => Buffer::from_vec(bytes),
            Block::Shared(bytes) => bytes,
        });
        Strings { views: self.views.into(), buffers: buffers.collect() }
    }
}
