//! Spark's further functions of text.

use std::iter::repeat_n;
use std::ops::Range;

use arrow::datatypes::DataType::*;
use memchr::memmem;
use photic_kernels::{Error, Result};

use crate::compute::collections::list_of;
use crate::compute::text::{Piece, count_characters, find, pieces, skip_characters};
use crate::function::{Kernel, Row, TextWriter};
use crate::functions::family::Family;
use crate::functions::text::from_either_end;
use crate::op::Op;
use crate::registry::Param::{self, Any, Bytes, Integer, Long, Text};
use crate::registry::{Binder, Definition, Only};
use crate::scalar::Scalar;
use crate::typed::TypedExpr;
use crate::types::{item_of, plain};

pub(in crate::functions) fn define(family: &mut Family<'_>) {
    family.spark(
        Definition::named("left", "The first `count` characters, or bytes of a binary value.")
            .takes([("text", Bytes), ("count", Integer)])
            .expands(|binder, args| {
                binder.call(
                    "substring",
                    vec![args[0].clone(), TypedExpr::literal(1.into()), args[1].clone()],
                )
            }),
    );
    family.spark(
        Definition::named("right", "The last `count` characters.")
            .takes([("text", Text), ("count", Integer)])
            .by_row(|out: &mut TextWriter, text: &[u8], count: i64| {
                out.push(
                    &text[skip_characters(
                        text,
                        count_characters(text).saturating_sub(count.max(0) as usize),
                    )..],
                );
            }),
    );
    family.spark(
        Definition::named(
            "locate",
            "The character at which `part` first is in `text`, from `start` on, or else 0.",
        )
        .aliases(["position"])
        .takes([("part", Text), ("text", Text), ("start", Integer)])
        .last_defaults_to(1)
        .returns(Int32)
        .handles_nulls()
        .cannot_fail()
        .of_rows(locate),
    );
    for (name, param) in [("bytes", Param::Binary), ("text", Text)] {
        let is_for: fn(&[TypedExpr]) -> bool =
            if param == Text { |args| !has_bytes(args) } else { has_bytes };
        family.spark(
            Definition::named("overlay", format!("`{name}` with `new` in place of `count` from `start` on. The default `count` is the length of `new`."))
                .takes([(name, param), ("new", param), ("start", Integer), ("count", Integer)])
                .last_defaults_to(-1)
                .only_if(is_for)
                .only(["new"], if param == Text { Only::new("a string", |it| !it.is_binary()) } else { Only::BINARY.not_null() })
                .cannot_fail()
                .text_of_rows(move |out, row| overlay(out, row, param == Text)),
        );
    }
    family.spark(
        Definition::named("reverse", "The bytes, last first.")
            .takes([("bytes", Param::Binary)])
            .only_if(has_bytes)
            .returns(Binary)
            .by_row(|out: &mut TextWriter, bytes: &[u8]| {
                out.push(Vec::from_iter(bytes.iter().rev().copied()))
            }),
    );
    family.spark(
        Definition::named(
            "substring_index",
            "`text` before its `n`th `delimiter`, or after the `n`th from the end if negative.",
        )
        .takes([("text", Text), ("delimiter", Text), ("n", Integer)])
        .cannot_fail()
        .kernel(|_| {
            Ok(Kernel::new(|call| {
                let first = call.row(0);
                pieces(call, |text, row| {
                    Ok(Piece::Bytes(up_to(text, first.at(row).bytes(1), first.at(row).long(2))))
                })
            }))
        }),
    );
    family.spark(
        Definition::named("translate", "`text` with each character of `old` replaced by the one at its place in `new`, or removed.")
            .takes([("text", Text), ("old", Text), ("new", Text)])
            .cost(200)
            .by_row(|out: &mut TextWriter, text: &str, old: &str, new: &str| {
                let swap = |it| old.chars().position(|own| own == it).map_or(Some(it), |at| new.chars().nth(at));
                out.push_chars(text.chars().filter_map(swap));
            }),
    );
    family.spark(
        Definition::named(
            "initcap",
            "`text` in lower case, but for the first letter and each after a space.",
        )
        .takes([("text", Text)])
        .cost(100)
        .by_row(|out: &mut TextWriter, text: &str| {
            for word in text.to_lowercase().split_inclusive(' ') {
                let mut letters = word.chars();
                let mut capitals = letters.next().into_iter().flat_map(char::to_uppercase);
                out.push_chars(capitals.next());
                out.push_chars(capitals.flat_map(char::to_lowercase).chain(letters));
            }
        }),
    );
    family.spark(
        Definition::named("space", "`count` spaces.").takes([("count", Integer)]).expands(
            |binder, args| {
                binder.call("repeat", vec![TypedExpr::literal(" ".into()), args[0].clone()])
            },
        ),
    );
    family.spark(
        Definition::named("char", "The character whose code is `n` modulo 256.")
            .aliases(["chr"])
            .takes([("n", Long)])
            .returns(Utf8)
            .by_row(|out: &mut TextWriter, n: i64| {
                out.push_chars((n >= 0).then(|| char::from(n as u8)))
            }),
    );
    family.spark(
        Definition::named("bit_length", "The number of bits.")
            .takes([("text", Bytes)])
            .returns(Int32)
            .by_row(|text: &[u8]| 8 * text.len() as i64),
    );
    family.spark(
        Definition::named(
            "find_in_set",
            "The place of `item` among the parts of `list` between its commas, from 1, or else 0.",
        )
        .takes([("item", Text), ("list", Text)])
        .returns(Int32)
        .by_row(|item: &str, list: &str| {
            list.split(',').position(|it| it == item).map_or(0, |at| at as i32 + 1)
        }),
    );
    family.spark(
        Definition::named("levenshtein", "How many characters must be added, removed or changed to make `b` of `a`, or -1 if over `most`.")
            .takes([("a", Text), ("b", Text), ("most", Integer)])
            .last_defaults_to(i32::MAX)
            .typed(|_, args| {
                // Where Spark computes a constant to be NULL, it takes that for 0.
                if args[2].folded().as_literal().is_some_and(Scalar::is_null) && !args[2].is_written_null() {
                    args[2] = TypedExpr::literal(0_i64.into());
                }
                Ok(Int32)
            })
            .cost(1000)
            .by_row(|a: &str, b: &str, most: i64| Some(strsim::levenshtein(a, b) as i32).filter(|&it| i64::from(it) <= most).unwrap_or(-1)),
    );
    family.spark(
        Definition::named("soundex", "The Soundex code, such as `M460`.")
            .only(["text"], Only::STRING)
            .takes([("text", Text)])
            .by_row(soundex),
    );
    family.spark(
        Definition::named("luhn_check", "Whether `digits` pass the Luhn check of card numbers.")
            .takes([("digits", Text)])
            .returns(Boolean)
            .by_row(|digits: &str| {
                let weighted = digits.chars().rev().zip([1, 2].into_iter().cycle());
                let sum: Option<u32> = weighted
                    .map(|(digit, weight)| {
                        digit.to_digit(10).map(|it| it * weight % 10 + it * weight / 10)
                    })
                    .sum();
                !digits.is_empty() && sum.is_some_and(|sum| sum % 10 == 0)
            }),
    );
    family.spark(
        Definition::named("mask", "`text` with one character for each kind: by default `X`, `x`, `n`, and the others kept. NULL keeps a kind.")
            .takes(["text", "upper", "lower", "digit", "other"].map(|name| (name, Text)))
            .optional(4).only(["text", "upper", "lower", "digit", "other"], Only::STRING)
            .handles_nulls()
            .text_of_rows(mask),
    );
    family.spark(
        Definition::named(
            "quote",
            "`text` in single quotes, with a backslash before each of its own.",
        )
        .takes([("text", Text)])
        .by_row(|out: &mut TextWriter, text: &str| write!(out, "'{}'", text.replace('\'', r"\'"))),
    );
    family.spark(
        Definition::named(
            "collation",
            "The name of the collation of `text`. Photic has one, which compares bytes.",
        )
        .takes([("text", Text)])
        .only(["text"], Only::STRING)
        .expands(|_, _| Ok(TypedExpr::literal("SYSTEM.BUILTIN.UTF8_BINARY".into()))),
    );
    family.spark(
        Definition::named(
            "concat_ws",
            "The strings, and the items of the arrays, with `separator` between them.",
        )
        .takes([("separator", Text), ("value", Any)])
        .variadic()
        .only_if(|args| args.iter().any(|it| item_of(it.data_type()).is_some()))
        .expands(|binder, args| {
            let arrays =
                args[1..].iter().map(|value| as_texts(binder, value)).collect::<Result<_>>()?;
            binder.call("array_join", vec![binder.call("concat", arrays)?, args[0].clone()])
        }),
    );
}

/// An array of strings that is not NULL, of an array or of a single value.
fn as_texts(binder: &dyn Binder, value: &TypedExpr) -> Result<TypedExpr> {
    let array = match item_of(value.data_type()) {
        Some(_) => {
            binder.apply(Op::Coalesce, vec![value.clone(), binder.call("array", Vec::new())?])?
        }
        None => binder.call("array", vec![value.clone()])?,
    };
    binder.cast(array, &list_of(&Utf8View))
}

/// A NULL `start` gives 0, as it does in Hive.
fn locate(row: Row<'_>) -> Option<i32> {
    if !row.has(2) {
        return Some(0);
    }
    let (part, text) = (row.has(0) && row.has(1)).then(|| (row.bytes(0), row.bytes(1)))?;
    Some(match row.long(2) {
        ..1 => 0,
        _ if part.is_empty() => 1,
        start => {
            let skipped = skip_characters(text, start as usize - 1);
            find(&text[skipped..], part)
                .map_or(0, |at| count_characters(&text[..skipped + at]) as i32 + 1)
        }
    })
}

/// Whether the first argument is binary, and not text that could be cast to that.
pub(super) fn has_bytes(args: &[TypedExpr]) -> bool {
    plain(args[0].data_type()).is_binary()
}

fn overlay(out: &mut TextWriter, row: Row<'_>, is_text: bool) {
    let (text, new, start) = (row.bytes(0), row.bytes(1), row.long(2));
    let length = |of: &[u8]| if is_text { count_characters(of) } else { of.len() };
    let part = |start: i64, count: i64| {
        let places = from_either_end(start, count, || length(text));
        let byte = |place: usize| {
            if is_text { skip_characters(text, place) } else { place.min(text.len()) }
        };
        &text[byte(places.start)..byte(places.end.max(places.start))]
    };
    let count = if row.long(3) < 0 { length(new) as i64 } else { row.long(3) };
    out.push(part(1, start - 1));
    out.push(new);
    out.push(part(start + count, u32::MAX.into()));
}

/// Delimiters may overlap.
fn up_to(text: &[u8], delimiter: &[u8], n: i64) -> Range<usize> {
    if delimiter.is_empty() || n == 0 {
        return 0..0;
    }
    let skipped = usize::try_from(n.unsigned_abs() - 1).unwrap_or(usize::MAX);
    if n > 0 {
        let next = |from: usize| find(&text[from..], delimiter).map(|at| from + at);
        return 0..std::iter::successors(next(0), |at| next(at + 1))
            .nth(skipped)
            .unwrap_or(text.len());
    }
    let next = |end: usize| memmem::rfind(&text[..end], delimiter).map(|at| at + delimiter.len());
    std::iter::successors(next(text.len()), |end| next(end - 1)).nth(skipped).unwrap_or(0)
        ..text.len()
}

fn soundex(out: &mut TextWriter, text: &[u8]) {
    /// For A to Z. A vowel is 0, and 7 is a letter that does not part two equal codes.
    const CODES: &[u8; 26] = b"01230127022455012623017202";
    let code =
        |byte: &u8| CODES.get(usize::from(byte.to_ascii_uppercase().wrapping_sub(b'A'))).copied();
    let Some(mut last) = text.first().and_then(code) else { return out.push(text) };
    let mut result = vec![text[0].to_ascii_uppercase()];
    for code in text[1..].iter().map(|byte| code(byte).unwrap_or(b'0')).filter(|code| *code != b'7')
    {
        result.extend((code != b'0' && code != last).then_some(code));
        last = code;
    }
    result.resize(4, b'0');
    out.push(result);
}

fn mask(out: &mut TextWriter, row: Row<'_>) -> Result<Option<()>> {
    let mut masks = [Some('X'), Some('x'), Some('n'), None];
    for (at, mask) in (1..row.count()).zip(&mut masks) {
        let long = |_| Error::InvalidValue("a mask is not one character; give one, or NULL".into());
        *mask = row.has(at).then(|| row.text(at)?.parse().map_err(long)).transpose()?;
    }
    // Spark masks each half of a character beyond 16 bits, as one of no kind.
    let masked = |it: char| {
        let kinds = [it.is_uppercase(), it.is_lowercase(), it.is_numeric()];
        let kind = kinds.iter().position(|is| *is && it.len_utf16() == 1).unwrap_or(kinds.len());
        masks[kind].map_or(repeat_n(it, 1), |mask| repeat_n(mask, it.len_utf16()))
    };
    row.has(0)
        .then(|| row.text(0).map(|text| out.push_chars(text.chars().flat_map(masked))))
        .transpose()
}
