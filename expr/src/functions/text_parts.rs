//! Functions that find a part of a string. They give new views of its bytes, and copy nothing.

use std::ops::Range;

use arrow::datatypes::DataType::Int32;
use memchr::memmem::{Finder, rfind};
use photic_kernels::{Error, Result};

use super::family::Family;
use crate::compute::text::{
    Piece, count_characters, find, pieces, skip_characters, starts_character,
};
use crate::function::{CallSite, Failure, Kernel};
use crate::registry::Param::{Integer, Text};
use crate::registry::{Definition, Reading};

pub(super) fn define(family: &mut Family<'_>) {
    for (name, place, ends) in [
        (if family.flavor.is_spark() { "trim" } else { "btrim" }, "both ends", [true, true]),
        ("ltrim", "the start", [true, false]),
        ("rtrim", "the end", [false, true]),
    ] {
        let trim = |summary: &str| {
            Definition::named(name, format!("`text` without {summary} at {place}."))
        };
        let kernel = move |_: &CallSite<'_>| {
            Ok(by_text(move |text, characters| trimmed(text, characters, ends)))
        };
        let general = trim("spaces, or else any of `characters`,")
            .takes([("text", Text), ("characters", Text)]);
        let general =
            general.last_defaults_to(" ").reading(Reading::InTurn(2)).cannot_fail().kernel(kernel);
        if name == "trim" {
            family.spark(general.clone().renamed("btrim"));
        }
        family.datafusion(general.clone());
        family.spark(trim("spaces").takes([("text", Text)]).expands({
            let general = general.clone();
            move |binder, args| general.call(binder, args)
        }));
        family.spark(
            trim("any of `characters`").takes([("characters", Text), ("text", Text)]).expands(
                move |binder, args| general.call(binder, args.into_iter().rev().collect()),
            ),
        );
    }
    for (name, end, is_left) in [("left", "first", true), ("right", "last", false)] {
        let summary =
            format!("The {end} `count` characters, or all but `-count` if that is negative.");
        family.datafusion(
            Definition::named(name, summary)
                .takes([("text", Text), ("count", Integer)])
                .cannot_fail()
                .kernel(move |_| {
                    Ok(Kernel::new(move |call| {
                        let (counts, slots) =
                            (call.args[1], call.args[1].flat.values.to_ints(call.cx));
                        pieces(call, |text, row| {
                            Ok(Piece::Bytes(one_end(text, slots[counts.slot(row)], is_left)))
                        })
                    }))
                }),
        );
    }
    family.all(
        Definition::named("split_part", "Part `n` of `text`, from 1, or from the end if negative. It is empty if there is none.")
            .takes([("text", Text), ("delimiter", Text), ("n", Integer)])
            .fails(|site| match &site.args[2].range {
                Some(range) if range.contains(&0) => Failure::BadValue,
                _ => Failure::Never,
            })
            .kernel(|_| {
                Ok(Kernel::new(|call| {
                    let [_, delimiters, numbers] = *call.args else { unreachable!("it takes three") };
                    let slots = numbers.flat.values.to_ints(call.cx);
                    pieces(call, |text, row| {
                        part(text, delimiters.strings().get(delimiters.slot(row)), slots[numbers.slot(row)]).map(Piece::Bytes)
                    })
                }))
            }),
    );
    let summary = "The character at which `part` first is in `text`, from 1, or else 0.";
    // Spark's `position` takes its arguments the other way round.
    let strpos = match family.flavor.is_spark() {
        true => Definition::named("instr", summary),
        false => Definition::named("strpos", summary).aliases(["instr", "position"]),
    };
    family.all(
        strpos
            .takes([("text", Text), ("part", Text)])
            .returns(Int32)
            .cannot_fail()
            .cost(100)
            .kernel(|site| {
                let place = |text: &[u8], at: Option<usize>| {
                    at.map_or(0, |at| count_characters(&text[..at]) as i32 + 1)
                };
                match site.args[1].text().map(|part| Finder::new(part).into_owned()) {
                    Some(finder) => Kernel::by_row(site, move |text: &[u8], _: &[u8]| {
                        place(text, finder.find(text))
                    }),
                    None => Kernel::by_row(site, move |text: &[u8], part: &[u8]| {
                        place(text, find(text, part))
                    }),
                }
            }),
    );
}

/// A kernel for a part of the first of two strings.
fn by_text(part: impl Fn(&[u8], &[u8]) -> Range<usize> + Send + Sync + 'static) -> Kernel {
    Kernel::new(move |call| {
        let second = call.args[1];
        pieces(call, |text, row| {
            Ok(Piece::Bytes(part(text, second.strings().get(second.slot(row)))))
        })
    })
}

fn trimmed(text: &[u8], characters: &[u8], [start, end]: [bool; 2]) -> Range<usize> {
    // In UTF-8, one character is found only where it is a whole character.
    let is_trimmed =
        |character: &[u8]| !character.is_empty() && find(characters, character).is_some();
    let mut kept = 0..text.len();
    while start
        && let rest = &text[kept.clone()]
        && let first = &rest[..skip_characters(rest, 1)]
        && is_trimmed(first)
    {
        kept.start += first.len();
    }
    while end
        && let rest = &text[kept.clone()]
        && let last = &rest[one_end(rest, 1, false)]
        && is_trimmed(last)
    {
        kept.end -= last.len();
    }
    kept
}

fn one_end(text: &[u8], count: i64, is_left: bool) -> Range<usize> {
    let characters = usize::try_from(count.unsigned_abs()).unwrap_or(usize::MAX);
    let cut = if (count >= 0) == is_left {
        skip_characters(text, characters)
    } else {
        let starts = (0..text.len()).rev().filter(|&at| starts_character(text[at]));
        [text.len()].into_iter().chain(starts).nth(characters).unwrap_or(0)
    };
    if is_left { 0..cut } else { cut..text.len() }
}

fn part(text: &[u8], delimiter: &[u8], n: i64) -> Result<Range<usize>> {
    if n == 0 {
        return Err(Error::InvalidValue(
            "split_part is asked for part 0; count from 1, or from -1".into(),
        ));
    }
    let mut rest = 0..text.len();
    for is_wanted in (0..n.unsigned_abs()).rev().map(|left| left == 0) {
        let found = match delimiter {
            [] => None,
            _ if n > 0 => find(&text[rest.clone()], delimiter),
            _ => rfind(&text[rest.clone()], delimiter),
        };
        let Some(at) = found.map(|at| rest.start + at) else {
            return Ok(if is_wanted { rest } else { 0..0 });
        };
        rest = if (n > 0) == is_wanted { rest.start..at } else { at + delimiter.len()..rest.end };
    }
    Ok(rest)
}
