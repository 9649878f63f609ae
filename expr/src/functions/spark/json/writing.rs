//! `to_json`.

use arrow::datatypes::DataType::*;
use base64::Engine;
use photic_kernels::{Result, is_variant};

use super::options::Options;
use crate::compute::nested::{Item, Nested};
use crate::function::{CallSite, Kernel, TextWriter};
use crate::functions::spark::json_tree::{write_number, write_text};

use crate::functions::spark::encodings::BASE64;
use crate::functions::spark::java::write_big_decimal;
use crate::functions::spark::printing::{Style, is_printed, labels, print};
use crate::functions::spark::spelling::enclosed;
use crate::functions::spark::variant_format::decoding::Variant;
use crate::interval_fields::microseconds_in;
use crate::types::{digits, unsupported};

pub(super) fn kernel(site: &CallSite<'_>) -> Result<Kernel> {
    let (options, from) = (Options::of(site)?, site.args[0].data_type.clone());
    if !from.is_nested() && !from.is_null() || !Nested::takes(&from, is_printed) {
        return Err(unsupported("JSON texts", &from));
    }
    options.times.check_for_writing()?;
    let labels = labels(site)?;
    Ok(Kernel::new(move |call| {
        let values = Nested::new(call.cx, call.column(0)?, &from)?.labelled(&labels);
        TextWriter::each_row(call, |out, row| options.write(out, &values, row))
    }))
}

impl Options {
    fn write(&self, out: &mut TextWriter, values: &Nested, row: usize) -> Result<()> {
        let mut quoted = |write: &dyn Fn(&mut TextWriter) -> Result<()>| {
            TextWriter::text_of(write).map(|text| write_text(out, text.as_bytes()))
        };
        match (values.item(row), &values.data_type) {
            (Item::Int(time), of @ (Date32 | Timestamp(..))) => {
                quoted(&|out| self.times.write(out, time as i64, of))?
            }
            (Item::Int(_), Duration(_)) | (Item::Interval(_), _) => {
                quoted(&|out| print(out, values, row, self.times.style))?
            }
            (Item::Int(unscaled), number) => write_big_decimal(
                out,
                unscaled,
                digits(number).map_or(0, |(_, places)| places as usize),
            ),
            (Item::Null | Item::Bool(_), _) => print(out, values, row, self.times.style)?,
            (Item::Float(float), Float32) => write_number(out, float as f32),
            (Item::Float(float), _) => write_number(out, float),
            (Item::Bytes(text), string) if string.is_string() => write_text(out, text),
            (Item::Bytes(bytes), _) => write_text(out, BASE64.encode(bytes).as_bytes()),
            (Item::List(items), _) => enclosed(out, ["[", ",", "]"], items, |out, at| {
                self.write(out, &values.children[0], at)
            })?,
            (Item::Map(entries), _) => {
                let member = |at| Ok((key_text(&values.children[0], at)?, &values.children[1], at));
                self.write_object(out, entries.map(member).collect::<Result<_>>()?)?;
            }
            (Item::Struct, data_type) if is_variant(data_type) => {
                Variant::of(values, row)?.write_json(out, self.times.style.zone)?
            }
            (Item::Struct, data_type) => {
                let Struct(fields) = data_type else { unreachable!("it is a struct") };
                let members = fields.iter().zip(&values.children).filter(|(_, child)| {
                    self.keeps_nulls || !matches!(child.item(row), Item::Null)
                });
                self.write_object(
                    out,
                    members.map(|(field, child)| (field.name().as_str(), child, row)).collect(),
                )?;
            }
        }
        Ok(())
    }

    fn write_object(
        &self,
        out: &mut TextWriter,
        mut members: Vec<(impl AsRef<str>, &Nested, usize)>,
    ) -> Result<()> {
        if self.sorts_keys {
            members.sort_by(|a, b| a.0.as_ref().cmp(b.0.as_ref()));
        }
        enclosed(out, ["{", ",", "}"], 0..members.len(), |out, at| {
            let (name, values, row) = &members[at];
            write_text(out, name.as_ref().as_bytes());
            out.push(":");
            self.write(out, values, *row)
        })
    }
}

fn key_text(keys: &Nested, row: usize) -> Result<String> {
    TextWriter::text_of(|out| write_key(out, keys, row))
}

/// Spark writes a key as it holds it, so a date is a number of days and a struct is `[1,a]`.
fn write_key(out: &mut TextWriter, keys: &Nested, row: usize) -> Result<()> {
    const MARKS: [&str; 3] = ["[", ",", "]"];
    let parts = &keys.children;
    match keys.item(row) {
        Item::Int(length) if let duration @ Duration(_) = &keys.data_type => {
            write!(out, "{}", length * i128::from(microseconds_in(duration)))
        }
        Item::Interval(span) if span.days == 0 && span.nanoseconds == 0 => {
            write!(out, "{}", span.months)
        }
        Item::Int(units) if keys.data_type.is_temporal() => write!(out, "{units}"),
        Item::Int(unscaled) if let Some((_, places)) = digits(&keys.data_type) => {
            write_big_decimal(out, unscaled, places as usize)
        }
        Item::List(items) => enclosed(out, MARKS, items, |out, at| write_key(out, &parts[0], at))?,
        Item::Struct => {
            enclosed(out, MARKS, 0..parts.len(), |out, at| write_key(out, &parts[at], row))?
        }
        // Java would print the address of these.
        Item::Map(_) => return Err(unsupported("JSON keys", &keys.data_type)),
        Item::Bytes(_) if !keys.data_type.is_string() => {
            return Err(unsupported("JSON keys", &keys.data_type));
        }
        _ => print(out, keys, row, Style::default())?,
    }
    Ok(())
}
