//! Matches one value against a LIKE pattern, without backtracking over `%`.
//!
//! The `%` signs cut a pattern into segments, each of a fixed number of characters. The first is
//! tied to the start of the value and the last to its end. For each one between, the leftmost
//! match is as good as any.

use memchr::memmem::Finder;

use super::text::starts_character;

#[derive(Debug)]
pub(crate) struct Pattern {
    pub first: Segment,
    middle: Vec<Segment>,
    /// None if there is no `%`.
    pub last: Option<Segment>,
}

#[derive(Debug, Default)]
pub(crate) struct Segment(Vec<Piece>);

#[derive(Debug)]
enum Piece {
    Text(Box<Finder<'static>>),
    /// `_`
    AnyCharacter,
}

impl Pattern {
    /// Parses a pattern. A `\` makes the next character plain, and at the very end is plain itself.
    pub(crate) fn new(pattern: &[u8]) -> Self {
        let (mut segments, mut current, mut text) = (Vec::new(), Segment::default(), Vec::new());
        let mut bytes = pattern.iter().copied();
        while let Some(byte) = bytes.next() {
            match byte {
                b'%' | b'_' => current.take_text(&mut text),
                b'\\' => text.push(bytes.next().unwrap_or(byte)),
                _ => text.push(byte),
            }
            match byte {
                b'%' => segments.push(std::mem::take(&mut current)),
                b'_' => current.0.push(Piece::AnyCharacter),
                _ => {}
            }
        }
        current.take_text(&mut text);
        let mut segments = segments.into_iter();
        match segments.next() {
            None => Self { first: current, middle: Vec::new(), last: None },
            Some(first) => {
                let middle = segments.filter(|segment| !segment.0.is_empty()).collect();
                Self { first, middle, last: Some(current) }
            }
        }
    }

    /// How many texts and `_` signs there are.
    pub(crate) fn pieces(&self) -> usize {
        self.middle.iter().chain([&self.first]).chain(&self.last).map(|s| s.0.len()).sum()
    }

    /// The longest text that is tied to neither end.
    pub(crate) fn longest_inner_text(&self) -> Option<&Finder<'static>> {
        let texts = self.middle.iter().flat_map(|segment| &segment.0).filter_map(Piece::text);
        texts.max_by_key(|text| text.needle().len())
    }

    #[inline]
    pub(crate) fn matches(&self, text: &[u8]) -> bool {
        let Some(rest) = self.first.strip_start(text) else { return false };
        let Some(last) = &self.last else { return rest.is_empty() };
        let Some(rest) = last.strip_end(rest) else { return false };
        self.middle.iter().try_fold(rest, |rest, segment| segment.skip_past(rest)).is_some()
    }
}

impl Piece {
    fn text(&self) -> Option<&Finder<'static>> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

impl Segment {
    fn take_text(&mut self, text: &mut Vec<u8>) {
        if !text.is_empty() {
            self.0.push(Piece::Text(Box::new(Finder::new(text).into_owned())));
            text.clear();
        }
    }

    /// The text that the segment starts with, which is empty if that is a `_`.
    pub(crate) fn leading_text(&self) -> &[u8] {
        self.0.first().and_then(Piece::text).map_or(&[], Finder::needle)
    }

    /// The text that the segment ends with, which is empty if that is a `_`.
    pub(crate) fn trailing_text(&self) -> &[u8] {
        self.0.last().and_then(Piece::text).map_or(&[], Finder::needle)
    }

    /// Whether the segment has no `_`.
    pub(crate) fn is_plain(&self) -> bool {
        matches!(self.0[..], [] | [Piece::Text(_)])
    }

    #[inline]
    fn strip_start<'t>(&self, text: &'t [u8]) -> Option<&'t [u8]> {
        self.0.iter().try_fold(text, |rest, piece| match piece {
            Piece::Text(text) => rest.strip_prefix(text.needle()),
            Piece::AnyCharacter => skip_character(rest),
        })
    }

    #[inline]
    fn strip_end<'t>(&self, text: &'t [u8]) -> Option<&'t [u8]> {
        self.0.iter().try_rfold(text, |rest, piece| match piece {
            Piece::Text(text) => rest.strip_suffix(text.needle()),
            Piece::AnyCharacter => Some(&rest[..rest.iter().rposition(|&b| starts_character(b))?]),
        })
    }

    /// What follows the segment's leftmost match.
    #[inline]
    fn skip_past<'t>(&self, mut text: &'t [u8]) -> Option<&'t [u8]> {
        loop {
            if let Some(Piece::Text(first)) = self.0.first() {
                text = &text[first.find(text)?..];
                if self.0.len() == 1 {
                    return Some(&text[first.needle().len()..]);
                }
            }
            match self.strip_start(text) {
                None => text = skip_character(text)?,
                found => return found,
            }
        }
    }
}

fn skip_character(text: &[u8]) -> Option<&[u8]> {
    let (_, rest) = text.split_first()?;
    Some(&rest[rest.iter().position(|&byte| starts_character(byte)).unwrap_or(rest.len())..])
}
