//! Functions of strings.

use arrow::datatypes::DataType::{Int32, Int64, LargeBinary, LargeUtf8, Utf8};
use md5::{Digest, Md5};
use photic_kernels::Result;
use photic_kernels::vector::{Flat, Values};

use super::family::Family;
use crate::compute::case_change::{Case, change_case};
use crate::compute::text::{byte_lengths, count_characters, lengths, skip_characters, substring};
use crate::function::{Failure, Kernel, TextWriter};
use crate::registry::Param::{Bytes, Integer, Text};
use crate::registry::{Definition, DefinitionBuilder};
use crate::types::plain;

pub(super) fn define(family: &mut Family<'_>) {
    for (name, alias, case) in [("upper", "ucase", Case::Upper), ("lower", "lcase", Case::Lower)] {
        family.all(
            Definition::named(name, format!("`text` in {name} case, by Unicode's rules."))
                .aliases([alias])
                .takes([("text", Text)])
                .cannot_fail()
                .cost(100)
                .kernel(move |_| {
                    Ok(Kernel::dense(move |cx, args| {
                        Values::Bytes(change_case(cx, args[0].strings(), case))
                    }))
                }),
        );
    }

    let bytes = || Kernel::dense(|cx, args| byte_lengths(cx, args[0].strings()));
    family.all(
        measure("length", "The number of characters, or of bytes in a binary value.")
            .aliases(["char_length", "character_length"])
            .kernel(move |site| match plain(site.args[0].data_type).is_string() {
                true => Ok(Kernel::dense(|cx, args| lengths(cx, args[0].strings()))),
                false => Ok(bytes()),
            }),
    );
    family
        .all(measure("octet_length", "The number of bytes.").cost(5).kernel(move |_| Ok(bytes())));

    let in_place = || Kernel::new(|call| Ok(Flat::from(Values::Bytes(substring(call)?))));
    family.datafusion(
        Definition::named("substring", "`count` characters from `start`, which counts from 1.")
            .aliases(["substr"])
            .takes([("text", Text), ("start", Integer), ("count", Integer)])
            .optional(1)
            .fails(|site| match site.args.get(2).map(|count| &count.range) {
                Some(Some(counts)) if *counts.start() < 0 => Failure::BadValue,
                _ => Failure::Never,
            })
            .kernel(move |_| Ok(in_place())),
    );
    family.spark(
        Definition::named(
            "substring",
            "`count` characters from `start`, which counts from 1, or from the end if negative.",
        )
        .aliases(["substr"])
        .takes([("text", Text), ("start", Integer), ("count", Integer)])
        .last_defaults_to(i32::MAX)
        .cannot_fail()
        .kernel(move |site| match (site.args[1].integer(), site.args[2].integer()) {
            (Some(1..), Some(0..)) => Ok(in_place()),
            _ => Kernel::by_row(site, from_either_end),
        }),
    );

    family.spark(
        Definition::named("concat", "The strings, one after another. It is also written `a || b`.")
            .takes([("text", Text)])
            .variadic()
            .kernel(|_| {
                Ok(Kernel::new(|call| {
                    let args = call.args;
                    TextWriter::each_row(call, |out, row| {
                        let pieces = args.iter().map(|arg| arg.strings().get(arg.slot(row)));
                        out.reserve(pieces.clone().map(<[u8]>::len).sum())?;
                        pieces.for_each(|piece| out.push(piece));
                        Result::Ok(())
                    })
                }))
            }),
    );
    family.spark(
        Definition::named("replace", "`text` with each `old` replaced by `new`, or removed.")
            .takes([("text", Text), ("old", Text), ("new", Text)])
            .last_defaults_to("")
            .by_row(replace),
    );

    for (name, place, trims) in [
        ("trim", "both ends", [true, true]),
        ("ltrim", "the start", [true, false]),
        ("rtrim", "the end", [false, true]),
    ] {
        family.spark(
            Definition::named(name, format!("`text` without spaces at {place}."))
                .takes([("text", Text)])
                .by_row(move |out: &mut TextWriter, text: &str| out.push(trim(text, " ", trims))),
        );
        family.spark(
            Definition::named(name, format!("`text` without any of `characters` at {place}."))
                .takes([("characters", Text), ("text", Text)])
                .by_row(move |out: &mut TextWriter, characters: &str, text: &str| {
                    out.push(trim(text, characters, trims));
                }),
        );
    }

    for (name, side, is_left) in [("lpad", "left", true), ("rpad", "right", false)] {
        family.spark(
            Definition::named(
                name,
                format!(
                    "`text` cut to `length`, or filled on the {side} with spaces or `padding`."
                ),
            )
            .takes([("text", Text), ("length", Integer), ("padding", Text)])
            .last_defaults_to(" ")
            .if_ascii(move |out: &mut TextWriter, text: &[u8], length: i64, padding: &[u8]| {
                pad::<true>(out, text, length, padding, is_left)
            })
            .by_row(
                move |out: &mut TextWriter, text: &[u8], length: i64, padding: &[u8]| {
                    pad::<false>(out, text, length, padding, is_left)
                },
            ),
        );
    }

    family.spark(
        Definition::named("md5", "The MD5 digest, as 32 hexadecimal digits.")
            .takes([("bytes", Bytes)])
            .returns(Utf8)
            .cost(400)
            .by_row(|out: &mut TextWriter, bytes: &[u8]| {
                write!(out, "{:032x}", u128::from_be_bytes(Md5::digest(bytes).into()));
            }),
    );
}

fn measure(name: &str, summary: &str) -> DefinitionBuilder {
    Definition::named(name, summary)
        .takes([("text", Bytes)])
        .typed(|_, args| match plain(args[0].data_type()) {
            LargeUtf8 | LargeBinary => Ok(Int64),
            _ => Ok(Int32),
        })
        .range(|_| Some(0..=i32::MAX.into()))
        .cannot_fail()
}

fn from_either_end(out: &mut TextWriter, text: &[u8], start: i64, count: i64) {
    let first = match start {
        ..0 => start + count_characters(text) as i64,
        _ => (start - 1).max(0),
    };
    let (first, end) = (first.max(0) as usize, first.saturating_add(count).max(0) as usize);
    let rest = &text[skip_characters(text, first)..];
    out.push(&rest[..skip_characters(rest, end.saturating_sub(first))]);
}

fn replace(out: &mut TextWriter, text: &str, old: &str, new: &str) -> Result<()> {
    let mut copied = 0;
    for (at, _) in text.match_indices(old).take_while(|_| !old.is_empty()) {
        out.reserve(at - copied + new.len())?;
        out.push(&text[copied..at]);
        out.push(new);
        copied = at + old.len();
    }
    out.push(&text[copied..]);
    Ok(())
}

fn trim<'a>(text: &'a str, characters: &str, [start, end]: [bool; 2]) -> &'a str {
    let is_trimmed = |it: char| characters.contains(it);
    text.trim_start_matches(|it| start && is_trimmed(it))
        .trim_end_matches(|it| end && is_trimmed(it))
}

fn pad<const IS_ASCII: bool>(
    out: &mut TextWriter,
    text: &[u8],
    length: i64,
    padding: &[u8],
    is_left: bool,
) -> Result<()> {
    let count = |text: &[u8]| if IS_ASCII { text.len() } else { count_characters(text) };
    let end = |text: &[u8], count: usize| {
        if IS_ASCII { count.min(text.len()) } else { skip_characters(text, count) }
    };
    let length = length.max(0) as usize;
    let (text, missing) = (&text[..end(text, length)], length.saturating_sub(count(text)));
    let (copies, rest) = match count(padding) {
        0 => (0, 0),
        each => (missing / each, missing % each),
    };
    out.reserve(copies.saturating_mul(padding.len()))?;
    let (before, after) = text.split_at(if is_left { 0 } else { text.len() });
    out.push(before);
    (0..copies).for_each(|_| out.push(padding));
    out.push(&padding[..end(padding, rest)]);
    out.push(after);
    Ok(())
}
