//! Buffers that a worker uses again and again.
//!
//! The pool keeps a reference to each buffer it has made. Vectors hold further references, and
//! simply drop them: a buffer whose count is back to one is free. So a sink that keeps a batch
//! can never see it overwritten, and a warm pipeline allocates nothing.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

use arrow::buffer::{Buffer, MutableBuffer, ScalarBuffer};
use arrow::datatypes::ArrowNativeType;
use bytemuck::Pod;

/// The smallest buffer, in bytes: one cache line.
const SMALLEST: usize = 64;

/// Sizes that are pooled: powers of two from `SMALLEST` to 16 MiB, well above a Parquet page.
const CLASSES: usize = 19;

/// Buffers tracked in a size class. This bounds the search for a free one.
const BUFFERS_PER_CLASS: usize = 128;

/// What debug builds fill a recycled buffer with, so that tests catch reads of stale contents.
const POISON: u8 = 0xA5;

/// One worker's buffers, by size class.
#[derive(Default)]
pub struct Pool {
    classes: RefCell<[Vec<Buffer>; CLASSES]>,
    /// The size of all the buffers in `classes`.
    bytes: Cell<usize>,
    is_bypassed: bool,
}

/// By hand, because printing the buffers would read them while a draft may be writing.
impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool").finish_non_exhaustive()
    }
}

impl Pool {
    /// A pool that keeps nothing, and makes each buffer no larger than it must be.
    pub fn bypassed() -> Self {
        Self { is_bypassed: true, ..Self::default() }
    }

    /// The memory of the pool's buffers, free or not, in bytes.
    pub fn bytes(&self) -> usize {
        self.bytes.get()
    }

    /// Frees the buffers that nothing holds.
    pub fn trim(&self) {
        let mut classes = self.classes.borrow_mut();
        classes.iter_mut().for_each(|class| class.retain(|buffer| buffer.strong_count() > 1));
        self.bytes.set(classes.iter().flatten().map(Buffer::len).sum());
    }

    /// A buffer of `len` values with arbitrary contents.
    #[inline]
    pub fn take<T: ArrowNativeType + Pod>(&self, len: usize) -> Draft<T> {
        let bytes = len.checked_mul(size_of::<T>()).expect("a buffer fits the address space");
        let mut draft = Draft { buffer: self.take_bytes(bytes), len, values: PhantomData };
        if cfg!(debug_assertions) {
            bytemuck::cast_slice_mut::<T, u8>(&mut draft).fill(POISON);
        }
        draft
    }

    fn take_bytes(&self, bytes: usize) -> Buffer {
        let size = bytes.max(SMALLEST).next_power_of_two();
        let mut classes = self.classes.borrow_mut();
        let class = classes.get_mut((size / SMALLEST).ilog2() as usize);
        let Some(class) = class.filter(|_| !self.is_bypassed) else {
            return MutableBuffer::from_len_zeroed(bytes).into();
        };
        // First fit keeps the working set small, and so in cache.
        if let Some(free) = class.iter().find(|buffer| buffer.strong_count() == 1) {
            // Pairs with the release in the last holder's drop: its reads precede our writes.
            fence(Ordering::Acquire);
            return free.clone();
        }
        if class.len() == BUFFERS_PER_CLASS {
            // All are held, so something is keeping them. They are its to free.
            class.clear();
            self.bytes.update(|bytes| bytes - BUFFERS_PER_CLASS * size);
        }
        self.bytes.update(|bytes| bytes + size);
        let fresh: Buffer = MutableBuffer::from_len_zeroed(size).into();
        class.push(fresh.clone());
        fresh
    }
}

/// A buffer that is still being written.
///
/// Invariant: `buffer` is initialized, aligned for `T` and holds at least `len` values, and the
/// only other reference to it is the pool's, which never reads it.
#[derive(Debug)]
pub struct Draft<T> {
    buffer: Buffer,
    len: usize,
    values: PhantomData<T>,
}

impl<T: ArrowNativeType + Pod> Draft<T> {
    /// Keeps the first `len` values.
    #[inline]
    #[must_use]
    pub fn truncated(mut self, len: usize) -> Self {
        self.len = self.len.min(len);
        self
    }

    /// Ends writing, so that the buffer can be shared.
    #[inline]
    pub fn freeze(self) -> ScalarBuffer<T> {
        // Arrow takes a buffer's pointer from a shared slice, once, so by Miri's aliasing rules our
        // writes end its right to read. Only a new `Buffer` has a new pointer, and that allocates.
        // No reference lives across the writes, so other builds keep the old one.
        if cfg!(miri) {
            let (start, bytes) = (self.buffer.data_ptr(), self.buffer.len());
            // SAFETY: the owner keeps these `bytes` initialized bytes alive, and writing has ended.
            let buffer =
                unsafe { Buffer::from_custom_allocation(start, bytes, Arc::new(self.buffer)) };
            return ScalarBuffer::new(buffer, 0, self.len);
        }
        ScalarBuffer::new(self.buffer, 0, self.len)
    }
}

impl<T: Pod> Deref for Draft<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: by the invariant the memory is initialized, aligned and long enough, and any
        // bits are a `T`.
        unsafe { std::slice::from_raw_parts(self.buffer.data_ptr().as_ptr().cast(), self.len) }
    }
}

impl<T: Pod> DerefMut for Draft<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`. Nothing else reads the buffer, and the pool will not hand it
        // out again while this reference keeps its count above one.
        unsafe { std::slice::from_raw_parts_mut(self.buffer.data_ptr().as_ptr().cast(), self.len) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_is_reused_only_once_released() {
        let pool = Pool::default();
        let mut first = pool.take::<u64>(100);
        first.fill(7);
        let held = first.freeze().slice(10, 5);
        let address = held.inner().data_ptr();

        let mut second = pool.take::<u64>(100);
        second.fill(9);
        assert_eq!(*held, [7; 5]);

        drop(held);
        assert_eq!(pool.take::<u32>(200).freeze().inner().data_ptr(), address);
    }

    #[test]
    fn trimming_frees_only_released_buffers() {
        let pool = Pool::default();
        let (held, released) = (pool.take::<u8>(1000), pool.take::<u8>(5000));
        drop(released);
        assert_eq!(pool.bytes(), 1024 + 8192);
        pool.trim();
        assert_eq!(pool.bytes(), 1024);
        drop(held);
        pool.trim();
        assert_eq!(pool.bytes(), 0);
    }
}
