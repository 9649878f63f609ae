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
    len as u128 | std::hint::select_unpredictable(len <= MAX_INLINE, short, long)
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
