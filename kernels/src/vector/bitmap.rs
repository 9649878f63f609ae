//! One bit a row: booleans, validity and selections.
//!
//! Unlike Arrow's, these bitmaps always start on a word and end in zeros. Import pays for that
//! once, and no kernel has to think about offsets.

use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use arrow::datatypes::ArrowNativeType;
use bytemuck::Pod;

use crate::SimdLevel;
use crate::context::Context;
use crate::pool::Draft;
use crate::slice::{self, set_bits};

/// A sequence of bits. Invariant: there are `len.div_ceil(64)` words, and bits past `len` are zero.
#[derive(Clone, Debug, PartialEq)]
pub struct Bitmap {
    words: ScalarBuffer<u64>,
    len: usize,
}

impl Bitmap {
    /// The first `len` bits of `words`.
    pub fn new(words: Draft<u64>, len: usize) -> Self {
        let mut words = words.truncated(len.div_ceil(64));
        assert_eq!(words.len(), len.div_ceil(64), "there is a bit for every row");
        clear_tail(&mut words, len);
        Self { words: words.freeze(), len }
    }

    /// A bitmap of `len` bits whose words are written by `fill`.
    #[inline]
    pub fn build(cx: &Context, len: usize, fill: impl FnOnce(&mut [u64])) -> Self {
        let mut words = cx.draft(len.div_ceil(64));
        fill(&mut words);
        Self::new(words, len)
    }

    /// `len` copies of `bit`.
    pub fn filled(cx: &Context, len: usize, bit: bool) -> Self {
        Self::build(cx, len, |words| words.fill(if bit { !0 } else { 0 }))
    }

    /// The bits `test(0)` to `test(len - 1)`.
    #[inline]
    pub fn from_fn(cx: &Context, len: usize, mut test: impl FnMut(usize) -> bool) -> Self {
        Self::build(cx, len, |words| {
            for (word, first) in words.iter_mut().zip((0..).step_by(64)) {
                let bits = 0..(len - first).min(64);
                *word = bits.fold(0, |word, bit| word | u64::from(test(first + bit)) << bit);
            }
        })
    }

    /// Marks the given `rows`, out of `len`.
    pub fn of_rows(cx: &Context, len: usize, rows: &[usize]) -> Self {
        Self::build(cx, len, |words| {
            words.fill(0);
            rows.iter().for_each(|row| words[row / 64] |= 1 << (row % 64));
        })
    }

    /// Marks the `values` that pass `test`, vectorized where `test` allows.
    #[inline]
    pub fn mark<T: Copy>(cx: &Context, values: &[T], mut test: impl FnMut(T) -> bool) -> Self {
        Self::build(cx, values.len(), |words| {
            cx.simd().run(
                #[inline(always)]
                || {
                    let (blocks, rest) = values.as_chunks::<64>();
                    for (word, block) in words.iter_mut().zip(blocks) {
                        *word = pack(block, &mut test);
                    }
                    if !rest.is_empty() {
                        words[blocks.len()] = pack(rest, &mut test);
                    }
                },
            );
        })
    }

    /// Arrow's bits, realigned.
    pub fn import(cx: &Context, bits: &BooleanBuffer) -> Self {
        Self::build(cx, bits.len(), |words| {
            words.iter_mut().zip(bits.bit_chunks().iter_padded()).for_each(|(to, from)| *to = from);
        })
    }

    /// The same bits for Arrow, without a copy.
    pub fn export(&self) -> BooleanBuffer {
        BooleanBuffer::new(self.words.inner().clone(), 0, self.len)
    }

    /// The number of bits.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no bits.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The bits as a mask for the slice kernels.
    #[inline]
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// The bit for `row`.
    #[inline]
    pub fn get(&self, row: usize) -> bool {
        self.words[row / 64] >> (row % 64) & 1 == 1
    }

    /// How many bits are set.
    pub fn count(&self) -> usize {
        // The baseline has no instruction to count bits, and any other level gives the same.
        SimdLevel::best().run(
            #[inline(always)]
            || self.words.iter().map(|word| word.count_ones() as usize).sum(),
        )
    }

    /// Whether any bit is set.
    pub fn any(&self) -> bool {
        self.words.iter().any(|&word| word != 0)
    }

    /// Whether every bit is set.
    pub fn all(&self) -> bool {
        let (whole, rest) = self.words.split_at(self.len / 64);
        whole.iter().all(|&word| word == !0)
            && rest.iter().all(|word| word.trailing_ones() as usize == self.len % 64)
    }

    /// The rows whose bits are set, in order.
    pub fn ones(&self) -> impl Iterator<Item = usize> {
        let words = self.words.iter().enumerate();
        words.flat_map(|(index, &word)| set_bits(word).map(move |bit| index * 64 + bit))
    }

    /// The rows whose bits are set, as a buffer.
    pub fn indices(&self, cx: &Context) -> Draft<u32> {
        let mut rows = cx.draft(self.len);
        let count = slice::mask_to_indices(cx.simd(), &self.words, &mut rows);
        rows.truncated(count)
    }

    /// The `values` of the rows whose bits are set.
    pub fn pick(&self, cx: &Context, values: &ScalarBuffer<u32>) -> ScalarBuffer<u32> {
        if self.all() { values.clone() } else { compact(cx, values, self) }
    }

    /// `op` of each pair of words.
    #[inline]
    #[must_use]
    pub fn combine(&self, cx: &Context, other: &Self, op: impl Fn(u64, u64) -> u64) -> Self {
        assert_eq!(self.len, other.len, "both bitmaps describe the same rows");
        Self::build(cx, self.len, |out| {
            for ((out, &a), &b) in out.iter_mut().zip(self.words()).zip(other.words()) {
                *out = op(a, b);
            }
        })
    }

    /// The rows marked in both.
    #[must_use]
    pub fn and(&self, cx: &Context, other: &Self) -> Self {
        Self::build(cx, self.len, |out| slice::and(cx.simd(), &self.words, &other.words, out))
    }

    /// The rows marked in either.
    #[must_use]
    pub fn or(&self, cx: &Context, other: &Self) -> Self {
        Self::build(cx, self.len, |out| slice::or(cx.simd(), &self.words, &other.words, out))
    }

    /// The rows marked here and not in `other`.
    #[must_use]
    pub fn and_not(&self, cx: &Context, other: &Self) -> Self {
        Self::build(cx, self.len, |out| slice::and_not(cx.simd(), &self.words, &other.words, out))
    }

    /// The rows not marked.
    #[must_use]
    pub fn not(&self, cx: &Context) -> Self {
        self.combine(cx, self, |a, _| !a)
    }

    /// The rows marked in both, where None marks every row.
    pub fn intersect(cx: &Context, a: Option<&Self>, b: Option<&Self>) -> Option<Self> {
        match (a, b) {
            (Some(a), Some(b)) => Some(a.and(cx, b)),
            _ => a.or(b).cloned(),
        }
    }

    /// `len` bits from `start`.
    #[must_use]
    pub fn slice(&self, cx: &Context, start: usize, len: usize) -> Self {
        if len == self.len && start == 0 {
            return self.clone();
        }
        assert!(start + len <= self.len, "a slice is within its bitmap");
        let (words, shift) = (&self.words[start / 64..], start % 64);
        Self::build(cx, len, |out| {
            out.copy_from_slice(&words[..out.len()]);
            let later = words.iter().skip(1).chain([&0]);
            out.iter_mut()
                .zip(later)
                .for_each(|(word, next)| *word = *word >> shift | next << 1 << (63 - shift));
        })
    }

    /// The bits of the given rows.
    #[must_use]
    pub fn gather(&self, cx: &Context, rows: &[u32]) -> Self {
        Self::build(cx, rows.len(), |out| slice::gather_bits(cx.simd(), &self.words, rows, out))
    }

    /// The bits of the rows that `mask` marks.
    #[must_use]
    pub fn compact(&self, cx: &Context, mask: &Self) -> Self {
        let pack = |out: &mut [u64]| slice::compact_bits(cx.simd(), &self.words, &mask.words, out);
        Self::build(cx, mask.count(), pack)
    }

    /// Undoes [`Self::compact`]: these bits in the rows that `mask` marks, and zero elsewhere.
    #[must_use]
    pub fn expand(&self, cx: &Context, mask: &Self) -> Self {
        let spread = |out: &mut [u64]| slice::expand_bits(cx.simd(), &self.words, &mask.words, out);
        Self::build(cx, mask.len, spread)
    }
}

#[inline(always)]
fn pack<T: Copy>(block: &[T], test: &mut impl FnMut(T) -> bool) -> u64 {
    let mut word = 0;
    for (bit, &value) in block.iter().enumerate() {
        word |= u64::from(test(value)) << bit;
    }
    word
}

fn clear_tail(words: &mut [u64], len: usize) {
    if let Some(last) = words.last_mut() {
        *last &= u64::MAX >> (len.wrapping_neg() % 64);
    }
}

/// A bitmap that grows at its end.
#[derive(Debug, Default)]
pub struct BitmapBuilder {
    words: Vec<u64>,
    len: usize,
}

impl BitmapBuilder {
    /// The number of bits.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no bits.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The bit for `row`.
    #[inline]
    pub fn get(&self, row: usize) -> bool {
        self.words[row / 64] >> (row % 64) & 1 == 1
    }

    /// The bits as a mask for the slice kernels.
    #[inline]
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// Appends one bit.
    #[inline]
    pub fn push(&mut self, bit: bool) {
        self.push_word(u64::from(bit), 1);
    }

    /// Appends `count` copies of `bit`.
    pub fn push_repeated(&mut self, bit: bool, count: usize) {
        for done in (0..count).step_by(64) {
            let bits = (count - done).min(64);
            self.push_word(if bit { u64::MAX >> (64 - bits) } else { 0 }, bits);
        }
    }

    /// Appends all of `bits`.
    pub fn extend(&mut self, bits: &Bitmap) {
        for (&word, done) in bits.words.iter().zip((0..).step_by(64)) {
            self.push_word(word, (bits.len - done).min(64));
        }
    }

    /// Appends the low `bits` of `word`, whose other bits are zero.
    #[inline]
    fn push_word(&mut self, word: u64, bits: usize) {
        let used = self.len % 64;
        match self.words.last_mut() {
            Some(last) if used > 0 => {
                *last |= word << used;
                if used + bits > 64 {
                    self.words.push(word >> (64 - used));
                }
            }
            _ => self.words.push(word),
        }
        self.len += bits;
    }

    /// The finished bitmap.
    pub fn finish(self) -> Bitmap {
        Bitmap { words: self.words.into(), len: self.len }
    }
}

impl FromIterator<bool> for Bitmap {
    fn from_iter<I: IntoIterator<Item = bool>>(bits: I) -> Self {
        let mut builder = BitmapBuilder::default();
        bits.into_iter().for_each(|bit| builder.push(bit));
        builder.finish()
    }
}

pub(super) fn compact<T: ArrowNativeType + Pod>(
    cx: &Context,
    values: &[T],
    mask: &Bitmap,
) -> ScalarBuffer<T> {
    let mut out = cx.draft(values.len());
    let count = slice::compact(cx.simd(), values, mask.words(), &mut out);
    out.truncated(count).freeze()
}
