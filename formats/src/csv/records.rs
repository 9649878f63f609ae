//! Splits a chunk of CSV into fields.
//!
//! The libraries for this guess: they read on after a closing quote, so that two stray quotes merge the
//! rows between them, and they drop blank lines, which in a file of one column are its NULLs.

use bumpalo::Bump;
use memchr::memchr;
use photic::kernels::context::Context;
use photic::kernels::vector::Bitmap;

use super::sniffer::NO_SEPARATOR;
use super::syntax::Syntax;
use crate::chunks::{Chunk, after_line, line_ends};
use crate::error::Fault;
use crate::values::trimmed;

/// The records of a chunk, each as long as the header.
pub(super) struct Records<'a> {
    /// Column by column, each with room for `capacity` records.
    fields: Vec<&'a str>,
    capacity: usize,
    /// The first line of each.
    pub(super) lines: Vec<u64>,
    /// How many rows had nothing but separators.
    pub(super) empty_rows: u64,
}

impl<'a> Records<'a> {
    /// Values with a doubled quote are unescaped into `arena`.
    pub(super) fn of(
        syntax: Syntax,
        width: usize,
        chunk: &'a Chunk,
        arena: &'a Bump,
    ) -> Result<Self, Fault> {
        let mut splitter = Splitter::new(syntax, chunk, arena)?;
        // Each field of a record ends at a stop, other than the last of the file.
        let capacity = splitter.stops.count() / width + 1;
        let (fields, lines) = (vec![""; capacity * width], Vec::with_capacity(capacity));
        let mut records = Self { fields, capacity, lines, empty_rows: 0 };
        while splitter.at < splitter.text.len() {
            let (line, mut found, mut is_blank) = (splitter.line, 0, width > 1);
            let slots = &mut records.fields[records.lines.len()..];
            splitter.record(|field| {
                if let Some(slot) = slots.get_mut(found * capacity) {
                    *slot = field;
                }
                is_blank = is_blank && trimmed(field).is_empty();
                found += 1;
            })?;
            if is_blank {
                records.empty_rows += u64::from(found > 1);
            } else if found == width {
                records.lines.push(line);
            } else {
                return Err(Fault(format!(
                    "line {line} has {found} fields, but the header has {width}; put quotes around \
                     a value with a separator, or give --delimiter or --skip-rows"
                )));
            }
        }
        Ok(records)
    }

    /// The fields of the first record, and the bytes that it takes.
    pub(super) fn first(
        syntax: Syntax,
        chunk: &'a Chunk,
        arena: &'a Bump,
    ) -> Result<(Vec<&'a str>, usize), Fault> {
        let (mut splitter, mut fields) = (Splitter::new(syntax, chunk, arena)?, Vec::new());
        splitter.record(|field| fields.push(field))?;
        Ok((fields, splitter.at))
    }

    /// The fields at one position of each record, and the records' lines.
    pub(super) fn column(&mut self, at: usize) -> (&mut [&'a str], &[u64]) {
        (&mut self.fields[at * self.capacity..][..self.lines.len()], &self.lines)
    }
}

struct Splitter<'a> {
    syntax: Syntax,
    text: &'a str,
    /// The bytes that may end a field with no quotes.
    stops: Bitmap,
    arena: &'a Bump,
    at: usize,
    line: u64,
}

impl<'a> Splitter<'a> {
    fn new(syntax: Syntax, chunk: &'a Chunk, arena: &'a Bump) -> Result<Self, Fault> {
        let (text, lead) = (chunk.text()?, syntax.separator.encode_utf8(&mut [0; 4]).as_bytes()[0]);
        let is_stop = |byte: u8| (byte == lead) | (byte == b'\n') | (byte == b'\r');
        let stops = Bitmap::mark(&Context::default(), text.as_bytes(), is_stop);
        Ok(Self { syntax, text, stops, arena, at: 0, line: chunk.first_line })
    }

    #[inline]
    fn record(&mut self, mut take: impl FnMut(&'a str)) -> Result<(), Fault> {
        let (bytes, Syntax { separator, is_spaced }) = (self.text.as_bytes(), self.syntax);
        let mut at = self.at;
        loop {
            if separator.is_ascii() && separator != NO_SEPARATOR && !is_spaced {
                at = self.bare_fields(at, separator as u8, &mut take);
            }
            let start = if is_spaced { self.after_spaces(at) } else { at };
            if bytes.get(start) == Some(&b'"') {
                let value;
                (value, at) = self.quoted(start + 1)?;
                take(value);
            } else {
                at = self.next_stop(start);
                while !separator.is_ascii() && !self.ends_field(at) {
                    at = self.next_stop(at + 1);
                }
                let field = &self.text[start..at];
                take(if is_spaced { field.trim_ascii() } else { field });
            }
            match bytes.get(at) {
                None => self.at = at,
                Some(b'\r' | b'\n') => self.at = after_line(bytes, at),
                Some(_) => {
                    at += separator.len_utf8();
                    continue;
                }
            }
            self.line += 1;
            return Ok(());
        }
    }

    /// Takes fields from `start` while they have no quotes and end at a separator, as most do. Gives
    /// the start of the first that is otherwise.
    #[inline(always)]
    fn bare_fields(
        &self,
        mut start: usize,
        separator: u8,
        take: &mut impl FnMut(&'a str),
    ) -> usize {
        let (text, bytes, mut earlier) = (self.text, self.text.as_bytes(), start % 64);
        for (index, word) in self.stops.words().iter().enumerate().skip(start / 64) {
            let mut stops = word & u64::MAX << std::mem::take(&mut earlier);
            while stops != 0 {
                let end = index * 64 + stops.trailing_zeros() as usize;
                if bytes[end] != separator || bytes[start] == b'"' {
                    return start;
                }
                take(&text[start..end]);
                (start, stops) = (end + 1, stops & (stops - 1));
            }
        }
        start
    }

    #[inline]
    fn next_stop(&self, mut at: usize) -> usize {
        while let Some(word) = self.stops.words().get(at / 64) {
            match word >> (at % 64) {
                0 => at = (at | 63) + 1,
                rest => return at + rest.trailing_zeros() as usize,
            }
        }
        self.text.len()
    }

    /// Reads from after an opening quote. Gives the value, and where its field ends.
    fn quoted(&mut self, start: usize) -> Result<(&'a str, usize), Fault> {
        let (bytes, opened) = (self.text.as_bytes(), self.line);
        let fault = |what: &str| {
            let remedy = "close it, or write it twice inside a quoted value";
            Fault(format!("a quote on line {opened} {what}; {remedy}"))
        };
        let (mut close, mut has_quote) = (start, false);
        loop {
            close += memchr(b'"', &bytes[close..]).ok_or_else(|| fault("is never closed"))?;
            if bytes.get(close + 1) != Some(&b'"') {
                break;
            }
            (close, has_quote) = (close + 2, true);
        }
        if self.next_stop(start) < close {
            self.line += line_ends(&bytes[start..close]);
        }
        let (value, end) = (&self.text[start..close], self.after_spaces(close + 1));
        if !self.ends_field(end) {
            return Err(fault(&format!("ends on line {} with text after it", self.line)));
        }
        Ok((
            if has_quote { self.arena.alloc_str(&value.replace("\"\"", "\"")) } else { value },
            end,
        ))
    }

    fn ends_field(&self, at: usize) -> bool {
        let next = self.text[at..].chars().next();
        next.is_none_or(|it| it == self.syntax.separator || matches!(it, '\r' | '\n'))
    }

    fn after_spaces(&self, at: usize) -> usize {
        at + self.text.as_bytes()[at..].iter().take_while(|&&it| self.syntax.is_space(it)).count()
    }
}
