//! Where the records of CSV end, without splitting their fields.
//!
//! A line break inside quotes ends no record, so whether the last one does could depend on every quote
//! before it. But a lone quote that follows a letter either closes a value or is plain text, as in
//! `5" nail`. Both ways we are outside quotes after it. So it is enough to read on from the last of those.

use memchr::{memchr, memrchr};

use crate::chunks::last_line_end;

#[derive(Clone, Copy)]
pub(super) struct Syntax {
    pub(super) separator: char,
    /// In `a, b, c` the spaces belong to the separators.
    pub(super) is_spaced: bool,
}

impl Syntax {
    pub(super) fn new(separator: char, header: &str) -> Self {
        let unquoted: String = header.split('"').step_by(2).collect();
        let mut later_names = unquoted.split(separator).skip(1).peekable();
        let is_spaced = later_names.peek().is_some() && later_names.all(|it| it.starts_with(' '));
        Self { separator, is_spaced }
    }

    pub(super) fn is_space(self, byte: u8) -> bool {
        matches!(byte, b' ' | b'\t') && char::from(byte) != self.separator
    }

    /// Where the last whole record ends, in `bytes` that start with a record.
    pub(super) fn last_record_end(self, bytes: &[u8]) -> Option<usize> {
        let mut end = last_line_end(bytes)?;
        loop {
            match self.open_quote(&bytes[..end]) {
                None => return Some(end),
                Some(quote) => end = last_line_end(&bytes[..=quote])?,
            }
        }
    }

    /// The quote that opens the value which `bytes` end inside, if they do.
    fn open_quote(self, bytes: &[u8]) -> Option<usize> {
        let mut at = self.outside_quotes(bytes);
        loop {
            let quote = at + memchr(b'"', &bytes[at..])?;
            at = quote + 1;
            while self.starts_field(&bytes[..quote]) {
                let Some(next) = memchr(b'"', &bytes[at..]) else { return Some(quote) };
                at += next + 1;
                if bytes.get(at) != Some(&b'"') {
                    break;
                }
                at += 1;
            }
        }
    }

    /// The last place that is sure to be outside quotes.
    fn outside_quotes(self, mut bytes: &[u8]) -> usize {
        while let Some(last) = memrchr(b'"', bytes) {
            let run = bytes[..=last].iter().rev().take_while(|&&it| it == b'"').count();
            bytes = &bytes[..last + 1 - run];
            if run % 2 == 1 && !self.starts_field(bytes) {
                return last + 1;
            }
        }
        0
    }

    /// Whether a field would start after `before`, if that were outside quotes.
    fn starts_field(self, before: &[u8]) -> bool {
        let spaces = before.iter().rev().take_while(|&&it| self.is_spaced && self.is_space(it));
        let before = &before[..before.len() - spaces.count()];
        matches!(before.last(), None | Some(b'\r' | b'\n'))
            || before.ends_with(self.separator.encode_utf8(&mut [0; 4]).as_bytes())
    }
}
