//! Letter case, lengths, substrings and digests.

use std::ops::Range;

use arrow::datatypes::DataType::{Binary, Int32, Int64, LargeBinary, LargeUtf8, Utf8};
use md5::{Digest, Md5};
use photic_kernels::vector::{Flat, Values};
use sha2::Sha256;

use super::family::Family;
use crate::compute::case_change::{Case, change_case};
use crate::compute::text::{byte_lengths, count_characters, lengths, skip_characters, substring};
use crate::function::{Failure, Kernel, TextWriter};
use crate::registry::Param::{Bytes, Integer, Text};
use crate::registry::{Definition, DefinitionBuilder, Only, Param};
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
            .aliases(["char_length", "character_length", "len"])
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
        Definition::named("substring", "The same of a binary value, in bytes.")
            .aliases(["substr"])
            .takes([("bytes", Param::Binary), ("start", Integer), ("count", Integer)])
            .last_defaults_to(i32::MAX)
            .by_row(|out: &mut TextWriter, bytes: &[u8], start: i64, count: i64| {
                let part = from_either_end(start, count, || bytes.len());
                out.push(&bytes[part.start.min(bytes.len())..part.end.min(bytes.len())]);
            }),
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
            _ => {
                Kernel::by_row(site, |out: &mut TextWriter, text: &[u8], start: i64, count: i64| {
                    let part = from_either_end(start, count, || count_characters(text));
                    let rest = &text[skip_characters(text, part.start)..];
                    out.push(&rest[..skip_characters(rest, part.len())]);
                })
            }
        }),
    );

    family.all(
        Definition::named("ascii", "The code point of the first character, or 0.")
            .takes([("text", Text)])
            .returns(Int32)
            .by_row(|text: &str| text.chars().next().map_or(0, |first| first as i32)),
    );
    family.all(
        Definition::named("md5", "The MD5 digest, as 32 hexadecimal digits.")
            .only(["bytes"], Only::BYTES)
            .takes([("bytes", Bytes)])
            .returns(Utf8)
            .cost(400)
            .by_row(|out: &mut TextWriter, bytes: &[u8]| {
                write!(out, "{:032x}", u128::from_be_bytes(Md5::digest(bytes).into()));
            }),
    );
    family.datafusion(
        Definition::named("sha256", "The SHA-256 digest, as 32 bytes.")
            .takes([("bytes", Bytes)])
            .returns(Binary)
            .cost(400)
            .by_row(|out: &mut TextWriter, bytes: &[u8]| out.push(Sha256::digest(bytes))),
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

/// The places that Spark's `substring` takes. They may reach past the `length`.
pub(super) fn from_either_end(
    start: i64,
    count: i64,
    length: impl FnOnce() -> usize,
) -> Range<usize> {
    let first = if start < 0 { start + length() as i64 } else { (start - 1).max(0) };
    first.max(0) as usize..first.saturating_add(count).max(first).max(0) as usize
}
