//! The rows that a decoder is asked for.

use std::ops::Range;

use photic_kernels::context::Context;
use photic_kernels::vector::Bitmap;

/// Consecutive positions, and which of them are wanted.
///
/// Invariant: `mask` is there only if some are not, and `count` is how many are.
#[derive(Clone, Debug)]
pub(crate) struct WantedRows {
    span: Range<usize>,
    mask: Option<Bitmap>,
    count: usize,
}

impl WantedRows {
    pub(crate) fn all(span: Range<usize>) -> Self {
        Self { count: span.len(), span, mask: None }
    }

    fn masked(span: Range<usize>, mask: Option<Bitmap>) -> Self {
        let count = mask.as_ref().map_or(span.len(), Bitmap::count);
        Self { mask: mask.filter(|_| count < span.len()), span, count }
    }

    pub(super) fn span(&self) -> Range<usize> {
        self.span.clone()
    }

    /// How many positions there are, wanted or not.
    pub(crate) fn len(&self) -> usize {
        self.span.len()
    }

    pub(crate) fn count(&self) -> usize {
        self.count
    }

    pub(super) fn mask(&self) -> Option<&Bitmap> {
        self.mask.as_ref()
    }

    /// The mask, if it marks fewer than one row in `one_in`.
    pub(super) fn sparse_mask(&self, one_in: usize) -> Option<&Bitmap> {
        self.mask().filter(|_| self.count * one_in < self.len())
    }

    /// Keeps those of the wanted rows that `passing` marks.
    pub(crate) fn keep(&mut self, cx: &Context, passing: Bitmap) {
        let count = passing.count();
        if count < self.count {
            self.mask = Some(self.mask().map(|mask| passing.expand(cx, mask)).unwrap_or(passing));
            self.count = count;
        }
    }

    /// Marks which of the rows that were wanted `earlier` still are. None marks them all.
    pub(crate) fn among(&self, cx: &Context, earlier: &Self) -> Option<Bitmap> {
        let mask = self.mask().filter(|_| self.count < earlier.count)?;
        Some(earlier.mask().map_or_else(|| mask.clone(), |earlier| mask.compact(cx, earlier)))
    }

    /// The rows within `span`.
    pub(super) fn part(&self, cx: &Context, span: Range<usize>) -> Self {
        if span == self.span {
            return self.clone();
        }
        let mask = self.mask().map(|mask| mask.slice(cx, span.start - self.span.start, span.len()));
        Self::masked(span, mask)
    }

    /// The same rows as positions among the values of a page, which stores no NULLs.
    pub(super) fn without_nulls(&self, cx: &Context, validity: &Bitmap) -> Self {
        Self::masked(0..validity.count(), self.mask().map(|mask| mask.compact(cx, validity)))
    }
}
