//! Splits CSV into records.
//!
//! The usual readers guess: they read on after a closing quote, so that two stray quotes merge the
//! rows between them, and they drop blank lines, which in a file of one column are its NULLs.

use csv::StringRecord;

use super::{Fault, Text};

/// In the order in which they win a tie.
const SEPARATORS: [u8; 4] = *b",;\t|";

/// The records after the header, each as long as it.
pub(super) struct Records {
    text: Text,
    pub(super) header: StringRecord,
    separator: char,
    /// In `a, b, c` the spaces belong to the separators.
    is_spaced: bool,
    /// The last line that was read, without its `ending`, and its number.
    line: String,
    ending: &'static str,
    number: u64,
}

impl Records {
    /// Without a `separator`, the header shows it.
    pub(super) fn new(mut text: Text, separator: Option<u8>) -> Result<Self, Fault> {
        let start = text.fill_buf()?;
        // Excel's way to name the separator.
        let (named, start) = match start {
            [b's', b'e', b'p', b'=', named, b'\r' | b'\n', rest @ ..] => (Some(*named), rest),
            _ => (None, start),
        };
        let header = unquoted_line(start);
        let count = |separator: &u8| header.iter().filter(|byte| *byte == separator).count();
        let commonest = SEPARATORS.into_iter().rev().max_by_key(count);
        let separator = named.or(separator).or(commonest).unwrap_or(b',');
        let spaced = header.windows(2).filter(|pair| *pair == [separator, b' ']).count();
        let mut records = Self {
            text,
            header: StringRecord::new(),
            separator: separator.into(),
            is_spaced: spaced > 0 && spaced == count(&separator),
            line: String::new(),
            ending: "",
            number: 0,
        };
        if named.is_some() {
            records.next_line()?;
        }
        while records.next_line()? {
            if !records.line.is_empty() {
                let mut header = StringRecord::new();
                records.split(&mut header)?;
                return Ok(Self { header, ..records });
            }
        }
        Ok(records)
    }

    /// Gives the number of the record's first line, or None at the end.
    pub(super) fn read(&mut self, record: &mut StringRecord) -> Result<Option<u64>, Fault> {
        while self.next_line()? {
            let line = self.number;
            self.split(record)?;
            let (found, wanted) = (record.len(), self.header.len());
            if found == wanted {
                return Ok(Some(line));
            }
            if found > 1 || !record.as_slice().trim().is_empty() {
                return Err(Fault(format!(
                    "line {line} has {found} fields, but the header has {wanted}; \
                     start the file with its header, and put quotes around a value with a separator"
                )));
            }
        }
        Ok(None)
    }

    /// Reads the record that starts with the present line.
    fn split(&mut self, record: &mut StringRecord) -> Result<(), Fault> {
        record.clear();
        let (mut at, mut value) = (0, String::new());
        loop {
            let start = if self.is_spaced { self.after_spaces(at) } else { at };
            if self.line[start..].starts_with('"') {
                at = self.quoted(start + 1, &mut value)?;
                record.push_field(&value);
            } else {
                let rest = &self.line[start..];
                let field = &rest[..rest.find(self.separator).unwrap_or(rest.len())];
                record.push_field(if self.is_spaced { field.trim_ascii() } else { field });
                at = start + field.len();
            }
            if at == self.line.len() {
                return Ok(());
            }
            at += self.separator.len_utf8();
        }
    }

    /// Reads `value` from after its opening quote, and gives where its field ends in its last line.
    fn quoted(&mut self, mut at: usize, value: &mut String) -> Result<usize, Fault> {
        let opened = self.number;
        let fault = |what: &str| {
            let remedy = "close it, or write it twice inside a quoted value";
            Fault(format!("a quote on line {opened} {what}; {remedy}"))
        };
        value.clear();
        loop {
            let rest = &self.line[at..];
            let Some(quote) = rest.find('"') else {
                value.extend([rest, self.ending]);
                if !self.next_line()? {
                    return Err(fault("is never closed"));
                }
                at = 0;
                continue;
            };
            value.push_str(&rest[..quote]);
            at += quote + 1;
            if !self.line[at..].starts_with('"') {
                break;
            }
            value.push('"');
            at += 1;
        }
        let end = self.after_spaces(at);
        match self.line[end..].chars().next() {
            Some(next) if next != self.separator => {
                Err(fault(&format!("ends on line {} with text after it", self.number)))
            }
            _ => Ok(end),
        }
    }

    fn after_spaces(&self, at: usize) -> usize {
        let is_space = |c: char| matches!(c, ' ' | '\t') && c != self.separator;
        self.line.len() - self.line[at..].trim_start_matches(is_space).len()
    }

    /// False at the end. A line ends with CR, LF or both.
    fn next_line(&mut self) -> Result<bool, Fault> {
        let mut line = std::mem::take(&mut self.line).into_bytes();
        line.clear();
        self.ending = loop {
            let buffer = self.text.fill_buf()?;
            let end = buffer.iter().position(is_line_end).unwrap_or(buffer.len());
            line.extend(&buffer[..end]);
            let ending = buffer.get(end).copied();
            self.text.consume(end + usize::from(ending.is_some()));
            match ending {
                Some(b'\n') => break "\n",
                Some(_) if self.text.fill_buf()?.starts_with(b"\n") => {
                    self.text.consume(1);
                    break "\r\n";
                }
                Some(_) => break "\r",
                None if end == 0 => break "",
                None => {}
            }
        };
        self.number += 1;
        self.line = String::from_utf8(line).map_err(|_| Fault::not_utf8(self.number))?;
        Ok(!self.line.is_empty() || !self.ending.is_empty())
    }
}

fn is_line_end(byte: &u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}

/// What the first line that is not blank has outside quotes.
fn unquoted_line(text: &[u8]) -> Vec<u8> {
    let outside = text.split(|byte| *byte == b'"').step_by(2).flatten().copied();
    let blank = text.iter().take_while(|byte| is_line_end(byte)).count();
    outside.skip(blank).take_while(|byte| !is_line_end(byte)).collect()
}
