//! Numbers as text in a given format, and back.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use arrow::datatypes::DataType::{self, *};
use photic_kernels::{Error, Result};
use regex::Regex;

use super::decimals::as_decimal;
use super::decimals::digits_of_type;
use super::number_pattern::NumberPattern;
use super::printing::{is_printed, print};
use super::rounding::{Rounding, printed_digits};
use super::text::has_bytes;
use crate::compute::nested::{Item, Nested};
use crate::compute::zone::Zone;
use crate::function::{CallSite, Compiled, Kernel, Row, TextWriter};
use crate::functions::family::Family;
use crate::registry::Definition;
use crate::registry::Param::{Any, Integer, Number, Text};
use crate::typed::call_site;
use crate::types::{plain, unsupported};

/// The most places that Java gives a number.
const MOST_PLACES: usize = 340;

pub(in crate::functions) fn define(family: &mut Family<'_>) {
    let pattern =
        |site: &CallSite<'_>| NumberPattern::new(site.args[1].required_text("a pattern")?);
    family.spark_and_try(
        "to_number",
        "The decimal that `text` spells in a constant `pattern`, such as `$9,999.00MI`.",
        false,
        |start| {
            start
                .takes([("text", Text), ("pattern", Text)])
                .typed(move |_, args| {
                    pattern(&call_site(args, &Null))
                        .map(|it| Decimal128(it.digits() as u8, it.places as i8))
                })
                .kernel(move |site| {
                    let pattern = pattern(site)?;
                    Kernel::by_row(site, move |text: &str, _: &[u8]| pattern.parse(text))
                })
        },
    );
    family.spark(
        Definition::named("to_char", "`x` in a constant `pattern` of `to_number`.")
            .aliases(["to_varchar"])
            .takes([("x", Any), ("pattern", Text)])
            .only_if(|args| !has_bytes(args) && !args[0].data_type().is_temporal())
            .typed(|binder, args| as_decimal(binder, &mut args[0]).map(|()| Utf8))
            .kernel(move |site| {
                let (pattern, places) =
                    (pattern(site)?, places_of(site.args[0].data_type).unwrap_or(0));
                Kernel::by_row(site, move |out: &mut TextWriter, x: i128, _: &[u8]| {
                    out.push(pattern.format(x, places as usize))
                })
            }),
    );
    family.spark(
        Definition::named("format_number", "`x` with commas, and so many `places`.")
            .takes([("x", Number), ("places", Integer)])
            .returns(Utf8)
            .kernel(|site| {
                let own = places_of(site.args[0].data_type);
                Ok(Kernel::text_of_rows(move |out, row| {
                    let places = usize::try_from(row.long(1)).ok().map(|it| it.min(MOST_PLACES));
                    places.map(|places| {
                        DecimalFormat { group: 3, least_whole: 1, places: places..=places }
                            .write(out, row, own)
                    })
                }))
            }),
    );
    family.spark(
        Definition::named("format_number", "`x` in a `pattern` such as `#,##0.00`.")
            .takes([("x", Number), ("pattern", Text)])
            .only_if(|args| plain(args[1].data_type()).is_string())
            .returns(Utf8)
            .kernel(|site| {
                let (own, format) = (
                    places_of(site.args[0].data_type),
                    Compiled::new(site, 1, "", DecimalFormat::new)?,
                );
                Ok(Kernel::text_of_rows(move |out, row| {
                    format.with(row, |format| {
                        format.write(out, row, own);
                        Ok(())
                    })
                }))
            }),
    );
    family.spark(
        Definition::named(
            "format_string",
            "The values in a `format` of Java's, with `%s`, `%d`, `%x`, `%o`, `%f`, `%e` and `%b`.",
        )
        .aliases(["printf"])
        .takes([("format", Text), ("value", Any)])
        .optional(1)
        .variadic()
        .handles_nulls()
        .kernel(format_string),
    );
}

fn places_of(number: &DataType) -> Option<i32> {
    digits_of_type(number).map(|(_, places)| places)
}

/// A number without its sign, rounded to `wanted` places.
fn fixed(unscaled: i128, places: i32, wanted: usize, rounding: Rounding) -> String {
    let size = rounding.shortened(unscaled, places - wanted as i32).unsigned_abs();
    let zeros = if size == 0 { 0 } else { (wanted as i32 - places).max(0) as usize };
    let mut digits =
        format!("{:0>width$}", size.to_string() + &"0".repeat(zeros), width = wanted + 1);
    digits.insert_str(digits.len() - wanted, if wanted > 0 { "." } else { "" });
    digits
}

fn with_commas(whole: &str, group: usize) -> String {
    let groups = whole.as_bytes().rchunks(if group == 0 { usize::MAX } else { group }).rev();
    groups.map(String::from_utf8_lossy).collect::<Vec<_>>().join(",")
}

/// One of Java's `DecimalFormat`s that has digits alone.
struct DecimalFormat {
    /// The digits between two commas, or zero for no commas.
    group: usize,
    least_whole: usize,
    places: RangeInclusive<usize>,
}

impl DecimalFormat {
    fn new(pattern: &str) -> Result<Self> {
        let (whole, fraction) = pattern.split_once('.').unwrap_or((pattern, ""));
        let is_plain =
            whole.trim_start_matches(['#', ',']).trim_start_matches(['0', ',']).is_empty()
                && fraction.trim_start_matches('0').trim_start_matches('#').is_empty();
        if !is_plain
            || pattern.is_empty()
            || pattern.ends_with(['.', ','])
            || fraction.len() > MOST_PLACES
        {
            return Err(Error::Unsupported(format!(
                "the pattern '{pattern}' has more than digits; write one such as #,##0.00"
            )));
        }
        let zeros = |text: &str| text.matches('0').count();
        // In a pattern with a point and no `0`, Java takes the last `#` before the point for one.
        let least_whole = zeros(whole)
            .max((zeros(pattern) == 0 && !whole.is_empty() && !fraction.is_empty()).into());
        Ok(Self {
            group: whole.rsplit_once(',').map_or(0, |(_, last)| last.len()),
            least_whole,
            places: zeros(fraction)..=fraction.len(),
        })
    }

    /// Writes the first argument, which is exact if it has `places`.
    fn write(&self, out: &mut TextWriter, row: Row<'_>, places: Option<i32>) {
        let wanted = *self.places.end();
        let (is_negative, digits) = match places.ok_or_else(|| row.float(0)) {
            Ok(places) => (row.int(0) < 0, fixed(row.int(0), places, wanted, Rounding::HalfEven)),
            Err(x) => match printed_digits(x) {
                None => {
                    return out.push(if x.is_nan() {
                        "NaN"
                    } else if x < 0.0 {
                        "-∞"
                    } else {
                        "∞"
                    });
                }
                Some((digits, places)) if places <= wanted as i32 => {
                    (x.is_sign_negative(), fixed(digits, places, wanted, Rounding::HalfEven))
                }
                Some(_) => (x < 0.0, format!("{:.wanted$}", x.abs())),
            },
        };
        let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
        let fraction = &fraction[..fraction.trim_end_matches('0').len().max(*self.places.start())];
        let least = self.least_whole.max(fraction.is_empty().into());
        let whole = with_commas(&format!("{:0>least$}", whole.trim_start_matches('0')), self.group);
        write!(
            out,
            "{}{whole}{}{fraction}",
            if is_negative { "-" } else { "" },
            if fraction.is_empty() { "" } else { "." }
        );
    }
}

/// One `%` of a format, and the text before it.
struct Specifier {
    before: String,
    argument: usize,
    flags: String,
    width: usize,
    precision: Option<usize>,
    conversion: char,
}

/// Its specifiers, and the text after the last.
fn specifiers(format: &str) -> Result<(Vec<Specifier>, String)> {
    static SPECIFIER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"%(?:([1-9][0-9]?)\$)?([-+0, ]*)([0-9]{1,3})?(?:\.([0-9]{1,3}))?([sSdxXofeb])|%.?",
        )
        .expect("the pattern is sound")
    });
    let (mut all, mut before, mut done, mut next) = (Vec::new(), String::new(), 0, 0);
    for found in SPECIFIER.captures_iter(format) {
        before += &format
            [std::mem::replace(&mut done, found.get_match().end())..found.get_match().start()];
        let number = |group| found.get(group).and_then(|it| it.as_str().parse::<usize>().ok());
        match (&found[0], found.get(5).and_then(|it| it.as_str().chars().next())) {
            ("%%", _) => before.push('%'),
            ("%n", _) => before.push('\n'),
            (other, None) => {
                return Err(Error::Unsupported(format!(
                    "the format '{format}' has '{other}'; use %s, %d, %x, %o, %f, %e or %b"
                )));
            }
            (_, Some(conversion)) => {
                next += usize::from(number(1).is_none());
                let (before, flags) = (std::mem::take(&mut before), found[2].to_owned());
                let (argument, width) = (number(1).unwrap_or(next), number(3).unwrap_or(0));
                all.push(Specifier {
                    before,
                    argument,
                    flags,
                    width,
                    precision: number(4),
                    conversion,
                });
            }
        }
    }
    Ok((all, before + &format[done..]))
}

fn format_string(site: &CallSite<'_>) -> Result<Kernel> {
    let types: Vec<_> = site.args.iter().map(|arg| plain(arg.data_type).clone()).collect();
    // Spark would print the number in which it holds a time.
    if let Some(other) =
        types.iter().find(|it| !it.is_null() && (!is_printed(it) || it.is_temporal()))
    {
        return Err(unsupported("formats", other));
    }
    let format = Compiled::new(site, 0, "", specifiers)?;
    let kernel = Kernel::new(move |call| {
        let values =
            types.iter().enumerate().map(|(at, it)| Nested::new(call.cx, call.column(at)?, it));
        let (values, first) = (values.collect::<Result<Vec<_>>>()?, call.row(0));
        TextWriter::each_row(call, |out, row| {
            format.with(first.at(row), |(specifiers, rest)| {
                for specifier in specifiers {
                    out.push(&specifier.before);
                    let misfit = || {
                        Error::InvalidValue(format!(
                            "format_string has no value that suits %{}; give one, or cast it",
                            specifier.conversion
                        ))
                    };
                    out.push(
                        values
                            .get(specifier.argument)
                            .and_then(|values| specifier.text(values, row))
                            .ok_or_else(misfit)?,
                    );
                }
                out.push(rest);
                Ok(())
            })
        })
    });
    Ok(kernel.strict_in(1))
}

impl Specifier {
    fn text(&self, values: &Nested, row: usize) -> Option<String> {
        let has = |flag: char| self.flags.contains(flag);
        let (places, is_integer) = (self.precision.unwrap_or(6), values.data_type.is_integer());
        let bits = |int: i128| {
            int.cast_unsigned() & ((1 << (8 * values.data_type.primitive_width().unwrap_or(8))) - 1)
        };
        let (is_negative, digits) = match (self.conversion, values.item(row)) {
            ('b', item) => {
                return Some(
                    self.padded(&(!matches!(item, Item::Null | Item::Bool(false))).to_string()),
                );
            }
            ('s' | 'S', _) | (_, Item::Null) => {
                let text =
                    TextWriter::text_of(|out| print(out, values, row, Zone::default())).ok()?;
                let text: String =
                    text.chars().take(self.precision.unwrap_or(usize::MAX)).collect();
                return Some(self.padded(&if self.conversion.is_uppercase() {
                    text.to_uppercase()
                } else {
                    text
                }));
            }
            ('d', Item::Int(int)) if is_integer => (int < 0, int.unsigned_abs().to_string()),
            ('x', Item::Int(int)) if is_integer => (false, format!("{:x}", bits(int))),
            ('X', Item::Int(int)) if is_integer => (false, format!("{:X}", bits(int))),
            ('o', Item::Int(int)) if is_integer => (false, format!("{:o}", bits(int))),
            ('f' | 'e', Item::Float(x)) => match printed_digits(x) {
                None => {
                    return Some(self.padded(if x.is_nan() {
                        "NaN"
                    } else if x < 0.0 {
                        "-Infinity"
                    } else {
                        "Infinity"
                    }));
                }
                Some((digits, own)) if self.conversion == 'e' => {
                    (x.is_sign_negative(), scientific(digits, own, places))
                }
                Some((digits, own)) => {
                    (x.is_sign_negative(), fixed(digits, own, places, Rounding::HalfUp))
                }
            },
            _ => return None,
        };
        let sign = [(is_negative, "-"), (has('+'), "+"), (has(' '), " ")]
            .into_iter()
            .find(|it| it.0)
            .map_or("", |it| it.1);
        let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
        let digits = with_commas(whole, if has(',') { 3 } else { 0 }) + fraction;
        let width = if has('0') { self.width.saturating_sub(sign.len()) } else { 0 };
        Some(self.padded(&format!("{sign}{digits:0>width$}")))
    }

    fn padded(&self, text: &str) -> String {
        let spaces = " ".repeat(self.width.saturating_sub(text.encode_utf16().count()));
        if self.flags.contains('-') { text.to_owned() + &spaces } else { spaces + text }
    }
}

fn scientific(unscaled: i128, places: i32, wanted: usize) -> String {
    let after_first = unscaled.unsigned_abs().checked_ilog10().unwrap_or(0) as i32;
    let text = fixed(unscaled, after_first, wanted, Rounding::HalfUp);
    let (text, carry) =
        if text.starts_with("10") { (fixed(1, 0, wanted, Rounding::HalfUp), 1) } else { (text, 0) };
    format!("{text}e{:+03}", after_first - places + carry)
}
