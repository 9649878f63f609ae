//! JSON as Spark reads and writes it: strings may be in single quotes, and NaN is a number.

use std::borrow::Cow;
use std::collections::HashSet;

use crate::function::TextWriter;
use crate::functions::spark::java::write_float;

/// The deepest value that is read.
pub(super) const MAX_DEPTH: usize = 200;

#[derive(Debug, PartialEq)]
pub(super) enum Json<'a> {
    Null,
    Bool(bool),
    /// As it is written.
    Number(&'a str),
    Text(Cow<'a, str>),
    Array(Vec<Json<'a>>),
    Object(Vec<(Cow<'a, str>, Json<'a>)>),
}

/// What is read beyond Spark's usual JSON, or less.
#[derive(Clone, Copy, Default)]
pub(super) struct Leniency {
    pub leading_zeros: bool,
    /// Whether only what the standard allows is read: no single quotes, NaN or raw control characters.
    pub is_strict: bool,
}

impl<'a> Json<'a> {
    /// The first value in `text`. What follows that is not looked at.
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        Self::parse_with(text, Leniency::default())
    }

    pub(super) fn parse_with(text: &'a str, leniency: Leniency) -> Option<Self> {
        Reader(text, leniency).value(0)
    }

    /// The last member with this name.
    pub(super) fn member(&self, name: &str) -> Option<&Self> {
        let Self::Object(members) = self else { return None };
        members.iter().rfind(|(own, _)| own == name).map(|(_, value)| value)
    }

    /// Whether some object in it has two members of one name.
    pub(super) fn repeats_a_key(&self) -> bool {
        match self {
            Self::Array(items) => items.iter().any(Self::repeats_a_key),
            Self::Object(members) => {
                let mut seen = HashSet::new();
                members.iter().any(|(name, value)| !seen.insert(name) || value.repeats_a_key())
            }
            _ => false,
        }
    }

    /// A string without its quotes, and any other value as JSON.
    pub(super) fn write_bare(&self, out: &mut TextWriter) {
        if let Self::Text(text) = self { out.push(&**text) } else { self.write(out) }
    }

    /// With no spaces, and with fractions as Java prints them.
    pub(super) fn write(&self, out: &mut TextWriter) {
        let comma = |out: &mut TextWriter, at| out.push(if at == 0 { "" } else { "," });
        match self {
            Self::Null => out.push("null"),
            Self::Bool(bit) => write!(out, "{bit}"),
            Self::Number(digits) if is_whole(digits) => {
                let digits = without_leading_zeros(digits);
                out.push(if digits == "-0" { "0" } else { &digits })
            }
            Self::Number(digits) => write_number(out, digits.parse::<f64>().unwrap_or(f64::NAN)),
            Self::Text(text) => write_text(out, text.as_bytes()),
            Self::Array(items) => {
                out.push("[");
                for (at, item) in items.iter().enumerate() {
                    comma(out, at);
                    item.write(out);
                }
                out.push("]");
            }
            Self::Object(members) => {
                out.push("{");
                for (at, (name, value)) in members.iter().enumerate() {
                    comma(out, at);
                    write_text(out, name.as_bytes());
                    out.push(":");
                    value.write(out);
                }
                out.push("}");
            }
        }
    }
}

pub(super) fn is_whole(number: &str) -> bool {
    number.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit())
}

/// One that is not finite becomes a string.
pub(super) fn write_number<T: std::fmt::LowerExp + std::fmt::Debug + Into<f64> + Copy>(
    out: &mut TextWriter,
    float: T,
) {
    let quote = if float.into().is_finite() { "" } else { "\"" };
    out.push(quote);
    write_float(out, float);
    out.push(quote);
}

pub(super) fn write_text(out: &mut TextWriter, text: &[u8]) {
    out.push("\"");
    for part in text.split_inclusive(|byte| matches!(byte, b'"' | b'\\' | ..0x20)) {
        let Some((&last, before)) = part.split_last() else { continue };
        out.push(before);
        match b"\"\\\x08\t\n\x0c\r".iter().position(|it| *it == last) {
            Some(at) => out.push([b'\\', b"\"\\btnfr"[at]]),
            None if last < 0x20 => write!(out, "\\u{last:04X}"),
            None => out.push([last]),
        }
    }
    out.push("\"");
}

/// The text that is left.
struct Reader<'a>(&'a str, Leniency);

impl<'a> Reader<'a> {
    fn takes(&mut self, token: &str) -> bool {
        self.0 = self.0.trim_start_matches([' ', '\t', '\n', '\r']);
        self.0.strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn value(&mut self, depth: usize) -> Option<Json<'a>> {
        Some(if depth > MAX_DEPTH {
            return None;
        } else if self.takes("[") {
            Json::Array(self.list("]", |it| it.value(depth + 1))?)
        } else if self.takes("{") {
            Json::Object(self.list("}", |it| {
                Some((it.text().filter(|_| it.takes(":"))?, it.value(depth + 1)?))
            })?)
        } else if self.0.starts_with(['"', '\'']) {
            Json::Text(self.text()?)
        } else {
            let rest = self
                .0
                .trim_start_matches(|it: char| it.is_ascii_alphanumeric() || "+-.".contains(it));
            let word = std::mem::replace(&mut self.0, rest);
            match &word[..word.len() - rest.len()] {
                "null" => Json::Null,
                "true" => Json::Bool(true),
                "false" => Json::Bool(false),
                number if self.1.is_strict && number.ends_with(char::is_alphabetic) => return None,
                number if self.1.leading_zeros && is_number(&without_leading_zeros(number)) => {
                    Json::Number(number)
                }
                number => Json::Number(Some(number).filter(|it| is_number(it))?),
            }
        })
    }

    fn list<T>(
        &mut self,
        end: &str,
        mut one: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        let mut all = Vec::new();
        while !self.takes(end) {
            (all.is_empty() || self.takes(",")).then_some(())?;
            all.push(one(self)?);
        }
        Some(all)
    }

    fn text(&mut self) -> Option<Cow<'a, str>> {
        let quote = [b'"', b'\'']
            .into_iter()
            .find(|&quote| self.takes(if quote == b'"' { "\"" } else { "'" }))?;
        let mut text = Cow::Borrowed("");
        loop {
            let (plain, rest) = self.0.split_at(memchr::memchr2(quote, b'\\', self.0.as_bytes())?);
            if self.1.is_strict && (quote != b'"' || plain.bytes().any(|byte| byte < b' ')) {
                return None;
            }
            text += plain;
            self.0 = &rest[1..];
            if rest.as_bytes()[0] == quote {
                return Some(text);
            }
            let (letter, rest) = self.0.split_at_checked(1)?;
            self.0 = rest;
            let escaped = match "\"'\\/bfnrt".find(letter) {
                Some(at) => b"\"'\\/\x08\x0c\n\r\t"[at].into(),
                None if letter == "u" => self.code_point()?,
                None => return None,
            };
            text.to_mut().push(escaped);
        }
    }

    /// What follows a `\u`. Half of a pair alone is a `?`, as Java encodes it.
    fn code_point(&mut self) -> Option<char> {
        let unit = |text: &str| {
            u16::from_str_radix(text.get(..4).filter(|it| !it.starts_with('+'))?, 16).ok()
        };
        let first = unit(self.0)?;
        let second = self.0[4..].strip_prefix("\\u").and_then(unit);
        let found = char::decode_utf16([first].into_iter().chain(second)).next()?.unwrap_or('?');
        self.0 = &self.0[6 * found.len_utf16() - 2..];
        Some(found)
    }
}

fn without_leading_zeros(number: &str) -> Cow<'_, str> {
    let (sign, size) = number.split_at(number.starts_with('-').into());
    let spare = size.as_bytes().windows(2).take_while(|it| it[0] == b'0' && it[1].is_ascii_digit());
    match spare.count() {
        0 => number.into(),
        zeros => format!("{sign}{}", &size[zeros..]).into(),
    }
}

fn is_number(word: &str) -> bool {
    let is_plain = || serde_json::from_str::<&serde_json::value::RawValue>(word).is_ok();
    matches!(word, "NaN" | "Infinity" | "+Infinity" | "-Infinity") || is_plain()
}
