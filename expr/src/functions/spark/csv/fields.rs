//! Splits a record as Spark does, which is not as RFC 4180 has it.
//!
//! A line break is a character like any other, and a quote within quotes is written `\"`. A field
//! that goes on after its closing quote keeps its quotes, and ends at the next separator:
//!
//! ```text
//! "a,b","c\"d","e"f,g     a,b │ c"d │ "e"f │ g
//! ```
//!
//! Such a field is refused if it has further quotes or escapes, which Spark keeps or drops unevenly.

use std::borrow::Cow;

use photic_kernels::{Error, Result};

use super::options::Options;

pub(super) fn is_blank(character: char) -> bool {
    character <= ' '
}

impl Options {
    /// Each field, or None for one that stands for NULL. The empty record has none.
    pub(super) fn fields<'a>(&'a self, record: &'a str) -> Result<Vec<Option<Cow<'a, str>>>> {
        let (mut all, mut rest) = (Vec::new(), Some(record).filter(|it| !it.is_empty()));
        while let Some(text) = rest {
            let text = if self.trims_start { self.after_blanks(text) } else { text };
            let field;
            (field, rest) = match text.strip_prefix(self.quote).filter(|it| !it.is_empty()) {
                Some(inside) => {
                    let (value, rest) = self.quoted(inside)?;
                    (
                        Some(if value.is_empty() {
                            self.empty.as_str().into()
                        } else {
                            value.into()
                        }),
                        rest,
                    )
                }
                None => {
                    let (value, rest) = self.unquoted(text);
                    (Some(Cow::from(value)).filter(|it| !it.is_empty()), rest)
                }
            };
            all.push(field.filter(|it| it != self.null()));
        }
        Ok(all)
    }

    fn after_blanks<'a>(&self, mut text: &'a str) -> &'a str {
        while !text.starts_with(&self.separator) && text.starts_with(is_blank) {
            text = &text[1..];
        }
        text
    }

    /// The text up to the next separator, and what follows that.
    fn unquoted<'a>(&self, text: &'a str) -> (&'a str, Option<&'a str>) {
        let (value, rest) =
            text.split_once(&self.separator).map_or((text, None), |(a, b)| (a, Some(b)));
        (if self.trims_end { value.trim_end_matches(is_blank) } else { value }, rest)
    }

    /// The same from just after an opening quote.
    fn quoted<'a>(&self, mut rest: &'a str) -> Result<(String, Option<&'a str>)> {
        let (quote, escape, mut value) = (self.quote, self.escape, String::new());
        while let Some(next) = rest.chars().next() {
            rest = &rest[next.len_utf8()..];
            match rest.chars().next() {
                Some(after) if next == escape && (after == quote || after == escape) => {
                    value.push(after);
                    rest = &rest[after.len_utf8()..];
                }
                None if next == escape => {}
                after if next != quote || after == Some(quote) => value.push(next),
                _ => {
                    let beyond = self.after_blanks(rest);
                    if beyond.is_empty() || beyond.starts_with(&self.separator) {
                        return Ok((value, beyond.strip_prefix(&self.separator)));
                    }
                    let (tail, rest) = self.unquoted(rest);
                    if value.contains([quote, escape]) || tail.contains([quote, escape]) {
                        let cause = "a field of CSV goes on after its closing quote, and has further quotes or escapes";
                        return Err(Error::InvalidValue(format!("{cause}; quote the whole field")));
                    }
                    return Ok((format!("{quote}{value}{quote}{tail}"), rest));
                }
            }
        }
        Ok((value, None))
    }
}
