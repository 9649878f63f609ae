//! Java's patterns for dates and for text, in the spellings that DataFusion's functions take.
//!
//! Each gives None for a pattern that it is not sure of.

use std::fmt::Write;

const DATE_FIELDS: &[(&str, &str)] =
    &[("yyyy", "%Y"), ("MM", "%m"), ("dd", "%d"), ("HH", "%H"), ("mm", "%M"), ("ss", "%S")];

/// What ends a line in Java, as the inside of a class.
const LINE_ENDS: &str = r"\n\r\x{85}\x{2028}\x{2029}";

pub(super) fn date_format(mut java: &str) -> Option<String> {
    let mut pattern = String::new();
    while let Some(first) = java.chars().next() {
        let run = java.len() - java.trim_start_matches(first).len();
        let (subtree, rest) = java.split_at(run);
        let field = DATE_FIELDS.iter().find(|(letters, _)| *letters == subtree).map(|it| it.1);
        pattern.push_str(field.or("-/:._ ".contains(first).then_some(subtree))?);
        java = rest;
    }
    Some(pattern)
}

pub(super) fn date_unit(spark: &str) -> Option<String> {
    let unit = spark.to_ascii_lowercase();
    match unit.as_str() {
        "yyyy" | "yy" => Some("year".into()),
        "mm" | "mon" => Some("month".into()),
        "dd" => Some("day".into()),
        "year" | "quarter" | "month" | "week" | "day" | "hour" | "minute" | "second" => Some(unit),
        _ => None,
    }
}

/// Java's classes are of ASCII alone, and its `$` passes over a last line ending.
pub(super) fn regex(java: &str) -> Option<String> {
    let (mut ours, mut rest, mut in_class) = (String::new(), java.chars(), false);
    while let Some(next) = rest.next() {
        let after = rest.as_str();
        match (next, in_class) {
            ('\\', _) => match rest.next()? {
                class @ ('d' | 'w' | 's' | 'D' | 'W' | 'S') => {
                    let name = match class.to_ascii_lowercase() {
                        'd' => "digit",
                        'w' => "word",
                        _ => "space",
                    };
                    write!(ours, "[[:{}{name}:]]", if class.is_uppercase() { "^" } else { "" })
                }
                control @ ('t' | 'n' | 'r') => write!(ours, r"\{control}"),
                other if other.is_alphanumeric() => return None,
                other => write!(ours, r"\x{{{:x}}}", u32::from(other)),
            },
            ('.', false) => write!(ours, "[^{LINE_ENDS}]"),
            ('$', false) if after.is_empty() => write!(ours, r"(?:\r\n|[{LINE_ENDS}])?$"),
            // Flags, lookaround, possessive counts, and arithmetic on classes.
            ('(', false) if after.starts_with('?') && !after.starts_with("?:") => return None,
            ('*' | '+' | '?' | '}', false) if after.starts_with('+') => return None,
            ('[', false) if after.trim_start_matches('^').starts_with(']') => return None,
            ('&' | '-' | '~', true) if after.starts_with(next) => return None,
            ('$', false) | ('[', true) => return None,
            _ => {
                in_class = next == '[' || in_class && next != ']';
                ours.write_char(next)
            }
        }
        .ok()?;
    }
    Some(ours)
}
