//! LIKE on a column: a cheap test finds candidates, and only those meet the whole pattern.
//!
//! A pattern that starts with text is tested on the views' prefixes. Otherwise its longest text is
//! sought in whole buffers, since a search costs far more to start than to continue.

use memchr::memmem::Finder;

use super::case_change::{Case, change_case};
use super::kernel::Arg;
use super::pattern::{Pattern, Piece};
use super::text::{equal_to, place, retain, stretches};
use crate::context::Context;
use crate::slice;
use crate::vector::{Bitmap, Strings, make_view, view_bytes, view_len};

/// The bytes of a value that every view holds.
const PREFIX_BYTES: usize = 4;

#[derive(Debug)]
pub(super) struct Like {
    pattern: Pattern,
    ignore_case: bool,
}

impl Like {
    pub(super) fn new(pattern: &[u8], ignore_case: bool) -> Self {
        let mut pattern_text = pattern.to_vec();
        if ignore_case {
            Case::Folded.apply(pattern, &mut pattern_text);
        }
        Self { pattern: Pattern::new(&pattern_text), ignore_case }
    }

    /// Marks the rows that match.
    pub(super) fn test(&self, cx: &Context, strings: &Strings) -> Bitmap {
        let folded = self.ignore_case.then(|| change_case(cx, strings, Case::Folded));
        let (strings, pattern) = (folded.as_ref().unwrap_or(strings), &self.pattern);
        let (prefix, views) = (pattern.first.leading_text(), &strings.views[..]);
        let matches = |row| pattern.matches(view_bytes(&views[row], &strings.buffers));
        let Some(last) = &pattern.last else {
            return match pattern.first.is_plain() {
                true => equal_to(cx, strings, prefix),
                false => Bitmap::from_fn(cx, views.len(), matches),
            };
        };
        if !prefix.is_empty() {
            let known = prefix.len().min(PREFIX_BYTES);
            let (view, significant) =
                (make_view(prefix, 0, 0, known), ((1 << (8 * known)) - 1) << 32);
            let candidates = Bitmap::build(cx, views.len(), |out| {
                slice::match_views(cx.simd(), views, significant, &[view], out);
            });
            // A zero in the prefix would also match a shorter value's padding.
            let is_all = pattern.first.is_plain() && pattern.middle.is_empty() && last.0.is_empty();
            let is_settled = is_all && known == prefix.len() && !prefix.contains(&0);
            return if is_settled { candidates } else { retain(cx, &candidates, matches) };
        }
        let pieces = || pattern.middle.iter().flat_map(|segment| &segment.0);
        let texts = pieces()
            .filter_map(|piece| if let Piece::Text(text) = piece { Some(text) } else { None });
        let Some(longest) = texts.max_by_key(|text| text.needle().len()) else {
            return Bitmap::from_fn(cx, views.len(), matches);
        };
        let candidates = containing(cx, strings, longest);
        let is_settled = pattern.first.0.is_empty() && last.0.is_empty() && pieces().count() == 1;
        if is_settled { candidates } else { retain(cx, &candidates, matches) }
    }
}

/// Marks the rows that contain the finder's text.
fn containing(cx: &Context, strings: &Strings, finder: &Finder<'_>) -> Bitmap {
    let (views, len) = (&strings.views[..], finder.needle().len());
    Bitmap::build(cx, views.len(), |out| {
        out.fill(0);
        for stretch in stretches(strings) {
            let next_hit = |from: usize| {
                finder.find(&stretch.bytes[from..]).map_or(stretch.bytes.len(), |at| from + at)
            };
            // The first hit at or after the start of the current row. It may run into the next.
            let mut hit = next_hit(stretch.start);
            for row in stretch.rows.clone() {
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
pub(super) fn row_by_row(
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
