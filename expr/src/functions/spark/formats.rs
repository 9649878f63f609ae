//! Numbers as text in a given format, and back.

use std::sync::LazyLock;

use arrow::datatypes::DataType::{self, *};
use photic_kernels::{Error, Result};
use regex::Regex;

use super::decimal_format::{DecimalFormat, MOST_PLACES, fixed, with_commas};
use super::decimals::as_decimal;
use super::decimals::digits_of_type;
use super::intervals::as_held;
use super::number_pattern::NumberPattern;
use super::printing::{Style, is_printed, print};
use super::rounding::{Rounding, printed_digits};
use super::text::has_bytes;
use crate::compute::nested::{Item, Nested};

use crate::function::{CallSite, Compiled, Kernel, TextWriter};
use crate::functions::family::Family;
use crate::registry::Param::{Any, Integer, Number, Text};
use crate::registry::{Definition, Only, Reading};
use crate::scalar::Scalar;
use crate::typed::TypedExpr;
use crate::typed::call_site;
use crate::types::{plain, unsupported};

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
                .simplifies(|_, args| Ok(without_pattern(args, Decimal128(10, 0))))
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
            .simplifies(|binder, args| {
                as_decimal(binder, &mut args[0].clone()).map(|()| without_pattern(args, Utf8))
            })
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
            .only(["x"], Only::NUMBER)
            .only(["places"], Only::INT)
            .returns(Utf8)
            .kernel(|site| {
                let own = places_of(site.args[0].data_type);
                Ok(Kernel::text_of_rows(move |out, row| {
                    let places = usize::try_from(row.long(1)).ok().map(|it| it.min(MOST_PLACES));
                    places.map(|places| DecimalFormat::with_places(places).write(out, row, own))
                }))
            }),
    );
    family.spark(
        Definition::named("format_number", "`x` in a `pattern` such as `#,##0.00`.")
            .takes([("x", Number), ("pattern", Text)])
            .only(["x"], Only::NUMBER)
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
        .reading(Reading::InTurn(1))
        .handles_nulls()
        .typed(|binder, args| {
            args.iter_mut()
                .try_for_each(|it| as_held(binder, it.clone()).map(|held| *it = held))
                .map(|()| Utf8)
        })
        .kernel(format_string),
    );
}

/// The result of a call whose pattern is NULL.
fn without_pattern(args: &[TypedExpr], result: DataType) -> Option<TypedExpr> {
    args[1]
        .as_literal()
        .is_some_and(Scalar::is_null)
        .then(|| TypedExpr::literal(Scalar::null(result)))
}

fn places_of(number: &DataType) -> Option<i32> {
    digits_of_type(number).map(|(_, places)| places)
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
    // Java would print the address of a binary value.
    if let Some(other) = types
        .iter()
        .find(|it| !it.is_null() && (!is_printed(it) || it.is_temporal() || it.is_binary()))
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
                    TextWriter::text_of(|out| print(out, values, row, Style::default())).ok()?;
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
