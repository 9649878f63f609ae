//! Variants as JSON text, and the names of their types.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use base64::Engine;
use photic_kernels::{Error, Result};

use super::decoding::{Content, Variant};
use crate::compute::zone::{SECOND, Zone};
use crate::function::TextWriter;
use crate::functions::spark::encodings::BASE64;
use crate::functions::spark::java::{write_date, write_decimal, write_timestamp};
use crate::functions::spark::json_tree::{write_number, write_text};
use crate::functions::spark::spelling::quoted_if_needed;
use crate::functions::spark::spelling::{as_text, enclosed};

/// The deepest value that is walked whole, which takes a frame of the stack for each level.
const MAX_DEPTH: usize = 256;

impl Variant<'_> {
    /// An instant is written as it is in `zone`.
    pub(in crate::functions) fn write_json(self, out: &mut TextWriter, zone: Zone) -> Result<()> {
        self.write_within(out, zone, 0)
    }

    fn write_within(self, out: &mut TextWriter, zone: Zone, depth: usize) -> Result<()> {
        check_depth(depth)?;
        // Damaged offsets can make a few bytes stand for a great many.
        out.reserve(0)?;
        let mut quoted = |write: &dyn Fn(&mut TextWriter) -> Result<()>| {
            out.push("\"");
            write(out).map(|()| out.push("\""))
        };
        match self.content()? {
            Content::Date(days) => quoted(&|out| write_date(out, days))?,
            Content::Clock(time) => quoted(&|out| write_timestamp(out, time, Zone::default()))?,
            Content::Instant(time) => quoted(&|out| {
                write_timestamp(out, time, zone)?;
                let minutes = (zone.at_same_time_in(Zone::default(), time)? - time) / SECOND / 60;
                let (sign, minutes) = (if minutes < 0 { '-' } else { '+' }, minutes.abs());
                write!(out, "{sign}{:02}:{:02}", minutes / 60, minutes % 60);
                Ok(())
            })?,
            Content::Null => out.push("null"),
            Content::Bool(bit) => write!(out, "{bit}"),
            Content::Int(int) => write!(out, "{int}"),
            Content::Decimal(unscaled, places) => {
                let (unscaled, places) = without_zeros(unscaled, places);
                write_decimal(out, unscaled, places.into())
            }
            Content::Float(float) => write_number(out, float),
            Content::Double(float) => write_number(out, float),
            Content::Text(text) => write_text(out, text.as_bytes()),
            Content::Binary(bytes) => write!(out, "\"{}\"", BASE64.encode(bytes)),
            Content::Uuid(id) => write!(out, "\"{id}\""),
            Content::Array(items) => enclosed(out, ["[", ",", "]"], 0..items.len, |out, at| {
                items.value(at)?.write_within(out, zone, depth + 1)
            })?,
            Content::Object(fields) => enclosed(out, ["{", ",", "}"], 0..fields.len, |out, at| {
                write_text(out, as_text(fields.name(at)?)?.as_bytes());
                out.push(":");
                fields.value(at)?.write_within(out, zone, depth + 1)
            })?,
        }
        Ok(())
    }
}

fn check_depth(depth: usize) -> Result<()> {
    let too_deep = || format!("a variant is nested over {MAX_DEPTH} deep; take a part of it");
    if depth > MAX_DEPTH { Err(Error::InvalidValue(too_deep())) } else { Ok(()) }
}

/// The same decimal, with no zero at the end of its fraction.
fn without_zeros(mut unscaled: i128, mut places: u8) -> (i128, u8) {
    while places > 0 && unscaled % 10 == 0 {
        (unscaled, places) = (unscaled / 10, places - 1);
    }
    (unscaled, places)
}

/// What `schema_of_variant` says of a value.
#[derive(PartialEq)]
pub(in crate::functions::spark) enum Shape<'a> {
    Named(&'static str),
    /// Whole digits, and places.
    Decimal(u32, u32),
    Array(Box<Self>),
    Object(BTreeMap<&'a str, Self>),
}

impl<'a> Shape<'a> {
    pub(in crate::functions::spark) fn of(value: Variant<'a>, depth: usize) -> Result<Self> {
        check_depth(depth)?;
        Ok(Self::Named(match value.content()? {
            Content::Null => "VOID",
            Content::Bool(_) => "BOOLEAN",
            Content::Int(_) => "BIGINT",
            Content::Float(_) => "FLOAT",
            Content::Double(_) => "DOUBLE",
            Content::Text(_) => "STRING",
            Content::Binary(_) => "BINARY",
            Content::Date(_) => "DATE",
            Content::Instant(_) => "TIMESTAMP",
            Content::Clock(_) => "TIMESTAMP_NTZ",
            Content::Uuid(_) => "UUID",
            Content::Decimal(unscaled, places) => {
                let (unscaled, places) = without_zeros(unscaled, places);
                let digits = unscaled.unsigned_abs().checked_ilog10().unwrap_or(0) + 1;
                return Ok(Self::Decimal(digits.saturating_sub(places.into()), places.into()));
            }
            Content::Array(items) => {
                let merge = |all: Self, at| {
                    Result::<_>::Ok(all.merged(Self::of(items.value(at)?, depth + 1)?))
                };
                return Ok(Self::Array(
                    (0..items.len).try_fold(Self::Named("VOID"), merge)?.into(),
                ));
            }
            Content::Object(fields) => {
                let field =
                    |at| Ok((as_text(fields.name(at)?)?, Self::of(fields.value(at)?, depth + 1)?));
                return (0..fields.len).map(field).collect::<Result<_>>().map(Self::Object);
            }
        }))
    }

    fn merged(self, other: Self) -> Self {
        use Shape::*;
        /// Spark takes a BIGINT for a decimal of this many digits.
        const LONG_DIGITS: u32 = 20;
        match (self, other) {
            (a, b) if a == b => a,
            (Named("VOID"), known) | (known, Named("VOID")) => known,
            (Named("BIGINT"), decimal @ Decimal(..)) | (decimal @ Decimal(..), Named("BIGINT")) => {
                decimal.merged(Decimal(LONG_DIGITS, 0))
            }
            (Decimal(a, b), Decimal(c, d)) if a.max(c) + b.max(d) <= 38 => {
                Decimal(a.max(c), b.max(d))
            }
            (
                Named("BIGINT" | "FLOAT" | "DOUBLE") | Decimal(..),
                Named("BIGINT" | "FLOAT" | "DOUBLE") | Decimal(..),
            ) => Named("DOUBLE"),
            (Array(a), Array(b)) => Array(a.merged(*b).into()),
            (Object(mut all), Object(others)) => {
                for (name, other) in others {
                    let merged = all.remove(name).unwrap_or(Named("VOID")).merged(other);
                    all.insert(name, merged);
                }
                Object(all)
            }
            _ => Named("VARIANT"),
        }
    }
}

impl Display for Shape<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => f.write_str(name),
            Self::Decimal(whole, places) => write!(f, "DECIMAL({},{places})", whole + places),
            Self::Array(item) => write!(f, "ARRAY<{item}>"),
            Self::Object(fields) => {
                let fields =
                    fields.iter().map(|(name, it)| format!("{}: {it}", quoted_if_needed(name)));
                write!(f, "OBJECT<{}>", Vec::from_iter(fields).join(", "))
            }
        }
    }
}
