//! `to_csv`.

use std::ops::Range;

use arrow::datatypes::DataType::*;
use photic_kernels::{Result, holds_variant};

use super::fields::is_blank;
use super::options::Options;
use crate::compute::nested::{Item, Nested};
use crate::function::{CallSite, Kernel, TextWriter};
use crate::functions::spark::java::write_big_decimal;
use crate::functions::spark::printing::{is_printed, labels, print};
use crate::functions::spark::spelling::enclosed;
use crate::types::{digits, mismatch, unsupported};

pub(super) fn kernel(site: &CallSite<'_>) -> Result<Kernel> {
    let (options, from) = (Options::of(site, true)?, site.args[0].data_type.clone());
    if !matches!(from, Struct(_) | Null) {
        return Err(mismatch("a struct", &from));
    }
    if holds_variant(&from) || !Nested::takes(&from, is_printed) {
        return Err(unsupported("CSV records", &from));
    }
    options.times.check_for_writing()?;
    let labels = labels(site)?;
    Ok(Kernel::new(move |call| {
        let structs = Nested::new(call.cx, call.column(0)?, &from)?.labelled(&labels);
        TextWriter::each_row(call, |out, row| -> Result<Option<()>> {
            let mut record = String::new();
            for (at, values) in structs.children.iter().enumerate() {
                record += if at == 0 { "" } else { &options.separator };
                let is_null = matches!(values.item(row), Item::Null);
                let text =
                    (!is_null).then(|| TextWriter::text_of(|it| options.write(it, values, row)));
                options.push_field(&mut record, text.transpose()?.as_deref(), at == 0);
            }
            // Spark's writer skips an empty line.
            Ok((!record.is_empty()).then(|| out.push(record)))
        })
    }))
}

impl Options {
    fn push_field(&self, record: &mut String, text: Option<&str>, is_first: bool) {
        let (quote, escape) = (self.quote, self.escape);
        let (is_null, mut text) = (text.is_none(), text.unwrap_or(self.null()));
        text = if self.trims_start { text.trim_start_matches(is_blank) } else { text };
        // It counts even if it is then trimmed.
        let has_break = text.contains(['\n', '\r']);
        text = if self.trims_end { text.trim_end_matches(is_blank) } else { text };
        if text.is_empty() && !is_null {
            if self.empty == "\"\"" {
                return record.push_str(&self.empty);
            }
            text = &self.empty;
        }
        let needs_quotes = self.quotes_all
            || text.contains(&self.separator)
            || has_break
            || text.starts_with(quote)
            || self.escapes_quotes && text.contains(quote)
            || is_first && text.starts_with('#');
        if !needs_quotes {
            return record.push_str(text);
        }
        record.push(quote);
        for character in text.chars() {
            record.extend((character == quote || character == escape).then_some(escape));
            record.push(character);
        }
        record.push(quote);
    }

    fn write(&self, out: &mut TextWriter, values: &Nested, row: usize) -> Result<()> {
        let parts = &values.children;
        match (values.item(row), &values.data_type) {
            (Item::Int(time), of @ (Date32 | Timestamp(..))) => {
                self.times.write(out, time as i64, of)
            }
            (Item::Int(unscaled), number) if let Some((_, places)) = digits(number) => {
                write_big_decimal(out, unscaled, places as usize);
                Ok(())
            }
            (Item::Bytes(bytes), binary) if !binary.is_string() => {
                enclosed(out, ["[", " ", "]"], 0..bytes.len(), |out, at| {
                    write!(out, "{:02X}", bytes[at]);
                    Ok(())
                })
            }
            (Item::List(items), _) => {
                self.write_parts(out, ["[", "]"], items, |at| (&parts[0], at))
            }
            (Item::Struct, _) => {
                self.write_parts(out, ["{", "}"], 0..parts.len(), |at| (&parts[at], row))
            }
            (Item::Map(entries), _) => enclosed(out, ["{", ", ", "}"], entries, |out, at| {
                self.write(out, &parts[0], at)?;
                out.push(" ->");
                self.write_part(out, " ", &parts[1], at)
            }),
            _ => print(out, values, row, self.times.style),
        }
    }

    fn write_parts<'a>(
        &self,
        out: &mut TextWriter,
        [open, close]: [&str; 2],
        places: Range<usize>,
        part: impl Fn(usize) -> (&'a Nested, usize),
    ) -> Result<()> {
        enclosed(out, [open, ",", close], places.clone(), |out, at| {
            let (values, row) = part(at);
            self.write_part(out, if at == places.start { "" } else { " " }, values, row)
        })
    }

    /// Unless NULL has a text, it is left out along with the `space` before it.
    fn write_part(
        &self,
        out: &mut TextWriter,
        space: &str,
        values: &Nested,
        row: usize,
    ) -> Result<()> {
        if matches!(values.item(row), Item::Null) {
            self.null.iter().for_each(|null| write!(out, "{space}{null}"));
            return Ok(());
        }
        out.push(space);
        self.write(out, values, row)
    }
}
