//! LIKE on a column: a cheap test finds candidates, and only those meet the whole pattern.
//!
//! A pattern that starts with text is tested on the views' prefixes, and one that ends with text
//! on each value's last word. Otherwise its longest text is sought in whole buffers, since
//! a search costs far more to start than to continue.

use memchr::memmem::Finder;

use super::case_change::{Case, change_case};
use super::pattern::Pattern;
use super::text::{equal_to, place, retain, string_runs};
use crate::function::Arg;
use photic_kernels::context::Context;
use photic_kernels::slice;
use photic_kernels::vector::{Bitmap, MAX_INLINE, Strings, make_view, view_bytes, view_len};

/// The bytes of a value that every view holds.
const PREFIX_BYTES: usize = 4;

/// The bytes at the end of a value that one load fetches.
const SUFFIX_BYTES: usize = 8;

#[derive(Debug)]
pub(crate) struct Like {
    pattern: Pattern,
    ignore_case: bool,
}

impl Like {
    pub(crate) fn new(pattern: &[u8], ignore_case: bool) -> Self {
        let mut pattern_text = pattern.to_vec();
        if ignore_case {
            Case::Folded.apply(pattern, &mut pattern_text);
        }
        Self { pattern: Pattern::new(&pattern_text), ignore_case }
    }

    /// Marks the rows that match.
    pub(crate) fn test(&self, cx: &Context, strings: &Strings) -> Bitmap {
        let folded = self.ignore_case.then(|| change_case(cx, strings, Case::Folded));
        let (strings, pattern) = (folded.as_ref().unwrap_or(strings), &self.pattern);
        let (prefix, views) = (pattern.first.leading_text(), &strings.views[..]);
        let matches = |row| pattern.matches(view_bytes(&views[row], &strings.buffers));
        let (candidates, is_settled) = match &pattern.last {
            None if pattern.first.is_plain() => return equal_to(cx, strings, prefix),
            _ if !prefix.is_empty() => {
                // A zero in the prefix would also match a shorter value's padding.
                let is_whole = prefix.len() <= PREFIX_BYTES && !prefix.contains(&0);
                (maybe_starting(cx, views, prefix), is_whole)
            }
            Some(last) if !last.trailing_text().is_empty() => {
                let suffix = last.trailing_text();
                (maybe_ending(cx, strings, suffix), suffix.len() <= SUFFIX_BYTES)
            }
            _ => match pattern.longest_inner_text() {
                Some(finder) => (containing(cx, strings, finder), true),
                None => return Bitmap::from_fn(cx, views.len(), matches),
            },
        };
        if is_settled && pattern.pieces() == 1 {
            candidates
        } else {
            retain(cx, &candidates, matches)
        }
    }
}

/// Marks the rows whose views agree with the start of `prefix`.
fn maybe_starting(cx: &Context, views: &[u128], prefix: &[u8]) -> Bitmap {
    let known = prefix.len().min(PREFIX_BYTES);
    let (view, significant) = (make_view(prefix, 0, 0, known), ((1 << (8 * known)) - 1) << 32);
    Bitmap::build(cx, views.len(), |out| {
        slice::match_views(cx.simd(), views, significant, &[view], out)
    })
}

/// Marks the rows that are long enough for `suffix` and agree with its end.
fn maybe_ending(cx: &Context, strings: &Strings, suffix: &[u8]) -> Bitmap {
    let end = &suffix[suffix.len().saturating_sub(SUFFIX_BYTES)..];
    let wanted = end.iter().fold(0, |word, &byte| word >> 8 | u64::from(byte) << 56);
    let significant = u64::MAX << (8 * (SUFFIX_BYTES - end.len()));
    // Fetching and comparing are separate loops, so that the second is vectorized.
    let mut last_words = cx.draft::<u64>(strings.views.len());
    let buffers = &strings.buffers[..];
    for (word, view) in last_words.iter_mut().zip(&strings.views) {
        let len = view_len(*view);
        *word = if len > MAX_INLINE.max(suffix.len() - 1) {
            let start = (view >> 96) as usize + len - SUFFIX_BYTES;
            let bytes = &buffers[(view >> 64) as u32 as usize][start..start + SUFFIX_BYTES];
            bytemuck::pod_read_unaligned(bytes)
        } else if len >= suffix.len() {
            (view << (8 * (MAX_INLINE - len)) >> 64) as u64
        } else {
            !wanted
        };
    }
    Bitmap::mark(cx, &last_words, |word| word & significant == wanted)
}

/// Marks the rows that contain the finder's text.
fn containing(cx: &Context, strings: &Strings, finder: &Finder<'_>) -> Bitmap {
    let (views, len) = (&strings.views[..], finder.needle().len());
    Bitmap::build(cx, views.len(), |out| {
        out.fill(0);
        for run in string_runs(strings) {
            let next_hit = |from: usize| {
                finder.find(&run.bytes[from..]).map_or(run.bytes.len(), |at| from + at)
            };
            // The first hit at or after the start of the current row. It may run into the next.
            let mut hit = next_hit(run.start);
            for row in run.rows.clone() {
                let found = match place(views[row]) {
                    Some((_, span)) => {
                        if hit < span.start {
                            hit = next_hit(span.start);
                        }
                        hit + len <= span.end
                    }
                    None => view_len(views[row]) >= len && finder.find(strings.get(row)).is_some(),
                };
                if found {
                    out[row / 64] |= 1 << (row % 64);
                }
            }
        }
    })
}

/// LIKE with a pattern that may change from row to row.
pub(crate) fn row_by_row(
    cx: &Context,
    text: Arg<'_>,
    patterns: Arg<'_>,
    ignore_case: bool,
    len: usize,
) -> Bitmap {
    let mut source = patterns.strings().get(0);
    let (mut like, mut folded) = (Like::new(source, ignore_case), Vec::new());
    if patterns.is_constant {
        return like.test(cx, text.strings());
    }
    Bitmap::from_fn(cx, len, |row| {
        if patterns.strings().get(row) != source {
            source = patterns.strings().get(row);
            like = Like::new(source, ignore_case);
        }
        let value = text.strings().get(text.slot(row));
        if ignore_case {
            Case::Folded.apply(value, &mut folded);
        }
        like.pattern.matches(if ignore_case { &folded } else { value })
    })
}
