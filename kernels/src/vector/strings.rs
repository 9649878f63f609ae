//! Strings and binary values, as 16-byte views in Arrow's layout.
//!
//! ```text
//!  byte   0        4          8         12        16
//! short   | length | the value, padded with zeros  |     up to 12 bytes
//! long    | length | 4 bytes  | buffer  | offset   |     the whole value is in the buffer
//! ```
//!
//! Most comparisons end at the first eight bytes, and moving a value never moves its bytes.

use std::ops::Deref;
use std::sync::Arc;

use arrow::buffer::{Buffer, ScalarBuffer};

/// The longest value that a view holds inline, in bytes.
pub const MAX_INLINE: usize = 12;

/// The first and the largest block that a builder allocates, in bytes. Blocks double in between,
/// so few values cost little and many are never copied again.
const BLOCK_BYTES: (usize, usize) = (4 << 10, 8 << 20);

/// The length of a view's value, in bytes.
#[inline(always)]
pub fn view_len(view: u128) -> usize {
    view as u32 as usize
}

/// The value of a view.
#[inline(always)]
pub fn view_bytes<'a, B: Deref<Target = [u8]>>(view: &'a u128, buffers: &'a [B]) -> &'a [u8] {
    let len = view_len(*view);
    if len <= MAX_INLINE {
        &bytemuck::bytes_of(view)[4..4 + len]
    } else {
        let (buffer, offset) = ((view >> 64) as u32 as usize, (view >> 96) as usize);
        &buffers[buffer][offset..offset + len]
    }
}

/// The view of the `len` bytes at `offset` in `data`, which is the vector's buffer number `buffer`.
#[inline(always)]
pub fn make_view(data: &[u8], buffer: u32, offset: usize, len: usize) -> u128 {
    // One wide load and a mask, where the buffer allows, instead of a copy of varying length.
    let head = match data[offset..].first_chunk() {
        Some(head) => u128::from_le_bytes(*head),
        None => padded(&data[offset..]),
    };
    let short = (head & ((1 << (8 * len.min(MAX_INLINE))) - 1)) << 32;
    let long = u128::from(head as u32) << 32 | u128::from(buffer) << 64 | (offset as u128) << 96;
    len as u128 | if len <= MAX_INLINE { short } else { long }
}

fn padded(bytes: &[u8]) -> u128 {
    let mut head = [0; 16];
    head[..bytes.len()].copy_from_slice(bytes);
    u128::from_le_bytes(head)
}

/// A column of views. Every view is sound, in NULL rows too.
#[derive(Clone, Debug)]
pub struct Strings {
    /// One view a row.
    pub views: ScalarBuffer<u128>,
    /// The bytes of the long values.
    pub buffers: Arc<[Buffer]>,
}

impl Strings {
    /// The value in `row`.
    #[inline(always)]
    pub fn get(&self, row: usize) -> &[u8] {
        view_bytes(&self.views[row], &self.buffers)
    }

    /// Every value, in order.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.views.iter().map(|view| view_bytes(view, &self.buffers))
    }

    /// Other views of the same buffers.
    #[must_use]
    pub fn with_views(&self, views: ScalarBuffer<u128>) -> Self {
        Self { views, buffers: self.buffers.clone() }
    }
}

/// A column of views that grows at its end, and owns a copy of its bytes.
#[derive(Debug, Default)]
pub struct StringsBuilder {
    views: Vec<u128>,
    blocks: Vec<Vec<u8>>,
}

impl StringsBuilder {
    /// The views so far.
    #[inline]
    pub fn views(&self) -> &[u128] {
        &self.views
    }

    /// The value in `row`.
    #[inline(always)]
    pub fn get(&self, row: usize) -> &[u8] {
        view_bytes(&self.views[row], &self.blocks)
    }

    /// The buffers that the views point into.
    #[inline]
    pub fn blocks(&self) -> &[Vec<u8>] {
        &self.blocks
    }

    /// Appends a value of under 4 GiB.
    #[inline]
    pub fn push(&mut self, value: &[u8]) {
        let view = make_view(value, 0, 0, value.len());
        self.views.push(if value.len() <= MAX_INLINE {
            view
        } else {
            store(&mut self.blocks, view, value)
        });
    }

    /// Appends all of `strings`.
    pub fn extend(&mut self, strings: &Strings) {
        let start = self.views.len();
        self.views.extend_from_slice(&strings.views);
        for (view, from) in self.views[start..].iter_mut().zip(&strings.views) {
            if view_len(*view) > MAX_INLINE {
                *view = store(&mut self.blocks, *view, view_bytes(from, &strings.buffers));
            }
        }
    }

    /// Appends all of `other`, taking over its bytes instead of copying them.
    pub fn absorb(&mut self, other: Self) {
        let renumber = (self.blocks.len() as u128) << 64;
        let moved = |&view: &u128| view + if view_len(view) > MAX_INLINE { renumber } else { 0 };
        self.views.extend(other.views.iter().map(moved));
        self.blocks.extend(other.blocks);
    }

    /// The memory held, in bytes.
    pub fn allocated_bytes(&self) -> usize {
        self.views.capacity() * 16 + self.blocks.iter().map(Vec::capacity).sum::<usize>()
    }

    /// The finished column.
    pub fn finish(self) -> Strings {
        let buffers = self.blocks.into_iter().map(Buffer::from_vec).collect();
        Strings { views: self.views.into(), buffers }
    }
}

/// Copies a long value into `blocks`, and points its view there.
#[inline]
fn store(blocks: &mut Vec<Vec<u8>>, view: u128, value: &[u8]) -> u128 {
    if blocks.last().is_none_or(|block| block.capacity() - block.len() < value.len()) {
        let doubled = blocks.last().map_or(0, |block| block.capacity() * 2);
        let bytes = doubled.clamp(BLOCK_BYTES.0, BLOCK_BYTES.1).max(value.len());
        blocks.push(Vec::with_capacity(bytes));
    }
    let number = blocks.len() - 1;
    let offset = blocks[number].len();
    blocks[number].extend_from_slice(value);
    u128::from(view as u64) | (number as u128) << 64 | (offset as u128) << 96
}
