//! The parts of URLs, as Java's `URI` takes them apart, and the encoding of forms.

use std::sync::LazyLock;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use photic_kernels::{Error, Result};
use regex::Regex;

use super::java_regex::JavaRegex;
use crate::function::{Compiled, Kernel, Row, TextWriter};
use crate::functions::family::Family;
use crate::registry::Param::Text;
use crate::registry::{Definition, Only, Reading};

const ENCODED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'*').remove(b'_').remove(b' ');

pub(in crate::functions) fn define(family: &mut Family<'_>) {
    let summary = "The `part` PROTOCOL, AUTHORITY, USERINFO, HOST, PATH, QUERY, FILE or REF, or the value of a `key` in the QUERY.";
    family.spark_and_try("parse_url", summary, true, |start| {
        start
            .takes([("url", Text), ("part", Text), ("key", Text)])
            .optional(1)
            .only(["url", "part", "key"], Only::STRING)
            .cost(300)
            .reading(Reading::Written)
            .kernel(|site| {
                // A key is a regular expression, which is wrong only for a URL that has a query.
                let key = Compiled::new(site, 2, "", |key| {
                    Ok(JavaRegex::new(&format!("(&|^){key}=([^&]*)")).ok())
                })?;
                Ok(Kernel::text_of_rows(move |out, row| parse_url(out, row, &key)))
            })
    });
    family.spark(
        Definition::named("url_encode", "`text` as a form's field has it.")
            .takes([("text", Text)])
            .by_row(|out: &mut TextWriter, text: &str| {
                utf8_percent_encode(text, ENCODED).for_each(|part| out.push(part.replace(' ', "+")))
            }),
    );
    family.spark_and_try("url_decode", "What `url_encode` makes `text` of.", false, |start| {
        start.takes([("text", Text)]).by_row(|out: &mut TextWriter, text: &str| {
            let wrong = || {
                Error::InvalidValue(format!(
                    "'{text}' has a % without two hexadecimal digits; use try_url_decode"
                ))
            };
            has_sound_escapes(text)
                .then(|| {
                    out.push(&*percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy())
                })
                .ok_or_else(wrong)
        })
    });
}

fn has_sound_escapes(text: &str) -> bool {
    text.split('%')
        .skip(1)
        .all(|rest| rest.as_bytes().get(..2).is_some_and(|it| it.iter().all(u8::is_ascii_hexdigit)))
}

#[derive(Default)]
struct Url<'a> {
    scheme: Option<&'a str>,
    authority: Option<&'a str>,
    path: Option<&'a str>,
    query: Option<&'a str>,
    fragment: Option<&'a str>,
}

impl<'a> Url<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let is_forbidden =
            |it: char| it.is_control() || it.is_whitespace() || "\"<>\\^`{|}".contains(it);
        let cut = |text: &'a str, mark: char| {
            text.split_once(mark).map_or((text, None), |(a, b)| (a, Some(b)))
        };
        let (mut rest, fragment) = cut(text, '#');
        if text.contains(is_forbidden)
            || !has_sound_escapes(text)
            || fragment.is_some_and(|it| it.contains('#'))
        {
            return None;
        }
        let mut url = Self { fragment, ..Self::default() };
        if let Some((scheme, after)) =
            rest.split_once(':').filter(|(scheme, _)| !scheme.contains(['/', '?']))
        {
            let is_name = scheme.starts_with(|it: char| it.is_ascii_alphabetic())
                && scheme.chars().all(|it| it.is_ascii_alphanumeric() || "+-.".contains(it));
            (url.scheme, rest) = (is_name && !after.is_empty()).then_some((Some(scheme), after))?;
            // Such as `mailto:someone`, which has no further parts.
            if !rest.starts_with('/') {
                return Some(url);
            }
        }
        (rest, url.query) = cut(rest, '?');
        if let Some(after) = rest.strip_prefix("//") {
            let authority;
            (authority, rest) = after.split_at(after.find('/').unwrap_or(after.len()));
            url.authority = Some(authority).filter(|it| !it.is_empty());
            if after.is_empty() && url.query.is_none() && fragment.is_none() {
                return None;
            }
        }
        (!rest.contains(['[', ']'])).then_some(Self { path: Some(rest), ..url })
    }

    /// The user and the host, if the authority has the form of a server's.
    fn server(&self) -> Option<(Option<&'a str>, &'a str)> {
        static SERVER: LazyLock<Regex> = LazyLock::new(|| {
            let [label, last] = ["alnum", "alpha"]
                .map(|first| format!("[[:{first}:]](?:[[:alnum:]-]*[[:alnum:]])?"));
            let byte = "(?:25[0-5]|2[0-4][0-9]|[01]?[0-9]{1,2})";
            let host = format!(
                r"\[[[:xdigit:]:.]+\]|{byte}(?:\.{byte}){{3}}|(?:(?:{label}\.)+{last}|{label})\.?"
            );
            Regex::new(&format!("^(?:([^@]*)@)?({host})(?::[0-9]*)?$"))
                .expect("the pattern is sound")
        });
        let parts = SERVER.captures(self.authority?)?;
        Some((parts.get(1).map(|user| user.as_str()), parts.get(2)?.as_str()))
    }
}

fn value_in<'a>(query: &'a str, key: Option<&JavaRegex>) -> Result<Option<&'a str>> {
    let wrong = || {
        Error::InvalidPlan(
            "the key of parse_url is no regular expression; escape its marks with a backslash"
                .into(),
        )
    };
    let mut value = None;
    key.ok_or_else(wrong)?.matches(query, true, |_, groups| {
        value = groups(2).map(|it| &query[it]);
        Ok(false)
    })?;
    Ok(value)
}

fn parse_url(
    out: &mut TextWriter,
    row: Row<'_>,
    key: &Compiled<Option<JavaRegex>>,
) -> Result<Option<()>> {
    let (text, name) = (row.text(0)?, row.text(1)?);
    if row.count() > 2 && name != "QUERY" {
        return Ok(None);
    }
    let wrong = || {
        Error::InvalidValue(format!(
            "'{text}' is no URL; use try_parse_url to get NULL for such values"
        ))
    };
    let url = Url::parse(text).ok_or_else(wrong)?;
    let part = match name {
        "PROTOCOL" => url.scheme,
        "AUTHORITY" => url.authority,
        "USERINFO" => url.server().and_then(|(user, _)| user),
        "HOST" => url.server().map(|(_, host)| host),
        "QUERY" if let Some(query) = url.query.filter(|_| row.count() > 2) => {
            key.with(row, |key| value_in(query, key.as_ref()))?
        }
        "QUERY" => url.query,
        "FILE" if let Some((path, query)) = url.path.zip(url.query) => {
            write!(out, "{path}?");
            Some(query)
        }
        "PATH" | "FILE" => url.path,
        "REF" => url.fragment,
        _ => None,
    };
    Ok(part.map(|part| out.push(part)))
}
