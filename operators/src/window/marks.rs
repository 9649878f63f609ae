//! A bit for each row, with rank and select: how many marks precede a row, and where the nth is.

use std::ops::Range;

use photic_kernels::vector::Bitmap;

pub(super) struct Marks {
    bits: Bitmap,
    /// The marks before each word, and then all of them.
    before: Vec<usize>,
}

/// The rows from one mark up to the next.
pub(super) struct Run {
    /// How many runs come before it.
    pub(super) number: usize,
    pub(super) all: Range<usize>,
    /// Those of its rows that were asked about.
    pub(super) asked: Range<usize>,
}

impl Marks {
    pub(super) fn new(bits: Bitmap) -> Self {
        let totals = bits.words().iter().scan(0, |total, word| {
            *total += word.count_ones() as usize;
            Some(*total)
        });
        Self { before: [0].into_iter().chain(totals).collect(), bits }
    }

    pub(super) fn bytes(&self) -> usize {
        2 * size_of_val(&self.before[..])
    }

    /// The number of rows.
    pub(super) fn len(&self) -> usize {
        self.bits.len()
    }

    /// The marks before `row`, which may be one past the last.
    #[inline]
    pub(super) fn rank(&self, row: usize) -> usize {
        let word = self.bits.words().get(row / 64).map_or(0, |word| word & !(!0 << (row % 64)));
        self.before[row / 64] + word.count_ones() as usize
    }

    /// The row of the mark that has `n` before it, or the number of rows if there is none.
    pub(super) fn select(&self, n: usize) -> usize {
        let at = self.before.partition_point(|&before| before <= n) - 1;
        let Some(&word) = self.bits.words().get(at) else { return self.len() };
        let rest = (self.before[at]..n).fold(word, |word, _| word & (word - 1));
        at * 64 + rest.trailing_zeros() as usize
    }

    /// The runs that `rows` are in. The very first row must be marked.
    #[inline]
    pub(super) fn runs(&self, rows: Range<usize>) -> impl Iterator<Item = Run> {
        let mut number = if rows.is_empty() { 0 } else { self.rank(rows.start + 1) - 1 };
        let mut start = if rows.is_empty() { rows.end } else { self.select(number) };
        std::iter::from_fn(move || {
            if start >= rows.end {
                return None;
            }
            let (words, next) = (self.bits.words(), start + 1);
            let end = match words.get(next / 64).map_or(0, |word| word >> (next % 64)) {
                0 => self.select(number + 1),
                rest => next + rest.trailing_zeros() as usize,
            };
            let run =
                Run { number, all: start..end, asked: start.max(rows.start)..end.min(rows.end) };
            (number, start) = (number + 1, end);
            Some(run)
        })
    }
}
