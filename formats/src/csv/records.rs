//! Splits CSV into records.
//!
//! The usual readers guess: they read on after a closing quote, so that two stray quotes merge the
//! rows between them, and they drop blank lines, which in a file of one column are its NULLs.

use csv::StringRecord;

use super::sniffer::{Layout, SAMPLE_LINES};
use crate::error::Fault;
use crate::lines::{Line, Lines};
use crate::options::ReadOptions;

/// The records after the header, each as long as it.
pub(crate) struct Records {
    lines: Lines,
    pub(crate) header: StringRecord,
    pub(crate) separator: char,
    /// In `a, b, c` the spaces belong to the separators.
    is_spaced: bool,
    /// The last that was read.
    line: Line,
    /// The line of the header, if there is a title above it.
    titled: Option<u64>,
    /// How many rows had nothing but separators.
    empty_rows: u64,
}

impl Records {
    /// `separator` is what the file's extension says, if anything.
    pub(crate) fn new(
        mut lines: Lines,
        separator: Option<char>,
        options: &ReadOptions,
    ) -> Result<Self, Fault> {
        let mut line = Line::default();
        while line.number < options.skip_rows.unwrap_or(0) && lines.take(&mut line)? {}
        let Layout { separator, skipped, has_title } = Layout::of(
            lines.peek(SAMPLE_LINES)?,
            options.delimiter.or(separator),
            options.skip_rows.is_some(),
        );
        for _ in 0..=skipped {
            lines.take(&mut line)?;
        }
        let unquoted: String = line.text.split('"').step_by(2).collect();
        let mut later_names = unquoted.split(separator).skip(1).peekable();
        let mut records = Self {
            lines,
            header: StringRecord::new(),
            separator,
            is_spaced: later_names.peek().is_some() && later_names.all(|it| it.starts_with(' ')),
            titled: has_title.then_some(line.number),
            line,
            empty_rows: 0,
        };
        let mut header = StringRecord::new();
        records.split(&mut header)?;
        Ok(Self { header, ..records })
    }

    /// Gives the number of the record's first line, or None at the end.
    pub(crate) fn read(&mut self, record: &mut StringRecord) -> Result<Option<u64>, Fault> {
        while self.lines.take(&mut self.line)? {
            let line = self.line.number;
            self.split(record)?;
            let (found, wanted) = (record.len(), self.header.len());
            if wanted > 1 && record.as_slice().trim().is_empty() {
                self.empty_rows += u64::from(found > 1);
            } else if found == wanted {
                return Ok(Some(line));
            } else {
                return Err(Fault(format!(
                    "line {line} has {found} fields, but the header has {wanted}; put quotes around \
                     a value with a separator, or give --delimiter or --skip-rows"
                )));
            }
        }
        Ok(None)
    }

    /// What the user should hear, once every record has been read.
    pub(crate) fn notes(&self) -> Vec<String> {
        let title = self.titled.map(|line| {
            format!("line {line} is read as the header, under a title; --skip-rows chooses another")
        });
        let empty = match self.empty_rows {
            0 => None,
            1 => Some("1 row with no values is left out".to_owned()),
            rows => Some(format!("{rows} rows with no values are left out")),
        };
        [title, empty].into_iter().flatten().collect()
    }

    /// Reads the record that starts with the present line.
    fn split(&mut self, record: &mut StringRecord) -> Result<(), Fault> {
        record.clear();
        let (mut at, mut value) = (0, String::new());
        loop {
            let start = if self.is_spaced { self.after_spaces(at) } else { at };
            if self.line.text[start..].starts_with('"') {
                at = self.quoted(start + 1, &mut value)?;
                record.push_field(&value);
            } else {
                let rest = &self.line.text[start..];
                let field = &rest[..rest.find(self.separator).unwrap_or(rest.len())];
                record.push_field(if self.is_spaced { field.trim_ascii() } else { field });
                at = start + field.len();
            }
            if at == self.line.text.len() {
                return Ok(());
            }
            at += self.separator.len_utf8();
        }
    }

    /// Reads `value` from after its opening quote, and gives where its field ends in its last line.
    fn quoted(&mut self, mut at: usize, value: &mut String) -> Result<usize, Fault> {
        let opened = self.line.number;
        let fault = |what: &str| {
            let remedy = "close it, or write it twice inside a quoted value";
            Fault(format!("a quote on line {opened} {what}; {remedy}"))
        };
        value.clear();
        loop {
            let rest = &self.line.text[at..];
            let Some(quote) = rest.find('"') else {
                value.extend([rest, self.line.ending]);
                if !self.lines.take(&mut self.line)? {
                    return Err(fault("is never closed"));
                }
                at = 0;
                continue;
            };
            value.push_str(&rest[..quote]);
            at += quote + 1;
            if !self.line.text[at..].starts_with('"') {
                break;
            }
            value.push('"');
            at += 1;
        }
        let end = self.after_spaces(at);
        match self.line.text[end..].chars().next() {
            Some(next) if next != self.separator => {
                Err(fault(&format!("ends on line {} with text after it", self.line.number)))
            }
            _ => Ok(end),
        }
    }

    fn after_spaces(&self, at: usize) -> usize {
        let is_space = |c: char| matches!(c, ' ' | '\t') && c != self.separator;
        self.line.text.len() - self.line.text[at..].trim_start_matches(is_space).len()
    }
}
