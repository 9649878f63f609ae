//! Java's ways with text: how it prints values, and its patterns for dates and for strings.

use std::fmt::{LowerExp, Write};

use chrono::{Datelike, NaiveDate, NaiveDateTime, Timelike};

use crate::function::TextWriter;

/// What ends a line in Java, as the inside of a class.
const LINE_ENDS: &str = r"\n\r\x{85}\x{2028}\x{2029}";

/// The fewest digits that tell the float from all others, as Java has printed since version 19.
pub(super) fn write_float<T: LowerExp + std::fmt::Debug + Into<f64> + Copy>(
    out: &mut TextWriter,
    float: T,
) {
    let wide: f64 = float.into();
    if !wide.is_finite() {
        return out.push(if wide.is_nan() {
            "NaN"
        } else if wide < 0.0 {
            "-Infinity"
        } else {
            "Infinity"
        });
    }
    let scientific = format!("{float:e}");
    let (digits, exponent) = scientific.split_once('e').expect("the form has an exponent");
    match exponent.parse() {
        Ok(-3..7) => write!(out, "{float:?}"),
        _ => write!(out, "{digits}{}E{exponent}", if digits.contains('.') { "" } else { ".0" }),
    }
}

/// Plain digits, unless over six zeros would lead them.
pub(super) fn write_big_decimal(out: &mut TextWriter, unscaled: i128, places: usize) {
    let (sign, digits) = (if unscaled < 0 { "-" } else { "" }, unscaled.unsigned_abs().to_string());
    let (digits, point, exponent) = match places.checked_sub(digits.len() - 1) {
        Some(exponent @ 7..) => (digits, 1, format!("E-{exponent}")),
        _ => {
            let padded = format!("{digits:0>width$}", width = places + 1);
            let point = padded.len() - places;
            (padded, point, String::new())
        }
    };
    let (whole, fraction) = digits.split_at(point);
    write!(out, "{sign}{whole}{}{fraction}{exponent}", if fraction.is_empty() { "" } else { "." });
}

pub(super) fn write_date(out: &mut TextWriter, day: NaiveDate) {
    write_year(out, day.year());
    write!(out, "-{:02}-{:02}", day.month(), day.day());
}

pub(super) fn write_timestamp(out: &mut TextWriter, time: NaiveDateTime) {
    write_date(out, time.date());
    write!(out, " {:02}:{:02}:{:02}", time.hour(), time.minute(), time.second());
    out.push(format!(".{:09}", time.nanosecond()).trim_end_matches('0').trim_end_matches('.'));
}

fn write_year(out: &mut TextWriter, year: i32) {
    let sign = if year < 0 {
        "-"
    } else if year > 9999 {
        "+"
    } else {
        ""
    };
    write!(out, "{sign}{:04}", year.unsigned_abs());
}

/// A pattern of `DateTimeFormatter` whose fields are all numbers, such as `yyyy-MM-dd HH:mm`.
#[derive(Clone, Debug)]
pub(in crate::functions) struct DatePattern(Vec<Piece>);

#[derive(Clone, Debug)]
enum Piece {
    Text(String),
    Year,
    /// A field, with zeros before it up to this many digits.
    Number(fn(&NaiveDateTime) -> u32, usize),
}

impl DatePattern {
    /// None for a pattern with any other field.
    pub(in crate::functions) fn new(mut pattern: &str) -> Option<Self> {
        let mut pieces = Vec::new();
        while let Some(first) = pattern.chars().next() {
            let (run, mut rest) =
                pattern.split_at(pattern.len() - pattern.trim_start_matches(first).len());
            pieces.push(match (first, run.len()) {
                ('y', 4) => Piece::Year,
                ('y', 2) => Piece::Number(|time| time.year().unsigned_abs() % 100, 2),
                ('M', digits @ ..=2) => Piece::Number(|time| time.month(), digits),
                ('d', digits @ ..=2) => Piece::Number(|time| time.day(), digits),
                ('H', digits @ ..=2) => Piece::Number(|time| time.hour(), digits),
                ('m', digits @ ..=2) => Piece::Number(|time| time.minute(), digits),
                ('s', digits @ ..=2) => Piece::Number(|time| time.second(), digits),
                ('S', 3) => Piece::Number(|time| time.nanosecond() / 1_000_000, 3),
                ('S', 6) => Piece::Number(|time| time.nanosecond() / 1000, 6),
                ('\'', 1) => {
                    let quoted;
                    (quoted, rest) =
                        rest.split_once('\'').filter(|(_, rest)| !rest.starts_with('\''))?;
                    Piece::Text(quoted.into())
                }
                ('-' | '/' | ':' | '.' | '_' | ' ' | ',', _) => Piece::Text(run.into()),
                _ => return None,
            });
            pattern = rest;
        }
        Some(Self(pieces))
    }

    pub(in crate::functions) fn write(&self, out: &mut TextWriter, time: &NaiveDateTime) {
        for piece in &self.0 {
            match piece {
                Piece::Text(text) => out.push(text),
                Piece::Year => write_year(out, time.year()),
                Piece::Number(field, digits) => write!(out, "{:0digits$}", field(time)),
            }
        }
    }
}

/// A regular expression of Java's as the `regex` crate spells it, or None if that is not certain.
/// Java's classes are of ASCII alone, and its `$` passes over a last line ending.
pub(in crate::functions) fn regex(java: &str) -> Option<String> {
    let (mut ours, mut rest, mut in_class) = (String::new(), java.chars(), false);
    while let Some(next) = rest.next() {
        let after = rest.as_str();
        match (next, in_class) {
            ('\\', _) => match rest.next()? {
                class @ ('d' | 'w' | 's' | 'D' | 'W' | 'S') => {
                    let name = match class.to_ascii_lowercase() {
                        'd' => "digit",
                        'w' => "word",
                        _ => "space",
                    };
                    write!(ours, "[[:{}{name}:]]", if class.is_uppercase() { "^" } else { "" })
                }
                control @ ('t' | 'n' | 'r') => write!(ours, r"\{control}"),
                other if other.is_alphanumeric() => return None,
                other => write!(ours, r"\x{{{:x}}}", u32::from(other)),
            },
            ('.', false) => write!(ours, "[^{LINE_ENDS}]"),
            ('$', false) if after.is_empty() => write!(ours, r"(?:\r\n|[{LINE_ENDS}])?$"),
            // Flags, lookaround, possessive counts, and arithmetic on classes.
            ('(', false) if after.starts_with('?') && !after.starts_with("?:") => return None,
            ('*' | '+' | '?' | '}', false) if after.starts_with('+') => return None,
            ('[', false) if after.trim_start_matches('^').starts_with(']') => return None,
            ('&' | '-' | '~', true) if after.starts_with(next) => return None,
            ('$', false) | ('[', true) => return None,
            _ => {
                in_class = next == '[' || in_class && next != ']';
                ours.write_char(next)
            }
        }
        .ok()?;
    }
    Some(ours)
}
