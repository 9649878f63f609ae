//! A JSON value that keeps its numbers' digits and its keys' order, as `serde_json::Value` does not.

use std::borrow::Cow;

use serde_json::value::RawValue;

/// Deeper than any table, and shallow enough for the stack.
const MAX_DEPTH: usize = 64;

pub(crate) enum Json<'a> {
    Null,
    /// A number or a boolean, as it was written.
    Bare(&'a str),
    Text(Cow<'a, str>),
    Array(Vec<Json<'a>>),
    Object(Vec<(Cow<'a, str>, Json<'a>)>),
}

impl<'a> Json<'a> {
    /// An error says what is wrong with the text, as in "is not JSON from column 7".
    pub(crate) fn parse(text: &'a str) -> Result<Self, String> {
        match serde_json::from_str::<&RawValue>(text) {
            Ok(valid) => Valid(valid.get()).value(MAX_DEPTH),
            Err(cause) => Err(format!("is not JSON from column {}", cause.column())),
        }
    }

    /// None for NULL, and for what has values inside it.
    pub(crate) fn text(&self) -> Option<&str> {
        match self {
            Self::Bare(text) => Some(text),
            Self::Text(text) => Some(text),
            Self::Object(pairs) if pairs.is_empty() => Some("{}"),
            _ => None,
        }
    }
}

/// The rest of a text whose syntax has been checked, so that its separators say nothing new.
struct Valid<'a>(&'a str);

impl<'a> Valid<'a> {
    fn value(&mut self, depth: usize) -> Result<Json<'a>, String> {
        let depth = depth.checked_sub(1).ok_or_else(|| format!("nests over {MAX_DEPTH} deep"))?;
        Ok(if self.takes('"') {
            Json::Text(self.string()?)
        } else if self.takes('[') {
            let mut elements = Vec::new();
            while !self.takes(']') {
                elements.push(self.value(depth)?);
            }
            Json::Array(elements)
        } else if self.takes('{') {
            let mut pairs = Vec::new();
            while self.takes('"') {
                pairs.push((self.string()?, self.value(depth)?));
            }
            self.takes('}');
            Json::Object(pairs)
        } else {
            let end = self.0.find(|c| is_filler(c) || matches!(c, ']' | '}'));
            let bare;
            (bare, self.0) = self.0.split_at(end.unwrap_or(self.0.len()));
            if bare == "null" { Json::Null } else { Json::Bare(bare) }
        })
    }

    /// Reads from after the opening quote.
    fn string(&mut self) -> Result<Cow<'a, str>, String> {
        let (bytes, mut end, mut has_escape) = (self.0.as_bytes(), 0, false);
        while bytes[end] != b'"' {
            has_escape |= bytes[end] == b'\\';
            end += if bytes[end] == b'\\' { 2 } else { 1 };
        }
        let text = &self.0[..end];
        self.0 = &self.0[end + 1..];
        if !has_escape {
            return Ok(text.into());
        }
        let decoded = serde_json::from_str::<String>(&format!("\"{text}\""));
        decoded.map(Into::into).map_err(|_| "has a \\u escape that is half of a character".into())
    }

    fn takes(&mut self, token: char) -> bool {
        self.0 = self.0.trim_start_matches(is_filler);
        let Some(rest) = self.0.strip_prefix(token) else { return false };
        self.0 = rest;
        true
    }
}

fn is_filler(c: char) -> bool {
    matches!(c, ',' | ':') || c.is_ascii_whitespace()
}
