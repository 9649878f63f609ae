//! Tests of a string against a pattern.

use arrow::datatypes::DataType::Boolean;
use photic_kernels::vector::{Value, Values};
use photic_kernels::{Error, Result};

use super::family::Family;
use crate::compute::like::{Like, row_by_row};
use crate::function::{CallSite, Kernel, Syntax};
use crate::registry::Param::{self, Bytes, Text};
use crate::registry::{Binder, Definition, DefinitionBuilder};
use crate::typed::{TypedExpr, call_site};
use crate::types::plain;

/// A guess at the share of rows that match a pattern.
const PASS_RATE: f64 = 0.1;

pub(super) fn define(family: &mut Family<'_>) {
    for (name, summary, ignore_case) in [
        (
            "like",
            r"Whether all of `text` matches: `%` is any text, `_` any character, `\` the escape.",
            false,
        ),
        ("ilike", "`LIKE`, in any letter case.", true),
    ] {
        family.all(
            test(name, summary, ("pattern", Text))
                .syntax(Syntax::Predicate)
                .like(!ignore_case)
                .cannot_fail()
                .kernel(move |site| Ok(like(site, ignore_case))),
        );
        family.all(
            Definition::named(
                name,
                "A match with a constant pattern, in which the `escape` character is another.",
            )
            .takes([("text", Text), ("pattern", Text), ("escape", Text)])
            .expands(move |binder, args| {
                let site = call_site(&args, &Boolean);
                if binder.flavor().is_spark()
                    && site.args[1].constant.is_some_and(|it| it.is_null())
                {
                    return binder.call(name, args[..2].to_vec());
                }
                let pattern = site.args[1].required_text("a pattern with its own escape")?;
                let escape = site.args[2].required_text("an escape")?.parse().map_err(|_| {
                    Error::InvalidPlan("an escape is not one character; give one".into())
                })?;
                if binder.flavor().is_spark() && !args[0].is_written_null() {
                    check_escapes(pattern, escape)?;
                }
                let pattern = TypedExpr::literal(with_backslashes(pattern, escape).into());
                binder.call(name, vec![args[0].clone(), pattern])
            }),
        );
    }

    let name = if family.flavor.is_spark() { "startswith" } else { "starts_with" };
    family.all(
        test(name, "Whether `text` starts with `prefix`.", ("prefix", Bytes))
            .simplifies(|binder, args| as_like(binder, args, "", "%"))
            .by_row(|text: &[u8], prefix: &[u8]| text.starts_with(prefix)),
    );
    let name = if family.flavor.is_spark() { "endswith" } else { "ends_with" };
    family.all(
        test(name, "Whether `text` ends with `suffix`.", ("suffix", Bytes))
            .simplifies(|binder, args| as_like(binder, args, "%", ""))
            .by_row(|text: &[u8], suffix: &[u8]| text.ends_with(suffix)),
    );
    family.all(
        test("contains", "Whether `part` is anywhere in `text`.", ("part", Bytes))
            .simplifies(|binder, args| as_like(binder, args, "%", "%"))
            .by_row(|text: &[u8], part: &[u8]| memchr::memmem::find(text, part).is_some()),
    );
}

pub(super) fn test(name: &str, summary: &str, second: (&'static str, Param)) -> DefinitionBuilder {
    let test = Definition::named(name, summary).takes([("text", second.1), second]);
    test.returns(Boolean).cost(100).pass_rate(PASS_RATE)
}

fn like(site: &CallSite<'_>, ignore_case: bool) -> Kernel {
    let Some(Value::Bytes(pattern)) = site.args[1].constant.map(|it| it.value()) else {
        return Kernel::new(move |call| {
            let matches = row_by_row(call.cx, call.args[0], call.args[1], ignore_case, call.len);
            Ok(Values::Bool(matches).into())
        });
    };
    let like = Like::new(pattern, ignore_case);
    Kernel::dense(move |cx, args| Values::Bool(like.test(cx, args[0].strings())))
}

/// A LIKE pattern with `\` in place of its own `escape`.
fn with_backslashes(pattern: &str, escape: char) -> String {
    let (mut result, mut characters) = (String::new(), pattern.chars());
    while let Some(character) = characters.next() {
        if character == escape {
            result.extend(['\\', characters.next().unwrap_or(escape)]);
        } else if character == '\\' {
            result.push_str(r"\\");
        } else {
            result.push(character);
        }
    }
    result
}

/// In Spark, only a wildcard or the escape itself may be escaped.
fn check_escapes(pattern: &str, escape: char) -> Result<()> {
    let mut rest = pattern.chars();
    while rest.any(|it| it == escape) {
        if !rest.next().is_some_and(|it| ['%', '_', escape].contains(&it)) {
            let cause = format!("in the pattern '{pattern}', {escape} escapes no wildcard");
            return Err(Error::InvalidPlan(format!("{cause}; write it twice to match it")));
        }
    }
    Ok(())
}

/// A search for a constant is a LIKE, which has faster kernels and prunes.
fn as_like(
    binder: &dyn Binder,
    args: &[TypedExpr],
    before: &str,
    after: &str,
) -> Result<Option<TypedExpr>> {
    let is_text = plain(args[0].data_type()).is_string();
    let Some(needle) = args[1].as_literal().and_then(|it| it.as_text()).filter(|_| is_text) else {
        return Ok(None);
    };
    let needle = needle.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_");
    let pattern = TypedExpr::literal(format!("{before}{needle}{after}").into());
    binder.call("like", vec![args[0].clone(), pattern]).map(Some)
}
