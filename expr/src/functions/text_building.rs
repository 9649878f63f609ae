//! Functions that put new strings together.

use photic_kernels::Result;
use photic_kernels::vector::Flat;

use super::family::Family;
use crate::compute::text::{count_characters, find, skip_characters};
use crate::function::{Arg, CallSite, Invocation, Kernel, Syntax, TextWriter};
use crate::registry::Param::{Binary, Integer, Text};
use crate::registry::{Definition, Reading};
use crate::typed::TypedExpr;
use crate::types::plain;

pub(super) fn define(family: &mut Family<'_>) {
    let strictly = |_: &CallSite<'_>| Ok(Kernel::new(|call| joined(call, None, call.args)));
    for (name, param) in [("bytes", Binary), ("text", Text)] {
        family.spark(
            Definition::named(
                "concat",
                "The values, one after another. It is also written `a || b`.",
            )
            .takes([(name, param)])
            .variadic()
            .reading(Reading::All)
            .only_if(if param == Binary { are_all_binary } else { |_| true })
            .kernel(strictly),
        );
    }
    family.datafusion(
        Definition::named("||", "The two strings, one after the other.")
            .syntax(Syntax::Additive)
            .takes([("a", Text), ("b", Text)])
            .kernel(strictly),
    );
    family.datafusion(
        Definition::named("concat", "The strings that are not NULL, one after another.")
            .takes([("text", Text)])
            .variadic()
            .handles_nulls()
            .kernel(|_| {
                Ok(Kernel::new(|call| {
                    call.validity = None;
                    joined(call, None, call.args)
                }))
            }),
    );
    family.all(
        Definition::named(
            "concat_ws",
            "The strings that are not NULL, with `separator` between them.",
        )
        .takes([("separator", Text), ("text", Text)])
        .optional(1)
        .variadic()
        .handles_nulls()
        .kernel(|_| {
            Ok(Kernel::new(|call| {
                call.validity = call.args[0].validity();
                joined(call, Some(call.args[0]), &call.args[1..])
            }))
        }),
    );
    family.all(
        Definition::named("replace", "`text` with each `old` replaced by `new`, or removed.")
            .takes([("text", Text), ("old", Text), ("new", Text)])
            .last_defaults_to("")
            .by_row(replace),
    );
    family.all(
        Definition::named("repeat", "`text`, `count` times over.")
            .takes([("text", Text), ("count", Integer)])
            .by_row(|out: &mut TextWriter, text: &[u8], count: i64| {
                let count = if text.is_empty() { 0 } else { count.max(0) as usize };
                out.reserve(text.len().saturating_mul(count))
                    .map(|()| (0..count).for_each(|_| out.push(text)))
            }),
    );
    for (name, side, is_left) in [("lpad", "left", true), ("rpad", "right", false)] {
        family.spark(
            Definition::named(
                name,
                format!(
                    "`bytes` cut to `length`, or filled on the {side} with zeros or `padding`."
                ),
            )
            .takes([("bytes", Binary), ("length", Integer), ("padding", Binary)])
            .last_defaults_to(&[0][..])
            .reading(Reading::Written)
            .by_row(
                move |out: &mut TextWriter, bytes: &[u8], length: i64, padding: &[u8]| {
                    pad::<true>(out, bytes, length, padding, is_left)
                },
            ),
        );
        let summary =
            format!("`text` cut to `length`, or filled on the {side} with spaces or `padding`.");
        family.all(
            Definition::named(name, summary)
                .takes([("text", Text), ("length", Integer), ("padding", Text)])
                .last_defaults_to(" ")
                .if_ascii(move |out: &mut TextWriter, text: &[u8], length: i64, padding: &[u8]| {
                    pad::<true>(out, text, length, padding, is_left)
                })
                .by_row(move |out: &mut TextWriter, text: &[u8], length: i64, padding: &[u8]| {
                    pad::<false>(out, text, length, padding, is_left)
                }),
        );
    }
    family.all(
        Definition::named("reverse", "The characters, last first.")
            .takes([("text", Text)])
            .by_row(|out: &mut TextWriter, text: &str| out.push_chars(text.chars().rev())),
    );
    family.datafusion(
        Definition::named("initcap", "`text` with each run of letters and digits capitalized.")
            .takes([("text", Text)])
            .cost(100)
            .by_row(|out: &mut TextWriter, text: &str| {
                let mut is_in_word = false;
                for character in text.chars() {
                    match std::mem::replace(&mut is_in_word, character.is_alphanumeric()) {
                        true => out.push_chars(character.to_lowercase()),
                        false => out.push_chars(character.to_uppercase()),
                    }
                }
            }),
    );
}

/// Beside an untyped NULL, binary values are strings.
fn are_all_binary(args: &[TypedExpr]) -> bool {
    args.iter().all(|it| plain(it.data_type()).is_binary())
}

/// Each row's `pieces` that are not NULL.
fn joined(
    call: &mut Invocation<'_>,
    separator: Option<Arg<'_>>,
    pieces: &[Arg<'_>],
) -> Result<Flat> {
    TextWriter::each_row(call, |out, row| {
        let separator = separator.map_or(&[][..], |it| it.strings().get(it.slot(row)));
        let present =
            pieces.iter().filter(|piece| piece.validity().is_none_or(|valid| valid.get(row)));
        for (at, piece) in present.enumerate() {
            let piece = piece.strings().get(piece.slot(row));
            out.reserve(separator.len() + piece.len())?;
            if at > 0 && !separator.is_empty() {
                out.push(separator);
            }
            out.push(piece);
        }
        Result::Ok(())
    })
}

fn replace(out: &mut TextWriter, text: &[u8], old: &[u8], new: &[u8]) -> Result<()> {
    let mut copied = 0;
    while let Some(at) =
        find(&text[copied..], old).filter(|_| !old.is_empty()).map(|at| copied + at)
    {
        out.reserve(at - copied + new.len())?;
        out.push(&text[copied..at]);
        out.push(new);
        copied = at + old.len();
    }
    out.push(&text[copied..]);
    Ok(())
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
