//! Normalized keys: a row's sort columns as one string of bits that compares as the row does.
//!
//! The string is never built whole. It is a sequence of *digits*, each of as few bits as the data
//! needs: a column of years from 1992 to 1998 takes three, and a NULL flag is there only if a NULL
//! is. A *word* packs the next digits that fit in 64 bits.
//!
//! A string takes words of its own, seven bytes at a time, followed by how many bytes were left,
//! up to eight. That puts "ab" before "ab\0", and tells rows that tie whether to read on.

use std::cmp::Ordering;

use photic_kernels::match_ints;
use photic_kernels::slice::prefetch;
use photic_kernels::vector::{Bitmap, Flat, Int, Strings, Values, float_order};
use photic_plan::SortColumn;

use super::radix::{Entry, PARALLEL_ENTRIES};
use crate::parallel;

/// The bytes of a string in one word.
const STRING_BYTES: usize = 7;

/// How many rows ahead a string is requested.
const PREFETCH_ROWS: usize = 8;

/// A place in the normalized key.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cursor {
    digit: usize,
    /// Within a string digit, the bytes already known to be equal.
    offset: usize,
}

struct Digit<'a> {
    source: Source<'a>,
    bits: u32,
    /// Whether the order is reversed.
    inverted: bool,
    /// NULL rows have the digit zero, since the flag before it has placed them.
    validity: Option<&'a Bitmap>,
}

enum Source<'a> {
    Bits(&'a Bitmap),
    /// The bits from `shift` up of an integer's distance from `least`.
    Int {
        values: &'a Values,
        least: i128,
        shift: u32,
    },
    Float(&'a [f64]),
    Bytes(&'a Strings),
}

/// The normalized keys of some rows.
pub(super) struct Keys<'a>(Vec<Digit<'a>>);

/// One word of every row's key, and what follows it.
pub(super) struct Word {
    start: Cursor,
    /// The first digit that the word does not hold whole.
    end: usize,
    is_string: bool,
}

impl<'a> Keys<'a> {
    pub(super) fn new(columns: &'a [(Flat, SortColumn)]) -> Self {
        let mut digits = Vec::new();
        for (Flat { values, validity }, key) in columns {
            let validity = validity.as_ref();
            if let Some(valid) = validity {
                let source = Source::Bits(valid);
                digits.push(Digit { source, bits: 1, inverted: !key.nulls_first, validity: None });
            }
            let mut push = |source, bits| {
                digits.push(Digit { source, bits, inverted: key.descending, validity });
            };
            match_ints!(values, ints => {
                    let (least, bits) = spread(ints);
                    if bits > 64 {
                        push(Source::Int { values, least, shift: 64 }, bits - 64);
                    }
                    if bits > 0 {
                        push(Source::Int { values, least, shift: 0 }, bits.min(64));
                    }
                },
                Values::Bool(bits) => push(Source::Bits(bits), 1),
                Values::F64(floats) => push(Source::Float(floats), 64),
                Values::Bytes(strings) => push(Source::Bytes(strings), 64),
                Values::Opaque(_) => unreachable!("plans have no opaque keys"),
            );
        }
        Self(digits)
    }

    /// The word at `cursor` for `entries`, which tie up to there. None at the end of the key.
    pub(super) fn word_at(&self, cursor: Cursor, entries: &[Entry]) -> Option<Word> {
        let first = self.0.get(cursor.digit)?;
        if let Source::Bytes(strings) = first.source {
            // The flag has set NULLs apart, so one row speaks for all.
            if !first.is_valid(entries[0].row as usize) {
                return self.word_at(Cursor { digit: cursor.digit + 1, offset: 0 }, entries);
            }
            let offset = cursor.offset + common_prefix(strings, entries, cursor.offset);
            return Some(Word {
                start: Cursor { offset, ..cursor },
                end: cursor.digit,
                is_string: true,
            });
        }
        let mut room = 64;
        let fits = |digit: &&Digit| {
            let fits = digit.bits <= room && !matches!(digit.source, Source::Bytes(_));
            room = room.saturating_sub(digit.bits);
            fits
        };
        let end = cursor.digit + self.0[cursor.digit..].iter().take_while(fits).count();
        Some(Word { start: cursor, end, is_string: false })
    }

    /// Sets each entry's word.
    pub(super) fn fill(&self, word: &Word, entries: &mut [Entry]) {
        let first = &self.0[word.start.digit];
        if let Source::Bytes(strings) = first.source {
            let flip = if first.inverted { u64::MAX } else { 0 };
            for at in 0..entries.len() {
                prefetch_string(strings, entries, at, word.start.offset);
                let rest = &strings.get(entries[at].row as usize)[word.start.offset..];
                entries[at].word = string_word(rest) ^ flip;
            }
            return;
        }
        entries.iter_mut().for_each(|entry| entry.word = 0);
        let mut room = 64;
        for digit in &self.0[word.start.digit..word.end] {
            room -= digit.bits;
            digit.merge_into(entries, |value| value << room);
        }
        // The top of a digit that does not fit still breaks ties. The next word has all of it.
        let cut = self.0.get(word.end).filter(|digit| !matches!(digit.source, Source::Bytes(_)));
        if let Some(digit) = cut.filter(|_| room > 0) {
            digit.merge_into(entries, |value| value >> (digit.bits - room));
        }
    }

    /// Where the key goes on for rows whose `word` was `value`. None if it has ended.
    pub(super) fn after(&self, word: &Word, value: u64) -> Option<Cursor> {
        let mut next = Cursor { digit: word.end, offset: 0 };
        if word.is_string {
            let bytes_left = if self.0[word.end].inverted { !value as u8 } else { value as u8 };
            if usize::from(bytes_left) > STRING_BYTES {
                next.offset = word.start.offset + STRING_BYTES;
            } else {
                next.digit += 1;
            }
        }
        (next.digit < self.0.len()).then_some(next)
    }

    /// Whether rows can tie on `word` and still differ.
    pub(super) fn goes_on_after(&self, word: &Word) -> bool {
        word.end < self.0.len()
    }

    /// Compares two rows that tie up to `cursor`.
    pub(super) fn compare(&self, cursor: Cursor, a: u32, b: u32) -> Ordering {
        let (a, b, mut offset) = (a as usize, b as usize, cursor.offset);
        for digit in &self.0[cursor.digit..] {
            let order = match digit.source {
                _ if !digit.is_valid(a) => Ordering::Equal,
                Source::Bytes(strings) => strings.get(a)[offset..].cmp(&strings.get(b)[offset..]),
                _ => digit.raw(a).cmp(&digit.raw(b)),
            };
            if order.is_ne() {
                return if digit.inverted { order.reverse() } else { order };
            }
            offset = 0;
        }
        Ordering::Equal
    }
}

impl Digit<'_> {
    #[inline]
    fn is_valid(&self, row: usize) -> bool {
        self.validity.is_none_or(|validity| validity.get(row))
    }

    /// A fixed-width digit in ascending order.
    fn raw(&self, row: usize) -> u64 {
        match self.source {
            Source::Bits(bits) => bits.get(row).into(),
            Source::Float(floats) => float_digit(floats[row]),
            Source::Int { values, least, shift } => match_ints!(values,
                ints => int_digit(ints[row], least, shift),
                _ => unreachable!("the source is an integer"),
            ),
            Source::Bytes(_) => unreachable!("a string has no fixed width"),
        }
    }

    /// ORs `place` of each row's digit into its word.
    fn merge_into(&self, entries: &mut [Entry], place: impl Fn(u64) -> u64) {
        match self.source {
            Source::Float(floats) => {
                self.merge_with(entries, place, |row| float_digit(floats[row]))
            }
            Source::Int { values, least, shift: 0 } => match_ints!(values,
                ints => self.merge_with(entries, place, |row| int_digit(ints[row], least, 0)),
                _ => unreachable!("the source is an integer"),
            ),
            _ => self.merge_with(entries, place, |row| self.raw(row)),
        }
    }

    #[inline]
    fn merge_with(
        &self,
        entries: &mut [Entry],
        place: impl Fn(u64) -> u64,
        raw: impl Fn(usize) -> u64,
    ) {
        let flip = if self.inverted { u64::MAX >> (64 - self.bits) } else { 0 };
        for entry in entries {
            let row = entry.row as usize;
            entry.word |= if self.is_valid(row) { place(raw(row) ^ flip) } else { 0 };
        }
    }
}

/// The least slot, and the bits that the distance to the greatest takes.
fn spread<T: Int>(ints: &[T]) -> (i128, u32) {
    let cover = |a: (T, T), b: (T, T)| (a.0.min(b.0), a.1.max(b.1));
    let range = |part: &[T]| part.iter().map(|&int| (int, int)).reduce(cover);
    let ranges: Vec<_> = parallel::map(ints.chunks(PARALLEL_ENTRIES), range);
    let Some((least, greatest)) = ranges.into_iter().flatten().reduce(cover) else { return (0, 0) };
    (least.wide(), u128::BITS - greatest.wide().abs_diff(least.wide()).leading_zeros())
}

#[inline(always)]
fn int_digit(int: impl Int, least: i128, shift: u32) -> u64 {
    (int.wide().wrapping_sub(least) as u128 >> shift) as u64
}

#[inline(always)]
fn float_digit(float: f64) -> u64 {
    (float_order(float) ^ i64::MIN) as u64
}

#[inline]
fn string_word(rest: &[u8]) -> u64 {
    let bytes = match rest.first_chunk::<8>() {
        Some(bytes) => u64::from_be_bytes(*bytes) & !0xFF,
        None => {
            (0..).zip(rest).fold(0, |word, (at, &byte)| word | u64::from(byte) << (56 - 8 * at))
        }
    };
    bytes | rest.len().min(STRING_BYTES + 1) as u64
}

/// How many more bytes all the entries' strings share after `offset`.
fn common_prefix(strings: &Strings, entries: &[Entry], offset: usize) -> usize {
    let mut common = &strings.get(entries[0].row as usize)[offset..];
    for at in 1..entries.len() {
        prefetch_string(strings, entries, at, offset);
        let other = &strings.get(entries[at].row as usize)[offset..];
        if !other.starts_with(common) {
            common = &common[..common.iter().zip(other).take_while(|(a, b)| a == b).count()];
        }
        if common.is_empty() {
            break;
        }
    }
    common.len()
}

/// Requests a later entry's view, and the bytes of a nearer one whose view has arrived.
#[inline(always)]
fn prefetch_string(strings: &Strings, entries: &[Entry], at: usize, offset: usize) {
    if let Some(far) = entries.get(at + 2 * PREFETCH_ROWS) {
        prefetch(&strings.views, far.row as usize);
    }
    if let Some(near) = entries.get(at + PREFETCH_ROWS) {
        prefetch(strings.get(near.row as usize), offset);
    }
}
