//! Upper and lower case.
//!
//! A batch's values are packed into one buffer. If that is all ASCII it changes case in one SIMD
//! pass; otherwise each value goes through Unicode's tables, and may change its length.

use photic_kernels::context::Context;
use photic_kernels::slice;
use photic_kernels::vector::{
    MAX_INLINE, Strings, StringsBuilder, make_view, view_bytes, view_len,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Case {
    Upper,
    Lower,
    /// The same for all cases of a letter, and one character for each character. For ILIKE.
    Folded,
}

pub(crate) fn change_case(cx: &Context, strings: &Strings, case: Case) -> Strings {
    ascii(cx, strings, case).unwrap_or_else(|| {
        let (mut changed, mut value) = (StringsBuilder::default(), Vec::new());
        for text in strings.iter() {
            case.apply(text, &mut value);
            changed.push(&value);
        }
        changed.finish()
    })
}

fn ascii(cx: &Context, strings: &Strings, case: Case) -> Option<Strings> {
    let total: usize = strings.views.iter().map(|&view| view_len(view)).sum();
    i32::try_from(total).ok()?;
    // The room to spare lets a whole view be copied in, and read back, at any offset.
    let (mut packed, mut end) = (cx.draft::<u8>(total + size_of::<u128>()), 0);
    for view in &strings.views {
        if view_len(*view) <= MAX_INLINE {
            packed[end..][..size_of::<u128>()].copy_from_slice(&(view >> 32).to_le_bytes());
        } else {
            packed[end..][..view_len(*view)].copy_from_slice(view_bytes(view, &strings.buffers));
        }
        end += view_len(*view);
    }
    match case {
        _ if !slice::is_ascii(cx.simd(), &packed[..total]) => return None,
        Case::Upper => slice::make_ascii_uppercase(cx.simd(), &mut packed[..total]),
        Case::Lower | Case::Folded => slice::make_ascii_lowercase(cx.simd(), &mut packed[..total]),
    }
    let (bytes, mut end) = (&packed[..], 0);
    let views = cx.map(&strings.views, |view| {
        end += view_len(view);
        make_view(bytes, 0, end - view_len(view), view_len(view))
    });
    Some(Strings { views: views.freeze(), buffers: [packed.freeze().into_inner()].into() })
}

impl Case {
    /// Overwrites `out` with `text` in this case. Bytes that are not UTF-8 are kept as they are.
    pub(crate) fn apply(self, text: &[u8], out: &mut Vec<u8>) {
        out.clear();
        for chunk in text.utf8_chunks() {
            match self {
                Self::Upper => out.extend(chunk.valid().to_uppercase().as_bytes()),
                Self::Lower => out.extend(chunk.valid().to_lowercase().as_bytes()),
                Self::Folded => chunk.valid().chars().for_each(|letter| {
                    out.extend(fold(letter).encode_utf8(&mut [0; 4]).as_bytes());
                }),
            }
            out.extend(chunk.invalid());
        }
    }
}

/// Unicode's simple case folding. Going by way of upper case unites variants such as σ and ς.
fn fold(letter: char) -> char {
    fn only(mut letters: impl ExactSizeIterator<Item = char>) -> Option<char> {
        (letters.len() == 1).then(|| letters.next())?
    }
    // The dotless i is a letter of its own, although its capital is I.
    if letter.is_ascii() || letter == 'ı' {
        return letter.to_ascii_lowercase();
    }
    let upper = only(letter.to_uppercase()).unwrap_or(letter);
    only(upper.to_lowercase()).unwrap_or(letter)
}
