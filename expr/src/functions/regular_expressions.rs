//! Regular expressions, in the syntax of the `regex` crate. Patterns and flags are constants.

use std::sync::LazyLock;

use arrow::datatypes::DataType::Boolean;
use photic_kernels::vector::{Bitmap, Values};
use photic_kernels::{Error, Result};

use super::family::Family;
use crate::compute::regex::Pattern;
use crate::compute::text::{Piece, pieces, starts_character};
use crate::function::{CallSite, Kernel, TextWriter};
use crate::registry::Definition;
use crate::registry::Param::{Integer, Text};

pub(super) fn define(family: &mut Family<'_>) {
    family.datafusion(
        Definition::named(
            "regexp_like",
            "Whether a part of `text` matches. It is also written `text ~ pattern`.",
        )
        .takes([("text", Text), ("pattern", Text), ("flags", Text)])
        .last_defaults_to("")
        .returns(Boolean)
        .cannot_fail()
        .cost(300)
        .kernel(|site| {
            let pattern = pattern(site, site.args[2].required_text("a flag")?)?;
            Ok(Kernel::new(move |call| {
                let texts = call.args[0].strings();
                let regex = pattern.matcher(call.cx, texts);
                Ok(Values::Bool(Bitmap::from_fn(call.cx, call.len, |row| {
                    regex.is_match(texts.get(row))
                }))
                .into())
            }))
        }),
    );
    family.datafusion(
        Definition::named(
            "regexp_extract",
            "A `group` of the first match, or else the empty string. The default is 1, or 0, the whole match, if there is no other.",
        )
        .takes([("text", Text), ("pattern", Text), ("group", Integer)])
        .optional(1)
        .cannot_fail()
        .cost(600)
        .kernel(|site| {
            let pattern = pattern(site, "")?;
            let groups = pattern.groups();
            let group = site.args.get(2).map_or(Ok((groups > 1).into()), |it| it.required_integer("a group"))?;
            let missing = || Error::InvalidPlan(format!("the pattern has no group {group}; choose one below {groups}"));
            let group = usize::try_from(group).ok().filter(|&group| group < groups).ok_or_else(missing)?;
            Ok(Kernel::new(move |call| {
                let mut regex = pattern.matcher(call.cx, call.args[0].strings());
                pieces(call, |text, _| {
                    Ok(Piece::Bytes(regex.find(text, 0, group > 0).map_or(0..0, |_| regex.group(group))))
                })
            }))
        }),
    );
    family.datafusion(
        Definition::named(
            "regexp_replace",
            r"`text` with its first match replaced, or all with the flag `g`. In `new`, `\1` is the first group.",
        )
        .takes([("text", Text), ("pattern", Text), ("new", Text), ("flags", Text)])
        .last_defaults_to("")
        .cost(600)
        .kernel(replacement),
    );
}

/// The second argument.
fn pattern(site: &CallSite<'_>, flags: &str) -> Result<Pattern> {
    Pattern::new(site.args[1].required_text("a pattern")?, flags)
}

/// A part of a replacement.
enum Template {
    Text(String),
    Group(usize),
}

fn template(new: &str) -> Result<Vec<Template>> {
    static GROUP: LazyLock<regex::Regex> =
        LazyLock::new(|| regex::Regex::new(r"\\{1,2}([0-9]{1,9})").expect("the pattern is sound"));
    if new.contains('$') {
        return Err(Error::Unsupported(r"a replacement has a `$`; write a group as \1".into()));
    }
    let (mut parts, mut done) = (Vec::new(), 0);
    for found in GROUP.captures_iter(new) {
        parts.push(Template::Text(new[done..found.get_match().start()].into()));
        parts.push(Template::Group(found[1].parse().unwrap_or(usize::MAX)));
        done = found.get_match().end();
    }
    parts.push(Template::Text(new[done..].into()));
    parts.retain(|part| !matches!(part, Template::Text(text) if text.is_empty()));
    Ok(parts)
}

fn replacement(site: &CallSite<'_>) -> Result<Kernel> {
    let flags = site.args[3].required_text("a flag")?;
    let (pattern, is_global) = (pattern(site, &flags.replace('g', ""))?, flags.contains('g'));
    let parts = template(site.args[2].required_text("a replacement")?)?;
    let needs_groups = parts.iter().any(|part| matches!(part, Template::Group(1..)));
    Ok(Kernel::new(move |call| {
        let texts = call.args[0].strings();
        let mut regex = pattern.matcher(call.cx, texts);
        TextWriter::each_row(call, |out, row| {
            let (text, mut copied, mut from, mut last_end) = (texts.get(row), 0, 0, None);
            while from <= text.len() {
                let Some(found) = regex.find(text, from, needs_groups) else { break };
                from = found.end + usize::from(found.is_empty());
                let splits_character =
                    text.get(found.start).is_some_and(|&byte| !starts_character(byte));
                if found.is_empty() && (splits_character || last_end == Some(found.end)) {
                    continue;
                }
                out.push(&text[copied..found.start]);
                for part in &parts {
                    let bytes = match part {
                        Template::Text(text) => text.as_bytes(),
                        Template::Group(group) => &text[regex.group(*group)],
                    };
                    out.reserve(bytes.len())?;
                    out.push(bytes);
                }
                (copied, last_end) = (found.end, Some(found.end));
                if !is_global {
                    break;
                }
            }
            out.push(&text[copied..]);
            Result::Ok(())
        })
    }))
}
