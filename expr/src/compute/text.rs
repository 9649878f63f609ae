//! Comparison, length and substring, on string views.
//!
//! A view holds its value's length and first four bytes. Those settle most comparisons, and the
//! bytes behind a view are read only for the rows that are left.

use std::cmp::Ordering;
use std::hint::select_unpredictable;
use std::ops::Range;

use arrow::buffer::Buffer;

use crate::Comparison;
use crate::function::{Arg, Invocation};
use crate::{Error, Result};
use photic_kernels::context::Context;
use photic_kernels::slice::{self, set_bits};
use photic_kernels::vector::{
    Bitmap, Flat, MAX_INLINE, Strings, Values, make_view, view_bytes, view_len,
};

/// The bits of a view that hold the length and the prefix.
pub(crate) const HEAD: u128 = u64::MAX as u128;

/// The most unused bytes between two values of one [`StringRun`]. Reading over this many costs about
/// as much as starting a new search.
const MAX_GAP: usize = 128;

/// The `candidates` that pass `test`.
#[inline]
pub(crate) fn retain(
    cx: &Context,
    candidates: &Bitmap,
    mut test: impl FnMut(usize) -> bool,
) -> Bitmap {
    Bitmap::build(cx, candidates.len(), |out| {
        for (index, (out, &word)) in out.iter_mut().zip(candidates.words()).enumerate() {
            *out =
                set_bits(word).fold(0, |kept, bit| kept | u64::from(test(index * 64 + bit)) << bit);
        }
    })
}

/// The buffer number and the bytes within it of a view that is not inline.
#[inline(always)]
pub(crate) fn place(view: u128) -> Option<(usize, Range<usize>)> {
    let (len, start) = (view_len(view), (view >> 96) as usize);
    (len > MAX_INLINE).then(|| ((view >> 64) as u32 as usize, start..start + len))
}

/// Consecutive rows whose long values lie in order in one buffer, as a Parquet page's do.
pub(crate) struct StringRun<'a> {
    pub rows: Range<usize>,
    /// The buffer up to the end of the last value.
    pub bytes: &'a [u8],
    /// Where the first value starts.
    pub start: usize,
}

impl StringRun<'_> {
    /// In a Parquet page each value follows its length, which from 128 up is no ASCII itself.
    fn is_ascii(&self, cx: &Context, views: &[u128]) -> bool {
        let others = slice::count_non_ascii(cx.simd(), &self.bytes[self.start..]);
        let in_lengths = || {
            let (mut end, mut count) = (self.start, 0);
            for (_, value) in views[self.rows.clone()].iter().filter_map(|&view| place(view)) {
                if let Some(length) = self.bytes[end..value.start].last_chunk() {
                    count += (u32::from_le_bytes(*length) & 0x8080_8080).count_ones() as usize;
                }
                end = value.end;
            }
            count
        };
        others == 0 || others <= 2 * self.rows.len() && others == in_lengths()
    }
}

/// Splits all the rows into runs. Scattered values make runs of one row.
pub(crate) fn string_runs(strings: &Strings) -> impl Iterator<Item = StringRun<'_>> {
    let (views, mut next) = (&strings.views[..], 0);
    std::iter::from_fn(move || {
        let first = next;
        let Some((row, (buffer, span))) =
            (first..views.len()).find_map(|row| Some((row, place(views[row])?)))
        else {
            next = views.len();
            return (first < next).then_some(StringRun { rows: first..next, bytes: &[], start: 0 });
        };
        let mut end = span.end;
        next = row + 1;
        // Inline values come at random, so the only branch is the one that ends the run.
        for &view in &views[next..] {
            let (len, start) = (view_len(view), (view >> 96) as usize);
            let follows =
                ((view >> 64) as u32 as usize == buffer) & (start.wrapping_sub(end) <= MAX_GAP);
            if (len > MAX_INLINE) & !follows {
                break;
            }
            (next, end) = (next + 1, select_unpredictable(len > MAX_INLINE, start + len, end));
        }
        Some(StringRun {
            rows: first..next,
            bytes: &strings.buffers[buffer][..end],
            start: span.start,
        })
    })
}

/// Whether the values are certain to be ASCII. Bytes that lie between them may say no.
pub(crate) fn all_ascii(cx: &Context, strings: &Strings) -> bool {
    const HIGH_BITS: u128 = u128::from_le_bytes([0x80; 16]) << 32;
    let inline = |&view: &u128| select_unpredictable(view_len(view) <= MAX_INLINE, view, 0);
    strings.views.iter().map(inline).fold(0, |all, view| all | view) & HIGH_BITS == 0
        && string_runs(strings).all(|run| run.is_ascii(cx, &strings.views))
}

/// Marks the rows that equal `value`.
pub(crate) fn equal_to(cx: &Context, strings: &Strings, value: &[u8]) -> Bitmap {
    let is_inline = value.len() <= MAX_INLINE;
    let (view, significant) =
        (make_view(value, 0, 0, value.len()), if is_inline { !0 } else { HEAD });
    let alike = Bitmap::build(cx, strings.views.len(), |out| {
        slice::match_views(cx.simd(), &strings.views, significant, &[view], out);
    });
    if is_inline { alike } else { retain(cx, &alike, |row| strings.get(row) == value) }
}

/// Marks the rows where `left` compares so with `right`, by bytes.
pub(crate) fn compare(
    cx: &Context,
    left: &Strings,
    comparison: Comparison,
    right: Arg<'_>,
) -> Bitmap {
    let (others, len) = (right.strings(), left.views.len());
    let (views, other_views) = (&left.views[..], &others.views[..]);
    if matches!(comparison, Comparison::Eq | Comparison::NotEq) {
        let equal = if right.is_constant {
            equal_to(cx, left, others.get(0))
        } else {
            let alike = Bitmap::from_fn(cx, len, |row| (views[row] ^ other_views[row]) & HEAD == 0);
            retain(cx, &alike, |row| match place(views[row]) {
                None => views[row] == other_views[row],
                Some(_) => left.get(row) == others.get(row),
            })
        };
        return if comparison == Comparison::Eq { equal } else { equal.not(cx) };
    }
    // Padding is zero, so where prefixes differ they are in the order of their values.
    let prefixes =
        |views| cx.map(views, |view: u128| ((view >> 32) as i32).swap_bytes() ^ i32::MIN);
    let (ours, theirs) = (prefixes(views), prefixes(other_views));
    let by_prefix = |how| {
        Bitmap::build(cx, len, |out| {
            slice::compare(cx.simd(), &ours, how, right.operand(&theirs), out)
        })
    };
    let settled =
        by_prefix(if comparison.accepts(Ordering::Less) { Comparison::Lt } else { Comparison::Gt });
    let passes = |row| {
        let (a, b) = (views[row], other_views[right.slot(row)]);
        // An inline value read big-endian, with its length last, orders as its bytes do.
        let key = |view: u128| (view >> 32).swap_bytes() | view_len(view) as u128;
        comparison.accepts(match view_len(a).max(view_len(b)) <= MAX_INLINE {
            true => key(a).cmp(&key(b)),
            false => left.get(row).cmp(others.get(right.slot(row))),
        })
    };
    settled.or(cx, &retain(cx, &by_prefix(Comparison::Eq), passes))
}

pub(crate) fn byte_lengths(cx: &Context, strings: &Strings) -> Values {
    Values::I32(cx.map(&strings.views, |view| view_len(view) as i32).freeze())
}

pub(crate) fn lengths(cx: &Context, strings: &Strings) -> Values {
    if all_ascii(cx, strings) {
        return byte_lengths(cx, strings);
    }
    let mut lengths = cx.draft(strings.views.len());
    cx.simd().run(
        #[inline(always)]
        || {
            for (length, view) in lengths.iter_mut().zip(&strings.views) {
                *length = count_characters(view_bytes(view, &strings.buffers)) as i32;
            }
        },
    );
    Values::I32(lengths.freeze())
}

#[inline(always)]
pub(crate) fn count_characters(text: &[u8]) -> usize {
    // A byte that continues a character starts with the bits 10. Count those eight at a time.
    let continuing = |word: u64| (word & !(word << 1) & u64::from_le_bytes([0x80; 8])).count_ones();
    let Some(last) = text.last_chunk::<8>() else {
        return text.iter().filter(|&&byte| starts_character(byte)).count();
    };
    let (words, rest) = text.as_chunks::<8>();
    let in_words: u32 = words.iter().map(|word| continuing(u64::from_le_bytes(*word))).sum();
    let in_rest = continuing(u64::from_le_bytes(*last) >> 1 >> (63 - 8 * rest.len()));
    text.len() - (in_words + in_rest) as usize
}

#[inline(always)]
pub(crate) fn starts_character(byte: u8) -> bool {
    byte as i8 >= -0x40
}

/// The offset of the character numbered `count` from 0, or the end if there are fewer.
pub(crate) fn skip_characters(text: &[u8], count: usize) -> usize {
    if text[..text.len().min(count)].is_ascii() {
        return text.len().min(count);
    }
    let mut starts = text.iter().enumerate().filter(|(_, byte)| starts_character(**byte));
    starts.nth(count).map_or(text.len(), |(at, _)| at)
}

/// New views of the same bytes. Positions before the first character count, but hold nothing.
pub(crate) fn substring(call: &mut Invocation<'_>) -> Result<Strings> {
    let (cx, args) = (call.cx, call.args);
    let (strings, starts) = (args[0].strings(), args[1].flat.values.to_ints::<i64>(cx));
    let counts = args.get(2).map(|arg| (*arg, arg.flat.values.to_ints::<i64>(cx)));
    let characters = |row: usize| {
        let start = starts[args[1].slot(row)].saturating_sub(1);
        let end = match counts.as_ref().map(|(arg, counts)| counts[arg.slot(row)]) {
            Some(..0) => return None,
            Some(count) => start.saturating_add(count),
            None => i64::MAX,
        };
        Some(start.max(0) as usize..end.max(0) as usize)
    };
    let (is_ascii, buffers) = (all_ascii(cx, strings), &strings.buffers[..]);
    if args[1..].iter().all(|arg| arg.is_constant)
        && let Some(range) = characters(0)
    {
        let views = cx.map(&strings.views, |view| cut(view, buffers, range.clone(), is_ascii));
        return Ok(strings.with_views(views.freeze()));
    }
    let mut out = cx.filled(call.len, 0);
    for row in call.valid_rows() {
        match characters(row) {
            Some(range) => {
                out[row] = cut(strings.views[args[0].slot(row)], buffers, range, is_ascii)
            }
            None => {
                let cause = "a substring has a negative length; give zero or more";
                call.fail(row, Error::InvalidValue(cause.into()))?;
            }
        }
    }
    Ok(strings.with_views(out.freeze()))
}

/// The view of those of the `characters` that the value has.
#[inline(always)]
fn cut(view: u128, buffers: &[Buffer], characters: Range<usize>, is_ascii: bool) -> u128 {
    let mut from = characters.start.min(view_len(view));
    let mut bytes = characters.end.min(view_len(view)) - from;
    if !is_ascii {
        let text = view_bytes(&view, buffers);
        from = skip_characters(text, from);
        bytes = skip_characters(&text[from..], bytes);
    }
    match place(view) {
        Some((buffer, span)) => {
            make_view(&buffers[buffer], buffer as u32, span.start + from, bytes)
        }
        None => (view >> 32 >> (8 * from) & ((1 << (8 * bytes)) - 1)) << 32 | bytes as u128,
    }
}

/// A part of a function's first argument, or else new text.
pub(crate) enum Piece {
    /// These of its bytes.
    Bytes(Range<usize>),
    /// No longer than the argument.
    New(Vec<u8>),
    Null,
}

/// What `piece` gives for the first argument of each row that has no NULL. A part of that is a new
/// view of the same bytes.
#[inline]
pub(crate) fn pieces(
    call: &mut Invocation<'_>,
    mut piece: impl FnMut(&[u8], usize) -> Result<Piece>,
) -> Result<Flat> {
    let (first, cx) = (call.args[0], call.cx);
    let Strings { views, buffers } = first.strings();
    let (mut parts, mut new, mut nulls) = (cx.filled(call.len, 0), Vec::new(), Vec::new());
    for row in call.valid_rows() {
        let view = &views[first.slot(row)];
        match piece(view_bytes(view, buffers), row) {
            Ok(Piece::Bytes(bytes)) => parts[row] = cut(*view, buffers, bytes, true),
            Ok(Piece::New(text)) => {
                new.extend_from_slice(&text);
                parts[row] =
                    make_view(&new, buffers.len() as u32, new.len() - text.len(), text.len());
            }
            Ok(Piece::Null) => nulls.push(row),
            Err(error) => call.fail(row, error)?,
        }
    }
    let buffers = match new.is_empty() {
        true => buffers.clone(),
        false => buffers.iter().cloned().chain([Buffer::from_vec(new)]).collect(),
    };
    let validity = (!nulls.is_empty()).then(|| Bitmap::of_rows(cx, call.len, &nulls).not(cx));
    Ok(Flat { values: Values::Bytes(Strings { views: parts.freeze(), buffers }), validity })
}

/// Where `part` first is in `text`. It needs no preparation, which would cost more than the search.
#[inline]
pub(crate) fn find(text: &[u8], part: &[u8]) -> Option<usize> {
    /// The longest part for which trying each place of its first byte cannot take long.
    const SHORT: usize = 16;
    match part {
        [only] => memchr::memchr(*only, text),
        [first, rest @ ..] if part.len() <= SHORT => {
            memchr::memchr_iter(*first, text).find(|at| text[at + 1..].starts_with(rest))
        }
        _ => memchr::memmem::find(text, part),
    }
}
