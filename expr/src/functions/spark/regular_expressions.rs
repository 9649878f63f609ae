//! Functions that take one of Java's regular expressions.

use std::ops::Range;

use arrow::datatypes::DataType::*;
use photic_kernels::{Error, Result};

use super::java_regex::JavaRegex;
use super::maps::check_keys;
use crate::compute::collections::{Collections, list_of, map_of};
use crate::compute::text::{Piece, pieces, skip_characters};
use crate::function::{CallSite, Compiled, Failure, Kernel, Row, Syntax, TextWriter};
use crate::functions::family::Family;
use crate::functions::patterns::test;
use crate::registry::Param::{Integer, Text};
use crate::registry::{Definition, DefinitionBuilder, Only};

pub(in crate::functions) fn define(family: &mut Family<'_>) {
    family.spark(
        test("rlike", "Whether a part of `text` matches a Java `pattern`.", ("pattern", Text))
            .aliases(["regexp", "regexp_like"])
            .syntax(Syntax::Predicate)
            .fails(unless_constant)
            .kernel(|site| {
                let regex = pattern(site, 1, "")?;
                Ok(Kernel::of_rows(site, move |row| {
                    regex.with(row, |regex| regex.is_match(row.text(0)?))
                }))
            }),
    );
    let with_group = |name, summary| {
        start(name, summary)
            .takes([("text", Text), ("pattern", Text), ("group", Integer)])
            .last_defaults_to(1)
    };
    family.spark(
        with_group(
            "regexp_extract",
            "A `group` of the first match, or else the empty string. Group 0 is all of it.",
        )
        .kernel(|site| first_match(site, |row| row.long(2), Some(0..0))),
    );
    family.spark(
        start("regexp_substr", "The first match, or NULL if it is empty or there is none.")
            .kernel(|site| first_match(site, |_| 0, None)),
    );
    family.spark(
        with_group("regexp_extract_all", "A `group` of each match.")
            .returns(list_of(&Utf8View))
            .kernel(|site| {
                texts(site, |regex, row, add| {
                    let text = row.text(0)?;
                    each_group(regex, text, row.long(2), usize::MAX, |group| add(&text[group]))
                })
            }),
    );
    family.spark(start("regexp_count", "The number of matches.").returns(Int32).kernel(|site| {
        let regex = pattern(site, 1, "")?;
        Ok(Kernel::of_rows(site, move |row| {
            let mut count = 0;
            regex
                .with(row, |regex| each_group(regex, row.text(0)?, 0, usize::MAX, |_| count += 1))
                .map(|()| count)
        }))
    }));
    family.spark(
        with_group("regexp_instr", "The place of the first match, from 1, or else 0.")
            .returns(Int32)
            .kernel(|site| {
                let regex = pattern(site, 1, "")?;
                Ok(Kernel::of_rows(site, move |row| {
                    let (text, mut place) = (row.text(0)?, 0);
                    let found = |group: Range<usize>| {
                        place = text[..group.start].encode_utf16().count() as i32 + 1
                    };
                    regex.with(row, |regex| each_group(regex, text, 0, 1, found)).map(|()| place)
                }))
            }),
    );
    family.spark(
        start("regexp_replace", "`text` with each match replaced, from character `start` on. In `new`, `$1` is the first group.")
            .takes([("text", Text), ("pattern", Text), ("new", Text), ("start", Integer)])
            .last_defaults_to(1)
            .kernel(|site| {
                let regex = pattern(site, 1, "")?;
                Ok(Kernel::text_of_rows(move |out, row| regex.with(row, |regex| replace(out, regex, row))))
            }),
    );
    family.spark(
        start(
            "split",
            "The parts of `text` between the matches: at most `limit`, if that is positive.",
        )
        .takes([("text", Text), ("pattern", Text), ("limit", Integer)])
        .last_defaults_to(-1)
        .returns(list_of(&Utf8View))
        .fails(unless_constant)
        .kernel(|site| {
            texts(site, |regex, row, add| {
                split(regex, row.text(0)?, row.long(2), row.bytes(1).is_empty(), add)
            })
        }),
    );
    family.spark(
        start("str_to_map", "The map in `text`. Two patterns part its entries, and each key from its value: by default `,` and `:`.")
            .takes([("text", Text), ("between", Text), ("within", Text)])
            .only(["text", "between", "within"], Only::STRING)
            .optional(2)
            .returns(map_of(&Utf8View, &Utf8View))
            .kernel(map_of_text),
    );
}

fn start(name: &str, summary: &str) -> DefinitionBuilder {
    Definition::named(name, summary).takes([("text", Text), ("pattern", Text)]).cost(600)
}

fn pattern(site: &CallSite<'_>, at: usize, default: &str) -> Result<Compiled<JavaRegex>> {
    Compiled::new(site, at, default, JavaRegex::new)
}

fn unless_constant(site: &CallSite<'_>) -> Failure {
    if site.args[1].constant.is_some() { Failure::Never } else { Failure::BadValue }
}

/// Calls `each` with one group of each of the first `most` matches. A group that took no part is empty.
fn each_group(
    regex: &JavaRegex,
    text: &str,
    number: i64,
    mut most: usize,
    mut each: impl FnMut(Range<usize>),
) -> Result<()> {
    regex.matches(text, number != 0, |found, groups| {
        let missing = || {
            Error::InvalidValue(format!(
                "the pattern has no group {number}; choose one from 0 to {}",
                regex.groups() - 1
            ))
        };
        let number =
            usize::try_from(number).ok().filter(|it| *it < regex.groups()).ok_or_else(missing)?;
        each(groups(number).unwrap_or(0..0));
        most -= 1;
        // After an empty match Java moves on by 16 bits, and so can match within a character.
        let splits =
            found.is_empty() && text[found.end..].starts_with(|it: char| it.len_utf16() == 2);
        if most > 0 && splits && matches_within_character(regex)? {
            each(0..0);
            most -= 1;
        }
        Ok(most > 0)
    })
}

/// Whether a pattern has an empty match between two characters that are of no class.
fn matches_within_character(regex: &JavaRegex) -> Result<bool> {
    const HALF: char = '\u{e000}';
    let mut does = false;
    regex.matches(&String::from_iter([HALF; 2]), false, |found, _| {
        does |= found == (HALF.len_utf8()..HALF.len_utf8());
        Ok(!does)
    })?;
    Ok(does)
}

/// `empty` is the result where a group is empty, or there is no match.
fn first_match(
    site: &CallSite<'_>,
    group: fn(Row<'_>) -> i64,
    empty: Option<Range<usize>>,
) -> Result<Kernel> {
    let regex = pattern(site, 1, "")?;
    Ok(Kernel::new(move |call| {
        let first = call.row(0);
        pieces(call, |_, index| {
            let (row, mut found) = (first.at(index), None);
            regex.with(row, |regex| {
                each_group(regex, row.text(0)?, group(row), 1, |it| found = Some(it))
            })?;
            Ok(found
                .filter(|it| !it.is_empty())
                .or(empty.clone())
                .map_or(Piece::Null, Piece::Bytes))
        })
    }))
}

type EachText = for<'a> fn(&JavaRegex, Row<'a>, &mut dyn FnMut(&'a str)) -> Result<()>;

/// The kernel for arrays of the strings that `each` adds.
fn texts(site: &CallSite<'_>, each: EachText) -> Result<Kernel> {
    let (regex, result) = (pattern(site, 1, "")?, site.result.clone());
    Ok(Kernel::new(move |call| {
        let arrays = Collections::of_texts(call, |row, [items]| {
            regex.with(row, |regex| each(regex, row, &mut |item| items.append_value(item)))
        });
        arrays?.into_flat(call.cx, &result)
    }))
}

fn replace(out: &mut TextWriter, regex: &JavaRegex, row: Row<'_>) -> Result<()> {
    let (text, new) = (row.text(0)?, row.text(2)?);
    let before_start = |_| {
        Error::InvalidValue("regexp_replace starts before the text; give a start from 1".into())
    };
    let skipped = usize::try_from(row.long(3).saturating_sub(1)).map_err(before_start)?;
    let (kept, rest) = text.split_at(skip_characters(text.as_bytes(), skipped));
    out.push(kept);
    let mut copied = 0;
    if skipped == 0 || !rest.is_empty() {
        regex.matches(rest, new.contains('$'), |found, groups| {
            out.reserve(found.start - copied + new.len())?;
            out.push(&rest[std::mem::replace(&mut copied, found.end)..found.start]);
            let wrong = || Error::InvalidValue(format!(r"the replacement '{new}' names no group of the pattern; write \$ for a dollar sign"));
            write_replacement(out, regex, new, |number| &rest[groups(number).unwrap_or(0..0)]).map(|()| true).ok_or_else(wrong)
        })?;
    }
    out.push(&rest[copied..]);
    Ok(())
}

fn write_replacement<'a>(
    out: &mut TextWriter,
    regex: &JavaRegex,
    mut new: &'a str,
    group: impl Fn(usize) -> &'a str,
) -> Option<()> {
    while let Some(at) = new.find(['\\', '$']) {
        out.push(&new[..at]);
        let after = &new[at + 1..];
        let (text, len) = if new.as_bytes()[at] == b'\\' {
            let len = after.chars().next()?.len_utf8();
            (&after[..len], len)
        } else if let Some((name, _)) = after.strip_prefix('{').and_then(|it| it.split_once('}')) {
            (group(regex.group_named(name)?), name.len() + 2)
        } else {
            // As many digits count as still name a group.
            let is_group =
                |len: &usize| after[..*len].parse().is_ok_and(|it: usize| it < regex.groups());
            let len = (1..=after.bytes().take_while(u8::is_ascii_digit).count())
                .take_while(is_group)
                .last()?;
            (group(after[..len].parse().ok()?), len)
        };
        out.push(text);
        new = &after[len..];
    }
    out.push(new);
    Some(())
}

/// An empty match makes no empty first part, and the empty pattern no empty last one either.
fn split<'a>(
    regex: &JavaRegex,
    text: &'a str,
    limit: i64,
    is_by_character: bool,
    each: &mut dyn FnMut(&'a str),
) -> Result<()> {
    let (mut start, mut left) = (0, if limit > 0 { limit - 1 } else { i64::MAX });
    regex.matches(text, false, |found, _| {
        if left > 0 && found.end > 0 && !(is_by_character && found.start == text.len()) {
            each(&text[std::mem::replace(&mut start, found.end)..found.start]);
            left -= 1;
        }
        Ok(left > 0)
    })?;
    each(&text[start..]);
    Ok(())
}

fn map_of_text(site: &CallSite<'_>) -> Result<Kernel> {
    let (between, within, result) =
        (pattern(site, 1, ",")?, pattern(site, 2, ":")?, site.result.clone());
    Ok(Kernel::new(move |call| {
        let maps = Collections::of_texts(call, |row, [keys, values]| {
            let mut entries = Vec::new();
            between.with(row, |regex| {
                split(regex, row.text(0)?, -1, false, &mut |entry| entries.push(entry))
            })?;
            entries.into_iter().try_for_each(|entry| {
                let mut halves = Vec::new();
                within.with(row, |regex| {
                    split(regex, entry, 2, false, &mut |half| halves.push(half))
                })?;
                keys.append_value(halves[0]);
                values.append_option(halves.get(1));
                Ok(())
            })
        })?;
        check_keys(&maps)?;
        maps.into_flat(call.cx, &result)
    }))
}
